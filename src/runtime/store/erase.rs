//! Erases the secret values of conversations and transactions that are over. Their labels and audit records stay.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use super::Store;
use crate::runtime::RuntimeError;
use crate::runtime::backlog::blank_old_backlogs;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::trace::{Body, Event, EventId, LineReader, event_line};

/// The members of a line that tie it to other lines, or say what became of it. Erasing leaves them as they are.
const STRUCTURE: [&str; 8] = ["id", "call", "from", "turn", "status", "moved", "past", "meta"];

impl Store {
    /// Erases the secret values of all that is over: each conversation that has ended, each that commits each call and has
    /// been idle for its time, and each settled transaction outside a conversation whose lifetime has run out.
    /// A transaction with a doubtful effect is left whole, with its conversation.
    ///
    /// # Errors
    /// If the journal cannot be written, or a trace in it is damaged. The others are still erased.
    pub fn erase_finished(&self) -> Result<(), RuntimeError> {
        let journal = self.journal()?;
        let finished = journal.finished()?;
        self.erase_each(&journal, &finished).and(blank_old_backlogs(&self.home))
    }

    /// Each of `finished` is the last transaction of its conversation, or is in none.
    pub(super) fn erase_each(&self, journal: &Journal, finished: &[Entry]) -> Result<()> {
        let (mut outcome, mut is_changed) = (Ok(()), false);
        for last in finished {
            let erased = match last.mode.commits_each_call() {
                true => self.close(journal, last),
                false => erase_sealed(journal, last).map(|changed| is_changed |= changed),
            };
            outcome = outcome.and(erased);
        }
        if is_changed { outcome.and(journal.leave_no_copies()) } else { outcome }
    }
}

/// A transaction's lines and effects, each with the place of its event among those of the conversation.
struct Stored {
    entry: Entry,
    lines: Vec<(Json, usize)>,
    /// With the place of the call, and of each of the receiver's two answers.
    effects: Vec<(Effect, Option<usize>, [Option<usize>; 2])>,
}

/// Says whether there was anything to erase.
fn erase_sealed(journal: &Journal, last: &Entry) -> Result<bool> {
    let mut entries = journal.earlier(last)?;
    entries.push(last.clone());
    // The old versions of files may hold secrets too.
    entries.iter().for_each(|entry| journal.forget_replaced(&entry.id));
    let mut reading = Reading::default();
    let stored: Vec<Stored> =
        entries.into_iter().map(|entry| reading.add(journal, entry)).collect::<Result<_>>()?;
    if stored.iter().flat_map(|own| &own.effects).any(|(effect, ..)| effect.is_doubtful()) {
        return Ok(false);
    }
    let (before, mut policies) = (reading.events, Vec::from_iter(stored.iter().map(|own| &own.entry)));
    policies.dedup_by_key(|entry| entry.policy.clone());
    let mut after = before.clone();
    for entry in policies {
        let policy = journal.policy(entry).or_else(|error| crate::Policy::standard().map_err(|_| error))?;
        after = policy.erase(&after, &[]).events;
    }
    journal.atomically(|| {
        for own in stored {
            own.rewrite(journal, &before, &after)?;
        }
        journal.note(Some(&last.id), "closed", &json!({})).map(|()| before != after)
    })
}

/// Reads a conversation for its texts alone, so with every call as made and each answer after its transaction.
#[derive(Default)]
struct Reading {
    reader: LineReader,
    events: Vec<Event>,
    /// The place of the event that last had each number.
    places: HashMap<u64, usize>,
}

impl Reading {
    fn add(&mut self, journal: &Journal, entry: Entry) -> Result<Stored> {
        let damaged =
            |error: String| RuntimeError::Journal(format!("the trace of {} is damaged: {error}", entry.id));
        let (mut lines, mut effects) = (Vec::new(), Vec::new());
        for line in journal.lines(&entry.id)? {
            let line = crate::input::json::parse(&line).map_err(|error| damaged(error.to_string()))?;
            let number_now = |id: &Json| self.places.get(&id.as_u64()?).map(|place| place + 1);
            let mut loose = line.as_object().cloned().unwrap_or_default();
            loose.retain(|key, _| !STRUCTURE.contains(&key.as_str()));
            loose.extend(number_now(&line["call"]).map(|call| ("call".to_owned(), call.into())));
            loose.insert(
                "from".to_owned(),
                line["from"].as_array().into_iter().flatten().filter_map(number_now).collect(),
            );
            let place = self.push(&loose.into()).map_err(damaged)?;
            self.places.extend(line["id"].as_u64().map(|number| (number, place)));
            lines.push((line, place));
        }
        for effect in journal.effects(&entry.id)? {
            let call = self.places.get(&(effect.event.number() as u64)).copied();
            // A call has one result, which an early effect has had already.
            let mut answer = |said: &Option<String>| {
                let result =
                    json!({ "kind": "result", "call": call.map(|call| call + 1), "text": said.as_ref()? });
                self.push(&result).or_else(|_| self.push(&json!({ "kind": "relay", "text": said }))).ok()
            };
            let answers = [answer(&effect.said), answer(&effect.undo_said)];
            effects.push((effect, call, answers));
        }
        Ok(Stored { entry, lines, effects })
    }

    fn push(&mut self, line: &Json) -> Result<usize, String> {
        self.events
            .push(self.reader.read(&line.to_string(), &self.events).map_err(|error| error.to_string())?);
        Ok(self.events.len() - 1)
    }
}

impl Stored {
    fn rewrite(self, journal: &Journal, before: &[Event], after: &[Event]) -> Result<()> {
        let (id, mut is_changed) = (&self.entry.id, false);
        let changed = |place: usize| Some(&after[place]).filter(|event| **event != before[place]);
        for (mut line, place) in self.lines {
            let (Some(event), Some(number)) = (changed(place), line["id"].as_u64()) else { continue };
            let Ok(Json::Object(mut erased)) = event_line(EventId(0), EventId(0), event).parse() else {
                continue;
            };
            erased.retain(|key, _| !STRUCTURE.contains(&key.as_str()));
            line.as_object_mut().into_iter().for_each(|members| members.append(&mut erased));
            journal.add_event(id, EventId(number as usize - 1), &line.to_string())?;
            is_changed = true;
        }
        for (mut effect, call, answers) in self.effects {
            let mut erased = answers.map(|place| match &changed(place?)?.body {
                Body::Result(result) => Some(result.text.clone()),
                Body::Message(_, text) => Some(text.clone()),
                _ => None,
            });
            let is_call_changed = call.and_then(changed).is_some();
            if is_call_changed || erased.iter().any(Option::is_some) {
                effect.said = erased[0].take().or(effect.said);
                effect.undo_said = erased[1].take().or(effect.undo_said);
                // The trace has them too.
                effect.staged.destinations.retain(|_| !is_call_changed);
                journal.put_effect(id, &effect)?;
                is_changed = true;
            }
        }
        if is_changed {
            journal.forget_answers(id)?;
            journal.note(
                Some(id),
                "erased",
                &json!({ "trace": self.entry.digest(&json!(journal.lines(id)?)) }),
            )?;
        }
        Ok(())
    }
}
