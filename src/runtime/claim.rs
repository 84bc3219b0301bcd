//! A transaction's private folder, and the lock by which one process at a time works on it.
//!
//! The system drops the lock when its holder dies, which is how recovery tells the dead from the slow.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::{RuntimeError, TransactionId, private_folder};
use crate::workspace;

pub(super) const FOLDER: &str = "transactions";

pub(super) struct Claim {
    folder: PathBuf,
    lock: File,
}

impl Claim {
    pub(super) fn take(home: &Path, id: &TransactionId) -> Result<Self> {
        let folder = home.join(FOLDER).join(&id.0);
        private_folder(&folder)?;
        let path = folder.join("lock");
        let lock = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let lock = lock.map_err(RuntimeError::io("create", &path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder, lock }),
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
        self.folder.ancestors().take(3).try_for_each(sync)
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
        _ = self.lock.unlock();
    }
}
