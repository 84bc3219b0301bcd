//! Masking: parts of a result are kept from the model, each with a handle in its place.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value as Json;

use super::result::{self, LabelledResult, TrustedPart};
use super::selector::{self, Place};
use super::{SECRET, Tool};

impl LabelledResult {
    /// A hidden part has the labels that it is given, and none from its tool's spec.
    pub(crate) fn part(text: &str, labels: &[String]) -> Self {
        let is_secret = labels.iter().any(|label| label == SECRET);
        Self { secrets: Vec::from_iter(is_secret.then(|| text.to_owned())), ..Self::default() }
    }
}

impl Tool {
    /// Whether the spec puts the label on the result as a whole.
    pub(crate) fn gives_whole(&self, label: &str) -> bool {
        self.result
            .iter()
            .any(|field| field.selector.depth() == 0 && field.labels.iter().any(|(own, _)| own == label))
    }
}

/// Reads a result that has `parts`, each a handle and its value, taken out. Its labels and vouching are those
/// of what is left, but rules still read its fields as the tool gave them.
pub(crate) fn read(
    tool: Option<&Tool>,
    text: &str,
    parts: &[(&str, &str)],
    failed: bool,
    time: Option<Timestamp>,
) -> (LabelledResult, Vec<TrustedPart>) {
    if parts.is_empty() {
        return result::read(tool, text, failed, time);
    }
    let (mut left, mut whole) = (text.to_owned(), text.to_owned());
    let is_json = crate::input::json::parse(text).is_ok();
    for (handle, value) in parts {
        if is_json {
            let member = Json::from(*handle).to_string();
            left = left.replace(&member, "null");
            whole = whole.replace(&member, &Json::from(*value).to_string());
        }
        whole = whole.replace(handle, value);
    }
    let (LabelledResult { fields, ok, .. }, _) = result::read(tool, &whole, failed, time);
    let (left, trusted) = result::read(tool, &left, failed, time);
    (LabelledResult { fields, ok, ..left }, trusted)
}

/// The result as JSON, with a handle from `hide` for each value that its spec gives one of `labels`.
/// `None` if it has no such fields.
pub(crate) fn fields<E>(
    tool: &Tool,
    text: &str,
    labels: &BTreeSet<String>,
    hide: &mut impl FnMut(&str, Vec<String>) -> Result<String, E>,
) -> Result<Option<String>, E> {
    let has_fields = tool.result.iter().any(|field| field.selector.depth() > 0) && tool.signers.is_empty();
    let Some(structure) = has_fields.then(|| result::structure(text)).flatten() else { return Ok(None) };
    let mut found = Vec::new();
    selector::each_part(&structure, &mut Vec::new(), &mut |path, value| {
        let mut alone = LabelledResult::default();
        alone.add_part(tool, path, value, false);
        if !matches!(path.last(), Some(Place::Key(_))) && !alone.labels.is_disjoint(labels) {
            found.push((path.to_vec(), value.to_owned(), alone.labels));
        }
    });
    let (mut masked, is_changed) = (structure.clone(), !found.is_empty());
    for (path, value, labels) in found {
        let place = path.iter().try_fold(&mut masked, |json, place| match place {
            Place::Index(index) => json.get_mut(index),
            Place::Member(name) | Place::Key(name) => json.get_mut(name),
        });
        if let Some(place) = place {
            *place = hide(&value, labels.into_iter().collect())?.into();
        }
    }
    Ok(is_changed.then(|| masked.to_string()))
}

/// Where the expressions find values, in order and apart.
pub(crate) fn value_spans<'r>(
    expressions: impl IntoIterator<Item = &'r Regex>,
    text: &str,
) -> Vec<Range<usize>> {
    let found = expressions.into_iter().flat_map(|expression| expression.captures_iter(text));
    merged(found.filter_map(|found| value_span(text, &found)).collect())
}

/// In order, with those that touch made one.
pub(crate) fn merged(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

/// The whole of a value that an expression has found. An expression need only recognise a credential, so
/// it may stop short of its end: the span runs on to the end of the word, or of a PEM block.
fn value_span(text: &str, found: &regex::Captures<'_>) -> Option<Range<usize>> {
    let all = found.get(0)?;
    if all.as_str().starts_with("-----BEGIN") {
        let rest = &text[all.end()..];
        let end =
            rest.find("-----END").and_then(|start| Some(start + 8 + rest[start + 8..].find("-----")? + 5));
        return Some(all.start()..end.map_or(text.len(), |end| all.end() + end));
    }
    let value = found.name("value").unwrap_or(all);
    let ends_word = |c: char| c.is_whitespace() || "\"'`\\,;<>(){}[]".contains(c);
    let rest = if value.end() < all.end() { Some(0) } else { text[value.end()..].find(ends_word) };
    Some(value.start()..rest.map_or(text.len(), |rest| value.end() + rest)).filter(|span| !span.is_empty())
}
