//! The texts that results have shown, each with its origin, indexed so that those which give a value can be found.

use std::cell::RefCell;
use std::sync::Arc;

use crate::lineage::mention::{each_url_key, each_word_key, mentions, url_key, word_keys};
use crate::lineage::table::{FastMap, Table, split};
use crate::policy::origin::Origin;
use crate::tools::value::Value;
use crate::trace::EventId;

pub(super) struct Passage {
    pub text: Arc<str>,
    pub origin: Origin,
    /// The result that it is a part of.
    pub result: EventId,
    /// The event from which it has this origin: that result, or a later message that named its author.
    pub since: EventId,
    pub record: usize,
    /// It gives only the value that it is. Otherwise it gives each value that it mentions.
    pub is_field: bool,
    /// It is its record's title. The same record may be shown again, and that does not suggest it.
    pub is_title: bool,
}

#[derive(Default)]
pub(super) struct Passages {
    all: Vec<Passage>,
    index: Table<u32>,
    found: RefCell<FastMap<Value, Found>>,
}

/// The first passages that give one value, by their places in the list.
#[derive(Clone, Copy, Default)]
struct Found {
    tried: usize,
    /// For each origin.
    first: [Option<u32>; Origin::ALL.len()],
    /// The first field that is the value.
    field: Option<u32>,
    /// The first two pieces of strangers' free text, of different records.
    suggestions: [Option<u32>; 2],
}

/// Where a value had been seen by some moment.
pub(super) struct Sightings<'a> {
    first: [Option<&'a Passage>; Origin::ALL.len()],
    pub field: Option<&'a Passage>,
    pub suggestions: [Option<&'a Passage>; 2],
}

impl<'a> Sightings<'a> {
    /// For each origin that the value has, the first passage, from the strongest origin down.
    pub(super) fn each(&self) -> impl Iterator<Item = &'a Passage> {
        self.first.into_iter().rev().flatten()
    }
}

impl Passages {
    pub(super) fn add(&mut self, passage: Passage) {
        let place = u32::try_from(self.all.len()).unwrap_or(u32::MAX);
        let mut add = |key| self.index.add(key, place);
        each_word_key(&passage.text, &mut add);
        each_url_key(&passage.text, &mut add);
        self.all.push(passage);
    }

    /// Where the value was seen before `end`. `is_origin` says whether a result cannot have had it from the agent.
    /// Each passage is read once for a value, however often it is asked about.
    pub(super) fn sightings(
        &self,
        value: &Value,
        end: EventId,
        is_origin: impl Fn(EventId) -> bool,
    ) -> Sightings<'_> {
        let key = match value {
            Value::Url(url) => Some(url_key(url)),
            _ => self.index.rarest(word_keys(value)),
        };
        let likely = key.map_or(&[][..], |key| self.index.get(key));
        let mut found = self.found.borrow().get(value).copied().unwrap_or_default();
        let untried = &likely[split(likely, |place| (*place as usize) < found.tried)..];
        for place in untried {
            let passage = &self.all[*place as usize];
            let is_first = found.first[passage.origin as usize].is_none();
            let is_field = passage.is_field && found.field.is_none();
            let is_suggestion = passage.origin == Origin::StrangerText
                && !(passage.is_title && *passage.text == *value.as_str())
                && match found.suggestions {
                    [Some(first), None] => self.all[first as usize].record != passage.record,
                    [first, _] => first.is_none(),
                };
            if (is_first || is_field || is_suggestion) && passage.gives(value) && is_origin(passage.result) {
                found.first[passage.origin as usize].get_or_insert(*place);
                found.field = found.field.or(passage.is_field.then_some(*place));
                if is_suggestion {
                    found.suggestions[usize::from(found.suggestions[0].is_some())] = Some(*place);
                }
            }
        }
        if !untried.is_empty() {
            self.found.borrow_mut().insert(value.clone(), Found { tried: self.all.len(), ..found });
        }
        let seen =
            |place: Option<u32>| Some(&self.all[place? as usize]).filter(|passage| passage.since < end);
        Sightings {
            first: found.first.map(seen),
            field: seen(found.field),
            suggestions: found.suggestions.map(seen),
        }
    }
}

impl Passage {
    fn gives(&self, value: &Value) -> bool {
        match value {
            _ if !self.is_field => mentions(&self.text, value),
            Value::Url(_) => !self.text.contains(char::is_whitespace) && mentions(&self.text, value),
            _ => self.text.eq_ignore_ascii_case(value.as_str()),
        }
    }
}
