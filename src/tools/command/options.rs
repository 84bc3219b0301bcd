//! Splits a program's arguments into options and operands. Lists of names are separated by spaces.

use super::word::{self, Word, is_among};

#[derive(Default)]
pub(super) struct Options {
    /// Each option's name, with its dashes, and its value.
    pub given: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
}

impl Options {
    /// `valued` lists the options that take a value.
    pub(super) fn parse(arguments: &[Word], valued: &str) -> Self {
        Self::read(arguments, valued, false)
    }

    /// For a program whose options end at its first operand.
    pub(super) fn leading(arguments: &[Word], valued: &str) -> Self {
        Self::read(arguments, valued, true)
    }

    fn read(arguments: &[Word], valued: &str, ends_at_operand: bool) -> Self {
        let mut options = Self::default();
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if word == "-" || !word.starts_with('-') {
                options.operands.push(word.clone());
                if ends_at_operand {
                    break;
                }
            } else if options.add(word, valued) {
                let value = words.next().cloned();
                // A wildcard may give several words, of which the option takes one.
                options
                    .operands
                    .extend(value.clone().filter(|value| word::is_glob(value) && !ends_at_operand));
                options.given.last_mut().into_iter().for_each(|(_, slot)| slot.clone_from(&value));
            }
        }
        options.operands.extend(words.cloned());
        options
    }

    /// Returns whether the next word is the value.
    fn add(&mut self, word: &str, valued: &str) -> bool {
        if word.starts_with("--") || is_among(word, valued) {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.into())));
            self.given.push((name.to_owned(), value));
            return is_among(word, valued);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            if is_among(&name, valued) {
                self.given.push((name, (!rest.is_empty()).then(|| rest.to_owned())));
                return rest.is_empty();
            }
            self.given.push((name, None));
        }
        false
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.given.iter().any(|(name, _)| is_among(name, names))
    }

    /// Whether one is given in short, as GNU programs allow: `--rec` for `--recursive`.
    pub(super) fn abbreviates(&self, names: &str) -> bool {
        self.given
            .iter()
            .filter(|(name, _)| name.starts_with("--") && !is_among(name, names))
            .any(|(name, _)| names.split_ascii_whitespace().any(|full| full.starts_with(name.as_str())))
    }

    pub(super) fn may_have(&self, names: &str) -> bool {
        self.has(names) || self.abbreviates(names)
    }

    pub(super) fn has_only(&self, lists: &[&str]) -> bool {
        self.given.iter().all(|(name, _)| lists.iter().any(|names| is_among(name, names)))
    }

    pub(super) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.given.iter().filter(|(name, _)| is_among(name, names)).filter_map(|(_, value)| value.as_ref())
    }

    /// The values of all options but these.
    pub(super) fn other_values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.given.iter().filter(|(name, _)| !is_among(name, names)).filter_map(|(_, value)| value.as_ref())
    }

    /// The operand at this place, or nothing.
    pub(super) fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    pub(super) fn operands_from(&self, index: usize) -> &[Word] {
        self.operands.get(index..).unwrap_or_default()
    }
}
