//! The lists that the service gives in pages, and its counts.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::params;
use crate::runtime::approvers::{DEFAULT_GROUP, is_member};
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
    /// The audit records of one transaction, or of all, oldest first. Those that are outside `scope` are left out, so a
    /// page may be short. One that concerns no transaction belongs to the default group.
    pub(crate) fn audit_page(
        &self,
        id: Option<&str>,
        scope: Option<&[String]>,
        after: Option<i64>,
        most: u16,
    ) -> Result<Page<AuditRecord>> {
        let whose = if id.is_some() { "txn = ?3" } else { "?3 = ''" };
        let clauses = format!("WHERE sequence > ?1 AND {whose} ORDER BY sequence LIMIT ?2");
        let values = params![after.unwrap_or(0), i64::from(most) + 1, id.unwrap_or_default()];
        let found = self.journal()?.select_audit(&clauses, values)?;
        let (stored, next) = page(found.into_iter().map(|own| (own.sequence, own)).collect(), most);
        let records = stored.iter().map(|own| own.record().ok_or(RequestError::DamagedRecord(own.sequence)));
        Ok((self.within_scope(records.collect::<Result<_, _>>()?, scope)?, next))
    }

    /// Those of the records that an approver with this scope may read.
    pub(crate) fn within_scope(
        &self,
        mut records: Vec<AuditRecord>,
        scope: Option<&[String]>,
    ) -> Result<Vec<AuditRecord>> {
        let Some(groups) = scope else { return Ok(records) };
        let mut visible = BTreeSet::from_iter(is_member(groups, DEFAULT_GROUP).then_some(None));
        for id in BTreeSet::from_iter(records.iter().filter_map(|record| record.transaction.as_ref())) {
            visible.extend(self.is_visible(id, scope)?.then(|| Some(id.clone())));
        }
        records.retain(|record| visible.contains(&record.transaction));
        Ok(records)
    }

    /// The number of the audit log's last record.
    pub(crate) fn last_sequence(&self) -> Result<i64> {
        let last =
            self.journal()?.rows("SELECT coalesce(max(sequence), 0) FROM audit", &[], |row| row.get(0));
        Ok(last?.pop().unwrap_or_default())
    }

    /// Follows the audit log. Gives up to `most` readable records beyond the place `after` whose action is in `actions`,
    /// a list in SQL, and the place to go on from.
    pub(crate) fn follow_log(&self, after: i64, actions: &str, most: u16) -> Result<(Vec<AuditRecord>, i64)> {
        let end = self.last_sequence()?;
        let clauses = format!(
            "WHERE sequence > ? AND sequence <= ? AND action IN ({actions}) ORDER BY sequence LIMIT ?"
        );
        let found = self.journal()?.select_audit(&clauses, params![after, end, i64::from(most)])?;
        let last =
            found.last().filter(|_| found.len() == usize::from(most)).map_or(end, |last| last.sequence);
        Ok((found.iter().filter_map(|stored| stored.record()).collect(), last))
    }

    /// How many of the agent's transactions are not settled.
    pub(crate) fn count_unsettled_of(&self, agent: &str) -> Result<u64> {
        let query = format!("SELECT count(*) FROM transactions WHERE {UNSETTLED} AND owner = ?");
        Ok(self.journal()?.rows(&query, params![agent], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// The bytes of the agent's traces. Each transaction counts for `overhead` more.
    pub(crate) fn bytes_stored_by(&self, agent: &str, overhead: u64) -> Result<u64> {
        let query = "SELECT (SELECT count(*) FROM transactions WHERE owner = ?1) * ?2 + coalesce(sum(octet_length(line)), 0)
            FROM transactions t JOIN events ON txn = t.id WHERE owner = ?1";
        Ok(self.journal()?.rows(query, params![agent, overhead], |row| row.get(0))?.pop().unwrap_or_default())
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
