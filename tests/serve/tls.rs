//! `serve --tls-cert`, with curl as the client.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use rustix::process::Signal;

use crate::service::{Site, eventually};

const FLAGS: [&str; 4] = ["--tls-cert", "chain.pem", "--tls-key", "key.pem"];

/// Writes a new certificate and its key under these names.
fn issue(site: &Site, chain: &str, key: &str) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(site.path(chain), identity.cert.pem()).unwrap();
    fs::write(site.path(key), identity.signing_key.serialize_pem()).unwrap();
}

#[test]
fn it_speaks_tls_and_takes_a_new_certificate_at_a_signal() {
    let site = Site::new("use std.core", "");
    issue(&site, "chain.pem", "key.pem");
    fs::copy(site.path("chain.pem"), site.path("first.pem")).unwrap();
    let server = site.serve(&FLAGS);
    let authorization = format!("Authorization: Bearer {}", server.client("admin").token);
    let get = |url: &str, trusted: &str| {
        let mut curl = Command::new("curl");
        curl.args(["-s", "--noproxy", "*", "-H", &authorization, &format!("{url}/v1/tokens"), "--cacert"]);
        String::from_utf8(curl.arg(site.path(trusted)).output().unwrap().stdout).unwrap()
    };
    // A client that never begins its handshake keeps no other waiting.
    let _silent = TcpStream::connect(server.url.strip_prefix("https://").unwrap()).unwrap();
    assert!(get(&server.url, "first.pem").contains("approver"));
    assert!(get(&server.url.replace("https", "http"), "first.pem").contains("begins with https://"));

    issue(&site, "chain.pem", "next.pem");
    server.signal(Signal::HUP);
    eventually(|| server.log().contains("the earlier certificate stays in use").then_some(()));
    assert!(get(&server.url, "first.pem").contains("approver"));
    fs::rename(site.path("next.pem"), site.path("key.pem")).unwrap();
    server.signal(Signal::HUP);
    eventually(|| get(&server.url, "chain.pem").contains("approver").then_some(()));
    assert_eq!(get(&server.url, "first.pem"), "");
}

#[test]
fn a_certificate_that_cannot_be_used_stops_it_before_it_makes_tokens() {
    let site = Site::new("use std.core", "");
    let refuses = |said: &str| {
        let output = site.command(&["serve", "--listen", "127.0.0.1:0"]).args(FLAGS).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(said), "{output:?}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
    };
    refuses("cannot read chain.pem");
    issue(&site, "key.pem", "chain.pem");
    refuses("chain.pem holds no certificate");
    issue(&site, "chain.pem", "other.pem");
    refuses("key.pem holds no private key");
    issue(&site, "other.pem", "key.pem");
    refuses("key.pem is not the key of its first certificate");
}
