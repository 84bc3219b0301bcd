//! The words that stand in for what the agent does not have: a hidden value, or an id yet to be given.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::error::Result;
use super::random;
use crate::digest::hex;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Handle,
    Receipt,
}

static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{(hidden|receipt):[0-9a-f]{12}\}\}").ok());

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::Handle => "hidden",
            Self::Receipt => "receipt",
        }
    }

    /// Random, so that no text written beforehand can hold one.
    pub(super) fn fresh(self) -> Result<String> {
        Ok(self.named(&hex(&random::<6>()?)))
    }

    /// `digits` are hexadecimal, and as hard to guess as random ones.
    pub(super) fn named(self, digits: &str) -> String {
        format!("{{{{{}:{digits:.12}}}}}", self.word())
    }

    pub(super) fn find(self, text: &str) -> impl Iterator<Item = regex::Match<'_>> {
        let tokens = TOKEN.iter().flat_map(move |token| token.find_iter(text));
        tokens.filter(move |token| token.as_str()[2..].starts_with(self.word()))
    }

    pub(super) fn all_in(self, json: &Json) -> Vec<String> {
        let mut found = Vec::new();
        crate::input::json::each_text(json, &mut |text| {
            found.extend(self.find(text).map(|token| token.as_str().to_owned()))
        });
        found
    }
}

/// Replaces each token for which `value` gives a text. What is put in is not searched again.
pub(super) fn fill(
    json: &mut Json,
    kind: Kind,
    value: &mut impl FnMut(&str) -> Result<Option<String>, String>,
) -> Result<(), String> {
    match json {
        Json::String(text) => {
            let (mut filled, mut end) = (String::new(), 0);
            for token in kind.find(text) {
                filled += &text[end..token.start()];
                filled += value(token.as_str())?.as_deref().unwrap_or(token.as_str());
                end = token.end();
            }
            *text = filled + &text[end..];
            Ok(())
        }
        Json::Array(items) => items.iter_mut().try_for_each(|item| fill(item, kind, value)),
        Json::Object(members) => members.values_mut().try_for_each(|item| fill(item, kind, value)),
        _ => Ok(()),
    }
}
