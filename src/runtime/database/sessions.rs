//! This process's open database transactions, between their tasks' steps. None is kept beyond its deadline.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::connection::Connection;
use crate::runtime::TransactionId;
use crate::trace::EventId;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Session {
    pub connection: Box<dyn Connection>,
    /// The database's id for the transaction.
    pub id: String,
    /// The calls that have run in it, each with whether it writes.
    pub calls: BTreeMap<EventId, bool>,
    pub began: Timestamp,
    pub deadline: Instant,
    pub is_prepared: bool,
}

struct Open {
    /// By process, task and database. A fork must leave its parent's alone.
    sessions: BTreeMap<(u32, TransactionId, String), Session>,
    /// The process whose thread watches the deadlines.
    watcher: Option<u32>,
}

fn open() -> MutexGuard<'static, Open> {
    static OPEN: Mutex<Open> = Mutex::new(Open { sessions: BTreeMap::new(), watcher: None });
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn take(task: &TransactionId, database: &str) -> Option<Session> {
    open().sessions.remove(&(std::process::id(), task.clone(), database.to_owned()))
}

pub(super) fn keep(task: &TransactionId, database: &str, session: Session) {
    let (mut open, process) = (open(), std::process::id());
    if open.watcher != Some(process) {
        open.watcher =
            thread::Builder::new().name("database locks".to_owned()).spawn(watch).ok().map(|_| process);
    }
    if open.watcher.is_some() && Instant::now() < session.deadline {
        open.sessions.insert((process, task.clone(), database.to_owned()), session);
    }
}

/// Ends the task's transactions on the databases whose names are `wanted`. One that PostgreSQL has prepared stays.
pub(crate) fn release(task: &TransactionId, wanted: impl Fn(&str) -> bool) {
    remove(|own, database, _| own == task && wanted(database));
}

fn remove(wanted: impl Fn(&TransactionId, &str, &Session) -> bool) {
    let is_wanted = |(process, task, database): &(u32, _, String), session: &mut Session| {
        *process == std::process::id() && wanted(task, database, session)
    };
    // They are closed once the others can be used again.
    let _removed = Vec::from_iter(open().sessions.extract_if(.., is_wanted));
}

fn watch() {
    loop {
        thread::sleep(WATCH_INTERVAL);
        remove(|_, _, session| session.deadline <= Instant::now());
        let mut open = open();
        if open.sessions.is_empty() {
            return open.watcher = None;
        }
    }
}
