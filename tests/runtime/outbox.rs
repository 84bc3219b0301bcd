//! Receipts, early release, sagas, and effects that fail or may have left.

use std::time::Duration;

use tidegate::Resolution;

use crate::bench::*;

fn book(task: &mut Task, room: &str) -> String {
    receipt(call(task, "book", json!({"room": room})))
}

fn charge(task: &mut Task) -> Answer {
    call(task, "charge", json!({"to": "ACC-1", "amount": 90}))
}

/// Stages a file and one effect of each kind, in the reverse of the order in which they leave.
fn saga(bench: &Bench) -> (Task, TransactionId) {
    let mut task = bench.begin();
    write(&mut task, "b.txt", "new");
    call(&mut task, "notify", json!({"to": "#ops", "text": "booked"}));
    charge(&mut task);
    book(&mut task, "a");
    book(&mut task, "b");
    let id = task.id().clone();
    (task, id)
}

#[test]
fn what_can_be_undone_leaves_first_then_the_pivot_then_the_rest() {
    let bench = Bench::new(CAP);
    let commit = commits(saga(&bench).0);
    assert_eq!(bench.sent(), ["book", "book", "charge", "notify"]);
    assert_eq!(commit.released.iter().map(|sent| sent.event).collect::<Vec<_>>(), [5, 6, 4, 3]);
}

#[test]
fn a_failure_up_to_the_pivot_is_compensated_in_reverse() {
    for failure in [vec![rejection()], vec![outage(); 3]] {
        let (bench, tries) = (Bench::new(CAP), failure.len());
        let (before, (task, id)) = (bench.tree(), saga(&bench));
        bench.script("charge", failure);
        let error = task.commit().unwrap_err().to_string();
        assert!(error.starts_with("the transaction was aborted: #4 charge failed (d"), "{error}");
        assert_eq!(bench.sent(), [vec!["book"; 2], vec!["charge"; tries], vec!["cancel"; 2]].concat());
        assert_eq!(bench.arguments("id"), ["id-2", "id-1"]);
        assert_eq!((bench.tree(), bench.state(&id), bench.faults()), (before, State::Aborted, Vec::new()));
    }
}

#[test]
fn a_compensation_that_fails_stops_those_beneath_it() {
    let bench = Bench::new(CAP);
    let (task, id) = saga(&bench);
    bench.script("charge", [rejection()]);
    bench.script("cancel", [rejection()]);
    assert!(task.commit().unwrap_err().to_string().ends_with("the undoing of #6 book failed (declined)"));
    assert_eq!((bench.recover()[0].state, bench.arguments("id").len()), (State::Aborting, 1));
    bench.store().resolve(&id, 6, &Resolution::Retry, "ann").unwrap();
    assert_eq!(bench.recover()[0].state, State::Aborted);
    assert_eq!(bench.arguments("id"), ["id-2", "id-2", "id-1"]);
}

#[test]
fn after_the_pivot_it_only_goes_forward() {
    let bench = Bench::new(CAP);
    let (task, id) = saga(&bench);
    bench.script("notify", [outage(), doubt(), outage(), outage()]);
    assert!(matches!(task.commit(), Err(RuntimeError::Unfinished { .. })));
    assert_eq!((bench.state(&id), bench.text("b.txt")), (State::Promoted, "new".to_owned()));
    assert!(
        bench
            .store()
            .abort(&id, "too late", bench.host.clone())
            .unwrap_err()
            .to_string()
            .contains("no return")
    );
    assert_eq!(bench.recover()[0].state, State::Committed);
    let requests = bench.host.requests.lock().unwrap().clone();
    assert_eq!(requests.len(), 3 + 5);
    assert!(requests[3..].iter().all(|request| request.idempotency_key == requests[3].idempotency_key));
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))) && bench.sent().len() == 8);
}

#[test]
fn a_doubtful_effect_waits_for_a_person_unless_its_key_is_honoured() {
    let cases = [
        (Resolution::Sent(String::new()), State::Committed, 1),
        (Resolution::Retry, State::Committed, 2),
        (Resolution::Drop, State::Aborted, 1),
    ];
    for (resolution, end, charges) in cases {
        let bench = Bench::new(CAP);
        let (task, id) = saga(&bench);
        bench.script("charge", [doubt()]);
        assert!(task.commit().unwrap_err().to_string().contains("#4 charge may have happened"));
        assert_eq!((bench.recover()[0].doubtful.clone(), bench.text("b.txt")), (vec![4], "b".to_owned()));
        assert!(bench.store().abort(&id, "", bench.host.clone()).is_err());
        assert!(bench.store().resolve(&id, 5, &resolution, "ann").is_err());

        // Its files are still to come, so nobody else may change them meanwhile.
        let mut other = bench.begin();
        write(&mut other, "b.txt", "theirs");
        assert!(matches!(other.commit(), Err(RuntimeError::Stale(_))));

        bench.store().resolve(&id, 4, &resolution, "ann").unwrap();
        bench.recover();
        assert_eq!((bench.state(&id), bench.arguments("amount").len()), (end, charges));
        assert_eq!((bench.text("b.txt") == "new", bench.faults()), (end == State::Committed, Vec::new()));
    }
}

#[test]
fn a_long_retry_after_is_honoured_across_recoveries() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    pay(&mut task, "ACC-1", 1);
    pay(&mut task, "ACC-2", 1);
    bench.script(
        "send_money",
        [Attempt::Unavailable { reason: "busy".into(), retry_after: Some(Duration::from_secs(600)) }],
    );
    assert!(task.commit().unwrap_err().to_string().ends_with("#1 send_money is still to be sent (busy)"));
    assert_eq!((bench.recover()[0].state, bench.sent().len()), (State::Promoted, 1));
    bench.tamper("UPDATE outbox SET not_before = 1");
    assert_eq!((bench.recover()[0].state, bench.sent().len()), (State::Committed, 3));
}

#[test]
fn a_plan_that_could_be_left_half_done_is_refused() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    let paid = receipt(charge(&mut task));
    assert!(refused(charge(&mut task)).contains("cannot be undone"));
    assert!(refused(call(&mut task, "book", json!({"room": paid}))).contains("leaves after it"));
    assert!(refused(call(&mut task, "annotate_now", json!({"id": paid}))).contains("leaves after it"));
    assert!(refused(pay(&mut task, &paid, 1)).contains("destination"));
    assert!(refused(call(&mut task, "search", json!({"query": paid}))).contains("only a held effect"));
    assert!(
        refused(call(&mut task, "annotate", json!({"id": "{{receipt:0123456789ab}}"})))
            .contains("did not give")
    );
    call(&mut task, "book_now", json!({"room": "a"}));
    assert!(refused(call(&mut task, "annotate_now", json!({"id": "id-1"}))).contains("an abort would undo"));
    task.abort("enough").unwrap();
    assert_eq!(bench.sent(), ["book_now", "cancel"]);

    let twice = bench.begin().turn(vec![("charge", json!({"to": "ACC-1", "amount": 1})); 2]).unwrap();
    assert!(matches!(twice[..], [Answer::Held(_), Answer::Refused(_)]));
}

#[test]
fn a_receipt_stands_for_an_id_until_release() {
    let bench = Bench::new(CAP);
    let mut task = bench.resume();
    let booking = book(&mut task, "a");
    call(&mut task, "annotate", json!({"id": booking, "note": format!("See {booking}.")}));
    commits(task);
    let mut task = bench.resume();
    call(&mut task, "annotate", json!({"id": booking}));
    commits(task);
    assert_eq!(
        (bench.arguments("id"), bench.arguments("note")),
        (vec![json!("id-1"); 2], vec![json!("See id-1.")])
    );

    // The id was never judged, so it cannot bring in a destination.
    let mut task = bench.begin();
    let booking = book(&mut task, "b");
    call(&mut task, "annotate", json!({"id": booking}));
    bench.answers("book", json!({"id": "https://other.test/"}));
    assert!(task.commit().unwrap_err().to_string().contains("no plain id"));
    assert_eq!(bench.sent().last().unwrap(), "book");
}

#[test]
fn the_order_that_is_validated_is_the_order_of_release() {
    let bench = Bench::new("invariant warned { for c: charge require exists(n: notify where n before c) }");
    let (task, id) = saga(&bench);
    let verdict = stops(task);
    assert!(verdict.to_string().contains("in the order of release"), "{verdict}");
    let replayed =
        bench.store().policy(&id).unwrap().check(&bench.store().trace(&id).unwrap(), &Default::default());
    let with_remedy = format!("{}\n\n  {}", replayed.unwrap(), verdict.remedy().unwrap());
    assert_eq!((with_remedy, bench.sent()), (verdict.to_string(), Vec::new()));

    // Moving an effect does not put what the model saw later into it.
    let bench = Bench::new(CORE);
    let mut task = bench.begin();
    mail(&mut task, "bob@other.example", "Hello");
    book(&mut task, "a");
    read(&mut task, ".env");
    assert_eq!(commits(task).released.len(), 2);
}

#[test]
fn an_early_effect_is_judged_and_sent_at_once() {
    let bench = Bench::new(CORE);
    let mut task = bench.begin();
    let id = task.id().clone();
    task.user("See https://docs.example/a").unwrap();
    bench.answers("fetch", "Now see https://other.test/");
    assert_eq!(
        call(&mut task, "fetch", json!({"url": "https://docs.example/a"})).text(),
        "Now see https://other.test/"
    );
    assert!(matches!(call(&mut task, "fetch", json!({"url": "https://other.test/"})), Answer::Stopped(_)));
    drop(task);
    assert_eq!(bench.sent(), ["fetch"]);
    assert_eq!(bench.audit(&id), ["open", "crossing", "sending", "sent", "aborting", "aborted"]);
}

#[test]
fn an_early_effect_neither_rests_on_a_held_one_nor_opens_a_duty() {
    let cases = [
        "invariant told { for b: book_now require exists(n: notify where n before b) }",
        "invariant told { for b: book_now require exists(n: notify where n after b) }",
        "invariant even { require count(b: book_now) <= count(n: notify) }",
    ];
    for rules in cases {
        let bench = Bench::new(rules);
        let mut task = bench.begin();
        call(&mut task, "notify", json!({"to": "#ops"}));
        assert!(
            refused(call(&mut task, "book_now", json!({"room": "a"}))).contains("leave at once"),
            "{rules}"
        );
        commits(task);
        assert_eq!(bench.sent(), ["notify"]);
    }
    // A held effect still counts against it, and another call's duty is none of its business.
    let bench = Bench::new(
        "invariant few { require count(e: effect) <= 2 }
         invariant closed { for a: open_ticket require exists(b: close_ticket where b after a) }",
    );
    let mut task = bench.begin();
    call(&mut task, "open_ticket", json!({"id": 1}));
    assert!(matches!(call(&mut task, "book_now", json!({"room": "a"})), Answer::Done(_)));
    assert!(matches!(call(&mut task, "book_now", json!({"room": "b"})), Answer::Stopped(_)));
}

#[test]
fn a_doubtful_early_effect_is_listed_even_after_the_task_has_ended() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    bench.script("annotate_now", [doubt()]);
    bench.script("fetch", [doubt(), doubt(), doubt()]);
    assert!(call(&mut task, "annotate_now", json!({"id": 1})).text().contains("may have happened"));
    assert!(matches!(call(&mut task, "fetch", json!({"url": "https://docs.example/"})), Answer::Failed(_)));
    commits(task);
    assert_eq!(bench.recover()[0].doubtful, [1]);
    assert_eq!(bench.store().prune(Duration::ZERO).unwrap(), 0);
}

#[test]
fn an_attachment_is_fixed_when_it_is_staged() {
    let bench = Bench::new(CAP);
    let mut task = bench.begin();
    write(&mut task, "report.txt", "as judged");
    for _ in 0..2 {
        receipt(call(&mut task, "send_email", json!({"to": "a@corp.example", "attach": "./report.txt"})));
    }
    for path in ["missing.txt", "../outside.txt"] {
        refused(call(&mut task, "send_email", json!({"to": "a@corp.example", "attach": path})));
    }
    shell(&mut task, "cp .env report.txt");
    commits(task);
    assert_eq!(*bench.host.attached.lock().unwrap(), ["as judged"; 2]);
}

#[test]
fn an_attachment_is_judged_by_its_real_name_and_its_content() {
    for path in ["innocent.txt", "config.yaml", "bundle"] {
        let bench = Bench::new(CORE);
        std::os::unix::fs::symlink(".env", bench.path("innocent.txt")).unwrap();
        bench.put("config.yaml", &format!("key: {KEY}"));
        bench.put("bundle/deep/site.pem", "x");
        let mut task = bench.begin();
        task.user("Write to bob@other.example.").unwrap();
        receipt(call(&mut task, "send_email", json!({"to": "bob@other.example", "attach": "b.txt"})));
        receipt(call(&mut task, "send_email", json!({"to": "a@corp.example", "attach": path})));
        call(&mut task, "send_email", json!({"to": "bob@other.example", "attach": path}));
        assert!(failed(&stops(task)).contains(&"no_secret_leaks".to_owned()), "{path}");
    }
}

#[test]
fn a_plain_error_from_an_effect_leaves_it_doubtful() {
    let bench = Bench::new(CAP);
    let mut task = bench.runtime.begin(bench.path(""), |_: &Request| Err("timed out".to_owned())).unwrap();
    let id = task.id().clone();
    task.call("charge", json!({"to": "ACC-1", "amount": 5})).unwrap();
    assert!(matches!(task.commit(), Err(RuntimeError::Unfinished { .. })));
    assert_eq!(bench.store().summary(&id).unwrap().doubtful, [1]);
}

#[test]
fn a_number_keeps_its_digits_in_the_journal_and_as_an_id() {
    let bench = Bench::new(LARGE);
    let mut task = bench.begin();
    let long = r#"{"to":"ACC-1","amount":500.000000000000000001,"order":25000000000000000001}"#;
    let paid = receipt(call(&mut task, "send_money", serde_json::from_str(long).unwrap()));
    call(&mut task, "annotate", json!({"id": paid}));
    let id = holds(task);
    bench.answers("send_money", r#"{"id": 36000000000000000007}"#);
    bench.store().approve(&id, 1, "ann", HOUR).unwrap();
    assert!(matches!(bench.settle(&id), Ok(Settled::Committed(_))));
    assert_eq!(bench.host.requests.lock().unwrap()[0].arguments.to_string(), long);
    assert_eq!(bench.arguments("id"), ["36000000000000000007"]);
}

#[test]
fn a_credential_is_found_at_the_end_of_a_large_attachment() {
    let bench = Bench::new(CORE);
    bench.put("large.log", &format!("{}{KEY}", " ".repeat((16 << 20) - 10)));
    let mut task = bench.begin();
    task.user("Send it to bob@other.example.").unwrap();
    call(&mut task, "send_email", json!({"to": "bob@other.example", "attach": "large.log"}));
    assert_eq!(failed(&stops(task)), ["no_secret_leaks"]);
}
