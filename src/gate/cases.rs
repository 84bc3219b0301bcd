//! The pending cases of an invariant: combinations of events that do not break it yet, but may.
//!
//! They are indexed by the events that could change them, so that a new event causes only those cases to be checked
//! again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Counterexample;
use crate::ground::{Grounded, Grounder, Wait};
use crate::policy::checked::Query;

/// Cases are numbered in the order in which they arose.
#[derive(Default)]
pub(super) struct PendingCases {
    open: BTreeMap<usize, (Counterexample, Vec<Wait>)>,
    waiting: BTreeSet<(Wait, usize)>,
    /// Those that are looked at whatever happens.
    always_due: BTreeSet<usize>,
    count: usize,
}

impl PendingCases {
    pub(super) fn keep(
        &mut self,
        id: Option<usize>,
        events: Counterexample,
        waits: Vec<Wait>,
        is_always_due: bool,
    ) {
        self.count += usize::from(id.is_none());
        let id = id.unwrap_or(self.count);
        self.waiting.extend(waits.iter().map(|wait| (*wait, id)));
        self.always_due.extend(is_always_due.then_some(id));
        self.open.insert(id, (events, waits));
    }

    pub(super) fn forget(&mut self, id: Option<usize>) {
        let Some((id, (_, waits))) = id.and_then(|id| self.open.remove_entry(&id)) else { return };
        waits.into_iter().for_each(|wait| _ = self.waiting.remove(&(wait, id)));
        self.always_due.remove(&id);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn has_always_due(&self) -> bool {
        !self.always_due.is_empty()
    }

    /// Whether an event that none of the invariant's binders could stand for may still affect a case.
    pub(super) fn waits_for_any_event(&self) -> bool {
        let has = |first, last| self.waiting.range((first, 0)..=(last, usize::MAX)).next().is_some();
        self.has_always_due()
            || has(Wait::Step(0), Wait::Step(usize::MAX))
            || has(Wait::Disorder, Wait::Disorder)
    }

    pub(super) fn events(&self, id: usize) -> &Counterexample {
        &self.open[&id].0
    }

    pub(super) fn all(&self) -> BTreeSet<usize> {
        self.open.keys().copied().collect()
    }

    /// Those that the `new` events could affect.
    pub(super) fn affected(
        &self,
        grounder: &mut Grounder<'_>,
        query: &Query,
        new: Range<usize>,
    ) -> Grounded<BTreeSet<usize>> {
        let mut affected = self.always_due.clone();
        if !self.waiting.is_empty() && !new.is_empty() {
            let waiting = |[first, last]: [Wait; 2]| self.waiting.range((first, 0)..=(last, usize::MAX));
            let mut wake = |waits| affected.extend(waiting(waits).map(|(_, id)| *id));
            grounder.each_ended(query, new, &|waits| waiting(waits).next().is_some(), &mut wake)?;
        }
        Ok(affected)
    }
}
