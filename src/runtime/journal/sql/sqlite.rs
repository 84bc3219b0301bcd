//! The journal as a SQLite file in the state folder.

use std::fs::OpenOptions;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;

use super::values::{Value, damaged};
use super::{Access, Connection, Database, Datum, MIGRATIONS, Params, Row, migrations_after};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::queue::{Permit, Queue};
use crate::runtime::journal::{continuity, in_turn};

pub(in crate::runtime) const FILE: &str = "journal.sqlite";
/// "Tide", which tells a journal from any other database.
const APPLICATION: i64 = 0x5469_6465;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(in crate::runtime::journal) struct Sqlite {
    home: PathBuf,
    /// SQLite's writers poll for their turn, with ever longer sleeps. Those of one process queue here instead.
    writers: Arc<Queue>,
}

impl Sqlite {
    pub(in crate::runtime::journal) fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), writers: Queue::new(1) }
    }

    fn set_up(&self) -> Result<rusqlite::Connection> {
        let path = self.home.join(FILE);
        // Checked before it is opened, which would discard a write-ahead log that is all that is left.
        if !path.metadata().is_ok_and(|found| found.len() > 0) {
            continuity::require_unused(&self.home)?;
        }
        // Made here so that it is private; SQLite gives its side files the same mode. Opening and
        // closing a file that exists would drop the locks that SQLite holds on it in this process.
        if !path.exists() {
            let made = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
            made.map_err(RuntimeError::io("create", &path))?;
        }
        let refuse = |reason: String| RuntimeError::Journal(format!("{}: {reason}", path.display()));
        let mut connection = rusqlite::Connection::open(&path).map_err(|error| refuse(error.to_string()))?;
        match migrate(&mut connection).map_err(|error| refuse(error.to_string()))? {
            Some(reason) => Err(refuse(reason)),
            None => Ok(connection),
        }
    }
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        // One process at a time sets the journal up: SQLite does not wait when it changes mode.
        let connection = in_turn(&self.home, || self.set_up())?;
        connection.set_prepared_statement_cache_capacity(128);
        let path = self.home.join(FILE);
        Ok(Box::new(Session {
            connection,
            inode: inode_of(&path),
            path,
            writers: self.writers.clone(),
            turn: None,
            has_failed: false,
        }))
    }
}

/// `None` if the file is gone or empty.
fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|found| found.len() > 0).map(|found| found.ino())
}

/// Brings the schema up to date, or says why it must be left alone.
fn migrate(connection: &mut rusqlite::Connection) -> rusqlite::Result<Option<String>> {
    connection.busy_timeout(LONGEST_WAIT)?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let version = pragma("user_version")?;
    if pragma("application_id")? != APPLICATION && pragma("schema_version")? != 0 {
        return Ok(Some("this database is not a Tidegate journal".to_owned()));
    }
    let pending = match migrations_after(version) {
        Ok(pending) => pending,
        Err(reason) => return Ok(Some(reason)),
    };
    for (migration, version) in pending {
        let transaction = connection.transaction()?;
        transaction.execute_batch(&migration.replace(" BOOLEAN", " INTEGER"))?;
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

struct Session {
    connection: rusqlite::Connection,
    path: PathBuf,
    /// That of the file that it opened. What is written to one that has been deleted or replaced is lost.
    inode: Option<u64>,
    writers: Arc<Queue>,
    /// Held through a transaction that writes.
    turn: Option<Permit>,
    has_failed: bool,
}

impl Session {
    fn wait_to_write(&self) -> Result<Permit> {
        self.writers.wait(LONGEST_WAIT).ok_or_else(|| RuntimeError::Journal("database is locked".to_owned()))
    }

    fn checked<T>(&mut self, result: rusqlite::Result<T>) -> Result<T> {
        self.has_failed |= result.is_err();
        result.map_err(|error| RuntimeError::Journal(error.to_string()))
    }

    fn execute(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let changed =
            self.connection.prepare_cached(statement).and_then(|mut found| found.execute(bound(values)));
        self.checked(changed)
    }
}

impl Connection for Session {
    fn run(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let _turn = self.turn.is_none().then(|| self.wait_to_write()).transpose()?;
        self.execute(statement, values)
    }

    fn rows(&mut self, query: &str, values: Params<'_>) -> Result<Vec<Row>> {
        let rows = self.connection.prepare_cached(query).and_then(|mut query| {
            query.query_map(bound(values), |row| Ok(copy(row)))?.collect::<rusqlite::Result<Result<_>>>()
        });
        self.checked(rows)?
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let turn = (access == Access::Write).then(|| self.wait_to_write()).transpose()?;
        self.execute(if turn.is_some() { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        self.turn = turn;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[]).map(|_| self.turn = None)
    }

    fn roll_back(&mut self) {
        if !self.connection.is_autocommit() {
            _ = self.execute("ROLLBACK", &[]);
        }
        self.turn = None;
    }

    fn scrub(&mut self) -> Result<()> {
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)", &[]).map(drop)
    }

    fn is_sound(&mut self) -> bool {
        // A later release may have migrated the file meanwhile.
        let version = self.rows("PRAGMA user_version", &[]).ok().and_then(|mut rows| rows.pop()?.get(0).ok());
        let is_in_place = inode_of(&self.path) == self.inode;
        is_in_place
            && !self.has_failed
            && self.connection.is_autocommit()
            && version == Some(MIGRATIONS.len())
    }
}

fn bound(values: Params<'_>) -> impl rusqlite::Params {
    params_from_iter(values.iter().map(|value| {
        let value = match value.value() {
            Value::Integer(number) => number.map(ValueRef::Integer),
            Value::Boolean(flag) => flag.map(|flag| ValueRef::Integer(flag.into())),
            Value::Text(text) => text.map(ValueRef::from),
            Value::Blob(bytes) => bytes.map(ValueRef::Blob),
        };
        value.unwrap_or(ValueRef::Null)
    }))
}

fn copy(row: &rusqlite::Row<'_>) -> Result<Row> {
    let datum = |column| match row.get_ref(column).map_err(|error| damaged(column, error))? {
        ValueRef::Null => Ok(Datum::Null),
        ValueRef::Integer(number) => Ok(Datum::Integer(number)),
        ValueRef::Blob(bytes) => Ok(Datum::Blob(bytes.to_vec())),
        text => {
            text.as_str().map(|text| Datum::Text(text.to_owned())).map_err(|error| damaged(column, error))
        }
    };
    (0..row.as_ref().column_count()).map(datum).collect::<Result<_>>().map(Row)
}
