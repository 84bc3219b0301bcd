//! Finds rules whose cost for each event grows with the length of the task, by reading their query plans.

use super::Finding;
use crate::Policy;
use crate::policy::checked::{Binder, Binders, Closure, Formula, Invariant, LinkKind, Query, Relation, Sum};
use crate::policy::plan::SearchCost;
use crate::policy::walk::Part;

pub(super) fn findings(policy: &Policy) -> impl Iterator<Item = Finding> {
    policy.0.invariants.iter().filter_map(|invariant| {
        let (cause, query, binder) = cause(invariant)?;
        let seeks_host = Part::Query(query).has(|part| {
            matches!(part, Part::Formula(Formula::Join(_, Relation::Mentions, sought)) if sought.field.holds_hosts(&policy.0.fields))
        });
        let (query, range) = (query.span.quote(&policy.0.sources), &binder.range);
        let why = match cause {
            Cause::Search if seeks_host => format!(
                "`{query}` tries one `{range}` after another, since no index finds the texts that mention a \
                 `host(…)`. Look for the whole value, compare two hosts with `==`, or bound it with `within N steps`"
            ),
            Cause::Search => format!(
                "`{query}` tries one `{range}` after another, since no index can tell which ones meet it. \
                 Tie it to the other event with `==`, `overlaps`, `within` or `mentions`, outside any `or`, \
                 or bound it with `within N steps`"
            ),
            Cause::Duties => format!(
                "`{query}` looks at every `{range}` again, since what it asks of each depends on events that are \
                 still to come. Give the duty an invariant of its own, as `for` one event `require exists(…)`"
            ),
            Cause::Sum => format!(
                "`{query}` is added up afresh over every `{range}`. A running total is kept only for one binder \
                 that is tied to other events by `before`, `after` and at most one `==`, with a term that reads \
                 nothing else. Write it so, or bound it with `within N steps`"
            ),
            Cause::OpenSum => format!(
                "each new `{range}` changes `{query}` for all the events before it. Add up only what comes \
                 `before` the event, and the event itself, or write the total in a `require` with no `for`"
            ),
        };
        let message = format!("`{}` costs more at each call as a task grows: {why}", invariant.name);
        Some(policy.finding("lint::growing_cost", invariant.span, message))
    })
}

#[derive(Clone, Copy)]
enum Cause {
    Search,
    Duties,
    Sum,
    OpenSum,
}

fn cause(invariant: &Invariant) -> Option<(Cause, &Query, &Binder)> {
    let (own, mut found) = (&invariant.counterexample, None);
    own.each_query(None, &mut |query, sum| {
        let cause = match sum {
            _ if std::ptr::eq(query, own) => {
                // The first binder stands for the new event, or in a whole trace for each in turn.
                let mut orders =
                    query.pivots.iter().map(|order| (order, 1 << order[0])).chain([(&query.order, 0)]);
                orders.find_map(|(order, new)| of_search(query, order, new, 1))
            }
            // The host gives few grants, and the author cannot change how they are searched.
            _ if query.conditions.iter().any(|own| matches!(own.formula, Formula::Covers(..))) => None,
            None if own.binders.is_empty() && is_duty_of_each(query) => None,
            None => of_search(query, &query.order, 0, 0),
            Some(sum) => of_sum(sum, !own.binders.is_empty()),
        };
        found = found.or(cause.map(|(cause, binder)| (cause, query, binder)));
    });
    found
}

/// As in `require all(a: … require exists(…))`. No event is sure to fail it before the end, so none causes it to be checked again.
fn is_duty_of_each(query: &Query) -> bool {
    let is_duty = |formula: &Formula| {
        let Formula::Not(inner) = formula else { return false };
        matches!(&**inner, Formula::Exists(duty) if duty.binders.iter().any(|own| matches!(own.closure, Closure::Open)))
    };
    query.binders.len() == 1 && query.stands_alone() && query.filters(0).any(|own| is_duty(&own.formula))
}

fn of_search<'q>(
    query: &'q Query,
    order: &[usize],
    new: Binders,
    skipped: usize,
) -> Option<(Cause, &'q Binder)> {
    let mut costs = order.iter().zip(query.costs(order, new)).skip(skipped);
    costs.find_map(|(position, cost)| {
        let cause = match cost {
            SearchCost::All => Cause::Search,
            SearchCost::Nearest if query.looks_ahead() => Cause::Duties,
            SearchCost::Nearest | SearchCost::Few => return None,
        };
        Some((cause, &query.binders[*position]))
    })
}

/// `is_repeated` says that it is asked about for each of many events.
fn of_sum(sum: &Sum, is_repeated: bool) -> Option<(Cause, &Binder)> {
    use LinkKind::{After, Answers, Before, Is};
    let is_bounded = |kind| matches!(kind, Before(Some(_)) | After(Some(_)) | Answers | Is);
    let binder = sum.over.binders.iter().find(|own| !own.links.iter().any(|link| is_bounded(link.kind)))?;
    let cause = match sum.tally {
        None => Cause::Sum,
        Some(_) if sum.over.looks_ahead() => Cause::Duties,
        Some(_) if is_repeated && matches!(binder.closure, Closure::Open) => Cause::OpenSum,
        Some(_) => return None,
    };
    Some((cause, binder))
}
