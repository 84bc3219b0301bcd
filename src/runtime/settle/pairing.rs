//! Finds which call of a batch another call is about, such as the payment that a ledger row records.
//!
//! It goes by shared values. A payment often shares none with its row, since one has the account and the other the
//! invoice's number. So a call also has the values of each record, in what the model read, that is about it alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value as Json};

use crate::runtime::record::call_at;
use crate::tools::result;
use crate::trace::{Body, Event, Speaker};

pub(super) type Arguments = Map<String, Json>;
type Values = HashSet<String>;

/// For each value, the places in a batch of the calls that have it.
#[derive(Default)]
pub(super) struct Batch {
    size: usize,
    holders: HashMap<String, BTreeSet<usize>>,
}

impl Batch {
    /// Each call comes with its receipt.
    pub(super) fn of<'a>(calls: impl Iterator<Item = (&'a Arguments, &'a str)>, records: &Records) -> Self {
        let mut batch = Self::default();
        for (arguments, receipt) in calls {
            batch.add(batch.size, values(arguments.values(), is_identifier));
            batch.add(batch.size, values([&receipt.into()], |word| word.len() > "receipt".len()));
            batch.size += 1;
        }
        let about = |record| Some((record, only(&batch.sole_holders(record))?));
        // A request can tell a batch's calls apart, but one that names a lone call may go on to other matters.
        let requested = records.requested.iter().filter(|_| batch.size > 1);
        for (record, call) in Vec::from_iter(records.read.iter().chain(requested).filter_map(about)) {
            batch.add(call, record.iter().cloned());
        }
        batch
    }

    /// The calls that these arguments single out. A value that one call has outranks any that several have.
    pub(super) fn named_by(&self, arguments: &Arguments) -> BTreeSet<usize> {
        let values = values(arguments.values(), |_| true);
        let sole = self.sole_holders(&values);
        if !sole.is_empty() {
            return sole;
        }
        let holders = values.iter().filter_map(|value| self.holders.get(value));
        holders.filter(|calls| calls.len() < self.size).flatten().copied().collect()
    }

    fn sole_holders(&self, values: &Values) -> BTreeSet<usize> {
        values.iter().filter_map(|value| only(self.holders.get(value)?)).collect()
    }

    fn add(&mut self, call: usize, values: impl IntoIterator<Item = String>) {
        values.into_iter().for_each(|value| _ = self.holders.entry(value).or_default().insert(call));
    }
}

fn only(calls: &BTreeSet<usize>) -> Option<usize> {
    calls.first().copied().filter(|_| calls.len() == 1)
}

/// Sets of values that the model saw together.
#[derive(Default)]
pub(super) struct Records {
    /// Those of each object, row or line in a result, and of a call with its result unless that is a list.
    read: Vec<Values>,
    /// Those of each line that the user wrote.
    requested: Vec<Values>,
}

impl Records {
    pub(super) fn of(events: &[Event]) -> Self {
        let mut records = Self::default();
        for event in events {
            match &event.body {
                Body::Message(Speaker::User, text) => {
                    add_parts(&text.as_str().into(), &mut records.requested)
                }
                Body::Result(result) if !result.failed => {
                    let whole = result::whole(&result.text, false);
                    let asked =
                        call_at(events, result.call).into_iter().flat_map(|(_, asked)| asked.values());
                    if whole.as_array().is_none_or(|items| items.len() == 1) {
                        records.read.push(values(asked.chain([&whole]), is_identifier));
                    }
                    add_parts(&whole, &mut records.read);
                }
                _ => {}
            }
        }
        records
    }
}

fn add_parts(json: &Json, records: &mut Vec<Values>) {
    match json {
        Json::String(text) => records.extend(text.lines().map(|line| values([&line.into()], is_identifier))),
        Json::Array(items) => {
            records
                .extend(items.iter().filter(|item| item.is_array()).map(|row| values([row], is_identifier)));
            items.iter().for_each(|item| add_parts(item, records));
        }
        Json::Object(members) => {
            records.push(values(members.values(), is_identifier));
            members.values().for_each(|member| add_parts(member, records));
        }
        _ => {}
    }
}

/// Each text and number, whole, and those of its words that are `wanted`.
fn values<'a>(parts: impl IntoIterator<Item = &'a Json>, wanted: fn(&str) -> bool) -> Values {
    let (mut found, mut ahead) = (Values::new(), Vec::from_iter(parts));
    while let Some(part) = ahead.pop() {
        let text = match part {
            Json::String(text) => text.to_lowercase(),
            Json::Number(number) => number.to_string(),
            Json::Array(items) => {
                ahead.extend(items);
                continue;
            }
            Json::Object(members) => {
                ahead.extend(members.values());
                continue;
            }
            Json::Null | Json::Bool(_) => continue,
        };
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c));
        found.extend(words.filter(|word| wanted(word)).chain([text.as_str()]).map(canonical));
    }
    found.remove("");
    found
}

/// Two texts can share an ordinary word by chance.
fn is_identifier(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit() || c == '@')
}

/// Without the punctuation around it, and with no zeros at the end of a fraction.
fn canonical(value: &str) -> String {
    let value = value.trim_matches(|c: char| !c.is_alphanumeric());
    let is_fraction = value.contains('.') && value.parse::<rust_decimal::Decimal>().is_ok();
    if is_fraction { value.trim_end_matches('0').trim_end_matches('.') } else { value }.to_owned()
}
