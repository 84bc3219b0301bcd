//! A task's connection to PostgreSQL, on which it commits in two phases.

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::Value as Json;
use tokio::task::AbortHandle;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use super::connection::{Access, Connection, Fault, MOST_BYTES, Output, Status, row};
use super::defaults::PlainInsert;
use crate::digest::digest;
use crate::runtime::journal::statements::Drawn;
use crate::runtime::journal::{Address, driver};
use crate::tools::sql::tokens::{self, Dialect};

/// The server's own time-outs come first, since their errors say more.
const GRACE: Duration = Duration::from_secs(10);

/// The columns of table `$1` whose defaults would differ next time, each with an expression that draws one.
const VOLATILE_DEFAULTS: &str = "SELECT name, expression FROM (
    SELECT a.attnum, a.attname::text AS name, CASE
        WHEN a.attidentity = '' THEN pg_get_expr(d.adbin, d.adrelid)
        WHEN has_sequence_privilege(pg_get_serial_sequence($1, a.attname), 'USAGE')
        THEN format('nextval(%L)', pg_get_serial_sequence($1, a.attname)) END AS expression
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    WHERE a.attrelid = to_regclass($1) AND NOT a.attisdropped AND a.attgenerated = '') c
    WHERE expression ~ '(nextval|uuid\\w*|random\\w*)\\(' ORDER BY attnum";

const CANNOT_PREPARE: &str = "its max_prepared_transactions is 0, so it cannot commit with a task, and nothing was \
    changed. Run `ALTER SYSTEM SET max_prepared_transactions = 100` there, and restart it";

pub(super) struct Postgres {
    client: Client,
    socket: AbortHandle,
    /// The name of the task's prepared transaction.
    name: String,
    silence: Duration,
    is_immediate: bool,
}

/// Tells databases, and logins to them, apart. It holds no credential.
pub(super) fn name_of(url: &str) -> Result<String, Fault> {
    let Address { config, name, .. } = parse(url)?;
    let login = digest(format!("{:?}", (config.get_user(), config.get_options())).as_bytes());
    Ok(format!("{name}, login {}", &login[..8]))
}

fn parse(url: &str) -> Result<Address, Fault> {
    Address::parse(url).map_err(|reason| Fault::Unavailable(format!("its URL cannot be used: {reason}")))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let (code, reason) = (error.code().map(|code| code.code()), driver::explain(&error));
        match code.map(|code| (code, code.get(..2).unwrap_or(code))) {
            Some(("55P03" | "57014", _) | (_, "53" | "58")) => Self::Unavailable(reason),
            None | Some(("25P03", _) | (_, "08" | "40" | "57")) => Self::Interrupted(reason),
            Some(_) => Self::Rejected(reason),
        }
    }
}

impl Postgres {
    /// `name` is the same for each connection of the task to this database, and is a plain word.
    pub(super) fn open(url: &str, name: &str, timeout: Duration, max_lock: Duration) -> Result<Self, Fault> {
        let Address { config, tls, .. } = parse(url)?;
        let (client, socket) = driver::connect(config, tls).map_err(Fault::Unavailable)?;
        let open =
            Self { client, socket, name: name.to_owned(), silence: timeout + GRACE, is_immediate: false };
        // The server ends the transaction if this process stalls. A connection that an earlier holder of the task has
        // left is ended too, and waited for, so that it neither blocks this one nor prepares behind its back.
        let hash = digest(name.as_bytes());
        let [lock, other] =
            [0..7, 7..14].map(|part| u32::from_str_radix(&hash[part], 16).unwrap_or_default());
        open.script(&format!(
            "SET statement_timeout = {}; SET idle_in_transaction_session_timeout = {};
             SET standard_conforming_strings = on; SET DateStyle = ISO;
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
             SELECT CASE WHEN NOT pg_try_advisory_lock({lock}, {other}) THEN (
                 SELECT count(pg_terminate_backend(pid)) FROM pg_locks
                 WHERE locktype = 'advisory' AND (classid, objid, objsubid) = ({lock}, {other}, 2)) END;
             SELECT pg_advisory_lock({lock}, {other})",
            timeout.as_millis(),
            (max_lock + GRACE).as_millis()
        ))?;
        Ok(open)
    }

    fn wait<T, E: Into<Fault>>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T, Fault> {
        let Some(outcome) = driver::block_on(self.silence, request) else {
            self.socket.abort();
            return Err(Fault::Unavailable(format!("it did not answer within {} s", self.silence.as_secs())));
        };
        outcome.map_err(Into::into)
    }

    /// Gives the first column of each row that its statements select.
    fn script(&self, statements: &str) -> Result<Vec<String>, Fault> {
        let first = |message| match message {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()?.unwrap_or_default().to_owned()),
            _ => None,
        };
        Ok(self.wait(self.client.simple_query(statements))?.into_iter().filter_map(first).collect())
    }

    fn statements(&self, sql: &str, drawn: &[Drawn]) -> Result<Output, Fault> {
        let ((lexemes, _), mut output, mut size) =
            (tokens::split(sql, Dialect::Postgres), Output::default(), 0);
        for (index, statement) in tokens::statements(&lexemes).enumerate() {
            let (Some(first), Some(last)) = (statement.first(), statement.last()) else { continue };
            let text = match PlainInsert::of(sql, statement) {
                Some(insert) => {
                    let known = Vec::from_iter(drawn.iter().filter(|own| own.statement == index).cloned());
                    let own = if known.is_empty() { self.draw(&insert, index)? } else { known };
                    let text = insert.with(&own);
                    output.drawn.extend(own);
                    text
                }
                None => sql[first.place.start..last.place.end].to_owned(),
            };
            self.statement(&text, &mut output, &mut size)?;
        }
        Ok(output)
    }

    fn draw(&self, insert: &PlainInsert<'_>, statement: usize) -> Result<Vec<Drawn>, Fault> {
        let mut drawn = Vec::new();
        for found in self.wait(self.client.query_typed(VOLATILE_DEFAULTS, &[(&insert.table, Type::TEXT)]))? {
            let (column, expression): (String, String) = (found.try_get(0)?, found.try_get(1)?);
            if !insert.columns.contains(&column) {
                let query =
                    format!("SELECT quote_nullable({expression}) FROM generate_series(1, {})", insert.rows());
                drawn.push(Drawn { statement, column, values: self.script(&query)? });
            }
        }
        Ok(drawn)
    }

    fn statement(&self, text: &str, output: &mut Output, size: &mut usize) -> Result<(), Fault> {
        // The server prepares only a single statement, so no second one can hide from our parser. It is then run as a
        // simple query, for which the server gives every type of value as text.
        let prepared = self.wait(self.client.prepare(text))?;
        let (columns, mut rows, mut count) = (prepared.columns(), Vec::new(), 0);
        self.wait(async {
            let mut messages = pin!(self.client.simple_query_raw(text).await?);
            while let Some(message) = messages.try_next().await? {
                match message {
                    SimpleQueryMessage::CommandComplete(changed) => count = changed,
                    SimpleQueryMessage::Row(found) => {
                        let cells = columns.iter().enumerate().map(|(index, column)| {
                            let cell = found.try_get(index).ok().flatten();
                            *size += column.name().len() + cell.map_or(0, str::len);
                            (column.name(), cell.map_or(Json::Null, |cell| to_json(cell, column.type_())))
                        });
                        rows.push(row(cells));
                    }
                    _ => {}
                }
                if *size + rows.len() > MOST_BYTES {
                    return Err(Fault::too_large());
                }
            }
            Ok(())
        })?;
        match columns.is_empty() {
            true => output.add_count(count),
            false => output.results.push(rows.into()),
        }
        Ok(())
    }

    fn is_prepared(&self) -> Result<bool, Fault> {
        Ok(!self.script(&format!("SELECT 1 FROM pg_prepared_xacts WHERE gid = '{}'", self.name))?.is_empty())
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<String, Fault> {
        self.is_immediate = access == Access::Immediate;
        let begin = match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            Access::Immediate => "BEGIN",
            Access::Staged => {
                "BEGIN ISOLATION LEVEL SERIALIZABLE; SHOW max_prepared_transactions; SELECT txid_current()"
            }
        };
        match &mut self.script(begin)?[..] {
            [most, _] if most == "0" => Err(Fault::Unavailable(CANNOT_PREPARE.to_owned())),
            [_, id] => Ok(std::mem::take(id)),
            _ => Ok(String::new()),
        }
    }

    fn run(&mut self, sql: &str, writes: bool, drawn: &[Drawn]) -> Result<Output, Fault> {
        // A function that a query calls could write, and no rule would know.
        self.script(if writes {
            "SAVEPOINT call"
        } else {
            "SAVEPOINT call; SET LOCAL transaction_read_only = on"
        })?;
        let output = self.statements(sql, drawn);
        let end = if writes && output.is_ok() { "RELEASE call" } else { "ROLLBACK TO call; RELEASE call" };
        self.script(end).map_err(|fault| Fault::Interrupted(fault.to_string())).and(output)
    }

    fn prepare(&mut self) -> Result<(), Fault> {
        self.script(&format!("PREPARE TRANSACTION '{}'", self.name))?;
        // In a transaction that has failed, that statement rolls back and reports success.
        self.is_prepared()?.then_some(()).ok_or(Fault::Interrupted("the transaction had failed".to_owned()))
    }

    fn commit(&mut self) -> Result<(), Fault> {
        let prepared = format!("COMMIT PREPARED '{}'", self.name);
        self.script(if self.is_immediate { "COMMIT" } else { &prepared }).map(drop)
    }

    fn status(&mut self, id: &str) -> Result<Status, Fault> {
        if self.is_prepared()? {
            return Ok(Status::Prepared);
        }
        let id: u64 =
            id.parse().map_err(|_| Fault::Unavailable("the transaction's id is damaged".to_owned()))?;
        match self.script(&format!("SELECT txid_status({id})"))?.pop().as_deref() {
            Some("committed") => Ok(Status::Committed),
            Some("aborted") => Ok(Status::RolledBack),
            _ => Err(Fault::Unavailable(format!("it cannot say what became of its transaction {id}"))),
        }
    }

    fn roll_back(&mut self) -> Result<(), Fault> {
        match self.is_prepared()? {
            true => self.script(&format!("ROLLBACK PREPARED '{}'", self.name)).map(drop),
            false => Ok(()),
        }
    }
}

fn to_json(cell: &str, kind: &Type) -> Json {
    let is_json = [
        Type::INT2,
        Type::INT4,
        Type::INT8,
        Type::FLOAT4,
        Type::FLOAT8,
        Type::NUMERIC,
        Type::JSON,
        Type::JSONB,
    ];
    match *kind == Type::BOOL {
        true => (cell == "t").into(),
        false => is_json.contains(kind).then(|| cell.parse().ok()).flatten().unwrap_or_else(|| cell.into()),
    }
}
