//! What the repairs of a transaction took out, which is read from the audit log itself.

use serde::{Deserialize, Serialize};

use super::{Journal, params};
use crate::runtime::TransactionId;
use crate::runtime::error::Result;
use crate::trace::EventId;

/// The part of a `repaired` record that later steps go by.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Repair {
    pub dropped: Vec<usize>,
    pub withheld: Vec<usize>,
    /// The digest of the manifest that it left.
    pub manifest: Option<String>,
}

impl Repair {
    pub(crate) fn events(&self) -> impl Iterator<Item = EventId> {
        self.dropped.iter().chain(&self.withheld).filter_map(|number| number.checked_sub(1)).map(EventId)
    }
}

impl Journal {
    /// All of its repairs, as one.
    pub(crate) fn repair(&self, id: &TransactionId) -> Result<Repair> {
        let mut all = Repair::default();
        self.append_notes_with("repaired")?;
        let query = "SELECT detail FROM audit WHERE txn = ? AND action = 'repaired' ORDER BY sequence";
        for repair in self.rows(query, params![id], |row| row.json::<Repair>(0))? {
            all.dropped.extend(repair.dropped);
            all.withheld.extend(repair.withheld);
            all.manifest = repair.manifest;
        }
        all.dropped.sort_unstable();
        Ok(all)
    }

    /// Forgets the requests for approval, which validation makes again, and any answer about what is dropped.
    pub(crate) fn withdraw_requests(&self, id: &TransactionId, repair: &Repair) -> Result<()> {
        const DELETE: &str = "DELETE FROM approvals WHERE txn = ? AND NOT is_retried";
        self.lock_transaction(id)?;
        self.write(&format!("{DELETE} AND state = 'asked'"), params![id])?;
        repair
            .events()
            .try_for_each(|event| self.write(&format!("{DELETE} AND event = ?"), params![id, event]))
    }
}
