//! Puts items into a trace: groups calls into turns, and matches each answer to its call.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::item::{Answer, Item, Request};
use super::{Body, Call, Event, EventId, Speaker, ToolResult, Trace};
use crate::tools::folders::Folders;

#[derive(Default)]
pub(super) struct Builder {
    trace: Trace,
    /// The time of the events that are added next.
    pub time: Option<Timestamp>,
    /// Their place in the file.
    place: Arc<str>,
    /// The session's first folder, if the format records it.
    folders: Option<Arc<Folders>>,
    /// Whether the next call joins the last.
    turn_is_open: bool,
    turns: usize,
    model_has_acted: bool,
    /// What the model said in the middle of a turn. It follows the calls, to keep them together.
    deferred: Vec<(Event, Arc<str>)>,
    /// Calls under each key that an answer may know them by: the latest turn first, then in order.
    waiting: HashMap<Key, BTreeSet<(Reverse<usize>, EventId)>>,
    latest: HashMap<String, EventId>,
    results: HashMap<EventId, EventId>,
}

/// An id and a tool, where `None` stands for any. A call with no id has the empty one.
type Key = (Option<String>, Option<String>);

impl Builder {
    /// Notes where the events that are added next are recorded.
    pub(super) fn at(&mut self, place: &str) {
        self.place = place.into();
    }

    pub(super) fn extend(&mut self, items: impl IntoIterator<Item = Item>) {
        for item in items {
            match item {
                Item::Say(speaker, text) => self.say(speaker, text),
                Item::Call(request) => _ = self.call(request),
                Item::Answer(answer) => self.answer(answer),
                Item::TurnEnd => self.end_turn(),
            }
        }
    }

    pub(super) fn say(&mut self, speaker: Speaker, text: String) {
        self.model_has_acted |= speaker == Speaker::Agent;
        match speaker {
            Speaker::Agent | Speaker::Relay if text.is_empty() => {}
            Speaker::Agent if self.turn_is_open => {
                let event = Event { time: self.time, ..Body::Message(speaker, text).into() };
                self.deferred.push((event, self.place.clone()));
            }
            _ => _ = self.push(Body::Message(speaker, text).into()),
        }
    }

    /// Adds text that `author` wrote, or someone outside the trace.
    pub(super) fn relay(&mut self, text: String, author: Option<EventId>) {
        if !text.is_empty() {
            self.push(Event {
                from: author.into_iter().collect(),
                ..Body::Message(Speaker::Relay, text).into()
            });
        }
    }

    /// Adds a summary of the context. If the model has not acted yet, that context is elsewhere.
    pub(super) fn summary(&mut self, text: String) {
        self.end_turn();
        let last = self.trace.events.len().checked_sub(1).filter(|_| self.model_has_acted);
        self.relay(text, last.map(EventId));
    }

    /// Notes the folder that the agent is in, and says whether that is another than the session's first.
    pub(super) fn enter(&mut self, folder: &str) -> bool {
        let first = self.folders.get_or_insert_with(|| Folders::new(Path::new(folder), None));
        first.workspace.as_deref() != Some(folder)
    }

    pub(super) fn turns(&self) -> usize {
        self.turns
    }

    pub(super) fn model_has_acted(&self) -> bool {
        self.model_has_acted
    }

    pub(super) fn call(&mut self, Request { id, tool, arguments }: Request) -> EventId {
        let joins_turn = self.turn_is_open;
        self.turns += usize::from(!joins_turn);
        let body = Body::Call(Call {
            tool: tool.clone(),
            arguments: arguments.into(),
            joins_turn,
            folders: self.folders.clone(),
            ..Call::default()
        });
        let call = self.append(body.into());
        self.turn_is_open = true;
        self.model_has_acted = true;
        for id in [Some(id.clone().unwrap_or_default()), None] {
            for tool in [Some(tool.clone()), None] {
                self.waiting.entry((id.clone(), tool)).or_default().insert((Reverse(self.turns), call));
            }
        }
        self.latest.extend(id.map(|id| (id, call)));
        call
    }

    /// An answer to no call is relayed, and so is a further answer to a call.
    pub(super) fn answer(&mut self, answer: Answer) {
        if let Some(call) = self.waiting_for(&answer) {
            return self.result(call, answer.text, answer.failed);
        }
        if let Some(earlier) =
            answer.id.and_then(|id| self.call_named(&id)).and_then(|call| self.result_of(call))
        {
            earlier.failed = answer.failed;
            if earlier.text == answer.text {
                return;
            }
        }
        // Even with no text, the model has been told something.
        self.push(Body::Message(Speaker::Relay, answer.text).into());
    }

    /// Ids may be missing or repeated. Then answers go to the latest turn's calls in order.
    fn waiting_for(&mut self, Answer { id, tool, .. }: &Answer) -> Option<EventId> {
        let mut keys = vec![(id.clone(), tool.clone())];
        if id.is_some() {
            keys.extend([(id.clone(), None), (Some(String::new()), tool.clone())]);
        }
        keys.iter().find_map(|key| {
            let calls = self.waiting.get_mut(key)?;
            std::iter::from_fn(|| calls.pop_first())
                .map(|(_, call)| call)
                .find(|call| !self.results.contains_key(call))
        })
    }

    /// `call` must not have a result yet.
    pub(super) fn result(&mut self, call: EventId, text: String, failed: bool) {
        let result = self.push(ToolResult::event(call, text, failed));
        self.results.insert(call, result);
    }

    pub(super) fn result_of(&mut self, call: EventId) -> Option<&mut ToolResult> {
        match &mut self.trace.events[self.results.get(&call)?.0].body {
            Body::Result(result) => Some(result),
            _ => None,
        }
    }

    pub(super) fn call_named(&self, id: &str) -> Option<EventId> {
        self.latest.get(id).copied()
    }

    pub(super) fn call_at(&mut self, call: EventId) -> Option<&mut Call> {
        match &mut self.trace.events[call.0].body {
            Body::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(super) fn end_turn(&mut self) {
        self.turn_is_open = false;
        for (event, place) in self.deferred.drain(..) {
            self.trace.push(event);
            self.trace.places.push(place);
        }
    }

    fn push(&mut self, event: Event) -> EventId {
        self.end_turn();
        self.append(event)
    }

    fn append(&mut self, event: Event) -> EventId {
        self.trace.places.push(self.place.clone());
        self.trace.push(Event { time: self.time, ..event })
    }

    pub(super) fn finish(mut self) -> Trace {
        self.end_turn();
        self.trace
    }
}
