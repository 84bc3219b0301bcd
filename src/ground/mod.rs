//! The grounder: it evaluates a rule on a finite trace, by replacing each quantifier with its instances. The result
//! is a quantifier-free formula, often just a constant.
//!
//! Both engines and the explanations use this one definition of what the language means. They differ in the [`Mode`],
//! which says how much is simplified on the way.

mod arithmetic;
mod atoms;
mod bindings;
mod candidates;
mod index;
mod items;
mod labels;
mod lineage;
mod lookup;
mod parts;
mod relevance;
mod search;
mod tally;
mod waits;

use std::cell::RefCell;

use rust_decimal::Decimal;

use crate::facts::Facts;
use crate::facts::slot::Element;
use crate::policy::checked::{Formula, Query, Subject, Variable};
use crate::smt::symbol::Symbol;
use crate::smt::term::{Domain, Junction, Num, NumShape, Prop, PropShape};
use crate::smt::{Definitions, Undecided};
use crate::trace::EventId;
use bindings::Bindings;
pub(crate) use index::Indexes;
pub(crate) use labels::{alone, labelled_events};
pub(crate) use search::Next;
pub(crate) use waits::Wait;

/// A term that is kept costs memory, and the solver's time, so it is charged for in steps.
const STEPS_PER_KEPT_TERM: u64 = 50;

#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    /// Facts become constants, and the indexes skip events that cannot matter.
    Fold(&'a Indexes),
    /// Facts are named, and only those that decide the formula are kept.
    Slice,
    /// Facts are named, and nothing is worked out from them.
    Unfold,
}

/// How a formula is read on a trace that may go on: the neutral, strong and weak semantics of runtime verification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Modality {
    /// Nothing more will happen.
    Final,
    /// True only if it stays true whatever happens next.
    Surely,
    /// False only if it stays false whatever happens next.
    Possibly,
}

impl Modality {
    fn flipped(self) -> Self {
        match self {
            Self::Final => Self::Final,
            Self::Surely => Self::Possibly,
            Self::Possibly => Self::Surely,
        }
    }

    /// The value of something that later events could make either true or false.
    fn undetermined(self) -> Prop {
        Prop::Constant(self == Self::Possibly)
    }
}

pub(crate) type Grounded<T> = Result<T, Undecided>;

pub(crate) struct Grounder<'a> {
    facts: &'a Facts,
    mode: Mode<'a>,
    /// Binders range over this many events.
    limit: usize,
    /// The event that each variable stands for, or the place if it ranges over values or records.
    bindings: Bindings,
    /// The value whose delegations are being searched.
    element: Option<Element>,
    /// Values that count as vouched for, so that an explanation can go on to the next that is not.
    pub(crate) excused: Vec<Element>,
    budget: &'a mut u64,
    /// How many searches have been begun.
    searches: u64,
    /// What could yet change the answers given, if that is being noted.
    waits: Option<RefCell<Vec<Wait>>>,
    /// The lineage closure, in `Unfold` mode.
    pub definitions: Definitions,
}

impl<'a> Grounder<'a> {
    pub(crate) fn new(facts: &'a Facts, mode: Mode<'a>, limit: usize, budget: &'a mut u64) -> Self {
        Self {
            facts,
            mode,
            limit,
            bindings: Bindings::default(),
            element: None,
            excused: Vec::new(),
            budget,
            searches: 0,
            waits: None,
            definitions: Definitions::new(),
        }
    }

    pub(crate) fn bind(&mut self, variable: Variable, event: EventId) {
        self.bindings.set(variable, event.0);
    }

    fn bound(&self, variable: Variable) -> EventId {
        EventId(self.bindings.get(variable))
    }

    /// Whether `events`, one for each binder, meet the query's conditions.
    pub(crate) fn answer(&mut self, query: &Query, events: &[EventId], modality: Modality) -> Grounded<Prop> {
        query.binders.iter().zip(events).for_each(|(binder, event)| self.bind(binder.variable, *event));
        self.all(query.conditions.iter().map(|condition| &condition.formula), modality)
    }

    pub(crate) fn formula(&mut self, formula: &Formula, modality: Modality) -> Grounded<Prop> {
        self.spend()?;
        Ok(match formula {
            Formula::Constant(value) => Prop::Constant(*value),
            Formula::Not(inner) => self.formula(inner, modality.flipped())?.negated(),
            Formula::All(parts) => self.all(parts, modality)?,
            Formula::Any(parts) => self.junction(true, parts, modality)?,
            Formula::Exists(query) => self.exists(query, modality)?,
            Formula::Some(each) => self.some(formula, each, modality)?,
            Formula::Before { first, second, window } => {
                self.before(self.event(*first), self.event(*second), *window)?
            }
            Formula::Same(one, other) => Prop::Constant(self.event(*one) == self.event(*other)),
            Formula::Reaches(source, sink, route) => {
                self.reaches(self.event(*source), self.event(*sink), *route)?
            }
            Formula::Quotes(sink, source, list) => self.quotes(self.event(*sink), self.event(*source), *list),
            Formula::Vouched(vouching) => self.vouched(vouching, modality)?,
            Formula::Supplies(source, field) => self.supplies(self.event(*source), *field),
            Formula::Granted(call, ways) => {
                let is_allowed = self.facts.is_action_allowed(self.event(*call));
                let ways = if is_allowed { Prop::Constant(true) } else { self.formula(ways, modality)? };
                self.summarised(Symbol::Granted(self.event(*call)), ways)
            }
            Formula::Covers(grant, call) => {
                let (grant, call) = (self.event(*grant), self.event(*call));
                self.truth(Symbol::Covers(grant, call), Some(self.facts.covers(grant, call)))
            }
            Formula::InRange(subject, range) => Prop::Constant(self.facts.is_in(self.event(*subject), range)),
            Formula::Labelled(subject, label) => {
                let event = self.event(*subject);
                self.truth(Symbol::Label(event, *label), Some(self.facts.has_label(event, *label)))
            }
            Formula::LabelRule(subject, label, rule, condition) => {
                self.label_rule(self.event(*subject), *label, *rule, condition, modality)?
            }
            Formula::Flag(subject, flag) => self.flag(self.event(*subject), *flag, modality),
            Formula::Test(read, test) => self.test(self.slot(*read), *test, modality),
            Formula::Join(left, relation, right) => {
                self.join(self.slot(*left), *relation, self.slot(*right), modality)
            }
            Formula::Compare(comparison) => self.compare(comparison, modality)?,
        })
    }

    /// A conjunction if `decisive` is false, and otherwise a disjunction.
    fn junction<'f>(
        &mut self,
        decisive: bool,
        parts: impl IntoIterator<Item = &'f Formula>,
        modality: Modality,
    ) -> Grounded<Prop> {
        let mut parts = parts.into_iter();
        // Nearly all parts are constants, and need no junction to be built.
        let first = loop {
            match parts.next().map(|part| self.formula(part, modality)).transpose()? {
                None => return Ok(Prop::Constant(!decisive)),
                Some(Prop::Constant(value)) if value == decisive => return Ok(Prop::Constant(decisive)),
                Some(Prop::Constant(_)) => {}
                Some(node) => break node,
            }
        };
        let mut junction = if decisive { Junction::any() } else { Junction::all() };
        let mut is_decided = junction.push(first);
        while !is_decided && let Some(part) = parts.next() {
            is_decided = junction.push(self.formula(part, modality)?);
        }
        Ok(junction.finish())
    }

    fn all<'f>(
        &mut self,
        parts: impl IntoIterator<Item = &'f Formula>,
        modality: Modality,
    ) -> Grounded<Prop> {
        self.junction(false, parts, modality)
    }

    fn event(&self, subject: Subject) -> EventId {
        subject.of(self.bound(subject.variable), self.facts)
    }

    /// A fact if `value` is known, and otherwise an unknown.
    fn truth(&self, symbol: Symbol, value: Option<bool>) -> Prop {
        match (self.mode, value) {
            (Mode::Fold(_), Some(value)) => Prop::Constant(value),
            (Mode::Unfold, _) => Prop::node(None, PropShape::Symbol(symbol, value)),
            _ => Prop::node(value, PropShape::Symbol(symbol, value)),
        }
    }

    fn quantity(&self, symbol: Symbol, value: Option<Decimal>, domain: Domain) -> Num {
        match (self.mode, value) {
            (Mode::Fold(_), Some(value)) => Num::Constant(value),
            (Mode::Unfold, _) => Num::node(None, NumShape::Symbol(symbol, value, domain)),
            _ => Num::node(value, NumShape::Symbol(symbol, value, domain)),
        }
    }

    fn spend(&mut self) -> Grounded<()> {
        self.charge(if matches!(self.mode, Mode::Fold(_)) { 1 } else { STEPS_PER_KEPT_TERM })
    }

    fn charge(&mut self, steps: u64) -> Grounded<()> {
        *self.budget = self.budget.checked_sub(steps).ok_or(Undecided::BudgetSpent)?;
        Ok(())
    }
}

impl Subject {
    /// What it stands for when its variable stands for `event`.
    fn of(self, event: EventId, facts: &Facts) -> EventId {
        if self.via_call { facts.answered_call(event).unwrap_or(event) } else { event }
    }
}
