//! Formulas and linear terms, with constants folded as they are built.
//!
//! A term is a constant, or a node that may carry its known value. When a known part decides a
//! conjunction or a disjunction, only that part is kept. So a formula built from constants costs
//! no allocation, and one built from named facts keeps just the facts that decide it.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::symbol::Symbol;
use crate::diagnostic::Span;
use crate::facts::slot::Element;
use crate::policy::checked::{LabelId, ListId, Order};
use crate::tools::exact::{exact_product, exact_sum};
use crate::trace::EventId;

#[derive(Clone, Debug)]
pub(crate) enum Prop {
    Constant(bool),
    Node(Option<bool>, Arc<PropShape>),
}

#[derive(Debug)]
pub(crate) enum PropShape {
    /// With its value if it is a fact.
    Symbol(Symbol, Option<bool>),
    Not(Prop),
    All(Vec<Prop>),
    Any(Vec<Prop>),
    Compare(Num, Order, Num),
    Noted(Note, Prop),
}

/// A remark for explanations, which the solver ignores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Note {
    /// The `label` item at the span puts the label on the event.
    Label(EventId, LabelId, Span),
    /// The event answers the query at the span, or none does.
    Match(Option<EventId>, Span),
    /// The expression at the span has this value.
    Value(Span, Decimal),
    /// The value is in the list only until its entry expires.
    Expires(Element, ListId),
}

#[derive(Clone, Debug)]
pub(crate) enum Num {
    Constant(Decimal),
    Node(Option<Decimal>, Arc<NumShape>),
}

#[derive(Debug)]
pub(crate) enum NumShape {
    Symbol(Symbol, Option<Decimal>, Domain),
    Sum(Vec<Num>),
    Times(Decimal, Num),
    /// The number if the condition holds, and otherwise zero.
    When(Prop, Num),
}

/// What holds of a number whatever its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Domain {
    Real,
    NotNegative,
}

impl Prop {
    pub(crate) fn node(known: Option<bool>, shape: PropShape) -> Self {
        Self::Node(known, Arc::new(shape))
    }

    pub(crate) fn known(&self) -> Option<bool> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Node(known, _) => *known,
        }
    }

    #[inline]
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Node(known, _) => Self::node(known.map(|value| !value), PropShape::Not(self)),
        }
    }

    pub(crate) fn noted(self, note: Note) -> Self {
        Self::node(self.known(), PropShape::Noted(note, self))
    }

    pub(crate) fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Junction::all().extend(parts)
    }

    pub(crate) fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Junction::any().extend(parts)
    }

    pub(crate) fn compare(left: Num, order: Order, right: Num) -> Self {
        let known = left.known().zip(right.known()).map(|(left, right)| match order {
            Order::Less => left < right,
            Order::AtMost => left <= right,
            Order::Equal => left == right,
        });
        match (known, &left, &right) {
            (Some(value), Num::Constant(_), Num::Constant(_)) => Self::Constant(value),
            _ => Self::node(known, PropShape::Compare(left, order, right)),
        }
    }
}

/// A conjunction or a disjunction being built.
pub(crate) struct Junction {
    /// The value of a part that decides the whole: false for `all`, true for `any`.
    decisive: bool,
    parts: Vec<Prop>,
    decided_by: Option<Prop>,
}

impl Junction {
    pub(crate) fn all() -> Self {
        Self { decisive: false, parts: Vec::new(), decided_by: None }
    }

    pub(crate) fn any() -> Self {
        Self { decisive: true, ..Self::all() }
    }

    /// Returns whether the whole is now decided, so that further parts need not be built.
    #[inline]
    pub(crate) fn push(&mut self, part: Prop) -> bool {
        if part.known() == Some(self.decisive) {
            self.decided_by.get_or_insert(part);
        } else if matches!(part, Prop::Node(..)) {
            self.parts.push(part);
        }
        self.decided_by.is_some()
    }

    fn extend(mut self, parts: impl IntoIterator<Item = Prop>) -> Prop {
        parts.into_iter().any(|part| self.push(part));
        self.finish()
    }

    #[inline]
    pub(crate) fn finish(mut self) -> Prop {
        if let Some(part) = self.decided_by {
            return part;
        }
        if self.parts.len() <= 1 {
            return self.parts.pop().unwrap_or(Prop::Constant(!self.decisive));
        }
        let known = self.parts.iter().all(|part| part.known().is_some()).then_some(!self.decisive);
        Prop::node(known, if self.decisive { PropShape::Any(self.parts) } else { PropShape::All(self.parts) })
    }
}

/// Arithmetic that would overflow a decimal is left unfolded, for the solver to do exactly.
impl Num {
    pub(crate) const ZERO: Self = Self::Constant(Decimal::ZERO);

    pub(crate) fn node(known: Option<Decimal>, shape: NumShape) -> Self {
        Self::Node(known, Arc::new(shape))
    }

    pub(crate) fn known(&self) -> Option<Decimal> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Node(known, _) => *known,
        }
    }

    pub(crate) fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        let mut constant = Decimal::ZERO;
        let mut rest = Vec::new();
        for term in terms {
            match (&term, term.known().and_then(|value| exact_sum(constant, value))) {
                (Self::Constant(_), Some(sum)) => constant = sum,
                _ => rest.push(term),
            }
        }
        if rest.is_empty() {
            return Self::Constant(constant);
        }
        rest.extend((!constant.is_zero()).then_some(Self::Constant(constant)));
        if rest.len() == 1 {
            return rest.swap_remove(0);
        }
        let known = rest.iter().try_fold(Decimal::ZERO, |sum, term| exact_sum(sum, term.known()?));
        Self::node(known, NumShape::Sum(rest))
    }

    pub(crate) fn times(self, factor: Decimal) -> Self {
        match (&self, self.known().and_then(|value| exact_product(value, factor))) {
            (Self::Constant(_), Some(product)) => Self::Constant(product),
            (_, known) => Self::node(known, NumShape::Times(factor, self)),
        }
    }

    /// The least and the most that it can be, if only its conditions are unknown.
    pub(crate) fn bounds(&self) -> Option<[Decimal; 2]> {
        let Self::Node(None, shape) = self else { return self.known().map(|value| [value; 2]) };
        match &**shape {
            NumShape::Symbol(..) => None,
            NumShape::Sum(terms) => terms.iter().try_fold([Decimal::ZERO; 2], |[least, most], term| {
                let [low, high] = term.bounds()?;
                Some([exact_sum(least, low)?, exact_sum(most, high)?])
            }),
            NumShape::Times(factor, inner) => {
                let [one, other] = inner.bounds()?.map(|bound| exact_product(bound, *factor));
                Some([one?.min(other?), one?.max(other?)])
            }
            NumShape::When(_, inner) => {
                inner.bounds().map(|[low, high]| [low.min(Decimal::ZERO), high.max(Decimal::ZERO)])
            }
        }
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        Self::sum([self, other.times(Decimal::NEGATIVE_ONE)])
    }

    pub(crate) fn when(self, condition: Prop) -> Self {
        match (&condition, condition.known()) {
            (Prop::Constant(true), _) => self,
            (_, Some(false)) => Self::ZERO,
            (_, known) => Self::node(known.and(self.known()), NumShape::When(condition, self)),
        }
    }
}
