//! Checks `grant`, `delegate` and conditional `vouch` items. Like label rules, they are inlined wherever a rule asks
//! about them.

use super::items::Item;
use super::typed::Typed;
use super::{Checker, Event, Scope};
use crate::diagnostic::{Code, Span};
use crate::policy::checked::{Field, Formula, Pick, Query, Read, Subject};
use crate::policy::imports::Namespace;
use crate::policy::plan;
use crate::policy::range::{Kind, Range};
use crate::syntax::ast::{Authority, Delegated};

impl<'a> Checker<'a> {
    /// Checks the item by itself, so that a mistake is found even if nothing uses it.
    pub(super) fn authority_item(&mut self, field: Option<&'a Delegated>, item: &'a Authority) -> Option<()> {
        if let Some((word, _)) = &item.sources {
            self.keyword(word, &[if field.is_some() { "to" } else { "by" }]);
        }
        let call = self.bind(&item.call).1?;
        if !(call.range.only_calls() || (field.is_some() && call.range.only_calls_and_replies())) {
            let message = format!("`{}` ranges over more than calls", item.call.name.text);
            let help = "bind a tool or a capability first, as in `c: payment.send`";
            return self.report(Code::TypeMismatch, item.call.name.span, message, help);
        }
        if field.is_none() {
            self.policy.grants.push((call.range.clone(), item.call.name.span));
        }
        self.authority(self.scope.namespace, field, item, call.subject).map(drop)
    }

    /// `granted(c)`: by the host, or by any `grant` item.
    pub(super) fn granted(&mut self, call: &Event) -> Option<Formula> {
        let host = self.new_subject();
        let conditions = vec![before(host, call.subject), Formula::Covers(host, call.subject)];
        let binders = vec![(host.variable, Range::of(Kind::Grant))];
        let mut ways = vec![plan::query(Span::new(0, 0..0), binders, conditions, &self.policy.fields)];
        ways.extend(self.authorities(call, false)?);
        let ways = ways.into_iter().map(|query| Formula::Exists(Box::new(query)));
        Some(Formula::Granted(call.subject, Box::new(Formula::Any(ways.collect()))))
    }

    /// `scoped(c)`: some `grant` item speaks of calls like it.
    pub(super) fn scoped(&mut self, call: &Event) -> Option<Formula> {
        let mut members = Vec::new();
        for (namespace, _, item) in
            self.names.authorities.clone().into_iter().filter(|(_, field, _)| field.is_none())
        {
            members.extend(self.range_in(namespace, &item.call.range)?.0);
        }
        Some(Formula::InRange(call.subject, Range(members)))
    }

    /// A query for each delegation, or else each grant, that could apply to the call.
    pub(super) fn authorities(&mut self, call: &Event, delegations: bool) -> Option<Vec<Query>> {
        let mut queries = Vec::new();
        if delegations && self.is_delegating {
            return Some(queries);
        }
        for (namespace, field, item) in self.names.authorities.clone() {
            if field.is_some() == delegations
                && self.range_in(namespace, &item.call.range)?.could_meet(&call.range)
            {
                queries.push(self.authority(namespace, field, item, call.subject)?);
            }
        }
        Some(queries)
    }

    fn authority(
        &mut self,
        namespace: Namespace,
        field: Option<&'a Delegated>,
        item: &'a Authority,
        call: Subject,
    ) -> Option<Query> {
        let range = self.range_in(namespace, &item.call.range)?;
        let scope = Scope {
            events: vec![(&item.call.name.text, Some(Event { subject: call, range: range.clone() }))],
            ..Scope::new(namespace)
        };
        let sources = item.sources.as_ref().map_or(&[][..], |(_, sources)| sources);
        let was_delegating = self.is_delegating;
        self.is_delegating |= field.is_some();
        let query = self.expand(&item.call.name, scope, |checker| {
            let delegated = match field {
                Some(field) => Some(checker.delegated(field, call, item)?),
                None => None,
            };
            checker.query(item.call.name.span, sources, item.condition.as_ref(), |checker| {
                let sources: Vec<Event> = checker.scope.events[1..]
                    .iter()
                    .map(|(_, event)| event.clone())
                    .collect::<Option<_>>()?;
                let mut conditions = vec![Formula::InRange(call, range)];
                conditions.extend(sources.iter().map(|source| before(source.subject, call)));
                match (delegated, sources.first()) {
                    (Some((field, _)), Some(source)) => {
                        conditions.push(checker.supplies(source, field, item)?)
                    }
                    (Some((_, Some(value))), None) => {
                        conditions.push(checker.has_values(value, item.call.name.span))
                    }
                    _ => {}
                }
                Some((conditions, ()))
            })
        });
        self.is_delegating = was_delegating;
        let (mut query, ()) = query?;
        if field.is_some() && sources.is_empty() {
            // The last two, that the call and the value are the item's concern, spare the work of the rest.
            query.conditions.rotate_right(2);
        }
        Some(query)
    }

    fn supplies(&mut self, source: &Event, field: Read, item: &Authority) -> Option<Formula> {
        if !source.range.only(|kind| matches!(kind, Kind::Result | Kind::Message(_))) {
            let span = item.sources.as_ref()?.1.first()?.name.span;
            let help = "put the result that gives the value first, as in `to r: result, u: user`";
            return self.report(
                Code::TypeMismatch,
                span,
                "this source has no text to take a value from",
                help,
            );
        }
        Some(Formula::Supplies(source.subject, field))
    }

    /// The field, and the value of it that is being vouched for if that is given a name.
    fn delegated(
        &mut self,
        Delegated { name, field }: &'a Delegated,
        call: Subject,
        item: &Authority,
    ) -> Option<(Read, Option<Read>)> {
        match self.expression(field)? {
            Typed::Values(read, kind)
                if read.subject == call
                    && self.is_chosen(read)
                    && !read.field.holds_hosts(&self.policy.fields) =>
            {
                let value = name.as_ref().map(|name| {
                    let value = self.derived(read, Field::Item(read.field, Pick::Chosen));
                    self.name_item(name, Item::Value(value, kind));
                    value
                });
                Some((read, value))
            }
            other => {
                let help = format!(
                    "name the field whose values are vouched for, as in `{}.destinations`",
                    item.call.name.text
                );
                self.mismatch(field.span, "an argument of the call", &other, &help)
            }
        }
    }
}

fn before(first: Subject, second: Subject) -> Formula {
    Formula::Before { first, second, window: None }
}
