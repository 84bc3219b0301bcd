//! Collects the values that are known to be secret, and finds where a text repeats one.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::words;
use crate::Policy;
use crate::input::escapes::readings;
use crate::lineage::matching::{Repeat, Written};
use crate::tools::pattern::Pattern;

/// A shorter value counts only where it appears as a word, and only with a digit in it.
const LEAST_DISTINCT: usize = 8;
const LEAST_LENGTH: usize = 4;
/// A longer field with spaces in it is a text, not a value.
const MOST_PHRASE: usize = 200;
/// A word this long in the rest of a match, such as a token's claims, is a secret too.
const LEAST_ADJOINING: usize = 16;

/// The expressions that find secret values.
pub(super) struct Finders {
    credentials: Vec<Regex>,
    /// These apply only in a text that is secret.
    values: Vec<Regex>,
    /// The policy's other expressions. What they find in a secret text may be why it is secret.
    others: Vec<Regex>,
}

/// A match in which a value was found. With the value's surrogate in it, it must match in the same way.
#[derive(Clone)]
pub(super) struct Occurrence {
    pub regex: Regex,
    pub text: String,
}

impl Finders {
    /// A policy that does not use `std.secrets` still has its credentials taken out.
    pub(super) fn new(policy: &Policy) -> Self {
        static STANDARD: LazyLock<Option<Policy>> = LazyLock::new(|| Policy::standard().ok());
        let mut known = HashSet::new();
        let mut expressions = |name: Option<&str>| -> Vec<Regex> {
            let policies = [policy].into_iter().chain(STANDARD.iter().filter(|_| name.is_some()));
            let lists = policies
                .flat_map(|policy| &policy.0.lists)
                .filter(|list| name.is_none_or(|name| list.name.trim_matches('`') == name));
            let found = lists.flat_map(|list| &list.entries).filter_map(|entry| match &entry.pattern {
                Pattern::Regex(regex) if known.insert(regex.as_str().to_owned()) => Some(Regex::clone(regex)),
                _ => None,
            });
            found.collect()
        };
        Self {
            credentials: expressions(Some("credentials")),
            values: expressions(Some("secret_values")),
            others: expressions(None),
        }
    }

    /// Each match in the text, with its value. As for a rule, colours and escapes hide none.
    pub(super) fn find(&self, text: &str, is_secret: bool) -> Vec<(Occurrence, String)> {
        readings(text).flat_map(|reading| self.find_as_written(&reading, is_secret)).collect()
    }

    fn find_as_written(&self, text: &str, is_secret: bool) -> Vec<(Occurrence, String)> {
        let mut found = Vec::new();
        let lists = [(&self.credentials, true), (&self.values, true), (&self.others, false)];
        for (expressions, is_sure) in lists.into_iter().take(if is_secret { 3 } else { 1 }) {
            for (regex, groups) in expressions
                .iter()
                .flat_map(|regex| regex.captures_iter(text).map(move |groups| (regex, groups)))
            {
                let whole = groups.get_match();
                let value = groups.name("value").unwrap_or(whole).as_str();
                if is_sure || (has_digit(value) && (LEAST_DISTINCT..=MOST_PHRASE).contains(&value.len())) {
                    found.push((
                        Occurrence { regex: regex.clone(), text: whole.as_str().to_owned() },
                        value.to_owned(),
                    ));
                }
            }
        }
        found
    }
}

/// Collects values, each with the matches that it was seen in.
#[derive(Default)]
pub(super) struct Occurrences(BTreeMap<String, Vec<Occurrence>>);

impl Occurrences {
    pub(super) fn add_match(&mut self, occurrence: Occurrence, value: &str) {
        let adjoining = words::spans(&occurrence.text).map(|span| &occurrence.text[span]);
        for value in
            adjoining.filter(|word| word.len() >= LEAST_ADJOINING && !value.contains(word)).chain([value])
        {
            let known = self.0.entry(value.to_owned()).or_default();
            if !known.iter().any(|known| {
                known.text == occurrence.text && known.regex.as_str() == occurrence.regex.as_str()
            }) {
                known.push(occurrence.clone());
            }
        }
    }

    /// A pattern knows a private key by its first line, but each of its lines is secret.
    pub(super) fn add_key_lines(&mut self, text: &str) {
        for (kind, rest) in text.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----")) {
            let body =
                rest.split("-----END").next().filter(|_| kind.contains("PRIVATE KEY")).unwrap_or_default();
            let body = body.replace("\\n", "\n").replace("\\r", "\n");
            let is_base64 =
                |line: &&str| line.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
            for line in body
                .split_whitespace()
                .filter(is_base64)
                .filter(|line| has_digit(line) || line.len() >= LEAST_ADJOINING)
            {
                self.0.entry(line.to_owned()).or_default();
            }
        }
    }

    /// A field that its spec labels secret.
    pub(super) fn add_field(&mut self, text: &str) {
        let text = text.trim();
        if !text.contains('\n') && (text.len() <= MOST_PHRASE || !text.contains(' ')) {
            self.0.entry(text.to_owned()).or_default();
        }
    }

    pub(super) fn finish(self) -> Values {
        let all_words = self.0.keys().flat_map(|value| words::of(value)).collect();
        let is_telling =
            |value: &str| value.len() >= if has_digit(value) { LEAST_LENGTH } else { LEAST_DISTINCT };
        let mut list: Vec<_> = (self.0.into_iter().filter(|(text, _)| is_telling(text)))
            .map(|(text, occurrences)| Secret { text, occurrences, is_partly_open: false })
            .collect();
        list.sort_by_key(|secret| secret.text.len());
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
        Values {
            searcher: builder.build(list.iter().map(|secret| &secret.text)).ok(),
            list,
            words: all_words,
        }
    }
}

pub(super) struct Secret {
    pub text: String,
    pub occurrences: Vec<Occurrence>,
    /// Much of it, such as a URL's host, also appears in public text, so only all of it counts as a copy.
    pub is_partly_open: bool,
}

pub(super) struct Values {
    /// The shortest first.
    pub list: Vec<Secret>,
    /// The words of every value, even of one that is too short for the list.
    pub words: HashSet<String>,
    /// Without one, plain copies are left to be found as encoded ones are.
    searcher: Option<AhoCorasick>,
}

impl Values {
    /// Where each value appears whole, with its place in the list.
    pub(super) fn plain(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let stands = |span: &Range<usize>| {
            span.len() >= LEAST_DISTINCT
                || !(text[..span.start].ends_with(char::is_alphanumeric)
                    || text[span.end..].starts_with(char::is_alphanumeric))
        };
        let found = self.searcher.iter().flat_map(|searcher| searcher.find_iter(text));
        found
            .map(|found| (found.range(), found.pattern().as_usize()))
            .filter(|(span, _)| stands(span))
            .collect()
    }

    /// The values that the text repeats in any way that lineage can see: whole or in part, plain or encoded.
    pub(super) fn repeated(&self, text: &str) -> Vec<(usize, Repeat)> {
        if self.list.is_empty() || text.len() < LEAST_DISTINCT {
            return Vec::new();
        }
        let written = Written::new(text.to_owned());
        let long = self.list.iter().enumerate().filter(|(_, secret)| secret.text.len() >= LEAST_DISTINCT);
        let repeat = |secret: &Secret| {
            written.find(&secret.text).filter(|repeat| repeat.is_whole || !secret.is_partly_open)
        };
        long.filter_map(|(index, secret)| Some((index, repeat(secret)?))).collect()
    }
}

/// The text with each of the spans blotted out, and all else where it was.
pub(super) fn blot(text: &str, spans: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut text = text.to_owned();
    spans.into_iter().for_each(|span| text.replace_range(span.clone(), &"\0".repeat(span.len())));
    text
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
