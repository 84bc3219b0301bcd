//! Queries for closing and pruning conversations that are over, and for what is kept of them.

use std::time::SystemTime;

use serde_json::{Value as Json, json};

use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::approvers::groups_of;
use crate::runtime::error::Result;
use crate::runtime::{RequestError, TransactionId};

/// The transaction `t` has none after it in its conversation.
const IS_LAST: &str = "NOT EXISTS (SELECT 1 FROM transactions later
    WHERE later.conversation = t.conversation AND later.sequence > t.sequence)";
/// The transaction `t` is settled, began before the time `?1`, and leaves nothing in doubt.
const SPENT: &str = "state IN ('committed', 'aborted') AND began < ?1
    AND NOT EXISTS (SELECT 1 FROM outbox WHERE txn = t.id AND outbox.state = 'doubtful')";
/// The name of the setting that holds what is retained of the conversation `c`.
const RETAINED: &str = "'conversation ' || CAST(c.id AS TEXT)";

impl Journal {
    /// Marks a transaction that commits each call as the last of a conversation that is over.
    pub(crate) fn set_closed(&self, id: &TransactionId) -> Result<()> {
        let update = "UPDATE transactions SET is_closed = TRUE, expires = ? WHERE id = ?";
        self.write(update, params![SystemTime::now(), id])
    }

    /// The last transaction of each conversation that is over and not yet closed, and each such one that is in no
    /// conversation.
    pub(crate) fn finished(&self) -> Result<Vec<Entry>> {
        let condition = format!(
            "state IN ('committed', 'aborted') AND NOT is_closed AND {IS_LAST}
             AND (c.is_ended OR expires <= ? AND (conversation IS NULL OR commits = 'each_call'))
             AND (commits = 'each_call' OR NOT EXISTS (SELECT 1 FROM audit WHERE txn = t.id AND action = 'closed'))"
        );
        self.select(&condition, params![SystemTime::now()])
    }

    /// The last transaction of each conversation that is closed but has not ended, if it began before `time`.
    pub(crate) fn closed_before(&self, time: SystemTime) -> Result<Vec<Entry>> {
        self.select(&format!("is_closed AND began < ? AND NOT c.is_ended AND {IS_LAST}"), params![time])
    }

    /// Deletes all but the audit records of what was settled, began before `time`, and is needed no more.
    pub(crate) fn prune(&self, time: SystemTime) -> Result<Vec<TransactionId>> {
        self.atomically(|| {
            self.lock("pruning", "")?;
            let spent = self.select(
                &format!(
                    "{SPENT} AND (conversation IS NULL OR c.is_ended
                     AND NOT EXISTS (SELECT 1 FROM transactions t WHERE conversation = c.id AND NOT ({SPENT})))"
                ),
                params![time],
            )?;
            for entry in &spent {
                // Its audit records stay, and are for the same people to read.
                let detail = json!({ "groups": groups_of(self, entry)? });
                self.write("DELETE FROM transactions WHERE id = ?", params![entry.id])?;
                self.note(Some(&entry.id), "pruned", &detail)?;
            }
            self.prune_policies()?;
            self.prune_answers()?;
            Ok(spent.into_iter().map(|entry| entry.id).collect())
        })
    }

    /// The last transaction of each staged conversation that nobody has ended, if all of it could be pruned as older
    /// than `time`, and that transaction's lifetime has run out. Until then it may only be between two turns.
    pub(crate) fn idle_before(&self, time: SystemTime) -> Result<Vec<Entry>> {
        let condition = format!(
            "commits <> 'each_call' AND NOT c.is_ended AND expires <= ?2 AND {IS_LAST}
             AND NOT EXISTS (SELECT 1 FROM transactions t WHERE conversation = c.id AND NOT ({SPENT}))"
        );
        self.select(&condition, params![time, SystemTime::now()])
    }

    /// Refuses to go on with a conversation whose totals have been pruned, since they would start again from nothing.
    pub(super) fn require_totals(&self, name: &str) -> Result<()> {
        let query = "SELECT 1 FROM conversations WHERE name = ? AND NOT is_ended AND has_lost_totals";
        let found = self.rows(query, params![name], |_| Ok(()))?;
        found.is_empty().then_some(()).ok_or_else(|| RequestError::TotalsPruned.into())
    }

    /// Starts one with no transaction yet, in the place of one that is pruned, and gives its number.
    pub(crate) fn add_conversation(&self, name: &str, has_lost_totals: bool) -> Result<i64> {
        let insert = "INSERT INTO conversations (name, has_lost_totals) VALUES (?, ?) RETURNING id";
        Ok(self.rows(insert, params![name, has_lost_totals], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// What was kept when the conversation that now has this name was last closed.
    pub(crate) fn retained(&self, name: &str) -> Result<Option<String>> {
        let query = format!(
            "SELECT value FROM conversations c JOIN settings s ON s.name = {RETAINED} WHERE c.name = ? AND NOT c.is_ended"
        );
        Ok(self.rows(&query, params![name], |row| row.get(0))?.pop())
    }

    pub(crate) fn keep_retained(&self, conversation: i64, retained: &Json) -> Result<()> {
        let insert = format!(
            "INSERT INTO settings SELECT {RETAINED}, ?2 FROM conversations c WHERE c.id = ?1 AND NOT c.is_ended
             ON CONFLICT (name) DO UPDATE SET value = ?2"
        );
        self.write(&insert, params![conversation, retained.to_string()])
    }

    /// Those of conversations that have ended, and so cannot be resumed.
    pub(crate) fn forget_spent_retained(&self) -> Result<()> {
        self.write(
            &format!(
                "DELETE FROM settings WHERE name IN (SELECT {RETAINED} FROM conversations c WHERE c.is_ended)"
            ),
            &[],
        )
    }

    /// The service's answers to requests with idempotency keys, which may quote the transaction's trace.
    pub(crate) fn forget_answers(&self, id: &TransactionId) -> Result<()> {
        self.write("DELETE FROM requests WHERE txn = ?", params![id])
    }

    /// Leaves no copy of what was overwritten or deleted in SQLite's files. Its `secure_delete` misses the old places
    /// of rows that it has moved between pages, so the file is written anew.
    pub(crate) fn leave_no_copies(&self) -> Result<()> {
        if self.source.host.is_none() {
            self.run("VACUUM", &[])?;
        }
        self.scrub()
    }

    /// Closes this connection and the idle ones, so that the next journal opens the database anew.
    pub(crate) fn disconnect(self) {
        let pool = self.source.pool.clone();
        drop(self);
        pool.close_idle();
    }
}
