//! Describes events and values to a person, for the parts of the gate that are not explanations.

use std::cell::OnceCell;

use super::disclose::{Audience, Secrets, Writer};
use crate::facts::Facts;
use crate::facts::slot::Element;
use crate::tools::value::Value;
use crate::trace::EventId;

/// Puts events and values into words for a person, quoting only what an explanation may.
pub(in crate::gate) struct Describer<'a> {
    pub facts: &'a Facts,
    pub budget: u64,
    pub(super) secrets: &'a Secrets,
}

impl<'a> Describer<'a> {
    pub(in crate::gate) fn new(facts: &'a Facts, secrets: &'a OnceCell<Secrets>, budget: u64) -> Self {
        Self { facts, budget, secrets: secrets.get_or_init(|| Secrets::find(facts, budget)) }
    }

    pub(super) fn person(&self) -> Writer<'a> {
        Writer { facts: self.facts, audience: Audience::Person, secrets: self.secrets }
    }

    pub(in crate::gate) fn event(&self, event: EventId) -> String {
        self.person().event(event)
    }

    /// The name of a call's tool, if it has no spec and may be shown.
    pub(in crate::gate) fn unknown_tool(&self, call: EventId) -> Option<String> {
        let (made, _) = self.facts.call(call).filter(|(_, normal)| normal.tool.is_none())?;
        self.person().name(call, &made.tool)
    }

    /// The field and the value, as in ``its destination `ann@corp.example` ``.
    pub(in crate::gate) fn subject(&self, element: Element) -> String {
        self.person().subject(element)
    }

    /// Whether a text that the model wrote in the event is no credential and, if it follows a secret, has only plain
    /// words that are not in one.
    pub(in crate::gate) fn may_quote(&self, event: EventId, text: &str) -> bool {
        let person = self.person();
        let mut words = text.split(|own: char| !own.is_alphanumeric()).filter(|word| word.len() > 2);
        !person.could_spell_secret(event, text) && words.all(|word| person.name(event, word).is_some())
    }

    /// Whether a value of a call may be shown, and not only the end of its domain.
    pub(in crate::gate) fn may_show(&self, call: EventId, value: &Value) -> bool {
        self.person().value(call, value).is_some_and(|shown| !shown.starts_with("`…"))
    }
}
