//! Requests that are malformed, too large, too many or too slow.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::service::{Client, eventually};
use crate::{Store, site};

on_both_stores! {
    a_bad_body_is_refused_with_its_cause_and_the_task_goes_on,
}

/// Sends just this, and reads until the service hangs up.
fn exchange(client: &Client, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(&client.url["http://".len()..]).unwrap(), Vec::new());
    stream.write_all(request.as_bytes()).unwrap();
    _ = stream.read_to_end(&mut answer);
    String::from_utf8(answer).unwrap()
}

fn head(client: &Client, headers: &str) -> String {
    let token = &client.token;
    format!(
        "POST /v1/transactions HTTP/1.1\r\nConnection: close\r\nAuthorization: Bearer {token}\r\n{headers}\r\n\r\n"
    )
}

fn a_bad_body_is_refused_with_its_cause_and_the_task_goes_on(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = server.client("agent").begin(json!({}));
    let nested = |depth| {
        format!(
            r#"{{"calls": [{{"tool": "invoice", "args": {{"a": {}{}}}}}]}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    for (body, status, error, cause) in [
        ("{", 400, "malformed", "EOF while parsing"),
        ("[[]]", 400, "malformed", "must be an object, not a list"),
        (r#"{"calls": []}"#, 400, "malformed", "a turn has 1 to 128 calls"),
        (r#"{"calls": [["pay", {}]]}"#, 400, "malformed", "expected a map"),
        (r#"{"calls": [{"tool": "pay", "arguments": {}}]}"#, 400, "malformed", "unknown field `arguments`"),
        (
            r#"{"calls": [{"tool": "pay", "args": {"to": "a", "to": "b"}}]}"#,
            400,
            "malformed",
            "`to` appears twice",
        ),
        (&nested(61), 413, "too_deep", "more than 64 deep"),
        (&nested(100_000), 413, "too_deep", "more than 64 deep"),
    ] {
        let message =
            task.client.send("POST", &task.path("calls"), None, body).unwrap().refused(status, error);
        assert!(message.contains(cause), "{message}");
    }
    task.user(&format!("\"\\{}\0", "[".repeat(100)));
    assert_eq!(
        task.client.send("POST", &task.path("calls"), None, &nested(60)).unwrap().ok()["answers"][0]["call"],
        2
    );
    task.client.send("POST", "/v1/transactions", None, "\u{feff}{\"lifetime\": 60.0}").unwrap().ok();
    task.client.send("POST", "/v1/transactions", None, "null").unwrap().ok();
    task.client.post("/v1/transactions", json!({"delivery": {"client": null}})).refused(400, "malformed");
    task.client.get("/v1/nothing").refused(404, "not_found");
    task.client.get("/v1/check").refused(405, "wrong_method");
    assert!(
        exchange(&task.client, &(head(&task.client, "Content-Length: 2") + "{}")).starts_with("HTTP/1.1 415")
    );
}

#[test]
fn a_large_body_is_refused_without_being_read() {
    let (_receiver, site) = site(Store::Sqlite);
    let server = site.serve(&["--max-body", "100"]);
    let agent = server.client("agent");
    let chunked = head(&agent, "Transfer-Encoding: chunked") + &format!("65\r\n{}\r\n", " ".repeat(101));
    for request in [head(&agent, "Content-Length: 101"), chunked] {
        let answer = exchange(&agent, &request);
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("limit of 100 bytes"), "{answer}");
    }
    agent.send("POST", "/v1/transactions", None, &format!("{:100}", "{}")).unwrap().ok();
}

#[test]
fn a_slow_client_is_cut_off() {
    let (_receiver, site) = site(Store::Sqlite);
    let server = site.serve(&["--timeout", "1s"]);
    let agent = server.client("agent");
    assert_eq!(exchange(&agent, "POST /v1/transactions HTTP/1.1\r\nHost"), "");
    let answer = eventually(|| {
        Some(exchange(&agent, &(head(&agent, "Content-Length: 2") + "{"))).filter(|text| !text.is_empty())
    });
    assert!(answer.starts_with("HTTP/1.1 408") && answer.contains("too_slow"), "{answer}");
}

#[test]
fn each_name_has_a_rate_of_its_own() {
    let (_receiver, site) = site(Store::Sqlite);
    let server = site.serve(&["--rate", "1"]);
    let agent = server.client("agent");
    let refusal = eventually(|| Some(agent.get("/v1/transactions")).filter(|reply| reply.status != 200));
    assert_eq!(refusal.refused(429, "too_fast"), "agent may make 1 request a second");
    server.client("approver").get("/v1/transactions").ok();
    eventually(|| (agent.get("/v1/transactions").status == 200).then_some(()));
}
