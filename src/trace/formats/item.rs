//! What every format comes down to: things said, calls and answers, not yet matched to each other.

use jiff::Timestamp;
use serde_json::{Map, Value as Json};

use super::{Object, Speaker, TraceError};
use crate::input::text::printable;
use crate::input::{json, time};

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

/// Whether `kind` is the type of a call, as any vendor might spell it.
pub(super) fn names_a_call(kind: &str) -> bool {
    let kind = kind.to_ascii_lowercase().replace(['_', '-'], "");
    ["call", "calls", "tooluse", "toolinvocation"].iter().any(|ending| kind.ends_with(ending))
}

fn might_hold_calls(members: &Map<String, Json>) -> bool {
    fn within(value: &Json) -> bool {
        match value {
            Json::Array(items) => items.iter().any(within),
            other => other.as_object().is_some_and(might_hold_calls),
        }
    }
    let has = |keys: &[&str]| keys.iter().any(|key| members.contains_key(*key));
    members.get("type").and_then(Json::as_str).is_some_and(names_a_call)
        || (has(&["name", "tool", "tool_name", "toolName"])
            && has(&["arguments", "args", "input", "tool_input"]))
        || members.iter().any(|(key, value)| (names_a_call(key) && is_filled(value)) || within(value))
}

/// Whether `value` is a list or an object with something in it.
pub(super) fn is_filled(value: &Json) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|members| !members.is_empty())
}

/// Lets a record of an unknown type pass, unless it looks like a call.
pub(super) fn tolerate(record: &Object) -> Result<(), TraceError> {
    if !might_hold_calls(&record.members) {
        return Ok(());
    }
    let what = match record.word("type") {
        "" => "this".to_owned(),
        kind => format!("this `{}`", printable(kind)),
    };
    record.error(format!("{what} may hold tool calls, in a form that Tidegate does not read"))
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
