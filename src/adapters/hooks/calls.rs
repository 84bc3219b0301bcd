//! The event before a call, which proposes it.

use serde_json::Value as Json;

use super::guard::{Guard, Trespass};
use super::{Hook, HookResponse, Result};
use crate::gate::stops::{COULD_CHANGE_THE_GATE, GUARD};
use crate::runtime::{Answer, Proposed, RuntimeError, Task, ToolCall, name_of};
use crate::tools::Role;
use crate::tools::allowance::what_a_yes_allows;
use crate::trace::{Call, EventId};
use crate::{Severity, Verdict};

/// The hosts' own tools whose folder is in the event, and the argument by which their specs can take that.
pub(super) const SHELLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
pub(super) const FOLDER: &str = "cwd";

impl Hook<'_> {
    pub(super) fn call(&mut self) -> Result<HookResponse> {
        if let Err(error) = self.task.require_room() {
            return Ok(HookResponse::Deny(format!("Tidegate denied this call: {error}.")));
        }
        let (tool, arguments) = self.tool_and_arguments();
        let described = self.task.describe(tool.clone(), arguments.clone());
        if self.task.has_screened_results() && self.task.policy().normalise(&described).is_effect {
            self.take_in_files_shown_again()?;
        }
        let (unmasked, refusal) = match self.task.unmask(&described, self.event.can_rewrite_call()) {
            Ok(unmasked) => (unmasked, None),
            Err(reason) => (None, Some((Severity::Abort, format!("{reason}.")))),
        };
        let arguments = unmasked.as_ref().map_or(arguments, |unmasked| unmasked.arguments.clone());
        let described = Call { arguments: arguments.as_object().cloned().into(), ..described };
        let trespass = Guard::new(self.runtime, self.event, self.commands).trespass(&described);
        let objection = trespass.as_ref().map(|found| match found {
            Trespass::Certain(reason) => {
                (Severity::Abort, format!("{reason}. Only a person can do that, outside the agent."))
            }
            Trespass::Possible => {
                (Severity::Hold, format!("as far as its text shows, {COULD_CHANGE_THE_GATE}"))
            }
            Trespass::Settings(_) => {
                (Severity::Hold, "it changes an agent's settings, and leaves Tidegate's hooks on".to_owned())
            }
        });
        // The diff is for the question alone, since an objection stays in the audit log.
        let change = if let Some(Trespass::Settings(diff)) = trespass {
            format!("\nThe change to {diff}")
        } else {
            String::new()
        };
        let mut call = ToolCall::new(tool, Task::without_handles(arguments));
        (call.id, call.objection) = (self.id(), refusal.or(objection));
        call.from.extend(unmasked.iter().flat_map(|unmasked| &unmasked.from));
        let response = self.propose(call, &self.task.without_credentials(change))?;
        let Some(unmasked) = unmasked else { return Ok(response) };
        let masked =
            |text| unmasked.values.iter().fold(text, |text: String, (mask, value)| text.replace(value, mask));
        let question = match response {
            HookResponse::Deny(reason) => return Ok(HookResponse::Deny(masked(reason))),
            HookResponse::Ask(question) => Some(masked(question)),
            _ => None,
        };
        Ok(HookResponse::Unmask { arguments: unmasked.arguments, question })
    }

    /// `change` is shown with a question about the call.
    fn propose(&mut self, call: ToolCall, change: &str) -> Result<HookResponse> {
        let Proposed { call, answer, verdict, awaits_approval, offer, .. } =
            self.task.propose(vec![call])?.pop().ok_or(RuntimeError::Broken)?;
        // No event tells of the output of a skill's command, which the model is shown at once.
        if self.event.is_of_skill() {
            self.task.presume_results(EventId(call - 1))?;
        }
        let is_of_policy =
            |verdict: &Verdict| verdict.violations().iter().all(|own| own.invariant() != GUARD);
        let mend =
            verdict.as_ref().filter(|own| is_of_policy(own)).map_or(String::new(), |_| self.if_wrong(call));
        let quorum = verdict.iter().flat_map(Verdict::violations).find_map(|own| own.quorum().cloned());
        let reason = verdict.map(|verdict| verdict.without_warnings().for_agent());
        let (reason, again) = match offer.is_empty() {
            true => (reason, "exactly the same call can be made once"),
            false => (reason.map(|reason| reason + &what_a_yes_allows(&offer)), "it can be made"),
        };
        let how = format!(
            "`tidegate txn show {id:.8}` shows it, and after `tidegate approve {id:.8} {call}` in their own terminal, \
             {again}.{mend}",
            id = self.task.entry().id
        );
        Ok(match (answer, reason) {
            // The host would ask only the user, who is the requester.
            (Some(Answer::Refused(_)), Some(reason)) if awaits_approval && let Some(quorum) = quorum => {
                HookResponse::Deny(format!(
                    "This call needs {quorum}, so it was not made. {reason}\nTell the user: once they have approved \
                     #{call} of task {:.8} in Tidegate's console, {again}.",
                    self.task.entry().id
                ))
            }
            (Some(Answer::Refused(_)), Some(reason)) if awaits_approval && self.event.can_ask() => {
                self.task.leave_to_host(EventId(call - 1))?;
                HookResponse::Ask(format!(
                    "This call needs a person. {reason}{change}\nIf nobody is asked now: {how}"
                ))
            }
            (Some(Answer::Refused(_)), Some(reason)) if awaits_approval => HookResponse::Deny(format!(
                "This call needs a person, so it was not made. {reason}{change}\nTell the user: {how}"
            )),
            (Some(refused), _) => HookResponse::Deny(refused.text() + &mend),
            (None, Some(reason)) => HookResponse::Notice(format!(
                "Tidegate only observes, and would have stopped this call: {reason}{mend}"
            )),
            (None, None) => HookResponse::Pass,
        })
    }

    pub(super) fn tool_and_arguments(&self) -> (String, Json) {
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

    pub(super) fn id(&self) -> Option<String> {
        self.event.text("tool_use_id").map(str::to_owned)
    }
}
