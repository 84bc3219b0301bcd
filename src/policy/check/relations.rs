//! Checks binary operators: comparisons, tests against lists, and joins between fields.

use std::rc::Rc;

use super::Checker;
use super::typed::{Literal, Typed};
use crate::diagnostic::{Code, Span, suggest};
use crate::policy::checked::{Comparison, Entry, Field, Formula, Order, Read, Relation, Test};
use crate::policy::walk::Sign;
use crate::syntax::ast::{Expr, ExprKind, Operator};
use crate::tools::Capability;
use crate::tools::pattern::{Pattern, Reading};
use crate::tools::sql::footprint::Part;
use crate::tools::value::{Type, Value};

type Side = (Typed, Span);

impl<'a> Checker<'a> {
    pub(super) fn binary(&mut self, left: &'a Expr, operator: Operator, right: &'a Expr) -> Option<Typed> {
        if matches!(operator, Operator::Plus | Operator::Minus | Operator::Times) {
            return self.arithmetic(left, operator, right).map(Typed::Number);
        }
        let mut side = |own, other, is_left| {
            self.with_sign(sign(operator, other, is_left), |checker| checker.expression(own))
        };
        let sides = (side(left, right, true), side(right, left, false));
        let (left, right) = ((sides.0?, left.span), (sides.1?, right.span));
        let formula = match operator {
            Operator::Equal => self.equal(left, right),
            Operator::NotEqual => {
                self.with_sign(Sign::Minus, |checker| checker.equal(left, right)).map(Formula::negated)
            }
            Operator::Less => self.compare(left, Order::Less, right),
            Operator::AtMost => self.compare(left, Order::AtMost, right),
            Operator::Greater => self.compare(right, Order::Less, left),
            Operator::AtLeast => self.compare(right, Order::AtMost, left),
            _ => self.membership(left, operator, right),
        };
        formula.map(Typed::Condition)
    }

    fn compare(&mut self, left: Side, order: Order, right: Side) -> Option<Formula> {
        if let (Typed::Event(_), Typed::Event(_)) = (&left.0, &right.0) {
            return self.mismatch(left.1, "a number", &left.0, "order events with `before` and `after`");
        }
        let spans = [left.1, right.1];
        let (left, right) = (self.as_number(left.0, left.1), self.as_number(right.0, right.1));
        Some(Formula::Compare(Box::new(Comparison {
            left: left?.number,
            order,
            right: right?.number,
            spans,
        })))
    }

    fn equal(&mut self, left: Side, right: Side) -> Option<Formula> {
        match (left, right) {
            ((Typed::Event(left), _), (Typed::Event(right), _)) => {
                Some(Formula::Same(left.subject, right.subject))
            }
            (left @ (Typed::Number(_), _), right) | (left, right @ (Typed::Number(_), _)) => {
                self.compare(left, Order::Equal, right)
            }
            ((Typed::Values(read, Type::Boolean), _), (Typed::Condition(Formula::Constant(truth)), _))
            | ((Typed::Condition(Formula::Constant(truth)), _), (Typed::Values(read, Type::Boolean), _)) => {
                let formula = self.equals_text(read, "true");
                Some(if truth { formula } else { formula.negated() })
            }
            ((Typed::Condition(Formula::Constant(truth)), _), (Typed::Condition(formula), _))
            | ((Typed::Condition(formula), _), (Typed::Condition(Formula::Constant(truth)), _)) => {
                Some(if truth { formula } else { formula.negated() })
            }
            ((Typed::Values(read, kind), _), (Typed::Literal(literal), span))
            | ((Typed::Literal(literal), span), (Typed::Values(read, kind), _)) => {
                let (true, [entry]) = (literal.is_text, literal.entries.as_slice()) else {
                    return self.mismatch(
                        span,
                        "one string",
                        &Typed::Literal(literal),
                        "test against a list or a pattern with `within` or `matches`",
                    );
                };
                let text = entry.pattern.source();
                if text.contains('*') {
                    return self.report(
                        Code::NeverTrue,
                        span,
                        "`==` does not take a pattern",
                        "write `matches`; for a literal star, `matches /^\\*$/`",
                    );
                }
                self.check_entries(read, kind, &exact(text), true, span)?;
                // Only a path has other spellings that `==` could mean.
                let is_path = kind == Type::Path
                    || (kind == Type::Any
                        && self.policy.fields[read.field.whole(&self.policy.fields).0] == Field::Target);
                let reading = if is_path { self.reading() } else { Reading::Strict };
                Some(Formula::Test(read, Test::Matches(self.intern_as(&exact(text), reading))))
            }
            (left @ (Typed::Values(..), _), right @ (Typed::Values(..), _)) => {
                self.join(left, Relation::Equal, right)
            }
            ((left, _), (right, span)) => {
                let help = match (&left, &right) {
                    (Typed::Values(..), Typed::Condition(_)) => {
                        "give the argument `type: boolean` in the tool's spec"
                    }
                    _ => "`==` compares two events, two numbers, or a field with a field or a string",
                };
                let message =
                    format!("{} cannot be compared with {}", left.description(), right.description());
                self.report(Code::TypeMismatch, span, message, help)
            }
        }
    }

    pub(super) fn equals_text(&mut self, read: Read, text: &str) -> Formula {
        Formula::Test(read, Test::Matches(self.intern_as(&exact(text), Reading::Strict)))
    }

    fn membership(&mut self, left: Side, operator: Operator, right: Side) -> Option<Formula> {
        let Typed::Values(read, kind) = left.0 else {
            return self.mismatch(
                left.1,
                "a field that holds text",
                &left.0,
                "the field goes on the left, as in `e.destinations within company`",
            );
        };
        match (&right.0, operator) {
            (Typed::Literal(literal), Operator::Mentions) => {
                if literal.entries.iter().any(|entry| {
                    entry.expires.is_some()
                        || matches!(entry.pattern, Pattern::Regex(_))
                        || entry.pattern.source().contains('*')
                        || !entry.pattern.source().contains(char::is_alphanumeric)
                }) {
                    return self.report(
                        Code::TypeMismatch,
                        right.1,
                        "`mentions` takes plain values, each with a letter or a digit",
                        "test against a pattern with `matches`",
                    );
                }
                Some(Formula::Test(read, Test::Mentions(self.intern_as(literal, Reading::Strict))))
            }
            (Typed::Literal(literal), _) => {
                // A named list may serve fields of several types, and a dead entry under `within` allows nothing.
                let each = operator != Operator::Within && !literal.name.starts_with('`');
                self.check_entries(read, kind, literal, each, right.1)?;
                let is_name = matches!(self.policy.fields[read.field.0], Field::Tool | Field::Capability);
                let list =
                    if is_name { self.intern_as(literal, Reading::Strict) } else { self.intern(literal) };
                let test = match operator {
                    Operator::Within => Test::Within(list),
                    Operator::Overlaps => Test::Overlaps(list),
                    _ => Test::Matches(list),
                };
                Some(Formula::Test(read, test))
            }
            (Typed::Number(number), Operator::Mentions) if let Some(number) = number.field() => {
                Some(Formula::Join(read, Relation::States, number))
            }
            (_, Operator::Within) => self.join(left, Relation::Within, right),
            (_, Operator::Overlaps) => self.join(left, Relation::Overlaps, right),
            (_, Operator::Mentions) => self.join(left, Relation::Mentions, right),
            _ => self.mismatch(
                right.1,
                "a pattern",
                &right.0,
                "patterns are written in the policy; compare two fields with `==` or `within`",
            ),
        }
    }

    fn join(&mut self, left: Side, relation: Relation, right: Side) -> Option<Formula> {
        let (Typed::Values(own, own_kind), Typed::Values(other, other_kind)) = (&left.0, &right.0) else {
            return self.mismatch(
                right.1,
                "a list or a field that holds text",
                &right.0,
                "compare numbers with `==`, `<` and `<=`",
            );
        };
        let is_loose = |kind: &Type| matches!(kind, Type::Any | Type::Text);
        if relation != Relation::Mentions
            && own_kind != other_kind
            && !is_loose(own_kind)
            && !is_loose(other_kind)
        {
            let message =
                format!("a value of type {} is never one of type {}", own_kind.name(), other_kind.name());
            return self.report(
                Code::NeverTrue,
                Span { end: right.1.end, ..left.1 },
                message,
                "check the two types in the tool specs",
            );
        }
        Some(Formula::Join(*own, relation, *other))
    }

    /// An entry that is written as a URL or an address, or not as a host is normalised, would match no host.
    fn check_hosts(&mut self, literal: &Literal, span: Span) -> Option<()> {
        let is_foreign = |letter: char| "/@:".contains(letter) || letter.is_uppercase() || !letter.is_ascii();
        let mut patterns = literal.entries.iter().map(|entry| &entry.pattern);
        let is_dead = |own: &&Pattern| {
            !matches!(own, Pattern::Regex(_))
                && own.source().contains('.')
                && own.source().contains(is_foreign)
        };
        let Some(dead) = patterns.find(is_dead) else { return Some(()) };
        let help = "write the host alone, in lower-case ASCII, as in \"docs.example\" or \"*.docs.example\"";
        self.report(Code::NeverTrue, span, format!("no host can match {:?}", dead.source()), help)
    }

    /// Refuses a test that no value could pass, such as one against a misspelt tool. With `each`,
    /// every entry must be one that some value could match.
    fn check_entries(
        &mut self,
        read: Read,
        kind: Type,
        literal: &Literal,
        each: bool,
        span: Span,
    ) -> Option<()> {
        let names: Vec<String> = match self.policy.fields[read.field.whole(&self.policy.fields).0] {
            _ if read.field.holds_hosts(&self.policy.fields) => return self.check_hosts(literal, span),
            Field::Tool => self.policy.tools.keys().cloned().collect(),
            Field::Capability => Capability::ALL.iter().map(|(name, _)| (*name).to_owned()).collect(),
            _ if kind == Type::Command
                && literal.entries.iter().any(|entry| !matches!(entry.pattern, Pattern::Regex(_))) =>
            {
                let help = "test the call's `programs`, `reads`, `writes`, `deletes` or `destinations`; a regular expression searches its text";
                return self.report(
                    Code::TypeMismatch,
                    span,
                    "a command can be spelt in many ways, so it is not compared as text",
                    help,
                );
            }
            Field::Sql(Part::Statements | Part::ReadTables | Part::ChangedTables | Part::ErasedTables)
                if literal.entries.iter().any(|entry| {
                    !matches!(entry.pattern, Pattern::Regex(_))
                        && entry.pattern.source().contains(char::is_uppercase)
                }) =>
            {
                let message = "rules see the names in SQL in lower case";
                return self.report(Code::NeverTrue, span, message, "write it in lower case");
            }
            Field::Programs
                if literal.entries.iter().any(|entry| {
                    !matches!(entry.pattern, Pattern::Regex(_)) && entry.pattern.source().contains(' ')
                }) =>
            {
                return self.report(
                    Code::NeverTrue,
                    span,
                    "a program is one word, without its arguments",
                    "name the program alone, as in \"git\"",
                );
            }
            _ => {
                let dead: Vec<_> =
                    literal.entries.iter().filter(|entry| !entry.pattern.suits(kind)).collect();
                let Some(entry) = dead.first().filter(|_| each || dead.len() == literal.entries.len()) else {
                    return Some(());
                };
                let message =
                    format!("no value of type {} can match {:?}", kind.name(), entry.pattern.source());
                return self.report(
                    Code::NeverTrue,
                    span,
                    message,
                    "an address looks like `*@corp.example`, and a URL like `https://docs.example/**`",
                );
            }
        };
        let is_known =
            |entry: &&Entry| names.iter().any(|name| entry.pattern.matches(&Value::Text(name.clone())));
        let Some(entry) = literal.entries.iter().find(|entry| !is_known(entry)) else { return Some(()) };
        let word = crate::syntax::ast::Word { text: entry.pattern.source().to_owned(), span };
        let message = format!("no {} is called `{}`", self.policy.fields[read.field.0].name(), word.text);
        self.unknown(Code::UnknownTool, &word, message, suggest(&word.text, &names))
    }
}

/// What becomes of a comparison if one side turns true, or grows. `other` is the side that stays.
fn sign(operator: Operator, other: &Expr, is_left: bool) -> Sign {
    let if_equal = match &other.kind {
        ExprKind::Bool(true) => Sign::Plus,
        ExprKind::Bool(false) => Sign::Minus,
        // `count(…) == 0` says that there is none.
        ExprKind::Number(digits) if digits == "0" => Sign::Minus,
        _ => Sign::Both,
    };
    match (operator, is_left) {
        (Operator::Equal, _) => if_equal,
        (Operator::NotEqual, _) => if_equal.flipped(),
        (Operator::Less | Operator::AtMost, true) | (Operator::Greater | Operator::AtLeast, false) => {
            Sign::Minus
        }
        _ => Sign::Plus,
    }
}

fn exact(text: &str) -> Literal {
    let entry = Entry { pattern: Pattern::exact(text), expires: None };
    Literal { name: format!("{text:?}"), entries: Rc::new(vec![entry]), is_text: true }
}
