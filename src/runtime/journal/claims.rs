//! Takes a transaction for one process to work on.

use std::path::PathBuf;
use std::sync::Arc;

use super::Journal;
use super::pool::Lease;
use crate::runtime::claim::Claim;
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId};

/// The database's part of a claim. It is on the journal's own connection, so the two end together.
pub(in crate::runtime) struct Hold {
    lease: Arc<Lease>,
    name: String,
}

impl Journal {
    /// Fails with `InUse`, at once, if another has it. Work on the transaction through this journal alone.
    pub(in crate::runtime) fn claim(&self, id: &TransactionId) -> Result<Claim> {
        // A journal of one host has only the folder's lock.
        self.take(id, self.source.host.is_none())
    }

    /// Whether some process has it, in a journal that hosts share. Asking disturbs nobody.
    pub(in crate::runtime) fn is_claimed(&self, id: &TransactionId) -> Result<bool> {
        self.lease.with(|database| database.is_claimed(&name_of(id)))
    }

    /// As [`claim`](Self::claim), with a folder on this host for a shadow.
    pub(in crate::runtime) fn claim_with_folder(&self, id: &TransactionId) -> Result<Claim> {
        self.take(id, true)
    }

    fn take(&self, id: &TransactionId, makes_folder: bool) -> Result<Claim> {
        let name = name_of(id);
        if !self.lease.with(|database| database.claim(&name))? {
            return Err(RuntimeError::InUse(id.clone()));
        }
        let hold = Hold { lease: self.lease.clone(), name };
        Claim::new(id, hold, self.folders().join(&id.0), makes_folder)
    }

    /// Holds the folder of each transaction that has one on this host, under its id.
    pub(in crate::runtime) fn folders(&self) -> PathBuf {
        self.source.folder.join("transactions")
    }
}

fn name_of(id: &TransactionId) -> String {
    format!("claim {id}")
}

impl Drop for Hold {
    fn drop(&mut self) {
        _ = self.lease.with(|database| {
            database.release(&self.name);
            Ok(())
        });
    }
}
