//! Evidence that text was copied, and paths that use only some kinds of evidence.
//!
//! Texts are compared only when a rule or an explanation asks, and each answer is kept.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::Facts;
use crate::input::json;
use crate::lineage::Evidence;
use crate::lineage::matching::{self, Phrases, Repeat, Written};
use crate::policy::checked::{Field, Kinds, ListId, Route};
use crate::tools::pattern::Pattern;
use crate::tools::value::Value;
use crate::trace::{Body, EventId};

type Memo<T> = RefCell<HashMap<(EventId, ListId), T>>;

#[derive(Default)]
pub(super) struct Matches {
    events: Vec<Prepared>,
    /// What each list finds in each text.
    found: Memo<Arc<[String]>>,
    /// Whether each text is in each list, and until when.
    listed: Memo<Option<Option<Timestamp>>>,
}

#[derive(Default)]
struct Prepared {
    written: OnceCell<Written>,
    phrases: OnceCell<Phrases>,
    copies: OnceCell<Vec<Edge>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub from: EventId,
    pub to: EventId,
    pub reason: Reason,
}

impl From<(EventId, EventId, Evidence)> for Edge {
    fn from((from, to, evidence): (EventId, EventId, Evidence)) -> Self {
        Self { from, to, reason: Reason::Graph(evidence) }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Reason {
    Graph(Evidence),
    Repeats(Repeat),
    /// The share of phrases in common.
    Similar(Decimal),
}

impl Reason {
    fn kind(&self) -> Kinds {
        match self {
            Self::Graph(Evidence::Context) => Kinds::CONTEXT,
            Self::Graph(_) => Kinds::DECLARED,
            Self::Repeats(repeat) if repeat.layers.is_empty() => Kinds::EXACT,
            Self::Repeats(_) => Kinds::DECODED,
            Self::Similar(_) => Kinds::SIMILAR,
        }
    }

    /// A match can be chance, or two copies of a third text.
    pub(crate) fn confidence(&self) -> Decimal {
        match self {
            Self::Graph(_) => Decimal::ONE,
            Self::Repeats(Repeat { is_whole: false, .. }) => Decimal::new(7, 1),
            Self::Repeats(repeat) if repeat.layers.is_empty() => Decimal::new(95, 2),
            Self::Repeats(_) => Decimal::new(9, 1),
            Self::Similar(share) => share * Decimal::new(9, 1),
        }
    }
}

impl Matches {
    pub(super) fn push(&mut self) {
        self.events.push(Prepared::default());
    }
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
        // From the sink backward, each event's best way on is known before it is looked at.
        let mut onward: BTreeMap<EventId, (Decimal, Option<Edge>)> =
            BTreeMap::from([(sink, (Decimal::ONE, None))]);
        let mut next = Some(sink);
        while let Some(event) = next.filter(|event| *event > source) {
            let so_far = onward.get(&event)?.0;
            for edge in self.edges_into(event, source, kinds) {
                // Rounding up keeps a long path from vanishing.
                let confidence = (so_far * edge.reason.confidence())
                    .round_dp_with_strategy(6, rust_decimal::RoundingStrategy::AwayFromZero);
                if onward.get(&edge.from).is_none_or(|(best, _)| confidence > *best) {
                    onward.insert(edge.from, (confidence, Some(edge)));
                }
            }
            next = onward.range(..event).next_back().map(|(event, _)| *event);
        }
        let (confidence, first) = onward.get(&source)?;
        let path = std::iter::successors(first.clone(), |edge| onward.get(&edge.to)?.1.clone());
        Some((*confidence, path.collect()))
    }

    /// The edges of those kinds that start no earlier than `since`.
    fn edges_into(&self, to: EventId, since: EventId, kinds: Kinds) -> Vec<Edge> {
        let edge = |from, evidence| Edge::from((from, to, evidence));
        let mut edges: Vec<Edge> =
            self.lineage.declared(to).map(|(from, evidence)| edge(from, evidence)).collect();
        if kinds.has(Kinds::CONTEXT) {
            let seen = (since.0..to.0).map(EventId).filter(|from| self.lineage.had_seen(*from, to));
            edges.extend(seen.map(|from| edge(from, Evidence::Context)));
        }
        if kinds.has(Kinds(Kinds::EXACT.0 | Kinds::DECODED.0 | Kinds::SIMILAR.0)) {
            let all = || (0..to.0).flat_map(|from| self.copies(EventId(from), to)).collect();
            edges.extend(self.matches.events[to.0].copies.get_or_init(all).iter().cloned());
        }
        edges.retain(|edge| edge.from >= since && kinds.has(edge.reason.kind()));
        edges
    }

    /// How `to`, which the model wrote, repeats the text of `from`, which it had seen. The most
    /// telling evidence comes first.
    pub(crate) fn copies(&self, from: EventId, to: EventId) -> Vec<Edge> {
        let Some(text) = self.text(from).filter(|_| self.lineage.had_seen(from, to)) else {
            return Vec::new();
        };
        let repeats = || matching::distinctive(text).filter_map(|value| self.written(to).find(value));
        let (decoded, exact): (Vec<_>, Vec<_>) = repeats().partition(|repeat| !repeat.layers.is_empty());
        let best = |repeats: Vec<Repeat>| {
            repeats.into_iter().min_by_key(|repeat| !repeat.is_whole).map(Reason::Repeats)
        };
        let similar = self.phrases(from).similarity(self.phrases(to)).map(Reason::Similar);
        [best(decoded), best(exact), similar]
            .into_iter()
            .flatten()
            .map(|reason| Edge { from, to, reason })
            .collect()
    }

    /// How `sink` holds a piece of `source` that the list finds, or that its spec labels secret.
    pub(crate) fn quote(&self, sink: EventId, source: EventId, list: ListId) -> Option<Reason> {
        if source >= sink {
            return None;
        }
        if self.handles_in(sink).any(|hidden| hidden == source) {
            return Some(Reason::Graph(Evidence::Handle));
        }
        let found = Arc::clone(
            self.matches.found.borrow_mut().entry((source, list)).or_insert_with(|| self.find(source, list)),
        );
        let repeats = found.iter().filter_map(|value| self.written(sink).find(value));
        repeats.min_by_key(|repeat| !repeat.is_whole).map(Reason::Repeats)
    }

    /// What the list's expressions find in a text: the group called `value`, or else all of the match.
    fn find(&self, source: EventId, list: ListId) -> Arc<[String]> {
        let mut found = self.labelled(source).map(|result| result.secrets.clone()).unwrap_or_default();
        for entry in &self.policy.0.lists[list.0].entries {
            let (Pattern::Regex(regex), Some(text)) = (&entry.pattern, self.text(source)) else { continue };
            let values =
                regex.captures_iter(text).filter_map(|groups| groups.name("value").or(groups.get(0)));
            found.extend(values.map(|value| value.as_str().to_owned()));
        }
        found.sort();
        found.dedup();
        found.into()
    }

    /// When the list's last entry for the value expires, as [`List::expiry`] has it. A long text is
    /// searched only once.
    ///
    /// [`List::expiry`]: crate::policy::checked::List::expiry
    pub(crate) fn expiry(
        &self,
        event: EventId,
        field: &Field,
        value: &Value,
        list: ListId,
    ) -> Option<Option<Timestamp>> {
        let search = || self.policy.0.lists[list.0].expiry(value);
        match field {
            Field::Text => *self.matches.listed.borrow_mut().entry((event, list)).or_insert_with(search),
            _ => search(),
        }
    }

    fn written(&self, event: EventId) -> &Written {
        self.matches.events[event.0].written.get_or_init(|| Written::new(self.words(event)))
    }

    fn phrases(&self, event: EventId) -> &Phrases {
        self.matches.events[event.0].phrases.get_or_init(|| Phrases::new(&self.words(event)))
    }

    /// An event's text; for a call, all that is in its arguments.
    fn words(&self, event: EventId) -> String {
        let Body::Call(call) = &self.events[event.0].body else {
            return self.text(event).unwrap_or_default().to_owned();
        };
        let mut text = String::new();
        for argument in call.arguments.iter().flat_map(|arguments| arguments.values()) {
            json::each_text(argument, &mut |part| text.extend([part, "\n"]));
        }
        text
    }
}
