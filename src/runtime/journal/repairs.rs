//! What the host allows of repairs, and what each took out. Both are read from the audit log itself.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Journal, params};
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId};
use crate::trace::EventId;

/// Who applies a remedy, when a host has asked for its stopped tasks to be repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::runtime) enum Repairer {
    Runtime,
    Person,
}

/// The part of a `repaired` record that later steps go by.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::runtime) struct Repair {
    pub dropped: Vec<usize>,
    pub withheld: Vec<usize>,
    /// The digest of the manifest that it left.
    pub manifest: Option<String>,
}

impl Repair {
    pub(in crate::runtime) fn events(&self) -> impl Iterator<Item = EventId> {
        self.dropped.iter().chain(&self.withheld).filter_map(|number| number.checked_sub(1)).map(EventId)
    }
}

#[derive(Deserialize)]
struct Allowance {
    by: Repairer,
}

impl Journal {
    pub(in crate::runtime) fn allow_repair(&self, id: &TransactionId, by: Repairer) -> Result<()> {
        self.note(Some(id), "repairable", &json!({ "by": by }))
    }

    pub(in crate::runtime) fn repairer(&self, id: &TransactionId) -> Result<Option<Repairer>> {
        Ok(self.details::<Allowance>(id, "repairable")?.pop().map(|allowance| allowance.by))
    }

    /// All of its repairs, as one.
    pub(in crate::runtime) fn repair(&self, id: &TransactionId) -> Result<Repair> {
        let mut all = Repair::default();
        for repair in self.details::<Repair>(id, "repaired")? {
            all.dropped.extend(repair.dropped);
            all.withheld.extend(repair.withheld);
            all.manifest = repair.manifest;
        }
        all.dropped.sort_unstable();
        Ok(all)
    }

    /// Forgets the requests for approval, which validation makes again, and any answer about what is dropped.
    pub(in crate::runtime) fn withdraw_requests(&self, id: &TransactionId, repair: &Repair) -> Result<()> {
        const DELETE: &str = "DELETE FROM approvals WHERE txn = ? AND NOT is_retried";
        self.lock_transaction(id)?;
        self.write(&format!("{DELETE} AND state = 'asked'"), params![id])?;
        repair
            .events()
            .try_for_each(|event| self.write(&format!("{DELETE} AND event = ?"), params![id, event]))
    }

    fn details<T: serde::de::DeserializeOwned>(&self, id: &TransactionId, action: &str) -> Result<Vec<T>> {
        self.append_notes_with(action)?;
        let query = "SELECT detail FROM audit WHERE txn = ? AND action = ? ORDER BY sequence";
        let details: Option<Vec<T>> =
            self.rows(query, params![id, action], |row| row.json(0))?.into_iter().collect();
        details.ok_or_else(|| RuntimeError::Journal(format!("a `{action}` record of {id} is damaged")))
    }
}
