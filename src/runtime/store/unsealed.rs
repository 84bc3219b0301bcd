//! Checks the trace of a conversation that commits each call. It never stops growing, so it has no seal. The log has a digest of
//! each line instead.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::runtime::AuditRecord;
use crate::runtime::journal::approvals::Consent;
use crate::runtime::journal::transactions::Entry;

/// By each event's number, the digest that the log last gave its line. `None` for any other transaction.
#[derive(Default)]
pub(super) struct Lines(Option<BTreeMap<u64, Json>>);

impl Lines {
    pub(super) fn follow(&mut self, AuditRecord { action, detail, .. }: &AuditRecord) {
        if detail["staged"] == false {
            self.0.get_or_insert_default();
        }
        // An approval's digest is of what it allows.
        let is_approval = serde_json::from_value::<Consent>(action.as_str().into()).is_ok();
        if let (Some(digests), Some(number), false) = (&mut self.0, detail["event"].as_u64(), is_approval) {
            digests.insert(number, detail["digest"].clone());
        }
    }

    pub(super) fn are_logged(&self) -> bool {
        self.0.is_some()
    }

    /// The first way in which the stored lines differ.
    pub(super) fn fault(&self, entry: &Entry, lines: Vec<String>) -> Option<String> {
        let (digests, id, count) = (self.0.as_ref()?, &entry.id, lines.len());
        if count < digests.len() {
            return Some(format!("an event of transaction {id} has been removed"));
        }
        if count > digests.len() {
            return Some(format!("an event has been added to transaction {id}"));
        }
        let mut pairs = digests.iter().zip(lines.into_iter().map(|line| entry.digest(&line.into())));
        let ((number, _), _) = pairs.find(|((_, logged), stored)| *logged != stored)?;
        Some(format!("event #{number} of transaction {id} has been edited"))
    }
}
