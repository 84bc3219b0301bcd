//! One connection to PostgreSQL.
//!
//! It pipelines: a statement whose result is not needed is queued, and goes out with the next one whose result is.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use sha2::{Digest, Sha256};
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Statement};

use super::address::Address;
use super::driver::{self, explain};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::sql::values::{Value, damaged};
use crate::runtime::journal::sql::{Access, Connection, Params, Row, Sharing, params};

/// Longer than the server's own time-outs, whose errors say more.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

type Request = Pin<Box<dyn Future<Output = Result<(), Error>> + Send>>;
type Bound = Box<dyn ToSql + Send + Sync>;

pub(super) struct Session {
    client: Arc<Client>,
    socket: AbortHandle,
    name: String,
    /// Advisory locks are for a whole database, which may hold other stores in other schemas.
    pub schema: String,
    statements: HashMap<(String, Vec<Type>), Statement>,
    /// Not yet sent: a request leaves when it is first polled.
    queued: Vec<Request>,
    transaction: Option<Transaction>,
    /// The server would let a session take its own lock twice.
    claims: HashSet<i64>,
    has_failed: bool,
}

#[derive(Default)]
struct Transaction {
    locks: HashSet<i64>,
    has_failed: bool,
}

impl Session {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let (name, connected) =
            (address.name.clone(), driver::connect(address.config.clone(), address.tls.clone()));
        let (client, socket) =
            connected.map_err(|cause| RuntimeError::Journal(format!("{name}: {cause}")))?;
        Ok(Self {
            client: Arc::new(client),
            socket,
            name,
            schema: String::new(),
            statements: HashMap::new(),
            queued: Vec::new(),
            transaction: None,
            claims: HashSet::new(),
            has_failed: false,
        })
    }

    pub(super) fn error(&self, cause: impl Display) -> RuntimeError {
        RuntimeError::Journal(format!("{}: {cause}", self.name))
    }

    pub(super) fn lock_number(&self, name: &str) -> i64 {
        let hash = Sha256::digest(format!("tidegate {} {name}", self.schema));
        hash[..8].iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
    }

    /// Queues statements that have no parameters.
    pub(super) fn script(&mut self, statements: &str) {
        let (client, statements) = (self.client.clone(), statements.to_owned());
        self.queued.push(Box::pin(async move { client.batch_execute(&statements).await }));
    }

    /// Sends the queued requests and then this one, before waiting for any. Gives the first error of any.
    fn finish<T>(&mut self, last: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let queued = Vec::from_iter(self.queued.drain(..).map(send));
        let last = send(Box::pin(last));
        self.wait(async {
            for request in queued {
                request.await?;
            }
            last.await
        })
    }

    fn wait<T>(&mut self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let cause = match driver::block_on(LONGEST_SILENCE, request) {
            Some(Ok(value)) => return Ok(value),
            Some(Err(error)) => explain(&error),
            None => {
                self.socket.abort();
                format!("it did not answer within {} s", LONGEST_SILENCE.as_secs())
            }
        };
        self.has_failed = true;
        self.transaction.iter_mut().for_each(|transaction| transaction.has_failed = true);
        Err(self.error(cause))
    }

    fn prepare(&mut self, text: &str, values: Params<'_>) -> Result<(Arc<Client>, Statement, Vec<Bound>)> {
        let (types, values): (Vec<_>, _) = values.iter().map(bound).unzip();
        let (client, key) = (self.client.clone(), (text.to_owned(), types));
        if let Some(statement) = self.statements.get(&key) {
            return Ok((client, statement.clone(), values));
        }
        let statement = self.wait(client.prepare_typed(&numbered(text), &key.1))?;
        self.statements.insert(key, statement.clone());
        Ok((client, statement, values))
    }

    fn ask(&mut self, question: &str, lock: i64) -> Result<bool> {
        self.rows(question, params![lock])?.pop().map_or(Ok(false), |row| row.get(0))
    }
}

impl Connection for Session {
    fn run(&mut self, statement: &str, values: Params<'_>) -> Result<usize> {
        let (client, statement, values) = self.prepare(statement, values)?;
        Ok(self.finish(client.execute(&statement, &borrowed(&values)))?.try_into().unwrap_or(usize::MAX))
    }

    fn rows(&mut self, query: &str, values: Params<'_>) -> Result<Vec<Row>> {
        let (client, query, values) = self.prepare(query, values)?;
        self.finish(client.query(&query, &borrowed(&values)))?.into_iter().map(|row| copy(&row)).collect()
    }

    fn write(&mut self, statement: &str, values: Params<'_>) -> Result<()> {
        if self.transaction.is_none() {
            return self.run(statement, values).map(drop);
        }
        let (client, statement, values) = self.prepare(statement, values)?;
        self.queued
            .push(Box::pin(async move { client.execute(&statement, &borrowed(&values)).await.map(drop) }));
        Ok(())
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.transaction = Some(Transaction::default());
        self.script(match access {
            Access::Write => "BEGIN",
            Access::UnsyncedWrite => "BEGIN; SET LOCAL synchronous_commit = off",
            // A reader keeps nobody waiting, so it may think for as long as it likes.
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0",
        });
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        // The server would roll it back, and report no error.
        if self.transaction.as_ref().is_some_and(|transaction| transaction.has_failed) {
            return Err(self.error("an earlier step of this write failed"));
        }
        let client = self.client.clone();
        self.finish(client.batch_execute("COMMIT")).map(|()| self.transaction = None)
    }

    fn roll_back(&mut self) {
        if self.transaction.take().is_some() {
            self.queued.clear();
            let client = self.client.clone();
            if self.finish(client.batch_execute("ROLLBACK")).is_err() {
                self.socket.abort();
            }
        }
    }

    fn lock(&mut self, name: &str, sharing: Sharing) -> Result<()> {
        let lock = self.lock_number(name);
        match (sharing, self.transaction.as_mut()) {
            (Sharing::Shared, _) => self.write("SELECT pg_advisory_xact_lock_shared(?)", params![lock]),
            (Sharing::Exclusive, transaction) => match transaction.is_none_or(|own| own.locks.insert(lock)) {
                true => self.write("SELECT pg_advisory_xact_lock(?)", params![lock]),
                false => Ok(()),
            },
        }
    }

    fn claim(&mut self, name: &str) -> Result<bool> {
        let lock = self.lock_number(name);
        Ok(!self.claims.contains(&lock)
            && self.ask("SELECT pg_try_advisory_lock(?)", lock)?
            && self.claims.insert(lock))
    }

    fn is_claimed(&mut self, name: &str) -> Result<bool> {
        let question = "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1
            AND classid::bigint << 32 | objid::bigint = ?)";
        self.ask(question, self.lock_number(name))
    }

    fn release(&mut self, name: &str) {
        let lock = self.lock_number(name);
        self.claims.remove(&lock);
        if self.ask("SELECT pg_advisory_unlock(?)", lock).is_err() {
            self.socket.abort();
        }
    }

    fn is_reusable(&mut self) -> bool {
        !self.has_failed && !self.client.is_closed() && self.transaction.is_none()
    }
}

/// Sends a request now, by polling it once, and gives the future of its response.
fn send<T>(mut request: impl Future<Output = T> + Unpin) -> impl Future<Output = T> {
    match (&mut request).now_or_never() {
        Some(response) => std::future::ready(response).left_future(),
        None => request.right_future(),
    }
}

/// Rewrites SQLite's placeholders, `?` and `?1`, as PostgreSQL's `$1`.
fn numbered(statement: &str) -> String {
    let (mut text, mut count, mut is_quoted) = (String::new(), 0, false);
    let mut characters = statement.chars().peekable();
    while let Some(character) = characters.next() {
        is_quoted ^= character == '\'';
        if character != '?' || is_quoted {
            text.push(character);
        } else if characters.peek().is_some_and(char::is_ascii_digit) {
            text.push('$');
        } else {
            count += 1;
            text.push_str(&format!("${count}"));
        }
    }
    text
}

/// PostgreSQL's text cannot hold NUL. This spelling keeps the order, and changes nothing that is JSON.
fn escaped(text: &str) -> String {
    text.replace('\u{1}', "\u{1}\u{3}").replace('\0', "\u{1}\u{2}")
}

fn unescaped(text: &str) -> String {
    text.replace("\u{1}\u{2}", "\0").replace("\u{1}\u{3}", "\u{1}")
}

fn bound(value: &Value) -> (Type, Bound) {
    match value {
        Value::Integer(number) => (Type::INT8, Box::new(*number)),
        Value::Boolean(flag) => (Type::BOOL, Box::new(*flag)),
        Value::Text(text) => (Type::TEXT, Box::new(text.as_deref().map(escaped))),
        Value::Blob(bytes) => (Type::BYTEA, Box::new(bytes.clone())),
    }
}

fn borrowed(values: &[Bound]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| &**value as _).collect()
}

fn copy(row: &tokio_postgres::Row) -> Result<Row> {
    let column = |at: usize| match *row.columns()[at].type_() {
        Type::INT8 => row.try_get(at).map(Value::Integer),
        Type::INT4 => row.try_get(at).map(|number: Option<i32>| Value::Integer(number.map(i64::from))),
        Type::BOOL => row.try_get(at).map(|flag: Option<bool>| Value::Integer(flag.map(i64::from))),
        Type::BYTEA => row.try_get(at).map(Value::Blob),
        _ => row.try_get(at).map(|text: Option<&str>| Value::Text(text.map(unescaped))),
    };
    let columns = (0..row.len()).map(|at| column(at).map_err(|error| damaged(at, explain(&error))));
    columns.collect::<Result<_>>().map(Row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_keeps_each_text_and_their_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || String::from_iter((0..random.usize(..6)).map(|_| random.char('\0'..='\u{4}')));
        for _ in 0..2000 {
            let (one, other) = (text(), text());
            assert!(!escaped(&one).contains('\0'));
            assert_eq!(unescaped(&escaped(&one)), one);
            assert_eq!(escaped(&one).cmp(&escaped(&other)), one.cmp(&other));
        }
    }
}
