//! A command that the host itself runs in a transaction.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use super::Request;
use crate::workspace::Supervisor;

/// A program and its arguments, for [`Transaction::run`](super::Transaction::run).
///
/// It is judged as a call of the tool `tidegate.run`. If the policy has a spec of that name, its `sandbox`
/// applies too, and only that can give the network.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Command {
    /// The program, then its arguments. No shell reads them.
    pub words: Vec<OsString>,
    /// Where in the workspace it starts; by default, at the top.
    pub folder: PathBuf,
    /// Whether it has this process's `PATH` with the toolchains on it, and the user's git settings, editor and locale.
    pub has_user_setup: bool,
    /// Folders outside the workspace that it may read.
    pub mounts: Vec<PathBuf>,
    /// Where its own code is installed. It may read these as it may the system's folders: unlike mounts, they are
    /// not searched for secret files to hide, which takes long.
    pub installation: Vec<PathBuf>,
    /// The names of environment variables that it is given.
    pub environment: Vec<String>,
    /// Further variables, with their values.
    pub variables: Vec<(OsString, OsString)>,
    /// By default, ten minutes, or no limit if it is attached to a terminal.
    pub timeout: Option<Duration>,
    /// The bytes that it may print; by default, 16 MB, and any amount on a terminal.
    pub most_output: Option<usize>,
    /// The bytes of memory that it may use; by default, three quarters of the machine's.
    pub most_memory: Option<u64>,
    /// The processes and threads that it may have at once; by default, 8,192.
    pub most_processes: Option<u64>,
    /// The bytes that its files may take up; by default, half of the space that is free in the state folder.
    pub most_disk: Option<u64>,
    /// Whether it reads this process's standard input, if that is not a terminal.
    pub takes_input: bool,
    /// Whether it prints to this process's standard output and error as it runs, and has a pseudo-terminal wherever
    /// this process has a terminal. If the policy could stop it for reading a file, what is not for a terminal is
    /// held back. Its [`Output`] has only what has not been shown.
    pub is_attached: bool,
    /// To interrupt a command that is attached, store a signal's number here. It is sent that signal, and is killed two
    /// seconds later.
    pub signal: Arc<AtomicUsize>,
    /// Folders that it is to find, with nothing in them.
    pub(crate) empty_folders: Vec<PathBuf>,
    pub(crate) supervisor: Option<Arc<dyn Supervisor>>,
    pub(super) dialogue: Option<Dialogue>,
}

/// Puts a call to a program, and gives its answer.
#[derive(Clone)]
pub(super) struct Dialogue(pub Arc<Talk>);

type Talk = dyn Fn(&Request, UnixStream) -> Option<Result<String, String>> + Send + Sync;

impl fmt::Debug for Dialogue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Dialogue")
    }
}

impl Command {
    /// With the default limits, and nothing in view but the workspace and the system's folders.
    pub fn new(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// What a command printed, with nothing hidden: it is for a person, not for the model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// How it went wrong, if it did, as in "it exited with status 2".
    pub failure: Option<String>,
    /// The limit that it was stopped at, if any: `time`, `output`, `memory`, `processes` or `disk`.
    pub limit: Option<&'static str>,
}
