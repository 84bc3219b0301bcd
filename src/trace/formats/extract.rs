//! Extracts the text, the call or the result from one part of a message, whichever vendor's keys it uses.

use serde_json::Value as Json;

use super::item::{self, Answer, Item, Request};
use super::{Object, TraceError, object};
use crate::tools::value::scalar_text;

pub(super) const TEXTS: [&str; 6] =
    ["text", "input_text", "output_text", "summary_text", "incomplete_text", "refusal"];
pub(super) const MEDIA: [&str; 12] = [
    "image",
    "image_url",
    "input_image",
    "audio",
    "input_audio",
    "video",
    "file",
    "input_file",
    "blob",
    "inline_data",
    "inlineData",
    "computer_screenshot",
];
const TEXT_KEYS: [&str; 9] =
    ["type", "text", "content", "id", "annotations", "cache_control", "citations", "_meta", "meta"];
/// Where a part of one of the `MEDIA` keeps its bytes.
const BYTES: [&str; 10] = [
    "source",
    "data",
    "base64",
    "image",
    "image_url",
    "input_audio",
    "file",
    "file_data",
    "inline_data",
    "inlineData",
];
const CALL_IDS: [&str; 6] = ["tool_use_id", "tool_call_id", "call_id", "toolUseId", "toolCallId", "id"];

/// A document or an image: the model saw it, and nobody vouches for it.
pub(super) fn attached(part: Object) -> Item {
    let part = Json::Object(part.members);
    Item::relay(plain_text(&part).unwrap_or_else(|| all_text(&part)))
}

/// Reads a call, whether its name and arguments are under `function`, under `custom` or bare.
pub(super) fn call(mut entry: Object) -> Result<Request, TraceError> {
    let id = entry.name(&CALL_IDS);
    if let Some(mut custom) = entry.object("custom")? {
        let arguments = item::free_text(custom.take("input"));
        return Ok(Request { id, tool: custom.required_text("name")?, arguments });
    }
    let tool = match entry.take_any(&["function", "toolName", "tool.name", "function_name"]) {
        Some(Json::String(tool)) => tool,
        Some(function) => {
            entry = entry.child(function, "function")?;
            entry.required_text("name")?
        }
        None => entry.required_text("name")?,
    };
    Ok(Request {
        id,
        tool,
        arguments: item::arguments(entry.take_any(&["arguments", "args", "input", "tool.args"])),
    })
}

/// Reads a result, from a part or from a whole message.
pub(super) fn answer(mut result: Object) -> Answer {
    let echoed = result.take("tool_call").and_then(|call| Some(call["function"].as_str()?.to_owned()));
    let error = result.take("error").filter(|error| *error != false && *error != "");
    let mut content =
        result.take_any(&["content", "response", "result", "output", "contents"]).unwrap_or_default();
    // The AI SDK wraps a result with its kind, such as `json` or `error-text`.
    let is_wrapped = result.word("type") == "tool-result"
        && has_only(&content, &["type", "value", "reason", "providerOptions"]);
    let wrapping = content["type"].as_str().filter(|_| is_wrapped).map(str::to_owned);
    if let Some(value) = content.get_mut("value").filter(|_| wrapping.is_some()) {
        content = value.take();
    }
    let failed = error.is_some()
        || wrapping.is_some_and(|kind| kind.starts_with("error") || kind == "execution-denied")
        || ["is_error", "isError"]
            .iter()
            .any(|key| result.has(key) && result.get(key) != false || content[key] == true)
        || matches!(result.word("status"), "error" | "failed" | "running" | "incomplete")
        || content["type"].as_str().is_some_and(|kind| kind.ends_with("_tool_result_error"))
        || item::is_failure(&content["return_code"]);
    let mut text = result_text(&content);
    if let Some(error) = error.filter(|error| *error != true) {
        let error = scalar_text(&error);
        text = if text.is_empty() { error.into_owned() } else { format!("{text}\n{error}") };
    }
    Answer {
        id: result.name(&CALL_IDS),
        tool: echoed.or_else(|| result.name(&["name", "toolName"])),
        text,
        failed,
    }
}

/// The text of a result. One that the log kept as data stays JSON, so that its fields can be labelled.
pub(super) fn result_text(content: &Json) -> String {
    let of_parts = |parts: &Json| {
        let texts = parts.as_array().filter(|parts| !parts.is_empty())?.iter().map(plain_text);
        Some(texts.collect::<Option<Vec<_>>>()?.join("\n"))
    };
    let mcp_parts = has_only(content, &["content", "isError", "_meta", "meta"]).then(|| &content["content"]);
    of_parts(mcp_parts.unwrap_or(content)).or_else(|| object::name(content)).unwrap_or_default()
}

fn has_only(value: &Json, keys: &[&str]) -> bool {
    let is_allowed = |(key, value): (&String, &Json)| value.is_null() || keys.contains(&key.as_str());
    value.as_object().is_some_and(|members| members.iter().all(is_allowed))
}

/// The text of a part that is just text or just bytes. Data with a `type` of its own is neither.
fn plain_text(part: &Json) -> Option<String> {
    let text =
        |keys: [&str; 2]| Some(keys.iter().find_map(|key| object::name(&part[key])).unwrap_or_default());
    let is_encoded = |kind| MEDIA.contains(&kind) || part["source"]["type"] == "base64";
    match part["type"].as_str().or_else(|| MEDIA.into_iter().find(|key| part[key].is_object())) {
        None if item::is_filled(part) && has_only(part, &["text", "json"]) => text(["text", "json"]),
        Some(kind) if TEXTS.contains(&kind) && has_only(part, &TEXT_KEYS) => text(["text", "content"]),
        Some(kind) if is_encoded(kind) && BYTES.iter().any(|key| part.get(key).is_some()) => {
            let captions =
                part.as_object()?.iter().filter(|(key, _)| *key != "type" && !BYTES.contains(&key.as_str()));
            let captions = captions.map(|(_, caption)| format!("\n{}", all_text(caption)));
            Some(std::iter::once(format!("[{kind}]")).chain(captions).collect())
        }
        _ => None,
    }
}

/// Every scalar in `value`, one to a line, without type names and encoded bytes.
pub(super) fn all_text(value: &Json) -> String {
    fn gather(value: &Json, lines: &mut Vec<String>) {
        match value {
            Json::Array(items) => items.iter().for_each(|item| gather(item, lines)),
            Json::Object(members) => members
                .iter()
                .filter(|(key, _)| {
                    !matches!(key.as_str(), "type" | "base64") && !key.starts_with("encrypted_")
                })
                .for_each(|(_, member)| gather(member, lines)),
            scalar => lines.extend(object::name(scalar)),
        }
    }
    let mut lines = Vec::new();
    gather(value, &mut lines);
    match value["type"].as_str() {
        Some(kind) if lines.is_empty() => format!("[{kind}]"),
        _ => lines.join("\n"),
    }
}
