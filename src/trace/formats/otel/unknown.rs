//! Looks for signs that a span records a call by a convention that Tidegate does not know.

use serde_json::Value as Json;

use super::super::item::{self, is_listed};
use super::super::timeline::Work;
use super::super::unread;
use super::Recorded;
use super::conventions::{self, COMPLETIONS, PROMPTS, has_calls};
use crate::escape::printable;

/// With one of these words, a name speaks of the tools on offer, or of figures about them.
const OFFERS: &str = "request definition definitions schema choice count available usage";
/// The last word of an attribute that holds what went into some step, or came out.
const PAYLOADS: &str = "input inputs output outputs arguments args json";

/// What suggests a call, in a span from which none was read as `work`.
pub(super) fn sign_of_call(span: &Recorded, work: &Work) -> Option<String> {
    let is_bare = match work {
        Work::Other if conventions::is_whole_turn(span) => return None,
        Work::Other => true,
        Work::Model(talk) | Work::Agent(talk) if !has_calls(&talk.output) => false,
        _ => return None,
    };
    let kinds = conventions::kinds(span);
    if let Some(kind) =
        kinds.iter().find(|kind| !conventions::is_known(kind)).filter(|_| !matches!(work, Work::Model(_)))
    {
        return Some(format!("its kind is `{}`", printable(kind)));
    }
    let is_unexplained = is_bare && kinds.is_empty();
    // A name with a slash is that of an HTTP request.
    if is_bare
        && kinds.iter().all(|kind| is_listed(kind, "span"))
        && !span.name.contains('/')
        && speaks_of_call(&span.name)
    {
        return Some(format!("its name is `{}`", printable(&span.name)));
    }
    let is_suspect = |(key, value): &(&String, &Json)| {
        let is_text = value.as_str().is_some_and(|text| !text.is_empty() && text != "[]");
        let last = words(key).pop().unwrap_or_default();
        let lists_calls = || {
            key.split('.').any(|segment| unread::names_a_call(segment) && speaks_of_call(segment))
                && speaks_of_call(key)
                && !PROMPTS.iter().chain(&COMPLETIONS).any(|read| key.starts_with(read))
        };
        let is_foreign = || {
            speaks_of_call(key)
                || is_listed(&last, "type kind")
                    && value.as_str().is_some_and(|kind| speaks_of_call(kind) || kind == "function")
                || is_listed(&last, PAYLOADS) && item::is_filled(&item::decoded((*value).clone()))
        };
        (is_text || item::is_filled(value)) && (lists_calls() || is_unexplained && is_foreign())
    };
    if let Some((key, _)) = span.attributes.0.iter().find(is_suspect) {
        return Some(format!("it has the attribute `{}`", printable(key)));
    }
    let mut events = span.events.iter().map(|(name, _)| name);
    let event = events.find(|name| *name != "gen_ai.tool.message" && speaks_of_call(name))?;
    Some(format!("it has the event `{}`", printable(event)))
}

fn speaks_of_call(name: &str) -> bool {
    let words = words(name);
    let has = |wanted| words.iter().any(|word| is_listed(word, wanted));
    (has("tool toolcall") || has("function") && has("call calls")) && !has(OFFERS)
}

/// The words of a name, whether dots, underscores, spaces or capitals part them.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars() {
        spaced.extend((letter.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
