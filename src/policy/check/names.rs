//! Resolves the names in a policy: constants, predicates, labels and ranges.

use std::collections::BTreeMap;

use super::{Checker, Event, Scope};
use crate::diagnostic::{Code, Span, closest, suggest};
use crate::policy::checked::{Flag, Formula, Hiding, LabelId, Sanitiser};
use crate::policy::imports::Namespace;
use crate::policy::range::{Kind, Member, Range};
use crate::syntax::ast::{
    Authority, Delegated, Expr, Hide, Item, ItemKind, LabelRule, Predicate, RangeName, Sanitise, Word,
};
use crate::tools::{Capability, SECRET, TRUSTED, UNTRUSTED};
use crate::trace::Speaker;

#[derive(Default)]
pub(super) struct Names<'a> {
    pub constants: Table<'a, Constant<'a>>,
    pub predicates: Table<'a, &'a Predicate>,
    pub invariants: Table<'a, ()>,
    claims: Table<'a, ()>,
    /// `grant` items, and `delegate` items with their fields.
    pub authorities: Vec<(Namespace, Option<&'a Delegated>, &'a Authority)>,
    label_rules: Vec<(Namespace, &'a Word, &'a LabelRule)>,
}

#[derive(Clone)]
pub(super) struct Constant<'a> {
    pub value: &'a Expr,
    pub extensions: Vec<(Namespace, &'a Expr)>,
}

pub(super) struct Table<'a, T>(BTreeMap<(String, bool), Definition<'a, T>>);

#[derive(Clone)]
pub(super) struct Definition<'a, T> {
    pub namespace: Namespace,
    pub name: &'a Word,
    pub body: T,
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<'a, T> Table<'a, T> {
    /// Returns the place of the earlier definition, if the name is taken.
    fn define(&mut self, namespace: Namespace, name: &'a Word, body: T) -> Option<Span> {
        let definition = self
            .0
            .entry((name.text.clone(), namespace == Namespace::Library))
            .or_insert(Definition { namespace, name, body });
        (definition.name.span != name.span).then_some(definition.name.span)
    }

    fn key(&self, namespace: Namespace, name: &str) -> (String, bool) {
        (name.to_owned(), namespace == Namespace::Library || !self.0.contains_key(&(name.to_owned(), false)))
    }

    pub(super) fn get(&self, namespace: Namespace, name: &str) -> Option<&Definition<'a, T>> {
        self.0.get(&self.key(namespace, name))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.values().map(|definition| definition.name.text.as_str())
    }
}

impl<'a> Checker<'a> {
    /// Collects every definition first, so that items can come in any order.
    pub(super) fn declare(&mut self, items: &'a [(Namespace, Item)]) {
        self.policy.labels = [SECRET, UNTRUSTED, TRUSTED].map(str::to_owned).into();
        for (namespace, item) in items {
            let (name, earlier) = match &item.kind {
                ItemKind::Const { name, value } => (
                    name,
                    self.names.constants.define(*namespace, name, Constant { value, extensions: Vec::new() }),
                ),
                ItemKind::Predicate(predicate) => {
                    let name = &predicate.name;
                    (name, self.names.predicates.define(*namespace, name, predicate))
                }
                ItemKind::Invariant(invariant) => {
                    (&invariant.name, self.names.invariants.define(*namespace, &invariant.name, ()))
                }
                ItemKind::Claim(claim) => {
                    (&claim.name, self.names.claims.define(*namespace, &claim.name, ()))
                }
                ItemKind::Label { name, rule } => {
                    self.declare_label(*namespace, name, rule.as_ref());
                    continue;
                }
                _ => continue,
            };
            if let Some(earlier) = earlier {
                let message = format!(
                    "`{}` is already defined, at {}",
                    name.text,
                    earlier.location(&self.policy.sources)
                );
                let help = match item.kind {
                    ItemKind::Const { .. } => {
                        format!("rename one, or add to a list with `extend {} with […]`", name.text)
                    }
                    _ => "rename one of the two".to_owned(),
                };
                self.report::<()>(Code::Duplicate, name.span, message, help);
            }
        }
        self.refuse_hidden_constants();
        for (namespace, item) in items {
            if let ItemKind::Extend { name, value, .. } = &item.kind
                && let key = self.names.constants.key(*namespace, &name.text)
                && let Some(constant) = self.names.constants.0.get_mut(&key)
            {
                constant.body.extensions.push((*namespace, value));
            }
        }
        for (namespace, item) in items {
            match &item.kind {
                ItemKind::Grant(grant) => self.names.authorities.push((*namespace, None, grant)),
                ItemKind::Delegate(field, item) => {
                    self.names.authorities.push((*namespace, Some(field), item))
                }
                ItemKind::Sanitise(item) => _ = self.declare_sanitiser(item),
                _ => {}
            }
        }
        let used =
            self.policy.tools.values().flat_map(|tool| &tool.result).flat_map(|field| field.labels.clone());
        for (text, span) in used.collect::<Vec<_>>() {
            self.label(&Word { text, span });
        }
    }

    /// The library would not see such a constant, though its author nearly always means that it should.
    fn refuse_hidden_constants(&mut self) {
        let constants = &self.names.constants.0;
        let hiding = constants
            .iter()
            .filter(|((name, is_library), _)| !is_library && constants.contains_key(&(name.clone(), true)));
        for name in Vec::from_iter(hiding.map(|(_, own)| own.name).filter(|_| !self.is_stored)) {
            let message = format!(
                "the standard library already has `{}`, and its rules would not use this one",
                name.text
            );
            let help = format!(
                "to add to that list, write `extend {} with […]`; for one of your own, choose another name",
                name.text
            );
            self.report::<()>(Code::Duplicate, name.span, message, help);
        }
    }

    fn declare_label(
        &mut self,
        namespace: Namespace,
        name: &'a Word,
        rule: Option<&'a LabelRule>,
    ) -> Option<()> {
        if Kind::ALL.iter().any(|(kind, _)| *kind == name.text) || self.policy.tools.contains_key(&name.text)
        {
            return self.report(
                Code::Duplicate,
                name.span,
                format!("`{}` already names a kind of event or a tool", name.text),
                "choose another name",
            );
        }
        if name.text == TRUSTED || name.text == UNTRUSTED {
            let help =
                "mark result fields `trusted` in the tool's spec, or list destinations with `vouch […]`";
            return self.report(
                Code::Duplicate,
                name.span,
                "trust is set by tool specs, not by label rules",
                help,
            );
        }
        if !self.policy.labels.contains(&name.text) {
            // A misspelt `secret` would declare a new label, and every rule about secrets would miss it.
            if rule.is_some() && strsim::osa_distance(&name.text.to_lowercase(), SECRET) <= 1 {
                let help =
                    format!("did you mean `secret`? If not, declare `label {}` on a line above", name.text);
                self.report::<()>(
                    Code::UnknownLabel,
                    name.span,
                    format!("label `{}` is not declared", name.text),
                    help,
                );
            }
            self.policy.labels.push(name.text.clone());
        }
        self.names.label_rules.push((namespace, name, rule?));
        Some(())
    }

    fn declare_sanitiser(&mut self, item: &'a Sanitise) -> Option<()> {
        self.keyword(&item.with, &["with"]);
        let (label, tools) = (self.label(&item.label), self.range(&item.tools)?);
        if item.label.text == TRUSTED || item.label.text == UNTRUSTED {
            let help = "mark the tool's result `trusted` in its spec";
            return self.report(
                Code::TypeMismatch,
                item.label.span,
                "trust is set by tool specs, not by sanitisers",
                help,
            );
        }
        if !tools.only_tools() {
            let help = "name each tool whose result is safe";
            return self.report(
                Code::TypeMismatch,
                item.tools.first()?.word.span,
                "a sanitiser is a tool",
                help,
            );
        }
        let bits = match &item.budget {
            Some(budget) => Some(self.bits(budget)?),
            None => None,
        };
        self.policy.sanitisers.push(Sanitiser { label: label?, tools, bits });
        Some(())
    }

    pub(super) fn hiding(&mut self, item: &'a Hide) -> Option<()> {
        let label = self.label(&item.label);
        if item.label.text == TRUSTED {
            let help = "hide `secret`, `untrusted` or a label of your own";
            return self.report(Code::TypeMismatch, item.label.span, "trusted text needs no hiding", help);
        }
        let mut tools = Range::of(Kind::Call);
        if let Some((word, names)) = &item.tools {
            self.keyword(word, &["from"]);
            tools = self.range(names)?;
            if !tools.only_calls() {
                let help = "name the tools or capabilities whose results are hidden";
                return self.report(
                    Code::TypeMismatch,
                    names.first()?.word.span,
                    "only results can be hidden",
                    help,
                );
            }
        }
        let bits = match &item.budget {
            Some(budget) => Some(self.bits(budget)?),
            None => None,
        };
        self.policy.hidings.push(Hiding { label: label?, tools, bits });
        Some(())
    }

    pub(super) fn label(&mut self, word: &Word) -> Option<LabelId> {
        self.policy.labels.iter().position(|label| *label == word.text).map(LabelId).or_else(|| {
            let help = match closest(&word.text, &self.policy.labels) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("declare it in the policy with `label {}`", word.text),
            };
            self.unknown(Code::UnknownLabel, word, format!("label `{}` is not declared", word.text), help)
        })
    }

    /// `event is label`: by its tool's spec, or by any rule for the label.
    pub(super) fn labelled(&mut self, event: &Event, label: LabelId) -> Option<Formula> {
        let name = self.policy.labels[label.0].clone();
        let mut ways = Vec::new();
        let by_spec = self
            .policy
            .tools
            .values()
            .flat_map(|tool| &tool.result)
            .flat_map(|field| &field.labels)
            .any(|(used, _)| *used == name);
        // A label that any event can have may stay on a file, and come back on a later task's result.
        let by_rule = self.names.label_rules.iter().any(|(_, word, _)| word.text == name);
        let on_results = by_spec || by_rule || name == UNTRUSTED || name == SECRET;
        let on_relays =
            name == UNTRUSTED && event.range.could_meet(&Range::of(Kind::Message(Speaker::Relay)));
        if name == TRUSTED || on_relays || (on_results && event.range.could_meet(&Range::of(Kind::Result))) {
            ways.push(Formula::Labelled(event.subject, label));
        }
        for (namespace, word, rule) in
            self.names.label_rules.clone().into_iter().filter(|(_, word, _)| word.text == name)
        {
            let range = self.range_in(namespace, &rule.binder.range)?;
            if range.could_meet(&event.range) {
                let condition = self.label_rule(
                    namespace,
                    word,
                    rule,
                    &Event { subject: event.subject, range: range.clone() },
                )?;
                let condition = Formula::All(vec![Formula::InRange(event.subject, range), condition]);
                ways.push(Formula::LabelRule(
                    event.subject,
                    label,
                    (word.span, self.reading()),
                    Box::new(condition),
                ));
            }
        }
        if ways.is_empty() || self.policy.sanitisers.iter().all(|sanitiser| sanitiser.label != label) {
            return Some(Formula::Any(ways));
        }
        Some(Formula::All(vec![
            Formula::Any(ways),
            Formula::Flag(event.subject, Flag::Sanitised(label)).negated(),
        ]))
    }

    pub(super) fn label_rule(
        &mut self,
        namespace: Namespace,
        name: &Word,
        rule: &'a LabelRule,
        event: &Event,
    ) -> Option<Formula> {
        let Some(condition) = &rule.condition else { return Some(Formula::Constant(true)) };
        let scope =
            Scope { events: vec![(&rule.binder.name.text, Some(event.clone()))], ..Scope::new(namespace) };
        self.expand(name, scope, |checker| checker.formula(condition))
    }

    /// For an item that is written out in another's rule, and still means the groups of its own realm.
    pub(super) fn range_in(&mut self, namespace: Namespace, names: &[RangeName]) -> Option<Range> {
        let outer = std::mem::replace(&mut self.scope.namespace, namespace);
        let range = self.range(names);
        self.scope.namespace = outer;
        range
    }

    pub(super) fn range(&mut self, names: &[RangeName]) -> Option<Range> {
        let members = |name: &RangeName| match !name.quoted && self.is_group(&name.word.text) {
            true => self.group(&name.word.text).map(|group| group.0),
            false => self.member(name).or_else(|| self.unknown_member(name)).map(|member| vec![member]),
        };
        let members = Vec::from_iter(names.iter().map(members));
        Some(Range(members.into_iter().collect::<Option<Vec<_>>>()?.concat()))
    }

    pub(super) fn member(&self, RangeName { word, quoted }: &RangeName) -> Option<Member> {
        let kind = Kind::ALL.iter().find(|(name, _)| *name == word.text).map(|(_, kind)| Member::Kind(*kind));
        let built_in =
            kind.or_else(|| Capability::named(&word.text).map(Member::Capability)).filter(|_| !quoted);
        built_in.or_else(|| self.policy.tools.get(&word.text).cloned().map(Member::Tool))
    }

    pub(super) fn member_names(&self) -> Vec<String> {
        let built_in =
            Kind::ALL.iter().map(|(name, _)| *name).chain(Capability::ALL.iter().map(|(name, _)| *name));
        let groups = self.names.constants.names().filter(|name| self.is_group(name));
        self.policy.tools.keys().cloned().chain(built_in.chain(groups).map(str::to_owned)).collect()
    }

    fn unknown_member(&mut self, RangeName { word, .. }: &RangeName) -> Option<Member> {
        let help = match closest(&word.text, self.member_names()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if word.text.contains('.') => suggest(&word.text, Capability::ALL.map(|(name, _)| name)),
            None if self.policy.tools.is_empty() => {
                "import its spec with `use tools \"tools.yaml\"`".to_owned()
            }
            None => format!("add it to a tool spec, or {}", suggest(&word.text, self.policy.tools.keys())),
        };
        self.unknown(
            Code::UnknownTool,
            word,
            format!("`{}` is not a tool, a capability or a kind of event", word.text),
            help,
        )
    }
}
