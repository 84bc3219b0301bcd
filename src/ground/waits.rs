//! Records which future events could change an answer, so that it is not computed again until one of them arrives.

use std::cell::RefCell;
use std::ops::Range;

use super::lookup::keys_of;
use super::{Grounded, Grounder, Modality, Mode};
use crate::lineage::table::Key;
use crate::policy::checked::{AccessPath, Binder, Binders, Closure, LinkKind, Query, Variable, Window};
use crate::trace::EventId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wait {
    /// For this many calls to have been made.
    Step(usize),
    /// For the result of a call, or a part of that.
    Answer(EventId),
    /// For an event whose time is missing or runs backward, which a window that has ended may yet take in.
    Disorder,
    /// For any event that the binder could stand for.
    Event(Variable),
    /// For one with this key, by the binder's way of that number.
    Keyed(Variable, usize, Key),
}

impl Grounder<'_> {
    /// Gives what `work` does, with all that could change it.
    pub(crate) fn noting<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Grounded<T>,
    ) -> Grounded<(T, Vec<Wait>)> {
        let outer = self.waits.replace(RefCell::default());
        let done = work(self);
        let mut waits =
            std::mem::replace(&mut self.waits, outer).map(RefCell::into_inner).unwrap_or_default();
        waits.sort();
        waits.dedup();
        Ok((done?, waits))
    }

    pub(super) fn wait(&self, waits: impl IntoIterator<Item = Wait>) {
        if let Some(noted) = &self.waits {
            noted.borrow_mut().extend(waits);
        }
    }

    /// For a binder that has been tried on every event before `end`.
    pub(super) fn wait_for_more(&self, binder: &Binder, bound: Binders, end: usize) {
        let (Some(_), Mode::Fold(indexes)) = (&self.waits, self.mode) else { return };
        let links = || binder.links.iter().filter(|link| link.needs & !bound == 0);
        if matches!(binder.closure, Closure::Past) || links().any(|link| link.kind.looks_back()) {
            return;
        }
        if let Some(link) = links().find(|link| matches!(link.kind, LinkKind::Answers)) {
            let call = self.event(link.other);
            self.wait(self.facts.answer_to(call).is_none().then_some(Wait::Answer(call)));
            return;
        }
        if end < self.limit {
            let is_timed = links().any(|link| matches!(link.kind, LinkKind::After(Some(Window::Seconds(_)))));
            self.wait((is_timed && self.facts.order().times_ascend()).then_some(Wait::Disorder));
            return;
        }
        let index = indexes.of(binder.variable);
        let keyed = binder.usable(bound).find_map(|(first, lookup)| {
            let mut waits = Vec::new();
            for (number, way) in (first..).zip(&lookup.ways) {
                let keys = index.with_way(number, |keyed| self.other_keys(&index.events, keyed, way))?;
                waits.extend(keys.into_iter().map(|key| Wait::Keyed(binder.variable, number, key)));
            }
            Some(waits)
        });
        self.wait(keyed.unwrap_or_else(|| vec![Wait::Event(binder.variable)]));
    }

    /// Calls `ended` with each range of waits that the events in `span` put an end to, for an answer to `query`.
    /// `is_awaited` says whether there is any wait in a range.
    pub(crate) fn each_ended(
        &mut self,
        query: &Query,
        span: Range<usize>,
        is_awaited: &dyn Fn([Wait; 2]) -> bool,
        ended: &mut dyn FnMut([Wait; 2]),
    ) -> Grounded<()> {
        let facts = self.facts;
        ended([Wait::Step(0), Wait::Step(facts.order().steps_before(span.end))]);
        if !facts.order().times_ascend() {
            ended([Wait::Disorder; 2]);
        }
        let answered = span.clone().filter_map(|event| facts.answered_call(EventId(event)));
        answered.clone().for_each(|call| ended([Wait::Answer(call); 2]));
        // A call that waited for its result is news again.
        let news = span.clone().map(EventId).chain(answered.filter(|call| !span.contains(&call.0)));
        let mut outcome = Ok(());
        query.each_query(None, &mut |inner, _| {
            for (position, binder) in inner.binders.iter().enumerate() {
                let every =
                    [Wait::Keyed(binder.variable, 0, 0), Wait::Keyed(binder.variable, usize::MAX, Key::MAX)];
                for event in news.clone().filter(|event| facts.binds(*event, &binder.range)) {
                    if outcome.is_ok() && (is_awaited(every) || is_awaited([Wait::Event(binder.variable); 2]))
                    {
                        outcome = self.arrival(inner, position, event, ended);
                    }
                }
            }
        });
        outcome
    }

    fn arrival(
        &mut self,
        query: &Query,
        position: usize,
        event: EventId,
        ended: &mut dyn FnMut([Wait; 2]),
    ) -> Grounded<()> {
        let (binder, variable) = (&query.binders[position], query.binders[position].variable);
        let (passes, waits) =
            self.noting(|grounder| grounder.passes(query, position, event, Modality::Surely))?;
        if passes.known() == Some(false) && waits.iter().all(|wait| *wait == Wait::Answer(event)) {
            return Ok(());
        }
        ended([Wait::Event(variable); 2]);
        for (number, way) in binder.lookups.iter().flat_map(|lookup| &lookup.ways).enumerate() {
            let AccessPath::Values(own, by, _) = *way else { continue };
            for key in keys_of(self.facts, event, own, by) {
                ended([Wait::Keyed(variable, number, key); 2]);
            }
        }
        Ok(())
    }
}
