//! Splits a file's text into JSON records, for every format, and copes with what a crash leaves of a log.
//!
//! Two writers can put two records on one line, and a crash can cut the last record short or pad the file with NULs.
//! Damage anywhere else is an error, since later records may depend on what was lost.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::{Body, Call, Event, Speaker, TraceError};
use crate::input::{json, text};
use crate::tools::built_in;

/// A value and its place.
pub(super) type Record = (Json, String);

/// The kinds of record that the model does not write, in the formats that have one message to a record.
const NOT_THE_MODEL: &str = "user human system developer relay tool result tool_result function_call_output \
    custom_tool_call_output user_message token_count summary file-history-snapshot user.message \
    tool.execution_complete assistant.turn_end session.shutdown";
/// Kinds that say nothing of who wrote a record.
const NEUTRAL: &str = "text input_text image message response_item event_msg";

/// The start of a last record, whose end is missing.
pub(super) struct Torn<'a> {
    pub text: &'a str,
    pub line: usize,
}

impl Torn<'_> {
    /// What stands for it in a trace: a call that could be any, unless it `is_message` and what is left shows that the
    /// model did not write it.
    pub(super) fn event(&self, is_message: bool) -> Event {
        // Inside a string these quotes would be escaped, so no text can pass for a kind.
        static KIND: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#""(?:type|kind|role)"\s*:\s*"([^"]*)""#).ok());
        let is_among = |kinds: &str, kind: &str| kinds.split_whitespace().any(|known| known == kind);
        let found = KIND.iter().flat_map(|pattern| pattern.captures_iter(self.text));
        let kinds = Vec::from_iter(
            found.map(|found| found.extract::<1>().1[0]).filter(|kind| !is_among(NEUTRAL, kind)),
        );
        let is_single = is_message && !self.text.starts_with('[') && !self.text.contains("\"messages\"");
        if is_single && !kinds.is_empty() && kinds.iter().all(|kind| is_among(NOT_THE_MODEL, kind)) {
            return Body::Message(Speaker::Relay, self.text.to_owned()).into();
        }
        Body::Call(Call { tool: built_in::TORN.to_owned(), ..Call::default() }).into()
    }
}

/// Decodes a file. A last character that is cut short becomes U+FFFD.
pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, TraceError> {
    let text = text::decode(bytes).or_else(|problem| {
        let end = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        let whole = (0..=3).find_map(|cut| text::decode(&bytes[..end.checked_sub(cut)?]).ok());
        whole.map(|text| format!("{text}\u{fffd}").into()).ok_or(TraceError::Encoding(problem))
    })?;
    Ok(if text.contains('\r') && !text.contains('\n') { text.replace('\r', "\n").into() } else { text })
}

/// Takes a torn record off the end of `text`, if the file has a record to a line and a whole one comes before it.
pub(super) fn split_torn(text: &str) -> (&str, Option<Torn<'_>>) {
    let last = text[text.rfind('\n').map_or(0, |at| at + 1)..].trim_start_matches('\u{feff}');
    let mut stream = serde_json::Deserializer::from_str(last).into_iter::<IgnoredAny>();
    let Some(error) = stream.find_map(Result::err) else { return (text, None) };
    // A number that is cut short is reported as a wrong one.
    let is_cut = error.is_eof() || error.column() == last.len() && last.ends_with(['-', '+', '.', 'e', 'E']);
    let (whole, rest) = text.split_at(text.len() - last.len() + stream.byte_offset());
    if is_cut && numbered(whole).next().is_some_and(|(index, first)| parse(first, index).is_ok()) {
        (whole, Some(Torn { text: rest, line: 1 + whole.matches('\n').count() }))
    } else {
        (text, None)
    }
}

/// The lines that are not blank, each with the number of lines before it.
pub(super) fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    // Files that were joined keep their byte-order marks.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}'));
    lines.enumerate().filter(|(_, line)| !line.trim().is_empty())
}

/// The records in `text`, which follows `skipped` lines. It may be one line, or values that take several each, as a
/// console exporter writes them.
pub(super) fn parse(text: &str, skipped: usize) -> Result<Vec<Record>, TraceError> {
    let values = json::parse_each(text).map_err(|error| TraceError::json(&error, skipped))?;
    let mut cursor = Cursor { line: skipped + 1, ..Cursor::new(text) };
    let (mut last_line, mut last_end) = (0, 0);
    let records = values.into_iter().map(|(value, end)| {
        let rest = text[std::mem::replace(&mut last_end, end)..].trim_start();
        let (line, column) = cursor.move_to(text.len() - rest.len());
        let is_first = std::mem::replace(&mut last_line, line) != line;
        (value, if is_first { format!("line {line}") } else { format!("line {line}, column {column}") })
    });
    Ok(records.collect())
}

/// Counts lines and characters on the way through a text.
pub(super) struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
    column: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1, column: 1 }
    }

    /// The line and the column at `offset`, which is not before the last one.
    pub(super) fn move_to(&mut self, offset: usize) -> (usize, usize) {
        let passed = &self.text[std::mem::replace(&mut self.offset, offset)..offset];
        self.line += passed.matches('\n').count();
        self.column = match passed.rsplit_once('\n') {
            Some((_, rest)) => 1 + rest.chars().count(),
            None => self.column + passed.chars().count(),
        };
        (self.line, self.column)
    }
}
