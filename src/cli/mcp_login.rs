//! `tidegate mcp login` and `logout`

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use tidegate::escape::shown;
use tidegate::mcp::{Login, OAuthClient, Server, SignedIn};

use super::{Failure, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A server's URL, or a JSON file with `mcpServers` [default: each server that has turned the proxy away]
    #[arg(value_name = "URL|FILE")]
    servers: Option<String>,
    /// A client that you have registered with the provider. Give its secret, if it has one, in
    /// TIDEGATE_MCP_CLIENT_SECRET [default: register a new one]
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// That client's redirect URI, such as http://localhost:8080/callback [default: a free port]
    #[arg(long, value_name = "URI")]
    redirect_uri: Option<String>,
    /// A scope to ask for; may be repeated [default: those that the server names]
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
}

pub(super) fn login(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let logins = arguments.servers.as_deref().map_or_else(|| Ok(Login::all_waiting()?), named)?;
    if logins.is_empty() {
        writeln!(
            out,
            "No server is waiting for a sign-in. To sign in to one, give its URL or a settings file."
        )?;
    } else if logins.len() > 1 && arguments.client_id.is_some() {
        return Err(Failure::Input("--client-id is for one server, so give its URL".to_owned()));
    }
    let secret = std::env::var("TIDEGATE_MCP_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty());
    let client = OAuthClient {
        secret: secret.filter(|_| logins.len() == 1),
        id: arguments.client_id.clone(),
        redirect_uri: arguments.redirect_uri.clone(),
        scopes: arguments.scopes.clone(),
    };
    let (is_forced, mut status) = (arguments.servers.as_deref().is_some_and(is_url), Status::Passed);
    for login in &logins {
        let name = shown(login.name());
        let show = |address: &str| {
            _ = writeln!(out, "To sign in to {name}, open this address:\n\n  {}\n", shown(address));
            _ = writeln!(
                out,
                "If the browser is on another machine, paste here the address that it ends at."
            );
            _ = out.flush();
            open_browser(address);
        };
        match login.sign_in(&client, is_forced, show) {
            Ok(SignedIn::Now) => {
                writeln!(out, "Signed in to {name}. Restart the host if it lacks that server's tools.")?
            }
            Ok(SignedIn::Already) => writeln!(out, "Already signed in to {name}.")?,
            Ok(SignedIn::NotOffered) => writeln!(out, "{name} asks for no sign-in.")?,
            Err(error) => status = Failure::from(error).report(),
        }
    }
    Ok(status)
}

pub(super) fn logout(servers: &str, out: &mut impl Write) -> Result<Status, Failure> {
    for login in named(servers)? {
        let said = if login.sign_out()? { "Signed out of" } else { "Not signed in to" };
        writeln!(out, "{said} {}.", shown(login.name()))?;
    }
    Ok(Status::Passed)
}

fn is_url(servers: &str) -> bool {
    servers.contains("://")
}

fn named(servers: &str) -> Result<Vec<Login>, Failure> {
    let all = match is_url(servers) {
        true => vec![Server::from_words(&[servers.to_owned()])?],
        false => Server::read_all(Path::new(servers))?,
    };
    let logins = Vec::from_iter(all.iter().filter_map(Server::login));
    match logins.is_empty() {
        true => Err(Failure::Input(
            "only a server with an http or https URL, and no Authorization header, has a sign-in".to_owned(),
        )),
        false => Ok(logins),
    }
}

/// The address has been printed, so a failure needs no message.
fn open_browser(address: &str) {
    let usual = io::stdout()
        .is_terminal()
        .then(|| if cfg!(target_os = "macos") { "open" } else { "xdg-open" }.into());
    if let Some(browser) = std::env::var_os("BROWSER").or(usual) {
        _ = Command::new(browser)
            .arg(address)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
}
