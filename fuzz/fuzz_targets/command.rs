//! Shell commands, which are parsed and judged but never run.
#![no_main]

use std::sync::LazyLock;

use serde_json::json;
use tidegate::{Options, Policy, Trace};

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let tools = "shell: { capability: process.exec, args: { command: command } }";
    Policy::from_sources([("policy.tide", "use std use tools \"tools.yaml\""), ("tools.yaml", tools)])
        .unwrap()
});

libfuzzer_sys::fuzz_target!(|command: &str| {
    let call = json!({ "kind": "call", "tool": "shell", "args": { "command": command } });
    let trace = Trace::parse(format!("{{\"kind\":\"trace\",\"version\":1}}\n{call}").as_bytes()).unwrap();
    assert!(!POLICY.check(&trace, &Options::default()).unwrap().to_string().is_empty());
});
