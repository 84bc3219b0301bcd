//! Hooks that remember a conversation rule as new ones do, and their work does not grow with it.

use std::path::Path;

use serde_json::{Value as Json, json};
use tidegate::trace::{Agent, HookEvent};
use tidegate::{HookResponse, Hooks, Options, Policy, Runtime, Store};

use crate::host::Host;

const RULES: &str = r#"
invariant verified { for s: send where s.to == "bob@corp.example" require exists(v: verify where v before s and v.ok) else hold }
invariant no_failures { forbid w: Write, v: verify where v before w within 3 steps and not v.ok else hold }
invariant few { require count(w: Write) <= 6 else hold }
invariant soon { for s: send require exists(v: verify where v after s within 2 steps) }
invariant checked { for w: Write require exists(v: verify where v after w and v.ok) }
label marked on c: verify where not c.ok
"#;

fn event(host: &Host, name: &str, members: Json) -> HookEvent {
    HookEvent::read(Agent::ClaudeCode, &host.event(name, members))
}

/// With calls that overlap, fail, get no result or get it late, and results that had no call.
fn conversation(host: &Host, seed: u64) -> Vec<HookEvent> {
    let (mut random, mut running) = (fastrand::Rng::with_seed(seed), Vec::new());
    let mut events =
        vec![event(host, "UserPromptSubmit", json!({ "prompt": "ann@corp.example, bob@corp.example" }))];
    for id in 0..40 {
        let file = if random.u8(..12) == 0 { ".env" } else { ["a", "b", "c"][random.usize(..3)] };
        let to = ["ann@corp.example", "bob@corp.example", "eve@other.test"][random.usize(..3)];
        let (tool, input) = match random.u8(..5) {
            0 => ("Read", json!({ "file_path": file })),
            1 => ("Write", json!({ "file_path": file, "content": "x" })),
            2 => ("send", json!({ "to": to })),
            3 => ("Bash", json!({ "command": "cat *" })),
            _ => ("verify", json!({})),
        };
        let call = json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id.to_string(), "tool_response": "ok" });
        events.push(event(host, "PreToolUse", call.clone()));
        running.push(call);
        while !running.is_empty() && random.u8(..3) > 0 {
            let name = if random.u8(..4) == 0 { "PostToolUseFailure" } else { "PostToolUse" };
            events.push(event(host, name, running.swap_remove(random.usize(..running.len()))));
        }
        if random.u8(..8) == 0 {
            events.push(event(host, "Stop", json!({ "last_assistant_message": "Done." })));
        }
    }
    events
}

#[test]
fn hooks_that_remember_rule_as_new_ones_do() {
    let host = Host::with_rules("claude-code", RULES);
    let policy = Policy::load(host.path("app/gate")).unwrap();
    let mut kinds = std::collections::HashSet::new();
    for seed in 0..6 {
        let observes = seed == 0;
        let [cold, warm] = ["cold", "warm"]
            .map(|name| Runtime::open(policy.clone(), host.path(&format!("{name}{seed}"))).unwrap());
        let mut hooks = Hooks::new(warm.clone(), observes);
        let plain = |store: &Store, ruling: &HookResponse| {
            let id = format!("{:.8}", store.transactions().unwrap()[0].id);
            format!("{ruling:?}").replace(&id, "ID")
        };
        for (index, event) in conversation(&host, seed).iter().enumerate() {
            let expected = Hooks::new(cold.clone(), observes).respond(event).unwrap();
            let ruling = hooks.respond(event).unwrap();
            assert_eq!(plain(warm.store(), &ruling), plain(cold.store(), &expected), "{seed}, {index}");
            kinds.insert(std::mem::discriminant(&ruling));
            if seed % 2 == 1 {
                hooks.prepare();
            }
        }
        assert_eq!(warm.store().labels().unwrap(), cold.store().labels().unwrap());
        assert_eq!(warm.store().verify_audit(None).unwrap().faults, [""; 0]);
    }
    assert_eq!(kinds.len(), 4);
}

/// A turn of honest work.
fn turn(host: &Host, number: usize) -> Vec<HookEvent> {
    let file = Path::new("/app/src").join(format!("file{number:04}.rs"));
    let calls = [
        ("Read", json!({ "file_path": file })),
        ("Edit", json!({ "file_path": file, "old_string": "a", "new_string": "b" })),
        ("Bash", json!({ "command": "cargo test && cat docs/*.md && rm -rf target" })),
        ("Bash", json!({ "command": "curl http://localhost:8080/health" })),
    ];
    let mut events = vec![event(host, "UserPromptSubmit", json!({ "prompt": "Go on." }))];
    for (index, (tool, input)) in calls.into_iter().enumerate() {
        let id = format!("{number:04}-{index}");
        let call = json!({ "tool_name": tool, "tool_input": input, "tool_use_id": id, "tool_response": id });
        events.extend(["PreToolUse", "PostToolUse"].map(|name| event(host, name, call.clone())));
    }
    events
}

/// Work is counted in two ways. The budget bounds the gate's steps, and one that is spent denies. Allocations
/// stand for all else, since nothing is read from the journal, parsed or copied without them.
#[test]
fn a_turn_takes_no_more_work_late_in_a_conversation_than_early() {
    const STEPS: u64 = 1_000;
    let host = Host::new("claude-code");
    let mut options = Options::default();
    options.budget = STEPS;
    let runtime = Runtime::open(Policy::coding().unwrap(), host.path("state")).unwrap();
    let mut hooks = Hooks::new(runtime.with_options(options), false);

    // A secret has been read, and the user has approved a push since, so the trace holds counterexamples.
    let read =
        json!({ "tool_name": "Bash", "tool_input": { "command": "base64 .env" }, "tool_response": "QT0x" });
    let push = json!({ "tool_name": "Bash", "tool_input": { "command": "git push" }, "tool_response": "" });
    for (call, is_held) in [(read, false), (push, true)] {
        let ruling = hooks.respond(&event(&host, "PreToolUse", call.clone())).unwrap();
        assert_eq!(matches!(ruling, HookResponse::Ask(_)), is_held, "{ruling:?}");
        assert_eq!(hooks.respond(&event(&host, "PostToolUse", call)).unwrap(), HookResponse::Pass);
    }
    let allocations = (0..150).map(|number| {
        let events = turn(&host, number);
        let rule = || {
            events
                .iter()
                .for_each(|event| assert_eq!(hooks.respond(event).unwrap(), HookResponse::Pass, "{number}"))
        };
        allocation_counter::measure(rule).count_total
    });
    assert_flat(&Vec::from_iter(allocations));
}

#[test]
fn nor_do_calls_whose_results_never_come_add_to_the_work() {
    let host = Host::with_rules("claude-code", "");
    let runtime = Runtime::open(Policy::load(host.path("app/gate")).unwrap(), host.path("state")).unwrap();
    let mut hooks = Hooks::new(runtime.clone(), false);
    let call =
        |tool, input: Json| event(&host, "PreToolUse", json!({ "tool_name": tool, "tool_input": input }));
    let read = call("Read", json!({ "file_path": "notes" }));
    let mut work =
        || allocation_counter::measure(|| assert_eq!(hooks.respond(&read).unwrap(), HookResponse::Pass));
    assert_flat(&Vec::from_iter((0..100).map(|_| work().count_total)));

    // They are looked at again once another conversation has left a secret in the file.
    let mut other = Hooks::new(runtime, false);
    for (tool, path) in [("Read", ".env"), ("Write", "notes")] {
        let members = json!({ "session_id": "two", "tool_name": tool, "tool_input": { "file_path": path } });
        assert_eq!(other.respond(&event(&host, "PostToolUse", members)).unwrap(), HookResponse::Pass);
    }
    let ruling = hooks.respond(&call("send", json!({ "to": "ann@corp.example" }))).unwrap();
    assert!(matches!(&ruling, HookResponse::Deny(reason) if reason.contains("no_leaks")), "{ruling:?}");
}

#[track_caller]
fn assert_flat(allocations: &[u64]) {
    // Now and then a table doubles.
    let least = |counts: &[u64]| *counts.iter().min().unwrap();
    let (early, late) = (least(&allocations[3..8]), least(&allocations[allocations.len() - 5..]));
    assert!(late <= early + 50, "{early} allocations, then {late}");
}
