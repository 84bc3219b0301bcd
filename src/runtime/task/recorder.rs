//! An open task's trace in memory, with all that is still to be written to the journal.
//!
//! A step of the task only changes the recorder. [`Recorder::save`] then writes the step whole, so judging keeps no
//! other writer waiting, and an adapter can add a write of its own to the same database transaction.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::facts::Facts;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::Approval;
use crate::runtime::journal::labels::Labels;
use crate::runtime::journal::outbox::{Effect, Staged};
use crate::runtime::journal::statements::Statement;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::{LabelIndex, Names};
use crate::runtime::record::{Mark, Purpose, Record};
use crate::runtime::{Delivery, RuntimeError, State};
use crate::tools::UNTRUSTED;
use crate::tools::allowance::Allowance;
use crate::tools::call::NormalCall;
use crate::tools::folders::Folders;
use crate::trace::{Body, Call, Event, EventId, Status, ToolResult, TraceError, event_line};
use crate::workspace::Manifest;
use crate::{Gate, Options, Policy};

pub(super) struct Recorder {
    pub entry: Entry,
    /// It holds the events of the whole conversation.
    pub gate: Gate,
    /// The same events with each held call undone, as far as they have been [needed](Self::gates).
    without_held: Option<Gate>,
    pub options: Options,
    pub labels: LabelIndex,
    pub marks: HashMap<EventId, Mark>,
    /// The outbox, in the order of the trace.
    pub effects: Vec<Effect>,
    pub past_effects: Vec<Effect>,
    /// The earlier transactions of its conversation, each with the place after its last event.
    pub earlier: Vec<(Entry, usize)>,
    /// Its own events as they were written, for the seal. A task that commits each call is never sealed.
    pub lines: Vec<String>,
    /// The calls that have passed and have no result.
    pub in_flight: BTreeSet<EventId>,
    /// For each call whose result is late, the placeholder that was recorded for it.
    pub placeholders: BTreeMap<EventId, EventId>,
    /// The calls in flight before this event need no placeholder yet, unless a file has been given a label since.
    pub unlabelled: usize,
    /// The conversation that it is to join, if the entry is not in the journal yet.
    pub to_join: Option<String>,
    /// While a call that works in another folder is proposed and saved, that folder.
    pub call_workspace: Option<PathBuf>,
    changed: BTreeSet<EventId>,
    /// Audit records about single events: the action, the event and the detail.
    decisions: Vec<(&'static str, EventId, Json)>,
    writes: Vec<Write>,
}

/// Something that the next save writes.
pub(super) enum Write {
    /// The entry, whose mode has changed.
    Entry,
    /// With its audit record's action and detail, if it has one.
    Effect(Effect, Option<(String, Json)>),
    /// With who decided.
    Approval(Approval, Option<String>),
    /// What a yes to this refused call would allow.
    Offer(EventId, BTreeSet<Allowance>),
    /// A person has said yes to the call that this is the approval of.
    Remember(Approval, String),
    Labels(Labels),
    Statement(Statement),
    /// The shadow, as a resumed task would reopen it.
    Snapshot(Manifest),
}

impl Recorder {
    pub(super) fn new(
        entry: Entry,
        policy: &Policy,
        options: Options,
        record: Record,
        effects: Vec<Effect>,
    ) -> Self {
        let Record { events, marks, earlier, past_effects, mut lines } = record;
        lines.retain(|_| !entry.mode.commits_each_call());
        let mut recorder = Self {
            gate: Gate::new(policy, &options),
            without_held: None,
            entry,
            options,
            labels: LabelIndex::default(),
            marks,
            effects,
            past_effects,
            earlier,
            lines,
            in_flight: BTreeSet::new(),
            placeholders: BTreeMap::new(),
            unlabelled: 0,
            to_join: None,
            call_workspace: None,
            changed: BTreeSet::new(),
            decisions: Vec::new(),
            writes: Vec::new(),
        };
        recorder.rebuild(events);
        recorder
    }

    pub(super) fn facts(&self) -> &Facts {
        &self.gate.facts
    }

    /// Its gate and, if it holds a call, one on the trace as it would be if no held call were ever made.
    pub(super) fn gates(&mut self) -> impl Iterator<Item = &mut Gate> {
        let facts = &self.gate.facts;
        let is_held = |event: &Event| matches!(&event.body, Body::Call(call) if call.status == Status::Held);
        let holds = self.effects.iter().any(|effect| is_held(&facts.events[effect.event.0]))
            || facts.events[facts.settled()..].iter().any(is_held);
        let new = || Gate::new(&facts.policy, &self.options);
        let mut without_held = holds.then(|| self.without_held.get_or_insert_with(new));
        if let Some(gate) = &mut without_held {
            for mut event in facts.events[gate.facts.len()..].iter().cloned() {
                if let Body::Call(Call { status: status @ Status::Held, .. }) = &mut event.body {
                    *status = Status::Undone;
                }
                gate.push(event);
            }
            // Only this question lets a gate remember what it has looked at. An error shows again in the next.
            _ = gate.so_far();
        }
        std::iter::once(&mut self.gate).chain(without_held)
    }

    /// The first event that it answers for. A task that commits each call carries on its whole conversation.
    pub(super) fn first(&self) -> EventId {
        let earlier = self.earlier.last().filter(|_| !self.entry.mode.commits_each_call());
        EventId(earlier.map_or(0, |(_, end)| *end))
    }

    /// The transaction that holds the event.
    pub(super) fn owner(&self, event: EventId) -> &Entry {
        self.earlier.iter().find(|(_, end)| event.0 < *end).map_or(&self.entry, |(entry, _)| entry)
    }

    /// For a task that commits each call, that of its conversation's first event.
    pub(super) fn workspace(&self) -> &Path {
        self.call_workspace.as_deref().unwrap_or(&self.owner(self.first()).workspace)
    }

    /// `None` for a client's task, whose files are on another machine.
    pub(super) fn folders(&self) -> Option<Arc<Folders>> {
        (!self.entry.is_clients()).then(|| Folders::new(self.workspace(), std::env::home_dir().as_deref()))
    }

    /// Its own labels, and those that reach it.
    pub(super) fn labels_of(&self, event: EventId) -> Names {
        self.labels.of_event(self.facts(), event)
    }

    pub(super) fn purpose(&self, event: EventId) -> Option<Purpose> {
        self.marks.get(&event)?.purpose
    }

    /// Only for an event that is not saved yet.
    pub(super) fn mark(&mut self, event: EventId) -> &mut Mark {
        self.marks.entry(event).or_default()
    }

    /// Adds an event that happens now.
    pub(super) fn push(&mut self, event: impl Into<Event>) -> EventId {
        // A clock that is set back must not reorder the trace.
        let time = Some(Timestamp::now()).max(self.facts().events.last().and_then(|last| last.time));
        self.push_as_it_is(Event { time, ..event.into() })
    }

    pub(super) fn push_as_it_is(&mut self, event: Event) -> EventId {
        let id = self.gate.push(event);
        self.changed.insert(id);
        self.track(id);
        id
    }

    /// Records that the next call takes along a file with these labels, as a hidden result from which that call derives.
    /// An attachment does not aim an effect, whoever wrote it, so it is left out if it is only untrusted.
    pub(super) fn attach(&mut self, reading: Call, mut labels: Names) -> Option<EventId> {
        labels.remove(UNTRUSTED);
        let call = (!labels.is_empty()).then(|| self.push(Body::Call(reading)))?;
        let result = ToolResult::new(call, String::new(), false);
        Some(self.push(Body::Result(ToolResult { hidden: true, labels: Vec::from_iter(labels), ..result })))
    }

    /// Marks a call of the last turn as refused.
    pub(super) fn refuse(&mut self, call: EventId) {
        self.gate.facts.refuse(call);
        self.without_held
            .iter_mut()
            .filter(|own| call.0 < own.facts.len())
            .for_each(|own| own.facts.refuse(call));
        self.changed.insert(call);
        self.in_flight.remove(&call);
    }

    /// Changes events that the gate has already taken in, so it starts again.
    pub(super) fn rewrite(&mut self, changes: impl IntoIterator<Item = (EventId, Body)>) {
        let mut changes = changes.into_iter().peekable();
        if changes.peek().is_some() {
            let mut events = Vec::from(take(&mut self.gate.facts.events));
            for (id, body) in changes {
                events[id.0].body = body;
                self.changed.insert(id);
            }
            self.rebuild(events);
        }
    }

    fn rebuild(&mut self, events: Vec<Event>) {
        self.gate = Gate::new(&self.facts().policy, &self.options);
        self.gate.facts.past_calls_run_on = self.entry.mode.judges_turns_apart();
        self.without_held = None;
        (self.labels, self.in_flight, self.placeholders, self.unlabelled) = Default::default();
        for event in events {
            let id = self.gate.push(event);
            self.track(id);
        }
    }

    fn track(&mut self, id: EventId) {
        match &self.gate.facts.events[id.0].body {
            Body::Call(call) if call.status == Status::Made && id >= self.first() => {
                _ = self.in_flight.insert(id)
            }
            Body::Result(result) => {
                self.in_flight.remove(&result.call);
                if self.purpose(id) == Some(Purpose::Placeholder) {
                    self.placeholders.insert(result.call, id);
                }
            }
            _ => {}
        }
    }

    /// An event that was taken from a transcript may have no time of its own. A list's entry counts for it only until
    /// that expires.
    pub(super) fn set_time(&mut self, now: SystemTime) {
        self.options.now = Some(now);
        let facts = &mut self.gate.facts;
        let times = [std::mem::replace(&mut facts.now, now.try_into().ok()), facts.now];
        let entries = facts.policy.0.lists.iter().flat_map(|list| &list.entries);
        if entries
            .filter_map(|entry| entry.expires)
            .any(|end| (times[0] < Some(end)) != (times[1] < Some(end)))
        {
            let events = take(&mut facts.events).into();
            self.rebuild(events);
        }
    }

    /// Adds an audit record about the event, which also gets its number.
    pub(super) fn audit(&mut self, action: &'static str, event: EventId, detail: Json) {
        self.decisions.push((action, event, detail));
    }

    pub(super) fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    pub(super) fn unsaved_statements(&self) -> impl Iterator<Item = &Statement> {
        self.writes
            .iter()
            .filter_map(|write| if let Write::Statement(own) = write { Some(own) } else { None })
    }

    /// Puts an effect in the outbox, with the audit record by which it has passed if it is to leave at once.
    pub(super) fn add_effect(&mut self, event: EventId, staged: Staged, passed: Option<Json>) {
        self.effects.push(Effect::new(event, staged.clone()));
        self.write(Write::Effect(
            Effect::new(event, staged),
            passed.map(|detail| ("crossing".to_owned(), detail)),
        ));
    }

    pub(super) fn effect(&self, call: EventId) -> Option<&Effect> {
        self.effects.get(self.effects.binary_search_by_key(&call, |effect| effect.event).ok()?)
    }

    /// Records what became of the call, if it is in the outbox.
    pub(super) fn mark_effect(&mut self, call: EventId, delivery: Delivery, said: Option<&str>) {
        if let Ok(place) = self.effects.binary_search_by_key(&call, |effect| effect.event) {
            let record = self.effects[place].mark(false, delivery, said, None);
            self.write(Write::Effect(self.effects[place].clone(), Some(record)));
        }
    }

    /// Whether all that is new is calls that have passed, change nothing, go nowhere, and wait for their results.
    pub(super) fn has_only_begun_reads(&self) -> bool {
        let is_read = |(call, normal): (&Call, &NormalCall)| {
            self.facts().policy.only_reads(&call.tool) && !normal.is_effect && !normal.is_mutation
        };
        let is_begun =
            |id: &EventId| self.in_flight.contains(id) && self.facts().call(*id).is_some_and(is_read);
        !self.changed.is_empty()
            && self.changed.iter().all(is_begun)
            && self.writes.is_empty()
            && self.decisions.iter().all(|(action, ..)| *action == "allowed")
    }

    /// Writes all that is new, or none of it. After an error the recorder is of no more use.
    pub(super) fn save(&mut self, journal: &Journal) -> Result<()> {
        let is_unsealed = self.entry.mode.commits_each_call();
        if !is_unsealed && self.changed.is_empty() && self.decisions.is_empty() && self.writes.is_empty() {
            return Ok(());
        }
        journal.atomically(|| {
            if let Some(name) = self.to_join.take() {
                journal.begin(&mut self.entry, Some(&name), &self.gate.facts.policy)?;
                for state in [State::Validating, State::Validated, State::Promoted, State::Committed] {
                    journal.enter(&self.entry, state, &json!({ "staged": false }), None)?;
                    self.entry.state = state;
                }
            }
            journal.update(&mut self.entry)?;
            self.save_events(journal, is_unsealed)?;
            let id = &self.entry.id;
            take(&mut self.writes).into_iter().try_for_each(|write| match write {
                Write::Entry => Ok(()),
                Write::Effect(effect, record) => {
                    journal.put_effect(id, &effect)?;
                    record.map_or(Ok(()), |(action, detail)| journal.note(Some(id), &action, &detail))
                }
                Write::Approval(approval, person) => journal.put_approval(&approval, person.as_deref()),
                Write::Offer(call, offer) => {
                    journal.offer_answers(&self.entry, self.workspace(), call, &offer)
                }
                Write::Remember(asked, person) => {
                    journal.remember(&asked.txn, asked.event, &person).map(drop)
                }
                Write::Labels(labels) => journal.add_labels(id, &labels),
                Write::Statement(statement) => journal.add_statement(id, &statement),
                Write::Snapshot(manifest) => journal.set_manifest(id, &manifest),
            })
        })
    }

    /// A trace that is never sealed has a digest of each line in the audit log instead.
    fn save_events(&mut self, journal: &Journal, is_unsealed: bool) -> Result<()> {
        let mut decisions = BTreeMap::<EventId, Vec<_>>::new();
        decisions.extend(take(&mut self.changed).into_iter().map(|id| (id, Vec::new())));
        take(&mut self.decisions).into_iter().for_each(|own| decisions.entry(own.1).or_default().push(own));
        for (id, mut records) in decisions {
            let (entry, line) = (self.owner(id), self.stored_line(id)?);
            journal.add_event(&entry.id, id, &line)?;
            records.extend((is_unsealed && records.is_empty()).then(|| ("recorded", id, json!({}))));
            for (action, _, mut detail) in records {
                detail["event"] = id.number().into();
                if is_unsealed {
                    detail["digest"] = entry.digest(&line.as_str().into()).into();
                }
                journal.note(Some(&entry.id), action, &detail)?;
            }
            if !is_unsealed {
                let place = id.0 - self.first().0;
                self.lines.resize(self.lines.len().max(place + 1), String::new());
                self.lines[place] = line;
            }
        }
        Ok(())
    }

    /// The event in the native trace format.
    pub(super) fn line(&self, id: EventId) -> String {
        let (facts, is_past) = (self.facts(), id < self.first());
        let (event, turn) = (&facts.events[id.0], EventId(facts.order().turn(id).start));
        // A gate that judges turns apart takes the task's own earlier events for past.
        match event.is_past == is_past {
            true => event_line(id, turn, event),
            false => event_line(id, turn, &Event { is_past, ..event.clone() }),
        }
    }

    fn stored_line(&self, id: EventId) -> Result<String> {
        if !self.entry.mode.judges_turns_apart() {
            return Ok(self.line(id));
        }
        // A line that could not be read back would deny every later call.
        let mut line = crate::input::json::parse(&self.line(id)).map_err(|error| {
            let problem = format!("it cannot be recorded: {error}");
            RuntimeError::Malformed(TraceError::Malformed { place: "the event".to_owned(), problem })
        })?;
        line["meta"] = json!(self.marks.get(&id).cloned().unwrap_or_default());
        Ok(line.to_string())
    }
}
