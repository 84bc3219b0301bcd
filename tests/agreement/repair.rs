//! A remedy must pass the gate, and be as small as the best that is found by trying every set of drops.
//!
//! `REPAIR_TASKS` sets how many stopped tasks are compared.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use tidegate::gate::{Remedy, RemedyAction};
use tidegate::{Engine, Outcome, Policy, Severity, Verdict};

use crate::model::{Body, Call, Event, Formula};
use crate::support::{failed, native, options};
use crate::{generate, setting};

/// Random rules are seldom mended by several drops, or broken by one. These are.
const RULES: [&str; 9] = [
    "require sum(p.amount for p: pay) <= 2",
    "require count(e: effect) <= 1",
    "require count(c: pay | mail) >= count(w: write)",
    "require count(w: write) == count(m: mail)",
    "forbid e: effect where e.destinations overlaps [\"eve\", \"bob\"]",
    "forbid w: write where w.target overlaps [\"ann\", \"amy\"]",
    "for p: pay require exists(m: mail where m after p)",
    "for m: mail require exists(w: write where w before m)",
    "for e: effect require exists(u: user where u before e and not exists(w: write where w between u and e))",
];

fn has_binders(text: &str) -> bool {
    ["exists(", "all(", "count(v", "sum("].iter().any(|word| text.contains(word))
}

fn asks_for_evidence(text: &str) -> bool {
    ["reaches", "quotes(", "origin(", "requested(", "suggested(", ".records"]
        .iter()
        .any(|word| text.contains(word))
}

/// Leaves out what makes an event evidence, and holds that a drop could add to. Other tests have those.
fn policy(rng: &mut Rng, events: &[Event]) -> (Policy, String) {
    let mut model = generate::policy(rng, events);
    for formula in [
        &mut model.secret,
        &mut model.marked,
        &mut model.risky,
        &mut model.grant,
        &mut model.delegation,
        &mut model.leniency,
    ] {
        if has_binders(&formula.to_string()) || asks_for_evidence(&formula.to_string()) {
            *formula = Formula::Constant(true);
        }
    }
    let [main, definitions] = model.files();
    let (rules, rest): (Vec<_>, Vec<_>) = main.lines().partition(|line| line.starts_with("invariant"));
    let rules = rules.iter().filter_map(|line| Some(line.split_once("{ ")?.1.rsplit_once(" else ")?.0));
    let mut rules = rng.choose_multiple(rules.filter(|rule| !asks_for_evidence(rule)), 2);
    rules.truncate(rng.usize(..3));
    let more = rng.usize(1..4);
    rules.extend(rng.choose_multiple(RULES, more));
    let mut main = rest.join("\n");
    for (index, rule) in rules.iter().enumerate() {
        let may_hold = rule.starts_with("require") || !has_binders(rule) && !rule.contains("event");
        let severity = if may_hold && rng.bool() { "hold" } else { "abort" };
        main += &format!("\ninvariant rule{index} {{ {rule} else {severity} }}");
    }
    let sources = [
        ("policy.tide", &*main),
        ("definitions.tide", &definitions),
        ("tools.yaml", include_str!("tools.yaml")),
    ];
    (Policy::from_sources(sources).unwrap(), format!("{definitions}{main}"))
}

struct Task {
    policy: Policy,
    events: Vec<Event>,
}

impl Task {
    fn call(&self, index: usize) -> Option<&Call> {
        let Body::Call(call) = &self.events[index].body else { return None };
        Some(call).filter(|call| {
            call.status != Some("refused")
                && !matches!(call.tool, "open" | "lookup" | "inbox" | "contacts" | "query")
        })
    }

    fn needs(&self, one: usize, other: usize) -> bool {
        let (Some(own), Some(theirs)) = (self.call(one), self.call(other)) else { return false };
        let source = self.events[one].from.map(|source| match &self.events[source].body {
            Body::Result(answer) => answer.call,
            _ => source,
        });
        let writes = |call: &Call| call.tool == "write" && call.recorded && !call.values.is_empty();
        source == Some(other) || one != other && writes(own) && writes(theirs) && own.values == theirs.values
    }

    fn may_drop(&self, dropped: &[usize]) -> bool {
        (0..self.events.len()).all(|event| {
            let lacks = dropped.iter().any(|other| self.needs(event, *other));
            match dropped.contains(&event) {
                true => self.call(event).is_some_and(|call| call.tool != "verify" || lacks),
                false => !lacks,
            }
        })
    }

    fn judge(&self, dropped: &[usize], approved: &[usize], remedy: bool) -> Verdict {
        let mut lines = Vec::from_iter(self.events.iter().map(Event::to_json));
        dropped.iter().for_each(|event| lines[*event]["status"] = json!("undone"));
        let names = Vec::from_iter(self.policy.invariants().map(|invariant| invariant.name));
        approved.iter().for_each(|event| lines[*event]["approved"] = json!(names));
        let mut options = options(Engine::Auto);
        (options.explain, options.remedy) = (false, remedy);
        self.policy.check(&native(&lines), &options).unwrap()
    }

    /// The fewest changes in all, and then the fewest drops.
    fn brute_force(&self, at_first: &[String]) -> Option<(usize, usize)> {
        let all = Vec::from_iter(0..self.events.len());
        let calls = Vec::from_iter(all.iter().copied().filter(|event| self.call(*event).is_some()));
        let cost = |set: usize| {
            let dropped =
                Vec::from_iter((0..calls.len()).filter(|bit| set >> bit & 1 == 1).map(|bit| calls[bit]));
            let verdict = self.may_drop(&dropped).then(|| self.judge(&dropped, &[], false))?;
            let is_waivable = |found: &tidegate::Violation| {
                found.severity() == Severity::Hold && at_first.iter().any(|name| name == found.invariant())
            };
            let passes_without = |event: usize| {
                let others = Vec::from_iter(all.iter().copied().filter(|other| *other != event));
                self.judge(&dropped, &others, false).outcome() == Outcome::Commit
            };
            let approvals = match verdict.outcome() {
                Outcome::Commit => 0,
                _ if !verdict.violations().iter().all(is_waivable) || !passes_without(usize::MAX) => {
                    return None;
                }
                _ => all.iter().filter(|event| !passes_without(**event)).count(),
            };
            Some((dropped.len() + approvals, dropped.len()))
        };
        (0..1 << calls.len()).filter_map(cost).min()
    }
}

#[test]
fn remedies_are_as_small_as_brute_force_finds() {
    let (mut tally, mut left) = (BTreeMap::<String, u64>::new(), setting("REPAIR_TASKS", 200));
    for seed in setting("AGREEMENT_SEED", 0).. {
        let mut rng = Rng::with_seed(seed);
        let mut events = generate::trace(&mut rng);
        for event in &mut events {
            event.paraphrases = None;
            if let Body::Message(kind @ "reply", _) = &mut event.body {
                *kind = "user";
            }
        }
        let (policy, text) = policy(&mut rng, &events);
        let lines = Vec::from_iter(events.iter().map(|event| event.to_json().to_string()));
        let task = Task { policy, events };
        let verdict = task.judge(&[], &[], true);
        let Some(remedy) = verdict.remedy() else { continue };
        let case = format!("seed {seed}\n{text}\n{}\n{remedy:?}", lines.join("\n"));
        let [dropped, approved] = [RemedyAction::Drop, RemedyAction::Approve].map(|action| {
            Vec::from_iter(
                remedy.steps().iter().filter(|step| step.action == action).map(|step| step.event - 1),
            )
        });
        let best = task.brute_force(&failed(&verdict));
        let kind = match remedy {
            Remedy::Found(steps) => {
                assert!(task.may_drop(&dropped), "{case}");
                assert_eq!(task.judge(&dropped, &approved, false).outcome(), Outcome::Commit, "{case}");
                assert_eq!(Some((steps.len(), dropped.len())), best, "{case}");
                format!("{} drops, {} approvals", dropped.len().min(3), approved.len().min(1))
            }
            _ => {
                assert_eq!((remedy, best), (&Remedy::Impossible, None), "{case}");
                "no remedy".to_owned()
            }
        };
        *tally.entry(kind).or_default() += 1;
        left -= 1;
        if left == 0 {
            break;
        }
    }
    println!("{tally:#?}");
    for kind in ["no remedy", "0 drops, 1 approvals", "1 drops, 1 approvals", "3 drops, 0 approvals"] {
        assert!(tally.contains_key(kind), "no task had {kind}");
    }
}
