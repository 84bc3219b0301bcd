//! The options that each program takes, from `options.txt`.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Whether an option takes a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arity {
    Switch,
    /// The rest of its word, or else the next word.
    Value,
    /// Only the rest of its word, as in `--color=always`.
    Attached,
    /// It may or may not take the next word.
    Either,
}

/// What an option does, beyond what the program's own reader makes of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Nothing,
    ReadsValue,
    WritesValue,
    /// It runs a program, or hides which files are used.
    Hides,
    /// It is not in the table.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    /// In full, with its dashes.
    pub name: &'a str,
    pub arity: Arity,
    pub effect: Effect,
}

impl<'a> Entry<'a> {
    pub(super) fn plain(name: &'a str, arity: Arity) -> Self {
        Self { name, arity, effect: Effect::Nothing }
    }

    fn parse(text: &'a str) -> Self {
        let effects = [("<", Effect::ReadsValue), (">", Effect::WritesValue), ("!", Effect::Hides)];
        let arities = [("[=]", Arity::Attached), ("=?", Arity::Either), ("=", Arity::Value)];
        let marked = effects.into_iter().find_map(|(mark, effect)| Some((text.strip_suffix(mark)?, effect)));
        let (text, effect) = marked.unwrap_or((text, Effect::Nothing));
        let marked = arities.into_iter().find_map(|(mark, arity)| Some((text.strip_suffix(mark)?, arity)));
        let (name, arity) = marked.unwrap_or((text, Arity::Switch));
        Self { name, arity, effect }
    }
}

/// The options of one program, or of one of its subcommands.
pub(super) struct Table(Vec<Entry<'static>>);

impl Table {
    /// The row for a name such as `grep` or `git push`.
    pub(super) fn of(program: &str) -> Option<Self> {
        static ROWS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
            let rows = rows(include_str!("options.txt")).filter_map(|row| row.split_once(": "));
            rows.flat_map(|(names, options)| names.split(", ").map(move |name| (name, options))).collect()
        });
        let mut entries = Vec::new();
        for text in ROWS.get(program)?.split_ascii_whitespace().chain(["--help", "--version"]) {
            match text.strip_prefix('@') {
                Some(included) => entries.extend(Self::of(included)?.0),
                None => entries.push(Entry::parse(text)),
            }
        }
        Some(Self(entries))
    }

    /// A long option may be cut short, as `--rec` for `--recursive`, if that leaves no doubt.
    pub(super) fn find<'a>(&self, name: &'a str) -> Option<Entry<'a>> {
        let exact = |name: &str| self.0.iter().find(|entry| entry.name == name).copied();
        let is_digit = name.len() == 2 && name.ends_with(|digit: char| digit.is_ascii_digit());
        let mut longer = self.0.iter().filter(|entry| name.starts_with("--") && entry.name.starts_with(name));
        let is_covered =
            || is_digit && exact("-NUM").is_some() || name.starts_with("--no-") && exact("--no-*").is_some();
        exact(name)
            .or_else(|| longer.next().filter(|first| longer.all(|other| other.name == first.name)).copied())
            .or_else(|| is_covered().then_some(Entry::plain(name, Arity::Switch)))
    }
}

/// The rows of a data file: each begins at the margin, and goes on over the indented lines after it.
pub(super) fn rows(text: &str) -> impl Iterator<Item = &str> {
    let ends = text.match_indices('\n').map(|(at, _)| at + 1).filter(|at| !text[*at..].starts_with(' '));
    let rows = ends.scan(0, |start, end| Some(text[std::mem::replace(start, end)..end].trim_end()));
    rows.filter(|row| !row.is_empty() && !row.starts_with('#'))
}
