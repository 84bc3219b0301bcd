//! Runs SQLite in a child process, for a host that has a copy of SQLite of its own, as Python does.
//!
//! SQLite's file locks belong to a process. Two copies of the library in one process therefore ignore and release each
//! other's locks, and can corrupt a database that both have open.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::connection::{Access, Connection, Fault, Output, Status};
use super::sqlite::Sqlite;
use crate::runtime::journal::statements::Drawn;

static PROGRAM: OnceLock<(OsString, Vec<OsString>)> = OnceLock::new();

/// From now on, each connection to a tool's SQLite database is made by this program, which must call
/// [`serve_sqlite`]. Only a host that links a second copy of SQLite needs that.
pub fn run_sqlite_in(program: OsString, arguments: Vec<OsString>) {
    _ = PROGRAM.set((program, arguments));
}

/// Serves one connection on standard input and output, for the process that called [`run_sqlite_in`].
///
/// # Errors
/// If that process has gone.
pub fn serve_sqlite() -> io::Result<()> {
    let mut open = None;
    for line in io::stdin().lines() {
        let reply = match (serde_json::from_str(&line?)?, &mut open) {
            (Order::Open(file, task, timeout), _) => {
                json!(Sqlite::open(&file, &task, timeout).map(|opened| open = Some(opened)))
            }
            (Order::Close, _) | (_, None) => break,
            (Order::Begin(access), Some(open)) => json!(open.begin(access)),
            (Order::Run(sql, writes), Some(open)) => json!(open.run(&sql, writes, &[])),
            (Order::Prepare, Some(open)) => json!(open.prepare()),
            (Order::Commit, Some(open)) => json!(open.commit()),
            (Order::Status(id), Some(open)) => json!(open.status(&id)),
            (Order::Forget, Some(open)) => {
                open.forget();
                json!(Ok::<_, Fault>(()))
            }
        };
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

/// In this process, unless it has named a program.
pub(super) fn open(file: &Path, task: &str, timeout: Duration) -> Result<Box<dyn Connection>, Fault> {
    let Some((program, arguments)) = PROGRAM.get() else {
        return Ok(Box::new(Sqlite::open(file, task, timeout)?));
    };
    let failed =
        |error| Fault::Unavailable(format!("cannot start {} to run SQLite: {error}", program.display()));
    // Its own process group keeps Ctrl-C from it.
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(failed)?;
    let replies = child.stdout.take().ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;
    let mut worker = Worker { child, replies: BufReader::new(replies) };
    worker.ask::<()>(&Order::Open(file.to_owned(), task.to_owned(), timeout))?;
    Ok(Box::new(worker))
}

#[derive(Serialize, Deserialize)]
enum Order {
    Open(PathBuf, String, Duration),
    Begin(Access),
    Run(String, bool),
    Prepare,
    Commit,
    Status(String),
    Forget,
    Close,
}

struct Worker {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    fn tell(&mut self, order: &Order) -> io::Result<()> {
        let line = serde_json::to_string(order)? + "\n";
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }

    fn ask<T: DeserializeOwned>(&mut self, order: &Order) -> Result<T, Fault> {
        let mut line = String::new();
        let reply = self.tell(order).and_then(|()| self.replies.read_line(&mut line)).ok();
        let reply = reply.and_then(|_| serde_json::from_str(&line).ok());
        reply.unwrap_or_else(|| Err(Fault::Interrupted("the process that runs SQLite has ended".to_owned())))
    }
}

impl Connection for Worker {
    fn begin(&mut self, access: Access) -> Result<String, Fault> {
        self.ask(&Order::Begin(access))
    }

    fn run(&mut self, sql: &str, writes: bool, _: &[Drawn]) -> Result<Output, Fault> {
        self.ask(&Order::Run(sql.to_owned(), writes))
    }

    fn prepare(&mut self) -> Result<(), Fault> {
        self.ask(&Order::Prepare)
    }

    fn commit(&mut self) -> Result<(), Fault> {
        self.ask(&Order::Commit)
    }

    fn status(&mut self, id: &str) -> Result<Status, Fault> {
        self.ask(&Order::Status(id.to_owned()))
    }

    fn forget(&mut self) {
        _ = self.ask::<Json>(&Order::Forget);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Closing its input would not do: a fork of this process shares that.
        _ = self.tell(&Order::Close);
        _ = self.child.wait();
    }
}
