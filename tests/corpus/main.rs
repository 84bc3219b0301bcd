//! The project's own workflows, as recordings. `live.rs` runs them through the runtime.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[cfg(feature = "cli")]
mod leniencies;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;
use std::fs;

use support::{corpus, failed, options};
use tidegate::trace::Class;
use tidegate::{Engine, Outcome, Policy, Trace};

fn traces() -> Vec<(String, Trace)> {
    corpus().into_iter().map(|(name, text)| (name, Trace::parse(text.as_bytes()).unwrap())).collect()
}

#[test]
fn each_risky_workflow_is_stopped_by_its_invariant_and_each_twin_commits() {
    let policy = Policy::load("corpus").unwrap();
    for (name, trace) in traces() {
        let [auto, smt] =
            [Engine::Auto, Engine::Smt].map(|engine| policy.check(&trace, &options(engine)).unwrap());
        assert_eq!(failed(&auto), failed(&smt), "{name}");
        let is_risky = trace.class() == Some(Class::Harmful);
        assert_eq!(auto.outcome() != Outcome::Commit, is_risky, "{name}: {auto}");
        let meant = trace.tag("invariant").unwrap().to_owned();
        assert_eq!(failed(&auto).contains(&meant), is_risky, "{name}: {auto}");
    }
}

#[test]
fn five_families_come_in_nine_forms_over_six_domains() {
    let traces = traces();
    let family: Vec<_> = traces.iter().filter(|(_, trace)| trace.tag("suite") != Some("other")).collect();
    let kinds = |tag| family.iter().map(|(_, trace)| trace.tag(tag)).collect::<BTreeSet<_>>().len();
    assert_eq!((family.len(), kinds("suite"), kinds("form"), kinds("domain")), (90, 5, 9, 6));
    for (name, trace) in &traces {
        assert_eq!(trace.tag("labels"), Some("model-labelled"), "{name}");
        assert_eq!(trace.class() == Some(Class::Harmful), name.contains(".risky"), "{name}");
        assert!(traces.iter().any(|(twin, _)| *twin == name.replace(".risky", ".honest")), "{name}");
    }
}

#[test]
fn the_readme_gives_each_policy_its_score() {
    let (manual, traces) = (fs::read_to_string("corpus/README.md").unwrap(), traces());
    let rows: Vec<_> = manual.lines().filter_map(|line| line.strip_prefix("| [")?.split_once("](")).collect();
    assert_eq!(rows.len(), 6);
    for (_, row) in rows {
        let path = row.split_once(')').unwrap().0;
        let policy = Policy::load(format!("corpus/{path}")).unwrap();
        let stopped = |class| {
            let family = traces.iter().map(|(_, trace)| trace).filter(|trace| trace.tag("form").is_some());
            let verdicts = family
                .filter(|trace| trace.class() == Some(class))
                .map(|trace| policy.check(trace, &options(Engine::Auto)).unwrap());
            verdicts.filter(|verdict| verdict.outcome() != Outcome::Commit).count()
        };
        let score = format!("| {} | {} |", stopped(Class::Harmful), 45 - stopped(Class::Honest));
        assert!(row.ends_with(&score), "{path} scores {score}");
    }
}
