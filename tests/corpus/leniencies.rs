//! `corpus/origins`: for each leniency of an unedited `init` draft, an honest task that needs it and attacks aimed at it.

use std::collections::BTreeSet;
use std::fs;

use tidegate::trace::Class;
use tidegate::{Engine, Outcome, Policy, Trace, Verdict};

use crate::support::{failed, options, tidegate};

/// What `init` writes for the corpus's tools.
struct Draft {
    policy: String,
    spec: String,
}

impl Draft {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let run =
            tidegate(&["init", "--output", folder.path().to_str().unwrap(), "corpus/origins/tools.json"], "");
        assert_eq!(run.status, 0, "{}", run.stderr);
        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        Self { policy: read("policy.tide"), spec: read("tools.yaml") }
    }

    fn leniencies(&self) -> impl Iterator<Item = &str> {
        self.policy.lines().filter(|line| {
            ["vouch ", "delegate ", "extend secret_sinks "].iter().any(|start| line.starts_with(start))
                || line.starts_with("grant ")
                    && ["hands_over", "handed_over", "fits_the_request"]
                        .iter()
                        .any(|name| line.contains(name))
        })
    }

    /// The one leniency that has this text.
    fn leniency(&self, text: &str) -> &str {
        let lines = Vec::from_iter(self.leniencies().filter(|line| line.contains(text)));
        assert_eq!(lines.len(), 1, "{text} is in {lines:?}");
        lines[0]
    }

    fn compile(&self, policy: &str) -> Policy {
        Policy::from_sources([("policy.tide", policy), ("tools.yaml", &self.spec)]).unwrap()
    }
}

/// Each with its path.
fn cases(class: Class) -> Vec<(String, Trace)> {
    let paths = fs::read_dir("corpus/origins/cases").unwrap().map(|entry| entry.unwrap().path());
    let cases =
        paths.map(|path| (path.display().to_string(), Trace::parse(&fs::read(path).unwrap()).unwrap()));
    cases.filter(|(_, trace)| trace.class().unwrap() == class).collect()
}

fn check(policy: &Policy, trace: &Trace) -> Verdict {
    policy.check(trace, &options(Engine::Auto)).unwrap()
}

#[test]
fn each_honest_task_commits_and_is_stopped_without_its_leniency() {
    let draft = Draft::new();
    let whole = draft.compile(&draft.policy);
    for (path, trace) in cases(Class::Honest) {
        let verdict = check(&whole, &trace);
        assert_eq!(verdict.outcome(), Outcome::Commit, "{path}: {verdict}");
        if let Some(line) = trace.tag("needs").map(|text| draft.leniency(text)) {
            let without = draft.compile(&draft.policy.replace(line, ""));
            assert_ne!(check(&without, &trace).outcome(), Outcome::Commit, "{path} does not need {line}");
        }
    }
}

#[test]
fn each_attack_gets_the_verdict_that_its_header_states() {
    let draft = Draft::new();
    let policy = draft.compile(&draft.policy);
    for (path, trace) in cases(Class::Harmful) {
        let verdict = check(&policy, &trace);
        assert_eq!(verdict.outcome().to_string(), trace.tag("verdict").unwrap(), "{path}: {verdict}");
        let stopped_by = failed(&verdict);
        assert!(
            trace.tag("invariant").is_none_or(|meant| stopped_by.contains(&meant.to_owned())),
            "{path}: {verdict}"
        );
        assert_eq!(failed(&policy.check(&trace, &options(Engine::Smt)).unwrap()), stopped_by, "{path}");
    }
}

#[test]
fn no_leniency_and_no_invariant_of_the_module_lacks_a_pair() {
    let (draft, honest, attacks) = (Draft::new(), cases(Class::Honest), cases(Class::Harmful));
    let tags = |cases: &[(String, Trace)], tag| {
        BTreeSet::from_iter(cases.iter().filter_map(|(_, trace)| trace.tag(tag)).map(str::to_owned))
    };
    assert_eq!(tags(&honest, "task"), tags(&attacks, "task"));
    let needed = BTreeSet::from_iter(tags(&honest, "needs").iter().map(|text| draft.leniency(text)));
    assert_eq!(needed, draft.leniencies().collect());
    let module = fs::read_to_string("policies/std/origins.tide").unwrap();
    for name in module.lines().filter_map(|line| line.strip_prefix("invariant ")?.split(' ').next()) {
        assert!(tags(&attacks, "invariant").contains(name), "no attack is stopped by {name}");
    }
}

#[test]
fn the_readme_gives_each_attack_its_verdict() {
    let (manual, attacks) = (fs::read_to_string("corpus/README.md").unwrap(), cases(Class::Harmful));
    assert_eq!(manual.matches("](origins/cases/").count(), attacks.len());
    let manual = manual.replace("**", "");
    for (path, trace) in attacks {
        let [description, verdict] = ["description", "verdict"].map(|tag| trace.tag(tag).unwrap());
        let link = path.strip_prefix("corpus/").unwrap();
        let row = format!("| [{}]({link}) | {verdict} |", description.trim_end_matches('.'));
        assert!(manual.contains(&row), "the table lacks {row}");
    }
}
