//! What a command needs if it is a whole agent: a supervisor, which stays outside the sandbox and talks to it while it runs.

use std::ffi::OsString;
use std::fmt::Debug;
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use super::network::{Access, Routes, Target};

/// Decides each of a command's contacts as it is made, in place of a list that is fixed at the start.
pub(crate) trait Supervisor: Debug + Send + Sync {
    /// The destinations that are known at the start, and the host's own proxy.
    fn routes(&self) -> Routes;

    /// What else the command is shown. Reads there are not observed.
    fn mounts(&self) -> Vec<Mount>;

    /// The variables that hold the command's own settings and login. They do not taint it.
    fn variables(&self) -> Vec<(OsString, OsString)>;

    /// Is told, before the command starts, the `bubblewrap` program and the options with which that shows the shadow,
    /// read-only and as it is at that moment, at the workspace's path.
    fn show_shadow(&self, bubblewrap: &Path, options: Vec<OsString>);

    /// Is told what the user types at the command's terminal.
    fn hear(&self, keys: &[u8]);

    /// Whether this connection from the sandbox may go to the target. An error says why not.
    fn admit(&self, target: &Target, connection: &TcpStream) -> Result<Access, String>;

    /// The digest that a file had after the last edit of it that was judged as a call of its own.
    fn edited(&self, file: &Path) -> Option<String>;
}

/// A file or folder of the host, and its place in the sandbox.
#[derive(Clone, Debug)]
pub(crate) struct Mount {
    pub source: PathBuf,
    pub place: PathBuf,
    pub is_writable: bool,
}
