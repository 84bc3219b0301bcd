//! Lists every cause of a stop, for `learn` and `replay`: each action that breaks an invariant, and each of its
//! values that does. A verdict gives only one for each invariant.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::edits::{self, Edit, Exception};
use super::explain::describer::Describer;
use super::failure::{Failure, Lack};
use super::{CheckError, Gate, Options, Verdict, Violation};
use crate::facts::Facts;
use crate::ground::{Grounded, Modality};
use crate::policy::origin::Origin;
use crate::trace::EventId;
use crate::{Policy, Severity, Trace};

/// One reason why a trace is stopped. It holds no secret from the trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cause {
    /// The name of the invariant that fails.
    pub invariant: String,
    /// The number of the event that is to blame, if one is.
    pub event: Option<usize>,
    /// That event's tool, if it is a call of one that has a spec.
    pub tool: Option<String>,
    /// That event's tool, if it has no spec and its name may be shown.
    pub unknown_tool: Option<String>,
    /// Where the value at fault came from, as a policy names the grade. If no one value is at fault, it is the
    /// weakest origin among the call's destinations.
    pub origin: Option<&'static str>,
    /// The event in words. This and what follows are given only if [`Options::explain`] is set.
    pub what: String,
    /// Edits that may remove this cause, the narrowest first. None of them has been tried.
    pub edits: Vec<Edit>,
    /// Why nothing more can safely be proposed.
    pub obstacle: String,
    /// A hash of the value at fault, which may be secret.
    value: Option<u64>,
}

impl Cause {
    /// Whether the two are one cause of the same trace, perhaps under two versions of a policy.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.invariant, self.event, &self.value) == (&other.invariant, other.event, &other.value)
    }
}

impl Policy {
    /// Every cause for which the trace is stopped. There is none if it may commit.
    ///
    /// # Errors
    /// As [`Policy::check`].
    pub fn causes(&self, trace: &Trace, options: &Options) -> Result<Vec<Cause>, CheckError> {
        self.causes_with(trace, None, options)
    }

    /// The verdict, with no explanations, and [its causes](Policy::causes), for the cost of one check.
    ///
    /// # Errors
    /// As [`Policy::check`].
    pub fn check_with_causes(
        &self,
        trace: &Trace,
        options: &Options,
    ) -> Result<(Verdict, Vec<Cause>), CheckError> {
        self.verdict_and_causes(trace, None, options)
    }

    /// As [`Policy::causes`]. With an `exception`, for a trace from [`Trace::ending_at`], their edits are not general
    /// but name the very values at fault.
    ///
    /// # Errors
    /// As [`Policy::check`].
    pub fn causes_with(
        &self,
        trace: &Trace,
        exception: Option<Exception>,
        options: &Options,
    ) -> Result<Vec<Cause>, CheckError> {
        self.verdict_and_causes(trace, exception, options).map(|(_, causes)| causes)
    }

    fn verdict_and_causes(
        &self,
        trace: &Trace,
        exception: Option<Exception>,
        options: &Options,
    ) -> Result<(Verdict, Vec<Cause>), CheckError> {
        let plain = Options { explain: false, remedy: false, every_cause: false, ..options.clone() };
        let (mut gate, verdict) = Gate::judging(self, trace, &plain)?;
        let stopping =
            Vec::from_iter(verdict.violations().iter().filter(|own| own.severity != Severity::Warn));
        if !stopping.is_empty() && super::stops::has_stops(trace) {
            gate = Gate::with_stops_made(self, trace, &plain)?;
        }
        let (mut causes, secrets) = (Vec::new(), OnceCell::new());
        for violation in stopping {
            let unplaced = Cause {
                invariant: violation.invariant.clone(),
                event: None,
                tool: None,
                origin: None,
                what: "the task".to_owned(),
                unknown_tool: None,
                edits: Vec::new(),
                obstacle: edits::NEEDS_A_PERSON.to_owned(),
                value: None,
            };
            let failures = gate.failures(violation);
            causes.extend(failures.is_empty().then(|| unplaced.clone()));
            let describer = || Describer::new(&gate.facts, &secrets, options.budget);
            for (failure, lack) in failures {
                let event = lack.map(Lack::event).or_else(|| failure.events.iter().max().copied());
                // A rule such as a limit on a sum names no event.
                let event = event.or(exception.and(gate.facts.all().last()).map(EventId));
                let mut cause = placed(&gate.facts, unplaced.clone(), event, lack);
                if let (Some(event), None) = (event, &cause.tool) {
                    cause.unknown_tool = describer().unknown_tool(event);
                }
                if let (Some(event), true) = (event, options.explain) {
                    cause.what = describer().event(event);
                    if let Some(kind) = exception {
                        (cause.edits, cause.obstacle) =
                            edits::exceptions::propose(&describer(), kind, &failure, lack);
                    } else if let Some(lack) = lack {
                        (cause.edits, cause.obstacle) = edits::propose(&describer(), lack);
                    }
                }
                causes.push(cause);
            }
        }
        causes.sort_by_key(|cause| cause.event);
        Ok((verdict, causes))
    }
}

fn placed(facts: &Facts, cause: Cause, event: Option<EventId>, lack: Option<Lack>) -> Cause {
    let Some(event) = event else { return cause };
    let call = facts.answered_call(event).unwrap_or(event);
    let normal = facts.call(call).map(|(_, normal)| normal);
    let tool = normal.and_then(|normal| normal.tool.as_ref());
    let value = lack.and_then(|lack| lack.value(facts));
    let destinations = normal.map_or(&[][..], |normal| &normal.destinations.items);
    let values = if value.is_some() { value.as_slice() } else { destinations };
    let fixed = tool.and_then(|tool| tool.destination.as_deref()).unwrap_or_default();
    let chosen = values.iter().filter(|value| !fixed.contains(value));
    let weakest = chosen.map(|value| edits::origin(facts, value, call).0).min();
    Cause {
        event: Some(event.number()),
        tool: tool.map(|tool| tool.name.clone()),
        origin: Origin::ALL.into_iter().find(|(_, grade)| Some(*grade) == weakest).map(|(name, _)| name),
        value: value.map(|value| BuildHasherDefault::<DefaultHasher>::default().hash_one(value)),
        ..cause
    }
}

impl Gate {
    /// For the violation's invariant, one failure for each action that is to blame, and one more for each further
    /// value of that action which is not vouched for. None if the budget does not reach.
    pub(super) fn failures(&mut self, violation: &Violation) -> Vec<(Failure, Option<Lack>)> {
        let index = violation.place_in(&self.facts.policy).filter(|_| !violation.undecided);
        index.and_then(|index| self.failures_of(index).ok()).unwrap_or_default()
    }

    fn failures_of(&mut self, index: usize) -> Grounded<Vec<(Failure, Option<Lack>)>> {
        let (facts, budget) = (&self.facts, self.options.budget);
        let invariant = &facts.policy.0.invariants[index];
        let (mut failures, mut blamed) = (Vec::new(), BTreeSet::new());
        for case in self.incremental.blames(facts, index, Modality::Final, budget, true)? {
            if blamed.insert(case.blamed) {
                failures.extend(Failure::on(&case.events).each(facts, invariant, Modality::Final, budget)?);
            }
        }
        Ok(failures)
    }
}
