//! What a task needs of a database, whichever it is.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::runtime::journal::statements::Drawn;

/// A larger result would fill the model's context and the journal.
pub(super) const MOST_BYTES: usize = 1 << 20;

/// One connection, for one task. Dropping it rolls back all that is neither committed nor prepared.
pub(super) trait Connection: Send {
    /// Begins a transaction, and gives the id by which [`Self::status`] knows it.
    fn begin(&mut self, access: Access) -> Result<String, Fault>;

    /// Runs all of a call's statements, or none. If `drawn` has values for defaults, it uses those.
    fn run(&mut self, sql: &str, writes: bool, drawn: &[Drawn]) -> Result<Output, Fault>;

    /// Makes sure that the transaction can commit.
    fn prepare(&mut self) -> Result<(), Fault>;

    /// Commits the task's prepared transaction, or else the open one.
    fn commit(&mut self) -> Result<(), Fault>;

    /// What became of a transaction that was about to be prepared.
    fn status(&mut self, id: &str) -> Result<Status, Fault>;

    /// Rolls back the task's prepared transaction, if that outlives its connection.
    fn roll_back(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    /// Removes what it kept to show that the task has committed.
    fn forget(&mut self) {}
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Access {
    Read,
    /// It is to be prepared and then committed.
    Staged,
    /// It is to be committed at once.
    Immediate,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Status {
    Prepared,
    Committed,
    RolledBack,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Fault {
    /// The database refused the statement, and would again.
    #[error("{0}")]
    Rejected(String),
    /// The transaction was lost, and a new one may fare better.
    #[error("{0}")]
    Interrupted(String),
    /// It cannot be reached or locked just now, or is not set up as it must be.
    #[error("{0}")]
    Unavailable(String),
    /// The call with this number no longer gives the result that it gave.
    #[error("someone else has changed the rows that #{0} used")]
    Stale(usize),
}

impl Fault {
    pub(super) fn too_large() -> Self {
        Self::Rejected("the result is larger than 1 MiB; select fewer columns, or add a LIMIT".to_owned())
    }
}

/// What a call's statements gave.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Output {
    /// For each statement, a list of rows or a count of those that it changed.
    pub results: Vec<Json>,
    pub drawn: Vec<Drawn>,
}

impl Output {
    pub(super) fn add_count(&mut self, count: u64) {
        self.results.push(json!({ "rows_affected": count }));
    }

    pub(super) fn text(&self) -> String {
        if let [only] = &self.results[..] { only.to_string() } else { json!(self.results).to_string() }
    }
}

/// Columns that share a name, as in a join, are told apart by a number.
pub(super) fn row<'n>(cells: impl IntoIterator<Item = (&'n str, Json)>) -> Json {
    let mut row = Map::new();
    for (name, value) in cells {
        let names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        let free = { names }.find(|name| !row.contains_key(name));
        row.insert(free.unwrap_or_default(), value);
    }
    row.into()
}
