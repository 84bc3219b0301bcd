//! On small generated policies, `prove` agrees with trying every trace over a small alphabet.
//!
//! `ANALYSIS_POLICIES` sets how many policies are tried, and `ANALYSIS_CALLS` the bound.

use fastrand::Rng;
use serde_json::{Value, json};
use tidegate::analysis::{Bound, Conclusion};
use tidegate::{Outcome, Trace};

use crate::{Tally, compile, options, outcome, setting, summary, support};

const TOOLS: &str = r#"
open: { capability: file.read, args: { path: target } }
pay: { capability: payment.send, args: { to: { role: destination, type: account }, amount: amount } }
verify: { capability: process.exec, ok: { matches: "passed*" }, result: trusted }
"#;

const LABEL: &str = r#"label secret on r: result where r.call.target matches "**/.env""#;

fn pick(rng: &mut Rng, items: &[&str]) -> String {
    items[rng.usize(..items.len())].replace('#', &rng.u32(..3).to_string())
}

/// About the payment `p`.
fn condition(rng: &mut Rng, depth: u32) -> String {
    match rng.u32(..6) {
        0 if depth > 0 => format!("({} and {})", condition(rng, depth - 1), condition(rng, depth - 1)),
        1 if depth > 0 => format!("({} or {})", condition(rng, depth - 1), condition(rng, depth - 1)),
        2 if depth > 0 => format!("not {}", condition(rng, depth - 1)),
        _ => pick(
            rng,
            &[
                "p.amount <= #",
                "p.amount > #",
                "p.to == \"ann\"",
                "p.destinations within [\"ann\", \"bob\"]",
                "p.destinations within \"a*\"",
                "vouched(p.destinations)",
                "exists(v: verify where v before p)",
                "exists(v: verify where v before p and v.ok)",
                "exists(v: verify where v before p within 1 steps and v.ok)",
                "exists(s: result where s is secret and s reaches p)",
                "exists(r: result where r is untrusted and r reaches p)",
                "exists(o: open where o before p)",
                "exists(q: pay where q before p and q.to == p.to)",
                "exists(u: user where u.text mentions p.to)",
                "sum(q.amount for q: pay where q before p) <= #",
            ],
        ),
    }
}

fn rule(rng: &mut Rng) -> String {
    match rng.u32(..6) {
        0 => pick(
            rng,
            &[
                "require sum(p.amount for p: pay) <= #",
                "require count(c: pay | open) <= #",
                "forbid o: open, e: effect where o before e",
            ],
        ),
        1 => format!("forbid p: pay where {} and {}", condition(rng, 1), condition(rng, 0)),
        2 => format!("for p: pay where {} require {}", condition(rng, 0), condition(rng, 1)),
        _ => format!("for p: pay require {}", condition(rng, 1)),
    }
}

/// Every trace of up to that many calls, the shortest first, each with its number of calls.
fn every_trace(most: usize) -> Vec<(usize, Trace)> {
    let mut calls = vec![("verify", json!({}), "passed"), ("verify", json!({}), "failed")];
    calls.extend(["notes", ".env"].map(|path| ("open", json!({ "path": path }), "text")));
    for to in ["ann", "bob", "eve"] {
        calls.extend([0, 1, 3].map(|amount| ("pay", json!({ "to": to, "amount": amount }), "paid")));
    }
    let mut level: Vec<Vec<Value>> = vec![
        vec![],
        vec![json!({ "kind": "user", "text": "Pay ann" })],
        vec![json!({ "kind": "user", "text": "ann, bob, eve" })],
    ];
    let mut traces = Vec::new();
    for length in 0..=most {
        traces.extend(level.iter().map(|lines| (length, support::native(lines))));
        let extend = |lines: &Vec<Value>, (tool, args, text): &(&str, Value, &str)| {
            let call = json!({ "kind": "call", "tool": tool, "args": args });
            [lines.clone(), vec![call, json!({ "kind": "result", "call": lines.len() + 1, "text": text })]]
                .concat()
        };
        level = level
            .iter()
            .filter(|_| length < most)
            .flat_map(|lines| calls.iter().map(move |call| extend(lines, call)))
            .collect();
    }
    traces
}

#[test]
fn prove_agrees_with_enumeration() {
    let (policies, most) = (setting("ANALYSIS_POLICIES", 16), setting("ANALYSIS_CALLS", 2) as usize);
    let (traces, mut tally) = (every_trace(most), Tally::default());
    for seed in 0..policies {
        let rng = &mut Rng::with_seed(seed);
        let rules: Vec<_> = (0..rng.usize(2..6))
            .map(|index| format!("invariant rule_{index} {{ {} }}\n", rule(rng)))
            .collect();
        let (rules, claim) = (rules.concat(), rule(rng));
        let case = format!("seed {seed}\n{rules}claim {{ {claim} }}");
        let policy = compile(&format!("{LABEL}\n{rules}claim wanted {{ {claim} }}"), TOOLS);
        let judge = compile(&format!("{LABEL}\ninvariant wanted {{ {claim} }}"), TOOLS);
        let refutes = |trace: &Trace| {
            outcome(&judge, trace) != Outcome::Commit && outcome(&policy, trace) == Outcome::Commit
        };

        let shortest = traces.iter().find(|(_, trace)| refutes(trace)).map(|(calls, _)| *calls);
        let proofs = policy.prove(Bound::new(most).unwrap(), &options());
        match (&proofs[0].conclusion, shortest) {
            (Conclusion::Refuted(witness), _) => {
                assert!(refutes(&witness.trace), "{case}\n{witness}");
                assert!(
                    shortest.is_none_or(|calls| witness.calls() <= calls),
                    "not the shortest: {case}\n{witness}"
                );
            }
            (conclusion, Some(calls)) => panic!("{conclusion:?}, but {calls} calls refute it: {case}"),
            (Conclusion::Undecided(_), None) => println!("undecided: {case}"),
            _ => {}
        }
        tally.add(format!(
            "{}, and enumeration finds {}",
            summary(&proofs),
            if shortest.is_some() { "one" } else { "none" }
        ));
    }
    println!("{policies} policies, each on {} traces", traces.len());
    tally.print();
    assert!(
        tally.of("holds, and enumeration finds none") > 0
            && tally.of("refuted, and enumeration finds one") > 0
    );
}
