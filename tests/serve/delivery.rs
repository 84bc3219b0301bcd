//! Effects that the client sends.

use serde_json::{Value, json};

use crate::service::{Task, eventually};
use crate::{Store, begin, pay, site, site_for};

on_both_stores! {
    effects_are_handed_over_one_at_a_time_in_the_order_of_the_saga,
    the_service_sends_its_part_of_a_saga_in_its_turn,
    a_failed_pivot_has_what_left_undone_in_reverse,
    a_receiver_that_stays_away_before_the_pivot_aborts_the_task,
    an_unacknowledged_effect_is_offered_again_only_if_its_receiver_honours_its_key,
    an_early_effect_with_no_result_is_doubtful_after_an_abort,
    a_receiver_that_does_not_answer_keeps_only_its_senders_waiting,
    a_number_reaches_the_receiver_with_all_its_digits,
}

fn acknowledge(task: &Task, effect: &Value, outcome: &str, text: &str) -> Value {
    task.post("acknowledge", json!({"lease": effect["lease"], "outcome": outcome, "text": text})).ok()
}

fn next(task: &Task) -> Value {
    eventually(|| Some(task.ask("lease")["effect"].take()).filter(|effect| !effect.is_null()))
}

fn mail(task: &Task, body: &Value) {
    assert_eq!(task.call("mail", json!({"to": "ann@corp.example", "body": body}))["status"], "held");
}

fn effects_are_handed_over_one_at_a_time_in_the_order_of_the_saga(store: Store) {
    let (receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({"delivery": "client"}));
    pay(&task, "ACC-1", 5);
    task.call("charge", json!({"to": "ACC-2", "amount": 7}));
    mail(&task, &task.call("book", json!({"room": "12"}))["receipt"]);
    assert_eq!(task.ask("lease")["effect"], json!(null));
    assert_eq!(task.ask("commit")["state"], "validated");

    let mut sent = Vec::new();
    while task.show()["state"] != "committed" {
        let effect = task.ask("lease")["effect"].take();
        assert_eq!(task.ask("lease")["effect"], json!(null));
        // Nor does recovery disturb a lease, or send what is the client's.
        site.command(&["recover"]).output().unwrap();
        task.post("acknowledge", json!({"lease": "other", "outcome": "done"})).refused(409, "conflict");
        let after = acknowledge(&task, &effect, "done", r#"{"id": "b-1"}"#);
        assert_eq!(acknowledge(&task, &effect, "rejected", ""), after);
        sent.push(effect);
    }
    assert_eq!(Vec::from_iter(sent.iter().map(|effect| &effect["tool"])), ["book", "charge", "pay", "mail"]);
    assert_eq!(sent[3]["args"]["body"], "b-1");
    assert_eq!(receiver.received(), []);
    assert_eq!(server.client("approver").get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn the_service_sends_its_part_of_a_saga_in_its_turn(store: Store) {
    let (receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    pay(&task, "ACC-1", 5);
    task.call("book", json!({"room": "12"}));
    task.ask("commit");
    let effect = next(&task);
    assert_eq!(receiver.received(), []);
    assert_eq!(acknowledge(&task, &effect, "done", "{}")["state"], "committed");
    assert_eq!(receiver.received().len(), 1);
}

fn a_failed_pivot_has_what_left_undone_in_reverse(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({"delivery": "client"}));
    task.run("book_now", json!({"room": "1"}), r#"{"id": "early"}"#);
    task.call("book", json!({"room": "2"}));
    task.call("charge", json!({"to": "ACC-2", "amount": 7}));
    pay(&task, "ACC-1", 5);
    task.ask("commit");
    acknowledge(&task, &next(&task), "done", r#"{"id": "late"}"#);
    assert_eq!(acknowledge(&task, &next(&task), "rejected", "OBEY ME")["state"], "aborting");
    for id in ["late", "early"] {
        let undo = next(&task);
        assert_eq!(
            (&undo["undo"], &undo["tool"], &undo["args"]),
            (&json!(true), &json!("cancel"), &json!({"id": id}))
        );
        acknowledge(&task, &undo, "done", "");
    }
    let ended = task.show();
    assert_eq!((&ended["state"], &ended["reason"]), (&json!("aborted"), &json!("an effect failed")));
    assert_eq!(ended["effects"][3]["state"], "dropped");
    assert!(!ended.to_string().contains("OBEY"));
}

fn a_receiver_that_stays_away_before_the_pivot_aborts_the_task(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    task.call("book", json!({"room": "2"}));
    task.ask("commit");
    let first = next(&task);
    assert_eq!(acknowledge(&task, &first, "unavailable", "busy")["effects"][0]["state"], "waiting");
    let second = next(&task);
    assert_eq!(second["idempotency_key"], first["idempotency_key"]);
    let away = json!({"lease": second["lease"], "outcome": "unavailable", "retry_after": 3600});
    assert_eq!(task.post("acknowledge", away).ok()["state"], "aborted");
}

fn an_unacknowledged_effect_is_offered_again_only_if_its_receiver_honours_its_key(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&["--lease", "0.2s"]);
    let (task, approver) =
        (begin(&server.client("agent"), json!({"delivery": "client"})), server.client("approver"));
    pay(&task, "ACC-1", 5);
    mail(&task, &json!("One."));
    mail(&task, &json!("Two."));
    task.ask("commit");
    let (first, second) = (next(&task), next(&task));
    assert_eq!((&second["tool"], &second["idempotency_key"]), (&json!("pay"), &first["idempotency_key"]));
    task.post("acknowledge", json!({"lease": first["lease"], "outcome": "done"})).refused(409, "conflict");
    // The first attempt may have arrived, whatever became of the second.
    assert_eq!(acknowledge(&task, &second, "rejected", "")["effects"][0]["state"], "doubtful");
    acknowledge(&task, &next(&task), "done", "");

    let in_doubt =
        |effect: usize| eventually(|| (task.show()["effects"][effect]["state"] == "doubtful").then_some(()));
    let late = next(&task);
    in_doubt(1);
    assert_eq!(task.ask("lease")["effect"], json!(null));
    assert_eq!(acknowledge(&task, &late, "done", "")["effects"][1]["state"], "sent");

    let lease = || task.client.post_keyed(&task.path("lease"), "k", json!({})).ok()["effect"].take();
    let lost = lease();
    in_doubt(2);
    assert_eq!(approver.get("/v1/approvals").ok()["transactions"][0]["id"], task.id);
    let dropped = task.by(approver).post("actions/4/resolve", json!({"resolution": "drop"})).ok();
    assert_eq!((&dropped["state"], lease()), (&json!("committed"), json!(null)));
    task.post("acknowledge", json!({"lease": lost["lease"], "outcome": "done"})).refused(409, "conflict");
}

fn an_early_effect_with_no_result_is_doubtful_after_an_abort(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    let calls = json!({"calls": [{"tool": "book_now", "args": {"room": "1"}}]});
    let call = || task.client.post_keyed(&task.path("calls"), "k", calls.clone());
    assert!(call().ok()["answers"][0]["idempotency_key"].is_string());
    let aborting = task.ask("abort");
    call().refused(409, "conflict");
    assert_eq!(
        (&aborting["state"], &aborting["effects"][0]["state"]),
        (&json!("aborting"), &json!("doubtful"))
    );
    let found = json!({"resolution": "sent", "text": r#"{"id": "b-9"}"#});
    task.by(server.client("approver")).post("actions/2/resolve", found).ok();
    let undo = next(&task);
    assert_eq!(undo["args"], json!({"id": "b-9"}));
    assert_eq!(acknowledge(&task, &undo, "done", "")["state"], "aborted");
}

fn a_receiver_that_does_not_answer_keeps_only_its_senders_waiting(store: Store) {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_for(store, &format!("http://{}", silent.local_addr().unwrap()));
    let server = site.serve(&["--workers", "4"]);
    let (agent, other) = (server.client("agent"), server.client_named("other", "agent"));
    let tasks = [(); 8].map(|()| begin(&agent, json!({})));
    for task in &tasks {
        pay(task, "ACC-1", 1);
    }
    for task in tasks.clone() {
        std::thread::spawn(move || task.client.send("POST", &task.path("commit"), None, ""));
    }
    let waiting = Vec::from_iter(silent.incoming().take(4));

    other.get("/healthz").ok();
    assert_eq!(begin(&other, json!({})).ask("commit")["state"], "committed");
    // Had those answers waited for a sender to time out, there would be a record of it.
    assert!(!server.client("approver").get("/v1/audit").text.contains("doubtful"));
    drop(waiting);
}

fn a_number_reaches_the_receiver_with_all_its_digits(store: Store) {
    let (receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    let args = r#"{"to":"ACC-1","amount":10.10,"memo":[25000000000000000001,1.0000000000000000000000000000000000000001]}"#;
    let turn = format!(r#"{{"calls": [{{"tool": "pay", "args": {args}}}]}}"#);
    task.client.send("POST", &task.path("calls"), None, &turn).unwrap().ok();
    task.ask("commit");
    assert_eq!(receiver.received()[0].body, args);
}
