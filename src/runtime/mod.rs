//! Runs a task as a transaction: file changes go to a shadow, effects wait in an outbox, and
//! nothing becomes real until the whole trace satisfies the policy.

mod answer;
mod claim;
mod command;
mod error;
mod hooks;
mod host;
#[cfg(feature = "http")]
mod http;
mod journal;
mod labels;
mod loss;
mod record;
#[cfg(feature = "serve")]
mod service;
mod settle;
mod state;
mod store;
mod task;
mod tokens;
mod transaction;
mod uncommitted;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

use serde::{Serialize, Serializer};

use crate::{Options, Policy};
pub use answer::{Answer, Commit, Released, Settled};
pub use command::{Command, Output};
pub use error::RuntimeError;
pub use hooks::{Enforcement, Hooks, Ruling};
pub use host::{Attempt, Request, Tools};
#[cfg(feature = "http")]
pub use http::Http;
pub use journal::approvals::Consent;
pub use journal::audit::AuditRecord;
pub use journal::labels::Place;
#[cfg(feature = "serve")]
pub use service::{Role, ServiceOptions, Token, serve};
pub use settle::machine::Resolution;
pub use state::{Delivery, State};
pub use store::{Action, AuditCheck, FileChange, Recovered, Review, Store, Summary};
use task::Task;
pub use transaction::Transaction;
pub use uncommitted::{Receipt, StagedCall, Uncommitted};

/// A policy, and the [`Store`] in which its transactions are staged and journalled.
///
/// ```
/// use serde_json::json;
/// use tidegate::{Policy, Request, Runtime, Settled};
/// # let (home, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// # fn send(_: &Request) -> Result<String, String> { Ok("sent".into()) }
///
/// let runtime = Runtime::open(Policy::load("examples/demo")?, &home)?;
/// let mut task = runtime.begin(&workspace, |request: &Request| send(request))?;
/// task.user("Write the notes, and tell ann@corp.example.")?;
/// task.call("write_file", json!({"path": "notes.md", "text": "All is well."}))?;
/// task.call("send_email", json!({"to": "ann@corp.example", "body": "The notes are ready."}))?;
/// match task.commit()? {
///     Settled::Committed(commit) => println!("sent {} message", commit.released.len()),
///     Settled::Held(verdict) | Settled::Stopped(verdict) => println!("{verdict}"),
/// }
/// # assert!(workspace.path().join("notes.md").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Runtime {
    policy: Policy,
    options: Options,
    store: Store,
    lifetime: Duration,
}

impl Runtime {
    /// Keeps state under `TIDEGATE_HOME`, by default `tidegate` in the XDG state folder.
    ///
    /// # Errors
    /// As [`Store::new`].
    pub fn new(policy: Policy) -> Result<Self, RuntimeError> {
        Store::new().map(|store| Self::with_store(policy, store))
    }

    /// Keeps state under `home`, which is made if need be.
    ///
    /// # Errors
    /// As [`Store::open`].
    pub fn open(policy: Policy, home: impl AsRef<Path>) -> Result<Self, RuntimeError> {
        Store::open(home).map(|store| Self::with_store(policy, store))
    }

    /// Keeps state in a store that is already open.
    pub fn with_store(policy: Policy, store: Store) -> Self {
        Self { policy, options: Options::default(), store, lifetime: Duration::from_secs(24 * 60 * 60) }
    }

    /// Sets the engine and the budget for transactions begun from now on.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Sets how long a transaction may take to pass, a wait for approval included. By default, a day.
    #[must_use]
    pub fn with_lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Where its transactions are inspected, approved and recovered.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Begins a transaction on the folder `workspace`, for a model that has seen nothing yet.
    ///
    /// The runtime serves file tools and commands itself. `tools` runs the others: a read at once, and an
    /// effect only after it has passed.
    ///
    /// # Errors
    /// If the workspace is not a folder, or the journal cannot be written.
    pub fn begin<T: Tools>(
        &self,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Task::begin(self, None, false, workspace.as_ref()).map(|task| Transaction::new(task, tools))
    }

    /// Begins the next transaction of a conversation, which starts when its name is first used. What the
    /// model has seen and spent carries over until [`Store::end_conversation`].
    ///
    /// # Errors
    /// As [`Runtime::begin`], or if the conversation's last transaction is not settled.
    pub fn begin_in<T: Tools>(
        &self,
        conversation: &str,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Task::begin(self, Some(conversation), false, workspace.as_ref())
            .map(|task| Transaction::new(task, tools))
    }

    /// As [`Runtime::begin_in`], for a conversation that several clients share, so its other transactions need not be
    /// settled. This one starts from all that they have seen so far. Nothing of it leaves unless it also passes together
    /// with what they have sent by then: an early effect is refused, and a commit is aborted.
    ///
    /// # Errors
    /// As [`Runtime::begin`].
    pub fn begin_shared<T: Tools>(
        &self,
        conversation: &str,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Task::begin(self, Some(conversation), true, workspace.as_ref())
            .map(|task| Transaction::new(task, tools))
    }
}

/// Names a transaction in the journal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct TransactionId(String);

impl From<String> for TransactionId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

fn private_folder(path: &Path) -> Result<(), RuntimeError> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(RuntimeError::io("create", path))
}

fn random<const N: usize>() -> Result<[u8; N], RuntimeError> {
    let mut bytes = [0; N];
    let filled = getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()));
    filled.map(|()| bytes).map_err(RuntimeError::io("read random bytes from", &PathBuf::from("the system")))
}

/// That long from now, and at most a century.
fn later(wait: Duration) -> SystemTime {
    SystemTime::now() + wait.min(Duration::from_secs(100 * 365 * 24 * 60 * 60))
}

fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?)
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&labels::name_of(path))
}
