//! On generated policies and traces, five ways of reaching a verdict must agree: the reference
//! evaluator, `auto` on the whole trace, `auto` event by event, `smt`, and a stock Z3 on the
//! output of `compile`.
//!
//! `AGREEMENT_PAIRS` sets how many pairs are compared, and `AGREEMENT_SEED` the first seed.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod audiences;
mod generate;
mod model;
mod proofs;
mod reference;
mod repair;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;

use support::{failed, native, options, stock_z3};
use tidegate::{Engine, Gate, Outcome, Policy, Severity};

/// Each must occur both in a policy's invariant that fails and in one that holds.
const CONSTRUCTS: [&str; 59] = [
    " by semantic",
    "quotes(",
    "confidence(",
    "origin(",
    "requested(",
    "suggested(",
    "host(",
    ".records where",
    ".destinations where",
    ".author",
    "senders",
    " by exact",
    "forbid",
    "for v",
    "{ require",
    " and ",
    " or ",
    " implies ",
    "not ",
    "exists(",
    "all(",
    "count(",
    "sum(",
    " before ",
    " after ",
    " between ",
    " steps",
    " minutes",
    " reaches ",
    " with secret",
    " by declared",
    " by context",
    "granted(",
    " except ",
    "0 + count(",
    "relay",
    "vouched(",
    "risky(",
    "is secret",
    "is marked",
    "is untrusted",
    "is trusted",
    "within list",
    "overlaps list",
    "matches list",
    " mentions ",
    ".destinations == v",
    "has ",
    ".ok",
    ".urgent",
    ".call",
    ".result.payee",
    " | ",
    "refused",
    " * ",
    " - ",
    "cap",
    "else hold",
    "else warn",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn every_way_of_deciding_agrees() {
    let (wanted, first) = (setting("AGREEMENT_PAIRS", 400), setting("AGREEMENT_SEED", 0));
    let mut tally: BTreeMap<String, u64> = BTreeMap::new();
    let mut scripts = Vec::new();
    for seed in first.. {
        match compare(seed, &mut tally) {
            Some(script) => scripts.push(script),
            None => *tally.entry("left out: too many unknowns to enumerate".to_owned()).or_default() += 1,
        }
        let done = tally.get("pairs") == Some(&wanted);
        if done || scripts.len() == 200 {
            let (expected, texts): (Vec<_>, Vec<_>) = scripts.drain(..).unzip();
            for ((seed, stops), satisfiable) in expected.into_iter().zip(stock_z3(&texts)) {
                assert_eq!(satisfiable, stops, "seed {seed}: stock z3 disagrees");
            }
        }
        if done {
            break;
        }
    }
    tally
        .iter()
        .filter(|(name, _)| !name.starts_with('`'))
        .for_each(|(name, count)| println!("{count:6} {name}"));
    for construct in CONSTRUCTS {
        for fate in ["fails", "holds"] {
            assert!(
                tally.contains_key(&format!("`{construct}` {fate}")),
                "no invariant with `{construct}` {fate}"
            );
        }
    }
}

/// Returns the pair's script, with whether it should be satisfiable.
fn compare(seed: u64, tally: &mut BTreeMap<String, u64>) -> Option<((u64, bool), String)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let events = generate::trace(&mut rng);
    let model = generate::policy(&mut rng, &events);
    let [main, definitions] = model.files();
    let lines: Vec<_> = events.iter().map(model::Event::to_json).collect();
    let shown: Vec<_> = lines.iter().map(ToString::to_string).collect();
    let case = format!("seed {seed}\n{definitions}{main}{}", shown.join("\n"));

    let sources = [
        ("policy.tide", main.as_str()),
        ("definitions.tide", &definitions),
        ("tools.yaml", include_str!("tools.yaml")),
    ];
    let policy = Policy::from_sources(sources).unwrap_or_else(|error| panic!("{error}\n{case}"));
    let trace = native(&lines);
    let expected = reference::failures(&model, &events)?;

    let auto = policy.check(&trace, &options(Engine::Auto)).unwrap();
    assert_eq!(failed(&auto), expected, "auto, {case}");
    let [mut smt, mut live] = [Engine::Smt, Engine::Auto].map(options);
    (smt.explain, live.explain) = (false, false);
    assert_eq!(failed(&policy.check(&trace, &smt).unwrap()), expected, "smt, {case}");

    let mut gate = Gate::new(&policy, &live);
    let probe = rng.usize(..=shown.len());
    let mut early = Vec::new();
    for (index, line) in shown.iter().enumerate() {
        gate.append(line).unwrap();
        let so_far = failed(&gate.so_far().unwrap());
        assert!(
            so_far.iter().all(|name| expected.contains(name)),
            "stopped wrongly at event {}, {case}",
            index + 1
        );
        if index == probe {
            let mut unfolded = Gate::new(&policy, &smt);
            shown[..=index].iter().for_each(|line| unfolded.append(line).unwrap());
            assert_eq!(failed(&unfolded.so_far().unwrap()), so_far, "smt at event {}, {case}", index + 1);
            assert_eq!(
                failed(&unfolded.verdict().unwrap()),
                failed(&gate.verdict().unwrap()),
                "prefix of {}, {case}",
                index + 1
            );
        }
        early = so_far;
    }
    assert_eq!(failed(&gate.verdict().unwrap()), expected, "event by event, {case}");

    let mut count = |name: String| *tally.entry(name).or_default() += 1;
    count("pairs".to_owned());
    count(format!("verdict {}", auto.outcome()));
    early.iter().for_each(|_| count("failures found before commit".to_owned()));
    for violation in auto.violations() {
        count(format!(
            "failures{}",
            if violation.message().contains("Not known") {
                " that hang on an unknown"
            } else {
                " that are certain"
            }
        ));
        let written =
            main.lines().find(|line| line.starts_with(&format!("invariant {} ", violation.invariant())));
        assert!(written.map_or(violation.severity() == Severity::Abort, |line| {
            line.contains(&format!("else {}", violation.severity()))
        }));
    }
    for line in main.lines().filter(|line| line.starts_with("invariant")) {
        let fate = if expected.iter().any(|name| line.contains(name)) { "fails" } else { "holds" };
        CONSTRUCTS
            .iter()
            .filter(|construct| line.contains(**construct))
            .for_each(|construct| count(format!("`{construct}` {fate}")));
    }
    Some(((seed, auto.outcome() != Outcome::Commit), policy.to_smtlib(&trace, &smt).unwrap()))
}
