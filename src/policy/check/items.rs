//! Checks binders over the values of a field, or the records of a result: `exists(v: c.destinations where …)`.
//!
//! Such a name is written out as a field of its event, so every test of a field works on it.

use super::typed::Typed;
use super::{Checker, Event};
use crate::diagnostic::{Code, suggest};
use crate::policy::checked::{Each, Field, Formula, Pick, Read};
use crate::policy::range::{Kind, Range};
use crate::policy::walk::Sign;
use crate::syntax::ast::{Binder, Expr, Over, RangeName, Word};
use crate::tools::value::Type;

#[derive(Clone, Copy)]
pub(super) enum Item {
    Value(Read, Type),
    Record(Read),
}

impl<'a> Checker<'a> {
    /// The event and the names after it, if the binder's range is a field such as `r.records`.
    fn ranged_field(&self, binder: &Binder) -> Option<(Option<Event>, Vec<Word>)> {
        let [name @ RangeName { word, quoted: false }] = &binder.range[..] else { return None };
        let (head, rest) = word.text.split_once('.').filter(|_| self.member(name).is_none())?;
        let (_, event) = self.scope.events.iter().rfind(|(bound, _)| *bound == head)?;
        let words = rest.split('.').map(|text| Word { text: text.to_owned(), span: word.span });
        Some((event.clone(), words.collect()))
    }

    pub(super) fn ranges_over_items(&self, binder: &Binder) -> bool {
        self.ranged_field(binder).is_some()
    }

    /// `exists(v: FIELD where …)` and `all(v: FIELD where … require …)`
    pub(super) fn over_items(&mut self, over: &'a Over, binder: &'a Binder) -> Option<Formula> {
        let (event, words) = self.ranged_field(binder)?;
        let (field, span) = (self.fields(event?, &words)?, words.first()?.span);
        let variable = self.new_subject().variable;
        let (read, item) = match field {
            Typed::Values(read, kind) => (read, self.item_of(read, kind, Pick::Bound(variable))),
            other => {
                return self.mismatch(span, "a field that holds text", &other, "compare a number as it is");
            }
        };
        let is_all = match (over.function.text.as_str(), &over.term, &over.requirement) {
            ("exists", None, None) => false,
            ("all", None, Some(_)) => true,
            _ => return self.misplaced_items(binder),
        };
        self.name_item(&binder.name, item);
        let sign = if is_all { Sign::Minus } else { Sign::Plus };
        let parts = self.with_sign(sign, |checker| {
            let condition =
                over.selection.condition.iter().map(|own| checker.formula(own)).collect::<Vec<_>>();
            condition
                .into_iter()
                .chain(over.requirement.iter().map(|own| checker.negation(own)))
                .collect::<Option<_>>()
        });
        self.scope.items.pop();
        let some = Formula::Some(Box::new(Each { variable, read, body: Formula::All(parts?) }));
        Some(if is_all { some.negated() } else { some })
    }

    pub(super) fn misplaced_items<T>(&mut self, binder: &Binder) -> Option<T> {
        let range = &binder.range.first()?.word;
        let help = format!(
            "give it an `exists` or an `all` of its own, as in `exists({}: {} where …)`",
            binder.name.text, range.text
        );
        self.report(
            Code::TypeMismatch,
            range.span,
            "only events can be bound here, and this is a field",
            help,
        )
    }

    pub(super) fn item_of(&mut self, read: Read, kind: Type, pick: Pick) -> Item {
        let item = self.derived(read, Field::Item(read.field, pick));
        if self.policy.fields[read.field.0] == Field::Records {
            Item::Record(item)
        } else {
            Item::Value(item, kind)
        }
    }

    pub(super) fn name_item(&mut self, name: &'a Word, item: Item) {
        self.refuse_rebinding(name);
        self.scope.items.push((&name.text, item));
    }

    /// `v`, `m.text` or `m.author`
    pub(super) fn item_fields(&mut self, item: Item, words: &[Word]) -> Option<Typed> {
        match (item, words) {
            (Item::Value(read, kind), _) => self.no_more_fields(Typed::Values(read, kind), words),
            (Item::Record(read), []) => Some(Typed::Record(read)),
            (Item::Record(read), [word, rest @ ..]) => {
                let typed = match word.text.as_str() {
                    "text" => Typed::Values(read, Type::Text),
                    "author" => Typed::Values(self.derived(read, Field::Author(read.field)), Type::Any),
                    name => {
                        let help = suggest(name, ["text", "author"]);
                        return self.report(
                            Code::UnknownField,
                            word.span,
                            format!("a record has no field `{name}`"),
                            help,
                        );
                    }
                };
                self.no_more_fields(typed, rest)
            }
        }
    }

    /// What a predicate's parameter stands for while the predicate is checked by itself, if it is a `value` or a
    /// `record`. A tool of either name comes first.
    pub(super) fn item_parameter(&mut self, parameter: &Binder) -> Option<Item> {
        let [name @ RangeName { word, quoted: false }] = &parameter.range[..] else { return None };
        let field = match word.text.as_str() {
            _ if self.member(name).is_some() => return None,
            "value" => Field::Target,
            "record" => Field::Records,
            _ => return None,
        };
        let event = Event { subject: self.new_subject(), range: Range::of(Kind::Event) };
        let Typed::Values(read, kind) = self.read(&event, field, Type::Any) else { return None };
        Some(self.item_of(read, kind, Pick::Chosen))
    }

    /// What is passed for such a parameter.
    pub(super) fn item_argument(&mut self, parameter: Item, argument: &'a Expr) -> Option<Item> {
        match (parameter, self.expression(argument)?) {
            (Item::Value(..), Typed::Values(read, _)) => Some(Item::Value(read, Type::Any)),
            (Item::Record(_), Typed::Record(read)) => Some(Item::Record(read)),
            (Item::Value(..), other) => self.mismatch(
                argument.span,
                "a value",
                &other,
                "pass a field, or a name bound as in `exists(v: c.destinations where …)`",
            ),
            (Item::Record(_), other) => self.mismatch(
                argument.span,
                "a record",
                &other,
                "pass a name bound as in `exists(m: r.records where …)`",
            ),
        }
    }
}
