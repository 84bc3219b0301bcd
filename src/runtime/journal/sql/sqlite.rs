//! The journal as a SQLite file in the state folder.

use std::fs::OpenOptions;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::params_from_iter;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use super::values::Value;
use super::{Access, Connection, Database, MIGRATIONS, Params, Row, migrations_after};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::semaphore::{Permit, Semaphore};
use crate::runtime::journal::{continuity, in_turn};

pub(crate) const FILE: &str = "journal.sqlite";
/// "Tide", which tells a journal from any other database.
const APPLICATION: i64 = 0x5469_6465;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Sqlite {
    home: PathBuf,
    /// SQLite's writers poll for their turn, with ever longer sleeps. Those of one process queue here instead.
    writers: Arc<Semaphore>,
}

impl Sqlite {
    pub(crate) fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), writers: Semaphore::new(1) }
    }

    fn set_up(&self) -> Result<rusqlite::Connection> {
        let path = self.home.join(FILE);
        // Checked before it is opened, which would discard a write-ahead log that is all that is left.
        if inode_of(&path).is_none() {
            continuity::require_unused(&self.home)?;
        }
        // Made here so that it is private; SQLite gives its side files the same mode. Opening and
        // closing a file that exists would drop the locks that SQLite holds on it in this process.
        if !path.exists() {
            let made = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
            made.map_err(RuntimeError::io("create", &path))?;
        }
        open(&path).map_err(|reason| RuntimeError::Journal(format!("{}: {reason}", path.display())))
    }
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        // One process at a time sets the journal up: SQLite does not wait when it changes mode.
        let connection = in_turn(&self.home, || self.set_up())?;
        let (path, writers) = (self.home.join(FILE), self.writers.clone());
        Ok(Box::new(Session {
            connection,
            inode: inode_of(&path),
            path,
            writers,
            permit: None,
            has_failed: false,
        }))
    }
}

/// `None` if the file is gone or empty.
fn inode_of(path: &Path) -> Option<u64> {
    path.metadata().ok().filter(|found| found.len() > 0).map(|found| found.ino())
}

/// Opens the file and brings its schema up to date. Another program's database is left alone.
fn open(path: &Path) -> Result<rusqlite::Connection, Box<dyn std::error::Error>> {
    let mut connection = rusqlite::Connection::open(path)?;
    connection.busy_timeout(LONGEST_WAIT)?;
    connection.set_prepared_statement_cache_capacity(128);
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    if pragma("application_id")? != APPLICATION && pragma("schema_version")? != 0 {
        return Err("this database is not a Tidegate journal".into());
    }
    for (migration, version) in migrations_after(pragma("user_version")?)? {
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
    Ok(connection)
}

struct Session {
    connection: rusqlite::Connection,
    path: PathBuf,
    /// That of the file that it opened. What is written to one that has been deleted or replaced is lost.
    inode: Option<u64>,
    writers: Arc<Semaphore>,
    /// Held through a transaction that writes.
    permit: Option<Permit>,
    has_failed: bool,
}

impl Session {
    fn wait_to_write(&self) -> Result<Permit> {
        self.writers
            .acquire(LONGEST_WAIT)
            .ok_or_else(|| RuntimeError::Journal("database is locked".to_owned()))
    }

    fn checked<T>(&mut self, result: rusqlite::Result<T>) -> Result<T> {
        self.has_failed |= result.is_err();
        result.map_err(|error| RuntimeError::Journal(error.to_string()))
    }

    fn execute(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let changed = self
            .connection
            .prepare_cached(statement)
            .and_then(|mut found| found.execute(params_from_iter(values)));
        self.checked(changed)
    }
}

impl Connection for Session {
    fn run(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let _permit = self.permit.is_none().then(|| self.wait_to_write()).transpose()?;
        self.execute(statement, values)
    }

    fn rows(&mut self, query: &str, values: Params<'_>) -> Result<Vec<Row>> {
        let copy = |row: &rusqlite::Row<'_>| (0..row.as_ref().column_count()).map(|at| row.get(at)).collect();
        let rows = self.connection.prepare_cached(query).and_then(|mut query| {
            query.query_map(params_from_iter(values), copy)?.map(|row| row.map(Row)).collect()
        });
        self.checked(rows)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        let permit = (access == Access::Write).then(|| self.wait_to_write()).transpose()?;
        self.execute(if permit.is_some() { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        self.permit = permit;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[]).map(|_| self.permit = None)
    }

    fn roll_back(&mut self) {
        if !self.connection.is_autocommit() {
            _ = self.execute("ROLLBACK", &[]);
        }
        self.permit = None;
    }

    fn scrub(&mut self) -> Result<()> {
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)", &[]).map(drop)
    }

    fn is_reusable(&mut self) -> bool {
        // A later release may have migrated the file meanwhile.
        let version = self.rows("PRAGMA user_version", &[]).ok().and_then(|mut rows| rows.pop()?.get(0).ok());
        let is_in_place = inode_of(&self.path) == self.inode;
        is_in_place
            && !self.has_failed
            && self.connection.is_autocommit()
            && version == Some(MIGRATIONS.len())
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(parameter),
            Self::Boolean(flag) => flag.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Blob(bytes) => bytes.to_sql(parameter),
        }
    }
}

impl FromSql for Value {
    fn column_result(column: ValueRef<'_>) -> FromSqlResult<Self> {
        match column {
            ValueRef::Integer(number) => Ok(Self::Integer(Some(number))),
            ValueRef::Blob(bytes) => Ok(Self::Blob(Some(bytes.to_vec()))),
            text_or_null => FromSql::column_result(text_or_null).map(Self::Text),
        }
    }
}
