//! A conversation's trace as the hooks keep it in the journal.
//!
//! It is a transaction that is committed from the start, since whatever passes is real, and that goes on
//! growing. A change of policy begins another in the same conversation.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::erased::Remains;
use crate::digest::{digest, hex};
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::labels::Labels;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::{Runtime, RuntimeError, State, TransactionId, later, random};
use crate::trace::{Body, Call, Event, EventId, LineReader, Status, event_line};

pub(in crate::runtime) const REMARK: &str =
    "gated by hooks, which stage nothing: each call that passed was real at once";
/// The remark of its last transaction, while the conversation is over.
pub(super) const CLOSED: &str =
    "gated by hooks; the conversation is over, and its secret values have been erased";

pub(in crate::runtime) fn is_hooked(entry: &Entry) -> bool {
    matches!(entry.remark.as_deref(), Some(REMARK | CLOSED))
}

/// What the hooks remember of an event, as the `meta` of its line.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Mark {
    /// The host's id for a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The invariants that it was reported to break, while only observing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broke: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    /// A refused call that the host was to put to a person.
    Asked,
    /// A result in the place of one that has not come.
    StandIn,
    /// A reply after which the agent was sent back to work.
    SentBack,
    /// Whatever is up to here has been answered for.
    TurnEnd,
}

impl From<Role> for Mark {
    fn from(role: Role) -> Self {
        Self { role: Some(role), ..Self::default() }
    }
}

pub(super) struct Ledger {
    name: String,
    /// What the journal said of the conversation when this last agreed with it.
    version: Vec<String>,
    /// The transactions in the journal, each with its first event.
    stored: Vec<(usize, Entry)>,
    /// The one that new events join.
    pub entry: Entry,
    pub events: Vec<Event>,
    pub marks: Vec<Mark>,
    results: HashMap<EventId, EventId>,
    /// The calls that were made and have no result.
    unanswered: BTreeSet<EventId>,
    /// Those, and the ones that have only a stand-in.
    open: BTreeSet<EventId>,
    /// How many of the events the journal holds.
    loaded: usize,
    changed: BTreeSet<EventId>,
    notes: Vec<(&'static str, EventId, Json)>,
    /// Each with who decided.
    pub approvals: Vec<(Approval, Option<String>)>,
    pub labels: Labels,
    /// What was kept when it was last closed.
    pub remains: Remains,
}

impl Ledger {
    pub(super) fn open(runtime: &Runtime, journal: &Journal, name: &str, folder: PathBuf) -> Result<Self> {
        let entries = journal.conversation(name)?;
        let policy = digest(json!(runtime.policy.0.snapshot).to_string().as_bytes());
        let entry = match entries.last() {
            Some(last) if last.policy == policy => last.clone(),
            _ => Entry {
                id: TransactionId(uuid::Uuid::new_v4().to_string()),
                conversation: None,
                workspace: folder,
                policy,
                budget: runtime.options.budget,
                salt: hex(&random::<16>()?),
                began: SystemTime::now(),
                expires: SystemTime::now(),
                state: State::Open,
                remark: None,
            },
        };
        Self::read(journal, name, entries, entry)
    }

    /// The conversation whose transactions are `entries`. New events join `entry`.
    pub(super) fn read(journal: &Journal, name: &str, entries: Vec<Entry>, entry: Entry) -> Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            #[serde(default)]
            meta: Mark,
        }
        let (mut reader, mut stored) = (LineReader::default(), Vec::new());
        let (version, mut events, mut marks) = (journal.conversation_version(name)?, Vec::new(), Vec::new());
        for entry in entries {
            let damaged = |error: String| {
                RuntimeError::Journal(format!("the trace of {} is damaged: {error}", entry.id))
            };
            let first = events.len();
            for line in journal.lines(&entry.id)? {
                let event = reader.read(&line, &events).map_err(|error| damaged(error.to_string()))?;
                events.push(event);
                marks.push(
                    serde_json::from_str::<Line>(&line).map_err(|error| damaged(error.to_string()))?.meta,
                );
            }
            stored.push((first, entry));
        }
        let mut ledger = Self {
            name: name.to_owned(),
            version,
            stored,
            entry,
            loaded: events.len(),
            events,
            marks,
            results: HashMap::new(),
            unanswered: BTreeSet::new(),
            open: BTreeSet::new(),
            changed: BTreeSet::new(),
            notes: Vec::new(),
            approvals: Vec::new(),
            labels: Labels::new(),
            remains: Remains::of(journal, name)?.unwrap_or_default(),
        };
        (0..ledger.loaded).for_each(|index| ledger.track(EventId(index)));
        Ok(ledger)
    }

    /// Whether it is that conversation, and nobody else has added to it or ended it.
    pub(super) fn is_current(&self, journal: &Journal, name: &str) -> Result<bool> {
        Ok(self.name == name && self.version == journal.conversation_version(name)?)
    }

    /// The last transaction in the journal. With none, the conversation is new.
    pub(super) fn latest(&self) -> Option<&Entry> {
        self.stored.last().map(|(_, entry)| entry)
    }

    /// The folder of its first event.
    pub(super) fn workspace(&self) -> &Path {
        &self.first().workspace
    }

    pub(super) fn first(&self) -> &Entry {
        self.entries().next().unwrap_or(&self.entry)
    }

    /// The transactions in the journal.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.stored.iter().map(|(_, entry)| entry)
    }

    pub(super) fn owner(&self, event: EventId) -> &Entry {
        let stored = self.stored.iter().rfind(|(first, _)| (*first..self.loaded).contains(&event.0));
        stored.map_or(&self.entry, |(_, entry)| entry)
    }

    pub(super) fn add(&mut self, event: impl Into<Event>, mark: Mark) -> EventId {
        // A clock that is set back must not reorder the trace.
        let time = Some(Timestamp::now()).max(self.events.last().and_then(|event| event.time));
        self.add_as_it_is(Event { time, ..event.into() }, mark)
    }

    pub(super) fn add_as_it_is(&mut self, event: Event, mark: Mark) -> EventId {
        let id = EventId(self.events.len());
        self.events.push(event);
        self.marks.push(mark);
        self.changed.insert(id);
        self.track(id);
        id
    }

    pub(super) fn replace(&mut self, id: EventId, body: Body, mark: Mark) {
        (self.events[id.0].body, self.marks[id.0]) = (body, mark);
        self.changed.insert(id);
        self.track(id);
    }

    fn track(&mut self, id: EventId) {
        match &self.events[id.0].body {
            Body::Call(call) if call.status == Status::Made => {
                _ = (self.unanswered.insert(id), self.open.insert(id))
            }
            Body::Call(_) => _ = (self.unanswered.remove(&id), self.open.remove(&id)),
            Body::Result(result) => {
                self.results.insert(result.call, id);
                self.unanswered.remove(&result.call);
                if self.marks[id.0].role != Some(Role::StandIn) {
                    self.open.remove(&result.call);
                }
            }
            Body::Message(..) | Body::Grant(_) => {}
        }
    }

    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = (EventId, &Call)> {
        (0..self.events.len()).filter_map(|index| self.call(EventId(index)))
    }

    fn call(&self, id: EventId) -> Option<(EventId, &Call)> {
        if let Body::Call(call) = &self.events[id.0].body { Some((id, call)) } else { None }
    }

    pub(super) fn result_of(&self, call: EventId) -> Option<EventId> {
        self.results.get(&call).copied()
    }

    /// From `first` on.
    pub(super) fn unanswered(&self, first: EventId) -> impl Iterator<Item = (EventId, &Call)> {
        self.unanswered.range(first..).filter_map(|id| self.call(*id))
    }

    /// The calls whose own results may still come.
    pub(super) fn open_calls(&self) -> impl DoubleEndedIterator<Item = (EventId, &Call)> {
        self.open.iter().filter_map(|id| self.call(*id))
    }

    /// For the audit log, which also gets the event's number and digest.
    pub(super) fn note(&mut self, action: &'static str, event: EventId, detail: Json) {
        self.notes.push((action, event, detail));
    }

    /// All that is new is written, or none. After an error the ledger is of no more use.
    pub(super) fn save(&mut self, journal: &Journal, runtime: &Runtime) -> Result<()> {
        let (changed, mut notes) = (take(&mut self.changed), take(&mut self.notes));
        // The trace is never sealed, so each line has a digest of its own in the log.
        let unnoted = changed.iter().filter(|id| notes.iter().all(|(_, noted, _)| noted != *id));
        notes.extend(Vec::from_iter(unnoted.map(|id| ("recorded", *id, json!({})))));
        notes.sort_by_key(|(_, id, _)| *id);
        journal.atomically(|| {
            if self.entry.state == State::Open {
                journal.begin(&mut self.entry, Some(&self.name), &runtime.policy)?;
                for state in [State::Validating, State::Validated, State::Promoted, State::Committed] {
                    journal.enter(&self.entry, state, &json!({ "staged": false }), Some(REMARK))?;
                    self.entry.state = state;
                }
                self.stored.push((self.loaded, self.entry.clone()));
            }
            for (action, id, mut detail) in notes {
                let (entry, line) = (self.owner(id), self.line(id)?);
                journal.add_event(&entry.id, id, &line)?;
                detail["event"] = id.number().into();
                detail["digest"] = entry.digest(&line.into()).into();
                journal.note(Some(&entry.id), action, &detail)?;
            }
            for (approval, person) in &take(&mut self.approvals) {
                let is_own = |own: &Approval| own.event == approval.event && own.covers(&approval.digest);
                if approval.consent == Consent::Used && !journal.approvals(&approval.txn)?.iter().any(is_own)
                {
                    let problem = "the call's approval ended just as it was to be used";
                    return Err(RuntimeError::Request(problem.to_owned()));
                }
                journal.put_approval(approval, person.as_deref())?;
            }
            journal.set_idle_time(&self.entry.id, REMARK, later(runtime.lifetime))?;
            journal.add_labels(&self.entry.id, &take(&mut self.labels))?;
            (self.loaded, self.version) = (self.events.len(), journal.conversation_version(&self.name)?);
            Ok(())
        })
    }

    fn line(&self, id: EventId) -> Result<String> {
        let begins_turn = |event: &Event| !matches!(&event.body, Body::Call(call) if call.joins_turn);
        let turn = EventId(self.events[..=id.0].iter().rposition(begins_turn).unwrap_or_default());
        // A line that could not be read back would deny every later call.
        let mut line = crate::input::json::parse(&event_line(id, turn, &self.events[id.0]))
            .map_err(|error| RuntimeError::Request(format!("the event cannot be recorded: {error}")))?;
        line["meta"] = json!(self.marks[id.0]);
        Ok(line.to_string())
    }
}
