//! Names in a spec that the real tools do not have are reported by each command that can see so.

use serde_json::json;

use crate::Folder;

const SPECS: &str = "\
get_person:
  capability: data.read
  args: { nmae: target }
  result:
    snn: secret
    nickname: trusted
send_emial:
  capability: message.send
  args: { to: destination }
";

const TRACE: &str = r#"{"kind":"trace","version":1,"class":"honest"}
{"kind":"call","id":1,"tool":"get_person","args":{"name":"Ann"}}
{"kind":"result","call":1,"text":"{\"ssn\": \"000-11-2222\"}"}
{"kind":"call","tool":"send_email","args":{"to":"ann@corp.example"}}
"#;

fn folder(specs: &str) -> Folder {
    let object = |properties| json!({"type": "object", "properties": properties});
    let text = json!({"type": "string"});
    let tools = json!({"tools": [
        {
            "name": "get_person",
            "inputSchema": object(json!({"name": text})),
            "outputSchema": {"$ref": "#/$defs/person", "$defs": {"person": object(json!({"ssn": text, "nickname": text}))}},
        },
        {"name": "send_email", "inputSchema": object(json!({"to": text}))},
    ]});
    Folder::of(&[
        ("policy.tide", r#"use tools "tools.yaml" invariant few { require count(c: call) <= 2 }"#),
        ("tools.yaml", specs),
        ("trace.jsonl", TRACE),
        ("tools.json", &tools.to_string()),
    ])
}

const COMMANDS: [&[&str]; 5] = [
    &["check", "--policy", ".", "trace.jsonl"],
    &["replay", "--policy", ".", "trace.jsonl"],
    &["lint", "--bound", "3", ".", "trace.jsonl"],
    &["lint", "--bound", "3", ".", "tools.json"],
    &["init", "tools.json"],
];

fn warnings(folder: &Folder, command: &[&str]) -> Vec<String> {
    let run = folder.run(command);
    let lines = run.stdout.lines().chain(run.stderr.lines());
    lines
        .filter_map(|line| Some(line.split_once("tools.yaml:")?.1.to_owned()))
        .filter(|line| line.contains("warning[lint::misspelt]"))
        .collect()
}

#[test]
fn a_misspelt_tool_argument_or_selector_is_reported_with_the_real_name() {
    let folder = folder(SPECS);
    for command in COMMANDS {
        let found = warnings(&folder, command);
        assert_eq!(found.len(), 3, "{command:?}: {found:#?}");
        for (place, real) in [("3:11:", "`name`?"), ("5:5:", "`ssn`?"), ("7:1:", "`send_email`?")] {
            assert!(
                found.iter().any(|line| line.starts_with(place) && line.contains(real)),
                "{command:?}: {found:#?}"
            );
        }
    }
}

#[test]
fn a_field_that_one_result_lacks_is_no_mistake() {
    let folder = folder(&SPECS.replace("nmae", "name").replace("snn", "ssn").replace("emial", "email"));
    for command in COMMANDS {
        assert_eq!(warnings(&folder, command), [""; 0], "{command:?}");
    }
}
