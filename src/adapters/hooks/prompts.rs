//! The events at the two ends of a turn: the prompt, and the reply.

use super::{Hook, HookResponse, Result};
use crate::Outcome;
use crate::runtime::Purpose;
use crate::trace::{EventId, Moment, Speaker};

const MEND: &str = "Mend this if you can, or else tell the user of it.";

impl Hook<'_> {
    pub(super) fn prompt(&mut self) -> Result<()> {
        for (speaker, text) in self.event.prompt() {
            if self.last_purpose() == Some(Purpose::SentBack) && text.contains(MEND) {
                // Gemini CLI passes the reason on as though the user had typed it.
                self.task.relay_from(self.task.last_event(), text);
            } else if speaker == Speaker::User {
                self.task.message(speaker, text.clone())?;
                self.show_mentioned(&text)?;
            } else {
                let wrote_it = |event: &EventId| {
                    let call = self.task.call(*event).filter(|call| call.arguments.is_some());
                    call.is_some_and(|call| call.could_mention(|given| given == text))
                };
                self.task.relay_from(self.task.facts().all().rev().map(EventId).find(wrote_it), text);
            }
        }
        Ok(())
    }

    /// The host shows the model a file that is named as `@path`, and runs no hook for that.
    fn show_mentioned(&mut self, prompt: &str) -> Result<()> {
        for word in prompt.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            let path = word.split('#').next().unwrap_or(word).trim_matches(['"', '\'']);
            let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            if self.task.file(path).is_file() {
                self.task.show_file(path)?;
            }
        }
        Ok(())
    }

    /// A line for the end of the reason for which the event with this number was stopped.
    pub(super) fn if_wrong(&self, number: usize) -> String {
        let id = &self.task.entry().id;
        format!(
            "\nIf this stop is wrong, the user can run `tidegate allow {id:.8} {number}` to mend the policy."
        )
    }

    /// The agent is sent back once in a turn. If that mends nothing, the person is told.
    pub(super) fn stop(&mut self) -> Result<HookResponse> {
        let can_send_back = self.event.moment() != Some(Moment::StopAgain);
        let (verdict, is_sent_back) = self.task.end_turn(self.event.reply(), can_send_back)?;
        let reason = verdict.for_agent() + &self.if_wrong(self.task.facts().len());
        Ok(match verdict.outcome() {
            Outcome::Commit => HookResponse::Pass,
            _ if is_sent_back => HookResponse::Deny(format!("{MEND} {reason}")),
            _ if self.observes() => HookResponse::Notice(format!(
                "Tidegate only observes, and would have sent the agent back: {reason}"
            )),
            _ => HookResponse::Notice(format!("This turn ends with the policy still broken. {reason}")),
        })
    }
}
