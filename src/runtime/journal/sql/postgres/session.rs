//! One connection. Statements whose results are not needed go out together with the next one whose result is.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Statement};

use super::address::Address;
use super::{driver, explain};
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::sql::values::{Value, damaged};
use crate::runtime::journal::sql::{Access, Connection, Datum, Params, Row, Sharing, params};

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
    ahead: Vec<Request>,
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
        let name = address.name.clone();
        let (client, socket) =
            driver::connect(address).map_err(|cause| RuntimeError::Journal(format!("{name}: {cause}")))?;
        Ok(Self {
            client: Arc::new(client),
            socket,
            name,
            schema: String::new(),
            statements: HashMap::new(),
            ahead: Vec::new(),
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

    /// Statements with no values, which go with the next request.
    pub(super) fn script(&mut self, statements: &str) {
        let (client, statements) = (self.client.clone(), statements.to_owned());
        self.ahead.push(Box::pin(async move { client.batch_execute(&statements).await }));
    }

    /// Sends what is ahead and then this, and gives the first error of any.
    fn finish<T>(&mut self, last: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let (mut ahead, mut last) =
            (Vec::from_iter(self.ahead.drain(..).map(|request| (request, None))), pin!(last));
        let mut result = None;
        self.wait(|context| {
            for (request, outcome) in ahead.iter_mut().filter(|(_, outcome)| outcome.is_none()) {
                *outcome = ready(request.as_mut().poll(context));
            }
            result = result.take().or_else(|| ready(last.as_mut().poll(context)));
            if ahead.iter().any(|(_, outcome)| outcome.is_none()) {
                return Poll::Pending;
            }
            let Some(result) = result.take() else { return Poll::Pending };
            Poll::Ready(
                ahead.drain(..).filter_map(|(_, outcome)| outcome).collect::<Result<(), _>>().and(result),
            )
        })
    }

    fn wait<T>(
        &mut self,
        poll: impl FnMut(&mut std::task::Context<'_>) -> Poll<Result<T, Error>>,
    ) -> Result<T> {
        let cause = match driver::wait(LONGEST_SILENCE, poll) {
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
        let (types, values): (Vec<_>, _) = values.iter().map(|value| bound(value.value())).unzip();
        let (client, key) = (self.client.clone(), (text.to_owned(), types));
        if let Some(statement) = self.statements.get(&key) {
            return Ok((client, statement.clone(), values));
        }
        let statement = {
            let text = numbered(text);
            let mut request = pin!(client.prepare_typed(&text, &key.1));
            self.wait(|context| request.as_mut().poll(context))?
        };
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
        self.ahead
            .push(Box::pin(async move { client.execute(&statement, &borrowed(&values)).await.map(drop) }));
        Ok(())
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.transaction = Some(Transaction::default());
        self.script(match access {
            Access::Write => "BEGIN",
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
            self.ahead.clear();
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

    fn is_sound(&mut self) -> bool {
        !self.has_failed && !self.client.is_closed() && self.transaction.is_none()
    }
}

fn ready<T>(poll: Poll<T>) -> Option<T> {
    if let Poll::Ready(value) = poll { Some(value) } else { None }
}

/// With `$1` for `?1`, and for the first plain `?`.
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

fn bound(value: Value<'_>) -> (Type, Bound) {
    match value {
        Value::Integer(number) => (Type::INT8, Box::new(number)),
        Value::Boolean(flag) => (Type::BOOL, Box::new(flag)),
        Value::Text(text) => (Type::TEXT, Box::new(text.map(escaped))),
        Value::Blob(bytes) => (Type::BYTEA, Box::new(bytes.map(<[u8]>::to_vec))),
    }
}

fn borrowed(values: &[Bound]) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| &**value as _).collect()
}

fn copy(row: &tokio_postgres::Row) -> Result<Row> {
    let datum = |(index, column): (usize, &tokio_postgres::Column)| {
        let datum = match *column.type_() {
            Type::INT8 => row.try_get(index).map(|number: Option<i64>| number.map(Datum::Integer)),
            Type::INT4 => {
                row.try_get(index).map(|number: Option<i32>| number.map(i64::from).map(Datum::Integer))
            }
            Type::BOOL => {
                row.try_get(index).map(|flag: Option<bool>| flag.map(i64::from).map(Datum::Integer))
            }
            Type::BYTEA => row.try_get(index).map(|bytes: Option<Vec<u8>>| bytes.map(Datum::Blob)),
            _ => row.try_get(index).map(|text: Option<&str>| text.map(unescaped).map(Datum::Text)),
        };
        Ok(datum.map_err(|error| damaged(index, explain(&error)))?.unwrap_or(Datum::Null))
    };
    row.columns().iter().enumerate().map(datum).collect::<Result<_>>().map(Row)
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
