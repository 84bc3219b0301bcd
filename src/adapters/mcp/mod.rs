//! The MCP proxy: a server that stands between a client and the real servers, and gates the client's calls.
//! Each is real when it is answered, unless the proxy stages them as transactions.
//!
//! A call arrives through `listen` and `handler`, and takes its turn in its `conversation`. The conversation's `session`
//! proposes it to the runtime. If it passes, `forward` finds its server in the `catalogue` and sends it `upstream`.

mod catalogue;
mod config;
mod content;
mod conversation;
mod default_conversation;
mod elicitation;
mod error;
mod folders;
mod forward;
mod handler;
mod http;
mod listen;
mod message;
mod metrics;
mod oauth;
mod packs;
mod paths;
mod pins;
mod policy_source;
mod program;
mod relay;
mod running;
mod session;
mod stdio;
mod structure;
mod upstream;
#[cfg(target_os = "linux")]
mod warm;
mod wrap;

use std::collections::BTreeSet;
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value as Json;

use crate::runtime::{Command, Mode, OnViolation, Runtime, RuntimeError, Settled, Store, TransactionId};
use crate::{Policy, escape};
use catalogue::{Catalogue, Item};
pub use config::Server;
use conversation::Conversations;
use elicitation::OpenQuestions;
pub use error::{Error, ServerError};
use forward::Forwarder;
use metrics::Metrics;
pub use oauth::{Login, OAuthClient, SignedIn};
pub use policy_source::PolicySource;
use upstream::Upstream;
pub use wrap::{Wrapping, unwrap, wrap};

/// How the name of each of the proxy's conversations begins.
pub const CONVERSATION_PREFIX: &str = "mcp:";
/// The variable with the bearer token that HTTP clients must give.
const TOKEN_VARIABLE: &str = "TIDEGATE_MCP_TOKEN";

/// The settings of a [`Proxy`].
#[derive(Debug)]
pub struct Options {
    /// The folder that file tools work on. By default, those that the file servers are given, or the current one.
    pub workspace: Option<PathBuf>,
    /// Other folders that file servers may read.
    pub mounts: Vec<PathBuf>,
    /// The user's own words.
    pub user: Option<String>,
    /// The conversation of the client on standard input.
    pub conversation: Option<String>,
    /// How long a conversation with no name lasts without a call.
    pub idle: Duration,
    /// Where to serve streamable HTTP, in the place of standard input.
    pub listen: Option<SocketAddr>,
    /// How long a server may take to start, or to answer.
    pub timeout: Duration,
    /// Work is staged until the model calls `tidegate_commit`. Otherwise each call is real when it is answered.
    pub stages: bool,
    /// What becomes of a call that breaks the policy. With `Observe` nothing is staged, and `Stop` and `Repair` need staging.
    pub on_violation: OnViolation,
    /// Who answers when a client asks about a hold, for the audit log. With `None`, no client is asked.
    pub approver: Option<String>,
    /// The environment variables that servers do not inherit.
    pub hidden_variables: &'static [&'static str],
}

/// A proxy whose servers are running. All its conversations share it.
pub struct Proxy {
    policy: Policy,
    runtime: Runtime,
    options: Options,
    /// The folders that file tools work on. There is at least one, and only one if work is staged.
    workspaces: Vec<PathBuf>,
    catalogue: Catalogue,
    conversations: Conversations,
    questions: OpenQuestions<running::Open>,
    #[cfg(target_os = "linux")]
    warm: warm::Warm,
    metrics: Metrics,
    /// Runs the connections to clients and servers.
    reactor: tokio::runtime::Handle,
}

impl Proxy {
    /// Starts the servers, calls `work` with the proxy, and stops them.
    ///
    /// # Errors
    /// If a folder is missing, a server does not start, or the pins of its tools cannot be used.
    pub fn run<R>(
        policy: PolicySource,
        store: Store,
        servers: Vec<Server>,
        mut options: Options,
        work: impl FnOnce(&Arc<Self>) -> R,
    ) -> Result<R, Error> {
        for mount in &mut options.mounts {
            *mount = existing("mount", mount)?;
        }
        let given = options.workspace.as_ref().map(|given| existing("work on", given)).transpose()?;
        let reactor = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .max_blocking_threads(conversation::MOST_THREADS)
            // As much as the main thread has, where the other commands judge.
            .thread_stack_size(8 << 20)
            .enable_all()
            .build()
            .map_err(Error::io("start".to_owned()))?;
        let is_given = matches!(policy, PolicySource::Given(_));
        let catalogue = reactor.block_on(Catalogue::open(servers, &options, !is_given))?;
        let policy = policy.policy(&catalogue)?;
        if is_given {
            catalogue.check_against(&policy);
        }
        let mut workspaces = given.map_or_else(|| catalogue.folders_served(&policy), |given| vec![given]);
        if options.workspace.is_none() {
            let mounts = Vec::from_iter(options.mounts.iter().filter_map(|mount| mount.canonicalize().ok()));
            workspaces.retain(|folder| !mounts.contains(folder));
        }
        if workspaces.is_empty() {
            workspaces.push(existing("work on", Path::new("."))?);
        } else if options.stages {
            workspaces.truncate(1);
        }
        let mode = match options.on_violation {
            OnViolation::Observe => Mode::unstaged(OnViolation::Observe),
            on_violation if options.stages => Mode { on_violation, ..Mode::default() },
            on_violation => Mode { on_violation, ..Mode::immediate() },
        };
        let proxy = Arc::new(Self {
            workspaces,
            runtime: Runtime::with_store(policy.clone(), store).with_mode(mode),
            policy,
            options,
            catalogue,
            conversations: Conversations::default(),
            questions: OpenQuestions::new(),
            metrics: Metrics::default(),
            #[cfg(target_os = "linux")]
            warm: warm::Warm::default(),
            reactor: reactor.handle().clone(),
        });
        let outcome = work(&proxy);
        #[cfg(target_os = "linux")]
        proxy.warm.close();
        reactor.block_on(proxy.catalogue.close());
        // A read of standard input cannot be cancelled.
        reactor.shutdown_timeout(Duration::from_millis(100));
        Ok(outcome)
    }

    /// Serves clients until they leave, or SIGINT or SIGTERM comes. A task that is still open is then held.
    ///
    /// # Errors
    /// If the address cannot be used, or the client on standard input does not speak the protocol.
    pub fn serve(self: &Arc<Self>) -> Result<(), Error> {
        let tools = self.catalogue.tools();
        self.missing_specs(tools.iter().map(|tool| tool.name.as_str())).inspect(|advice| log(advice));
        let mut confined = Vec::from_iter(tools.iter().filter(|tool| self.is_confined(tool)));
        let folders = BTreeSet::from_iter(confined.iter().flat_map(|tool| tool.upstream.folders()));
        let workspace = self.workspace().canonicalize().unwrap_or_default();
        let is_missed =
            |folder: &&PathBuf| !folder.starts_with(&workspace) && !self.workspaces.contains(folder);
        for folder in folders.iter().filter(is_missed) {
            log(&format!(
                "file tools cannot reach {}, which is outside the workspace {}. Give --workspace a folder that holds both, \
                 or use neither that nor --stage",
                folder.display(),
                workspace.display()
            ));
        }
        confined.retain(|tool| self.is_immediate() && self.policy.only_reads(&tool.name));
        confined.dedup_by(|one, other| Arc::ptr_eq(&one.upstream, &other.upstream));
        #[cfg(target_os = "linux")]
        self.keep_warm(&confined);
        let served = self.reactor.block_on(listen::serve(self));
        self.questions.clear();
        self.catalogue.upstreams.iter().for_each(|upstream| upstream.relay.close());
        self.reactor.block_on(self.conversations.end(|_| true));
        served
    }

    /// The definitions of the servers' tools, under the names that clients and specs know them by.
    pub fn tools(&self) -> Vec<Json> {
        self.catalogue.tools().iter().map(Item::as_served).collect()
    }

    /// Pins each tool as it is now, and gives a diff of each that had changed.
    ///
    /// # Errors
    /// If the pins cannot be read or written.
    pub fn accept_changes(&self) -> Result<Vec<String>, Error> {
        self.catalogue.accept_changes()
    }

    /// The transaction whose id begins so.
    ///
    /// # Errors
    /// Unless there is exactly one, and it was made through these servers. Others may have tools of the same names.
    pub fn find(&self, id: &str) -> Result<TransactionId, Error> {
        let id = self.runtime.store().find(id)?;
        let is_ours =
            |name: String| name.starts_with(&self.prefix()) || default_conversation::has_joined(self, &name);
        let conversation = self.runtime.store().summary(&id)?.conversation;
        if conversation.is_some_and(is_ours) { Ok(id) } else { Err(Error::OtherServers(id)) }
    }

    /// Commits a transaction that [`Proxy::find`] gave, and sends its effects to the servers.
    ///
    /// # Errors
    /// As [`Store::commit`].
    pub fn commit(self: &Arc<Self>, id: &TransactionId) -> Result<Settled, RuntimeError> {
        self.runtime.store().commit(id, Forwarder::new(self))
    }

    /// The first of the workspaces.
    fn workspace(&self) -> &Path {
        self.workspaces.first().map_or(Path::new("."), PathBuf::as_path)
    }

    fn observes(&self) -> bool {
        self.options.on_violation == OnViolation::Observe
    }

    fn stages(&self) -> bool {
        self.options.stages && !self.observes()
    }

    /// Whether each call is gated, and is real when it is answered.
    fn is_immediate(&self) -> bool {
        !self.options.stages && !self.observes()
    }

    /// How the names of the conversations with these servers begin. A conversation is staged throughout, or not at all.
    fn prefix(&self) -> String {
        let kind = if self.is_immediate() { "immediate:" } else { "" };
        format!("{CONVERSATION_PREFIX}{kind}{:.12}:", self.catalogue.identity())
    }

    /// Whether the tool's calls go to a copy of its server in the sandbox. A draft may take a service's paths for files,
    /// so it counts only for a server that was pointed at the workspace.
    fn is_confined(&self, tool: &Item) -> bool {
        let serves_workspace = || {
            let is_workspace = |own: PathBuf| {
                self.workspaces.iter().any(|folder| folder.canonicalize().is_ok_and(|real| real == own))
            };
            tool.upstream
                .info()
                .program
                .is_some_and(|own| self.options.workspace.is_some() || own.folders().any(is_workspace))
        };
        self.policy.works_on_files(&tool.name)
            && !self.observes()
            && (self.stages() || !self.catalogue.is_drafted(tool) || serves_workspace())
    }

    /// The command that starts a copy of the server in the sandbox, if that can be done.
    fn sandbox_command(&self, upstream: &Upstream, workspace: &Path) -> Option<Command> {
        let mut command = upstream.sandbox_command(workspace)?;
        command.mounts.extend(self.options.mounts.iter().cloned());
        Some(command)
    }

    /// Whether the client may be given a server's text that is not in the trace, and belongs to this call.
    fn may_show(&self, tool: &str, arguments: &Json, text: &str) -> bool {
        self.observes() || self.runtime.is_unlabelled(tool, arguments, text)
    }

    /// The tools that a client is shown.
    fn listed_tools(&self) -> Vec<Json> {
        if self.observes() {
            return self.tools();
        }
        let tools = self.catalogue.tools();
        let unchanged = tools.iter().filter(|tool| !tool.has_changed);
        let listed = |tool: &Item| {
            let mut definition = tool.as_served();
            if self.output_schema(tool).is_none() {
                definition.as_object_mut().map(|members| members.shift_remove("outputSchema"));
            }
            definition
        };
        unchanged.map(listed).collect()
    }

    /// The schema that the client is told each result will meet. Clients throw on one that does not, as a receipt would
    /// not, nor most results that have a field hidden.
    fn output_schema<'a>(&self, tool: &'a Item) -> Option<&'a Json> {
        tool.definition
            .get("outputSchema")
            .filter(|_| self.is_immediate() && !self.policy.hides_fields_of(&tool.name))
    }

    /// Advice for the user, if the policy has no spec for some of these tools.
    fn missing_specs<'a>(&self, tools: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let is_missing = |tool: &&str| !content::is_built_in(tool) && !self.policy.has_spec(tool);
        let tools = Vec::from_iter(BTreeSet::from_iter(tools).into_iter().filter(is_missing)).join(", ");
        (!tools.is_empty()).then(|| {
            format!(
                "The policy has no spec for {tools}. Such a tool counts as an effect to an unknown destination, which the \
                 standard library stops. Draft specs with `tidegate mcp --list-tools -- SERVER... | tidegate init -`, and start \
                 the proxy with `--policy .`. With no --policy, the proxy drafts them when it starts."
            )
        })
    }
}

/// The absolute path of a folder that must exist. `purpose` is for the error.
fn existing(purpose: &str, path: &Path) -> Result<PathBuf, Error> {
    let found = path.metadata().and_then(|_| std::path::absolute(path));
    found.map_err(Error::io(format!("{purpose} {}", path.display())))
}

/// Tells the person who runs the proxy. Standard output belongs to the protocol.
fn log(message: &str) {
    _ = writeln!(std::io::stderr(), "tidegate: {}", escape::shown(message));
}

/// Locks a mutex even after a panic. No holder of one of the proxy's locks leaves its value half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
