//! Claude Code's transcripts, fed in as hook events, get the verdicts that `check` gives them.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value as Json, json};
use tidegate::trace::{Agent, HookEvent};
use tidegate::{HookResponse, Hooks, Options, Policy, Runtime, Severity, Trace};

/// Stops some of the transcripts, in several ways.
const STRICT: &str = r#"
use tools "claude-code.yaml"
invariant edits_are_few { require count(e: Edit) <= 1 }
invariant pages_are_not_acted_on { forbid w: mutation, r: result where r.call is WebFetch and r reaches w else hold }
invariant writes_are_read_back { for w: Write require exists(r: Read where r after w) }
"#;

fn events(transcript: &str) -> Vec<Json> {
    let (mut events, mut calls, mut reply) = (Vec::new(), HashMap::new(), Json::Null);
    for record in transcript.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()) {
        let content = &record["message"]["content"];
        let blocks =
            content.as_array().cloned().unwrap_or_else(|| vec![json!({ "type": "text", "text": content })]);
        for block in blocks.iter().filter(|_| !content.is_null()) {
            match block["type"].as_str().unwrap() {
                "text" if record["type"] == "assistant" => reply = block["text"].clone(),
                "text" => {
                    let source = if record["isMeta"] == true { "system" } else { "user" };
                    events.push(json!({ "hook_event_name": "UserPromptSubmit", "prompt": block["text"], "source": source }));
                }
                "tool_use" => {
                    let call = json!({
                        "hook_event_name": "PreToolUse",
                        "tool_name": block["name"], "tool_input": block["input"], "tool_use_id": block["id"],
                    });
                    calls.insert(block["id"].to_string(), call.clone());
                    events.push(call);
                }
                "tool_result" => {
                    let mut result = calls[&block["tool_use_id"].to_string()].clone();
                    let (name, key, value) = match block["is_error"] == true {
                        true => ("PostToolUseFailure", "error", &block["content"]),
                        false => (
                            "PostToolUse",
                            "tool_response",
                            record.get("toolUseResult").unwrap_or(&block["content"]),
                        ),
                    };
                    (result["hook_event_name"], result[key]) = (name.into(), value.clone());
                    events.push(result);
                }
                _ => {}
            }
        }
    }
    events.push(json!({ "hook_event_name": "Stop", "last_assistant_message": reply }));
    events
}

/// The invariants that stop it, once both ways have agreed on them.
fn stopped_by(policy: &Policy, transcript: &Path) -> BTreeSet<String> {
    let (home, text) = (tempfile::tempdir().unwrap(), fs::read_to_string(transcript).unwrap());
    let mut hooks = Hooks::new(Runtime::open(policy.clone(), &home).unwrap(), false);
    let mut reasons = String::new();
    for mut event in events(&text) {
        event["session_id"] = "one".into();
        let event = HookEvent::read(Agent::ClaudeCode, event.to_string().as_bytes());
        match hooks.respond(&event).unwrap() {
            HookResponse::Pass | HookResponse::Mask(_) | HookResponse::Unmask { .. } => {}
            HookResponse::Ask(reason) | HookResponse::Deny(reason) | HookResponse::Notice(reason) => {
                reasons += &reason
            }
        }
    }
    let verdict = policy.check(&Trace::parse(text.as_bytes()).unwrap(), &Options::default()).unwrap();
    let stopping = verdict.violations().iter().filter(|violation| violation.severity() != Severity::Warn);
    let by_check: BTreeSet<String> = stopping.map(|violation| violation.invariant().to_owned()).collect();
    let named =
        reasons.lines().filter_map(|line| Some(line.split_once(": ")?.0)).filter(|name| !name.contains(' '));
    assert_eq!(
        named.map(str::to_owned).collect::<BTreeSet<_>>(),
        by_check,
        "{}: {reasons}",
        transcript.display()
    );
    assert_eq!(reasons.is_empty(), by_check.is_empty(), "{reasons}");
    by_check
}

#[test]
#[cfg_attr(not(shared_data), ignore = "needs ../shared")]
fn recorded_sessions_get_the_verdicts_of_check() {
    let archive = Path::new("../shared/data/formats.tar.xz");
    let folder = tempfile::tempdir().unwrap();
    let mut unpack = Command::new("tar");
    assert!(unpack.arg("-C").arg(folder.path()).arg("-xf").arg(archive).status().unwrap().success());
    let specs = fs::read_to_string("policies/coding/claude-code.yaml").unwrap();
    let strict = Policy::from_sources([("policy.tide", STRICT), ("claude-code.yaml", &specs)]).unwrap();
    let (pack, mut found) = (Policy::coding().unwrap(), BTreeSet::new());
    for path in
        fs::read_dir(folder.path().join("formats/claude-code")).unwrap().map(|entry| entry.unwrap().path())
    {
        if path.extension().is_some_and(|extension| extension == "jsonl") {
            assert_eq!(stopped_by(&pack, &path), BTreeSet::new());
            found.extend(stopped_by(&strict, &path));
        }
    }
    assert_eq!(Vec::from_iter(found), ["edits_are_few", "pages_are_not_acted_on", "writes_are_read_back"]);
}
