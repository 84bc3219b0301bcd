//! Edits that accept a word of the user's as asking for a tool.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::{Caution, Edit, named, origin, steps};
use crate::Trace;
use crate::facts::Facts;
use crate::policy::origin::Origin;
use crate::tools::{Capability, Tool, call};
use crate::trace::{Body, EventId, Speaker};
use crate::vocabulary::{self, LANGUAGES};

/// The request is looked for in this many of the user's latest messages.
const MOST_MESSAGES: usize = 3;
const HANDS_OVER: &str = "hands_over";
/// Nearly any request has a word from these lists.
const VAGUE: [&str; 7] = [
    "asks_to_act",
    "asks_to_know",
    "speaks_of_several",
    "asks_to_create",
    "asks_to_change",
    "asks_for_several",
    HANDS_OVER,
];
/// The lists that ask for the tools of one capability, and for no others.
const BY_CAPABILITY: [(Capability, &str); 5] = [
    (Capability::PaymentSend, "asks_to_pay"),
    (Capability::DataDelete, "asks_to_delete"),
    (Capability::FileDelete, "asks_to_delete"),
    (Capability::AccessChange, "asks_to_admit"),
    (Capability::MessageSend, "asks_to_message"),
];

/// Each list of `std.origins`, once for each language.
static REQUESTS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile = |(list, expression): (_, String)| {
        Some((list, RegexBuilder::new(&expression.replace(r"\b", r"(?-u:\b)")).build().ok()?))
    };
    LANGUAGES.iter().flat_map(|language| language.requests()).filter_map(compile).collect()
});

/// A plain word of a message: no name, no value and no part of a quotation.
struct Word {
    text: String,
    /// Where it begins in the message, once that is in lower case.
    start: usize,
    /// Only fillers come before it in its clause, which is where a request has its verb.
    leads: bool,
}

pub(super) fn propose(facts: &Facts, tool: &Tool, call: EventId) -> (Vec<Edit>, String) {
    let earlier = || (0..call.0).rev().map(|event| &facts.events[event].body);
    if earlier().any(|body| matches!(body, Body::Grant(_))) {
        return (
            Vec::new(),
            "the host's grants leave it out, and the policy should not overrule them".to_owned(),
        );
    }
    let mut aims = facts
        .call(call)
        .into_iter()
        .flat_map(|(_, own)| own.destinations.items.iter().chain(&own.target.items));
    if aims.any(|aim| {
        matches!(origin(facts, aim, call).0, Origin::StrangerText | Origin::MatchingText)
            && !facts.is_requested(aim, call)
    }) {
        return (
            Vec::new(),
            "the user did not ask for it, and a stranger's text chose what it is aimed at".to_owned(),
        );
    }
    let messages = earlier().filter_map(|body| match body {
        Body::Message(Speaker::User, text) => Some(text),
        _ => None,
    });
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    let own_words = vocabulary::words(&tool.name);
    let own_lists = lists_for(tool, &own_words.join(" "));
    for message in messages.take(MOST_MESSAGES) {
        let lower = message.to_lowercase();
        let matches =
            REQUESTS.iter().flat_map(|(list, regex)| regex.find_iter(&lower).map(|own| (*list, own.range())));
        let matches: Vec<(&str, Range<usize>)> = matches.collect();
        for Word { text, start, leads } in plain_words(message) {
            let mut lists = matches.iter().filter(|(_, range)| range.start == start).map(|(list, _)| list);
            let is_vague = ["reading", "creating", "changing"].iter().any(|set| vocabulary::has(set, &text))
                || text == "send" && tool.capability != Capability::MessageSend;
            let is_in_name = vocabulary::singulars(&text).any(|form| own_words.iter().any(|own| own == form));
            let has_meaning = lists.clone().any(|list| *list != "asks_to_act")
                || matches.iter().any(|(list, range)| *list == HANDS_OVER && range.contains(&start))
                || vocabulary::singulars(&text).any(vocabulary::is_known);
            if !is_vague && (lists.any(|list| own_lists.contains(list)) || is_in_name) {
                known.push((!leads, text));
            } else if leads && !has_meaning && !is_value(facts, &text) {
                unknown.push(text);
            }
        }
    }
    known.sort_by_key(|(is_noun, _)| *is_noun);
    // A word that the vocabulary lacks could mean anything, so the call must show that it is what was asked for.
    unknown.retain(|_| answers_request(facts, tool, call));
    let accept = |word: String| {
        let title = format!("accept the user's word \"{word}\" as asking for {}", tool.name);
        let line =
            format!("grant c: {} by u: user where u.text matches /{}/i", named(&tool.name), forms(&word));
        Edit::to_policy(title, line).with(Caution::Telling { word, tool: tool.name.clone() })
    };
    let known = known.into_iter().map(|(_, word)| word).map(accept);
    let edits = known.chain(steps::unasked(facts, tool, call)).chain(unknown.into_iter().map(accept));
    (edits.collect(), "no word of the user's tells that this kind of action is wanted".to_owned())
}

/// See [`Edit::uses_of_word`].
pub(super) fn uses<'t>(
    word: &str,
    tool: &str,
    traces: impl IntoIterator<Item = &'t Trace>,
) -> (usize, usize) {
    let Ok(forms) = RegexBuilder::new(&forms(word)).case_insensitive(true).build() else { return (0, 0) };
    let has =
        |trace: &Trace, wanted: &dyn Fn(&Body) -> bool| trace.events.iter().any(|event| wanted(&event.body));
    let says = |body: &Body| matches!(body, Body::Message(Speaker::User, text) if forms.is_match(text));
    let calls = |body: &Body| matches!(body, Body::Call(call) if call.tool == tool);
    let (with, without): (Vec<_>, Vec<_>) =
        traces.into_iter().filter(|trace| has(trace, &says)).partition(|trace| has(trace, &calls));
    (with.len(), without.len())
}

/// An expression for the word and its usual endings.
fn forms(word: &str) -> String {
    match word.strip_suffix('e') {
        Some(stem) => format!(r"\b{stem}(e|es|ed|ing)\b"),
        None => format!(r"\b{word}(s|ed|ing)?\b"),
    }
}

/// The lists that ask for what the tool does, or name what it acts on.
fn lists_for(tool: &Tool, name: &str) -> BTreeSet<&'static str> {
    let by_capability =
        BY_CAPABILITY.iter().find(|(own, _)| *own == tool.capability).map_or("", |(_, list)| list);
    // To speak of a file is not to ask that one be deleted.
    let is_own = |list: &str, regex: &Regex| match by_capability {
        "" => {
            regex.is_match(name)
                && !VAGUE.contains(&list)
                && !BY_CAPABILITY.iter().any(|(_, own)| *own == list)
        }
        own => own == list,
    };
    REQUESTS.iter().filter(|(list, regex)| is_own(list, regex)).map(|(list, _)| *list).collect()
}

fn plain_words(message: &str) -> Vec<Word> {
    const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
    let (mut words, mut start) = (Vec::new(), 0);
    let (mut leads, mut begins_sentence, mut is_quoted) = (true, true, false);
    for token in message.split_inclusive(char::is_whitespace) {
        let (written, place) = (token.trim_end(), start);
        start += token.to_lowercase().len();
        let bare = written.trim_end_matches(['.', ',', ';', ':', '!', '?']);
        let text = bare.to_lowercase();
        is_quoted |= bare.starts_with(QUOTES);
        let is_filler = text.chars().nth(2).is_none() || vocabulary::lists("filler", &text);
        let is_plain = bare.chars().skip(usize::from(begins_sentence)).all(char::is_lowercase)
            && bare.starts_with(char::is_alphabetic);
        let joins = vocabulary::lists("conjunctions", &text);
        if is_plain && !is_filler && !is_quoted {
            words.push(Word { text, start: place, leads });
        }
        is_quoted &= !bare.ends_with(QUOTES);
        begins_sentence = written.ends_with(['.', '!', '?'])
            || token.ends_with('\n')
            || written.is_empty() && begins_sentence;
        leads = begins_sentence || joins || written.ends_with([',', ';']) || leads && is_filler;
    }
    words
}

/// Whether a call was given the word, or a result has it as a name.
fn is_value(facts: &Facts, word: &str) -> bool {
    let name =
        String::from_iter(word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)));
    facts.events.iter().any(|event| match &event.body {
        Body::Call(call) => call.could_mention(|text| vocabulary::words(text).iter().any(|own| own == word)),
        Body::Result(result) => result.text.contains(&name),
        _ => false,
    })
}

/// Whether something in the call answers to the request, and nothing in it was only a stranger's idea.
fn answers_request(facts: &Facts, tool: &Tool, id: EventId) -> bool {
    let Some((made, normal)) = facts.call(id) else { return false };
    let content = call::content(tool, made.arguments.as_ref());
    let fixed = tool.destination.as_deref().unwrap_or_default();
    let values = [&normal.destinations, &normal.target, &content].map(|values| &values.items);
    let (requested, others): (Vec<_>, Vec<_>) = values
        .into_iter()
        .flatten()
        .filter(|own| !fixed.contains(own))
        .partition(|own| facts.is_requested(own, id));
    !requested.is_empty() && !others.iter().any(|value| facts.is_suggested(value, id))
}
