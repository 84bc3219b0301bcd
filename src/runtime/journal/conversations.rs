//! Finds a conversation's transactions, and records which of them overlap.
//!
//! A conversation has one transaction at a time, unless several clients share it. A transaction then overlaps each
//! that was not settled when it began, and has seen only the events that those had so far. The audit log records how many.

use std::collections::BTreeMap;

use serde_json::json;

use super::transactions::{Entry, Overlaps};
use super::{Journal, params};
use crate::Policy;
use crate::runtime::error::Result;

impl Journal {
    /// The transactions of the conversation that now has this name, oldest first.
    pub(crate) fn conversation(&self, name: &str) -> Result<Vec<Entry>> {
        self.select("c.name = ? AND NOT c.is_ended", params![name])
    }

    /// As [`Journal::begin`], but whether or not the conversation's other transactions are settled.
    pub(crate) fn begin_shared(&self, entry: &mut Entry, name: &str, policy: &Policy) -> Result<()> {
        self.atomically(|| {
            self.lock("conversation", name)?;
            let unsettled = "c.name = ? AND NOT c.is_ended AND state NOT IN ('committed', 'aborted')";
            let mut seen = BTreeMap::<String, usize>::new();
            for other in self.select(unsettled, params![name])? {
                let count =
                    self.rows("SELECT count(*) FROM events WHERE txn = ?", params![other.id], |row| {
                        row.get(0)
                    });
                seen.insert(other.id.0, count?.pop().unwrap_or_default());
                entry.conversation = other.conversation;
            }
            self.begin(entry, Some(name), policy)?;
            if seen.is_empty() { Ok(()) } else { self.note(Some(&entry.id), "overlaps", &json!(seen)) }
        })
    }

    /// Those of the entry's conversation.
    pub(crate) fn overlaps(&self, entry: &Entry) -> Result<Overlaps> {
        let Some((conversation, _)) = &entry.conversation else { return Ok(Overlaps::default()) };
        let query = "SELECT txn, detail FROM audit JOIN transactions t ON t.id = txn
                     WHERE conversation = ? AND action = 'overlaps'";
        let found = self.rows(query, params![conversation], |row| Ok((row.get(0)?, row.json(1)?)))?;
        Ok(Overlaps(found.into_iter().collect()))
    }

    /// The transactions of a conversation, or else of all, whose outbox has this text, as it has an effect's receipt.
    pub(crate) fn with_effect(&self, text: &str, conversation: Option<&str>) -> Result<Vec<Entry>> {
        const HAS_IT: &str = "EXISTS (SELECT 1 FROM outbox WHERE txn = t.id AND effect LIKE ?)";
        let pattern = format!("%{text}%");
        match conversation {
            Some(name) => {
                self.select(&format!("c.name = ? AND NOT c.is_ended AND {HAS_IT}"), params![name, pattern])
            }
            None => self.select(HAS_IT, params![pattern]),
        }
    }
}
