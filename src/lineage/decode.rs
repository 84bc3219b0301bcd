//! Undoes common encodings, such as Base64, so that an encoded copy of a secret is still found.
//!
//! All of the text is decoded, with no limit on the number of pieces, so decoys hide nothing. No
//! piece is expected to start or end cleanly: every alignment is tried, and what is readable is kept.

use crate::input::escapes::unescaped;

/// Encodings may be stacked this deep.
const MOST_LAYERS: usize = 3;

/// Shorter stretches of readable text turn up by chance.
const LEAST_READABLE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Percent,
    Escapes,
    Base64,
    Hex,
    Base32,
    Reversed,
    Rot13,
    Spaced,
}

use Encoding::*;

pub(super) struct View {
    pub text: String,
    /// What was undone to get it, outermost first.
    pub layers: Vec<Encoding>,
}

/// The text itself, and then its decodings, the simplest first.
pub(super) fn views(text: String) -> Vec<View> {
    let mut views = vec![View { text, layers: Vec::new() }];
    let mut next = 0;
    while let Some(View { text, layers }) = views.get(next) {
        next += 1;
        if layers.len() == MOST_LAYERS || matches!(layers.last(), Some(Rot13 | Spaced)) {
            continue;
        }
        let decoded = [Percent, Escapes, Base64, Hex, Base32, Reversed, Rot13, Spaced]
            .into_iter()
            .filter(|encoding| *encoding != Reversed || !layers.contains(&Reversed))
            .map(|encoding| View { text: encoding.undo(text), layers: [layers, &[encoding][..]].concat() })
            .filter(|view| view.text.len() >= LEAST_READABLE && view.text != *text);
        views.extend(decoded.collect::<Vec<_>>());
    }
    views
}

/// The text itself, and then each text that it may stand for.
pub(crate) fn decodings(text: String) -> impl Iterator<Item = String> {
    views(text).into_iter().map(|view| view.text)
}

impl Encoding {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Percent => "percent-encoded",
            Escapes => "written as escapes",
            Base64 => "in base64",
            Hex => "in hex",
            Base32 => "in base32",
            Reversed => "reversed",
            Rot13 => "in ROT13",
            Spaced => "spaced out",
        }
    }

    fn undo(self, text: &str) -> String {
        match self {
            Percent => percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned(),
            Escapes => unescaped(text).into_owned(),
            Base64 => unpack(text, 6, "", |digit| match digit {
                'A'..='Z' => Some(u32::from(digit) - u32::from('A')),
                'a'..='z' => Some(u32::from(digit) - u32::from('a') + 26),
                '+' | '-' => Some(62),
                '/' | '_' => Some(63),
                _ => digit.to_digit(10).map(|value| value + 52),
            }),
            Hex => unpack(&text.replace("0x", ""), 4, ":,.-", |digit| digit.to_digit(16)),
            Base32 => unpack(text, 5, ".", |digit| match digit.to_digit(36)? {
                letter @ 10.. => Some(letter - 10),
                figure @ 2..=7 => Some(figure + 24),
                _ => None,
            }),
            Reversed => text.chars().rev().collect(),
            Rot13 => text.chars().map(rot13).collect(),
            Spaced => text.chars().filter(char::is_ascii_graphic).collect(),
        }
    }
}

fn rot13(character: char) -> char {
    match character.to_ascii_lowercase() {
        'a'..='m' => char::from(character as u8 + 13),
        'n'..='z' => char::from(character as u8 - 13),
        _ => character,
    }
}

/// Reads each run of digits of `bits` bits as bytes. White space and `separators` do not end a run.
fn unpack(text: &str, bits: usize, separators: &str, value: impl Fn(char) -> Option<u32>) -> String {
    let digits: Vec<Option<u32>> = text
        .chars()
        .filter(|character| !character.is_whitespace() && !separators.contains(*character))
        .map(value)
        .collect();
    let alignments = (1..=8).find(|count| (count * bits).is_multiple_of(8)).unwrap_or(8);
    let mut readable = String::new();
    for run in digits.split(Option::is_none).filter(|run| run.len() * bits >= LEAST_READABLE * 8) {
        for skipped in 0..alignments {
            let (mut buffer, mut filled, mut bytes) = (0_u32, 0, Vec::new());
            for digit in run[skipped..].iter().flatten() {
                (buffer, filled) = (buffer << bits | digit, filled + bits);
                if filled >= 8 {
                    filled -= 8;
                    bytes.push((buffer >> filled) as u8);
                }
            }
            let stretches = bytes.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
            for stretch in stretches.filter(|stretch| stretch.len() >= LEAST_READABLE) {
                readable.extend(stretch.iter().copied().map(char::from).chain(['\0']));
            }
        }
    }
    readable
}
