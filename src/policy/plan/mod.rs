//! The query planner: it works out how a query can be searched without trying every combination of events.
//!
//! A plan only narrows the search. Every condition is still evaluated on what is found.

mod links;
mod order;

use std::collections::BTreeSet;

use super::checked::{
    Binder, Binders, Closure, Condition, Field, Formula, Number, Query, Relation, Subject, Sum, Tally,
    Variable, Window,
};
use super::range::Range;
use crate::diagnostic::Span;
pub(crate) use order::SearchCost;

pub(super) fn query(
    span: Span,
    binders: Vec<(Variable, Range)>,
    formulas: Vec<Formula>,
    fields: &[Field],
) -> Query {
    let own: Vec<Variable> = binders.iter().map(|(variable, _)| *variable).collect();
    let bits = |is_in: &dyn Fn(Variable) -> bool| -> Binders {
        own.iter().enumerate().filter(|(_, variable)| is_in(**variable)).map(|(bit, _)| 1 << bit).sum()
    };
    let mut conjuncts = Vec::new();
    formulas.into_iter().for_each(|formula| split(formula, &mut conjuncts));
    let condition = |formula: Formula| {
        let (free, mut has_queries) = (formula.variables(), false);
        formula.each_query(&mut |_, _| has_queries = true);
        let needs = bits(&|variable| free.contains(&variable));
        let fades = bits(&|variable| free.contains(&variable) && links::fades(&formula, variable));
        Condition { formula, needs, is_filter: free.len() == 1 && needs != 0, fades, has_queries }
    };
    let conditions: Vec<Condition> = conjuncts.into_iter().map(condition).collect();

    let binder = |(bit, (variable, range)): (usize, (Variable, Range))| {
        let shared = conditions.iter().filter(|own| !own.is_filter && own.needs & (1 << bit) != 0);
        let bit_of = |other: Subject| bits(&|variable| variable == other.variable);
        links::binder(variable, range, shared.map(|condition| &condition.formula), &bit_of, fields)
    };
    let mut binders: Vec<Binder> = binders.into_iter().enumerate().map(binder).collect();
    links::close(&mut binders);

    let mut query = Query { span, binders, conditions, order: Vec::new(), pivots: Vec::new() };
    query.arrange();
    query
}

pub(super) fn sum(over: Query, term: Number, only_grows: bool, fields: &[Field]) -> Number {
    let mut free = BTreeSet::new();
    term.free_variables(&mut free);
    let is_term_own = free.iter().all(|variable| over.binders.iter().any(|own| own.variable == *variable));
    over.free_variables(&mut free);
    Number::Sum(Box::new(Sum {
        is_running_total: free.is_empty() && over.binders.len() == 1,
        tally: tally(&over, fields).filter(|_| is_term_own),
        over,
        term,
        only_grows,
    }))
}

fn tally(over: &Query, fields: &[Field]) -> Option<Tally> {
    let [binder] = over.binders.as_slice() else { return None };
    let itself = Subject { variable: binder.variable, via_call: false };
    let other =
        |one: Subject, two: Subject| (one == itself).then_some(two).or((two == itself).then_some(one));
    let mut tally = Tally { others: Vec::new(), key: None };
    for condition in over.conditions.iter().filter(|own| !own.is_filter && own.needs != 0) {
        match &condition.formula {
            Formula::Before { first, second, window: None | Some(Window::Seconds(_)) } => {
                tally.others.push(other(*first, *second)?);
            }
            Formula::Not(inner) => match **inner {
                Formula::Same(one, two) | Formula::Before { first: one, second: two, window: None } => {
                    tally.others.push(other(one, two)?);
                }
                _ => return None,
            },
            Formula::Join(own, Relation::Equal, other) | Formula::Join(other, Relation::Equal, own)
                if own.subject == itself
                    && tally.key.is_none()
                    && [own, other].iter().all(|read| !fields[read.field.whole(fields).0].is_late()) =>
            {
                tally.key = Some((*own, *other));
            }
            _ => return None,
        }
    }
    Some(tally)
}

fn split(formula: Formula, conjuncts: &mut Vec<Formula>) {
    match formula {
        Formula::All(parts) => parts.into_iter().for_each(|part| split(part, conjuncts)),
        Formula::Not(inner) => match *inner {
            Formula::Not(twice) => split(*twice, conjuncts),
            Formula::Any(parts) => {
                parts.into_iter().for_each(|part| split(Formula::Not(Box::new(part)), conjuncts))
            }
            inner => conjuncts.push(Formula::Not(Box::new(inner))),
        },
        formula => conjuncts.push(formula),
    }
}

impl Query {
    /// Adds the variables of the conditions, and takes away those that this query binds.
    fn free_variables(&self, free: &mut BTreeSet<Variable>) {
        self.conditions.iter().for_each(|condition| condition.formula.free_variables(free));
        free.retain(|variable| self.binders.iter().all(|binder| binder.variable != *variable));
    }

    /// Whether it reads no event but its own.
    pub(crate) fn stands_alone(&self) -> bool {
        let mut free = BTreeSet::new();
        self.free_variables(&mut free);
        free.is_empty()
    }

    /// Whether a binder of a query inside this one could stand for an event that comes after this one's own.
    pub(crate) fn looks_ahead(&self) -> bool {
        let mut found = false;
        self.each_query(None, &mut |inner, _| {
            let is_open =
                |binder: &Binder| self.binders.is_empty() || !matches!(binder.closure, Closure::Past);
            found |= !std::ptr::eq(inner, self) && inner.binders.iter().any(is_open);
        });
        found
    }

    /// Whether `wanted` holds of the range of a binder of some query inside this one.
    pub(crate) fn has_inner(&self, wanted: impl Fn(&Range) -> bool) -> bool {
        let mut found = false;
        self.each_query(None, &mut |inner, _| {
            found |= !std::ptr::eq(inner, self) && inner.binders.iter().any(|binder| wanted(&binder.range));
        });
        found
    }

    /// Calls `visit` with each query inside this one, innermost first, and the sum that it serves.
    pub(crate) fn each_query<'a>(
        &'a self,
        sum: Option<&'a Sum>,
        visit: &mut impl FnMut(&'a Query, Option<&'a Sum>),
    ) {
        for condition in self.conditions.iter().filter(|condition| condition.has_queries) {
            condition.formula.each_query(visit);
        }
        visit(self, sum);
    }

    /// The conditions that read one binder and no other event.
    pub(crate) fn filters(&self, binder: usize) -> impl Iterator<Item = &Condition> + Clone {
        self.conditions.iter().filter(move |condition| condition.is_filter && condition.needs == 1 << binder)
    }
}

impl Formula {
    fn variables(&self) -> BTreeSet<Variable> {
        let mut free = BTreeSet::new();
        self.free_variables(&mut free);
        free
    }

    fn free_variables(&self, free: &mut BTreeSet<Variable>) {
        match self {
            Self::Constant(_) => {}
            Self::Not(inner) => inner.free_variables(free),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.free_variables(free)),
            Self::Exists(query) => query.free_variables(free),
            Self::Some(each) => {
                free.insert(each.read.subject.variable);
                each.body.free_variables(free);
            }
            Self::Before { first, second, .. }
            | Self::Same(first, second)
            | Self::Reaches(first, second, _)
            | Self::Quotes(first, second, _)
            | Self::Covers(first, second) => {
                free.extend([first.variable, second.variable]);
            }
            Self::InRange(subject, _) | Self::Labelled(subject, _) | Self::Flag(subject, _) => {
                free.extend([subject.variable])
            }
            Self::LabelRule(subject, _, _, condition) | Self::Granted(subject, condition) => {
                free.insert(subject.variable);
                condition.free_variables(free);
            }
            Self::Vouched(vouching) => {
                free.insert(vouching.read.subject.variable);
                vouching.delegations.iter().for_each(|query| query.free_variables(free));
            }
            Self::Supplies(source, read) => free.extend([source.variable, read.subject.variable]),
            Self::Test(read, _) => free.extend([read.subject.variable]),
            Self::Join(left, _, right) => free.extend([left.subject.variable, right.subject.variable]),
            Self::Compare(comparison) => {
                comparison.left.free_variables(free);
                comparison.right.free_variables(free);
            }
        }
    }

    fn each_query<'a>(&'a self, visit: &mut impl FnMut(&'a Query, Option<&'a Sum>)) {
        match self {
            Self::Not(inner) | Self::LabelRule(_, _, _, inner) | Self::Granted(_, inner) => {
                inner.each_query(visit)
            }
            Self::Vouched(vouching) => {
                vouching.delegations.iter().for_each(|query| query.each_query(None, visit))
            }
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.each_query(visit)),
            Self::Exists(query) => query.each_query(None, visit),
            Self::Some(each) => each.body.each_query(visit),
            Self::Compare(comparison) => {
                comparison.left.each_query(visit);
                comparison.right.each_query(visit);
            }
            _ => {}
        }
    }
}

impl Number {
    fn free_variables(&self, free: &mut BTreeSet<Variable>) {
        match self {
            Self::Constant(_) => {}
            Self::Field(read) | Self::Size(read) | Self::Origin(read) => free.extend([read.subject.variable]),
            Self::Confidence(source, sink, _) => free.extend([source.variable, sink.variable]),
            Self::Plus(left, right) => {
                left.free_variables(free);
                right.free_variables(free);
            }
            Self::Times(_, inner) => inner.free_variables(free),
            Self::Sum(sum) => {
                sum.term.free_variables(free);
                sum.over.free_variables(free);
            }
        }
    }

    fn each_query<'a>(&'a self, visit: &mut impl FnMut(&'a Query, Option<&'a Sum>)) {
        match self {
            Self::Constant(_) | Self::Field(_) | Self::Size(_) | Self::Origin(_) | Self::Confidence(..) => {}
            Self::Plus(left, right) => {
                left.each_query(visit);
                right.each_query(visit);
            }
            Self::Times(_, inner) => inner.each_query(visit),
            Self::Sum(sum) => {
                sum.term.each_query(visit);
                sum.over.each_query(Some(sum), visit);
            }
        }
    }
}
