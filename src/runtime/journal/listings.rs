//! The lists that the service gives in pages, and its counts.

use std::time::SystemTime;

use super::params;
use crate::runtime::error::Result;
use crate::runtime::{AuditRecord, RequestError, State, Store, TransactionId};

/// This very text lets a query use the index of unsettled transactions.
pub(super) const UNSETTLED: &str = "state NOT IN ('committed', 'aborted')";
/// Some items and, if there are more, the `after` that gives the next page.
pub(crate) type Page<T> = (Vec<T>, Option<i64>);

/// `found` has each item's place in the journal, and one item more than the page takes if there is one.
pub(super) fn page<T>(mut found: Vec<(i64, T)>, most: u16) -> Page<T> {
    let beyond = found.split_off(found.len().min(most.into()));
    let next = beyond.first().and(found.last()).map(|(place, _)| *place);
    (found.into_iter().map(|(_, item)| item).collect(), next)
}

impl Store {
    /// The audit records of one transaction, or of all, oldest first.
    pub(crate) fn audit_page(
        &self,
        id: Option<&str>,
        after: Option<i64>,
        most: u16,
    ) -> Result<Page<AuditRecord>> {
        let whose = if id.is_some() { "txn = ?3" } else { "?3 = ''" };
        let clauses = format!("WHERE sequence > ?1 AND {whose} ORDER BY sequence LIMIT ?2");
        let values = params![after.unwrap_or(0), i64::from(most) + 1, id.unwrap_or_default()];
        let found = self.journal()?.select_audit(&clauses, values)?;
        let (stored, next) = page(found.into_iter().map(|own| (own.sequence, own)).collect(), most);
        let records = stored.iter().map(|own| own.record().ok_or(RequestError::DamagedRecord(own.sequence)));
        Ok((records.collect::<Result<_, _>>()?, next))
    }

    /// The clients' transactions that have expired, or are under way and due another attempt. The longest due come first.
    pub(crate) fn due(&self, most: i64) -> Result<Vec<TransactionId>> {
        let query = format!(
            "SELECT id FROM transactions WHERE {UNSETTLED} AND executor = 'client'
             AND due <= ?1 AND (state NOT IN ('open', 'held') OR expires <= ?1) ORDER BY due LIMIT ?2"
        );
        self.journal()?.rows(&query, params![SystemTime::now(), most], |row| row.get(0))
    }

    /// How many transactions are in each state that is not settled.
    pub(crate) fn count_unsettled(&self) -> Result<Vec<(State, i64)>> {
        let query = format!("SELECT state, count(*) FROM transactions WHERE {UNSETTLED} GROUP BY state");
        self.journal()?.rows(&query, &[], |row| Ok((row.word(0)?, row.get(1)?)))
    }
}
