//! A transaction's trace as the journal has it, after all that came before it in its conversation.

use serde_json::{Map, Value as Json, json};

use super::error::Result;
use super::journal::Journal;
use super::journal::outbox::Effect;
use super::journal::transactions::Entry;
use super::{Delivery, RuntimeError};
use crate::Policy;
use crate::gate::repair::take_back;
use crate::trace::{Body, Call, Event, EventId, LineReader, Status, ToolResult, event_line};

pub(super) struct Record {
    pub events: Vec<Event>,
    /// The effects of earlier transactions, whose receipts may still be cited.
    pub past_effects: Vec<Effect>,
    /// Of its own lines.
    pub digest: String,
}

impl Record {
    pub(super) fn load(journal: &Journal, entry: &Entry, policy: &Policy) -> Result<Self> {
        let mut reading = Reading { reader: LineReader::default(), events: Vec::new() };
        let mut past_effects = Vec::new();
        for earlier in journal.earlier(entry)? {
            let (start, effects) = (reading.events.len(), journal.effects(&earlier.id)?);
            reading.read(&earlier, &journal.lines(&earlier.id)?)?;
            reading.conclude(&earlier, start, &effects, policy, journal.has_lasting_changes(&earlier)?)?;
            reading.repair(journal, &earlier)?;
            past_effects.extend(effects);
        }
        reading.events.iter_mut().for_each(|event| event.is_past = true);
        let lines = journal.lines(&entry.id)?;
        reading.read(entry, &lines)?;
        reading.repair(journal, entry)?;
        Ok(Self { events: reading.events, past_effects, digest: entry.digest(&json!(lines)) })
    }
}

struct Reading {
    reader: LineReader,
    events: Vec<Event>,
}

impl Reading {
    fn read(&mut self, entry: &Entry, lines: &[String]) -> Result<()> {
        for line in lines {
            let damaged =
                |error| RuntimeError::Journal(format!("the trace of {} is damaged: {error}", entry.id));
            self.events.push(self.reader.read(line, &self.events).map_err(damaged)?);
        }
        Ok(())
    }

    fn repair(&mut self, journal: &Journal, entry: &Entry) -> Result<()> {
        journal.repair(&entry.id)?.events().for_each(|event| take_back(&mut self.events, event));
        Ok(())
    }

    /// Says what became of each call from `start` on, and adds the answers that came on release.
    fn conclude(
        &mut self,
        entry: &Entry,
        start: usize,
        effects: &[Effect],
        policy: &Policy,
        changes_last: bool,
    ) -> Result<()> {
        let answered: Vec<EventId> = self.events[start..]
            .iter()
            .filter_map(|event| if let Body::Result(result) = &event.body { Some(result.call) } else { None })
            .collect();
        let time = self.events.last().and_then(|event| event.time);
        for id in (start..self.events.len()).map(EventId) {
            let Body::Call(call) = &mut self.events[id.0].body else { continue };
            let effect = effects.iter().find(|effect| effect.event == id);
            let was_held = call.status == Status::Held;
            let stands = match effect {
                Some(effect) => effect.stands() || effect.state == Delivery::Failed && !was_held,
                None if was_held || !answered.contains(&id) => false,
                // A command that changed nothing still ran on files that are now gone.
                None => changes_last || policy.tool(&call.tool).is_some_and(|tool| tool.capability.is_read()),
            };
            if call.status != Status::Refused {
                call.status = if stands { Status::Made } else { Status::Undone };
            }
            // The host may have shown it to the model.
            if let Some(Effect { state, said: Some(said), .. }) = effect.filter(|_| was_held) {
                let result = Event { time, ..ToolResult::event(id, said.clone(), *state != Delivery::Sent) };
                let next = EventId(self.events.len());
                self.read(entry, &[event_line(next, next, &result)])?;
            }
        }
        Ok(())
    }
}

pub(super) fn call_at(events: &[Event], id: EventId) -> Option<(&Call, &Map<String, Json>)> {
    let Body::Call(call) = &events.get(id.0)?.body else { return None };
    Some((call, call.arguments.as_ref()?))
}
