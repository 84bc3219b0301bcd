//! The HTTP dispatcher, against servers on loopback that record the bytes that they get.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, process, thread};

use serde_json::{Value as Json, json};
use tidegate::{Attempt, Http, Policy, Request, Tools};

const TOKEN: &str = "tok/9f8e+7d6c5b4a";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nsent";
/// In place of a response: say nothing until the client gives up.
const SILENCE: &str = "silence";

struct Server {
    host: String,
    requests: Receiver<String>,
}

impl Server {
    fn answering(response: &str) -> Self {
        Self::over(response, |stream| stream)
    }

    fn over<S: Read + Write>(response: &str, wrap: impl Fn(TcpStream) -> S + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (host, response) = (listener.local_addr().unwrap().to_string(), response.to_owned());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(wrap(stream.unwrap()));
                let Some(request) = read_request(&mut stream) else { continue };
                drop(sender.send(request));
                drop(match &*response {
                    SILENCE => stream.read(&mut [0]).map(drop),
                    _ => stream
                        .get_mut()
                        .write_all(response.as_bytes())
                        .and_then(|()| stream.get_mut().flush()),
                });
            }
        });
        Self { host, requests }
    }

    /// Makes one attempt at a tool whose spec is `spec`, with this server for `HOST`.
    fn send(&self, spec: &str, request: &Request) -> Attempt {
        http(&spec.replace("HOST", &self.host)).send(request)
    }

    /// The one request that it got.
    fn got(&self) -> String {
        let [request] = self.requests.try_iter().collect::<Vec<_>>().try_into().unwrap();
        request
    }

    fn got_nothing(&self) -> bool {
        self.requests.try_recv().is_err()
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).ok()?;
    Some(head + &String::from_utf8_lossy(&body))
}

fn http(spec: &str) -> Http {
    let spec = format!("tool: {{ {spec} }}");
    let policy =
        Policy::from_sources([("policy.tide", r#"use std use tools "tools.yaml""#), ("tools.yaml", &spec)]);
    Http::new(&policy.unwrap()).with_env(|name| (name == "TOKEN").then(|| format!("{TOKEN}\n")))
}

fn call(arguments: Json) -> Request {
    let mut request = Request::new("tool", arguments);
    request.idempotency_key = Some("key-1".into());
    request
}

fn response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

fn body(request: &str) -> &str {
    request.split_once("\r\n\r\n").unwrap().1
}

#[track_caller]
fn assert_is(attempt: &Attempt, kind: &str, words: &str) {
    let shown = format!("{attempt:?}");
    assert!(shown.starts_with(kind) && shown.contains(words), "{shown}");
}

const POST: &str = "capability: message.send, http: { url: 'http://HOST/send' }";
const FETCH: &str = "capability: network.fetch, args: { url: { role: destination, type: url } }, \
    http: { url: '{args.url}', private: true, response: 10 bytes }";

#[test]
fn a_call_becomes_the_request_that_its_spec_describes() {
    let server = Server::answering(OK);
    let spec = "capability: message.send, args: { room: destination, text: content, tag: option, why: option }, http: {
        method: PUT, url: 'http://HOST/rooms/{args.room}/say?v=2&tag={args.tag?}', omit: why,
        headers: { Authorization: 'Bearer {env.TOKEN}', X-Team: '{env.TEAM?}' } }";
    let attempt = server.send(spec, &call(json!({"room": "a b/ü?#", "text": "hi", "why": "to greet"})));
    assert_eq!(attempt, Attempt::Done("sent".into()));
    let request = server.got();
    assert!(request.starts_with("PUT /rooms/a%20b%2F%C3%BC%3F%23/say?v=2 HTTP/1.1\r\n"), "{request}");
    for header in [
        &format!("authorization: Bearer {TOKEN}"),
        "idempotency-key: key-1",
        "content-type: application/json",
    ] {
        assert!(request.lines().any(|line| line == header), "{request}");
    }
    assert!(!request.contains("x-team"));
    assert_eq!(body(&request), r#"{"text":"hi"}"#);

    server.send(spec, &call(json!({"room": 7, "tag": "a&v=3"})));
    assert!(server.got().starts_with("PUT /rooms/7/say?v=2&tag=a%26v%3D3 "));
}

#[test]
fn each_kind_of_body_and_place_for_the_key() {
    let server = Server::answering(OK);
    let arguments = json!({"to": ["a", "b c"], "more": {"items": [{"n": 1}], "none": null}});
    for (keys, line, expected) in [
        (
            "body: form, idempotency_key: { body: id }",
            "POST /x ",
            "to=a&to=b+c&more%5Bitems%5D%5B0%5D%5Bn%5D=1&id=key-1",
        ),
        ("omit: more, idempotency_key: { body: id }", "POST /x ", r#"{"to":["a","b c"],"id":"key-1"}"#),
        ("omit: more, method: DELETE, idempotency_key: { query: id }", "DELETE /x?id=key-1&to=a&to=b+c ", ""),
        ("omit: more, body: query", "POST /x?to=a&to=b+c ", ""),
        ("omit: more, body: '{args.to}', idempotency_key: { header: X-Id }", "x-id: key-1", r#"["a","b c"]"#),
    ] {
        let spec = format!(
            "capability: data.write, args: {{ to: destination, more: option }}, http: {{ url: 'http://HOST/x', {keys} }}"
        );
        assert_is(&server.send(&spec, &call(arguments.clone())), "Done", "sent");
        let request = server.got();
        assert!(request.contains(line) && request.matches("key-1").count() == 1, "{request}");
        assert_eq!(body(&request), expected);
    }
}

#[test]
fn arguments_cannot_reshape_the_request() {
    let server = Server::answering(OK);
    let spec =
        "capability: data.write, args: { id: target, end: option, tag: option }, http: { method: DELETE,
        url: 'http://HOST/a/{args.id}/%2{args.end}?mine=1', headers: { X-Tag: '{args.tag?}' } }";
    for (arguments, words) in [
        (json!({"id": "..", "end": "0"}), "cannot be empty, `.` or `..`"),
        (json!({"id": "x/../../b", "end": "0"}), "cannot be empty, `.` or `..`"),
        (json!({"id": "", "end": "0"}), "cannot be empty"),
        (json!({"id": "x", "end": "e."}), "would have `.` or `..`"),
        (json!({"id": ["x", "y"], "end": "0"}), "must be one value"),
        (json!({"end": "0"}), "`args.id` has no value"),
        (json!({"id": "x", "end": "0", "tag": "a\r\nX-Other: b"}), "line break"),
        (json!({"id": "x", "end": "0", "mine": 2}), "already has the parameter `mine`"),
        (json!("x"), "must be a JSON object"),
    ] {
        assert_is(&server.send(spec, &call(arguments)), "Rejected", words);
    }
    let keyed = "capability: data.write, http: { url: 'http://HOST', idempotency_key: { body: id } }";
    assert_is(&server.send(keyed, &call(json!({"id": "mine"}))), "Rejected", "holds the idempotency key");
    let read = "capability: data.read, http: { url: 'http://HOST' }";
    assert_is(&server.send(read, &call(json!({"_method": "DELETE"}))), "Rejected", "no argument `_method`");
    assert!(server.got_nothing());
}

#[test]
fn a_chosen_url_is_sent_as_the_gate_read_it() {
    let server = Server::answering(OK);
    let host = &server.host;
    let fetch = |spec: &str, url: Json| server.send(spec, &call(json!({"url": url})));
    assert_is(&fetch(FETCH, format!(" HTTP://{host}/a/../%62 c?q=1#part").into()), "Done", "sent");
    assert!(server.got().starts_with("GET /b%20c?q=1 HTTP/1.1\r\n"));

    assert_is(&fetch(FETCH, format!("ftp://{host}/").into()), "Rejected", "not an HTTP URL");
    assert_is(&fetch(FETCH, format!("http://{host}\\x").into()), "Rejected", "not an HTTP URL");
    assert_is(&fetch(FETCH, format!("http://ann:pw@{host}/").into()), "Rejected", "user name");
    assert_is(&fetch(FETCH, json!([format!("http://{host}/")])), "Rejected", "one value");
    let extra = call(json!({"url": format!("http://{host}/"), "q": 1}));
    assert_is(&server.send(FETCH, &extra), "Rejected", "no place for the argument `q`");
    for host in [host.clone(), host.replace("127.0.0.1", "localhost")] {
        let public_only = FETCH.replace("private: true,", "");
        assert_is(&fetch(&public_only, format!("http://{host}/").into()), "Rejected", "`private: true`");
    }
    assert!(server.got_nothing());
}

#[test]
fn attachments_are_sent_from_their_copies() {
    let (server, copies) = (Server::answering(OK), tempfile::tempdir().unwrap());
    let [file, folder] = ["0", "1"].map(|name| copies.path().join(name));
    fs::write(&file, "frozen").unwrap();
    fs::create_dir_all(folder.join("in")).unwrap();
    fs::write(folder.join("in/b\".bin"), [0xff, 0]).unwrap();
    let send = |kind: &str, names: Json| {
        let spec = format!(
            "capability: message.send, args: {{ file: {{ type: path }} }}, http: {{ url: 'http://HOST', body: '{kind}' }}"
        );
        let mut request = call(json!({"file": names}));
        request.files = [("docs/a.txt".into(), file.clone()), ("out".into(), folder.clone())].into();
        server.send(&spec, &request)
    };

    send("json", json!(["./docs/a.txt", "out/"]));
    let expected = json!({"file": [
        {"filename": "a.txt", "type": "text/plain", "content": "ZnJvemVu"},
        [{"filename": "out/in/b\".bin", "type": "application/octet-stream", "content": "/wA="}],
    ]});
    assert_eq!(body(&server.got()).parse::<Json>().unwrap(), expected);

    send("{args.file}", json!("docs/a.txt"));
    assert_eq!(body(&server.got()), "frozen");

    let [first, second] = [(); 2].map(|()| (send("form", json!(["docs/a.txt", "out"])), server.got()).1);
    assert_eq!(first, second);
    let boundary =
        first.lines().find_map(|line| line.strip_prefix("content-type: multipart/form-data; boundary="));
    assert_eq!(
        body(&first).replace(boundary.unwrap(), "B").replace("\r\n", "|"),
        "--B|Content-Disposition: form-data; name=\"file\"; filename=\"a.txt\"|Content-Type: text/plain||frozen|\
         --B|Content-Disposition: form-data; name=\"file\"; filename=\"out/in/b%22.bin\"|\
         Content-Type: application/octet-stream||\u{fffd}\0|--B--|"
    );

    assert_is(&send("json", json!("Cargo.toml")), "Rejected", "no copy of `Cargo.toml`");
    assert_is(&send("{args.file}", json!("out")), "Rejected", "must name one file");
    std::os::unix::fs::symlink(&file, folder.join("link")).unwrap();
    assert_is(&send("form", json!("out")), "Rejected", "such as a link");
    assert!(server.got_nothing());
}

#[test]
fn each_status_is_classified_after_one_request() {
    for (statuses, plain, keyed) in [
        (&[200, 201, 202][..], "Done", "Done"),
        (&[400, 401, 404, 422], "Rejected", "Rejected"),
        (&[408, 421, 425, 429], "Unavailable", "Unavailable"),
        (&[300, 406, 499, 500, 502, 503, 504, 599], "Doubtful", "Doubtful"),
        (&[409], "Rejected", "Doubtful"),
    ] {
        for status in statuses {
            let server = Server::answering(&response(*status, "", "the words"));
            for (spec, kind) in [(POST.to_owned(), plain), (format!("{POST}, idempotent: true"), keyed)] {
                assert_is(&server.send(&spec, &call(json!({}))), kind, "the words");
                server.got();
            }
        }
    }
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let date = "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n";
    for (headers, seconds) in [
        ("Retry-After: 120\r\n".to_owned(), Some(120)),
        (format!("{date}Retry-After: Sun, 06 Nov 1994 08:50:07 GMT\r\n"), Some(30)),
        ("Retry-After: Sun, 06 Nov 1994 08:50:07 GMT\r\n".to_owned(), Some(0)),
        ("Retry-After: soon\r\n".to_owned(), None),
    ] {
        let attempt = Server::answering(&response(429, &headers, "")).send(POST, &call(json!({})));
        let Attempt::Unavailable { retry_after, .. } = attempt else { panic!("{attempt:?}") };
        assert_eq!(retry_after, seconds.map(Duration::from_secs));
    }
}

#[test]
fn no_redirect_is_followed() {
    let elsewhere = Server::answering(OK);
    let location = format!("http://{}/there", elsewhere.host);
    for (status, kind) in
        [(301, "Doubtful"), (302, "Doubtful"), (303, "Done"), (307, "Rejected"), (308, "Rejected")]
    {
        let server = Server::answering(&response(status, &format!("Location: {location}\r\n"), ""));
        assert_is(&server.send(POST, &call(json!({}))), kind, &location);
        let fetch = call(json!({"url": format!("http://{}", server.host)}));
        assert_is(&server.send(FETCH, &fetch), "Rejected", &location);
    }
    assert!(elsewhere.got_nothing());
}

#[test]
fn doubt_begins_when_a_connection_is_made() {
    // A client's port is ours for as long as it is held, and nothing listens on it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let held = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = POST.replace("HOST", &held.local_addr().unwrap().to_string());
    assert_is(&http(&closed).send(&call(json!({}))), "Unavailable", "cannot connect");

    let hasty = POST.replace("' }", "', timeout: 1 second }");
    assert_is(&Server::answering(SILENCE).send(&hasty, &call(json!({}))), "Doubtful", "timed out after 1 s");
    for answer in ["", "HTTP/1.1 20", "this is not HTTP\r\n\r\n"] {
        assert_is(&Server::answering(answer).send(POST, &call(json!({}))), "Doubtful", "did not answer");
    }
}

#[test]
fn a_success_that_cannot_be_read_is_never_taken_for_a_refusal() {
    let cut = Server::answering(&OK.replace("Length: 4", "Length: 8"));
    assert_is(&cut.send(POST, &call(json!({}))), "Done", "broke off");
    assert_is(&cut.send(&format!("{POST}, idempotent: true"), &call(json!({}))), "Doubtful", "broke off");

    let long = Server::answering(&response(200, "", "eleven long"));
    assert_is(
        &long.send(&POST.replace("' }", "', response: 10 bytes }"), &call(json!({}))),
        "Done",
        "10 bytes",
    );
    assert_is(
        &long.send(&POST.replace("' }", "', response: 11 bytes }"), &call(json!({}))),
        "Done",
        "eleven long",
    );
    assert_is(
        &long.send(FETCH, &call(json!({"url": format!("http://{}", long.host)}))),
        "Rejected",
        "10 bytes",
    );
}

#[test]
fn tokens_stay_out_of_results_and_reasons() {
    let spec = "capability: message.send, http: { url: 'http://HOST/{env.TOKEN}' }";
    let echo = format!("{TOKEN} {} tok%2F9f8e%2B7d6c5b4a", TOKEN.replace('/', "\\/"));
    for (status, kind) in [(200, "Done"), (401, "Rejected"), (500, "Doubtful")] {
        let attempt = Server::answering(&response(status, "", &echo)).send(spec, &call(json!({})));
        assert_is(&attempt, kind, "$TOKEN $TOKEN $TOKEN");
    }
    let moved = Server::answering(&response(307, "Location: ?again\r\n", ""));
    assert_is(&moved.send(spec, &call(json!({}))), "Rejected", "/$TOKEN?again");

    let server = Server::answering(OK);
    assert_is(
        &server.send(&spec.replace("TOKEN", "OTHER"), &call(json!({}))),
        "Unavailable",
        "`OTHER` is not set",
    );
    assert!(server.got_nothing());
}

/// A server with a certificate of its own making, that certificate in PEM, and a tool that posts to it.
fn tls_server() -> (Server, String, Http) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let server = Server::over(OK, move |stream| {
        rustls::StreamOwned::new(rustls::ServerConnection::new(Arc::clone(&config)).unwrap(), stream)
    });
    let tools = http(&POST.replace("http://HOST", &format!("https://{}", server.host)));
    (server, identity.cert.pem(), tools)
}

#[test]
fn a_certificate_is_checked_before_anything_is_sent() {
    let (server, certificate, mut tools) = tls_server();
    assert_is(&tools.send(&call(json!({}))), "Unavailable", "certificate");
    assert!(server.got_nothing());

    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display().to_string();
    let mut tools = tools.with_env(move |name| (name == "SSL_CERT_FILE").then(|| path.clone()));
    assert_is(&tools.send(&call(json!({}))), "Unavailable", "holds no certificate");
    fs::write(&file, certificate).unwrap();
    assert_eq!(tools.run(&call(json!({}))), Ok("sent".into()));
}

#[test]
fn the_environment_names_the_authorities_to_trust() {
    let ((server, certificate, tools), top) = (tls_server(), tempfile::tempdir().unwrap());
    let other = rcgen::generate_simple_self_signed(["other.test".to_owned()]).unwrap().cert.pem();
    for (folder, text) in [("ours", &*certificate), ("other", &other), ("empty", "")] {
        fs::create_dir(top.path().join(folder)).unwrap();
        fs::write(top.path().join(folder).join("ca.pem"), text).unwrap();
    }
    for (file, folders, kind, words) in [
        ("", "$/ours", "Done", "sent"),
        ("", "$/missing:$/other:$/ours", "Done", "sent"),
        ("$/other/ca.pem", "$/ours", "Done", "sent"),
        ("$/ours/ca.pem", "$/empty", "Done", "sent"),
        ("", "", "Unavailable", "invalid peer certificate"),
        ("$/other/ca.pem", "$/other", "Unavailable", "invalid peer certificate"),
        ("", "$/empty", "Unavailable", "SSL_CERT_DIR: "),
        ("$/missing.pem", "$/ours", "Unavailable", "SSL_CERT_FILE: cannot read"),
    ] {
        let top = top.path().display().to_string();
        let mut tools = tools.clone().with_env(move |name| match name {
            "SSL_CERT_FILE" => Some(file.replace('$', &top)),
            "SSL_CERT_DIR" => Some(folders.replace('$', &top)),
            _ => None,
        });
        assert_is(&tools.send(&call(json!({}))), kind, words);
        assert_eq!(server.got_nothing(), kind != "Done");
    }
}

#[test]
fn other_tools_go_to_the_host() {
    let server = Server::answering(OK);
    let mut alone = http(&POST.replace("HOST", &server.host));
    let other = Request::new("other", json!({}));
    assert_is(&alone.send(&other), "Rejected", "has no `http`");
    let mut both = alone.or(|request: &Request| Ok(format!("ran {}", request.tool)));
    assert_eq!(both.run(&other), Ok("ran other".into()));
    assert_eq!(both.send(&call(json!({}))), Attempt::Done("sent".into()));
}

#[test]
fn proxies_in_the_environment_are_ignored() {
    let proxy = Server::answering(&response(502, "", ""));
    let variables =
        ["ALL_PROXY", "HTTP_PROXY", "http_proxy"].map(|name| (name, format!("http://{}", proxy.host)));
    let mut child = process::Command::new(env::current_exe().unwrap());
    child
        .args(["--exact", "other_tools_go_to_the_host"])
        .envs(variables)
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    assert!(String::from_utf8(child.output().unwrap().stdout).unwrap().contains("1 passed"));
    assert!(proxy.got_nothing());
}
