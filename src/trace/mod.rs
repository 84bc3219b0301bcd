//! Typed events, and one importer for each file format.

mod chat;
mod native;
mod object;

use std::fmt;

use jiff::Timestamp;
use serde_json::{Map, Value as Json};

use crate::input::{json, text};
pub(crate) use native::{LineReader, event_line, header_line};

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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub body: Body,
    pub time: Option<Timestamp>,
    /// Earlier events that the runtime declares this one to derive from.
    pub from: Vec<EventId>,
}

impl From<Body> for Event {
    fn from(body: Body) -> Self {
        Self { body, time: None, from: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Message(Speaker, String),
    Call(Call),
    Result(ToolResult),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Speaker {
    System,
    User,
    Agent,
}

impl Speaker {
    pub(crate) const ALL: [(&str, Self); 3] =
        [("system", Self::System), ("user", Self::User), ("reply", Self::Agent)];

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
    /// `None` where the log did not record them.
    pub arguments: Option<Map<String, Json>>,
    /// Made in the same model turn as the call just before it, so either may run first.
    pub joins_turn: bool,
    pub status: Status,
    /// Where the target led once symlinks were followed, if that is somewhere else.
    pub real_path: Option<String>,
}

impl Call {
    /// Whether `wanted` holds of any text in the arguments, or they were not recorded.
    pub(crate) fn could_mention(&self, wanted: impl Fn(&str) -> bool) -> bool {
        let mut found = self.arguments.is_none();
        for argument in self.arguments.iter().flat_map(Map::values) {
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
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ToolResult {
    pub call: EventId,
    pub text: String,
    pub failed: bool,
    /// Kept from the model, so it reaches only the events that declare it.
    pub hidden: bool,
}

impl ToolResult {
    pub(crate) fn event(call: EventId, text: String, failed: bool) -> Event {
        Body::Result(Self { call, text, failed, hidden: false }).into()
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
    pub(crate) events: Vec<Event>,
    class: Option<Class>,
}

impl Trace {
    /// Reads a native trace, OpenAI chat messages or an AgentDojo run, whichever `bytes` holds.
    ///
    /// # Errors
    /// If the format is not recognised, or any part is malformed. Nothing is skipped.
    pub fn parse(bytes: &[u8]) -> Result<Self, TraceError> {
        let text = text::decode(bytes).map_err(TraceError::Encoding)?;
        let Some(first_line) = text.lines().find(|line| !line.trim().is_empty()) else {
            return Err(TraceError::Empty);
        };
        match json::parse(first_line) {
            Ok(first) if first.get("kind").is_some() => native::read(&text),
            Ok(first) if first.get("role").is_some() => chat::read_lines(&text),
            Ok(first) if first_line.trim() == text.trim() => chat::read(first),
            _ => chat::read(json::parse(&text).map_err(|error| TraceError::json(&error, 0))?),
        }
    }

    /// The trace in the native format, one JSON object to a line.
    pub fn to_json_lines(&self) -> String {
        native::write(self)
    }

    /// Whether the recording says that the task was honest or harmful.
    pub fn class(&self) -> Option<Class> {
        self.class
    }

    pub(crate) fn push(&mut self, event: impl Into<Event>) -> EventId {
        self.events.push(event.into());
        EventId(self.events.len() - 1)
    }
}

/// Why a file could not be read as a trace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// There is nothing in it.
    #[error("the file is empty")]
    Empty,
    /// It is not text.
    #[error("{0}")]
    Encoding(String),
    /// It is JSON, but in no format that Tidegate reads.
    #[error(
        "line 1: this is not a trace: expected Tidegate's JSON Lines, a list of chat messages, or an object with `messages`"
    )]
    Unrecognised,
    /// Something is wrong at one place.
    #[error("{place}: {problem}")]
    Malformed {
        /// A line, or a path such as `messages[3].tool_calls[0]`.
        place: String,
        /// What is wrong there.
        problem: String,
    },
}

impl TraceError {
    /// `lines_before` is the number of lines above the text that was parsed.
    fn json(error: &serde_json::Error, lines_before: usize) -> Self {
        let message = error.to_string();
        let problem = match message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem) {
            _ if error.is_eof() => "the JSON is cut off here".to_owned(),
            "recursion limit exceeded" => "the JSON nests more than 128 deep".to_owned(),
            problem => format!("not valid JSON: {problem}"),
        };
        Self::Malformed {
            place: format!("line {}, column {}", lines_before + error.line(), error.column()),
            problem,
        }
    }
}
