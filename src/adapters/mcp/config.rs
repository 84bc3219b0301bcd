//! How to start or reach each server, from the command line or an `mcpServers` file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::error::Error;
use super::oauth::{Account, Login, OAuthClient};
use crate::digest::digest;

/// What hosts call the object that has their servers.
pub(super) const SERVER_KEYS: [&str; 2] = ["mcpServers", "servers"];
/// The variable with the entries of the servers that have been [wrapped](super::wrap).
pub(super) const WRAPPED_VARIABLE: &str = "TIDEGATE_MCP_SERVERS";

/// A server behind the proxy.
pub struct Server {
    pub(super) name: String,
    pub(super) address: Address,
    /// The proxy goes on without it if it does not start, as its host would.
    pub(super) is_optional: bool,
}

pub(super) enum Address {
    Program { words: Vec<String>, variables: BTreeMap<String, String>, folder: PathBuf },
    Url { url: String, headers: BTreeMap<String, String>, client: OAuthClient },
}

/// One server in the file. Clients add keys of their own, which are ignored.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    /// Hosts differ in its form, so it is read by [`oauth_client`].
    oauth: Json,
    disabled: bool,
}

fn read(file: &Path) -> Result<Vec<Server>, String> {
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read it: {error}"))?;
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
    let json: Json = serde_json::from_slice(bytes).map_err(|error| format!("it is not JSON: {error}"))?;
    let entries = SERVER_KEYS.iter().find_map(|key| json[key].as_object());
    let entries = entries.ok_or("it has no object called `mcpServers`")?;
    // In a file that has been wrapped, they are those behind its proxy.
    match entries.values().find_map(|entry| entry["env"][WRAPPED_VARIABLE].as_str()) {
        Some(text) => wrapped_in(text),
        None => servers_in(entries, false),
    }
}

fn wrapped_in(text: &str) -> Result<Vec<Server>, String> {
    let entries = serde_json::from_str(text).map_err(|_| "it is not set to a JSON object".to_owned());
    entries
        .and_then(|entries| servers_in(&entries, true))
        .map_err(|problem| format!("{WRAPPED_VARIABLE}: {problem}"))
}

/// Fails if the proxy could not use the entry, whatever its variables hold.
pub(super) fn check(entry: &Json) -> Result<(), String> {
    let mut entry = Entry::read(entry)?;
    entry
        .url
        .iter_mut()
        .filter(|url| url.contains("${"))
        .for_each(|url| *url = "http://localhost".to_owned());
    entry.address().map(drop)
}

fn servers_in(entries: &Map<String, Json>, is_optional: bool) -> Result<Vec<Server>, String> {
    let mut servers = Vec::new();
    for (name, entry) in entries {
        let address = |entry: Entry| (!entry.disabled).then(|| entry.expanded()?.address()).transpose();
        match Entry::read(entry)
            .and_then(address)
            .map_err(|problem| format!("the server {name:?}: {problem}"))
        {
            Ok(address) => {
                servers.extend(address.map(|address| Server { name: name.clone(), address, is_optional }))
            }
            Err(problem) if is_optional => super::log(&problem),
            Err(problem) => return Err(problem),
        }
    }
    if servers.is_empty() { Err("it names no server".to_owned()) } else { Ok(servers) }
}

const SHAPE: &str = "it must be an object in which `command`, `cwd` and `url` are strings, `args` is a list of strings, \
                     and `env` and `headers` are objects of strings";

impl Entry {
    fn read(entry: &Json) -> Result<Self, String> {
        // Serde's own message would quote the value, which may be a token.
        Self::deserialize(entry).map_err(|_| SHAPE.to_owned())
    }

    fn expanded(mut self) -> Result<Self, String> {
        let single = self.command.iter_mut().chain(&mut self.cwd).chain(&mut self.url);
        let oauth = self.oauth.as_object_mut().into_iter().flat_map(Map::values_mut);
        let oauth = oauth.filter_map(|value| if let Json::String(text) = value { Some(text) } else { None });
        let values = self.env.values_mut().chain(self.headers.values_mut()).chain(oauth);
        for text in single.chain(&mut self.args).chain(values) {
            *text = expand(text)?;
        }
        Ok(self)
    }

    fn address(self) -> Result<Address, String> {
        match (self.command, self.url) {
            _ if self.kind.as_deref() == Some("sse") => {
                Err("the old SSE transport is not supported; give its streamable HTTP address".to_owned())
            }
            (Some(command), None) => {
                let folder = std::path::absolute(self.cwd.as_deref().unwrap_or("."));
                let folder = folder.map_err(|error| format!("its folder cannot be found: {error}"))?;
                Ok(Address::Program {
                    words: [vec![command], self.args].concat(),
                    variables: self.env,
                    folder,
                })
            }
            (None, Some(url)) if is_url(&url) => {
                Ok(Address::Url { url, headers: self.headers, client: oauth_client(&self.oauth) })
            }
            (None, Some(_)) => Err("`url` must be an http or https URL".to_owned()),
            _ => Err("it must have either `command` or `url`".to_owned()),
        }
    }
}

/// The members of an entry's `oauth` that the proxy heeds.
pub(super) const OAUTH_KEYS: [&str; 6] =
    ["enabled", "clientId", "clientSecret", "redirectUri", "callbackPort", "scopes"];

fn oauth_client(oauth: &Json) -> OAuthClient {
    let text = |key: &str| oauth[key].as_str().map(str::to_owned);
    let on_port = oauth["callbackPort"].as_u64().map(|port| format!("http://localhost:{port}/callback"));
    let mut scopes = Vec::new();
    crate::input::json::each_text(&oauth["scopes"], &mut |text| {
        scopes.extend(text.split_whitespace().map(str::to_owned))
    });
    OAuthClient {
        id: text("clientId"),
        secret: text("clientSecret"),
        redirect_uri: text("redirectUri").or(on_port),
        scopes,
    }
}

fn is_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// Fills in `${NAME}` and `${NAME:-default}`.
fn expand(mut text: &str) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, (inside, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = std::env::var(name).ok().or(default.map(str::to_owned));
        filled += before;
        filled += &value.ok_or_else(|| format!("the environment variable {name:?} is not set"))?;
        text = after;
    }
    Ok(filled + text)
}

impl Server {
    /// The servers in a JSON file with `mcpServers`.
    ///
    /// # Errors
    /// If the file cannot be read, is malformed, or uses a variable that is not set.
    pub fn read_all(file: &Path) -> Result<Vec<Self>, Error> {
        read(file).map_err(|problem| Error::Config(format!("{}: {problem}", file.display())))
    }

    /// The servers that [`wrap`](super::wrap) has put in this process's environment.
    ///
    /// # Errors
    /// If there are none.
    pub fn read_wrapped() -> Result<Vec<Self>, Error> {
        wrapped_in(&std::env::var(WRAPPED_VARIABLE).unwrap_or_default()).map_err(Error::Config)
    }

    /// The server with this program and arguments, or this URL.
    ///
    /// # Errors
    /// If there are no words.
    pub fn from_words(words: &[String]) -> Result<Self, Error> {
        let (first, rest) =
            words.split_first().ok_or_else(|| Error::Config("name a server after --".to_owned()))?;
        let url = url::Url::parse(first).ok().filter(|_| is_url(first) && rest.is_empty());
        let name = url.as_ref().map_or(first.rsplit('/').next(), url::Url::host_str).unwrap_or_default();
        let entry = match url {
            Some(_) => Entry { url: Some(first.clone()), ..Entry::default() },
            None => Entry { command: Some(first.clone()), args: rest.to_vec(), ..Entry::default() },
        };
        Ok(Self {
            name: name.to_owned(),
            address: entry.address().map_err(Error::Config)?,
            is_optional: false,
        })
    }

    /// `None` unless it is remote, and its settings have no `Authorization` header.
    pub fn login(&self) -> Option<Login> {
        let Address::Url { url, headers, client } = &self.address else { return None };
        let account = Account { name: self.name.clone(), url: url.clone(), client: client.clone() };
        (!headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))).then_some(Login(account))
    }

    /// The folder that it is started in, if the proxy starts it.
    pub(super) fn folder(&self) -> Option<&Path> {
        if let Address::Program { folder, .. } = &self.address { Some(folder) } else { None }
    }

    /// A digest that is the same from one start to the next. Variables and headers are left out, since tokens are replaced.
    pub(super) fn identity(&self) -> String {
        let identity = match &self.address {
            Address::Program { words, folder, .. } => {
                let real = |word: &String| folder.join(word).canonicalize().unwrap_or_else(|_| word.into());
                json!(Vec::from_iter(words.iter().map(|word| real(word).to_string_lossy().into_owned())))
            }
            Address::Url { url, .. } => json!(url),
        };
        digest(identity.to_string().as_bytes())
    }
}
