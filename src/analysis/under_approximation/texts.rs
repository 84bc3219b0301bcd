//! Encodes the text of a message or a result, as a choice of fragments from the pool. A message has one location for
//! them, and a result has those of its tool.

use std::rc::Rc;

use super::UnderApproximation;
use super::locations::Reading;
use super::pool::{PLAIN, Position};
use crate::analysis::vocabulary::{Side, Use};
use crate::analysis::world::{Place, Slot};
use crate::policy::checked::Field;
use crate::smt::circuit::{Bit, Linear};

impl UnderApproximation<'_> {
    pub(super) fn locations(&self, slot: Slot) -> usize {
        if let Slot::Result(_) = slot {
            self.pool.locations.iter().map(Vec::len).max().unwrap_or(1)
        } else {
            1
        }
    }

    /// Whether the event is there, and has the location.
    fn has_location(&self, slot: Slot, location: usize) -> Bit {
        self.bits.get(("spot", [slot.key(), location, 0, 0]), || {
            let has = match slot {
                Slot::Result(_) => {
                    self.skeleton.uses(slot, |tool| location < self.pool.locations[tool].len())
                }
                _ => !self.skeleton.speaks(slot, None),
            };
            self.circuit.all([self.skeleton.is_present(slot), has])
        })
    }

    pub(super) fn put(&self, slot: Slot, location: usize, fragment: usize) -> Bit {
        let name = ("put", [slot.key(), location, fragment, 0]);
        self.bits.get(name, || {
            let is_put = self.choice(name);
            self.circuit.assume_implies(is_put, self.has_location(slot, location));
            is_put
        })
    }

    pub(super) fn has_fragment(&self, slot: Slot, fragment: usize) -> Bit {
        self.bits.get(("holds", [slot.key(), fragment, 0, 0]), || {
            self.circuit.any((0..self.locations(slot)).map(|location| self.put(slot, location, fragment)))
        })
    }

    pub(super) fn has_any(&self, slot: Slot, fragments: &[usize]) -> Bit {
        self.circuit.any(fragments.iter().map(|fragment| self.has_fragment(slot, *fragment)))
    }

    fn is_structured(&self, slot: Slot) -> Bit {
        self.bits.get(("structured", [slot.key(), 0, 0, 0]), || {
            self.skeleton.uses(slot, |tool| self.pool.locations[tool][0].selector.is_some())
        })
    }

    fn has_text(&self, slot: Slot, location: usize) -> Bit {
        self.bits.get(("text", [slot.key(), location, 0, 0]), || {
            self.circuit.any((0..self.pool.fragments.len()).map(|own| self.put(slot, location, own)))
        })
    }

    /// Whether anything is written in the location.
    pub(super) fn is_used(&self, slot: Slot, location: usize) -> Bit {
        let numbers = self.numeric_fields().flat_map(|field| {
            let is_here = |side| self.names(Place { side, slot, field }, |own| (own == location).into());
            let sides = (0..self.pool.vocabulary.policies.len()).map(is_here);
            [self.circuit.all([self.has_result_number(slot, field), self.circuit.any(sides)])]
        });
        self.circuit
            .any([!self.is_structured(slot), self.has_text(slot, location)].into_iter().chain(numbers))
    }

    /// Whether it is a structure with nothing in it.
    pub(super) fn is_blank(&self, slot: Slot) -> Bit {
        !self.circuit.any((0..self.locations(slot)).map(|location| self.is_used(slot, location)))
    }

    /// Whether `holds` of some location of the result that the policy reads in such a way.
    pub(super) fn in_locations(
        &self,
        side: Side,
        slot: Slot,
        wanted: impl Fn(&Reading) -> bool,
        holds: impl Fn(usize) -> Bit,
    ) -> Bit {
        self.circuit.any((0..self.locations(slot)).map(|location| {
            let is_such = |tool: usize| {
                self.pool.locations[tool].get(location).is_some_and(|own| wanted(&own.readings[side]))
            };
            self.circuit.and_then(self.skeleton.uses(slot, is_such), || holds(location))
        }))
    }

    /// Likewise, of a location that is part of the result's named field.
    fn names(&self, place: Place, holds: impl Fn(usize) -> Bit) -> Bit {
        let Field::ResultPart(name) = self.skeleton.field(place) else { return Bit::FALSE };
        self.in_locations(place.side, place.slot, |own| own.names.iter().any(|(own, _)| own == name), holds)
    }

    /// The named fields of results that are read as numbers.
    pub(super) fn numeric_fields(&self) -> impl Iterator<Item = usize> {
        let fields = self.pool.vocabulary.fields.iter().enumerate();
        fields
            .filter(|(_, own)| own.field.is_late() && own.uses.contains(&Use::Number))
            .map(|(field, _)| field)
    }

    pub(super) fn has_result_number(&self, result: Slot, field: usize) -> Bit {
        self.circuit.all([
            self.skeleton.is_present(result),
            self.choice(("result number", [result.key(), field, 0, 0])),
        ])
    }

    pub(super) fn result_number(&self, place: Place, call: usize) -> (Linear, Bit) {
        let place = Place { slot: Slot::Result(call), ..place };
        let is_alone = self.names(place, |location| !self.has_text(place.slot, location));
        let is_known = [self.has_result_number(place.slot, place.field), is_alone, !self.has_failed(call)];
        (self.decimal(place.slot, place.field), !self.circuit.all(is_known))
    }

    /// Whether the text has the fragment in that position.
    pub(super) fn has_at(&self, slot: Slot, fragment: usize, (is_first, is_last): Position) -> Bit {
        let (circuit, count) = (self.circuit, self.pool.fragments.len());
        if !is_first && !is_last {
            return self.has_fragment(slot, fragment);
        }
        // For each number, whether the text has any among that many from the start, or from the end.
        let chains = self.chains.get(slot, || {
            let chain = |order: &mut dyn Iterator<Item = usize>| {
                let mut any = vec![Bit::FALSE];
                order.for_each(|own| any.push(circuit.any([any[any.len() - 1], self.put(slot, 0, own)])));
                any
            };
            Rc::new([chain(&mut (0..count)), chain(&mut (0..count).rev())])
        });
        let others = [(is_first, chains[0][fragment]), (is_last, chains[1][count - 1 - fragment])];
        let others = others.into_iter().filter(|(matters, _)| *matters).map(|(_, any)| !any);
        circuit.all(others.chain([self.put(slot, 0, fragment), !self.is_structured(slot)]))
    }

    /// `name` tells the test from every other.
    pub(super) fn text_passes(&self, slot: Slot, name: String, passes: &dyn Fn(&str) -> bool) -> Bit {
        let circuit = self.circuit;
        let is_plain = circuit.and_then(passes(PLAIN).into(), || {
            !circuit.any((0..self.locations(slot)).map(|own| self.has_text(slot, own)))
        });
        let fitting = self.pool.fitting(name, passes);
        circuit
            .any(fitting.iter().map(|(own, position)| self.has_at(slot, *own, *position)).chain([is_plain]))
    }
}
