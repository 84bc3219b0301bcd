//! Checks calls of the built-in functions, and the operator `reaches`.

use rust_decimal::Decimal;

use super::typed::{Numeric, Typed};
use super::{Checker, Event};
use crate::diagnostic::{Code, suggest};
use crate::policy::builtins::functions::Function;
use crate::policy::builtins::predicates::ValuePredicate;
use crate::policy::checked::{Field, Formula, Kinds, Number, Read, Route, Subject, Test, Vouching};
use crate::policy::range::{Kind, Range};
use crate::syntax::ast::{Expr, ExprKind, Word};
use crate::tools::pattern::{Pattern, Reading};
use crate::tools::value::Type;

/// `source reaches sink`, with its route. Under `with`, the source must have the label.
pub(super) struct Reach {
    source: Subject,
    sink: Subject,
    route: Route,
    has_label: Option<Formula>,
}

impl Reach {
    pub(super) fn formula(self) -> Formula {
        let reaches = Formula::Reaches(self.source, self.sink, self.route);
        Formula::All(self.has_label.into_iter().chain([reaches]).collect())
    }
}

impl<'a> Checker<'a> {
    pub(super) fn function(&mut self, name: &'a Word, arguments: &'a [Expr]) -> Option<Typed> {
        let formula = match (name.text.as_str(), arguments) {
            ("vouched", [field]) => self.vouched(field, None),
            ("vouched", [field, least]) => self.vouched(field, Some(least)),
            (name, [field]) if let Some(predicate) = ValuePredicate::named(name) => {
                self.chosen(field).map(|read| Formula::Test(read, Test::Satisfies(predicate)))
            }
            ("origin", [field]) => {
                return match self.expression(field)? {
                    Typed::Record(read) => Some(read),
                    Typed::Values(read, _)
                        if self.is_chosen(read)
                            || matches!(self.policy.fields[read.field.0], Field::Author(_)) =>
                    {
                        Some(read)
                    }
                    _ => self.misused_function(name),
                }
                .map(|read| Typed::Number(Numeric::not_negative(Number::Origin(read))));
            }
            ("host", [field]) => {
                return match self.expression(field)? {
                    Typed::Values(read, _) => {
                        Some(Typed::Values(self.derived(read, Field::Host(read.field)), Type::Text))
                    }
                    _ => self.misused_function(name),
                };
            }
            ("granted", [call]) => self.event(call).and_then(|call| self.granted(&call)),
            ("scoped", [call]) => self.event(call).and_then(|call| self.scoped(&call)),
            ("quotes", [sink, source, list]) => self.quotes(sink, source, list),
            ("count", [field]) => {
                return match self.expression(field)? {
                    Typed::Values(read, _) => Some(Typed::Number(Numeric::not_negative(Number::Size(read)))),
                    _ => self.misused_function(name),
                };
            }
            ("confidence", [Expr { kind: ExprKind::Reaches { source, sink, route }, .. }]) => {
                return match self.reaches(source, sink, route.as_ref())? {
                    Reach { source, sink, route, has_label: None } => {
                        Some(Typed::Number(Numeric::not_negative(Number::Confidence(source, sink, route))))
                    }
                    _ => self.misused_function(name),
                };
            }
            _ => self.misused_function(name),
        };
        formula.map(Typed::Condition)
    }

    pub(super) fn reaches(
        &mut self,
        source: &'a Expr,
        sink: &'a Expr,
        route: Option<&'a (Word, Vec<Word>)>,
    ) -> Option<Reach> {
        let (from, sink) = (self.event(source), self.event(sink));
        let (from, sink) = (from?, sink?.subject);
        let mut reach = Reach { source: from.subject, sink, route: Route::Any, has_label: None };
        let Some((word, names)) = route else { return Some(reach) };
        self.keyword(word, &["with", "by"])?;
        match (word.text.as_str(), names.as_slice()) {
            ("with", [name]) => {
                let label = self.label(name)?;
                reach.has_label = Some(self.is_labelled(&from, source.span, name)?);
                if self.policy.sanitisers.iter().any(|sanitiser| sanitiser.label == label) {
                    reach.route = Route::With(label);
                }
            }
            ("with", _) => {
                return self.report(
                    Code::Syntax,
                    word.span,
                    "`with` follows one label",
                    "join two tests with `or`",
                );
            }
            _ => {
                let kinds = self
                    .each(names, |checker, name| checker.choice(name, "a kind of evidence", &Kinds::ALL))?;
                reach.route = Route::By(Kinds(kinds.iter().fold(0, |all, kind| all | kind.0)));
            }
        }
        Some(reach)
    }

    fn chosen(&mut self, field: &'a Expr) -> Option<Read> {
        match self.expression(field)? {
            Typed::Values(read, _) if self.is_chosen(read) => Some(read),
            other => {
                let help = "write, for example, `vouched(p.destinations)`";
                self.mismatch(field.span, "a value that the agent chose", &other, help)
            }
        }
    }

    fn vouched(&mut self, field: &'a Expr, least: Option<&'a Expr>) -> Option<Formula> {
        let read = self.chosen(field)?;
        let least = match least {
            None => Decimal::new(5, 1),
            Some(least) => match self.number(least)?.number {
                Number::Constant(value) if Decimal::ZERO < value && value <= Decimal::ONE => value,
                _ => {
                    let message = "trust is a constant above 0, and at most 1";
                    return self.report(Code::BadLiteral, least.span, message, "write, for example, `0.9`");
                }
            },
        };
        let bound = self.scope.events.iter().filter_map(|(_, event)| event.as_ref());
        let range =
            bound.filter(|event| event.subject == read.subject).map(|event| event.range.clone()).next();
        let call = Event { subject: read.subject, range: range.unwrap_or(Range::of(Kind::Call)) };
        Some(Formula::Vouched(Box::new(Vouching {
            read,
            least,
            delegations: self.authorities(&call, true)?,
        })))
    }

    fn quotes(&mut self, sink: &'a Expr, source: &'a Expr, list: &'a Expr) -> Option<Formula> {
        let (sink, source, patterns) = (self.event(sink), self.event(source), self.literal(list)?);
        if patterns
            .entries
            .iter()
            .any(|entry| !matches!(entry.pattern, Pattern::Regex(_)) || entry.expires.is_some())
        {
            let message =
                format!("{} must hold only regular expressions, which do not expire", patterns.name);
            let help = "write each so that it finds one value in a text, as in /corp_[a-z0-9]{32}/";
            return self.report(Code::TypeMismatch, list.span, message, help);
        }
        Some(Formula::Quotes(sink?.subject, source?.subject, self.intern_as(&patterns, Reading::Wide)))
    }

    pub(super) fn misused_function<T>(&mut self, name: &Word) -> Option<T> {
        let Some(Function { example, .. }) = Function::named(&name.text) else {
            let help = suggest(
                &name.text,
                self.names
                    .predicates
                    .names()
                    .chain(Function::all().map(|function| -> &str { function.name })),
            );
            return self.unknown(
                Code::UnknownName,
                name,
                format!("no predicate is called `{}`", name.text),
                help,
            );
        };
        let message = format!("`{}` is not used this way", name.text);
        self.report(Code::TypeMismatch, name.span, message, format!("write it as in `{example}`"))
    }
}
