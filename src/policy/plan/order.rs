//! Chooses the join order of a query's binders, and estimates how many events each must be tried on.

use crate::policy::checked::{Binders, Condition, Formula, LinkKind, Query, Route};

/// How many events a binder is tried on, each time that it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SearchCost {
    /// Those under a key, or in a short span.
    Few,
    /// Any number, but if the nearest is no answer then none is.
    Nearest,
    /// Every one so far.
    All,
}

impl Query {
    pub(super) fn arrange(&mut self) {
        let count = self.binders.len();
        self.pivots = (0..count).map(|pivot| self.continued(vec![pivot], 1 << pivot)).collect();
        // With no outer event, the first binder ranges over the whole trace whichever it is.
        let exempt = usize::from(count > 1 && self.stands_alone());
        let starts = std::iter::once(Vec::new()).chain((0..count).map(|first| vec![first]));
        let scans = |order: &Vec<usize>| {
            self.costs(order, 0).into_iter().skip(exempt).filter(|cost| *cost == SearchCost::All).count()
        };
        self.order = starts.map(|start| self.continued(start, 0)).min_by_key(scans).unwrap_or_default();
    }

    /// Takes next a binder that has few candidates, or else one that is tied to what is bound.
    fn continued(&self, mut order: Vec<usize>, mut new: Binders) -> Vec<usize> {
        loop {
            let bound: Binders = order.iter().map(|position| 1 << position).sum();
            let rank = |position: &usize| {
                let is_tied = self.binders[*position].links.iter().any(|link| link.needs & !bound == 0);
                (!self.has_few(*position, bound, new), !is_tied)
            };
            let left = (0..self.binders.len()).filter(|position| !order.contains(position));
            let Some(next) = left.min_by_key(rank) else { return order };
            new |= Binders::from(self.follows(next, new)) << next;
            order.push(next);
        }
    }

    /// The cost of each binder of `order`, of which those in `new` stand for events that have just come.
    pub(crate) fn costs(&self, order: &[usize], mut new: Binders) -> Vec<SearchCost> {
        let mut bound = 0;
        let cost = |position: &usize| {
            let bit = 1 << position;
            let is_few = new & bit != 0 || self.has_few(*position, bound, new);
            let is_backward = self.is_backward(*position, bound);
            new |= Binders::from(self.follows(*position, new)) << position;
            bound |= bit;
            let spares = |condition: &Condition| {
                condition.is_filter
                    || condition.needs & bit == 0
                    || (is_backward && condition.fades & bit != 0)
                    || (condition.needs & !bound == 0 && self.only_orders(&condition.formula, *position))
            };
            match () {
                () if is_few => SearchCost::Few,
                () if self.conditions.iter().all(spares) => SearchCost::Nearest,
                () => SearchCost::All,
            }
        };
        order.iter().map(cost).collect()
    }

    /// Whether the binder is tried on the latest event first. The nearest is the likeliest answer, and the
    /// most useful one in an explanation.
    pub(crate) fn is_backward(&self, position: usize, bound: Binders) -> bool {
        let links = self.binders[position].links.iter();
        links.filter(|link| link.needs & !bound == 0).any(|link| matches!(link.kind, LinkKind::Before(_)))
    }

    fn has_few(&self, position: usize, bound: Binders, new: Binders) -> bool {
        use LinkKind::{After, Answers, Before, Is};
        let binder = &self.binders[position];
        let mut links = binder.links.iter().filter(|link| link.needs & !bound == 0);
        binder.lookups.iter().any(|lookup| lookup.needs & !bound == 0 && lookup.is_selective())
            || links.any(|link| matches!(link.kind, Before(Some(_)) | After(Some(_)) | Answers | Is))
            || self.follows(position, new)
    }

    /// Whether the binder comes no earlier than one of `others`.
    fn follows(&self, position: usize, others: Binders) -> bool {
        let mut links = self.binders[position].links.iter().filter(|link| link.needs & others != 0);
        links.any(|link| matches!(link.kind, LinkKind::After(_) | LinkKind::NoEarlier | LinkKind::Answers))
    }

    /// Whether it holds of nearly every event in the span that the binder's links leave.
    fn only_orders(&self, formula: &Formula, position: usize) -> bool {
        let variable = self.binders[position].variable;
        match formula {
            Formula::Reaches(.., Route::By(kinds)) if kinds.is_selective() => false,
            Formula::Before { first, second, .. } | Formula::Reaches(first, second, _) => {
                [first, second].iter().all(|side| side.variable != variable || !side.via_call)
            }
            Formula::Not(inner) => match **inner {
                Formula::Before { window: None, .. } => self.only_orders(inner, position),
                _ => matches!(**inner, Formula::Same(..)),
            },
            _ => false,
        }
    }
}
