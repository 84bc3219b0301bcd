//! Gives each expression its type.

use super::typed::{Numeric, Typed};
use super::{Checker, Event, Scope};
use crate::diagnostic::{Code, Span, closest, suggest};
use crate::policy::builtins::functions::Function;
use crate::policy::checked::Formula;
use crate::policy::walk::Sign;
use crate::syntax::ast::{Expr, ExprKind, Over, RangeName, Word};
use crate::tools::value::Type;

impl<'a> Checker<'a> {
    pub(super) fn expression(&mut self, expr: &'a Expr) -> Option<Typed> {
        self.nested(expr.span, |checker| match &expr.kind {
            ExprKind::Number(digits) => {
                checker.decimal(digits, expr.span).map(|number| Typed::Number(Numeric::constant(number)))
            }
            ExprKind::Negative(inner) => Some(Typed::Number(
                checker.with_sign(Sign::Minus, |checker| checker.number(inner))?.negated(),
            )),
            ExprKind::Text(_) | ExprKind::Regex(_) | ExprKind::List(_) => {
                checker.written_literal(expr).map(Typed::Literal)
            }
            ExprKind::Path(name, fields) => checker.path(name, fields),
            ExprKind::Binary(left, operator, right) => checker.binary(left, *operator, right),
            ExprKind::Call(name, arguments) => checker.call(name, arguments),
            // An exception allows something, wherever it stands.
            ExprKind::Except(field, list) => {
                checker.with_sign(Sign::Both, |checker| checker.except(field, list))
            }
            ExprKind::Over(over) => checker.over(over, expr.span),
            _ => checker.logic(expr).map(Typed::Condition),
        })
    }

    fn logic(&mut self, expr: &'a Expr) -> Option<Formula> {
        Some(match &expr.kind {
            ExprKind::Bool(truth) => Formula::Constant(*truth),
            ExprKind::Not(inner) => self.negation(inner)?,
            ExprKind::And(parts) => Formula::All(self.each(parts, Self::formula)?),
            ExprKind::Or(parts) => Formula::Any(self.each(parts, Self::formula)?),
            ExprKind::Implies(premise, conclusion) => {
                let (premise, conclusion) = (self.negation(premise), self.formula(conclusion));
                Formula::Any(vec![premise?, conclusion?])
            }
            ExprKind::Before { first, second, window } => {
                let (first, second) = (self.event(first), self.event(second));
                let window = match window {
                    Some(window) => Some(self.window(window)?),
                    None => None,
                };
                Formula::Before { first: first?.subject, second: second?.subject, window }
            }
            ExprKind::Between { middle, first, last } => {
                let [middle, first, last] =
                    [middle, first, last].map(|event| self.event(event).map(|event| event.subject));
                let before = |first, second| Formula::Before { first, second, window: None };
                Formula::All(vec![before(first?, middle?), before(middle?, last?)])
            }
            ExprKind::Is(subject, names) => {
                let event = self.event(subject)?;
                Formula::Any(self.each(names, |checker, name| checker.is(&event, subject.span, name))?)
            }
            ExprKind::Has(argument) => self.has(argument)?,
            ExprKind::Reaches { source, sink, route } => {
                self.reaches(source, sink, route.as_ref())?.formula()
            }
            _ => self.formula(expr)?,
        })
    }

    /// Checks all of `items`, even after one has failed.
    pub(super) fn each<I, T>(
        &mut self,
        items: &'a [I],
        mut check: impl FnMut(&mut Self, &'a I) -> Option<T>,
    ) -> Option<Vec<T>> {
        let checked: Vec<_> = items.iter().map(|item| check(self, item)).collect();
        checked.into_iter().collect()
    }

    pub(super) fn formula(&mut self, expr: &'a Expr) -> Option<Formula> {
        let typed = self.expression(expr)?;
        self.as_formula(typed, expr.span)
    }

    pub(super) fn negation(&mut self, expr: &'a Expr) -> Option<Formula> {
        self.with_sign(Sign::Minus, |checker| checker.formula(expr)).map(Formula::negated)
    }

    pub(super) fn as_formula(&mut self, typed: Typed, span: Span) -> Option<Formula> {
        match typed {
            Typed::Condition(formula) => Some(formula),
            Typed::Values(read, Type::Boolean) => Some(self.equals_text(read, "true")),
            other => self.mismatch(
                span,
                "a condition",
                &other,
                "compare it with something, using `==`, `<=`, `within` or `matches`",
            ),
        }
    }

    pub(super) fn event(&mut self, expr: &'a Expr) -> Option<Event> {
        match self.expression(expr)? {
            Typed::Event(event) => Some(event),
            other => self.mismatch(
                expr.span,
                "an event",
                &other,
                "use the name that a binder gives, such as `p` in `p: payment.send`",
            ),
        }
    }

    pub(super) fn mismatch<T>(&mut self, span: Span, expected: &str, found: &Typed, help: &str) -> Option<T> {
        let message = format!("expected {expected}, but `{}` is {}", self.quote(span), found.description());
        self.report(Code::TypeMismatch, span, message, help)
    }

    fn path(&mut self, name: &'a Word, fields: &'a [Word]) -> Option<Typed> {
        if let Some((_, event)) = self.scope.events.iter().rfind(|(bound, _)| *bound == name.text) {
            let event = event.clone()?;
            return self.fields(event, fields);
        }
        if let Some((_, item)) = self.scope.items.iter().rfind(|(bound, _)| *bound == name.text) {
            return self.item_fields(*item, fields);
        }
        let value = self.constant(name)?;
        self.no_more_fields(value, fields)
    }

    /// `event is label`, where the word must be a label.
    pub(super) fn is_labelled(&mut self, event: &Event, subject: Span, label: &Word) -> Option<Formula> {
        self.is(event, subject, &RangeName { word: label.clone(), quoted: false })
    }

    fn is(&mut self, event: &Event, subject: Span, name: &RangeName) -> Option<Formula> {
        let word = &name.word;
        // A group is filled in elsewhere, and may be empty.
        if !name.quoted && self.is_group(&word.text) {
            return Some(Formula::InRange(event.subject, self.group(&word.text)?));
        }
        let (formula, help) = if let Some(member) = self.member(name) {
            let range = crate::policy::range::Range(vec![member]);
            let is_possible = range.could_meet(&event.range);
            (
                is_possible.then(|| Formula::InRange(event.subject, range)),
                "bind it to a wider range, or remove this test",
            )
        } else {
            if !self.policy.labels.contains(&word.text)
                && (name.quoted
                    || word.text.contains('.')
                    || closest(&word.text, self.member_names()).is_some())
            {
                self.range(std::slice::from_ref(name))?;
            }
            let label = self.label(word)?;
            let formula = Some(self.labelled(event, label)?)
                .filter(|formula| !matches!(formula, Formula::Any(ways) if ways.is_empty()));
            (
                formula,
                "no spec or `label` rule puts this label there; to ask what it derives from, write `exists(s: result where s is … and s reaches …)`",
            )
        };
        formula.or_else(|| {
            let message = format!(
                "`{}` ranges over `{}`, so it is never `{}`",
                self.quote(subject),
                event.range,
                word.text
            );
            self.unknown(Code::NeverTrue, word, message, help.to_owned())
        })
    }

    /// A policy's predicates hide the built-in functions, so that a new one never breaks it.
    fn call(&mut self, name: &'a Word, arguments: &'a [Expr]) -> Option<Typed> {
        let Some(definition) = self.names.predicates.get(self.scope.namespace, &name.text).cloned() else {
            return self.function(name, arguments);
        };
        let predicate = definition.body;
        if arguments.len() != predicate.parameters.len() {
            let message = format!(
                "`{}` takes {} arguments, but is given {}",
                name.text,
                predicate.parameters.len(),
                arguments.len()
            );
            let help = format!("it is defined at {}", predicate.name.span.location(&self.policy.sources));
            return self.report(Code::TypeMismatch, name.span, message, help);
        }
        let mut scope = Scope::new(definition.namespace);
        for (parameter, argument) in predicate.parameters.iter().zip(arguments) {
            if let Some(item) = self.item_parameter(parameter) {
                scope.items.push((&parameter.name.text, self.item_argument(item, argument)?));
                continue;
            }
            let (event, range) =
                (self.event(argument)?, self.range_in(definition.namespace, &parameter.range)?);
            if !event.range.is_inside(&range) {
                let message = format!(
                    "`{}` needs `{range}` here, but `{}` ranges over `{}`",
                    name.text,
                    self.quote(argument.span),
                    event.range
                );
                return self.report(
                    Code::TypeMismatch,
                    argument.span,
                    message,
                    "narrow the binder, or widen the predicate's parameter",
                );
            }
            scope.events.push((&parameter.name.text, Some(Event { range, ..event })));
        }
        self.expand(&predicate.name, scope, |checker| checker.formula(&predicate.body)).map(Typed::Condition)
    }

    fn over(&mut self, over: &'a Over, span: Span) -> Option<Typed> {
        let Over { function, term, selection, requirement } = over;
        if let [binder] = &selection.binders[..]
            && self.ranges_over_items(binder)
        {
            return self.over_items(over, binder).map(Typed::Condition);
        }
        let exists = |query| Formula::Exists(Box::new(query));
        match (function.text.as_str(), term, requirement) {
            ("exists", None, None) => {
                Some(Typed::Condition(exists(self.select(selection, |_| Some((Vec::new(), ())))?.0)))
            }
            ("all", None, Some(requirement)) => {
                let unmet = |checker: &mut Self| Some((vec![checker.negation(requirement)?], ()));
                let (query, ()) = self.with_sign(Sign::Minus, |checker| checker.select(selection, unmet))?;
                Some(Typed::Condition(exists(query).negated()))
            }
            ("count", None, None) | ("sum", Some(_), None) => {
                self.sum(selection, term.as_ref()).map(Typed::Number)
            }
            (name, ..) if Function::named(name).is_some() => {
                self.misused_function(&Word { span, ..function.clone() })
            }
            (name, ..) => self.report(
                Code::UnknownName,
                function.span,
                format!("`{name}` does not take binders"),
                suggest(name, Function::all().filter(|own| own.takes_binders).map(|own| own.name)),
            ),
        }
    }
}
