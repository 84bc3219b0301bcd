//! Reads a conversation's transactions together, in the same few queries however many there are.

use std::collections::BTreeMap;

use super::outbox::{self, Effect};
use super::repairs::Repair;
use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::TransactionId;
use crate::runtime::error::Result;

/// What one transaction has recorded.
#[derive(Default)]
pub(crate) struct Past {
    pub lines: Vec<String>,
    pub effects: Vec<Effect>,
    pub repairs: Vec<Repair>,
}

impl Journal {
    /// Of this transaction, and of all before it in its conversation. One that has recorded nothing is left out.
    pub(crate) fn pasts_through(&self, last: &Entry) -> Result<BTreeMap<TransactionId, Past>> {
        const THEIRS: &str = "txn IN (SELECT t.id FROM transactions t, transactions newest
            WHERE newest.id = ? AND t.conversation = newest.conversation AND t.sequence <= newest.sequence)";
        let (mut all, values) = (BTreeMap::<TransactionId, Past>::new(), params![last.id]);
        let query = format!("SELECT line, txn FROM events WHERE {THEIRS} ORDER BY txn, number");
        self.rows(&query, values, |row| {
            all.entry(row.get(1)?).or_default().lines.push(row.get(0)?);
            Ok(())
        })?;
        let query = format!("SELECT {}, txn FROM outbox WHERE {THEIRS} ORDER BY txn, event", outbox::COLUMNS);
        self.rows(&query, values, |row| {
            all.entry(row.get(7)?).or_default().effects.push(outbox::effect_in(row)?);
            Ok(())
        })?;
        self.append_notes_with("repaired")?;
        let query = format!("SELECT detail, txn FROM audit WHERE {THEIRS} AND action = 'repaired'");
        self.rows(&query, values, |row| {
            all.entry(row.get(1)?).or_default().repairs.push(row.json(0)?);
            Ok(())
        })?;
        Ok(all)
    }
}
