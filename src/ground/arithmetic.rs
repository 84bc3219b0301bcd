//! Grounds comparisons, counts and sums.
//!
//! While a trace can still grow, a number is known only within bounds: `Surely` asks for the
//! least that it can end at, `Possibly` for the most, and `None` means that there is no bound.

use rust_decimal::Decimal;

use super::{Grounded, Grounder, Modality, Mode, Next};
use crate::policy::checked::{Comparison, Number, Order, Sum};
use crate::smt::symbol::Symbol;
use crate::smt::term::{Domain, Note, Num, Prop};

impl Grounder<'_> {
    pub(super) fn compare(&mut self, comparison: &Comparison, modality: Modality) -> Grounded<Prop> {
        if comparison.order == Order::Equal && modality != Modality::Final {
            let both_ways = [
                self.ordered(comparison, [0, 1], Order::AtMost, modality)?,
                self.ordered(comparison, [1, 0], Order::AtMost, modality)?,
            ];
            return Ok(Prop::all(both_ways));
        }
        self.ordered(comparison, [0, 1], comparison.order, modality)
    }

    /// `sides` says which side of the comparison is to be the lesser, and which the greater.
    fn ordered(
        &mut self,
        comparison: &Comparison,
        sides: [usize; 2],
        order: Order,
        modality: Modality,
    ) -> Grounded<Prop> {
        let numbers = sides.map(|side| [&comparison.left, &comparison.right][side]);
        let Some(lesser) = self.number(numbers[0], modality.flipped())? else {
            return Ok(modality.undetermined());
        };
        let Some(greater) = self.number(numbers[1], modality)? else { return Ok(modality.undetermined()) };
        let values = [lesser.known(), greater.known()];
        // A total that is far from its limit needs no solver, whatever the order of the calls in a turn.
        if let (Mode::Fold(_), Some([least, most]), Some([floor, ceiling])) =
            (self.mode, lesser.bounds(), greater.bounds())
        {
            if least > ceiling {
                return Ok(Prop::Constant(false));
            } else if (most < floor && order != Order::Equal) || (most == floor && order == Order::AtMost) {
                return Ok(Prop::Constant(true));
            }
        }
        let mut prop = Prop::compare(lesser, order, greater);
        if matches!(self.mode, Mode::Slice) {
            for ((side, number), value) in sides.into_iter().zip(numbers).zip(values) {
                if let (Some(value), false) =
                    (value, matches!(number, Number::Constant(_) | Number::Field(_) | Number::Origin(_)))
                {
                    prop = prop.noted(Note::Value(comparison.spans[side], value));
                }
            }
        }
        Ok(prop)
    }

    pub(super) fn number(&mut self, number: &Number, modality: Modality) -> Grounded<Option<Num>> {
        self.spend()?;
        Ok(match number {
            Number::Constant(value) => Some(Num::Constant(*value)),
            Number::Field(read) => {
                let slot = self.slot(*read);
                let domain = if self.facts.is_money(slot.event, slot.field) {
                    Domain::NotNegative
                } else {
                    Domain::Real
                };
                (!self.is_awaited(slot, modality)).then(|| {
                    self.quantity(
                        Symbol::Number(slot),
                        self.facts.number(slot.event, slot.field).ok(),
                        domain,
                    )
                })
            }
            Number::Size(read) => {
                let slot = self.slot(*read);
                let (known, gap) = self.facts.size(slot);
                let known = self.quantity(Symbol::Size(slot), Some(known.into()), Domain::Real);
                let more = gap.map(|_| self.quantity(Symbol::More(slot), None, Domain::NotNegative));
                (!self.is_awaited(slot, modality)).then(|| Num::sum(std::iter::once(known).chain(more)))
            }
            Number::Origin(read) => Some(self.origin(*read)),
            Number::Confidence(source, sink, route) => {
                Some(self.confidence(self.event(*source), self.event(*sink), *route)?)
            }
            Number::Plus(left, right) => self
                .number(left, modality)?
                .zip(self.number(right, modality)?)
                .map(|(left, right)| Num::sum([left, right])),
            Number::Times(factor, inner) => {
                let modality = if *factor < Decimal::ZERO { modality.flipped() } else { modality };
                self.number(inner, modality)?.map(|inner| inner.times(*factor))
            }
            Number::Sum(sum) => self.sum(sum, modality)?,
        })
    }

    fn sum(&mut self, sum: &Sum, modality: Modality) -> Grounded<Option<Num>> {
        self.searches += 1;
        let is_unbounded = match modality {
            Modality::Final => false,
            Modality::Surely => !sum.only_grows,
            Modality::Possibly => !sum.only_grows || !self.is_closed(&sum.over),
        };
        if is_unbounded {
            return Ok(None);
        }
        let mut terms = Vec::new();
        let mut add = |grounder: &mut Self, condition: Prop| {
            if condition.known() != Some(false) {
                let Some(term) = grounder.number(&sum.term, modality)? else { return Ok(Next::Stop) };
                terms.push(term.when(condition));
            }
            Ok(Next::More)
        };
        let Some((total, single)) = self.tallied(sum, modality)? else {
            let is_stopped = self.search(&sum.over, modality, &mut add)?;
            return Ok((!is_stopped).then(|| Num::sum(terms)));
        };
        for event in single {
            let condition = self.answer(&sum.over, &[event], modality)?;
            if add(self, condition)? == Next::Stop {
                return Ok(None);
            }
        }
        Ok(Some(Num::sum(std::iter::once(Num::Constant(total)).chain(terms))))
    }
}
