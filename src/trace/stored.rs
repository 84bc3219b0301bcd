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
/// unpacked when they are first used.
#[derive(Default)]
pub(crate) struct Given {
    packed: Option<Box<str>>,
    open: OnceLock<Box<Members>>,
}

impl Given {
    pub(crate) fn pack(&mut self) {
        if let Some(text) = self.open.get().and_then(|open| serde_json::to_string((**open).as_ref()?).ok()) {
            *self = Self { packed: Some(text.as_str().into()), open: OnceLock::new() };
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
        json::member(self.packed.as_deref()?, name)
    }

    pub(crate) fn is_none(&self) -> bool {
        self.packed.is_none() && self.open.get().is_none_or(|open| open.is_none())
    }

    fn unpacked(&self) -> Members {
        serde_json::from_str(self.packed.as_deref()?).ok()
    }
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
