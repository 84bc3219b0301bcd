//! Hard links. A change to a file is staged under each of its names, so that each is judged and seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::metadata::{Identity, Metadata};
use super::node::{Node, Stat};
use super::shadow::Shadow;
use super::staged::Staged;
use super::tree::Tree;

pub(super) type NameCounts<'a> = BTreeMap<&'a Identity, usize>;

impl Shadow {
    /// Each path at which the task sees one of these files, and the file's identity.
    pub(super) fn names_of(&self, files: &[&Metadata]) -> BTreeMap<PathBuf, Identity> {
        let identities = BTreeSet::from_iter(files.iter().filter_map(|file| file.identity.as_ref()));
        let existing = files.iter().filter(|file| matches!(file.identity, Some(Identity::Existing(..))));
        let unstaged = other_names(&self.tree, existing.filter_map(|file| file.origin()))
            .into_iter()
            .filter(|path| !self.changes.staged.contains_key(path) && !self.is_cut_off(path))
            .filter_map(|path| {
                let stat = self.tree.stat(&path).ok()??;
                Some((path, Identity::Existing(stat.device, stat.inode)))
            });
        let staged = self.changes.staged.iter().filter_map(|(path, staged)| {
            let identity = staged.metadata.identity.as_ref().filter(|own| identities.contains(own))?;
            Some((path.clone(), identity.clone()))
        });
        staged.chain(unstaged).collect()
    }

    /// Gives the test of whether a path is a protected one by another name: a hard link to it, or another spelling on
    /// a file system that ignores case. The protected one may lie outside the workspace.
    pub(super) fn protected_alias_test(&self) -> impl Fn(&Path) -> bool {
        let identity = |stat: Stat| (stat.device, stat.inode);
        let protected =
            Vec::from_iter(self.protected.iter().filter_map(|path| Stat::of(path).ok().map(identity)));
        move |path| {
            self.tree.stat(path).ok().flatten().is_some_and(|stat| protected.contains(&identity(stat)))
        }
    }

    /// Whether the base at `path` is a file with more than one name.
    fn has_other_names(&self, path: &Path) -> bool {
        let stat = self.bases.get(path).and_then(|base| base.seen.stat);
        stat.is_some_and(|stat| stat.kind.is_file() && stat.links > 1)
    }

    /// Whether `new` differs from what was at `path` in more than its time. `names` counts each staged file's.
    pub(super) fn is_change(
        &self,
        path: &Path,
        old: (&Node, &Metadata),
        new: &Staged,
        names: &NameCounts<'_>,
    ) -> bool {
        let Metadata { identity, attributes, .. } = &new.metadata;
        let is_shared = identity.as_ref().is_some_and(|identity| names.get(identity) > Some(&1));
        !self.tree.is_unchanged(path, old.0, &new.node)
            || *attributes != old.1.attributes
            || *identity != old.1.identity && (is_shared || self.has_other_names(path))
    }

    pub(super) fn count_names(&self) -> NameCounts<'_> {
        let mut names = NameCounts::new();
        for identity in self.changes.staged.values().filter_map(|staged| staged.metadata.identity.as_ref()) {
            *names.entry(identity).or_default() += 1;
        }
        names
    }

    /// Stages `file` under another of its names.
    pub(super) fn stage_link(&mut self, name: &Path, file: &Staged) -> io::Result<()> {
        self.stage_above(name)?;
        self.look(name)?;
        // Each name needs a copy of its own, since an overlay moves them into its layer.
        let (copy, store) = (self.store.next(), &self.store);
        let (from, to) = (store.path(file.copy.as_deref().unwrap_or_default()), store.path(&copy));
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        self.changes.staged.insert(name.to_owned(), Staged { copy: Some(copy), ..file.clone() });
        Ok(())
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
