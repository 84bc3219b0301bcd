//! Works out how a query can be searched without trying every combination of events.
//!
//! A plan only narrows the search. Every condition is still evaluated on what is found.

use std::collections::BTreeSet;

use super::checked::{
    Binder, Binders, Closure, Condition, Field, Formula, Link, LinkKind, Number, Query, Relation, Subject,
    Sum, Variable, Window,
};
use super::range::Range;
use crate::diagnostic::Span;

pub(super) fn query(
    span: Span,
    binders: Vec<(Variable, Range)>,
    formulas: Vec<Formula>,
    fields: &[Field],
) -> Query {
    let own: Vec<Variable> = binders.iter().map(|(variable, _)| *variable).collect();
    let needs = |variables: &BTreeSet<Variable>| -> Binders {
        own.iter()
            .enumerate()
            .filter(|(_, variable)| variables.contains(variable))
            .map(|(bit, _)| 1 << bit)
            .sum()
    };
    let mut conjuncts = Vec::new();
    formulas.into_iter().for_each(|formula| split(formula, &mut conjuncts));

    let mut binders: Vec<Binder> = binders
        .into_iter()
        .map(|(variable, range)| {
            let links = conjuncts.iter().filter_map(|formula| link(variable, formula, fields));
            let links = links.map(|(other, kind)| Link {
                other,
                kind,
                needs: needs(&BTreeSet::from([other.variable])),
            });
            Binder { variable, range, links: links.collect(), closure: Closure::Open }
        })
        .collect();
    close(&mut binders);

    let conditions = conjuncts.into_iter().map(|formula| {
        let mut free = BTreeSet::new();
        formula.free_variables(&mut free);
        let needs = needs(&free);
        Condition { formula, needs, is_filter: free.len() == 1 && needs != 0 }
    });
    Query { span, binders, conditions: conditions.collect() }
}

pub(super) fn sum(over: Query, term: Number, only_grows: bool) -> Number {
    let mut free = BTreeSet::new();
    term.free_variables(&mut free);
    over.free_variables(&mut free);
    Number::Sum(Box::new(Sum {
        is_running_total: free.is_empty() && over.binders.len() == 1,
        over,
        term,
        only_grows,
    }))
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

fn link(variable: Variable, formula: &Formula, fields: &[Field]) -> Option<(Subject, LinkKind)> {
    let itself = Subject { variable, via_call: false };
    let its_call = Subject { variable, via_call: true };
    let ordered = |first: Subject, second: Subject, window| {
        let before = (first == itself).then_some((second, LinkKind::Before(window)));
        before.or((second == itself).then_some((first, LinkKind::After(window))))
    };
    let found = match formula {
        Formula::Before { first, second, window } => ordered(*first, *second, *window),
        // Lineage points forward, if not strictly so within a turn; a link allows for that.
        Formula::Reaches(first, second, _) => ordered(*first, *second, None),
        Formula::Same(own, other) | Formula::Same(other, own) if *own == its_call => {
            Some((*other, LinkKind::Answers))
        }
        Formula::Join(own, Relation::Equal | Relation::Overlaps, other)
        | Formula::Join(other, Relation::Equal | Relation::Overlaps, own)
            if own.subject == itself
                && !fields[own.field.0].is_late()
                && !fields[other.field.0].is_late() =>
        {
            Some((other.subject, LinkKind::Shares { own: own.field, other: other.field }))
        }
        _ => None,
    };
    found.filter(|(other, _)| other.variable != variable)
}

/// A binder lies in the past if it comes before an outer event, or before a binder that does.
fn close(binders: &mut [Binder]) {
    let mut past: Binders = 0;
    for _ in 0..binders.len() {
        for (bit, binder) in binders.iter_mut().enumerate() {
            for link in &binder.links {
                match (link.kind, binder.closure) {
                    (LinkKind::Before(_), _) if link.needs & !past == 0 => {
                        binder.closure = Closure::Past;
                        past |= 1 << bit;
                    }
                    (LinkKind::After(Some(Window::Steps(steps))), Closure::Open) if link.needs == 0 => {
                        binder.closure = Closure::Deadline(link.other, steps);
                    }
                    _ => {}
                }
            }
        }
    }
}

impl Query {
    /// Adds the variables of the conditions, and takes away those that this query binds.
    fn free_variables(&self, free: &mut BTreeSet<Variable>) {
        self.conditions.iter().for_each(|condition| condition.formula.free_variables(free));
        free.retain(|variable| self.binders.iter().all(|binder| binder.variable != *variable));
    }

    /// Calls `visit` with each query inside this one, innermost first, and the sum that it serves.
    pub(crate) fn each_query<'a>(
        &'a self,
        sum: Option<&'a Sum>,
        visit: &mut impl FnMut(&'a Query, Option<&'a Sum>),
    ) {
        self.conditions.iter().for_each(|condition| condition.formula.each_query(visit));
        visit(self, sum);
    }

    /// The conditions that read one binder and no other event.
    pub(crate) fn filters(&self, binder: usize) -> impl Iterator<Item = &Condition> + Clone {
        self.conditions.iter().filter(move |condition| condition.is_filter && condition.needs == 1 << binder)
    }
}

impl Formula {
    fn free_variables(&self, free: &mut BTreeSet<Variable>) {
        match self {
            Self::Constant(_) => {}
            Self::Not(inner) => inner.free_variables(free),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.free_variables(free)),
            Self::Exists(query) => query.free_variables(free),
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
            Self::Field(read) | Self::Size(read) => free.extend([read.subject.variable]),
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
            Self::Constant(_) | Self::Field(_) | Self::Size(_) | Self::Confidence(..) => {}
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
