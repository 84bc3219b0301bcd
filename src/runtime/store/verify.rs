//! Checks the audit log: that it is whole, and that what it tells kept the runtime's invariants.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{Store, unsealed};
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::{AuditRecord, Delivery, RuntimeError, State, TransactionId};

/// An approval that is checked in its last moment is recorded as used a little later.
const WRITING_MILLISECONDS: u128 = 1_000;

/// What [`Store::verify_audit`] found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema), schema(as = Verified))]
#[non_exhaustive]
pub struct AuditCheck {
    /// How many records the log holds.
    pub records: usize,
    /// The hash of the last. Kept elsewhere, it proves later that nothing up to here has changed.
    pub head: Option<String>,
    /// The public key that signs the log, in Base64.
    pub key: String,
    /// What is wrong. None, if the log is sound.
    pub faults: Vec<String>,
}

/// What the log has said of one transaction so far.
#[derive(Default)]
struct Story {
    state: Option<State>,
    is_pruned: bool,
    trace: Option<Json>,
    lines: unsealed::Lines,
    /// The number and digest of each effect that has passed.
    passed: HashSet<String>,
    sent: HashSet<String>,
    /// When each approval ends.
    approved: HashMap<String, u128>,
}

impl Store {
    /// The audit records of one transaction, or of all, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no record of such a transaction.
    pub fn audit(&self, id: Option<&TransactionId>) -> Result<Vec<AuditRecord>, RuntimeError> {
        let stored = self.journal()?.audit(id)?;
        if let (Some(id), []) = (id, &stored[..]) {
            return Err(RuntimeError::UnknownTransaction(id.clone()));
        }
        let damaged = |sequence| RuntimeError::Journal(format!("audit record {sequence} is damaged"));
        stored.iter().map(|stored| stored.record().ok_or_else(|| damaged(stored.sequence))).collect()
    }

    /// Looks for a record that was edited, removed or moved, and for a story that breaks the runtime's
    /// invariants. `head` is one that an earlier check gave, which the log must still hold.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn verify_audit(&self, head: Option<&str>) -> Result<AuditCheck, RuntimeError> {
        let journal = self.journal()?;
        // Read first, since it may only lag behind the log.
        let published = journal.published_head();
        journal.consistently(|| {
            let (log, key) = (journal.audit(None)?, journal.public_key());
            let (mut faults, mut stories) = (Vec::new(), BTreeMap::<TransactionId, Story>::new());
            let mut previous = (0, "");
            for stored in &log {
                let number = stored.sequence;
                let record = stored.record();
                if number != previous.0 + 1 {
                    faults.push(format!("record {} is missing", previous.0 + 1));
                } else if stored.hash_after(previous.1) != stored.hash || record.is_none() {
                    faults.push(format!("record {number} has been edited, or does not follow the one before it"));
                } else if !stored.is_signed_by(&key) {
                    faults.push(format!("record {number} is not signed by this store's key"));
                }
                previous = (number, &stored.hash);
                if let Some(record @ AuditRecord { transaction: Some(id), .. }) = &record {
                    let fault = stories.entry(id.clone()).or_default().follow(record);
                    faults.extend(fault.err().map(|fault| format!("record {number}: {fault}")));
                }
            }
            for (hash, whose) in [(published.as_deref(), "last written"), (head, "given")] {
                if hash.is_some_and(|hash| log.iter().all(|stored| stored.hash != hash)) {
                    faults.push(format!("the log does not reach the head that was {whose}, so its end has been removed or replaced"));
                }
            }
            faults.extend(compare(&journal, &stories)?);
            Ok(AuditCheck { records: log.len(), head: log.last().map(|last| last.hash.clone()), key: BASE64.encode(key.as_bytes()), faults })
        })
    }
}

impl Story {
    fn follow(&mut self, record: &AuditRecord) -> Result<(), String> {
        let name = |detail: &Json| format!("{} {}", detail["event"], detail["digest"]);
        let (detail, action) = (&record.detail, record.action.as_str());
        let (own, event) = (name(detail), &detail["event"]);
        self.lines.follow(record);
        if let Ok(state) = serde_json::from_value::<State>(action.into()) {
            self.trace = self.trace.take().or_else(|| detail.get("trace").cloned());
            self.passed.extend(
                detail["effects"]
                    .as_array()
                    .filter(|_| state == State::Validated)
                    .into_iter()
                    .flatten()
                    .map(name),
            );
            return match self.state.replace(state) {
                None if state == State::Open => Ok(()),
                Some(was) if was.may_become(state) => Ok(()),
                was => Err(format!(
                    "the transaction became {state} from {}",
                    was.map_or("nothing".to_owned(), |was| was.to_string())
                )),
            };
        }
        let leg = format!("{own} {}", detail["undo"]);
        match action {
            "pruned" => self.is_pruned = true,
            "erased" if detail["trace"].is_string() => self.trace = Some(detail["trace"].clone()),
            "crossing" => _ = self.passed.insert(own),
            "sending" if !self.passed.contains(&own) => {
                return Err(format!("effect #{event} was released without having passed"));
            }
            "sending" if self.sent.contains(&leg) => return Err(format!("effect #{event} was sent twice")),
            "sent" => _ = self.sent.insert(leg),
            "approved" => {
                _ = self.approved.insert(own, detail["expires"].as_u64().unwrap_or_default().into())
            }
            "withdrawn" => _ = self.approved.remove(&own),
            "used" => {
                let now = record.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
                if self.approved.remove(&own).is_none_or(|end| end + WRITING_MILLISECONDS < now) {
                    return Err(format!("#{event} used an approval that it did not have"));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// The rest of the journal must agree with the log.
fn compare(journal: &Journal, stories: &BTreeMap<TransactionId, Story>) -> Result<Vec<String>> {
    let (mut faults, entries) = (Vec::new(), journal.entries("")?);
    let present: HashSet<_> = entries.iter().map(|entry| &entry.id).collect();
    let gone = stories.iter().filter(|(id, story)| !story.is_pruned && !present.contains(id));
    faults.extend(gone.map(|(id, _)| format!("transaction {id} has been removed from the journal")));
    for entry in &entries {
        let (id, story) = (&entry.id, stories.get(&entry.id));
        if story.and_then(|story| story.state) != Some(entry.state) {
            faults.push(format!("transaction {id} is {}, and the log does not say so", entry.state));
        }
        if story
            .and_then(|story| story.trace.as_ref())
            .is_some_and(|digest| journal.lines(id).is_ok_and(|lines| *digest != entry.digest(&json!(lines))))
        {
            faults.push(format!("the trace of transaction {id} has been edited"));
        }
        if let Some(story) = story.filter(|story| story.lines.are_logged()) {
            faults.extend(story.lines.fault(entry, journal.lines(id)?));
        }
        for effect in journal.effects(id)?.iter().filter(|_| entry.state == State::Aborted) {
            if effect.state == Delivery::Sent
                && effect.undo.is_some_and(|undo| !matches!(undo, Delivery::Sent | Delivery::Dropped))
            {
                faults.push(format!(
                    "transaction {id} was aborted, but its effect {} was not undone",
                    effect.event
                ));
            }
        }
    }
    Ok(faults)
}
