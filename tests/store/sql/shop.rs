//! A real database with a few tables, and a runtime whose tools are bound to it.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use postgres::SimpleQueryMessage;
use serde_json::json;
use tempfile::TempDir;
use tidegate::{Answer, Policy, Request, Runtime, Store, Transaction};

use crate::server::{PASSWORD, Postgres, client};

const TABLES: &str = "
    CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0), changed text);
    CREATE TABLE orders (id SERIAL PRIMARY KEY, label text);
    CREATE TABLE items (order_id int REFERENCES orders ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED, label text);
    CREATE TABLE refunds (label text);
    INSERT INTO accounts (id, balance) VALUES (1, 100), (2, 100)";

pub const RULES: &str = r#"use tools "tools.yaml"
    invariant refunds_need_a_person { forbid c: call where c.changed_tables overlaps "refunds" and c.understood else hold }
    invariant no_drops { forbid c: call where c.statements overlaps "drop" and c.understood }"#;

pub type Send = fn(&Request) -> Result<String, String>;
pub type Task = Transaction<Send>;
pub const SEND: Send = |_| Ok("sent".to_owned());

pub struct Shop {
    pub folder: TempDir,
    /// As a spec has it.
    pub database: String,
    /// `None` for SQLite.
    pub url: Option<String>,
}

impl Shop {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("shop.db");
        Self { database: format!("sqlite: {file:?}"), folder, url: None }.filled()
    }

    pub fn postgres() -> Self {
        static SERVER: LazyLock<Postgres> = LazyLock::new(|| start("max_prepared_transactions = 20"));
        Self::on(&SERVER)
    }

    pub fn on(server: &Postgres) -> Self {
        let url = server.fresh_url().replace(&format!(":{PASSWORD}"), "");
        Self { folder: tempfile::tempdir().unwrap(), database: format!("postgres: {url:?}"), url: Some(url) }
            .filled()
    }

    fn filled(self) -> Self {
        std::fs::create_dir(self.folder.path().join("work")).unwrap();
        self.other().run(&if self.url.is_some() {
            TABLES.to_owned()
        } else {
            TABLES.replace("SERIAL", "INTEGER")
        });
        self
    }

    pub fn runtime(&self) -> Runtime {
        runtime(self.folder.path(), &self.database)
    }

    pub fn begin(&self) -> Task {
        self.begin_with(SEND)
    }

    pub fn begin_with(&self, send: Send) -> Task {
        self.runtime().begin(self.folder.path().join("work"), send).unwrap()
    }

    pub fn store(&self) -> Store {
        self.runtime().store().clone()
    }

    /// Someone else's connection.
    pub fn other(&self) -> Other {
        let Some(url) = &self.url else {
            let connection = rusqlite::Connection::open(self.folder.path().join("shop.db")).unwrap();
            connection.busy_timeout(Duration::from_secs(100)).unwrap();
            return Other::Sqlite(connection);
        };
        Other::Postgres(Box::new(client(url)))
    }

    pub fn balances(&self) -> Vec<String> {
        self.other().column("SELECT balance FROM accounts ORDER BY id")
    }

    /// Nothing of any task is left in the database, and the audit log holds.
    pub fn assert_tidy(&self) {
        let left = match self.url {
            Some(_) => {
                "SELECT relation::regclass FROM pg_locks l JOIN pg_class c ON c.oid = relation
                WHERE pid IS NULL AND mode <> 'SIReadLock' AND relnamespace = current_schema()::regnamespace"
            }
            None => "SELECT name FROM sqlite_schema WHERE name LIKE 'tidegate%'",
        };
        assert_eq!(self.other().column(left), [""; 0]);
        assert_eq!(self.store().verify_audit(None).unwrap().faults, [""; 0]);
    }
}

/// A server that needs no password, since a spec may hold none.
pub fn start(settings: &str) -> Postgres {
    let settings = format!("fsync = off\ndeadlock_timeout = 20ms\n{settings}");
    Postgres::start_with(
        &settings,
        &[("pg_hba.conf", "host all all 127.0.0.1/32 trust\nlocal all all trust")],
    )
}

pub fn specs(database: &str) -> String {
    format!(
        "query: {{ capability: data.read, args: {{ sql: {{ type: sql }} }}, database: {{ {database} }} }}
execute: {{ capability: data.write, args: {{ sql: {{ type: sql }} }}, database: {{ {database} }} }}
write_file: {{ capability: file.write, args: {{ path: target, text: content }} }}
charge: {{ capability: data.write, destination: [], release: pivot, idempotent: true }}
reserve: {{ capability: data.write, destination: [], idempotent: true, compensate: {{ tool: cancel }} }}
cancel: {{ capability: data.write, destination: [], idempotent: true }}"
    )
}

pub fn runtime(folder: &Path, database: &str) -> Runtime {
    let policy = Policy::from_sources([("policy.tide", RULES), ("tools.yaml", &specs(database))]);
    let store = Store::open(folder.join("home")).unwrap().with_retries(1, Duration::ZERO);
    Runtime::with_store(policy.unwrap_or_else(|error| panic!("{error}")), store)
}

pub fn execute(task: &mut Task, sql: &str) -> Answer {
    task.call("execute", json!({ "sql": sql })).unwrap()
}

/// The result of SQL that must succeed.
#[track_caller]
pub fn done(task: &mut Task, sql: &str) -> String {
    let tool = if sql.starts_with("SELECT") { "query" } else { "execute" };
    match task.call(tool, json!({ "sql": sql })).unwrap() {
        Answer::Done(text) => text,
        other => panic!("{sql}: {other:?}"),
    }
}

pub enum Other {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

impl Other {
    #[track_caller]
    pub fn run(&mut self, statements: &str) {
        self.try_run(statements).unwrap();
    }

    pub fn try_run(&mut self, statements: &str) -> Result<(), String> {
        match self {
            Self::Sqlite(connection) => {
                connection.execute_batch(statements).map_err(|error| error.to_string())
            }
            Self::Postgres(client) => client.batch_execute(statements).map_err(|error| format!("{error:?}")),
        }
    }

    pub fn column(&mut self, query: &str) -> Vec<String> {
        match self {
            Self::Sqlite(connection) => {
                let text = |row: &rusqlite::Row<'_>| {
                    row.get(0).or_else(|_| row.get(0).map(|own: i64| own.to_string()))
                };
                connection.prepare(query).unwrap().query_map([], text).unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(client) => {
                let first = |message| match message {
                    SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
                    _ => None,
                };
                client.simple_query(query).unwrap().into_iter().filter_map(first).collect()
            }
        }
    }
}
