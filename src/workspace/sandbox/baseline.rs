//! The baseline: the state of the workspace when a command starts, which its changes are later compared with.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::FileType;

use super::folders::{self, Found};
use super::indexes::Indexes;
use crate::workspace::command::{Backend, Command};
use crate::workspace::error::{IoContext, Result};
use crate::workspace::links::other_names;
use crate::workspace::node::{Stat, Time, above, is_top, parent};
use crate::workspace::shadow::Shadow;
use crate::workspace::store;
use crate::workspace::tree::{Entry, Survey, named};

pub(super) struct Baseline {
    pub backend: Backend,
    /// What was last changed before this is as the command saw it.
    pub start: Time,
    /// Every folder in view, the top among them.
    pub folders: BTreeMap<PathBuf, Folder>,
    /// Whether `folders` has only those that an overlay lays out, until [`Baseline::fill_in`].
    pub is_outline: bool,
    /// Everything else in view. Left empty for an overlay, which needs no list.
    pub files: Vec<Entry>,
    /// What is left out of view, and must come through unchanged.
    pub hidden: BTreeSet<PathBuf>,
    /// Folders in view that could not be listed.
    pub unlisted: BTreeSet<PathBuf>,
    pub indexes: Indexes,
}

pub(super) struct Folder {
    pub mode: u32,
    /// The workspace's folder at this path, if it has one.
    pub real: Option<Stat>,
}

impl Baseline {
    pub(super) fn capture(shadow: &mut Shadow, command: &Command<'_>, backend: Backend) -> Result<Self> {
        let start = next_tick(&shadow.store.folder)?;
        for path in Vec::from_iter(shadow.bases.keys().cloned()) {
            shadow.pin(&path).doing("keep the version that the task saw of", &path)?;
        }
        let is_outline = backend == Backend::Overlay && command.hide.is_none();
        let top = Path::new("");
        let survey = if is_outline { Survey::default() } else { shadow.survey(top) };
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

        let mut paths =
            BTreeSet::from_iter(folders.into_iter().map(|entry| entry.path).chain([top.to_owned()]));
        if is_outline {
            let staged = shadow.changes.staged.iter().filter(|(_, staged)| staged.node.is_folder());
            paths.extend(staged.map(|(path, _)| path.clone()));
            paths.extend(hidden.iter().flat_map(|path| above(path)).map(Path::to_owned));
            paths.retain(|path| !shadow.is_protected(path));
        }
        let mut baseline = Self {
            backend,
            start,
            folders: BTreeMap::new(),
            is_outline,
            files,
            hidden,
            unlisted,
            indexes: Indexes::default(),
        };
        for path in paths {
            if !is_top(&path) && !baseline.folders.contains_key(parent(&path)) {
                continue;
            }
            let real = match shadow.tree.stat(&path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    baseline.hidden.insert(path);
                    continue;
                }
                real => real.doing("read", &named(&path))?.filter(|stat| stat.kind.is_dir()),
            };
            let mode = match shadow.changes.staged.contains_key(&path) {
                true => shadow.folder_mode(&path).doing("read", &path)?,
                false => real.map(|stat| stat.mode),
            };
            if let Some(mode) = mode.filter(|_| !baseline.is_hidden(&path)) {
                baseline.folders.insert(path, Folder { mode, real });
            }
        }
        baseline.indexes = Indexes::open(&shadow.tree, baseline.folders.keys());
        Ok(baseline)
    }

    /// Finds the folders that an outline lacks. It can be done while the sandbox starts.
    pub(super) fn find_rest(&self, shadow: &Shadow) -> Result<(Found, Indexes)> {
        if !self.is_outline {
            return Ok(Default::default());
        }
        let staged = &shadow.changes.staged;
        let is_in_view = |path: &Path| {
            !shadow.is_protected(path)
                && !self.hidden.contains(path)
                && (!staged.contains_key(path) || self.folders.contains_key(path))
        };
        let found = folders::find(&shadow.tree, is_in_view).doing("list", &shadow.root)?;
        let indexes = Indexes::open(&shadow.tree, found.folders.iter().map(|(path, _)| path));
        Ok((found, indexes))
    }

    pub(super) fn fill_in(&mut self, (rest, indexes): (Found, Indexes)) {
        self.indexes.0.extend(indexes.0);
        let real = |(path, stat): (PathBuf, Stat)| (path, Folder { mode: stat.mode, real: Some(stat) });
        let outline = std::mem::replace(&mut self.folders, rest.folders.into_iter().map(real).collect());
        self.folders.extend(outline);
        self.unlisted.extend(rest.unlisted);
        self.is_outline = false;
    }

    /// Gives the folder at `place` the mode, attributes and time that the command is to see at `path`.
    pub(super) fn copy_folder_metadata(&self, shadow: &Shadow, path: &Path, place: &Path) -> io::Result<()> {
        let Some(folder) = self.folders.get(path) else { return Ok(()) };
        let metadata = match (shadow.changes.staged.get(path), &folder.real) {
            (Some(staged), _) => staged.metadata.clone(),
            (None, real) => {
                real.map(|real| shadow.tree.metadata(path, &real)).transpose()?.unwrap_or_default()
            }
        };
        metadata.give_to(place, folder.mode)
    }

    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        !self.hidden.is_empty() && path.ancestors().any(|path| self.hidden.contains(path))
    }
}

/// A time later than that of every change so far, and no later than that of any change to come.
pub(super) fn next_tick(store: &Path) -> Result<Time> {
    let now = || store::now(store);
    let first = now()?;
    loop {
        match now()? {
            time if time != first => return Ok(time),
            _ => std::thread::sleep(Duration::from_micros(500)),
        }
    }
}
