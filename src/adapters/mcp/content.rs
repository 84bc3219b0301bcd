//! Converts between the protocol's results and the text that the gate judges.
//!
//! The client is given no block that the gate did not read, apart from images, sound and blobs that are not text.

use std::collections::BTreeSet;

use data_encoding::BASE64_MIME;
use serde_json::{Value as Json, json};

use crate::tools::built_in::{READ, RESOURCE};

/// The name of the tool that the proxy adds.
pub(super) const COMMIT: &str = "tidegate_commit";
/// Requests that the gate sees as reads, by these names.
pub(super) const COMPLETE: &str = "completion/complete";
pub(super) const SUBSCRIBE: &str = "resources/subscribe";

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

/// A tool's result without its structure, given the text that the gate lets the model see and what the server sent.
pub(super) fn shown(text: &str, is_error: bool, original: Option<&Json>) -> Json {
    let mut result = if is_error { failure(text) } else { success(text) };
    let Some(original) = original else { return result };
    let whole = text_of(original);
    if (whole == text || with_structure(whole, original) == text)
        && items(original, "content").next().is_some()
    {
        let bare = |block: &Json| {
            if block["type"] == "text" {
                json!({ "type": "text", "text": block["text"] })
            } else {
                block.clone()
            }
        };
        result["content"] = items(original, "content").map(bare).collect();
    }
    result
}

/// What the gate is to read of a result whose blocks have this text: its structure too, if that says more. Text that is
/// JSON stays as it is, since specs select its fields.
pub(super) fn with_structure(text: String, result: &Json) -> String {
    match &result["structuredContent"] {
        structure
            if is_said_in(&text, structure) || text.parse::<Json>().is_ok_and(|own| own.is_object()) =>
        {
            text
        }
        structure => format!("{text}\n{structure}"),
    }
}

/// Whether the text has each of the structure's strings and numbers, and each key that is more than a field's name.
pub(super) fn is_said_in(text: &str, structure: &Json) -> bool {
    /// In bytes. Beyond this the answer is no.
    const MOST_SEARCHED: usize = 1 << 28;
    let is_name = |key: &str| {
        key.len() <= 24 && key.chars().all(|letter| letter.is_ascii_alphabetic() || letter == '_')
    };
    let (mut parts, mut ahead) = (BTreeSet::new(), vec![structure]);
    while let Some(value) = ahead.pop() {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::Number(number) => _ = parts.insert(number.as_str()),
            Json::String(part) => _ = parts.insert(part.as_str()),
            Json::Array(items) => ahead.extend(items),
            Json::Object(members) => {
                parts.extend(members.keys().map(String::as_str).filter(|key| !is_name(key)));
                ahead.extend(members.values());
            }
        }
    }
    let has = |part: &&str| *part == text || text.contains(*part) || text.contains(&json!(part).to_string());
    parts.len().saturating_mul(text.len()) <= MOST_SEARCHED && parts.iter().all(has)
}
