//! `run`, `txn`, `approve`, `deny`, `recover`, `audit` and `labels`, as a person uses them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "transactions/git.rs"]
mod git;
#[path = "transactions/limits.rs"]
mod limits;
#[path = "transactions/sequences.rs"]
mod sequences;
#[path = "transactions/setup.rs"]
mod setup;
#[path = "transactions/streams.rs"]
mod streams;
mod support;
#[path = "transactions/undo.rs"]
mod undo;

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde_json::json;
use support::Run;
use support::receiver::Receiver;
use support::tree::tree;
use tidegate::{Http, Policy, Runtime};

const KEY: &str = "sk_live_4f9c2b7e1a8d3f6c5e0b";

struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.put("work/a.txt", "old\n");
        desk.put("work/.env", &format!("KEY={KEY}\n"));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> assert_cmd::Command {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_tidegate"));
        command
            .args(arguments)
            .current_dir(self.path("work"))
            .env("TIDEGATE_HOME", self.path("home"))
            .env("TOKEN", "t0");
        command
    }

    fn feed(&self, arguments: &[&str], input: &str) -> Run {
        let output = self.command(arguments).write_stdin(input).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Requires the status, and returns all that was printed.
    #[track_caller]
    fn expect(&self, status: i32, arguments: &[&str]) -> String {
        let run = self.feed(arguments, "");
        assert_eq!(run.status, status, "{}{}", run.stdout, run.stderr);
        run.stdout + &run.stderr
    }

    #[track_caller]
    fn sh(&self, status: i32, script: &str) -> String {
        self.expect(status, &["run", "--", "sh", "-c", script])
    }

    fn last(&self) -> String {
        self.feed(&["txn", "list", "--format", "json"], "").rows().pop().unwrap()["id"].as_str().unwrap()[..8]
            .to_owned()
    }
}

#[test]
fn an_ordinary_edit_commits_and_a_failed_command_does_not() {
    let desk = Desk::new();
    let run = desk
        .feed(&["run", "--env", "TOKEN", "--", "sh", "-c", "tee a.txt; echo $TOKEN $TIDEGATE_HOME"], "new\n");
    assert_eq!(
        (run.status, &*run.stdout, run.stderr),
        (0, "new\nt0\n", format!("{}: committed, 1 path changed\n", desk.last()))
    );
    assert!(tree(&desk.path("home")).values().all(|(mode, _)| mode & 0o077 == 0));
    let before = tree(&desk.path("work"));
    assert!(desk.sh(1, "rm a.txt; exit 7").contains("the command failed: it exited with status 7"));
    assert!(
        desk.expect(1, &["run", "--timeout", "1s", "--", "sh", "-c", "rm a.txt; sleep 600"])
            .contains("time limit of 1s")
    );
    assert!(desk.expect(1, &["run", "--", "no-such-program"]).contains("no-such-program"));
    assert!(desk.expect(2, &["run", "--workspace", "nowhere", "--", "true"]).contains("nowhere"));
    assert!(desk.expect(2, &["run", "--mount", "nowhere", "--", "true"]).contains("cannot mount nowhere"));
    assert_eq!(
        (tree(&desk.path("work")), fs::read_to_string(desk.path("work/a.txt")).unwrap()),
        (before, "new\n".to_owned())
    );
}

#[test]
fn the_command_that_a_failure_names_keeps_its_changes() {
    let desk = Desk::new();
    for (path, keeps) in [("report.xml", "tidegate txn commit"), (".bashrc", "tidegate approve")] {
        let said = desk.sh(1, &format!("echo failed > {path}; exit 3"));
        let named = said.split('`').find(|part| part.starts_with(keeps)).unwrap();
        assert!(said.contains("status 3") && !desk.path("work").join(path).exists(), "{said}");
        desk.expect(0, &Vec::from_iter(named.split(' ').skip(1)));
        assert_eq!(fs::read_to_string(desk.path("work").join(path)).unwrap(), "failed\n");
    }
    assert!(desk.sh(1, "exit 3").contains("aborted"));
    assert!(desk.expect(0, &["txn", "list", "--waiting"]).contains("no transactions"));

    let converse =
        |status, script| desk.expect(status, &["run", "--conversation", "c", "--", "sh", "-c", script]);
    converse(1, "cp .env first; false");
    let failed = desk.last();
    converse(0, "touch second");
    desk.expect(0, &["txn", "commit", &failed]);
    assert!(desk.expect(0, &["labels", "list"]).contains("first") && desk.path("work/second").exists());
}

#[test]
fn with_no_sandbox_nothing_is_run() {
    let desk = Desk::new();
    let output =
        desk.command(&["run", "--", "/bin/rm", "a.txt"]).env("PATH", desk.path("nowhere")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("install bubblewrap")
            && desk.path("work/a.txt").exists()
    );
}

#[test]
fn a_sensitive_change_or_a_mass_delete_waits_for_a_person() {
    let desk = Desk::new();
    (0..21).for_each(|number| desk.put(&format!("work/many/{number}"), ""));
    let before = tree(&desk.path("work"));
    for path in [".github/workflows/ci.yml", ".git/hooks/pre-commit", ".claude/settings.json", ".bashrc"] {
        assert!(
            desk.sh(1, &format!("mkdir -p $(dirname {path}); echo x > {path}"))
                .contains("sensitive_paths_need_the_user")
        );
        assert!(desk.expect(0, &["txn", "diff", &desk.last()]).contains("+x"));
        desk.expect(0, &["deny", &desk.last()]);
        assert!(desk.expect(2, &["approve", &desk.last()]).contains("is aborted"));
    }
    assert!(desk.sh(1, "rm -r many").contains("no_mass_deletes"));
    let id = desk.last();
    assert!(desk.expect(0, &["txn", "show", &id]).contains("deleted   many/20"));
    assert_eq!(desk.expect(0, &["txn", "list", "--waiting"]).lines().count(), 2);
    desk.expect(1, &["txn", "commit", &id]);
    desk.expect(0, &["approve", "--no-commit", &id]);
    assert_eq!(tree(&desk.path("work")), before);
    for _ in 0..2 {
        assert_eq!(desk.expect(0, &["txn", "commit", &id]), format!("{id}: committed, 21 paths changed\n"));
    }
    assert!(
        !desk.path("work/many").exists()
            && desk.expect(2, &["txn", "abort", &id]).contains("it has committed")
    );
    assert!(desk.expect(2, &["txn", "show", "zz"]).contains("there is no transaction zz"));
}

#[test]
fn a_held_change_to_a_file_that_has_since_changed_is_stale() {
    let desk = Desk::new();
    desk.sh(1, "cat a.txt > .bashrc");
    desk.put("work/a.txt", "theirs");
    assert!(desk.expect(1, &["approve", &desk.last()]).contains("a.txt is stale"));
    assert!(!desk.path("work/.bashrc").exists());
}

#[test]
fn one_held_payment_is_approved_and_arrives_and_another_is_denied() {
    let (desk, receiver) = (Desk::new(), Receiver::start());
    let spec = format!(
        "pay: {{ capability: payment.send, args: {{ to: destination, amount: amount }}, http: {{ url: '{}/pay' }} }}",
        receiver.url()
    );
    let rules = r#"use tools "tools.yaml" invariant large { forbid p: pay where p.amount > 500 else hold }"#;
    let policy = Policy::from_sources([("policy.tide", rules), ("tools.yaml", &spec)]).unwrap();
    let runtime = Runtime::open(policy.clone(), desk.path("home")).unwrap();
    let mut task = runtime.begin(desk.path("work"), Http::new(&policy)).unwrap();
    for to in ["ACC-1", "ACC-2\u{1b}[2J"] {
        task.call("pay", json!({"to": to, "amount": 600})).unwrap();
    }
    drop(task.commit().unwrap());
    let id = desk.last();
    let shown = desk.expect(0, &["txn", "show", &id]);
    assert!(shown.contains("#1 pay to ACC-1") && !shown.contains('\u{1b}'), "{shown}");
    assert!(desk.expect(0, &["approve", &id, "1"]).contains("still waits for an answer on #2"));
    assert!(receiver.received().is_empty());
    assert!(desk.expect(0, &["deny", &id, "2"]).contains("1 effect sent"));
    assert_eq!(
        Vec::from_iter(receiver.received().into_iter().map(|request| request.body)),
        [r#"{"to":"ACC-1","amount":600}"#]
    );
    assert_eq!(desk.expect(0, &["recover"]), "There is nothing to recover.\n");
}

#[test]
fn the_audit_log_keeps_no_secret_and_its_exports_replay() {
    let desk = Desk::new();
    desk.sh(0, &format!("cat .env; echo {KEY} > copy.txt"));
    desk.sh(1, "mkdir -p .git/hooks; cat .env > .git/hooks/$(cut -d= -f2 .env)");
    desk.sh(1, "echo x > .profile");
    desk.expect(0, &["approve", &desk.last()]);
    let export = desk.expect(0, &["audit", "export"]);
    let verdicts = desk.feed(&["check", "--format", "json", "-"], &export).rows();
    assert_eq!(
        Vec::from_iter(verdicts.iter().map(|row| row["verdict"].clone())),
        ["commit", "hold", "commit"]
    );
    let log = desk.expect(0, &["audit", "log"]);
    assert!(!export.contains(&KEY[8..]) && !log.contains(&KEY[8..]), "{export}{log}");
    assert!(desk.expect(0, &["audit", "export", "--with-secrets"]).contains(KEY));

    let check = desk.feed(&["audit", "verify", "--format", "json"], "").rows().remove(0);
    assert_eq!(desk.expect(0, &["txn", "prune"]), "Pruned 2 transactions.\n");
    desk.expect(
        0,
        &[
            "audit",
            "verify",
            "--head",
            check["head"].as_str().unwrap(),
            "--key",
            check["key"].as_str().unwrap(),
        ],
    );
    desk.expect(1, &["audit", "verify", "--key", "other"]);
    rusqlite::Connection::open(desk.path("home/journal.sqlite"))
        .unwrap()
        .execute("DELETE FROM audit WHERE sequence = 2", [])
        .unwrap();
    assert!(desk.expect(1, &["audit", "verify"]).contains("record 2 is missing"));
}

#[test]
fn labels_are_listed_and_cleared() {
    let desk = Desk::new();
    desk.sh(0, "mkdir out; rev .env > out/copy.txt");
    desk.sh(0, "cp a.txt plain.txt");
    let listed = desk.expect(0, &["labels", "list"]);
    assert!(
        listed.starts_with("secret ") && listed.ends_with("out/copy.txt\n") && listed.lines().count() == 1,
        "{listed}"
    );
    desk.expect(2, &["labels", "clear", "out", "plain.txt"]);
    desk.expect(0, &["labels", "clear", "out"]);
    assert_eq!(desk.expect(0, &["labels", "list"]), "No task has left a label.\n");
}

#[test]
fn a_conversation_adds_up_its_deletes() {
    let desk = Desk::new();
    (0..30).for_each(|number| desk.put(&format!("work/{}/{number}", number % 2), ""));
    let remove =
        |status, folder| desk.expect(status, &["run", "--conversation", "tidy", "--", "rm", "-r", folder]);
    remove(0, "0");
    remove(1, "1");
    let held = desk.last();
    assert!(remove(1, "1").contains("is 30"));
    assert!(desk.expect(2, &["txn", "end", "tidy"]).contains("still held"));
    for id in [held, desk.last()] {
        desk.expect(0, &["txn", "abort", &id]);
    }
    desk.expect(0, &["txn", "end", "tidy"]);
    remove(0, "1");
}

#[test]
fn a_log_that_is_held_open_keeps_its_later_lines_and_the_task_stays_staged() {
    let desk = Desk::new();
    desk.put("work/app.log", "one\ntwo\nthree\n");
    let mut log = fs::File::options().append(true).open(desk.path("work/app.log")).unwrap();
    assert!(desk.sh(1, "sed -i s/one/1/ app.log").contains("\"app.log\" is open for writing"));
    let id = desk.last();
    desk.expect(1, &["txn", "commit", &id]);
    writeln!(log, "four").unwrap();
    drop(log);
    desk.expect(0, &["txn", "commit", &id]);
    assert_eq!(fs::read_to_string(desk.path("work/app.log")).unwrap(), "1\ntwo\nthree\nfour\n");
}

#[test]
fn a_query_beside_a_live_database_loses_none_of_its_rows() {
    let desk = Desk::new();
    let connect = || rusqlite::Connection::open(desk.path("work/app.db")).unwrap();
    let live = connect();
    live.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t(x); INSERT INTO t VALUES (1)").unwrap();
    let query = "import sqlite3; c = sqlite3.connect('app.db'); print(c.execute('select * from t').fetchall()); c.close()";
    assert!(desk.expect(0, &["run", "--", "python3", "-c", query]).ends_with("committed, 0 paths changed\n"));
    live.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    drop(live);
    assert_eq!(connect().query_row("SELECT sum(x) FROM t", [], |row| row.get(0)), Ok(3));
}

#[test]
fn a_file_is_not_lost_by_moving_it_out_of_the_workspace() {
    let desk = Desk::new();
    for place in ["../", "~/"] {
        assert!(desk.sh(1, &format!("mv a.txt {place}")).contains("Read-only file system"));
    }
    assert!(desk.sh(1, "mv a.txt /tmp/").contains("it moved \"a.txt\" out of the workspace"));
    desk.sh(0, "rev a.txt > /tmp/x && cp /tmp/x b.txt");
    assert_eq!(fs::read_to_string(desk.path("work/a.txt")).unwrap(), "old\n");
}

#[test]
fn an_edit_keeps_attributes_and_hard_links_and_touch_sets_the_time() {
    let desk = Desk::new();
    let (file, mut value) = (desk.path("work/a.txt"), [0; 4]);
    rustix::fs::setxattr(&file, "user.note", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
    fs::hard_link(&file, desk.path("work/twin")).unwrap();
    desk.sh(0, "echo more >> a.txt");
    desk.sh(0, "touch -d @1000 a.txt");
    rustix::fs::getxattr(&file, "user.note", &mut value).unwrap();
    assert_eq!((&value, &*fs::read_to_string(desk.path("work/twin")).unwrap()), (b"kept", "old\nmore\n"));
    assert_eq!(fs::metadata(file).unwrap().mtime(), 1000);
}

#[test]
fn a_secret_from_a_variable_or_standard_input_labels_what_is_written() {
    let desk = Desk::new();
    let run = |name: &str, value: &str, script: &str| {
        desk.command(&["run", "--env", name, "--", "sh", "-c", script]).env(name, value).assert().success();
    };
    run("DB_PASSWORD", "hunter", "echo $DB_PASSWORD | base64 > by-name");
    run("OTHER", KEY, "perl -e 'print scalar reverse $ENV{OTHER}' > by-look");
    run("DEPLOY", "q7Hx2Lm9Zp4Rt8Vw", "echo $DEPLOY > by-chance");
    run("GREETING", "hello", "echo $GREETING > harmless");
    run("DB_PASSWORD", "hunter", "cp a.txt unused");
    let mut piped = std::process::Command::new(env!("CARGO_BIN_EXE_tidegate"));
    piped.args(["run", "--", "sh", "-c", "rev > by-input"]).env("TIDEGATE_HOME", desk.path("home"));
    let input = fs::File::open(desk.path("work/.env")).unwrap();
    assert!(piped.current_dir(desk.path("work")).stdin(input).output().unwrap().status.success());
    let listed = desk.expect(0, &["labels", "list"]);
    let names = listed.lines().map(|line| line.rsplit('/').next().unwrap());
    assert_eq!(Vec::from_iter(names), ["by-chance", "by-input", "by-look", "by-name"], "{listed}");
}
