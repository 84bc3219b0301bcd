//! For each binder, the events that could ever match it, kept up to date as the trace grows.
//!
//! An event is left out only when nothing that happens later could make it match, or when its
//! share of a sum is settled and has gone into the running total.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use rust_decimal::Decimal;

use super::{Grounded, Grounder, Mode, Outlook};
use crate::facts::Facts;
use crate::policy::checked::{FieldId, LinkKind, Query, Sum, Variable};
use crate::smt::term::{Junction, Num, Prop};
use crate::tools::exact::exact_sum;
use crate::tools::value::Values;
use crate::trace::EventId;

pub(crate) struct Indexes(Vec<Index>);

#[derive(Default)]
struct Index {
    /// How many events have been looked at.
    covered: usize,
    events: Vec<EventId>,
    total: Decimal,
    /// The same events, by each field that the binder is joined on.
    joins: HashMap<FieldId, Join>,
}

#[derive(Default)]
struct Join {
    by_value: HashMap<String, Vec<EventId>>,
    /// Events with a value that is not known, which could be any.
    loose: Vec<EventId>,
}

impl Indexes {
    pub(crate) fn new(facts: &Facts) -> Self {
        Self(std::iter::repeat_with(Index::default).take(facts.policy.0.variables).collect())
    }

    /// Brings the indexes of every binder in `query` up to the last settled event.
    pub(crate) fn catch_up(&mut self, facts: &Facts, query: &Query, budget: &mut u64) -> Grounded<()> {
        let mut outcome = Ok(());
        query.each_query(None, &mut |query, sum| {
            for binder in 0..query.binders.len() {
                if outcome.is_ok() {
                    outcome =
                        self.extend(facts, query, binder, sum.filter(|sum| sum.is_running_total), budget);
                }
            }
        });
        outcome
    }

    fn extend(
        &mut self,
        facts: &Facts,
        query: &Query,
        position: usize,
        sum: Option<&Sum>,
        budget: &mut u64,
    ) -> Grounded<()> {
        let binder = &query.binders[position];
        let Index { covered, mut total, .. } = self.0[binder.variable.0];
        let filters = query.filters(position);
        let mut grounder = Grounder::new(facts, Mode::Fold(self), facts.settled(), budget);
        let mut kept = Vec::new();
        for event in
            (covered..facts.settled()).map(EventId).filter(|event| facts.binds(*event, &binder.range))
        {
            grounder.bind(binder.variable, event);
            let possible = grounder.junction(
                Junction::all(),
                filters.clone().map(|filter| &filter.formula),
                Outlook::Possibly,
            )?;
            if possible.known() == Some(false) {
                continue;
            }
            let share = sum.map(|sum| grounder.settled_share(sum, event)).transpose()?.flatten();
            match share.and_then(|share| exact_sum(total, share)) {
                Some(new_total) => total = new_total,
                None => kept.push(event),
            }
        }

        let index = &mut self.0[binder.variable.0];
        let mut joined: Vec<FieldId> = binder
            .links
            .iter()
            .filter_map(|link| if let LinkKind::Shares { own, .. } = link.kind { Some(own) } else { None })
            .collect();
        joined.sort();
        joined.dedup();
        for field in joined {
            let join = index.joins.entry(field).or_default();
            kept.iter().for_each(|event| join.add(*event, &facts.values(*event, field)));
        }
        index.events.extend(kept);
        (index.covered, index.total) = (facts.settled(), total);
        Ok(())
    }

    pub(super) fn total(&self, variable: Variable) -> Decimal {
        self.0[variable.0].total
    }

    /// The indexed events in `span`, and the part of it that is not indexed yet. With `shared`,
    /// only events that may have one of those values in that field.
    pub(super) fn candidates(
        &self,
        variable: Variable,
        span: Range<usize>,
        shared: Option<(FieldId, Cow<'_, Values>)>,
    ) -> (Cow<'_, [EventId]>, Range<usize>) {
        let index = &self.0[variable.0];
        let rest = index.covered.clamp(span.start, span.end)..span.end;
        let Some((join, values)) =
            shared.and_then(|(field, values)| Some((index.joins.get(&field)?, values)))
        else {
            return (Cow::Borrowed(inside(&index.events, &span)), rest);
        };
        let lists =
            values.items.iter().filter_map(|value| join.by_value.get(value.as_str())).chain([&join.loose]);
        let lists: Vec<&[EventId]> =
            lists.map(|events| inside(events, &span)).filter(|events| !events.is_empty()).collect();
        if let [only] = lists[..] {
            return (Cow::Borrowed(only), rest);
        }
        let mut merged = lists.concat();
        merged.sort();
        merged.dedup();
        (Cow::Owned(merged), rest)
    }
}

impl Join {
    fn add(&mut self, event: EventId, values: &Values) {
        if values.gap.is_some() {
            return self.loose.push(event);
        }
        for value in &values.items {
            let events = self.by_value.entry(value.as_str().to_owned()).or_default();
            if events.last() != Some(&event) {
                events.push(event);
            }
        }
    }
}

fn inside<'a>(events: &'a [EventId], span: &Range<usize>) -> &'a [EventId] {
    &events[events.partition_point(|event| event.0 < span.start)
        ..events.partition_point(|event| event.0 < span.end)]
}

impl Grounder<'_> {
    /// What the event adds to the sum, if nothing can change that.
    pub(super) fn settled_share(&mut self, sum: &Sum, event: EventId) -> Grounded<Option<Decimal>> {
        if !matches!(self.answer(&sum.over, &[event], Outlook::Surely)?, Prop::Constant(true)) {
            return Ok(None);
        }
        Ok(match (self.number(&sum.term, Outlook::Surely)?, self.number(&sum.term, Outlook::Possibly)?) {
            (Some(Num::Constant(least)), Some(Num::Constant(most))) if least == most => Some(least),
            _ => None,
        })
    }
}
