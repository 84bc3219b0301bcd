//! Being told: webhooks, and requests that wait for a decision.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::postgres::Postgres;
use crate::receiver::{Received, read};
use crate::service::{Client, Server, Site, Task, eventually};
use crate::{Store, begin, pay, site, site_with};

on_both_stores! {
    a_hold_a_doubt_and_an_outcome_are_each_announced_once_and_signed,
    no_kill_and_no_refusal_loses_a_notice,
    a_request_waits_for_a_decision_that_is_made_elsewhere,
}

/// A webhook's receiver, which answers only when a test does.
struct Inbox {
    listener: TcpListener,
    secret: String,
}

impl Inbox {
    fn new(site: &Site, flags: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/private-path", listener.local_addr().unwrap());
        let output = site.command(&["webhook", "add", &url]).args(flags).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Self { listener, secret: String::from_utf8(output.stdout).unwrap().trim().to_owned() }
    }

    /// The next request, whose signature must be right, and its connection.
    fn next(&self) -> (Received, TcpStream) {
        let (stream, _) = eventually(|| self.listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        let request = read(&stream).unwrap();
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| request.header(&format!("webhook-{name}")).unwrap());
        let key = BASE64.decode(self.secret.strip_prefix("whsec_").unwrap()).unwrap();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&key)
            .unwrap()
            .chain_update(format!("{id}.{time}.{}", request.body));
        mac.verify_slice(&BASE64.decode(signature.strip_prefix("v1,").unwrap()).unwrap()).unwrap();
        (request, stream)
    }

    fn answer(&self, status: u16) -> Received {
        let (request, mut stream) = self.next();
        write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
        request
    }

    fn take(&self) -> Value {
        serde_json::from_str(&self.answer(200).body).unwrap()
    }

    /// The next notice must be of this type and task. Gives its data.
    #[track_caller]
    fn hears(&self, kind: &str, task: &Task) -> Value {
        let mut notice = self.take();
        assert_eq!(
            (&notice["type"], &notice["data"]["transaction"]),
            (&json!(kind), &json!(task.id)),
            "{notice}"
        );
        notice["data"].take()
    }
}

fn held(server: &Server) -> Task {
    let task =
        begin(&server.client("agent"), json!({"delivery": "client", "requester": "rita@corp.example"}));
    task.call("pay", json!({"to": "ACC-1", "amount": 1500, "memo": "<!channel> hunter2"}));
    assert_eq!(task.ask("commit")["state"], "held");
    task
}

fn acknowledge(task: &Task, outcome: &str) {
    let lease = task.ask("lease")["effect"]["lease"].take();
    task.post("acknowledge", json!({"lease": lease, "outcome": outcome})).ok();
}

fn a_hold_a_doubt_and_an_outcome_are_each_announced_once_and_signed(store: Store) {
    let (_receiver, site) =
        site_with(store, "invariant tickets { forbid t: ticket else hold for 2 from support }");
    let (program, chat) = (Inbox::new(&site, &[]), Inbox::new(&site, &["--slack", "--group", "default"]));
    let flags = ["--public-url", "https://tidegate.corp.example"];
    let (server, _other) = (site.serve(&flags), site.serve(&flags));
    let approver = server.client("approver");

    let task = held(&server);
    let expected = json!({
        "transaction": task.id, "agent": "agent", "requester": "rita@corp.example", "outcome": "held",
        "actions": [{"number": 2, "tool": "pay", "held_by": ["large_payments"], "approvers": []}],
        "url": format!("https://tidegate.corp.example/tasks/{}", task.id),
    });
    assert_eq!(program.hears("task.held", &task), expected);
    let heading = format!(
        "<{}|Task {:.8}> of `agent` for `rita@corp.example`",
        expected["url"].as_str().unwrap(),
        task.id
    );
    assert_eq!(
        chat.take()["text"],
        format!("{heading} *waits for approval*\n• Action 2, `pay`, held by `large_payments`")
    );

    // Neither of these is for the chat: the first needs nobody, and the second is another group's.
    let quiet = begin(&server.client("agent"), json!({}));
    pay(&quiet, "ACC-1", 5);
    quiet.ask("commit");
    assert_eq!(program.hears("task.settled", &quiet)["outcome"], "committed");
    let insistent = begin(&server.client("agent"), json!({}));
    (0..3).for_each(|_| _ = insistent.call("ticket", json!({"title": "A"})));
    assert_eq!(program.hears("task.held", &insistent)["actions"][0]["held_by"], json!(["tickets"]));

    task.by(approver.clone()).ask("actions/2/approve");
    let doubtful = begin(&server.client("agent"), json!({}));
    doubtful.call("charge", json!({"to": "ACC-1", "amount": 5}));
    doubtful.ask("commit");
    acknowledge(&doubtful, "doubtful");
    assert_eq!(program.hears("effect.doubtful", &doubtful)["outcome"], "in_doubt");
    assert!(chat.take()["text"].as_str().unwrap().contains("may or may not have arrived"));

    acknowledge(&task, "done");
    assert_eq!(program.hears("task.settled", &task)["outcome"], "committed");
    assert_eq!(chat.take()["text"], format!("{heading} *has ended: committed*"));
}

fn no_kill_and_no_refusal_loses_a_notice(store: Store) {
    let (_receiver, site) = site(store);
    let inbox = Inbox::new(&site, &[]);
    let listed = || site.command(&["webhook", "list"]).output().unwrap();

    // The first is refused, so the second has never been tried when the service dies.
    let server = site.serve(&[]);
    let first = held(&server);
    let refused = inbox.answer(503);
    let failing = eventually(|| Some(listed()).filter(|output| output.status.code() == Some(1)));
    let failing = String::from_utf8(failing.stdout).unwrap();
    assert!(failing.contains("it answered 503") && !failing.contains("private-path"), "{failing}");
    let second = held(&server);
    assert!(!server.log().contains("private-path"));
    drop(server);
    while inbox.listener.accept().is_ok() {}

    let server = site.serve(&[]);
    let repeated = inbox.answer(200);
    assert!(
        repeated.body.contains(&first.id) && repeated.header("webhook-id") == refused.header("webhook-id")
    );
    // This time it dies while it waits for the receiver's answer.
    let (unanswered, _connection) = inbox.next();
    drop(server);
    let server = site.serve(&[]);
    assert_eq!(inbox.answer(200).header("webhook-id"), unanswered.header("webhook-id"));
    assert!(unanswered.body.contains(&second.id));
    inbox.hears("task.held", &held(&server));
    assert!(listed().status.success());
}

#[test]
fn a_webhook_is_https_or_local_and_its_secret_is_shown_once() {
    let (receiver, site) = site(Store::Sqlite);
    let server = site.serve(&[]);
    let admin = server.client("admin");
    assert!(
        admin
            .post("/v1/webhooks", json!({"url": "http://chat.example/x"}))
            .refused(422, "invalid")
            .contains("use https")
    );
    let add = || {
        admin
            .post_keyed(
                "/v1/webhooks",
                "k",
                json!({"url": receiver.url() + "/private-path", "format": "slack"}),
            )
            .ok()
    };
    let (added, again) = (add(), add());
    assert_eq!((&again["id"], &again["secret"]), (&added["id"], &Value::Null));
    let kept = admin.get("/v1/webhooks").text + &admin.get("/v1/audit").text;
    assert!(!kept.contains(added["secret"].as_str().unwrap()) && !kept.contains("private-path"), "{kept}");
    let remove = || admin.post(&format!("/v1/webhooks/{}/remove", added["id"].as_str().unwrap()), json!({}));
    remove().ok();
    remove().refused(404, "not_found");
}

fn a_request_waits_for_a_decision_that_is_made_elsewhere(store: Store) {
    let (_receiver, site) = site(store);
    // With one worker, a request that kept it while it waited would let no other through.
    let mut server = site.serve(&["--workers", "1"]);
    let wait = |task: &Task, seconds: u32| task.client.get(&task.path(&format!("wait?seconds={seconds}")));
    let (approved, aborted, undecided) = (held(&server), held(&server), held(&server));
    wait(&approved, 61).refused(400, "malformed");
    let states = std::thread::scope(|scope| {
        let [first, second, third] =
            [&approved, &aborted, &undecided].map(|task| scope.spawn(|| wait(task, 60).ok()));
        assert_eq!(wait(&approved, 1).ok()["state"], "held");
        assert!(site.command(&["approve", &approved.id]).output().is_ok());
        aborted.by(server.client("approver")).ask("abort");
        let (first, second) = (first.join().unwrap(), second.join().unwrap());
        assert!(!third.is_finished());
        server.signal(Signal::TERM);
        [first["awaiting"].clone(), second["outcome"].clone(), third.join().unwrap()["state"].take()]
    });
    assert_eq!(states, [json!([]), "aborted".into(), "held".into()]);
    assert!(server.wait().success());
}

#[test]
fn a_store_that_is_moved_keeps_its_votes_and_its_unsent_notices() {
    let (_receiver, mut site) =
        site_with(Store::Sqlite, "invariant pairs { forbid p: pay else hold for 2 from finance }");
    let (inbox, server) = (Inbox::new(&site, &[]), site.serve(&[]));
    let (task, [ann, bob]) = (held(&server), ["ann", "bob"].map(|name| server.approver(name, &["finance"])));
    task.by(ann).ask("actions/2/approve");
    inbox.answer(503);
    eventually(|| server.client("admin").get("/v1/webhooks").text.contains("503").then_some(()));
    drop(server);
    while inbox.listener.accept().is_ok() {}

    site.environment.push(("TIDEGATE_STORE".to_owned(), Postgres::shared().fresh_url()));
    assert!(site.command(&["move-store"]).output().unwrap().status.success());
    let server = site.serve(&[]);
    assert_eq!(inbox.hears("task.held", &task)["actions"][0]["approvers"][0]["approved_by"], json!(["ann"]));
    assert_eq!(task.by(Client::new(&server.url, &bob.token)).ask("actions/2/approve")["state"], "promoted");
}
