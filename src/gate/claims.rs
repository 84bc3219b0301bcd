//! Checks a trace against a `claim`, to confirm a counterexample from `prove`. Claims take no part in a verdict.

use super::failure::Failure;
use super::{Gate, Options, Violation, explain, unfolded};
use crate::ground::Modality;
use crate::policy::checked::Invariant;
use crate::{Policy, Trace};

impl Policy {
    /// How the trace breaks the claim. `None` if that was not shown.
    pub(crate) fn refute(&self, claim: &Invariant, trace: &Trace, options: &Options) -> Option<Violation> {
        let facts = Gate::replaying(self, trace, options).facts;
        let events = unfolded::counterexample(&facts, claim, Modality::Final, options.budget).ok()??;
        Some(explain::violation(
            &facts,
            claim,
            &Failure::on(&events),
            Modality::Final,
            options,
            &Default::default(),
        ))
    }
}

impl Violation {
    /// Whether the invariant was shown to fail, as opposed to not being shown to hold.
    pub(crate) fn is_decided(&self) -> bool {
        !self.undecided
    }
}
