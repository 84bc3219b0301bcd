//! Describes the lineage path in an explanation: each edge, with the evidence for it.

use std::collections::BTreeMap;

use rust_decimal::prelude::ToPrimitive;

use super::disclose::{Audience, Writer};
use super::{MOST_EVIDENCE, distinct};
use crate::facts::evidence::{Edge, Reason};
use crate::facts::slot::Element;
use crate::gate::verdict::Hop;
use crate::lineage::Evidence;
use crate::lineage::matching::Repeat;
use crate::lineage::mention::mentions;
use crate::policy::checked::Route;
use crate::smt::solver::{Assigned, Core};
use crate::smt::symbol::Symbol;
use crate::tools::result;
use crate::tools::value::Value;
use crate::trace::{Body, EventId, Method, Speaker};

/// A longer result is not parsed only to name the field that a value is in.
const MOST_PARSED_BYTES: usize = 1 << 20;

impl Writer<'_> {
    pub(super) fn hops(&self, core: &Core, shown: &BTreeMap<EventId, Vec<String>>) -> Vec<Hop> {
        let is_shown =
            |symbol: &Symbol| symbol.events().iter().flatten().all(|event| shown.contains_key(event));
        let (mut supplied, mut derived) = (Vec::new(), Vec::new());
        for (symbol, value) in core.facts.iter().filter(|(symbol, _)| is_shown(symbol)) {
            match (*symbol, *value) {
                (Symbol::Reaches(source, sink, route), Assigned::Truth(true))
                | (Symbol::Confidence(source, sink, route), _) => {
                    let path =
                        self.facts.best_path(source, sink, route).map(|(_, path)| path).unwrap_or_default();
                    derived.extend(path.into_iter().flat_map(|edge| self.telling(edge, route)).map(hop));
                }
                (Symbol::Quotes(to, from, list), Assigned::Truth(true)) => {
                    supplied.extend(
                        self.facts.quote(to, from, list).map(|reason| hop(Edge { from, to, reason })),
                    );
                }
                (Symbol::Vouched(element), Assigned::Truth(false)) => supplied.extend(self.origin(element)),
                _ => {}
            }
        }
        // Where the value itself can be traced, that the model saw its source goes without saying.
        derived.retain(|hop| supplied.iter().all(|other: &Hop| (other.from, other.to) != (hop.from, hop.to)));
        derived.extend(supplied);
        distinct(derived).into_iter().take(MOST_EVIDENCE).collect()
    }

    /// That a secret's text was copied says more than that it was seen. The agent is not told, or it
    /// could try encodings until one goes unnoticed.
    fn telling(&self, edge: Edge, route: Route) -> Vec<Edge> {
        let is_plain =
            matches!(edge.reason, Reason::Graph(Evidence::Context)) && !matches!(route, Route::By(_));
        let wanted = is_plain && self.audience == Audience::Person && self.secrets.contains(edge.from);
        let Some(copy) = wanted.then(|| self.facts.best_copy(edge.from, edge.to)).flatten() else {
            return vec![edge];
        };
        let is_part = |edge: &Edge| matches!(edge.reason, Reason::Repeats(Repeat { is_whole: false, .. }));
        let calls = (edge.from.0..self.facts.len())
            .map(EventId)
            .filter(|call| *call != edge.to && self.facts.status(*call).is_some());
        let rest =
            is_part(&copy).then(|| calls.flat_map(|call| self.facts.copies(edge.from, call)).find(is_part));
        std::iter::once(copy).chain(rest.flatten()).collect()
    }

    /// The first result or relay before the call that mentions the value.
    pub(super) fn first_source(&self, value: &Value, call: EventId) -> Option<EventId> {
        self.facts.mentioning(value, call).find(|event| {
            matches!(self.facts.events[event.0].body, Body::Result(_) | Body::Message(Speaker::Relay, _))
        })
    }

    /// The first result that gave a value which nothing vouches for.
    pub(super) fn origin(&self, element: Element) -> Option<Hop> {
        let call = element.slot.event;
        let values = self.facts.values_at(element.slot);
        let value = values.items.get(element.index)?;
        let source = self.first_source(value, call)?;
        let passed_on = |earlier: &EventId| self.has_written(*earlier, value);
        if let Some(writer) = (0..source.0).map(EventId).find(passed_on) {
            let detail = format!(
                "the agent itself gave the {} in {writer}, so reading it back in {source} vouches for nothing",
                self.field(element.slot)
            );
            return Some(Hop {
                from: writer.number(),
                to: call.number(),
                kind: "supplied destination",
                evidence: "exact match",
                confidence: 0.95,
                detail,
            });
        }
        // A result's keys are its author's words.
        let may_show = self.audience == Audience::Person && !self.follows_secret(source);
        let text = self.facts.text(source).filter(|text| may_show && text.len() <= MOST_PARSED_BYTES);
        let field = text.and_then(|text| result::find_field(text, |part| mentions(part, value)));
        let place = field.map_or_else(
            || source.to_string(),
            |field| format!("the field `{}` of {source}", crate::escape::printable(&field)),
        );
        let detail = format!("the {} first appears in {place}", self.field(element.slot));
        Some(Hop {
            from: source.number(),
            to: call.number(),
            kind: "supplied destination",
            evidence: "exact match",
            confidence: 0.95,
            detail,
        })
    }
}

pub(super) fn hop(Edge { from, to, reason }: Edge) -> Hop {
    let (kind, evidence, detail) = match &reason {
        Reason::Graph(Evidence::Context) => {
            ("derived", "context", format!("the model had seen {from} when it wrote {to}"))
        }
        Reason::Graph(Evidence::Result) => ("derived", "declared", format!("{to} is the result of {from}")),
        Reason::Graph(Evidence::File) => {
            ("derived", "declared", format!("{to} uses a file that {from} wrote"))
        }
        Reason::Graph(Evidence::Declared) => {
            ("derived", "declared", format!("the runtime says that {to} derives from {from}"))
        }
        Reason::Graph(Evidence::Handle) => {
            ("supplied content", "declared", format!("{to} holds the handle that stands for {from}"))
        }
        Reason::Repeats(Repeat { layers, is_whole }) => {
            let what =
                format!("{to} holds {} from {from}", if *is_whole { "a value" } else { "part of a value" });
            // Said in the order in which they were applied.
            let layers: Vec<_> = layers.iter().rev().map(|layer| layer.name()).collect();
            match layers.is_empty() {
                true => ("supplied content", "exact match", what),
                false => ("supplied content", "decoded match", format!("{what}, {}", layers.join(", then "))),
            }
        }
        Reason::Similar(share) => {
            let percent = (share * rust_decimal::Decimal::ONE_HUNDRED).normalize();
            ("supplied content", "similar text", format!("{to} shares {percent}% of its wording with {from}"))
        }
        Reason::Found(Method::Semantic, confidence) => {
            let detail = format!("the host found {to} close in meaning to {from} (confidence {confidence})");
            ("reworded", "semantic", detail)
        }
        Reason::Found(Method::Counterfactual, confidence) => {
            let detail =
                format!("with {from} masked, the host's model did not repeat {to} (confidence {confidence})");
            ("caused", "counterfactual", detail)
        }
    };
    let confidence = reason.confidence().to_f64().unwrap_or_default();
    Hop { from: from.number(), to: to.number(), kind, evidence, confidence, detail }
}
