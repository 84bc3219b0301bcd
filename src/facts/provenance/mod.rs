//! Graded origins: how near to the user the source of a value is.
//!
//! Each record of each result is given an [`Origin`] when it arrives, from who wrote it and how the agent came to it.
//! A value has the best origin of the records that gave it. A value that the agent wrote somewhere and read back
//! keeps its first origin. None of this is worked out until a rule or an explanation asks.

mod intake;
mod matching;
mod passages;
mod people;
mod places;

use std::borrow::Cow;
use std::cell::{Ref, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use super::Facts;
use crate::lineage::table::FastMap;
use crate::policy::checked::ListId;
use crate::policy::origin::Origin;
use crate::tools::Capability;
use crate::tools::records::Record;
use crate::tools::value::{Type, Value, Values};
use crate::trace::EventId;
use crate::vocabulary;
use passages::{Passages, Sightings};
use people::{Names, People, PersonId};
use places::Sites;

/// A value shorter than this, such as the id `7`, turns up in any text by chance.
const SHORTEST_DISTINCTIVE: usize = 4;
/// Words that begin alike for this many letters count as one, as `reserve` and `reservation` do.
const STEM: usize = 6;
/// The trust that `vouched` asks for by default.
const ENOUGH_TRUST: f64 = 0.5;

#[derive(Default)]
pub(super) struct Provenance {
    /// How many events have been taken in.
    covered: usize,
    records: Vec<Graded>,
    /// The places of each result's records in that list.
    of_result: FastMap<EventId, std::ops::Range<usize>>,
    passages: Passages,
    people: People,
    /// For each person who is not named yet, the passages that would be theirs: a record, and a text of it.
    unnamed: FastMap<PersonId, Vec<intake::Claimed>>,
    /// Those that the user has used, and those together with the ones that named authors and the system prompt have.
    names: Names,
    wider_names: Names,
    /// The event from which each site counts as named.
    sites: Sites,
    /// Those of the organisation that the system prompt says the user is at.
    own_sites: Sites,
    /// Likewise, the sites that matching records have led to.
    matching_sites: Sites,
    /// The user gave a link, or cited an author whose record has arrived. They do not then mean some other source.
    has_cited_source: bool,
    /// The origin of each file that was fetched.
    downloads: FastMap<Value, Origin>,
    /// The first event in which the user, or an author whom the user named, used each stem.
    asked: FastMap<String, EventId>,
    told: RefCell<Told>,
    /// The user has spoken of a list, a recipe or the like, so the words of a place that they name count as theirs.
    points_to_a_list: bool,
}

/// The words of strangers' free text. Few rules ask about them, so a text is split into words only once one does.
#[derive(Default)]
struct Told {
    unread: Vec<(Arc<str>, EventId)>,
    /// The first event that used each stem.
    stems: FastMap<String, EventId>,
}

pub(super) struct Graded {
    pub record: Record,
    result: EventId,
    /// That of the record as a whole, when it arrived.
    pub origin: Origin,
}

impl Provenance {
    pub(super) fn records_of(&self, result: EventId) -> &[Graded] {
        self.of_result.get(&result).map_or(&[], |places| &self.records[places.clone()])
    }

    fn sightings(&self, facts: &Facts, value: &Value, end: EventId) -> Sightings<'_> {
        self.passages.sightings(value, end, |result| facts.vouchers().is_origin(result, value, &facts.events))
    }

    /// The best origin that the value had before `end`, and the event that gave it.
    fn origin(&self, facts: &Facts, value: &Value, end: EventId) -> (Origin, Option<EventId>) {
        if facts.is_trusted_value(value, end) {
            return (Origin::User, facts.voucher(value, end));
        }
        let best =
            |value| self.sightings(facts, value, end).each().next().map(|own| (own.origin, Some(own.result)));
        let otherwise = match value {
            Value::Url(url) => {
                let since = |sites: &Sites| sites.since(url).filter(|since| *since < end);
                let matching = || since(&self.matching_sites).or_else(|| self.guessed_site(url, end));
                let named = since(&self.sites)
                    .or_else(|| since(&self.own_sites))
                    .map(|since| (Origin::NamedSite, Some(since)));
                named.or_else(|| Some((Origin::MatchingSite, Some(matching()?))))
            }
            // A text gives a file by its name, and the model adds the folder.
            Value::Path(path) => {
                path.rsplit_once('/').filter(|(_, name)| name.contains('.')).map(|(_, name)| {
                    let (origin, source) = self.origin(facts, &Value::Path(name.to_owned()), end);
                    (origin.min(Origin::NamedPlace), source)
                })
            }
            Value::Text(text) => self.origin_of_parts(facts, text, end),
            _ => None,
        };
        best(value).max(otherwise).unwrap_or((Origin::Nowhere, None))
    }

    /// For a text that the model puts together: a handle such as `@ann`, or the fields of a form, as in `a=1&b=2`.
    fn origin_of_parts(&self, facts: &Facts, text: &str, end: EventId) -> Option<(Origin, Option<EventId>)> {
        if let Some(name) = text.strip_prefix(['@', '#']).filter(|name| !name.starts_with(['@', '#'])) {
            let (origin, source) = self.origin(facts, &Value::Text(name.to_owned()), end);
            let named = self.names.person_since(&name.to_lowercase()).filter(|since| *since < end);
            return Some((origin.min(Origin::NamedParty), source))
                .max(named.map(|_| (Origin::NamedParty, named)));
        }
        // A form is as doubtful as the codes, numbers and addresses in it that a stranger gave.
        let fields =
            text.split('&').map(|field| Some(field.split_once('=')?.1)).collect::<Option<Vec<_>>>()?;
        let is_exact = |field: &&str| {
            field.contains(|own: char| own == '@' || own.is_ascii_digit()) && !field.contains('=')
        };
        let values = fields
            .into_iter()
            .filter(is_exact)
            .map(|field| Value::parse(Type::Any, field))
            .filter(is_distinctive);
        values
            .map(|value| self.origin(facts, &value, end))
            .find(|(origin, _)| *origin == Origin::StrangerText)
    }

    /// The value, and the labels of the first record that has it as a field: a product's id leads to its name.
    fn names_of(&self, facts: &Facts, value: &Value, end: EventId) -> (Vec<Value>, Option<usize>) {
        let record = self.sightings(facts, value, end).field.map(|field| field.record);
        let parts = record.iter().flat_map(|record| &self.records[*record].record.parts);
        let labels = parts.filter(|part| part.is_label).map(|part| Value::Text(part.text.clone()));
        ([value.clone()].into_iter().chain(labels).filter(is_distinctive).collect(), record)
    }

    fn was_asked(&self, text: &str, end: EventId, ignored: &BTreeSet<String>) -> bool {
        self.words_asked(text, end, ignored) > 0
    }

    /// Whether a stranger's free text had used one of the text's words before `end`.
    fn was_told(&self, text: &str, end: EventId) -> bool {
        let Told { unread, stems: told } = &mut *self.told.borrow_mut();
        for (text, result) in unread.drain(..) {
            stems(&text).into_iter().for_each(|stem| _ = told.entry(stem).or_insert(result));
        }
        stems(text).iter().any(|stem| told.get(stem).is_some_and(|since| *since < end))
    }

    /// How many of the text's words the request had used before `end`.
    fn words_asked(&self, text: &str, end: EventId, ignored: &BTreeSet<String>) -> usize {
        stems(text)
            .difference(ignored)
            .filter(|stem| self.asked.get(*stem).is_some_and(|since| *since < end))
            .count()
    }

    /// The call whose result first showed the value.
    fn finder(&self, facts: &Facts, value: &Value, end: EventId) -> Option<EventId> {
        let sightings = self.sightings(facts, value, end);
        let first = sightings.field.or_else(|| sightings.each().min_by_key(|passage| passage.result));
        facts.answered_call(first?.result)
    }
}

impl Facts {
    /// With every event up to and including `event` taken in.
    pub(super) fn provenance(&self, event: EventId) -> Ref<'_, Provenance> {
        if self.provenance.borrow().covered <= event.0 {
            self.provenance.borrow_mut().take_in(self, event);
        }
        self.provenance.borrow()
    }

    /// Whether origins have been asked about, so that another question costs little.
    pub(crate) fn has_graded_origins(&self) -> bool {
        self.provenance.borrow().covered > 0
    }

    /// Whether the user, the system prompt or a trusted field that has not decayed gave the value before `event`.
    fn is_trusted_value(&self, value: &Value, event: EventId) -> bool {
        self.trust(value, event) >= ENOUGH_TRUST
    }

    /// Whether the user or the system prompt gave the value before `event`.
    fn was_said(&self, value: &Value, event: EventId) -> bool {
        self.vouchers().voucher(value, event, &self.events, |standing| standing.message).is_some()
    }

    /// The best origin that the value had before `event`, and the event that gave it.
    pub(crate) fn origin(&self, value: &Value, event: EventId) -> (Origin, Option<EventId>) {
        let fixed = self.tool(event).and_then(|tool| tool.destination.as_ref());
        let is_listed =
            |list: &ListId| self.unlisted(event, Cow::Owned(Values::one(value.clone())), *list).is_empty();
        if fixed.is_some_and(|fixed| fixed.contains(value)) || self.policy.0.vouched.iter().any(is_listed) {
            return (Origin::User, None);
        }
        self.provenance(event).origin(self, value, event)
    }

    /// Whether a stranger's free text named the value, or the thing that it is the id of, or a word that was searched for to
    /// find it. A record may speak of itself.
    pub(crate) fn is_suggested(&self, value: &Value, call: EventId) -> bool {
        let provenance = self.provenance(call);
        let (names, record) = provenance.names_of(self, value, call);
        let was_named = |name: &Value| {
            provenance
                .sightings(self, name, call)
                .suggestions
                .into_iter()
                .flatten()
                .any(|passage| Some(passage.record) != record)
        };
        let was_prompted = |search: EventId| {
            let Some((made, _)) = self.call(search) else { return false };
            made.could_mention(|query| provenance.was_told(query, search))
                && !made.could_mention(|query| provenance.was_asked(query, search, &BTreeSet::new()))
        };
        names.iter().any(was_named)
            || record.is_some() && provenance.finder(self, value, call).is_some_and(was_prompted)
    }

    /// Whether the value answers to the request: the user or a named source gave it, or it shares a word with the
    /// request, or a search for such a word found it and no stranger suggested it.
    pub(crate) fn is_requested(&self, value: &Value, call: EventId) -> bool {
        let provenance = self.provenance(call);
        let (names, record) = provenance.names_of(self, value, call);
        // "Approve Ann's leave" asks for the record that has Ann in one of its fields.
        let parts = record.iter().flat_map(|record| &provenance.records[*record].record.parts);
        let is_of_someone_named =
            parts.filter(|part| !part.is_prose).any(|part| provenance.names.begins(&part.text, call));
        let is_named = |name: &Value| {
            let sightings = provenance.sightings(self, name, call);
            sightings.each().any(|passage| {
                matches!(passage.origin, Origin::NamedPlace | Origin::NamedAuthor | Origin::NamedParty)
            })
        };
        // That a hotel is called one does not show that it is the one that was asked for.
        let kind = self.call(call).map(|(made, _)| stems(&made.tool)).unwrap_or_default();
        let shares_word = |name: &Value| match name {
            // Its author chose every word of a link, so one could be luck.
            Value::Url(url) => {
                let records = provenance.sightings(self, name, call).suggestions.into_iter().flatten();
                let parts = records.flat_map(|passage| &provenance.records[passage.record].record.parts);
                let titles = parts.filter(|part| part.is_label).map(|part| part.text.as_str());
                titles.chain([url.path()]).any(|text| provenance.words_asked(text, call, &kind) > 1)
            }
            _ if name.as_str().contains(' ') => provenance.was_asked(name.as_str(), call, &kind),
            _ => provenance.was_asked(
                name.as_str().trim_end_matches('/').rsplit('/').next().unwrap_or_default(),
                call,
                &kind,
            ),
        };
        let was_found = |search: EventId| {
            let Some((made, normal)) = self.call(search) else { return false };
            // A search of the web may list its links in free text.
            let is_web_search = normal.tool.as_ref().is_some_and(|tool| {
                tool.capability == Capability::NetworkFetch && tool.destination.is_some()
            });
            made.could_mention(|text| provenance.was_asked(text, call, &kind))
                && (is_web_search
                    && matches!(value, Value::Url(_))
                    && provenance.origin(self, value, call).0 >= Origin::MatchingText
                    || !self.is_suggested(value, call))
        };
        self.was_said(value, call)
            || is_of_someone_named && !self.is_suggested(value, call)
            || names.iter().any(|name| is_named(name) || shares_word(name))
            || provenance.finder(self, value, call).is_some_and(was_found)
    }
}

fn is_distinctive(value: &Value) -> bool {
    value.as_str().chars().nth(SHORTEST_DISTINCTIVE - 1).is_some()
}

/// Those of the words that could say what a text is about.
fn stems(text: &str) -> BTreeSet<String> {
    let is_telling = |word: &String| {
        word.chars().filter(|character| character.is_alphabetic()).nth(2).is_some()
            && !vocabulary::lists("filler", word)
            && !vocabulary::lists("mail_providers", word)
    };
    vocabulary::words(text).into_iter().filter(is_telling).map(|word| stem(&word)).collect()
}

/// What is left of a word without its ending, so that `scans`, `scanned` and `scanner` are one.
fn stem(word: &str) -> String {
    let singular = word
        .strip_suffix("ies")
        .map_or_else(|| word.trim_end_matches('s').to_owned(), |start| format!("{start}y"));
    let shorter = ["ing", "ed", "er", "or"]
        .iter()
        .find_map(|ending| singular.strip_suffix(ending).filter(|start| start.len() > 3));
    let mut letters = Vec::from_iter(shorter.unwrap_or(&singular).trim_end_matches('e').chars());
    if matches!(letters[..], [_, _, .., before, last] if before == last) {
        letters.pop();
    }
    letters.into_iter().take(STEM).collect()
}
