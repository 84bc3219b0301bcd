//! What can go wrong in the runtime. A verdict that stops a task is not among these.

use std::io;
use std::path::{Path, PathBuf};

use super::{Released, TransactionId};
use crate::CheckError;

/// Why the runtime could not go on.
///
/// After any of these the transaction cannot commit. Only `Incomplete` and `Undelivered` mean that
/// something has already become real.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// There is nowhere to keep state.
    #[error("there is no folder to keep state in; set TIDEGATE_HOME")]
    NoHome,
    /// A file operation failed.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was being done.
        action: &'static str,
        /// To which file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The journal could not be read or written.
    #[error("the journal cannot be used: {0}")]
    Journal(String),
    /// The journal has no such transaction.
    #[error("there is no transaction {0}")]
    UnknownTransaction(TransactionId),
    /// What the host gave cannot be put in a trace.
    #[error(transparent)]
    Malformed(crate::TraceError),
    /// No verdict could be reached.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// An earlier call on this transaction failed, so its record may be incomplete.
    #[error("this transaction met an error earlier, and can only be aborted")]
    Broken,
    /// A file that the task read or changed has since been changed by someone else.
    #[error("{} has changed since the task used it, so nothing was committed", .0.display())]
    Stale(PathBuf),
    /// The staged copy of a file is not what was validated.
    #[error("the staged copy of {} has been altered, so nothing was committed", .0.display())]
    Altered(PathBuf),
    /// The task passed, but the commit stopped part of the way through.
    #[error("the commit stopped part of the way through, and the journal says where: {0}")]
    Incomplete(Box<RuntimeError>),
    /// The task passed and its files are in place, but an effect failed. Later ones were not sent.
    #[error("the files were committed and {} effects sent, but {tool} failed: {reason}", released.len())]
    Undelivered {
        /// The effects that were sent before it.
        released: Vec<Released>,
        /// The tool that failed.
        tool: String,
        /// What it said.
        reason: String,
    },
}

impl RuntimeError {
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    /// For an error after the commit point.
    pub(super) fn incomplete(self) -> Self {
        Self::Incomplete(Box::new(self))
    }
}

/// Keeps SQLite's types out of the public interface.
pub(super) trait InJournal<T> {
    fn in_journal(self) -> Result<T, RuntimeError>;
}

impl<T> InJournal<T> for rusqlite::Result<T> {
    fn in_journal(self) -> Result<T, RuntimeError> {
        self.map_err(|error| RuntimeError::Journal(error.to_string()))
    }
}
