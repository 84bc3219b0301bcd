//! An index for each binder, of the events that could ever match it. It is extended as the trace grows.
//!
//! An event is left out only when nothing that happens later could make it match.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::lookup::Keyed;
use super::tally::Totals;
use super::{Grounded, Grounder, Modality, Mode};
use crate::facts::Facts;
use crate::policy::checked::{Binder, Query, Sum, Variable};
use crate::policy::range::Range;
use crate::policy::walk::Part;
use crate::smt::term::Prop;
use crate::trace::EventId;

pub(crate) struct Indexes(Vec<Index>);

#[derive(Default)]
pub(super) struct Index {
    /// How many events have been looked at.
    pub covered: usize,
    pub events: Vec<EventId>,
    /// The same events by key, for each way of each of the binder's lookups. They are filled when first used.
    pub keyed: RefCell<Vec<Keyed>>,
    pub totals: Totals,
}

impl Indexes {
    pub(crate) fn new(facts: &Facts) -> Self {
        Self(std::iter::repeat_with(Index::default).take(facts.policy.0.variables).collect())
    }

    /// Those of every invariant, up to date.
    pub(crate) fn of_all(facts: &Facts, budget: &mut u64) -> Grounded<Self> {
        let mut indexes = Self::new(facts);
        indexes.catch_up_all(facts, budget).map(|()| indexes)
    }

    /// A copy for the same trace, now that these calls are undone. Only what they could have changed is built again.
    pub(crate) fn revised(
        &self,
        facts: &Facts,
        undone: &BTreeSet<EventId>,
        budget: &mut u64,
    ) -> Grounded<Self> {
        let (mut revised, is_touched) =
            (Self::new(facts), |range: &Range| undone.iter().any(|call| facts.is_in(*call, range)));
        let reads_them = |part: Part<'_>| matches!(part, Part::Query(inner) if inner.binders.iter().any(|own| is_touched(&own.range)));
        for invariant in &facts.policy.0.invariants {
            invariant.counterexample.each_query(None, &mut |query, sum| {
                let is_stale = query.has_inner(is_touched)
                    || sum.is_some_and(|sum| {
                        reads_them(Part::Query(query)) || Part::Number(&sum.term).has(reads_them)
                    });
                for binder in query.binders.iter().filter(|_| !is_stale) {
                    let Index { covered, events, totals, .. } = self.of(binder.variable);
                    // An undone call is still an `event`, and may now meet a condition that it did not.
                    let mut events = events.clone();
                    events.extend(
                        undone.iter().filter(|call| call.0 < *covered && facts.binds(**call, &binder.range)),
                    );
                    events.sort();
                    events.dedup();
                    revised.0[binder.variable.0] = Index {
                        covered: *covered,
                        events,
                        totals: totals.clone(),
                        keyed: RefCell::default(),
                    };
                }
            });
        }
        revised.catch_up_all(facts, budget).map(|()| revised)
    }

    pub(super) fn of(&self, variable: Variable) -> &Index {
        &self.0[variable.0]
    }

    pub(crate) fn catch_up_all(&mut self, facts: &Facts, budget: &mut u64) -> Grounded<()> {
        let mut invariants = facts.policy.0.invariants.iter();
        invariants.try_for_each(|invariant| self.catch_up(facts, &invariant.counterexample, budget))
    }

    /// Brings the indexes of every binder in `query` up to the last indexable event.
    pub(crate) fn catch_up(&mut self, facts: &Facts, query: &Query, budget: &mut u64) -> Grounded<()> {
        let mut outcome = Ok(());
        query.each_query(None, &mut |query, sum| {
            for binder in 0..query.binders.len() {
                if outcome.is_ok() {
                    outcome =
                        self.extend(facts, query, binder, sum.filter(|sum| sum.tally.is_some()), budget);
                }
            }
        });
        outcome
    }

    fn extend(
        &mut self,
        facts: &Facts,
        query: &Query,
        position: usize,
        sum: Option<&Sum>,
        budget: &mut u64,
    ) -> Grounded<()> {
        let (binder, indexable) = (&query.binders[position], facts.indexable());
        let mut new = facts.bound_in(&binder.range, self.0[binder.variable.0].covered..indexable).peekable();
        let mut kept = Vec::new();
        if new.peek().is_some() {
            let mut grounder = Grounder::new(facts, Mode::Fold(self), facts.settled(), budget);
            for event in new {
                if grounder.passes(query, position, event, Modality::Possibly)?.known() != Some(false) {
                    kept.push((
                        event,
                        sum.map(|sum| grounder.settled_share(sum, event)).transpose()?.flatten(),
                    ));
                }
            }
        }
        let index = &mut self.0[binder.variable.0];
        for (event, share) in kept {
            index.events.push(event);
            if let Some(tally) = sum.and_then(|sum| sum.tally.as_ref()) {
                index.totals.add(facts, tally, event, share);
            }
        }
        index.covered = indexable.max(index.covered);
        Ok(())
    }

    /// Whether each of the query's binders has some event, and one of them has one from `since` on.
    pub(crate) fn could_answer(&self, facts: &Facts, query: &Query, since: usize) -> bool {
        let has_one = |binder: &Binder, since: usize| {
            let index = self.of(binder.variable);
            index.events.last().is_some_and(|last| last.0 >= since)
                || facts.bound_in(&binder.range, index.covered.max(since)..facts.len()).next().is_some()
        };
        query.binders.iter().all(|own| has_one(own, 0)) && query.binders.iter().any(|own| has_one(own, since))
    }
}

impl Grounder<'_> {
    /// Whether the event meets what the query asks of that binder alone.
    pub(super) fn passes(
        &mut self,
        query: &Query,
        position: usize,
        event: EventId,
        modality: Modality,
    ) -> Grounded<Prop> {
        let binder = &query.binders[position];
        self.bind(binder.variable, event);
        let filters = query.filters(position).map(|filter| &filter.formula);
        self.all(filters.chain(&binder.implied), modality)
    }
}
