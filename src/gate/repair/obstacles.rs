//! Finds what stands in the way of a task, as it is or with some events dropped.
//!
//! It asks what the gate asks, of the same grounder, but finds a counterexample for each action that is to blame.

use std::cell::RefCell;

use super::{Dropped, STEPS_PER_REPLAYED_EVENT, spend, take_back};
use crate::facts::Facts;
use crate::gate::Counterexample;
use crate::gate::blame::{Blame, Blamer};
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode};
use crate::policy::checked::{Invariant, Query};
use crate::policy::range::{Kind, Range};
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};
use crate::trace::{Body, EventId, Speaker};
use crate::{Options, Severity};

/// What it costs to ask Z3 about an unknown.
const STEPS_PER_UNKNOWN: u64 = 2_000;

/// One effect can follow any number of other calls. Only this many of the counterexamples that end in one
/// event are learnt from at first, since what removes those nearly always removes the rest.
const MOST_ALIKE: usize = 16;

/// A counterexample that stands in the way of a proposal.
pub(super) struct Obstacle<'a> {
    pub invariant: &'a Invariant,
    pub events: Counterexample,
    /// The actions whose approval would waive it, if any would.
    pub blame: Option<Blame>,
}

/// A task, with its indexes up to date.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub facts: &'a Facts,
    pub indexes: &'a Indexes,
}

impl<'a> Task<'a> {
    /// A repair breaks nothing, so a counterexample that is new stands in its way, even to a warning, and nothing
    /// waives it.
    pub(super) fn obstacles(self, dropped: &Dropped, steps: &mut u64) -> Grounded<Vec<Obstacle<'a>>> {
        let facts = self.facts;
        let found = if dropped.is_empty() {
            self.counterexamples(self, dropped, steps)?
        } else if dropped.iter().all(|event| facts.status(*event).is_some()) {
            facts.supposing_undone(dropped, || {
                let indexes = self.indexes.revised(facts, dropped, steps)?;
                self.counterexamples(Task { facts, indexes: &indexes }, dropped, steps)
            })?
        } else {
            // A reply that is withheld becomes another kind of event, with another lineage.
            spend(steps, STEPS_PER_REPLAYED_EVENT * facts.weight())?;
            let (mut changed, mut events) =
                (Facts::new(facts.policy.clone(), facts.now), facts.events.to_vec());
            dropped.iter().for_each(|event| take_back(&mut events, *event));
            events.into_iter().for_each(|event| _ = changed.push(event));
            let indexes = Indexes::of_all(&changed, steps)?;
            self.counterexamples(Task { facts: &changed, indexes: &indexes }, dropped, steps)?
        };
        let mut obstacles = Vec::new();
        for (mut obstacle, is_waived) in found {
            let is_new = !dropped.is_empty()
                && (is_waived || obstacle.blame.is_some())
                && !self.fails_on(&obstacle.invariant.counterexample, &obstacle.events, steps)?;
            obstacle.blame.take_if(|_| is_new);
            obstacles.extend((is_new || !is_waived).then_some(obstacle));
        }
        Ok(obstacles)
    }

    /// Those of `changed`, which is this task less what is `dropped`, each with whether the gate lets it pass.
    fn counterexamples(
        self,
        changed: Task<'_>,
        dropped: &Dropped,
        steps: &mut u64,
    ) -> Grounded<Vec<(Obstacle<'a>, bool)>> {
        let (Task { facts, indexes }, mut found) = (changed, Vec::new());
        for invariant in &self.facts.policy.0.invariants {
            let (query, severity) = (&invariant.counterexample, invariant.severity);
            if severity == Severity::Warn && dropped.is_empty() {
                continue;
            }
            let has_dropped = |range: &Range| {
                dropped.iter().any(|event| facts.is_in(*event, range) || self.facts.is_in(*event, range))
            };
            let (may_be_new, is_open) = (query.has_inner(has_dropped), query.has_inner(has_actions));
            let most_alike = |events: &[EventId]| {
                let mut earlier = events.iter().filter(|event| Some(*event) < events.iter().max());
                match is_open || earlier.any(|event| is_action(facts, *event)) {
                    // What a repair would newly break must all be found.
                    _ if may_be_new => usize::MAX,
                    true => MOST_ALIKE,
                    // Only a change to its last event removes this one, and that removes the others too.
                    false => 1,
                }
            };
            let relevant = RefCell::default();
            let mut blamer = Blamer::new(facts, invariant, indexes, &relevant, *steps);
            let mut grounder = Grounder::new(facts, Mode::Fold(indexes), facts.len(), steps);
            for (events, condition) in grounder.some_answers(query, Modality::Final, &most_alike)? {
                if !is_possible(condition, steps)? {
                    continue;
                }
                let (blame, is_waived) = match severity {
                    Severity::Warn => (None, true),
                    Severity::Abort if !Blamer::is_needed(facts) => (None, false),
                    _ => blamer.blame(events.clone())?.map_or((None, true), |blame| (Some(blame), false)),
                };
                spend(steps, blame.as_ref().map_or(0, |blame| blame.blamed.len() as u64))?;
                let blame = blame.filter(|blame| severity == Severity::Hold && !blame.blamed.is_empty());
                found.push((Obstacle { invariant, events, blame }, is_waived));
            }
        }
        Ok(found)
    }

    fn fails_on(self, query: &Query, events: &[EventId], steps: &mut u64) -> Grounded<bool> {
        let mut grounder = Grounder::new(self.facts, Mode::Fold(self.indexes), self.facts.len(), steps);
        let condition = grounder.answer(query, events, Modality::Final)?;
        let mut binders = query.binders.iter().zip(events);
        Ok(binders.all(|(binder, event)| self.facts.binds(*event, &binder.range))
            && is_possible(condition, steps)?)
    }
}

/// A call or a reply. Nothing else can be dropped.
fn is_action(facts: &Facts, event: EventId) -> bool {
    matches!(facts.events[event.0].body, Body::Call(_) | Body::Message(Speaker::Agent, _))
}

fn has_actions(range: &Range) -> bool {
    !range.only(|kind| {
        matches!(kind, Kind::Result | Kind::Grant | Kind::Message(Speaker::System | Speaker::User))
    })
}

fn is_possible(condition: Prop, steps: &mut u64) -> Grounded<bool> {
    if let Some(known) = condition.known() {
        return Ok(known);
    }
    spend(steps, STEPS_PER_UNKNOWN)?;
    Ok(solver::find_possible(&[condition], &Definitions::new(), Options::default().budget)?.is_some())
}
