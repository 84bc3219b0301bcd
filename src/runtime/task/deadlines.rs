//! Leaves missed deadlines out of the verdict on a turn that is judged apart.
//!
//! A duty whose deadline has passed is broken for good. Blaming that on each call which could have
//! met it would deny such calls for the rest of the conversation. The gate knows that of a simple deadline. This
//! catches the rest, such as a duty that is one half of a requirement whose other half is open.

use super::Task;
use crate::ground::Modality;
use crate::policy::checked::Invariant;
use crate::runtime::error::Result;
use crate::trace::{Body, EventId, Status};
use crate::{Gate, Options, Verdict};

impl Task {
    /// The verdict on the present turn, without the invariants that fail whether or not its calls are made.
    pub(super) fn without_missed_deadlines(&mut self, verdict: &Verdict) -> Result<Verdict> {
        if verdict.violations().is_empty() {
            return Ok(verdict.clone());
        }
        let (gate, invariants) = (&mut self.recorder.gate, &self.policy.0.invariants);
        let turn = gate.facts.present();
        let is_subject = |invariant: &Invariant| {
            let mut binders = invariant.counterexample.binders.iter();
            binders.any(|binder| turn.clone().any(|call| gate.facts.binds(EventId(call), &binder.range)))
        };
        let others = invariants.iter().filter(|invariant| !is_subject(invariant));
        let others: Vec<String> = others.map(|invariant| invariant.name.clone()).collect();
        let charges = gate.blames(&verdict.only(&others), Modality::Surely).unwrap_or_default();
        let mut standing = Vec::new();
        for invariant in invariants {
            let own: Vec<_> = charges.iter().filter(|(name, _)| *name == invariant.name).collect();
            let mut is_missed = !own.is_empty() && others.contains(&invariant.name);
            for (name, charge) in own {
                // Nor may calls like this one be what broke it, as when they are forbidden after some event.
                let after = charge.events.iter().max().map(|last| last.0 + 1);
                is_missed = match after.filter(|_| is_missed) {
                    Some(after) => {
                        self.fails_without(turn.start, name, &charge.events)?
                            && self.fails_without(after, name, &charge.events)?
                    }
                    None => false,
                };
            }
            standing.extend((!is_missed).then(|| invariant.name.clone()));
        }
        Ok(verdict.only(&standing))
    }

    /// Whether the invariant fails on those events with every call from `first` on undone.
    fn fails_without(&self, first: usize, invariant: &String, counterexample: &[EventId]) -> Result<bool> {
        let mut events = self.facts().events.to_vec();
        events.iter_mut().for_each(|event| event.is_past = false);
        for event in &mut events[first..] {
            if let Body::Call(call) = &mut event.body {
                call.status = Status::Undone;
            }
        }
        let options = Options { explain: false, ..self.recorder.options.clone() };
        let mut gate = Gate::on(&self.policy, events, &options);
        let verdict = gate.so_far()?.only(std::slice::from_ref(invariant));
        let charges = gate.blames(&verdict, Modality::Surely).unwrap_or_default();
        Ok(charges.iter().any(|(_, charge)| charge.events == counterexample))
    }
}
