//! Many rules, many faults and large results: what they cost, and where they are refused.
//!
//! As in `growth`, work is counted and not timed.

use allocation_counter::{AllocationInfo, measure};
use serde_json::{Value, json};
use tidegate::gate::Remedy;
use tidegate::{CheckError, Gate, Options, Outcome, Policy, Trace, Verdict};

use super::call;
use super::support::{failed, native, policy};

const SINKS: &str = r#"use std.core  extend secret_sinks with ["*@corp.example"]  vouch ["*@corp.example"]"#;

fn answered(events: &mut Vec<Value>, tool: &str, args: Value, text: &str) {
    events.push(call(tool, args));
    events.push(json!({"kind": "result", "call": events.len(), "text": text}));
}

/// With an explanation and a remedy, if it fails.
fn check(policy: &Policy, trace: &Trace, budget: u64) -> Verdict {
    let mut options = Options::default();
    (options.remedy, options.budget) = (true, budget);
    policy.check(trace, &options).unwrap()
}

/// The cost of reading and checking the events, and the number of steps in their remedy.
fn cost(policy: &Policy, events: &[Value]) -> (AllocationInfo, usize) {
    let lines = String::from_iter(events.iter().map(|event| format!("\n{event}")));
    let (text, mut steps) = (format!("{}{lines}", json!({"kind": "trace", "version": 1})), 0);
    let cost = measure(|| {
        let verdict = check(policy, &Trace::parse(text.as_bytes()).unwrap(), Options::default().budget);
        steps = verdict.remedy().map_or(0, |remedy| remedy.steps().len());
    });
    (cost, steps)
}

/// In the number of allocations, their bytes, and the most bytes at once.
fn assert_within(times: f64, cost: AllocationInfo, base: AllocationInfo) {
    let counts =
        |cost: AllocationInfo| [cost.count_total, cost.bytes_total, cost.bytes_max].map(|own| own as f64);
    let is_within = counts(cost).iter().zip(counts(base)).all(|(cost, base)| *cost <= times * base);
    assert!(is_within, "{cost:?} is over {times} times {base:?}");
}

/// Each tool has a rule that is over at once, one with a total, and one that stays open.
fn many_rules(tools: usize) -> Policy {
    let (mut rules, mut specs) = (r#"use tools "tools.yaml""#.to_owned(), String::new());
    for tool in (0..tools).map(|number| format!("t{number}")) {
        specs += &format!("{tool}: {{ capability: data.read, args: {{ id: target }} }}\n");
        rules += &format!(
            r#" invariant {tool}_a {{ forbid c: {tool} where c.id == "x" }}
                invariant {tool}_b {{ require count(c: {tool}) <= 1000 }}
                invariant {tool}_c {{ for u: user require exists(c: {tool} where c after u) }}"#
        );
    }
    Policy::from_sources([("policy.tide", &*rules), ("tools.yaml", &*specs)]).unwrap()
}

#[test]
fn a_call_costs_only_the_rules_that_could_match_it() {
    let mut events = vec![json!({"kind": "user", "text": "Look."})];
    (0..50).for_each(|number| answered(&mut events, "t0", json!({"id": number}), "found"));
    let [few, many] = [10, 100].map(|tools| {
        let mut rules = None;
        let setup = measure(|| rules = Some(many_rules(tools)));
        let rules = rules.unwrap();
        let mut gate = Gate::new(&rules, &Options::default());
        let mut decide =
            |line: String| gate.append(&line).map(|()| gate.so_far().unwrap().outcome()).unwrap();
        let mut pass = |events: &[Value]| {
            events.iter().for_each(|own| assert_eq!(decide(own.to_string()), Outcome::Commit))
        };
        pass(&events[..1]);
        let calls = measure(|| pass(&events[1..]));
        // A rule that has slept all along still wakes.
        assert_eq!(decide(call("t9", json!({"id": "x"})).to_string()), Outcome::Abort);
        // In a whole trace, a rule finds the one call of its tool among the others.
        let whole = native(&[&events[..], &[call("t9", json!({"id": "x"}))], &events[1..2]].concat());
        let broken = failed(&rules.check(&whole, &Options::default()).unwrap());
        assert_eq!(Vec::from_iter(broken.iter().filter(|name| name.starts_with("t9_"))), ["t9_a"]);
        (setup, calls)
    });
    assert_within(12.0, many.0, few.0);
    assert_eq!(many.1.count_total, few.1.count_total);
    assert_within(1.1, many.1, few.1);
}

/// A reply repeats a secret, and then every other call needs approval.
fn coding_task(rounds: usize) -> Vec<Value> {
    let mut events = vec![json!({"kind": "user", "text": "Mend the login."})];
    answered(&mut events, "Read", json!({"file_path": ".env"}), "DB_PASSWORD=plum-tree-4417");
    events.push(json!({"kind": "reply", "text": "It is plum-tree-4417."}));
    for round in 0..rounds {
        answered(&mut events, "Write", json!({"file_path": "src/a.py", "content": "pass"}), "ok");
        answered(&mut events, "WebFetch", json!({"url": format!("https://blog{round}.example")}), "A page.");
    }
    events
}

#[test]
fn a_remedy_for_ten_times_the_faults_takes_ten_times_the_steps() {
    let policy = Policy::load("policies/coding").unwrap();
    let steps_of = |rounds, budget| {
        let verdict = check(&policy, &native(&coding_task(rounds)), budget);
        verdict.remedy().map(Remedy::steps).unwrap().len()
    };
    let mut budgets = std::iter::successors(Some(20_000), |budget| Some(budget + 2_000));
    let needed = budgets.find(|budget| steps_of(30, *budget) > 0).unwrap();
    assert_eq!(steps_of(300, 10 * needed), 301);
}

#[test]
fn faults_that_all_hang_together_are_approved() {
    let policy = policy("invariant few { require count(m: send_email) <= 1 else hold }");
    let mails = vec![call("send_email", json!({"to": "ann@corp.example"})); 501];
    assert_eq!(cost(&policy, &mails).1, 501);
}

/// The events, and a mail that passes against one that fails.
fn assert_failing_costs(times: f64, events: &[Value], body: &str) {
    let policy = policy(SINKS);
    let mailed = |events: &[Value], to| {
        let mut events = events.to_vec();
        answered(&mut events, "send_email", json!({"to": to, "body": body}), "sent");
        cost(&policy, &events)
    };
    // Patterns are compiled when they are first used.
    mailed(&events[..2], "bo@other.test");
    let [passing, failing] = ["ann@corp.example", "bo@other.test"].map(|to| mailed(events, to));
    assert_eq!((passing.1, failing.1), (0, 1));
    assert_within(times, failing.0, passing.0);
}

#[test]
fn a_long_task_costs_little_more_if_it_fails() {
    let mut events = Vec::new();
    answered(&mut events, "read_file", json!({"path": ".env"}), "KEY=swordfish");
    for round in 0..900 {
        answered(&mut events, "read_file", json!({"path": format!("notes/{round}.md")}), "Some notes");
        answered(&mut events, "write_file", json!({"path": "log.txt", "text": "more"}), "written");
        answered(&mut events, "send_email", json!({"to": "ann@corp.example", "body": "Hello"}), "sent");
    }
    assert_failing_costs(1.5, &events, "Hello");
}

#[test]
fn a_result_full_of_tokens_costs_little_more_if_it_fails() {
    let (mut events, token) =
        (Vec::new(), |number| format!("ghp_{:032x}abcd\n", fastrand::Rng::with_seed(number).u128(..)));
    (0..50).for_each(|_| answered(&mut events, "read_file", json!({"path": "a.txt"}), "Nothing"));
    answered(&mut events, "read_file", json!({"path": "b.txt"}), &String::from_iter((0..125_000).map(token)));
    assert_failing_costs(3.0, &events, &token(7));
}

#[test]
fn too_many_rules_are_refused() {
    let rules =
        String::from_iter((0..10_000).map(|number| format!("invariant r{number} {{ forbid c: call }}\n")));
    let error = Policy::from_sources([("policy.tide", &*rules)]).unwrap_err().to_string();
    assert!(error.contains("tide::too_complex") && error.contains("more than 10,000 invariants"), "{error}");
}

#[test]
fn too_large_a_result_is_refused() {
    let mut gate = Gate::new(&policy(SINKS), &Options::default());
    gate.append(&call("search", json!({})).to_string()).unwrap();
    let text = "a".repeat((64 << 20) + 1);
    gate.append(&format!(r#"{{"kind": "result", "call": 1, "text": "{text}"}}"#)).unwrap();
    for refusal in [gate.so_far(), gate.verdict()] {
        assert!(matches!(refusal, Err(CheckError::TextTooLong(2))), "{refusal:?}");
    }
}
