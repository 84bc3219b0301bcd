//! Converts between the protocol's results and the text that the gate judges.
//!
//! The client is given nothing that the gate did not read, apart from images, sound and blobs that are not text.

use data_encoding::BASE64_MIME;
use serde_json::{Value as Json, json};

use super::message::is_equivalent;
use crate::tools::built_in::{READ, RESOURCE};

/// The name of the tool that the proxy adds.
pub(super) const COMMIT: &str = "tidegate_commit";

/// Whether it is the runtime's name for reading a resource, a prompt or a list of them.
pub(super) fn is_built_in(tool: &str) -> bool {
    tool == READ || tool == RESOURCE
}

pub(super) fn commit_tool() -> Json {
    json!({
        "name": COMMIT,
        "title": "Commit the task",
        "description": "Call this when the task is done. Until then, changes to files are private and actions such as \
            sending are only queued. It checks the whole task against the policy, and then either makes all of it real and \
            returns the real results, or says why not. Calling it again repeats nothing.",
        "inputSchema": { "type": "object", "properties": {} },
        "annotations": { "idempotentHint": true },
    })
}

/// Drops the schema. A receipt, or a result with a value hidden, would not meet it, and clients throw on that.
pub(super) fn without_output_schema(mut tool: Json) -> Json {
    tool.as_object_mut().map(|tool| tool.shift_remove("outputSchema"));
    tool
}

pub(super) fn success(text: impl Into<String>) -> Json {
    json!({ "content": [{ "type": "text", "text": text.into() }], "isError": false })
}

pub(super) fn failure(text: impl Into<String>) -> Json {
    let mut result = success(text);
    result["isError"] = true.into();
    result
}

/// What a tool said, or why it failed.
pub(super) fn outcome(result: &Json) -> Result<String, String> {
    if matches!(result["isError"], Json::Null | Json::Bool(false)) {
        Ok(text_of(result))
    } else {
        Err(text_of(result))
    }
}

fn items<'a>(result: &'a Json, key: &str) -> impl Iterator<Item = &'a Json> {
    result[key].as_array().into_iter().flatten()
}

/// The text of the result of a tool, a resource or a prompt.
pub(super) fn text_of(result: &Json) -> String {
    let messages = items(result, "messages").map(|message| &message["content"]);
    let blocks = items(result, "content").chain(items(result, "contents")).chain(messages);
    let mut texts = Vec::from_iter(
        result["description"].as_str().map(str::to_owned).into_iter().chain(blocks.map(block_text)),
    );
    texts.extend(result.get("structuredContent").filter(|_| texts.is_empty()).map(Json::to_string));
    texts.join("\n")
}

/// The URIs of the resources whose content is in a result.
pub(super) fn resources_in(result: &Json) -> impl Iterator<Item = &str> {
    let blocks = items(result, "content").chain(items(result, "messages").map(|message| &message["content"]));
    let resources = blocks.map(|block| &block["resource"]).chain(items(result, "contents"));
    resources.filter_map(|resource| resource["uri"].as_str())
}

fn block_text(block: &Json) -> String {
    if let Some(text) = block["text"].as_str() {
        return text.to_owned();
    }
    let mut rest = block.as_object().cloned().unwrap_or_default();
    rest.retain(|key, _| !["data", "blob", "resource"].contains(&key.as_str()));
    let inner =
        block.get("resource").map(|resource| format!(" {}\n{}", resource["uri"], block_text(resource)));
    // A model reads base64 well enough, so the gate must too.
    let encoded = block["blob"].as_str().or(block["data"].as_str());
    let decoded =
        encoded.and_then(|encoded| String::from_utf8(BASE64_MIME.decode(encoded.as_bytes()).ok()?).ok());
    format!("{}{}", Json::from(rest), inner.or(decoded.map(|text| format!("\n{text}"))).unwrap_or_default())
}

/// A tool's result, given the text that the gate lets the model see and what the server sent.
pub(super) fn shown(text: &str, is_error: bool, original: Option<Json>) -> Json {
    let mut result = if is_error { failure(text) } else { success(text) };
    let Some(original) = original else { return result };
    let whole = text_of(&original);
    if whole == text && items(&original, "content").next().is_some() {
        let bare = |block: &Json| {
            if block["type"] == "text" {
                json!({ "type": "text", "text": block["text"] })
            } else {
                block.clone()
            }
        };
        result["content"] = items(&original, "content").map(bare).collect();
    }
    // Only a structure that says the same as the text has been judged.
    let parsed = |text: &str| serde_json::from_str::<Json>(text).ok().filter(Json::is_object);
    let is_same = parsed(&whole).is_some_and(|whole| is_equivalent(&whole, &original["structuredContent"]));
    if let Some(structure) = parsed(text).filter(|_| !is_error && is_same) {
        result["structuredContent"] = structure;
    }
    result
}
