//! A reader for the members of a JSON object, which tracks the object's path for error messages.

use serde_json::{Map, Value as Json};

use super::TraceError;
use crate::diagnostic::suggest;
use crate::escape::printable;
use crate::input::json;
use crate::tools::value::scalar_text;

/// The place of a file's only value. Paths leave it out.
pub(super) const TOP: &str = "the top level";

pub(super) struct Object<M = Map<String, Json>> {
    pub members: M,
    pub place: String,
}

/// A line of the native format, which has few members.
pub(super) type Line<'a> = Object<json::Pairs<'a>>;

pub(super) trait Members {
    fn get(&self, key: &str) -> Option<&Json>;
    fn remove(&mut self, key: &str) -> Option<Json>;
    fn names(&self) -> impl Iterator<Item = &str>;
}

impl Members for Map<String, Json> {
    fn get(&self, key: &str) -> Option<&Json> {
        Map::get(self, key)
    }

    fn remove(&mut self, key: &str) -> Option<Json> {
        self.swap_remove(key)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.keys().map(String::as_str)
    }
}

impl Members for json::Pairs<'_> {
    fn get(&self, key: &str) -> Option<&Json> {
        self.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    fn remove(&mut self, key: &str) -> Option<Json> {
        self.iter().position(|(own, _)| own == key).map(|position| self.swap_remove(position).1)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| &**key)
    }
}

impl<'a> Line<'a> {
    /// `skipped` lines come before it. Its place is left blank, since only an error needs one.
    pub(super) fn parse(text: &'a str, skipped: usize) -> Result<Self, TraceError> {
        let members = match json::pairs(text) {
            Some(pairs) => pairs,
            None => {
                let value = json::parse(text).map_err(|error| TraceError::json(&error, skipped))?;
                return Self::of(value);
            }
        };
        Ok(Self { members, place: String::new() })
    }

    pub(super) fn of(value: Json) -> Result<Self, TraceError> {
        let members = Object::new(value, String::new())?.members;
        Ok(Self {
            members: members.into_iter().map(|(key, own)| (key.into(), own)).collect(),
            place: String::new(),
        })
    }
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

    pub(super) fn each(values: Vec<Json>, place: &str) -> Result<Vec<Self>, TraceError> {
        (0..).zip(values).map(|(index, value)| Self::new(value, format!("{place}[{index}]"))).collect()
    }
}

impl<M: Members> Object<M> {
    pub(super) fn error<T>(&self, problem: impl Into<String>) -> Result<T, TraceError> {
        Err(TraceError::Malformed { place: self.place.clone(), problem: problem.into() })
    }

    pub(super) fn mismatch<T>(&self, key: &str, expected: &str, found: &Json) -> Result<T, TraceError> {
        self.error(format!("`{key}` must be {expected}, but is {}", json::kind(found)))
    }

    /// Removes a member. Null counts as absent.
    pub(super) fn take(&mut self, key: &str) -> Option<Json> {
        self.members.remove(key).filter(|value| !value.is_null())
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

    pub(super) fn child(&self, value: Json, path: &str) -> Result<Object, TraceError> {
        Object::new(value, self.place_of(path))
    }

    pub(super) fn place_of(&self, path: &str) -> String {
        if self.place == TOP { path.to_owned() } else { format!("{}.{path}", self.place) }
    }

    /// Removes a member that must be an object.
    pub(super) fn object(&mut self, key: &str) -> Result<Option<Object>, TraceError> {
        self.take(key).map(|value| self.child(value, key)).transpose()
    }

    /// Removes a member that must be a list of objects.
    pub(super) fn children(&mut self, key: &str) -> Result<Vec<Object>, TraceError> {
        Object::each(self.list(key)?, &self.place_of(key))
    }

    /// A member, or null.
    pub(super) fn get(&self, key: &str) -> &Json {
        self.members.get(key).unwrap_or(&Json::Null)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    /// A member that names a type or a state. Empty if it is not a string.
    pub(super) fn word(&self, key: &str) -> &str {
        self.get(key).as_str().unwrap_or_default()
    }

    /// Removes the first that is present of a member's spellings.
    pub(super) fn take_any(&mut self, keys: &[&str]) -> Option<Json> {
        keys.iter().find_map(|key| self.take(key))
    }

    /// Removes an id or a name. An empty one counts as absent.
    pub(super) fn name(&mut self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| name(&self.take(key)?))
    }
}

pub(super) fn name(value: &Json) -> Option<String> {
    (!value.is_null() && value != "").then(|| scalar_text(value).into_owned())
}

/// Refuses the keys that are left of a native line, other than `meta`, which is the writer's to use.
pub(super) fn finish(line: Object<impl Members>, known: &[&str]) -> Result<(), TraceError> {
    let Some(key) = line.members.names().find(|key| *key != "meta") else { return Ok(()) };
    let help =
        suggest(key, known.iter().chain(&["id", "time", "from", "evidence", "past", "approved", "meta"]));
    line.error(format!("`{}` is not a key that belongs here; {help}", printable(key)))
}
