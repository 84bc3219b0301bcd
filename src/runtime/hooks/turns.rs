//! The two ends of a turn: the prompt, and the reply with whatever is still owed.

use serde_json::json;

use super::calls::stopping;
use super::files::attachment;
use super::ledger::{Mark, Role};
use super::{Enforcement, Hook, Ruling};
use crate::ground::Outlook;
use crate::runtime::error::Result;
use crate::trace::{Body, Event, EventId, Moment, Speaker};

const MEND: &str = "Mend this if you can, or else tell the user of it.";

impl Hook<'_> {
    pub(super) fn prompt(&mut self) -> Result<()> {
        for (speaker, text) in self.event.prompt() {
            let was_sent_back =
                self.ledger.marks.last().is_some_and(|last| last.role == Some(Role::SentBack));
            if was_sent_back && text.contains(MEND) {
                // Gemini CLI passes the reason on as though the user had typed it.
                let from = vec![EventId(self.ledger.events.len() - 1)];
                self.ledger.add(
                    Event { from: from.into(), ..Body::Message(Speaker::Relay, text).into() },
                    Mark::default(),
                );
            } else if speaker == Speaker::User {
                self.stand_in_for_all()?;
                self.ledger.add(Body::Message(speaker, text.clone()), Mark::default());
                self.attach_mentioned(&text)?;
            } else {
                let author = self
                    .ledger
                    .calls()
                    .rfind(|(_, call)| call.arguments.is_some() && call.could_mention(|given| given == text));
                let from = Vec::from_iter(author.map(|(event, _)| event));
                self.ledger
                    .add(Event { from: from.into(), ..Body::Message(speaker, text).into() }, Mark::default());
            }
        }
        Ok(())
    }

    /// The host shows the model a file that is named as `@path`, and runs no hook for that.
    fn attach_mentioned(&mut self, prompt: &str) -> Result<()> {
        for word in prompt.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            let path = word.split('#').next().unwrap_or(word).trim_matches(['"', '\'']);
            let path = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
            if self.real(path).is_file() {
                let call = attachment(path);
                let labels = self.labels_read(&call)?;
                self.show(call, String::new(), labels, Mark::default());
            }
        }
        Ok(())
    }

    /// The agent is sent back once in a turn. If that mends nothing, the person is told.
    pub(super) fn stop(&mut self) -> Result<Ruling> {
        let first = self.first_of_turn();
        self.stand_in_for_all()?;
        let reply = self.ledger.add(Body::Message(Speaker::Agent, self.event.reply()), Role::TurnEnd.into());
        let (events, marks) = (&self.ledger.events[first.0..], &self.ledger.marks[first.0..]);
        let gate = self.standing.on(&self.ledger.events, first);
        let verdict = gate.verdict_on_present(Outlook::Final)?;
        let mut broken = stopping(&verdict);
        if let Some(charges) = gate.charges(&verdict, Outlook::Final) {
            let ruled: Vec<&String> = events
                .iter()
                .flat_map(|event| &event.approved)
                .chain(marks.iter().flat_map(|mark| &mark.broke))
                .collect();
            // A call of this turn that was approved or observed has had its ruling, and so has an earlier turn.
            let is_news = |name: &String, events: &[EventId]| {
                events.contains(&reply)
                    || !ruled.contains(&name) && events.iter().max().is_none_or(|last| *last >= first)
            };
            broken.retain(|name| {
                let mut own = charges.iter().filter(|(charged, _)| charged == name).peekable();
                own.peek().is_none() || own.any(|(_, charge)| is_news(name, &charge.events))
            });
        }
        if broken.is_empty() {
            self.ledger.note("allowed", reply, json!(verdict.only(&broken)));
            return Ok(Ruling::Pass);
        }
        let verdict = verdict.only(&broken);
        let was_sent_back = self.event.moment() == Some(Moment::StopAgain)
            || marks.iter().any(|mark| mark.role == Some(Role::SentBack));
        let reason = verdict.for_agent();
        let (action, ruling) = if self.enforcement == Enforcement::Observe {
            (
                "observed",
                Ruling::Notice(format!(
                    "Tidegate only observes, and would have sent the agent back: {reason}"
                )),
            )
        } else if was_sent_back {
            ("unmended", Ruling::Notice(format!("This turn ends with the policy still broken. {reason}")))
        } else {
            self.ledger.marks[reply.0] = Role::SentBack.into();
            ("refused", Ruling::Deny(format!("{MEND} {reason}")))
        };
        self.ledger.note(action, reply, json!(verdict));
        Ok(ruling)
    }

    /// A turn in which the agent was sent back goes on, unless the user has spoken since.
    fn first_of_turn(&self) -> EventId {
        let is_prompt = |event: &Event| matches!(event.body, Body::Message(Speaker::User, _));
        let mut has_spoken = false;
        let end = self.ledger.events.iter().zip(&self.ledger.marks).rposition(|(event, mark)| {
            has_spoken |= is_prompt(event);
            mark.role == Some(Role::TurnEnd) || mark.role == Some(Role::SentBack) && has_spoken
        });
        EventId(end.map_or(0, |end| end + 1))
    }
}
