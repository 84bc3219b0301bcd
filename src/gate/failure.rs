//! One way in which an invariant fails on given events, and what the call at fault lacks.

use crate::facts::Facts;
use crate::facts::slot::Element;
use crate::ground::{Grounded, Grounder, Modality, Mode};
use crate::policy::checked::{Invariant, Test};
use crate::smt::solver::{self, Assigned};
use crate::smt::symbol::Symbol;
use crate::smt::term::Prop;
use crate::tools::value::Value;
use crate::trace::EventId;

/// The standard library's list of the destinations that may be sent a secret.
pub(super) const SECRET_SINKS: &str = "secret_sinks";

/// Events on which an invariant fails, even if some of their values are taken as vouched for.
#[derive(Clone)]
pub(super) struct Failure {
    pub events: Vec<EventId>,
    pub excused: Vec<Element>,
}

/// What a call lacks, where that is something which a policy can give.
#[derive(Clone, Copy)]
pub(super) enum Lack {
    Voucher(Element),
    Grant(EventId),
    /// Its spec does not say where it goes.
    Destination(EventId),
    /// This destination may not be sent a secret.
    Clearance(Element),
}

impl Failure {
    pub(super) fn on(events: &[EventId]) -> Self {
        Self { events: events.to_vec(), excused: Vec::new() }
    }

    /// The invariant on just these events, with only the facts that decide it.
    pub(super) fn slice(
        &self,
        facts: &Facts,
        invariant: &Invariant,
        modality: Modality,
        mut budget: u64,
    ) -> Grounded<Prop> {
        let mut grounder = Grounder::new(facts, Mode::Slice, facts.len(), &mut budget);
        grounder.excused.clone_from(&self.excused);
        grounder.answer(&invariant.counterexample, &self.events, modality)
    }

    /// This failure if it is one, and one more for each further value that is not vouched for.
    pub(super) fn each(
        mut self,
        facts: &Facts,
        invariant: &Invariant,
        modality: Modality,
        budget: u64,
    ) -> Grounded<Vec<(Self, Option<Lack>)>> {
        let mut failures = Vec::new();
        loop {
            let slice = self.slice(facts, invariant, modality, budget)?;
            if !slice.known().unwrap_or(failures.is_empty()) {
                return Ok(failures);
            }
            let lack = Lack::in_slice(facts, &slice);
            failures.push((self.clone(), lack));
            let Some(Lack::Voucher(element)) = lack else { return Ok(failures) };
            self.excused.push(element);
        }
    }
}

impl Lack {
    pub(super) fn in_slice(facts: &Facts, slice: &Prop) -> Option<Self> {
        let lack = |(symbol, value)| match (symbol, value) {
            (Symbol::Vouched(element), Assigned::Truth(false)) => Some(Self::Voucher(element)),
            (Symbol::Granted(call), Assigned::Truth(false)) => Some(Self::Grant(call)),
            (Symbol::Answer(slot, Test::Within(_) | Test::Vouched), Assigned::Truth(false)) => {
                Some(Self::Destination(slot.event))
            }
            (Symbol::Listed(element, list), Assigned::Truth(false))
                if facts.policy.0.lists[list.0].name.trim_matches('`') == SECRET_SINKS =>
            {
                Some(Self::Clearance(element))
            }
            _ => None,
        };
        let lacks = solver::facts_in(slice).into_iter().filter_map(lack);
        lacks.min_by_key(|lack| !matches!(lack, Self::Voucher(_)))
    }

    /// The value at fault, if one is.
    pub(super) fn value(self, facts: &Facts) -> Option<Value> {
        let (Self::Voucher(element) | Self::Clearance(element)) = self else { return None };
        facts.values_at(element.slot).items.get(element.index).cloned()
    }

    pub(super) fn event(self) -> EventId {
        match self {
            Self::Voucher(element) | Self::Clearance(element) => element.slot.event,
            Self::Grant(call) | Self::Destination(call) => call,
        }
    }
}
