//! Which host has a transaction's shadow, when several share a journal. A host is a state folder.

use super::{Journal, params};
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId};

/// Of `t`, with this host's id as `?1`.
pub(super) const NOT_ELSEWHERE: &str = "NOT EXISTS (SELECT 1 FROM shadows WHERE txn = t.id AND host <> ?1)";

pub(super) struct Host {
    /// Random, and kept in the state folder: names change, and containers share them. It is empty for the host that
    /// had the store in SQLite, as its rows say.
    pub id: String,
    /// For a person.
    pub name: String,
}

impl Journal {
    /// Empty if the journal is one host's own.
    pub(crate) fn host_id(&self) -> &str {
        self.source.host.as_ref().map_or("", |host| &host.id)
    }

    pub(super) fn put_shadow(&self, id: &TransactionId) -> Result<()> {
        let Some(host) = &self.source.host else { return Ok(()) };
        self.write("INSERT INTO shadows VALUES (?, ?, ?)", params![id, host.id, host.name])
    }

    /// Fails with `Elsewhere` if its workspace is on another host.
    pub(crate) fn require_here(&self, id: &TransactionId) -> Result<()> {
        let Some(here) = &self.source.host else { return Ok(()) };
        let query = "SELECT host_name FROM shadows WHERE txn = ? AND host <> ?";
        match self.rows(query, params![id, here.id], |row| row.get(0))?.pop() {
            Some(host) => Err(RuntimeError::Elsewhere { id: id.clone(), host }),
            None => Ok(()),
        }
    }
}
