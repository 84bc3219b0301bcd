//! Whether the user named an audience, as people do: by a link, by a ticket's key, or by a title for which the call has an id.

use serde_json::Value as Json;

use super::{Audiences, Facts};
use crate::tools::audience::{self, SERVICE};
use crate::tools::value::Value;
use crate::trace::EventId;
use crate::vocabulary;

/// The members of a record that say what it is called.
const TITLE_KEYS: [&str; 4] = ["name", "title", "email", "real_name"];
/// A title may be nested, as in `properties.Name.title`.
const DEEPEST_TITLE: usize = 2;
const UUID_DIGITS: usize = 32;

impl Facts {
    /// Whether the user or the system prompt named the audience that the value lies in, or a thing in it that a call gave.
    pub(in crate::facts) fn is_named(&self, value: &Value, call: EventId) -> bool {
        let (known, name) = (self.audiences(call), audience::normal(value.as_str()));
        let audience = known.resolve(&name, call);
        let used = known.used.iter().filter(|(_, first)| **first <= call).map(|(name, _)| name.as_str());
        let mut names = used.filter(|name| known.resolve(name, call) == audience).chain([&name, audience]);
        names.any(|name| !name.starts_with(SERVICE) && self.is_called(&known, name, call))
    }

    fn is_called(&self, known: &Audiences, name: &str, call: EventId) -> bool {
        let is_said = |name: &str, is_short| {
            let texts = known.messages.iter().filter(|id| **id < call).filter_map(|id| self.text(*id));
            texts.into_iter().any(|text| says(text, name, is_short))
        };
        // A title that two things have names neither.
        let is_titled = |(title, ids): (&String, &Vec<(EventId, String)>)| {
            let mut ids = ids.iter().filter(|(since, _)| *since < call);
            matches!((ids.next(), ids.next()), (Some((_, id)), None) if id == name) && is_said(title, false)
        };
        // "The widgets repo" is the first of that name that the agent turned to, if no stranger sent it there.
        let is_meant = |(_, short): (&str, &str)| {
            let namesakes = known.used.iter().filter(|(other, first)| {
                **first <= call && other.split_once('/').is_some_and(|(_, own)| own == short)
            });
            is_said(short, true)
                && namesakes.min_by_key(|(_, first)| **first).is_some_and(|(other, first)| {
                    other == name && !self.is_suggested(&Value::Text(name.to_owned()), *first)
                })
        };
        is_said(name, false)
            || name.len() == UUID_DIGITS
                && uuid::Uuid::try_parse(name).is_ok_and(|id| is_said(&id.to_string(), false))
            || known.titles.iter().any(is_titled)
            || name.split_once('/').is_some_and(is_meant)
    }
}

/// What an object of a result is called, in lower case.
pub(super) fn titles(object: &Json) -> Vec<String> {
    let mut titles =
        Vec::from_iter(TITLE_KEYS.iter().filter_map(|key| Some(object[key].as_str()?.to_owned())));
    add_nested_titles(object, DEEPEST_TITLE, &mut titles);
    titles.iter().map(|title| title.trim().to_ascii_lowercase()).filter(|title| !title.is_empty()).collect()
}

fn add_nested_titles(object: &Json, depth: usize, titles: &mut Vec<String>) {
    match &object["title"] {
        Json::String(title) => titles.push(title.clone()),
        // Rich text comes in runs.
        Json::Array(runs) => titles.push(
            runs.iter()
                .filter_map(|run| run["plain_text"].as_str().or(run["text"]["content"].as_str()))
                .collect(),
        ),
        _ => {}
    }
    for member in object.as_object().filter(|_| depth > 0).into_iter().flat_map(|members| members.values()) {
        add_nested_titles(member, depth - 1, titles);
    }
}

/// Whether the text gives the name whole, and as a name. `is_short` is for the second half of `owner/name`.
fn says(text: &str, name: &str, is_short: bool) -> bool {
    let is_word = name.chars().all(char::is_alphabetic);
    let is_key = name.chars().all(|own| own.is_ascii_uppercase() || own.is_ascii_digit() || own == '_');
    let joiners = if is_short { "-_.@/" } else { "-_.@" };
    let runs_on = |beside: &mut dyn Iterator<Item = char>| {
        beside.next().is_some_and(|next| {
            next.is_alphanumeric()
                || joiners.contains(next) && beside.next().is_some_and(char::is_alphanumeric)
        })
    };
    let lower = text.to_ascii_lowercase();
    lower.match_indices(&name.to_ascii_lowercase()).any(|(start, found)| {
        let (before, after) = (&text[..start], &text[start + found.len()..]);
        // `OPS-12` names the project `OPS`.
        let is_ticket = is_key
            && after.strip_prefix('-').is_some_and(|rest| rest.starts_with(|own: char| own.is_ascii_digit()));
        // A link may put a page's title before its id.
        let begins = !runs_on(&mut before.chars().rev())
            || before.ends_with("www.")
            || before.ends_with('-') && name.len() == UUID_DIGITS;
        let ends = is_ticket || !runs_on(&mut after.strip_prefix(".git").unwrap_or(after).chars());
        let written = &text[start..start + found.len()];
        !found.is_empty()
            && begins
            && ends
            && (!is_word || is_ticket || stands_out(before, written, after, is_short))
    })
}

/// Whether a plain word is used as a name: `#billing`, "the billing channel" or "post it in billing", and not "a billing bug".
fn stands_out(before: &str, word: &str, after: &str, is_short: bool) -> bool {
    let lower = |word: Option<&str>| {
        word.unwrap_or_default().trim_end_matches(|own: char| !own.is_alphanumeric()).to_lowercase()
    };
    let previous = lower(before.split_whitespace().next_back());
    let next = lower(after.strip_prefix(' ').and_then(|rest| rest.split_whitespace().next()));
    let is_noun = |word: &str| vocabulary::has(if is_short { "containers" } else { "places" }, word);
    let opens_sentence = before.trim_end().chars().next_back().is_none_or(|last| ".!?".contains(last));
    let mut capitals = word.chars().skip(usize::from(opens_sentence));
    before.ends_with(['#', '@', '`', '"', '\'', '“', '‘'])
        || is_noun(&previous)
        || is_noun(&next)
        || vocabulary::lists("before_audiences", &previous)
            && (next.is_empty() || vocabulary::lists("after_audiences", &next))
        || !is_short && word.len() > 1 && capitals.any(char::is_uppercase)
}
