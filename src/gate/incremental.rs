//! The `auto` engine. It looks at each combination of events once, when its last event arrives.
//!
//! A combination that can never break the invariant is forgotten, one that is sure to is a failure
//! for good, and only the rest (open obligations, and totals) are looked at again.

use super::Counterexample;
use super::blame::{Charge, Judge};
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Mode, Outlook};
use crate::policy::checked::Query;
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};

pub(super) struct Incremental {
    indexes: Indexes,
    watches: Vec<Watch>,
}

/// What is remembered about one invariant.
struct Watch {
    /// Combinations of this many events have been looked at.
    seen: usize,
    open: Vec<Counterexample>,
    failure: Option<Counterexample>,
}

impl Incremental {
    pub(super) fn new(facts: &Facts) -> Self {
        let watches = facts.policy.0.invariants.iter().map(|invariant| {
            // With no binders there is one combination, the empty one, from the start.
            let open =
                if invariant.counterexample.binders.is_empty() { vec![Vec::new()] } else { Vec::new() };
            Watch { seen: 0, open, failure: None }
        });
        Self { indexes: Indexes::new(facts), watches: watches.collect() }
    }

    pub(super) fn index(&mut self, facts: &Facts, query: &Query, mut budget: u64) -> Grounded<()> {
        self.indexes.catch_up(facts, query, &mut budget)
    }

    /// The counterexamples that are not waived. They are searched for afresh, so ask only if there is one.
    pub(super) fn charges(
        &mut self,
        facts: &Facts,
        invariant: usize,
        outlook: Outlook,
        budget: u64,
        all: bool,
    ) -> Grounded<Vec<Charge>> {
        let invariant = &facts.policy.0.invariants[invariant];
        self.index(facts, &invariant.counterexample, budget)?;
        Judge::new(facts, invariant, budget).charges(&self.indexes, outlook, all)
    }

    pub(super) fn has_failed(&self, invariant: usize) -> bool {
        self.watches[invariant].failure.is_some()
    }

    pub(super) fn counterexample(
        &mut self,
        facts: &Facts,
        invariant: usize,
        outlook: Outlook,
        budget: u64,
    ) -> Grounded<Option<Counterexample>> {
        let query = &facts.policy.0.invariants[invariant].counterexample;
        let watch = &mut self.watches[invariant];
        let mut steps = budget;
        if watch.failure.is_none() {
            self.indexes.catch_up(facts, query, &mut steps)?;
            if outlook != Outlook::Final && watch.seen < facts.settled() {
                watch.settle(
                    &mut Grounder::new(facts, Mode::Fold(&self.indexes), facts.settled(), &mut steps),
                    query,
                    budget,
                )?;
                watch.seen = facts.settled();
            }
        }
        if watch.failure.is_some() {
            return Ok(watch.failure.clone());
        }
        // Nothing is remembered from here on, because the calls of the last turn may yet be refused.
        let mut grounder = Grounder::new(facts, Mode::Fold(&self.indexes), facts.len(), &mut steps);
        let mut cases = Vec::new();
        for events in &watch.open {
            cases.push((events.clone(), grounder.answer(query, events, outlook)?));
        }
        cases.extend(grounder.answers(query, watch.seen, outlook)?);
        first_possible(cases, budget)
    }
}

impl Watch {
    fn settle(&mut self, grounder: &mut Grounder<'_>, query: &Query, budget: u64) -> Grounded<()> {
        let mut cases = Vec::new();
        for events in &self.open {
            cases.push((events.clone(), grounder.answer(query, events, Outlook::Possibly)?));
        }
        cases.extend(grounder.answers(query, self.seen, Outlook::Possibly)?);

        let (mut open, mut doubtful): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|(_, possible)| possible.known() == Some(true));
        doubtful.retain(|(_, possible)| possible.known().is_none());
        if first_possible(doubtful.clone(), budget)?.is_some() {
            open.extend(doubtful);
        }
        for (events, condition) in &mut open {
            *condition = grounder.answer(query, events, Outlook::Surely)?;
        }
        let events = open.iter().map(|(events, _)| events.clone()).collect();
        self.failure = first_possible(open, budget)?;
        self.open = events;
        Ok(())
    }
}

/// A case that is certain if there is one; otherwise Z3 is asked about those that hang on unknowns.
fn first_possible(mut cases: Vec<(Counterexample, Prop)>, budget: u64) -> Grounded<Option<Counterexample>> {
    if let Some(certain) = cases.iter().position(|(_, condition)| condition.known() == Some(true)) {
        return Ok(Some(cases.swap_remove(certain).0));
    }
    let (mut events, conditions): (Vec<_>, Vec<_>) =
        cases.into_iter().filter(|(_, condition)| condition.known().is_none()).unzip();
    if conditions.is_empty() {
        return Ok(None);
    }
    Ok(solver::find_possible(&conditions, &Definitions::new(), budget)?
        .map(|index| events.swap_remove(index)))
}
