//! The backtracking search that binds a query's binders to events, in the order that its plan gives.

use super::{Grounded, Grounder, Modality, Mode, STEPS_PER_KEPT_TERM, Wait};
use crate::policy::checked::{Binders, Closure, Condition, Query};
use crate::smt::term::{Junction, Note, Prop};
use crate::trace::EventId;

/// An explanation of a short trace shows why each event fails, even where the nearest is reason enough.
const SHORT_TRACE: usize = 200;

/// Receives the condition under which the events now bound answer the query.
type Found<'f, 'a> = dyn FnMut(&mut Grounder<'a>, Prop) -> Grounded<Next> + 'f;

/// Receives an answer's events, one for each binder, and its condition.
pub(crate) type Answered<'f, 'a> = dyn FnMut(&mut Grounder<'a>, Vec<EventId>, Prop) -> Grounded<Next> + 'f;

/// Which further answers are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    More,
    /// None is needed that has the same events as this one in its last turn.
    Different,
    Stop,
}

/// What came of the events now bound.
#[derive(Clone, Copy, PartialEq)]
enum Yield {
    Answers(Next),
    Nothing,
    /// Nothing, and an event of an earlier turn would do no better for the binder that was bound last.
    NorEarlier,
}

#[derive(Clone, Copy)]
struct Search<'q> {
    query: &'q Query,
    modality: Modality,
    order: &'q [usize],
    /// The first in the order stands for an event from here on; those listed before it, for earlier events.
    since: usize,
}

impl<'a> Grounder<'a> {
    pub(super) fn exists(&mut self, query: &Query, modality: Modality) -> Grounded<Prop> {
        self.searches += 1;
        if modality == Modality::Possibly && !self.is_closed(query) {
            return Ok(Prop::Constant(true));
        }
        let mut any = Junction::any();
        let is_stopped = self.search(query, modality, &mut |_, condition| {
            Ok(if any.push(condition) { Next::Stop } else { Next::More })
        })?;
        let exists = any.finish();
        if !matches!(self.mode, Mode::Slice) || exists.known().is_none() {
            return Ok(exists);
        }
        let witness = query.binders.first().filter(|_| is_stopped).map(|binder| self.bound(binder.variable));
        Ok(exists.noted(Note::Match(witness, query.span)))
    }

    /// Whether no event that is still to come could answer the query.
    pub(super) fn is_closed(&self, query: &Query) -> bool {
        let order = self.facts.order();
        query.binders.iter().all(|binder| match binder.closure {
            Closure::Open => false,
            Closure::Past => true,
            Closure::Deadline(start, steps) => {
                // A call that is still to come takes a step; a message or a result does not.
                let last =
                    order.steps(self.event(start)).end() + steps + usize::from(!binder.range.only_calls());
                let is_over = order.steps_before(self.limit) >= last;
                self.wait((!is_over).then_some(Wait::Step(last)));
                is_over
            }
        })
    }

    /// Every answer, each with its condition. A query with no binders has one.
    pub(crate) fn all_answers(
        &mut self,
        query: &Query,
        modality: Modality,
    ) -> Grounded<Vec<(Vec<EventId>, Prop)>> {
        self.some_answers(query, modality, &|_| usize::MAX)
    }

    /// The same, but of the certain answers that end in one event, more than `most_alike` gives may be left out.
    pub(crate) fn some_answers(
        &mut self,
        query: &Query,
        modality: Modality,
        most_alike: &dyn Fn(&[EventId]) -> usize,
    ) -> Grounded<Vec<(Vec<EventId>, Prop)>> {
        if query.binders.is_empty() {
            return Ok(vec![(Vec::new(), self.answer(query, &[], modality)?)]);
        }
        let (mut answers, mut last, mut alike) = (Vec::new(), None, 0);
        self.each_answer(query, 0, modality, &mut |_, events, condition| {
            let is_alike = std::mem::replace(&mut last, events.iter().max().copied()) == last;
            alike = if is_alike { alike } else { 0 } + usize::from(condition.known().is_some());
            let is_enough = condition.known().is_some() && alike >= most_alike(&events);
            answers.push((events, condition));
            Ok(if is_enough { Next::Different } else { Next::More })
        })?;
        Ok(answers)
    }

    /// The answers that use an event from `since` on, unless their conditions are known to be false.
    pub(crate) fn each_answer(
        &mut self,
        query: &Query,
        since: usize,
        modality: Modality,
        answered: &mut Answered<'_, 'a>,
    ) -> Grounded<()> {
        let mut found = |grounder: &mut Self, condition: Prop| {
            if condition.known() == Some(false) {
                return Ok(Next::More);
            }
            grounder.charge(STEPS_PER_KEPT_TERM)?;
            let events = query.binders.iter().map(|binder| grounder.bound(binder.variable)).collect();
            answered(grounder, events, condition)
        };
        if matches!(self.mode, Mode::Fold(indexes) if !indexes.could_answer(self.facts, query, since)) {
            return Ok(());
        }
        if since == 0 {
            return if query.binders.is_empty() {
                Ok(())
            } else {
                self.search(query, modality, &mut found).map(drop)
            };
        }
        for order in &query.pivots {
            let search = Search { query, modality, order, since };
            if self.extend(search, 0, 0, Prop::Constant(true), &mut found)? == Yield::Answers(Next::Stop) {
                break;
            }
        }
        Ok(())
    }

    /// Says whether `found` stopped it.
    pub(super) fn search(
        &mut self,
        query: &Query,
        modality: Modality,
        found: &mut Found<'_, 'a>,
    ) -> Grounded<bool> {
        const AS_WRITTEN: [usize; Binders::BITS as usize] =
            [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let order = if self.is_planned() { &query.order } else { &AS_WRITTEN[..query.binders.len()] };
        let search = Search { query, modality, order, since: 0 };
        Ok(self.extend(search, 0, 0, Prop::Constant(true), found)? == Yield::Answers(Next::Stop))
    }

    fn is_planned(&self) -> bool {
        match self.mode {
            Mode::Fold(_) => true,
            Mode::Slice => self.limit > SHORT_TRACE,
            Mode::Unfold => false,
        }
    }

    /// With `depth` binders bound, tests the conditions that the last of them made ready, then binds one more.
    fn extend(
        &mut self,
        search: Search<'_>,
        depth: usize,
        bound: Binders,
        so_far: Prop,
        found: &mut Found<'_, 'a>,
    ) -> Grounded<Yield> {
        let Search { query, modality, order, since } = search;
        let last: Binders = order[..depth].last().map_or(0, |position| 1 << position);
        let is_ready = |condition: &Condition| condition.needs & !bound == 0;
        let nothing = |fades| if fades { Yield::NorEarlier } else { Yield::Nothing };
        let mut all = Junction::all();
        all.push(so_far);
        for condition in
            query.conditions.iter().filter(|own| is_ready(own) && (depth == 0 || own.needs & last != 0))
        {
            if all.push(self.formula(&condition.formula, modality)?) {
                found(self, all.finish())?;
                return Ok(nothing(condition.fades & last != 0));
            }
        }
        let so_far = all.finish();
        let Some(next) = order.get(depth).copied() else { return found(self, so_far).map(Yield::Answers) };

        let binder = &query.binders[next];
        let span = match next.cmp(&order[0]) {
            std::cmp::Ordering::Less if since > 0 => 0..since,
            std::cmp::Ordering::Equal => since..self.limit,
            _ => 0..self.limit,
        };
        let is_backward = !matches!(self.mode, Mode::Unfold) && query.is_backward(next, bound);
        let mut candidates = self.candidates(binder, bound, span, is_backward);
        let (end, mut has_answers) = (candidates.span.end, false);
        while let Some(event) = self.next_candidate(&mut candidates)? {
            self.charge(1)?;
            if !self.facts.binds(event, &binder.range) {
                continue;
            }
            self.bind(binder.variable, event);
            let outcome = self.extend(search, depth + 1, bound | 1 << next, so_far.clone(), found)?;
            has_answers |= matches!(outcome, Yield::Answers(_));
            let turn = |event| self.facts.order().turn(event).start;
            let is_later = |position: &usize| turn(self.bound(query.binders[*position].variable)) > event.0;
            match outcome {
                Yield::Answers(Next::Stop) => return Ok(outcome),
                Yield::Answers(Next::Different) if is_backward && order[..depth].iter().any(is_later) => {
                    break;
                }
                Yield::NorEarlier if is_backward && self.is_planned() => {
                    candidates.span.start = candidates.span.start.max(turn(event));
                }
                _ => {}
            }
        }
        self.wait_for_more(binder, bound, end);
        let fades = |own: &Condition| own.needs & last == 0 || is_ready(own) || own.fades & last != 0;
        Ok(if has_answers {
            Yield::Answers(Next::More)
        } else {
            nothing(depth > 0 && query.conditions.iter().all(fades))
        })
    }
}
