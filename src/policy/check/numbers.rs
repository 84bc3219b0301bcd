//! Checks arithmetic, sums and windows. Arithmetic is kept linear, so that the solver always decides it.

use rust_decimal::Decimal;

use super::Checker;
use super::typed::{Numeric, Typed};
use crate::diagnostic::{Code, Span};
use crate::input::time::UNITS;
use crate::policy::checked::Window;
use crate::policy::plan;
use crate::policy::walk::Sign;
use crate::syntax::ast::{Expr, ExprKind, Operator, Quantity, Selection};
use crate::tools::exact::{self, exact_product};

impl<'a> Checker<'a> {
    pub(super) fn decimal(&mut self, digits: &str, span: Span) -> Option<Decimal> {
        exact::decimal(digits).or_else(|| {
            self.report(Code::BadLiteral, span, "this number has too many digits", "use at most 28")
        })
    }

    pub(super) fn number(&mut self, expr: &'a Expr) -> Option<Numeric> {
        let typed = self.expression(expr)?;
        self.as_number(typed, expr.span)
    }

    pub(super) fn as_number(&mut self, typed: Typed, span: Span) -> Option<Numeric> {
        let help = match typed {
            Typed::Number(number) => return Some(number),
            Typed::Values(..) => "give it `type: number` or `type: money` in the tool's spec",
            Typed::Literal(_) => "write numbers without quotes",
            _ => "use an amount, a `count(…)` or a `sum(…)`",
        };
        self.mismatch(span, "a number", &typed, help)
    }

    pub(super) fn arithmetic(
        &mut self,
        left: &'a Expr,
        operator: Operator,
        right: &'a Expr,
    ) -> Option<Numeric> {
        let span = Span { end: right.span.end, ..left.span };
        let is_negative =
            |factor: &Expr| operator == Operator::Times && matches!(factor.kind, ExprKind::Negative(_));
        let [left, right] =
            [(left, is_negative(right)), (right, is_negative(left) || operator == Operator::Minus)].map(
                |(side, is_flipped)| {
                    self.with_sign(if is_flipped { Sign::Minus } else { Sign::Plus }, |checker| {
                        checker.number(side)
                    })
                },
            );
        let (left, right) = (left?, right?);
        match (operator, left.value(), right.value()) {
            (Operator::Plus, ..) => Some(left.plus(right)),
            (Operator::Minus, ..) => Some(left.plus(right.negated())),
            (_, Some(factor), _) => Some(right.times(factor)),
            (_, _, Some(factor)) => Some(left.times(factor)),
            _ => self.report(
                Code::TypeMismatch,
                span,
                "both sides of this `*` depend on the trace",
                "one side must be a constant",
            ),
        }
    }

    /// `count` is the sum with no term.
    pub(super) fn sum(&mut self, selection: &'a Selection, term: Option<&'a Expr>) -> Option<Numeric> {
        let (over, term) = self.select(selection, |checker| {
            Some((
                Vec::new(),
                term.map_or(Some(Numeric::constant(Decimal::ONE)), |term| checker.number(term))?,
            ))
        })?;
        Some(Numeric {
            never_negative: term.never_negative,
            number: plan::sum(over, term.number, term.never_negative, &self.policy.fields),
        })
    }

    pub(super) fn bits(&mut self, Quantity { size, unit }: &'a Quantity) -> Option<u64> {
        let count = self
            .number(size)?
            .value()
            .filter(Decimal::is_integer)
            .and_then(|count| u64::try_from(count).ok());
        count.filter(|_| unit.as_ref().is_some_and(|unit| unit.text == "bits" || unit.text == "bit")).or_else(
            || {
                self.report(
                    Code::BadLiteral,
                    size.span,
                    "a budget is a whole number of bits",
                    "write, for example, `8 bits`",
                )
            },
        )
    }

    pub(super) fn window(&mut self, Quantity { size, unit }: &'a Quantity) -> Option<Window> {
        let help = "write, for example, `3 steps` or `10 minutes`";
        let value = self.number(size)?.value().filter(|value| *value >= Decimal::ZERO);
        let (Some(value), Some(unit)) = (value, unit) else {
            return self.report(
                Code::BadLiteral,
                size.span,
                "a window is a constant, not negative, with a unit",
                help,
            );
        };
        let window = match self.choice(unit, "a unit", &UNITS)? {
            0 => usize::try_from(value)
                .ok()
                .filter(|steps| value.is_integer() && u32::try_from(*steps).is_ok())
                .map(Window::Steps),
            seconds => exact_product(value, seconds.into()).map(Window::Seconds),
        };
        window.or_else(|| {
            self.report(
                Code::BadLiteral,
                size.span,
                "this is too large, or is not a whole number of steps",
                help,
            )
        })
    }
}
