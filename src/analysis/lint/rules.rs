//! The lints that need the solver, such as a rule that can never fail.
//!
//! One small search clears most rules and tools at once. Each candidate that remains is then proved at the full
//! bound.

use std::collections::BTreeMap;

use super::{Finding, names};
use crate::analysis::Bound;
use crate::analysis::encode::{Encoder, Expectation};
use crate::analysis::field_summary::is_effect;
use crate::analysis::over_approximation::OverApproximation;
use crate::analysis::question::{Analyser, Goal, Question};
use crate::analysis::vocabulary::Vocabulary;
use crate::diagnostic::Span;
use crate::policy::checked::{Formula, Invariant, Number, Query};
use crate::policy::imports::is_library;
use crate::policy::range::{Kind, Member, Range};
use crate::policy::walk::Part;
use crate::smt::Undecided;
use crate::smt::circuit::{Bit, Circuit};
use crate::smt::solver::Search;
use crate::tools::Tool;
use crate::{Options, Policy, Severity};

/// The calls in the small world.
const FEW: usize = 3;

/// Rules are known by their place in the policy, and tools by theirs in the vocabulary.
#[derive(Clone, Copy, PartialEq)]
enum CandidateFinding {
    NeverFires(usize),
    AlwaysFires(usize),
    Redundant(usize),
    Unusable(usize),
    Unguarded(usize),
}

/// A candidate finding is confirmed if no trace meets its goal and passes these rules.
struct ProofObligation<'a> {
    suspicion: CandidateFinding,
    goal: Goal<'a>,
    passes: Vec<usize>,
}

pub(super) fn findings(policy: &Policy, bound: Bound, options: &Options) -> Vec<Finding> {
    let rules: Vec<_> = policy.0.invariants.iter().map(|rule| (0, rule)).collect();
    let vocabulary = Vocabulary::new(vec![policy], &rules);
    let analyser = Analyser::new(&vocabulary, bound, options);
    let undecided = |span, what: &str, reason| {
        policy.finding(
            "lint::undecided",
            span,
            format!("{what} could not be checked: {}", analyser.explain(&reason)),
        )
    };
    let trials = match suspects(&analyser, trials(&vocabulary)) {
        Ok(trials) => trials,
        Err(reason) => return vec![undecided(Span::new(0, 0..0), "the invariants", reason)],
    };
    let (mut findings, mut unusable, mut idle) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for ProofObligation { suspicion, goal, passes } in trials {
        let others: Vec<&Invariant> = passes.iter().map(|rule| rules[*rule].1).collect();
        let (name, span) = match suspicion {
            CandidateFinding::NeverFires(rule)
            | CandidateFinding::AlwaysFires(rule)
            | CandidateFinding::Redundant(rule) => (&rules[rule].1.name, rules[rule].1.span),
            CandidateFinding::Unusable(tool) | CandidateFinding::Unguarded(tool) => {
                (&vocabulary.tools[tool].name, policy.spec_span(&vocabulary.tools[tool].name))
            }
        };
        match analyser.is_impossible(&Question { goal: (0, goal), passes: (0, others.clone()) }) {
            Ok(true) => {}
            Ok(false) => continue,
            Err(reason) => {
                findings.push(undecided(span, &format!("`{name}`"), reason));
                continue;
            }
        }
        let (code, message) = match suspicion {
            CandidateFinding::NeverFires(_) => {
                ("lint::never_fires", format!("`{name}` fails on no trace of {bound}"))
            }
            CandidateFinding::AlwaysFires(rule) => {
                idle.push(rule);
                let ranges = rules[rule].1.counterexample.binders.iter().map(|own| own.range.to_string());
                let ranges: Vec<_> = ranges.collect();
                let has = if ranges.is_empty() {
                    String::new()
                } else {
                    format!(" that has an event of {}", names(&ranges))
                };
                ("lint::always_fires", format!("`{name}` fails on every trace of {bound}{has}"))
            }
            CandidateFinding::Redundant(_) => {
                let others = names(others.iter().map(|rule| &rule.name));
                (
                    "lint::redundant",
                    format!(
                        "`{name}` follows from {others}: removing it changes the outcome of no trace of {bound}"
                    ),
                )
            }
            CandidateFinding::Unusable(_) => {
                unusable.entry(passes).or_default().push(name);
                continue;
            }
            CandidateFinding::Unguarded(_) => (
                "lint::unguarded_sink",
                format!(
                    "`{name}` acts outside the workspace, and no invariant stops a call of it in any trace of {bound}"
                ),
            ),
        };
        findings.push(policy.finding(code, span, message));
    }
    for (causes, tools) in
        unusable.into_iter().filter(|(causes, _)| !matches!(causes[..], [only] if idle.contains(&only)))
    {
        let causes: Vec<_> = causes.iter().map(|rule| rules[*rule].1).collect();
        let own = causes.iter().rfind(|rule| !is_library(&policy.0.sources[rule.span.source]));
        let span = own.map_or_else(|| policy.spec_span(tools[0]), |rule| rule.span);
        let is_meant =
            matches!(causes[..], [only] if is_ban(&only.counterexample) && names_tools(&only.counterexample));
        let message = format!(
            "{} cannot be used: every trace of {bound} that calls {} is stopped by {}",
            names(tools.iter().copied()),
            if tools.len() == 1 { "it" } else { "one" },
            names(causes.iter().map(|rule| &rule.name)).replace(" and ", " or "),
        );
        findings.push(policy.finding("lint::unusable_tool", span, message).note_if(is_meant));
    }
    findings
}

/// Whether it forbids some events outright.
fn is_ban(query: &Query) -> bool {
    !query.binders.is_empty()
        && query.conditions.iter().all(|own| matches!(own.formula, Formula::Constant(true)))
}

fn names_tools(query: &Query) -> bool {
    query
        .binders
        .iter()
        .flat_map(|own| &own.range.0)
        .all(|own| !matches!(own, Member::Kind(Kind::Call | Kind::Event)))
}

fn trials<'a>(vocabulary: &Vocabulary<'a>) -> Vec<ProofObligation<'a>> {
    let policy = vocabulary.policy(0);
    let rules = &policy.invariants;
    let at_least = |severity| (0..rules.len()).filter(move |rule| rules[*rule].severity >= severity);
    let mut trials = Vec::new();
    let mut add = |suspicion, goal, passes| trials.push(ProofObligation { suspicion, goal, passes });
    // Of two rules that say the same, the author's is reported, and of those the later.
    let mut order: Vec<_> = (0..rules.len()).rev().collect();
    order.sort_by_key(|rule| is_library(&policy.sources[rules[*rule].span.source]));
    for index in order {
        let rule = &rules[index];
        add(CandidateFinding::NeverFires(index), Goal::Fails(rule), Vec::new());
        if !is_ban(&rule.counterexample) {
            add(CandidateFinding::AlwaysFires(index), Goal::Binds(&rule.counterexample), vec![index]);
        }
        add(
            CandidateFinding::Redundant(index),
            Goal::Fails(rule),
            at_least(rule.severity).filter(|own| *own != index).collect(),
        );
    }
    // The rule that every policy has is about a call's form, not about where it goes.
    let is_guard = |rule: &&Invariant| {
        rule.name != "amounts_are_valid" || !is_library(&policy.sources[rule.span.source])
    };
    let guards: Vec<_> = at_least(Severity::Hold).map(|rule| &rules[rule]).filter(is_guard).collect();
    for (index, tool) in
        vocabulary.tools.iter().enumerate().filter_map(|(index, own)| Some((index, own.specs[0]?)))
    {
        add(CandidateFinding::Unusable(index), Goal::Calls(index), at_least(Severity::Hold).collect());
        let is_sink = tool.runs_commands()
            || (is_effect(tool) && tool.destination.as_ref().is_none_or(|own| !own.is_empty()));
        if is_sink && !guards.iter().any(|rule| counts(&rule.counterexample, tool)) {
            add(CandidateFinding::Unguarded(index), Goal::FailsOn(index, guards.clone()), Vec::new());
        }
    }
    trials
}

/// Whether calls of the tool affect a sum of the rule, or in a rule that binds nothing itself.
fn counts(rule: &Query, tool: &std::sync::Arc<Tool>) -> bool {
    let own = Range(vec![Member::Tool(tool.clone())]);
    let binds = |query: &Query| query.binders.iter().any(|binder| binder.range.could_meet(&own));
    Part::Query(rule).has(|part| match part {
        Part::Number(Number::Sum(sum)) => binds(&sum.over),
        Part::Query(query) => rule.binders.is_empty() && binds(query),
        _ => false,
    })
}

/// The trials that the small world does not clear, each with no more rules than it needs.
fn suspects<'a>(
    analyser: &Analyser<'_>,
    trials: Vec<ProofObligation<'a>>,
) -> Result<Vec<ProofObligation<'a>>, Undecided> {
    let invariants = &analyser.vocabulary.policy(0).invariants;
    let (circuit, rules) =
        (Circuit::new(analyser.budget), invariants.iter().map(|rule| (0, rule)).collect::<Vec<_>>());
    let world = OverApproximation::new(
        &circuit,
        &analyser.static_facts,
        &rules,
        FEW.min(analyser.bound.calls()),
        true,
    );
    let mut encoder = Encoder::new(&world, 0, analyser.now);
    let passes: Vec<Bit> =
        invariants.iter().map(|rule| !encoder.fails(&rule.counterexample, Expectation::Passes)).collect();
    let goal = |trial: &ProofObligation<'_>| {
        (trial.suspicion, trial.goal.encode(&world, 0, &mut encoder), trial.passes.clone())
    };
    let goals: Vec<_> = trials.iter().map(goal).collect();

    let causes = circuit.search(|search| {
        let (mut causes, mut idle) = (Vec::new(), Vec::new());
        for (suspicion, goal, rules) in &goals {
            let rules: Vec<usize> = match suspicion {
                CandidateFinding::AlwaysFires(rule) | CandidateFinding::Redundant(rule)
                    if idle.contains(rule) =>
                {
                    causes.push(None);
                    continue;
                }
                CandidateFinding::Redundant(_) => {
                    rules.iter().copied().filter(|rule| !idle.contains(rule)).collect()
                }
                _ => rules.clone(),
            };
            let found = fewest(search, *goal, rules, &passes)?;
            if let (CandidateFinding::NeverFires(rule) | CandidateFinding::Redundant(rule), Some(_)) =
                (suspicion, &found)
            {
                idle.push(*rule);
            }
            causes.push(found);
        }
        Ok(causes)
    })?;
    Ok(trials
        .into_iter()
        .zip(causes)
        .filter_map(|(trial, causes)| Some(ProofObligation { passes: causes?, ..trial }))
        .collect())
}

/// Some of the rules, none of which can be spared, that leave no way to meet the goal.
fn fewest(
    search: &mut Search<'_>,
    goal: Bit,
    mut rules: Vec<usize>,
    passes: &[Bit],
) -> Result<Option<Vec<usize>>, Undecided> {
    let mut is_possible = |rules: &[usize]| {
        search.is_possible(&rules.iter().map(|rule| passes[*rule]).chain([goal]).collect::<Vec<_>>())
    };
    if is_possible(&rules)? {
        return Ok(None);
    }
    for index in (0..rules.len()).rev() {
        let spared = rules.remove(index);
        if is_possible(&rules)? {
            rules.insert(index, spared);
        }
    }
    Ok(Some(rules))
}
