//! The SQL that unsettled tasks have run on their tools' databases. Its text is in their traces.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Journal, params};
use crate::runtime::TransactionId;
use crate::runtime::error::Result;
use crate::trace::EventId;

/// One call's SQL, as a replay needs it.
#[derive(Clone)]
pub(crate) struct Statement {
    pub event: EventId,
    /// The database's name.
    pub database: String,
    /// The database's id for the transaction, from just before that is prepared.
    pub prepared_as: Option<String>,
    pub writes: bool,
    /// The names of tables.
    pub read: Vec<String>,
    pub changed: Vec<String>,
    /// Of its result, without the `ignored` columns.
    pub digest: String,
    pub ignored: BTreeSet<String>,
    pub drawn: Vec<Drawn>,
}

/// The values that one column of an `INSERT` took from its default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Drawn {
    /// Its place among the call's statements.
    pub statement: usize,
    pub column: String,
    /// A literal for each row.
    pub values: Vec<String>,
}

impl Journal {
    pub(crate) fn add_statement(&self, id: &TransactionId, statement: &Statement) -> Result<()> {
        let Statement { event, database, writes, read, changed, digest, ignored, drawn, .. } = statement;
        let outcome = json!([read, changed, digest, ignored, drawn]).to_string();
        self.write(
            "INSERT INTO statements (txn, event, source, writes, outcome) VALUES (?, ?, ?, ?, ?)",
            params![id, event, database, writes, outcome],
        )
    }

    /// In the order in which they ran.
    pub(crate) fn statements(&self, id: &TransactionId) -> Result<Vec<Statement>> {
        let query =
            "SELECT event, source, prepared_as, writes, outcome FROM statements WHERE txn = ? ORDER BY event";
        self.rows(query, params![id], |row| {
            let (read, changed, digest, ignored, drawn) = row.json(4)?;
            let (event, database, prepared_as, writes) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Statement { event, database, prepared_as, writes, read, changed, digest, ignored, drawn })
        })
    }

    pub(crate) fn set_prepared(
        &self,
        id: &TransactionId,
        database: &str,
        prepared_as: Option<&str>,
    ) -> Result<()> {
        let update = "UPDATE statements SET prepared_as = ? WHERE txn = ? AND source = ?";
        self.atomically(|| self.write(update, params![prepared_as, id, database]))
    }

    /// Tells a person that the task's statements were committed on rows that had changed.
    pub(crate) fn note_overwriting(&self, id: &TransactionId, event: usize, remark: &str) -> Result<()> {
        self.atomically(|| {
            self.write("UPDATE transactions SET remark = ? WHERE id = ?", params![remark, id])?;
            self.note(Some(id), "overwrote", &json!({ "event": event }))
        })
    }

    pub(crate) fn forget_statements(&self, id: &TransactionId) -> Result<()> {
        self.atomically(|| self.write("DELETE FROM statements WHERE txn = ?", params![id]))
    }
}
