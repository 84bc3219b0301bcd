//! A visitor over the parts of a checked rule, which tracks the polarity of each.

use std::collections::BTreeSet;

use rust_decimal::Decimal;

use super::checked::{Field, Flag, Formula, Number, Order, Pick, Query, Read, Subject, Variable};

/// What becomes of the whole if a part turns true, or grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    /// It can only turn true.
    Plus,
    /// It can only turn false.
    Minus,
    Both,
}

impl Sign {
    pub(super) fn flipped(self) -> Self {
        match self {
            Self::Plus => Self::Minus,
            Self::Minus => Self::Plus,
            Self::Both => Self::Both,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    Formula(&'a Formula),
    Number(&'a Number),
    Query(&'a Query),
}

impl<'a> Part<'a> {
    /// Calls `visit` on this and on all that is in it.
    pub(crate) fn walk(self, visit: &mut dyn FnMut(Self, Sign)) {
        self.descend(Sign::Plus, visit);
    }

    fn descend(self, sign: Sign, visit: &mut dyn FnMut(Self, Sign)) {
        visit(self, sign);
        let mut into = |part: Self, sign| part.descend(sign, visit);
        match self {
            Self::Query(query) => {
                query.conditions.iter().for_each(|own| into(Self::Formula(&own.formula), sign))
            }
            Self::Formula(formula) => match formula {
                Formula::Not(inner) => into(Self::Formula(inner), sign.flipped()),
                Formula::All(parts) | Formula::Any(parts) => {
                    parts.iter().for_each(|part| into(Self::Formula(part), sign))
                }
                Formula::Exists(query) => into(Self::Query(query), sign),
                Formula::Some(each) => into(Self::Formula(&each.body), sign),
                Formula::Vouched(vouching) => {
                    vouching.delegations.iter().for_each(|query| into(Self::Query(query), sign))
                }
                Formula::Granted(_, inner) | Formula::LabelRule(.., inner) => {
                    into(Self::Formula(inner), sign)
                }
                Formula::Compare(comparison) => {
                    let sign = if comparison.order == Order::Equal { Sign::Both } else { sign };
                    into(Self::Number(&comparison.left), sign.flipped());
                    into(Self::Number(&comparison.right), sign);
                }
                _ => {}
            },
            Self::Number(number) => match number {
                Number::Plus(left, right) => {
                    [left, right].into_iter().for_each(|own| into(Self::Number(own), sign))
                }
                Number::Times(factor, inner) => {
                    into(Self::Number(inner), if *factor < Decimal::ZERO { sign.flipped() } else { sign })
                }
                Number::Sum(sum) => {
                    into(Self::Query(&sum.over), if sum.only_grows { sign } else { Sign::Both });
                    into(Self::Number(&sum.term), sign);
                }
                _ => {}
            },
        }
    }

    /// The fields that this part itself reads.
    pub(crate) fn reads(self) -> Vec<Read> {
        match self {
            Self::Formula(Formula::Test(read, _) | Formula::Supplies(_, read))
            | Self::Number(Number::Field(read) | Number::Size(read) | Number::Origin(read)) => vec![*read],
            Self::Formula(Formula::Vouched(vouching)) => vec![vouching.read],
            Self::Formula(Formula::Some(each)) => vec![each.read],
            Self::Formula(Formula::Join(left, _, right)) => vec![*left, *right],
            Self::Formula(Formula::Flag(subject, Flag::Has(field))) => {
                vec![Read { subject: *subject, field: *field }]
            }
            _ => Vec::new(),
        }
    }

    fn subjects(self) -> Vec<Subject> {
        let mut subjects = match self {
            Self::Formula(
                Formula::Before { first: one, second: other, .. }
                | Formula::Same(one, other)
                | Formula::Reaches(one, other, _)
                | Formula::Quotes(one, other, _)
                | Formula::Covers(one, other),
            )
            | Self::Number(Number::Confidence(one, other, _)) => vec![*one, *other],
            Self::Formula(
                Formula::Supplies(only, _)
                | Formula::InRange(only, _)
                | Formula::Labelled(only, _)
                | Formula::Flag(only, _),
            ) => vec![*only],
            _ => Vec::new(),
        };
        subjects.extend(self.reads().iter().map(|read| read.subject));
        subjects
    }

    /// The variables that it reads and does not bind.
    pub(crate) fn free_variables(self) -> Vec<Variable> {
        let (mut read, mut bound) = (BTreeSet::new(), BTreeSet::new());
        self.walk(&mut |part, _| {
            read.extend(part.subjects().iter().map(|subject| subject.variable));
            if let Self::Query(query) = part {
                bound.extend(query.binders.iter().map(|binder| binder.variable));
            }
        });
        read.difference(&bound).copied().collect()
    }

    /// The single values and records that it reads and does not bind.
    pub(crate) fn free_picks(self, fields: &[Field]) -> Vec<Pick> {
        let (mut read, mut bound) = (BTreeSet::new(), BTreeSet::new());
        self.walk(&mut |part, _| {
            read.extend(part.reads().iter().filter_map(|own| Some(own.field.picked(fields)?.1)));
            match part {
                Self::Formula(Formula::Supplies(..)) => read.insert(Pick::Chosen),
                Self::Formula(Formula::Some(each)) => bound.insert(Pick::Bound(each.variable)),
                // Within a delegation, `vouched` has none of its own.
                Self::Formula(Formula::Vouched(own)) if !own.delegations.is_empty() => {
                    bound.insert(Pick::Chosen)
                }
                _ => false,
            };
        });
        read.difference(&bound).copied().collect()
    }

    pub(crate) fn has(self, wanted: impl Fn(Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |part, _| found |= wanted(part));
        found
    }
}
