//! A transaction's private folder, and the locks by which one process at a time works on it.
//!
//! The system and the database drop them when their holder dies, which is how recovery tells the dead from the slow.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::journal::Hold;
use super::{RuntimeError, TransactionId, private_folder};
use crate::workspace;

pub(super) struct Claim {
    folder: PathBuf,
    /// Keeps out the other processes of this host, if the transaction has a folder here.
    lock: Option<File>,
    _hold: Hold,
}

impl Claim {
    /// See [`Journal::claim`](super::journal::Journal::claim).
    pub(super) fn new(id: &TransactionId, hold: Hold, folder: PathBuf, makes_folder: bool) -> Result<Self> {
        if makes_folder {
            private_folder(&folder)?;
        }
        let path = folder.join("lock");
        let lock = match File::options().write(true).create(true).truncate(false).mode(0o600).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !makes_folder => None,
            opened => Some(opened.map_err(RuntimeError::io("create", &path))?),
        };
        match lock.as_ref().map_or(Ok(()), File::try_lock) {
            Ok(()) => Ok(Self { folder, lock, _hold: hold }),
            Err(TryLockError::WouldBlock) => Err(RuntimeError::InUse(id.clone())),
            Err(TryLockError::Error(cause)) => Err(RuntimeError::io("lock", &path)(cause)),
        }
    }

    pub(super) fn shadow(&self) -> PathBuf {
        shadow_in(&self.folder)
    }

    /// Where the copy of an attachment with this digest is kept.
    pub(super) fn frozen(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Names a fresh copy by its digest, unless there is one already.
    pub(super) fn keep(&self, copy: &Path, digest: &str) -> Result<()> {
        let place = self.frozen(digest);
        match place.symlink_metadata() {
            Ok(_) if copy.is_dir() => workspace::discard(copy).map_err(RuntimeError::workspace),
            _ => std::fs::rename(copy, &place).map_err(RuntimeError::io("write", &place)),
        }
    }

    /// Makes the folder, and the names in it, survive a loss of power.
    pub(super) fn sync(&self) -> Result<()> {
        let sync = |folder| {
            File::open(folder).and_then(|file| file.sync_all()).map_err(RuntimeError::io("sync", folder))
        };
        self.lock.iter().try_for_each(|_| self.folder.ancestors().take(3).try_for_each(sync))
    }

    /// Only for a transaction that is settled. What is left, the next recovery removes.
    pub(super) fn clear(&self) {
        _ = workspace::discard(&self.folder);
    }
}

pub(super) fn shadow_in(folder: &Path) -> PathBuf {
    folder.join("shadow")
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the lock.
        _ = self.lock.as_ref().map(File::unlock);
    }
}
