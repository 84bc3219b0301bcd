//! Maps the ids and turn names of the native format to events. Most are just their events' numbers, which are stored
//! in one byte each.

use std::fmt;

use serde_json::Value as Json;

use super::EventId;
use crate::escape::printable;
use crate::tools::value::scalar_text;

/// `7` and `"7"` are the same name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Number(usize),
    Text(Box<str>),
}

#[derive(Default)]
pub(super) struct Names {
    /// Whether each event is named by its own number.
    numbered: Vec<bool>,
    others: std::collections::HashMap<Name, EventId, foldhash::fast::RandomState>,
}

impl Name {
    pub(super) fn of(json: &Json) -> Self {
        if let Some(number) = json.as_u64().and_then(|number| number.try_into().ok()) {
            return Self::Number(number);
        }
        let text = scalar_text(json);
        let number = text.parse().ok().filter(|number: &usize| number.to_string() == text);
        number.map_or_else(|| Self::Text(text.into()), Self::Number)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => printable(text).fmt(formatter),
        }
    }
}

impl Names {
    pub(super) fn insert(&mut self, name: Name, event: EventId) {
        if name == Name::Number(event.number()) {
            self.numbered.resize(event.0, false);
            self.numbered.push(true);
        } else if !matches!(name, Name::Number(_)) || self.get(&name).is_none() {
            self.others.entry(name).or_insert(event);
        }
    }

    pub(super) fn get(&self, name: &Name) -> Option<EventId> {
        match *name {
            Name::Number(number @ 1..) if self.numbered.get(number - 1) == Some(&true) => {
                Some(EventId(number - 1))
            }
            _ => self.others.get(name).copied(),
        }
    }
}
