//! Effects, from when they are staged until they have left or been dropped.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Journal, Row, params};
use crate::runtime::error::Result;
use crate::runtime::settle::machine::{EffectProgress, Progress};
use crate::runtime::{Delivery, TransactionId};
use crate::tools::release::Phase;
use crate::trace::EventId;

/// What is fixed when an effect is staged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub tool: String,
    pub key: String,
    /// What the agent cites in place of its id.
    pub receipt: String,
    /// Of its tool, arguments and files.
    pub digest: String,
    pub destinations: Vec<String>,
    /// By the name that the call gives it, the digest of each file that was frozen for it.
    pub files: BTreeMap<String, String>,
    pub phase: Phase,
    pub is_idempotent: bool,
    /// It changes nothing at its receiver, so nobody need find out whether it arrived.
    pub is_read: bool,
    /// If it can be undone, whether that call is idempotent.
    pub undo_is_idempotent: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Effect {
    pub event: EventId,
    pub staged: Staged,
    pub state: Delivery,
    /// The receiver's answer, or why there is none.
    pub said: Option<String>,
    pub undo: Option<Delivery>,
    pub undo_said: Option<String>,
    pub not_before: Option<SystemTime>,
}

impl Effect {
    pub(crate) fn new(event: EventId, staged: Staged) -> Self {
        let undo = staged.undo_is_idempotent.map(|_| Delivery::Waiting);
        Self { event, staged, state: Delivery::Waiting, said: None, undo, undo_said: None, not_before: None }
    }

    pub(crate) fn progress(&self) -> EffectProgress {
        let undo = self.undo.zip(self.staged.undo_is_idempotent);
        EffectProgress {
            phase: self.staged.phase,
            send: Progress {
                delivery: self.state,
                is_idempotent: self.staged.is_idempotent || self.staged.is_read,
            },
            undo: undo.map(|(delivery, is_idempotent)| Progress { delivery, is_idempotent }),
        }
    }

    /// Moves it, or the call that undoes it, to another state. `person` is who said so, if it was not the receiver.
    /// Gives the action and the detail of its audit record.
    pub(crate) fn mark(
        &mut self,
        is_undo: bool,
        delivery: Delivery,
        said: Option<&str>,
        person: Option<&str>,
    ) -> (String, Json) {
        // Nobody need find out whether a fetch arrived.
        let is_moot = self.staged.is_read && self.staged.phase == Phase::Early;
        let delivery = if is_moot && delivery == Delivery::Doubtful { Delivery::Failed } else { delivery };
        let text = if is_undo { &mut self.undo_said } else { &mut self.said };
        *text = said.map(str::to_owned).or(text.take());
        match is_undo {
            true => self.undo = Some(delivery),
            false => self.state = delivery,
        }
        self.not_before = self.not_before.filter(|_| person.is_none());
        let Staged { digest, key, .. } = &self.staged;
        let detail = json!({ "event": self.event.number(), "digest": digest, "key": key, "undo": is_undo, "person": person });
        (delivery.to_string(), detail)
    }

    /// Whether it will leave if the task commits.
    pub(crate) fn is_due(&self) -> bool {
        self.staged.phase != Phase::Early && self.state != Delivery::Dropped
    }

    /// Whether it had passed, and was then rejected or given up. One that was dropped unsent has no answer.
    pub(crate) fn is_lost(&self) -> bool {
        let is_given_up = self.state == Delivery::Dropped && self.said.is_some();
        self.staged.phase != Phase::Early && (self.state == Delivery::Rejected || is_given_up)
    }

    pub(crate) fn is_doubtful(&self) -> bool {
        self.state == Delivery::Doubtful || self.undo == Some(Delivery::Doubtful)
    }

    /// Whether it has, or may have, happened and not been undone.
    pub(crate) fn stands(&self) -> bool {
        matches!(self.state, Delivery::Sending | Delivery::Sent | Delivery::Doubtful)
            && self.undo != Some(Delivery::Sent)
    }
}

pub(super) const COLUMNS: &str = "event, effect, state, said, undo, undo_said, not_before";

/// The row begins with [`COLUMNS`].
pub(super) fn effect_in(row: &Row) -> Result<Effect> {
    Ok(Effect {
        event: row.get(0)?,
        staged: row.json(1)?,
        state: row.word(2)?,
        said: row.get(3)?,
        undo: row.word(4)?,
        undo_said: row.get(5)?,
        not_before: row.get(6)?,
    })
}

impl Journal {
    pub(crate) fn put_effect(&self, id: &TransactionId, effect: &Effect) -> Result<()> {
        let values = params![
            id,
            effect.event,
            json!(effect.staged).to_string(),
            effect.state.to_string(),
            effect.said,
            effect.undo.map(|undo| undo.to_string()),
            effect.undo_said,
            effect.not_before
        ];
        self.write(
            "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (txn, event)
             DO UPDATE SET effect = ?3, state = ?4, said = ?5, undo = ?6, undo_said = ?7, not_before = ?8",
            values,
        )
    }

    pub(crate) fn effects(&self, id: &TransactionId) -> Result<Vec<Effect>> {
        self.rows(
            &format!("SELECT {COLUMNS} FROM outbox WHERE txn = ? ORDER BY event"),
            params![id],
            effect_in,
        )
    }

    /// By each effect's number, how many attempts have been made to send it or to undo it.
    pub(crate) fn attempts(&self, id: &TransactionId) -> Result<BTreeMap<usize, usize>> {
        let mut attempts = BTreeMap::new();
        for stored in self.select_audit("WHERE txn = ? AND action = 'sending'", params![id])? {
            let number = stored.record().and_then(|record| record.detail["event"].as_u64()?.try_into().ok());
            *attempts.entry(number.unwrap_or_default()).or_default() += 1;
        }
        Ok(attempts)
    }

    pub(crate) fn drop_waiting(&self, id: &TransactionId) -> Result<()> {
        self.write("UPDATE outbox SET state = 'dropped' WHERE txn = ? AND state = 'waiting'", params![id])
    }

    /// The transactions with an effect that may have left.
    pub(crate) fn in_doubt(&self) -> Result<Vec<TransactionId>> {
        self.rows(
            "SELECT DISTINCT txn FROM outbox WHERE state = 'doubtful' OR undo = 'doubtful'",
            &[],
            |row| row.get(0),
        )
    }
}
