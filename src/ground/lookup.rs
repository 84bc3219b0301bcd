//! Hash lookups for joins. They find a binder's events by a value, by what they mention, or by what was copied from
//! them, so that a join need not scan the trace.

use super::{Grounded, Grounder};
use crate::facts::Facts;
use crate::facts::paths::Sources;
use crate::lineage::mention::{each_url_key, each_word_key, url_key, word_keys};
use crate::lineage::table::{Key, Table, key};
use crate::policy::checked::{AccessPath, Kinds, Match, Read, Route};
use crate::tools::result;
use crate::tools::value::Value;
use crate::trace::EventId;

/// The key of the events that could match anything, as when a value is not known.
pub(super) const ANY: Key = 0;

/// An index's events, by the keys of one way.
#[derive(Default)]
pub(super) struct Keyed {
    pub sources: Sources,
    /// How many of them have been added.
    added: usize,
    /// The same for the URLs in their texts, which are costly and so wait until one is looked for.
    added_urls: usize,
    has_urls: bool,
    /// How many of the graph's revealed events have been added.
    revealed: usize,
}

/// Where to look: under these keys, and at these events.
#[derive(Default)]
pub(super) struct Probe {
    pub keys: Vec<Key>,
    pub events: Vec<EventId>,
}

/// Whether the field is known and cannot change.
fn is_fixed(facts: &Facts, event: EventId, read: Read) -> bool {
    !(facts.field(facts.whole(read.field)).is_late() && facts.awaits_result(event))
}

/// The keys of a field that stands on the binder's side of a match, other than those of URLs in a text. Of the
/// words of a value that is to be mentioned, `table` needs only one.
fn own_keys(
    facts: &Facts,
    event: EventId,
    (own, by): (Read, Match),
    table: Option<&Table<EventId>>,
) -> Vec<Key> {
    let event = own.subject.of(event, facts);
    if !is_fixed(facts, event, own) {
        return vec![ANY];
    }
    if by == Match::SameNumber {
        return vec![facts.number(event, own.field).map_or(ANY, key)];
    }
    let (values, mut keys) = (facts.values(event, own.field), Vec::new());
    if values.gap.is_some() || (by == Match::Within && values.items.is_empty()) {
        return vec![ANY];
    }
    for value in &values.items {
        match (by, table) {
            (Match::Mentions, _) => each_word_key(value.as_str(), &mut |word| keys.push(word)),
            (Match::IsMentioned, Some(table)) => keys.extend(mention_key(table, value)),
            (Match::IsMentioned, None) => keys.extend(word_keys(value).chain(as_url(value))),
            _ => keys.push(key(value.as_str())),
        }
    }
    keys
}

/// Every key by which a new event could be found.
pub(super) fn keys_of(facts: &Facts, event: EventId, own: Read, by: Match) -> Vec<Key> {
    let mut keys = own_keys(facts, event, (own, by), None);
    if by == Match::Mentions {
        each_text(facts, event, &AccessPath::Values(own, by, own), &mut |text| {
            each_url_key(text, &mut |url| keys.push(url))
        });
    }
    keys
}

fn as_url(value: &Value) -> Option<Key> {
    if let Value::Url(url) = value { Some(url_key(url)) } else { None }
}

/// A key that every text has that mentions the value. With none, no text does.
fn mention_key(table: &Table<EventId>, value: &Value) -> Option<Key> {
    as_url(value).or_else(|| table.rarest(word_keys(value)))
}

/// The texts of the binder's event in which the way looks for a mention.
fn each_text(facts: &Facts, event: EventId, way: &AccessPath, visit: &mut dyn FnMut(&str)) {
    if let AccessPath::Values(own, ..) = way {
        let values = facts.values(own.subject.of(event, facts), own.field);
        values.items.iter().for_each(|text| visit(text.as_str()));
    } else if let Some(text) = facts.text(event) {
        visit(text);
        result::each_field(text, &mut |_, part| visit(part));
    }
}

impl Keyed {
    fn catch_up(&mut self, facts: &Facts, indexed: &[EventId], way: &AccessPath) {
        for event in indexed[self.added..].iter().copied() {
            let Sources { pieces, table, .. } = &mut self.sources;
            match *way {
                AccessPath::Values(own, by, _) => {
                    own_keys(facts, event, (own, by), Some(table))
                        .into_iter()
                        .for_each(|key| table.add(key, event));
                    let values = (by == Match::IsMentioned)
                        .then(|| facts.values(own.subject.of(event, facts), own.field));
                    self.has_urls |=
                        values.is_some_and(|values| values.items.iter().any(|own| as_url(own).is_some()));
                }
                AccessPath::Supplies => each_text(facts, event, way, &mut |text| {
                    each_word_key(text, &mut |word| table.add(word, event));
                }),
                AccessPath::Quoted(_, list) => {
                    facts.found(event, list).iter().for_each(|value| table.add(pieces.add(value), event));
                }
                // Every event could then pass a path on, and so is found as one that does.
                AccessPath::Reaches(_, Route::By(kinds)) if kinds.has(Kinds::DECLARED) => {}
                AccessPath::Reaches(_, Route::By(kinds)) => facts.add_source(&mut self.sources, event, kinds),
                AccessPath::Reaches(_, route) if facts.graph(route).is_in_view(event) => {
                    table.add(ANY, event)
                }
                AccessPath::Reaches(..) => {}
            }
        }
        self.added = indexed.len();
    }

    /// The key under which the texts are that mention the value.
    fn mentioning(
        &mut self,
        facts: &Facts,
        indexed: &[EventId],
        way: &AccessPath,
        value: &Value,
    ) -> Option<Key> {
        if as_url(value).is_none() {
            self.catch_up(facts, indexed, way);
            return mention_key(&self.sources.table, value);
        }
        for event in indexed[self.added_urls..].iter().copied() {
            each_text(facts, event, way, &mut |text| {
                each_url_key(text, &mut |url| self.sources.table.add(url, event))
            });
        }
        self.added_urls = indexed.len();
        as_url(value)
    }
}

impl Grounder<'_> {
    /// `None` if the way says nothing here, as when the other side is not known.
    pub(super) fn probe(
        &mut self,
        indexed: &[EventId],
        keyed: &mut Keyed,
        way: &AccessPath,
    ) -> Grounded<Option<Probe>> {
        let (facts, mut probe) = (self.facts, Probe::default());
        match *way {
            AccessPath::Values(..) => match self.other_keys(indexed, keyed, way) {
                Some(keys) => probe.keys = keys,
                None => return Ok(None),
            },
            AccessPath::Supplies => {
                let Some(element) = self.element else { return Ok(None) };
                let values = facts.values_at(element.slot);
                let value = values.items.get(element.index);
                probe.keys.extend(value.and_then(|value| keyed.mentioning(facts, indexed, way, value)));
            }
            AccessPath::Quoted(sink, _) => {
                let sink = self.event(sink);
                if facts.call(sink).is_some_and(|(call, _)| call.arguments.is_none()) {
                    return Ok(None);
                }
                keyed.catch_up(facts, indexed, way);
                probe.events.extend(facts.handles_in(sink));
                if !keyed.sources.pieces.is_empty() {
                    probe.keys = keyed.sources.pieces.found_in(&facts.written(sink));
                }
            }
            AccessPath::Reaches(_, Route::By(kinds)) if !kinds.is_selective() => return Ok(None),
            AccessPath::Reaches(sink, Route::By(kinds)) => {
                keyed.catch_up(facts, indexed, way);
                for event in facts.onward(self.event(sink), kinds).keys().copied() {
                    probe.keys.extend(facts.repeated_keys(&keyed.sources, event, kinds));
                    probe.events.extend(facts.similar(&keyed.sources, event).into_iter().chain([event]));
                }
            }
            AccessPath::Reaches(sink, route) => {
                let (graph, sink) = (facts.graph(route), self.event(sink));
                if graph.follows_context(sink) {
                    let Some(revealed) = graph.revealed() else { return Ok(None) };
                    keyed.catch_up(facts, indexed, way);
                    let listed =
                        revealed[keyed.revealed..].iter().filter(|own| indexed.binary_search(own).is_ok());
                    listed.for_each(|event| keyed.sources.table.add(ANY, *event));
                    keyed.revealed = revealed.len();
                    probe.keys.push(ANY);
                }
                probe.events = graph.bypassing(sink);
            }
        }
        self.charge(probe.events.len() as u64)?;
        Ok(Some(probe))
    }

    /// For a match of values, the keys of the binder's events that could match the other side's.
    pub(super) fn other_keys(
        &self,
        indexed: &[EventId],
        keyed: &mut Keyed,
        way: &AccessPath,
    ) -> Option<Vec<Key>> {
        let AccessPath::Values(_, by, other) = *way else { return None };
        let (facts, event, mut keys) = (self.facts, self.event(other.subject), vec![ANY]);
        if !is_fixed(facts, event, other) {
            return None;
        }
        keyed.catch_up(facts, indexed, way);
        if by == Match::SameNumber {
            return Some(vec![ANY, key(facts.number(event, other.field).ok()?)]);
        }
        let values = facts.values_at(self.slot(other));
        if values.gap.is_some() || (by == Match::Contains && values.items.is_empty()) {
            return None;
        }
        for value in &values.items {
            match by {
                Match::Mentions => keys.extend(keyed.mentioning(facts, indexed, way, value)),
                Match::IsMentioned => {
                    each_word_key(value.as_str(), &mut |word| keys.push(word));
                    // An event that is still to come may be the first with a URL.
                    if keyed.has_urls || self.waits.is_some() {
                        each_url_key(value.as_str(), &mut |url| keys.push(url));
                    }
                }
                _ => keys.push(key(value.as_str())),
            }
        }
        Some(keys)
    }
}
