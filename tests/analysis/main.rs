//! `prove`, `diff` and `lint`. `make analyse` runs the generated tests at length.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod changes;
mod commands;
mod enumeration;
mod findings;
mod mutation;
mod origins;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use tidegate::analysis::{Conclusion, Proof, Witness};
use tidegate::{Engine, Options, Outcome, Policy, Trace};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn options() -> Options {
    let mut options = support::options(Engine::Auto);
    options.now = Some(UNIX_EPOCH + Duration::from_secs(1_780_000_000));
    options
}

fn compile(rules: &str, tools: &str) -> Policy {
    let rules = format!("use tools \"tools.yaml\"\n{rules}");
    Policy::from_sources([("policy.tide", rules.as_str()), ("tools.yaml", tools)])
        .unwrap_or_else(|error| panic!("{error}\n{rules}"))
}

fn outcome(policy: &Policy, trace: &Trace) -> Outcome {
    let mut options = options();
    options.explain = false;
    policy.check(trace, &options).unwrap().outcome()
}

fn witness(proofs: &[Proof]) -> Option<&Witness> {
    let witnesses = proofs
        .iter()
        .filter_map(|own| if let Conclusion::Refuted(own) = &own.conclusion { Some(own) } else { None });
    witnesses.min_by_key(|own| own.calls())
}

/// In a word, what a set of proofs comes to.
fn summary(proofs: &[Proof]) -> &'static str {
    let has = |wanted: fn(&Conclusion) -> bool| proofs.iter().any(|own| wanted(&own.conclusion));
    match () {
        () if has(|own| matches!(own, Conclusion::Refuted(_))) => "refuted",
        () if has(|own| matches!(own, Conclusion::Undecided(_))) => "undecided",
        () if has(|own| matches!(own, Conclusion::NotCovered)) => "not covered",
        () => "holds",
    }
}

#[derive(Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, name: impl Into<String>) {
        *self.0.entry(name.into()).or_default() += 1;
    }

    fn of(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn print(&self) {
        self.0.iter().for_each(|(name, count)| println!("{count:6} {name}"));
    }
}
