//! A span's attributes, whether they were written as typed pairs, with dotted keys, or nested.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::super::{Object, TraceError, item, object};
use crate::input::json;

/// A dotted key is split this far. What is left of it stays one key.
const MOST_SEGMENTS: usize = 16;
/// Segments that OpenInference puts between an index and a field.
const FILLERS: [&str; 3] = ["message", "message_content", "tool_call"];

#[derive(Default)]
pub(super) struct Attributes(pub Map<String, Json>);

impl Attributes {
    pub(super) fn read(record: &mut Object, keys: &[&str]) -> Result<Self, TraceError> {
        let mut all = Map::new();
        for key in keys {
            match record.take(key).map(item::decoded) {
                None => {}
                Some(Json::Object(members)) => all.extend(members),
                Some(Json::Array(pairs)) => all.extend(pairs.into_iter().filter_map(pair)),
                Some(other) => return record.mismatch(key, "an object or a list", &other),
            }
        }
        // A table's export has a column for each.
        let columns =
            record.members.iter().filter_map(|(key, value)| Some((key.strip_prefix("attributes.")?, value)));
        all.extend(columns.map(|(key, value)| (key.to_owned(), value.clone())));
        // MLflow writes each of its attributes as JSON text, even a string.
        for (_, value) in all.iter_mut().filter(|(key, _)| key.starts_with("mlflow.")) {
            if let Some(Ok(decoded)) = value.as_str().map(json::parse) {
                *value = decoded;
            }
        }
        all.retain(|_, value| !value.is_null());
        Ok(Self(all))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Json> {
        let nested = || {
            let (first, rest) = key.split_once('.')?;
            rest.split('.').try_fold(self.0.get(first)?, |value, segment| value.get(segment))
        };
        self.0.get(key).or_else(nested).filter(|value| !value.is_null())
    }

    pub(super) fn first(&self, keys: &[&str]) -> Option<&Json> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(super) fn name(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| object::name(self.get(key)?))
    }

    /// The value at `key`, or else the list that was flattened into `key.0.…`, `key.1.…`.
    pub(super) fn gathered(&self, key: &str) -> Option<Json> {
        let mut flat = Vec::new();
        for (name, value) in &self.0 {
            if let Some(path) = name.strip_prefix(key).and_then(|rest| rest.strip_prefix('.'))
                && path.starts_with(|first: char| first.is_ascii_digit())
            {
                flat.push((path.to_owned(), value.clone()));
            }
        }
        if flat.is_empty() {
            match self.get(key)? {
                nested if key.starts_with("llm.") && nested.is_array() => {
                    flatten(nested, String::new(), &mut flat)
                }
                whole => return Some(whole.clone()),
            }
        }
        Some(unflatten(flat.iter().map(|(path, value)| (segments(path), value)).collect()))
    }
}

fn pair(mut pair: Json) -> Option<(String, Json)> {
    let value = plain(pair.get_mut("value")?.take());
    Some((pair["key"].as_str()?.to_owned(), value))
}

/// Takes OTLP's `{"stringValue": …}` and its kin off a value.
pub(super) fn plain(value: Json) -> Json {
    let Json::Object(mut members) = value else { return value };
    let kind = members.keys().next().filter(|_| members.len() == 1).map(|key| key.replace("_v", "V"));
    let mut inner = || members.values_mut().next().map(Json::take).unwrap_or_default();
    let values = |mut list: Json| match list.get_mut("values").map(Json::take) {
        Some(Json::Array(values)) => values,
        _ => Vec::new(),
    };
    match kind.as_deref() {
        Some("arrayValue") => values(inner()).into_iter().map(plain).collect(),
        Some("kvlistValue") => values(inner()).into_iter().filter_map(pair).collect(),
        Some("intValue") => {
            let written = inner();
            written.as_str().and_then(|digits| digits.parse::<i64>().ok()).map_or(written, Json::from)
        }
        Some("stringValue" | "boolValue" | "doubleValue" | "bytesValue") => inner(),
        _ if members.is_empty() => Json::Null,
        _ => Json::Object(members),
    }
}

fn flatten(value: &Json, path: String, flat: &mut Vec<(String, Json)>) {
    let below = |segment: &dyn std::fmt::Display| {
        if path.is_empty() { segment.to_string() } else { format!("{path}.{segment}") }
    };
    match value {
        _ if path.ends_with("arguments") || path.ends_with(".content") => flat.push((path, value.clone())),
        Json::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| flatten(item, below(&index), flat))
        }
        Json::Object(members) => members.iter().for_each(|(key, member)| flatten(member, below(key), flat)),
        scalar => flat.push((path, scalar.clone())),
    }
}

/// The segments of a path, last first.
fn segments(path: &str) -> Vec<&str> {
    let mut segments: Vec<_> = path.splitn(MOST_SEGMENTS, '.').collect();
    let last = segments.pop();
    segments.retain(|segment| !FILLERS.contains(segment));
    last.into_iter().chain(segments.into_iter().rev()).collect()
}

fn unflatten(entries: Vec<(Vec<&str>, &Json)>) -> Json {
    let mut whole = None;
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (mut path, value) in entries {
        match path.pop() {
            Some(segment) => {
                groups.entry((segment.parse::<usize>().ok(), segment)).or_default().push((path, value))
            }
            None => whole = Some(value),
        }
    }
    match whole {
        Some(value) if groups.is_empty() => value.clone(),
        _ if groups.keys().all(|(index, _)| index.is_some()) => groups.into_values().map(unflatten).collect(),
        _ => groups.into_iter().map(|((_, key), group)| (key, unflatten(group))).collect(),
    }
}
