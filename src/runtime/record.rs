//! A transaction's trace as the journal has it, after all that came before it in its conversation.
//!
//! Each transaction numbers its events on from those that it saw when it began. Where transactions
//! [overlap](Overlaps), they saw different pasts, so their events are renumbered as they are read.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::error::Result;
use super::journal::Journal;
use super::journal::outbox::Effect;
use super::journal::past::Past;
use super::journal::repairs::Repair;
use super::journal::transactions::{Entry, Overlaps};
use super::{Delivery, RuntimeError, State, TransactionId};
use crate::gate::repair::take_back;
use crate::trace::{Body, Call, Event, EventId, LineReader, Speaker, Status, ToolResult, event_line};
use crate::{CheckError, Gate, Outcome, Policy, Severity, Verdict};

pub(super) struct Record {
    pub events: Vec<Event>,
    pub marks: HashMap<EventId, Mark>,
    /// The earlier transactions of its conversation, each with the place after its last event.
    pub earlier: Vec<(Entry, usize)>,
    /// Their effects, whose receipts may still be cited.
    pub past_effects: Vec<Effect>,
    /// Its own events, as they are stored.
    pub lines: Vec<String>,
}

/// What the runtime remembers of an event besides what the gate judges. It is stored as the `meta` of its line.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mark {
    /// The host's id for a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(rename = "role", skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    /// The invariants that it was reported to break, while only observing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broke: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    /// A refused call that the host was to put to a person.
    Asked,
    /// A result in the place of one that has not come.
    #[serde(rename = "stand_in")]
    Placeholder,
    /// A reply after which the agent was sent back to work.
    SentBack,
    /// Whatever is up to here has been answered for.
    TurnEnd,
}

#[derive(Deserialize)]
struct Marked {
    meta: Option<Mark>,
}

impl Record {
    pub(super) fn load(journal: &Journal, entry: &Entry, policy: &Policy) -> Result<Self> {
        Self::after(journal.earlier(entry)?, journal, entry, policy)
    }

    /// The entry need not be in the journal yet.
    pub(super) fn after(
        others: Vec<Entry>,
        journal: &Journal,
        entry: &Entry,
        policy: &Policy,
    ) -> Result<Self> {
        let mut reading = Reading::new(journal, entry, &others, policy)?;
        let (mut earlier, mut past_effects) = (Vec::new(), Vec::new());
        for other in others {
            let seen = reading.overlaps.seen(&entry.id, &other.id);
            past_effects.extend(reading.read_past(&other, seen)?);
            earlier.push((other, reading.events.len()));
        }
        let (lines, numbering) = (journal.lines(&entry.id)?, Numbering::default());
        reading.read(entry, &lines, &numbering)?;
        reading.repair(&journal.repair(&entry.id)?, &numbering);
        Ok(Self { events: reading.events, marks: reading.marks, earlier, past_effects, lines })
    }
}

/// The invariants in the verdict that do more than warn.
pub(super) fn stopping(verdict: &Verdict) -> Vec<String> {
    let stopping = verdict.violations().iter().filter(|violation| violation.severity() != Severity::Warn);
    stopping.map(|violation| violation.invariant().to_owned()).collect()
}

/// What a task breaks only together with the transactions that overlap it.
pub(super) struct Conflict {
    pub verdict: Verdict,
    /// On the joint trace, whose present events are the task's own.
    pub gate: Gate,
}

type Judge = fn(&mut Gate) -> Result<Verdict, CheckError>;

/// Judges the trace in `gate` again, after all that overlapping transactions have done since it began. Gives the
/// violations that only this shows, such as a sum that each keeps under its limit and that together they do not.
///
/// What another has yet to finish may still go either way, so the task must pass with it and without it: it counts
/// toward a sum, and is no prerequisite.
///
/// A transaction is journalled as about to send before it asks this. So of two that race, at least one sees the other.
pub(super) fn conflict(
    journal: &Journal,
    entry: &Entry,
    gate: &mut Gate,
    judge: Judge,
) -> Result<Option<Conflict>> {
    let Some((_, name)) = &entry.conversation else { return Ok(None) };
    let (others, alone, mut found) = (journal.conversation(name)?, stopping(&judge(gate)?), None);
    let is_unfinished = others.iter().any(|other| other.id != entry.id && !other.state.is_settled());
    for expects_success in [true, false].into_iter().filter(|expects| *expects || is_unfinished) {
        let mut gate = together(journal, entry, &others, gate, expects_success)?;
        let verdict = judge(&mut gate)?;
        let added = Vec::from_iter(stopping(&verdict).into_iter().filter(|name| !alone.contains(name)));
        let verdict = verdict.only(&added);
        match verdict.outcome() {
            Outcome::Abort => return Ok(Some(Conflict { verdict, gate })),
            Outcome::Hold => found = found.or(Some(Conflict { verdict, gate })),
            Outcome::Commit => {}
        }
    }
    Ok(found)
}

/// The entry's own events, which are the present ones in `gate`, after those of all the others in its conversation.
fn together(
    journal: &Journal,
    entry: &Entry,
    all: &[Entry],
    gate: &Gate,
    expects_success: bool,
) -> Result<Gate> {
    let policy = &gate.facts.policy;
    let mut reading = Reading { expects_success, ..Reading::new(journal, entry, all, policy)? };
    let (mut numbering, mut is_later) = (Numbering::default(), false);
    for other in all {
        let start = reading.events.len();
        if other.id == entry.id {
            reading.spans.push((other.id.clone(), start..start));
            is_later = true;
            continue;
        }
        reading.read_past(other, None)?;
        let Some(seen) = is_later.then_some(0).or(reading.overlaps.seen(&entry.id, &other.id)) else {
            continue;
        };
        numbering.0.push((start..reading.events.len(), seen));
        // What another task was shown counts toward sums, but has not reached this one's model.
        for event in reading.events.iter_mut().skip(start + seen) {
            match &mut event.body {
                Body::Result(result) => result.hidden = true,
                Body::Message(speaker, _) => {
                    event.from.clear();
                    // A relay with no author would be untrusted.
                    *speaker = if *speaker == Speaker::Relay { Speaker::Agent } else { *speaker };
                }
                _ => {}
            }
        }
    }
    let facts = &gate.facts;
    let line = |event| event_line(event, EventId(facts.order().turn(event).start), &facts.events[event.0]);
    reading.read(entry, &Vec::from_iter(facts.present().map(EventId).map(line)), &numbering)?;
    Ok(Gate::on(policy, reading.events, &entry.options()))
}

/// Where one transaction's past differs from the trace being read: for each transaction that it saw only a part of,
/// in order, where that one's events now are and how many of them it saw.
#[derive(Default)]
struct Numbering(Vec<(Range<usize>, usize)>);

impl Numbering {
    /// Where the event that it knew by this number is now. `None` if that has not been read.
    fn place(&self, EventId(mut index): EventId) -> Option<EventId> {
        for (span, seen) in &self.0 {
            if index >= span.start + seen {
                index = index - seen + span.len();
            } else {
                return (index < span.end).then_some(EventId(index));
            }
        }
        Some(EventId(index))
    }

    fn renumber(&self, line: &str) -> Result<String, serde_json::Error> {
        let place = |number: &Json| {
            let index = usize::try_from(number.as_u64()?).ok()?.checked_sub(1)?;
            self.place(EventId(index)).map(EventId::number)
        };
        let mut line = crate::input::json::parse(line)?;
        for (key, value) in line.as_object_mut().into_iter().flatten() {
            match key.as_str() {
                "id" | "turn" | "call" => *value = json!(place(value)),
                "from" => *value = value.as_array().into_iter().flatten().filter_map(place).collect(),
                "evidence" => value.as_array_mut().into_iter().for_each(|edges| {
                    edges.retain_mut(|edge| {
                        let from = edge.get_mut("from");
                        from.and_then(|from| place(from).map(|number| *from = number.into())).is_some()
                    });
                }),
                _ => {}
            }
        }
        Ok(line.to_string())
    }
}

struct Reading<'a> {
    /// Those of the other transactions, until each is read.
    pasts: BTreeMap<TransactionId, Past>,
    policy: &'a Policy,
    overlaps: Overlaps,
    reader: LineReader,
    events: Vec<Event>,
    marks: HashMap<EventId, Mark>,
    /// Where the events of each transaction read so far are.
    spans: Vec<(TransactionId, Range<usize>)>,
    /// Whether what an unsettled transaction is about to do, or could still undo, counts as done.
    expects_success: bool,
}

impl<'a> Reading<'a> {
    fn new(journal: &Journal, entry: &Entry, others: &[Entry], policy: &'a Policy) -> Result<Self> {
        let overlaps = journal.overlaps(entry)?;
        Ok(Self {
            pasts: others.last().map(|last| journal.pasts_through(last)).transpose()?.unwrap_or_default(),
            policy,
            overlaps,
            reader: LineReader::default(),
            events: Vec::new(),
            marks: HashMap::new(),
            spans: Vec::new(),
            expects_success: true,
        })
    }

    /// Reads another transaction of the conversation, or only its first `seen` events. Gives its effects.
    fn read_past(&mut self, entry: &Entry, seen: Option<usize>) -> Result<Vec<Effect>> {
        let mut numbering = Numbering::default();
        if self.overlaps.involve(&entry.id) {
            let partly_seen =
                |(id, span): &(_, Range<usize>)| Some((span.clone(), self.overlaps.seen(&entry.id, id)?));
            numbering.0.extend(self.spans.iter().filter_map(partly_seen));
        }
        let start = self.events.len();
        let Past { mut lines, mut effects, repairs } = self.pasts.remove(&entry.id).unwrap_or_default();
        lines.truncate(seen.unwrap_or(usize::MAX));
        self.read(entry, &lines, &numbering)?;
        effects
            .iter_mut()
            .for_each(|effect| effect.event = numbering.place(effect.event).unwrap_or(effect.event));
        if !entry.mode.commits_each_call() {
            self.conclude(entry, start, &effects, seen.is_none())?;
        }
        repairs.iter().for_each(|repair| self.repair(repair, &numbering));
        self.spans.push((entry.id.clone(), start..self.events.len()));
        self.events[start..].iter_mut().for_each(|event| event.is_past = true);
        Ok(effects)
    }

    fn read(&mut self, entry: &Entry, lines: &[String], numbering: &Numbering) -> Result<()> {
        let damaged =
            |error: String| RuntimeError::Journal(format!("the trace of {} is damaged: {error}", entry.id));
        for line in lines {
            let renumbered = (!numbering.0.is_empty()).then(|| numbering.renumber(line));
            let renumbered = renumbered.transpose().map_err(|error| damaged(error.to_string()))?;
            let event = self.reader.read(renumbered.as_ref().unwrap_or(line), &self.events);
            let mut event = event.map_err(|error| damaged(error.to_string()))?;
            if renumbered.is_some() {
                // Overlapping transactions are read one after the other, and time must not run backwards.
                event.time = event.time.max(self.events.last().and_then(|last| last.time));
            }
            if entry.mode.judges_turns_apart() {
                let Marked { meta } =
                    serde_json::from_str(line).map_err(|error| damaged(error.to_string()))?;
                self.marks.extend(meta.map(|mark| (EventId(self.events.len()), mark)));
            }
            self.events.push(event);
        }
        Ok(())
    }

    fn repair(&mut self, repair: &Repair, numbering: &Numbering) {
        let dropped = repair.events().filter_map(|event| numbering.place(event));
        dropped.for_each(|event| take_back(&mut self.events, event));
    }

    /// Says what became of each call from `start` on. If `is_whole`, adds the answers that came on release.
    fn conclude(&mut self, entry: &Entry, start: usize, effects: &[Effect], is_whole: bool) -> Result<()> {
        let answered: Vec<EventId> = self.events[start..]
            .iter()
            .filter_map(|event| if let Body::Result(result) = &event.body { Some(result.call) } else { None })
            .collect();
        // What an overlapping transaction is about to do counts as done.
        let is_committing = matches!(entry.state, State::Validating | State::Validated | State::Promoted);
        let changes_last = is_committing || entry.state == State::Committed || !entry.mode.stages_files();
        let time = self.events.last().and_then(|event| event.time);
        for id in (start..self.events.len()).map(EventId) {
            let Body::Call(call) = &mut self.events[id.0].body else { continue };
            let effect = effects.iter().find(|effect| effect.event == id);
            let was_held = call.status == Status::Held;
            let is_imminent = if was_held { is_committing } else { entry.state == State::Open };
            let stands = match effect {
                Some(effect) if !self.expects_success && !entry.state.is_settled() => {
                    effect.state == Delivery::Sent && effect.undo.is_none()
                }
                Some(effect) if effect.state == Delivery::Waiting => is_imminent,
                Some(effect) => effect.stands() || effect.state == Delivery::Failed && !was_held,
                None if was_held || !answered.contains(&id) => is_imminent,
                None if self.policy.tool(&call.tool).is_some_and(|tool| tool.database.is_some()) => {
                    is_committing || entry.state == State::Committed || self.policy.only_reads(&call.tool)
                }
                // A command that changed nothing still ran on files that are now gone.
                None => changes_last || self.policy.only_reads(&call.tool),
            };
            if call.status != Status::Refused {
                call.status = if stands { Status::Made } else { Status::Undone };
            }
            // The host may have shown it to the model.
            if let Some(Effect { state, said: Some(said), .. }) = effect.filter(|_| was_held && is_whole) {
                let result = Event { time, ..ToolResult::event(id, said.clone(), *state != Delivery::Sent) };
                let next = EventId(self.events.len());
                self.read(entry, &[event_line(next, next, &result)], &Numbering::default())?;
            }
        }
        Ok(())
    }
}

pub(super) fn call_at(events: &[Event], id: EventId) -> Option<(&Call, &Map<String, Json>)> {
    let Body::Call(call) = &events.get(id.0)?.body else { return None };
    Some((call, call.arguments.as_ref()?))
}
