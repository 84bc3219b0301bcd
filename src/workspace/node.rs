//! A description of what is at a path, in enough detail to tell whether it has changed.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::digest::{digest, hex};

/// What a folder's owner needs in order to list and change it.
pub(super) const OWNER_ACCESS: u32 = 0o700;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Node {
    Nothing,
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        size: u64,
        content: Content,
    },
    Link(#[serde(with = "super::stored::path")] PathBuf),
    /// A socket, a pipe or a device.
    Special,
    /// It changed while the task was looking, so what the task saw is not known. Always stale.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Content {
    Digest(String),
    /// For a file of the workspace that is very large, or that we may not read.
    Stamp {
        inode: u64,
        modified: Time,
    },
}

impl Node {
    pub(super) fn file(mode: u32, bytes: &[u8]) -> Self {
        Self::File { mode, size: bytes.len() as u64, content: Content::Digest(digest(bytes)) }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self, Self::File { .. })
    }

    pub(super) fn digest(&self) -> Option<&str> {
        match self {
            Self::File { content: Content::Digest(digest), .. } => Some(digest),
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> Option<FileType> {
        match self {
            Self::Nothing => None,
            Self::Folder { .. } => Some(FileType::Directory),
            Self::File { .. } => Some(FileType::RegularFile),
            Self::Link(_) => Some(FileType::Symlink),
            Self::Special | Self::Unknown => Some(FileType::Unknown),
        }
    }
}

/// Seconds and nanoseconds, by the file system's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Time(pub i64, pub i64);

impl Time {
    const SECOND: i128 = 1_000_000_000;

    pub(super) fn nanoseconds(self) -> i128 {
        i128::from(self.0) * Self::SECOND + i128::from(self.1)
    }

    pub(super) fn earlier_by(self, nanoseconds: i128) -> Self {
        let total = self.nanoseconds() - nanoseconds;
        Self(total.div_euclid(Self::SECOND) as i64, total.rem_euclid(Self::SECOND) as i64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stat {
    pub kind: FileType,
    /// Without the set-id bits, which are never promoted.
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub size: u64,
    pub modified: Time,
    pub changed: Time,
}

impl Stat {
    /// For paths in the store. Those in the workspace go through a `Tree`.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        Ok(rustix::fs::lstat(path)?.into())
    }

    pub(super) fn is_ours(&self) -> bool {
        self.owner == rustix::process::geteuid().as_raw()
    }

    pub(super) fn has_changed_since(&self, time: Time) -> bool {
        match self.changed {
            // Some file systems round times down, by up to two seconds.
            Time(seconds, 0) => seconds + 2 > time.0,
            changed => changed >= time,
        }
    }

    pub(super) fn stamp(&self) -> Content {
        Content::Stamp { inode: self.inode, modified: self.modified }
    }
}

impl From<rustix::fs::Stat> for Stat {
    // The widths of these fields differ between systems.
    fn from(stat: rustix::fs::Stat) -> Self {
        let kind = FileType::from_raw_mode(stat.st_mode as _);
        let mode: u32 = stat.st_mode as _;
        Self {
            kind,
            mode: mode & if kind.is_dir() { 0o1777 } else { 0o777 },
            owner: stat.st_uid,
            group: stat.st_gid,
            device: stat.st_dev as _,
            inode: stat.st_ino as _,
            links: stat.st_nlink as _,
            size: stat.st_size as _,
            modified: Time(stat.st_mtime as _, stat.st_mtime_nsec as _),
            changed: Time(stat.st_ctime as _, stat.st_ctime_nsec as _),
        }
    }
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0)
}

/// Copies, and gives the digest of what went through.
pub(super) fn copy_digest(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(hex(&hash.finalize())),
            Ok(count) => {
                hash.update(&buffer[..count]);
                to.write_all(&buffer[..count])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub(crate) fn read_digest(mut from: impl Read) -> io::Result<String> {
    copy_digest(&mut from, &mut io::sink())
}

/// The folders above `path`, nearest first, without the top of the tree.
pub(super) fn above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !is_top(folder))
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn is_top(path: &Path) -> bool {
    path.as_os_str().is_empty()
}
