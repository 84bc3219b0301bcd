//! Every failure of Tidegate's own is a denial, and none leaves a conversation looking clean.

use std::fs;

use serde_json::{Value as Json, json};
use tidegate::trace::HookEvent;

use crate::host::{AGENTS, Heard, Host};

const ANN: &str = "ann@corp.example";

#[test]
fn broken_input_is_denied_in_each_hosts_form() {
    for agent in AGENTS {
        let host = Host::with_rules(agent, "");
        host.prompt(ANN);
        let call =
            host.event("PreToolUse", json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } }));
        let inputs = [
            Vec::new(),
            b"[]".to_vec(),
            b"{}".to_vec(),
            b"\xff\xfe\x00".to_vec(),
            "[".repeat(100_000).into_bytes(),
            call[..call.len() - 5].to_vec(),
            [&call[..], &call].concat(),
            host.event("PreToolUse", json!({ "tool_name": "Bash" })),
            host.event("PreToolUse", json!({ "tool_name": 7, "tool_input": {} })),
            host.event("PreToolUse", json!({ "tool_name": "Bash", "tool_input": {}, "session_id": null })),
            host.event("PreToolUze", json!({})),
        ];
        for input in inputs {
            let answer: Json = serde_json::from_str(&Heard::of(host.start(&input)).is("error").out).unwrap();
            let decision = if agent == "gemini" {
                &answer["decision"]
            } else {
                &answer["hookSpecificOutput"]["permissionDecision"]
            };
            assert_eq!(decision, "deny");
        }
        host.mail(ANN).is("pass");
    }
}

#[test]
fn a_bad_argument_or_policy_denies_and_does_not_loop() {
    for agent in AGENTS {
        let mut host = Host::new(agent);
        host.write("app/broken.tide", "invariant {");
        for (options, cause) in [
            ("--polcy a", "--polcy"),
            ("--policy absent", "cannot read absent"),
            ("--policy broken.tide", "broken.tide"),
        ] {
            host.options = options.split(' ').map(str::to_owned).collect();
            host.shell("ls").is("error").says(cause);
            host.stop("Done.", false).is("error");
            host.stop("Done.", true).is("notice");
        }
    }
}

#[test]
fn a_locked_store_denies_and_the_result_is_recorded_later() {
    let mut host = Host::with_rules("claude-code", r#"label secret on r: result where r.text matches /key/"#);
    let read = json!({ "file_path": "notes" });
    host.prompt(ANN);
    host.before("1", "Read", &read).is("pass");
    let lock = rusqlite::Connection::open(host.path("home/state/journal.sqlite")).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    host.options.push("--timeout=1s".to_owned());
    host.after("1", "Read", &read, "a key".into()).is("error").says("locked");
    host.shell("ls").is("error").says("locked");
    drop(lock);
    host.options.pop();
    host.mail(ANN).is("deny").says("no_leaks");
    assert_eq!(host.trace()[2]["text"], "a key");
}

#[test]
fn a_damaged_store_denies() {
    let host = Host::with_rules("gemini", "");
    host.prompt(ANN);
    let journal = host.path("home/state/journal.sqlite");
    rusqlite::Connection::open(&journal).unwrap().execute_batch("UPDATE events SET line = '{'").unwrap();
    host.mail(ANN).is("error").says("damaged");
    fs::write(&journal, "not a database".repeat(100)).unwrap();
    host.mail(ANN).is("error").says("journal");
    fs::remove_dir_all(host.path("home/state")).unwrap();
    host.write("home/state", "");
    host.mail(ANN).is("error");
}

#[test]
fn a_result_that_is_lost_counts_as_secret() {
    let mut host = Host::with_rules("claude-code", "");
    host.prompt(ANN);
    let mut huge = host.event("PostToolUse", json!({ "tool_name": "Read", "tool_input": {} }));
    huge.resize(HookEvent::MOST_BYTES + 100_000, b' ');
    Heard::of(host.start(&huge)).is("error").says("larger than");
    host.mail(ANN).is("deny").says("no_leaks");
    host.shell("ls").is("pass");

    host.session = "in which no hook ran for it".to_owned();
    host.prompt(ANN);
    host.before("1", "Read", &json!({ "file_path": ".env" })).is("pass");
    host.mail(ANN).is("deny").says("no_leaks");
}

/// A stack overflow ends the worker by this signal.
#[cfg(target_os = "linux")]
#[test]
fn a_worker_that_crashes_denies() {
    use rustix::process::{Pid, Signal, kill_process};
    let mut host = Host::with_rules("codex", "");
    host.options.push("--linger=0s".to_owned());
    host.prompt(ANN);
    let lock = fs::File::open(host.path("home/state")).unwrap();
    lock.lock().unwrap();
    let hook = host.start(&host.event("PreToolUse", json!({ "tool_name": "verify", "tool_input": {} })));
    let child_of_hook = |process: std::io::Result<fs::DirEntry>| {
        let folder = process.ok()?.path();
        let status = fs::read_to_string(folder.join("status")).ok()?;
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        Pid::from_raw(id).filter(|_| status.contains(&format!("\nPPid:\t{}\n", hook.id())))
    };
    let worker = (0..2_000).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        fs::read_dir("/proc").unwrap().find_map(child_of_hook)
    });
    kill_process(worker.unwrap(), Signal::ABORT).unwrap();
    Heard::of(hook).is("error").says("crashed");
}
