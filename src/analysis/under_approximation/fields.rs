//! Encodes the fields of an example's events, from the pieces chosen for each.

use std::collections::{BTreeMap, BTreeSet};

use super::UnderApproximation;
use super::pieces::{Form, Piece};
use super::pool::Carriers;
use crate::analysis::vocabulary::Side;
use crate::analysis::world::{Element, Events, Fields, Gap, Items, Pairing, Place, Selected, Slot};
use crate::lineage::mention::mentions;
use crate::policy::checked::Field;
use crate::smt::circuit::{Bit, Linear};
use crate::tools::Role;
use crate::tools::value::{Gap as Reason, Type, Value, Values};
use crate::trace::{Speaker, Status};

impl UnderApproximation<'_> {
    fn carriers(&self, place: Place) -> Option<&Carriers> {
        let all = if let Slot::Call(_) = place.slot { &self.pool.in_calls } else { &self.pool.in_replies };
        all.get(&(place.side, place.field))
    }

    fn has_carrier(&self, slot: Slot, carrier: usize) -> Bit {
        match slot {
            Slot::Call(call) => self.pieces[call][carrier],
            _ => self.circuit.and_then(self.skeleton.speaks(slot, Some(Speaker::Agent)), || {
                self.has_fragment(slot, carrier)
            }),
        }
    }

    fn has_gap(&self, place: Place, wanted: impl Fn(&Values) -> bool) -> Bit {
        let gaps = self.carriers(place).into_iter().flat_map(|own| &own.gaps).filter(|(_, own)| wanted(own));
        self.circuit.any(gaps.map(|(carrier, values)| {
            let is_made_up = self
                .circuit
                .and_then((values.gap == Some(Reason::Missing)).into(), || self.is_made_up(place, *carrier));
            self.circuit.all([self.has_carrier(place.slot, *carrier), !is_made_up])
        }))
    }

    /// Whether the piece leaves out a destination, and the call has another instead.
    fn is_made_up(&self, place: Place, piece: usize) -> Bit {
        let is_destination = |piece: &Piece| {
            let spec = self.pool.vocabulary.tools[piece.tool].specs[place.side];
            let key = piece.form.argument().map(|own| &self.pool.arguments[piece.tool][own].0.key);
            spec.is_some_and(|spec| spec.with_role(Role::Destination).any(|own| Some(&own.key) == key))
        };
        let omitted = &self.pool.pieces[piece];
        self.circuit.and_then(is_destination(omitted).into(), || {
            self.has_piece(place.slot, |own| {
                own.tool == omitted.tool && matches!(own.form, Form::Value(..)) && is_destination(own)
            })
        })
    }

    fn result_items(&self, place: Place, call: usize, name: &str) -> Items {
        let (circuit, vocabulary, result) = (self.circuit, self.pool.vocabulary, Slot::Result(call));
        let readings = self.pool.locations.iter().flatten().map(|location| &location.readings[place.side]);
        let mut kinds: Vec<Type> =
            readings.flat_map(|own| &own.names).filter(|(own, _)| own == name).map(|own| own.1).collect();
        kinds.sort_by_key(|kind| *kind as usize);
        kinds.dedup();
        let mut items = Items::new();
        for kind in kinds {
            let is_named = |reading: &super::locations::Reading| {
                reading.names.iter().any(|own| own.0 == name && own.1 == kind)
            };
            for (fragment, text) in self.pool.fragments.iter().enumerate() {
                let is_put = self.in_locations(place.side, result, is_named, |location| {
                    self.put(result, location, fragment)
                });
                let has = circuit.all([is_put, !self.has_failed(call)]);
                let values = Values::read(kind, &text.as_str().into()).items;
                items.extend(values.iter().map(|value| (has, Element::Known(vocabulary.value_id(value)))));
            }
        }
        if self.numeric_fields().any(|field| field == place.field) {
            let some_number = Element::Known(vocabulary.value_id(&Value::Text("0".to_owned())));
            items.push((!self.result_number(place, call).1, some_number));
        }
        items
    }

    /// Each value that the field can have as a whole, by its text.
    fn spellings(&self, field: &Selected) -> BTreeMap<String, Bit> {
        let mut ways = BTreeMap::<String, Vec<Bit>>::new();
        for (has, value) in field.items.iter().flat_map(|(has, element)| self.wholes(*has, *element)) {
            ways.entry(self.pool.vocabulary.value(value).as_str().to_owned()).or_default().push(has);
        }
        ways.into_iter().map(|(text, ways)| (text, self.circuit.any(ways))).collect()
    }

    /// The known values that an element can be. A text is one if it is a single fragment.
    fn wholes(&self, has: Bit, element: Element) -> Vec<(Bit, usize)> {
        let Element::Text(slot) = element else {
            return if let Element::Known(value) = element { vec![(has, value)] } else { Vec::new() };
        };
        let whole = |(fragment, text): (usize, &String)| {
            let is_alone = self.circuit.all([has, self.has_at(slot, fragment, (true, true))]);
            (is_alone, self.pool.vocabulary.value_id(&Value::Text(text.clone())))
        };
        self.pool.fragments.iter().enumerate().map(whole).collect()
    }

    fn gives(&self, field: &Selected, value: usize) -> Bit {
        let event = self.skeleton.key_with(field.place.slot.key(), field.item);
        let name = ("gives", [field.place.side, event, field.selection, value]);
        let gives = |element| match element {
            Element::Text(slot) => self.has_any(slot, &self.pool.mentioning(value)),
            Element::Known(text) => self.pool.is_mentioned(text, value).into(),
            Element::Free(..) => Bit::FALSE,
        };
        self.bits.get(name, || {
            self.circuit.any(field.items.iter().map(|(has, own)| self.circuit.all([*has, gives(*own)])))
        })
    }
}

impl Fields for UnderApproximation<'_> {
    fn items(&self, place: Place) -> Items {
        self.items.get(place, || match (self.skeleton.items(place), self.skeleton.field(place), place.slot) {
            (Some(items), ..) => items,
            (_, Field::ResultPart(name), Slot::Call(call)) => self.result_items(place, call, name),
            (_, Field::Records, Slot::Result(call)) => {
                vec![(self.has_record(call), Element::Text(place.slot))]
            }
            _ => {
                let has = |carriers: &[usize]| {
                    self.circuit.any(carriers.iter().map(|own| self.has_carrier(place.slot, *own)))
                };
                let values = self.carriers(place).into_iter().flat_map(|own| &own.values);
                values.map(|(value, carriers)| (has(carriers), Element::Known(*value))).collect()
            }
        })
    }

    fn holds(&self, place: Place, element: Element) -> Bit {
        self.circuit.any(self.items(place).into_iter().filter(|(_, own)| *own == element).map(|(has, _)| has))
    }

    fn gap(&self, place: Place) -> Gap {
        match place.slot {
            Slot::Call(call) if self.skeleton.field(place).is_late() => {
                Gap::plain(self.skeleton.status(call, Status::Held))
            }
            Slot::Call(_) => {
                let is_unknown_destination =
                    self.has_gap(place, |own| own.gap.is_some_and(Reason::is_unknown_destination));
                let is_missing = self.has_gap(place, |own| own.gap == Some(Reason::Missing));
                let is_missing = self.circuit.all([is_missing, !is_unknown_destination]);
                Gap { any: self.has_gap(place, |_| true), is_unknown_destination, is_missing }
            }
            _ => Gap::NONE,
        }
    }

    fn rest_could_match(&self, place: Place, group: usize) -> Bit {
        let patterns = &self.pool.vocabulary.groups[group];
        let could_match = self.has_gap(place, |own| own.rest_could_match(patterns, None));
        self.circuit.any([self.skeleton.field(place).is_late().into(), could_match])
    }

    fn rest_is_within(&self, place: Place, groups: &[(usize, Bit)]) -> Bit {
        let lasting = groups.iter().filter(|(_, counts)| *counts == Bit::TRUE);
        let patterns: Vec<_> =
            lasting.flat_map(|(group, _)| &self.pool.vocabulary.groups[*group]).copied().collect();
        !self.circuit.any([
            self.skeleton.field(place).is_late().into(),
            self.has_gap(place, |own| !own.rest_is_within(&patterns, None)),
        ])
    }

    fn size(&self, field: &Selected) -> Linear {
        match field.items[..] {
            [(has, _)] => self.circuit.count([has]),
            _ => self.circuit.count(self.spellings(field).into_values()),
        }
    }

    fn pairing(&self, left: &Selected, pairing: Pairing, right: &Selected) -> Bit {
        let circuit = self.circuit;
        if let (
            Pairing::Shares | Pairing::Exceeds,
            [(Bit::TRUE, Element::Known(own))],
            [(Bit::TRUE, Element::Known(other))],
        ) = (pairing, &left.items[..], &right.items[..])
        {
            // A rule may compare each value of a field with each other, so this case has to be quick.
            let [own, other] = [own, other].map(|value| self.pool.vocabulary.value(*value));
            return ((own.as_str() == other.as_str()) == (pairing == Pairing::Shares)).into();
        }
        match pairing {
            Pairing::CouldShare => Bit::TRUE,
            Pairing::Shares | Pairing::Exceeds => {
                let (own, other) = (self.spellings(left), self.spellings(right));
                let is_in = |text| other.get(text).copied().unwrap_or(Bit::FALSE);
                let is_shares = pairing == Pairing::Shares;
                let found = own.iter().map(|(text, has)| {
                    circuit.all([*has, if is_shares { is_in(text) } else { !is_in(text) }])
                });
                // A text of several fragments is taken to be like no other.
                let has_any = circuit.any(left.items.iter().map(|(has, _)| *has));
                let is_unique =
                    circuit.all([(!is_shares).into(), has_any, !circuit.any(own.values().copied())]);
                circuit.any(found.chain([is_unique]))
            }
            Pairing::Mentions | Pairing::Omits => circuit.any(right.items.iter().map(|(has, element)| {
                let wholes = self.wholes(Bit::TRUE, *element).into_iter();
                let is_given =
                    circuit.any(wholes.map(|(is, value)| circuit.all([is, self.gives(left, value)])));
                circuit.all([*has, if pairing == Pairing::Mentions { is_given } else { !is_given }])
            })),
        }
    }

    fn states(&self, text: &Selected, number: Place) -> Bit {
        let name = ("states", [text.place.slot.key(), text.place.field, number.slot.key(), number.field]);
        let is_stated = self.bits.get(name, || {
            let is_stated = self.choice(name);
            self.stated.borrow_mut().push((is_stated, text.place, self.number(number).0));
            is_stated
        });
        self.circuit.all([is_stated, self.circuit.any(text.items.iter().map(|(has, _)| *has))])
    }

    fn holds_of_another(&self, _: Side, _: &str, _: usize) -> Bit {
        Bit::FALSE
    }

    fn matches(&self, element: Element, group: usize) -> Bit {
        let (Element::Text(slot), vocabulary) = (element, self.pool.vocabulary) else { return Bit::FALSE };
        self.bits.get(("matches", [slot.key(), group, 0, 0]), || {
            let matches =
                |text: &str| vocabulary.matches(vocabulary.value_id(&Value::Text(text.to_owned())), group);
            self.text_passes(slot, format!("matches {group}"), &matches)
        })
    }

    fn mentions(&self, element: Element, group: usize) -> Bit {
        let Element::Text(slot) = element else { return Bit::FALSE };
        let entries: BTreeSet<_> =
            self.pool.vocabulary.groups[group].iter().map(|own| own.source()).collect();
        let passes = |text: &str| entries.iter().any(|entry| mentions(text, &Value::parse(Type::Any, entry)));
        self.text_passes(slot, format!("mentions {group}"), &passes)
    }

    fn is_malformed(&self, _: Element) -> Bit {
        Bit::FALSE
    }
}
