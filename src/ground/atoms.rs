//! Grounds the atomic formulas: order, flags, tests against lists, and joins between fields.

use std::cmp::Ordering;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::{Grounded, Grounder, Modality, Mode, STEPS_PER_KEPT_TERM, Wait};
use crate::facts::slot::{Element, Slot};
use crate::input::time;
use crate::lineage::mention::{mentions, mentions_host, states};
use crate::policy::builtins::predicates::Quantifier;
use crate::policy::checked::{Flag, ListId, Order, Relation, Test, Window};
use crate::smt::symbol::Symbol;
use crate::smt::term::{Domain, Note, Num, Prop};
use crate::tools::value::{Type, Value, Values};
use crate::trace::EventId;

impl Grounder<'_> {
    pub(super) fn before(
        &mut self,
        first: EventId,
        second: EventId,
        window: Option<Window>,
    ) -> Grounded<Prop> {
        let ordered = self.precedes(first, second);
        let (distance, most) = match window.filter(|_| ordered.known() != Some(false)) {
            None => return Ok(ordered),
            Some(Window::Seconds(seconds)) => (self.time(second).minus(self.time(first)), seconds),
            Some(Window::Steps(steps)) => {
                let [early, late] = [first, second].map(|event| self.facts.order().steps(event));
                match self.mode {
                    Mode::Fold(_) | Mode::Slice if *late.end() <= early.start() + steps => {
                        return Ok(ordered);
                    }
                    Mode::Fold(_) if *late.start() > early.end() + steps => return Ok(Prop::Constant(false)),
                    _ => (self.step(second)?.minus(self.step(first)?), steps.into()),
                }
            }
        };
        Ok(Prop::all([ordered, Prop::compare(distance, Order::AtMost, Num::Constant(most))]))
    }

    /// The calls of one turn run in the order of their ranks, which are free. A tie goes to the call
    /// listed first, so any ranks give a total order, and the solver needs no constraint to say so.
    fn precedes(&self, first: EventId, second: EventId) -> Prop {
        let order = self.facts.order();
        let position = |event: EventId| {
            self.quantity(Symbol::Position(event), Some(event.number().into()), Domain::Real)
        };
        let rank = |event| self.quantity(Symbol::Rank(event), None, Domain::Real);
        match first.cmp(&second) {
            Ordering::Equal => Prop::Constant(false),
            listed if order.turn(first) != order.turn(second) => match self.mode {
                // Named, so that the events are part of the explanation.
                Mode::Slice => Prop::compare(position(first), Order::Less, position(second)),
                _ => Prop::Constant(listed.is_lt()),
            },
            Ordering::Less => Prop::compare(rank(first), Order::AtMost, rank(second)),
            Ordering::Greater => Prop::compare(rank(first), Order::Less, rank(second)),
        }
    }

    /// The first step of the event's turn, plus one for each call of the turn that runs before it.
    fn step(&mut self, event: EventId) -> Grounded<Num> {
        let order = self.facts.order();
        let mut terms = vec![self.quantity(
            Symbol::FirstStep(event),
            Some((*order.steps(event).start()).into()),
            Domain::Real,
        )];
        for other in order.turn(event).map(EventId).filter(|other| *other != event) {
            self.charge(STEPS_PER_KEPT_TERM)?;
            terms.push(Num::Constant(Decimal::ONE).when(self.precedes(other, event)));
        }
        Ok(Num::sum(terms))
    }

    fn time(&self, event: EventId) -> Num {
        self.quantity(Symbol::Time(event), self.facts.events[event.0].time.map(time::seconds), Domain::Real)
    }

    /// Whether the field is filled in by a result that may still arrive.
    pub(super) fn is_awaited(&self, slot: Slot, modality: Modality) -> bool {
        self.facts.field(self.facts.whole(slot.field)).is_late() && self.awaits_result(slot.event, modality)
    }

    fn awaits_result(&self, call: EventId, modality: Modality) -> bool {
        let awaits = modality != Modality::Final && self.facts.awaits_result(call);
        self.wait(awaits.then_some(Wait::Answer(call)));
        awaits
    }

    pub(super) fn flag(&self, event: EventId, flag: Flag, modality: Modality) -> Prop {
        match flag {
            Flag::Ok | Flag::Screened if self.awaits_result(event, modality) => modality.undetermined(),
            Flag::Has(field) if self.is_awaited(Slot::of(event, field), modality) => modality.undetermined(),
            _ => self.truth(Symbol::Flag(event, flag), self.facts.flag(event, flag).ok()),
        }
    }

    pub(super) fn test(&self, slot: Slot, test: Test, modality: Modality) -> Prop {
        if self.is_awaited(slot, modality) {
            return modality.undetermined();
        }
        let values = self.facts.values_at(slot);
        let elements =
            || values.items.iter().enumerate().map(|(index, value)| (Element { slot, index }, value));
        let listed = |list| elements().map(move |(element, value)| self.listed(element, value, list));
        let question = test.with_list(|list| self.facts.policy.0.lists[list.0].original);
        let answer = |value| self.truth(Symbol::Answer(slot, question), value);
        // An unknown destination is within no list and never vouched.
        let rest_passes = || values.gap.map(|gap| answer(gap.is_unknown_destination().then_some(false)));
        let entries = |list: ListId| self.facts.policy.0.lists[list.0].entries.iter();
        let folders = self.facts.folders(slot.event);
        let rest_is_within = |list| {
            let lasting = entries(list).filter(|entry| entry.expires.is_none());
            values.gap.is_none()
                || values.rest_is_within(&lasting.map(|entry| &entry.pattern).collect::<Vec<_>>(), folders)
        };
        // A malformed value that matches no entry might still be taken for one by the tool.
        let has_doubt = |list| {
            (values.gap.is_some()
                && values
                    .rest_could_match(&Vec::from_iter(entries(list).map(|entry| &entry.pattern)), folders))
                || elements().any(|(_, value)| {
                    matches!(value, Value::Malformed(_)) && self.expiry(slot, value, list).is_none()
                })
        };
        match test {
            Test::Within(list) if rest_is_within(list) => Prop::all(listed(list)),
            Test::Within(list) => Prop::all(rest_passes().into_iter().chain(listed(list))),
            Test::Overlaps(list) => Prop::any(listed(list).chain(has_doubt(list).then(|| answer(None)))),
            Test::Matches(list) if values.gap.is_some() || has_doubt(list) => answer(None),
            Test::Matches(list) if values.items.len() <= 1 => Prop::any(listed(list)),
            Test::Matches(list) => {
                Prop::any([Prop::all(listed(list)), Prop::all([Prop::any(listed(list)), answer(None)])])
            }
            Test::Vouched => Prop::all(rest_passes()),
            Test::Satisfies(predicate) => {
                // One value with this answer decides the field, whatever the unknown ones are.
                let decisive = predicate.definition().quantifier == Quantifier::Some;
                let is_decided = values
                    .items
                    .iter()
                    .any(|value| self.facts.satisfies(predicate, value, slot.event) == decisive);
                answer(if is_decided { Some(decisive) } else { values.gap.is_none().then_some(!decisive) })
            }
            Test::Mentions(list) => {
                let wanted = self.facts.policy.0.lists[list.0]
                    .entries
                    .iter()
                    .map(|entry| Value::parse(Type::Any, entry.pattern.source()));
                let found = wanted
                    .into_iter()
                    .any(|wanted| values.items.iter().any(|text| mentions(text.as_str(), &wanted)));
                answer((found || values.gap.is_none()).then_some(found))
            }
        }
    }

    pub(super) fn listed(&self, element: Element, value: &Value, list: ListId) -> Prop {
        let expiry = self.expiry(element.slot, value, list);
        let listed = self.truth(Symbol::Listed(element, list), Some(expiry.is_some()));
        let Some(Some(expires)) = expiry else { return listed };
        let event = element.slot.event;
        let unexpired = match (self.facts.events[event.0].time, self.facts.now) {
            (Some(time), _) => self.truth(Symbol::Unexpired(element, list), Some(time < expires)),
            (None, Some(now)) if now < expires => self.truth(Symbol::Unexpired(element, list), Some(true)),
            (None, _) => Prop::compare(self.time(event), Order::Less, Num::Constant(time::seconds(expires)))
                .noted(Note::Expires(element, list)),
        };
        Prop::all([listed, unexpired])
    }

    fn expiry(&self, slot: Slot, value: &Value, list: ListId) -> Option<Option<Timestamp>> {
        self.facts.expiry(slot.event, self.facts.field(slot.field), value, list)
    }

    pub(super) fn join(&self, left: Slot, relation: Relation, right: Slot, modality: Modality) -> Prop {
        if self.is_awaited(left, modality) || self.is_awaited(right, modality) {
            return modality.undetermined();
        }
        let is_symmetric = matches!(relation, Relation::Equal | Relation::Overlaps);
        let (left, right) = if is_symmetric && right < left { (right, left) } else { (left, right) };
        let (own, other) = (self.facts.values_at(left), self.facts.values_at(right));
        let is_stated = |number| own.items.iter().any(|text| states(text.as_str(), number));
        let known = match relation {
            Relation::States => self
                .facts
                .number(right.event, right.field)
                .ok()
                .map(is_stated)
                .filter(|found| *found || own.gap.is_none()),
            _ if right.field.holds_hosts(&self.facts.policy.0.fields) => {
                related(&own, relation, &other, mentions_host)
            }
            _ => related(&own, relation, &other, mentions),
        };
        self.truth(Symbol::Join(left, relation, right), known)
    }
}

/// `None` where the values that are known do not settle it.
fn related(
    left: &Values,
    relation: Relation,
    right: &Values,
    mentions: fn(&str, &Value) -> bool,
) -> Option<bool> {
    let is_in =
        |value: &Value, values: &Values| values.items.iter().any(|other| other.as_str() == value.as_str());
    let is_inside = |inner: &Values, outer: &Values| inner.items.iter().all(|value| is_in(value, outer));
    let overlaps = || left.items.iter().any(|value| is_in(value, right));
    let is_complete = left.gap.is_none() && right.gap.is_none();
    match relation {
        Relation::Within if left.gap.is_some_and(|gap| gap.is_unknown_destination()) => Some(false),
        Relation::Within if is_inside(left, right) => left.gap.is_none().then_some(true),
        Relation::Within => right.gap.is_none().then_some(false),
        _ if left.is_empty() || right.is_empty() => Some(false),
        Relation::Overlaps if overlaps() => Some(true),
        Relation::Overlaps => (is_complete || !left.could_share(right)).then_some(false),
        _ if !is_complete => None,
        Relation::Equal if is_inside(left, right) && is_inside(right, left) => Some(true),
        Relation::Equal => (!overlaps()).then_some(false),
        Relation::Mentions | Relation::States => {
            let is_mentioned = |value: &&Value| left.items.iter().any(|text| mentions(text.as_str(), value));
            let mentioned = right.items.iter().filter(is_mentioned).count();
            (mentioned == 0 || mentioned == right.items.len()).then_some(mentioned > 0)
        }
    }
}
