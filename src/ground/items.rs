//! Grounds quantifiers over the values of a field or the records of a result, and questions about their provenance.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Grounded, Grounder, Modality};
use crate::facts::slot::{Element, Slot};
use crate::policy::checked::{Each, Formula, Pick, Read};
use crate::policy::walk::Part;
use crate::smt::symbol::Symbol;
use crate::smt::term::{Domain, Junction, Num, Prop};

impl Grounder<'_> {
    pub(super) fn slot(&self, read: Read) -> Slot {
        let event = self.event(read.subject);
        let item = read.field.picked(&self.facts.policy.0.fields).and_then(|(among, pick)| match pick {
            Pick::Bound(variable) => Some(self.bindings.get(variable)),
            Pick::Chosen => self.chosen(Slot::of(event, among)),
        });
        Slot { event, field: read.field, item }
    }

    /// The place in a field of the value that is being vouched for.
    fn chosen(&self, among: Slot) -> Option<usize> {
        let Element { slot, index } = self.element?;
        if slot == among {
            return Some(index);
        }
        let values = self.facts.values_at(slot);
        let wanted = values.items.get(index)?;
        self.facts.values_at(among).items.iter().position(|value| value == wanted)
    }

    /// `each` is what `formula` holds.
    pub(super) fn some(&mut self, formula: &Formula, each: &Each, modality: Modality) -> Grounded<Prop> {
        let slot = self.slot(each.read);
        if self.is_awaited(slot, modality) {
            return Ok(modality.undetermined());
        }
        let (count, has_more) = self.facts.item_count(slot);
        let mut any = Junction::any();
        for item in 0..count {
            self.bindings.set(each.variable, item);
            if any.push(self.formula(&each.body, modality)?) {
                return Ok(any.finish());
            }
        }
        if has_more {
            any.push(self.truth(Symbol::Rest(slot, each.variable, self.bindings(formula)), None));
        }
        Ok(any.finish())
    }

    /// A hash of the events and items that the formula reads. An unknown is named by it, so that a question gets one
    /// answer however often, and by whichever engine, it is asked.
    fn bindings(&self, formula: &Formula) -> u64 {
        let (part, mut hasher) = (Part::Formula(formula), DefaultHasher::new());
        part.free_variables().iter().for_each(|variable| self.bound(*variable).hash(&mut hasher));
        for pick in part.free_picks(&self.facts.policy.0.fields) {
            match pick {
                Pick::Bound(variable) => self.bindings.get(variable).hash(&mut hasher),
                Pick::Chosen => self.element.hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    pub(super) fn origin(&self, read: Read) -> Num {
        let slot = self.slot(read);
        let origin = self.facts.origin_at(slot).0;
        self.quantity(Symbol::Origin(slot), Some((origin as u8).into()), Domain::Real)
    }
}
