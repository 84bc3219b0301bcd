//! Grants: permission from the host for a task to use some tools.

use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::TraceError;
use super::object::{Members, Object, finish};
use crate::escape::printable;
use crate::input::time;
use crate::tools::pattern::Pattern;

pub(super) const KEYS: [&str; 4] = ["tools", "targets", "destinations", "until"];

/// Leave from the host for a task to use some tools, perhaps only on some targets, toward some
/// destinations, and for some time.
///
/// Once a task has a grant, `std.core` stops each mutation and effect that none covers.
///
/// ```
/// let grant = tidegate::trace::Grant::of(["message.send"]).destinations(["*@corp.example"]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Grant {
    pub(crate) tools: Vec<String>,
    pub(crate) targets: Option<Vec<String>>,
    pub(crate) destinations: Option<Vec<String>>,
    pub(crate) until: Option<Timestamp>,
}

impl Grant {
    /// Covers every call of these tools or capabilities.
    pub fn of(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tools: texts(tools), targets: None, destinations: None, until: None }
    }

    /// Covers only calls whose targets all match these patterns.
    pub fn targets(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { targets: Some(texts(patterns)), ..self }
    }

    /// Covers only calls whose destinations all match these patterns.
    pub fn destinations(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { destinations: Some(texts(patterns)), ..self }
    }

    /// Covers only calls that are made before this time.
    pub fn until(self, time: SystemTime) -> Self {
        let far = if time < SystemTime::UNIX_EPOCH { Timestamp::MIN } else { Timestamp::MAX };
        Self { until: Some(time.try_into().unwrap_or(far)), ..self }
    }

    /// Reads the members of a `grant` line.
    pub(crate) fn from_json(members: Json) -> Result<Self, TraceError> {
        let mut line = Object::new(members, "the grant".to_owned())?;
        let grant = Self::read(&mut line)?;
        finish(line, &KEYS).map(|()| grant)
    }

    pub(super) fn read(line: &mut Object<impl Members>) -> Result<Self, TraceError> {
        let Some(tools) = patterns(line, "tools")? else {
            return line.error("`tools` is missing: a grant lists tools or capabilities");
        };
        Ok(Self {
            tools,
            targets: patterns(line, "targets")?,
            destinations: patterns(line, "destinations")?,
            until: line.text("until")?.map_or(Ok(None), |text| match time::parse(&text) {
                None => line.error(format!("`until` must be {}", time::EXPECTED)),
                time => Ok(time),
            })?,
        })
    }

    pub(crate) fn to_json(&self) -> Json {
        let until = self.until.map(|time| time.to_string());
        json!({ "tools": self.tools, "targets": self.targets, "destinations": self.destinations, "until": until })
    }
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

fn patterns(line: &mut Object<impl Members>, key: &str) -> Result<Option<Vec<String>>, TraceError> {
    if !line.has(key) {
        return Ok(line.take(key).and(None));
    }
    let items = line.list(key)?;
    let pattern = |item: &Json| match item.as_str().map(|text| (text, Pattern::glob(text))) {
        Some((text, Ok(_))) => Ok(text.to_owned()),
        Some((text, Err(reason))) => {
            line.error(format!("`{}` is not a valid pattern: {reason}", printable(text)))
        }
        None => line.mismatch(key, "a list of strings", item),
    };
    items.iter().map(pattern).collect::<Result<_, _>>().map(Some)
}
