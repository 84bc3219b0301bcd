//! The checker: it resolves names and checks types, and builds the checked form as it goes.
//!
//! A function here that returns `None` has already reported why, or met a name whose own mistake
//! was reported. So one run finds many mistakes, and none twice.

mod authority;
mod expressions;
mod fields;
mod functions;
mod groups;
mod items;
mod lists;
mod names;
mod numbers;
mod outcomes;
mod overrides;
mod relations;
mod scripts;
mod typed;

use std::collections::HashMap;

use super::Checked;
use super::checked::{Clause, Formula, Invariant, LabelId, ListId, Query, Severity, Subject, Variable};
use super::imports::{Gathered, Namespace};
use super::plan;
use super::range::{Kind, Range};
use super::walk::Sign;
use crate::diagnostic::{Code, Mistake, PolicyError, Span, suggest};
use crate::syntax::ast::{self, ItemKind, Rule, Word};
use crate::tools::pattern::Reading;
use names::Names;

/// Limits on a rule once its predicates and labels are written out.
const MOST_DEPTH: usize = 96;
const MOST_NODES: usize = 200_000;
const MOST_BINDERS: usize = 8;
/// Each invariant raises the limit on nodes by this much, so that a policy may have many ordinary ones.
const NODES_PER_INVARIANT: usize = 500;

pub(super) fn check(gathered: Gathered, is_stored: bool) -> Result<Checked, PolicyError> {
    let Gathered { sources, files, items, imports, tools, mistakes, broken_names, is_partial } = gathered;
    let mut checker = Checker {
        policy: Checked { sources, files, tools, ..Checked::default() },
        names: Names::default(),
        scope: Scope::new(Namespace::Policy),
        expanding: Vec::new(),
        lists: HashMap::new(),
        list_ids: HashMap::new(),
        is_delegating: false,
        sign: Sign::Plus,
        is_stored,
        depth: 0,
        nodes: 0,
        mistakes,
        broken_names,
        is_partial,
    };
    checker.declare(&items);
    // Tests name invariants, wherever those are written, and claims must not renumber what those use.
    let (tests, others): (Vec<_>, Vec<_>) =
        items.iter().partition(|(_, item)| matches!(item.kind, ItemKind::Test(_) | ItemKind::Claim(_)));
    for (namespace, item) in others.into_iter().chain(tests) {
        checker.scope = Scope::new(*namespace);
        checker.item(item);
    }
    checker.apply_overrides(&items, &imports);
    let labels = checker.policy.labels.clone();
    checker.policy.label_tests =
        labels.iter().filter_map(|label| checker.label_of_any_event(label)).collect();

    let Checker { policy, mut mistakes, .. } = checker;
    // A file that was cut short or never saved must not quietly allow everything.
    if mistakes.is_empty() && policy.tools.is_empty() && items.len() == 1 {
        let help = "it would let everything commit; add `use std.core`, or an `invariant`";
        mistakes.push(Mistake::new(Code::EmptyPolicy, Span::new(0, 0..0), "this policy is empty", help));
    }
    if mistakes.is_empty() { Ok(policy) } else { Err(PolicyError::new(policy.sources, mistakes)) }
}

struct Checker<'a> {
    policy: Checked,
    names: Names<'a>,
    scope: Scope<'a>,
    /// The definitions being written out, innermost last.
    expanding: Vec<Span>,
    /// Each list constant's value, by the place of its name.
    lists: HashMap<Span, Option<typed::Literal>>,
    /// The lists that have the same entries, one for each name.
    list_ids: HashMap<Vec<lists::EntryKey>, Vec<ListId>>,
    /// Inside a `delegate` item, where delegations do not count, so that none is passed on.
    is_delegating: bool,
    /// What becomes of the rule's failure if the part that is being checked turns true.
    sign: Sign,
    /// The policy is one that a transaction began with. It must still compile, whatever has since become a mistake.
    is_stored: bool,
    depth: usize,
    nodes: usize,
    mistakes: Vec<Mistake>,
    broken_names: Vec<String>,
    is_partial: bool,
}

struct Scope<'a> {
    namespace: Namespace,
    /// `None` for a binder whose range had a mistake.
    events: Vec<(&'a str, Option<Event>)>,
    items: Vec<(&'a str, items::Item)>,
}

impl Scope<'_> {
    fn new(namespace: Namespace) -> Self {
        Self { namespace, events: Vec::new(), items: Vec::new() }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.events.iter().map(|(name, _)| *name).chain(self.items.iter().map(|(name, _)| *name))
    }
}

#[derive(Clone)]
struct Event {
    subject: Subject,
    range: Range,
}

impl<'a> Checker<'a> {
    fn item(&mut self, item: &'a ast::Item) -> Option<()> {
        match &item.kind {
            ItemKind::UseLibrary(_)
            | ItemKind::UseFile { .. }
            | ItemKind::Sanitise(_)
            | ItemKind::Override { .. } => {}
            ItemKind::Hide(hide) => self.hiding(hide)?,
            ItemKind::Grant(grant) => {
                self.with_sign(Sign::Minus, |checker| checker.authority_item(None, grant))?
            }
            ItemKind::Delegate(field, delegation) => {
                self.with_sign(Sign::Minus, |checker| checker.authority_item(Some(field), delegation))?
            }
            ItemKind::Const { name, .. } if self.is_group(&name.text) => drop(self.group(&name.text)?),
            ItemKind::Const { name, .. } => drop(self.constant(name)?),
            ItemKind::Extend { name, with, .. } => {
                self.keyword(with, &["with"]);
                if !self.is_group(&name.text) {
                    self.constant(name)?;
                }
            }
            ItemKind::Vouch(list) => {
                let list = self.literal(list)?;
                let list = self.intern_as(&list, Reading::Strict);
                self.policy.vouched.push(list);
            }
            ItemKind::Assume { what, programs } => {
                self.keyword(what, &["offline"]);
                let list = self.literal(programs)?;
                if list.entries.iter().any(|entry| entry.expires.is_some()) {
                    return self.report(
                        Code::TypeMismatch,
                        programs.span,
                        "an assumption cannot expire",
                        "remove `until`",
                    );
                }
                self.policy.offline.extend(list.entries.iter().map(|entry| entry.pattern.clone()));
            }
            ItemKind::Label { name, rule } => {
                let rule = rule.as_ref()?;
                self.keyword(&rule.on, &["on"]);
                let (_, event) = self.bind(&rule.binder);
                self.label_rule(self.scope.namespace, name, rule, &event?)?;
            }
            ItemKind::Predicate(predicate) => {
                for parameter in &predicate.parameters {
                    match self.item_parameter(parameter) {
                        Some(item) => self.name_item(&parameter.name, item),
                        None => drop(self.bind(parameter)),
                    }
                }
                let scope = std::mem::replace(&mut self.scope, Scope::new(Namespace::Policy));
                self.expand(&predicate.name, scope, |checker| checker.formula(&predicate.body))?;
            }
            ItemKind::Invariant(invariant) => {
                self.nodes = self.nodes.saturating_sub(NODES_PER_INVARIANT);
                let invariant = self.invariant(invariant, &item.doc)?;
                self.policy.invariants.push(invariant);
            }
            ItemKind::Claim(ast::Invariant { outcome: Some(ast::Else { severity: word, .. }), .. }) => {
                let help = "remove `else`; to stop or warn of a task, write an `invariant`";
                return self.report(Code::Syntax, word.span, "a claim is proved, and has no outcome", help);
            }
            ItemKind::Claim(claim) => {
                let claim = self.invariant(claim, &item.doc)?;
                self.policy.claims.push(claim);
            }
            ItemKind::Test(test) => self.test(test)?,
        }
        Some(())
    }

    fn invariant(&mut self, invariant: &'a ast::Invariant, doc: &str) -> Option<Invariant> {
        let (counterexample, clause) = match &invariant.rule {
            Rule::Forbid(selection) => (self.select(selection, |_| Some((Vec::new(), ()))), Clause::Forbid),
            Rule::Require(selection, requirement) => {
                let unmet = |checker: &mut Self| Some((vec![checker.negation(requirement)?], ()));
                let query = match selection {
                    Some(selection) => self.select(selection, unmet),
                    None => unmet(self).map(|(unmet, ())| {
                        (plan::query(requirement.span, Vec::new(), unmet, &self.policy.fields), ())
                    }),
                };
                (query, Clause::Require(requirement.span))
            }
        };
        let (severity, quorum) = match &invariant.outcome {
            Some(written) => self.outcome(written)?,
            None => (Severity::Abort, None),
        };
        Some(Invariant {
            name: invariant.name.text.clone(),
            doc: doc.to_owned(),
            span: invariant.name.span,
            advice: invariant.advice.as_ref().map(|advice| advice.text.clone()),
            counterexample: counterexample?.0,
            severity,
            quorum,
            overridden: None,
            clause,
        })
    }

    /// Checks a selection. `inside` sees its binders, and may add conditions.
    fn select<T>(
        &mut self,
        selection: &'a ast::Selection,
        inside: impl FnOnce(&mut Self) -> Option<(Vec<Formula>, T)>,
    ) -> Option<(Query, T)> {
        self.query(selection.span, &selection.binders, selection.condition.as_ref(), inside)
    }

    fn query<T>(
        &mut self,
        span: Span,
        binders: &'a [ast::Binder],
        condition: Option<&'a ast::Expr>,
        inside: impl FnOnce(&mut Self) -> Option<(Vec<Formula>, T)>,
    ) -> Option<(Query, T)> {
        if let Some(extra) = binders.get(MOST_BINDERS) {
            let message = format!("a rule may bind {MOST_BINDERS} events at once");
            return self.report(Code::TooComplex, extra.name.span, message, "move some into an `exists(…)`");
        }
        let outer = self.scope.events.len();
        let binders: Vec<_> = binders.iter().map(|binder| self.bind(binder)).collect();
        let condition = condition.map_or(Some(Formula::Constant(true)), |condition| self.formula(condition));
        let inside = inside(self);
        self.scope.events.truncate(outer);

        let binders = binders
            .into_iter()
            .map(|(variable, event)| Some((variable, event?.range)))
            .collect::<Option<_>>()?;
        let (mut conditions, value) = inside?;
        conditions.insert(0, condition?);
        Some((plan::query(span, binders, conditions, &self.policy.fields), value))
    }

    fn bind(&mut self, binder: &'a ast::Binder) -> (Variable, Option<Event>) {
        let name = &binder.name;
        self.refuse_rebinding(name);
        let subject = self.new_subject();
        let range = if self.ranges_over_items(binder) {
            self.misplaced_items(binder)
        } else {
            self.range(&binder.range)
        };
        let event = range.map(|range| Event { subject, range });
        self.scope.events.push((&name.text, event.clone()));
        (subject.variable, event)
    }

    fn refuse_rebinding(&mut self, name: &Word) {
        if self.scope.names().any(|bound| bound == name.text) {
            let message = format!("`{}` is already bound", name.text);
            self.report::<()>(Code::Duplicate, name.span, message, "choose another name for it");
        }
    }

    fn new_subject(&mut self) -> Subject {
        self.policy.variables += 1;
        Subject { variable: Variable(self.policy.variables - 1), via_call: false }
    }

    fn label_of_any_event(&mut self, label: &str) -> Option<(Variable, Formula)> {
        let event = Event { subject: self.new_subject(), range: Range::of(Kind::Event) };
        let label = LabelId(self.policy.labels.iter().position(|known| known == label)?);
        Some((event.subject.variable, self.labelled(&event, label)?))
    }

    /// Checks the body of a definition in its own scope, refusing one that leads back to itself.
    fn expand<T>(
        &mut self,
        name: &Word,
        scope: Scope<'a>,
        body: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if self.expanding.contains(&name.span) {
            let message = format!("`{}` is defined in terms of itself", name.text);
            return self.report(
                Code::Cycle,
                name.span,
                message,
                "definitions cannot recur; `reaches` follows chains of any length",
            );
        }
        self.expanding.push(name.span);
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = body(self);
        self.scope = outer;
        self.expanding.pop();
        result
    }

    /// Runs `body` one level deeper, unless the rule has grown past its limits.
    fn nested<T>(&mut self, span: Span, body: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.nodes += 1;
        if self.depth >= MOST_DEPTH || self.nodes > MOST_NODES {
            if self.mistakes.iter().all(|mistake| mistake.code != Code::TooComplex) {
                let message =
                    "this is too large or too deeply nested, once its predicates and labels are written out";
                self.report::<()>(
                    Code::TooComplex,
                    span,
                    message,
                    "split the rule, or use fewer layers of predicates",
                );
            }
            return None;
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    /// Checks a word that the grammar takes for any name.
    fn keyword(&mut self, word: &Word, allowed: &[&str]) -> Option<()> {
        if allowed.contains(&word.text.as_str()) {
            return Some(());
        }
        self.report(
            Code::Syntax,
            word.span,
            format!("`{}` was not expected here", word.text),
            suggest(&word.text, allowed),
        )
    }

    fn choice<T: Copy>(&mut self, word: &Word, what: &str, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(name, _)| *name == word.text).map(|(_, choice)| *choice).or_else(|| {
            let help = suggest(&word.text, choices.iter().map(|(name, _)| name));
            self.report(Code::Syntax, word.span, format!("`{}` is not {what}", word.text), help)
        })
    }

    /// Reports a name that was not found, unless an earlier mistake may have hidden it.
    fn unknown<T>(&mut self, code: Code, word: &Word, message: String, help: String) -> Option<T> {
        if self.is_partial || self.broken_names.contains(&word.text) {
            return None;
        }
        self.report(code, word.span, message, help)
    }

    fn report<T>(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        self.mistakes.push(Mistake::new(code, span, message, help));
        None
    }

    fn quote(&self, span: Span) -> String {
        crate::escape::printable(&span.quote(&self.policy.sources))
    }
}

impl Formula {
    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}
