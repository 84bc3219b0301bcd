//! Escaping of untrusted text, for terminals, JSON, web pages and graph files.
//!
//! Text from a trace or a workspace may hold characters that control a terminal, reorder a line or cannot be seen.
//! A person who reads it, perhaps to approve it, must see what is really there. So every output spells those
//! characters out, by the one definition here. HTML markup is escaped by the templates.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A character that has no glyph of its own, other than the plain space.
static INVISIBLE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}--[ ]]").ok());

/// Whether `character` could control a terminal, reorder a line or hide in one.
pub fn is_invisible(character: char) -> bool {
    // ASCII is decided here, so that most runs never compile the expression.
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    INVISIBLE.as_ref().is_none_or(|pattern| pattern.is_match(character.encode_utf8(&mut [0; 4])))
}

/// The text on one line, with each [invisible](is_invisible) character spelt out.
///
/// ```
/// assert_eq!(tidegate::escape::shown("é\x1b[2J\u{202e}\n"), r"é\u{1b}[2J\u{202e}\n");
/// ```
pub fn shown(text: &str) -> String {
    replace(text, is_invisible, rust_escape)
}

/// As [`shown`], cut to fit a column of a table.
pub fn short(text: &str) -> String {
    shown(&truncate(text, 60))
}

/// A name or a value to quote in a message: as [`shown`], cut to fit a line. Combining marks are spelt out too,
/// since they can make one name pass for another.
pub fn printable(text: &str) -> String {
    let is_combining = |character: char| !character.is_ascii() && character.escape_debug().len() > 1;
    replace(&truncate(text, 80), |character| is_invisible(character) || is_combining(character), rust_escape)
}

/// As [`shown`], with each byte that is not UTF-8 spelt out as well.
pub fn path(path: &Path) -> String {
    line_of_file(path.as_os_str().as_bytes()).replace('\t', "\\t")
}

/// As [`path()`], but tabs are kept, since they indent.
pub(crate) fn line_of_file(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks().map(|chunk| {
        let valid =
            replace(chunk.valid(), |character| character != '\t' && is_invisible(character), rust_escape);
        format!("{valid}{}", chunk.invalid().escape_ascii())
    });
    chunks.collect()
}

/// JSON on one line. It means the same, and is safe to print.
pub fn json(value: &serde_json::Value) -> String {
    replace(&value.to_string(), is_invisible, |character| {
        character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

/// The inside of a quoted label in Graphviz's DOT, which reads HTML entities even there.
pub fn dot(text: &str) -> String {
    shown(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// The inside of a quoted label in Mermaid. A label may hold HTML, Markdown, formulas and icons, so whatever could
/// begin one of those becomes an entity.
pub fn mermaid(text: &str) -> String {
    let characters: Vec<char> = format!(" {} ", shown(text)).chars().collect();
    let spell = |[before, character, after]: &[char; 3]| {
        let is_inside_word = *character == '_' && before.is_alphanumeric() && after.is_alphanumeric();
        if character.is_alphanumeric() || " ,-/.@()".contains(*character) || is_inside_word {
            return character.to_string();
        }
        format!("#{};", u32::from(*character))
    };
    characters.array_windows().map(spell).collect()
}

/// The runs of invisible characters in a text that a page shows on several lines. Tabs and line feeds are not such.
pub fn invisible_runs(text: &str) -> Vec<Range<usize>> {
    runs(text, |_, character| !matches!(character, '\t' | '\n') && is_invisible(character))
}

/// The runs that could make a name pass for another: all but printable ASCII, since a letter of another script can
/// look like a Latin one, and spaces at either end.
pub fn confusable_runs(name: &str) -> Vec<Range<usize>> {
    let inner = name.len() - name.trim_start_matches(' ').len()..name.trim_end_matches(' ').len();
    runs(name, |at, character| !matches!(character, ' '..='~') || !inner.contains(&at))
}

/// As [`confusable_runs`], for a file's name, which may be in any language. Only these are in a run: what is invisible,
/// spaces at either end, signs that look like ASCII's, and letters that look like Latin ones in a word that has those too.
pub fn deceptive_runs(name: &str) -> Vec<Range<usize>> {
    static MIXED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let alike = r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}\u{1d400}-\u{1d7ff}]";
        Regex::new(&format!(r"(?:[A-Za-z]{alike}|{alike}+[A-Za-z])(?:[A-Za-z]|{alike})*")).ok()
    });
    let Some(mixed) = MIXED.as_ref().filter(|_| !name.is_ascii()) else { return confusable_runs(name) };
    let mixed = Vec::from_iter(mixed.find_iter(name).map(|found| found.range()));
    let inner = name.len() - name.trim_start_matches(' ').len()..name.trim_end_matches(' ').len();
    runs(name, |at, character| {
        is_invisible(character)
            || !inner.contains(&at)
            || "\u{2024}\u{2044}\u{2215}\u{29f8}\u{ff0e}\u{ff0f}".contains(character)
            || !character.is_ascii() && mixed.iter().any(|word| word.contains(&at))
    })
}

fn runs(text: &str, is_in_run: impl Fn(usize, char) -> bool) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, character) in text.char_indices().filter(|(at, character)| is_in_run(*at, *character)) {
        let end = at + character.len_utf8();
        match runs.last_mut() {
            Some(run) if run.end == at => run.end = end,
            _ => runs.push(at..end),
        }
    }
    runs
}

fn replace(text: &str, is_unsafe: impl Fn(char) -> bool, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            escaped += &spell(character);
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn rust_escape(character: char) -> String {
    character.escape_default().collect()
}

fn truncate(text: &str, most_characters: usize) -> String {
    text.char_indices()
        .nth(most_characters)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_output_spells_out_the_same_characters() {
        let outputs: [fn(&str) -> String; 7] =
            [shown, short, printable, dot, mermaid, |text| path(text.as_ref()), |text| json(&text.into())];
        for character in "\x1b\r\n\u{85}\u{a0}\u{200b}\u{202e}\u{2028}\u{3164}\u{fe0f}\u{e0041}".chars() {
            for output in outputs {
                let escaped = output(&format!("é{character}b"));
                assert!(escaped.contains('é') && !escaped.contains(character), "{escaped:?}");
            }
        }
    }

    #[test]
    fn a_quoted_name_shows_terminal_controls_and_combining_marks() {
        assert_eq!(printable("é\x1b[2J\u{202e}\ne\u{301}"), "é\\u{1b}[2J\\u{202e}\\ne\\u{301}");
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = serde_json::json!({"a\u{202e}": "\u{e0041}\x7f \"\\"});
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json(&value)).unwrap(), value);
    }
}
