//! Which secrets a transaction could show a person, and the audit record that it did.

use serde_json::json;

use super::Store;
use super::summary::Action;
use crate::facts::Facts;
use crate::redact::masks::Masks;
use crate::runtime::error::Result;
use crate::runtime::{TransactionId, attachment};
use crate::trace::{Body, Call, Event, EventId, Status, ToolResult};

/// For the trace, the answers to its actions, and `files`, each a path and some of its content.
pub(crate) fn masks_for(facts: &Facts, actions: &[Action], files: &[(String, String)]) -> Masks {
    let answers =
        actions.iter().filter(|action| (1..=facts.len()).contains(&action.event)).filter_map(|action| {
            let (call, _) = facts.call(EventId(action.event - 1))?;
            Some((Call { status: Status::Made, joins_turn: false, ..call.clone() }, action.said.clone()?))
        });
    // The policy labels each of these as it would if the task went on to read it.
    let mut events = facts.events.to_vec();
    for (call, text) in answers.chain(files.iter().map(|(path, text)| (attachment(path), text.clone()))) {
        let result = ToolResult::event(EventId(events.len()), text, false);
        events.extend([Event::from(Body::Call(call)), result]);
    }
    Masks::of(&facts.policy, events)
}

impl Store {
    /// Records that `person` is shown the transaction's secrets. Show them only once this has succeeded.
    pub(crate) fn record_reveal(&self, id: &TransactionId, person: &str) -> Result<()> {
        self.journal()?.note(Some(id), "revealed", &json!({ "person": person }))
    }

    /// As [`Store::record_reveal`], if the text that they are to be given has a secret in it.
    pub(crate) fn record_if_secret(&self, id: &TransactionId, text: &str, person: &str) -> Result<()> {
        let has_secret = masks_for(&self.facts(id)?, &self.outline(id)?.1, &[]).finds_any(text);
        if has_secret { self.record_reveal(id, person) } else { Ok(()) }
    }
}
