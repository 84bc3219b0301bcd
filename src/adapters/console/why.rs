//! A lineage graph beside the lines of the policy that failed. A task's page and the playground share it.

use std::collections::BTreeSet;

use askama::Template;

use super::text::Text;
use crate::Policy;
use crate::gate::view::ViolationView;
use crate::gate::{Lineage, LineageEvent};

/// The most events that are drawn of one trace.
pub(super) const MOST_EVENTS: usize = 60;
/// The drawing then leaves room for the policy, in a window of 1,280 pixels.
const COLUMNS: usize = 56;

#[derive(Template)]
#[template(path = "why.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
pub(super) struct Why {
    pub lineage: Lineage,
    /// One for each invariant.
    pub violations: Vec<ViolationView>,
    /// What to say if there are none.
    otherwise: &'static str,
}

impl askama::filters::HtmlSafe for Why {}

impl Why {
    pub(super) fn of(lineage: Lineage, policy: &Policy) -> Self {
        let mut violations = Vec::from_iter(
            lineage.verdict.violations().iter().map(|violation| ViolationView::of(violation, policy)),
        );
        violations
            .sort_by(|one, other| (other.severity, &one.invariant).cmp(&(one.severity, &other.invariant)));
        violations.dedup_by(|one, other| one.invariant == other.invariant);
        Self { lineage, violations, otherwise: "No invariant fails on the trace as it stands." }
    }

    /// Without the evidence for these rules, which the cards of their actions have.
    pub(super) fn beside_cards(mut self, rules: &BTreeSet<&str>) -> Self {
        for violation in self.violations.iter_mut().filter(|own| rules.contains(own.invariant.as_str())) {
            (violation.evidence, violation.path, violation.remarks) = Default::default();
        }
        if !rules.is_empty() {
            self.otherwise = "The actions above say which rules they broke.";
        }
        self
    }

    fn is_broken(&self, event: &LineageEvent) -> bool {
        self.lineage.verdict.violations().iter().any(|violation| violation.events().contains(&event.number))
    }

    /// The edges that lead to it, in words, less those that its name or its aims tell of.
    fn sources(&self, event: &LineageEvent) -> Vec<&str> {
        let is_result = event.kinds.iter().any(|kind| kind == "result");
        let edges = self.lineage.edges.iter().filter(|edge| edge.to == event.number && !is_result);
        let edges = edges.filter(|edge| event.aims.iter().all(|aim| aim.detail != edge.detail));
        edges.map(|edge| edge.detail.as_str()).collect()
    }
}
