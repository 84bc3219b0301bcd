//! The errors of the file layer.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0:?} has changed in the workspace since this task looked at it")]
    Stale(PathBuf),
    /// Nothing has changed, and the same commit can be tried again. `writer` names the process.
    #[error("{path:?} is open for writing in {writer}, whose later writes would be lost")]
    Busy { path: PathBuf, writer: String },
    #[error("the staged copy of {0:?} is missing, or is not what was validated")]
    Altered(PathBuf),
    #[error(
        "commands cannot be sandboxed: {0}. They need Linux, user namespaces and bubblewrap: \
         `apt install bubblewrap`, `dnf install bubblewrap` or `pacman -S bubblewrap`"
    )]
    NoSandbox(String),
    /// The command has run, and the shadow is as it was before.
    #[error("the command tried to change {0:?}, which is kept from it, so none of its changes were kept")]
    Protected(PathBuf),
    /// The command has not run.
    #[error("the command cannot be run: {0}")]
    BadCommand(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Says what was being done when an operation failed.
pub(super) trait IoContext<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: cause.into() })
    }
}
