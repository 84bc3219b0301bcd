//! `tidegate mcp`: a proxy between an MCP client and its servers.

mod asking;
mod catalogue;
mod config;
mod content;
mod conversation;
mod files;
mod handler;
mod http;
mod listen;
mod membership;
mod misspellings;
mod observing;
mod pins;
mod program;
mod sending;
mod staging;
mod stdio;
mod trouble;
mod upstream;
mod wire;

use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tidegate::escape;
use tidegate::{Policy, Runtime};

use super::{Failure, PolicyChoice, Status, complain, settling};
use catalogue::Catalogue;
use membership::Membership;
use sending::Sender;

/// How the name of each of its conversations begins.
pub(super) const CONVERSATIONS: &str = "mcp:";

const EXAMPLES: &str = "Examples:
  tidegate mcp --list-tools -- SERVER... | tidegate init -    draft a policy for a server
  tidegate mcp --policy . -- SERVER...                        stand in front of it
  tidegate mcp --policy . --servers mcp.json                  or of several";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    /// A JSON file with `mcpServers`, in the place of SERVER
    #[arg(long, value_name = "FILE", conflicts_with = "server")]
    servers: Option<PathBuf>,
    /// The folder that file tools work on [default: the first that a file server is given, or the current one]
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
    #[arg(long, value_name = "TIME", value_parser = settling::duration, default_value = "8h")]
    idle: Duration,
    /// Serve streamable HTTP at /mcp on this address, such as 127.0.0.1:8750, and not standard input
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// How long a server may take to start, or to answer
    #[arg(long, value_name = "TIME", value_parser = settling::duration, default_value = "50s")]
    timeout: Duration,
    /// Leave every hold to `tidegate approve`, even if the client could ask a person
    #[arg(long)]
    no_elicitation: bool,
    /// Stage and stop nothing, and record what would be stopped for `tidegate hook report`
    #[arg(long, group = "mode")]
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
    #[arg(required_unless_present = "servers", trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<String>,
}

/// What all conversations share.
struct Proxy {
    policy: Policy,
    runtime: Runtime,
    catalogue: Catalogue,
    workspace: PathBuf,
    mounts: Vec<PathBuf>,
    user: Option<String>,
    idle: Duration,
    observes: bool,
    may_ask: bool,
    /// Where the servers' connections run.
    reactor: tokio::runtime::Handle,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let reactor = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let reactor = reactor.map_err(|error| Failure::Input(format!("cannot start: {error}")))?;
    let outcome = Proxy::start(arguments, reactor.handle()).and_then(|proxy| {
        let outcome = proxy.work(arguments, out);
        reactor.block_on(proxy.catalogue.close());
        outcome
    });
    // A read of standard input cannot be cancelled.
    reactor.shutdown_timeout(Duration::from_millis(100));
    outcome
}

impl Proxy {
    fn start(arguments: &Arguments, reactor: &tokio::runtime::Handle) -> Result<Arc<Self>, Failure> {
        let policy = arguments.policy.load()?;
        let servers = match &arguments.servers {
            Some(file) => config::read(file),
            None => config::Server::of_words(&arguments.server).map(|server| vec![server]),
        };
        let runtime = Runtime::with_store(policy.clone(), settling::store()?);
        let mounts = arguments.mounts.iter().map(|mount| folder("mount", mount)).collect::<Result<_, _>>()?;
        let workspace = arguments.workspace.as_ref().map(|given| folder("work on", given)).transpose()?;
        let catalogue = Catalogue::open(servers.map_err(Failure::Input)?, arguments.timeout, &policy);
        let catalogue = reactor.block_on(catalogue).map_err(Failure::Input)?;
        let workspace = workspace.or_else(|| catalogue.folder_served(&policy)).unwrap_or_else(|| ".".into());
        Ok(Arc::new(Self {
            workspace: folder("work on", &workspace)?,
            policy,
            runtime,
            catalogue,
            mounts,
            user: arguments.user.clone(),
            idle: arguments.idle,
            observes: arguments.observe,
            may_ask: !arguments.no_elicitation,
            reactor: reactor.clone(),
        }))
    }

    fn work(self: &Arc<Self>, arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
        if arguments.list_tools {
            let tools = Vec::from_iter(self.catalogue.tools().iter().map(|tool| tool.as_served()));
            writeln!(out, "{}", escape::json(&json!({ "tools": tools })))?;
        } else if arguments.accept_changes {
            self.catalogue.accept_changes(out)?;
        } else if let Some(id) = &arguments.commit {
            return self.commit(id, out);
        } else {
            let tools = self.catalogue.tools();
            let unknown =
                tools.iter().map(|tool| tool.name.as_str()).filter(|name| !self.policy.has_spec(name));
            let unknown = Vec::from_iter(unknown);
            if !unknown.is_empty() {
                note(&no_spec(&unknown.join(", ")));
            }
            listen::serve(self, arguments)?;
        }
        Ok(Status::Passed)
    }

    fn commit(self: &Arc<Self>, id: &str, out: &mut impl Write) -> Result<Status, Failure> {
        let store = self.runtime.store();
        let id = store.find(id)?;
        // Another server may well have a tool of the same name.
        let is_ours = |name: String| name.starts_with(&self.prefix()) || Membership::has_joined(self, &name);
        if !store.summary(&id)?.conversation.is_some_and(is_ours) {
            return Err(Failure::Input(format!(
                "transaction {} was not made through these servers; name them as its proxy did",
                settling::short(&id)
            )));
        }
        settling::report(&id, store.commit(&id, Sender::new(self)), out)
    }

    /// How the names of its conversations begin.
    fn prefix(&self) -> String {
        format!("{CONVERSATIONS}{:.12}:", self.catalogue.identity())
    }
}

fn folder(purpose: &str, path: &Path) -> Result<PathBuf, Failure> {
    let found = path.metadata().and_then(|_| std::path::absolute(path));
    found.map_err(|error| Failure::Input(format!("cannot {purpose} {}: {error}", path.display())))
}

fn no_spec(tools: &str) -> String {
    format!(
        "The policy has no spec for {tools}. Such a tool counts as an effect to an unknown destination, which the \
         standard library stops. Draft specs with `tidegate mcp --list-tools -- SERVER... | tidegate init -`, and start \
         the proxy with `--policy .`. For the reference servers, Tidegate's source has a ready policy in policies/mcp."
    )
}

/// Standard output belongs to the protocol.
fn note(message: &str) {
    complain(&format!("tidegate: {}", escape::shown(message)));
}

fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    data_encoding::HEXLOWER.encode(&sha2::Sha256::digest(bytes))
}

/// No holder of one of these locks leaves its value half changed.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
