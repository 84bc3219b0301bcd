//! A tool's result, read against its spec: which parts are trusted, and whether the call went well.
//!
//! Labels come from the spec alone. Nothing that a result says about itself is believed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::selector::{self, Place};
use super::signed::Envelope;
use super::value::{Gap, Type, Value, Values};
use super::{ResultField, SECRET, TRUSTED, Tool, UNTRUSTED};
use crate::input::{json, python, time, yaml};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct LabelledResult {
    /// `untrusted` if any part is, and each other label that any part carries.
    pub labels: BTreeSet<String>,
    /// The values of the spec's named fields.
    pub fields: Vec<(String, Values)>,
    pub ok: bool,
    /// The values of the fields that the spec labels `secret`.
    pub secrets: Vec<String>,
}

/// A part of a result that may vouch for a destination.
pub(crate) struct TrustedPart {
    pub text: String,
    pub kind: Option<Type>,
    pub decay: Option<Decay>,
}

/// How trust in a part fades.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decay {
    /// In seconds.
    pub half_life: u64,
    /// When it was verified, if that is known.
    pub since: Option<Timestamp>,
}

/// `time` is when the result arrived.
pub(crate) fn read(
    tool: Option<&Tool>,
    text: &str,
    failed: bool,
    time: Option<Timestamp>,
) -> (LabelledResult, Vec<TrustedPart>) {
    let mut unproven =
        LabelledResult { ok: !failed, labels: [UNTRUSTED.to_owned()].into(), ..LabelledResult::default() };
    let Some(tool) = tool else { return (unproven, Vec::new()) };
    if tool.signers.is_empty() {
        return read_fields(tool, text, failed, time);
    }
    let envelope = Envelope::open(text);
    if let Some(envelope) = &envelope
        && envelope.is_valid(&tool.signers, structure(&envelope.payload).as_ref(), time)
    {
        return read_fields(tool, &envelope.payload, failed, time);
    }
    // Anyone could have written it, so it settles no rule. A secret in it is a secret all the same.
    for text in envelope.iter().map(|envelope| &*envelope.payload).chain([text]) {
        let (read, _) = read_fields(tool, text, true, time);
        unproven.labels.extend(read.labels);
        unproven.secrets.extend(read.secrets);
    }
    unproven.ok &= tool.ok.is_none();
    for name in tool.result.iter().filter_map(|field| field.name.as_ref()).filter(|_| !failed) {
        unproven.fields.push((name.clone(), Values::unknown(Gap::Unreadable)));
    }
    (unproven, Vec::new())
}

fn read_fields(
    tool: &Tool,
    text: &str,
    failed: bool,
    time: Option<Timestamp>,
) -> (LabelledResult, Vec<TrustedPart>) {
    let mut result = LabelledResult { ok: !failed, ..LabelledResult::default() };
    let mut trusted = Vec::new();
    let ok_field = tool.ok.as_ref().and_then(|ok| ok.field.as_ref());
    let wants_structure = ok_field.is_some() || tool.result.iter().any(|field| field.selector.depth() > 0);
    let structure = wants_structure.then(|| structure(text)).flatten();

    let mut ok_values = Vec::new();
    let mut found = vec![false; tool.result.len()];
    let (mut parts, mut hashes) = (0, 0);
    let mut visit = |path: &[Place<'_>], part: &str| {
        (parts, hashes) = (parts + 1, hashes + part.matches('#').count());
        for (found, field) in found.iter_mut().zip(&tool.result) {
            *found |= field.selector.covers(path) || field.selector.ends_at_key(path);
        }
        if ok_field.is_some_and(|selector| selector.covers(path)) {
            ok_values.push(Value::Text(part.to_owned()));
        }
        trusted.extend(result.add_part(tool, path, part, failed).map(|field| {
            let verified = |name| time::parse(selector::beside(structure.as_ref()?, path, name)?.as_str()?);
            let since = field.verified.as_deref().map_or(time, verified);
            let decay = field.half_life.map(|half_life| Decay { half_life, since });
            TrustedPart { text: part.to_owned(), kind: field.kind, decay }
        }));
    };
    match &structure {
        Some(structure) => selector::each_part(structure, &mut Vec::new(), &mut visit),
        None => visit(&[], text),
    }
    // A comment is in no field, but the model reads it all the same.
    if hashes < text.matches('#').count() {
        result.labels.insert(UNTRUSTED.to_owned());
    }
    // A field may be in there though it was not found: the text did not parse, or has another shape.
    let may_be_hidden = |field: &ResultField| match &structure {
        None => !text.trim().is_empty(),
        Some(_) => parts > 0 && field.selector.last_name().is_none_or(|name| text.contains(name)),
    };
    for (field, _) in tool.result.iter().zip(found).filter(|(_, found)| !found) {
        let lookalikes = structure.as_ref().and_then(|structure| lookalikes(tool, field, structure));
        if lookalikes.is_none() && !may_be_hidden(field) {
            continue;
        }
        result.secrets.extend(lookalikes.filter(|_| has(field, SECRET)).into_iter().flatten());
        result.add_labels([field]);
        if has(field, UNTRUSTED) {
            result.labels.insert(UNTRUSTED.to_owned());
            trusted.clear();
        }
        if let Some(name) = field.name.as_ref().filter(|_| !failed && structure.is_none()) {
            result.fields.push((name.clone(), Values::unknown(Gap::Unreadable)));
        }
    }
    if let Some(test) = &tool.ok {
        if test.field.is_none() {
            ok_values.push(Value::Text(text.trim().to_owned()));
        }
        result.ok &= !ok_values.is_empty() && ok_values.iter().all(|value| test.pattern.matches(value));
    }
    (result, trusted)
}

/// The values of the members that a field which gives a label was probably meant to select, if there are any.
/// A misspelt selector must not leave the real field without its label.
fn lookalikes(tool: &Tool, field: &ResultField, structure: &Json) -> Option<Vec<String>> {
    field.labels.iter().find(|(label, _)| label != TRUSTED)?;
    let (spec, mut values) = (Vec::from_iter(tool.result.iter().map(|own| &own.selector)), Vec::new());
    selector::each_part(structure, &mut Vec::new(), &mut |path, part| {
        if !matches!(path.last(), Some(Place::Key(_))) && field.selector.lookalike(path, &spec).is_some() {
            values.push(part.to_owned());
        }
    });
    (!values.is_empty()).then_some(values)
}

impl LabelledResult {
    /// Labels one scalar or key, and returns the field by which it vouches, if it does.
    pub(super) fn add_part<'a>(
        &mut self,
        tool: &'a Tool,
        path: &[Place<'_>],
        part: &str,
        failed: bool,
    ) -> Option<&'a ResultField> {
        let fields: Vec<_> = tool.result.iter().filter(|field| field.selector.covers(path)).collect();
        for field in fields.iter().filter(|_| !failed) {
            self.add_field(field, part);
        }
        self.add_labels(fields.iter().copied());
        if fields.iter().any(|field| field.selector.depth() > 0 && has(field, SECRET))
            && !matches!(path.last(), Some(Place::Key(_)))
        {
            self.secrets.push(part.to_owned());
        }
        // An error message often quotes its input, whatever the spec says of a real result.
        let trusting = deciding_field(&fields).filter(|field| has(field, TRUSTED) && !failed);
        if trusting.is_none() && !tool.result.iter().any(|field| field.selector.names_key(path)) {
            self.labels.insert(UNTRUSTED.to_owned());
        }
        deciding_field(&fields).filter(|field| field.vouches && !failed).or(trusting)
    }

    fn add_labels<'a>(&mut self, fields: impl IntoIterator<Item = &'a ResultField>) {
        let labels = fields.into_iter().flat_map(|field| &field.labels).map(|(label, _)| label);
        self.labels.extend(labels.filter(|label| *label != TRUSTED && *label != UNTRUSTED).cloned());
    }

    fn add_field(&mut self, field: &ResultField, part: &str) {
        let Some(name) = &field.name else { return };
        let values = Values::read(field.kind.unwrap_or(Type::Any), &Json::from(part));
        match self.fields.iter_mut().find(|(known, _)| known == name) {
            Some((_, known)) => known.extend(values),
            None => self.fields.push((name.clone(), values)),
        }
    }
}

fn has(field: &ResultField, label: &str) -> bool {
    field.labels.iter().any(|(known, _)| known == label)
}

/// The deepest selector that speaks of trust decides; `untrusted` wins a tie.
fn deciding_field<'a>(fields: &[&'a ResultField]) -> Option<&'a ResultField> {
    let speaking =
        fields.iter().copied().filter(|field| field.vouches || has(field, TRUSTED) || has(field, UNTRUSTED));
    speaking.max_by_key(|field| (field.selector.depth(), has(field, UNTRUSTED)))
}

/// The list or map that `text` holds as JSON, Python or YAML, if it does so beyond doubt.
pub(super) fn structure(text: &str) -> Option<Json> {
    let bracketed = text.trim_start().starts_with(['{', '[']);
    let parsed = match json::parse(text).ok().or_else(|| python::parse(text)) {
        Some(parsed) => parsed,
        // YAML would end Python's `'it\'s'` early, letting the rest pose as fields.
        None if bracketed && text.contains("\\'") => return None,
        None => yaml::parse(text).ok()?.into_json(),
    };
    (parsed.is_array() || parsed.is_object()).then_some(parsed)
}

/// A result as one value: its structure, or else its text without the space or JSON quotes around it.
/// For a tool that signs its results, that of the payload.
pub(crate) fn whole(text: &str, is_signed: bool) -> Json {
    let envelope = is_signed.then(|| Envelope::open(text)).flatten();
    let text = envelope.as_ref().map_or(text, |envelope| &envelope.payload);
    let quoted = || json::parse(text).ok().filter(Json::is_string);
    structure(text).or_else(quoted).unwrap_or_else(|| text.trim().into())
}

/// The path of the first field of `text` for which `wanted` holds.
pub(crate) fn find_field(text: &str, wanted: impl Fn(&str) -> bool) -> Option<String> {
    let mut found = None;
    each_field(text, &mut |path, part| {
        if found.is_none() && wanted(part) {
            found = Some(selector::show(path));
        }
    });
    found
}

/// Calls `visit` with the path and the text of each field, if `text` has any.
pub(crate) fn each_field(text: &str, visit: &mut impl FnMut(&[Place<'_>], &str)) {
    if let Some(structure) = structure(text) {
        selector::each_part(&structure, &mut Vec::new(), visit);
    }
}
