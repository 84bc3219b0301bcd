//! Takes back an approval that has not been used, and cancels a task that another process has open.

use std::time::SystemTime;

use serde_json::json;

use super::approvals::Approval;
use super::{Journal, params};
use crate::runtime::error::Result;
use crate::runtime::{RuntimeError, TransactionId, random};

impl Journal {
    /// Has the request wait again, and forgets any answer that was remembered from it.
    pub(crate) fn withdraw_approval(&self, request: &Approval, person: &str) -> Result<()> {
        let Approval { txn, event, digest, .. } = request;
        for update in
            ["approvals SET state = 'asked', expires = NULL", "answers SET person = NULL, given = NULL"]
        {
            self.write(&format!("UPDATE {update} WHERE txn = ? AND event = ?"), params![txn, event])?;
        }
        self.note(
            Some(txn),
            "withdrawn",
            &json!({ "event": event.number(), "digest": digest, "person": person }),
        )
    }

    /// Changes the version of an open transaction, so that its process can journal no further step, and so take none.
    /// It also expires, in case it is resumed. Fails with `InUse` if it is not open, or is a client's.
    pub(crate) fn cancel(&self, id: &TransactionId, reason: &str, person: &str) -> Result<()> {
        self.atomically(|| {
            self.lock_transaction(id)?;
            let update = "UPDATE transactions SET version = ?, expires = ?
                WHERE id = ? AND state = 'open' AND executor <> 'client'";
            if self.run(update, params![i64::from_le_bytes(random()?), SystemTime::now(), id])? != 1 {
                return Err(RuntimeError::InUse(id.clone()));
            }
            self.note(Some(id), "cancelled", &json!({ "reason": reason, "person": person }))
        })
    }

    pub(super) fn require_not_cancelled(&self, id: &TransactionId) -> Result<()> {
        let Some(stored) = self.select_audit("WHERE txn = ? AND action = 'cancelled'", params![id])?.pop()
        else {
            return Ok(());
        };
        let reason = stored.record().and_then(|record| Some(record.detail["reason"].as_str()?.to_owned()));
        Err(RuntimeError::Aborted(reason.unwrap_or_default()))
    }
}
