//! Lists the candidate events for a binder: those in its index, and the newest ones, which are not indexed yet.

use std::ops::Range;

use super::index::Index;
use super::lookup::Keyed;
use super::{Grounded, Grounder, Mode};
use crate::input::time;
use crate::lineage::table::{Key, inside};
use crate::policy::checked::{AccessPath, Binder, Binders, Link, LinkKind, Lookup, Window};
use crate::tools::exact::exact_sum;
use crate::trace::EventId;

/// A delegated value usually comes from a recent result, so this many are tried before all are indexed.
const RECENT_SOURCES: usize = 4;

pub(super) struct Candidates<'a, 'q> {
    binder: &'q Binder,
    bound: Binders,
    index: Option<&'a Index>,
    pub is_backward: bool,
    /// Where those that are left lie.
    pub span: Range<usize>,
    source: Source,
}

enum Source {
    /// The whole index, for this many more events. Then the lookups are tried.
    Index(usize),
    /// Keys, each with the number of its way, and events in order.
    Probed(Vec<(usize, Key)>, Vec<EventId>),
}

impl Binder {
    /// The lookups whose other side is bound, each with the number of its first way.
    pub(super) fn usable(&self, bound: Binders) -> impl Iterator<Item = (usize, &Lookup)> {
        let numbered = self
            .lookups
            .iter()
            .scan(0, |next, lookup| Some((std::mem::replace(next, *next + lookup.ways.len()), lookup)));
        numbered.filter(move |(_, lookup)| lookup.needs & !bound == 0)
    }
}

impl Index {
    pub(super) fn with_way<T>(&self, number: usize, work: impl FnOnce(&mut Keyed) -> T) -> T {
        let mut keyed = self.keyed.borrow_mut();
        if keyed.len() <= number {
            keyed.resize_with(number + 1, Keyed::default);
        }
        work(&mut keyed[number])
    }
}

impl<'a> Grounder<'a> {
    pub(super) fn candidates<'q>(
        &self,
        binder: &'q Binder,
        bound: Binders,
        span: Range<usize>,
        is_backward: bool,
    ) -> Candidates<'a, 'q> {
        let index =
            if let Mode::Fold(indexes) = self.mode { Some(indexes.of(binder.variable)) } else { None };
        let patience = match binder.usable(bound).next() {
            None => usize::MAX,
            Some((_, lookup)) if matches!(lookup.ways[..], [AccessPath::Supplies]) => RECENT_SOURCES,
            Some(_) => 0,
        };
        let span = self.span(binder, bound, span);
        Candidates { binder, bound, index, is_backward, span, source: Source::Index(patience) }
    }

    pub(super) fn next_candidate(
        &mut self,
        candidates: &mut Candidates<'a, '_>,
    ) -> Grounded<Option<EventId>> {
        let Range { start, end } = candidates.span;
        let covered = candidates.index.map_or(0, |index| index.covered).clamp(start, end.max(start));
        let mut rest = (covered..end).map(EventId);
        let next = match candidates.is_backward {
            true if covered < end => rest.next_back(),
            true => self.next_indexed(candidates, start..covered)?,
            false => self.next_indexed(candidates, start..covered)?.or(rest.next()),
        };
        if let Some(EventId(next)) = next {
            candidates.span = if candidates.is_backward { start..next } else { next + 1..end };
        }
        Ok(next)
    }

    fn next_indexed(
        &mut self,
        candidates: &mut Candidates<'a, '_>,
        span: Range<usize>,
    ) -> Grounded<Option<EventId>> {
        let Some(index) = candidates.index.filter(|_| !span.is_empty()) else { return Ok(None) };
        let is_backward = candidates.is_backward;
        let nearest = |events: &[EventId]| {
            let events = inside(events, &span);
            if is_backward { events.last().copied() } else { events.first().copied() }
        };
        if matches!(candidates.source, Source::Index(0)) && nearest(&index.events).is_some() {
            candidates.source = self.look_up(index, candidates.binder, candidates.bound)?;
        }
        Ok(match &mut candidates.source {
            Source::Index(left) => {
                *left = left.saturating_sub(1);
                nearest(&index.events)
            }
            Source::Probed(keys, events) => {
                let keyed = index.keyed.borrow();
                let lists = keys.iter().map(|(way, key)| keyed[*way].sources.table.get(*key));
                let found = lists.chain([&events[..]]).filter_map(nearest);
                if is_backward { found.max() } else { found.min() }
            }
        })
    }

    /// By the first lookup that has anything to say.
    fn look_up(&mut self, index: &Index, binder: &Binder, bound: Binders) -> Grounded<Source> {
        'lookups: for (first, lookup) in binder.usable(bound) {
            let (mut keys, mut events) = (Vec::new(), Vec::new());
            for (number, way) in (first..).zip(&lookup.ways) {
                let probe = index.with_way(number, |keyed| self.probe(&index.events, keyed, way))?;
                let Some(probe) = probe else { continue 'lookups };
                let table = &index.keyed.borrow()[number].sources.table;
                let used = probe.keys.into_iter().filter(|key| !table.get(*key).is_empty());
                keys.extend(used.map(|key| (number, key)));
                events.extend(probe.events);
            }
            events.sort();
            keys.sort_unstable();
            keys.dedup();
            return Ok(Source::Probed(keys, events));
        }
        Ok(Source::Index(usize::MAX))
    }

    /// The part of `span` that the binder's links allow.
    pub(super) fn span(&self, binder: &Binder, bound: Binders, span: Range<usize>) -> Range<usize> {
        let links =
            binder.links.iter().filter(|link| link.needs & !bound == 0 && !matches!(self.mode, Mode::Unfold));
        links.fold(span, |span, link| self.narrow(span, link))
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
                window
                    .map_or(0, |_| first_where(0..other.0, other.0, |own| !is_beyond(own, other.0, window))),
                order.turn(other).end,
            ),
            LinkKind::After(window) => {
                let end = window.map_or(span.end, |_| {
                    first_where(other.0..self.facts.len(), other.0, |own| is_beyond(other.0, own, window))
                });
                (order.turn(other).start, end)
            }
            LinkKind::Answers => {
                let answers = self.facts.answers(other);
                (answers.start, answers.end)
            }
            LinkKind::NoLater => (0, order.turn(other).end),
            LinkKind::NoEarlier => (order.turn(other).start, span.end),
            LinkKind::Is => (other.0, other.0 + 1),
        };
        let end = end.min(span.end);
        start.max(span.start).min(end)..end
    }
}

/// The first number in `span` that meets a test which all later ones meet too, or else its end. Windows are
/// short, so the search strides out from the end that is `near`.
fn first_where(mut span: Range<usize>, near: usize, test: impl Fn(usize) -> bool) -> usize {
    let (is_forward, mut stride) = (near == span.start, 1_usize);
    while !span.is_empty() {
        let step = stride.min(span.len().div_ceil(2));
        let tried = if is_forward { span.start + step - 1 } else { span.end - step };
        span = if test(tried) { span.start..tried } else { tried + 1..span.end };
        stride = stride.saturating_mul(2);
    }
    span.start
}
