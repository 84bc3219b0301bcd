//! The file layer: a task's private view of a workspace, and the promotion of its changes.

mod error;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use error::Error;
use error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    Overlay,
    Copy,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stdin {
    Null,
    Inherit,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(i32),
    TimedOut,
    TooMuchOutput,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Added,
    Modified,
    Deleted,
}
pub(crate) struct Command<'a> {
    pub words: Vec<OsString>,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub mounts: Vec<PathBuf>,
    pub network: bool,
    pub hide: Option<&'a dyn Fn(&Path) -> bool>,
    pub timeout: Duration,
    pub most_output: usize,
    pub stdin: Stdin,
}
#[derive(Debug)]
pub(crate) struct Ran {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub reads: Option<Vec<PathBuf>>,
    pub writes: Vec<PathBuf>,
    pub deletes: Vec<PathBuf>,
}
pub(crate) struct Shadow(PathBuf);
pub(crate) struct Checkpoint;
pub(crate) struct Lock;
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest;
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan;
#[derive(Debug)]
pub(crate) struct Applied {
    pub changed: Vec<PathBuf>,
    pub set_aside: Vec<PathBuf>,
}

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}
fn unbuilt<T>() -> Result<T> {
    error::Doing::doing(unsupported(), "shadow", Path::new("."))
}

impl Shadow {
    pub(crate) fn create(_: &Path, _: PathBuf, _: Vec<PathBuf>) -> Result<Self> {
        unbuilt()
    }
    pub(crate) fn root(&self) -> &Path {
        &self.0
    }
    pub(crate) fn force(&mut self, _: Backend) {}
    pub(crate) fn resolve(&mut self, _: &str, _: bool) -> Result<PathBuf, String> {
        unbuilt().map_err(|error| error.to_string())
    }
    pub(crate) fn read(&mut self, _: &Path) -> io::Result<Vec<u8>> {
        unsupported()
    }
    pub(crate) fn write(&mut self, _: &Path, _: &[u8]) -> Result<io::Result<()>> {
        unbuilt()
    }
    pub(crate) fn delete(&mut self, _: &Path, _: bool) -> Result<io::Result<Vec<PathBuf>>> {
        unbuilt()
    }
    pub(crate) fn files_under(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
        unsupported()
    }
    pub(crate) fn run(&mut self, _: &Command<'_>) -> Result<Ran> {
        unbuilt()
    }
    pub(crate) fn checkpoint(&mut self) -> Result<Checkpoint> {
        unbuilt()
    }
    pub(crate) fn roll_back(&mut self, _: Checkpoint) -> Result<()> {
        unbuilt()
    }
    pub(crate) fn freeze(&mut self, _: &Path, _: &Path) -> io::Result<String> {
        unsupported()
    }
    pub(crate) fn seal(&self) -> Result<Manifest> {
        unbuilt()
    }
}
pub(crate) fn digest_of(_: &Path) -> io::Result<String> {
    unsupported()
}
pub(crate) fn discard(_: &Path) -> Result<()> {
    unbuilt()
}
impl Lock {
    pub(crate) fn take(_: &Path) -> Result<Self> {
        unbuilt()
    }
}
impl Manifest {
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Path, Change)> {
        std::iter::empty()
    }
    pub(crate) fn digest(&self) -> String {
        String::new()
    }
    pub(crate) fn diff(&self, _: &Path) -> Result<String> {
        unbuilt()
    }
    pub(crate) fn plan(&self, _: &Path, _: &Lock, _: &str) -> Result<Plan> {
        unbuilt()
    }
}
impl Plan {
    pub(crate) fn prepare(&self, _: &Path) -> Result<()> {
        unbuilt()
    }
    pub(crate) fn discard(&self) -> Result<()> {
        unbuilt()
    }
    pub(crate) fn apply(&self) -> Result<Applied> {
        unbuilt()
    }
    pub(crate) fn overlaps(&self, _: &Self) -> Option<PathBuf> {
        None
    }
}
