//! The lineage graph, which records the events that each event could derive from. Every edge points forward in the
//! trace, so it has no cycles.
//!
//! Whatever the model writes derives from all that it has seen. One context node for each model
//! turn, chained to the one before, says so with a number of edges linear in the trace.
//!
//! Each event records the first context that it reaches and the last that reaches it, which answers most questions
//! without a search. A label with sanitisers has a graph of its own. Edges for copied text are not stored: they are
//! found on demand, and never make anything reachable that was not.

use std::num::NonZeroU32;

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::table::{FastMap, FastSet};
use crate::tools::call::NormalCall;
use crate::trace::{Body, Event, EventId};

/// Why one node derives from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The model had seen it.
    Context,
    /// A result derives from its call.
    Result,
    /// One call used a version of a file that the other wrote.
    File,
    /// The runtime said so.
    Declared,
    /// It holds the handle of a hidden result.
    Handle,
}

/// Which of the edges into an event are drawn. A label's graph leaves some out at its sanitisers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inflow {
    All,
    AllButContext,
    Nothing,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    /// A node is an event, by its number, or else a context.
    graph: DiGraph<Option<NonZeroU32>, Evidence>,
    events: Vec<Place>,
    context: Option<Context>,
    /// What the model will have seen by its next turn, but has not yet written anything after.
    unseen: Vec<EventId>,
    /// The call that wrote each file's current version.
    versions: FastMap<Box<str>, EventId>,
    has_veiled: bool,
    /// The veiled events that have reached a context after all, in the order in which they did.
    revealed: Vec<EventId>,
}

/// The node of a context, plus one.
type Context = NonZeroU32;

/// An event's node, and the two contexts that answer most questions of reachability at once.
#[derive(Debug)]
struct Place {
    node: NodeIndex,
    /// The first context that it reaches.
    enters: Option<Context>,
    /// The last context that reaches it.
    horizon: Option<Context>,
    /// It is, or will be filled in with, something that the model has not seen.
    is_veiled: bool,
}

impl Graph {
    /// `call` is the event's own call, or the call that it answers; `turn` is that call's turn.
    /// `handles` are the hidden results whose handles it holds.
    pub(crate) fn push(
        &mut self,
        event: &Event,
        call: Option<&NormalCall>,
        turn: std::ops::Range<usize>,
        handles: &[EventId],
        inflow: Inflow,
    ) {
        let id = EventId(self.events.len());
        let by_model = event.body.is_by_model();
        if by_model && !matches!(&event.body, Body::Call(call) if call.joins_turn) {
            self.begin_turn();
        }
        let node = self.graph.add_node(counted(id.0));
        let horizon = self.context.filter(|_| by_model && inflow == Inflow::All);
        self.events.push(Place { node, enters: None, horizon, is_veiled: false });
        if let Some(context) = horizon {
            self.graph.add_edge(node_of(context), node, Evidence::Context);
        }

        let mut sources: Vec<_> = event.from.iter().map(|source| (*source, Evidence::Declared)).collect();
        sources.extend(handles.iter().map(|source| (*source, Evidence::Handle)));
        let writer =
            |path: &crate::tools::value::Value| Some((*self.versions.get(path.as_str())?, Evidence::File));
        match (&event.body, call) {
            (Body::Result(result), Some(call)) => {
                sources.push((result.call, Evidence::Result));
                // A write listed later in the turn may still have run first.
                sources.extend(
                    call.reads.items.iter().filter_map(writer).filter(|(writer, _)| writer.0 >= turn.start),
                );
                // What a sandboxed command wrote may hold whatever its output could, hidden or not.
                if call.is_observed {
                    self.versions.extend(call.writes.items.iter().map(|path| (path.as_str().into(), id)));
                }
            }
            (Body::Call(made), Some(call)) if !made.is_moved => {
                sources.extend(call.reads.items.iter().chain(&call.writes.items).filter_map(writer));
                self.versions.extend(call.writes.items.iter().map(|path| (path.as_str().into(), id)));
            }
            _ => {}
        }
        self.events[id.0].is_veiled = match &event.body {
            Body::Result(result) => result.hidden,
            Body::Call(_) => sources.iter().any(|(source, _)| self.events[source.0].is_veiled),
            _ => false,
        };
        sources.retain(|_| inflow != Inflow::Nothing);
        sources.sort_by_key(|(source, _)| *source);
        sources.dedup_by_key(|(source, _)| *source);
        for (source, evidence) in sources {
            self.graph.add_edge(self.events[source.0].node, node, evidence);
            self.events[id.0].horizon = self.events[id.0].horizon.max(self.events[source.0].horizon);
        }
        self.has_veiled |= self.events[id.0].is_veiled;
        if !self.events[id.0].is_veiled {
            self.unseen.push(id);
        }
    }

    fn begin_turn(&mut self) {
        let context = self.graph.add_node(None);
        if let Some(previous) = std::mem::replace(&mut self.context, counted(context.index())) {
            self.graph.add_edge(node_of(previous), context, Evidence::Context);
        }
        let mut entering = std::mem::take(&mut self.unseen);
        for event in &entering {
            self.graph.add_edge(self.events[event.0].node, context, Evidence::Context);
        }
        while let Some(event) = entering.pop() {
            if self.events[event.0].enters.is_none() {
                self.events[event.0].enters = self.context;
                self.revealed.extend(self.events[event.0].is_veiled.then_some(event));
                entering.extend(self.direct_sources(event));
            }
        }
        self.unseen = entering;
    }

    fn direct_sources(&self, event: EventId) -> impl Iterator<Item = EventId> {
        self.declared(event).map(|(source, _)| source)
    }

    /// The edges into an event, other than from a context.
    pub(crate) fn declared(&self, event: EventId) -> impl Iterator<Item = (EventId, Evidence)> {
        let edges = self.graph.edges_directed(self.events[event.0].node, Incoming);
        edges.filter_map(|edge| Some((self.event_at(edge.source().index())?, *edge.weight())))
    }

    /// Whether the event is, or will be filled in with, something that the model has not seen.
    pub(crate) fn is_veiled(&self, event: EventId) -> bool {
        self.events[event.0].is_veiled
    }

    /// The event that the file's present content derives from.
    pub(crate) fn writer(&self, path: &str) -> Option<EventId> {
        self.versions.get(path).copied()
    }

    /// Whether the model had seen `source` itself when it wrote `sink`.
    pub(crate) fn had_seen(&self, source: EventId, sink: EventId) -> bool {
        let from_context = self.predecessors(self.node(sink)).find(|node| self.event_at(*node).is_none());
        !self.events[source.0].is_veiled && from_context.is_some_and(|context| self.node(source) < context)
    }

    /// Whether a path of one edge or more leads from `source` to `sink`.
    pub(crate) fn reaches(&self, source: EventId, sink: EventId) -> bool {
        if source >= sink {
            return false;
        }
        if self.passes_context(source, sink) {
            return true;
        }
        // What is left is a path that avoids the model. Whatever reaches a context has only sources that do.
        let mut found = false;
        self.walk_back(sink, |earlier| {
            found |= earlier == source;
            !found && earlier > source && !self.passes_context(earlier, sink)
        });
        found
    }

    fn passes_context(&self, source: EventId, sink: EventId) -> bool {
        let contexts = self.events[source.0].enters.zip(self.events[sink.0].horizon);
        contexts.is_some_and(|(enters, horizon)| enters <= horizon)
    }

    /// Follows the edges that avoid the model, backward, through the events for which `goes_on` holds.
    fn walk_back(&self, sink: EventId, mut goes_on: impl FnMut(EventId) -> bool) {
        let (mut visited, mut stack, mut next) = (FastSet::default(), Vec::new(), Some(sink));
        while let Some(event) = next {
            stack.extend(self.direct_sources(event).filter(|own| goes_on(*own) && visited.insert(*own)));
            next = stack.pop();
        }
    }

    /// The events that reach `sink`, but through no context.
    pub(crate) fn bypassing(&self, sink: EventId) -> Vec<EventId> {
        let mut found = Vec::new();
        self.walk_back(sink, |earlier| {
            let bypasses = !self.passes_context(earlier, sink);
            found.extend(bypasses.then_some(earlier));
            bypasses
        });
        found
    }

    /// The one of `events` that reaches the earliest context.
    pub(crate) fn first_to_enter(&self, events: &[EventId]) -> Option<EventId> {
        let entering = events.iter().filter_map(|event| Some((self.events[event.0].enters?, *event)));
        entering.min().map(|(_, event)| event)
    }

    /// Whether any context reaches the event.
    pub(crate) fn follows_context(&self, event: EventId) -> bool {
        self.events[event.0].horizon.is_some()
    }

    /// The veiled events that have reached a context after all. `None` if no event is veiled.
    pub(crate) fn revealed(&self) -> Option<&[EventId]> {
        self.has_veiled.then_some(&self.revealed)
    }

    /// Whether the event has reached a context, or will reach the next.
    pub(crate) fn is_in_view(&self, event: EventId) -> bool {
        !self.events[event.0].is_veiled || self.events[event.0].enters.is_some()
    }

    /// The path through the fewest events, as hops from one event to the next.
    pub(crate) fn path(&self, source: EventId, sink: EventId) -> Vec<(EventId, EventId, Evidence)> {
        // Most paths are one hop, and a search would visit every turn in between.
        let declared = self.declared(sink).find(|(from, _)| *from == source).map(|(_, evidence)| evidence);
        if let Some(evidence) = declared.or_else(|| self.had_seen(source, sink).then_some(Evidence::Context))
        {
            return vec![(source, sink, evidence)];
        }
        let (start, goal) = (self.node(source), self.node(sink));
        let cost = |edge: petgraph::graph::EdgeReference<'_, Evidence>| {
            self.graph[edge.target()].map_or(0, |_| 2 + usize::from(*edge.weight() == Evidence::Context))
        };
        let found = petgraph::algo::astar(
            &self.graph,
            NodeIndex::new(start),
            |node| node.index() == goal,
            cost,
            |_| 0,
        );
        let mut hops = Vec::new();
        let mut from = source;
        for pair in found.map(|(_, nodes)| nodes).unwrap_or_default().windows(2) {
            if let Some(to) = self.event_at(pair[1].index()) {
                let edge = self.graph.edges_directed(pair[1], Incoming).find(|edge| edge.source() == pair[0]);
                hops.push((from, to, edge.map_or(Evidence::Context, |edge| *edge.weight())));
                from = to;
            }
        }
        hops
    }

    /// Nodes are numbered so that every edge leads to a higher number.
    pub(crate) fn node(&self, event: EventId) -> usize {
        self.events[event.0].node.index()
    }

    /// The event at a node, unless it is a context.
    pub(crate) fn event_at(&self, node: usize) -> Option<EventId> {
        self.graph[NodeIndex::new(node)].map(|number| EventId(number.get() as usize - 1))
    }

    pub(crate) fn predecessors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors_directed(NodeIndex::new(node), Incoming).map(NodeIndex::index)
    }
}

/// Counted from one. The graph itself refuses more nodes than fit.
fn counted(index: usize) -> Option<NonZeroU32> {
    NonZeroU32::new(u32::try_from(index + 1).ok()?)
}

fn node_of(context: Context) -> NodeIndex {
    NodeIndex::from(context.get() - 1)
}
