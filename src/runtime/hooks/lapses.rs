//! A duty whose deadline has passed is broken for good. Blaming that on each call which could have
//! met it would deny such calls for the rest of the conversation. The gate knows that of a simple deadline. This
//! catches the rest, such as a duty that is one half of a requirement whose other half is open.

use super::Hook;
use crate::ground::Outlook;
use crate::policy::checked::Invariant;
use crate::runtime::error::Result;
use crate::trace::{Body, EventId, Status};
use crate::{Gate, Options, Verdict};

impl Hook<'_> {
    /// The verdict on a call, without the invariants that fail whether or not it is made.
    pub(super) fn without_lapsed(&mut self, verdict: &Verdict, call: EventId) -> Result<Verdict> {
        let (gate, invariants) = (&mut self.standing.gate, &self.runtime.policy.0.invariants);
        let is_subject = |invariant: &Invariant| {
            invariant.counterexample.binders.iter().any(|binder| gate.facts.binds(call, &binder.range))
        };
        let others = invariants.iter().filter(|invariant| !is_subject(invariant));
        let others: Vec<String> = others.map(|invariant| invariant.name.clone()).collect();
        let charges = gate.charges(&verdict.only(&others), Outlook::Surely).unwrap_or_default();
        let mut standing = Vec::new();
        for invariant in invariants {
            let own: Vec<_> = charges.iter().filter(|(name, _)| *name == invariant.name).collect();
            let mut has_lapsed = !own.is_empty() && others.contains(&invariant.name);
            for (name, charge) in own {
                // Nor may calls like this one be what broke it, as when they are forbidden after some event.
                let after = charge.events.iter().max().map(|last| last.0 + 1);
                has_lapsed = match after.filter(|_| has_lapsed) {
                    Some(after) => {
                        self.fails_without(call.0, name, &charge.events)?
                            && self.fails_without(after, name, &charge.events)?
                    }
                    None => false,
                };
            }
            standing.extend((!has_lapsed).then(|| invariant.name.clone()));
        }
        Ok(verdict.only(&standing))
    }

    /// Whether the invariant fails on those events with every call from `first` on undone.
    fn fails_without(&self, first: usize, invariant: &String, counterexample: &[EventId]) -> Result<bool> {
        let mut events = self.ledger.events.clone();
        for event in &mut events[first..] {
            if let Body::Call(call) = &mut event.body {
                call.status = Status::Undone;
            }
        }
        let options = Options { explain: false, ..self.standing.options.clone() };
        let mut gate = Gate::on(&self.runtime.policy, events, &options);
        let verdict = gate.so_far()?.only(std::slice::from_ref(invariant));
        let charges = gate.charges(&verdict, Outlook::Surely).unwrap_or_default();
        Ok(charges.iter().any(|(_, charge)| charge.events == counterexample))
    }
}
