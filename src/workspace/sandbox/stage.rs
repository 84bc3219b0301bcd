//! Decides whether a command's changes can be kept without loss, and stages them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::scratch::{Deleted, Scratch};
use super::sources::{Changes, Taken};
use super::watch::Observed;
use crate::workspace::command::DataLoss;
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::manifest::{Change, listed};
use crate::workspace::shadow::Shadow;
use crate::workspace::staged::Staged;

impl Shadow {
    /// The objection to the changes, if the command moved a file to scratch space.
    pub(super) fn find_moved_out(
        &self,
        changes: &Changes,
        observed: &Observed,
        scratch: &Scratch,
    ) -> Option<DataLoss> {
        let sources = BTreeSet::from_iter(changes.values().filter_map(|taken| taken.source.as_ref()));
        let contents = BTreeSet::from_iter(changes.values().filter_map(|taken| taken.new.node.digest()));
        let deleted = changes.iter().filter(|(path, Taken { old, new, .. })| {
            old.node.is_file()
                && !new.node.is_file()
                && (observed.is_blind || observed.opened.contains(*path))
                && !sources.contains(path)
                && old.node.digest().is_none_or(|digest| !contents.contains(digest))
        });
        let deleted = Vec::from_iter(deleted.map(|(path, taken)| Deleted { path, node: &taken.old.node }));
        scratch.find_moved(&deleted, |path| self.peek(path)).map(|path| DataLoss::MovedOut(path.to_owned()))
    }

    /// One name of each older file that the command changed. Its other names were shown as copies, and lag behind.
    pub(super) fn changed_files(&self, changes: &Changes) -> Result<Vec<PathBuf>, DataLoss> {
        let mut files = BTreeMap::new();
        for (path, Taken { new, source, .. }) in changes {
            let (Some(identity), Some(source)) = (&new.metadata.identity, source) else { continue };
            let old = &changes[source].old;
            if !self.tree.is_unchanged(source, &old.node, &new.node)
                || old.metadata.attributes != new.metadata.attributes
            {
                if let Some((other, true)) = files.insert(identity, (path, true))
                    && (&changes[other].new.node, &changes[other].new.metadata.attributes)
                        != (&new.node, &new.metadata.attributes)
                {
                    return Err(DataLoss::LinksDiffer(other.clone(), path.clone()));
                }
            } else if old.metadata.modified != new.metadata.modified {
                files.entry(identity).or_insert((path, false));
            }
        }
        Ok(files.into_values().map(|(path, _)| path.clone()).collect())
    }

    /// Stages the changes, and each of the `changed` files under all of its names. Gives the writes and the deletes.
    pub(super) fn stage_all(&mut self, changes: Changes, changed: &[PathBuf]) -> Result<[Vec<PathBuf>; 2]> {
        let mut olds = BTreeMap::new();
        for (path, Taken { old, new, .. }) in changes {
            self.changes.staged.insert(path.clone(), new);
            olds.insert(path, old);
        }
        let files = Vec::from_iter(changed.iter().map(|path| (path, self.changes.staged[path].clone())));
        let by_identity =
            BTreeMap::from_iter(files.iter().map(|file| (file.1.metadata.identity.as_ref(), file)));
        for (name, identity) in self.names_of(&Vec::from_iter(files.iter().map(|(_, file)| &file.metadata))) {
            let Some((_, file)) = by_identity.get(&Some(&identity)).filter(|(path, _)| **path != name) else {
                continue;
            };
            if self.is_protected(&name) {
                return Err(Error::Protected(name));
            }
            let mut stage = || {
                let old = Staged { node: self.look(&name)?, copy: None, metadata: self.metadata(&name)? };
                olds.entry(name.clone()).or_insert(old);
                self.stage_link(&name, file)
            };
            stage().doing("stage", &name)?;
        }

        let pairs = olds.iter().map(|(path, old)| (path, old, &self.changes.staged[path]));
        let names = self.count_names();
        let differing =
            pairs.filter(|(path, old, new)| self.is_change(path, (&old.node, &old.metadata), new, &names));
        let (deletes, writes): (Vec<_>, Vec<_>) =
            listed(differing.map(|(path, old, new)| (&**path, &old.node, &new.node)).collect())
                .partition(|(_, change)| *change == Change::Deleted);
        Ok([writes, deletes].map(|list| list.into_iter().map(|(path, _)| path.to_owned()).collect()))
    }
}
