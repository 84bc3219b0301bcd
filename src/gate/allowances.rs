//! Finds what a person's yes to a held call could be remembered for.

use std::collections::BTreeSet;

use super::failure::{Failure, Lack};
use super::{Gate, Verdict};
use crate::ground::Modality;
use crate::policy::checked::{Field, Invariant, Read, Test};
use crate::policy::walk::Part;
use crate::smt::solver;
use crate::smt::symbol::Symbol;
use crate::tools::allowance::Allowance;
use crate::trace::EventId;

impl Gate {
    /// What would vouch for all that the `verdict` finds lacking in the call. `None` if it is stopped for anything else too.
    pub(crate) fn allowances(&mut self, verdict: &Verdict, call: EventId) -> Option<BTreeSet<Allowance>> {
        let mut found = BTreeSet::new();
        for violation in verdict.violations() {
            let failures = Some(self.failures(violation)).filter(|failures| !failures.is_empty())?;
            let facts = &self.facts;
            let invariant = &facts.policy.0.invariants[violation.place_in(&facts.policy)?];
            let is_flow = |read: &Read| *facts.field(facts.whole(read.field)) == Field::OtherAudiences;
            let is_about_flows =
                Part::Query(&invariant.counterexample).has(|part| part.reads().iter().any(is_flow));
            for (failure, lack) in failures {
                if is_about_flows && failure.events.contains(&call) {
                    found.extend(facts.flows(call)?);
                    continue;
                }
                match lack.filter(|lack| lack.event() == call)? {
                    lack @ Lack::Voucher(element) => {
                        _ = found.insert(facts.allowance_for(element.slot, &lack.value(facts)?)?);
                    }
                    Lack::Destination(_) if self.lacks_only_voucher(&failure, invariant) => {
                        let (call, normal) = facts.call(call)?;
                        found.extend(Allowance::for_unknown_destinations(&call.tool, normal)?);
                    }
                    Lack::Grant(_) => _ = found.insert(Allowance::for_action(facts.call(call)?.1)?),
                    _ => return None,
                }
            }
        }
        Some(found)
    }

    /// Whether an unknown destination fails because nobody vouched for it, rather than for being outside a list.
    fn lacks_only_voucher(&self, failure: &Failure, invariant: &Invariant) -> bool {
        let slice = failure.slice(&self.facts, invariant, Modality::Final, self.options.budget);
        let is_vouching = |symbol: &Symbol| matches!(symbol, Symbol::Answer(_, Test::Vouched));
        slice.is_ok_and(|slice| solver::facts_in(&slice).iter().any(|(symbol, _)| is_vouching(symbol)))
    }
}
