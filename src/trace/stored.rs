//! Compact storage for events, so that a long trace takes little more memory than its text.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value as Json};

use super::Event;
use crate::input::json;

/// A list of events. Clones share it until one of them is changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Events(Arc<Vec<Event>>);

impl Deref for Events {
    type Target = Vec<Event>;

    fn deref(&self) -> &Vec<Event> {
        &self.0
    }
}

impl DerefMut for Events {
    fn deref_mut(&mut self) -> &mut Vec<Event> {
        Arc::make_mut(&mut self.0)
    }
}

impl From<Events> for Vec<Event> {
    fn from(events: Events) -> Self {
        Arc::unwrap_or_clone(events.0)
    }
}

impl IntoIterator for Events {
    type Item = Event;
    type IntoIter = std::vec::IntoIter<Event>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Events {
    type Item = &'a Event;
    type IntoIter = std::slice::Iter<'a, Event>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

type Members = Option<Map<String, Json>>;

/// A call's arguments, or `None` where the log did not record them.
///
/// As a tree they take ten times the room of their text, so they can be packed as that. They are then
/// unpacked when they are first used. The text is JSON with a line for each argument, so one can be read alone.
#[derive(Default)]
pub(crate) struct Given {
    packed: Option<Box<str>>,
    open: OnceLock<Box<Members>>,
}

impl Given {
    pub(crate) fn pack(&mut self) {
        if let Some(text) = self.open.get().and_then(|open| packed((**open).as_ref()?)) {
            *self = Self { packed: Some(text), open: OnceLock::new() };
        }
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.packed.is_some() && self.open.get().is_none()
    }

    /// The arguments, without keeping them unpacked.
    pub(crate) fn read(&self) -> Cow<'_, Members> {
        self.open.get().map_or_else(|| Cow::Owned(self.unpacked()), |open| Cow::Borrowed(&**open))
    }

    /// One of them, while they are packed. `None` does not say that there is none.
    pub(crate) fn peek(&self, name: &str) -> Option<Json> {
        let is_plain = |text: &str| !text.bytes().any(|byte| matches!(byte, b'"' | b'\\'));
        let mut lines = self.packed.as_deref().filter(|_| is_plain(name))?.split('\n');
        let value = lines.find_map(|line| line.get(2..)?.strip_prefix(name)?.strip_prefix("\":"))?;
        // Most are a plain text or a whole number, which need no parser.
        match value.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
            Some(text) if is_plain(text) => Some(text.into()),
            _ => value.parse::<u64>().map(Json::from).or_else(|_| json::parse(value)).ok(),
        }
    }

    pub(crate) fn is_none(&self) -> bool {
        self.packed.is_none() && self.open.get().is_none_or(|open| open.is_none())
    }

    fn unpacked(&self) -> Members {
        serde_json::from_str(self.packed.as_deref()?).ok()
    }
}

/// Each line begins with `{` or `,`, and then has a member. Compact JSON has no other line break.
fn packed(members: &Map<String, Json>) -> Option<Box<str>> {
    let mut text = Vec::with_capacity(128);
    for (name, value) in members {
        text.push(if text.is_empty() { b'{' } else { b',' });
        serde_json::to_writer(&mut text, name).ok()?;
        text.push(b':');
        serde_json::to_writer(&mut text, value).ok()?;
        text.push(b'\n');
    }
    text.extend(if members.is_empty() { &b"{}"[..] } else { b"}" });
    str::from_utf8(&text).ok().map(Box::from)
}

impl From<Members> for Given {
    fn from(members: Members) -> Self {
        Self { packed: None, open: Box::new(members).into() }
    }
}

impl Deref for Given {
    type Target = Members;

    fn deref(&self) -> &Members {
        self.open.get_or_init(|| Box::new(self.unpacked()))
    }
}

impl DerefMut for Given {
    fn deref_mut(&mut self) -> &mut Members {
        if self.open.get().is_none() {
            self.open = Box::new(self.unpacked()).into();
        }
        self.packed = None;
        #[expect(clippy::expect_used, reason = "it was filled just above")]
        self.open.get_mut().expect("the arguments are unpacked")
    }
}

impl Clone for Given {
    fn clone(&self) -> Self {
        match &self.packed {
            Some(text) => Self { packed: Some(text.clone()), open: OnceLock::new() },
            None => Self { packed: None, open: self.open.clone() },
        }
    }
}

impl PartialEq for Given {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

impl fmt::Debug for Given {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read().fmt(formatter)
    }
}

impl serde::Serialize for Given {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.read().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_argument_is_read_as_it_was_given() {
        let text = r#"{"in": {"to": 1}, "to": "a\n,\"n\":2", "n": 7, "big": 25000000000000000001, "part": -0.10, "": ""}"#;
        for members in [json::parse(text).unwrap().as_object().unwrap().clone(), Map::new()] {
            let mut given = Given::from(Some(members.clone()));
            given.pack();
            members.iter().for_each(|(name, value)| assert_eq!(given.peek(name).as_ref(), Some(value)));
            assert_eq!([given.peek("t"), given.peek(r#"in":{"to"#)], [None, None]);
            assert_eq!(*given, Some(members));
        }
    }
}
