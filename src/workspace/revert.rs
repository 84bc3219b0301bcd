//! Removes some changes from a manifest, when a repair drops the calls that made them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::manifest::{Change, Manifest};
use super::node::{Node, above, parent};

/// What some calls were seen to change. A folder that came or went with its files is not named.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    written: BTreeSet<&'a Path>,
    deleted: BTreeSet<&'a Path>,
}

impl<'a> FromIterator<(&'a Path, bool)> for Touched<'a> {
    /// Each path with whether it was deleted.
    fn from_iter<I: IntoIterator<Item = (&'a Path, bool)>>(paths: I) -> Self {
        let mut touched = Self::default();
        for (path, is_deleted) in paths {
            (if is_deleted { &mut touched.deleted } else { &mut touched.written }).insert(path);
        }
        touched
    }
}

impl<'a> Touched<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.written.is_empty() && self.deleted.is_empty()
    }

    fn covers(&self, path: &Path) -> bool {
        self.written.contains(path) || path.ancestors().any(|own| self.deleted.contains(own))
    }

    fn folders(paths: &BTreeSet<&'a Path>) -> BTreeSet<&'a Path> {
        paths.iter().flat_map(|path| above(path)).collect()
    }
}

impl Manifest {
    /// Without the changes of some calls, which touch no path that the others do. The task still relies on
    /// the bases. The error is a path whose change would be left, though none of the others made it.
    pub(crate) fn without(&self, dropped: &Touched<'_>, kept: &Touched<'_>) -> Result<Self, PathBuf> {
        let mut manifest = self.clone();
        let [made_for_dropped, made_for_kept, emptied_by_kept] =
            [&dropped.written, &kept.written, &kept.deleted].map(Touched::folders);
        // The folders that must be there, for what they will hold.
        let mut inhabited = BTreeSet::new();
        for record in manifest.records.iter_mut().rev() {
            let path = &*record.path;
            let is_inhabited = inhabited.contains(path);
            let is_kept = kept.written.contains(path) || made_for_kept.contains(path);
            let is_spare = made_for_dropped.contains(path) && !is_inhabited && !is_kept;
            let is_gone = record.new.as_ref().is_some_and(|new| !new.is_folder());
            if dropped.covers(path)
                || is_spare && !record.base.is_folder()
                || is_inhabited && is_gone && record.base.is_folder()
            {
                (record.new, record.copy, record.base_copy, record.cleared) = (None, None, None, false);
            } else if is_spare && record.cleared {
                // It was removed, and made again only for what is dropped.
                record.new = Some(Node::Nothing);
            }
            // Nothing says which call changed only a time.
            if record.new.as_ref().is_none_or(|new| *new == Node::Nothing) {
                (record.metadata, record.base_metadata) = (None, None);
            }
            if *record.new.as_ref().unwrap_or(&record.base) != Node::Nothing {
                inhabited.insert(parent(&record.path).to_owned());
            }
        }
        let is_explained = |path: &Path, change| {
            kept.covers(path)
                || change != Change::Modified
                    && (made_for_kept.contains(path) || emptied_by_kept.contains(path))
        };
        let stray = manifest.changes().find(|(path, change)| !is_explained(path, *change));
        stray.map(|(path, _)| path.to_owned()).map_or(Ok(manifest), Err)
    }
}
