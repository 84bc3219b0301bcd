//! Finds a conversation's transactions, and records which of them overlap.
//!
//! A conversation has one open transaction at a time, unless several clients share it. A transaction overlaps each that
//! was not settled when it began, such as one that is held, and has seen only the events that those had so far. The audit
//! log records how many.

use std::collections::BTreeMap;

use serde_json::json;

use super::transactions::{Entry, Overlaps};
use super::{Journal, params};
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::{Mode, RequestError, RuntimeError, State};

/// A conversation that has this many events gets no new call or transaction, unless it is only observed. All of it is
/// kept in memory, and is read again by each process that takes it up.
pub(crate) const MOST_EVENTS: usize = 200_000;

/// Fails if a conversation with so many events may not go on.
pub(crate) fn require_room(events: usize, mode: Mode) -> Result<()> {
    match events < MOST_EVENTS || mode.observes() {
        true => Ok(()),
        false => Err(RequestError::ConversationTooLong { most: MOST_EVENTS }.into()),
    }
}

impl Journal {
    /// As [`require_room`], for the conversation that now has this name. It reads none of its events.
    pub(crate) fn require_room_in(&self, name: &str, mode: Mode) -> Result<()> {
        let query = "SELECT number FROM events WHERE txn = (
                SELECT t.id FROM transactions t
                WHERE conversation = (SELECT id FROM conversations WHERE name = ? AND NOT is_ended)
                AND EXISTS (SELECT 1 FROM events WHERE txn = t.id) ORDER BY sequence DESC LIMIT 1)
            ORDER BY number DESC LIMIT 1";
        require_room(self.rows(query, params![name], |row| row.get(0))?.pop().unwrap_or_default(), mode)
    }

    /// The transactions of the conversation that now has this name, oldest first.
    pub(crate) fn conversation(&self, name: &str) -> Result<Vec<Entry>> {
        self.select("c.name = ? AND NOT c.is_ended", params![name])
    }

    /// Begins a transaction that is staged. Unless its conversation `is_shared`, no other of that may be open. Gives
    /// the transactions that it overlaps.
    pub(crate) fn begin_staged(
        &self,
        entry: &mut Entry,
        conversation: Option<&str>,
        is_shared: bool,
        policy: &Policy,
    ) -> Result<Vec<String>> {
        let Some(name) = conversation else { return self.begin(entry, None, policy).map(|()| Vec::new()) };
        self.atomically(|| {
            self.lock("conversation", name)?;
            self.require_totals(name)?;
            self.require_room_in(name, entry.mode)?;
            let unsettled = "c.name = ? AND NOT c.is_ended AND state NOT IN ('committed', 'aborted')";
            let (mut seen, mut earlier) = (BTreeMap::<String, usize>::new(), Vec::new());
            for other in self.select(unsettled, params![name])? {
                if other.state == State::Open && !is_shared {
                    return Err(RuntimeError::ConversationBusy { id: other.id, state: other.state });
                }
                let count =
                    self.rows("SELECT count(*) FROM events WHERE txn = ?", params![other.id], |row| {
                        row.get(0)
                    });
                seen.insert(other.id.0.clone(), count?.pop().unwrap_or_default());
                earlier.push(other.id.0);
                entry.conversation = other.conversation;
            }
            self.begin(entry, Some(name), policy)?;
            if !seen.is_empty() {
                self.note(Some(&entry.id), "overlaps", &json!(seen))?;
            }
            Ok(earlier)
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
