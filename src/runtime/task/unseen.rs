//! What a host's model has seen or done without the runtime's being asked: results that are late or lost, files that the
//! host showed it, an earlier part of the conversation, and calls that were made unjudged.

use std::time::Duration;

use serde_json::json;

use super::Task;
use super::erasing::Retained;
use super::recorder::Write;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::labels::{self, Certainty, Names, attachment};
use crate::runtime::record::Purpose;
use crate::runtime::{Executor, later};
use crate::tools::{SECRET, UNTRUSTED};
use crate::trace::{Body, Call, Event, EventId, Status, ToolResult};

impl Task {
    /// A result that is late cannot be told from one that was lost. If it would be secret, or have another
    /// label, the model is taken to have seen it.
    pub(super) fn presume_labelled_results(&mut self) -> Result<()> {
        let end = self.facts().len();
        let first = std::mem::replace(&mut self.recorder.unlabelled, end);
        self.presume(EventId(first), |labels| labels.iter().any(|label| label != UNTRUSTED))
    }

    /// The model has had every result that it will get of the calls from `first` on.
    pub(crate) fn presume_results(&mut self, first: EventId) -> Result<()> {
        self.presume(first, |_| true)
    }

    /// Only a host can show the model a result that the runtime has not had.
    fn presume(&mut self, first: EventId, is_wanted: impl Fn(&Names) -> bool) -> Result<()> {
        let is_hosts = self.mode().executor == Executor::Host;
        for event in Vec::from_iter(self.recorder.in_flight.range(first..).copied().take_while(|_| is_hosts))
        {
            let labels = self
                .call(event)
                .map(|call| self.labels_expected(call, Certainty::Possible))
                .transpose()?
                .unwrap_or_default();
            if is_wanted(&labels) {
                // It has the labels of a success, and does not count as one.
                let result = ToolResult {
                    labels: Vec::from_iter(labels),
                    ..ToolResult::new(event, String::new(), true)
                };
                self.recorder.mark(EventId(self.facts().len())).purpose = Some(Purpose::Placeholder);
                self.recorder.push(Body::Result(result));
            }
        }
        Ok(())
    }

    /// Records that the host has shown something to the model, and gives the place of the call that stands for that.
    pub(super) fn show(&mut self, reading: Call, text: String, labels: Names) -> EventId {
        let call = self.recorder.push(Body::Call(reading));
        self.recorder.push(Body::Result(ToolResult {
            labels: Vec::from_iter(labels),
            ..ToolResult::new(call, text, false)
        }));
        call
    }

    /// Records that the host has shown the model this file.
    pub(crate) fn show_file(&mut self, path: &str) -> Result<()> {
        let labels = self.stored_labels(&attachment(path))?;
        self.show(attachment(path), String::new(), labels);
        Ok(())
    }

    /// For what the user chose to show. It is no stranger's text, so it is recorded only if it has another label.
    /// `id` is the adapter's name for it.
    pub(crate) fn show_if_labelled(&mut self, reading: Call, text: String, id: Option<String>) -> Result<()> {
        let labels = &self.labels_expected(&reading, Certainty::Possible)?
            | &labels::of_text(&self.policy, &reading, text.clone());
        if labels.iter().any(|label| label != UNTRUSTED) {
            let call = self.show(reading, text, labels);
            self.recorder.mark(call).id = id;
        }
        Ok(())
    }

    /// The model has seen something that the trace lacks, which may have been secret or a stranger's.
    pub(crate) fn presume_secret(&mut self, what: &str) {
        let call = self.show(attachment(what), String::new(), [SECRET.to_owned()].into());
        self.recorder.audit("missed", EventId(call.0 + 1), json!({ "what": what }));
    }

    /// Takes the conversation's past from its host's transcript.
    pub(crate) fn adopt(&mut self, events: Vec<Event>) {
        let adopted =
            events.into_iter().map(|event| Event { is_past: false, approved: Default::default(), ..event });
        if let Some(last) = adopted.fold(None, |_, event| Some(self.recorder.push_as_it_is(event))) {
            self.recorder.mark(last).purpose = Some(Purpose::TurnEnd);
            self.recorder.audit("adopted", last, json!({}));
        }
    }

    /// Takes a fork's past from its transcript. `labels` are those that had reached its parent's model.
    pub(crate) fn inherit(&mut self, mut events: Vec<Event>, labels: Names) {
        // The parent was there when each result came, and knows better than a transcript what was secret.
        for event in events.iter_mut().filter(|_| !labels.contains(SECRET)) {
            if let Body::Result(result) = &mut event.body {
                result.is_screened = true;
            }
        }
        self.adopt(events);
        if !labels.is_empty() {
            self.show(attachment("(the conversation that was forked)"), String::new(), labels);
        }
    }

    /// Those that have reached the model in another conversation. `None` if the journal does not know it.
    pub(crate) fn labels_of_conversation(&self, name: &str) -> Result<Option<Names>> {
        let Some(last) = self.journal.conversation(name)?.pop() else {
            return Ok(Retained::of(&self.journal, name)?.map(|pruned| pruned.labels));
        };
        let mut other = Self::load(&self.store, &self.journal, last, &self.policy)?;
        other.presume_results(EventId(0))?;
        Ok(Some(other.labels_carried()))
    }

    /// Notes that the host will itself ask a person about this refused call, and may then make it unannounced.
    pub(crate) fn leave_to_host(&mut self, call: EventId) -> Result<()> {
        self.recorder.mark(call).purpose = Some(Purpose::Asked);
        // Its labels are those that it would have if it were made.
        self.leave_labels(call)
    }

    /// Records a call that the host has made although it had not passed, and leaves it in flight. If it repeats
    /// `earlier`, which was [left to the host](Task::leave_to_host), then `person` has approved it.
    pub(crate) fn record_made(
        &mut self,
        call: Call,
        id: Option<String>,
        earlier: Option<EventId>,
        person: String,
    ) -> Result<EventId> {
        let asked = earlier.filter(|event| self.recorder.purpose(*event) == Some(Purpose::Asked));
        let approvals =
            asked.map(|event| self.journal.approvals(&self.recorder.owner(event).id)).transpose()?;
        let is_open = |own: &Approval| {
            Some(own.event) == asked && matches!(own.consent, Consent::Asked | Consent::Approved)
        };
        let mut approved = Vec::new();
        if let Some(request) = approvals.into_iter().flatten().find(is_open) {
            approved.clone_from(&request.invariants);
            let given = Approval {
                consent: Consent::Approved,
                expires: Some(later(Duration::from_secs(60))),
                ..request
            };
            self.recorder.write(Write::Approval(given.clone(), Some(person.clone())));
            self.recorder.write(Write::Remember(given.clone(), person));
            self.recorder.write(Write::Approval(Approval { consent: Consent::Used, ..given }, None));
        }
        let (action, detail) =
            (if approved.is_empty() { "unjudged" } else { "crossing" }, json!({ "tool": call.tool }));
        let call = Body::Call(Call { status: Status::Made, ..call });
        let sources = asked.iter().flat_map(|asked| self.facts().events[asked.0].from.iter().copied());
        let from =
            sources.filter(|source| self.facts().hidden_values().any(|(part, ..)| part == *source)).collect();
        let event = self.recorder.push(Event { from, approved: approved.into(), ..call.into() });
        self.recorder.mark(event).id = id;
        self.recorder.audit(action, event, detail);
        asked.map_or_else(|| self.leave_labels(event), |_| Ok(())).map(|()| event)
    }
}
