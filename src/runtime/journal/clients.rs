//! What the journal keeps for a transaction that a client of the service carries out, and the service's listings.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "any store can settle what the service began"))]

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Journal, params};
use crate::Verdict;
use crate::runtime::error::Result;
use crate::runtime::{Delivery, State, TransactionId};

/// One attempt at an effect, or at undoing it, which the client is to make.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub id: String,
    /// Its place in the outbox.
    pub effect: usize,
    pub is_undo: bool,
    /// Where it stood before.
    pub was: Delivery,
    /// In a row, this one included.
    pub attempts: u32,
    pub until: SystemTime,
    pub is_acknowledged: bool,
}

/// A verdict as an agent may see it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AgentVerdict {
    pub verdict: String,
    pub invariants: Vec<String>,
    pub explanation: String,
}

impl From<&Verdict> for AgentVerdict {
    fn from(verdict: &Verdict) -> Self {
        Self {
            verdict: verdict.outcome().to_string(),
            invariants: verdict.violations().iter().map(|found| found.invariant().to_owned()).collect(),
            explanation: verdict.for_agent(),
        }
    }
}

/// Which transactions to list, oldest first.
#[derive(Default)]
pub(crate) struct Selection<'a> {
    pub owner: Option<&'a str>,
    pub state: Option<State>,
    /// Only those that wait for a person.
    pub is_waiting: bool,
    /// The place of the last that was listed.
    pub after: i64,
    pub most: i64,
}

impl Journal {
    /// The last that was given.
    pub(crate) fn lease(&self, id: &TransactionId) -> Result<Option<Lease>> {
        Ok(self
            .rows("SELECT lease FROM transactions WHERE id = ?", params![id], |row| row.json(0))?
            .pop()
            .flatten())
    }

    /// What [`Journal::tell`] has stored: the last verdict, and why it was aborted.
    pub(crate) fn told(&self, id: &TransactionId) -> Result<(Option<AgentVerdict>, Option<String>)> {
        let query = "SELECT verdict, reason FROM transactions WHERE id = ?";
        Ok(self.rows(query, params![id], |row| Ok((row.json(0)?, row.get(1)?)))?.pop().unwrap_or_default())
    }

    pub(crate) fn put_lease(&self, id: &TransactionId, lease: &Lease) -> Result<()> {
        let update = "UPDATE transactions SET lease = ?, due = ? WHERE id = ?";
        let due = if lease.is_acknowledged { SystemTime::now() } else { lease.until };
        self.write(update, params![json!(lease).to_string(), due, id])
    }

    /// Stores what its agent may be told. What is not given stays as it was.
    pub(crate) fn tell(
        &self,
        id: &TransactionId,
        told: Option<AgentVerdict>,
        reason: Option<&str>,
    ) -> Result<()> {
        let update = "UPDATE transactions SET verdict = coalesce(?, verdict), reason = coalesce(?, reason) WHERE id = ?";
        self.write(update, params![told.map(|told| json!(told).to_string()), reason, id])
    }

    /// No instance looks at it again before then, unless it is asked to.
    pub(crate) fn put_off(&self, id: &TransactionId, until: SystemTime) -> Result<()> {
        self.write("UPDATE transactions SET due = ? WHERE id = ?", params![until, id])
    }

    /// Those that have expired, or are on their way and not put off. The longest due come first.
    pub(crate) fn served_due(&self, most: i64) -> Result<Vec<TransactionId>> {
        self.rows(
            "SELECT id FROM transactions WHERE state NOT IN ('committed', 'aborted') AND executor = 'client'
             AND due <= ?1 AND (state NOT IN ('open', 'held') OR expires <= ?1) ORDER BY due LIMIT ?2",
            params![SystemTime::now(), most],
            |row| row.get(0),
        )
    }

    /// Each with its place in the journal.
    pub(crate) fn selected(&self, selection: &Selection<'_>) -> Result<Vec<(i64, TransactionId)>> {
        const UNSETTLED: &str = " AND state NOT IN ('committed', 'aborted')";
        const WAITING: &str = " AND id IN (
            SELECT id FROM transactions WHERE state NOT IN ('committed', 'aborted') AND state = 'held'
            UNION SELECT a.txn FROM approvals a JOIN transactions o ON o.id = a.txn
                LEFT JOIN conversations c ON c.id = o.conversation
                WHERE is_retried AND a.state = 'asked' AND (o.state = 'open' OR NOT c.is_ended)
            UNION SELECT txn FROM outbox WHERE state = 'doubtful' OR undo = 'doubtful'
            UNION SELECT e.txn FROM transactions o CROSS JOIN outbox e
                WHERE e.txn = o.id AND o.state NOT IN ('committed', 'aborted')
                AND (o.state = 'promoted' AND e.state = 'failed' OR e.undo = 'failed'))";
        let Selection { owner, state, is_waiting, after, most } = selection;
        let whose = if owner.is_some() { "owner = ?3" } else { "?3 = ''" };
        let mut conditions = String::new();
        if let Some(state) = state {
            conditions +=
                &format!("{} AND state = '{state}'", if state.is_settled() { "" } else { UNSETTLED });
        }
        conditions += if *is_waiting { WAITING } else { "" };
        self.rows(
            &format!("SELECT sequence, id FROM transactions WHERE sequence > ?1 AND {whose}{conditions} ORDER BY 1 LIMIT ?2"),
            params![after, most, owner.unwrap_or_default()],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// How many transactions are in each state that is not settled.
    pub(crate) fn count_unsettled(&self) -> Result<Vec<(State, i64)>> {
        let query = "SELECT state, count(*) FROM transactions WHERE state NOT IN ('committed', 'aborted') GROUP BY state";
        self.rows(query, &[], |row| Ok((row.word(0)?, row.get(1)?)))
    }
}
