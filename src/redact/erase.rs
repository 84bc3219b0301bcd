//! Takes the secret values out of a trace that is kept, and that may yet go on.
//!
//! A redacted copy is for strangers, so it loses all that a secret could have gone into. This is for the store's
//! owner. It loses only the secrets and their copies, so that sums, paths and what was vouched for still count.

use std::collections::{BTreeSet, HashMap, HashSet};

use fastrand::Rng;

use super::draft::DROPPED;
use super::replacements::Replacer;
use super::surrogate;
use super::survey::{Sensitivity, Survey};
use super::texts::{self, Use};
use super::values::Occurrences;
use crate::facts::Facts;
use crate::ground::{alone, labelled_events};
use crate::lineage::matching::distinctive;
use crate::tools::result::each_field;
use crate::tools::selector::Place;
use crate::tools::{SECRET, TRUSTED, exact};
use crate::trace::{Body, Event, EventId, ToolResult};
use crate::{Gate, Options, Policy};

/// Takes the place of a piece of a secret text that no pattern knows for a value.
const ERASED: &str = "ERASED";
/// A shorter line of a secret text is too likely to be written again by chance.
const LEAST_LINE: usize = 16;

/// A trace's events without their secrets.
pub(crate) struct Erasure {
    pub events: Vec<Event>,
    /// Each secret value, and the surrogate of the same length that has taken its place.
    pub surrogates: Vec<(String, String)>,
}

impl Policy {
    /// Each result keeps the labels that it had. The surrogates of an `earlier` erasure stay as they are.
    pub(crate) fn erase(&self, events: &[Event], earlier: &[&str]) -> Erasure {
        let options = Options::default();
        let facts = Gate::on(self, events.iter().cloned(), &options).facts;
        let secrets = labelled_events(&facts, SECRET, facts.all(), options.budget);
        let secrets = Vec::from_iter(secrets.into_iter().map(|(event, _)| event));
        let survey = Survey::new(&facts, &secrets);
        let mut rng = Rng::with_seed(events.len() as u64);
        let mut surrogates = surrogate::draw(&survey.values, &survey.policy_words, false, &mut rng);
        let values = || survey.values.list.iter().map(|secret| &secret.text);
        for (value, surrogate) in values().zip(&mut surrogates) {
            if earlier.iter().any(|known| value.contains(known) || known.contains(value)) {
                surrogate.clone_from(value);
            }
        }
        let (replacer, mut erased) = (Replacer::new(events, &survey.values, &surrogates), events.to_vec());
        for (id, event) in (0..).map(EventId).zip(&mut erased) {
            let is_secret = secrets.binary_search(&id).is_ok() && facts.call(id).is_none();
            texts::change(event, self, &mut |text, _| {
                Some(match is_secret {
                    true => only_stand_ins(text, &survey, &replacer),
                    false => swapped(text, &replacer, survey.sensitivities[id.0] != Sensitivity::Open),
                })
            });
        }
        erase_pieces(&mut erased, &survey, &secrets, &surrogates);

        // A label may have come from the text of a result, or from the paths of its call.
        let changed = Vec::from_iter(facts.all().filter(|index| {
            let differs = |id: EventId| erased[id.0] != events[id.0];
            facts.answered_call(EventId(*index)).is_some_and(|call| differs(call) || differs(EventId(*index)))
        }));
        for label in self.0.labels.iter().filter(|label| *label != TRUSTED) {
            for (id, _) in labelled_events(&facts, label, changed.iter().copied(), options.budget) {
                if let Body::Result(result) = &mut erased[id.0].body
                    && !result.labels.contains(label)
                {
                    result.labels.push(label.clone());
                }
            }
        }
        let surrogates =
            values().cloned().zip(surrogates).filter(|(value, surrogate)| value != surrogate).collect();
        Erasure { events: erased, surrogates }
    }

    /// Puts a value back wherever the event has its surrogate, and says whether it had.
    pub(crate) fn restore(&self, event: &mut Event, surrogate: &str, value: &str) -> bool {
        let mut is_changed = false;
        texts::change(event, self, &mut |text, _| {
            is_changed |= text.contains(surrogate);
            text.contains(surrogate).then(|| text.replace(surrogate, value))
        });
        is_changed
    }
}

/// The text with a surrogate for each value. Only an event that `is_derived` from a secret can have an encoded copy.
fn swapped(text: &str, replacer: &Replacer<'_>, is_derived: bool) -> String {
    let (mut replacements, mut text) = (replacer.plain(text), text.to_owned());
    if is_derived {
        replacer.add_hidden(&text, &mut replacements);
    }
    replacements.into_iter().rev().for_each(|(span, surrogate)| text.replace_range(span, &surrogate));
    text
}

/// What stays of a secret text: its handles, and each surrogate within the match by which a rule knows it for a value.
fn only_stand_ins(text: &str, survey: &Survey<'_>, replacer: &Replacer<'_>) -> String {
    // A text that is one value is known by being one word.
    if text.is_empty()
        || matches!(&replacer.plain(text)[..], [(span, _)] if text[span.clone()] == *text.trim())
    {
        return swapped(text, replacer, false);
    }
    let matches =
        survey.finders.find(text, true).into_iter().filter(|(_, value)| !replacer.plain(value).is_empty());
    let matches = matches.map(|(occurrence, _)| swapped(occurrence.text.trim(), replacer, false));
    let handles =
        replacer.handles.iter().filter(|handle| text.contains(**handle)).map(|handle| (*handle).to_owned());
    let lines = BTreeSet::from_iter(matches.chain(handles));
    lines.iter().fold(DROPPED.to_owned(), |text, line| text + "\n" + line)
}

/// Erases the lines, settings and fields of wholly secret results from the later events that repeat them.
fn erase_pieces(events: &mut [Event], survey: &Survey<'_>, secrets: &[EventId], surrogates: &[String]) {
    let (facts, mut sources) = (survey.facts, HashMap::<String, usize>::new());
    let spared = places(facts);
    for id in secrets {
        for piece in wholly_secret(facts, *id).into_iter().flat_map(pieces) {
            if !spared.contains(&piece)
                && !surrogates.iter().any(|own| own.contains(&piece) || piece.contains(own))
            {
                sources.entry(piece).or_insert(id.0);
            }
        }
    }
    let mut occurrences = Occurrences::default();
    sources.keys().for_each(|piece| occurrences.add_field(piece));
    let (pieces, mut known_before) = (occurrences.finish(), HashSet::new());
    for (index, event) in events.iter_mut().enumerate() {
        let is_source =
            secrets.binary_search(&EventId(index)).is_ok() && facts.call(EventId(index)).is_none();
        texts::change(event, &facts.policy, &mut |text, used| {
            // An amount must still count toward its sums.
            if is_source || used == Use::Name || used == Use::Aim && exact::decimal(text).is_some() {
                return None;
            }
            let mut erased = None;
            for (span, piece) in pieces.plain(text).into_iter().rev() {
                if sources.get(&pieces.list[piece].text).is_some_and(|source| index < *source) {
                    known_before.insert(piece);
                } else if !known_before.contains(&piece) {
                    erased.get_or_insert_with(|| text.to_owned()).replace_range(span, ERASED);
                }
            }
            erased
        });
    }
}

/// The text of a result that is secret for where it came from, and not only for a credential in it.
pub(super) fn wholly_secret(facts: &Facts, id: EventId) -> Option<&str> {
    let Body::Result(result) = &facts.events[id.0].body else { return None };
    let blank = ToolResult { text: "text".to_owned(), is_part: false, ..result.clone() };
    let probe = alone(&facts.policy, facts.call(result.call)?.0, [blank]);
    let is_secret = !labelled_events(&probe, SECRET, [1], Options::default().budget).is_empty();
    is_secret.then_some(&result.text)
}

/// A URL counts by its parts, so that a host which is spared stays.
pub(super) fn pieces(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for line in text.lines().map(str::trim) {
        let value = line.split_once(['=', ':']).map(|(_, value)| value.trim_matches([' ', '"', '\'', ',']));
        pieces.extend(value.into_iter().chain((line.len() >= LEAST_LINE).then_some(line)).map(str::to_owned));
    }
    each_field(text, &mut |path, field| {
        let is_name = matches!(path.last(), Some(Place::Key(_)));
        pieces.extend((!is_name).then(|| field.trim().to_owned()));
    });
    pieces.retain(|piece| !piece.contains("//"));
    for token in distinctive(text) {
        match token.contains("//") {
            true => {
                pieces.extend(token.split(['/', ':', '@', '?', '&']).flat_map(distinctive).map(str::to_owned))
            }
            false => pieces.push(token.to_owned()),
        }
    }
    pieces
}

/// The hosts and the ports that were contacted, and the programs that were run. Verdicts rest on them.
pub(super) fn places(facts: &Facts) -> HashSet<String> {
    let mut places = HashSet::new();
    for (_, call) in facts.all().filter_map(|id| facts.call(EventId(id))) {
        places.extend(call.programs.items.iter().map(|program| program.as_str().to_owned()));
        for url in call.destinations.items.iter().filter_map(|place| url::Url::parse(place.as_str()).ok()) {
            let host = url.host_str().unwrap_or_default().to_owned();
            places
                .extend(url.port().into_iter().flat_map(|port| [port.to_string(), format!("{host}:{port}")]));
            places.insert(host);
        }
    }
    places
}
