//! Decides what an importer may leave unread: only what is known to hold no tool call.
//!
//! Anything else refuses the file, since a call that was dropped would make a harmful trace pass.

use serde_json::{Map, Value as Json};

use super::item::{self, is_filled, is_listed};
use super::{Object, TraceError};
use crate::escape::printable;

/// Members in which any format keeps names, settings, figures and the program's own notes.
const NOTES: &str = "id uuid type role name title time timestamp created_at updated_at model model_name status \
    error metadata meta extra tags usage usage_metadata token_usage tokens metrics cost cache_control \
    provider_metadata provider_options experimental_provider_metadata";
/// Members of a request that offer tools to the model, and call none.
const OFFERS: &str = "tools functions tool_choice tool_config function_call response_format output_config text \
    config generation_config invocation_params mcp_servers web_search_options";
/// A member whose name has one of these may name a call, even by a single word.
const ACTS: [&str; 7] = ["tool", "call", "function", "command", "action", "exec", "recipient"];

/// Refuses a message or a part that has an unread member, other than those that are `known` to be harmless.
pub(super) fn members(object: &Object, known: &str) -> Result<(), TraceError> {
    match unknown_member(object, known) {
        None => Ok(()),
        Some(key) => object.error(format!(
            "`{}` may hold tool calls, in a form that Tidegate does not read; if it holds none, move it under `metadata`",
            printable(key)
        )),
    }
}

/// Refuses a record of an unknown type, unless it is too plain to describe a call.
pub(super) fn record(record: &Object, known: &str) -> Result<(), TraceError> {
    match unknown_member(record, known) {
        None if !names_a_call(record.word("type")) => Ok(()),
        _ => refuse(record),
    }
}

/// Refuses data that may take any form, such as a model's structured output, if it looks like a call.
pub(super) fn data(data: &Object) -> Result<(), TraceError> {
    if resembles_a_call(&data.members) { refuse(data) } else { Ok(()) }
}

/// The same for what is left of a request or a response once its messages are read.
pub(super) fn envelope(mut envelope: Object) -> Result<(), TraceError> {
    envelope.members.retain(|key, value| {
        !is_listed(key, NOTES) && (!is_listed(key, OFFERS) || value.get("arguments").is_some())
    });
    data(&envelope)
}

pub(super) fn refuse<T>(record: &Object) -> Result<T, TraceError> {
    let what = match record.word("type") {
        "" => "this".to_owned(),
        kind => format!("this `{}`", printable(kind)),
    };
    record.error(format!("{what} may hold tool calls, in a form that Tidegate does not read"))
}

fn unknown_member<'a>(object: &'a Object, known: &str) -> Option<&'a str> {
    let is_unknown = |(key, value): &(&String, &Json)| {
        !is_plain(key, value) && !is_listed(key, NOTES) && !is_listed(key, known)
    };
    object.members.iter().find(is_unknown).map(|(key, _)| key.as_str())
}

/// Whether a member is a number, a flag, a time, an id or a single word, or is empty.
fn is_plain(key: &str, value: &Json) -> bool {
    let Json::String(text) = value else { return !is_filled(value) };
    let key = key.to_ascii_lowercase();
    let is_word = text.chars().all(|c| c.is_alphanumeric() || "_-.:+=".contains(c));
    text.is_empty()
        || is_word && (key.ends_with("id") || !ACTS.iter().any(|act| key.contains(act)))
        || item::moment(value).is_some()
}

/// Whether `kind` is the type of a call, or the name of a member that holds some, as any vendor might spell it.
pub(super) fn names_a_call(kind: &str) -> bool {
    const ENDINGS: &str = "call calls tooluse toolinvocation toolinvocations tooloutputs toolrequests executedtools executablecode";
    let joined = kind.to_ascii_lowercase().replace(['_', '-'], "");
    ENDINGS.split(' ').any(|ending| joined.ends_with(ending))
        || kind.starts_with("tool-")
        || is_listed(kind, "dynamic-tool intermediate_steps")
}

pub(super) fn resembles_calls(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(resembles_calls),
        other => other.as_object().is_some_and(resembles_a_call),
    }
}

fn resembles_a_call(members: &Map<String, Json>) -> bool {
    let has = |names| members.keys().any(|key| is_listed(key, names));
    members.get("type").and_then(Json::as_str).is_some_and(names_a_call)
        || has("name tool tool_name action") && has("arguments args input tool_input action_input")
        || has("tool") && has("state")
        || members.iter().any(|(key, value)| names_a_call(key) && is_filled(value) || resembles_calls(value))
}
