//! The durable record. Each step is written here before it is taken.
//!
//! Each query has one text, which every database that [`sql`] supports must understand.

#[cfg(feature = "serve")]
pub(super) mod access;
pub(super) mod answers;
pub(super) mod approvals;
pub(super) mod audit;
#[cfg(feature = "serve")]
pub(super) mod candidate;
pub(super) mod claim;
pub(super) mod clients;
mod closing;
mod continuity;
pub(super) mod conversations;
#[cfg(feature = "serve")]
mod current_policy;
#[cfg(feature = "serve")]
pub(super) mod filter;
mod hosts;
#[cfg(feature = "serve")]
pub(super) mod idempotency;
pub(super) mod labels;
#[cfg(feature = "serve")]
pub(super) mod listings;
pub(super) mod outbox;
pub(super) mod past;
pub(super) mod policies;
mod pool;
mod recall;
pub(super) mod repairs;
mod semaphore;
#[cfg(feature = "postgres")]
mod shared;
mod sql;
pub(super) mod statements;
#[cfg(feature = "serve")]
pub(super) mod stops;
pub(super) mod transactions;
#[cfg(feature = "backup")]
pub(super) mod transfer;
mod undos;
pub(super) mod verdicts;
pub(super) mod votes;
#[cfg(feature = "serve")]
pub(super) mod webhooks;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use super::RuntimeError;
use super::error::Result;
use pool::{Lease, Pool};
#[cfg(feature = "postgres")]
pub(super) use sql::postgres::{address::Address, driver};
pub(super) use sql::sqlite::FILE;
use sql::{Access, Connection, Params, Row, Sharing, params};

/// What the journals of one store share.
pub(super) struct Source {
    pool: Arc<Pool>,
    chain: audit::Chain,
    policies: policies::Compiled,
    /// Where this host keeps what its transactions stage.
    folder: PathBuf,
    /// This one, if several share the journal.
    host: Option<hosts::Host>,
}

impl Source {
    pub(super) fn sqlite(home: &Path) -> Result<Arc<Self>> {
        continuity::require_restored(home)?;
        let pool = Pool::new(sql::sqlite::Sqlite::new(home));
        let is_new = continuity::is_new(&pool.lend()?, home)?;
        let chain = in_turn(home, || audit::Chain::open(home, is_new))?;
        Ok(Arc::new(Self {
            pool,
            chain,
            policies: policies::Compiled::default(),
            folder: home.to_owned(),
            host: None,
        }))
    }

    /// How many journals can be in use at once.
    #[cfg(feature = "serve")]
    pub(super) fn capacity(&self) -> usize {
        self.pool.capacity()
    }

    pub(super) fn journal(self: &Arc<Self>) -> Result<Journal> {
        Ok(Journal {
            lease: Arc::new(self.pool.lend()?),
            source: self.clone(),
            access: Arc::default(),
            notes: Arc::default(),
        })
    }
}

/// One connection to the record, which its clones share. If that is lost, so are its claims, and all that follows fails.
#[derive(Clone)]
pub(crate) struct Journal {
    source: Arc<Source>,
    lease: Arc<Lease>,
    /// That of the database transaction that is under way.
    access: Arc<Mutex<Option<Access>>>,
    notes: Arc<Mutex<audit::Notes>>,
}

/// Rolls back what was not committed, on a panic too.
struct UnderWay<'a>(&'a Journal);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        *locked(&self.0.access) = None;
        *locked(&self.0.notes) = audit::Notes::default();
        _ = self.0.lease.with(|database| {
            database.roll_back();
            Ok(())
        });
    }
}

impl Journal {
    /// All of the steps are recorded, or none. Inside another, it is part of that one.
    ///
    /// On PostgreSQL others run beside it, so steps that write by what they have read first take a
    /// [`lock`](Self::lock). Reading or writing a transaction's entry or approvals locks that transaction.
    pub(super) fn atomically<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        self.write_as(Access::Write, steps)
    }

    /// As [`atomically`](Self::atomically), but a loss of power may undo it until the next such write has returned.
    /// So nothing may change or be told on the strength of it.
    pub(super) fn atomically_unsynced<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        self.write_as(Access::UnsyncedWrite, steps)
    }

    fn write_as<T>(&self, access: Access, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        if locked(&self.access).is_some() {
            return steps();
        }
        let _under_way = self.start(access)?;
        let result = steps()?;
        self.append_notes()?;
        self.lease.with(|database| database.commit())?;
        // A head that outlasted its record would pass for a sign that the log had been cut.
        if access == Access::Write {
            self.publish_head();
        }
        Ok(result)
    }

    /// Reads from one version of the journal, without keeping writers waiting.
    pub(super) fn consistently<T>(&self, reads: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_outermost = locked(&self.access).is_none();
        let _under_way = is_outermost.then(|| self.start(Access::Read)).transpose()?;
        reads()
    }

    fn start(&self, access: Access) -> Result<UnderWay<'_>> {
        self.lease.with(|database| database.begin(access))?;
        *locked(&self.access) = Some(access);
        Ok(UnderWay(self))
    }

    /// Inside [`atomically`](Self::atomically), waits for whoever else has locked this name, and keeps it
    /// to the end.
    pub(super) fn lock(&self, kind: &str, name: &str) -> Result<()> {
        self.lock_as(kind, name, Sharing::Exclusive)
    }

    fn lock_as(&self, kind: &str, name: &str, sharing: Sharing) -> Result<()> {
        if locked(&self.access).is_none_or(|access| access == Access::Read) {
            return Ok(());
        }
        self.lease.with(|database| database.lock(&format!("{kind} {name}"), sharing))
    }

    /// Returns the number of rows that it changed.
    fn run(&self, statement: &str, values: Params<'_>) -> Result<usize> {
        self.lease.with(|database| database.run(statement, values))
    }

    /// As [`run`](Self::run), but inside [`atomically`](Self::atomically) it need not wait for the database. Outside,
    /// it may share a commit with other threads' writes.
    fn write(&self, statement: &str, values: Params<'_>) -> Result<()> {
        self.atomically(|| self.lease.with(|database| database.write(statement, values)))
    }

    fn rows<T>(
        &self,
        query: &str,
        values: Params<'_>,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.lease.with(|database| database.rows(query, values))?.into_iter().map(|row| read(&row)).collect()
    }

    /// Leaves no copy of deleted rows, if the database has a way to.
    pub(super) fn scrub(&self) -> Result<()> {
        self.lease.with(|database| Connection::scrub(database))
    }
}

/// One process at a time does this in the folder.
fn in_turn<T>(folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let turn = File::open(folder).and_then(|file| file.lock().map(|()| file));
    let turn = turn.map_err(RuntimeError::io("lock", folder))?;
    let result = work();
    // Closing would not do: a child that another thread is starting shares the lock.
    _ = turn.unlock();
    result
}

/// No change under these locks can be left half made by a panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}
