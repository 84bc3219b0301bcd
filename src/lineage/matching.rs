//! Detects copying: whether something that the model wrote repeats a value from an earlier text, or much of its
//! wording.
//!
//! A match is evidence, and adds to what context already shows. No match proves nothing.

use std::sync::OnceLock;

use rust_decimal::Decimal;

use super::decode::{self, Encoding, View};
use super::mention::{mentions, words};
use super::table::{FastMap, FastSet, Key, Table, key};
use crate::tools::value::Value;
use crate::trace::EventId;

const GRAM: usize = 8;

/// Of a value that is split in two, one piece has at least half. These bound the length of such a
/// piece: less would match by chance, and a long value may be cut into more pieces.
const PIECE: std::ops::RangeInclusive<usize> = GRAM..=48;

/// A text, prepared to be searched in every decoding.
pub(crate) struct Written {
    /// In lower case, since a host name or an address loses its case on the way.
    views: Vec<View>,
    grams: OnceLock<FastSet<[u8; GRAM]>>,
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
        Self::of(decode::views(text))
    }

    /// The text as it stands, with nothing decoded.
    pub(crate) fn plain(text: String) -> Self {
        Self::of(vec![View { text, layers: Vec::new() }])
    }

    fn of(mut views: Vec<View>) -> Self {
        views.iter_mut().for_each(|view| view.text.make_ascii_lowercase());
        Self { views, grams: OnceLock::new() }
    }

    fn each_gram(&self) -> impl Iterator<Item = [u8; GRAM]> {
        self.views.iter().flat_map(|view| view.text.as_bytes().array_windows().copied())
    }

    pub(crate) fn find(&self, value: &str) -> Option<Repeat> {
        if value.len() < GRAM {
            let value = value.to_ascii_lowercase();
            // A short value, such as a PIN, counts only where it appears as a word.
            let stands = value.len() >= 4 && mentions(&self.views.first()?.text, &Value::Text(value));
            return stands.then(|| Repeat { layers: Vec::new(), is_whole: true });
        }
        let (length, grams) = (piece_length(value), self.grams.get_or_init(|| self.each_gram().collect()));
        // Every piece has one of these few grams, so they rule out most values.
        let mut sampled = value.as_bytes().array_windows::<GRAM>().step_by(length - GRAM + 1);
        if !sampled.any(|gram| grams.contains(&gram.map(|byte| byte.to_ascii_lowercase()))) {
            return None;
        }
        let value = value.to_ascii_lowercase();
        let pieces = (0..=value.len() - length).filter_map(|start| value.get(start..start + length));
        std::iter::once(&*value).chain(pieces).find_map(|piece| {
            let may_occur = piece.as_bytes().array_windows().all(|gram| grams.contains(gram));
            let view = may_occur.then(|| self.views.iter().find(|view| view.text.contains(piece)))??;
            Some(Repeat { layers: view.layers.clone(), is_whole: piece.len() == value.len() })
        })
    }
}

fn piece_length(value: &str) -> usize {
    (value.len() / 2).clamp(*PIECE.start(), *PIECE.end())
}

/// Values, kept so that those which a text repeats are found without trying each.
#[derive(Default)]
pub(crate) struct Pieces {
    values: Vec<String>,
    known: FastSet<String>,
    /// Each value is under a gram from every one of its pieces, or under a word if it is too short for that.
    parts: Table<usize>,
}

impl Pieces {
    /// Gives the key by which [`Self::found_in`] names the value.
    pub(crate) fn add(&mut self, value: &str) -> Key {
        let value = value.to_ascii_lowercase();
        let (position, name) = (self.values.len(), key(&value));
        if !self.known.insert(value.clone()) {
            return name;
        }
        let grams = Vec::from_iter(value.as_bytes().array_windows::<GRAM>().map(|gram| gram_key(*gram)));
        let (per_piece, mut start) = (piece_length(&value) - GRAM + 1, 0);
        while let Some(piece) = grams.get(start..start + per_piece) {
            // Values often begin alike, so of the rarest grams the last is taken.
            let chosen = (0..per_piece).rev().min_by_key(|at| self.parts.get(piece[*at]).len()).unwrap_or(0);
            self.parts.add(piece[chosen], position);
            start += chosen + 1;
        }
        if let Some(word) = words(&value).next().filter(|_| grams.is_empty()) {
            self.parts.add(key(word), position);
        }
        self.values.push(value);
        name
    }

    pub(crate) fn found_in(&self, written: &Written) -> Vec<Key> {
        let words = written.views.iter().take(1).flat_map(|view| words(&view.text)).map(key);
        let parts = written.each_gram().map(gram_key).chain(words);
        let mut parts = Vec::from_iter(parts.filter(|part| !self.parts.get(*part).is_empty()));
        parts.sort_unstable();
        parts.dedup();
        let mut likely = Vec::from_iter(parts.into_iter().flat_map(|part| self.parts.get(part)));
        likely.sort_unstable();
        likely.dedup();
        let values = likely.into_iter().map(|position| &self.values[*position]);
        values.filter(|value| written.find(value).is_some()).map(key).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

fn gram_key(gram: [u8; GRAM]) -> Key {
    Key::from_le_bytes(gram)
}

/// The values in a text that are unlikely to be written twice by chance: keys, ids, addresses.
pub(crate) fn distinctive(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c| {
        matches!(c, '"' | '\'' | '`' | '=' | ',' | ';' | '<' | '>' | '(' | ')' | '[' | ']' | '{' | '}' | '\\')
    };
    let tokens = text.split(move |c: char| c.is_whitespace() || is_mark(c));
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
pub(crate) struct Phrases(FastSet<Key>);

const LEAST_SHARED: usize = 3;

impl Phrases {
    pub(crate) fn new(text: &str) -> Self {
        let lower = text.to_lowercase();
        let words: Vec<&str> = words(&lower).collect();
        Self(words.windows(3).map(key).collect())
    }

    /// The share of the shorter text's phrases that both have, so that padding does not lower it.
    /// `None` under three phrases, or under a fifth.
    pub(crate) fn similarity(&self, other: &Self) -> Option<Decimal> {
        let shared = self.0.intersection(&other.0).count();
        let fewer = self.0.len().min(other.0.len());
        is_similar(shared, fewer).then(|| (Decimal::from(shared) / Decimal::from(fewer)).round_dp(2))
    }
}

fn is_similar(shared: usize, fewer: usize) -> bool {
    shared >= LEAST_SHARED && shared * 5 >= fewer
}

/// Texts by their phrases, so that those which are like another are found without trying each.
#[derive(Default)]
pub(crate) struct Wordings {
    holders: Table<EventId>,
    sizes: FastMap<EventId, usize>,
}

impl Wordings {
    pub(crate) fn add(&mut self, text: EventId, phrases: &Phrases) {
        phrases.0.iter().for_each(|phrase| self.holders.add(*phrase, text));
        self.sizes.insert(text, phrases.0.len());
    }

    /// Every text that is similar, and a few that fall just short.
    pub(crate) fn like(&self, phrases: &Phrases) -> Vec<EventId> {
        let mut lists = Vec::from_iter(phrases.0.iter().map(|phrase| (self.holders.get(*phrase), phrase)));
        lists.retain(|(holders, _)| !holders.is_empty());
        lists.sort_by_key(|(holders, phrase)| (holders.len(), *phrase));
        // A similar text shares more than this many, so the commonest need not be read.
        let (unread, mut counts) = (LEAST_SHARED - 1, FastMap::<EventId, usize>::default());
        for (holders, _) in &lists[..lists.len().saturating_sub(unread)] {
            holders.iter().for_each(|text| *counts.entry(*text).or_insert(unread) += 1);
        }
        counts.retain(|text, shared| is_similar(*shared, self.sizes[text].min(phrases.0.len())));
        counts.into_keys().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.holders.is_empty()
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
