//! Tells a refresh of a git index, by a command or beside it, from a change to its entries.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use crate::workspace::git_index::{entries_digest, is_index};
use crate::workspace::tree::Tree;

/// Each takes a descriptor.
const MOST_HELD: usize = 128;

/// The workspace's indexes, opened before a command starts. Git never writes one in place, so they stay as they were.
#[derive(Default)]
pub(super) struct Indexes(pub BTreeMap<PathBuf, File>);

impl Indexes {
    pub(super) fn open<'a>(tree: &Tree, folders: impl Iterator<Item = &'a PathBuf>) -> Self {
        let paths = folders.map(|folder| folder.join("index")).filter(|path| is_index(path));
        Self(
            paths
                .filter_map(|path| Some((path.clone(), tree.open_file(&path).ok()?)))
                .take(MOST_HELD)
                .collect(),
        )
    }

    /// Whether the index at `path` had these entries when the command started.
    pub(super) fn had(&self, path: &Path, entries: Option<&String>) -> bool {
        self.0
            .get(path)
            .filter(|_| entries.is_some())
            .is_some_and(|mut file| file.rewind().is_ok() && entries_digest(file).as_ref() == entries)
    }
}
