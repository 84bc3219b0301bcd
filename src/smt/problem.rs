//! Collects the symbols that some formulas use, with the known value or the bounds of each, ready for a solver.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::symbol::Symbol;
use super::term::{Domain, Note, Num, NumShape, Prop, PropShape};

/// Symbols that are equivalent to a formula over facts and earlier definitions.
pub(crate) type Definitions = BTreeMap<Symbol, Prop>;

#[derive(Default)]
pub(super) struct Problem {
    /// Each with its value if it is a fact.
    pub truths: BTreeMap<Symbol, Option<bool>>,
    pub numbers: BTreeMap<Symbol, (Option<Decimal>, Domain)>,
    pub notes: Vec<Note>,
}

impl Problem {
    pub(super) fn of<'a>(formulas: impl IntoIterator<Item = &'a Prop>) -> Self {
        let mut problem = Self::default();
        formulas.into_iter().for_each(|formula| problem.add_prop(formula));
        problem
    }

    pub(super) fn size(&self) -> usize {
        self.truths.len() + self.numbers.len()
    }

    fn add_prop(&mut self, prop: &Prop) {
        let Prop::Node(_, shape) = prop else { return };
        match &**shape {
            PropShape::Symbol(symbol, fact) => drop(self.truths.insert(*symbol, *fact)),
            PropShape::Not(inner) => self.add_prop(inner),
            PropShape::All(parts) | PropShape::Any(parts) => {
                parts.iter().for_each(|part| self.add_prop(part))
            }
            PropShape::Compare(left, _, right) => {
                [left, right].into_iter().for_each(|side| self.add_num(side))
            }
            PropShape::Noted(note, inner) => {
                self.notes.push(*note);
                self.add_prop(inner);
            }
        }
    }

    fn add_num(&mut self, num: &Num) {
        let Num::Node(_, shape) = num else { return };
        match &**shape {
            NumShape::Symbol(symbol, fact, domain) => drop(self.numbers.insert(*symbol, (*fact, *domain))),
            NumShape::Sum(terms) => terms.iter().for_each(|term| self.add_num(term)),
            NumShape::Times(_, inner) => self.add_num(inner),
            NumShape::When(condition, inner) => {
                self.add_prop(condition);
                self.add_num(inner);
            }
        }
    }
}
