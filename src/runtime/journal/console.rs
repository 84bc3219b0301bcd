//! What the console keeps and looks up: its sessions, and the latest transactions.

use std::time::SystemTime;

use super::{Journal, params};
use crate::runtime::error::Result;
use crate::runtime::{Token, TransactionId};

impl Journal {
    /// Also forgets those that have ended.
    pub(crate) fn add_session(&self, hash: &str, token: &str, expires: SystemTime) -> Result<()> {
        self.atomically(|| {
            self.lock("sessions", "")?;
            self.write("DELETE FROM sessions WHERE expires <= ?", params![SystemTime::now()])?;
            self.write("INSERT INTO sessions VALUES (?, ?, ?)", params![hash, token, expires])
        })
    }

    pub(crate) fn end_session(&self, hash: &str) -> Result<()> {
        self.atomically(|| self.write("DELETE FROM sessions WHERE hash = ?", params![hash]))
    }

    /// The token that began it, unless it has ended.
    pub(crate) fn session(&self, hash: &str) -> Result<Option<Token>> {
        let clause = "WHERE id = (SELECT token FROM sessions s WHERE s.hash = ? AND expires > ?)";
        Ok(self.select_tokens(clause, params![hash, SystemTime::now()])?.pop())
    }

    /// Newest first, each with its place in the journal.
    pub(crate) fn latest(&self, before: i64, most: i64) -> Result<Vec<(i64, TransactionId)>> {
        let query = "SELECT sequence, id FROM transactions WHERE sequence < ? ORDER BY sequence DESC LIMIT ?";
        self.rows(query, params![before, most], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
