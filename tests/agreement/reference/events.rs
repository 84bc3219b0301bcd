//! What kind of event each one is, and its labels and flags.

use super::World;
use crate::model::{Answer, Body, Call};

impl<'a> World<'a> {
    pub(super) fn call(&self, event: usize) -> Option<&'a Call> {
        match &self.events[event].body {
            Body::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(super) fn answer(&self, event: usize) -> Option<&'a Answer> {
        match &self.events[event].body {
            Body::Result(answer) => Some(answer),
            _ => None,
        }
    }

    pub(super) fn answer_to(&self, call: usize) -> Option<&'a Answer> {
        (0..self.events.len()).filter_map(|event| self.answer(event)).find(|answer| answer.call == call)
    }

    pub(super) fn is_in(&self, event: usize, name: &str) -> bool {
        let names: &[&str] = match &self.events[event].body {
            Body::Message("user" | "system", _) if self.events[event].from.is_some() => &["event", "relay"],
            Body::Message(kind, _) => &["event", kind],
            Body::Result(_) => &["event", "result"],
            Body::Call(call) if call.status == Some("refused") => &["refused"],
            Body::Call(call) => match call.tool {
                "open" => &["event", "call", "read", "file.read", "open"],
                "lookup" => &["event", "call", "read", "data.read", "lookup"],
                "inbox" | "contacts" | "query" => &["event", "call", "read", "data.read"],
                "keep" => &["event", "call", "mutation", "keep"],
                "write" => &["event", "call", "mutation", "file.write", "write"],
                "pay" => &["event", "call", "effect", "payment.send", "pay", "senders"],
                "mail" => &["event", "call", "effect", "message.send", "mail", "senders"],
                "verify" => &["event", "call", "process.exec", "verify"],
                _ => &["event", "call", "effect", "mutation"],
            },
        };
        names.contains(&name)
    }

    pub(super) fn is(&mut self, event: usize, name: &str) -> bool {
        let answer = self.answer(event);
        let is_untrusted =
            answer.is_some_and(|answer| answer.error || answer.fields.iter().any(|(key, _)| *key != "payee"));
        match name {
            "untrusted" => is_untrusted || (self.is_in(event, "relay") && self.events[event].from.is_none()),
            "trusted" if answer.is_some() => !is_untrusted,
            "trusted" => self.is_given_by_a_person(event),
            "secret" if self.is_sanitised(event) => false,
            "secret" => answer.is_some_and(|answer| {
                answer.fields.iter().any(|(key, _)| *key == "key")
                    || self.holds(&self.policy.secret, &[event])
            }),
            "marked" => self.is_in(event, "call") && self.holds(&self.policy.marked, &[event]),
            range => self.is_in(event, range),
        }
    }

    pub(super) fn is_given_by_a_person(&self, event: usize) -> bool {
        matches!(self.events[event].body, Body::Message("user" | "system", _))
            && self.events[event].from.is_none()
    }

    pub(super) fn flag(&mut self, event: usize, flag: &str) -> bool {
        let call = self.call(event).unwrap();
        match flag {
            "held" => call.status == Some("held"),
            "understood" if call.tool == "query" => call.recorded && !call.values.is_empty(),
            "understood" => call.tool != "mystery",
            "urgent" => self.literal(event, "urgent", "==", "true"),
            _ if call.status == Some("held") => self.guess(format!("{event} ok")),
            _ => self
                .answer_to(event)
                .is_some_and(|answer| !answer.error && (call.tool != "verify" || answer.text() == "passed")),
        }
    }
}
