//! What the journal keeps for a transaction that a client of the service carries out.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "any store can settle what the service began"))]

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Journal, params};
use crate::Verdict;
use crate::runtime::error::Result;
use crate::runtime::{Delivery, TransactionId};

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

/// A verdict as an agent may see it, which quotes no untrusted text.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema), schema(as = Verdict))]
pub(crate) struct AgentVerdict {
    verdict: Outcome,
    /// Those that failed, the most severe first.
    invariants: Vec<String>,
    /// What to tell the model.
    explanation: String,
}

// The engine's own type is not stored, and knows nothing of OpenAPI.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Commit,
    Hold,
    Abort,
}

impl From<&Verdict> for AgentVerdict {
    fn from(verdict: &Verdict) -> Self {
        Self {
            verdict: match verdict.outcome() {
                crate::Outcome::Commit => Outcome::Commit,
                crate::Outcome::Hold => Outcome::Hold,
                crate::Outcome::Abort => Outcome::Abort,
            },
            invariants: verdict.violations().iter().map(|found| found.invariant().to_owned()).collect(),
            explanation: verdict.for_agent(),
        }
    }
}

impl Journal {
    /// The last that was given.
    pub(crate) fn lease(&self, id: &TransactionId) -> Result<Option<Lease>> {
        Ok(self
            .rows("SELECT lease FROM transactions WHERE id = ?", params![id], |row| row.json(0))?
            .pop()
            .flatten())
    }

    /// What [`Journal::put_agent_report`] has stored: the last verdict, and why it was aborted.
    pub(crate) fn agent_report(&self, id: &TransactionId) -> Result<(Option<AgentVerdict>, Option<String>)> {
        let query = "SELECT verdict, reason FROM transactions WHERE id = ?";
        Ok(self.rows(query, params![id], |row| Ok((row.json(0)?, row.get(1)?)))?.pop().unwrap_or_default())
    }

    pub(crate) fn put_lease(&self, id: &TransactionId, lease: &Lease) -> Result<()> {
        let update = "UPDATE transactions SET lease = ?, due = ? WHERE id = ?";
        let due = if lease.is_acknowledged { SystemTime::now() } else { lease.until };
        self.write(update, params![json!(lease).to_string(), due, id])
    }

    /// Stores what its agent may be told. What is not given stays as it was.
    pub(crate) fn put_agent_report(
        &self,
        id: &TransactionId,
        verdict: Option<AgentVerdict>,
        reason: Option<&str>,
    ) -> Result<()> {
        let update = "UPDATE transactions SET verdict = coalesce(?, verdict), reason = coalesce(?, reason) WHERE id = ?";
        self.write(update, params![verdict.map(|own| json!(own).to_string()), reason, id])
    }

    /// No instance looks at it again before then, unless it is asked to.
    pub(crate) fn postpone(&self, id: &TransactionId, until: SystemTime) -> Result<()> {
        self.write("UPDATE transactions SET due = ? WHERE id = ?", params![until, id])
    }
}
