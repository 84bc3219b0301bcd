//! Checks constants, and lists of patterns.

use std::rc::Rc;

use jiff::Timestamp;

use super::typed::{Literal, Numeric, Typed};
use super::{Checker, Scope};
use crate::diagnostic::{Code, Span, closest, suggest};
use crate::input::time;
use crate::policy::checked::{Entry, List, ListId};
use crate::policy::origin::Origin;
use crate::policy::walk::Sign;
use crate::syntax::ast::{self, Expr, ExprKind, Word};
use crate::tools::pattern::{HOME_VARIABLES, Pattern, Reading};

pub(super) type EntryKey = (std::mem::Discriminant<Pattern>, String, Option<Timestamp>);

impl<'a> Checker<'a> {
    pub(super) fn constant(&mut self, name: &'a Word) -> Option<Typed> {
        let Some(definition) = self.names.constants.get(self.scope.namespace, &name.text).cloned() else {
            if let Some((_, origin)) = Origin::ALL.iter().find(|(known, _)| *known == name.text) {
                return Some(Typed::Number(Numeric::constant((*origin as u8).into())));
            }
            let origin = Origin::ALL
                .iter()
                .map(|(known, _)| *known)
                .filter(|known| closest(&name.text, [known]).is_some());
            let help = match self.policy.tools.contains_key(&name.text) {
                true => format!("bind a call of the tool first, as in `exists(c: {})`", name.text),
                false => suggest(
                    &name.text,
                    self.scope
                        .names()
                        .chain(origin)
                        .chain(self.names.constants.names().map(|name| -> &str { name })),
                ),
            };
            return self.unknown(Code::UnknownName, name, format!("`{}` is not defined", name.text), help);
        };
        if self.is_group(&name.text) {
            let help = format!("write `c: {0}` or `c is {0}`", name.text);
            return self.report(
                Code::TypeMismatch,
                name.span,
                format!("`{}` is a group of tools", name.text),
                help,
            );
        }
        if let Some(known) = self.lists.get(&definition.name.span) {
            return known.clone().map(Typed::Literal);
        }
        let constant = &definition.body;
        let typed = self.expand(definition.name, Scope::new(definition.namespace), |checker| {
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
            for (namespace, extension) in &constant.extensions {
                checker.scope.namespace = *namespace;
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
            ExprKind::Text(text)
                if !self.is_stored
                    && let Some((reason, help)) = misconception(text) =>
            {
                (Err(reason.to_owned()), help)
            }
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

    /// The list, with the reading that is safe at this place in a rule.
    pub(super) fn intern(&mut self, literal: &Literal) -> ListId {
        self.intern_as(literal, self.reading())
    }

    pub(super) fn intern_as(&mut self, literal: &Literal, reading: Reading) -> ListId {
        let key = |entry: &Entry| {
            (std::mem::discriminant(&entry.pattern), entry.pattern.source().to_owned(), entry.expires)
        };
        let equals = self.list_ids.entry(literal.entries.iter().map(key).collect()).or_default();
        let lists = &mut self.policy.lists;
        let is_same = |list: &List| {
            list.name == literal.name
                && list.entries.first().is_none_or(|entry| entry.pattern.reading() == reading)
        };
        equals.iter().copied().find(|id| is_same(&lists[id.0])).unwrap_or_else(|| {
            let id = ListId(lists.len());
            let read = |entry: &Entry| Entry {
                pattern: entry.pattern.with_reading(reading),
                expires: entry.expires,
            };
            equals.push(id);
            lists.push(List {
                name: literal.name.clone(),
                entries: literal.entries.iter().map(read).collect(),
                original: equals[0],
            });
            id
        })
    }

    /// A pattern is read widely where a match can only make a rule fail.
    pub(super) fn reading(&self) -> Reading {
        if self.sign == Sign::Plus { Reading::Wide } else { Reading::Strict }
    }

    /// Checks a part of a rule. `sign` says what becomes of the part around it if it turns true, or grows.
    pub(super) fn with_sign<T>(&mut self, sign: Sign, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.sign;
        self.sign = match sign {
            Sign::Plus => outer,
            Sign::Minus => outer.flipped(),
            Sign::Both => sign,
        };
        let checked = check(self);
        self.sign = outer;
        checked
    }
}

/// What is wrong with a pattern that is well formed but cannot mean what its author did, and what to write.
fn misconception(pattern: &str) -> Option<(&'static str, &'static str)> {
    let word = pattern
        .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}'));
    let is_word = word.contains(char::is_alphanumeric) && !word.contains(' ');
    let first = pattern.split(['/', '\\']).next().unwrap_or_default();
    let is_variable = (first.starts_with('$')
        || first.len() > 2 && first.starts_with('%') && first.ends_with('%'))
        && first.len() < pattern.len()
        && first.contains(char::is_uppercase)
        && !HOME_VARIABLES.contains(&first);
    let is_file =
        pattern.get(1..2) == Some(":") || pattern.trim_end_matches(char::is_alphanumeric).ends_with('.');
    let host = pattern.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
    Some(match pattern {
        _ if is_word && word != pattern => {
            ("it begins or ends with a space", "remove the space; to match one, use a regular expression")
        }
        _ if is_word && is_file && word.contains(char::is_control) => (
            "a backslash in it was read as an escape",
            "write `/` between folders, which matches Windows paths too",
        ),
        _ if is_variable => {
            ("variables are not expanded", "write the path from `~`, from `/` or from the workspace")
        }
        _ if is_word && pattern.starts_with('!') && pattern.contains(['/', '.']) => (
            "`!` does not make an exception",
            "take values out of a field with `except`, as in `c.reads except LIST`",
        ),
        _ if pattern.starts_with('^') && (pattern.ends_with('$') || pattern.contains(".*")) => {
            ("it is a regular expression in quotes", "put it between slashes, as in /^ACC-[0-9]+$/")
        }
        _ if host.contains("?.") => {
            ("in a URL, `?` begins the query", "write `*.` for any subdomain, or list each host")
        }
        _ => return None,
    })
}
