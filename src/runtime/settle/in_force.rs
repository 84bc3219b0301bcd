//! The rules in force when an effect leaves, which may be stricter than those that its task began with.
//!
//! The policy may have been replaced since, as by a freeze on payments, and a list entry or a grant may have expired.
//! A task must pass these rules as well as its own policy: at validation, and again before each attempt to send.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::trace::{Body, Event, Status};

/// What has changed since a task was staged. The default is nothing.
#[derive(Clone, Default)]
pub(crate) struct InForce {
    /// The policy that has taken the place of the task's own.
    pub newer: Option<Policy>,
    /// The last expiry date that has passed while an effect was held.
    pub expired: Option<Timestamp>,
}

impl InForce {
    pub(crate) fn now(journal: &Journal, entry: &Entry, own: &Policy, events: &[Event]) -> Result<Self> {
        let newer = journal.newer_policy(entry, own)?;
        let is_held = |event: &&Event| matches!(&event.body, Body::Call(call) if call.status == Status::Held);
        let held_since = events.iter().find(is_held).and_then(|event| event.time);
        let lists = [own].into_iter().chain(&newer).flat_map(|policy| &policy.0.lists);
        let of_entries = lists.flat_map(|list| &list.entries).filter_map(|entry| entry.expires);
        let of_grants = events.iter().filter_map(|event| match &event.body {
            Body::Grant(grant) => grant.until,
            _ => None,
        });
        let now = Timestamp::now();
        let has_passed = |date: &Timestamp| held_since.is_some_and(|since| since < *date) && *date <= now;
        let expired = of_entries.chain(of_grants).filter(has_passed).max();
        Ok(Self { newer, expired })
    }

    /// As it was at the transaction's last validation, which the audit log records.
    pub(crate) fn last_validated(journal: &Journal, entry: &Entry) -> Result<Self> {
        let mut records = journal.records(&entry.id)?.into_iter().rev();
        let Some(validated) = records.find(|record| record.detail["in_force"].is_object()) else {
            return Ok(Self::default());
        };
        let recorded = |key| validated.detail["in_force"][key].as_str();
        // Pruning may have taken the policy.
        let newer = recorded("policy").and_then(|digest| journal.policy_named(digest, "").ok());
        Ok(Self { newer, expired: recorded("expired").and_then(|date| date.parse().ok()) })
    }

    /// Stores the newer policy, and gives what the audit log says of these rules.
    pub(super) fn record(&self, journal: &Journal) -> Result<Json> {
        let policy = self.newer.as_ref().map(|policy| journal.atomically(|| journal.put_policy(policy)));
        Ok(json!({ "policy": policy.transpose()?, "expired": self.expired.map(|date| date.to_string()) }))
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let address = |rules: &Self| rules.newer.as_ref().map(|policy| Arc::as_ptr(&policy.0));
        self.expired == other.expired && address(self) == address(other)
    }
}
