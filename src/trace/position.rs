//! Finds the line and the column of a place, such as `line 3` or `messages[3].tool_calls[0]`, in a file's text.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::records::Cursor;

/// The line and the column of each of `places`. A path is followed as far as the text has it.
pub(super) fn find<'a>(text: &str, places: impl Iterator<Item = &'a Arc<str>>) -> Vec<(usize, usize)> {
    let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let mut finder = Finder { text, starts, members: HashMap::new() };
    let mut found = Vec::new();
    let mut offsets = Vec::new();
    for place in places {
        let (line, column, path) = split(place);
        // What follows another record on a line is placed at its start.
        offsets.extend((column == 1).then(|| (finder.offset(line, path), found.len())));
        found.push((line, column));
    }
    offsets.sort_unstable();
    let mut cursor = Cursor::new(text);
    offsets.into_iter().for_each(|(offset, index)| found[index] = cursor.move_to(offset));
    found
}

/// The line and the column of a place's record, and the path within it.
fn split(place: &str) -> (usize, usize, &str) {
    fn number<'a>(text: &'a str, label: &str) -> (usize, &'a str) {
        let Some(rest) = text.strip_prefix(label) else { return (1, text) };
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        (digits.parse().unwrap_or(1), rest)
    }
    let (line, rest) = number(place, "line ");
    let (column, path) = number(rest, ", column ");
    (line, column, path)
}

struct Finder<'a> {
    text: &'a str,
    /// The offset of each line.
    starts: Vec<usize>,
    /// For the offset of a list or an object, that of each of its members.
    members: HashMap<usize, HashMap<String, usize>>,
}

impl Finder<'_> {
    fn offset(&mut self, line: usize, path: &str) -> usize {
        let text = self.text;
        let start = self.starts.get(line.saturating_sub(1)).copied().unwrap_or_default();
        let mut at = text.len() - text[start..].trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).len();
        // A file that is one list has a name for it, which is no key.
        let unnamed = usize::from(text[at..].starts_with('[') && path.starts_with(char::is_alphabetic));
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()).skip(unnamed) {
            match self.members.entry(at).or_insert_with(|| members(text, at)).get(step) {
                Some(inner) => at = *inner,
                None => break,
            }
        }
        at
    }
}

fn members(text: &str, at: usize) -> HashMap<String, usize> {
    let mut parser = serde_json::Deserializer::from_str(&text[at..]);
    let members = if text[at..].starts_with('[') {
        let items = Vec::<&RawValue>::deserialize(&mut parser).unwrap_or_default();
        items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
    } else {
        HashMap::<String, &RawValue>::deserialize(&mut parser).unwrap_or_default()
    };
    members
        .into_iter()
        .map(|(key, value)| (key, value.get().as_ptr().addr() - text.as_ptr().addr()))
        .collect()
}
