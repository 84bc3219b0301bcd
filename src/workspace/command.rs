//! What a command is given, and what it was seen to do.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// How a command is shown the shadow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Overlay,
    Copy,
}

pub(crate) struct Command<'a> {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// Where it starts.
    pub folder: PathBuf,
    /// Added to `PATH`, `HOME`, `LANG` and `TMPDIR`, or in their place.
    pub environment: Vec<(OsString, OsString)>,
    /// Absolute paths outside the workspace, to be shown read-only.
    pub mounts: Vec<PathBuf>,
    pub network: bool,
    /// True for files to keep out of view. Those in `mounts` are given by their absolute paths.
    pub hide: Option<&'a dyn Fn(&Path) -> bool>,
    pub timeout: Duration,
    /// In bytes, of both streams together.
    pub most_output: usize,
    pub stdin: Stdin,
}

#[derive(Clone, Debug)]
pub(crate) enum Stdin {
    Null,
    Inherit,
    /// It is the command's standard output too.
    Socket(Arc<UnixStream>),
}

/// Its changes are in the shadow, however it ended. The lists are sorted.
#[derive(Debug)]
pub(crate) struct Ran {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The files from before the command whose content it may have had; `None` if that is unknown.
    pub reads: Option<Vec<PathBuf>>,
    pub writes: Vec<PathBuf>,
    pub deletes: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// As a shell reports it: 127 for a program that was not found, 128 + n for signal n.
    Exited(i32),
    TimedOut,
    TooMuchOutput,
}

#[cfg(not(target_os = "linux"))]
impl super::Shadow {
    pub(crate) fn run(&mut self, _: &Command<'_>) -> super::error::Result<Ran> {
        Err(super::Error::NoSandbox("this system is not Linux".to_owned()))
    }
}
