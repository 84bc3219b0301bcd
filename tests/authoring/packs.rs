//! The vendors' packs, against the names in their servers' real tool lists. `make vendors` refreshes those.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tidegate::Policy;
use tidegate::analysis::SpecCheck;

use crate::Folder;

/// On each line a pack, one of its server's tools, and that tool's arguments.
const LISTED: &str = include_str!("../vendors/tools.txt");

fn definition(line: &str) -> Value {
    let mut words = line.split(' ').skip(1);
    let name = words.next().unwrap();
    json!({"name": name, "inputSchema": {"properties": Value::from_iter(words.map(|key| (key, json!({}))))}})
}

#[test]
fn the_packs_fit_together_and_have_every_tool_and_argument() {
    let packs = BTreeSet::from_iter(LISTED.lines().filter_map(|line| line.split(' ').next()).chain(["mcp"]));
    let rules = String::from_iter(packs.iter().map(|name| format!("use packs.{name}\n")));
    let check = SpecCheck::new(&Policy::from_sources([("policy.tide", rules.as_str())]).unwrap());
    LISTED.lines().for_each(|line| check.add_definition(&definition(line)));
    let findings = check.findings().into_iter().chain(check.omissions());
    assert_eq!(Vec::from_iter(findings.map(|finding| finding.message)), [""; 0]);
}

#[test]
fn lint_names_what_a_newer_list_adds() {
    let newer = ["slack slack_pin_message channel_id", "slack slack_post_message channel_id text also_to"];
    let folder = Folder::of(&[("tools.json", &json!({ "tools": newer.map(definition) }).to_string())]);
    let run = folder.run(&["lint", "--bound=1", "packs.slack", "tools.json"]);
    assert_eq!(run.status, 1, "{}", run.stderr);
    assert!(run.stdout.contains("unknown destination: `slack_pin_message`\n"), "{}", run.stdout);
    assert!(run.stdout.contains("the spec of `slack_post_message` lacks `also_to`"), "{}", run.stdout);
}

#[test]
fn a_mistake_in_an_audience_is_named() {
    for (audience, wanted) in [
        (r#""{args.rom}""#, "`post` has no argument `rom`"),
        ("{args.room}", "without quotes, YAML reads a template as a map"),
        ("{ from: args.rom }", "did you mean `room`?"),
        ("{ from: room }", "an audience comes `from` the `args` or the `result`"),
        ("{ from: args.room, match: '(' }", "unclosed group"),
    ] {
        let spec =
            format!("post: {{ capability: message.send, audience: {audience}, args: {{ room: option }} }}");
        let sources = [("policy.tide", r#"use tools "tools.yaml""#), ("tools.yaml", &spec)];
        let error = Policy::from_sources(sources).unwrap_err().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}
