//! Running totals, so that a sum over a stretch of the trace is the difference between two of them.

use std::ops::Range;

use rust_decimal::Decimal;

use super::{Grounded, Grounder, Modality, Mode};
use crate::facts::Facts;
use crate::facts::slot::Slot;
use crate::lineage::table::{FastMap, inside, split};
use crate::policy::checked::{LinkKind, Number, Sum, Tally};
use crate::smt::term::{Num, Prop};
use crate::tools::exact::exact_sum;
use crate::trace::EventId;

#[derive(Clone, Default)]
pub(super) struct Totals {
    /// Each event that adds something, with the total so far, by the value that the sum is joined on.
    running: FastMap<String, Vec<(EventId, Decimal)>>,
    /// The events whose share may yet change, or is not known.
    unsettled: Vec<EventId>,
}

impl Totals {
    pub(super) fn add(&mut self, facts: &Facts, tally: &Tally, event: EventId, share: Option<Decimal>) {
        if share.is_some_and(|share| share.is_zero()) {
            return;
        }
        let key =
            tally.key.map_or(Some(String::new()), |(own, _)| only_value(facts, Slot::of(event, own.field)));
        let Some((share, key)) = share.zip(key) else { return self.unsettled.push(event) };
        let running = self.running.entry(key).or_default();
        let Some(total) = exact_sum(running.last().map_or(Decimal::ZERO, |(_, total)| *total), share) else {
            return self.unsettled.push(event);
        };
        // With no other event to bound the stretch, only the last total is ever read.
        if tally.others.is_empty() {
            running.clear();
        }
        running.push((event, total));
    }
}

fn only_value(facts: &Facts, slot: Slot) -> Option<String> {
    let values = facts.values_at(slot);
    let [only] = values.items.as_slice() else { return None };
    values.gap.is_none().then(|| only.as_str().to_owned())
}

impl Grounder<'_> {
    /// What the event adds to a sum that ranges over it, if nothing can change that.
    pub(super) fn settled_share(&mut self, sum: &Sum, event: EventId) -> Grounded<Option<Decimal>> {
        if !matches!(self.passes(&sum.over, 0, event, Modality::Surely)?, Prop::Constant(true)) {
            return Ok(None);
        }
        let least = self.number(&sum.term, Modality::Surely)?;
        let most = match sum.term {
            Number::Field(_) => least.clone(),
            _ => self.number(&sum.term, Modality::Possibly)?,
        };
        Ok(match (least, most) {
            (Some(Num::Constant(least)), Some(Num::Constant(most))) if least == most => Some(least),
            _ => None,
        })
    }

    /// The part of the sum that is settled, and the events that must still be added one by one. `None` if the
    /// totals cannot say.
    pub(super) fn tallied(
        &mut self,
        sum: &Sum,
        modality: Modality,
    ) -> Grounded<Option<(Decimal, Vec<EventId>)>> {
        let (Mode::Fold(indexes), Some(tally), [binder]) = (self.mode, &sum.tally, &sum.over.binders[..])
        else {
            return Ok(None);
        };
        for outer in sum.over.conditions.iter().filter(|condition| condition.needs == 0) {
            if !matches!(self.formula(&outer.formula, modality)?, Prop::Constant(true)) {
                return Ok(None);
            }
        }
        let (facts, index) = (self.facts, indexes.of(binder.variable));
        let is_timed = |kind| matches!(kind, LinkKind::Before(Some(_)) | LinkKind::After(Some(_)));
        if binder.links.iter().any(|link| is_timed(link.kind)) && !facts.order().times_ascend() {
            return Ok(None);
        }
        let key = tally.key.map_or(Some(String::new()), |(_, other)| only_value(facts, self.slot(other)));
        let Some(key) = key else { return Ok(None) };
        let running = index.totals.running.get(&key).map_or(&[][..], Vec::as_slice);
        let until = |end: usize| {
            let earlier = &running[..split(running, |(event, _)| event.0 < end)];
            earlier.last().map_or(Decimal::ZERO, |(_, total)| *total)
        };

        // In the turn of another event, the order is not known.
        let span = self.span(binder, 0, 0..self.limit);
        let mut apart =
            Vec::from_iter(tally.others.iter().map(|other| facts.order().turn(self.event(*other))));
        apart.push(index.covered..span.end.max(index.covered));
        apart.sort_by_key(|turn| turn.start);
        let (mut total, mut single, mut start) = (Decimal::ZERO, Vec::new(), span.start);
        for turn in apart {
            let [first, last] = [turn.start, turn.end].map(|position| position.clamp(start, span.end));
            let stretch: Range<usize> = start..first;
            let added = exact_sum(until(stretch.end), -until(stretch.start));
            let Some(sum) = added.and_then(|added| exact_sum(total, added)) else { return Ok(None) };
            single.extend(inside(&index.totals.unsettled, &stretch));
            single.extend((first..last).map(EventId).filter(|event| facts.binds(*event, &binder.range)));
            (total, start) = (sum, last);
        }
        self.wait_for_more(binder, 0, span.end);
        Ok(Some((total, single)))
    }
}
