//! What a person has been asked to approve, and what they said.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::transactions::Entry;
use super::{Journal, Params, milliseconds, params};
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, TransactionId};
use crate::trace::EventId;

/// Where a request for approval stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Consent {
    /// Nobody has answered, or the answer has expired.
    Asked,
    /// A person has approved it.
    Approved,
    /// A person has denied it.
    Denied,
    /// The approval has been used.
    Used,
}

impl std::fmt::Display for Consent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&word(self))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Approval {
    pub txn: TransactionId,
    pub event: EventId,
    pub invariants: Vec<String>,
    pub digest: String,
    /// The call could not wait, so it was refused. The approval is for making it again.
    pub is_retried: bool,
    pub consent: Consent,
    pub expires: Option<SystemTime>,
}

impl Approval {
    /// A request to approve an action of a task that is held.
    pub(crate) fn asked(
        txn: &TransactionId,
        event: EventId,
        invariants: Vec<String>,
        digest: String,
    ) -> Self {
        Self {
            txn: txn.clone(),
            event,
            invariants,
            digest,
            is_retried: false,
            consent: Consent::Asked,
            expires: None,
        }
    }

    /// Whether it allows the action with this digest, now.
    pub(crate) fn covers(&self, digest: &str) -> bool {
        self.consent == Consent::Approved && self.digest == digest && !self.has_expired()
    }

    pub(crate) fn is_unanswered(&self) -> bool {
        self.consent == Consent::Asked || self.has_expired()
    }

    /// The later request about the same refused call that stands for this one: the first that has an answer, or else the
    /// last. `all` are those of its transaction, in order.
    pub(crate) fn repeated_in(&self, all: &[Self]) -> Option<EventId> {
        let later = all.iter().skip_while(|other| other.event <= self.event).take_while(|_| self.is_retried);
        let mut same = later.filter(|other| other.is_retried && other.digest == self.digest);
        let last = same.clone().last();
        same.find(|other| !other.is_unanswered()).or(last).map(|other| other.event)
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.consent == Consent::Approved && self.expires.is_none_or(|end| end <= SystemTime::now())
    }
}

impl Journal {
    /// Stores it, and notes its new state in the audit log. `person` is who decided. It can be used only while it is in force.
    pub(crate) fn put_approval(&self, approval: &Approval, person: Option<&str>) -> Result<()> {
        let Approval { txn, event, invariants, digest, is_retried, consent, expires } = approval;
        let expires = expires.map(milliseconds);
        self.atomically(|| {
            self.lock_transaction(txn)?;
            let is_in_force = |stored: &Approval| stored.event == *event && stored.covers(digest);
            if *consent == Consent::Used && !self.approvals(txn)?.iter().any(is_in_force) {
                return Err(RequestError::ApprovalEnded.into());
            }
            self.write(
                "INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (txn, event)
                 DO UPDATE SET invariants = ?3, digest = ?4, is_retried = ?5, state = ?6, expires = ?7",
                params![txn, event, json!(invariants).to_string(), digest, is_retried, consent.to_string(), expires],
            )?;
            if *is_retried && *consent == Consent::Asked {
                self.carry_votes_to(approval)?;
            }
            let detail = json!({
                "event": event.number(), "invariants": invariants, "digest": digest, "person": person, "expires": expires,
            });
            self.note(Some(txn), &consent.to_string(), &detail)
        })
    }

    pub(crate) fn approvals(&self, id: &TransactionId) -> Result<Vec<Approval>> {
        self.lock_transaction(id)?;
        self.select_approvals("txn = ?", params![id])
    }

    /// The approvals that validation has used, and the denials.
    pub(crate) fn final_answers(&self, id: &TransactionId) -> Result<Vec<Approval>> {
        self.select_approvals("txn = ? AND NOT is_retried AND state IN ('used', 'denied')", params![id])
    }

    /// The transactions with a request that has been neither used nor denied.
    pub(crate) fn with_open_requests(&self) -> Result<Vec<TransactionId>> {
        self.rows("SELECT DISTINCT txn FROM approvals WHERE state IN ('asked', 'approved')", &[], |row| {
            row.get(0)
        })
    }

    /// The refused calls of a conversation that a person has said may be made again.
    pub(crate) fn retries_approved(&self, entry: &Entry) -> Result<Vec<Approval>> {
        self.select_approvals(
            "is_retried AND state = 'approved' AND (txn = ? OR txn IN (SELECT id FROM transactions WHERE conversation = ?))",
            params![entry.id.0, entry.conversation.as_ref().map(|(id, _)| id)],
        )
    }

    fn select_approvals(&self, condition: &str, values: Params<'_>) -> Result<Vec<Approval>> {
        let query = format!(
            "SELECT event, invariants, digest, is_retried, state, expires, txn FROM approvals WHERE {condition} ORDER BY event"
        );
        self.rows(&query, values, |row| {
            Ok(Approval {
                txn: row.get(6)?,
                event: row.get(0)?,
                invariants: row.json(1)?,
                digest: row.get(2)?,
                is_retried: row.get(3)?,
                consent: row.word(4)?,
                expires: row.get(5)?,
            })
        })
    }
}
