//! What the journal keeps of a served transaction, whose agent and files are on another host.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "any store can settle what the service began"))]

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::repairs::Repairer;
use super::transactions::Entry;
use super::{Journal, params};
use crate::Verdict;
use crate::runtime::error::Result;
use crate::runtime::{Delivery, RuntimeError, State, TransactionId};

/// In the place of a workspace, with its owner's name. The labels of that agent's files are kept beneath it.
const WORKSPACE: &str = "served:";

impl Entry {
    /// The name of the token that began it, if it is served.
    pub(in crate::runtime) fn owner(&self) -> Option<&str> {
        str::from_utf8(self.workspace.as_os_str().as_bytes().strip_prefix(WORKSPACE.as_bytes())?).ok()
    }

    pub(in crate::runtime) fn is_served(&self) -> bool {
        self.owner().is_some()
    }

    /// What the labels of a served transaction's file are kept on.
    pub(in crate::runtime) fn remote_file(&self, name: &str) -> PathBuf {
        self.workspace.join(name.trim_start_matches('/'))
    }
}

pub(in crate::runtime) fn workspace_of(owner: &str) -> PathBuf {
    format!("{WORKSPACE}{owner}").into()
}

/// Each part is written only under the transaction's claim.
#[derive(Clone)]
pub(in crate::runtime) struct Served {
    pub terms: Terms,
    /// Counts the writes to its trace, so that an instance can tell whether what it remembers is current.
    pub version: i64,
    pub unanswered: Vec<Unanswered>,
    /// The last that was given.
    pub lease: Option<Lease>,
    pub told: Option<Told>,
    /// Why it was aborted, in words that its agent may see.
    pub reason: Option<String>,
}

/// What its client asked for at the start.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::runtime) struct Terms {
    /// The service makes the calls that it can, and not the client.
    pub dispatches: bool,
    pub refuses_calls: bool,
    pub repairer: Option<Repairer>,
    pub shows_secrets: bool,
    /// Its client takes back its changes to files, and its commands, after an abort.
    pub stages_files: bool,
}

/// A call that has passed, and whose result is still to come.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::runtime) struct Unanswered {
    /// Its number in the trace.
    pub call: usize,
    pub is_dispatched: bool,
}

/// One attempt at an effect, or at undoing it, which the client is to make.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::runtime) struct Lease {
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
pub(in crate::runtime) struct Told {
    pub verdict: String,
    pub invariants: Vec<String>,
    pub explanation: String,
}

impl From<&Verdict> for Told {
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
pub(in crate::runtime) struct Selection<'a> {
    pub owner: Option<&'a str>,
    pub state: Option<State>,
    /// Only those that wait for a person.
    pub is_waiting: bool,
    /// The place of the last that was listed.
    pub after: i64,
    pub most: i64,
}

impl Journal {
    pub(in crate::runtime) fn add_served(&self, entry: &Entry, terms: &Terms) -> Result<()> {
        self.write(
            "INSERT INTO served (txn, sequence, owner, terms) SELECT id, sequence, ?, ? FROM transactions WHERE id = ?",
            params![entry.owner(), json!(terms).to_string(), entry.id],
        )
    }

    pub(in crate::runtime) fn served(&self, id: &TransactionId) -> Result<Served> {
        let query = "SELECT terms, version, unanswered, lease, told, reason FROM served WHERE txn = ?";
        let mut found = self.rows(query, params![id], |row| {
            Ok(Served {
                terms: row.json(0)?,
                version: row.get(1)?,
                unanswered: row.json(2)?,
                lease: row.json(3)?,
                told: row.json(4)?,
                reason: row.get(5)?,
            })
        })?;
        found.pop().ok_or_else(|| RuntimeError::UnknownTransaction(id.clone()))
    }

    /// Whether its changes to files and its commands, which are no effects, outlast it.
    pub(in crate::runtime) fn has_lasting_changes(&self, entry: &Entry) -> Result<bool> {
        Ok(entry.state == State::Committed
            || entry.is_served() && !self.served(&entry.id)?.terms.stages_files)
    }

    /// Goes with each write to the trace, and gives the next version.
    pub(in crate::runtime) fn advance_served(&self, id: &TransactionId, served: &Served) -> Result<i64> {
        let update = "UPDATE served SET version = version + 1, unanswered = ? WHERE txn = ? AND version = ?";
        match self.run(update, params![json!(served.unanswered).to_string(), id, served.version])? {
            1 => Ok(served.version + 1),
            _ => Err(RuntimeError::InUse(id.clone())),
        }
    }

    pub(in crate::runtime) fn put_lease(&self, id: &TransactionId, lease: &Lease) -> Result<()> {
        let update = "UPDATE served SET lease = ?, due = ? WHERE txn = ?";
        let due = if lease.is_acknowledged { SystemTime::now() } else { lease.until };
        self.write(update, params![json!(lease).to_string(), due, id])
    }

    /// What is not given stays as it was.
    pub(in crate::runtime) fn tell(
        &self,
        id: &TransactionId,
        told: Option<Told>,
        reason: Option<&str>,
    ) -> Result<()> {
        let update = "UPDATE served SET told = coalesce(?, told), reason = coalesce(?, reason) WHERE txn = ?";
        self.write(update, params![told.map(|told| json!(told).to_string()), reason, id])
    }

    /// No instance looks at it again before then, unless it is asked to.
    pub(in crate::runtime) fn put_off(&self, id: &TransactionId, until: SystemTime) -> Result<()> {
        self.write("UPDATE served SET due = ? WHERE txn = ?", params![until, id])
    }

    /// Those that have expired, or are on their way and not put off. The longest due come first.
    pub(in crate::runtime) fn served_due(&self, most: i64) -> Result<Vec<TransactionId>> {
        self.rows(
            "SELECT id FROM transactions CROSS JOIN served WHERE txn = id AND state NOT IN ('committed', 'aborted')
             AND due <= ?1 AND (state NOT IN ('open', 'held') OR expires <= ?1) ORDER BY due LIMIT ?2",
            params![SystemTime::now(), most],
            |row| row.get(0),
        )
    }

    /// Served or not, each with its place in the journal.
    pub(in crate::runtime) fn selected(
        &self,
        selection: &Selection<'_>,
    ) -> Result<Vec<(i64, TransactionId)>> {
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
        let (rows, whose) = match owner {
            Some(_) => ("served s JOIN transactions ON id = txn", "owner = ?3"),
            None => ("transactions s", "?3 = ''"),
        };
        let mut conditions = String::new();
        if let Some(state) = state {
            conditions +=
                &format!("{} AND state = '{state}'", if state.is_settled() { "" } else { UNSETTLED });
        }
        conditions += if *is_waiting { WAITING } else { "" };
        self.rows(
            &format!("SELECT s.sequence, id FROM {rows} WHERE s.sequence > ?1 AND {whose}{conditions} ORDER BY 1 LIMIT ?2"),
            params![after, most, owner.unwrap_or_default()],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// How many transactions are in each state that is not settled.
    pub(in crate::runtime) fn count_unsettled(&self) -> Result<Vec<(State, i64)>> {
        let query = "SELECT state, count(*) FROM transactions WHERE state NOT IN ('committed', 'aborted') GROUP BY state";
        self.rows(query, &[], |row| Ok((row.word(0)?, row.get(1)?)))
    }
}
