//! The axioms of provenance: grades of origin, value predicates and the authors of records.

use super::OverApproximation;
use crate::analysis::specs::Aspect;
use crate::analysis::vocabulary::Side;
use crate::analysis::world::{Element, Grades, Items, Provenance, Slot};
use crate::policy::builtins::predicates::ValuePredicate;
use crate::policy::origin::Origin;
use crate::smt::circuit::{Bit, Name};

impl OverApproximation<'_> {
    /// A fact that a change to the spec of any call in the trace may turn either way.
    pub(super) fn provenance_fact(&self, side: Side, name: Name) -> Bit {
        self.fact(side, name, || self.loosely(&[Aspect::Unknown, Aspect::Result]))
    }

    /// Any grade short of the user's own, which only vouching gives.
    fn any_grade(&self, side: Side, name: &'static str, slot: Slot, element: Element) -> Grades {
        let mut reached = Bit::TRUE;
        std::array::from_fn(|rank| {
            let is_higher = match rank {
                0 => Bit::TRUE,
                _ if rank == Origin::User as usize => Bit::FALSE,
                _ => self.provenance_fact(side, (name, [slot.key(), element.key(), rank, 0])),
            };
            reached = self.circuit.all([reached, is_higher]);
            reached
        })
    }
}

impl Provenance for OverApproximation<'_> {
    fn grades(&self, side: Side, slot: Slot, value: Element) -> Grades {
        self.any_grade(side, "origin", slot, value)
    }

    fn satisfies(&self, side: Side, slot: Slot, value: Element, predicate: ValuePredicate) -> Bit {
        self.provenance_fact(side, (predicate.definition().name, [slot.key(), value.key(), 0, 0]))
    }

    fn record_grades(&self, side: Side, result: Slot, record: Element) -> Grades {
        self.any_grade(side, "origin of record", result, record)
    }

    fn authors(&self, side: Side, result: Slot, record: Element) -> Items {
        let Element::Free(slot, number) = record else { return Items::new() };
        let has_author = self.provenance_fact(side, ("has author", [result.key(), record.key(), 0, 0]));
        // Under another spec the same record may have another author.
        let differs = self.loosely(&[Aspect::Result]).gains;
        let differs = self.circuit.all([(self.view(side) == 1).into(), differs]);
        let author = |is_so, tag| (self.circuit.all([has_author, is_so]), Element::Free(slot, number | tag));
        vec![author(!differs, Element::AUTHOR), author(differs, Element::AUTHOR << 1)]
    }
}
