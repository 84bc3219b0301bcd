//! Checks field accesses such as `c.destinations`, against the event's range and the tool specs.

use super::typed::{Numeric, Typed};
use super::{Checker, Event};
use crate::diagnostic::{Code, Span, closest, suggest};
use crate::policy::builtins::fields::{BuiltInField, FLAGS};
use crate::policy::checked::{Comparison, Field, FieldId, Flag, Formula, Number, Order, Read, Subject};
use crate::policy::range::{Kind, Range};
use crate::syntax::ast::{Expr, ExprKind, Word};
use crate::tools::value::Type;
use crate::tools::{Role, Tool};

impl<'a> Checker<'a> {
    pub(super) fn fields(&mut self, event: Event, words: &[Word]) -> Option<Typed> {
        let Some((word, rest)) = words.split_first() else { return Some(Typed::Event(event)) };
        let name = word.text.as_str();
        let is_result = event.range.only(|kind| kind == Kind::Result);
        let has_text = event.range.only(|kind| matches!(kind, Kind::Result | Kind::Message(_)));
        let typed = match name {
            "call" if is_result => {
                let call = Event {
                    subject: Subject { via_call: true, ..event.subject },
                    range: Range::of(Kind::Call),
                };
                return self.fields(call, rest);
            }
            "records" if is_result => self.read(&event, Field::Records, Type::Text),
            "text" if has_text => self.read(&event, Field::Text, Type::Text),
            _ if !event.range.only_calls()
                && event.range.only_calls_and_replies()
                && let Some(row) = BuiltInField::of_replies().find(|row| row.name == name) =>
            {
                self.read(&event, row.field.clone(), row.kind)
            }
            _ if event.range.only_calls() => match (self.call_field(&event, word)?, rest) {
                (Typed::Values(read, _), [field, more @ ..])
                    if self.policy.fields[read.field.0] == Field::Result =>
                {
                    let typed = self.result_field(&event, field)?;
                    return self.no_more_fields(typed, more);
                }
                (typed, _) => typed,
            },
            _ => {
                let help = match (is_result, has_text) {
                    (true, _) if closest(name, ["text", "records", "call"]).is_none() => format!(
                        "a result has `text`, `records` and `call`; for a field of its call, write `.call.{name}`"
                    ),
                    (true, _) => suggest(name, ["text", "records", "call"]),
                    (_, true) => suggest(name, ["text"]),
                    _ => "bind it to calls alone, or to messages and results alone".to_owned(),
                };
                return self.no_field(&event, word, help);
            }
        };
        self.no_more_fields(typed, rest)
    }

    pub(super) fn no_more_fields(&mut self, typed: Typed, rest: &[Word]) -> Option<Typed> {
        let Some(word) = rest.first() else { return Some(typed) };
        let message = format!("{} has no field `{}`", typed.description(), word.text);
        self.report(
            Code::UnknownField,
            word.span,
            message,
            "only events have fields; test a part of a value with `matches`",
        )
    }

    /// A tool's own arguments come first, so that a new built-in field never changes a rule.
    fn call_field(&mut self, event: &Event, word: &Word) -> Option<Typed> {
        let name = word.text.as_str();
        let flag = FLAGS.iter().find(|row| row.name == name);
        let built_in = BuiltInField::of_calls().find(|row| row.name == name);
        if (event.range.only_tools() || (flag.is_none() && built_in.is_none()))
            && let Some(kind) = self.shared(event, |tool| tool.argument(name).map(|argument| argument.kind))
        {
            return Some(self.read(event, Field::Argument(name.to_owned()), kind));
        }
        if let Some(row) = flag {
            return Some(Typed::Condition(Formula::Flag(event.subject, row.flag)));
        }
        let Some(row) = built_in else { return self.unknown_argument(event, word) };
        let kind = match row.field {
            Field::Destinations => self.shared(event, address_type).unwrap_or(row.kind),
            _ => row.kind,
        };
        let tools = event
            .range
            .tools(&self.policy.tools)
            .filter(|tools| event.range.only_tools() && !tools.is_empty());
        if tools.is_some_and(|tools| !tools.iter().any(|tool| row.is_possible_for(tool))) {
            let message = format!("the spec of `{}` gives it no {name}", event.range);
            return self.report(
                Code::NeverTrue,
                word.span,
                message,
                "give one of its arguments that role, or read the argument by its name",
            );
        }
        Some(self.read(event, row.field.clone(), kind))
    }

    /// The type that every tool in the range gives to something, if they all have it.
    fn shared(&self, event: &Event, kind_in: impl Fn(&Tool) -> Option<Type>) -> Option<Type> {
        let kinds: Vec<Type> =
            event.range.tools(&self.policy.tools)?.into_iter().map(kind_in).collect::<Option<_>>()?;
        let first = *kinds.first()?;
        if kinds.iter().all(|kind| *kind == first) {
            return Some(first);
        }
        kinds.iter().all(|kind| !kind.is_numeric()).then_some(Type::Any)
    }

    fn unknown_argument<T>(&mut self, event: &Event, word: &Word) -> Option<T> {
        let name = word.text.as_str();
        let tools = event.range.tools(&self.policy.tools).unwrap_or_default();
        let arguments =
            tools.first().into_iter().flat_map(|tool| &tool.arguments).map(|argument| argument.name.as_str());
        let built_in = BuiltInField::of_calls().map(|row| row.name);
        let mut known: Vec<&str> =
            arguments.filter(|name| tools.iter().all(|tool| tool.argument(name).is_some())).collect();
        known.extend(
            built_in
                .chain(FLAGS.iter().map(|row| row.name))
                .filter(|name| !known.contains(name))
                .collect::<Vec<_>>(),
        );
        let owner = self.policy.tools.values().find(|tool| tool.argument(name).is_some());
        let help = match owner {
            Some(owner) if !event.range.only_tools() || tools.len() > 1 => {
                format!(
                    "not every tool in that range has it, with one type; bind a tool, such as `{}`, or use a field that all calls have",
                    owner.name
                )
            }
            _ => suggest(name, known),
        };
        self.no_field(event, word, help)
    }

    fn result_field(&mut self, event: &Event, word: &Word) -> Option<Typed> {
        let kind_in = |tool: &Tool| {
            let field = tool.result.iter().find(|field| field.name.as_ref() == Some(&word.text))?;
            Some(field.kind.unwrap_or(Type::Any))
        };
        if let Some(kind) = self.shared(event, kind_in) {
            return Some(self.read(event, Field::ResultPart(word.text.clone()), kind));
        }
        let tools = event.range.tools(&self.policy.tools).unwrap_or_default();
        let names = tools.iter().flat_map(|tool| &tool.result).filter_map(|field| field.name.as_ref());
        let help = match closest(&word.text, names.filter(|name| **name != word.text)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "list the field under `result:` in the spec of every tool in the range".to_owned(),
        };
        self.unknown(
            Code::UnknownField,
            word,
            format!("the result of `{}` has no field `{}`", event.range, word.text),
            help,
        )
    }

    /// `c.deletes except disposable`
    pub(super) fn except(&mut self, field: &'a Expr, list: &'a Expr) -> Option<Typed> {
        let (typed, list) = (self.expression(field), self.literal(list));
        match typed? {
            Typed::Values(read, kind) if self.is_chosen(read) => {
                let field = Field::Except(read.field, self.intern(&list?));
                Some(Typed::Values(self.derived(read, field), kind))
            }
            other => self.mismatch(
                field.span,
                "a field of a call or a reply",
                &other,
                "write, for example, `c.deletes except [\"build/\"]`",
            ),
        }
    }

    /// `has p.amount`
    pub(super) fn has(&mut self, expr: &'a Expr) -> Option<Formula> {
        let typed = self.expression(expr)?;
        let read = match &typed {
            Typed::Values(read, _) => Some(*read),
            Typed::Number(number) if matches!(expr.kind, ExprKind::Path(..)) => number.field(),
            _ => None,
        };
        match read {
            Some(read) => Some(self.has_values(read, expr.span)),
            None => self.mismatch(expr.span, "a field", &typed, "write, for example, `has p.amount`"),
        }
    }

    pub(super) fn has_values(&self, read: Read, span: Span) -> Formula {
        if !self.is_item(read) {
            return Formula::Flag(read.subject, Flag::Has(read.field));
        }
        let (left, right) = (Number::Constant(1.into()), Number::Size(read));
        Formula::Compare(Box::new(Comparison { left, order: Order::AtMost, right, spans: [span; 2] }))
    }

    /// Whether the field is one value of another, or is worked out from one.
    pub(super) fn is_item(&self, read: Read) -> bool {
        read.field.picked(&self.policy.fields).is_some()
    }

    /// Whether the agent wrote the field's values.
    pub(super) fn is_chosen(&self, read: Read) -> bool {
        let whole = &self.policy.fields[read.field.whole(&self.policy.fields).0];
        !whole.is_late() && !matches!(whole, Field::Text | Field::Records)
    }

    /// Another field of the same event.
    pub(super) fn derived(&mut self, read: Read, field: Field) -> Read {
        Read { field: self.field_id(field), ..read }
    }

    pub(super) fn read(&mut self, event: &Event, field: Field, kind: Type) -> Typed {
        let is_amount = kind == Type::Money && !field.is_late();
        let read = Read { subject: event.subject, field: self.field_id(field) };
        if kind.is_numeric() {
            Typed::Number(Numeric::read(read, is_amount))
        } else {
            Typed::Values(read, kind)
        }
    }

    fn field_id(&mut self, field: Field) -> FieldId {
        let fields = &mut self.policy.fields;
        let index = fields.iter().position(|known| *known == field).unwrap_or_else(|| {
            fields.push(field);
            fields.len() - 1
        });
        FieldId(index)
    }

    fn no_field<T>(&mut self, event: &Event, word: &Word, help: String) -> Option<T> {
        self.report(
            Code::UnknownField,
            word.span,
            format!("`{}` has no field `{}`", event.range, word.text),
            help,
        )
    }
}

/// The type of the tool's destinations, if they are all URLs or all mail addresses.
fn address_type(tool: &Tool) -> Option<Type> {
    let first = tool.with_role(Role::Destination).next()?.kind;
    let is_only = tool.destination.is_none()
        && !tool.runs_commands()
        && tool.with_role(Role::Destination).all(|argument| argument.kind == first);
    (is_only && matches!(first, Type::Url | Type::Email)).then_some(first)
}
