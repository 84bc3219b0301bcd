//! Decides whether an event could affect an invariant through one of its inner `exists`, counts or sums. Blame uses
//! this to find the actions that contribute to a counterexample.

use rust_decimal::Decimal;

use super::{Grounded, Grounder, Modality};
use crate::policy::checked::{Closure, Query, Subject, Sum};
use crate::trace::EventId;

impl Grounder<'_> {
    /// If an `exists`, a count or a sum inside `query` could take the event in, for how many steps after the
    /// query's own events it could. With `only_open`, those that look back from another event are left out.
    pub(crate) fn relevance(
        &mut self,
        query: &Query,
        event: EventId,
        only_open: bool,
    ) -> Grounded<Option<usize>> {
        let is_own =
            |subject: Subject| query.binders.iter().any(|binder| binder.variable == subject.variable);
        let (mut inner, mut longest) = (Vec::new(), None);
        query.each_query(None, &mut |found, sum| inner.push((found, sum)));
        // The last is `query` itself.
        inner.pop();
        for (query, sum) in inner {
            for (position, binder) in query.binders.iter().enumerate() {
                let steps = match binder.closure {
                    Closure::Past if only_open => continue,
                    Closure::Deadline(start, steps) if is_own(start) => steps,
                    _ => usize::MAX,
                };
                if Some(steps) > longest && self.could_bind(query, position, sum, event)? {
                    longest = Some(steps);
                }
            }
        }
        Ok(longest)
    }

    fn could_bind(
        &mut self,
        query: &Query,
        position: usize,
        sum: Option<&Sum>,
        event: EventId,
    ) -> Grounded<bool> {
        let binder = &query.binders[position];
        if !self.facts.binds(event, &binder.range) {
            return Ok(false);
        }
        self.bind(binder.variable, event);
        let filters = query.filters(position).map(|filter| &filter.formula);
        if self.all(filters, Modality::Possibly)?.known() == Some(false) {
            return Ok(false);
        }
        let share = sum.filter(|sum| sum.is_running_total).map(|sum| self.settled_share(sum, event));
        Ok(share.transpose()?.flatten() != Some(Decimal::ZERO))
    }
}
