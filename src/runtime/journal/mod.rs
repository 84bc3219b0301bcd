//! The durable record, in SQLite. Each step is written here before it is taken.

pub(super) mod approvals;
pub(super) mod audit;
mod conversations;
pub(super) mod labels;
pub(super) mod outbox;
pub(super) mod repairs;
pub(super) mod transactions;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::types::Type;
use rusqlite::{Connection, Params, Row, TransactionBehavior};
use serde::de::DeserializeOwned;

use super::RuntimeError;
use super::error::Result;
use crate::trace::EventId;

/// Entry `n` takes the schema from version `n` to the next.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
/// "Tide", which tells a journal from any other database.
const APPLICATION: i64 = 0x5469_6465;

pub(super) struct Journal {
    connection: Connection,
    chain: audit::Chain,
}

impl Journal {
    pub(super) fn open(home: &Path) -> Result<Self> {
        // One process at a time sets the journal up: SQLite does not wait when it changes mode.
        let turn = File::open(home).and_then(|folder| folder.lock().map(|()| folder));
        let turn = turn.map_err(RuntimeError::io("lock", home))?;
        let journal = Self::set_up(home);
        // Closing would not do: a child that another thread is starting shares the lock.
        _ = turn.unlock();
        journal
    }

    fn set_up(home: &Path) -> Result<Self> {
        let path = home.join("journal.sqlite");
        // Made here so that it is private; SQLite gives its side files the same mode. Opening and
        // closing a file that exists would drop the locks that SQLite holds on it in this process.
        if !path.exists() {
            let made = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
            made.map_err(RuntimeError::io("create", &path))?;
        }
        let refuse = |reason: String| RuntimeError::Journal(format!("{}: {reason}", path.display()));
        let mut connection = Connection::open(&path).map_err(|error| refuse(error.to_string()))?;
        if let Some(reason) = migrate(&mut connection).map_err(|error| refuse(error.to_string()))? {
            return Err(refuse(reason));
        }
        let has_records = connection.query_one("SELECT EXISTS (SELECT 1 FROM audit)", [], |row| row.get(0));
        Ok(Self { chain: audit::Chain::open(home, has_records.map_err(failure)?)?, connection })
    }

    /// All of the steps are recorded, or none. Inside another, it is part of that one.
    pub(super) fn atomically<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return steps();
        }
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
                .map_err(failure)?;
        self.chain.forget();
        let result = steps()?;
        transaction.commit().map_err(failure)?;
        self.chain.publish();
        Ok(result)
    }

    /// Reads from one version of the journal, without keeping writers waiting.
    pub(super) fn consistently<T>(&self, reads: impl FnOnce() -> Result<T>) -> Result<T> {
        let _version = self.connection.unchecked_transaction().map_err(failure)?;
        reads()
    }

    /// Returns the number of rows that it changed.
    fn run(&self, statement: &str, values: impl Params) -> Result<usize> {
        self.connection
            .prepare_cached(statement)
            .and_then(|mut statement| statement.execute(values))
            .map_err(failure)
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut query = self.connection.prepare_cached(query).map_err(failure)?;
        query.query_map(values, read).and_then(Iterator::collect).map_err(failure)
    }

    /// Leaves no copy of deleted rows in the write-ahead log.
    pub(super) fn scrub(&self) -> Result<()> {
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop)
    }
}

/// Brings the schema up to date, or says why it must be left alone.
fn migrate(connection: &mut Connection) -> rusqlite::Result<Option<String>> {
    connection.busy_timeout(Duration::from_secs(30))?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let version = pragma("user_version")?;
    if pragma("application_id")? != APPLICATION && pragma("schema_version")? != 0 {
        return Ok(Some("this database is not a Tidegate journal".to_owned()));
    }
    let Some(pending) = usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..)) else {
        return Ok(Some(format!(
            "it has version {version}, and this Tidegate reads up to {}; upgrade it",
            MIGRATIONS.len()
        )));
    };
    for (migration, version) in pending.iter().zip(version + 1..) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
    )?;
    Ok(None)
}

/// Keeps SQLite's types out of the public interface.
fn failure(error: rusqlite::Error) -> RuntimeError {
    RuntimeError::Journal(error.to_string())
}

fn decoded<T>(column: usize, result: serde_json::Result<T>) -> rusqlite::Result<T> {
    result.map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

/// A column of JSON.
fn json_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    decoded(column, serde_json::from_str(row.get::<_, Option<String>>(column)?.as_deref().unwrap_or("null")))
}

/// A column that holds the name of a variant.
fn word_at<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    decoded(column, serde_json::from_value(row.get::<_, Option<String>>(column)?.into()))
}

fn event_at(row: &Row<'_>, column: usize) -> rusqlite::Result<EventId> {
    Ok(EventId(usize::try_from(row.get::<_, i64>(column)?).unwrap_or_default().saturating_sub(1)))
}

fn time_at(row: &Row<'_>, column: usize) -> rusqlite::Result<Option<SystemTime>> {
    let milliseconds = row.get::<_, Option<i64>>(column)?;
    Ok(milliseconds.map(|count| UNIX_EPOCH + Duration::from_millis(count.try_into().unwrap_or_default())))
}

fn number(event: EventId) -> i64 {
    i64::try_from(event.number()).unwrap_or(i64::MAX)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}
