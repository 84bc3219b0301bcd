//! Access to a folder by descriptor, one name at a time, so that no link is ever followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat};
use rustix::io::Errno;

use super::git_index::{entries_digest, is_index};
use super::metadata::{Attributes, Metadata};
use super::node::{Content, Node, Stat, is_text, is_top, parent, read_digest};
use super::worktree::{self, GIT};

/// A larger file is known by its stamp, and is never merged.
pub(super) const MOST_COMPARED: u64 = 8 << 20;
/// How often a file that keeps changing is looked at.
const MOST_LOOKS: usize = 10;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// Enough to pass through a folder that we may not list.
#[cfg(target_os = "linux")]
const PASSAGE: OFlags = FOLDER.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSAGE: OFlags = FOLDER;

/// The second part is the repository of a [linked worktree](super::worktree), and the folder that holds it.
pub(super) struct Tree(OwnedFd, Option<(PathBuf, OwnedFd)>);

impl AsFd for Tree {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Tree {
    fn from(top: OwnedFd) -> Self {
        Self(top, None)
    }
}

/// One look at a path.
pub(super) struct Seen {
    pub node: Node,
    pub stat: Option<Stat>,
    /// The content, if it could be merged.
    pub text: Option<Vec<u8>>,
    pub metadata: Metadata,
    /// For a git index, the [digest of its entries](entries_digest).
    pub entries: Option<String>,
}

impl From<Node> for Seen {
    fn from(node: Node) -> Self {
        Self { node, stat: None, text: None, metadata: Metadata::default(), entries: None }
    }
}

/// A file or folder that is held by a descriptor, for the calls that take a path and follow links.
pub(super) struct Pinned {
    _held: OwnedFd,
    /// It leads to what is held, whatever becomes of the names in the tree.
    pub path: PathBuf,
}

pub(super) struct Entry {
    pub path: PathBuf,
    pub kind: FileType,
    pub inode: u64,
}

impl Tree {
    /// For a workspace.
    pub(super) fn open(root: &Path) -> io::Result<Self> {
        let hold = |repository: PathBuf| {
            rustix::fs::open(parent(&repository), PASSAGE, Mode::empty()).map(|above| (repository, above))
        };
        Ok(Self(Self::of_folder(root)?.0, worktree::repository_of(root).map(hold).transpose()?))
    }

    /// For any other folder.
    pub(super) fn of_folder(root: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(root, FOLDER, Mode::empty())?, None))
    }

    /// The real path of its `.git`, if that is elsewhere.
    pub(super) fn repository(&self) -> Option<&Path> {
        self.1.as_ref().map(|(path, _)| &**path)
    }

    /// The folder that holds a name at the top, and the name there.
    fn at_top<'a>(&'a self, name: &'a OsStr) -> (&'a OwnedFd, &'a OsStr) {
        match &self.1 {
            Some((repository, above)) if name == GIT => (above, repository.file_name().unwrap_or_default()),
            _ => (&self.0, name),
        }
    }

    pub(super) fn passage(&self, path: &Path) -> io::Result<OwnedFd> {
        let mut folder = None;
        for part in path.components() {
            let name = name(part)?;
            let (above, name) = folder.as_ref().map_or_else(|| self.at_top(name), |above| (above, name));
            folder = Some(openat(above, name, PASSAGE, Mode::empty())?);
        }
        folder.map_or_else(|| self.0.try_clone(), Ok)
    }

    /// The folder that holds `path`, and its name there.
    pub(super) fn at<'a>(&'a self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let last = path.components().next_back().map_or(Ok(OsStr::new(".")), name)?;
        if is_top(parent(path)) {
            let (folder, name) = self.at_top(last);
            return Ok((folder.try_clone()?, name));
        }
        Ok((self.passage(parent(path))?, last))
    }

    pub(super) fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        if_present(self.at(path).and_then(|(folder, name)| {
            Ok(rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
        }))
    }

    pub(super) fn open_folder(&self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.at(path)?;
        Ok(openat(folder, name, FOLDER, Mode::empty())?.into())
    }

    pub(super) fn open_file(&self, path: &Path) -> io::Result<File> {
        let (folder, name) = self.at(path)?;
        // Opening a pipe must not wait for a writer.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(openat(folder, name, flags, Mode::empty())?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(not_regular()) }
    }

    /// On Linux, this needs no permission to open it.
    pub(super) fn pin(&self, path: &Path) -> io::Result<Pinned> {
        let (folder, name) = self.at(path)?;
        let flags = PASSAGE.difference(OFlags::DIRECTORY) | OFlags::NONBLOCK;
        let held = openat(folder, name, flags, Mode::empty())?;
        if Stat::from(rustix::fs::fstat(&held)?).kind.is_symlink() {
            return Err(Errno::LOOP.into());
        }
        #[cfg(not(target_vendor = "apple"))]
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&held)).into();
        #[cfg(target_vendor = "apple")]
        let path = OsStr::from_bytes(rustix::fs::getpath(&held)?.as_bytes()).into();
        Ok(Pinned { _held: held, path })
    }

    /// Empty if there is no file or folder at `path`.
    pub(super) fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        Ok(if_present(self.pin(path).and_then(|pinned| Attributes::of(&pinned.path)))?.unwrap_or_default())
    }

    pub(super) fn metadata(&self, path: &Path, stat: &Stat) -> io::Result<Metadata> {
        match stat.kind.is_file() || stat.kind.is_dir() {
            true => Ok(Metadata::existing(path, stat, self.attributes(path)?)),
            false => Ok(Metadata::default()),
        }
    }

    pub(super) fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let (folder, name) = self.at(path)?;
        Ok(OsStr::from_bytes(rustix::fs::readlinkat(folder, name, Vec::new())?.as_bytes()).into())
    }

    /// What is in the folder, of the kinds that are wanted. Empty if it is not a folder.
    pub(super) fn list(&self, path: &Path, wanted: fn(FileType) -> bool) -> io::Result<Vec<Entry>> {
        let Some(folder) = if_present(self.open_folder(path))? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for entry in Dir::new(folder)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                _ if name == "." || name == ".." => None,
                _ if name == GIT && self.1.is_some() && is_top(path) => Some(FileType::Directory),
                FileType::Unknown => self.stat(&path.join(name))?.map(|stat| stat.kind),
                kind => Some(kind),
            };
            if let Some(kind) = kind.filter(|kind| wanted(*kind)) {
                entries.push(Entry { path: path.join(name), kind, inode: entry.ino() });
            }
        }
        Ok(entries)
    }

    pub(super) fn survey(&self, top: &Path) -> Survey {
        Survey::of(top, |folder| self.list(folder, |_| true))
    }

    pub(super) fn inspect(&self, path: &Path) -> io::Result<Seen> {
        let Some(stat) = self.stat(path)? else { return Ok(Node::Nothing.into()) };
        let mut text = None;
        let node = match stat.kind {
            FileType::Directory => Ok(Node::Folder { mode: stat.mode }),
            FileType::Symlink => self.read_link(path).map(Node::Link),
            FileType::RegularFile => self.read_small(path, &stat).map(|bytes| match bytes {
                Some(bytes) => {
                    let node = Node::file(stat.mode, &bytes);
                    text = is_text(&bytes).then_some(bytes);
                    node
                }
                None => Node::File { mode: stat.mode, size: stat.size, content: stat.stamp() },
            }),
            _ => Ok(Node::Special),
        };
        let (metadata, entries) = (self.metadata(path, &stat), self.index_entries(path));
        if !stat.kind.is_dir() && self.stat(path)? != Some(stat) {
            return Ok(Node::Unknown.into());
        }
        Ok(Seen { node: node?, stat: Some(stat), text, metadata: metadata?, entries })
    }

    /// Another process may replace the file at any moment, which is no reason to fail.
    pub(super) fn inspect_whole(&self, path: &Path) -> io::Result<Seen> {
        let is_torn = |seen: &io::Result<Seen>| seen.as_ref().is_ok_and(|seen| seen.node == Node::Unknown);
        let whole = (0..MOST_LOOKS).map(|_| self.inspect(path)).find(|seen| !is_torn(seen));
        whole.unwrap_or(Ok(Node::Unknown.into()))
    }

    fn index_entries(&self, path: &Path) -> Option<String> {
        is_index(path).then(|| entries_digest(self.open_file(path).ok()?))?
    }

    fn read_small(&self, path: &Path, stat: &Stat) -> io::Result<Option<Vec<u8>>> {
        if stat.size > MOST_COMPARED {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        match self.open_file(path).and_then(|file| file.take(stat.size).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
            read => read.map(|_| Some(bytes)),
        }
    }

    /// Whether `node` is what is at `path`. Any folder will do for a folder.
    pub(super) fn holds(&self, path: &Path, node: &Node) -> io::Result<bool> {
        let Some(stat) = self.stat(path)? else { return Ok(*node == Node::Nothing) };
        Ok(match (node, stat.kind) {
            (Node::Folder { .. }, kind) => kind.is_dir(),
            (Node::Link(target), FileType::Symlink) => self.read_link(path)? == *target,
            (Node::File { mode, size, content }, FileType::RegularFile) => {
                (*mode, *size) == (stat.mode, stat.size)
                    && match content {
                        Content::Digest(digest) => read_digest(self.open_file(path)?)? == *digest,
                        stamp => *stamp == stat.stamp(),
                    }
            }
            (Node::Special, kind) => !(kind.is_dir() || kind.is_file() || kind.is_symlink()),
            _ => false,
        })
    }

    /// Whether putting `new` in the place of `old` at `path` changes nothing.
    pub(super) fn is_unchanged(&self, path: &Path, old: &Node, new: &Node) -> bool {
        let is_stamped = old.is_file() && old.digest().is_none();
        old == new || is_stamped && [old, new].iter().all(|node| self.holds(path, node).unwrap_or(false))
    }
}

/// All that is under a folder. Each folder comes before what it holds.
#[derive(Default)]
pub(super) struct Survey {
    pub entries: Vec<Entry>,
    pub unlisted: Vec<(PathBuf, io::Error)>,
}

impl Survey {
    pub(super) fn of(top: &Path, list: impl Fn(&Path) -> io::Result<Vec<Entry>>) -> Self {
        let mut survey = Self::default();
        let mut ahead = vec![top.to_owned()];
        while let Some(folder) = ahead.pop() {
            match list(&folder) {
                Ok(entries) => {
                    let folders = entries.iter().filter(|entry| entry.kind.is_dir());
                    ahead.extend(folders.map(|entry| entry.path.clone()));
                    survey.entries.extend(entries);
                }
                Err(error) => survey.unlisted.push((folder, error)),
            }
        }
        survey
    }

    /// Fails if any folder could not be listed.
    pub(super) fn whole(mut self) -> io::Result<Vec<Entry>> {
        self.unlisted.pop().map_or(Ok(self.entries), |(_, error)| Err(error))
    }
}

/// A path is absent also when something above it is a link or a file.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) => match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::MLINK) => Ok(None),
            _ => Err(error),
        },
        Ok(found) => Ok(Some(found)),
    }
}

pub(super) fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}

/// For messages, in which the top of the tree needs a name.
pub(super) fn named(path: &Path) -> PathBuf {
    if is_top(path) { ".".into() } else { path.to_owned() }
}

pub(super) fn name(part: Component<'_>) -> io::Result<&OsStr> {
    match part {
        Component::Normal(name) => Ok(name),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "the path leads out of the workspace")),
    }
}
