//! Derives a blocking clause from a counterexample: a condition on the dropped events under which the counterexample
//! remains, and which the next proposal must therefore avoid.
//!
//! The invariant is unrolled on its events once more, with each event that may be dropped made conditional. So the
//! solver learns in one step by how much a total is over, or that a prerequisite must stay. Whatever the drops cannot
//! change is left to the grounder.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::dependencies::DropDependencies;
use super::evidence::has_kind;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Modality};
use crate::policy::checked::{Binder, Binders, Comparison, Formula, Number, Order, Query, Variable};
use crate::policy::range::Kind;
use crate::smt::choice::Term;
use crate::tools::exact::exact_product;
use crate::trace::{EventId, Speaker, Status};

const UNKNOWN: Term = Term::Unknown(Vec::new());

/// A sum of weights, each counted if its term holds. `None` is a weight that is not known.
type Weights = Vec<(Option<Decimal>, Term)>;

/// Receives a condition under which a query is answered, and whether that is by the events now bound and
/// not by some that a drop has altered. It says whether to go on.
type Found<'f, 'a> = dyn FnMut(&mut Unroller<'a>, Term, bool) -> Grounded<bool> + 'f;

pub(super) struct Unroller<'a> {
    /// Of the task with nothing dropped, as is the grounder.
    pub facts: &'a Facts,
    pub grounder: Grounder<'a>,
    pub dependencies: &'a DropDependencies,
    /// Whether a drop could change what each binder stands for, once that is known.
    pub open: &'a mut BTreeMap<Variable, bool>,
}

impl<'a> Unroller<'a> {
    /// Only if the invariant fails on `events` can this be forced to hold. It names every drop that has a
    /// say, if those of `events` that are [altered](Self::is_altered) by a drop are kept.
    pub(super) fn remains(&mut self, query: &Query, events: &[EventId]) -> Grounded<Term> {
        let mut parts = Vec::new();
        for (binder, event) in query.binders.iter().zip(events) {
            self.grounder.bind(binder.variable, *event);
            parts.push(self.presence(binder, *event));
        }
        parts.push(self.all(query.conditions.iter().map(|condition| &condition.formula), false)?);
        Ok(Term::all(parts))
    }

    /// Whether the binder would stand for the event once it is dropped, and find it different.
    pub(super) fn is_altered(&self, binder: &Binder, event: EventId) -> bool {
        let has = |kind| has_kind(&binder.range, kind);
        self.dependencies.droppable.contains(&event)
            && match self.facts.status(event) {
                Some(status) => status == Status::Held && has(Kind::Event),
                None => has(Kind::Event) || has(Kind::Message(Speaker::Relay)),
            }
    }

    /// When the binder stands for the event as it is now.
    fn presence(&self, binder: &Binder, event: EventId) -> Term {
        match self.facts.binds(event, &binder.range) {
            true if has_kind(&binder.range, Kind::Event) && !self.is_altered(binder, event) => {
                Term::Constant(true)
            }
            true => self.dependencies.is_dropped(event).negated(),
            false => Term::Constant(false),
        }
    }

    /// With `negated`, that none of them holds.
    fn all<'f>(&mut self, formulas: impl IntoIterator<Item = &'f Formula>, negated: bool) -> Grounded<Term> {
        let mut parts = Vec::new();
        for formula in formulas {
            let part = self.formula(formula)?;
            match if negated { part.negated() } else { part } {
                Term::Constant(false) => return Ok(Term::Constant(false)),
                part => parts.push(part),
            }
        }
        Ok(Term::all(parts))
    }

    fn formula(&mut self, formula: &Formula) -> Grounded<Term> {
        Ok(match formula {
            Formula::Not(inner) => self.formula(inner)?.negated(),
            Formula::LabelRule(.., inner) | Formula::Granted(_, inner) => self.formula(inner)?,
            Formula::All(parts) => self.all(parts, false)?,
            Formula::Any(parts) => self.all(parts, true)?.negated(),
            Formula::Exists(query) if self.is_open(query) => {
                let mut ways = Vec::new();
                self.search(query, &mut |_, way, _| {
                    ways.push(way);
                    Ok(ways.last() != Some(&Term::Constant(true)))
                })?;
                Term::any(ways)
            }
            Formula::Vouched(vouching) if vouching.delegations.iter().any(|query| self.is_open(query)) => {
                self.anything()?
            }
            Formula::Compare(comparison) => self.compare(comparison)?,
            fixed => self.grounder.formula(fixed, Modality::Final)?.known().map_or(UNKNOWN, Term::Constant),
        })
    }

    fn is_open(&mut self, query: &Query) -> bool {
        let mut is_open = false;
        query.each_query(None, &mut |query, _| {
            for binder in &query.binders {
                let known = self.open.get(&binder.variable).copied();
                let has_say = |event: &EventId| {
                    self.facts.binds(*event, &binder.range) || self.is_altered(binder, *event)
                };
                let found = known.unwrap_or_else(|| self.dependencies.droppable.iter().any(has_say));
                self.open.insert(binder.variable, found);
                is_open |= found;
            }
        });
        is_open
    }

    /// What is not known, and may hang on any drop.
    fn anything(&mut self) -> Grounded<Term> {
        self.grounder.work(self.dependencies.droppable.len())?;
        Ok(Term::Unknown(
            self.dependencies.droppable.iter().map(|event| self.dependencies.is_dropped(*event)).collect(),
        ))
    }

    fn search(&mut self, query: &Query, found: &mut Found<'_, 'a>) -> Grounded<bool> {
        self.extend(query, 0, Term::Constant(true), found)
    }

    /// With `bound` binders bound, tests the conditions that the last made ready, and binds the next.
    fn extend(
        &mut self,
        query: &Query,
        bound: usize,
        so_far: Term,
        found: &mut Found<'_, 'a>,
    ) -> Grounded<bool> {
        let is_ready = |needs: Binders| (Binders::BITS - needs.leading_zeros()) as usize == bound;
        let ready = query.conditions.iter().filter(|condition| is_ready(condition.needs));
        let so_far = Term::all([so_far, self.all(ready.map(|condition| &condition.formula), false)?]);
        if so_far == Term::Constant(false) {
            return Ok(true);
        }
        let Some(binder) = query.binders.get(bound) else { return found(self, so_far, true) };
        for event in self.facts.all().map(EventId) {
            self.grounder.work(1)?;
            if self.is_altered(binder, event) {
                let altered = Term::all([self.dependencies.is_dropped(event), self.anything()?]);
                found(self, altered, false)?;
            }
            let presence = self.presence(binder, event);
            if presence != Term::Constant(false) {
                self.grounder.bind(binder.variable, event);
                if !self.extend(query, bound + 1, Term::all([so_far.clone(), presence]), found)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn compare(&mut self, Comparison { left, order, right, .. }: &Comparison) -> Grounded<Term> {
        let mut surplus = self.number(right)?;
        surplus.extend(scaled(self.number(left)?, Decimal::NEGATIVE_ONE, &Term::Constant(true)));
        let Some(weights) = surplus.iter().map(|(weight, _)| *weight).collect::<Option<Vec<_>>>() else {
            return Ok(Term::Unknown(surplus.into_iter().map(|(_, term)| term).collect()));
        };
        let weighed = |sign: fn(Decimal) -> Decimal| {
            let parts = weights.iter().zip(&surplus).filter(|(weight, _)| !weight.is_zero());
            Term::weighed(parts.map(|(weight, (_, term))| (sign(*weight), term.clone())).collect())
        };
        let (at_most, at_least) = (weighed(|weight| weight), weighed(|weight| -weight));
        Ok(match order {
            Order::AtMost => at_most,
            Order::Less => at_least.negated(),
            Order::Equal => Term::all([at_most, at_least]),
        })
    }

    fn number(&mut self, number: &Number) -> Grounded<Weights> {
        Ok(match number {
            Number::Plus(left, right) => [self.number(left)?, self.number(right)?].concat(),
            Number::Times(factor, inner) => scaled(self.number(inner)?, *factor, &Term::Constant(true)),
            Number::Sum(sum) => {
                let mut weights = Vec::new();
                self.search(&sum.over, &mut |unroller, way, is_bound| {
                    let own = if is_bound { unroller.number(&sum.term)? } else { vec![(None, UNKNOWN)] };
                    weights.extend(scaled(own, Decimal::ONE, &way));
                    Ok(true)
                })?;
                weights
            }
            fixed => vec![(self.grounder.value(fixed)?, Term::Constant(true))],
        })
    }
}

fn scaled(weights: Weights, factor: Decimal, condition: &Term) -> Weights {
    let scale = |(weight, term): (Option<Decimal>, Term)| {
        (weight.and_then(|weight| exact_product(weight, factor)), Term::all([condition.clone(), term]))
    };
    weights.into_iter().map(scale).collect()
}
