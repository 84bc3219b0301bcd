//! Matches each result to its call, and stands in for those that do not come.

use std::time::Duration;

use serde_json::json;

use super::Hook;
use super::calls::have_same_arguments;
use super::ledger::{Mark, Role};
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::labels::Names;
use crate::runtime::later;
use crate::tools::{Capability, UNTRUSTED};
use crate::trace::{Body, Call, Event, EventId, Speaker, ToolResult};

impl Hook<'_> {
    pub(super) fn result(&mut self) -> Result<()> {
        let (call, id) = (self.proposed(), self.mark().id);
        let ledger = &*self.ledger;
        // Another hook may have rewritten the arguments. What ran is then a call that was never judged.
        let is_same = |(event, known): &(EventId, &Call)| {
            let known_id = &ledger.marks[event.0].id;
            known.tool == call.tool
                && (id.is_none() || known_id.is_none() || *known_id == id)
                && (have_same_arguments(known, &call) || call.arguments.is_none() && id.is_some())
        };
        let open = ledger.open_calls().rfind(is_same);
        if let Some((event, known)) = open {
            let result = Body::Result(self.outcome(event, known)?);
            match ledger.result_of(event) {
                Some(stand_in) => {
                    self.ledger.replace(stand_in, result, Mark::default());
                    self.standing.forget(stand_in);
                }
                None => _ = self.ledger.add(result, Mark::default()),
            }
            return Ok(());
        }
        let last = ledger.calls().rfind(is_same).map(|(event, _)| event);
        let mut result = self.outcome(EventId(ledger.events.len()), &call)?;
        if let Some((event, earlier)) = last.and_then(|event| Some((event, ledger.result_of(event)?))) {
            let is_repeat =
                matches!(&ledger.events[earlier.0].body, Body::Result(own) if own.text == result.text);
            if is_repeat {
                return Ok(());
            }
            if id.is_some() && ledger.marks[event.0].id == id && result.labels.is_empty() {
                self.ledger.add(Body::Message(Speaker::Relay, result.text), Mark::default());
                return Ok(());
            }
        }
        let asked = last.filter(|event| ledger.marks[event.0].role == Some(Role::Asked));
        let approved = asked.map(|event| self.approve_by_host(event)).transpose()?.unwrap_or_default();
        let (action, detail) =
            (if approved.is_empty() { "unjudged" } else { "crossing" }, json!({ "tool": call.tool }));
        result.call =
            self.ledger.add(Event { approved: approved.into(), ..Body::Call(call).into() }, self.mark());
        self.ledger.note(action, result.call, detail);
        if asked.is_none() {
            self.leave_labels(result.call)?;
        }
        self.ledger.add(Body::Result(result), Mark::default());
        Ok(())
    }

    fn outcome(&self, event: EventId, call: &Call) -> Result<ToolResult> {
        let (text, failed) = self.event.outcome();
        let policy = &self.runtime.policy;
        let is_plain_read =
            policy.tool(&call.tool).is_some_and(|tool| tool.capability == Capability::FileRead);
        let mut labels = if failed && is_plain_read { Names::new() } else { self.labels_read(call)? };
        labels.extend(self.labels_shown(call, &text)?);
        Ok(ToolResult { labels: labels.into_iter().collect(), ..ToolResult::new(event, text, failed) })
    }

    /// A call that the host was to ask about has run, so the person said yes. Returns what that waives.
    fn approve_by_host(&mut self, event: EventId) -> Result<Vec<String>> {
        let approvals = self.journal.approvals(&self.ledger.owner(event).id)?;
        let is_open =
            |own: &Approval| own.event == event && matches!(own.consent, Consent::Asked | Consent::Approved);
        let Some(asked) = approvals.into_iter().find(is_open) else { return Ok(Vec::new()) };
        let given =
            Approval { consent: Consent::Approved, expires: Some(later(Duration::from_secs(60))), ..asked };
        let person = format!("the user of {}", self.event.agent);
        let used = Approval { consent: Consent::Used, ..given.clone() };
        let invariants = given.invariants.clone();
        self.ledger.approvals.extend([(given, Some(person)), (used, None)]);
        Ok(invariants)
    }

    /// A result that is late cannot be told from one that was lost. If it would be secret, or have another
    /// label, the model is taken to have seen it.
    pub(super) fn stand_in_for_labelled(&mut self) -> Result<()> {
        let first = std::mem::replace(&mut self.standing.unlabelled, self.ledger.events.len());
        self.stand_in(EventId(first), |labels| labels.iter().any(|label| label != UNTRUSTED))
    }

    /// No event tells of the output of a skill's command, which the model is shown at once.
    pub(super) fn stand_in_for_last(&mut self) -> Result<()> {
        self.stand_in(EventId(self.ledger.events.len().saturating_sub(1)), |_| true)
    }

    /// Between turns, the model has had every result that it will get.
    pub(super) fn stand_in_for_all(&mut self) -> Result<()> {
        self.stand_in(EventId(0), |_| true)
    }

    fn stand_in(&mut self, first: EventId, is_wanted: impl Fn(&Names) -> bool) -> Result<()> {
        let expected =
            self.ledger.unanswered(first).map(|(event, call)| Ok((event, self.labels_expected(call)?)));
        for (event, labels) in expected.collect::<Result<Vec<_>>>()? {
            if is_wanted(&labels) {
                // It has the labels of a success, and does not count as one.
                let result = ToolResult {
                    labels: Vec::from_iter(labels),
                    ..ToolResult::new(event, String::new(), true)
                };
                self.ledger.add(Body::Result(result), Role::StandIn.into());
            }
        }
        Ok(())
    }
}
