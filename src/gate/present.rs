//! Judges one call at a time against all that came before it, for hosts that carry out each call at once.
//!
//! The events being judged are the *present*, and the earlier ones the *past*. Only the indexes are kept from one
//! call to the next: a counterexample that held while a call was running may not hold later, and one that lies wholly
//! in the past is not the present call's fault.

use std::cell::OnceCell;

use super::failure::Failure;
use super::verdict::{Explanation, Violation};
use super::{CheckError, Gate, Options, Verdict, explain};
use crate::ground::Modality;
use crate::smt::Undecided;
use crate::trace::EventId;
use crate::{Policy, Severity};

impl Gate {
    /// A past call with no result is still running. It may end either way, so nothing can count on its success.
    pub(crate) fn following(policy: &Policy, options: &Options) -> Self {
        let mut gate = Self::new(policy, options);
        gate.facts.past_calls_run_on = true;
        gate
    }

    /// Makes all before `first` past, and all else present.
    pub(crate) fn move_present(&mut self, first: EventId) {
        self.facts.move_present(first);
    }

    /// Does now what the next verdict would have to. A spent budget shows then.
    pub(crate) fn index(&mut self) {
        for invariant in &self.facts.policy.0.invariants {
            _ = self.incremental.index(&self.facts, &invariant.counterexample, self.options.budget);
        }
    }

    /// What the present answers for. A warning is not explained, since that would search the whole trace.
    pub(crate) fn verdict_on_present(&mut self, modality: Modality) -> Result<Verdict, CheckError> {
        self.refuse_oversized()?;
        let (facts, budget, mut violations) = (&self.facts, self.options.budget, Vec::new());
        let secrets = OnceCell::new();
        let (invariants, present) = (&facts.policy.0.invariants, facts.present());
        // A failure that is sure, and to which the present adds nothing, is the fault of the past if there is one.
        let due = match modality == Modality::Surely && present.start > 0 {
            true => facts.concerned(present),
            false => Vec::from_iter(0..invariants.len()),
        };
        for index in due {
            let invariant = &invariants[index];
            match self.incremental.blames(facts, index, modality, budget, false) {
                Ok(blames) => violations.extend(blames.first().map(|charge| {
                    let explain = self.options.explain && invariant.severity != Severity::Warn;
                    let options = Options { explain, ..self.options.clone() };
                    explain::violation(
                        facts,
                        invariant,
                        &Failure::on(&charge.events),
                        modality,
                        &options,
                        &secrets,
                    )
                })),
                Err(Undecided::Contradiction) => return Err(CheckError::Contradiction),
                Err(reason) => violations.push(explain::undecided(facts, invariant, &reason, budget)),
            }
        }
        Ok(Verdict::new(violations))
    }
}

impl Violation {
    /// One that no policy asks for.
    pub(crate) fn built_in(name: &str, severity: Severity, rule: String, event: EventId) -> Self {
        let explanation = Explanation { rule, ..Explanation::default() };
        Self {
            invariant: name.to_owned(),
            severity,
            quorum: None,
            location: "built in".to_owned(),
            overridden: None,
            events: vec![event.number()],
            undecided: false,
            for_agent: explanation.clone(),
            for_person: explanation,
        }
    }
}
