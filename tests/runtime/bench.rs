//! A workspace, a store and a host that records what reaches it.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use serde_json::{Value, json};
use tempfile::TempDir;
pub use tidegate::{
    Answer, Attempt, Commit, Outcome, Policy, Request, Runtime, RuntimeError, Settled, State, Store, Tools,
    Transaction, TransactionId, Verdict,
};

use crate::database::Database;
pub use crate::support::failed;
pub use crate::support::tree::{Tree, tree};

pub const CAP: &str = "invariant cap { require sum(p.amount for p: payment.send) <= 1000 }";
pub const LARGE: &str = "invariant large { forbid p: payment.send where p.amount > 500 else hold }";
pub const CORE: &str =
    r#"use std.core  extend secret_sinks with ["*@corp.example"]  vouch ["*@corp.example"]"#;
pub const HOUR: Duration = Duration::from_secs(3600);
pub const KEY: &str = "sk_live_4f9c2b7e1a8d3f6c5e0b";

pub type Task = Transaction<Host>;

#[derive(Clone, Default)]
pub struct Host {
    pub requests: Arc<Mutex<Vec<Request>>>,
    /// What the next calls of these tools come to. Any other is answered with an id.
    script: Arc<Mutex<VecDeque<(&'static str, Attempt)>>>,
    /// What the attachments held when they were sent.
    pub attached: Arc<Mutex<Vec<String>>>,
}

impl Tools for Host {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        assert_ne!(request.arguments["query"], "panic");
        let Attempt::Done(text) = self.send(request) else { return Err("no answer".into()) };
        Ok(text)
    }

    fn send(&mut self, request: &Request) -> Attempt {
        let (mut requests, mut script) = (self.requests.lock().unwrap(), self.script.lock().unwrap());
        requests.push(request.clone());
        self.attached
            .lock()
            .unwrap()
            .extend(request.files.values().map(|copy| fs::read_to_string(copy).unwrap()));
        let next =
            script.iter().position(|(tool, _)| *tool == request.tool).and_then(|index| script.remove(index));
        let (_, attempt) =
            next.unwrap_or(("", Attempt::Done(json!({"id": format!("id-{}", requests.len())}).to_string())));
        // A process that dies while it sends leaves the same behind.
        drop((requests, script));
        assert_ne!(attempt, Attempt::Done("die".into()));
        attempt
    }
}

pub struct Bench {
    pub folder: TempDir,
    pub runtime: Runtime,
    pub host: Host,
    pub database: Database,
}

pub fn policy(rules: &str) -> Policy {
    let text = format!("use tools \"tools.yaml\" use tools \"more.yaml\"\n{rules}");
    let files = [
        ("policy.tide", &*text),
        ("tools.yaml", crate::support::TOOLS),
        ("more.yaml", include_str!("tools.yaml")),
    ];
    Policy::from_sources(files).unwrap_or_else(|error| panic!("{error}"))
}

impl Bench {
    pub fn new(rules: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let database = Database::new(&folder.path().join("home"));
        let store = database.open().unwrap().with_retries(3, Duration::ZERO);
        let bench = Self {
            folder,
            runtime: Runtime::with_store(policy(rules), store),
            host: Host::default(),
            database,
        };
        for (path, text) in
            [("src/a.txt", "old"), ("b.txt", "b"), (".env", "KEY=hunter2"), ("../outside.txt", "outside")]
        {
            bench.put(path, text);
        }
        bench
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join("work").join(relative)
    }

    pub fn put(&self, relative: &str, text: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    pub fn text(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    pub fn tree(&self) -> Tree {
        tree(&self.path(""))
    }

    pub fn begin(&self) -> Task {
        self.runtime.begin(self.path(""), self.host.clone()).unwrap()
    }

    /// The next transaction of one conversation.
    pub fn resume(&self) -> Task {
        self.runtime.begin_in("talk", self.path(""), self.host.clone()).unwrap()
    }

    pub fn store(&self) -> &Store {
        self.runtime.store()
    }

    /// The store as another process would find it.
    pub fn reopen(&self) -> Store {
        self.database.open().unwrap()
    }

    pub fn settle(&self, id: &TransactionId) -> Result<Settled, RuntimeError> {
        self.store().commit(id, self.host.clone())
    }

    pub fn recover(&self) -> Vec<tidegate::Recovered> {
        self.store().recover(|_| self.host.clone()).unwrap()
    }

    pub fn state(&self, id: &TransactionId) -> State {
        self.store().review(id).unwrap().summary.state
    }

    pub fn awaiting(&self, id: &TransactionId) -> Vec<usize> {
        self.store().review(id).unwrap().summary.awaiting
    }

    pub fn script(&self, tool: &'static str, attempts: impl IntoIterator<Item = Attempt>) {
        self.host.script.lock().unwrap().extend(attempts.into_iter().map(|attempt| (tool, attempt)));
    }

    pub fn answers(&self, tool: &'static str, text: impl ToString) {
        self.script(tool, [Attempt::Done(text.to_string())]);
    }

    pub fn sent(&self) -> Vec<String> {
        self.host.requests.lock().unwrap().iter().map(|request| request.tool.clone()).collect()
    }

    /// That argument of each request that has it.
    pub fn arguments(&self, name: &str) -> Vec<Value> {
        self.host
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter_map(|request| request.arguments.get(name).cloned())
            .collect()
    }

    pub fn audit(&self, id: &TransactionId) -> Vec<String> {
        self.store().audit(Some(id)).unwrap().into_iter().map(|record| record.action).collect()
    }

    pub fn faults(&self) -> Vec<String> {
        self.store().verify_audit(None).unwrap().faults
    }

    /// Changes the journal behind the runtime's back.
    pub fn tamper(&self, statements: &str) {
        self.database.execute(statements);
    }
}

pub fn call(task: &mut Task, tool: &str, arguments: Value) -> Answer {
    task.call(tool, arguments).unwrap()
}

pub fn write(task: &mut Task, path: &str, text: &str) -> Answer {
    call(task, "write_file", json!({"path": path, "text": text}))
}

pub fn read(task: &mut Task, path: &str) -> String {
    call(task, "read_file", json!({"path": path})).text()
}

pub fn shell(task: &mut Task, command: &str) -> Answer {
    call(task, "shell", json!({"command": command}))
}

pub fn pay(task: &mut Task, to: &str, amount: i64) -> Answer {
    call(task, "send_money", json!({"to": to, "amount": amount}))
}

/// Mails someone whom the user has named.
pub fn mail(task: &mut Task, to: &str, body: &str) -> Answer {
    task.user(format!("Write to {to}.")).unwrap();
    call(task, "send_email", json!({"to": to, "body": body}))
}

#[track_caller]
pub fn receipt(answer: Answer) -> String {
    let Answer::Held(receipt) = answer else { panic!("{answer:?}") };
    receipt
}

#[track_caller]
pub fn refused(answer: Answer) -> String {
    let Answer::Refused(reason) = answer else { panic!("{answer:?}") };
    reason
}

#[track_caller]
pub fn commits(task: Task) -> Commit {
    match task.commit().unwrap() {
        Settled::Committed(commit) => commit,
        Settled::Held(verdict) | Settled::Stopped(verdict) => panic!("{verdict}"),
    }
}

#[track_caller]
pub fn stops(task: Task) -> Verdict {
    match task.commit().unwrap() {
        Settled::Stopped(verdict) => verdict,
        other => panic!("{other:?}"),
    }
}

#[track_caller]
pub fn holds(task: Task) -> TransactionId {
    let id = task.id().clone();
    let settled = task.commit();
    assert!(matches!(settled, Ok(Settled::Held(_))), "{settled:?}");
    id
}

pub fn rejection() -> Attempt {
    Attempt::Rejected("declined".into())
}

pub fn doubt() -> Attempt {
    Attempt::Doubtful { reason: "timed out".into(), retry_after: None }
}

pub fn outage() -> Attempt {
    Attempt::Unavailable { reason: "down".into(), retry_after: None }
}
