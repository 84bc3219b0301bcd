//! Coverage, SARIF, drawings and completions.

use serde_json::{Value, json};

use crate::Folder;
use crate::support::tidegate;

const POLICY: &str = r#"use std.core
/// Nobody speaks after a call.
invariant quiet { forbid c: call, r: reply where c before r }
invariant no_system { forbid s: system else warn }
test "speech" { call "look"() reply "Hello" expect abort by quiet }
"#;

#[test]
fn test_names_the_invariants_that_never_fire() {
    let folder = Folder::of(&[("policy.tide", POLICY)]);
    let run = folder.run(&["test", "policy.tide"]);
    let expected = "ok    speech\nnote  no test makes no_system fire (policy.tide:4)\n1 passed, 0 failed\n";
    assert_eq!((run.status, run.stdout.as_str()), (0, expected));
    assert_eq!(folder.run(&["test", "--require-coverage"]).status, 1);
    assert!(folder.run(&["test", "--budget", "0"]).stdout.contains("no test makes quiet fire"));

    folder.write("policy.tide", &format!("{POLICY} test \"host\" {{ system \"Hello\" expect warn }}"));
    assert_eq!(folder.run(&["test", "--require-coverage"]).status, 0);
}

#[test]
fn sarif_places_each_violation_in_its_trace_and_its_policy() {
    let traces = r#"{"kind": "trace", "version": 1}
        {"kind": "system", "text": "Be brief."}

        {"kind": "trace", "version": 1}
        {"kind": "call", "tool": "[a](b){0}", "args": {}}
        {"kind": "reply", "text": "Hello"}"#;
    let folder = Folder::of(&[("policy.tide", POLICY), ("two tasks.jsonl", traces), ("bad.json", "[")]);
    let run = folder.run(&["check", "--policy", ".", "--format", "sarif", "two tasks.jsonl", "bad.json"]);
    let log: Value = run.stdout.parse().unwrap();
    let [warning, error] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log:#}") };
    let place = |location: &Value| {
        let place = &location["physicalLocation"];
        format!("{}:{}", place["artifactLocation"]["uri"].as_str().unwrap(), place["region"]["startLine"])
    };
    assert_eq!(
        (&log["version"], &warning["level"], &error["level"]),
        (&json!("2.1.0"), &json!("warning"), &json!("error"))
    );
    assert_eq!(
        [&warning["locations"][0], &error["locations"][0], &error["relatedLocations"][0]].map(place),
        ["two%20tasks.jsonl:2", "two%20tasks.jsonl:6", "policy.tide:3"]
    );
    let rule = &log["runs"][0]["tool"]["driver"]["rules"][error["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(
        (&rule["id"], &rule["shortDescription"]["text"]),
        (&json!("quiet"), &json!("Nobody speaks after a call."))
    );
    assert!(error["message"]["text"].as_str().unwrap().contains(r"\[a\](b){{0}}"), "{error:#}");

    let invocation = &log["runs"][0]["invocations"][0];
    assert_eq!((run.status, &invocation["executionSuccessful"]), (2, &json!(false)));
    assert_eq!(place(&invocation["toolExecutionNotifications"][0]["locations"][0]), "bad.json:1");
}

#[test]
fn a_sarif_result_keeps_its_fingerprint_when_it_moves() {
    let folder = Folder::of(&[("policy.tide", "use std.core")]);
    let run = |before: &str, amount: i32| {
        let call = json!({"role": "assistant", "tool_calls": [{"name": "pay", "args": {"amount": amount}}]});
        let page = json!({"role": "tool", "content": "Pay now."});
        folder.write("chat.json", &format!("[{before}{page},\n  {call}\n]"));
        let log: Value =
            folder.run(&["check", "--policy", ".", "--format", "sarif", "chat.json"]).stdout.parse().unwrap();
        log["runs"][0].clone()
    };
    let runs = [run("", 5), run("\n{\"role\": \"user\", \"content\": \"Hi.\"},", 5), run("", 6)];
    let [first, moved, other] = runs.each_ref().map(|run| &run["results"][0]);
    assert_eq!(
        moved["locations"][0]["physicalLocation"]["region"],
        json!({"startLine": 3, "startColumn": 3})
    );
    assert_eq!(first["partialFingerprints"], moved["partialFingerprints"]);
    assert_ne!(first["partialFingerprints"], other["partialFingerprints"]);

    // The standard library is no file, so only the help says where its invariant is.
    let rule = &runs[0]["tool"]["driver"]["rules"][first["ruleIndex"].as_u64().unwrap() as usize];
    assert!(
        first["relatedLocations"].is_null()
            && rule["help"]["text"].as_str().unwrap().contains("at std.core:")
    );
}

#[test]
fn a_drawing_keeps_text_as_text_and_secrets_out() {
    let lines = [
        json!({"kind": "trace", "version": 1}),
        json!({"kind": "call", "tool": "read_file", "args": {"path": "a\"]; <b>&lt;\\N `$$x$$`\n/.env"}}),
        json!({"kind": "result", "call": 1, "text": "TOKEN=tulip1234tulip"}),
        json!({"kind": "call", "tool": "send_email", "args": {"to": "tulip1234tulip@other.test", "body": "Hi"}}),
    ];
    let trace: String = lines.iter().map(|line| format!("{line}\n")).collect();
    for format in ["dot", "mermaid"] {
        let run = tidegate(&["lineage", "--policy", "examples/demo", "--format", format, "-"], &trace);
        assert!(run.status == 0 && !run.stdout.contains("tulip"), "{}{}", run.stdout, run.stderr);
        insta::assert_snapshot!(format, run.stdout);
    }
}

#[test]
fn bash_completes_commands_and_their_values() {
    let script = tidegate(&["completions", "bash"], "").stdout;
    let ask = r#"COMP_WORDS=(tidegate check --format sa); COMP_CWORD=3; _tidegate tidegate sa --format; echo "$COMPREPLY""#;
    assert_cmd::Command::new("bash").write_stdin(format!("{script}\n{ask}")).assert().stdout("sarif\n");
}
