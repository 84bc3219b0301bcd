//! A JSON object being taken apart, which knows its place for error messages.

use serde_json::{Map, Value as Json};

use super::TraceError;
use crate::input::json;

pub(super) struct Object {
    pub members: Map<String, Json>,
    pub place: String,
}

impl Object {
    pub(super) fn new(value: Json, place: String) -> Result<Self, TraceError> {
        match value {
            Json::Object(members) => Ok(Self { members, place }),
            other => Err(TraceError::Malformed {
                place,
                problem: format!("expected an object, found {}", json::kind(&other)),
            }),
        }
    }

    /// The object on each line of `text` that is not blank.
    pub(super) fn lines(text: &str) -> impl Iterator<Item = Result<Self, TraceError>> {
        text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).map(|(index, line)| {
            let value = json::parse(line).map_err(|error| TraceError::json(&error, index))?;
            Self::new(value, format!("line {}", index + 1))
        })
    }

    pub(super) fn error<T>(&self, problem: impl Into<String>) -> Result<T, TraceError> {
        Err(TraceError::Malformed { place: self.place.clone(), problem: problem.into() })
    }

    pub(super) fn mismatch<T>(&self, key: &str, expected: &str, found: &Json) -> Result<T, TraceError> {
        self.error(format!("`{key}` must be {expected}, but is {}", json::kind(found)))
    }

    /// Removes a member. Null counts as absent.
    pub(super) fn take(&mut self, key: &str) -> Option<Json> {
        self.members.swap_remove(key).filter(|value| !value.is_null())
    }

    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>, TraceError> {
        match self.take(key) {
            None => Ok(None),
            Some(Json::String(text)) => Ok(Some(text)),
            Some(other) => self.mismatch(key, "a string", &other),
        }
    }

    pub(super) fn required_text(&mut self, key: &str) -> Result<String, TraceError> {
        self.text(key)?.map_or_else(|| self.error(format!("`{key}` is missing")), Ok)
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<bool, TraceError> {
        match self.take(key) {
            None => Ok(false),
            Some(Json::Bool(flag)) => Ok(flag),
            Some(other) => self.mismatch(key, "true or false", &other),
        }
    }

    pub(super) fn list(&mut self, key: &str) -> Result<Vec<Json>, TraceError> {
        match self.take(key) {
            None => Ok(Vec::new()),
            Some(Json::Array(items)) => Ok(items),
            Some(other) => self.mismatch(key, "a list", &other),
        }
    }

    pub(super) fn child(&self, value: Json, path: &str) -> Result<Self, TraceError> {
        Self::new(value, format!("{}.{path}", self.place))
    }
}
