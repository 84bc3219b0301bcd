//! Chooses values for what a trace leaves unknown, such as a held call's result. A rule fails if it does for *some*
//! value of the unknowns.
//!
//! So where a rule is to fail, each unknown is free, or has its worst value if the rule is monotone in it. Where a
//! rule is to pass, it must pass for every value, and it is sound to insist on any one: the worst again, or else the
//! value for which the other rule fails.

use std::collections::HashMap;

use super::{Bindings, Encoder};
use crate::policy::checked::{Field, Flag, Formula, Number, Query, Read, Relation, Test};
use crate::policy::walk::{Part, Sign};
use crate::smt::circuit::{Bit, Linear, Name};

/// Stands for the worst of all numbers, where any would be sound.
const VAST: u64 = 1_000_000_000_000;

/// What is wanted of a rule.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::analysis) enum Expectation {
    Fails,
    Passes,
}

/// A question that may have no known answer, whatever events it is asked of.
type Question = (&'static str, [usize; 2]);

/// Which way the rule leans on each.
#[derive(Clone, Default)]
pub(in crate::analysis) struct Unknowns(HashMap<Question, Sign>);

impl Encoder<'_> {
    pub(super) fn leanings(&self, query: &Query, expectation: Expectation) -> Unknowns {
        let mut signs = HashMap::new();
        Part::Query(query).walk(&mut |part, sign| {
            let is_exact = expectation == Expectation::Passes || matches!(part, Part::Formula(_));
            if let Some(question) = self.question(part).filter(|_| is_exact) {
                let known = signs.entry(question).or_insert(sign);
                *known = if *known == sign { sign } else { Sign::Both };
            }
        });
        for (question, sign) in
            signs.iter_mut().filter(|(_, sign)| expectation == Expectation::Passes && **sign == Sign::Both)
        {
            *sign = self.other_unknowns.0.get(question).copied().unwrap_or(Sign::Both);
        }
        Unknowns(signs)
    }

    /// These tell questions apart exactly as the gate's symbols do.
    fn question(&self, part: Part<'_>) -> Option<Question> {
        let field = |read: &Read| self.asked_field(*read);
        let list = |list| self.vocabulary.question(self.side, list);
        Some(match part {
            Part::Formula(Formula::Some(each)) => ("some?", [self.side, each.variable.0]),
            Part::Formula(Formula::Flag(_, Flag::Ok)) => ("ok?", [0, 0]),
            Part::Formula(Formula::Flag(_, Flag::Has(_))) => ("has?", [field(&part.reads()[0]), 0]),
            Part::Formula(Formula::Quotes(.., list)) => ("quotes?", [self.side, list.0]),
            Part::Formula(Formula::Vouched(vouching)) => ("vouched?", [field(&vouching.read), 0]),
            Part::Formula(Formula::Test(read, test)) => match *test {
                Test::Within(own) => ("within?", [field(read), list(own)]),
                Test::Overlaps(own) => ("overlaps?", [field(read), list(own)]),
                Test::Matches(own) => ("matches?", [field(read), list(own)]),
                Test::Mentions(own) => ("mentions?", [field(read), list(own)]),
                Test::Satisfies(predicate) => ("satisfies?", [field(read), predicate as usize]),
                Test::Vouched => ("vouched?", [field(read), 0]),
            },
            Part::Formula(Formula::Join(left, relation, right)) => {
                let (left, right) = (field(left), field(right));
                match relation {
                    Relation::Equal => ("equals field?", [left.min(right), left.max(right)]),
                    Relation::Overlaps => ("overlaps field?", [left.min(right), left.max(right)]),
                    Relation::Within => ("within field?", [left, right]),
                    Relation::Mentions => ("mentions field?", [left, right]),
                    Relation::States => ("states?", [left, right]),
                }
            }
            Part::Number(Number::Field(read)) => ("number?", [field(read), 0]),
            Part::Number(Number::Size(read)) if self.is_single(*read) => return None,
            Part::Number(Number::Size(read)) => ("more?", [field(read), 0]),
            _ => return None,
        })
    }

    /// Whether it is an item that stands for no folder, and so has a size that is always known.
    fn is_single(&self, read: Read) -> bool {
        let whole = &self.fields()[read.field.whole(self.fields()).0];
        read.field.picked(self.fields()).is_some()
            && !matches!(whole, Field::Deletes | Field::ActiveDeletes | Field::Erases | Field::ErasedSources)
    }

    /// The gate asks anew for each name that a rule gives to an item, even if two names stand for one value.
    fn asked_field(&self, read: Read) -> usize {
        match read.field.picked(self.fields()) {
            Some(_) => self.vocabulary.selections.len() + 2 * read.field.0 + self.side,
            None => self.vocabulary.selection(self.side, read.field),
        }
    }

    /// Whether a condition holds of some value that is not known. The gate asks that anew under any other bindings.
    pub(super) fn choice_for_rest(&self, formula: &Formula, bindings: &Bindings) -> Bit {
        match self.symbol(Part::Formula(formula)) {
            Some(((name, [side, variable, ..]), Sign::Both)) => {
                self.circuit.truth((name, [side, variable, self.key_of(bindings), 0]))
            }
            _ => self.choice(Part::Formula(formula)),
        }
    }

    /// Which way the rule leans on each unknown that the query asks about, if it leans only one way on all.
    pub(super) fn one_way_leanings(&self, query: &Query) -> Option<Vec<Sign>> {
        let mut signs = Vec::new();
        Part::Query(query).walk(&mut |part, _| {
            signs.extend(
                self.question(part).map(|own| self.unknowns.0.get(&own).copied().unwrap_or(Sign::Both)),
            );
        });
        (!signs.contains(&Sign::Both)).then_some(signs)
    }

    fn symbol(&self, part: Part<'_>) -> Option<(Name, Sign)> {
        let question @ (name, [one, other]) = self.question(part)?;
        let mut slots = match part {
            Part::Formula(Formula::Flag(subject, _)) => vec![(0, self.slot(*subject), None)],
            Part::Formula(Formula::Quotes(sink, source, _)) => {
                vec![(0, self.slot(*sink), None), (0, self.slot(*source), None)]
            }
            _ => {
                let place =
                    |read: Read| (self.asked_field(read), self.slot(read.subject), self.item_of(read));
                part.reads().into_iter().map(place).collect()
            }
        };
        if matches!(part, Part::Formula(Formula::Join(_, Relation::Equal | Relation::Overlaps, _))) {
            slots.sort();
        }
        let [first, last] =
            [slots.first()?, slots.last()?].map(|(_, slot, item)| self.skeleton.key_with(slot.key(), *item));
        Some((
            (name, [one, other, first, last]),
            self.unknowns.0.get(&question).copied().unwrap_or(Sign::Both),
        ))
    }

    /// The answer to the part's question, if it is not known.
    pub(super) fn choice(&self, part: Part<'_>) -> Bit {
        match self.symbol(part) {
            Some((name, Sign::Both)) => self.circuit.truth(name),
            Some((_, Sign::Plus)) => Bit::TRUE,
            Some((_, Sign::Minus)) | None => Bit::FALSE,
        }
    }

    pub(super) fn chosen_number(&self, number: &Number, is_not_negative: Bit) -> Linear {
        let circuit = self.circuit;
        let Some((name, sign)) = self.symbol(Part::Number(number)) else { return Linear::default() };
        let (size, deficit) =
            (circuit.real(name), circuit.real(("deficit", [circuit.truth(name).key(), 0, 0, 0])));
        circuit.assume(circuit.all([&size, &deficit].map(|own| circuit.is_not_negative(own))));
        let beyond = |own: Linear| circuit.sum([own, Linear::of(VAST)]);
        let (size, deficit) = match sign {
            Sign::Both => (size, deficit),
            Sign::Plus => (beyond(size), Linear::default()),
            Sign::Minus => (Linear::default(), beyond(deficit)),
        };
        circuit.minus(&size, &circuit.when(!is_not_negative, deficit))
    }
}
