//! Encodes tests on the values of fields: lists, vouching and joins.

use std::rc::Rc;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::Encoder;
use crate::analysis::world::{Element, Gap, Items, Pairing, Place, Selected, Slot};
use crate::input::time;
use crate::lineage::mention::mentions;
use crate::policy::builtins::predicates::Quantifier;
use crate::policy::checked::{Field, Read, Relation, Test, Vouching};
use crate::smt::circuit::{Bit, Linear};
use crate::tools::Tool;
use crate::tools::value::{Type, Value};

impl Encoder<'_> {
    pub(super) fn place(&self, read: Read) -> Place {
        let field = self.vocabulary.selected(self.side, read.field).field;
        Place { side: self.side, slot: self.slot(read.subject), field }
    }

    pub(super) fn selected(&mut self, read: Read) -> Rc<Selected> {
        let (circuit, world, item) = (self.circuit, self.world, self.item_of(read));
        let (place, selection) = (self.place(read), self.vocabulary.selection(self.side, read.field));
        if let Some(known) = self.selected.get(&(place.slot, selection, item)) {
            return Rc::clone(known);
        }
        let (mut items, gap, has_globs): (Items, _, _) = match self.fields()[read.field.0] {
            Field::Except(field, list) => {
                let (inner, list) =
                    (self.selected(Read { field, ..read }), self.vocabulary.list(self.side, list));
                let kept = |(has, element): &(Bit, Element)| {
                    (circuit.and_then(*has, || !self.is_surely_listed(place.slot, *element, list)), *element)
                };
                // A gap of the other two kinds has no bound, so no list takes it away.
                let any =
                    circuit.all([inner.gap.any, !self.rest_is_within(&inner, &self.live(place.slot, list))]);
                (inner.items.iter().map(kept).collect(), Gap { any, ..inner.gap }, inner.has_globs)
            }
            // Whatever binds the item also asks whether the field has it.
            Field::Item(..) => (Items::from_iter(item.map(|element| (Bit::TRUE, element))), Gap::NONE, false),
            Field::Host(field) => {
                let inner = self.selected(Read { field, ..read });
                (
                    inner.items.iter().map(|(has, element)| (*has, self.host(*element))).collect(),
                    inner.gap,
                    false,
                )
            }
            Field::Author(field) => {
                let records = self.selected(Read { field, ..read });
                let authors = records.items.iter().flat_map(|(has, record)| {
                    let authors = world.authors(place.side, place.slot, *record).into_iter();
                    authors.map(|(is_author, author)| (circuit.all([*has, is_author]), author))
                });
                (authors.collect(), Gap::NONE, false)
            }
            _ => (world.items(place), world.gap(place), true),
        };
        items.retain(|(has, _)| *has != Bit::FALSE);
        let selected = Rc::new(Selected { place, selection, item, items, gap, has_globs });
        self.selected.insert((place.slot, selection, item), Rc::clone(&selected));
        selected
    }

    /// Whether there is a gap, and all in it must match one of the groups that count.
    fn rest_is_within(&self, field: &Selected, groups: &[(usize, Bit)]) -> Bit {
        let is_bounded = self.circuit.all([field.gap.any, field.has_globs.into()]);
        self.circuit.and_then(is_bounded, || self.world.rest_is_within(field.place, groups))
    }

    /// For a whole field, less any exceptions.
    pub(super) fn holds(&self, read: Read, element: Element) -> Bit {
        let (place, lists) = (self.place(read), self.vocabulary.selected(self.side, read.field).exceptions());
        self.circuit.and_then(self.world.holds(place, element), || {
            !self.circuit.any(lists.map(|list| self.is_surely_listed(place.slot, element, list)))
        })
    }

    /// By an entry that is known not to have expired.
    pub(super) fn is_surely_listed(&self, slot: Slot, element: Element, list: usize) -> Bit {
        let groups = self.live(slot, list).into_iter();
        self.circuit
            .any(groups.map(|(group, is_live)| self.circuit.all([self.matches(element, group), is_live])))
    }

    /// Each of the list's groups, and whether it is known not to have expired.
    fn live(&self, slot: Slot, list: usize) -> Vec<(usize, Bit)> {
        let is_live = |expires| {
            let (is_earlier, is_recorded) = self.is_earlier(slot, expires);
            self.circuit.choose(is_recorded, is_earlier, self.now.is_some_and(|now| now < expires).into())
        };
        self.vocabulary.lists[list]
            .iter()
            .map(|(group, expires)| (*group, expires.map_or(Bit::TRUE, is_live)))
            .collect()
    }

    /// With whether the event's time is recorded.
    fn is_earlier(&self, slot: Slot, than: Timestamp) -> (Bit, Bit) {
        let (own, is_recorded) = self.world.time(slot);
        (!self.circuit.at_most(&Linear::of(time::seconds(than)), &own), is_recorded)
    }

    fn matches(&self, element: Element, group: usize) -> Bit {
        match element {
            Element::Known(value) => self.vocabulary.matches(value, group).into(),
            _ => self.world.matches(element, group),
        }
    }

    fn listed(&self, slot: Slot, element: Element, list: usize) -> Bit {
        let circuit = self.circuit;
        let is_unexpired = |expires| {
            let (is_earlier, is_recorded) = self.is_earlier(slot, expires);
            circuit.any([
                is_earlier,
                circuit.all([!is_recorded, self.now.is_some_and(|now| now < expires).into()]),
            ])
        };
        circuit.any(self.vocabulary.lists[list].iter().map(|(group, expires)| {
            circuit.and_then(self.matches(element, *group), || expires.map_or(Bit::TRUE, is_unexpired))
        }))
    }

    pub(super) fn some(&self, field: &Selected, wanted: impl Fn(Element) -> Bit) -> Bit {
        self.circuit.any(field.items.iter().map(|(has, element)| self.circuit.all([*has, wanted(*element)])))
    }

    pub(super) fn has_items(&self, field: &Selected) -> Bit {
        self.some(field, |_| Bit::TRUE)
    }

    pub(super) fn has(&mut self, read: Read, choice: Bit) -> Bit {
        let (circuit, field) = (self.circuit, self.selected(read));
        let Place { side, slot, .. } = field.place;
        let mut is_unknown = circuit.all([field.gap.any, !field.gap.is_missing]);
        if *self.skeleton.field(field.place) == Field::Amount {
            is_unknown = !self.skeleton.has_spec(side, slot, |_| true);
        }
        let has_values = circuit.any([self.has_items(&field), circuit.all([is_unknown, choice])]);
        match self.skeleton.has_argument(field.place, |argument| argument.kind.is_numeric()) {
            Bit::FALSE => has_values,
            is_numeric => {
                let has = circuit.choose(
                    self.world.is_unrecorded(slot),
                    choice,
                    self.world.has_number(field.place),
                );
                circuit.choose(is_numeric, has, has_values)
            }
        }
    }

    pub(super) fn test(&mut self, read: Read, test: Test, choice: Bit) -> Bit {
        let (circuit, world, field) = (self.circuit, self.world, self.selected(read));
        let Place { side, slot, .. } = field.place;
        let list = match test {
            Test::Within(list) | Test::Overlaps(list) | Test::Matches(list) | Test::Mentions(list) => list,
            Test::Vouched => return self.rest_passes(&field, choice),
            Test::Satisfies(predicate) => {
                let satisfies = |element| world.satisfies(side, slot, element, predicate);
                return match predicate.definition().quantifier {
                    Quantifier::Every => !circuit.any([
                        self.some(&field, |element| !satisfies(element)),
                        circuit.all([field.gap.any, !choice]),
                    ]),
                    Quantifier::Some => {
                        circuit.any([self.some(&field, satisfies), circuit.all([field.gap.any, choice])])
                    }
                };
            }
        };
        let list = self.vocabulary.list(self.side, list);
        let (place, groups) = (field.place, self.vocabulary.groups_of(list));
        let any = || self.some(&field, |element| self.listed(place.slot, element, list));
        let all = || !self.some(&field, |element| !self.listed(place.slot, element, list));
        let has_doubt = || {
            let is_unmatched =
                |element| !circuit.any(groups.iter().map(|group| self.matches(element, *group)));
            let could_match = || {
                circuit.any(groups.iter().map(|group| match field.has_globs {
                    true => world.rest_could_match(place, *group),
                    false => Bit::TRUE,
                }))
            };
            circuit.any([
                circuit.and_then(field.gap.any, could_match),
                self.some(&field, |element| {
                    circuit.and_then(self.is_malformed(element), || is_unmatched(element))
                }),
            ])
        };
        match test {
            Test::Within(_) => {
                let lasting = self.vocabulary.lists[list].iter().filter(|(_, expires)| expires.is_none());
                let lasting: Vec<_> = lasting.map(|(group, _)| (*group, Bit::TRUE)).collect();
                let rest_is_within = self.rest_is_within(&field, &lasting);
                circuit.all([all(), circuit.any([rest_is_within, self.rest_passes(&field, choice)])])
            }
            Test::Overlaps(_) => circuit.any([any(), circuit.and_then(choice, has_doubt)]),
            Test::Matches(_) => {
                let known = if field.items.len() > 1 {
                    circuit.all([any(), circuit.any([all(), choice])])
                } else {
                    any()
                };
                circuit.choose(circuit.any([field.gap.any, has_doubt()]), choice, known)
            }
            _ => {
                let mentions =
                    |element| circuit.any(groups.iter().map(|group| self.mentions(element, *group)));
                circuit.any([self.some(&field, mentions), circuit.all([field.gap.any, choice])])
            }
        }
    }

    /// An unknown destination is within no list and never vouched.
    fn rest_passes(&self, field: &Selected, choice: Bit) -> Bit {
        self.circuit.any([!field.gap.any, self.circuit.all([!field.gap.is_unknown_destination, choice])])
    }

    fn is_malformed(&self, element: Element) -> Bit {
        match element {
            Element::Known(value) => matches!(*self.vocabulary.value(value), Value::Malformed(_)).into(),
            Element::Text(_) => Bit::FALSE,
            Element::Free(..) => self.world.is_malformed(element),
        }
    }

    fn mentions(&self, element: Element, group: usize) -> Bit {
        let Element::Known(text) = element else { return self.world.mentions(element, group) };
        let mut wanted =
            self.vocabulary.groups[group].iter().map(|own| Value::parse(Type::Any, own.source()));
        wanted.any(|wanted| mentions(self.vocabulary.value(text).as_str(), &wanted)).into()
    }

    /// Whether an earlier event vouches for the value, or the spec fixes it as the call's destination.
    pub(super) fn has_voucher(&self, slot: Slot, element: Element, least: Decimal) -> Bit {
        let is_given = self.world.is_given(self.side, slot, element, least);
        let (Element::Known(value), Slot::Call(_)) = (element, slot) else { return is_given };
        let value = self.vocabulary.value(value);
        let is_fixed = |tool: &Tool| tool.destination.iter().flatten().any(|own| *own == *value);
        self.circuit.any([is_given, self.skeleton.has_spec(self.side, slot, is_fixed)])
    }

    pub(super) fn vouched(&mut self, vouching: &Vouching, choice: Bit) -> Bit {
        let (circuit, side, field) = (self.circuit, self.side, self.selected(vouching.read));
        let slot = field.place.slot;
        let mut each = vec![self.rest_passes(&field, choice)];
        for (has, element) in field.items.iter().copied() {
            let mut ways = vec![!has, self.has_voucher(slot, element, vouching.least)];
            let lists = self.vocabulary.policy(side).vouched.iter();
            ways.extend(lists.map(|list| self.listed(slot, element, self.vocabulary.list(side, *list))));
            ways.extend(vouching.delegations.iter().map(|query| self.delegates(query, slot, element)));
            each.push(circuit.any(ways));
        }
        circuit.all(each)
    }

    pub(super) fn join(&mut self, left: Read, relation: Relation, right: Read, choice: Bit) -> Bit {
        let (circuit, world) = (self.circuit, self.world);
        let (own, other) = (self.selected(left), self.selected(right));
        let pair = |pairing| world.pairing(&own, pairing, &other);
        let has_any = |field: &Selected| circuit.any([self.has_items(field), field.gap.any]);
        let (both_have, has_gap) =
            (circuit.all([has_any(&own), has_any(&other)]), circuit.any([own.gap.any, other.gap.any]));
        let or_choice = |is_sure, is_possible| circuit.any([is_sure, circuit.all([is_possible, choice])]);
        match relation {
            Relation::States => {
                let found = or_choice(world.states(&own, other.place), own.gap.any);
                circuit.choose(world.number(other.place).1, choice, found)
            }
            Relation::Within => {
                let inside = !pair(Pairing::Exceeds);
                let answer =
                    or_choice(circuit.all([inside, !own.gap.any]), circuit.any([inside, other.gap.any]));
                circuit.all([!own.gap.is_unknown_destination, answer])
            }
            Relation::Overlaps => {
                let could_share = circuit.and_then(has_gap, || pair(Pairing::CouldShare));
                circuit.all([both_have, or_choice(pair(Pairing::Shares), could_share)])
            }
            Relation::Equal | Relation::Mentions => {
                let (some, all) = match relation {
                    Relation::Equal => {
                        let differ = circuit
                            .any([pair(Pairing::Exceeds), world.pairing(&other, Pairing::Exceeds, &own)]);
                        (pair(Pairing::Shares), !differ)
                    }
                    _ => (pair(Pairing::Mentions), !pair(Pairing::Omits)),
                };
                circuit.all([both_have, circuit.choose(has_gap, choice, or_choice(all, some))])
            }
        }
    }
}
