//! The audit log, and recovery inside one process.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::bench::*;

fn with_history() -> Bench {
    let bench = Bench::new(CAP);
    for amount in [1, 2000] {
        let mut task = bench.begin();
        write(&mut task, "b.txt", "new");
        pay(&mut task, "ACC-1", amount);
        drop(task.commit());
    }
    assert_eq!(bench.faults(), [""; 0]);
    bench
}

#[test]
fn a_record_that_is_edited_removed_or_moved_is_found() {
    let cases = [
        ("UPDATE audit SET detail = '{}' WHERE sequence = 3", "record 3 has been edited"),
        ("UPDATE audit SET time = '2020-01-01T00:00:00Z' WHERE sequence = 1", "record 1 has been edited"),
        ("UPDATE audit SET signature = (SELECT signature FROM audit WHERE sequence = 1) WHERE sequence = 2", "record 2 is not signed"),
        ("DELETE FROM audit WHERE sequence = 5", "record 5 is missing"),
        ("DELETE FROM audit WHERE sequence = 1", "record 1 is missing"),
        ("DELETE FROM audit WHERE sequence = 2; UPDATE audit SET sequence = sequence - 1 WHERE sequence > 2", "record 2 has been edited"),
        (
            "UPDATE audit SET sequence = 0 WHERE sequence = 4; UPDATE audit SET sequence = 4 WHERE sequence = 5;
             UPDATE audit SET sequence = 5 WHERE sequence = 0",
            "record 4 has been edited, or does not follow",
        ),
        ("DELETE FROM audit WHERE sequence > 7; DELETE FROM transactions WHERE state = 'aborted'", "its end has been removed"),
        ("DELETE FROM audit", "its end has been removed"),
        ("UPDATE events SET line = replace(line, 'ACC-1', 'ACC-2')", "the trace of transaction"),
        ("UPDATE transactions SET state = 'committed'", "the log does not say so"),
        ("DELETE FROM transactions", "removed from the journal"),
    ];
    for (change, fault) in cases {
        let bench = with_history();
        bench.tamper(change);
        assert!(
            bench.faults().first().is_some_and(|found| found.contains(fault)),
            "{change}: {:?}",
            bench.faults()
        );
    }
}

#[test]
fn a_head_kept_elsewhere_finds_a_log_that_was_cut_and_carried_on() {
    let bench = with_history();
    let head = bench.store().verify_audit(None).unwrap().head;
    drop(bench.begin());
    assert!(bench.store().verify_audit(head.as_deref()).unwrap().faults.is_empty());
    bench.tamper("DELETE FROM audit WHERE sequence > 7; DELETE FROM transactions WHERE state = 'aborted'");
    drop(bench.begin());
    assert_eq!(bench.store().verify_audit(head.as_deref()).unwrap().faults.len(), 1);
}

#[test]
fn a_store_that_has_lost_its_key_says_so() {
    let bench = with_history();
    std::fs::remove_file(bench.path("../home/audit.key")).unwrap();
    assert!(bench.database.open().unwrap_err().to_string().contains("the key that signs the audit log"));
}

#[test]
fn what_a_dead_process_was_sending_is_sent_again_only_if_its_key_is_honoured() {
    for (tool, end, sent) in [("notify", State::Committed, 2), ("page_oncall", State::Promoted, 1)] {
        let bench = Bench::new(CAP);
        let mut task = bench.begin();
        call(&mut task, tool, json!({"to": "#ops"}));
        bench.answers(tool, "die");
        assert!(catch_unwind(AssertUnwindSafe(|| task.commit())).is_err());
        let recovered = bench.recover().remove(0);
        assert_eq!((recovered.state, bench.sent().len(), recovered.doubtful.len()), (end, sent, 2 - sent));
        assert_eq!(bench.faults(), [""; 0]);
    }
}

#[test]
fn recovery_leaves_the_living_alone() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    write(&mut task, "b.txt", "new");
    assert!(bench.recover().is_empty());
    assert!(matches!(bench.store().abort(task.id(), "", bench.host.clone()), Err(RuntimeError::InUse(_))));
    commits(task);
}

#[test]
fn a_secret_that_a_command_puts_in_a_name_stays_out_of_the_log() {
    for severity in ["", "else hold"] {
        let bench = Bench::new(&format!(
            r#"use std.core invariant keep {{ forbid w: mutation where w.writes overlaps "src/" {severity} }}"#
        ));
        for command in
            ["touch src/$(cut -d= -f2 .env)", &format!("touch src/{KEY}"), "touch src/$(cat b.txt)$((6 * 7))"]
        {
            let mut task = bench.begin();
            shell(&mut task, command);
            drop(task.commit());
        }
        let log = json!(bench.store().audit(None).unwrap()).to_string();
        assert!(log.contains("src/b42") && !log.contains("hunter2") && !log.contains(KEY), "{log}");
    }
}
