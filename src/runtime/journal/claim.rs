//! A transaction's private folder, and the locks by which one process at a time works on it.
//!
//! The system and the database drop them when their holder dies, which is how recovery tells the dead from the slow.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Journal;
use super::pool::Lease;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId, private_folder};
use crate::trace::EventId;
use crate::workspace;

pub(crate) struct Claim {
    folder: PathBuf,
    /// Keeps out the other processes of this host, if the transaction has a folder here.
    lock: Option<File>,
    /// The connection on which the database keeps out other hosts, and the name of that lock.
    lease: Arc<Lease>,
    name: String,
}

impl Journal {
    /// Fails with `InUse`, at once, if another has it. Work on the transaction through this journal alone.
    pub(crate) fn claim(&self, id: &TransactionId) -> Result<Claim> {
        // A journal of one host has only the folder's lock.
        self.take(id, "", self.source.host.is_none())
    }

    /// As [`claim`](Self::claim), for a call that is being made while the transaction itself is left to others.
    pub(crate) fn claim_call(&self, id: &TransactionId, call: EventId) -> Result<Claim> {
        self.take(id, &format!("-{}", call.number()), self.source.host.is_none())
    }

    /// Whether some process has it, in a journal that hosts share. Asking disturbs nobody.
    pub(crate) fn is_claimed(&self, id: &TransactionId) -> Result<bool> {
        self.lease.with(|database| database.is_claimed(&name_of(id)))
    }

    /// As [`claim`](Self::claim), with a folder on this host for a shadow.
    pub(crate) fn claim_with_folder(&self, id: &TransactionId) -> Result<Claim> {
        self.take(id, "", true)
    }

    fn take(&self, id: &TransactionId, suffix: &str, makes_folder: bool) -> Result<Claim> {
        let (name, folder) = (name_of(id) + suffix, self.folders().join(&id.0));
        if !self.lease.with(|database| database.claim(&name))? {
            return Err(RuntimeError::InUse(id.clone()));
        }
        let path = folder.join(format!("lock{suffix}"));
        let mut claim = Claim { folder, lock: None, lease: self.lease.clone(), name };
        if makes_folder {
            private_folder(&claim.folder)?;
        }
        let lock = match File::options().write(true).create(true).truncate(false).mode(0o600).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !makes_folder => return Ok(claim),
            opened => opened.map_err(RuntimeError::io("create", &path))?,
        };
        match lock.try_lock() {
            Ok(()) => claim.lock = Some(lock),
            Err(TryLockError::WouldBlock) => return Err(RuntimeError::InUse(id.clone())),
            Err(TryLockError::Error(cause)) => return Err(RuntimeError::io("lock", &path)(cause)),
        }
        Ok(claim)
    }

    /// Holds the folder of each transaction that has one on this host, under its id.
    pub(crate) fn folders(&self) -> PathBuf {
        self.source.folder.join("transactions")
    }
}

fn name_of(id: &TransactionId) -> String {
    format!("claim {id}")
}

impl Claim {
    pub(crate) fn shadow(&self) -> PathBuf {
        shadow_in(&self.folder)
    }

    /// Where the copy of an attachment with this digest is kept.
    pub(crate) fn frozen(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Names a fresh copy by its digest, unless there is one already.
    pub(crate) fn keep(&self, copy: &Path, digest: &str) -> Result<()> {
        let place = self.frozen(digest);
        match place.symlink_metadata() {
            Ok(_) if copy.is_dir() => workspace::discard(copy).map_err(RuntimeError::workspace),
            _ => std::fs::rename(copy, &place).map_err(RuntimeError::io("write", &place)),
        }
    }

    /// Makes the folder, and the names in it, survive a loss of power.
    pub(crate) fn sync(&self) -> Result<()> {
        let sync = |folder| {
            File::open(folder).and_then(|file| file.sync_all()).map_err(RuntimeError::io("sync", folder))
        };
        self.lock.iter().try_for_each(|_| self.folder.ancestors().take(3).try_for_each(sync))
    }

    /// Only for a transaction that is settled. What is left, the next recovery removes.
    pub(crate) fn clear(&self) {
        _ = workspace::discard(&self.folder);
    }
}

pub(crate) fn shadow_in(folder: &Path) -> PathBuf {
    folder.join("shadow")
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the lock.
        _ = self.lock.as_ref().map(File::unlock);
        _ = self.lease.with(|database| {
            database.release(&self.name);
            Ok(())
        });
    }
}
