//! What a shadow keeps from one sandboxed command to the next, so that only the first pays for finding bubblewrap
//! and copying the workspace.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use rustix::fs::FileType;

use crate::workspace::command::Backend;
use crate::workspace::node::Stat;
use crate::workspace::staged::Staged;

/// What lasts from one of a shadow's commands to the next.
#[derive(Default)]
pub(in crate::workspace) struct SandboxCache {
    /// Where to look for bubblewrap, if not in `PATH`.
    pub search: Option<OsString>,
    /// The back end that last worked.
    pub chosen: Option<Backend>,
    pub(super) bubblewrap: Option<Bubblewrap>,
    pub(super) copy: Option<PrivateCopy>,
}

/// The `bwrap` program, and what its version can do.
#[derive(Clone)]
pub(super) struct Bubblewrap {
    pub program: PathBuf,
    pub has_overlay: bool,
    pub can_disable_namespaces: bool,
}

/// A copy of the workspace with the task's changes, for a machine that has no overlay.
pub(super) struct PrivateCopy {
    pub folder: PathBuf,
    /// All that it holds, as it was when the command started.
    pub held: BTreeMap<PathBuf, (Source, Stat)>,
}

/// What a path in a private copy was copied from.
#[derive(PartialEq)]
pub(super) enum Source {
    Folder,
    Workspace(Stat),
    Staged(Staged),
    /// A place for the mount that covers a protected path.
    Cover(FileType),
    /// It must be copied again, or removed.
    Unsure,
}
