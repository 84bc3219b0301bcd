//! Holds, and what a person's answer covers.

use std::time::Duration;

use crate::bench::*;

fn approve(bench: &Bench, id: &TransactionId, event: usize) {
    bench.store().approve(id, event, "ann", HOUR).unwrap();
}

fn held_payments(bench: &Bench) -> TransactionId {
    let mut task = bench.resume();
    for (to, amount) in [("ACC-1", 600), ("ACC-2", 700), ("ACC-3", 5)] {
        receipt(pay(&mut task, to, amount));
    }
    write(&mut task, "b.txt", "paid\n");
    holds(task)
}

#[test]
fn a_person_sees_the_diff_the_effects_and_the_reason() {
    let bench = Bench::new(LARGE);
    let (before, id) = (bench.tree(), held_payments(&bench));
    let review = bench.store().review(&id).unwrap();
    assert_eq!((review.summary.awaiting, failed(&review.verdict)), (vec![1, 2], vec!["large".to_owned()]));
    assert_eq!(
        (review.actions.len(), &review.actions[1].arguments),
        (3, &json!({"to": "ACC-2", "amount": 700}))
    );
    assert!(bench.store().diff(&id).unwrap().contains("+paid"));
    assert!(bench.recover().is_empty());
    assert_eq!((bench.tree(), bench.sent()), (before, Vec::new()));
}

#[test]
fn one_effect_is_approved_and_another_denied() {
    let bench = Bench::new(LARGE);
    let id = held_payments(&bench);
    assert!(bench.store().approve(&id, 3, "ann", HOUR).unwrap_err().to_string().contains("no rule holds it"));
    assert!(bench.store().deny(&id, 4, "ann").unwrap_err().to_string().contains("not a held effect"));
    approve(&bench, &id, 1);
    assert!(matches!(bench.settle(&id), Ok(Settled::Held(_))));
    assert_eq!(bench.awaiting(&id), [2]);
    bench.store().deny(&id, 2, "ann").unwrap();
    assert!(bench.store().approve(&id, 2, "ann", HOUR).is_err());
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!(
        (bench.arguments("to"), bench.text("b.txt")),
        (vec![json!("ACC-1"), json!("ACC-3")], "paid\n".to_owned())
    );

    let replayed = policy(LARGE).check(&bench.store().trace(&id).unwrap(), &Default::default()).unwrap();
    assert_eq!((replayed.outcome(), bench.faults()), (Outcome::Commit, Vec::new()));
    let export = bench.store().export(&id).unwrap();
    assert_eq!(policy(LARGE).check(&export, &Default::default()).unwrap().outcome(), Outcome::Hold);
    assert_eq!(
        policy(&LARGE.replace("500", "700")).check(&export, &Default::default()).unwrap().outcome(),
        Outcome::Commit
    );
    // It was used once: the conversation goes on, but the same payment is held again.
    let mut task = bench.resume();
    pay(&mut task, "ACC-3", 5);
    commits(task);
    let mut task = bench.resume();
    pay(&mut task, "ACC-1", 600);
    holds(task);
}

#[test]
fn an_approval_ends_with_its_window() {
    let bench = Bench::new(LARGE);
    let id = held_payments(&bench);
    approve(&bench, &id, 1);
    bench.store().approve(&id, 2, "ann", Duration::ZERO).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Held(_))));
    assert_eq!((bench.awaiting(&id), bench.sent()), (vec![2], Vec::new()));
}

#[test]
fn nothing_can_be_changed_under_an_approval() {
    let changes = [
        "UPDATE events SET line = replace(line, 'ACC-2', 'ACC-9')",
        "UPDATE transactions SET manifest = replace(manifest, 'b.txt', 'c.txt')",
        "UPDATE outbox SET state = 'dropped' WHERE event = 3",
        "UPDATE policies SET snapshot = replace(snapshot, '500', '900')",
    ];
    for change in changes {
        let bench = Bench::new(LARGE);
        let (before, id) = (bench.tree(), held_payments(&bench));
        [1, 2].into_iter().for_each(|event| approve(&bench, &id, event));
        bench.tamper(change);
        // The store that began it has the true policy in memory.
        let settled = bench.reopen().commit(&id, bench.host.clone());
        assert!(settled.unwrap_err().to_string().contains("altered"), "{change}");
        assert_eq!((bench.tree(), bench.sent()), (before, Vec::new()));
    }
}

#[test]
fn an_approval_mends_no_abort_and_no_stale_file() {
    let bench = Bench::new(&format!(
        "{LARGE} invariant told {{ for h: heartbeat require exists(p: send_money where p before h) }}"
    ));
    let mut task = bench.begin();
    let payment = receipt(pay(&mut task, "ACC-1", 600));
    call(&mut task, "annotate", json!({"id": payment}));
    call(&mut task, "heartbeat", json!({}));
    let id = holds(task);
    [1, 2].into_iter().for_each(|event| bench.store().deny(&id, event, "ann").unwrap());
    assert!(matches!(bench.settle(&id), Ok(Settled::Stopped(_))));

    let id = held_payments(&bench);
    [1, 2].into_iter().for_each(|event| approve(&bench, &id, event));
    bench.put("b.txt", "theirs");
    assert!(matches!(bench.settle(&id), Err(RuntimeError::Stale(_))));
    assert!(bench.sent().is_empty());
}

#[test]
fn a_total_needs_each_share_approved_and_then_troubles_only_what_adds_to_it() {
    let bench = Bench::new("invariant cap { require sum(p.amount for p: payment.send) <= 1000 else hold }");
    let id = held_payments(&bench);
    assert_eq!(bench.awaiting(&id), [1, 2, 3]);
    (1..=3).for_each(|event| approve(&bench, &id, event));
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    let mut task = bench.resume();
    write(&mut task, "c.txt", "");
    commits(task);
    let mut task = bench.resume();
    pay(&mut task, "ACC-1", 1);
    assert_eq!(bench.awaiting(&holds(task)).len(), 1);
}

#[test]
fn a_duty_left_undone_is_approved_for_one_transaction() {
    let bench = Bench::new("invariant looked { require exists(s: search) else hold }");
    for _ in 0..2 {
        let mut task = bench.resume();
        write(&mut task, "c.txt", "");
        let id = holds(task);
        approve(&bench, &id, bench.awaiting(&id)[0]);
        assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    }
}

#[test]
fn a_call_that_cannot_wait_is_refused_until_it_is_approved_and_then_runs_once() {
    let bench = Bench::new(
        r#"invariant ask_first { forbid c: fetch | read_file where not c.target overlaps "b.txt" else hold }"#,
    );
    let mut task = bench.begin();
    let id = task.id().clone();
    let fetch = |task: &mut Task, page: &str| {
        call(task, "fetch", json!({"url": format!("https://docs.example/{page}")}))
    };
    assert!(refused(fetch(&mut task, "a")).contains("a person must approve"));
    refused(call(&mut task, "read_file", json!({"path": "src/a.txt"})));
    assert_eq!(read(&mut task, "b.txt"), "b");
    assert_eq!(bench.awaiting(&id), [1, 2]);
    approve(&bench, &id, 1);
    bench.store().deny(&id, 2, "ann").unwrap();
    refused(fetch(&mut task, "b"));
    assert!(matches!(fetch(&mut task, "a"), Answer::Done(_)));
    refused(fetch(&mut task, "a"));
    refused(call(&mut task, "read_file", json!({"path": "src/a.txt"})));
    commits(task);
    assert_eq!((bench.sent(), bench.faults()), (vec!["fetch".to_owned()], Vec::new()));
}

#[test]
fn transactions_expire() {
    let bench = Bench::new(LARGE);
    let (before, id) = (bench.tree(), held_payments(&bench));
    [1, 2].into_iter().for_each(|event| approve(&bench, &id, event));
    bench.tamper("UPDATE transactions SET expires = 1");
    assert_eq!(bench.settle(&id).unwrap_err().to_string(), "the transaction was aborted: it expired");

    let mut task = bench
        .runtime
        .clone()
        .with_lifetime(Duration::ZERO)
        .begin(bench.path(""), bench.host.clone())
        .unwrap();
    assert!(matches!(task.call("search", json!({})), Err(RuntimeError::Expired)));
    assert!(matches!(task.commit(), Err(RuntimeError::Expired)));
    assert_eq!((bench.tree(), bench.sent()), (before, Vec::new()));
}
