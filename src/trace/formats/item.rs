//! The intermediate form that every importer produces: messages, calls and results, not yet matched to each other.

use jiff::Timestamp;
use serde_json::{Map, Value as Json};

use super::{Object, Speaker, TraceError};
use crate::input::{json, time};
use crate::tools::{built_in, command};

pub(super) type Arguments = Map<String, Json>;

#[derive(Clone, Debug)]
pub(super) enum Item {
    Say(Speaker, String),
    Call(Request),
    Answer(Answer),
    /// The end of a message that lists all the calls of its turn.
    TurnEnd,
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub id: Option<String>,
    pub tool: String,
    pub arguments: Option<Arguments>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Answer {
    pub id: Option<String>,
    pub tool: Option<String>,
    pub text: String,
    /// Also true of a call that is still running, which has not succeeded yet.
    pub failed: bool,
}

impl Item {
    pub(super) fn relay(text: String) -> Self {
        Self::Say(Speaker::Relay, text)
    }

    /// The same item, where a model or a tool fills the user's and the system's roles.
    pub(super) fn relayed(self) -> Self {
        match self {
            Self::Say(Speaker::User | Speaker::System, text) => Self::relay(text),
            other => other,
        }
    }
}

impl Request {
    /// The reading of files that a host shows to the model unasked.
    pub(super) fn attachment(paths: Json) -> Self {
        let arguments = Some(Map::from_iter([("path".to_owned(), paths)]));
        Self { id: None, tool: built_in::ATTACH.to_owned(), arguments }
    }

    /// The output of a command that the human ran. It is no call of the agent's, but shows the model the files
    /// that the command reads.
    pub(super) fn run_by_human(command: &str, output: String) -> Vec<Item> {
        let reads = command::inspect(&command.into(), None).reads;
        let globs = reads.globs.iter().map(|glob| glob.to_string().replace('*', ""));
        let paths = Vec::from_iter(reads.items.iter().map(|path| path.as_str().to_owned()).chain(globs));
        let paths = if paths.is_empty() { "(a command that the user ran)".into() } else { paths.into() };
        Self::attachment(paths).answered(output, false)
    }

    /// A call and its answer, from a record that holds both.
    pub(super) fn answered(self, text: String, failed: bool) -> Vec<Item> {
        let answer = Answer { id: self.id.clone(), tool: Some(self.tool.clone()), text, failed };
        vec![Item::Call(self), Item::Answer(answer)]
    }
}

/// Arguments that are missing or are not one JSON object are unknown: the tool may have made
/// anything of them.
pub(super) fn arguments(recorded: Option<Json>) -> Option<Arguments> {
    match recorded? {
        Json::String(text) if text.trim().is_empty() => Some(Map::new()),
        recorded => match decoded(recorded) {
            Json::Object(arguments) => Some(arguments),
            _ => None,
        },
    }
}

/// The arguments of a tool that takes free text.
pub(super) fn free_text(input: Option<Json>) -> Option<Arguments> {
    input.map(|input| Map::from_iter([("input".to_owned(), input)]))
}

/// The list or object that a string holds as JSON. Anything else stays as it is.
pub(super) fn decoded(value: Json) -> Json {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
    text.and_then(|text| json::parse(text).ok()).unwrap_or(value)
}

/// Whether `name` is among the space-separated `names`, in snake case, camel case or any other.
pub(super) fn is_listed(name: &str, names: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    names.split_ascii_whitespace().any(|listed| letters(listed).eq(letters(name)))
}

/// Whether `value` is a list or an object with something in it.
pub(super) fn is_filled(value: &Json) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|members| !members.is_empty())
}

/// Exporters may write a whole number as `1.0` or as `"1"`.
pub(super) fn integer(value: &Json) -> Option<i64> {
    super::object::name(value)?.parse::<rust_decimal::Decimal>().ok()?.try_into().ok()
}

pub(super) fn is_failure(exit_code: &Json) -> bool {
    integer(exit_code).is_some_and(|code| code != 0)
}

/// Reads RFC 3339, with UTC where there is no offset, or a count since 1970. The count's size
/// tells seconds from milliseconds, microseconds and nanoseconds.
pub(super) fn moment(value: &Json) -> Option<Timestamp> {
    let text = super::object::name(value)?;
    let Ok(count) = text.parse::<rust_decimal::Decimal>() else {
        return time::parse(&text).or_else(|| time::parse(&format!("{text}Z")));
    };
    let whole = i128::try_from(count).ok().filter(|whole| (0..i128::from(i64::MAX)).contains(whole))?;
    let unit: i64 = match whole {
        ..100_000_000_000 => 1_000_000_000,
        100_000_000_000..100_000_000_000_000 => 1_000_000,
        100_000_000_000_000..100_000_000_000_000_000 => 1_000,
        _ => 1,
    };
    Timestamp::from_nanosecond(i128::try_from(count.checked_mul(unit.into())?).ok()?).ok()
}

/// Removes a time. One that cannot be read is an error, since order and windows depend on it.
pub(super) fn take_time(record: &mut Object, keys: &[&str]) -> Result<Option<Timestamp>, TraceError> {
    let Some((key, value)) = keys.iter().find_map(|key| Some((key, record.take(key)?))) else {
        return Ok(None);
    };
    match moment(&value) {
        None if value != "" => record.error(format!("`{key}` must be a time, such as 2026-03-01T09:30:00Z")),
        time => Ok(time),
    }
}
