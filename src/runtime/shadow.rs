//! The transaction's view of the workspace: its own changes, over files that it never touches.
//!
//! New content is kept outside the workspace, named by its digest. The shadow also remembers what
//! it found at every path that it looked at, so that commit can tell whether that still holds.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::{fs, ops::Bound};

use super::{RuntimeError, digest, private_folder};

const MOST_LINKS: usize = 40;
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 4_000;

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Found {
    Nothing,
    Folder,
    /// With the digest of its content.
    File(String),
    Link(PathBuf),
    /// A socket, a pipe or a device.
    Special,
}

pub(super) struct Shadow {
    /// The workspace's real path, and the path that it was given by.
    pub root: PathBuf,
    given_root: PathBuf,
    pub store: PathBuf,
    /// Tidegate's own state and the policy's files.
    protected: Vec<PathBuf>,
    /// The digest of each path's new content; `None` for a delete.
    pub changes: BTreeMap<PathBuf, Option<String>>,
    /// What the workspace held at each path when it was first read or changed.
    pub bases: BTreeMap<PathBuf, Found>,
}

impl Shadow {
    pub(super) fn new(
        workspace: &Path,
        store: PathBuf,
        protected: Vec<PathBuf>,
    ) -> Result<Self, RuntimeError> {
        let root = workspace.canonicalize().and_then(|root| fs::read_dir(&root).map(|_| root));
        let root = root.map_err(RuntimeError::io("open the workspace", workspace))?;
        let given_root = std::path::absolute(workspace).unwrap_or_else(|_| root.clone());
        Ok(Self { root, given_root, store, protected, changes: BTreeMap::new(), bases: BTreeMap::new() })
    }

    /// Where `path` really leads, relative to the workspace. A link at its end is followed if
    /// `follow` says so. The error is for the agent, and quotes nothing.
    pub(super) fn resolve(&mut self, path: &str, follow: bool) -> Result<PathBuf, String> {
        let outside = || "the path leads out of the workspace".to_owned();
        let mut real = PathBuf::new();
        let mut ahead = self.steps(Path::new(path), &mut real).ok_or_else(outside)?;
        let mut links = 0;
        while let Some(name) = ahead.pop_front() {
            if name == ".." {
                real.pop().then_some(()).ok_or_else(outside)?;
                continue;
            }
            real.push(&name);
            if name.len() > LONGEST_NAME
                || self.root.join(&real).as_os_str().len() > LONGEST_PATH
                || name.to_str().is_none_or(|name| name.contains('\0'))
            {
                return Err("the path is too long, or is not a valid name".to_owned());
            }
            let is_link = !self.changes.contains_key(&real)
                && !self.is_under_change(&real)
                && self.root.join(&real).is_symlink();
            if is_link && (follow || !ahead.is_empty()) {
                links += 1;
                let (Ok(Found::Link(target)), ..=MOST_LINKS) = (self.look(&real), links) else {
                    return Err("the path has too many symbolic links".to_owned());
                };
                real.pop();
                let mut steps = self.steps(&target, &mut real).ok_or_else(outside)?;
                steps.append(&mut ahead);
                ahead = steps;
            }
        }
        if self.protected.iter().any(|protected| self.root.join(&real).starts_with(protected)) {
            return Err("the path is part of Tidegate's policy or state".to_owned());
        }
        Ok(real)
    }

    /// The names along `path`. If it is absolute, they are from the workspace and `from` is reset.
    fn steps(&self, path: &Path, from: &mut PathBuf) -> Option<VecDeque<OsString>> {
        let mut relative = path;
        if path.is_absolute() {
            relative = path.strip_prefix(&self.root).or_else(|_| path.strip_prefix(&self.given_root)).ok()?;
            from.clear();
        }
        Some(
            relative
                .components()
                .filter(|part| *part != Component::CurDir)
                .map(|part| part.as_os_str().to_owned())
                .collect(),
        )
    }

    pub(super) fn read(&mut self, path: &Path) -> io::Result<String> {
        let Found::File(expected) = self.file(path)? else { return Err(ErrorKind::NotFound.into()) };
        let source =
            if self.changes.contains_key(path) { self.store.join(&expected) } else { self.root.join(path) };
        let bytes = fs::read(source)?;
        if digest(&bytes) != expected {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8 text"))
    }

    /// Whether a file could be written at `path`.
    pub(super) fn admit(&mut self, path: &Path) -> io::Result<()> {
        for folder in path.ancestors().skip(1) {
            let is_blocked = match self.changes.get(folder) {
                Some(change) => change.is_some(),
                None => {
                    !self.is_under_change(folder)
                        && fs::symlink_metadata(self.root.join(folder)).is_ok_and(|found| !found.is_dir())
                }
            };
            if is_blocked {
                return Err(ErrorKind::NotADirectory.into());
            }
        }
        self.file(path).map(drop)
    }

    pub(super) fn write(&mut self, path: &Path, text: &str) -> Result<String, RuntimeError> {
        let name = digest(text.as_bytes());
        let copy = self.store.join(&name);
        private_folder(&self.store)?;
        let written = fs::File::create(&copy)
            .and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()));
        written.map_err(RuntimeError::io("write", &copy))?;
        self.changes.insert(path.to_owned(), Some(name.clone()));
        Ok(name)
    }

    pub(super) fn delete(&mut self, path: &Path) -> io::Result<()> {
        if self.file(path)? == Found::Nothing {
            return Err(ErrorKind::NotFound.into());
        }
        self.changes.insert(path.to_owned(), None);
        Ok(())
    }

    /// What the transaction sees at `path`, which must not be a folder or a special file.
    fn file(&mut self, path: &Path) -> io::Result<Found> {
        let inside = self.changes.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        if inside.take_while(|(changed, _)| changed.starts_with(path)).any(|(_, content)| content.is_some()) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let found = match self.changes.get(path) {
            Some(change) => change.clone().map_or(Found::Nothing, Found::File),
            // What was above it is gone, and may have been a link to somewhere else.
            None if self.is_under_change(path) => Found::Nothing,
            None => self.look(path)?,
        };
        match found {
            Found::Folder => Err(ErrorKind::IsADirectory.into()),
            Found::Special => Err(io::Error::other("it is not a regular file")),
            found => Ok(found),
        }
    }

    fn is_under_change(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| self.changes.contains_key(above))
    }

    fn look(&mut self, path: &Path) -> io::Result<Found> {
        let found = inspect(&self.root.join(path))?;
        self.bases.entry(path.to_owned()).or_insert_with(|| found.clone());
        Ok(found)
    }

    pub(super) fn discard(&self) -> Result<(), RuntimeError> {
        match fs::remove_dir_all(&self.store) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(RuntimeError::io("remove", &self.store)(error))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn inspect(path: &Path) -> io::Result<Found> {
    let kind = match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Found::Nothing);
        }
        found => found?.file_type(),
    };
    Ok(match kind {
        _ if kind.is_dir() => Found::Folder,
        _ if kind.is_symlink() => Found::Link(fs::read_link(path)?),
        _ if kind.is_file() => Found::File(digest(&fs::read(path)?)),
        _ => Found::Special,
    })
}
