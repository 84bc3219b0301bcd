//! One task's work on one database: running its statements, replaying them, and committing them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::comparison::{clock_columns, essence};
use super::connection::{Access, Connection, Fault, Output, Status};
use super::location::connect;
use super::sessions::{self, Session};
use crate::Policy;
use crate::runtime::journal::statements::Statement;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::call_at;
use crate::tools::call::given;
use crate::tools::sql::binding::Binding;
use crate::tools::sql::tokens::Dialect;
use crate::trace::{Event, EventId, Status as CallStatus};

/// How often a step is tried if the database keeps ending its transaction.
const ATTEMPTS: usize = 8;
/// How long SQLite stays locked for a task that has passed, while the effects that come before its commit are sent.
const COMMIT_WINDOW: Duration = Duration::from_secs(60);

/// A call's SQL, and the journal's record of it.
type Logged = (String, Statement);

pub(crate) struct Work<'a> {
    entry: &'a Entry,
    binding: &'a Binding,
    pub name: String,
    /// The calls that ran and still stand, in order.
    log: Vec<Logged>,
}

/// Where a task that has passed stands with a database.
#[derive(PartialEq)]
pub(crate) enum Recovery {
    Committed,
    Prepared,
    /// Its prepared transaction has been rolled back, as SQLite's is when its process dies.
    Lost,
}

impl<'a> Work<'a> {
    pub(crate) fn new(entry: &'a Entry, binding: &'a Binding, name: String) -> Self {
        Self { entry, binding, name, log: Vec::new() }
    }

    /// One for each database in `statements`. `None` if one of those is not in the trace.
    pub(crate) fn all(
        entry: &'a Entry,
        policy: &'a Policy,
        events: &[Event],
        statements: Vec<Statement>,
    ) -> Option<Vec<Self>> {
        let mut all = BTreeMap::new();
        for statement in statements {
            let (call, arguments) = call_at(events, statement.event)?;
            let tool = policy.0.tools.get(&call.tool)?;
            let (binding, name) = (tool.database.as_ref()?, &statement.database);
            let sql = given(tool.sql_arguments().next()?, Some(arguments))?.as_str()?.to_owned();
            let work = all.entry(name.clone()).or_insert_with(|| Self::new(entry, binding, name.clone()));
            if statement.writes {
                work.binding = binding;
            }
            // A repair may have dropped it.
            work.log.extend((call.status == CallStatus::Made).then_some((sql, statement)));
        }
        Some(all.into_values().collect())
    }

    pub(crate) fn writes(&self) -> bool {
        self.log.iter().any(|(_, statement)| statement.writes)
    }

    /// The id of the transaction that was about to be prepared, if it has come to that.
    pub(crate) fn prepared_as(&self) -> Option<&str> {
        self.log.iter().find_map(|(_, statement)| statement.prepared_as.as_deref())
    }

    /// Runs a call in the task's transaction, and gives its result and the record of it. `binding` is that of its tool.
    /// Unless `keeps_locks`, the transaction is given up at once.
    pub(crate) fn run(
        mut self,
        binding: &'a Binding,
        call: Logged,
        keeps_locks: bool,
    ) -> Result<(String, Statement), Fault> {
        if call.1.writes {
            self.binding = binding;
        }
        self.log.push(call.clone());
        let ((sql, statement), mut needed) = (call, self.needed());
        needed.retain(|(_, own)| own.event != statement.event);
        let (output, began) = retrying(|| {
            let mut session = self.session(&needed, true)?;
            let output = session.connection.run(&sql, statement.writes, &[]);
            session.calls.extend(output.is_ok().then_some((statement.event, statement.writes)));
            let (began, has_written) = (session.began, session.calls.values().any(|writes| *writes));
            if keeps_locks && has_written && matches!(output, Ok(_) | Err(Fault::Rejected(_))) {
                sessions::keep(&self.entry.id, &self.name, session);
            }
            Ok((output?, began))
        })?;
        let ignored = if self.writes() { clock_columns(&output, began) } else { BTreeSet::new() };
        let (digest, text) = (self.digest(&output, &ignored), output.text());
        Ok((text, Statement { digest, ignored, drawn: output.drawn, ..statement }))
    }

    /// For a task that commits each call.
    pub(crate) fn run_and_commit(&self, sql: &str, writes: bool) -> Result<String, Fault> {
        let (mut connection, output) = retrying(|| {
            let mut connection = self.connect()?;
            connection.begin(if writes { Access::Immediate } else { Access::Read })?;
            connection.run(sql, writes, &[]).map(|output| (connection, output))
        })?;
        match writes.then(|| connection.commit()) {
            Some(Err(Fault::Interrupted(reason) | Fault::Unavailable(reason))) => Err(Fault::Unavailable(
                format!("{reason}. It may have been committed all the same, so look before repeating it"),
            )),
            Some(Err(fault)) => Err(fault),
            _ => Ok(output.text()),
        }
    }

    /// Readies its transaction to commit, and gives its id. `record` is given that first, so that a crash leaves none
    /// that the journal does not know. Unless `is_checked`, a replay may give other results.
    pub(crate) fn prepare(
        &self,
        is_checked: bool,
        record: impl Fn(&str) -> Result<(), Fault>,
    ) -> Result<String, Fault> {
        let (needed, mut is_retry) = (self.needed(), false);
        retrying(|| {
            if std::mem::replace(&mut is_retry, true) {
                self.roll_back()?;
            }
            let mut session = self.session(&needed, is_checked)?;
            record(&session.id)?;
            session.connection.prepare()?;
            (session.is_prepared, session.deadline) = (true, Instant::now() + COMMIT_WINDOW);
            let id = session.id.clone();
            sessions::keep(&self.entry.id, &self.name, session);
            Ok(id)
        })
    }

    /// `id` is the last that [`Self::prepare`] recorded.
    pub(crate) fn recover(&self, id: &str) -> Result<Recovery, Fault> {
        if let Some(session) = self.prepared_session(id) {
            sessions::keep(&self.entry.id, &self.name, session);
            return Ok(Recovery::Prepared);
        }
        Ok(match retrying(|| self.connect()?.status(id))? {
            Status::Committed => Recovery::Committed,
            Status::Prepared => Recovery::Prepared,
            Status::RolledBack => Recovery::Lost,
        })
    }

    /// Commits what is prepared, unless that has been done. False if it is lost.
    pub(crate) fn commit(&self, id: &str) -> Result<bool, Fault> {
        retrying(|| {
            let mut session = self.prepared_session(id);
            let mut fresh;
            let (connection, status) = match &mut session {
                Some(session) => (&mut session.connection, Status::Prepared),
                None => {
                    fresh = self.connect()?;
                    let status = fresh.status(id)?;
                    (&mut fresh, status)
                }
            };
            if status == Status::Prepared {
                connection.commit()?;
            }
            session.into_iter().for_each(|own| {
                sessions::keep(&self.entry.id, &self.name, Session { is_prepared: false, ..own })
            });
            Ok(status != Status::RolledBack)
        })
    }

    /// Only once the journal no longer needs to ask whether it has committed.
    pub(crate) fn forget(&self) {
        let kept = sessions::take(&self.entry.id, &self.name).map(|session| session.connection);
        kept.or_else(|| self.connect().ok()).iter_mut().for_each(|connection| connection.forget());
    }

    pub(crate) fn roll_back(&self) -> Result<(), Fault> {
        drop(sessions::take(&self.entry.id, &self.name));
        match self.outlives_its_connection() {
            true => retrying(|| self.connect()?.roll_back()),
            false => Ok(()),
        }
    }

    /// Whether the database can really prepare a transaction.
    pub(crate) fn outlives_its_connection(&self) -> bool {
        self.binding.dialect != Dialect::Sqlite
    }

    fn prepared_session(&self, id: &str) -> Option<Session> {
        sessions::take(&self.entry.id, &self.name).filter(|session| session.is_prepared && session.id == id)
    }

    /// What a replay runs: each write, and each read of a table that the task changes. A read that was repeated before
    /// anything was written is left out, since the agent has had newer rows.
    fn needed(&self) -> Vec<&Logged> {
        let changed = BTreeSet::from_iter(self.log.iter().flat_map(|(_, statement)| &statement.changed));
        let (mut later, mut needed) = (BTreeSet::new(), Vec::new());
        for logged @ (sql, statement) in self.log.iter().rev() {
            if statement.writes {
                later.clear();
            }
            let reads_changed = statement.read.iter().any(|table| changed.contains(table));
            let matters = || reads_changed && !is_explain(sql) || asks_for_last_id(sql);
            needed.extend((statement.writes || matters() && later.insert(sql)).then_some(logged));
        }
        needed.reverse();
        needed
    }

    /// A transaction in which those calls have run, and no other write: the open one if it is that, or else a new one.
    fn session(&self, needed: &[&Logged], is_checked: bool) -> Result<Session, Fault> {
        let events = BTreeSet::from_iter(needed.iter().map(|(_, statement)| statement.event));
        let is_current = |session: &Session| {
            let is_wanted = |(event, writes): (&EventId, &bool)| !writes || events.contains(event);
            !session.is_prepared
                && events.iter().all(|event| session.calls.contains_key(event))
                && session.calls.iter().all(is_wanted)
        };
        if let Some(session) = sessions::take(&self.entry.id, &self.name).filter(is_current) {
            return Ok(session);
        }
        let mut connection = self.connect()?;
        let id = connection.begin(if self.writes() { Access::Staged } else { Access::Read })?;
        let (began, deadline) = (Timestamp::now(), Instant::now() + self.binding.max_lock);
        let mut calls = BTreeMap::new();
        for (sql, statement) in needed.iter().filter(|(_, own)| own.writes || is_checked && self.writes()) {
            match connection.run(sql, statement.writes, &statement.drawn) {
                Ok(output) if !is_checked || self.digest(&output, &statement.ignored) == statement.digest => {
                }
                Err(fault @ (Fault::Interrupted(_) | Fault::Unavailable(_))) => return Err(fault),
                Err(fault) if !is_checked => return Err(fault),
                _ => return Err(Fault::Stale(statement.event.number())),
            }
            calls.insert(statement.event, statement.writes);
        }
        Ok(Session { connection, id, calls, began, deadline, is_prepared: false })
    }

    fn connect(&self) -> Result<Box<dyn Connection>, Fault> {
        connect(self.binding, &self.name, &self.entry.id)
    }

    fn digest(&self, output: &Output, ignored: &BTreeSet<String>) -> String {
        self.entry.digest(&essence(output, ignored))
    }
}

/// A plan's costs and times differ from one run to the next.
fn is_explain(sql: &str) -> bool {
    !sql.trim_end().trim_end_matches(';').contains(';')
        && sql.trim_start().get(..7).is_some_and(|word| word.eq_ignore_ascii_case("explain"))
}

/// Such a query names no table, but later statements build on its answer.
fn asks_for_last_id(sql: &str) -> bool {
    ["last_insert_rowid", "currval", "lastval"].iter().any(|name| sql.to_ascii_lowercase().contains(name))
}

fn retrying<T>(mut step: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    for _ in 1..ATTEMPTS {
        match step() {
            Err(Fault::Interrupted(_)) => {}
            outcome => return outcome,
        }
    }
    step()
}
