//! The `smt` engine, and the script that `compile` prints: every combination of events, every fact
//! a symbol, and lineage defined edge by edge.

use std::cell::RefCell;

use super::Counterexample;
use super::blame::Judge;
use crate::Severity;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Mode, Outlook};
use crate::policy::checked::Invariant;
use crate::smt::script::Script;
use crate::smt::solver;
use crate::smt::term::Prop;

pub(super) fn counterexample(
    facts: &Facts,
    invariant: &Invariant,
    outlook: Outlook,
    budget: u64,
) -> Grounded<Option<Counterexample>> {
    let mut steps = budget;
    let mut grounder = Grounder::new(facts, Mode::Unfold, facts.len(), &mut steps);
    let (mut events, cases) = cases(&mut grounder, facts, invariant, outlook, budget)?;
    if cases.is_empty() {
        return Ok(None);
    }
    Ok(solver::find_possible(&cases, &grounder.definitions, budget)?.map(|index| events.swap_remove(index)))
}

pub(super) fn script(facts: &Facts, budget: u64) -> Grounded<String> {
    let stopping: Vec<_> =
        facts.policy.0.invariants.iter().filter(|invariant| invariant.severity != Severity::Warn).collect();
    let mut steps = budget.saturating_mul(stopping.len() as u64);
    let mut grounder = Grounder::new(facts, Mode::Unfold, facts.len(), &mut steps);
    let mut invariants = Vec::new();
    for invariant in stopping {
        invariants.push((
            invariant.name.as_str(),
            cases(&mut grounder, facts, invariant, Outlook::Final, budget)?.1,
        ));
    }
    Ok(Script { facts, invariants, definitions: grounder.definitions }.to_string())
}

fn cases(
    grounder: &mut Grounder<'_>,
    facts: &Facts,
    invariant: &Invariant,
    outlook: Outlook,
    budget: u64,
) -> Grounded<(Vec<Counterexample>, Vec<Prop>)> {
    let cases = grounder.all_answers(&invariant.counterexample, outlook)?;
    let (indexes, concerned) = (Indexes::new(facts), RefCell::default());
    let (mut judge, mut standing) = (Judge::new(facts, invariant, &indexes, &concerned, budget), Vec::new());
    for (events, condition) in cases {
        if !Judge::is_needed(facts) || judge.charge(events.clone())?.is_some() {
            standing.push((events, condition));
        }
    }
    Ok(standing.into_iter().unzip())
}
