//! The parts of a message's content: Anthropic's blocks, OpenAI's and OpenTelemetry's parts, and
//! those of Gemini, Bedrock, LangChain, the AI SDK and OpenCode. A part of any other kind is refused.

use serde_json::Value as Json;

use super::item::{self, Answer, Item, Request, is_listed};
use super::{Object, Speaker, TraceError, embedded, injected, object, responses, unread};
use crate::tools::value::scalar_text;

const TEXTS: [&str; 6] = ["text", "input_text", "output_text", "summary_text", "incomplete_text", "refusal"];
/// The model's reasoning, and marks that tell of nothing that it saw or did. OpenCode's `patch` sums up the
/// calls of a step.
const SILENT: &str = "thinking redacted_thinking incomplete_thinking reasoning reasoning_content reasoning_text \
    cache_point fallback step-start step-finish snapshot patch retry agent tool-approval-request \
    tool-approval-response";
/// What the model is shown besides `MEDIA`, and did not write itself.
const DOCUMENTS: &str = "document search_result container_upload compaction resource resource_link source \
    source-url source-document text-plain uri media binary audio-url video-url document-url file_data json \
    output_audio input_video audio_transcription guard_content citations_content subtask";
/// Tools that are offered to the model. Their schemas look like calls.
const LISTINGS: &str = "mcp_tool_listing tool_reference tool_addition tool_removal";
/// What a text or a call may have beside it.
const REMARKS: &str = "annotations citations logprobs parsed parsed_output extras signature thought_signature \
    text_signature part_metadata video_metadata media_resolution speech_metadata";
const MEDIA: [&str; 12] = [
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
/// Gemini and Bedrock give a part no `type`, but put it under one of these keys.
const CALL_KEYS: [&str; 3] = ["function_call", "functionCall", "toolUse"];
const ANSWER_KEYS: [&str; 3] = ["function_response", "functionResponse", "toolResult"];

const CALL_IDS: [&str; 6] = ["tool_use_id", "tool_call_id", "call_id", "toolUseId", "toolCallId", "id"];

/// Reads a string or a list of parts. Plain text is `speaker`'s.
pub(super) fn read(content: Json, speaker: Speaker, place: &str) -> Result<Vec<Item>, TraceError> {
    let parts = match content {
        Json::Array(parts) => parts,
        only => vec![only],
    };
    let mut items = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        items.extend(match part {
            Json::Null => Vec::new(),
            Json::String(text) => said(speaker, text),
            part if embedded::is_one(&part) => {
                embedded::read(Object::new(part, format!("{place}[{index}]"))?)?
            }
            part => one(Object::new(part, format!("{place}[{index}]"))?, speaker)?,
        });
    }
    Ok(items)
}

/// Whether `value` is a list of parts, as opposed to data.
pub(super) fn are_parts(value: &Json) -> bool {
    let is_part = |part: &Json| match part["type"].as_str() {
        _ if embedded::is_one(part) => true,
        Some(kind) => {
            TEXTS.contains(&kind) || MEDIA.contains(&kind) || is_answer(kind) || unread::names_a_call(kind)
        }
        None => {
            part.as_object().is_some_and(|members| members.len() == 1)
                && ["text", "json"]
                    .iter()
                    .chain(&CALL_KEYS)
                    .chain(&ANSWER_KEYS)
                    .any(|key| part.get(key).is_some())
        }
    };
    value.as_array().is_some_and(|parts| parts.iter().any(is_part))
}

pub(super) fn are_answers(value: &Json) -> bool {
    let is_one = |part: &Json| {
        part["type"].as_str().is_some_and(|kind| is_answer(kind) || kind == "tool-approval-response")
            || ANSWER_KEYS.iter().any(|key| !part[key].is_null())
    };
    value.as_array().is_some_and(|parts| parts.iter().any(is_one))
}

fn said(speaker: Speaker, text: String) -> Vec<Item> {
    if speaker == Speaker::User { injected::by_author(text) } else { vec![Item::Say(speaker, text)] }
}

fn is_answer(kind: &str) -> bool {
    ["tool_result", "tool-result", "tool-error", "tool_call_response"]
        .iter()
        .any(|ending| kind.ends_with(ending))
}

fn one(mut part: Object, speaker: Speaker) -> Result<Vec<Item>, TraceError> {
    let mut items = Vec::new();
    if let Some(inner) = part.take_any(&CALL_KEYS) {
        items.push(Item::Call(call(part.child(inner, "call")?)?));
    }
    if let Some(inner) = part.take_any(&ANSWER_KEYS) {
        items.push(Item::Answer(answer(part.child(inner, "result")?)));
    }
    let kind = part.word("type").to_owned();
    // A part with no type is of the kind that its key names.
    let is = |kinds: &str| match kind.as_str() {
        "" => part.members.iter().any(|(key, value)| !value.is_null() && is_listed(key, kinds)),
        kind => is_listed(kind, kinds),
    };
    match kind.as_str() {
        kind if TEXTS.contains(&kind) || (kind.is_empty() && part.has("text")) => {
            let text = part.take_any(&["text", "content", "refusal"]).filter(|_| part.get("thought") != true);
            let speaker = if part.get("synthetic") == true && speaker != Speaker::Agent {
                Speaker::Relay
            } else {
                speaker
            };
            items.splice(
                ..0,
                text.into_iter().flat_map(|text| said(speaker, scalar_text(&text).into_owned())),
            );
        }
        _ if !items.is_empty() => {}
        _ if is(SILENT) => return Ok(Vec::new()),
        kind if is_answer(kind) => return Ok(vec![Item::Answer(answer(part))]),
        kind if kind.ends_with("tool_use")
            || matches!(kind, "tool_call" | "tool-call" | "server_tool_call") =>
        {
            return Ok(vec![Item::Call(call(part)?)]);
        }
        // LangChain wraps a provider's block that it has no form for.
        "non_standard" => {
            return read(part.take("value").unwrap_or_default(), speaker, &part.place_of("value"));
        }
        _ if is(LISTINGS) => return Ok(vec![attached(part)]),
        kind if is(DOCUMENTS) || MEDIA.into_iter().any(is) || kind.starts_with("data-") => {
            return unread::data(&part).map(|()| vec![attached(part)]);
        }
        "" => {}
        _ => return responses::read(part),
    }
    unread::members(&part, REMARKS).map(|()| items)
}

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
