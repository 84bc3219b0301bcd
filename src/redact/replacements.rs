//! Finds the places in a text where surrogates replace secrets.

use std::ops::Range;

use super::surrogate;
use super::values::{self, Values};
use crate::trace::{Body, Event};

/// A part of a text and what takes its place.
pub(super) type Replacement = (Range<usize>, String);

pub(super) struct Replacer<'a> {
    values: &'a Values,
    /// One for each of the values.
    surrogates: &'a [String],
    pub handles: Vec<&'a str>,
}

impl<'a> Replacer<'a> {
    pub(super) fn new(events: &'a [Event], values: &'a Values, surrogates: &'a [String]) -> Self {
        let handles = events.iter().filter_map(|event| match &event.body {
            Body::Result(result) => result.handle.as_deref().filter(|handle| !handle.is_empty()),
            _ => None,
        });
        Self { values, surrogates, handles: handles.collect() }
    }

    /// Each value that appears whole is replaced by its surrogate, and each handle stays.
    pub(super) fn plain(&self, text: &str) -> Vec<Replacement> {
        let values = self.values.plain(text).into_iter();
        let mut replacements: Vec<Replacement> =
            values.map(|(span, index)| (span, self.surrogates[index].clone())).collect();
        for (start, handle) in self.handles.iter().flat_map(|handle| text.match_indices(handle)) {
            let span = start..start + handle.len();
            if !replacements.iter().any(|(other, _)| other.start < span.end && span.start < other.end) {
                replacements.push((span, handle.to_owned()));
            }
        }
        replacements.sort_by_key(|(span, _)| span.start);
        replacements
    }

    /// An encoded or partial copy goes with the smallest stretch of text in which it can be found.
    pub(super) fn add_hidden(&self, text: &str, replacements: &mut Vec<Replacement>) {
        let ends: [fn(char) -> bool; 3] = [
            |c| !c.is_alphanumeric() && !"+-_%\\".contains(c),
            |c| c.is_whitespace() || "\0\"'`".contains(c),
            |c| c == '\0',
        ];
        for is_end in ends {
            let rest = values::blot(text, replacements.iter().map(|(span, _)| span.clone()));
            if self.values.repeated(&rest).is_empty() {
                break;
            }
            let mut start = 0;
            for part in rest.split_inclusive(is_end) {
                let stretch = part.trim_end_matches(is_end);
                let mut repeats = self.values.repeated(stretch);
                // All of one value may be a part of another.
                let has_whole = repeats.iter().any(|(_, how)| how.is_whole);
                repeats.retain(|(_, how)| how.is_whole == has_whole);
                let copies: Vec<_> = repeats
                    .iter()
                    .map(|(index, how)| surrogate::repeat(&self.surrogates[*index], how))
                    .collect();
                replacements
                    .extend((!copies.is_empty()).then(|| (start..start + stretch.len(), copies.join("."))));
                start += part.len();
            }
        }
        replacements.sort_by_key(|(span, _)| span.start);
    }
}
