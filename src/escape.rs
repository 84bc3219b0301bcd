//! Keeps foreign text from steering a terminal, reordering a line or hiding in one.

use std::sync::LazyLock;

use regex::Regex;

/// Control and format characters, and the separators of lines.
static UNSAFE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]").ok());

/// The text on one line, with each unsafe character spelt out, as in `\u{202e}`.
pub fn shown(text: &str) -> String {
    escaped(text, |found| found.escape_default().collect())
}

/// The same, cut to fit a table.
pub fn short(text: &str) -> String {
    const MOST_CHARACTERS: usize = 60;
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => shown(&text[..end]) + "…",
        None => shown(text),
    }
}

/// JSON on one line. It means the same, and is safe to print.
pub fn json(value: &serde_json::Value) -> String {
    escaped(&value.to_string(), |found| found.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect())
}

fn escaped(text: &str, spell: impl Fn(&str) -> String) -> String {
    let Some(pattern) = &*UNSAFE else { return spell(text) };
    pattern.replace_all(text, |found: &regex::Captures<'_>| spell(&found[0])).into_owned()
}
