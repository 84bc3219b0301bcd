//! Finds the events that a query's binders can stand for.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use super::{Grounded, Grounder, Mode, Outlook, STEPS_PER_KEPT_TERM};
use crate::input::time;
use crate::policy::checked::{Binder, Binders, Closure, Link, LinkKind, Query, Window};
use crate::smt::term::{Junction, Note, Prop};
use crate::tools::exact::exact_sum;
use crate::trace::EventId;

/// Receives the condition under which the events now bound answer the query.
type Found<'f, 'a> = dyn FnMut(&mut Grounder<'a>, Prop) -> Grounded<ControlFlow<()>> + 'f;

/// Which answers are wanted.
#[derive(Clone, Copy)]
struct Search<'q> {
    query: &'q Query,
    outlook: Outlook,
    /// This binder is bound first, to an event from `since` on; those before it, to earlier events.
    pivot: usize,
    since: usize,
}

impl<'a> Grounder<'a> {
    pub(super) fn exists(&mut self, query: &Query, outlook: Outlook) -> Grounded<Prop> {
        if outlook == Outlook::Possibly && !self.is_closed(query) {
            return Ok(Prop::Constant(true));
        }
        let mut any = Junction::any();
        let flow = self.search(query, outlook, &mut |_, condition| {
            Ok(if any.push(condition) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let exists = any.finish();
        if !matches!(self.mode, Mode::Slice) || exists.known().is_none() {
            return Ok(exists);
        }
        let witness =
            query.binders.first().filter(|_| flow.is_break()).map(|binder| self.bound[binder.variable.0]);
        Ok(exists.noted(Note::Witness(witness, query.span)))
    }

    /// Whether no event that is still to come could answer the query.
    pub(super) fn is_closed(&self, query: &Query) -> bool {
        let order = self.facts.order();
        query.binders.iter().all(|binder| match binder.closure {
            Closure::Open => false,
            Closure::Past => true,
            Closure::Deadline(start, steps) => {
                // A call that is still to come takes a step; a message or a result does not.
                let next_step = order.steps_before(self.limit) + usize::from(binder.range.only_calls());
                next_step > order.steps(self.event(start)).end() + steps
            }
        })
    }

    /// The answers that use an event from `since` on, each with its condition. The list stops at
    /// the first answer that is certain, unless `outlook` is `Possibly`.
    pub(crate) fn answers(
        &mut self,
        query: &Query,
        since: usize,
        outlook: Outlook,
    ) -> Grounded<Vec<(Vec<EventId>, Prop)>> {
        self.list(query, since, outlook, outlook != Outlook::Possibly)
    }

    /// Every answer, each with its condition.
    pub(crate) fn all_answers(
        &mut self,
        query: &Query,
        outlook: Outlook,
    ) -> Grounded<Vec<(Vec<EventId>, Prop)>> {
        self.list(query, 0, outlook, false)
    }

    /// The answers that use an event from `since` on.
    pub(crate) fn list(
        &mut self,
        query: &Query,
        since: usize,
        outlook: Outlook,
        one_will_do: bool,
    ) -> Grounded<Vec<(Vec<EventId>, Prop)>> {
        let mut answers = Vec::new();
        let mut found = |grounder: &mut Self, condition: Prop| {
            let known = condition.known();
            if known != Some(false) {
                grounder.charge(STEPS_PER_KEPT_TERM)?;
                answers.push((
                    query.binders.iter().map(|binder| grounder.bound[binder.variable.0]).collect(),
                    condition,
                ));
            }
            Ok(if known == Some(true) && one_will_do {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        let pivots = if since == 0 { query.binders.len().min(1) } else { query.binders.len() };
        for pivot in 0..pivots {
            if self
                .extend(Search { query, outlook, pivot, since }, None, 0, Prop::Constant(true), &mut found)?
                .is_break()
            {
                break;
            }
        }
        Ok(answers)
    }

    pub(super) fn search(
        &mut self,
        query: &Query,
        outlook: Outlook,
        found: &mut Found<'_, 'a>,
    ) -> Grounded<ControlFlow<()>> {
        self.extend(Search { query, outlook, pivot: 0, since: 0 }, None, 0, Prop::Constant(true), found)
    }

    /// Tests the conditions that `bound` makes ready and `before` did not, then binds one more binder.
    fn extend(
        &mut self,
        search: Search<'_>,
        before: Option<Binders>,
        bound: Binders,
        so_far: Prop,
        found: &mut Found<'_, 'a>,
    ) -> Grounded<ControlFlow<()>> {
        let Search { query, outlook, pivot, since } = search;
        let is_ready =
            |needs: Binders| needs & !bound == 0 && before.is_none_or(|before| needs & !before != 0);
        let ready = query
            .conditions
            .iter()
            .filter(|condition| is_ready(condition.needs))
            .map(|condition| &condition.formula);
        let mut all = Junction::all();
        all.push(so_far);
        let so_far = self.junction(all, ready, outlook)?;

        let next = std::iter::once(pivot)
            .chain(0..query.binders.len())
            .find(|index| *index < query.binders.len() && bound & (1 << index) == 0);
        let (Some(next), false) = (next, so_far.known() == Some(false)) else { return found(self, so_far) };
        let binder = &query.binders[next];
        let span = match next.cmp(&pivot) {
            std::cmp::Ordering::Less => 0..since,
            std::cmp::Ordering::Equal => since..self.limit,
            std::cmp::Ordering::Greater => 0..self.limit,
        };
        let links =
            binder.links.iter().filter(|link| link.needs & !bound == 0 && !matches!(self.mode, Mode::Unfold));
        // The nearest event is the likeliest answer, and the most telling one.
        let latest_first = links.clone().any(|link| matches!(link.kind, LinkKind::Before(_)));
        let (indexed, rest) = self.candidates(binder, links, span);

        let mut candidates = indexed.iter().copied().chain(rest.map(EventId));
        while let Some(event) = if latest_first { candidates.next_back() } else { candidates.next() } {
            self.charge(1)?;
            if self.facts.binds(event, &binder.range) {
                self.bind(binder.variable, event);
                if self.extend(search, Some(bound), bound | 1 << next, so_far.clone(), found)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The events to try: those that an index lists, then those that no index covers yet.
    fn candidates<'l>(
        &self,
        binder: &Binder,
        links: impl Iterator<Item = &'l Link> + Clone,
        span: Range<usize>,
    ) -> (Cow<'a, [EventId]>, Range<usize>) {
        let span = links.clone().fold(span, |span, link| self.narrow(span, link));
        let Mode::Fold(indexes) = self.mode else { return (Cow::default(), span) };
        let shared = links.filter_map(|link| match link.kind {
            LinkKind::Shares { own, other } => Some((own, self.facts.values(self.event(link.other), other))),
            _ => None,
        });
        indexes.candidates(binder.variable, span, shared.into_iter().find(|(_, values)| values.gap.is_none()))
    }

    fn narrow(&self, span: Range<usize>, link: &Link) -> Range<usize> {
        let order = self.facts.order();
        let other = self.event(link.other);
        let seconds = |event: usize| self.facts.events[event].time.map(time::seconds);
        // Whether `late` is too long after `early` to be in the window, whatever their order in a turn.
        let is_beyond = |early: usize, late: usize, window| match window {
            Some(Window::Steps(steps)) => {
                *order.steps(EventId(late)).start() > order.steps(EventId(early)).end() + steps
            }
            Some(Window::Seconds(most)) if order.times_ascend() => seconds(early)
                .and_then(|early| exact_sum(early, most))
                .is_some_and(|deadline| seconds(late) > Some(deadline)),
            _ => false,
        };
        let (start, end) = match link.kind {
            LinkKind::Before(window) => (
                window.map_or(0, |_| first_where(0..other.0, |own| !is_beyond(own, other.0, window))),
                order.turn(other).end,
            ),
            LinkKind::After(window) => {
                let end = window.map_or(span.end, |_| {
                    first_where(other.0..self.facts.len(), |own| is_beyond(other.0, own, window))
                });
                (order.turn(other).start, end)
            }
            LinkKind::Answers => {
                let answers = self.facts.answers(other);
                (answers.start, answers.end)
            }
            LinkKind::Shares { .. } => return span,
        };
        let end = end.min(span.end);
        start.max(span.start).min(end)..end
    }
}

/// The first number in `span` that meets a test which all later ones meet too, or else its end.
fn first_where(mut span: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while !span.is_empty() {
        let middle = span.start.midpoint(span.end);
        span = if test(middle) { span.start..middle } else { middle + 1..span.end };
    }
    span.start
}
