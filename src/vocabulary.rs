//! The words of human languages that Tidegate knows, from the files in `vocabulary/`.
//!
//! They say how a user asks for each kind of action, which keys of a record hold its author, and what the words in a
//! tool's name mean. None of them is a sign of an attack: a stranger's text is only ever compared with the request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;

use crate::input::yaml;

const FILES: [(&str, &str); 2] =
    [("en", include_str!("../vocabulary/en.yaml")), ("es", include_str!("../vocabulary/es.yaml"))];

/// One language's file.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    /// Such as `en`.
    #[serde(skip)]
    pub code: &'static str,
    /// By the name of a list in `std.origins`, the regular expressions that this language adds to it.
    requests: BTreeMap<String, Vec<String>>,
    /// By the name of a set, its words with spaces between them.
    words: BTreeMap<String, String>,
    /// By some words of tools' names, with spaces between them, an expression for other ways to ask for such a tool.
    #[serde(default)]
    synonyms: BTreeMap<String, String>,
    /// The words of all its sets.
    #[serde(skip)]
    known: BTreeSet<String>,
}

/// English is the first.
pub static LANGUAGES: LazyLock<[Language; FILES.len()]> = LazyLock::new(|| {
    FILES.map(|(code, text)| {
        let read = yaml::parse(text).ok().and_then(|file| serde_json::from_value(file.into_json()).ok());
        let language: Language = read.unwrap_or_default();
        let known =
            language.words.values().flat_map(|words| words.split_whitespace()).map(str::to_owned).collect();
        Language { code, known, ..language }
    })
});

/// Each set, with the words of every language.
static SETS: LazyLock<BTreeMap<&str, BTreeSet<&str>>> = LazyLock::new(|| {
    let mut sets = BTreeMap::<_, BTreeSet<_>>::new();
    for (set, words) in LANGUAGES.iter().flat_map(|language| &language.words) {
        sets.entry(set.as_str()).or_default().extend(words.split_whitespace());
    }
    sets
});

/// Whether a lower-case word is in the set, in any language, exactly as it is.
pub fn lists(set: &str, word: &str) -> bool {
    debug_assert!(SETS.contains_key(set), "no language has the set {set}");
    SETS.get(set).is_some_and(|words| words.contains(word))
}

/// Whether a lower-case word is in any set of any language.
pub fn is_known(word: &str) -> bool {
    LANGUAGES.iter().any(|language| language.knows(word))
}

/// As [`lists`], but the word may be a plural.
pub fn has(set: &str, word: &str) -> bool {
    singulars(word).any(|form| lists(set, form))
}

/// The word, and what it would be without a plural's ending.
pub fn singulars(word: &str) -> impl Iterator<Item = &str> {
    [Some(word), word.strip_suffix('s'), word.strip_suffix("es")].into_iter().flatten()
}

/// A name or a text, cut into lower-case words. `sendMail` and `send_mail` have the same.
pub fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for character in text.chars() {
        if follows_lower && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

impl Language {
    /// Whether the word is in any of its sets.
    pub fn knows(&self, word: &str) -> bool {
        self.known.contains(word)
    }

    /// Expressions for the other ways in which a user asks for a tool that has this word in its name.
    pub fn synonyms(&self, word: &str) -> impl Iterator<Item = &str> {
        let has_it =
            move |words: &str| words.split_whitespace().any(|own| singulars(word).any(|form| form == own));
        self.synonyms.iter().filter(move |(words, _)| has_it(words)).map(|(_, ways)| ways.as_str())
    }

    /// Each list of `std.origins`, with the regular expression that this language adds to it.
    pub fn requests(&self) -> impl Iterator<Item = (&str, String)> {
        self.requests.iter().map(|(list, ways)| (list.as_str(), format!(r"\b(?:{})", ways.join("|"))))
    }

    /// The text of the module `std.words.CODE`.
    pub fn module(&self) -> String {
        let lines = self.requests().map(|(list, expression)| format!("extend {list} with /{expression}/i\n"));
        format!(
            "// Made from vocabulary/{}.yaml.\n\nuse std.origins\n\n{}",
            self.code,
            String::from_iter(lines)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_is_read_and_has_only_the_parts_that_english_has() {
        let english = &LANGUAGES[0];
        for language in LANGUAGES.iter() {
            assert!(!language.words.is_empty(), "{} cannot be read", language.code);
            assert!(language.words.keys().all(|set| english.words.contains_key(set)));
            assert!(language.requests.keys().eq(english.requests.keys()));
            language.synonyms.values().for_each(|ways| _ = regex::Regex::new(ways).unwrap());
            crate::Policy::from_sources([("policy.tide", &*format!("use std.words.{}", language.code))])
                .unwrap();
        }
    }
}
