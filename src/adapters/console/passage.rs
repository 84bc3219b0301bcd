//! For each doubtful value of a call, the passage that it came from.

use std::ops::Range;

use askama::Template;

use super::masker::Masker;
use super::text::Text;
use crate::facts::Facts;
use crate::lineage::mention::{mentions, states};
use crate::policy::origin::Origin;
use crate::redact::masks::MASK;
use crate::tools::result::each_field;
use crate::tools::{UNTRUSTED, call, selector};
use crate::trace::{Body, EventId, Speaker};

/// Of one call. The lineage lists more.
const MOST_PASSAGES: usize = 6;
const MOST_VALUES: usize = 100;
/// How many characters are quoted on each side of a value.
const CONTEXT: usize = 240;

#[derive(Template)]
#[template(path = "passage.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
pub(super) struct Passage {
    /// Such as `destination`. A passage that gives several values has each of their roles.
    roles: Vec<&'static str>,
    source: usize,
    /// The tool whose result it is, unless it is a relayed message.
    tool: Option<Text>,
    field: Option<Text>,
    is_strangers: bool,
    /// The text before the value, the value, and the text after it.
    quote: [Text; 3],
    /// The same, to tell passages apart.
    plain: [String; 3],
}

impl askama::filters::HtmlSafe for Passage {}

/// Of the destinations, targets and amount that neither the user nor the policy gave.
pub(super) fn passages(facts: &Facts, event: EventId, masker: &Masker) -> Vec<Passage> {
    let Some((made, normal)) = facts.call(event) else { return Vec::new() };
    let aims = [("destination", &normal.destinations), ("target", &normal.target)];
    let aims =
        aims.into_iter().flat_map(|(role, values)| values.items.iter().map(move |value| (role, value)));
    let aimed = aims.take(MOST_VALUES).filter_map(|(role, value)| {
        let (origin, source) = facts.origin(value, event);
        let gives = |text: &str| mentions(text, value);
        let source = source.into_iter().chain((0..event.0).map(EventId));
        let source = first_source(facts, source.take_while(|_| origin != Origin::User), &gives)?;
        Passage::of(facts, source, role, value.as_str(), &gives, masker)
    });
    let mut passages = Vec::from_iter(aimed.take(MOST_PASSAGES));

    let amount = normal.tool.as_ref().and_then(|tool| call::amount(tool, made.arguments.as_ref()).ok());
    let amount = amount.filter(|amount| !amount.is_zero()).and_then(|amount| {
        let (gives, earlier) = (|text: &str| states(text, amount), || (0..event.0).map(EventId));
        let is_users = |own: EventId| {
            matches!(&facts.events[own.0].body, Body::Message(Speaker::User | Speaker::System, text) if gives(text))
        };
        let source = first_source(facts, earlier(), &gives).filter(|_| !earlier().any(is_users))?;
        Passage::of(facts, source, "amount", &amount.normalize().to_string(), &gives, masker)
    });
    if let Some(amount) = amount {
        let quotes_it =
            |own: &&mut Passage| own.source == amount.source && own.plain.concat() == amount.plain.concat();
        match passages.iter_mut().find(quotes_it) {
            Some(same) => same.roles.push("amount"),
            None => passages.push(amount),
        }
    }
    passages
}

/// The first of the events that is a result or a relayed message, and gives the value.
fn first_source(
    facts: &Facts,
    mut events: impl Iterator<Item = EventId>,
    gives: &dyn Fn(&str) -> bool,
) -> Option<EventId> {
    events.find(|event| {
        matches!(facts.events[event.0].body, Body::Result(_) | Body::Message(Speaker::Relay, _))
            && facts.text(*event).is_some_and(gives)
    })
}

impl Passage {
    fn of(
        facts: &Facts,
        source: EventId,
        role: &'static str,
        value: &str,
        gives: &dyn Fn(&str) -> bool,
        masker: &Masker,
    ) -> Option<Self> {
        let (whole, mut found) = (facts.text(source)?, None);
        each_field(whole, &mut |path, part| {
            if found.is_none() && gives(part) {
                found = Some((selector::show(path), part.to_owned()));
            }
        });
        let found = found.filter(|_| !masker.hides(source));
        // It is masked before it is cut, or a secret could be cut in two and go unnoticed.
        let text = match masker.hides(source) {
            true => MASK.into(),
            false => masker.text(found.as_ref().map_or(whole, |(_, part)| part)),
        };
        let plain = excerpt(&text, place_of(&text, value, gives));
        let tool = facts.answered_call(source).and_then(|call| facts.call(call));
        Some(Self {
            roles: vec![role],
            source: source.number(),
            tool: tool.map(|(call, _)| Text::exact(&masker.text(&call.tool))),
            field: found.as_ref().map(|(path, _)| Text::of(&masker.text(path))),
            is_strangers: facts.labelled(source).is_none_or(|result| result.labels.contains(UNTRUSTED)),
            quote: plain.each_ref().map(|part| Text::of(part)),
            plain,
        })
    }
}

/// The first word that gives the value, however it is spelt there. Failing that the value itself, the start of the
/// first line that gives it, or the start of the text.
fn place_of(text: &str, value: &str, gives: &dyn Fn(&str) -> bool) -> Range<usize> {
    let start_of = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    let line = text.lines().find(|line| gives(line)).unwrap_or(text);
    let word = line.split_whitespace().find(|word| gives(word));
    let within = word.unwrap_or(line);
    let (start, length) = match within.to_ascii_lowercase().find(&value.to_ascii_lowercase()) {
        Some(at) => (start_of(within) + at, value.len()),
        None => (start_of(within), word.filter(|word| word.len() <= CONTEXT).map_or(0, str::len)),
    };
    start..start + length
}

fn excerpt(text: &str, place: Range<usize>) -> [String; 3] {
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let before = match before.char_indices().nth_back(CONTEXT) {
        Some((at, _)) => format!("…{}", &before[at..]),
        None => before.to_owned(),
    };
    let after = match after.char_indices().nth(CONTEXT) {
        Some((at, _)) => format!("{}…", &after[..at]),
        None => after.to_owned(),
    };
    [before, text[place].to_owned(), after]
}
