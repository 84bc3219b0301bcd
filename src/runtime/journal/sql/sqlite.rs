//! The journal as a SQLite file in the state folder.
//!
//! Threads that write at the same time share a commit, and so a sync: a *group commit*. The first to write leads the
//! group. Once its own steps are done, it goes to the back of the queue of writers. Each thread ahead of it then
//! takes its steps in a savepoint of the leader's transaction, and waits. The leader commits when its turn comes again.
//! So no write returns, and no reader sees it, before it is durable.

use std::fs::OpenOptions;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rusqlite::params_from_iter;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use super::values::Value;
use super::{Access, Connection, Database, MIGRATIONS, Params, Row, migrations_after};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::semaphore::{Permit, Semaphore};
use crate::runtime::journal::{continuity, in_turn, locked};

pub(crate) const FILE: &str = "journal.sqlite";
/// "Tide", which tells a journal from any other database.
const APPLICATION: i64 = 0x5469_6465;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Sqlite {
    home: PathBuf,
    /// SQLite's writers poll for their turn, with ever longer sleeps. Those of one process queue here instead.
    writers: Arc<Semaphore>,
    open_group: Arc<Mutex<Option<Arc<Group>>>>,
}

/// The writes that share a commit.
struct Group {
    /// The leader's, which has the transaction open.
    connection: Arc<Mutex<rusqlite::Connection>>,
    inode: Option<u64>,
    committed: OnceLock<Result<(), String>>,
}

impl Group {
    fn commit(&self) {
        let connection = locked(&self.connection);
        let committed = connection.prepare_cached("COMMIT").and_then(|mut commit| commit.execute([]));
        if !connection.is_autocommit() {
            _ = connection.execute_batch("ROLLBACK");
        }
        _ = self.committed.set(committed.map(drop).map_err(|error| error.to_string()));
    }
}

impl Sqlite {
    pub(crate) fn new(home: &Path) -> Self {
        Self { home: home.to_owned(), writers: Semaphore::new(1), open_group: Arc::default() }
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
        let path = self.home.join(FILE);
        Ok(Box::new(Session {
            connection: Arc::new(Mutex::new(connection)),
            inode: inode_of(&path),
            path,
            writers: self.writers.clone(),
            open_group: self.open_group.clone(),
            permit: None,
            joined: None,
            syncs: true,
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
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY",
    )?;
    Ok(connection)
}

struct Session {
    connection: Arc<Mutex<rusqlite::Connection>>,
    path: PathBuf,
    /// That of the file that it opened. What is written to one that has been deleted or replaced is lost.
    inode: Option<u64>,
    writers: Arc<Semaphore>,
    /// The one whose leader waits in the queue of writers, if any. Only the holder of the permit changes it.
    open_group: Arc<Mutex<Option<Arc<Group>>>>,
    /// Held through a transaction that writes.
    permit: Option<Permit>,
    /// The group in whose transaction it is taking its steps, unless that is its own.
    joined: Option<Arc<Group>>,
    /// Whether its connection is set to sync each commit.
    syncs: bool,
    has_failed: bool,
}

impl Session {
    fn with<T>(&mut self, work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>) -> Result<T> {
        let connection = locked(self.joined.as_ref().map_or(&self.connection, |group| &group.connection));
        // SQLite rolls back by itself after some errors. A later statement would then be committed alone.
        let result = match self.permit.is_some() && connection.is_autocommit() {
            true => Err("an error has rolled this write back".to_owned()),
            false => work(&connection).map_err(|error| error.to_string()),
        };
        self.has_failed |= result.is_err();
        result.map_err(RuntimeError::Journal)
    }

    fn execute(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        self.with(|connection| connection.prepare_cached(statement)?.execute(params_from_iter(values)))
    }

    fn wait_to_write(&self) -> Result<Permit> {
        self.writers
            .acquire(LONGEST_WAIT)
            .ok_or_else(|| RuntimeError::Journal("database is locked".to_owned()))
    }

    /// Readies its own connection for a write. Only with the permit.
    fn write_alone(&mut self, syncs: bool) -> Result<()> {
        locked(&self.open_group).take().inspect(|group| group.commit());
        if self.syncs != syncs {
            let level = if syncs { "FULL" } else { "NORMAL" };
            self.with(|connection| connection.pragma_update(None, "synchronous", level))?;
            self.syncs = syncs;
        }
        Ok(())
    }

    /// Lets the writers that are waiting add to its transaction, and then commits that.
    fn lead(&mut self) -> Arc<Group> {
        let (connection, committed) = (self.connection.clone(), OnceLock::new());
        let group = Arc::new(Group { connection, inode: self.inode, committed });
        if self.syncs {
            *locked(&self.open_group) = Some(group.clone());
            self.permit = self.permit.take().map(Permit::requeue);
        }
        // A write that could not join it may have committed it.
        if group.committed.get().is_none() {
            *locked(&self.open_group) = None;
            group.commit();
        }
        group
    }
}

impl Connection for Session {
    fn run(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let permit = self.permit.is_none().then(|| self.wait_to_write()).transpose()?;
        permit.iter().try_for_each(|_| self.write_alone(true))?;
        self.execute(statement, values)
    }

    fn rows(&mut self, query: &str, values: Params<'_>) -> Result<Vec<Row>> {
        let copy = |row: &rusqlite::Row<'_>| (0..row.as_ref().column_count()).map(|at| row.get(at)).collect();
        self.with(|connection| {
            let mut query = connection.prepare_cached(query)?;
            query.query_map(params_from_iter(values), copy)?.map(|row| row.map(Row)).collect()
        })
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        if access == Access::Read {
            return self.execute("BEGIN", &[]).map(drop);
        }
        let permit = self.wait_to_write()?;
        self.joined = locked(&self.open_group).clone().filter(|group| group.inode == self.inode);
        if self.joined.is_none() {
            self.write_alone(access == Access::Write)?;
            return self.execute("BEGIN IMMEDIATE", &[]).map(|_| self.permit = Some(permit));
        }
        self.permit = Some(permit);
        self.execute("SAVEPOINT member", &[])
            .map(drop)
            .inspect_err(|_| (self.joined, self.permit) = (None, None))
    }

    fn commit(&mut self) -> Result<()> {
        let group = match self.joined.clone() {
            Some(group) => self.execute("RELEASE member", &[]).map(|_| group)?,
            None => self.lead(),
        };
        (self.joined, self.permit) = (None, None);
        let committed = group.committed.wait().clone();
        self.has_failed |= committed.is_err();
        committed.map_err(RuntimeError::Journal)
    }

    fn roll_back(&mut self) {
        // If its own steps cannot be taken back, those of its whole group must be.
        let is_done = match self.joined {
            Some(_) => self.with(|shared| shared.execute_batch("ROLLBACK TO member; RELEASE member")).is_ok(),
            None => locked(&self.connection).is_autocommit(),
        };
        if !is_done {
            _ = self.execute("ROLLBACK", &[]);
        }
        (self.joined, self.permit) = (None, None);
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
            && locked(&self.connection).is_autocommit()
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

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const TABLES: [&str; 2] = [
        "CREATE TABLE parents (id INTEGER PRIMARY KEY)",
        "CREATE TABLE children (parent REFERENCES parents DEFERRABLE INITIALLY DEFERRED)",
    ];

    /// Runs the writes as one group, with the first as its leader. Gives whether each succeeded, and the rows that
    /// are left.
    fn in_one_group(writes: &[&[&str]]) -> (Vec<bool>, Vec<i64>) {
        let home = tempfile::tempdir().unwrap();
        let database = Sqlite::new(home.path());
        let parents = || {
            let rows = database.connect().unwrap().rows("SELECT id FROM parents", &[]).unwrap();
            Vec::from_iter(rows.iter().map(|row| row.get::<i64>(0).unwrap()))
        };
        let finish = |mut session: Box<dyn Connection>, statements: &[&str]| {
            let written = statements.iter().try_for_each(|statement| session.write(statement, &[]));
            assert!(parents().is_empty(), "a write was seen before its group had committed");
            written.and_then(|()| session.commit()).inspect_err(|_| session.roll_back()).is_ok()
        };
        let mut leader = database.connect().unwrap();
        TABLES.iter().for_each(|table| leader.write(table, &[]).unwrap());
        leader.begin(Access::Write).unwrap();
        let succeeded = thread::scope(|scope| {
            let members = Vec::from_iter(writes[1..].iter().zip(1..).map(|(statements, queued)| {
                let mut session = database.connect().unwrap();
                let member =
                    scope.spawn(move || session.begin(Access::Write).is_ok() && finish(session, statements));
                while database.writers.waiting() < queued {
                    thread::yield_now();
                }
                member
            }));
            let led = finish(leader, writes[0]);
            [led].into_iter().chain(members.into_iter().map(|member| member.join().unwrap())).collect()
        });
        (succeeded, parents())
    }

    #[test]
    fn a_member_that_fails_takes_back_only_its_own_steps() {
        let [one, two, three] = [1, 2, 3].map(|id| format!("INSERT INTO parents VALUES ({id})"));
        assert_eq!(in_one_group(&[&[&one], &[&two, &one], &[&three]]), (vec![true, false, true], vec![1, 3]));
    }

    #[test]
    fn if_the_group_is_not_committed_no_member_succeeds() {
        let [one, two] = [1, 2].map(|id| format!("INSERT INTO parents VALUES ({id})"));
        // The first fails at the commit, and the second rolls back the whole transaction as a full disk may.
        for fault in ["INSERT INTO children VALUES (9)", "INSERT OR ROLLBACK INTO parents VALUES (1)"] {
            assert_eq!(in_one_group(&[&[&one], &[fault], &[&two]]), (vec![false; 3], vec![]));
        }
    }
}
