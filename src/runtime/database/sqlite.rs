//! A task's connection to SQLite.
//!
//! SQLite cannot prepare a transaction. So a prepared one is one that is still open, with a row in it that names the
//! task. After a crash, that row says whether the commit happened.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Batch, ErrorCode, OpenFlags};
use serde_json::Value as Json;

use super::connection::{Access, Connection, Fault, MOST_BYTES, Output, Status, row};
use crate::digest::hex;
use crate::runtime::journal::statements::Drawn;
use crate::tools::sql::tokens::SCHEMA_PRAGMAS;

const MARKERS: &str = "tidegate_commits";
/// Only a deferred key can make a commit fail that no statement did.
const BROKEN_KEYS: &str = "SELECT count(*) FROM main.sqlite_schema s, pragma_foreign_key_check(s.name)
    WHERE s.type = 'table' AND s.sql LIKE '%deferred%'";
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) struct Sqlite {
    connection: rusqlite::Connection,
    task: String,
    timeout: Duration,
    /// As many as there were when the transaction began.
    broken_keys: i64,
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, NotADatabase, SystemIoFailure};
        match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | CannotOpen | DiskFull | SystemIoFailure | NotADatabase) => {
                Self::Unavailable(error.to_string())
            }
            Some(ErrorCode::OperationInterrupted) => Self::Unavailable("the statement timed out".to_owned()),
            _ => Self::Rejected(match error {
                rusqlite::Error::SqlInputError { msg, .. } => msg,
                other => other.to_string(),
            }),
        }
    }
}

impl Sqlite {
    pub(super) fn open(file: &Path, task: &str, timeout: Duration) -> Result<Self, Fault> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(file, flags)?;
        connection.busy_timeout(timeout)?;
        // Spilling would lock readers out until the commit, which must survive a loss of power.
        connection.execute_batch(
            "PRAGMA cache_spill = OFF; PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON",
        )?;
        Ok(Self { connection, task: task.to_owned(), timeout, broken_keys: 0 })
    }

    /// An error, or a trigger, can roll back the whole transaction.
    fn require_open(&self) -> Result<(), Fault> {
        match self.connection.is_autocommit() {
            true => Err(Fault::Interrupted("the database rolled the transaction back".to_owned())),
            false => Ok(()),
        }
    }

    fn statements(&self, sql: &str, writes: bool) -> Result<Output, Fault> {
        let (mut batch, mut output, mut size) = (Batch::new(&self.connection, sql), Output::default(), 0);
        while let Some(mut statement) = batch.next()? {
            if statement.parameter_count() > 0 {
                return Err(Fault::Rejected("it has a parameter; write the value in its place".to_owned()));
            } else if !writes && !statement.readonly() {
                return Err(Fault::Rejected("it would change the database".to_owned()));
            }
            let names = Vec::from_iter(statement.column_names().map(str::to_owned));
            let (before, mut found, mut rows) =
                (self.connection.total_changes(), statement.raw_query(), Vec::new());
            while let Some(found) = found.next()? {
                let cells =
                    (0..names.len()).map(|index| found.get_ref(index)).collect::<Result<Vec<_>, _>>()?;
                let sizes = names
                    .iter()
                    .zip(&cells)
                    .map(|(name, cell)| name.len() + cell.as_bytes().map_or(8, <[u8]>::len));
                size += sizes.sum::<usize>();
                if size > MOST_BYTES {
                    return Err(Fault::too_large());
                }
                rows.push(row(names.iter().map(String::as_str).zip(cells.into_iter().map(to_json))));
            }
            match names.is_empty() {
                // The count is that of the last statement that changed rows, which may be an earlier one.
                true if self.connection.total_changes() == before => output.add_count(0),
                true => output.add_count(self.connection.changes()),
                false => output.results.push(rows.into()),
            }
        }
        Ok(output)
    }

    fn count(&self, query: &str) -> Result<i64, Fault> {
        Ok(self.connection.query_row(query, [], |row| row.get(0))?)
    }
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<String, Fault> {
        self.connection.execute_batch(if access == Access::Read { "BEGIN" } else { "BEGIN IMMEDIATE" })?;
        if access == Access::Staged {
            self.broken_keys = self.count(BROKEN_KEYS)?;
        }
        Ok(self.task.clone())
    }

    fn run(&mut self, sql: &str, writes: bool, _: &[Drawn]) -> Result<Output, Fault> {
        if writes && sql.to_ascii_lowercase().contains(MARKERS) {
            return Err(Fault::Rejected(format!("the table {MARKERS} is the runtime's own")));
        }
        self.require_open()?;
        self.connection.execute_batch("SAVEPOINT call")?;
        let end = Instant::now() + self.timeout;
        self.connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || Instant::now() > end))?;
        self.connection.authorizer(Some(stays_inside))?;
        let output = self.statements(sql, writes);
        self.connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        self.connection.progress_handler(0, None::<fn() -> bool>)?;
        if !self.connection.is_autocommit() {
            let end = if output.is_ok() { "RELEASE call" } else { "ROLLBACK TO call; RELEASE call" };
            self.connection.execute_batch(end).map_err(|error| Fault::Interrupted(error.to_string()))?;
        }
        output
    }

    fn prepare(&mut self) -> Result<(), Fault> {
        self.require_open()?;
        if self.count(BROKEN_KEYS)? > self.broken_keys {
            return Err(Fault::Rejected("FOREIGN KEY constraint failed".to_owned()));
        }
        self.connection
            .execute_batch(&format!("CREATE TABLE IF NOT EXISTS main.{MARKERS} (task TEXT NOT NULL)"))?;
        self.connection.execute(&format!("INSERT INTO main.{MARKERS} VALUES (?)"), [&self.task])?;
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Fault> {
        Ok(self.connection.execute_batch("COMMIT")?)
    }

    fn status(&mut self, id: &str) -> Result<Status, Fault> {
        // Taking the lock waits for a commit that is under way.
        self.connection.execute_batch("BEGIN IMMEDIATE")?;
        let marked = format!("SELECT EXISTS (SELECT 1 FROM main.{MARKERS} WHERE task = ?)");
        let is_marked =
            self.count(&format!("SELECT count(*) FROM main.sqlite_schema WHERE name = '{MARKERS}'"))? > 0
                && self.connection.query_row(&marked, [id], |row| row.get(0))?;
        self.connection.execute_batch("ROLLBACK")?;
        Ok(if is_marked { Status::Committed } else { Status::RolledBack })
    }

    fn forget(&mut self) {
        let forget = || {
            // A row that stays does no harm, so this is not worth a long wait.
            self.connection.busy_timeout(Duration::from_millis(100))?;
            self.connection.execute_batch("BEGIN IMMEDIATE")?;
            self.connection.execute(&format!("DELETE FROM main.{MARKERS} WHERE task = ?"), [&self.task])?;
            if self.count(&format!("SELECT count(*) FROM main.{MARKERS}"))? == 0 {
                self.connection.execute_batch(&format!("DROP TABLE main.{MARKERS}"))?;
            }
            Ok::<_, Fault>(self.connection.execute_batch("COMMIT")?)
        };
        _ = forget();
    }
}

/// SQLite's own parser has the last word on whether a statement would leave the transaction.
fn stays_inside(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Transaction { .. }
        | AuthAction::Savepoint { .. }
        | AuthAction::Attach { .. }
        | AuthAction::Detach { .. }
        | AuthAction::Unknown { .. } => Authorization::Deny,
        // `ALTER TABLE` makes that check by itself.
        AuthAction::Pragma { pragma_name, pragma_value: Some(_) } => {
            let mut harmless = SCHEMA_PRAGMAS.iter().chain(&["quick_check"]);
            match harmless.any(|known| pragma_name.eq_ignore_ascii_case(known)) {
                true => Authorization::Allow,
                false => Authorization::Deny,
            }
        }
        _ => Authorization::Allow,
    }
}

fn to_json(cell: ValueRef<'_>) -> Json {
    match cell {
        ValueRef::Null => Json::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("\\x{}", hex(bytes)).into(),
    }
}
