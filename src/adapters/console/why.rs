//! A lineage graph beside the lines of the policy that failed. A task's page and the playground share it.

use askama::Template;

use super::text::Text;
use crate::Policy;
use crate::gate::Lineage;
use crate::gate::view::ViolationView;

/// The most events that are drawn of one trace.
pub(super) const MOST_EVENTS: usize = 60;
/// The drawing then leaves room for the policy, in a window of 1,280 pixels.
const COLUMNS: usize = 56;

#[derive(Template)]
#[template(path = "why.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
pub(super) struct Why {
    pub lineage: Lineage,
    pub violations: Vec<ViolationView>,
}

impl askama::filters::HtmlSafe for Why {}

impl Why {
    pub(super) fn of(lineage: Lineage, policy: &Policy) -> Self {
        let mut violations = Vec::from_iter(
            lineage.verdict.violations().iter().map(|violation| ViolationView::of(violation, policy)),
        );
        // Each of several refused calls has a violation of its own, which may be of one invariant.
        violations
            .sort_by(|one, other| (other.severity, &one.invariant).cmp(&(one.severity, &other.invariant)));
        Self { lineage, violations }
    }

    /// Whether links to its invariant lead to the violation at this place.
    fn is_first(&self, place: &usize) -> bool {
        self.violations[..*place].iter().all(|earlier| earlier.invariant != self.violations[*place].invariant)
    }
}
