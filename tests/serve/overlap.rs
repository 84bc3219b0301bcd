//! Calls that are in flight together.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::service::{Site, Task, eventually};
use crate::{Store, begin, pay, site, site_for};

on_both_stores! {
    reads_that_the_client_makes_are_taken_from_concurrent_requests,
    reads_that_the_service_makes_for_eight_requests_overlap,
    reads_that_the_service_makes_for_one_turn_overlap,
    a_read_fails_with_its_instance_and_the_others_go_on,
    no_call_is_taken_while_one_that_changes_something_is_in_flight,
}

/// A site whose receiver answers only when the test says so.
fn site_with_listener(store: Store) -> (TcpListener, Site) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_for(store, &format!("http://{}", listener.local_addr().unwrap()));
    (listener, site)
}

/// Takes one read, and gives the value in its query.
fn arrival(listener: &TcpListener) -> (TcpStream, String) {
    let stream = listener.accept().unwrap().0;
    let lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let value = head[0].split(['=', ' ']).nth(2).unwrap().to_owned();
    (stream, value)
}

fn echo((mut stream, value): (TcpStream, String)) {
    write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{value}", value.len())
        .unwrap();
}

/// A read that the service makes. Every other one is a fetch, which goes through the outbox.
fn read(number: usize) -> Value {
    json!({"tool": (["look_up", "search"][number % 2]), "args": {"name": format!("n{number}")}})
}

/// Posts a turn under a key, again for as long as the transaction is busy.
fn turn(task: &Task, key: &str, calls: Value) -> Value {
    let send = || task.client.post_keyed(&task.path("calls"), key, json!({"calls": calls}));
    eventually(|| Some(send()).filter(|reply| !reply.is_busy())).ok()["answers"].take()
}

#[track_caller]
fn assert_echoed(answer: &Value, number: usize) {
    assert_eq!((&answer["status"], &answer["text"]), (&json!("done"), &json!(format!("n{number}"))));
}

fn reads_that_the_client_makes_are_taken_from_concurrent_requests(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = &begin(&server.client("agent"), json!({}));
    let answers = std::thread::scope(|scope| {
        let requests =
            ["a", "b"].map(|key| scope.spawn(move || turn(task, key, json!([{"tool": "invoice"}]))));
        requests.map(|request| request.join().unwrap()[0].take())
    });
    assert_eq!(answers.map(|mut answer| answer["status"].take()), ["run", "run"]);
    assert_eq!(task.show()["unanswered"], json!([2, 3]));
    for call in [3, 2] {
        assert_eq!(task.post("results", json!({"call": call, "text": "{}"})).ok()["status"], "done");
    }
    assert_eq!(task.ask("commit")["state"], "committed");
}

fn reads_that_the_service_makes_for_eight_requests_overlap(store: Store) {
    let (listener, site) = site_with_listener(store);
    let servers = [site.serve(&[]), site.serve(&[])];
    let task = begin(&servers[0].client("agent"), json!({}));
    let answers = std::thread::scope(|scope| {
        let requests = [0, 1, 2, 3, 4, 5, 6, 7].map(|number| {
            let task = task.by(servers[number / 4].client("agent"));
            scope.spawn(move || turn(&task, &format!("k{number}"), json!([read(number)]))[0].take())
        });
        // None is answered until all have arrived.
        let arrived = [(); 8].map(|()| arrival(&listener));
        task.client.post_keyed(&task.path("calls"), "k7", json!({"calls": [read(7)]})).refused(409, "busy");
        task.post("results", json!({"call": 2, "text": "forged"})).refused(409, "conflict");
        task.post("commit", json!({})).refused(409, "conflict");
        assert_eq!(task.show()["unanswered"], json!([]));
        arrived.into_iter().rev().for_each(echo);
        requests.map(|request| request.join().unwrap())
    });
    answers.iter().enumerate().for_each(|(number, answer)| assert_echoed(answer, number));
    assert_eq!(turn(&task, "k7", json!([read(7)]))[0], answers[7]);
    let committed = task.ask("commit");
    let fetches =
        Vec::from_iter(committed["effects"].as_array().unwrap().iter().map(|effect| &effect["state"]));
    assert_eq!((&committed["state"], fetches), (&json!("committed"), vec![&json!("sent"); 4]));
    assert_eq!(servers[0].client("approver").get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn reads_that_the_service_makes_for_one_turn_overlap(store: Store) {
    let (listener, site) = site_with_listener(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    let answers = std::thread::scope(|scope| {
        let request = scope.spawn(|| turn(&task, "k", (0..8).map(read).collect()));
        [(); 8].map(|()| arrival(&listener)).into_iter().for_each(echo);
        request.join().unwrap()
    });
    (0..8).for_each(|number| assert_echoed(&answers[number], number));
    assert_eq!(task.ask("commit")["state"], "committed");
}

fn a_read_fails_with_its_instance_and_the_others_go_on(store: Store) {
    let (listener, site) = site_with_listener(store);
    let (dying, surviving) = (site.serve(&[]), site.serve(&[]));
    let task = begin(&surviving.client("agent"), json!({}));
    let (doomed, lost) = (dying.client("agent"), json!({"calls": [read(1)]}).to_string());
    std::thread::scope(|scope| {
        scope.spawn(|| doomed.send("POST", &task.path("calls"), Some("lost"), &lost).unwrap_err());
        let _unanswered = arrival(&listener);
        let other = scope.spawn(|| turn(&task, "other", json!([read(2)])));
        let arrived = arrival(&listener);
        drop(dying);
        let retried = turn(&task, "lost", json!([read(1)]))[0].take();
        assert!(retried["text"].as_str().unwrap().contains("cut short"), "{retried}");
        echo(arrived);
        assert_echoed(&other.join().unwrap()[0], 2);
    });
    let committed = task.ask("commit");
    assert_eq!(
        (&committed["state"], &committed["effects"][0]["state"]),
        (&json!("committed"), &json!("failed"))
    );
}

fn no_call_is_taken_while_one_that_changes_something_is_in_flight(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    for (tool, args) in [("book_now", json!({"room": "1"})), ("write_file", json!({"path": "a", "text": ""}))]
    {
        let call = task.call(tool, args)["call"].take();
        for next in [json!({"tool": "invoice"}), json!({"tool": "pay", "args": {"to": "ACC-1", "amount": 1}})]
        {
            let refusal = task.post("calls", json!({"calls": [next]})).refused(409, "conflict");
            assert_eq!(refusal, format!("call #{call} waits for its result; give that first"));
        }
        task.post("results", json!({"call": call, "text": r#"{"id": "b-1"}"#})).ok();
    }
    // The refused requests left nothing in the trace, and did not make the instance read it again.
    let payment = pay(&task, "ACC-1", 1);
    assert_eq!((&payment["call"], &payment["status"]), (&json!(6), &json!("held")));
    let metrics = server.client("admin").get("/metrics").text;
    assert!(metrics.contains("tidegate_resumptions_total{from=\"journal\"} 1\n"), "{metrics}");
}
