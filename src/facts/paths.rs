//! Searches the lineage for paths that use only some kinds of evidence, as `a reaches b by exact` asks.
//!
//! The texts that an event copies are looked up by their values and phrases, not tried one by one.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rust_decimal::{Decimal, RoundingStrategy};

use super::Facts;
use super::evidence::Edge;
use crate::lineage::Evidence;
use crate::lineage::matching::{self, Pieces, Wordings, Written};
use crate::lineage::table::{FastMap, Key, Table};
use crate::policy::checked::{Kinds, Route};
use crate::trace::{Body, EventId, Speaker};

/// For events that reach a sink, the confidence of the best path, and its first edge.
pub(crate) type BestPaths = BTreeMap<EventId, (Decimal, Option<Edge>)>;

#[derive(Default)]
pub(super) struct Paths {
    relays: RefCell<FastMap<Kinds, Relays>>,
    /// Those of the sink that was last asked about.
    last: RefCell<FastMap<Kinds, (EventId, Arc<BestPaths>)>>,
}

/// The texts that a path can pass through, as opposed to only start from.
#[derive(Default)]
struct Relays {
    covered: usize,
    texts: Sources,
    edges_into: FastMap<EventId, Vec<Edge>>,
}

/// Events, by what another could copy from them.
#[derive(Default)]
pub(crate) struct Sources {
    pub pieces: Pieces,
    pub table: Table<EventId>,
    wordings: Wordings,
}

impl Facts {
    /// The best path that the route allows, and its confidence, which is the product of its edges'.
    pub(crate) fn best_path(
        &self,
        source: EventId,
        sink: EventId,
        route: Route,
    ) -> Option<(Decimal, Vec<Edge>)> {
        let graph = self.graph(route);
        if !graph.reaches(source, sink) {
            return None;
        }
        let Route::By(kinds) = route else {
            return Some((Decimal::ONE, graph.path(source, sink).into_iter().map(Edge::from).collect()));
        };
        let onward = match kinds.is_selective() {
            true => self.onward(sink, kinds),
            false => Arc::new(self.through_context(source, sink, kinds)),
        };
        let mut start = BestPaths::from_iter(onward.get(&source).map(|way| (source, way.clone())));
        if kinds.has(Kinds::COPIED) && !self.can_relay(source, kinds) {
            for (event, (so_far, _)) in onward.range(source..).rev() {
                offer(&mut start, *so_far, self.copies_by(source, *event, kinds));
            }
        }
        let (confidence, first) = start.remove(&source)?;
        Some((confidence, std::iter::successors(first, |edge| onward.get(&edge.to)?.1.clone()).collect()))
    }

    /// A copy is of something that the model had seen, so with contexts there is no need to look for one.
    fn through_context(&self, source: EventId, sink: EventId, kinds: Kinds) -> BestPaths {
        let start =
            if self.lineage().had_seen(source, sink) { source.0..source.0 + 1 } else { source.0..sink.0 };
        backward(sink, source, |to| {
            let seen = start.clone().take_while(|from| *from < to.0).map(EventId);
            let seen = seen.filter(|from| self.lineage().had_seen(*from, to));
            let mut edges = self.declared(to, kinds);
            edges.retain(|edge| start.contains(&edge.from.0));
            edges.extend(seen.map(|from| Edge::from((from, to, Evidence::Context))));
            edges
        })
    }

    /// The sink, the events that reach it and could pass a path on, and the sources that the host found for those.
    /// The kinds must be selective.
    pub(crate) fn onward(&self, sink: EventId, kinds: Kinds) -> Arc<BestPaths> {
        let mut last = self.paths.last.borrow_mut();
        if let Some((_, onward)) = last.get(&kinds).filter(|(known, _)| *known == sink) {
            return Arc::clone(onward);
        }
        let mut relays = self.paths.relays.borrow_mut();
        let Relays { covered, texts, edges_into } = relays.entry(kinds).or_default();
        for event in (*covered..sink.0).map(EventId).filter(|event| self.can_relay(*event, kinds)) {
            self.add_source(texts, event, kinds);
        }
        *covered = sink.0.max(*covered);
        let search = |to: EventId| {
            let lists = self.repeated_keys(texts, to, kinds).into_iter().map(|key| texts.table.get(key));
            let mut likely = Vec::from_iter(
                lists.flatten().copied().chain(self.similar(texts, to)).filter(|from| *from < to),
            );
            likely.sort();
            likely.dedup();
            let mut edges = self.declared(to, kinds);
            edges.extend(likely.into_iter().flat_map(|from| self.copies_by(from, to, kinds)));
            edges.extend(self.influences(to).filter(|edge| kinds.has(edge.reason.kind())));
            edges
        };
        let onward = Arc::new(backward(sink, EventId(0), |to| match to == sink {
            true => search(to),
            false => edges_into.entry(to).or_insert_with(|| search(to)).clone(),
        }));
        last.insert(kinds, (sink, Arc::clone(&onward)));
        onward
    }

    fn declared(&self, to: EventId, kinds: Kinds) -> Vec<Edge> {
        let edges = self.lineage().declared(to).filter(|_| kinds.has(Kinds::DECLARED));
        edges.map(|(from, evidence)| Edge::from((from, to, evidence))).collect()
    }

    /// Only what the model wrote can be a copy.
    fn can_relay(&self, event: EventId, kinds: Kinds) -> bool {
        kinds.has(Kinds(Kinds::DECLARED.0 | Kinds::CONTEXT.0))
            || matches!(self.events[event.0].body, Body::Message(Speaker::Agent | Speaker::Relay, _))
    }

    pub(crate) fn add_source(&self, sources: &mut Sources, event: EventId, kinds: Kinds) {
        let Some(text) = self.text(event) else { return };
        for value in matching::distinctive(text).take_while(|_| kinds.has(Kinds::REPEATED)) {
            sources.table.add(sources.pieces.add(value), event);
        }
        if kinds.has(Kinds::SIMILAR) {
            sources.wordings.add(event, &self.phrases(event));
        }
    }

    /// The keys under which `sources` has the events whose values `to` repeats.
    pub(crate) fn repeated_keys(&self, sources: &Sources, to: EventId, kinds: Kinds) -> Vec<Key> {
        match sources.pieces.is_empty() {
            true => Vec::new(),
            false if kinds.has(Kinds::DECODED) => sources.pieces.found_in(&self.written(to)),
            false => sources.pieces.found_in(&Written::plain(self.words(to))),
        }
    }

    /// Those of `sources` that `to` may be similar to, in no order.
    pub(crate) fn similar(&self, sources: &Sources, to: EventId) -> Vec<EventId> {
        if sources.wordings.is_empty() { Vec::new() } else { sources.wordings.like(&self.phrases(to)) }
    }
}

/// From the sink back to `first`. Each event's best way on is known before it is looked at.
fn backward(sink: EventId, first: EventId, mut edges_into: impl FnMut(EventId) -> Vec<Edge>) -> BestPaths {
    let mut onward = BestPaths::from([(sink, (Decimal::ONE, None))]);
    let mut next = Some((sink, Decimal::ONE));
    while let Some((event, so_far)) = next.filter(|(event, _)| *event > first) {
        offer(&mut onward, so_far, edges_into(event));
        next = onward.range(..event).next_back().map(|(event, (so_far, _))| (*event, *so_far));
    }
    onward
}

/// Keeps the edges that begin a better path than was known. They lead to an event that has `so_far`.
fn offer(onward: &mut BestPaths, so_far: Decimal, edges: Vec<Edge>) {
    for edge in edges {
        // Rounding up keeps a long path from vanishing.
        let confidence =
            (so_far * edge.reason.confidence()).round_dp_with_strategy(6, RoundingStrategy::AwayFromZero);
        if onward.get(&edge.from).is_none_or(|(best, _)| confidence > *best) {
            onward.insert(edge.from, (confidence, Some(edge)));
        }
    }
}
