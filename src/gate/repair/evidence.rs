//! Finds the events that a repair must not drop because they are evidence: a rule follows their lineage, or gives a
//! label because of them. Dropping one would hide a violation, not prevent it.

use std::collections::BTreeSet;

use crate::Severity;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode};
use crate::policy::checked::{Formula, Number, Query, Subject, Variable};
use crate::policy::range::{Kind, Member, Range};
use crate::trace::EventId;

/// Those of `events` that are evidence.
pub(super) fn among(
    facts: &Facts,
    indexes: &Indexes,
    events: &BTreeSet<EventId>,
    steps: &mut u64,
) -> Grounded<Vec<EventId>> {
    let (policy, mut survey) = (&facts.policy.0, Survey::default());
    for invariant in policy.invariants.iter().filter(|invariant| invariant.severity != Severity::Warn) {
        survey.query(&invariant.counterexample, false);
    }
    survey.binders.retain(|(query, position, labels)| {
        let binder = &query.binders[*position];
        // What is dropped is still an `event`.
        (*labels || survey.sources.contains(&binder.variable)) && !has_kind(&binder.range, Kind::Event)
    });
    let mut grounder = Grounder::new(facts, Mode::Fold(indexes), facts.len(), steps);
    let mut found = Vec::new();
    for event in events.iter().copied() {
        let is_reply = facts.status(event).is_none();
        let was_seen = is_reply || !facts.answers(event).is_empty();
        for (query, position, labels) in &survey.binders {
            let binder = &query.binders[*position];
            let mut matches = (*labels || was_seen) && facts.binds(event, &binder.range);
            grounder.bind(binder.variable, event);
            for filter in query.filters(*position) {
                matches =
                    matches && grounder.formula(&filter.formula, Modality::Final)?.known() != Some(false);
            }
            found.extend(matches.then_some(event));
        }
        // A label that is given to replies would not stay on one that is withheld.
        for (variable, test) in policy.label_tests.iter().filter(|_| is_reply) {
            grounder.bind(*variable, event);
            found.extend((grounder.formula(test, Modality::Final)?.known() != Some(false)).then_some(event));
        }
    }
    Ok(found)
}

pub(super) fn has_kind(range: &Range, kind: Kind) -> bool {
    range.0.iter().any(|member| matches!(member, Member::Kind(own) if *own == kind))
}

#[derive(Default)]
struct Survey<'p> {
    /// Each with whether it is part of a label's rule.
    binders: Vec<(&'p Query, usize, bool)>,
    /// Where paths of lineage begin.
    sources: BTreeSet<Variable>,
}

impl<'p> Survey<'p> {
    fn query(&mut self, query: &'p Query, labels: bool) {
        self.binders.extend((0..query.binders.len()).map(|position| (query, position, labels)));
        query.conditions.iter().for_each(|condition| self.formula(&condition.formula, labels));
    }

    fn formula(&mut self, formula: &'p Formula, labels: bool) {
        match formula {
            Formula::Not(inner) | Formula::Granted(_, inner) => self.formula(inner, labels),
            Formula::LabelRule(.., inner) => self.formula(inner, true),
            Formula::All(parts) | Formula::Any(parts) => {
                parts.iter().for_each(|part| self.formula(part, labels))
            }
            Formula::Exists(query) => self.query(query, labels),
            Formula::Some(each) => self.formula(&each.body, labels),
            Formula::Vouched(vouching) => {
                vouching.delegations.iter().for_each(|query| self.query(query, labels))
            }
            Formula::Reaches(source, ..) | Formula::Quotes(_, source, _) => self.source(*source),
            Formula::Compare(sides) => {
                [&sides.left, &sides.right].into_iter().for_each(|side| self.number(side, labels))
            }
            _ => {}
        }
    }

    fn number(&mut self, number: &'p Number, labels: bool) {
        match number {
            Number::Constant(_) | Number::Field(_) | Number::Size(_) | Number::Origin(_) => {}
            Number::Confidence(source, ..) => self.source(*source),
            Number::Plus(left, right) => [left, right].into_iter().for_each(|side| self.number(side, labels)),
            Number::Times(_, inner) => self.number(inner, labels),
            Number::Sum(sum) => {
                self.query(&sum.over, labels);
                self.number(&sum.term, labels);
            }
        }
    }

    fn source(&mut self, source: Subject) {
        self.sources.insert(source.variable);
    }
}
