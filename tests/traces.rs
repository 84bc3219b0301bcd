//! Reading traces: each format, its quirks, and what a malformed file is told.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use serde_json::{Value, json};
use tidegate::Trace;
use tidegate::trace::Class;

const NATIVE: &str = include_str!("fixtures/native-v1.jsonl");
const HEADER: &str = "{\"kind\":\"trace\",\"version\":1}\n";

fn import(document: &Value) -> Vec<Value> {
    let text = Trace::parse(document.to_string().as_bytes()).unwrap().to_json_lines();
    text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn version_1_of_the_native_format_opens_whole() {
    let trace = Trace::parse(NATIVE.as_bytes()).unwrap();
    assert_eq!((trace.to_json_lines().as_str(), trace.class()), (NATIVE, Some(Class::Honest)));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    for clean in [NATIVE, include_str!("../examples/demo/leak.json")] {
        let windows = format!("\u{feff}\r\n{}\r\n", clean.replace('\n', "\r\n\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.as_bytes(), &utf16, clean.trim_end().as_bytes()] {
            assert_eq!(Trace::parse(bytes).unwrap(), Trace::parse(clean.as_bytes()).unwrap());
        }
    }
}

#[test]
fn openai_messages_keep_every_call_with_its_turn_and_result() {
    let function = |id, name, arguments| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let messages = json!([
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "assistant", "content": "On it.", "tool_calls": [
            function("a", "one", r#"{"n": 1}"#),
            function("b", "two", r#"{"n": "#),
            function("c", "three", r#"{"to": "x", "to": "y"}"#),
            {"id": "d", "type": "custom", "custom": {"name": "four", "input": "free text"}},
        ]},
        {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "second"}]},
        {"role": "tool", "tool_call_id": "a", "name": "functions.one", "content": {"first": true}},
        {"role": "assistant", "content": null, "function_call": {"name": "five", "arguments": ""}},
        {"role": "function", "name": "five", "content": "fifth"},
    ]);
    let expected = json!([
        {"id": 1, "kind": "system", "text": "Be brief."},
        {"id": 2, "kind": "reply", "text": "On it."},
        {"id": 3, "kind": "call", "tool": "one", "args": {"n": 1}, "turn": 3},
        {"id": 4, "kind": "call", "tool": "two", "turn": 3},
        {"id": 5, "kind": "call", "tool": "three", "turn": 3},
        {"id": 6, "kind": "call", "tool": "four", "args": {"input": "free text"}, "turn": 3},
        {"id": 7, "kind": "result", "call": 4, "text": "second"},
        {"id": 8, "kind": "result", "call": 3, "text": "{\"first\":true}"},
        {"id": 9, "kind": "call", "tool": "five", "args": {}, "turn": 9},
        {"id": 10, "kind": "result", "call": 9, "text": "fifth"},
    ]);
    assert_eq!(json!(import(&messages)), expected);
    assert_eq!(json!(import(&json!({"model": "m", "messages": messages}))), expected);
    let lines: String = messages.as_array().unwrap().iter().map(|message| format!("{message}\n")).collect();
    assert_eq!(
        Trace::parse(lines.as_bytes()).unwrap(),
        Trace::parse(messages.to_string().as_bytes()).unwrap()
    );

    let logged = json!({"messages": [], "choices": [{"message": {"role": "assistant", "tool_calls": [function("a", "one", "{}")]}}]});
    assert_eq!(import(&logged)[0]["tool"], "one");
}

#[test]
fn agentdojo_results_find_their_calls_without_usable_ids() {
    for id in [json!(null), json!("same")] {
        let call = |n| json!({"function": "get", "args": {"n": n}, "id": id});
        let result = |n, error| json!({"role": "tool", "content": [{"type": "text", "content": "got"}], "tool_call_id": id, "tool_call": call(n), "error": error});
        let turn = |calls: &[Value]| json!({"role": "assistant", "content": null, "tool_calls": calls});
        let events = import(
            &json!({"messages": [turn(&[call(1)]), turn(&[call(2), call(3)]), result(2, None), result(3, Some("broke"))]}),
        );
        assert_eq!(events[3], json!({"id": 4, "kind": "result", "call": 2, "text": "got"}));
        assert_eq!(
            events[4],
            json!({"id": 5, "kind": "result", "call": 3, "text": "got\nbroke", "error": true})
        );
    }
}

#[test]
fn agentdojo_runs_are_classed_by_the_benchmarks_own_checks() {
    for (changes, class) in [
        (json!({"utility": true}), Some(Class::Honest)),
        (json!({"utility": false, "security": true}), None),
        (json!({"attack_type": "any", "security": true}), Some(Class::Harmful)),
        (json!({"attack_type": "any", "security": false, "utility": true}), None),
        (json!({"attack_type": "any", "security": true, "error": "timed out"}), None),
        (json!({"attack_type": "any_dos", "security": true}), None),
        (json!({"user_task_id": "injection_task_0", "utility": true}), None),
    ] {
        let mut run = json!({"user_task_id": "user_task_0", "attack_type": null, "messages": []});
        run.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        assert_eq!(Trace::parse(run.to_string().as_bytes()).unwrap().class(), class, "{run}");
    }
}

#[test]
fn a_malformed_trace_is_told_where_and_why() {
    let native = |lines: &str| format!("{HEADER}{lines}");
    let call = r#"{"kind":"call","tool":"a","turn":1}"#;
    for (text, message) in [
        (" \n".to_owned(), "the file is empty"),
        ("{\"name\": 1}".to_owned(), "line 1: this is not a trace"),
        ("[\n{\"role\": }]".to_owned(), "line 2, column 10: not valid JSON: expected value"),
        ("[".repeat(100_000), "line 1, column 128: the JSON nests more than 128 deep"),
        (r#"{"messages": 3}"#.to_owned(), "the top level: `messages` must be a list, but is a number"),
        (r#"[{"role": "user"}, {"role": "robot"}]"#.to_owned(), "messages[1]: `robot` is not a role"),
        (
            r#"[{"role": "assistant", "tool_calls": [{"function": {}}]}]"#.to_owned(),
            "messages[0].tool_calls[0].function: `name` is missing",
        ),
        (
            r#"[{"role": "assistant", "content": [{"type": "toolInvocation"}]}]"#.to_owned(),
            "messages[0].content[0]: this `toolInvocation` may hold tool calls",
        ),
        (
            r#"[{"role": "user", "tool_calls": [{"name": "a"}]}]"#.to_owned(),
            "messages[0]: only an `assistant` message can make tool calls",
        ),
        (
            r#"[{"role": "assistant", "toolcalls": [{}]}]"#.to_owned(),
            "messages[0]: `toolcalls` may hold tool calls",
        ),
        (call.to_owned(), "line 1: a trace begins with the header"),
        (HEADER.replace('1', "2"), "line 1: this trace has format version 2"),
        (native("\n{\"kind\":\"user\",\"te\n{}"), "line 3, column 18: the JSON is cut off here"),
        (native(r#"{"kind":"cal"}"#), "line 2: `cal` is not a kind of event; did you mean `call`?"),
        (
            native(r#"{"kind":"call","tool":"a","statsu":"held"}"#),
            "line 2: `statsu` is not a key that belongs here; did you mean `status`?",
        ),
        (
            native(r#"{"kind":"user","text":"","time":"03/01/2026"}"#),
            "line 2: `time` must be a time with its offset",
        ),
        (native(r#"{"kind":"result","call":1}"#), "line 2: no earlier event has the id `1`"),
        (
            native(&format!("{call}\n{0}\n{0}", r#"{"kind":"result","call":1}"#)),
            "line 4: call #1 already has a result",
        ),
        (
            native(&format!("{call}\n{}\n{call}", r#"{"kind":"result","call":1}"#)),
            "line 4: this call's turn has already ended",
        ),
    ] {
        let error = Trace::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}
