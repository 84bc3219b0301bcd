//! Who named a value: the user, the system prompt, or a trusted field of a result.
//!
//! A value that the agent put somewhere and read back keeps its first origin. Paying a stranger
//! puts the stranger in the bank's trusted list of payees, and must not vouch for a second payment.

use std::collections::HashMap;

use super::mention::{could_yield, join_ibans, key_words, mentions, mentions_site, words};
use crate::input::json;
use crate::tools::call::Arguments;
use crate::tools::result::{Decay, TrustedPart};
use crate::tools::value::{Value, Values};
use crate::trace::{Body, Event, EventId};

#[derive(Debug, Default)]
pub(crate) struct Vouchers {
    trusted: Texts,
    /// The arguments of calls that change or send something.
    written: Texts,
    /// The first such call whose arguments were not recorded. It may have written anything.
    blind_write: Option<EventId>,
}

impl Vouchers {
    /// With a type, the text vouches only for the value that it is.
    pub(crate) fn trust(&mut self, source: EventId, TrustedPart { text, kind, decay }: TrustedPart) {
        let texts = match kind {
            Some(kind) => {
                Values::read(kind, &text.into()).items.iter().map(|value| value.as_str().to_owned()).collect()
            }
            None => vec![text],
        };
        for text in texts {
            self.trusted.add(Text { source, text, is_one_value: kind.is_some(), decay });
        }
    }

    pub(crate) fn write(&mut self, call: EventId, arguments: Arguments<'_>) {
        if arguments.is_none() {
            self.blind_write.get_or_insert(call);
        }
        for argument in arguments.into_iter().flat_map(|arguments| arguments.values()) {
            json::each_text(argument, &mut |text| {
                self.written.add(Text {
                    source: call,
                    text: text.to_owned(),
                    is_one_value: false,
                    decay: None,
                })
            });
        }
    }

    /// The events before `call` that vouch for `value`, the earliest first.
    pub(crate) fn vouchers(
        &self,
        value: &Value,
        call: EventId,
        events: &[Event],
    ) -> impl Iterator<Item = (EventId, Option<Decay>)> {
        let gives = |text: &&Text| {
            if text.is_one_value { text.text == value.as_str() } else { mentions(&text.text, value) }
        };
        let candidates = self.trusted.candidates(value, call).filter(gives);
        candidates
            .filter(|text| self.is_origin(text.source, value, events))
            .map(|text| (text.source, text.decay))
    }

    /// Whether the user or the system prompt named a page on the URL's site.
    pub(crate) fn site_was_named(&self, value: &Value, call: EventId, events: &[Event]) -> bool {
        let Value::Url(url) = value else { return false };
        let is_message = |text: &&Text| matches!(events[text.source.0].body, Body::Message(..));
        self.trusted.candidates(value, call).filter(is_message).any(|text| mentions_site(&text.text, url))
    }

    /// Whether an event that gives the value cannot have had it from the agent.
    pub(crate) fn is_origin(&self, source: EventId, value: &Value, events: &[Event]) -> bool {
        let Body::Result(result) = &events[source.0].body else { return true };
        self.blind_write.is_none_or(|write| write > source)
            && !could_echo(&events[result.call.0], value)
            && !self.written.candidates(value, source).any(|text| could_yield(&text.text, value))
    }
}

/// A tool that repeats what it was asked proves nothing by it.
fn could_echo(call: &Event, value: &Value) -> bool {
    matches!(&call.body, Body::Call(call) if call.could_mention(|text| could_yield(text, value)))
}

/// Texts in the order of the trace, indexed by word.
#[derive(Debug, Default)]
struct Texts {
    texts: Vec<Text>,
    by_word: HashMap<String, Vec<usize>>,
}

#[derive(Debug)]
struct Text {
    source: EventId,
    text: String,
    is_one_value: bool,
    decay: Option<Decay>,
}

impl Texts {
    fn add(&mut self, text: Text) {
        let index = self.texts.len();
        let mut index_words = |text: &str| {
            for word in words(&text.to_ascii_lowercase()) {
                match self.by_word.get_mut(word) {
                    Some(texts) if texts.last() == Some(&index) => {}
                    Some(texts) => texts.push(index),
                    None => drop(self.by_word.insert(word.to_owned(), vec![index])),
                }
            }
        };
        index_words(&text.text);
        if let std::borrow::Cow::Owned(joined) = join_ibans(&text.text) {
            index_words(&joined);
        }
        self.texts.push(text);
    }

    /// The texts that hold the value's rarest word.
    fn candidates(&self, value: &Value, before: EventId) -> impl Iterator<Item = &Text> {
        let holding = key_words(value)
            .map(|word| self.by_word.get(&word.to_ascii_lowercase()).map_or(&[][..], Vec::as_slice));
        let candidates = holding
            .min_by_key(|texts| texts.len())
            .unwrap_or_default()
            .iter()
            .map(|index| &self.texts[*index]);
        candidates.take_while(move |text| text.source < before)
    }
}
