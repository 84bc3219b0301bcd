//! The events before and after a call. The first proposes it, and the second is matched to it.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::guard::{Guard, Trespass};
use super::{Hook, HookResponse, Result};
use crate::Severity;
use crate::gate::stops::COULD_CHANGE_THE_GATE;
use crate::runtime::{Answer, Attempt, Proposed, RuntimeError, ToolCall, name_of};
use crate::tools::Role;
use crate::tools::allowance::Allowance;
use crate::trace::{Body, Call, EventId};

/// The hosts' own tools whose folder is in the event, and the argument by which their specs can take that.
const SHELLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
const FOLDER: &str = "cwd";

impl Hook<'_> {
    pub(super) fn call(&mut self) -> Result<HookResponse> {
        let (tool, arguments) = self.tool_and_arguments();
        let described = self.task.describe(tool.clone(), arguments.clone());
        let objection = Guard::new(self.runtime, self.event, self.commands).trespass(&described).map(
            |found| match found {
                Trespass::Certain(reason) => {
                    (Severity::Abort, format!("{reason}. Only a person can do that, outside the agent."))
                }
                Trespass::Possible => {
                    (Severity::Hold, format!("as far as its text shows, {COULD_CHANGE_THE_GATE}"))
                }
            },
        );
        let mut call = ToolCall::new(tool, arguments);
        (call.id, call.objection) = (self.id(), objection);
        let Proposed { call, answer, verdict, awaits_approval, offer, .. } =
            self.task.propose(vec![call])?.pop().ok_or(RuntimeError::Broken)?;
        // No event tells of the output of a skill's command, which the model is shown at once.
        if self.event.is_of_skill() {
            self.task.presume_results(EventId(call - 1))?;
        }
        let reason = verdict.map(|verdict| verdict.without_warnings().for_agent());
        let (reason, again) = match offer.is_empty() {
            true => (reason, "exactly the same call can be made once"),
            false => (reason.map(|reason| reason + &what_a_yes_allows(&offer)), "it can be made"),
        };
        let how = format!(
            "`tidegate txn show {id:.8}` shows it, and after `tidegate approve {id:.8} {call}` in their own terminal, \
             {again}.",
            id = self.task.entry().id
        );
        Ok(match (answer, reason) {
            (Some(Answer::Refused(_)), Some(reason)) if awaits_approval && self.event.can_ask() => {
                self.task.leave_to_host(EventId(call - 1))?;
                HookResponse::Ask(format!(
                    "This call needs a person. {reason}\nIf nobody is asked now: {how}"
                ))
            }
            (Some(Answer::Refused(_)), Some(reason)) if awaits_approval => HookResponse::Deny(format!(
                "This call needs a person, so it was not made. {reason}\nTell the user: {how}"
            )),
            (Some(refused), _) => HookResponse::Deny(refused.text()),
            (None, Some(reason)) => HookResponse::Notice(format!(
                "Tidegate only observes, and would have stopped this call: {reason}"
            )),
            (None, None) => HookResponse::Pass,
        })
    }

    pub(super) fn result(&mut self) -> Result<()> {
        let ((tool, arguments), id, (text, failed)) =
            (self.tool_and_arguments(), self.id(), self.event.outcome());
        self.task.restore_erased(&arguments);
        let (task, mut call) = (&*self.task, self.task.describe(tool, arguments));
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
        let event = match open {
            Some(event) => event,
            None => {
                let earlier = task.facts().all().rev().map(EventId).find(is_same);
                let answered = earlier.and_then(|event| task.facts().answer_to(event));
                if let Some(Body::Result(known)) = answered.map(|result| &task.facts().events[result.0].body)
                {
                    // A host may tell of one result twice, or add to it.
                    if known.text == text {
                        return Ok(());
                    } else if id.is_some()
                        && id_of(known.call) == id.as_ref()
                        && task.labels_of_result(&call, &text, failed)?.is_empty()
                    {
                        self.task.relay_from(None, text);
                        return Ok(());
                    }
                }
                // By now the files have changed, so what was found when it was proposed still stands.
                let mut calls = task.facts().all().rev().filter_map(|event| task.call(EventId(event)));
                let proposed =
                    calls.find(|known| known.tool == call.tool && have_same_arguments(known, &call));
                call.inspected = proposed.and_then(|known| known.inspected.clone());
                self.task.record_made(call, id, earlier, format!("the user of {}", self.event.agent))?
            }
        };
        self.task.result(event, if failed { Attempt::Rejected(text) } else { Attempt::Done(text) }).map(drop)
    }

    fn tool_and_arguments(&self) -> (String, Json) {
        let (tool, mut arguments) =
            (self.event.text("tool_name").unwrap_or_default(), self.event.arguments());
        let spec = self.task.policy().tool(tool).filter(|_| SHELLS.contains(&tool));
        let takes_folder = spec.is_some_and(|spec| spec.with_role(Role::Folder).any(|own| own.key == FOLDER));
        if let Some(arguments) = arguments.as_mut().filter(|_| takes_folder) {
            // Rules about paths must see that `hooks/pre-commit` is a git hook, if the command starts in `.git`.
            let folder = self.event.folder();
            match folder == self.task.workspace() {
                true => arguments.shift_remove(FOLDER),
                false => arguments.insert(FOLDER.to_owned(), name_of(&folder).into()),
            };
        }
        (tool.to_owned(), arguments.into())
    }

    fn id(&self) -> Option<String> {
        self.event.text("tool_use_id").map(str::to_owned)
    }
}

/// A line for the end of a question whose answer will be remembered.
fn what_a_yes_allows(offer: &BTreeSet<Allowance>) -> String {
    let with_scope = |allowance: &Allowance| {
        format!("{allowance} in this {}", if allowance.is_for_project() { "project" } else { "conversation" })
    };
    let all = Vec::from_iter(offer.iter().map(with_scope)).join(", and ");
    format!("\nA yes also allows {all}, until `tidegate answers revoke`.")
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
