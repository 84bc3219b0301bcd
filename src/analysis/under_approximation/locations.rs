//! The locations in a tool's result where an example can put text, and how each policy labels text there.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::analysis::vocabulary::NamedTool;
use crate::tools::selector::Selector;
use crate::tools::value::Type;
use crate::tools::{ResultField, Tool, records, result};

const PROBE: &str = "probe";

/// Keys that the vocabulary takes for a person, for a record's author and for free text.
const PARTY: &str = "recipient";
const AUTHOR: &str = "author";
const NOTE: &str = "note";

pub(super) struct Location {
    /// `None` for the whole of a plain text.
    pub selector: Option<Selector>,
    /// The member beside it that says when it was verified.
    verified: Option<String>,
    /// By side.
    pub readings: Vec<Reading>,
}

#[derive(Default)]
pub(super) struct Reading {
    pub labels: BTreeSet<String>,
    /// The named fields that it is part of.
    pub names: Vec<(String, Type)>,
    pub vouches: bool,
    /// It vouches only for the value that it is.
    pub is_typed: bool,
    pub half_life: Option<u64>,
    pub is_secret_value: bool,
    pub decides_ok: bool,
    /// It is a field of a record, and no free text.
    pub is_field: bool,
    pub is_author: bool,
}

/// The last is for anyone's text. With `for_records`, a tool that has records gets a location for each kind of their parts.
pub(super) fn locations(tool: &NamedTool<'_>, for_records: bool) -> Vec<Location> {
    let specs = || tool.specs.iter().flatten();
    let fields =
        specs().flat_map(|spec| &spec.result).map(|own| (own.selector.clone(), own.verified.clone()));
    let ok_fields = specs().filter_map(|spec| Some((spec.ok.as_ref()?.field.clone()?, None)));
    let mut places: Vec<(Selector, Option<String>)> = Vec::new();
    let mut named = Vec::from_iter(fields.chain(ok_fields).filter(|(own, _)| own.depth() > 0));
    let layouts = Vec::from_iter(specs().filter_map(|spec| spec.records.as_ref()).filter(|_| for_records));
    for layout in &layouts {
        for key in [PARTY, layout.author.first().map_or(AUTHOR, String::as_str)] {
            named.push((
                named.first().map_or_else(|| Selector::member(key), |(first, _)| first.beside(key)),
                None,
            ));
        }
    }
    for (selector, verified) in named {
        if places.iter().all(|(known, _)| format!("{known:?}") != format!("{selector:?}")) {
            places.push((selector, verified));
        }
    }
    let note = layouts.iter().find_map(|layout| layout.text.first()).map_or(NOTE, String::as_str);
    let note = places.first().map(|(first, _)| first.beside(note));
    let places =
        places.into_iter().map(|(selector, verified)| (Some(selector), verified)).chain([(note, None)]);
    let location = |(selector, verified)| {
        let mut location = Location { selector, verified, readings: Vec::new() };
        let mut json = Json::Null;
        location.insert(&mut json, json!(PROBE), Some(Timestamp::UNIX_EPOCH));
        let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
        location.readings =
            tool.specs.iter().map(|spec| location.read(spec.map(AsRef::as_ref), &text)).collect();
        location
    };
    places.map(location).collect()
}

impl Location {
    /// `time` is that of the result.
    pub(super) fn insert(&self, result: &mut Json, value: Json, time: Option<Timestamp>) {
        let Some(selector) = &self.selector else { return *result = value };
        selector.insert(result, value);
        if let Some((name, time)) = self.verified.as_ref().zip(time) {
            selector.beside(name).insert(result, json!(time.to_string()));
        }
    }

    fn read(&self, tool: Option<&Tool>, text: &str) -> Reading {
        let (read, trusted) = result::read(tool, text, false, Some(Timestamp::UNIX_EPOCH));
        let voucher = trusted.iter().find(|part| part.text.contains(PROBE));
        let name = |field: &ResultField| {
            let (name, values) = read.fields.iter().find(|(name, _)| Some(name) == field.name.as_ref())?;
            let is_here = values.items.iter().any(|value| value.as_str().contains(PROBE));
            is_here.then(|| (name.clone(), field.kind.unwrap_or(Type::Any)))
        };
        let ok_field = tool.and_then(|tool| tool.ok.as_ref()?.field.as_ref());
        let records = records::read(tool, text);
        Reading {
            is_field: records
                .iter()
                .flat_map(|own| &own.parts)
                .any(|part| part.text == PROBE && !part.is_prose),
            is_author: records.iter().any(|own| own.author.as_deref() == Some(PROBE)),
            names: tool.iter().flat_map(|tool| &tool.result).filter_map(name).collect(),
            vouches: voucher.is_some(),
            is_typed: voucher.is_some_and(|part| part.kind.is_some()),
            half_life: voucher.and_then(|part| Some(part.decay?.half_life)),
            is_secret_value: read.secrets.iter().any(|secret| secret == PROBE),
            decides_ok: ok_field.zip(self.selector.as_ref()).is_some_and(|(ok, own)| ok.could_overlap(own)),
            labels: read.labels,
        }
    }
}
