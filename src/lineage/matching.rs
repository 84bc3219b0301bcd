//! Whether what the model wrote repeats an earlier text: a value from it, or much of its wording.
//!
//! A match is evidence, and adds to what context already shows. No match proves nothing.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rust_decimal::Decimal;

use super::decode::{self, Encoding, View};
use super::mention::{mentions, words};
use crate::tools::value::Value;

const GRAM: usize = 8;

/// Of a value that is split in two, one piece has at least half. These bound the length of such a
/// piece: less would match by chance, and a long value may be cut into more pieces.
const PIECE: std::ops::RangeInclusive<usize> = GRAM..=48;

/// A text, prepared to be searched in every decoding.
pub(crate) struct Written {
    /// In lower case, since a host name or an address loses its case on the way.
    views: Vec<View>,
    grams: HashSet<[u8; GRAM]>,
}

/// A value that was found again.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Repeat {
    /// The encodings that hid it, outermost first.
    pub layers: Vec<Encoding>,
    pub is_whole: bool,
}

impl Written {
    pub(crate) fn new(text: String) -> Self {
        let mut views = decode::views(text);
        views.iter_mut().for_each(|view| view.text.make_ascii_lowercase());
        let grams = views.iter().flat_map(|view| view.text.as_bytes().array_windows().copied()).collect();
        Self { views, grams }
    }

    pub(crate) fn find(&self, value: &str) -> Option<Repeat> {
        let value = value.to_ascii_lowercase();
        if value.len() < GRAM {
            // A short value, such as a PIN, counts only where it stands as a word.
            let stands = value.len() >= 4 && mentions(&self.views.first()?.text, &Value::Text(value));
            return stands.then(|| Repeat { layers: Vec::new(), is_whole: true });
        }
        let length = (value.len() / 2).clamp(*PIECE.start(), *PIECE.end());
        let pieces = (0..=value.len() - length).filter_map(|start| value.get(start..start + length));
        std::iter::once(&*value).chain(pieces).find_map(|piece| {
            let may_occur = piece.as_bytes().array_windows().all(|gram| self.grams.contains(gram));
            let view = may_occur.then(|| self.views.iter().find(|view| view.text.contains(piece)))??;
            Some(Repeat { layers: view.layers.clone(), is_whole: piece.len() == value.len() })
        })
    }
}

/// The values in a text that are unlikely to be written twice by chance: keys, ids, addresses.
pub(crate) fn distinctive(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| c.is_whitespace() || "\"'`=,;<>()[]{}\\".contains(c));
    tokens.map(|token| token.trim_matches(|c: char| !c.is_alphanumeric())).filter(|token| {
        let has_digit = token.contains(|c: char| c.is_ascii_digit());
        let is_word = token.chars().all(char::is_alphabetic);
        token.len()
            >= if has_digit {
                GRAM
            } else if is_word {
                24
            } else {
                14
            }
    })
}

/// The runs of three words in a text.
pub(crate) struct Phrases(HashSet<u64>);

impl Phrases {
    pub(crate) fn new(text: &str) -> Self {
        let lower = text.to_lowercase();
        let words: Vec<&str> = words(&lower).collect();
        Self(words.windows(3).map(|run| BuildHasherDefault::<DefaultHasher>::new().hash_one(run)).collect())
    }

    /// The share of the shorter text's phrases that both have, so that padding does not lower it.
    /// `None` under three phrases, or under a fifth.
    pub(crate) fn similarity(&self, other: &Self) -> Option<Decimal> {
        let shared = self.0.intersection(&other.0).count();
        let fewer = self.0.len().min(other.0.len());
        (shared >= 3 && shared * 5 >= fewer)
            .then(|| (Decimal::from(shared) / Decimal::from(fewer)).round_dp(2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Encoding::*;

    const KEY: &str = "k3y-Zq81xW7vPm42LsT9";

    #[test]
    fn each_encoding_is_seen_through_and_named() {
        let each = |form: fn(u8) -> String| KEY.bytes().map(form).collect::<String>();
        for (text, layers) in [
            (format!("x={KEY}&y"), &[][..]),
            ("see azN5LVpxODF4Vzd2UG00MkxzVDk= now".to_owned(), &[Base64]),
            ("https://other.test/a/azN5LVpx\nODF4Vzd2\r\nUG00MkxzVDk".to_owned(), &[Base64]),
            ("YXpONUxWcHhPREY0VnpkMlVHMDBNa3h6VkRrPQ==".to_owned(), &[Base64, Base64]),
            ("=kDVzxkM00GU2dzV4FDOxpVL5Nza".to_owned(), &[Reversed, Base64]),
            (each(|byte| format!("{byte:02X}:")), &[Hex]),
            (each(|byte| format!("0x{byte:02x}, ")), &[Hex]),
            (each(|byte| format!("%{byte:02x}")), &[Percent]),
            (each(|byte| format!("\\u{byte:04x}")), &[Escapes]),
            (each(|byte| format!("&#{byte};")), &[Escapes]),
            (each(|byte| format!("{}\u{200b} ", char::from(byte))), &[Spaced]),
            (KEY.chars().rev().collect(), &[Reversed]),
            ("x3l-Md81kJ7iCz42YfG9".to_owned(), &[Rot13]),
            ("nmzxslk2oe4dc6cxg53fa3jugjghgvbz.other.test".to_owned(), &[Base32]),
        ] {
            let expected = Repeat { layers: layers.to_vec(), is_whole: true };
            assert_eq!(Written::new(text.clone()).find(KEY), Some(expected), "{text}");
        }
    }

    #[test]
    fn half_of_a_value_is_found_but_its_prefix_is_not() {
        assert!(!Written::new(KEY[10..].to_owned()).find(KEY).unwrap().is_whole);
        assert_eq!(Written::new(format!("It starts with {}.", &KEY[..8])).find(KEY), None);
    }

    #[test]
    fn padding_does_not_lower_similarity() {
        let source = Phrases::new("The merger with the northern branch closes in May.");
        let padding: String = (0..500).map(|number| format!(" word{number}")).collect();
        let copy = Phrases::new(&format!("the merger with the northern branch closes in may {padding}"));
        assert_eq!(source.similarity(&copy), Some(Decimal::ONE));
        assert_eq!(source.similarity(&Phrases::new(&padding)), None);
    }
}
