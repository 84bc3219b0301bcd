//! What the hooks ask of the journal, at each event and when a conversation is over. No answer reads a trace.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value as Json;

use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::TransactionId;
use crate::runtime::error::Result;

/// The transaction `t` has none after it in its conversation.
const IS_LAST: &str = "NOT EXISTS (SELECT 1 FROM transactions later
    WHERE later.conversation = t.conversation AND later.sequence > t.sequence)";
/// The name of the setting that holds what remains of the conversation `c`.
const REMAINS: &str = "'conversation ' || CAST(c.id AS TEXT)";

impl Journal {
    /// Changes whenever the conversation ends, or it or its trace grows, since each of those is in the audit log.
    /// A person's answers leave it as it is.
    pub(in crate::runtime) fn conversation_version(&self, name: &str) -> Result<Vec<String>> {
        const LAST: &str =
            "WHERE txn = ? AND action NOT IN ('approved', 'denied') ORDER BY sequence DESC LIMIT 1";
        let mut hashes = Vec::new();
        for entry in self.conversation(name)? {
            hashes.push(
                self.select_audit(LAST, params![entry.id])?.pop().map(|last| last.hash).unwrap_or_default(),
            );
        }
        Ok(hashes)
    }

    pub(in crate::runtime) fn last_hash(&self) -> Result<Option<String>> {
        Ok(self.select_audit("ORDER BY sequence DESC LIMIT 1", &[])?.pop().map(|last| last.hash))
    }

    /// Each label that has been left on a file in the folder, or deeper.
    pub(in crate::runtime) fn labels_under(&self, folder: &Path) -> Result<Vec<(PathBuf, String)>> {
        let name = folder.as_os_str().as_bytes();
        // `0` is the byte after `/`.
        let [first, end] = [b"/", b"0"].map(|last| [name.strip_suffix(b"/").unwrap_or(name), last].concat());
        let query = "SELECT DISTINCT name, label FROM labels WHERE place = 'file' AND name >= ? AND name < ?";
        self.rows(query, params![first.as_slice(), end.as_slice()], |row| {
            Ok((OsString::from_vec(row.get(0)?).into(), row.get(1)?))
        })
    }

    /// A hooked transaction's remark says whether its conversation is closed, and its expiry when it will be.
    pub(in crate::runtime) fn set_idle_time(
        &self,
        id: &TransactionId,
        remark: &str,
        until: SystemTime,
    ) -> Result<()> {
        self.write("UPDATE transactions SET remark = ?, expires = ? WHERE id = ?", params![remark, until, id])
    }

    /// The last transaction of each conversation that is over and not yet closed, and each such one that is in no
    /// conversation. `hooked` is the remark of a hooked one that is not closed.
    pub(in crate::runtime) fn finished(&self, hooked: &str) -> Result<Vec<Entry>> {
        let condition = format!(
            "state IN ('committed', 'aborted')
             AND (c.is_ended OR expires <= ?2 AND (conversation IS NULL OR remark = ?1)) AND {IS_LAST}
             AND (remark = ?1 OR NOT EXISTS (SELECT 1 FROM audit WHERE txn = t.id AND action = 'closed'))"
        );
        self.select(&condition, params![hooked, SystemTime::now()])
    }

    /// The last transaction of each conversation that has not ended, if it has this remark and began before `time`.
    pub(in crate::runtime) fn closed_before(&self, remark: &str, time: SystemTime) -> Result<Vec<Entry>> {
        self.select(
            &format!("remark = ? AND began < ? AND NOT c.is_ended AND {IS_LAST}"),
            params![remark, time],
        )
    }

    /// Starts one with no transaction yet, and gives its number.
    pub(in crate::runtime) fn add_conversation(&self, name: &str) -> Result<i64> {
        let insert = "INSERT INTO conversations (name) VALUES (?) RETURNING id";
        Ok(self.rows(insert, params![name], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// What was kept when the conversation that now has this name was last closed.
    pub(in crate::runtime) fn remains(&self, name: &str) -> Result<Option<String>> {
        let query = format!(
            "SELECT value FROM conversations c JOIN settings s ON s.name = {REMAINS} WHERE c.name = ? AND NOT c.is_ended"
        );
        Ok(self.rows(&query, params![name], |row| row.get(0))?.pop())
    }

    pub(in crate::runtime) fn keep_remains(&self, conversation: i64, remains: &Json) -> Result<()> {
        let insert = format!(
            "INSERT INTO settings SELECT {REMAINS}, ?2 FROM conversations c WHERE c.id = ?1 AND NOT c.is_ended
             ON CONFLICT (name) DO UPDATE SET value = ?2"
        );
        self.write(&insert, params![conversation, remains.to_string()])
    }

    /// Those of conversations that have ended, and so cannot be resumed.
    pub(in crate::runtime) fn forget_spent_remains(&self) -> Result<()> {
        self.write(
            &format!(
                "DELETE FROM settings WHERE name IN (SELECT {REMAINS} FROM conversations c WHERE c.is_ended)"
            ),
            &[],
        )
    }

    /// The service's answers to requests with idempotency keys, which may quote the transaction's trace.
    pub(in crate::runtime) fn forget_answers(&self, id: &TransactionId) -> Result<()> {
        self.write("DELETE FROM requests WHERE txn = ?", params![id])
    }

    /// Leaves no copy of what was overwritten or deleted in SQLite's files. Its `secure_delete` misses the old places
    /// of rows that it has moved between pages, so the file is written anew.
    pub(in crate::runtime) fn leave_no_copies(&self) -> Result<()> {
        if self.source.host.is_none() {
            self.run("VACUUM", &[])?;
        }
        self.scrub()
    }

    /// Closes this connection and the idle ones, so that the next journal opens the database anew.
    pub(in crate::runtime) fn disconnect(self) {
        let pool = self.source.pool.clone();
        drop(self);
        pool.close_idle();
    }
}
