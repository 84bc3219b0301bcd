//! Generates surrogates, the random values that replace secret ones.
//!
//! Each character is drawn from those that keep the policy's patterns matching. So all that remains of a value is its
//! length and what a pattern spells out, such as `ghp_`.

use std::collections::HashSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use fastrand::Rng;

use super::values::{Occurrence, Secret, Values};
use super::words::{self, DIGITS, LOWER, UPPER};
use crate::lineage::decode::Encoding;
use crate::lineage::matching::Repeat;
use crate::tools::exact;
use crate::tools::value::{Type, Value};

/// One for each of the values. With `keeps_form`, punctuation and the policy's words stay in all of
/// them, as they always do in a number, an address, a URL or a phrase.
pub(super) fn draw(
    values: &Values,
    policy_words: &HashSet<String>,
    keeps_form: bool,
    rng: &mut Rng,
) -> Vec<String> {
    let mut surrogates: Vec<String> = Vec::new();
    for Secret { text, .. } in &values.list {
        let keeps_form = keeps_form
            || text.contains(' ')
            || exact::decimal(text).is_some()
            || matches!(Value::parse(Type::Any, text), Value::Email(_) | Value::Url(_));
        // A byte for a byte, so that places in a match stay the same.
        let mut bytes: Vec<u8> = text.bytes().map(|byte| if byte.is_ascii() { byte } else { b'x' }).collect();
        let mut alphabets = vec![if keeps_form { "" } else { ALPHANUMERIC }; bytes.len()];
        for span in words::spans(text).filter(|_| keeps_form) {
            let word = text[span.clone()].to_lowercase();
            if word.chars().all(|c| c.is_ascii_digit()) {
                alphabets[span].fill(&DIGITS[1..]);
            } else if word.len() < 3
                || word.len() == text.len()
                || !word.is_ascii()
                || !policy_words.contains(&word)
            {
                alphabets[span].fill(LOWER);
            }
        }
        // A value inside this one already has its surrogate.
        for (shorter, surrogate) in values.list.iter().zip(&surrogates) {
            for (start, _) in text.match_indices(&shorter.text) {
                bytes[start..start + surrogate.len()].copy_from_slice(surrogate.as_bytes());
                alphabets[start..start + surrogate.len()].fill("");
            }
        }
        let holders = values.list.iter().filter(|other| other.text.contains(text));
        let occurrences: Vec<_> = holders.flat_map(|holder| &holder.occurrences).collect();
        let expected: Vec<_> =
            occurrences.iter().map(|occurrence| places(occurrence, &occurrence.text)).collect();
        let fits = |bytes: &[u8]| {
            let candidate = String::from_utf8_lossy(bytes);
            let found = occurrences
                .iter()
                .map(|occurrence| places(occurrence, &occurrence.text.replace(text, &candidate)));
            found.eq(expected.iter().cloned())
        };
        // The second pass moves what only had to stay while its neighbours did, such as the one digit.
        for _ in 0..2 {
            redraw(&mut bytes, 0..text.len(), &alphabets, &fits, rng);
        }
        surrogates.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    surrogates
}

const ALPHANUMERIC: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Where the match and its value are.
fn places(occurrence: &Occurrence, text: &str) -> Option<(Range<usize>, Option<Range<usize>>)> {
    let groups = occurrence.regex.captures(text)?;
    Some((groups.get_match().range(), groups.name("value").map(|value| value.range())))
}

/// Draws all of `span` at once if that fits, and else each half of it.
fn redraw(
    bytes: &mut [u8],
    span: Range<usize>,
    alphabets: &[&str],
    fits: &impl Fn(&[u8]) -> bool,
    rng: &mut Rng,
) {
    let before = bytes[span.clone()].to_vec();
    if span.len() == 1 {
        let mut choices = alphabets[span.start].as_bytes().to_vec();
        rng.shuffle(&mut choices);
        for choice in choices.into_iter().chain(before) {
            bytes[span.start] = choice;
            if fits(bytes) {
                break;
            }
        }
        return;
    }
    for at in span.clone().filter(|at| !alphabets[*at].is_empty()) {
        bytes[at] = words::pick(rng, alphabets[at]) as u8;
    }
    if !fits(bytes) {
        bytes[span.clone()].copy_from_slice(&before);
        let middle = span.start + span.len() / 2;
        redraw(bytes, span.start..middle, alphabets, fits, rng);
        redraw(bytes, middle..span.end, alphabets, fits, rng);
    }
}

/// The surrogate, repeated as its value was: whole or by half, and in the same encodings.
pub(super) fn repeat(surrogate: &str, how: &Repeat) -> String {
    let length = if how.is_whole { surrogate.len() } else { surrogate.len().div_ceil(2).max(8) };
    let piece = surrogate.get(surrogate.len().saturating_sub(length)..).unwrap_or(surrogate);
    how.layers.iter().rev().fold(piece.to_owned(), |text, encoding| encode(&text, *encoding))
}

fn encode(text: &str, encoding: Encoding) -> String {
    let in_hex = |prefix: &str| text.bytes().map(|byte| format!("{prefix}{byte:02x}")).collect();
    match encoding {
        Encoding::Percent => in_hex("%"),
        Encoding::Escapes => in_hex("\\u00"),
        Encoding::Hex => in_hex(""),
        Encoding::Base64 => STANDARD_NO_PAD.encode(text),
        Encoding::Base32 => data_encoding::BASE32_NOPAD.encode(text.as_bytes()),
        Encoding::Reversed => text.chars().rev().collect(),
        Encoding::Spaced => text.chars().flat_map(|c| [c, ' ']).collect(),
        Encoding::Rot13 => {
            let turn = |c| {
                [LOWER, UPPER].iter().find_map(|letters| letters.chars().nth((letters.find(c)? + 13) % 26))
            };
            text.chars().map(|c| turn(c).unwrap_or(c)).collect()
        }
    }
}
