//! schemathesis, against the document that the service gives of itself.

use std::process::Command;

use serde_json::json;

use crate::service::Site;
use crate::{begin, pay};

const SCHEMATHESIS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/venv/bin/schemathesis");

#[test]
fn schemathesis_finds_no_server_error_and_no_departure_from_the_document() {
    // With no `http`, nothing that it makes up is sent anywhere.
    let tools = Vec::from_iter(include_str!("tools.yaml").lines().filter(|line| !line.contains("http:")));
    let site = Site::new(include_str!("policy.tide"), &tools.join("\n"));
    let server = site.serve(&["--rate", "0", "--lease", "1h"]);
    let admin = server.client("admin");
    let task = |amount: u32, commits: bool| {
        let task = begin(&admin, json!({}));
        pay(&task, "ACC-1", amount);
        commits.then(|| task.ask("commit"));
        task
    };
    let (reading, leased) = (task(1, false), task(1, true));
    reading.call("get_key", json!({}));
    let lease = leased.ask("lease")["effect"]["lease"].take();
    let spare = admin.post("/v1/tokens", json!({"name": "spare", "role": "agent"})).ok()["id"].take();

    // A policy that does not compile fits the document, and is refused with 422.
    let mut settings =
        r#"checks.positive_data_acceptance.expected-statuses = ["2xx", "404", "409", "422"]"#.to_owned();
    // No guess would reach a transaction in these states.
    for (operations, id, more) in [
        ("add_message|add_grant|add_calls", task(1, false).id, String::new()),
        ("add_result", reading.id, r#", "body.call" = 3"#.to_owned()),
        ("wait", task(1, false).id, String::new()),
        ("commit", task(1, false).id, String::new()),
        ("review|trace|validate|show", task(2000, true).id, String::new()),
        ("approve|resolve", task(2000, true).id, r#", "path.number" = 2"#.to_owned()),
        ("deny", task(2000, true).id, r#", "path.number" = 2"#.to_owned()),
        ("repair", task(2000, true).id, String::new()),
        ("abort", task(6000, true).id, String::new()),
        ("lease", task(1, true).id, String::new()),
        ("acknowledge", leased.id, format!(r#", "body.lease" = {lease}"#)),
        ("revoke_token", spare.as_str().unwrap().to_owned(), String::new()),
    ] {
        settings += &format!(
            "\n[[operations]]\ninclude-operation-id-regex = '^({operations})$'\nparameters = {{ 'path.id' = '{id}'{more} }}"
        );
    }
    std::fs::write(site.path("schemathesis.toml"), settings).unwrap();

    let examples = std::env::var("SCHEMATHESIS_EXAMPLES").unwrap_or("5".to_owned());
    // Beside the list of tokens, it would revoke its own.
    for choice in ["--exclude-operation-id", "--include-operation-id"] {
        let mut command = Command::new(SCHEMATHESIS);
        command.current_dir(site.path("")).env("NO_PROXY", "127.0.0.1");
        command.args(["run", &format!("{}/openapi.json", server.url), choice, "revoke_token"]);
        // The service would send notices to whatever addresses were made up.
        command.args(["--exclude-operation-id", "add_webhook"]);
        command.args([
            "--header",
            &format!("Authorization: Bearer {}", admin.token),
            "--max-examples",
            &examples,
        ]);
        command.args("--checks all --seed 8 --generation-database none --no-color".split(' '));
        command.args("--suppress-health-check all --request-timeout 120".split(' '));
        let output =
            command.output().unwrap_or_else(|error| panic!("{SCHEMATHESIS}: {error}; use `make test`"));
        let report = [output.stdout, output.stderr].concat();
        println!("{}", String::from_utf8_lossy(&report));
        assert!(output.status.success());
    }
    assert!(!admin.get("/v1/webhooks").text.contains("origin"));
    let log = server.log();
    assert!(!log.contains(r#""status":5"#) && !log.contains("panicked"), "the service met an error");
    assert_eq!(admin.get("/v1/audit/verify").ok()["faults"], json!([]));
}
