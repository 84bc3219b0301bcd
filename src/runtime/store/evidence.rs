//! The evidence against single actions. A verdict has one counterexample for each rule, and none for a call that was
//! refused or approved.

use std::time::SystemTime;

use super::summary::Action;
use crate::facts::Facts;
use crate::gate::stops::{COULD_CHANGE_THE_GATE, GUARD};
use crate::ground::Modality;
use crate::runtime::error::Result;
use crate::runtime::journal::transactions::Entry;
use crate::trace::{Body, Call, Event, EventId, Status};
use crate::{Gate, Options, Severity, Violation};

/// Judges each call again as it was proposed, by the rules that held or stopped it. Gives each violation with the
/// call's number. `actions` must be in the order of the trace.
pub(super) fn violations_of<'a>(
    entry: &Entry,
    trace: &Facts,
    actions: impl Iterator<Item = &'a Action>,
) -> Result<Vec<(usize, Violation)>> {
    let options = Options { now: Some(SystemTime::now()), ..entry.options() };
    let (mut gate, mut violations) = (Gate::following(&trace.policy, &options), Vec::new());
    for Action { event, held_by, rules, detail, .. } in actions.filter(|action| !action.rules.is_empty()) {
        let id = EventId(event - 1);
        let Some(own @ Event { body: Body::Call(call), .. }) = trace.events.get(id.0) else { continue };
        for event in &trace.events[gate.facts.len()..id.0] {
            gate.push(Event { is_past: false, ..event.clone() });
        }
        gate.move_present(id);
        let is_taken_back = matches!(call.status, Status::Refused | Status::Undone);
        let status = if is_taken_back { Status::Made } else { call.status };
        let approved = own.approved.iter().filter(|_| detail.is_retried).cloned().collect();
        gate.push(Event {
            body: Body::Call(Call { status, ..call.clone() }),
            is_past: false,
            approved,
            ..own.clone()
        });
        let names = Vec::from_iter(rules.iter().map(|rule| rule.name.clone()));
        let verdict = gate.verdict_on_present(Modality::Surely)?.only(&names);
        violations.extend(verdict.violations().iter().map(|violation| (*event, violation.clone())));
        if is_taken_back {
            gate.facts.refuse(id);
        }
        if held_by.iter().any(|name| name == GUARD) {
            let rule = format!("As far as the text of {id} shows, {COULD_CHANGE_THE_GATE}.");
            violations.push((*event, Violation::built_in(GUARD, Severity::Hold, rule, id)));
        }
    }
    Ok(violations)
}

#[cfg(feature = "serve")]
impl super::Store {
    /// As [`violations_of`], for actions in any order.
    pub(crate) fn evidence(
        &self,
        id: &crate::TransactionId,
        trace: &Facts,
        mut actions: Vec<&Action>,
    ) -> Result<Vec<(usize, Violation)>> {
        actions.sort_by_key(|action| action.event);
        violations_of(&self.journal()?.entry(id)?, trace, actions.into_iter())
    }
}
