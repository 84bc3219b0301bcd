//! Decides which actions are to blame for a counterexample, and so whether it is waived.
//!
//! A counterexample that an earlier transaction left behind is waived, unless this transaction adds to it. One that
//! breaks an `else hold` invariant is waived once a person has approved every action that it blames.

use std::cell::RefCell;
use std::ops::Range;

use super::Counterexample;
use crate::Severity;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode, Next};
use crate::policy::checked::Invariant;
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};
use crate::trace::{Body, EventId, Speaker, Status};

/// A counterexample that is not waived, with the actions that it blames.
pub(crate) struct Blame {
    pub events: Counterexample,
    /// The actions that it blames and that nobody has approved.
    pub blamed: Vec<EventId>,
    /// No action is at fault by itself, as when something was left undone, so all are blamed.
    pub is_general: bool,
}

/// The settled events that an invariant's inner binders may take in. One that they cannot, they never will.
#[derive(Default)]
pub(super) struct RelevantEvents {
    /// The part of the present that has been looked at.
    covered: Range<usize>,
    events: Vec<EventId>,
}

pub(super) struct Blamer<'a> {
    facts: &'a Facts,
    invariant: &'a Invariant,
    indexes: &'a Indexes,
    remembered: &'a RefCell<RelevantEvents>,
    budget: u64,
    /// The present actions that the invariant's inner binders could take in, once they are known, each with
    /// the steps within which it must follow a counterexample to affect it.
    relevant: Option<Vec<(EventId, usize)>>,
}

impl<'a> Blamer<'a> {
    pub(super) fn new(
        facts: &'a Facts,
        invariant: &'a Invariant,
        indexes: &'a Indexes,
        remembered: &'a RefCell<RelevantEvents>,
        budget: u64,
    ) -> Self {
        Self { facts, invariant, indexes, remembered, budget, relevant: None }
    }

    /// Whether any counterexample could be waived.
    pub(super) fn is_needed(facts: &Facts) -> bool {
        facts.has_approvals || facts.present().start > 0
    }

    /// Every counterexample that is not waived, less those that blame the same actions as the one before. Or only the first.
    pub(super) fn blames(&mut self, modality: Modality, all: bool) -> Grounded<Vec<Blame>> {
        let (query, mut steps) = (&self.invariant.counterexample, self.budget);
        let mut grounder = Grounder::new(self.facts, Mode::Fold(self.indexes), self.facts.len(), &mut steps);
        // Those that lie in the past count only if a present action affects them.
        let start = if query.binders.is_empty() { 0 } else { self.facts.present().start };
        let since = if start > 0 && self.relevant()?.is_empty() { start } else { 0 };
        let mut blames: Vec<Blame> = Vec::new();
        let mut weigh = |_: &mut Grounder<'_>, events, condition| {
            let Some(charge) = self.blame(events)? else { return Ok(Next::Different) };
            let is_general = charge.is_general;
            if is_general || blames.last().is_none_or(|other| other.blamed != charge.blamed) {
                if !self.is_possible(condition)? {
                    return Ok(Next::More);
                }
                blames.push(charge);
                if !all {
                    return Ok(Next::Stop);
                }
            }
            Ok(if is_general { Next::More } else { Next::Different })
        };
        if query.binders.is_empty() {
            let condition = grounder.answer(query, &[], modality)?;
            if condition.known() != Some(false) {
                weigh(&mut grounder, Vec::new(), condition)?;
            }
        }
        grounder.each_answer(query, since, modality, &mut weigh)?;
        Ok(blames)
    }

    /// Whether a failure on these settled events would count, if no later event can affect that.
    pub(super) fn counts_permanently(&mut self, events: &[EventId]) -> Grounded<Option<bool>> {
        let (present, may_be_approved) = (self.facts.present(), self.invariant.severity == Severity::Hold);
        if !may_be_approved && events.iter().any(|event| event.0 >= present.start) {
            return Ok(Some(true));
        }
        if events.is_empty() || self.invariant.counterexample.looks_ahead() {
            return Ok(None);
        }
        // What blames no action of its own blames them all, those to come included.
        let is_own = |event: &EventId| {
            let action = self.facts.answered_call(*event).unwrap_or(*event);
            action.0 >= present.start && is_action(self.facts, action)
        };
        let is_lasting = events.iter().max().is_some_and(|last| last.0 < present.start || is_own(last));
        Ok(if is_lasting { Some(self.blame(events.to_vec())?.is_some()) } else { None })
    }

    /// `None` if the invariant's failing on these events would be waived.
    pub(super) fn blame(&mut self, events: Counterexample) -> Grounded<Option<Blame>> {
        let (facts, present) = (self.facts, self.facts.present());
        let last = events.iter().max().filter(|last| present.contains(&last.0)).copied();
        // A result is the doing of its call, and calls of one turn may come in any order.
        let turn = last.map_or(0..0, |last| facts.order().turn(last));
        let own = events.iter().filter(|event| turn.contains(&event.0));
        let mut blamed: Vec<EventId> =
            own.map(|event| facts.answered_call(*event).unwrap_or(*event)).collect();
        let start = events.iter().max().map_or(0, |last| *facts.order().steps(*last).end());
        let has_say = |(event, steps): &&(EventId, usize)| {
            event.0 >= turn.start && *facts.order().steps(*event).start() <= start.saturating_add(*steps)
        };
        blamed.extend(self.relevant()?.iter().filter(has_say).map(|(event, _)| *event));
        if blamed.is_empty() && present.start > 0 && (!events.is_empty() || self.fails_permanently()?) {
            return Ok(None);
        }
        blamed.retain(|event| present.contains(&event.0) && is_action(facts, *event));
        let is_general = blamed.is_empty();
        if is_general {
            let acts = |event: &EventId| facts.acts(*event) && is_action(facts, *event);
            blamed = present.clone().map(EventId).filter(acts).collect();
            blamed.extend(present.last().map(EventId).filter(|_| blamed.is_empty()));
        }
        blamed.sort();
        blamed.dedup();
        let may_be_approved = self.invariant.severity == Severity::Hold && !blamed.is_empty();
        blamed.retain(|event| {
            !may_be_approved || !facts.events[event.0].approved.contains(&self.invariant.name)
        });
        Ok((!may_be_approved || !blamed.is_empty()).then_some(Blame { events, blamed, is_general }))
    }

    fn relevant(&mut self) -> Grounded<&[(EventId, usize)]> {
        if self.relevant.is_none() {
            let (query, mut found) = (&self.invariant.counterexample, Vec::new());
            let (facts, mut steps) = (self.facts, self.budget);
            let mut grounder = Grounder::new(facts, Mode::Fold(self.indexes), facts.len(), &mut steps);
            let (mut remembered, mut kept) = (self.remembered.borrow_mut(), Vec::new());
            let start = facts.present().start;
            if remembered.covered.start != start {
                *remembered = RelevantEvents::default();
            }
            let new = (remembered.covered.end.max(start)..facts.len()).map(EventId);
            for event in remembered.events.iter().copied().chain(new.take_while(|_| query.looks_ahead())) {
                if let Some(steps) = grounder.relevance(query, event, !query.binders.is_empty())? {
                    found.push((facts.answered_call(event).unwrap_or(event), steps));
                    kept.extend((event.0 < facts.settled()).then_some(event));
                }
            }
            *remembered = RelevantEvents { covered: start..facts.settled(), events: kept };
            self.relevant = Some(found);
        }
        Ok(self.relevant.as_deref().unwrap_or_default())
    }

    /// For an invariant with no binders: it is a total that is over, not a duty that is unmet.
    fn fails_permanently(&self) -> Grounded<bool> {
        let mut steps = self.budget;
        let mut grounder = Grounder::new(self.facts, Mode::Fold(self.indexes), self.facts.len(), &mut steps);
        self.is_possible(grounder.answer(&self.invariant.counterexample, &[], Modality::Surely)?)
    }

    fn is_possible(&self, condition: Prop) -> Grounded<bool> {
        match condition.known() {
            Some(known) => Ok(known),
            None => Ok(solver::find_possible(&[condition], &Definitions::new(), self.budget)?.is_some()),
        }
    }
}

/// What the agent did, and was not stopped from doing.
fn is_action(facts: &Facts, event: EventId) -> bool {
    matches!(facts.status(event), Some(Status::Made | Status::Held))
        || matches!(facts.events[event.0].body, Body::Message(Speaker::Agent, _))
}
