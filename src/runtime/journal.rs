//! The durable record, in SQLite. Each step is written here before it is taken.

use std::fs::OpenOptions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rusqlite::{Connection, Params, TransactionBehavior, params};
use serde_json::{Value as Json, json};

use super::error::InJournal;
use super::outbox::Effect;
use super::{RuntimeError, TransactionId, digest};
use crate::Trace;
use crate::trace::{EventId, header_line};

/// Entry `n` takes the schema from version `n` to the next.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
/// "Tide", which tells a journal from any other database.
const APPLICATION: i64 = 0x5469_6465;

/// One decision or change of state. It holds no secret from the trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditRecord {
    /// When it was written.
    pub time: SystemTime,
    /// What happened: `open`, `refused`, `validated`, `promoted`, `sending`, `sent`, `failed`,
    /// `committed`, `held` or `aborted`.
    pub action: String,
    /// The verdict, the reason or the effect concerned.
    pub detail: Json,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The commit point: from here the task only goes forward.
    Validated,
    Promoted,
    Committed,
    Held,
    Aborted,
}

#[derive(Clone, Copy)]
pub(super) enum Delivery<'a> {
    Sending,
    Sent(&'a str),
    Failed(&'a str),
}

pub(super) struct Journal(Connection);

impl Journal {
    pub(super) fn open(home: &Path) -> Result<Self, RuntimeError> {
        // One process at a time sets the journal up: SQLite does not wait when it changes mode.
        let turn = std::fs::File::open(home).and_then(|folder| folder.lock().map(|()| folder));
        let _turn = turn.map_err(RuntimeError::io("lock", home))?;
        let path = home.join("journal.sqlite");
        // Made here so that it is private; SQLite gives its side files the same mode. Opening and
        // closing a file that exists would drop the locks that SQLite holds on it in this process.
        if !path.exists() {
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)
                .map_err(RuntimeError::io("create", &path))?;
        }
        let refuse = |reason: String| RuntimeError::Journal(format!("{}: {reason}", path.display()));
        let mut connection = Connection::open(&path).map_err(|error| refuse(error.to_string()))?;
        match migrate(&mut connection) {
            Ok(None) => Ok(Self(connection)),
            Ok(Some(reason)) => Err(refuse(reason)),
            Err(error) => Err(refuse(error.to_string())),
        }
    }

    pub(super) fn begin(
        &self,
        id: &TransactionId,
        workspace: &Path,
        policy: &str,
    ) -> Result<(), RuntimeError> {
        self.atomically(|| {
            self.run(
                "INSERT INTO transactions VALUES (?, ?, ?, 'open')",
                params![id.0, workspace.as_os_str().as_bytes(), policy],
            )?;
            self.note(id, "open", &json!({ "workspace": workspace.to_string_lossy(), "policy": policy }))
        })
    }

    pub(super) fn event(&self, id: &TransactionId, event: EventId, line: &str) -> Result<(), RuntimeError> {
        self.run("INSERT INTO events VALUES (?, ?, ?)", params![id.0, number(event), line])
    }

    pub(super) fn change(
        &self,
        id: &TransactionId,
        path: &str,
        digest: Option<&str>,
    ) -> Result<(), RuntimeError> {
        self.run("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", params![id.0, path, digest])
    }

    pub(super) fn hold(
        &self,
        id: &TransactionId,
        effect: &Effect,
        destinations: &[&str],
    ) -> Result<(), RuntimeError> {
        let payload = effect.request.arguments.to_string();
        self.run(
            "INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, 'held', NULL)",
            params![
                id.0,
                number(effect.event),
                effect.request.idempotency_key,
                effect.request.tool,
                json!(destinations).to_string(),
                payload,
                digest(payload.as_bytes())
            ],
        )
    }

    pub(super) fn deliver(
        &self,
        id: &TransactionId,
        effect: &Effect,
        delivery: Delivery<'_>,
    ) -> Result<(), RuntimeError> {
        let (state, result) = match delivery {
            Delivery::Sending => ("sending", None),
            Delivery::Sent(result) => ("sent", Some(result)),
            Delivery::Failed(reason) => ("failed", Some(reason)),
        };
        self.atomically(|| {
            self.run(
                "UPDATE outbox SET state = ?, result = ? WHERE txn = ? AND event = ?",
                params![state, result, id.0, number(effect.event)],
            )?;
            self.note(
                id,
                state,
                &json!({ "event": effect.event.number(), "key": effect.request.idempotency_key }),
            )
        })
    }

    pub(super) fn enter(&self, id: &TransactionId, state: State, detail: &Json) -> Result<(), RuntimeError> {
        let name = match state {
            State::Validated => "validated",
            State::Promoted => "promoted",
            State::Committed => "committed",
            State::Held => "held",
            State::Aborted => "aborted",
        };
        self.atomically(|| {
            self.run("UPDATE transactions SET state = ? WHERE id = ?", params![name, id.0])?;
            if matches!(state, State::Held | State::Aborted) {
                self.run("UPDATE outbox SET state = 'dropped' WHERE txn = ?", [&id.0])?;
            }
            self.note(id, name, detail)
        })
    }

    pub(super) fn note(&self, id: &TransactionId, action: &str, detail: &Json) -> Result<(), RuntimeError> {
        let values = params![id.0, Timestamp::now().to_string(), action, detail.to_string()];
        self.run("INSERT INTO audit (txn, time, action, detail) VALUES (?, ?, ?, ?)", values)
    }

    pub(super) fn audit(&self, id: &TransactionId) -> Result<Vec<AuditRecord>, RuntimeError> {
        let mut query = self
            .0
            .prepare("SELECT time, action, detail FROM audit WHERE txn = ? ORDER BY sequence")
            .in_journal()?;
        let rows = query.query_map([&id.0], |row| <(String, String, String)>::try_from(row)).in_journal()?;
        let record = |(time, action, detail): (String, String, String)| {
            Some(AuditRecord {
                time: time.parse::<Timestamp>().ok()?.try_into().ok()?,
                action,
                detail: serde_json::from_str(&detail).ok()?,
            })
        };
        let damaged = || RuntimeError::Journal(format!("an audit record of {id} is damaged"));
        let records =
            rows.map(|row| record(row.in_journal()?).ok_or_else(damaged)).collect::<Result<Vec<_>, _>>()?;
        if records.is_empty() { Err(RuntimeError::UnknownTransaction(id.clone())) } else { Ok(records) }
    }

    pub(super) fn trace(&self, id: &TransactionId) -> Result<Trace, RuntimeError> {
        self.audit(id)?;
        let mut query =
            self.0.prepare("SELECT line FROM events WHERE txn = ? ORDER BY number").in_journal()?;
        let lines = query.query_map([&id.0], |row| row.get(0)).in_journal()?;
        let lines = std::iter::once(Ok(header_line(&Trace::default())))
            .chain(lines)
            .collect::<Result<Vec<String>, _>>()
            .in_journal()?;
        Trace::parse(lines.join("\n").as_bytes())
            .map_err(|error| RuntimeError::Journal(format!("the trace of {id} is damaged: {error}")))
    }

    pub(super) fn atomically(
        &self,
        steps: impl FnOnce() -> Result<(), RuntimeError>,
    ) -> Result<(), RuntimeError> {
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate).in_journal()?;
        steps()?;
        transaction.commit().in_journal()
    }

    fn run(&self, statement: &str, values: impl Params) -> Result<(), RuntimeError> {
        self.0
            .prepare_cached(statement)
            .and_then(|mut statement| statement.execute(values))
            .map(drop)
            .in_journal()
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
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
    Ok(None)
}

fn number(event: EventId) -> i64 {
    i64::try_from(event.number()).unwrap_or(i64::MAX)
}
