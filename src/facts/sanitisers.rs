//! Applies `sanitise` items, which declassify: a label does not pass through the results of the named tools.
//!
//! Each label that has sanitisers has a lineage graph of its own, without the edges into those results.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::Facts;
use crate::Policy;
use crate::lineage::{Graph, Inflow};
use crate::policy::checked::{LabelId, Route};
use crate::tools::call;
use crate::tools::value::Values;
use crate::trace::EventId;

#[derive(Default)]
pub(super) struct Sanitised {
    labels: Vec<Label>,
    /// The bits that each sanitiser has let out.
    spent: Vec<u64>,
}

struct Label {
    id: LabelId,
    graph: Graph,
    clean: HashSet<EventId>,
    /// The texts of those results.
    texts: HashSet<String>,
}

impl Sanitised {
    pub(super) fn new(policy: &Policy) -> Self {
        let mut ids: Vec<LabelId> = policy.0.sanitisers.iter().map(|sanitiser| sanitiser.label).collect();
        let spent = vec![0; ids.len()];
        ids.sort();
        ids.dedup();
        let label = |id| Label { id, graph: Graph::default(), clean: HashSet::new(), texts: HashSet::new() };
        Self { labels: ids.into_iter().map(label).collect(), spent }
    }

    pub(super) fn graphs(&mut self) -> impl Iterator<Item = &mut Graph> {
        self.labels.iter_mut().map(|label| &mut label.graph)
    }

    fn label(&self, id: LabelId) -> Option<&Label> {
        self.labels.iter().find(|label| label.id == id)
    }
}

impl Facts {
    pub(crate) fn graph(&self, route: Route) -> &Graph {
        let Route::With(label) = route else { return self.lineage() };
        self.sanitised.label(label).map_or(self.lineage(), |label| &label.graph)
    }

    pub(super) fn is_sanitised(&self, id: EventId, label: LabelId) -> bool {
        self.sanitised.label(label).is_some_and(|label| label.clean.contains(&id))
    }

    /// For each label's graph, which edges lead into the newest event.
    pub(super) fn inflows(&mut self, id: EventId) -> Vec<Inflow> {
        let count = self.sanitised.labels.len();
        let inflow = |index: usize| {
            if let Some(text) = self.sanitise(id, self.sanitised.labels[index].id) {
                let label = &mut self.sanitised.labels[index];
                label.clean.insert(id);
                label.texts.insert(text);
                return Inflow::Nothing;
            }
            if self.only_copies(id, &self.sanitised.labels[index]) {
                Inflow::AllButContext
            } else {
                Inflow::All
            }
        };
        (0..count).map(inflow).collect()
    }

    /// The text of a result that a sanitiser of the label can pay for.
    fn sanitise(&mut self, id: EventId, label: LabelId) -> Option<String> {
        let call = self.answered_call(id).filter(|_| self.labelled(id).is_some_and(|result| result.ok))?;
        let text = self.text(id)?.trim().to_owned();
        let is_boolean = ["true", "false", "yes", "no"].iter().any(|word| text.eq_ignore_ascii_case(word));
        let cost = if is_boolean { 1 } else { 8 * text.len().max(1) as u64 };
        let payer =
            self.policy.0.sanitisers.iter().zip(&self.sanitised.spent).position(|(sanitiser, spent)| {
                sanitiser.label == label
                    && self.is_in(call, &sanitiser.tools)
                    && sanitiser.bits.is_none_or(|bits| spent + cost <= bits)
            })?;
        self.sanitised.spent[payer] += cost;
        Some(text)
    }

    /// Whether the call passes on a sanitiser's text as it is, and the model added nothing of its own:
    /// all else in it is what the user or the system prompt gave.
    fn only_copies(&self, id: EventId, label: &Label) -> bool {
        let Some((made, normal)) = self.call(id).filter(|_| !label.texts.is_empty()) else { return false };
        let (Some(tool), Some(arguments)) = (&normal.tool, made.arguments.as_ref()) else { return false };
        let mut copies = 0;
        let mut is_clean = |kind, json: &Json| {
            if json.as_str().is_some_and(|text| label.texts.contains(text.trim())) {
                copies += 1;
                return true;
            }
            Values::read(kind, json).items.iter().all(|value| {
                self.vouchers().voucher(value, id, &self.events, |standing| standing.message).is_some()
            })
        };
        normal.unlisted_argument.is_none()
            && tool.arguments.iter().all(|argument| {
                call::given(argument, Some(arguments)).is_none_or(|json| is_clean(argument.kind, &json))
            })
            && copies > 0
    }
}
