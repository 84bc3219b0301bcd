//! Finds the events that have a label, by their tool specs or by the policy's `label` rules.

use super::{Grounded, Grounder, Indexes, Modality, Mode};
use crate::Policy;
use crate::diagnostic::Span;
use crate::facts::Facts;
use crate::policy::checked::{Formula, LabelId};
use crate::smt::term::{Note, Prop};
use crate::tools::pattern::Reading;
use crate::trace::{Body, Call, EventId, Status, ToolResult};

/// Those of `events` that have the label or may have, each with whether that is certain.
pub(crate) fn labelled_events(
    facts: &Facts,
    label: &str,
    events: impl IntoIterator<Item = usize>,
    mut budget: u64,
) -> Vec<(EventId, bool)> {
    let test = facts.policy.0.label(label).and_then(|label| facts.policy.0.label_tests.get(label.0));
    let indexes = Indexes::new(facts);
    let mut grounder = Grounder::new(facts, Mode::Fold(&indexes), facts.len(), &mut budget);
    let mut has_label = |event| {
        let (variable, test) = test?;
        grounder.bind(*variable, event);
        grounder.formula(test, Modality::Final).ok()?.known()
    };
    let found = events.into_iter().map(EventId).map(|event| (event, has_label(event)));
    found.filter(|(_, has)| *has != Some(false)).map(|(event, has)| (event, has.is_some())).collect()
}

/// A trace of nothing but the call, as if it were made, and those results.
pub(crate) fn alone(policy: &Policy, call: &Call, results: impl IntoIterator<Item = ToolResult>) -> Facts {
    let mut facts = Facts::new(policy.clone(), None);
    let call =
        facts.push(Body::Call(Call { status: Status::Made, joins_turn: false, ..call.clone() }).into());
    results.into_iter().for_each(|result| _ = facts.push(Body::Result(ToolResult { call, ..result }).into()));
    facts
}

impl Grounder<'_> {
    /// A rule is written out wherever its label is asked about, so its answer is kept where it cannot change.
    pub(super) fn label_rule(
        &mut self,
        event: EventId,
        label: LabelId,
        rule: (Span, Reading),
        condition: &Formula,
        modality: Modality,
    ) -> Grounded<Prop> {
        let (facts, searches) = (self.facts, self.searches);
        let is_complete = facts.status(event).is_none()
            && facts.answered_call(event).is_none_or(|call| facts.answer_to(call).is_some());
        let may_remember = is_complete && matches!(self.mode, Mode::Fold(_));
        if let Some(applies) = may_remember.then(|| facts.ruling(rule, event)).flatten() {
            return Ok(Prop::Constant(applies));
        }
        let applies = self.formula(condition, modality)?;
        match (self.mode, &applies) {
            (Mode::Slice, _) if applies.known() == Some(true) => {
                return Ok(applies.noted(Note::Label(event, label, rule.0)));
            }
            (_, Prop::Constant(known)) if may_remember && searches == self.searches => {
                facts.remember_ruling(rule, event, *known);
            }
            _ => {}
        }
        Ok(applies)
    }
}
