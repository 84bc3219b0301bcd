//! The parts of a message's content: Anthropic's blocks, OpenAI's and OpenTelemetry's parts, and
//! those of Gemini, Bedrock, LangChain, the AI SDK and OpenCode. A part of any other kind is refused.

use serde_json::Value as Json;

use super::extract::{MEDIA, TEXTS, answer, attached, call};
use super::item::{Answer, Item, is_listed};
use super::{Object, Speaker, TraceError, embedded, injected, responses, unread};
use crate::tools::value::scalar_text;

/// The model's reasoning, and marks that tell of nothing that it saw or did. OpenCode's `patch` sums up the
/// calls of a step.
const SILENT: &str = "thinking redacted_thinking incomplete_thinking reasoning reasoning_content reasoning_text \
    cache_point fallback step-start step-finish snapshot patch retry agent tool-approval-request \
    tool-approval-response reasoning-file";
/// What the model is shown besides `MEDIA`, and did not write itself.
const DOCUMENTS: &str = "document search_result container_upload compaction resource resource_link source \
    source-url source-document text-plain uri media binary audio-url video-url document-url file_data json \
    output_audio input_video audio_transcription guard_content citations_content subtask";
/// Tools that are offered to the model. Their schemas look like calls.
const LISTINGS: &str = "mcp_tool_listing tool_reference tool_addition tool_removal";
/// What a text or a call may have beside it.
const REMARKS: &str = "annotations citations logprobs parsed parsed_output extras signature thought_signature \
    text_signature part_metadata video_metadata media_resolution speech_metadata \
    media_processing document_metadata spreadsheet_metadata audio_metadata image_metadata compaction_metadata_keys";
/// Gemini and Bedrock give a part no `type`, but put it under one of these keys.
const CALL_KEYS: [&str; 3] = ["function_call", "functionCall", "toolUse"];
const ANSWER_KEYS: [&str; 3] = ["function_response", "functionResponse", "toolResult"];

/// Reads a string or a list of parts. Plain text is `speaker`'s.
pub(super) fn read(content: Json, speaker: Speaker, place: &str) -> Result<Vec<Item>, TraceError> {
    let parts = match content {
        Json::Array(parts) => parts,
        only => vec![only],
    };
    // Within a step of the AI SDK's, the model made every call before it saw any result.
    let (mut items, mut results, mut is_in_step) = (Vec::new(), Vec::new(), false);
    for (index, part) in parts.into_iter().enumerate() {
        if part["type"] == "step-start" {
            items.append(&mut results);
            is_in_step = true;
        }
        let is_deferred = is_in_step && embedded::runs_after_step(&part);
        let mut read = match part {
            Json::Null => Vec::new(),
            Json::String(text) => said(speaker, text),
            part if embedded::is_one(&part) => {
                embedded::read(Object::new(part, format!("{place}[{index}]"))?)?
            }
            part => one(Object::new(part, format!("{place}[{index}]"))?, speaker)?,
        };
        results.extend(read.pop_if(|item| is_deferred && matches!(item, Item::Answer(_))));
        // Text that follows a call may have been written with its result in view.
        if !results.is_empty() && read.iter().any(|item| matches!(item, Item::Say(..))) {
            items.append(&mut results);
        }
        items.append(&mut read);
    }
    items.append(&mut results);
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
        // Gemini reports a failure as the response's `error`, and may put files beside the response.
        let mut result = part.child(inner, "result")?;
        let error = &result.get("response")["error"];
        let (has_failed, files) = (!error.is_null() && error != false && error != "", result.list("parts")?);
        let answer = answer(result);
        items.push(Item::Answer(Answer { failed: answer.failed || has_failed, ..answer }));
        items.extend(read(files.into(), Speaker::Relay, &part.place)?);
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
            // OpenCode and Pydantic AI mark the text that they have put in another's role.
            let is_added = part.get("synthetic") == true
                || part.has("compaction_kind")
                || speaker == Speaker::User
                    && part.has("source_authority")
                    && part.word("source_kind") != "user"
                || part.word("source_authority") == "none";
            let speaker = if is_added && speaker != Speaker::Agent { Speaker::Relay } else { speaker };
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
        kind if is(DOCUMENTS)
            || MEDIA.into_iter().any(is)
            || kind.starts_with("data-")
            || kind == "custom" && part.has("kind") =>
        {
            return unread::data(&part).map(|()| vec![attached(part)]);
        }
        "" => {}
        _ => return responses::read(part),
    }
    unread::members(&part, REMARKS).map(|()| items)
}
