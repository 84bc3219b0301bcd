//! An index of vouched values: those that the user, the system prompt or a trusted field of a result has named.
//!
//! A value that the agent put somewhere and read back keeps its first origin. Paying a stranger
//! puts the stranger in the bank's trusted list of payees, and must not vouch for a second payment.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::mention::{could_yield, each_url_key, each_word_key, mentions, mentions_site, url_key, word_keys};
use super::table::{FastMap, Table, split};
use crate::input::json;
use crate::tools::result::{Decay, TrustedPart};
use crate::tools::value::{Value, Values};
use crate::trace::{Body, Event, EventId};

/// What is found about a value is remembered if it took more than this many bytes of reading.
const WORTH_REMEMBERING: usize = 512;
/// What it costs to try a text, apart from its length.
const BYTES_PER_TEXT: usize = 128;
/// With more texts than this about one site, they are indexed by URL.
const FEW: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Vouchers {
    trusted: Vec<Text>,
    /// The calls that change or send something.
    writes: Vec<EventId>,
    /// The first such call whose arguments were not recorded. It may have written anything.
    blind_write: Option<EventId>,
    // Nothing is indexed until a rule asks.
    by_word: RefCell<Lazy>,
    by_url: RefCell<Lazy>,
    /// The messages among the trusted texts.
    spoken: RefCell<Lazy>,
    written: RefCell<Lazy>,
    standings: RefCell<FastMap<Value, FirstVouchers>>,
    /// How many writes have been tried for a value, and the first that could have yielded it.
    first_writes: RefCell<FastMap<Value, (usize, Option<EventId>)>>,
}

#[derive(Debug)]
struct Text {
    source: EventId,
    /// `None` for a message, which is trusted as a whole.
    part: Option<Box<str>>,
    is_one_value: bool,
    decay: Option<Box<Decay>>,
}

/// Positions in a list, by key.
#[derive(Debug, Default)]
struct Lazy {
    covered: usize,
    table: Table<u32>,
}

/// The first events that vouch for one value.
#[derive(Debug, Default)]
pub(crate) struct FirstVouchers {
    /// How many trusted texts have been tried.
    tried: usize,
    pub first: Option<EventId>,
    /// Trust in this one does not fade.
    pub lasting: Option<EventId>,
    pub message: Option<EventId>,
    /// By half-life, and by when they were verified.
    pub decaying: BTreeMap<u64, BTreeMap<Timestamp, EventId>>,
}

impl Vouchers {
    pub(crate) fn trust_message(&mut self, source: EventId) {
        self.trusted.push(Text { source, part: None, is_one_value: false, decay: None });
    }

    /// With a type, the text vouches only for the value that it is.
    pub(crate) fn trust(&mut self, source: EventId, TrustedPart { text, kind, decay }: TrustedPart) {
        let mut add = |part: Box<str>| {
            let decay = decay.map(Box::new);
            self.trusted.push(Text { source, part: Some(part), is_one_value: kind.is_some(), decay });
        };
        match kind {
            Some(kind) => {
                Values::read(kind, &text.into()).items.iter().for_each(|own| add(own.as_str().into()))
            }
            None => add(text.into()),
        }
    }

    pub(crate) fn write(&mut self, call: EventId, is_recorded: bool) {
        self.writes.push(call);
        self.blind_write = self.blind_write.or((!is_recorded).then_some(call));
    }

    /// What `read` makes of the vouchers for `value`, of which those from `call` on are to be ignored. The
    /// search ends once it has found the one that `wanted` picks.
    pub(crate) fn first_vouchers<T>(
        &self,
        value: &Value,
        call: EventId,
        events: &[Event],
        wanted: fn(&FirstVouchers) -> Option<EventId>,
        read: impl FnOnce(&FirstVouchers) -> T,
    ) -> T {
        let mut standings = self.standings.borrow_mut();
        if let Some(first_vouchers) = standings.get_mut(value) {
            self.search(first_vouchers, value, call, events, wanted);
            return read(first_vouchers);
        }
        let mut first_vouchers = FirstVouchers::default();
        let bytes = self.search(&mut first_vouchers, value, call, events, wanted);
        let answer = read(&first_vouchers);
        standings.extend((bytes > WORTH_REMEMBERING).then(|| (value.clone(), first_vouchers)));
        answer
    }

    /// The first event before `call` of those that `wanted` picks.
    pub(crate) fn voucher(
        &self,
        value: &Value,
        call: EventId,
        events: &[Event],
        wanted: fn(&FirstVouchers) -> Option<EventId>,
    ) -> Option<EventId> {
        self.first_vouchers(value, call, events, wanted, wanted).filter(|source| *source < call)
    }

    /// Tries the texts that hold the value's rarest word, and says how many bytes that took.
    fn search(
        &self,
        first_vouchers: &mut FirstVouchers,
        value: &Value,
        call: EventId,
        events: &[Event],
        wanted: fn(&FirstVouchers) -> Option<EventId>,
    ) -> usize {
        if wanted(first_vouchers).is_some() {
            return 0;
        }
        let (mut by_word, mut by_url) = (self.by_word.borrow_mut(), self.by_url.borrow_mut());
        let words = by_word.over(&self.trusted, |text, mut add| each_word_key(text.text(events), &mut add));
        let holding = words.rarest(word_keys(value)).map_or(&[][..], |word| words.get(word));
        let likely = match value {
            Value::Url(url) if holding.len() > FEW => by_url
                .over(&self.trusted, |text, mut add| match text.is_one_value {
                    true => url::Url::parse(text.text(events)).iter().map(url_key).for_each(add),
                    false => each_url_key(text.text(events), &mut add),
                })
                .get(url_key(url)),
            _ => holding,
        };
        let mut bytes = 0;
        for position in &likely[split(likely, |position| (*position as usize) < first_vouchers.tried)..] {
            let trusted @ Text { source, is_one_value, decay, part } = &self.trusted[*position as usize];
            if *source >= call || wanted(first_vouchers).is_some() {
                break;
            }
            let text = trusted.text(events);
            (first_vouchers.tried, bytes) = (*position as usize + 1, bytes + BYTES_PER_TEXT + text.len());
            let gives = if *is_one_value { text == value.as_str() } else { mentions(text, value) };
            if gives && holding.binary_search(position).is_ok() && self.is_origin(*source, value, events) {
                first_vouchers.first.get_or_insert(*source);
                first_vouchers.lasting = first_vouchers.lasting.or(decay.is_none().then_some(*source));
                first_vouchers.message = first_vouchers.message.or(part.is_none().then_some(*source));
                if let Some(Decay { half_life, since: Some(since) }) = decay.as_deref() {
                    first_vouchers.decaying.entry(*half_life).or_default().entry(*since).or_insert(*source);
                }
            }
        }
        bytes
    }

    /// Whether the user or the system prompt named a page on the URL's site.
    pub(crate) fn site_was_named(&self, value: &Value, call: EventId, events: &[Event]) -> bool {
        let Value::Url(url) = value else { return false };
        let mut spoken = self.spoken.borrow_mut();
        let words = spoken.over(&self.trusted, |text, mut add| {
            each_word_key(if text.part.is_none() { text.text(events) } else { "" }, &mut add);
        });
        let holding = words.rarest(word_keys(value)).map_or(&[][..], |word| words.get(word));
        let texts = holding.iter().map(|position| &self.trusted[*position as usize]);
        texts.take_while(|text| text.source < call).any(|text| mentions_site(text.text(events), url))
    }

    /// Whether an event that gives the value cannot have had it from the agent.
    pub(crate) fn is_origin(&self, source: EventId, value: &Value, events: &[Event]) -> bool {
        let Body::Result(result) = &events[source.0].body else { return true };
        // A tool that repeats what it was asked proves nothing by it.
        self.blind_write.is_none_or(|write| write > source)
            && !could_give(&events[result.call.0], value)
            && !self.was_written(value, source, events)
    }

    fn was_written(&self, value: &Value, before: EventId, events: &[Event]) -> bool {
        let (mut written, mut first_writes) = (self.written.borrow_mut(), self.first_writes.borrow_mut());
        let earlier = &self.writes[..split(&self.writes, |call| *call < before)];
        let words = written.over(earlier, |call, mut add| {
            let Body::Call(call) = &events[call.0].body else { return };
            for argument in call.arguments.read().iter().flat_map(|arguments| arguments.values()) {
                json::each_text(argument, &mut |text| each_word_key(text, &mut add));
            }
        });
        let holding = words.rarest(word_keys(value)).map_or(&[][..], |word| words.get(word));
        let (tried, mut first) = first_writes.get(value).copied().unwrap_or_default();
        let untried = &holding[split(holding, |position| (*position as usize) < tried)..];
        let mut calls =
            untried.iter().map_while(|position| earlier.get(*position as usize).copied()).peekable();
        if first.is_none() && calls.peek().is_some() {
            first = calls.find(|call| could_give(&events[call.0], value));
            first_writes.insert(value.clone(), (earlier.len(), first));
        }
        first.is_some_and(|call| call < before)
    }
}

fn could_give(call: &Event, value: &Value) -> bool {
    matches!(&call.body, Body::Call(call) if call.could_mention(|text| could_yield(text, value)))
}

impl Text {
    fn text<'a>(&'a self, events: &'a [Event]) -> &'a str {
        match (&self.part, &events[self.source.0].body) {
            (Some(part), _) => part,
            (None, Body::Message(_, text)) => text,
            (None, _) => "",
        }
    }
}

impl Lazy {
    /// The table, once it has the keys of all of `items`.
    fn over<T>(&mut self, items: &[T], keys: impl Fn(&T, &mut dyn FnMut(u64))) -> &Table<u32> {
        for (position, item) in items.iter().enumerate().skip(self.covered) {
            keys(item, &mut |key| self.table.add(key, u32::try_from(position).unwrap_or(u32::MAX)));
        }
        self.covered = self.covered.max(items.len());
        &self.table
    }
}
