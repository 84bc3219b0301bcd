//! Checks that a journal is the one that its state folder has been using.
//!
//! A journal that was deleted, emptied or put back to an older copy has lost labels, held tasks and sums, and would
//! pass what they forbid. The file `audit.head` lies outside the database and names a record that the log has
//! reached, so it shows such a loss.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::audit::{HEAD, read_head};
use super::pool::Lease;
use super::{Journal, params};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;

/// The folder in the state folder where a backup is unpacked. It is there until the restore is complete.
pub(super) const RESTORING: &str = "restoring";

/// Fails if the state folder may hold only a part of a backup.
pub(super) fn require_restored(home: &Path) -> Result<()> {
    match home.join(RESTORING).exists() {
        true => Err(RuntimeError::StoreSetup(format!(
            "a restore into {} is under way, or was cut short. If none is running, run `tidegate restore` again",
            crate::escape::path(home)
        ))),
        false => Ok(()),
    }
}

/// The head of a log that this state folder has written to, in SQLite or in PostgreSQL.
fn head_in(home: &Path) -> Option<PathBuf> {
    let folders = fs::read_dir(home).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut heads = [home.to_owned()].into_iter().chain(folders).map(|folder| folder.join(HEAD));
    heads.find(|head| read_head(head).is_some())
}

/// Fails if the state folder has been used, so that a new journal would take the place of a lost one.
pub(super) fn require_unused(home: &Path) -> Result<()> {
    head_in(home).map_or(Ok(()), |head| Err(RuntimeError::JournalLost { head }))
}

/// Whether the log has no record yet. In a state folder that has been used, that is an error.
pub(super) fn is_new(database: &Lease, home: &Path) -> Result<bool> {
    // Read first, since another process writes a head only after its record.
    let unused = require_unused(home);
    match database.with(|database| database.rows("SELECT 1 FROM audit LIMIT 1", &[]))?.is_empty() {
        true => unused.map(|()| true),
        false => Ok(false),
    }
}

impl Journal {
    /// Fails if the log no longer reaches its head. A write would replace the head, and the loss would never show.
    /// A process checks this before its first record, and after each new connection to the store.
    pub(super) fn require_head_reached(&self) -> Result<()> {
        let chain = &self.source.chain;
        let connections = self.source.pool.connections_made();
        if chain.checked_at.load(Ordering::Relaxed) == connections {
            return Ok(());
        }
        if let Some(hash) = self.published_head() {
            let query = "SELECT 1 FROM audit WHERE hash = ? ORDER BY sequence DESC LIMIT 1";
            if self.rows(query, params![hash], |_| Ok(()))?.is_empty() {
                return Err(RuntimeError::JournalLost { head: chain.head.clone() });
            }
        }
        chain.checked_at.store(connections, Ordering::Relaxed);
        Ok(())
    }
}
