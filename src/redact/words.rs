//! Splits text into words, and generates the random words that replace them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;

pub(super) const DIGITS: &str = "0123456789";
pub(super) const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
pub(super) const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// Where the words are. All that is left between them is ASCII punctuation, white space, and escapes
/// such as `\n`. Anything else could spell a secret, so it counts as a word.
pub(super) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    static WORD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\\[\\nrt]|((?:\\u[[:xdigit:]]{4}|[^[:punct:] \t\r\n])+)").ok());
    WORD.iter().flat_map(move |word| word.captures_iter(text)).filter_map(|found| Some(found.get(1)?.range()))
}

/// The words of a text, in lower case.
pub(super) fn of(text: &str) -> impl Iterator<Item = String> {
    spans(text).map(|span| text[span].to_lowercase())
}

pub(super) fn pick(rng: &mut Rng, alphabet: &str) -> char {
    rng.choice(alphabet.bytes()).map_or('x', char::from)
}

/// Gives each word one surrogate. That is drawn, not computed from the word, so no guess can be tested
/// against it. It keeps the word's length and which kinds of character it has, but not where they are.
pub(super) struct Scrambler {
    rng: Rng,
    chosen: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Scrambler {
    /// A surrogate that was one of `taken` would join what was not joined.
    pub(super) fn new(rng: Rng, taken: HashSet<String>) -> Self {
        Self { rng, chosen: HashMap::new(), taken }
    }

    pub(super) fn surrogate(&mut self, word: &str) -> String {
        const TRIES: usize = 16;
        let Self { rng, chosen, taken } = self;
        let has = |alphabet: &str| word.contains(|c| alphabet.contains(c));
        let lower = chosen.entry(word.to_lowercase()).or_insert_with(|| {
            let is_hex = word.len() >= 8 && word.chars().all(|c| c.is_ascii_hexdigit());
            let letters = if is_hex { &LOWER[..6] } else { LOWER };
            let (first, rest) = match word.chars().all(|c| c.is_ascii_digit()) {
                // JSON has no number with a zero in front.
                true => (&DIGITS[1..], DIGITS.to_owned()),
                false => (letters, [letters, if has(DIGITS) { DIGITS } else { "" }].concat()),
            };
            let mut drawn = String::new();
            for _ in 0..TRIES {
                drawn = (0..word.chars().count())
                    .map(|at| pick(rng, if at == 0 { first } else { &rest }))
                    .collect();
                if taken.insert(drawn.clone()) {
                    break;
                }
            }
            drawn
        });
        if has(UPPER) && !has(LOWER) { lower.to_uppercase() } else { lower.clone() }
    }
}
