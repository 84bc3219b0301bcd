//! The state of things when a command starts, by which its changes are later understood.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rustix::fs::FileType;

use crate::workspace::command::{Backend, Command};
use crate::workspace::error::{Doing, Result};
use crate::workspace::node::{Stat, Time};
use crate::workspace::shadow::Shadow;
use crate::workspace::tree::{Entry, Tree, named};

pub(super) struct Scene {
    pub backend: Backend,
    /// What was last changed before this is as the command saw it.
    pub start: Time,
    /// Every folder in view, the top among them.
    pub folders: BTreeMap<PathBuf, Folder>,
    /// Everything else in view. Left empty for an overlay, which needs no list.
    pub files: Vec<Entry>,
    /// What is left out of view, and must come through unchanged.
    pub hidden: BTreeSet<PathBuf>,
    /// Folders in view that could not be listed.
    pub unlisted: BTreeSet<PathBuf>,
}

pub(super) struct Folder {
    pub mode: u32,
    /// The workspace's folder at this path, if it has one.
    pub real: Option<Stat>,
}

impl Scene {
    pub(super) fn set(shadow: &mut Shadow, command: &Command<'_>, backend: Backend) -> Result<Self> {
        let start = next_tick(&shadow.store.folder)?;
        for path in Vec::from_iter(shadow.bases.keys().cloned()) {
            shadow.pin(&path).doing("keep the version that the task saw of", &path)?;
        }
        let wants_files = backend == Backend::Copy || command.hide.is_some();
        let top = Path::new("");
        let survey = shadow.survey(top, if wants_files { |_| true } else { FileType::is_dir });
        let (folders, mut files): (Vec<_>, Vec<_>) =
            survey.entries.into_iter().partition(|entry| entry.kind.is_dir());
        let unlisted = BTreeSet::from_iter(survey.unlisted.into_iter().map(|(path, _)| path));

        let mut hidden = BTreeSet::new();
        if let Some(hide) = command.hide {
            hidden.extend(files.iter().map(|entry| &entry.path).filter(|path| hide(path)).cloned());
            // Nobody has asked about what is in these.
            hidden.extend(unlisted.iter().cloned());
        }
        let aliases = other_names(&shadow.tree, hidden.iter().chain(&shadow.protected_here));
        hidden.extend(aliases.into_iter().filter(|path| !shadow.is_protected(path)));
        // Other protected paths are covered by a mount, which a link cannot be.
        let is_link = |path: &&PathBuf| matches!(shadow.kind(path), Ok(Some(FileType::Symlink)));
        hidden.extend(shadow.protected_here.iter().filter(is_link).cloned());
        files.retain(|entry| backend == Backend::Copy && !hidden.contains(&entry.path));

        let mut scene = Self { backend, start, folders: BTreeMap::new(), files, hidden, unlisted };
        for path in folders.into_iter().map(|entry| entry.path).chain([top.to_owned()]) {
            let real = match shadow.tree.stat(&path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    scene.hidden.insert(path);
                    continue;
                }
                real => real.doing("read", &named(&path))?.filter(|stat| stat.kind.is_dir()),
            };
            let mode = match shadow.changes.staged.contains_key(&path) {
                true => shadow.folder_mode(&path).doing("read", &path)?,
                false => real.map(|stat| stat.mode),
            };
            if let Some(mode) = mode.filter(|_| !scene.is_hidden(&path)) {
                scene.folders.insert(path, Folder { mode, real });
            }
        }
        Ok(scene)
    }

    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        !self.hidden.is_empty() && path.ancestors().any(|path| self.hidden.contains(path))
    }
}

/// The other hard links in the workspace to these files. It is searched only if they have some.
pub(super) fn other_names<'a>(tree: &Tree, files: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let identity = |path: &Path| {
        let stat = tree.stat(path).ok()??;
        (stat.kind.is_file() && stat.links > 1).then_some((stat.device, stat.inode))
    };
    let linked = BTreeMap::from_iter(files.filter_map(|path| Some((path, identity(path)?))));
    if linked.is_empty() {
        return Vec::new();
    }
    let identities = BTreeSet::from_iter(linked.values());
    let (known, others): (Vec<_>, Vec<_>) =
        tree.survey(Path::new("")).entries.into_iter().partition(|entry| linked.contains_key(&entry.path));
    let inodes = BTreeSet::from_iter(known.iter().map(|entry| entry.inode));
    let likely = others.into_iter().filter(|entry| inodes.contains(&entry.inode)).map(|entry| entry.path);
    likely.filter(|path| identity(path).is_some_and(|found| identities.contains(&found))).collect()
}

/// A time later than that of every change so far, and no later than that of any change to come.
pub(super) fn next_tick(store: &Path) -> Result<Time> {
    let clock = store.join("clock");
    let now = || {
        fs::write(&clock, ".").and_then(|()| Stat::of(&clock)).map(|stat| stat.changed).doing("write", &clock)
    };
    let first = now()?;
    loop {
        match now()? {
            time if time != first => return Ok(time),
            _ => std::thread::sleep(Duration::from_micros(500)),
        }
    }
}
