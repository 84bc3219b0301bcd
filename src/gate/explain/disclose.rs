//! Decides which text from a trace an explanation may quote, so that an explanation does not itself leak a secret.
//!
//! Content is never quoted, only targets and destinations. Even those can carry a secret, in any
//! encoding, if the model had seen one. Such a value is shown only if it also stands, whole, in
//! something that is not secret. The agent is shown only values that are vouched for.

use std::cell::RefCell;
use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;

use crate::escape::printable;
use crate::facts::Facts;
use crate::facts::slot::{Element, Slot};
use crate::ground::{alone, labelled_events};
use crate::lineage::mention::could_yield;
use crate::policy::checked::Field;
use crate::tools::value::{Type, Value};
use crate::tools::{Role, SECRET};
use crate::trace::{Body, Call, EventId, Speaker, ToolResult};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    Person,
    Agent,
}

/// The events that are secret, or may be, in order.
pub(in crate::gate) struct Secrets {
    events: Vec<EventId>,
    /// The first call that could have handed one to a tool. Any later result may give it back, encoded.
    first_handed: Option<EventId>,
    /// The commands that were seen to read one, and so may have spelt it in the name of a file.
    commands: Vec<EventId>,
    /// Whether each word that has been looked for is in one, in whatever case.
    words: RefCell<BTreeMap<String, bool>>,
}

impl Secrets {
    pub(super) fn find(facts: &Facts, budget: u64) -> Self {
        let secret = |facts: &Facts| labelled_events(facts, SECRET, facts.all(), budget);
        let events = Vec::from_iter(secret(facts).into_iter().map(|(event, _)| event));
        let has_read_one = |id: &EventId| match (&facts.events[id.0].body, facts.answer_to(*id)) {
            (Body::Call(Call { observed: None, .. }), _) => false,
            (_, Some(result)) => events.binary_search(&result).is_ok(),
            // A command that is stopped has run, but gets no result.
            (Body::Call(call), None) => {
                !secret(&alone(&facts.policy, call, [ToolResult::new(*id, String::new(), false)])).is_empty()
            }
            (_, None) => false,
        };
        let commands = facts.all().map(EventId).filter(has_read_one).collect();
        // If any secret reaches a call through the model, then so does the first that the model saw.
        let first_seen = facts.lineage().first_to_enter(&events);
        let reached = |call| {
            first_seen.is_some_and(|secret| facts.lineage().reaches(secret, call))
                || (events.first().is_some_and(|first| *first < call)
                    && facts
                        .lineage()
                        .bypassing(call)
                        .iter()
                        .any(|source| events.binary_search(source).is_ok()))
        };
        let hands_over = |id: &EventId| {
            let is_own = |text: &str| {
                let voucher = facts.voucher(&Value::parse(Type::Any, text), *id);
                voucher.is_none_or(|voucher| facts.answered_call(voucher).is_some())
            };
            matches!(&facts.events[id.0].body, Body::Call(call) if reached(*id) && call.could_mention(is_own))
        };
        Self {
            first_handed: facts.all().map(EventId).find(hands_over),
            events,
            commands,
            words: RefCell::default(),
        }
    }

    pub(super) fn contains(&self, event: EventId) -> bool {
        self.events.binary_search(&event).is_ok()
    }

    /// Whether the word may be in one of them, in whatever case.
    fn could_hold(&self, facts: &Facts, word: &str) -> bool {
        *self.words.borrow_mut().entry(word.to_owned()).or_insert_with(|| {
            let Ok(word) = AhoCorasick::builder().ascii_case_insensitive(true).build([word]) else {
                return true;
            };
            self.events.iter().any(|secret| facts.text(*secret).is_none_or(|text| word.is_match(text)))
        })
    }

    /// Whether the event is no secret, and cannot be a tool's copy of one.
    fn is_open(&self, facts: &Facts, event: EventId) -> bool {
        !self.contains(event)
            && (facts.answered_call(event).is_none() || self.first_handed.is_none_or(|call| event < call))
    }
}

pub(super) struct Writer<'a> {
    pub facts: &'a Facts,
    pub audience: Audience,
    pub secrets: &'a Secrets,
}

impl Writer<'_> {
    /// Whether a secret could have gone into the event.
    pub(super) fn follows_secret(&self, event: EventId) -> bool {
        self.secrets
            .events
            .iter()
            .take_while(|secret| **secret <= event)
            .any(|secret| *secret == event || self.facts.lineage().reaches(*secret, event))
    }

    /// A value of a call, in backquotes, if it may be shown.
    pub(super) fn value(&self, call: EventId, value: &Value) -> Option<String> {
        let fixed = self.facts.call(call).and_then(|(_, normal)| normal.tool.as_ref()?.destination.as_ref());
        let is_vouched =
            self.facts.voucher(value, call).is_some_and(|voucher| self.secrets.is_open(self.facts, voucher));
        let may_show = is_vouched
            || fixed.is_some_and(|fixed| fixed.contains(value))
            || (self.audience == Audience::Person
                && (!self.follows_secret(call) || self.stands_in_the_open(call, value)));
        let shown = match value {
            // Tokens live in a URL's user name, password and query, whoever wrote it.
            Value::Url(url) => {
                let rest = if url.query().is_some() { "?…" } else { "" };
                format!(
                    "{}://{}{rest}",
                    url.scheme(),
                    &url[url::Position::BeforeHost..url::Position::AfterPath]
                )
            }
            Value::Malformed(text) if text.contains(['?', '{']) || text.contains("://") => return None,
            other => other.as_str().to_owned(),
        };
        if may_show && !self.could_spell_secret(call, &shown) {
            return Some(format!("`{}`", printable(&shown)));
        }
        self.site(value)
            .filter(|_| self.audience == Audience::Person)
            .map(|site| format!("`…{}`", printable(site)))
    }

    /// Whether it looks like a credential, or is a name that a command made up after reading a secret.
    pub(super) fn could_spell_secret(&self, call: EventId, text: &str) -> bool {
        let policy = &self.facts.policy.0;
        let is_made_up = self.secrets.commands.contains(&call)
            && self.facts.call(call).is_some_and(|(made, normal)| {
                normal.writes.items.iter().any(|path| path.as_str() == text)
                    && !text.split('/').all(|name| made.could_mention(|argument| argument.contains(name)))
            });
        is_made_up
            || (policy.label(SECRET).and_then(|label| policy.label_tests.get(label.0)))
                .is_some_and(|(_, test)| policy.expressions(test).iter().any(|look| look.is_match(text)))
    }

    fn stands_in_the_open(&self, call: EventId, value: &Value) -> bool {
        let listed = self
            .facts
            .policy
            .0
            .lists
            .iter()
            .flat_map(|list| &list.entries)
            .any(|entry| entry.pattern.source() == value.as_str());
        let shows = |event: &EventId| {
            !matches!(self.facts.events[event.0].body, Body::Message(Speaker::Agent | Speaker::Relay, _))
                && self.secrets.is_open(self.facts, *event)
        };
        // A result may only be repeating what the model wrote.
        let is_own = |first: EventId| (0..first.0).any(|earlier| self.has_written(EventId(earlier), value));
        listed || self.facts.mentioning(value, call).find(shows).is_some_and(|first| !is_own(first))
    }

    /// Whether the event is a call from which a tool could have taken the value.
    pub(super) fn has_written(&self, event: EventId, value: &Value) -> bool {
        matches!(&self.facts.events[event.0].body, Body::Call(call) if call.could_mention(|text| could_yield(text, value)))
    }

    /// The last two labels of an address's domain, which say where it leads and are too short and
    /// too hard to choose to carry a secret, unless the secret is one of them.
    fn site<'v>(&self, value: &'v Value) -> Option<&'v str> {
        let host = match value {
            Value::Url(url) => url.domain()?,
            Value::Email(address) => address.split_once('@')?.1,
            _ => return None,
        };
        let site = host.rmatch_indices('.').nth(1).map_or(host, |(dot, _)| &host[dot + 1..]);
        let is_plain =
            site.len() <= 24 && site.bytes().all(|byte| byte.is_ascii_lowercase() || b".-".contains(&byte));
        (is_plain && !self.secrets.could_hold(self.facts, site.split('.').next()?)).then_some(site)
    }

    /// One of a field's values, if the field is not content and the value may be shown.
    pub(super) fn element(&self, Element { slot, index }: Element) -> Option<String> {
        let is_content = match self.facts.field(self.facts.whole(slot.field)) {
            Field::Text | Field::Records | Field::Content | Field::Result | Field::ResultPart(_) => true,
            Field::Argument(_) => !self
                .facts
                .argument(slot.event, slot.field)
                .is_some_and(|argument| matches!(argument.role, Role::Target | Role::Destination)),
            _ => false,
        };
        self.facts
            .values_at(slot)
            .items
            .get(index)
            .filter(|_| !is_content)
            .and_then(|value| self.value(slot.event, value))
    }

    /// Whether a numeric field may be shown. A number can carry a secret as well as any text.
    pub(super) fn may_show_number(&self, Slot { event, field, .. }: Slot) -> bool {
        if self.facts.field(field).is_late() {
            return self.audience == Audience::Person
                && self.facts.answer_to(event).is_none_or(|result| !self.follows_secret(result));
        }
        let as_text = |number: rust_decimal::Decimal| Value::Text(number.to_string());
        !self.follows_secret(event)
            || self
                .facts
                .number(event, field)
                .map_or(true, |number| number.is_zero() || self.stands_in_the_open(event, &as_text(number)))
    }

    /// A name that the model chose and that no spec lists, if it may be shown.
    pub(super) fn name(&self, call: EventId, name: &str) -> Option<String> {
        let in_secret = |secret: &EventId| self.facts.text(*secret).is_some_and(|text| text.contains(name));
        let is_word =
            name.len() <= 40 && name.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-.".contains(&byte));
        let is_safe = !self.follows_secret(call) || (is_word && !self.secrets.events.iter().any(in_secret));
        (self.audience == Audience::Person && is_safe).then(|| printable(name))
    }
}
