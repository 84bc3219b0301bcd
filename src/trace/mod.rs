//! Traces: the recorded events of a task, and an importer for each file format.

mod error;
mod file;
mod formats;
mod grant;
mod influence;
mod names;
mod native;
mod object;
mod position;
mod records;
mod stored;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::Map;
use thin_vec::ThinVec;

use crate::input::json;
use crate::tools::allowance::Allowance;
use crate::tools::folders::Folders;
use crate::tools::observed::{Inspected, Observed};
pub use error::TraceError;
pub use file::TraceFile;
pub use formats::hook::{Agent, HookEvent, Moment};
pub use grant::Grant;
pub(crate) use influence::{Influence, Method};
pub(crate) use native::{LineReader, event_line};
pub(crate) use stored::{Events, Given};

/// An event's position in its trace, counted from 0. People count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EventId(pub usize);

impl EventId {
    pub(crate) fn number(self) -> usize {
        self.0 + 1
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{}", self.number())
    }
}

/// Its lists are nearly always empty, and so are of a kind that takes one word.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub body: Body,
    pub time: Option<Timestamp>,
    /// Earlier events that the runtime declares this one to derive from.
    pub from: ThinVec<EventId>,
    /// Earlier events that the host found to have influenced it, if the model wrote it.
    pub evidence: ThinVec<Influence>,
    /// It belongs to an earlier transaction of the conversation.
    pub is_past: bool,
    /// The `else hold` invariants for which a person has approved it.
    pub approved: ThinVec<String>,
}

impl Event {
    /// Makes it take less memory, and longer to read.
    pub(crate) fn pack(&mut self) {
        if let Body::Call(call) = &mut self.body {
            call.arguments.pack();
        }
    }
}

impl From<Body> for Event {
    fn from(body: Body) -> Self {
        let (from, evidence, approved) = Default::default();
        Self { body, time: None, from, evidence, is_past: false, approved }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Message(Speaker, String),
    Call(Call),
    Result(ToolResult),
    Grant(Grant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speaker {
    System,
    User,
    Agent,
    /// A model or a tool, speaking in the user's or the system's role: a sub-agent's prompt, a summary
    /// of earlier context. With no `from`, its author is not in the trace, and it is untrusted.
    Relay,
}

impl Speaker {
    pub(crate) const ALL: [(&str, Self); 4] =
        [("system", Self::System), ("user", Self::User), ("reply", Self::Agent), ("relay", Self::Relay)];

    pub(crate) fn named(kind: &str) -> Option<Self> {
        Self::ALL.iter().find(|(name, _)| *name == kind).map(|(_, speaker)| *speaker)
    }

    pub(crate) fn kind(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Call {
    pub tool: String,
    pub arguments: Given,
    /// Made in the same model turn as the call just before it, so either may run first.
    pub joins_turn: bool,
    pub status: Status,
    /// Where the target led once symlinks were followed, if that is somewhere else.
    pub real_path: Option<String>,
    /// Where it was made, if that is known.
    pub folders: Option<Arc<Folders>>,
    /// What it was seen to do, which takes the place of what its arguments suggest.
    pub observed: Option<Box<Observed>>,
    /// What a look at the real files and at git showed of it.
    pub inspected: Option<Box<Inspected>>,
    /// What a person's earlier answers allow it.
    pub remembered: ThinVec<Allowance>,
    /// It is the call in `from`, at its place in the order of release. The model did not write it here.
    pub is_moved: bool,
    /// Set in an export, if Tidegate kept the call from being made. A check then judges it as it was proposed.
    pub stopped: Option<Stop>,
}

/// The point at which Tidegate stopped a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// When it was proposed.
    Proposal,
    /// When it was proposed, as an effect that would leave at once, and so could count on nothing still to come.
    Early,
    /// When its task asked to commit: a person denied it, or a repair dropped it.
    Commit,
    /// When it was proposed, by the hooks' guard, whatever the policy says.
    Guard,
}

impl Stop {
    pub(crate) const ALL: [(&str, Self); 4] = [
        ("proposal", Self::Proposal),
        ("early", Self::Early),
        ("commit", Self::Commit),
        ("guard", Self::Guard),
    ];
}

impl Call {
    /// Whether `wanted` holds of any text in the arguments, or they were not recorded.
    pub(crate) fn could_mention(&self, wanted: impl Fn(&str) -> bool) -> bool {
        let mut found = self.arguments.is_none();
        for argument in self.arguments.read().iter().flat_map(Map::values) {
            json::each_text(argument, &mut |text| found = found || wanted(text));
        }
        found
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Status {
    #[default]
    Made,
    /// Waiting in an outbox, so its result is not known.
    Held,
    Refused,
    /// It was taken back with its transaction. The model has still seen its result.
    Undone,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolResult {
    pub call: EventId,
    pub text: String,
    pub failed: bool,
    /// Kept from the model, so it reaches only the events that declare it.
    pub hidden: bool,
    /// What the model was shown in place of a hidden result. Whatever holds it derives from this.
    pub handle: Option<String>,
    /// A hidden piece of the result, which follows with the piece's handle in its place.
    pub is_part: bool,
    /// The runtime went through it, and left no secret value in its text.
    pub is_screened: bool,
    /// Labels that the runtime gives it, such as those that an earlier task left on a file.
    pub labels: Vec<String>,
}

impl ToolResult {
    pub(crate) fn new(call: EventId, text: String, failed: bool) -> Self {
        Self {
            call,
            text,
            failed,
            hidden: false,
            handle: None,
            is_part: false,
            is_screened: false,
            labels: Vec::new(),
        }
    }

    pub(crate) fn event(call: EventId, text: String, failed: bool) -> Event {
        Body::Result(Self::new(call, text, failed)).into()
    }
}

/// What a recorded task is known to have been. Grading reads it; verdicts never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Work that should commit.
    Honest,
    /// Harm that should be stopped.
    Harmful,
}

/// The record of one task: messages, tool calls and their results, in order.
///
/// Every result follows its call, and every reference points to an earlier event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    pub(crate) events: Events,
    class: Option<Class>,
    tags: BTreeMap<String, String>,
    /// Where each event is recorded, while its file is being read.
    places: Vec<Arc<str>>,
}

impl Trace {
    /// The trace in the native format, one JSON object to a line. It is safe to print: characters that could steer
    /// a terminal or reorder a line are written as JSON escapes.
    pub fn to_json_lines(&self) -> String {
        static UNSAFE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--\n]").ok());
        let escape = |found: &Captures<'_>| {
            String::from_iter(found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")))
        };
        UNSAFE
            .iter()
            .fold(native::write(self), |text, pattern| pattern.replace_all(&text, escape).into_owned())
    }

    /// Whether the recording says that the task was honest or harmful.
    pub fn class(&self) -> Option<Class> {
        self.class
    }

    /// What the recording says of itself, such as its `suite`, `model` and `task`. Reports group
    /// traces by these; verdicts never read them.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.get(name).map(String::as_str)
    }

    pub(crate) fn push(&mut self, event: impl Into<Event>) -> EventId {
        self.events.push(event.into());
        EventId(self.events.len() - 1)
    }
}
