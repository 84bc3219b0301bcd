//! The values of a grounder's variables.

use std::collections::VecDeque;

use crate::policy::checked::Variable;

/// Variables are numbered across the whole policy, and those of one rule are neighbours. So this holds only the
/// stretch that has been bound, and its size does not depend on the other rules.
#[derive(Default)]
pub(super) struct Bindings {
    first: usize,
    values: VecDeque<usize>,
}

impl Bindings {
    /// Zero for a variable that has not been bound.
    pub(super) fn get(&self, variable: Variable) -> usize {
        self.values.get(variable.0.wrapping_sub(self.first)).copied().unwrap_or(0)
    }

    pub(super) fn set(&mut self, variable: Variable, value: usize) {
        if self.values.is_empty() {
            self.first = variable.0;
        }
        while variable.0 < self.first {
            self.values.push_front(0);
            self.first -= 1;
        }
        let place = variable.0 - self.first;
        if place >= self.values.len() {
            self.values.resize(place + 1, 0);
        }
        self.values[place] = value;
    }
}
