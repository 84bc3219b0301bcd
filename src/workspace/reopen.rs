//! Saves an open shadow, and rebuilds it in another process, so that a task can go on after a restart.
//!
//! A snapshot names only things in the store that never change. So whatever the task did after it, and wherever
//! the process was killed, the store still holds the saved state, and the rest can be ignored.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::error::{Error, IoContext, Result};
use super::manifest::{Manifest, OpenPath, OpenState, Record, StoredStat};
use super::metadata::set_mode;
use super::node::{Node, OWNER_ACCESS, Stat, above};
use super::shadow::{Base, Shadow};
use super::staged::Staged;
use super::store::{self, OWNER_READ, Store};
use super::tree::{Seen, if_present};
use crate::digest::digest;

/// The layer of the store to which the staged copies are moved while a command runs on an overlay.
const OVERLAY_LAYER: &str = "overlay/middle";

impl Shadow {
    /// Like [`Self::seal`], but the manifest can also be [reopened](Self::reopen). That costs a copy of each text
    /// file that the task has read, since it may yet edit one that someone else has changed meanwhile.
    pub(crate) fn snapshot(&mut self) -> Result<Manifest> {
        self.save_texts().doing("write", &self.store.texts())?;
        let copies = Vec::from_iter(self.staged_files().map(|(path, copy, _)| (path, copy)));
        store::sync(&self.store.folder, &copies)?;
        let paths = self.bases.iter().map(|(path, Base { seen, text_offset, .. })| OpenPath {
            base_stat: seen.stat.map(StoredStat),
            base_metadata: seen.metadata.clone(),
            text_offset: text_offset.filter(|_| seen.text.is_some()),
            staged: self.changes.staged.get(path).cloned(),
        });
        let open = OpenState {
            given_root: self.given_root.clone(),
            copies: self.store.copies,
            paths: paths.collect(),
        };
        let mut manifest = self.seal()?;
        manifest.open = Some(open);
        Ok(manifest)
    }

    /// Rebuilds the shadow of which `manifest` is a [snapshot](Self::snapshot). What was protected in the
    /// workspace stays so, besides `protected`.
    ///
    /// Fails with [`Error::Altered`] if the store lacks anything that the snapshot names, or holds other content.
    pub(crate) fn reopen(manifest: &Manifest, store: PathBuf, mut protected: Vec<PathBuf>) -> Result<Self> {
        let open = manifest.open.as_ref().filter(|open| open.paths.len() == manifest.records.len());
        let (Some(open), Some(times)) = (open, &manifest.times) else {
            return Err(io::Error::other("no snapshot of it was saved")).doing("reopen", &store);
        };
        protected.extend(manifest.protected.iter().map(|path| manifest.root.join(&path.0)));
        let reopen_store = || Store::reopen(&store, open.copies).doing("reopen", &store);
        let mut shadow = Self::without_changes(&manifest.root, reopen_store, protected)?;
        if shadow.root != manifest.root {
            return Err(Error::Stale(manifest.root.clone()));
        }
        shadow.given_root.clone_from(&open.given_root);
        (shadow.began, shadow.last_command_ended) = (times.began, times.last_command_ended);
        shadow.changes.blind_since = manifest.blind_since;
        for (record, saved) in manifest.records.iter().zip(&open.paths) {
            shadow.restore(record, saved)?;
        }
        // All are put back before any is read, since hard links share the mode that the overlay gave one of them.
        for (path, copy, node) in shadow.staged_files() {
            shadow.take_back_from_overlay(path, copy, node).doing("put back the staged copy of", path)?;
        }
        for (path, copy, node) in shadow.staged_files() {
            store::verify(&shadow.store.folder, Some(copy), path, node)?;
        }
        Ok(shadow)
    }

    /// Each staged file's path, the name of its copy, and its node.
    fn staged_files(&self) -> impl Iterator<Item = (&Path, &str, &Node)> {
        let staged = self.changes.staged.iter();
        staged.filter_map(|(path, Staged { node, copy, .. })| Some((&**path, copy.as_deref()?, node)))
    }

    /// Appends the base texts that are not yet in the store. They share a file so that one sync will do for the
    /// thousands that a build may read.
    fn save_texts(&mut self) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).open(self.store.texts())?;
        let (mut end, mut offsets) = (file.seek(SeekFrom::End(0))?, Vec::new());
        for Base { seen, text_offset, .. } in self.bases.values_mut() {
            if let (Some(text), None) = (&seen.text, &text_offset) {
                file.write_all(text)?;
                offsets.push((text_offset, end));
                end += text.len() as u64;
            }
        }
        file.sync_all()?;
        offsets.into_iter().for_each(|(text_offset, offset)| *text_offset = Some(offset));
        Ok(())
    }

    fn restore(&mut self, record: &Record, saved: &OpenPath) -> Result<()> {
        let (path, node) = (&record.path, record.base.clone());
        let text = saved.text_offset.map(|offset| self.read_text(path, &node, offset)).transpose()?;
        self.text_kept += text.as_ref().map_or(0, Vec::len);
        let stat = saved.base_stat.zip(node.kind()).map(|(stat, kind)| Stat { kind, ..stat.0 });
        let seen = Seen {
            node,
            stat,
            text,
            metadata: saved.base_metadata.clone(),
            entries: record.base_entries.clone(),
        };
        // No checkpoint outlives its process, so nothing can undo this base.
        self.bases.insert(path.clone(), Base { seen, after: 0, text_offset: saved.text_offset });
        self.changes.staged.extend(saved.staged.clone().map(|staged| (path.clone(), staged)));
        self.changes.cleared.extend(record.cleared.then(|| path.clone()));
        Ok(())
    }

    fn read_text(&self, path: &Path, base: &Node, offset: u64) -> Result<Vec<u8>> {
        let altered = || Error::Altered(path.to_owned());
        let &Node::File { size, .. } = base else { return Err(altered()) };
        let mut text = vec![0; size as usize];
        match File::open(self.store.texts()).and_then(|file| file.read_exact_at(&mut text, offset)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof) => {
                return Err(altered());
            }
            read => read.doing("read the saved text of", path)?,
        }
        store::expect(&digest(&text), path, base).map(|()| text)
    }

    /// Moves a copy back to its place in the store, if the process was killed while a command had it.
    fn take_back_from_overlay(&self, path: &Path, copy: &str, node: &Node) -> io::Result<()> {
        let (home, layer) = (self.store.path(copy), self.store.folder.join(OVERLAY_LAYER));
        let (Node::File { mode, .. }, None) = (node, if_present(Stat::of(&home))?) else { return Ok(()) };
        let kind =
            |path: &Path| if_present(Stat::of(&layer.join(path))).map(|stat| stat.map(|stat| stat.kind));
        // The layer's folders have the modes that the task gave them, which may keep us out.
        for folder in Vec::from_iter(above(path)).into_iter().rev() {
            if !kind(folder)?.is_some_and(|kind| kind.is_dir()) {
                return Ok(());
            }
            set_mode(&layer.join(folder), OWNER_ACCESS)?;
        }
        if kind(path)?.is_some_and(|kind| kind.is_file()) {
            set_mode(&layer.join(path), mode | OWNER_READ)?;
            fs::rename(layer.join(path), home)?;
        }
        Ok(())
    }
}
