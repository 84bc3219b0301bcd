//! Who answers for a counterexample.
//!
//! One that an earlier transaction left behind is not this one's, unless this one adds to it. One that
//! breaks an `else hold` invariant is waived once a person has approved every action that it blames.

use super::Counterexample;
use crate::Severity;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Mode, Outlook};
use crate::policy::checked::Invariant;
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};
use crate::trace::{Body, EventId, Speaker, Status};

/// A counterexample that stands.
pub(crate) struct Charge {
    pub events: Counterexample,
    /// The actions that it blames and that nobody has approved.
    pub blamed: Vec<EventId>,
    /// No action is at fault by itself, as when something was left undone, so all are blamed.
    pub is_general: bool,
}

pub(super) struct Judge<'a> {
    facts: &'a Facts,
    invariant: &'a Invariant,
    budget: u64,
    /// The present actions that the invariant's inner binders could take in, once they are known, each with
    /// the steps within which it must follow a counterexample to have a say in it.
    concerned: Option<Vec<(EventId, usize)>>,
    /// What `fails_for_good` says, if the indexes have already told.
    is_over: Option<bool>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(facts: &'a Facts, invariant: &'a Invariant, budget: u64) -> Self {
        Self { facts, invariant, budget, concerned: None, is_over: None }
    }

    /// Whether any counterexample could be waived.
    pub(super) fn is_needed(facts: &Facts) -> bool {
        facts.has_approvals || facts.present().start > 0
    }

    /// Every counterexample that stands, or only the first.
    pub(super) fn charges(
        &mut self,
        indexes: &Indexes,
        outlook: Outlook,
        all: bool,
    ) -> Grounded<Vec<Charge>> {
        let (query, mut steps) = (&self.invariant.counterexample, self.budget);
        let mut grounder = Grounder::new(self.facts, Mode::Fold(indexes), self.facts.len(), &mut steps);
        let start = self.facts.present().start;
        let candidates = if query.binders.is_empty() {
            let condition = grounder.answer(query, &[], outlook)?;
            if condition.known() == Some(false) {
                return Ok(Vec::new());
            }
            if start > 0 {
                self.is_over = Some(self.is_possible(grounder.answer(query, &[], Outlook::Surely)?)?);
            }
            vec![(Vec::new(), condition)]
        } else {
            // Those that lie in the past stand only if a present action has a say in them.
            let since = if start > 0 && self.concerned()?.is_empty() { start } else { 0 };
            grounder.list(query, since, outlook, false)?
        };
        let mut charges: Vec<Charge> = Vec::new();
        for (events, condition) in candidates {
            let Some(charge) = self.charge(events)? else { continue };
            let says_no_more = |other: &Charge| other.blamed == charge.blamed && !charge.is_general;
            if !charges.last().is_some_and(says_no_more) && self.is_possible(condition)? {
                charges.push(charge);
                if !all {
                    break;
                }
            }
        }
        Ok(charges)
    }

    /// `None` if the invariant's failing on these events would be waived.
    pub(super) fn charge(&mut self, events: Counterexample) -> Grounded<Option<Charge>> {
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
        blamed.extend(self.concerned()?.iter().filter(has_say).map(|(event, _)| *event));
        if blamed.is_empty() && present.start > 0 && (!events.is_empty() || self.fails_for_good()?) {
            return Ok(None);
        }
        blamed.retain(|event| present.contains(&event.0) && is_action(facts, *event));
        let is_general = blamed.is_empty();
        if is_general {
            let acts = |event: &EventId| {
                facts.call(*event).is_some_and(|(_, call)| call.is_effect || call.is_mutation)
                    && is_action(facts, *event)
            };
            blamed = present.clone().map(EventId).filter(acts).collect();
            blamed.extend(present.last().map(EventId).filter(|_| blamed.is_empty()));
        }
        blamed.sort();
        blamed.dedup();
        let may_be_approved = self.invariant.severity == Severity::Hold && !blamed.is_empty();
        blamed.retain(|event| {
            !may_be_approved || !facts.events[event.0].approved.contains(&self.invariant.name)
        });
        Ok((!may_be_approved || !blamed.is_empty()).then_some(Charge { events, blamed, is_general }))
    }

    fn concerned(&mut self) -> Grounded<&[(EventId, usize)]> {
        if self.concerned.is_none() {
            let (query, mut found) = (&self.invariant.counterexample, Vec::new());
            let (indexes, mut steps) = (Indexes::new(self.facts), self.budget);
            let mut grounder = Grounder::new(self.facts, Mode::Fold(&indexes), self.facts.len(), &mut steps);
            for event in self.facts.present().map(EventId) {
                if let Some(steps) = grounder.concerns(query, event, !query.binders.is_empty())? {
                    found.push((self.facts.answered_call(event).unwrap_or(event), steps));
                }
            }
            self.concerned = Some(found);
        }
        Ok(self.concerned.as_deref().unwrap_or_default())
    }

    /// For an invariant with no binders: it is a total that is over, not a duty that is unmet.
    fn fails_for_good(&self) -> Grounded<bool> {
        if let Some(is_over) = self.is_over {
            return Ok(is_over);
        }
        let (indexes, mut steps) = (Indexes::new(self.facts), self.budget);
        let mut grounder = Grounder::new(self.facts, Mode::Fold(&indexes), self.facts.len(), &mut steps);
        self.is_possible(grounder.answer(&self.invariant.counterexample, &[], Outlook::Surely)?)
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
    match &facts.events[event.0].body {
        Body::Call(call) => matches!(call.status, Status::Made | Status::Held),
        other => matches!(other, Body::Message(Speaker::Agent, _)),
    }
}
