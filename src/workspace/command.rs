//! The input and the output of a sandboxed command: what it is given, and what it was seen to do.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;
use std::{fmt, io};

use super::network::Network;
use super::supervisor::Supervisor;

/// How a command is shown the shadow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Overlay,
    Copy,
}

#[derive(Default)]
pub(crate) struct Command<'a> {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// Where it starts.
    pub folder: PathBuf,
    /// Added to `PATH`, `HOME`, `LANG` and `TMPDIR`, or in their place.
    pub environment: Vec<(OsString, OsString)>,
    /// Absolute paths outside the workspace, to be shown read-only.
    pub mounts: Vec<PathBuf>,
    /// The same for installed code, which is taken as the system's is: it is not searched, and reads are not observed.
    pub installed: Vec<PathBuf>,
    /// Those of them that are stores of packages. If it has the network and the shadow is an overlay, it can add to
    /// them, as it can to scratch space.
    pub packages: Vec<PathBuf>,
    /// Absolute paths at which it is to find a folder. Nothing of the real one is shown.
    pub empty_folders: Vec<PathBuf>,
    /// The names and contents of files for its home folder.
    pub home_files: Vec<(&'static str, Vec<u8>)>,
    pub network: Option<Network<'a>>,
    /// True for files to keep out of view. Those in `mounts` are given by their absolute paths.
    pub hide: Option<&'a dyn Fn(&Path) -> bool>,
    /// Takes the place of `hide` for the mounts. Unlike that, it does not need the whole workspace to be listed.
    pub hide_in_mounts: Option<&'a dyn Fn(&Path) -> bool>,
    /// Is given each file that the command may have read, as it was before, perhaps more than once.
    pub on_read: Option<OnRead<'a>>,
    pub timeout: Duration,
    /// In bytes, of both streams together, where they are not a terminal.
    pub most_output: usize,
    /// Each has a default that suits the machine.
    pub most_memory: Option<u64>,
    pub most_processes: Option<u64>,
    pub most_disk: Option<u64>,
    pub stdin: Stdin,
    pub attached: Option<&'a Attached<'a>>,
    pub supervisor: Option<Arc<dyn Supervisor>>,
}

/// Joins a command to this process's standard streams. Those that are terminals become a pseudo-terminal, and what is
/// printed there is shown at once and not collected.
pub(crate) struct Attached<'a> {
    /// Given all the files in view, says whether other output may be passed on as it comes.
    pub may_stream: &'a (dyn Fn(Vec<PathBuf>) -> bool + Sync),
    /// Is set if it was. All that is collected has then been shown.
    pub has_streamed: Cell<bool>,
    /// The bytes that it may print on the terminal.
    pub most_shown: Option<usize>,
    /// Once this holds a signal's number, the command is sent that signal, and soon after is killed.
    pub signal: &'a AtomicUsize,
}

/// A file in a mount is given by its absolute path.
pub(crate) type OnRead<'a> = &'a dyn Fn(&Path, io::Result<File>);

#[derive(Clone, Debug, Default)]
pub(crate) enum Stdin {
    #[default]
    Null,
    Inherit,
    /// It is the command's standard output too.
    Socket(Arc<UnixStream>),
}

/// Its changes are in the shadow, however it ended, unless there is an objection or they took up too much disk. The lists are sorted.
#[derive(Debug)]
pub(crate) struct Ran {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The files from before the command whose content it may have had; `None` if that is unknown.
    pub reads: Option<Vec<PathBuf>>,
    pub writes: Vec<PathBuf>,
    pub deletes: Vec<PathBuf>,
    pub objection: Option<DataLoss>,
    /// Why each contact that the proxy did not make was not made.
    pub failed_contacts: Vec<String>,
}

/// Why keeping a command's changes would lose data, so that none were kept.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DataLoss {
    #[error(
        "it moved {0:?} out of the workspace, to a folder that ends with the command. Move it within the workspace, or \
         delete it and leave no copy"
    )]
    MovedOut(PathBuf),
    #[error(
        "it changed {0:?} and {1:?} in different ways, and they are hard links to one file. Change them in separate commands"
    )]
    LinksDiffer(PathBuf, PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// As a shell reports it: 127 for a program that was not found, 128 + n for signal n.
    Exited(i32),
    Interrupted,
    TimedOut,
    TooMuchOutput,
    Exceeded(Limit),
}

/// A limit on what a command uses, with its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Memory(u64),
    Processes(u64),
    Disk(u64),
}

impl Limit {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Memory(_) => "memory",
            Self::Processes(_) => "processes",
            Self::Disk(_) => "disk",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Processes(count) => write!(formatter, "{count} processes and threads"),
            Self::Memory(bytes) | Self::Disk(bytes) => {
                let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
                let (size, unit) =
                    units.into_iter().find(|(size, _)| bytes as f64 >= *size).unwrap_or((1.0, "bytes"));
                write!(formatter, "{} {unit} of {}", (bytes as f64 / size * 10.0).round() / 10.0, self.name())
            }
        }
    }
}
