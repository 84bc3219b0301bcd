//! The interface between the journal and its database, SQLite or PostgreSQL. Each query is written once, for both.

#[cfg(feature = "backup")]
pub(super) mod copy;
#[cfg(feature = "postgres")]
pub(super) mod postgres;
pub(super) mod sqlite;
mod values;

use crate::runtime::error::Result;
pub(super) use values::{Param, Params, Row, params};

/// Entry `n` takes the schema from version `n` to the next. Each database puts a few words in its own way.
const MIGRATIONS: [&str; 3] =
    [include_str!("../1-tables.sql"), include_str!("../2-modes.sql"), include_str!("../3-teams.sql")];

/// The migrations that a schema of this version lacks, each with the version that it makes.
fn migrations_after(version: i64) -> Result<impl Iterator<Item = (&'static str, i64)>, String> {
    let pending = usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..));
    let pending = pending.ok_or_else(|| {
        format!("it has version {version}, and this Tidegate reads up to {}; upgrade it", MIGRATIONS.len())
    })?;
    Ok(pending.iter().copied().zip(version + 1..))
}

pub(super) trait Database: Send + Sync {
    /// A new connection, to a schema that is up to date.
    fn connect(&self) -> Result<Box<dyn Connection>>;

    /// How many connections may be open at once.
    fn capacity(&self) -> usize {
        usize::MAX
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// All of its reads see one snapshot of the database.
    Read,
    Write,
    /// Its commit outlasts the process at once, and a loss of power only once a later write has been committed.
    UnsyncedWrite,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    Shared,
    Exclusive,
}

/// A connection that is lost stays lost, so whoever held a claim on it can write nothing more.
///
/// A database with one writer at a time, on one host, needs no locks or claims of its own.
pub(super) trait Connection: Send {
    /// Returns the number of rows that it changed.
    fn run(&mut self, statement: &str, values: Params<'_>) -> Result<usize>;

    fn rows(&mut self, query: &str, values: Params<'_>) -> Result<Vec<Row>>;

    /// Inside a transaction, it may go to the database with the next statement, which then reports its failure.
    fn write(&mut self, statement: &str, values: Params<'_>) -> Result<()> {
        self.run(statement, values).map(drop)
    }

    fn begin(&mut self, access: Access) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    fn roll_back(&mut self);

    /// Locks the name until the transaction ends. Later statements see what its last holder wrote.
    fn lock(&mut self, _name: &str, _sharing: Sharing) -> Result<()> {
        Ok(())
    }

    /// Locks the name against other hosts until it is released or the connection is lost. False if another has it.
    fn claim(&mut self, _name: &str) -> Result<bool> {
        Ok(true)
    }

    fn is_claimed(&mut self, _name: &str) -> Result<bool> {
        Ok(false)
    }

    fn release(&mut self, _name: &str) {}

    /// Leaves no copy of deleted rows, if the database has a way to.
    fn scrub(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the pool can lend it again.
    fn is_reusable(&mut self) -> bool;
}
