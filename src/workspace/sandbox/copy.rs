//! The copy back end: a command runs in a private copy of the workspace, with the task's changes applied.
//!
//! The copy is kept for the next command, which then pays only for a `stat` of each file and a copy of those that
//! changed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::baseline::{Baseline, next_tick};
use super::bubblewrap::words;
use super::cache::{PrivateCopy, Source};
use super::{Change, ChangeSet, gather};
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::git_index::adapt_to_copies;
use crate::workspace::metadata::{self, set_mode};
use crate::workspace::node::{Node, Stat, parent};
use crate::workspace::shadow::Shadow;
use crate::workspace::staged::Staged;
use crate::workspace::store::discard;
use crate::workspace::tree::if_present;

impl PrivateCopy {
    pub(super) fn create(shadow: &Shadow) -> Result<Self> {
        let folder = shadow.store.folder.join("copy");
        discard(&folder)?;
        fs::create_dir(&folder).doing("create", &folder)?;
        Ok(Self { folder, held: BTreeMap::new() })
    }

    /// Gives the options that mount it. What we may not read is added to the baseline's hidden paths.
    pub(super) fn lay_out(&mut self, shadow: &Shadow, baseline: &mut Baseline) -> Result<Vec<OsString>> {
        baseline.hidden.extend(baseline.unlisted.iter().cloned());
        baseline.folders.retain(|path, _| !baseline.unlisted.contains(path));
        let wanted = wanted(shadow, baseline)?;
        let is_outdated = |path: &PathBuf, (source, _): &mut (Source, Stat)| wanted.get(path) != Some(source);
        for (path, (_, stat)) in Vec::from_iter(self.held.extract_if(.., is_outdated)).into_iter().rev() {
            let place = self.folder.join(&path);
            let removed = if stat.kind.is_dir() { fs::remove_dir(place) } else { fs::remove_file(place) };
            // The last command's files have moved to the store.
            if_present(removed).doing("remove the private copy of", &path)?;
        }
        for (path, mut source) in wanted {
            if self.held.contains_key(&path) {
                continue;
            }
            let place = self.folder.join(&path);
            match if_present(copy(shadow, &path, &source, &place)) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => _ = baseline.hidden.insert(path),
                copied => {
                    if matches!(source, Source::Workspace(stat) if stat.has_changed_since(baseline.start)) {
                        source = Source::Unsure;
                    }
                    if copied.doing("copy", &path)?.is_some() {
                        self.held.insert(path, (source, Stat::of(&place).doing("read", &place)?));
                    }
                }
            }
        }
        for path in baseline.indexes.0.keys() {
            self.adapt_index(shadow, path).doing("copy", path)?;
        }
        for path in baseline.folders.keys().rev() {
            let place = self.folder.join(path);
            baseline.copy_folder_metadata(shadow, path, &place).doing("copy", path)?;
            if let Some((_, stat)) = self.held.get_mut(path) {
                *stat = Stat::of(&place).doing("read", &place)?;
            }
        }
        // Whatever the command does to a file must change its times.
        next_tick(&shadow.store.folder)?;
        Ok(words(&[&"--bind", &self.folder, &shadow.root]))
    }

    /// Otherwise git would read every file again, and some of its commands would take them all for edited.
    fn adapt_index(&mut self, shadow: &Shadow, path: &Path) -> io::Result<()> {
        let place = self.folder.join(path);
        let Some((_, was)) = self.held.get(path).filter(|(_, was)| was.kind.is_file()) else { return Ok(()) };
        let copies = self.held.values().filter_map(|(source, copy)| match source {
            Source::Workspace(original) => Some((original, copy)),
            _ => None,
        });
        let mut bytes = fs::read(&place)?;
        if !shadow.changes.staged.contains_key(path) && adapt_to_copies(&mut bytes, copies).is_some() {
            set_mode(&place, 0o600)?;
            fs::write(&place, bytes)?;
            metadata::set(&place, was.mode, None, Some(was.modified))?;
            let now = Stat::of(&place)?;
            self.held.entry(path.to_owned()).and_modify(|(_, stat)| *stat = now);
        }
        Ok(())
    }

    pub(super) fn change_set(&mut self) -> Result<ChangeSet> {
        let found = gather(&self.folder)?;
        let mut change_set = ChangeSet::new();
        for (path, (source, was)) in &self.held {
            let now = found.get(path);
            if matches!(source, Source::Cover(_)) && now.is_none_or(|now| now.inode != was.inode) {
                return Err(Error::Protected(path.clone()));
            } else if now.is_none() {
                change_set.insert(path.clone(), Change::Nothing);
            }
        }
        self.held.retain(|path, _| found.contains_key(path));
        for (path, now) in found {
            let is_untouched = self.held.get(&path).is_some_and(|(source, was)| match source {
                Source::Cover(_) => true,
                _ => now == *was,
            });
            if !is_untouched {
                change_set.insert(path.clone(), Change::from(&now));
                let source = if now.kind.is_dir() { Source::Folder } else { Source::Unsure };
                self.held.insert(path, (source, now));
            }
        }
        Ok(change_set)
    }
}

fn wanted(shadow: &Shadow, baseline: &mut Baseline) -> Result<BTreeMap<PathBuf, Source>> {
    let mut wanted = BTreeMap::from_iter(baseline.folders.keys().map(|path| (path.clone(), Source::Folder)));
    wanted.remove(Path::new(""));
    for entry in std::mem::take(&mut baseline.files) {
        let source = match shadow.changes.staged.get(&entry.path) {
            _ if !baseline.folders.contains_key(parent(&entry.path)) => None,
            Some(staged) => Some(Source::Staged(staged.clone())),
            None => match shadow.tree.stat(&entry.path) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    baseline.hidden.insert(entry.path);
                    continue;
                }
                // A socket or a pipe would be a way out, so it is left out.
                stat => stat
                    .doing("read", &entry.path)?
                    .filter(|stat| stat.kind.is_file() || stat.kind.is_symlink())
                    .map(Source::Workspace),
            },
        };
        wanted.extend(source.map(|source| (entry.path, source)));
    }
    for path in shadow.protected_here.iter().filter(|path| baseline.folders.contains_key(parent(path))) {
        let kind = shadow.kind(path).doing("read", path)?.filter(|kind| !kind.is_symlink());
        wanted.extend(kind.map(|kind| (path.clone(), Source::Cover(kind))));
    }
    Ok(wanted)
}

fn copy(shadow: &Shadow, path: &Path, source: &Source, place: &Path) -> io::Result<()> {
    let mode = match source {
        Source::Folder | Source::Cover(FileType::Directory) => return fs::create_dir(place),
        Source::Staged(Staged { node: Node::Link(target), .. }) => {
            return std::os::unix::fs::symlink(target, place);
        }
        Source::Workspace(stat) if stat.kind.is_symlink() => {
            return std::os::unix::fs::symlink(shadow.tree.read_link(path)?, place);
        }
        Source::Workspace(Stat { mode, .. })
        | Source::Staged(Staged { node: Node::File { mode, .. }, .. }) => *mode,
        _ => return File::create_new(place).map(drop),
    };
    let mut original = shadow.open(path)?;
    let mut file = File::create_new(place)?;
    io::copy(&mut original, &mut file)?;
    match source {
        Source::Staged(staged) => staged.metadata.give_to(place, mode),
        _ => shadow.tree.metadata(path, &rustix::fs::fstat(&original)?.into())?.give_to(place, mode),
    }
}
