//! Undoes the escapes and terminal colours that a program wrapped a text in, so that searches see the text as its
//! reader does.
//!
//! A result often holds a text as a JSON, YAML or Python string, in which a line ends with `\n`. Nothing says
//! whether a given backslash is an escape, so a search tries each reading.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// A string in JSON is often itself JSON.
const MOST_LAYERS: usize = 2;
const ENTITIES: [(&str, char); 5] = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];

/// The text, and then what is left each time that its escapes and terminal colours are taken out. All are
/// [`composed`].
pub(crate) fn readings(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut readings = Vec::new();
    for _ in 0..MOST_LAYERS {
        let outer = readings.last().map_or(text, String::as_str);
        let inner = match unescaped(outer) {
            inner if inner.contains('\x1b') => anstream::adapter::strip_str(&inner).to_string(),
            Cow::Owned(inner) => inner,
            Cow::Borrowed(_) => break,
        };
        readings.push(composed(&inner).into_owned());
    }
    std::iter::once(composed(text)).chain(readings.into_iter().map(Cow::Owned))
}

/// In Unicode's form NFC, so that `é` is the same whether it was written as one character or as two.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    match text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        true => Cow::Borrowed(text),
        false => Cow::Owned(text.nfc().collect()),
    }
}

/// With one layer undone of the escapes of JSON, YAML, Python and HTML. One that is not known stays.
pub(crate) fn unescaped(text: &str) -> Cow<'_, str> {
    let may_escape = |byte: u8| matches!(byte, b'\\' | b'&' | b'\'');
    // With no early exit, this compiles to vector instructions.
    if !text.bytes().fold(false, |found, byte| found | may_escape(byte)) {
        return Cow::Borrowed(text);
    }
    let (mut plain, mut copied) = (String::new(), 0);
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| may_escape(*byte)) {
        let rest = &text[at + 1..];
        let escape = match byte {
            _ if at < copied => None,
            // YAML folds a long quoted line, and goes on after the next one's indent.
            b'\\' if rest.starts_with(['\n', '\r']) => Some((None, rest.trim_start())),
            b'\\' => after_backslash(rest).map(|(character, rest)| (Some(character), rest)),
            b'&' => after_ampersand(rest).map(|(character, rest)| (Some(character), rest)),
            // YAML doubles an apostrophe.
            _ => (rest.strip_prefix('\''))
                .filter(|rest| {
                    text[..at].ends_with(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric)
                })
                .map(|rest| (Some('\''), rest)),
        };
        if let Some((character, rest)) = escape {
            plain.push_str(&text[copied..at]);
            plain.extend(character);
            copied = text.len() - rest.len();
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(plain + &text[copied..]) }
}

/// The character that an escape stands for, and the text after it.
fn after_backslash(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = (text.chars().next()?, text.get(1..)?);
    let coded = |digits| hex(rest, digits).and_then(|(code, rest)| Some((char::from_u32(code)?, rest)));
    let character = match letter {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0c',
        'v' => '\x0b',
        'e' if rest.starts_with('[') => '\x1b',
        '0' => return Some(('\x1b', rest.strip_prefix("33")?)),
        '\\' | '/' | '"' | '\'' | ' ' => letter,
        'x' => return coded(2),
        'U' => return coded(8),
        'u' if let Some(rest) = rest.strip_prefix('{') => return numbered(rest, 16, '}'),
        'u' => return coded(4).or_else(|| surrogate_pair(rest)),
        _ => return None,
    };
    Some((character, rest))
}

fn after_ampersand(text: &str) -> Option<(char, &str)> {
    let Some(number) = text.strip_prefix('#') else {
        let named = |(name, character)| Some((character, text.strip_prefix(name)?.strip_prefix(';')?));
        return ENTITIES.into_iter().find_map(named);
    };
    number.strip_prefix(['x', 'X']).map_or_else(|| numbered(number, 10, ';'), |hex| numbered(hex, 16, ';'))
}

fn surrogate_pair(text: &str) -> Option<(char, &str)> {
    let (high, rest) = hex(text, 4)?;
    let (low, rest) = hex(rest.strip_prefix("\\u")?, 4)?;
    Some((char::decode_utf16([u16::try_from(high).ok()?, u16::try_from(low).ok()?]).next()?.ok()?, rest))
}

fn hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (number, rest) = text.split_at_checked(digits)?;
    Some((number.chars().try_fold(0, |sum, digit| Some(sum << 4 | digit.to_digit(16)?))?, rest))
}

/// A character by its number, which `end` closes.
fn numbered(text: &str, radix: u32, end: char) -> Option<(char, &str)> {
    let (number, rest) = text.split_at(text.find(|digit: char| !digit.is_digit(radix))?);
    Some((char::from_u32(u32::from_str_radix(number, radix).ok()?)?, rest.strip_prefix(end)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_reading_is_the_plain_text() {
        for (written, plain) in [
            (r#"a\nb \"c\" https:\/\/d.test\/?e=1\u0026f"#, "a\nb \"c\" https://d.test/?e=1&f"),
            (r"Zo\xeb\'s \U0001F600 \ud83d\ude00 \u{e9} e\u0301", "Zoë's 😀 😀 é é"),
            ("a long\\\n    \\ line, o''clock, ''", "a long line, o'clock, ''"),
            (r"twice\\nover", "twice\nover"),
            ("\x1b[01;31m\x1b[KKEY\x1b[m=\\u001b[1m1", "KEY=1"),
            ("a&amp;b &#65;&#x42; R&D;", "a&b AB R&D;"),
            (r"\q \ud83d \xé \é \", r"\q \ud83d \xé \é \"),
        ] {
            assert_eq!(readings(written).last().unwrap(), plain);
        }
    }
}
