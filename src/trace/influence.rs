//! Evidence of influence that a host supplies: that an earlier event affected something which the agent wrote.
//!
//! Finding it takes a model, so the engine cannot. It is the `evidence` key of the native format.

use rust_decimal::prelude::{FromPrimitive, ToPrimitive};
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::{Value as Json, json};
use thin_vec::ThinVec;

use super::names::Name;
use super::object::Object;
use super::{Body, Event, EventId, Speaker, Trace, TraceError};
use crate::diagnostic::suggest;
use crate::escape::printable;

/// An edge into the event that carries it. It lies beside a context edge, so it makes nothing newly reachable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Influence {
    pub from: EventId,
    pub kind: Method,
    /// Above 0, and at most 1.
    pub confidence: Decimal,
}

/// How the host found an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// The two texts are close in meaning.
    Semantic,
    /// The step was run again with the source masked, and the action did not occur.
    Counterfactual,
}

impl Method {
    const ALL: [(&str, Self); 2] = [("semantic", Self::Semantic), ("counterfactual", Self::Counterfactual)];
}

impl Influence {
    /// Reads a list of edges, or null, into the event that will follow `earlier`. Events are named by their numbers.
    pub(crate) fn list_from_json(list: Json, earlier: &[Event]) -> Result<ThinVec<Self>, TraceError> {
        let members = serde_json::Map::from_iter([("evidence".to_owned(), list)]);
        let mut event = Object { members, place: format!("event {}", EventId(earlier.len())) };
        let numbered = |name: &Name| match *name {
            Name::Number(number @ 1..) if number <= earlier.len() => Some(EventId(number - 1)),
            _ => None,
        };
        let edges = event.children("evidence")?.into_iter().map(|edge| Self::read(edge, earlier, numbered));
        let edges = edges.collect::<Result<ThinVec<_>, _>>()?;
        Self::hidden_source(&edges, earlier).map_or(Ok(edges), |problem| event.error(problem))
    }

    /// `find` gives the one of `earlier` that has an id.
    pub(super) fn read(
        mut edge: Object,
        earlier: &[Event],
        find: impl Fn(&Name) -> Option<EventId>,
    ) -> Result<Self, TraceError> {
        const KEYS: [&str; 3] = ["from", "kind", "confidence"];
        if let Some(key) = edge.members.keys().find(|key| !KEYS.contains(&key.as_str()) && *key != "meta") {
            return edge.error(format!(
                "`{}` is not a key of an edge; {}",
                printable(key),
                suggest(key, KEYS)
            ));
        }
        let Some(name) = edge.take("from").as_ref().map(Name::of) else {
            return edge.error("`from` is missing: an edge names the id of its source");
        };
        let Some(from) = find(&name) else {
            return edge.error(format!("no earlier event has the id `{name}`"));
        };
        if !matches!(earlier[from.0].body, Body::Message(..) | Body::Result(_)) {
            return edge.error(format!("`from` names event {from}, which is not a message or a result"));
        }
        let kind = edge.required_text("kind")?;
        let Some((_, kind)) = Method::ALL.into_iter().find(|(name, _)| *name == kind) else {
            let help = suggest(&kind, Method::ALL.map(|(name, _)| name));
            return edge
                .error(format!("`{}` is not a kind of edge that a trace gives; {help}", printable(&kind)));
        };
        let Some(confidence) = edge.get("confidence").as_f64().filter(|own| *own > 0.0 && *own <= 1.0) else {
            return edge.error("`confidence` must be a number above 0 and at most 1");
        };
        // A path's confidence has six places, and is rounded up so that it never vanishes.
        let confidence = Decimal::from_f64(confidence)
            .unwrap_or_default()
            .round_dp_with_strategy(6, RoundingStrategy::AwayFromZero)
            .max(Decimal::new(1, 6));
        Ok(Self { from, kind, confidence })
    }

    /// What is wrong, if one of the edges comes from a result that the model never saw.
    pub(super) fn hidden_source(edges: &[Self], earlier: &[Event]) -> Option<String> {
        let is_hidden =
            |from: &EventId| matches!(&earlier[from.0].body, Body::Result(result) if result.hidden);
        let from = edges.iter().map(|edge| edge.from).find(is_hidden)?;
        Some(format!(
            "`evidence` names result {from}, which was hidden from the model; to say that this event derives from it, use `from`"
        ))
    }

    pub(super) fn to_json(self) -> Json {
        let kind = Method::ALL[self.kind as usize].0;
        json!({ "from": self.from.number(), "kind": kind, "confidence": self.confidence.to_f64() })
    }
}

impl Trace {
    /// Adds an edge into the last thing that the model wrote. Events are named by their numbers.
    pub(crate) fn add_influence(&mut self, edge: Json) -> Result<(), TraceError> {
        let Some(last) = self.events.iter().rposition(|event| event.body.is_by_model()) else {
            let problem = "no call, reply or relay comes before it".to_owned();
            return Err(TraceError::Malformed { place: "the edge".to_owned(), problem });
        };
        let edges = Influence::list_from_json(json!([edge]), &self.events[..last])?;
        self.events[last].evidence.extend(edges);
        Ok(())
    }
}

impl Body {
    /// Whether the model wrote it here, with all that came before in view.
    pub(crate) fn is_by_model(&self) -> bool {
        match self {
            Self::Call(call) => !call.is_moved,
            other => matches!(other, Self::Message(Speaker::Agent | Speaker::Relay, _)),
        }
    }
}
