//! Each person's approval of an action whose rules ask for certain approvers, and who those people are.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::approvals::Approval;
use super::transactions::Entry;
use super::{Journal, params};
use crate::runtime::error::Result;

/// The holder of a token that is in force.
pub(crate) struct Voter {
    pub token: String,
    pub name: String,
    pub groups: Vec<String>,
}

pub(crate) struct Vote {
    pub voter: Voter,
    /// The invariants that held the action when they approved it.
    pub invariants: Vec<String>,
    /// For how long they allow it, from when the last approver has answered.
    pub lifetime: Duration,
    /// None until then.
    pub expires: Option<SystemTime>,
}

impl Journal {
    /// Those that are for this very request, and have neither expired nor lost their token.
    pub(crate) fn votes(&self, Approval { txn, event, digest, .. }: &Approval) -> Result<Vec<Vote>> {
        let query =
            "SELECT id, name, group_names, invariants, lifetime, expires FROM votes JOIN tokens ON id = token
            WHERE txn = ? AND event = ? AND digest = ? AND NOT is_revoked AND (expires IS NULL OR expires > ?)
            ORDER BY name";
        self.rows(query, params![txn, event, digest, SystemTime::now()], |row| {
            Ok(Vote {
                voter: Voter { token: row.get(0)?, name: row.get(1)?, groups: row.json(2)? },
                invariants: row.json(3)?,
                lifetime: Duration::from_secs(row.get(4)?),
                expires: row.get(5)?,
            })
        })
    }

    /// It takes the place of any that the same person has cast.
    pub(crate) fn add_vote(
        &self,
        on: &Approval,
        voter: &Voter,
        lifetime: Duration,
        person: &str,
    ) -> Result<()> {
        let Approval { txn, event, digest, invariants, .. } = on;
        self.remove_votes(on, Some(voter))?;
        self.write(
            "INSERT INTO votes (txn, event, digest, invariants, token, lifetime) VALUES (?, ?, ?, ?, ?, ?)",
            params![txn, event, digest, json!(invariants).to_string(), voter.token, lifetime.as_secs()],
        )?;
        let detail = json!({
            "event": event.number(), "invariants": invariants, "digest": digest, "person": person, "groups": voter.groups,
        });
        self.note(Some(txn), "voted", &detail)
    }

    /// Removes one person's, by any of their tokens, or else everyone's.
    pub(crate) fn remove_votes(&self, on: &Approval, of: Option<&Voter>) -> Result<()> {
        let delete = "DELETE FROM votes WHERE txn = ?1 AND event = ?2
            AND (?3 IS NULL OR token IN (SELECT id FROM tokens WHERE lower(name) = lower(?3)))";
        self.write(delete, params![on.txn, on.event, of.map(|voter| &voter.name)])
    }

    /// Has them end together with the approval that they have come to.
    pub(crate) fn start_lifetime_of_votes(&self, on: &Approval) -> Result<()> {
        let update = "UPDATE votes SET expires = ? WHERE txn = ? AND event = ? AND expires IS NULL";
        self.write(update, params![on.expires, on.txn, on.event])
    }

    /// An agent that repeats a refused call makes a new request, which takes over the votes of those still unanswered.
    pub(super) fn carry_votes_to(&self, Approval { txn, event, digest, .. }: &Approval) -> Result<()> {
        let update = "UPDATE votes SET event = ?2 WHERE txn = ?1 AND digest = ?3
            AND event IN (SELECT event FROM approvals WHERE txn = ?1 AND is_retried AND state = 'asked')";
        self.write(update, params![txn, event, digest])
    }

    /// The holder of the token with this id, unless it has been revoked.
    pub(crate) fn voter(&self, token: &str) -> Result<Option<Voter>> {
        let query = "SELECT name, group_names FROM tokens WHERE id = ? AND NOT is_revoked";
        let voter =
            |row: &super::Row| Ok(Voter { token: token.to_owned(), name: row.get(0)?, groups: row.json(1)? });
        Ok(self.rows(query, params![token], voter)?.pop())
    }

    /// Whoever asked for the task, or for any other in its conversation, and the holder of the token that began it.
    pub(crate) fn requesters(&self, entry: &Entry) -> Result<Vec<String>> {
        let query =
            "SELECT DISTINCT requester FROM transactions WHERE conversation = ? AND requester IS NOT NULL";
        let others =
            self.rows(query, params![entry.conversation.as_ref().map(|(id, _)| id)], |row| row.get(0))?;
        Ok(others.into_iter().chain(entry.requester.clone()).chain(entry.owner.clone()).collect())
    }

    /// The groups of the newest token with this name, so that revoking it does not show its tasks to others.
    pub(crate) fn groups_of_agent(&self, name: &str) -> Result<Vec<String>> {
        let query = "SELECT group_names FROM tokens WHERE name = ? AND NOT is_federated ORDER BY sequence DESC LIMIT 1";
        Ok(self.rows(query, params![name], |row| row.json(0))?.pop().unwrap_or_default())
    }
}
