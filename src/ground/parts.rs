//! Grounds single parts of a formula, for a caller that unrolls the rest itself, as a repair does.

use rust_decimal::Decimal;

use super::{Grounded, Grounder, Modality};
use crate::policy::checked::Number;

impl Grounder<'_> {
    /// The number's value at the end of the trace, if it is known.
    pub(crate) fn value(&mut self, number: &Number) -> Grounded<Option<Decimal>> {
        Ok(self.number(number, Modality::Final)?.and_then(|value| value.known()))
    }

    /// Takes the caller's own work out of the same budget.
    pub(crate) fn work(&mut self, steps: usize) -> Grounded<()> {
        self.charge(steps as u64)
    }
}
