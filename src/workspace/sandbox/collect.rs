//! Collects a finished command's changes into the shadow, with the original version of each file that it read or
//! changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::baseline::Baseline;
use super::folders::{is_still, spread};
use super::indexes::Indexes;
use super::sources::{self, Changes, Taken};
use super::sqlite;
use super::watch::Observed;
use super::{Change, ChangeSet, Finished};
use crate::workspace::command::{Backend, Command, Ran};
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::git_index::{entries_digest, lock_of};
use crate::workspace::links::other_names;
use crate::workspace::metadata::{Attributes, Metadata, set_mode};
use crate::workspace::node::{Content, Node, Stat, above, is_top, parent, read_digest};
use crate::workspace::shadow::Shadow;
use crate::workspace::staged::Staged;
use crate::workspace::store::{self, OWNER_READ};
use crate::workspace::tree::{Seen, if_present};

impl Shadow {
    /// `from` is the folder that holds the files and links that were left.
    pub(super) fn collect_changes(
        &mut self,
        command: &Command<'_>,
        baseline: &Baseline,
        finished: Finished,
        mut change_set: ChangeSet,
        from: &Path,
    ) -> Result<Ran> {
        let Finished { ending, stdout, stderr, mut observed, scratch, failed_contacts, mounted } = finished;
        let mut ran = Ran {
            ending,
            stdout,
            stderr,
            reads: None,
            writes: Vec::new(),
            deletes: Vec::new(),
            objection: None,
            failed_contacts,
        };
        self.last_command_ended = Some(store::now(&self.store.folder)?);
        sqlite::drop_queries(self, baseline.start, &mut observed, &mut change_set, from);
        self.drop_refreshes(&baseline.indexes, &observed, &mut change_set, from);
        let checkpoint = self.checkpoint()?;
        let mut collector =
            Collector { shadow: self, baseline, observed, replaced: BTreeSet::new(), modes: BTreeMap::new() };
        let collect_changes = || {
            let mut reads = collector.note_others_changes()?;
            let cleared = collector.complete(&mut change_set)?;
            let mut changes = collector.take_all(change_set, &cleared, from, &mut reads)?;
            let Collector { shadow, observed, .. } = collector;
            ran.reads = (!observed.is_blind).then(|| reads.into_iter().collect());
            let read = ran
                .reads
                .clone()
                .map(|reads| reads.into_iter().chain(observed.opened_in_mounts.clone()).collect());
            shadow.report_reads(command, baseline, read.unwrap_or_else(|| shadow.all_files(&mounted)), None);

            sources::identify(&mut changes, &observed, &cleared);
            let changed = shadow
                .find_moved_out(&changes, &observed, &scratch)
                // This guess would cost an agent all of its work, and each of its calls has been judged already.
                .filter(|_| command.supervisor.is_none())
                .map_or_else(|| shadow.changed_files(&changes), Err);
            match changed {
                Ok(changed) => [ran.writes, ran.deletes] = shadow.stage_all(changes, &changed)?,
                Err(objection) => {
                    ran.objection = Some(objection);
                    return Ok(());
                }
            }
            shadow.changes.cleared.extend(cleared);
            if observed.is_blind {
                shadow.changes.blind_since.get_or_insert(baseline.start);
            }
            Ok(())
        };
        match collect_changes() {
            Ok(()) if ran.objection.is_none() => Ok(ran),
            failed => self.roll_back(checkpoint).and(failed).map(|()| ran),
        }
    }

    /// Takes out of `change_set` each git index that the command only refreshed. `from` holds what it left.
    fn drop_refreshes(
        &self,
        indexes: &Indexes,
        observed: &Observed,
        change_set: &mut ChangeSet,
        from: &Path,
    ) {
        for path in indexes.0.keys() {
            let left = || File::open(from.join(path)).ok().and_then(entries_digest);
            if change_set.get(path) == Some(&Change::File)
                && !self.changes.staged.contains_key(path)
                && observed.opened.contains(path)
                && indexes.had(path, left().as_ref())
            {
                change_set.remove(path);
            }
            // An overlay whites out the command's own lock if, when that goes, someone else has one below.
            let lock = lock_of(path);
            if observed.existed.get(&lock) == Some(&false) && change_set.get(&lock) == Some(&Change::Nothing)
            {
                change_set.remove(&lock);
            }
        }
    }
}

struct Collector<'a> {
    shadow: &'a mut Shadow,
    baseline: &'a Baseline,
    observed: Observed,
    /// Folders that someone else removed or replaced while the command ran.
    replaced: BTreeSet<PathBuf>,
    /// Of the files taken so far, by inode.
    modes: BTreeMap<u64, u32>,
}

impl Collector<'_> {
    /// Moves what the command left into the store, and adds the files that it may have read to `reads`.
    fn take_all(
        &mut self,
        change_set: ChangeSet,
        cleared: &BTreeSet<PathBuf>,
        from: &Path,
        reads: &mut BTreeSet<PathBuf>,
    ) -> Result<Changes> {
        let mut read = BTreeSet::new();
        for path in self.observed.opened.clone() {
            if !self.is_kept(&path) && matches!(self.before(&path, true)?, Node::File { .. } | Node::Unknown)
            {
                read.insert(path);
            }
        }
        // The task relies on all that was in a folder that it removed, even on what it moved back.
        for folder in cleared {
            for entry in self.shadow.tree.list(folder, |_| true).doing("list", folder)? {
                self.before(&entry.path, true)?;
            }
        }
        let mut changes = Changes::new();
        let top = Attributes::of(from).doing("read", from)?;
        for (path, left) in change_set {
            let existed = left == Change::Nothing || self.observed.existed.get(&path) == Some(&true);
            let old = self.before(&path, existed)?;
            // It may have been read under another name, or live on in what is there now.
            if matches!(old, Node::File { .. } | Node::Unknown)
                && !self.observed.removed_unread.contains(&path)
            {
                read.insert(path.clone());
            }
            if left != Change::Special || !matches!(old, Node::Nothing | Node::Special) {
                let metadata = self.shadow.metadata(&path).doing("read", &path)?;
                let metadata = if old.is_file() || old.is_folder() { metadata } else { Metadata::default() };
                let (new, inode) = self.take(left, &from.join(&path), &metadata).doing("stage", &path)?;
                let folder =
                    changes.get(parent(&path)).map_or(&top, |folder| &folder.new.metadata.attributes);
                let inherited =
                    folder.inherited(new.node.is_folder()).map(|(_, own)| own).unwrap_or_default();
                let old = Staged { node: old, copy: None, metadata };
                changes.insert(path, Taken { old, new, inode, inherited, source: None });
            }
        }
        let from_workspace = read.iter().filter(|path| !self.shadow.changes.staged.contains_key(*path));
        reads.extend(other_names(&self.shadow.tree, from_workspace));
        reads.extend(read);
        Ok(changes)
    }

    /// Finds the folders that were replaced. Gives the files that an overlay may have shown in
    /// folders too new to be watched.
    fn note_others_changes(&mut self) -> Result<BTreeSet<PathBuf>> {
        let (tree, baseline) = (&self.shadow.tree, self.baseline);
        let mut unwatched = Vec::new();
        let folders = Vec::from_iter(&baseline.folders);
        let are_still = spread(&folders, |(path, folder)| {
            folder
                .real
                .is_some_and(|real| !real.has_changed_since(baseline.start) && is_still(tree, path, &real))
        });
        for ((path, folder), _) in folders.into_iter().zip(are_still).filter(|(_, is_still)| !is_still) {
            let now = tree.stat(path).doing("read", path)?.filter(|stat| stat.kind.is_dir());
            if now.map(|now| now.inode) != folder.real.map(|real| real.inode) {
                self.replaced.extend(folder.real.map(|_| path.clone()));
                unwatched.push(path.clone());
            } else if now.is_some_and(|now| now.has_changed_since(baseline.start)) {
                let inside =
                    tree.list(path, FileType::is_dir).unwrap_or_default().into_iter().map(|entry| entry.path);
                let is_new = |path: &PathBuf| {
                    !baseline.folders.contains_key(path) && !self.shadow.changes.staged.contains_key(path)
                };
                unwatched.extend(inside.filter(is_new));
            }
        }
        unwatched.retain(|path| baseline.backend == Backend::Overlay && !self.is_kept(path));
        let entries = unwatched.iter().flat_map(|folder| tree.survey(folder).entries);
        Ok(entries.filter(|entry| entry.kind.is_file()).map(|entry| entry.path).collect())
    }

    fn is_kept(&self, path: &Path) -> bool {
        self.shadow.is_protected(path) || self.baseline.is_hidden(path)
    }

    /// Adds all that went with a removed folder, and the folders above each change. Spares what the
    /// command was not shown. Gives the folders that it removed.
    fn complete(&self, change_set: &mut ChangeSet) -> Result<BTreeSet<PathBuf>> {
        let (shadow, baseline) = (&*self.shadow, self.baseline);
        let is_alias = shadow.protected_alias_test();
        if let Some(path) = change_set.keys().find(|path| self.is_kept(path) || is_alias(path)) {
            return Err(Error::Protected(path.clone()));
        }
        let mut cleared = BTreeSet::new();
        for (path, left) in change_set.clone() {
            if matches!(left, Change::Folder { .. }) && baseline.unlisted.contains(parent(&path)) {
                return Err(io::Error::from(io::ErrorKind::PermissionDenied)).doing("list", parent(&path));
            }
            let is_removed =
                baseline.folders.contains_key(&path) && !matches!(left, Change::Folder { afresh: false, .. });
            if is_removed && cleared.insert(path.clone()) {
                let mut survey = shadow.survey(&path);
                survey.unlisted.retain(|(folder, _)| !self.is_kept(folder));
                for entry in survey
                    .whole()
                    .doing("list", &path)?
                    .into_iter()
                    .filter(|entry| !self.is_kept(&entry.path))
                {
                    cleared.extend(entry.kind.is_dir().then(|| entry.path.clone()));
                    change_set.entry(entry.path).or_insert(Change::Nothing);
                }
            }
        }
        let removed =
            self.observed.removed_folders.iter().filter(|path| baseline.folders.contains_key(*path));
        cleared.extend(removed.cloned());

        let is_there = |path: &&PathBuf| !matches!(shadow.kind(path), Ok(None));
        for kept in baseline.hidden.iter().chain(&shadow.protected_here) {
            for folder in above(kept) {
                match change_set.get(folder) {
                    Some(Change::File | Change::Link) => return Err(Error::Protected(kept.clone())),
                    Some(Change::Nothing | Change::Special) if is_there(&kept) => {
                        _ = change_set.remove(folder)
                    }
                    _ => {}
                }
                if is_there(&kept) {
                    cleared.remove(folder);
                }
            }
        }
        let folders = change_set
            .keys()
            .flat_map(|path| above(path))
            .chain(cleared.iter().flat_map(|path| path.ancestors()));
        for path in BTreeSet::from_iter(folders.filter(|path| !is_top(path)).map(Path::to_owned)) {
            if let Some(folder) = baseline.folders.get(&path) {
                change_set.entry(path).or_insert(Change::Folder { mode: folder.mode, afresh: false });
            }
        }
        Ok(cleared)
    }

    /// What the command was shown at `path`. `existed` says that it is known to have found something.
    fn before(&mut self, path: &Path, existed: bool) -> Result<Node> {
        if let Some(staged) = self.shadow.changes.staged.get(path) {
            return Ok(staged.node.clone());
        }
        let folder = self.baseline.folders.get(path);
        let seen = match self.observed.glimpses.get_mut(path) {
            Some(glimpse) => Seen {
                node: glimpse.node.clone(),
                stat: glimpse.stat,
                text: glimpse.text.take(),
                metadata: glimpse.metadata.clone(),
                entries: glimpse.entries.clone(),
            },
            None => self.shadow.tree.inspect_whole(path).doing("read", path)?,
        };
        let seen = match (&seen.node, folder) {
            _ if path.ancestors().any(|folder| self.replaced.contains(folder)) => Node::Unknown.into(),
            (_, Some(folder)) => {
                let metadata = Metadata { modified: folder.real.map(|real| real.modified), ..seen.metadata };
                Seen {
                    node: Node::Folder { mode: folder.mode },
                    stat: folder.real,
                    text: None,
                    metadata,
                    entries: None,
                }
            }
            (Node::Nothing, _) if is_nameless(path) => seen,
            // Someone else has removed it, or made this folder, since the command began.
            (Node::Nothing | Node::Folder { .. }, _) if existed => Node::Unknown.into(),
            (Node::Nothing | Node::Folder { .. }, _) => Node::Nothing.into(),
            _ if seen.stat.is_none_or(|stat| stat.has_changed_since(self.baseline.start))
                && !self.baseline.indexes.had(path, seen.entries.as_ref()) =>
            {
                Node::Unknown.into()
            }
            // Someone else's file, in a folder that the task had already removed.
            _ if !self.baseline.folders.contains_key(parent(path)) => Node::Unknown.into(),
            _ => seen,
        };
        Ok(self.shadow.remember(path, seen))
    }

    /// Also gives a file's inode. `old` is for a folder that the command did not touch.
    fn take(&mut self, left: Change, place: &Path, old: &Metadata) -> io::Result<(Staged, Option<u64>)> {
        let metadata = |stat: &Stat| {
            io::Result::Ok(Metadata {
                modified: Some(stat.modified),
                attributes: Attributes::of(place)?,
                ..Metadata::default()
            })
        };
        Ok(match left {
            Change::Nothing | Change::Special => (Node::Nothing.into(), None),
            Change::Folder { mode, .. } => {
                let found = if_present(Stat::of(place))?.filter(|stat| stat.kind.is_dir());
                let metadata = found.map_or_else(|| Ok(old.clone()), |stat| metadata(&stat))?;
                (Staged { node: Node::Folder { mode }, copy: None, metadata }, None)
            }
            Change::Link => (Node::Link(fs::read_link(place)?).into(), None),
            Change::File => {
                let stat @ Stat { mode, size, inode, .. } = Stat::of(place)?;
                // A second name for the file must not see the mode that we gave it through the first.
                let mode = *self.modes.entry(inode).or_insert(mode);
                set_mode(place, mode | OWNER_READ)?;
                let (content, metadata) =
                    (Content::Digest(read_digest(File::open(place)?)?), metadata(&stat)?);
                let copy = self.shadow.store.next();
                fs::rename(place, self.shadow.store.path(&copy))?;
                (Staged { node: Node::File { mode, size, content }, copy: Some(copy), metadata }, Some(inode))
            }
        })
    }
}

/// Whether this is how the kernel reports a file opened with `O_TMPFILE`.
fn is_nameless(path: &Path) -> bool {
    let number = path.file_name().and_then(|name| name.as_bytes().strip_prefix(b"#"));
    number.is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}
