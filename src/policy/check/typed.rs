//! The result of checking an expression: its type, with its checked form.

use std::rc::Rc;

use rust_decimal::Decimal;

use super::Event;
use crate::policy::checked::{Entry, Formula, Number, Read};
use crate::tools::exact::{exact_product, exact_sum};
use crate::tools::value::Type;

pub(super) enum Typed {
    Condition(Formula),
    Number(Numeric),
    Event(Event),
    /// A field that holds text, paths, addresses and the like.
    Values(Read, Type),
    Record(Read),
    Literal(Literal),
}

impl Typed {
    pub(super) fn description(&self) -> String {
        match self {
            Self::Condition(_) => "a condition".to_owned(),
            Self::Number(_) => "a number".to_owned(),
            Self::Event(_) => "an event".to_owned(),
            Self::Record(_) => "a record, which has a `text` and an `author`".to_owned(),
            Self::Values(_, kind) => format!("a field of type {}", kind.name()),
            Self::Literal(literal) if literal.is_text => "a string".to_owned(),
            Self::Literal(_) => "a list".to_owned(),
        }
    }
}

/// A string, a regular expression or a list of them, written in the policy.
#[derive(Clone)]
pub(super) struct Literal {
    pub name: String,
    pub entries: Rc<Vec<Entry>>,
    /// One plain string.
    pub is_text: bool,
}

/// A number, with what is known of its sign.
pub(super) struct Numeric {
    pub number: Number,
    pub never_negative: bool,
}

impl Numeric {
    pub(super) fn constant(value: Decimal) -> Self {
        Self { number: Number::Constant(value), never_negative: value >= Decimal::ZERO }
    }

    pub(super) fn read(read: Read, never_negative: bool) -> Self {
        Self { number: Number::Field(read), never_negative }
    }

    pub(super) fn not_negative(number: Number) -> Self {
        Self { number, never_negative: true }
    }

    pub(super) fn field(&self) -> Option<Read> {
        match self.number {
            Number::Field(read) => Some(read),
            _ => None,
        }
    }

    pub(super) fn negated(self) -> Self {
        self.times(Decimal::NEGATIVE_ONE)
    }

    pub(super) fn value(&self) -> Option<Decimal> {
        match self.number {
            Number::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn times(self, factor: Decimal) -> Self {
        match self.value().and_then(|value| exact_product(value, factor)) {
            Some(product) => Self::constant(product),
            None => Self {
                never_negative: self.never_negative && factor >= Decimal::ZERO,
                number: Number::Times(factor, Box::new(self.number)),
            },
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        match self.value().zip(other.value()).and_then(|(left, right)| exact_sum(left, right)) {
            Some(sum) => Self::constant(sum),
            None => Self {
                never_negative: self.never_negative && other.never_negative,
                number: Number::Plus(Box::new(self.number), Box::new(other.number)),
            },
        }
    }
}
