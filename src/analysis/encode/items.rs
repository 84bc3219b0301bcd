//! Encodes quantifiers over the values of a field or the records of a result, and questions about their provenance.

use std::rc::Rc;

use rust_decimal::Decimal;

use super::Encoder;
use crate::analysis::canonical::Canonical;
use crate::analysis::world::{Element, Grades};
use crate::policy::checked::{Comparison, Each, Field, Formula, Number, Order, Pick, Read};
use crate::policy::walk::Part;
use crate::smt::circuit::Bit;

impl Encoder<'_> {
    pub(super) fn item(&self, pick: Pick) -> Option<Element> {
        match pick {
            Pick::Bound(variable) => self.items[variable.0],
            Pick::Chosen => self.element,
        }
    }

    /// The one value or record that the field is worked out from, if any.
    pub(super) fn item_of(&self, read: Read) -> Option<Element> {
        self.item(read.field.picked(self.fields())?.1)
    }

    pub(super) fn host(&self, element: Element) -> Element {
        match element {
            Element::Known(value) => {
                Element::Known(self.vocabulary.value_id(&self.vocabulary.value(value).host()))
            }
            Element::Text(_) => element,
            Element::Free(slot, number) => Element::Free(slot, number | Element::HOST),
        }
    }

    /// `each` is what `formula` holds.
    pub(super) fn some_item(&mut self, formula: &Formula, each: &Each) -> Bit {
        let (circuit, field, bindings) = (self.circuit, self.selected(each.read), self.bindings(formula));
        let mut ways = vec![circuit.and_then(field.gap.any, || self.choice_for_rest(formula, &bindings))];
        for (has, element) in field.items.iter().copied().take_while(|_| circuit.spend().is_ok()) {
            self.items[each.variable.0] = Some(element);
            ways.push(circuit.all([has, self.formula(&each.body)]));
        }
        // A world keeps one value for each question about the field's own event. A question that reads another event
        // or item can take a different value for each, which is more than are kept.
        if bindings.0.len() + bindings.1.len() > 1 {
            let canonical = || Canonical::new(self.vocabulary, self.side).open(Part::Formula(formula)).into();
            let text = Rc::clone(self.texts.entry(formula).or_insert_with(canonical));
            let another = || self.world.holds_of_another(self.side, &text, self.key_of(&bindings));
            ways.push(circuit.and_then(self.has_items(&field), another));
        }
        circuit.any(ways)
    }

    /// Those of a record, or of the weakest among a field's values. A value that is not known came from nowhere.
    pub(super) fn grades(&mut self, read: Read) -> Grades {
        let (circuit, world, side, field) = (self.circuit, self.world, self.side, self.selected(read));
        let slot = field.place.slot;
        let key = (slot, field.selection, field.item);
        if let Some(known) = self.grades.get(&key) {
            return *known;
        }
        let of_item = |element| {
            if read.field.is_record(self.fields()) {
                return world.record_grades(side, slot, element);
            }
            let lists = self.vocabulary.policy(side).vouched.iter();
            let is_listed =
                lists.map(|list| self.is_surely_listed(slot, element, self.vocabulary.list(side, *list)));
            let is_vouched =
                circuit.any(is_listed.chain([self.has_voucher(slot, element, Decimal::new(5, 1))]));
            world.grades(side, slot, element).map(|grade| circuit.any([grade, is_vouched]))
        };
        let each = Vec::from_iter(field.items.iter().map(|(has, element)| (*has, of_item(*element))));
        *self.grades.entry(key).or_insert(std::array::from_fn(|rank| {
            let known = each.iter().map(|(has, grades)| circuit.any([!*has, grades[rank]]));
            if rank == 0 { Bit::TRUE } else { circuit.all(known.chain([!field.gap.any])) }
        }))
    }

    /// The two comparisons that are made of every value, which would keep the solver's arithmetic busy: that of an
    /// origin with a grade, and the one that `has` is written out as for an item.
    pub(super) fn compare_without_arithmetic(&mut self, comparison: &Comparison) -> Option<Bit> {
        let Comparison { left, order, right, .. } = comparison;
        let holds = |left: Decimal, right: Decimal| match order {
            Order::Less => left < right,
            Order::AtMost => left <= right,
            Order::Equal => left == right,
        };
        let (read, holds_at): (_, &dyn Fn(usize) -> bool) = match (left, right) {
            (Number::Origin(read), Number::Constant(grade)) => (read, &|rank| holds(rank.into(), *grade)),
            (Number::Constant(grade), Number::Origin(read)) => (read, &|rank| holds(*grade, rank.into())),
            (Number::Constant(least), Number::Size(read))
                if (*least, *order) == (Decimal::ONE, Order::AtMost) && self.item_of(*read).is_some() =>
            {
                if let Field::Item(field, _) = self.fields()[read.field.0] {
                    return Some(self.holds(Read { field, ..*read }, self.item_of(*read)?));
                }
                let derived = self.selected(*read);
                return Some(self.has_items(&derived));
            }
            _ => return None,
        };
        // The ranks for which it holds are next to each other.
        let grades = self.grades(*read);
        let Some(first) = (0..grades.len()).find(|rank| holds_at(*rank)) else { return Some(Bit::FALSE) };
        let beyond = (first..grades.len()).find(|rank| !holds_at(*rank));
        Some(self.circuit.all([grades[first], beyond.map_or(Bit::TRUE, |rank| !grades[rank])]))
    }
}
