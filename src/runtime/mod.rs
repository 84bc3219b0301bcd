//! Runs a task as a transaction: file changes go to a shadow, effects wait in an outbox, and
//! nothing becomes real until the whole trace satisfies the policy.

mod answer;
mod error;
mod files;
mod host;
#[cfg(feature = "http")]
mod http;
mod journal;
mod outbox;
mod promote;
mod shadow;
mod transaction;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use sha2::{Digest, Sha256};

use crate::{Options, Policy, Trace};
pub use answer::{Answer, Commit, Settled};
pub use error::RuntimeError;
pub use host::{Attempt, Request, Tools};
#[cfg(feature = "http")]
pub use http::Http;
pub use journal::AuditRecord;
use journal::Journal;
pub use outbox::Released;
pub use transaction::Transaction;

/// A policy, and the folder in which its transactions are staged and journalled.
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
///     Settled::Stopped(verdict) => println!("{verdict}"),
/// }
/// # assert!(workspace.path().join("notes.md").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Runtime {
    policy: Policy,
    options: Options,
    home: PathBuf,
    /// What no agent may touch: the state, the policy, and the links that lead to them.
    protected: Vec<PathBuf>,
}

impl Runtime {
    /// Keeps state under `TIDEGATE_HOME`, by default `tidegate` in the XDG state folder.
    ///
    /// # Errors
    /// As [`Runtime::open`], or if the environment names no such folder.
    pub fn new(policy: Policy) -> Result<Self, RuntimeError> {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let state = || folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
        Self::open(
            policy,
            folder("TIDEGATE_HOME")
                .or_else(|| Some(state()?.join("tidegate")))
                .ok_or(RuntimeError::NoHome)?,
        )
    }

    /// Keeps state under `home`, which is made if need be.
    ///
    /// # Errors
    /// If the folder cannot be used, or holds a journal from a later release.
    pub fn open(policy: Policy, home: impl AsRef<Path>) -> Result<Self, RuntimeError> {
        let home = home.as_ref();
        private_folder(home)?;
        let mut protected = [policy.0.files.clone(), crate::disk::links_to(home)].concat();
        let home = home.canonicalize().map_err(RuntimeError::io("open", home))?;
        Journal::open(&home)?;
        protected.push(home.clone());
        Ok(Self { policy, options: Options::default(), home, protected })
    }

    /// Sets the engine and the budget for transactions begun from now on.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Begins a transaction on the folder `workspace`.
    ///
    /// The runtime serves file tools itself. `tools` runs the others: a read at once, and an
    /// effect only after the task has passed.
    ///
    /// # Errors
    /// If the workspace is not a folder, or the journal cannot be written.
    pub fn begin<T: Tools>(
        &self,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Transaction::begin(self, workspace.as_ref(), tools)
    }

    /// The audit records of a transaction, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn audit(&self, id: &TransactionId) -> Result<Vec<AuditRecord>, RuntimeError> {
        Journal::open(&self.home)?.audit(id)
    }

    /// The trace of a transaction as it was journalled, secrets included.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn trace(&self, id: &TransactionId) -> Result<Trace, RuntimeError> {
        Journal::open(&self.home)?.trace(id)
    }
}

/// Names a transaction in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TransactionId(String);

impl From<String> for TransactionId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn private_folder(path: &Path) -> Result<(), RuntimeError> {
    use std::os::unix::fs::DirBuilderExt;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(RuntimeError::io("create", path))
}

/// SHA-256, in hex.
fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
