//! A schema of the shared server, as the bench's database.

use std::path::{Path, PathBuf};

use crate::bench::*;
use crate::server::{Postgres, client, put_key};

pub struct Database {
    home: PathBuf,
    url: String,
}

impl Database {
    pub const REFUSE_EVENTS: &str = "
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'disk full'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON events EXECUTE FUNCTION refuse()";
    pub const UPGRADE: &str = "UPDATE tidegate SET version = 1000";

    pub fn new(home: &Path) -> Self {
        put_key(home);
        Self { home: home.to_owned(), url: Postgres::shared().fresh_url() }
    }

    pub fn open(&self) -> Result<Store, RuntimeError> {
        Store::connect(&self.url, &self.home)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Each way in which all of it can be lost.
    pub const LOSSES: &[fn(&mut Self)] = &[
        |database| database.url = Postgres::shared().fresh_url(),
        |database| database.execute("DELETE FROM audit; DELETE FROM labels"),
    ];

    pub fn execute(&self, statements: &str) {
        client(&self.url).batch_execute(statements).unwrap();
    }

    pub fn column(&self, query: &str) -> Vec<String> {
        client(&self.url).query(query, &[]).unwrap().iter().map(|row| row.get(0)).collect()
    }
}

/// Ends every connection to the store at this [`Postgres::fresh_url`], as a failure of the network would.
pub fn cut(url: &str) {
    let statement = "SELECT pg_terminate_backend(pid, 100000) FROM pg_stat_activity
        WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
    client(url).batch_execute(statement).unwrap();
}

/// A connection that has only just been cut may be tried once more.
pub fn reconnected(store: &Store) -> &Store {
    assert!((0..50).any(|_| store.audit(None).is_ok()));
    store
}

/// Another state folder on the bench's database.
pub fn other_host(bench: &Bench) -> Store {
    put_key(&bench.path("../other"));
    Store::connect(bench.database.url(), bench.path("../other")).unwrap()
}

#[test]
fn a_state_folder_that_has_used_one_kind_of_store_starts_no_other() {
    let bench = Bench::new(CAP);
    commits(bench.begin());
    assert!(matches!(Store::open(bench.path("../home")), Err(RuntimeError::JournalLost { .. })));

    let home = bench.path("../on-sqlite");
    commits(Runtime::open(policy(CAP), &home).unwrap().begin(bench.path(""), bench.host.clone()).unwrap());
    let empty = Postgres::shared().fresh_url();
    assert!(matches!(Store::connect(&empty, &home), Err(RuntimeError::JournalLost { .. })));
}
