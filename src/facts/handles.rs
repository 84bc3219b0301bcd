//! Tracks handles: the placeholders that the model is shown in place of hidden results, and the calls that pass them
//! on.

use std::collections::BTreeSet;

use super::Facts;
use crate::input::json;
use crate::lineage::table::FastMap;
use crate::trace::{Body, EventId};

#[derive(Default)]
pub(super) struct Handles {
    sources: FastMap<Vec<u8>, Vec<EventId>>,
    /// The first byte and the length of each. The runtime's are all alike, so a text is searched once for them all.
    shapes: BTreeSet<(Option<u8>, usize)>,
    pub(super) screened: Vec<EventId>,
}

impl Handles {
    pub(super) fn add(&mut self, handle: &str, source: EventId) {
        self.shapes.insert((handle.bytes().next(), handle.len()));
        self.sources.entry(handle.into()).or_default().push(source);
    }

    fn held_by<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = &'a EventId> {
        let pieces = self.shapes.iter().flat_map(move |(first, length)| {
            let starts =
                (0..=text.len()).filter(move |start| first.is_none() || text.get(*start) == first.as_ref());
            starts.filter_map(move |start| text.get(start..start + length))
        });
        pieces.filter_map(|piece| self.sources.get(piece)).flatten()
    }
}

impl Facts {
    /// The hidden results whose handles a call holds, and so will be filled in with.
    pub(crate) fn handles_in(&self, id: EventId) -> impl Iterator<Item = EventId> + use<> {
        let mut held = Vec::new();
        if let Some((call, _)) = (!self.handles.shapes.is_empty()).then(|| self.call(id)).flatten() {
            held.extend(self.handles.sources.values().flatten().take_while(|_| call.arguments.is_none()));
            for argument in call.arguments.iter().flat_map(|arguments| arguments.values()) {
                json::each_text(argument, &mut |text| held.extend(self.handles.held_by(text.as_bytes())));
            }
        }
        held.sort();
        held.dedup();
        held.into_iter().take_while(move |source: &EventId| *source < id)
    }

    /// Each hidden result that has a handle, with that and its text, in no order.
    pub(crate) fn hidden_values(&self) -> impl Iterator<Item = (EventId, &str, &str)> {
        self.handles.sources.values().flatten().filter_map(|source| match &self.events[source.0].body {
            Body::Result(result) => Some((*source, result.handle.as_deref()?, result.text.as_str())),
            _ => None,
        })
    }

    /// The calls whose results are screened.
    pub(crate) fn screened_calls(&self) -> &[EventId] {
        &self.handles.screened
    }

    /// The hidden result that a handle stands for.
    pub(crate) fn behind(&self, handle: &str) -> Option<EventId> {
        self.handles.sources.get(handle.as_bytes())?.first().copied()
    }
}
