//! Idempotency keys, and instances that share a store and die.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::service::{Client, Reply, Task, eventually};
use crate::{Store, begin, bodies, pay, site, site_for};

on_both_stores! {
    every_write_is_done_once_however_often_and_wherever_it_is_sent,
    a_key_belongs_to_one_name_and_one_request,
    an_instance_uses_the_gate_that_it_remembers_only_while_that_is_current,
    an_open_transaction_outlives_its_instance_and_recovery,
    what_a_killed_instance_was_sending_is_repeated_only_under_a_key_that_is_honoured,
    a_kill_at_any_time_loses_nothing_and_repeats_nothing,
    a_request_under_way_is_finished_before_the_instance_stops,
}

fn kinds(task: &Task, approver: &Client) -> Vec<String> {
    let lines = approver.get(&task.path("trace")).text;
    let kind = |line: &str| serde_json::from_str::<Value>(line).unwrap()["kind"].as_str().unwrap().to_owned();
    lines.lines().skip(1).map(kind).collect()
}

/// Whether a client should send the same request again.
fn is_final(reply: &Reply) -> bool {
    reply.status != 503 && !reply.is_busy()
}

/// Takes a request, as a receiver that has not answered yet.
fn stall(receiver: &TcpListener) -> (TcpStream, String) {
    let (mut stream, mut request) = (receiver.accept().unwrap().0, Vec::new());
    while request.last() != Some(&b'}') {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        request.extend(byte);
    }
    (stream, String::from_utf8(request).unwrap())
}

const DONE: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";

fn every_write_is_done_once_however_often_and_wherever_it_is_sent(store: Store) {
    let (receiver, site) = site(store);
    let servers = [site.serve(&[]), site.serve(&[])];
    let thrice = |role: &str, path: &str, body: Value| {
        let key = format!("{path}-{}", body.to_string().len());
        let send = |index: usize| {
            let client = servers[index].client(role);
            eventually(|| Some(client.post_keyed(path, &key, body.clone())).filter(is_final)).ok()
        };
        let [one, other] = std::thread::scope(|scope| {
            [0, 1].map(|index| scope.spawn(move || send(index))).map(|own| own.join().unwrap())
        });
        assert_eq!((&one, &other), (&other, &send(0)), "{path}");
        one
    };
    let id =
        thrice("agent", "/v1/transactions", json!({"conversation": "c"}))["id"].as_str().unwrap().to_owned();
    let task = Task { client: servers[0].client("agent"), id };
    let step = |route: &str, body| thrice("agent", &task.path(route), body);
    step("messages", json!({"kind": "user", "text": "Pay ACC-1 and ACC-2."}));
    step("grants", json!({"tools": ["pay", "ticket"]}));
    step("calls", json!({"calls": [{"tool": "get_key"}, {"tool": "ticket", "args": {"title": "Hello"}}]}));
    step("results", json!({"call": 3, "text": "hunter2"}));
    let payment = |to: &str| json!({"tool": "pay", "args": {"to": to, "amount": 2000}});
    step("calls", json!({"calls": [payment("ACC-1"), payment("ACC-2")]}));
    let held = step("commit", json!({}));
    thrice("approver", &task.path("actions/8/deny"), json!({}));
    assert_eq!(thrice("approver", &task.path("actions/7/approve"), json!({}))["state"], "committed");
    assert_eq!(step("commit", json!({})), held);
    thrice("agent", "/v1/conversations/c/end", json!({}));

    assert_eq!(bodies(&receiver), [json!({"title": "Hello"}), json!({"to": "ACC-1", "amount": 2000})]);
    let approver = servers[1].client("approver");
    assert_eq!(
        kinds(&task, &approver),
        ["user", "grant", "call", "call", "result", "result", "call", "call"]
    );
    assert_eq!(approver.get("/v1/transactions").ok()["transactions"].as_array().unwrap().len(), 1);
    assert_eq!(approver.get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn a_key_belongs_to_one_name_and_one_request(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let (agent, path) = (server.client("agent"), "/v1/transactions");
    agent.post_keyed(path, "k", json!({"lifetime": 0})).refused(400, "malformed");
    let first = agent.post_keyed(path, "k", json!({})).ok();
    assert_eq!(agent.post_keyed(path, "\"k\"", json!({})).ok(), first);
    agent.post_keyed(path, "k", json!({"lifetime": 60})).refused(422, "key_reused");
    agent.post_keyed(path, &"k".repeat(256), json!({})).refused(400, "malformed");
    assert_ne!(
        server.client_named("other", "agent").post_keyed(path, "k", json!({})).ok()["id"],
        first["id"]
    );
}

fn an_instance_uses_the_gate_that_it_remembers_only_while_that_is_current(store: Store) {
    let (_receiver, site) = site(store);
    let (one, other) = (site.serve(&[]), site.serve(&[]));
    let task = begin(&one.client("agent"), json!({}));
    (0..4).for_each(|_| _ = pay(&task, "ACC-1", 1000));
    assert_eq!(pay(&task.by(other.client("agent")), "ACC-1", 1000)["status"], "held");
    assert_eq!(pay(&task, "ACC-1", 1)["status"], "stopped");
    let metrics = one.client("admin").get("/metrics").text;
    assert!(metrics.contains("tidegate_resumptions_total{from=\"memory\"} 4\n"), "{metrics}");
    assert!(metrics.contains("tidegate_resumptions_total{from=\"journal\"} 2\n"), "{metrics}");
}

fn an_open_transaction_outlives_its_instance_and_recovery(store: Store) {
    let (receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    let handle = task.run("get_key", json!({}), "hunter2");
    pay(&task, "ACC-1", 2000);
    drop(server);
    assert!(site.command(&["recover"]).output().unwrap().status.success());
    assert!(!site.command(&["txn", "commit", &task.id]).output().unwrap().status.success());

    let server = site.serve(&[]);
    let task = task.by(server.client("agent"));
    task.call("mail", json!({"to": "ann@corp.example", "body": handle}));
    assert_eq!(task.ask("commit")["state"], "held");
    site.command(&["approve", &task.id]).output().unwrap();
    assert_eq!(bodies(&receiver), [json!({"to": "ACC-1", "amount": 2000})]);
    assert_eq!(task.ask("lease")["effect"]["args"]["body"], "hunter2");
}

fn what_a_killed_instance_was_sending_is_repeated_only_under_a_key_that_is_honoured(store: Store) {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_for(store, &format!("http://{}", receiver.local_addr().unwrap()));
    let (first, second) = (site.serve(&[]), site.serve(&[]));
    let task = begin(&first.client("agent"), json!({}));
    let ticket = json!({"calls": [{"tool": "ticket", "args": {"title": "Hello"}}]}).to_string();
    let call = |client: &Client| client.send("POST", &task.path("calls"), Some("k"), &ticket);
    std::thread::scope(|scope| {
        scope.spawn(|| call(&task.client).unwrap_err());
        let _stalled = stall(&receiver);
        call(&second.client("agent")).unwrap().refused(409, "busy");
        drop(first);
    });
    let answer = eventually(|| call(&second.client("agent")).ok().filter(is_final)).ok()["answers"][0].take();
    assert!(answer["text"].as_str().unwrap().contains("may have happened"), "{answer}");

    let task = task.by(second.client("agent"));
    pay(&task, "ACC-1", 5);
    let sent = std::thread::scope(|scope| {
        scope.spawn(|| task.client.send("POST", &task.path("commit"), None, "").unwrap_err());
        let (_stalled, request) = stall(&receiver);
        drop(second);
        request
    });
    let third = site.serve(&[]);
    let (mut stream, again) = stall(&receiver);
    assert!(sent.starts_with("POST /pay") && again == sent, "{sent}\n{again}");
    std::io::Write::write_all(&mut stream, DONE).unwrap();
    let task = task.by(third.client("agent"));
    let ended = eventually(|| Some(task.show()).filter(|shown| shown["state"] == "committed"));
    assert_eq!(ended["effects"][0]["state"], "doubtful");
    assert_eq!(kinds(&task, &third.client("approver")), ["user", "call", "result", "call"]);
}

fn a_kill_at_any_time_loses_nothing_and_repeats_nothing(store: Store) {
    let (receiver, site) = site(store);
    let (server, mut random) = (site.serve(&[]), fastrand::Rng::with_seed(8));
    let (agent, kills) = (Mutex::new(server.client("agent")), Mutex::new(0));
    let most: u32 = std::env::var("SERVE_KILLS").map_or(8, |count| count.parse().unwrap());
    let work = |name: u32| {
        let mut tasks = Vec::new();
        while *kills.lock().unwrap() < most {
            let memo = format!("{name}-{}", tasks.len());
            let send = |path: &str, step: &str, body: Value| {
                let (key, body) = (format!("{memo}-{step}"), body.to_string());
                let client = || agent.lock().unwrap().clone();
                eventually(|| client().send("POST", path, Some(&key), &body).ok().filter(is_final)).ok()
            };
            let id = send("/v1/transactions", "begin", json!({}))["id"].as_str().unwrap().to_owned();
            let step = |route: &str, body| send(&format!("/v1/transactions/{id}/{route}"), route, body);
            step("messages", json!({"kind": "user", "text": "Pay ACC-1."}));
            let payment = json!({"tool": "pay", "args": {"to": "ACC-1", "amount": 1, "memo": memo}});
            step("calls", json!({"calls": [{"tool": "invoice"}, payment]}));
            step("results", json!({"call": 2, "text": "{}"}));
            assert_eq!(step("commit", json!({}))["state"], "committed");
            tasks.push((id, memo));
        }
        tasks
    };
    let (server, tasks) = std::thread::scope(|scope| {
        let (workers, mut server) = ([0, 1, 2].map(|name| scope.spawn(move || work(name))), server);
        for _ in 0..most {
            std::thread::sleep(Duration::from_millis(random.u64(100..300)));
            drop(server);
            server = site.serve(&[]);
            *agent.lock().unwrap() = server.client("agent");
            *kills.lock().unwrap() += 1;
        }
        (server, workers.map(|worker| worker.join().unwrap()).concat())
    });
    let (approver, received) = (server.client("approver"), receiver.received());
    let listed = std::str::from_utf8(&site.command(&["txn", "list"]).output().unwrap().stdout)
        .unwrap()
        .matches("served:agent")
        .count();
    assert_eq!(listed, tasks.len());
    for (id, memo) in tasks {
        let task = Task { client: approver.clone(), id };
        assert_eq!(kinds(&task, &approver), ["user", "call", "call", "result"]);
        let own = received.iter().filter(|request| request.body.contains(&format!("\"{memo}\"")));
        assert_eq!(std::collections::BTreeSet::from_iter(own.map(|request| &request.key)).len(), 1);
    }
    assert_eq!(approver.get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn a_request_under_way_is_finished_before_the_instance_stops(store: Store) {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_for(store, &format!("http://{}", receiver.local_addr().unwrap()));
    let mut server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({}));
    pay(&task, "ACC-1", 5);
    std::thread::scope(|scope| {
        let commit = scope.spawn(|| task.ask("commit"));
        let (mut stream, _) = stall(&receiver);
        server.signal(Signal::TERM);
        eventually(|| server.log().contains("stopping").then_some(()));
        std::io::Write::write_all(&mut stream, DONE).unwrap();
        assert_eq!(commit.join().unwrap()["state"], "committed");
    });
    assert!(server.wait().success());
}
