//! Splits a program's arguments into options and operands. Lists of names are separated by spaces.

use super::table::{Arity, Effect, Entry, Table};
use super::word::{self, Word, is_among};

#[derive(Default)]
pub(super) struct Options {
    pub given: Vec<Given>,
    pub operands: Vec<Word>,
    /// How many operands came before `--`, if that was given.
    pub separator: Option<usize>,
}

pub(super) struct Given {
    /// With its dashes.
    pub name: String,
    pub value: Option<Word>,
    pub effect: Effect,
}

/// One way to read the options that may or may not take the next word. A program is read in every way.
#[derive(Default)]
pub(super) struct Reading {
    /// Bit `n` says whether the `n`th such option takes it.
    pub choices: u32,
    /// How many were met.
    pub doubts: u32,
}

impl Reading {
    fn takes_next(&mut self) -> bool {
        self.doubts += 1;
        self.choices.checked_shr(self.doubts - 1).is_some_and(|bits| bits & 1 == 1)
    }
}

/// Looks an option up by its name.
type Finder<'f> = dyn Fn(&str) -> Option<Entry<'_>> + 'f;

/// Where a program takes its options.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Anywhere,
    BeforeOperands,
}

impl Options {
    /// Without a table: `valued` lists the options that take a value, and any other passes for a switch. The
    /// caller must refuse those that it does not know, or take every word for a file.
    pub(super) fn parse(arguments: &[Word], valued: &str) -> Self {
        Self::by_list(arguments, valued, Order::Anywhere)
    }

    /// Likewise, for a program whose options end at its first operand.
    pub(super) fn leading(arguments: &[Word], valued: &str) -> Self {
        Self::by_list(arguments, valued, Order::BeforeOperands)
    }

    fn by_list(arguments: &[Word], valued: &str, order: Order) -> Self {
        Self::read(arguments, order, &mut Reading::default(), &|name| match is_among(name, valued) {
            true => Some(Entry::plain(name, Arity::Value)),
            false => (name.starts_with("--") || name.len() == 2).then_some(Entry::plain(name, Arity::Switch)),
        })
    }

    pub(super) fn by_table(
        arguments: &[Word],
        table: Option<&Table>,
        order: Order,
        reading: &mut Reading,
    ) -> Self {
        Self::read(arguments, order, reading, &|name| table?.find(name))
    }

    fn read(arguments: &[Word], order: Order, reading: &mut Reading, find: &Finder<'_>) -> Self {
        let mut options = Self::default();
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            if word == "--" {
                options.separator = Some(options.operands.len());
                break;
            } else if word == "-" || !word.starts_with('-') {
                options.operands.push(word.clone());
                if order == Order::BeforeOperands {
                    break;
                }
                continue;
            }
            let takes_next = match (options.add(word, find), words.as_slice()) {
                (Arity::Value, _) => true,
                // Were the last word a value, no operand would change its place.
                (Arity::Either, [next, _, ..]) if !next.starts_with('-') => reading.takes_next(),
                _ => false,
            };
            if takes_next && let Some(given) = options.given.last_mut() {
                given.value = words.next().cloned();
                // A wildcard may give several words, of which the option takes one.
                let is_several = |value: &Word| word::is_glob(value) && order == Order::Anywhere;
                options.operands.extend(given.value.clone().filter(is_several));
            }
        }
        options.operands.extend(words.cloned());
        options
    }

    /// Adds the options in one word, and returns what the last of them still needs.
    fn add(&mut self, word: &str, find: &Finder<'_>) -> Arity {
        let mut add = |name: &str, value: Option<&str>| {
            let Entry { name, arity, effect } =
                find(name).unwrap_or(Entry { name, arity: Arity::Either, effect: Effect::Unknown });
            self.given.push(Given { name: name.to_owned(), value: value.map(Word::from), effect });
            if value.is_some() { Arity::Switch } else { arity }
        };
        if word.starts_with("--") || find(word).is_some() {
            return match word.split_once('=') {
                Some((name, value)) => add(name, Some(value)),
                None => add(word, None),
            };
        }
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            if rest.is_empty() {
                return add(&name, None);
            } else if find(&name).is_some_and(|entry| matches!(entry.arity, Arity::Value | Arity::Attached)) {
                return add(&name, Some(rest));
            }
            add(&name, None);
        }
        Arity::Switch
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.given.iter().any(|given| is_among(&given.name, names))
    }

    pub(super) fn has_only(&self, lists: &[&str]) -> bool {
        self.given.iter().all(|given| lists.iter().any(|names| is_among(&given.name, names)))
    }

    pub(super) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.given
            .iter()
            .filter(|given| is_among(&given.name, names))
            .filter_map(|given| given.value.as_ref())
    }

    /// The values of all options but these.
    pub(super) fn other_values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.given
            .iter()
            .filter(|given| !is_among(&given.name, names))
            .filter_map(|given| given.value.as_ref())
    }

    /// The operand at this place, or nothing.
    pub(super) fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    pub(super) fn operands_from(&self, index: usize) -> &[Word] {
        self.operands.get(index..).unwrap_or_default()
    }
}
