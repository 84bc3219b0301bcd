//! Matches each file or folder that a command wrote to the earlier one that it continues, so that it keeps that one's
//! hard links, owner and ACL. Neither back end can tell, since both show the command copies.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::watch::{Arrival, Observed};
use crate::workspace::metadata::{Attributes, Identity};
use crate::workspace::node::{Node, above, parent};
use crate::workspace::staged::Staged;

/// A path that a command touched.
pub(super) struct Taken {
    /// What it was shown there, without a copy.
    pub old: Staged,
    pub new: Staged,
    /// Of the file that it left, which is the same for each of that file's names.
    pub inode: Option<u64>,
    /// What a new file or folder would have inherited there.
    pub inherited: Attributes,
    /// The path at which the command found what it left here.
    pub source: Option<PathBuf>,
}

pub(super) type Changes = BTreeMap<PathBuf, Taken>;

/// Gives each its source, identity and origin. `cleared` are the folders that the command removed.
pub(super) fn identify(changes: &mut Changes, observed: &Observed, cleared: &BTreeSet<PathBuf>) {
    // Events name a path in a folder that was removed as they would in the folder that took its place.
    let is_cleared = |path: &Path| path.ancestors().any(|folder| cleared.contains(folder));
    let arrival = |path: &Path| observed.arrivals.get(path).filter(|_| !is_cleared(path));
    let mut sources = BTreeMap::new();
    for (path, taken) in changes.iter() {
        let source = match arrival(path) {
            Some(Arrival::From(source)) => Some(source),
            Some(_) => None,
            None => Some(path).filter(|path| !is_cleared(path)),
        };
        let is_alike = |source: &&PathBuf| {
            let old = changes.get(*source).map(|found| &found.old.node);
            old.is_some_and(|old| {
                old.is_file() && taken.new.node.is_file() || old.is_folder() && taken.new.node.is_folder()
            })
        };
        sources.extend(source.filter(is_alike).map(|source| (path.clone(), source.clone())));
    }
    let tracked = sources.clone();
    match_moves(changes, &mut sources, |path| arrival(path) != Some(&Arrival::Made));
    let by_inode = BTreeMap::from_iter(
        sources.iter().filter_map(|(path, source)| Some((changes[path].inode?, source.clone()))),
    );

    let mut identities = BTreeMap::new();
    for path in Vec::from_iter(changes.keys().cloned()) {
        let taken = &changes[&path];
        let source = taken.inode.and_then(|inode| by_inode.get(&inode)).or(sources.get(&path)).cloned();
        let from = source.as_ref().map(|source| changes[source].old.metadata.clone()).unwrap_or_default();
        let Some(Taken { old, new, inode, inherited, source: noted }) = changes.get_mut(&path) else {
            continue;
        };
        let fresh =
            inode.zip(new.copy.clone()).map(|(inode, copy)| identities.entry(inode).or_insert(copy).clone());
        (new.metadata.identity, new.metadata.origin) =
            (from.identity.or(fresh.map(Identity::New)), from.origin);
        // Only our own ids exist in the sandbox, so `mv` and `sed -i` fail to copy an ACL that names any other.
        if sources.contains_key(&path) && !tracked.contains_key(&path) {
            new.metadata.attributes.fill_from(&from.attributes, inherited);
        }
        if new.metadata.origin.is_none()
            && source.as_ref() != Some(&path)
            && old.node.kind() == new.node.kind()
        {
            new.metadata.origin = old.metadata.origin.clone();
            new.metadata.attributes.fill_from(&old.metadata.attributes, inherited);
        }
        *noted = source;
    }
}

/// Finds the moves that no event shows whole: into a new folder, or of a folder. A move keeps the modification time.
fn match_moves(
    changes: &Changes,
    sources: &mut BTreeMap<PathBuf, PathBuf>,
    may_be_moved: impl Fn(&Path) -> bool,
) {
    let key = |staged: &Staged| match staged.node {
        Node::File { mode, size, .. } => Some((staged.metadata.modified?, mode, Some(size))),
        Node::Folder { mode } => Some((staged.metadata.modified?, mode, None)),
        _ => None,
    };
    let used = BTreeSet::from_iter(sources.values().cloned());
    let mut gone = BTreeMap::<_, VecDeque<_>>::new();
    for (path, taken) in changes.iter().filter(|(path, _)| !used.contains(*path)) {
        key(&taken.old)
            .into_iter()
            .for_each(|key| gone.entry(key).or_default().push_back((path, &taken.old.node)));
    }
    let mut moves = Vec::new();
    for (path, Taken { new, .. }) in
        changes.iter().filter(|(path, _)| !sources.contains_key(*path) && may_be_moved(path))
    {
        let Some(candidates) = key(new).and_then(|key| gone.get_mut(&key)) else { continue };
        // A very large file has no digest.
        let found = candidates
            .iter()
            .position(|(_, old)| old.digest().is_none_or(|old| new.node.digest() == Some(old)));
        moves.extend(found.and_then(|index| candidates.remove(index)).map(|(source, _)| (path, source)));
    }
    sources.extend(moves.iter().map(|(path, source)| ((*path).clone(), (*source).clone())));
    // A folder whose time has changed since it was moved is known by what it holds.
    for (path, source) in moves {
        for (inner, inner_source) in path.ancestors().zip(source.ancestors()).take(above(path).count()) {
            let (folder, from) = (parent(inner), parent(inner_source));
            let is_gone =
                changes.get(from).is_some_and(|taken| taken.old.node.is_folder() && !used.contains(from));
            if inner.file_name() != inner_source.file_name() || !is_gone {
                break;
            }
            sources.entry(folder.to_owned()).or_insert_with(|| from.to_owned());
        }
    }
}
