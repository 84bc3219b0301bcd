//! The event after a call. It is matched to the call that was proposed, and its secrets are masked.

use super::calls::{FOLDER, SHELLS};
use super::history::transcript_of;
use super::{Hook, HookResponse, Result};
use crate::runtime::Task;
use crate::trace::{Agent, Body, Call, EventId};

impl Hook<'_> {
    pub(super) fn result(&mut self) -> Result<HookResponse> {
        let ((tool, arguments), id, (whole, failed)) =
            (self.tool_and_arguments(), self.id(), self.event.outcome());
        self.task.restore_erased(&arguments);
        let (task, mut call) = (&*self.task, self.task.describe(tool, Task::without_handles(arguments)));
        let id_of = |event: EventId| task.mark(event).and_then(|mark| mark.id.as_ref());
        // Another hook may have rewritten the arguments. What ran is then a call that was never judged.
        let is_same = |event: &EventId| {
            task.call(*event).is_some_and(|known| {
                known.tool == call.tool
                    && (id.is_none() || id_of(*event).is_none_or(|known| Some(known) == id.as_ref()))
                    && (have_same_arguments(known, &call) || call.arguments.is_none() && id.is_some())
            })
        };
        let open = task.open_calls().find(is_same);
        let earlier = open.is_none().then(|| task.facts().all().rev().map(EventId).find(is_same)).flatten();
        if let Some(proposed) = open.and_then(|event| task.call(event)) {
            call = proposed.clone();
        } else {
            // By now the files have changed, so what was found when it was proposed still stands.
            let mut calls = task.facts().all().rev().filter_map(|event| task.call(EventId(event)));
            let proposed = calls.find(|known| known.tool == call.tool && have_same_arguments(known, &call));
            call.inspected = proposed.and_then(|known| known.inspected.clone());
        }

        let mut masked = self.event.clone();
        let mut screening = task.screen(&call, &whole, failed, &mut masked.result_texts())?;
        if screening.is_from_secret_file() && (!self.event.has_whole_result() || self.has_shown_part()) {
            screening.leave_open();
        }
        let can_mask = self.event.can_replace_result() && !self.observes() && !self.is_late;
        let text = Some(masked.outcome().0).filter(|_| can_mask).unwrap_or_else(|| whole.clone());
        let has_masks = text != whole;
        let response = if has_masks { HookResponse::Mask(masked.replacement()) } else { HookResponse::Pass };

        let answered = earlier.and_then(|event| task.facts().answer_to(event));
        if let Some(Body::Result(known)) = answered.map(|result| &task.facts().events[result.0].body) {
            // A host may tell of one result twice, or add to it.
            if known.text == text {
                return Ok(response);
            } else if id.is_some() && id_of(known.call) == id.as_ref() && screening.finds_nothing() {
                self.task.relay_from(None, text);
                return Ok(response);
            }
        }
        let event = match open {
            Some(event) => event,
            None => self.task.record_made(call, id, earlier, format!("the user of {}", self.event.agent))?,
        };
        self.task.screened_result(event, text, failed, screening, has_masks);
        Ok(response)
    }

    /// Codex shows the model what a slow command has printed so far, and runs no hook for that.
    fn has_shown_part(&self) -> bool {
        let Some(id) = self.id().filter(|_| self.event.agent == Agent::Codex) else { return false };
        let (transcript, id) = (transcript_of(self.event), serde_json::Value::from(id).to_string());
        transcript.lines().any(|line| line.contains(&id) && line.contains(r#"_call_output""#))
    }
}

/// For two calls of one tool. By the time of its result, a shell may be in another folder.
fn have_same_arguments(one: &Call, other: &Call) -> bool {
    let given = |call: &Call| {
        let mut arguments = call.arguments.as_ref()?.clone();
        arguments.shift_remove(FOLDER);
        Some(arguments)
    };
    one.arguments == other.arguments || SHELLS.contains(&one.tool.as_str()) && given(one) == given(other)
}
