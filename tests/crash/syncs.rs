//! Counts the syncs that each step of a task waits for.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tidegate::{Mode, Policy, Request, Runtime, Settled};

const TOOLS: &str = "
look: { capability: data.read }
fetch: { capability: network.fetch, args: { url: { role: destination, type: url } } }
mail: { capability: message.send, destination: [] }
shell: { capability: process.exec, args: { command: command } }
";
const FILES: usize = 300;

/// The process that is watched. It prints the name of each step before and after it.
pub fn act(folder: &Path) {
    let rules = r#"use tools "tools.yaml"  invariant brief { require count(c: call) <= 9 }"#;
    let policy = Policy::from_sources([("policy.tide", rules), ("tools.yaml", TOOLS)]).unwrap();
    let runtime = Runtime::open(policy, folder.join("home")).unwrap();
    let begin = |mode| {
        let tools = |_: &Request| Ok("done".to_owned());
        let mut task = runtime.clone().with_mode(mode).begin(folder.join("work"), tools).unwrap();
        task.user("Begin.").unwrap();
        task
    };
    let mut task = begin(Mode::immediate());
    step("immediate read", || task.call("look", json!({})).unwrap());
    step("immediate effect", || task.call("mail", json!({})).unwrap());
    let mut task = begin(Mode::default());
    step("staged read", || task.call("look", json!({})).unwrap());
    step("staged fetch", || task.call("fetch", json!({"url": "https://docs.example/"})).unwrap());
    step("held effect", || task.call("mail", json!({})).unwrap());
    assert!(matches!(step("one effect", || task.commit()), Ok(Settled::Committed(_))));
    let mut task = begin(Mode::default());
    let command = format!("for file in $(seq {FILES}); do echo $file > $file; done");
    task.call("shell", json!({"command": command})).unwrap();
    let settled = step("many files", || task.commit());
    assert!(matches!(settled, Ok(Settled::Committed(commit)) if commit.changed.len() == FILES));
}

fn step<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let print = || std::io::stdout().write_all(format!("{name}\n").as_bytes()).unwrap();
    print();
    let result = work();
    print();
    result
}

pub fn each_step_syncs_as_often_as_it_must() {
    let folder = tempfile::tempdir().unwrap();
    let (top, log) = (folder.path(), folder.path().join("strace.log"));
    std::fs::create_dir(top.join("work")).unwrap();
    let mut strace = Command::new("strace");
    strace.args(["-y", "-e", "trace=write,fsync,fdatasync,syncfs", "-o"]).arg(&log);
    let output = strace.arg(std::env::current_exe().unwrap()).arg("syncs").arg(top).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let log = std::fs::read_to_string(log).unwrap();
    let syncs = |step: &str| {
        let calls = log.split(&format!("\"{step}\\n\"")).nth(1).unwrap().lines();
        Vec::from_iter(calls.filter(|call| call.split('(').next().is_some_and(|name| name.contains("sync"))))
    };
    let of_journal = |step| syncs(step).iter().filter(|call| call.contains("-wal>")).count();

    // What leaves is durable before it does, and again with its outcome.
    let steps = ["immediate read", "immediate effect", "staged read", "staged fetch", "held effect"];
    assert_eq!(steps.map(|step| syncs(step).len()), [1, 2, 1, 3, 1]);
    // The seal, the plan, the commit point, sending, and the outcome with the end.
    assert_eq!(of_journal("one effect"), 5);
    // Only some file systems are synced in bulk, and this is the usual one.
    let is_ext4 = rustix::fs::statfs(top).unwrap().f_type == 0xEF53;
    assert!(!is_ext4 || syncs("many files").len() <= 15, "{:#?}", syncs("many files"));
}
