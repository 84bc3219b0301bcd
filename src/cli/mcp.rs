//! `tidegate mcp`

use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value as Json, json};
use tidegate::escape::{self, shown};
use tidegate::mcp::{self, Options, PolicySource, Proxy, Server};
use tidegate::{OnViolation, Policy};

use super::outcome::{self, count};
use super::{Failure, Status, duration, mcp_login, on_violation, store};
use crate::draft::Catalogue;

const EXAMPLES: &str = "Examples:
  tidegate mcp wrap .mcp.json                                 gate the servers in a host's settings
  tidegate mcp login                                          sign in to those that use OAuth
  tidegate mcp -- SERVER...                                   stand in front of a server
  tidegate mcp --servers mcp.json                             or of several
  tidegate mcp --list-tools -- SERVER... | tidegate init -    draft a policy to edit
  tidegate mcp --policy . -- SERVER...                        and enforce that";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// A .tide file, or a folder that holds policy.tide [default: the pack of each known server, and a draft for others]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// A JSON file with `mcpServers`, in the place of SERVER
    #[arg(long, value_name = "FILE", conflicts_with = "server")]
    servers: Option<PathBuf>,
    /// Take the servers from TIDEGATE_MCP_SERVERS, where `mcp wrap` puts them
    #[arg(long, conflicts_with_all = ["server", "servers"])]
    wrapped: bool,
    /// The folder that file tools work on [default: those that the file servers are given, or the current one]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Let file servers read another folder, such as one that holds their own code; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<PathBuf>,
    /// The user's own words, which vouch for the destinations in them
    #[arg(long, value_name = "TEXT")]
    user: Option<String>,
    /// Keep to the conversation of this name [default: the latest one with these servers, unless it is idle]
    #[arg(long, value_name = "NAME", conflicts_with = "listen")]
    conversation: Option<String>,
    /// End a conversation that has no name after this long without a call
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "8h")]
    idle: Duration,
    /// Serve streamable HTTP at /mcp on this address, such as 127.0.0.1:8750, and not standard input
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// How long a server may take to start, or to answer
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "50s")]
    timeout: Duration,
    /// Leave every hold to `tidegate approve`, even if the client could ask a person
    #[arg(long)]
    no_elicitation: bool,
    /// Add the tool tidegate_commit, and stage all work until the model calls it [default: each call is real at once]
    #[arg(long)]
    stage: bool,
    /// What becomes of a call that breaks the policy: stop the task, refuse the call and go on, drop what is at fault
    /// at commit, or stop nothing and record it for `tidegate report`. To stop or repair implies --stage [default:
    /// refuse, or stop with --stage]
    #[arg(long, value_name = "ACTION")]
    #[arg(value_parser = on_violation(&["stop", "refuse", "repair", "observe"]))]
    on_violation: Option<OnViolation>,
    /// The same as --on-violation observe
    #[arg(long, group = "mode", conflicts_with = "on_violation")]
    observe: bool,
    /// Print the servers' tools, as `tidegate init` reads them, and exit
    #[arg(long, group = "mode", conflicts_with = "listen")]
    list_tools: bool,
    /// Show how the servers' tools have changed, trust them as they are now, and exit
    #[arg(long, group = "mode", conflicts_with = "listen")]
    accept_changes: bool,
    /// Commit a transaction whose proxy has gone, send its effects to the servers, and exit
    #[arg(long, value_name = "ID", group = "mode", conflicts_with = "listen")]
    commit: Option<String>,
    /// The server's program and its arguments, or its URL
    #[arg(required_unless_present_any = ["servers", "wrapped"], trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Put the servers in a host's settings file behind the proxy
    Wrap(Wrap),
    /// Undo `wrap`
    Unwrap {
        /// The host's settings
        file: PathBuf,
    },
    /// Sign in to remote servers that use OAuth
    Login(mcp_login::Arguments),
    /// Delete the tokens that `login` has kept
    Logout {
        /// A server's URL, or a JSON file with `mcpServers`
        #[arg(value_name = "URL|FILE")]
        servers: String,
    },
}

#[derive(clap::Args)]
struct Wrap {
    /// The host's settings: a JSON file with `mcpServers` or `servers`
    file: PathBuf,
    /// A .tide file, or a folder that holds policy.tide [default: the pack of each known server, and a draft for others]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// Add the tool tidegate_commit, and stage all work until the model calls it
    #[arg(long)]
    stage: bool,
    /// Stop nothing, and record what would have been stopped
    #[arg(long)]
    observe: bool,
}

fn wrap(Wrap { file, policy, stage, observe }: &Wrap, out: &mut impl Write) -> Result<Status, Failure> {
    // A host starts the proxy with a folder and an environment of its own.
    let absolute = |path: &Path| {
        let text = std::path::absolute(path).ok().and_then(|path| path.into_os_string().into_string().ok());
        text.ok_or_else(|| Failure::Input(format!("{path:?} cannot be written in JSON")))
    };
    let mut command = vec![absolute(&std::env::current_exe()?)?, "mcp".to_owned(), "--wrapped".to_owned()];
    if let Some(policy) = policy {
        Policy::load(policy)?;
        command.extend(["--policy".to_owned(), absolute(policy)?]);
    }
    command.extend(
        [stage.then_some("--stage"), observe.then_some("--observe")].into_iter().flatten().map(str::to_owned),
    );
    let home = std::env::var_os("TIDEGATE_HOME").filter(|home| !home.is_empty());
    let home = home
        .map(|home| absolute(home.as_ref()).map(|home| ("TIDEGATE_HOME".to_owned(), home)))
        .transpose()?;

    let wrapping = mcp::wrap(file, &command, home.as_slice())?;
    for (name, why) in &wrapping.left {
        writeln!(out, "{}", shown(&format!("Not wrapped: {name}, since {why}.")))?;
    }
    if wrapping.wrapped.is_empty() {
        return Err(Failure::Input(shown(&format!("{} has no server that can be wrapped", file.display()))));
    }
    writeln!(out, "Wrapped {}.", shown(&wrapping.wrapped.join(", ")))?;
    if !wrapping.may_need_sign_in.is_empty() {
        let (names, file) = (wrapping.may_need_sign_in.join(", "), file.to_string_lossy());
        let advice = format!(
            "The proxy cannot use the host's sign-in to {names}, so first run: tidegate mcp login {file}"
        );
        writeln!(out, "{}", shown(&advice))?;
    }
    writeln!(
        out,
        "Restart the host. It will find their tools on one server, `tidegate`, so rename them in its permissions."
    )?;
    writeln!(out, "To undo this: tidegate mcp unwrap {}", shown(&file.to_string_lossy()))?;
    Ok(Status::Passed)
}

fn unwrap(file: &Path, out: &mut impl Write) -> Result<Status, Failure> {
    match &mcp::unwrap(file)?[..] {
        [] => writeln!(out, "No server is wrapped.")?,
        names => writeln!(out, "Unwrapped {}. Restart the host.", shown(&names.join(", ")))?,
    }
    Ok(Status::Passed)
}

pub(super) fn run(arguments: Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    match &arguments.command {
        Some(Command::Wrap(arguments)) => return wrap(arguments, out),
        Some(Command::Unwrap { file }) => return unwrap(file, out),
        Some(Command::Login(arguments)) => return mcp_login::login(arguments, out),
        Some(Command::Logout { servers }) => return mcp_login::logout(servers, out),
        None => {}
    }
    let policy = match &arguments.policy {
        Some(path) => PolicySource::Given(Policy::load(path)?),
        // These judge no call by the proxy's own policy.
        None if arguments.list_tools || arguments.accept_changes => PolicySource::Given(Policy::standard()?),
        None => PolicySource::Packs(draft),
    };
    let servers = match &arguments.servers {
        Some(file) => Server::read_all(file)?,
        None if arguments.wrapped => Server::read_wrapped()?,
        None => vec![Server::from_words(&arguments.server)?],
    };
    let needs_staging = matches!(arguments.on_violation, Some(OnViolation::Stop | OnViolation::Repair));
    let stages = arguments.stage || needs_staging || arguments.commit.is_some();
    let on_violation = arguments.observe.then_some(OnViolation::Observe).or(arguments.on_violation);
    let options = Options {
        workspace: arguments.workspace,
        mounts: arguments.mounts,
        user: arguments.user,
        conversation: arguments.conversation,
        idle: arguments.idle,
        listen: arguments.listen,
        timeout: arguments.timeout,
        stages,
        on_violation: on_violation.unwrap_or(if stages { OnViolation::Stop } else { OnViolation::Refuse }),
        approver: (!arguments.no_elicitation).then(store::person),
        hidden_variables: store::variables(),
    };
    Proxy::run(policy, store::open()?, servers, options, |proxy| {
        if let Some(id) = &arguments.commit {
            let id = proxy.find(id)?;
            return outcome::report(&id, proxy.commit(&id), out);
        } else if arguments.list_tools {
            writeln!(out, "{}", escape::json(&json!({ "tools": proxy.tools() })))?;
        } else if arguments.accept_changes {
            let diffs = proxy.accept_changes()?;
            for line in diffs.iter().flat_map(|diff| diff.lines()) {
                writeln!(out, "{}", shown(line))?;
            }
            match diffs.len() {
                0 => writeln!(out, "No tool has changed.")?,
                all => writeln!(out, "Accepted {}. Check that the specs still hold.", count(all, "change"))?,
            }
        } else {
            proxy.serve()?;
        }
        Ok(Status::Passed)
    })?
}

/// The policy and the specs that `tidegate init` would write.
fn draft(definitions: &[Json]) -> (String, String) {
    let mut catalogue = Catalogue::default();
    definitions.iter().for_each(|definition| catalogue.define(definition));
    let draft = catalogue.draft();
    (draft.policy, draft.spec)
}
