//! Single values and records: ranging over them, and asking where they came from.

use super::{Grounded, Grounder, Outlook};
use crate::policy::checked::{Each, Pick, Read};
use crate::smt::symbol::{Element, Slot, Symbol};
use crate::smt::term::{Domain, Junction, Num, Prop};

impl Grounder<'_> {
    pub(super) fn slot(&self, read: Read) -> Slot {
        let event = self.event(read.subject);
        let item = read.field.picked(&self.facts.policy.0.fields).and_then(|(among, pick)| match pick {
            Pick::Bound(variable) => Some(self.items[variable.0]),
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

    pub(super) fn some(&mut self, each: &Each, outlook: Outlook) -> Grounded<Prop> {
        let slot = self.slot(each.read);
        if self.is_awaited(slot, outlook) {
            return Ok(outlook.undetermined());
        }
        let (count, has_more) = self.facts.item_count(slot);
        let mut any = Junction::any();
        for item in 0..count {
            self.items[each.variable.0] = item;
            if any.push(self.formula(&each.body, outlook)?) {
                return Ok(any.finish());
            }
        }
        if has_more {
            self.doubts += 1;
            any.push(self.truth(Symbol::Rest(slot, each.variable, self.doubts), None));
        }
        Ok(any.finish())
    }

    pub(super) fn origin(&self, read: Read) -> Num {
        let slot = self.slot(read);
        let origin = self.facts.origin_at(slot).0;
        self.quantity(Symbol::Origin(slot), Some((origin as u8).into()), Domain::Real)
    }
}
