//! A task's view of the workspace: its own changes, over files that it never touches.
//!
//! The shadow also remembers the *base* of each path, which is what the workspace held there when
//! the task first read or changed it. Two invariants hold throughout: every staged path has a base,
//! and every folder above a staged path is staged too, if only as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::command::Backend;
use super::error::{IoContext, Result};
use super::metadata::{Identity, Metadata};
use super::node::{Node, Stat, Time, above, copy_digest, is_top, parent};
use super::staged::Staged;
use super::store::{self, Store};
use super::tree::{Entry, Seen, Survey, Tree, name, not_regular};

pub(super) const PROTECTED: &str = "the path is part of Tidegate's policy or state";
/// Of bases, kept in memory for merging. Past this, a file that someone else changes is stale.
const MOST_TEXT: usize = 256 << 20;
const OWNER_WRITE: u32 = 0o200;

pub(crate) struct Shadow {
    /// The workspace's real path, and the path that it was given by.
    pub(super) root: PathBuf,
    pub(super) given_root: PathBuf,
    pub(super) tree: Tree,
    pub(super) store: Store,
    /// Absolute, with the store among them. None is under another.
    pub(super) protected: Vec<PathBuf>,
    /// Those of them in the workspace, relative to it.
    pub(super) protected_here: Vec<PathBuf>,
    pub(super) changes: Changes,
    pub(super) bases: BTreeMap<PathBuf, Base>,
    /// By the file system's clock.
    pub(super) began: Time,
    pub(super) last_command_ended: Option<Time>,
    pub(super) text_kept: usize,
    checkpoints: u64,
    pub(super) forced: Option<Backend>,
    #[cfg(target_os = "linux")]
    pub(super) sandbox_cache: super::sandbox::cache::SandboxCache,
}

#[derive(Clone, Default)]
pub(super) struct Changes {
    pub staged: BTreeMap<PathBuf, Staged>,
    /// Folders that the task removed, even if it made them again.
    pub cleared: BTreeSet<PathBuf>,
    /// When the first command began whose reads could not be observed.
    pub blind_since: Option<Time>,
}

pub(super) struct Base {
    pub seen: Seen,
    /// How many checkpoints came before it. Zero if the agent was shown it, which nothing undoes.
    pub after: u64,
    /// Where its text begins in the store's file of base texts, once a snapshot has put it there.
    pub text_offset: Option<u64>,
}

pub(crate) struct Checkpoint {
    changes: Changes,
    number: u64,
}

impl Shadow {
    /// `store` is made now, and lasts until [`super::discard`].
    pub(crate) fn create(workspace: &Path, store: PathBuf, protected: Vec<PathBuf>) -> Result<Self> {
        Self::without_changes(workspace, || Store::create(&store).doing("create", &store), protected)
    }

    /// The store is asked for only once the workspace has been opened.
    pub(super) fn without_changes(
        workspace: &Path,
        store: impl FnOnce() -> Result<Store>,
        protected: Vec<PathBuf>,
    ) -> Result<Self> {
        let root = workspace.canonicalize().doing("open the workspace", workspace)?;
        let tree = Tree::open(&root).doing("open the workspace", workspace)?;
        let store = store()?;
        let mut protected = Vec::from_iter(protected.iter().map(|path| real_place(path)));
        protected.push(store.folder.clone());
        protected.sort();
        protected.dedup_by(|inner, outer| inner.starts_with(outer));
        let here = protected.iter().filter_map(|path| match root.starts_with(path) {
            true => Some(PathBuf::new()),
            false => super::worktree::path_within(&root, path),
        });
        Ok(Self {
            given_root: std::path::absolute(workspace).unwrap_or_else(|_| root.clone()),
            protected_here: here.collect(),
            began: store::now(&store.folder)?,
            last_command_ended: None,
            root,
            tree,
            store,
            protected,
            changes: Changes::default(),
            bases: BTreeMap::new(),
            text_kept: 0,
            checkpoints: 0,
            forced: None,
            #[cfg(target_os = "linux")]
            sandbox_cache: super::sandbox::cache::SandboxCache::default(),
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Uses this back end or none, whatever `TIDEGATE_SHADOW` says.
    #[cfg(all(test, target_os = "linux"))]
    pub(crate) fn force(&mut self, backend: Backend) {
        self.forced = Some(backend);
    }

    pub(crate) fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(path, &mut bytes).map(|_| bytes)
    }

    /// The regular file that the task has at `path`, if any. Unlike [`Self::read`], the task does not come to rely on it.
    pub(crate) fn peek(&self, path: &Path) -> Option<File> {
        self.kind(path).ok()??.is_file().then(|| self.open(path).ok())?
    }

    /// Gives the file's mode.
    pub(super) fn read_into(&mut self, path: &Path, into: &mut dyn io::Write) -> io::Result<u32> {
        self.admit(path)?;
        let node = self.look(path)?;
        let mode = match node {
            Node::File { mode, .. } => mode,
            Node::Nothing => return Err(ErrorKind::NotFound.into()),
            Node::Folder { .. } => return Err(ErrorKind::IsADirectory.into()),
            Node::Link(_) | Node::Special => return Err(not_regular()),
            Node::Unknown => return Err(changing()),
        };
        // The file may have been replaced since that look.
        let base = self.bases.get(path).map(|base| &base.seen).filter(|seen| seen.node == node);
        if let Some(text) = base.and_then(|seen| seen.text.as_ref()) {
            return into.write_all(text).map(|()| mode);
        }
        let found = copy_digest(&mut self.open(path)?, into)?;
        let is_intact = match node.digest() {
            Some(digest) => digest == found,
            None => self.tree.holds(path, &node)?,
        };
        if is_intact { Ok(mode) } else { Err(changing()) }
    }

    /// Makes the folders on the way, and gives the file's other names, which change with it. The outer error is
    /// ours, and the inner one the tool's.
    pub(crate) fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<io::Result<Vec<PathBuf>>> {
        let copy = self.store.add(bytes).doing("stage", path)?;
        let modified = Some(Stat::of(&self.store.path(&copy)).doing("stage", path)?.modified);
        Ok(self.mode_to_write(path).and_then(|mode| {
            let (mode, metadata, mut others) = match mode {
                Some(mode) => {
                    let metadata = self.metadata(path)?;
                    let names = self.names_of(&[&metadata]).into_keys();
                    (mode, metadata, Vec::from_iter(names))
                }
                None => {
                    let (mode, metadata) = self.create_in(parent(path), false)?;
                    (mode, Metadata { identity: Some(Identity::New(copy.clone())), ..metadata }, Vec::new())
                }
            };
            others.retain(|name| name != path);
            if others.iter().any(|name| self.is_protected(name)) {
                return Err(refused(PROTECTED));
            }
            let metadata = Metadata { modified, ..metadata };
            let file = Staged { node: Node::file(mode, bytes), copy: Some(copy), metadata };
            others.iter().try_for_each(|name| self.stage_link(name, &file))?;
            self.stage_above(path)?;
            self.changes.staged.insert(path.to_owned(), file);
            Ok(others)
        }))
    }

    /// The mode of the file at `path`, or `None` if one can be made there.
    fn mode_to_write(&mut self, path: &Path) -> io::Result<Option<u32>> {
        self.admit(path)?;
        for folder in above(path) {
            if self.kind(folder)?.is_some_and(|kind| !kind.is_dir()) {
                return Err(ErrorKind::NotADirectory.into());
            }
        }
        match self.look(path)? {
            Node::File { mode, .. } => may_write(mode).map(|()| Some(mode)),
            Node::Folder { .. } => Err(ErrorKind::IsADirectory.into()),
            Node::Special => Err(not_regular()),
            Node::Unknown => Err(changing()),
            Node::Nothing | Node::Link(_) => {
                self.may_change_names(path)?;
                self.stage_above(path).map(|()| None)
            }
        }
    }

    /// What a new file or folder starts with in `folder`, whose time it changes.
    fn create_in(&mut self, folder: &Path, is_folder: bool) -> io::Result<(u32, Metadata)> {
        self.note_names_changed(folder);
        let by_umask = self.store.folder_mode & if is_folder { 0o777 } else { 0o666 };
        let inherited = self.metadata(folder)?.attributes.inherited(is_folder);
        let (mode, attributes) = inherited.unwrap_or((by_umask, Default::default()));
        Ok((mode, Metadata { attributes, ..Metadata::default() }))
    }

    fn note_names_changed(&mut self, folder: &Path) {
        if let Some(staged) = self.changes.staged.get_mut(folder) {
            staged.metadata.modified = None;
        }
    }

    /// Of what the task sees at `path`.
    pub(super) fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        match (self.changes.staged.get(path), self.bases.get(path)) {
            (Some(staged), _) => Ok(staged.metadata.clone()),
            (None, Some(base)) if base.seen.stat.is_some() => Ok(base.seen.metadata.clone()),
            (None, _) => {
                self.tree.stat(path)?.map_or(Ok(Metadata::default()), |stat| self.tree.metadata(path, &stat))
            }
        }
    }

    /// Gives the files and links that went. The outer error is ours, and the inner one the tool's.
    pub(crate) fn delete(&mut self, path: &Path, recursive: bool) -> Result<io::Result<Vec<PathBuf>>> {
        Ok(self.doomed(path, recursive).and_then(|doomed| {
            self.stage_above(path)?;
            self.note_names_changed(parent(path));
            let mut files = Vec::new();
            for (path, node) in doomed {
                self.changes.staged.insert(path.clone(), Node::Nothing.into());
                if node.is_folder() {
                    self.changes.cleared.insert(path);
                } else {
                    files.push(path);
                }
            }
            Ok(files)
        }))
    }

    fn doomed(&mut self, path: &Path, recursive: bool) -> io::Result<BTreeMap<PathBuf, Node>> {
        self.admit(path)?;
        let mut paths = vec![path.to_owned()];
        match self.look(path)? {
            Node::Nothing => return Err(ErrorKind::NotFound.into()),
            Node::Folder { .. } if !recursive => return Err(ErrorKind::IsADirectory.into()),
            Node::Folder { .. } if is_top(path) => {
                return Err(refused("the workspace itself cannot be deleted"));
            }
            Node::Folder { .. } if self.protected_here.iter().any(|inner| inner.starts_with(path)) => {
                return Err(refused("the folder holds part of Tidegate's policy or state"));
            }
            Node::Folder { .. } => {
                paths.extend(self.survey(path).whole()?.into_iter().map(|entry| entry.path))
            }
            _ => {}
        }
        paths
            .into_iter()
            .map(|path| self.may_change_names(&path).and_then(|()| Ok((path.clone(), self.look(&path)?))))
            .collect()
    }

    /// The files and links at or under `path`, sorted. Protected ones are left out.
    pub(crate) fn files_under(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        self.admit(path)?;
        if !self.kind(path)?.ok_or(ErrorKind::NotFound)?.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let entries = self.survey(path).whole()?;
        let files = entries.into_iter().filter(|entry| !entry.kind.is_dir());
        let mut files = Vec::from_iter(files.map(|entry| entry.path));
        files.sort();
        Ok(files)
    }

    pub(crate) fn checkpoint(&mut self) -> Result<Checkpoint> {
        self.checkpoints += 1;
        Ok(Checkpoint { changes: self.changes.clone(), number: self.checkpoints })
    }

    /// Undoes the commands and writes since. What file tools looked at must still hold at commit.
    pub(crate) fn roll_back(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if !checkpoint.changes.staged.keys().all(|path| self.bases.contains_key(path)) {
            return Err(io::Error::other("the checkpoint was itself undone")).doing("roll back", &self.root);
        }
        self.changes = checkpoint.changes;
        self.bases.retain(|_, base| base.after < checkpoint.number);
        Ok(())
    }

    pub(super) fn is_protected(&self, path: &Path) -> bool {
        self.protected_here.iter().any(|protected| path.starts_with(protected))
    }

    pub(super) fn admit(&self, path: &Path) -> io::Result<()> {
        path.components().try_for_each(|part| name(part).map(drop))?;
        if self.tree.repository().is_some() && path.starts_with(super::worktree::GIT) {
            return Err(refused("the path leads out of the workspace, to the worktree's repository"));
        }
        let is_protected = self.is_protected(path) || path.ancestors().any(self.protected_alias_test());
        if is_protected { Err(refused(PROTECTED)) } else { Ok(()) }
    }

    /// Whether the nearest folder above `path` lets its owner add and remove names.
    fn may_change_names(&self, path: &Path) -> io::Result<()> {
        for folder in path.ancestors().skip(1) {
            if self.kind(folder)?.is_some() {
                return self.folder_mode(folder)?.map_or(Ok(()), may_write);
            }
        }
        Ok(())
    }

    pub(super) fn folder_mode(&self, path: &Path) -> io::Result<Option<u32>> {
        Ok(match self.changes.staged.get(path) {
            Some(Staged { node: Node::Folder { mode }, .. }) => Some(*mode),
            Some(_) => None,
            None => self.tree.stat(path)?.filter(|stat| stat.kind.is_dir()).map(|stat| stat.mode),
        })
    }

    /// What the task sees at `path`, without relying on it.
    pub(super) fn kind(&self, path: &Path) -> io::Result<Option<FileType>> {
        match self.changes.staged.get(path) {
            Some(staged) => Ok(staged.node.kind()),
            None if self.is_cut_off(path) => Ok(None),
            None => Ok(self.tree.stat(path)?.map(|stat| stat.kind)),
        }
    }

    /// What a file tool sees at `path`. The task relies on it from now on.
    pub(super) fn look(&mut self, path: &Path) -> io::Result<Node> {
        self.pin(path)?;
        let node = match self.changes.staged.get(path) {
            Some(staged) => staged.node.clone(),
            None if self.is_cut_off(path) => self.remember(path, Node::Nothing.into()),
            None => self.look_afresh(path)?,
        };
        if let Some(base) = self.bases.get_mut(path) {
            base.after = 0;
        }
        Ok(node)
    }

    fn look_afresh(&mut self, path: &Path) -> io::Result<Node> {
        let seen = self.tree.inspect_whole(path)?;
        self.pin(path)?;
        Ok(match self.changes.staged.get(path) {
            Some(pinned) => pinned.node.clone(),
            None => self.remember(path, seen),
        })
    }

    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        match self.changes.staged.get(path).and_then(|staged| staged.copy.as_ref()) {
            Some(copy) => File::open(self.store.path(copy)),
            None => self.tree.open_file(path),
        }
    }

    pub(super) fn is_cut_off(&self, path: &Path) -> bool {
        above(path)
            .any(|folder| self.changes.staged.get(folder).is_some_and(|staged| !staged.node.is_folder()))
    }

    /// Notes that the task saw this in the workspace, and gives it back.
    pub(super) fn remember(&mut self, path: &Path, mut seen: Seen) -> Node {
        let node = seen.node.clone();
        match self.bases.get_mut(path) {
            Some(base) if base.seen.node == node => {}
            Some(base) if base.seen.node.is_folder() && node.is_folder() => base.seen = seen,
            Some(base) if seen.entries.is_some() && seen.entries == base.seen.entries => base.seen = seen,
            // The task has seen two versions, and its work may rest on either.
            Some(base) => base.seen = Node::Unknown.into(),
            None => {
                seen.text.take_if(|text| self.text_kept + text.len() > MOST_TEXT);
                self.text_kept += seen.text.as_ref().map_or(0, Vec::len);
                self.bases.insert(path.to_owned(), Base { seen, after: self.checkpoints, text_offset: None });
            }
        }
        node
    }

    /// If someone else has changed a text file that the task saw, the task goes on seeing its base.
    /// Its edits are then all to one version, and can be merged.
    pub(super) fn pin(&mut self, path: &Path) -> io::Result<()> {
        let Some(Seen { node, stat, text: Some(text), metadata, .. }) =
            self.bases.get(path).map(|base| &base.seen)
        else {
            return Ok(());
        };
        if self.changes.staged.contains_key(path) || self.is_cut_off(path) {
            return Ok(());
        }
        if self.tree.stat(path)?.is_some_and(|now| now.kind.is_file() && Some(now) != *stat) {
            let staged =
                Staged { node: node.clone(), copy: Some(self.store.add(text)?), metadata: metadata.clone() };
            self.stage_above(path)?;
            self.changes.staged.insert(path.to_owned(), staged);
        }
        Ok(())
    }

    /// Stages the folders above `path`, making those that are missing.
    pub(super) fn stage_above(&mut self, path: &Path) -> io::Result<()> {
        for folder in Vec::from_iter(above(path)).into_iter().rev() {
            let (mode, metadata) = match self.look(folder)? {
                Node::Nothing => self.create_in(parent(folder), true)?,
                Node::Folder { mode } => (mode, self.metadata(folder)?),
                _ => return Err(ErrorKind::NotADirectory.into()),
            };
            let staged = Staged { node: Node::Folder { mode }, copy: None, metadata };
            self.changes.staged.insert(folder.to_owned(), staged);
        }
        Ok(())
    }

    /// What the task sees under the folder `top`, but for protected paths.
    pub(super) fn survey(&self, top: &Path) -> Survey {
        Survey::of(top, |folder| {
            let mut entries = self.tree.list(folder, |_| true)?;
            let staged = &self.changes.staged;
            if is_top(folder) || staged.contains_key(folder) {
                entries.retain(|entry| !staged.contains_key(&entry.path));
                let inside = under(staged, folder).filter(|(path, _)| parent(path) == folder);
                entries.extend(inside.filter_map(|(path, staged)| {
                    Some(Entry { path: path.clone(), kind: staged.node.kind()?, inode: 0 })
                }));
            }
            entries.retain(|entry| !self.is_protected(&entry.path));
            Ok(entries)
        })
    }
}

/// The part of `map` that is strictly under `folder`.
pub(super) fn under<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    folder: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let after = map.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
    after.take_while(move |(path, _)| path.starts_with(folder))
}

/// `path` with the links above it resolved, as far as it exists.
fn real_place(path: &Path) -> PathBuf {
    let place = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    path.ancestors().skip(1).find_map(place).unwrap_or_else(|| path.to_owned())
}

fn may_write(mode: u32) -> io::Result<()> {
    let may = mode & OWNER_WRITE != 0 || rustix::process::geteuid().is_root();
    if may { Ok(()) } else { Err(refused("the file or its folder is read-only")) }
}

fn refused(why: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, why)
}

fn changing() -> io::Error {
    io::Error::other("the file changed while it was being read")
}

#[cfg(not(target_os = "linux"))]
impl Shadow {
    pub(crate) fn run(&mut self, _: &super::Command<'_>) -> Result<super::command::Ran> {
        Err(super::Error::NoSandbox("this system is not Linux".to_owned()))
    }
}
