//! Constants, and lists of patterns.

use std::rc::Rc;

use jiff::Timestamp;

use super::expressions::Typed;
use super::{Checker, Scope};
use crate::diagnostic::{Code, Span, suggest};
use crate::input::time;
use crate::policy::checked::{Entry, List, ListId};
use crate::syntax::ast::{self, Expr, ExprKind, Word};
use crate::tools::pattern::Pattern;

/// A string, a regular expression or a list of them, written in the policy.
#[derive(Clone)]
pub(super) struct Literal {
    pub name: String,
    pub entries: Rc<Vec<Entry>>,
    /// One plain string.
    pub is_text: bool,
}

pub(super) type EntryKey = (std::mem::Discriminant<Pattern>, String, Option<Timestamp>);

impl<'a> Checker<'a> {
    pub(super) fn constant(&mut self, name: &'a Word) -> Option<Typed> {
        let Some(definition) = self.names.constants.get(self.scope.realm, &name.text).cloned() else {
            let bound = self.scope.events.iter().map(|(bound, _)| *bound);
            let help = match self.policy.tools.contains_key(&name.text) {
                true => format!("bind a call of the tool first, as in `exists(c: {})`", name.text),
                false => suggest(&name.text, bound.chain(self.names.constants.names())),
            };
            return self.unknown(Code::UnknownName, name, format!("`{}` is not defined", name.text), help);
        };
        if let Some(known) = self.lists.get(&definition.name.span) {
            return known.clone().map(Typed::Literal);
        }
        let constant = &definition.body;
        let typed = self.expand(definition.name, Scope::new(definition.realm), |checker| {
            let mut list = match checker.expression(constant.value)? {
                Typed::Literal(list) => Literal { name: format!("`{}`", name.text), ..list },
                other if constant.extensions.is_empty() => return Some(other),
                other => {
                    return checker.mismatch(
                        constant.value.span,
                        "a list",
                        &other,
                        "only a list can be extended",
                    );
                }
            };
            for (realm, extension) in &constant.extensions {
                checker.scope.realm = *realm;
                let more = checker.literal(extension)?;
                checker.append(&mut list, &more, None, extension.span)?;
            }
            Some(Typed::Literal(list))
        });
        match &typed {
            Some(Typed::Literal(list)) => self.lists.insert(definition.name.span, Some(list.clone())),
            Some(_) => None,
            None => self.lists.insert(definition.name.span, None),
        };
        typed
    }

    pub(super) fn literal(&mut self, expr: &'a Expr) -> Option<Literal> {
        match self.expression(expr)? {
            Typed::Literal(literal) => Some(literal),
            other => self.mismatch(
                expr.span,
                "a string or a list",
                &other,
                "lists hold strings, as in `[\"*@corp.example\"]`",
            ),
        }
    }

    pub(super) fn written_literal(&mut self, expr: &'a Expr) -> Option<Literal> {
        let mut literal = Literal {
            name: self.quote(expr.span),
            entries: Rc::default(),
            is_text: matches!(expr.kind, ExprKind::Text(_)),
        };
        let (pattern, help) = match &expr.kind {
            ExprKind::Text(text) => {
                (Pattern::glob(text), "`*` stands for any text; in a host name it may only come first")
            }
            ExprKind::Regex(source) => {
                (Pattern::regex(source), "put `\\` before a character that should stand for itself")
            }
            ExprKind::List(entries) => {
                self.each(entries, |checker, entry| checker.entry(&mut literal, entry))?;
                return Some(literal);
            }
            _ => return self.literal(expr),
        };
        match pattern {
            Ok(pattern) => {
                Some(Literal { entries: Rc::new(vec![Entry { pattern, expires: None }]), ..literal })
            }
            Err(reason) => {
                self.report(Code::BadPattern, expr.span, format!("this pattern is not valid: {reason}"), help)
            }
        }
    }

    fn entry(&mut self, list: &mut Literal, entry: &'a ast::Entry) -> Option<()> {
        let more = self.literal(&entry.value);
        let expires = match &entry.expiry {
            Some((until, date)) => {
                self.keyword(until, &["until"])?;
                // A date includes the whole of its day.
                let day = jiff::SignedDuration::from_hours(if date.text.contains('T') { 0 } else { 24 });
                Some(self.time(date)?.checked_add(day).unwrap_or(Timestamp::MAX))
            }
            None => None,
        };
        self.append(list, &more?, expires, entry.value.span)
    }

    fn append(
        &mut self,
        list: &mut Literal,
        more: &Literal,
        expires: Option<Timestamp>,
        span: Span,
    ) -> Option<()> {
        self.nodes += more.entries.len() / 2;
        self.nested(span, |_| {
            let earliest = |own: Option<Timestamp>| own.into_iter().chain(expires).min();
            let entries = more
                .entries
                .iter()
                .map(|entry| Entry { pattern: entry.pattern.clone(), expires: earliest(entry.expires) });
            Rc::make_mut(&mut list.entries).extend(entries);
            list.is_text = false;
            Some(())
        })
    }

    pub(super) fn time(&mut self, word: &Word) -> Option<Timestamp> {
        time::parse(&word.text).or_else(|| {
            self.report(
                Code::BadLiteral,
                word.span,
                format!("`{}` is not a real date or time", word.text),
                format!("write {}", time::EXPECTED),
            )
        })
    }

    pub(super) fn intern(&mut self, literal: &Literal) -> ListId {
        let key = |entry: &Entry| {
            (std::mem::discriminant(&entry.pattern), entry.pattern.source().to_owned(), entry.expires)
        };
        let equals = self.list_ids.entry(literal.entries.iter().map(key).collect()).or_default();
        let lists = &mut self.policy.lists;
        equals.iter().copied().find(|id| lists[id.0].name == literal.name).unwrap_or_else(|| {
            let id = ListId(lists.len());
            equals.push(id);
            lists.push(List {
                name: literal.name.clone(),
                entries: literal.entries.to_vec(),
                original: equals[0],
            });
            id
        })
    }
}
