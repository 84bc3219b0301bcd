//! The `smt` engine, which gives Z3 the whole trace as one formula. `compile` prints the same formula.
//!
//! It has every combination of events, a symbol for every fact, and lineage defined edge by edge. It is slow, but
//! takes no shortcuts, so the tests use it to check the `auto` engine.

use std::cell::RefCell;

use super::Counterexample;
use super::blame::Blamer;
use crate::Severity;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode};
use crate::policy::checked::Invariant;
use crate::smt::script::Script;
use crate::smt::solver;
use crate::smt::term::Prop;

pub(super) fn counterexample(
    facts: &Facts,
    invariant: &Invariant,
    modality: Modality,
    budget: u64,
) -> Grounded<Option<Counterexample>> {
    let mut steps = budget;
    let mut grounder = Grounder::new(facts, Mode::Unfold, facts.len(), &mut steps);
    let (mut events, cases) = cases(&mut grounder, facts, invariant, modality, budget)?;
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
            cases(&mut grounder, facts, invariant, Modality::Final, budget)?.1,
        ));
    }
    Ok(Script { facts, invariants, definitions: grounder.definitions }.to_string())
}

fn cases(
    grounder: &mut Grounder<'_>,
    facts: &Facts,
    invariant: &Invariant,
    modality: Modality,
    budget: u64,
) -> Grounded<(Vec<Counterexample>, Vec<Prop>)> {
    let cases = grounder.all_answers(&invariant.counterexample, modality)?;
    let (indexes, relevant) = (Indexes::new(facts), RefCell::default());
    let (mut blamer, mut standing) = (Blamer::new(facts, invariant, &indexes, &relevant, budget), Vec::new());
    for (events, condition) in cases {
        if !Blamer::is_needed(facts) || blamer.blame(events.clone())?.is_some() {
            standing.push((events, condition));
        }
    }
    Ok(standing.into_iter().unzip())
}
