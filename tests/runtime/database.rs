//! SQLite, as the bench's database. `tests/store` runs these tests on PostgreSQL too.

use std::path::{Path, PathBuf};

use crate::bench::*;

pub struct Database(PathBuf);

impl Database {
    pub const REFUSE_EVENTS: &str =
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    pub const UPGRADE: &str = "PRAGMA user_version = 1000";

    pub fn new(home: &Path) -> Self {
        Self(home.to_owned())
    }

    pub fn open(&self) -> Result<Store, RuntimeError> {
        Store::open(&self.0)
    }

    /// The value of `TIDEGATE_STORE`.
    pub fn url(&self) -> &str {
        ""
    }

    /// Each way in which all of it can be lost.
    pub const LOSSES: &[fn(&mut Self)] = &[
        |database| std::fs::remove_file(database.0.join("journal.sqlite")).unwrap(),
        |database| std::fs::write(database.0.join("journal.sqlite"), "").unwrap(),
        |database| database.execute("DELETE FROM audit; DELETE FROM labels"),
    ];

    pub fn execute(&self, statements: &str) {
        self.connect().execute_batch(statements).unwrap();
    }

    pub fn column(&self, query: &str) -> Vec<String> {
        self.connect()
            .prepare(query)
            .unwrap()
            .query_map([], |row| row.get(0))
            .unwrap()
            .map(Result::unwrap)
            .collect()
    }

    fn connect(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.0.join("journal.sqlite")).unwrap()
    }
}

#[test]
fn a_store_that_is_open_notices_a_migration() {
    let bench = Bench::new(CAP);
    bench.tamper(Database::UPGRADE);
    assert!(bench.store().transactions().unwrap_err().to_string().contains("version 1000"));
}

#[test]
fn a_store_that_is_open_notices_that_its_journal_is_gone() {
    let bench = Bench::new(CAP);
    commits(bench.begin());
    std::fs::remove_file(bench.path("../home/journal.sqlite")).unwrap();
    assert!(matches!(bench.store().transactions(), Err(RuntimeError::JournalLost { .. })));
}
