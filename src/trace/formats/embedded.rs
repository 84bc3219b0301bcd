//! Parts that record a call in a vendor's own way: the AI SDK's and OpenCode's, which hold the result too, and
//! Gemini's for the tools that Google runs.

use serde_json::{Value as Json, json};

use super::item::{self, Answer, Item, Request};
use super::{Object, TraceError, extract, unread};

/// Gemini's own name for the tool that runs the model's code.
const CODE: &str = "code_execution";
const CODE_KEYS: [&str; 2] = ["executableCode", "executable_code"];
const OUTCOME_KEYS: [&str; 2] = ["codeExecutionResult", "code_execution_result"];

pub(super) fn is_one(part: &Json) -> bool {
    let kind = part["type"].as_str().unwrap_or_default();
    (kind.starts_with("tool-") || kind == "dynamic-tool") && part["state"].is_string()
        || kind == "tool-invocation" && part["toolInvocation"]["state"].is_string()
        || kind == "tool" && part["state"].is_object()
        || CODE_KEYS.iter().chain(&OUTCOME_KEYS).any(|key| !part[key].is_null())
        || ["toolCall", "tool_call", "toolResponse", "tool_response"]
            .iter()
            .any(|key| part[key].get("toolType").or(part[key].get("tool_type")).is_some())
}

pub(super) fn read(mut part: Object) -> Result<Vec<Item>, TraceError> {
    if let Some(call) = part.object("toolInvocation")? {
        part = call;
    }
    match part.take("state") {
        Some(Json::String(state)) => ai_sdk(part, &state),
        Some(state) => open_code(part.child(state, "state")?, part),
        None => gemini(part),
    }
}

/// Rewrites a message of the AI SDK's version 4, which may repeat its text and its calls beside its parts.
pub(super) fn upgrade_ai_sdk(message: &mut Object) -> Result<(), TraceError> {
    let listed = message.list("toolInvocations")?;
    let texts: String = message
        .get("parts")
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|part| part["text"].as_str())
        .collect();
    if message.has("parts") && message.get("content").as_str().is_some_and(|text| texts.contains(text)) {
        message.take("content");
    }
    if listed.is_empty() {
        return Ok(());
    }
    let mut parts = message.list("parts")?;
    let is_new =
        |call: &Json| parts.iter().all(|part| part["toolInvocation"]["toolCallId"] != call["toolCallId"]);
    let new = Vec::from_iter(listed.into_iter().filter(is_new));
    parts.extend(new.into_iter().map(|call| json!({"type": "tool-invocation", "toolInvocation": call})));
    // The content is what the model wrote once it had the results.
    parts.extend(message.take("content").filter(|content| content != ""));
    message.members.insert("parts".to_owned(), parts.into());
    Ok(())
}

/// Whether `part` is a call that the AI SDK ran once the model's step had ended.
pub(super) fn runs_after_step(part: &Json) -> bool {
    (part["state"].is_string() && part["providerExecuted"] != true || part["toolInvocation"].is_object())
        && is_one(part)
}

fn ai_sdk(mut part: Object, state: &str) -> Result<Vec<Item>, TraceError> {
    let tool = match part.word("type").strip_prefix("tool-") {
        Some(name) => name.to_owned(),
        None => part.required_text("toolName")?,
    };
    // While it streams, the input is only the start of the arguments.
    let input =
        part.take_any(&["input", "args"]).filter(|_| !matches!(state, "input-streaming" | "partial-call"));
    let request = Request { id: part.name(&["toolCallId"]), tool, arguments: item::arguments(input) };
    Ok(match state {
        "output-available" => request.answered(extract::result_text(part.get("output")), false),
        "result" => request.answered(extract::result_text(part.get("result")), false),
        "output-error" | "output-denied" => request.answered(part.word("errorText").to_owned(), true),
        _ => vec![Item::Call(request)],
    })
}

fn open_code(mut state: Object, mut part: Object) -> Result<Vec<Item>, TraceError> {
    let arguments = item::arguments(state.take("input"));
    let request = Request { id: part.name(&["callID"]), tool: part.required_text("tool")?, arguments };
    Ok(match state.word("status") {
        "completed" => request.answered(extract::result_text(state.get("output")), false),
        "error" => request.answered(extract::result_text(state.get("error")), true),
        _ => vec![Item::Call(request)],
    })
}

fn gemini(mut part: Object) -> Result<Vec<Item>, TraceError> {
    let mut items = Vec::new();
    // LangChain puts the code and the output directly under these keys.
    if let Some(code) = part.take_any(&CODE_KEYS) {
        let code = if code.is_object() { code } else { json!({ "code": code }) };
        let mut code = part.child(code, CODE_KEYS[0])?;
        let id = code.name(&["id"]);
        items.push(Item::Call(Request { id, tool: CODE.to_owned(), arguments: Some(code.members) }));
    }
    if let Some(ran) = part.take_any(&OUTCOME_KEYS) {
        items.push(Item::Answer(Answer {
            id: ran["id"].as_str().map(str::to_owned),
            tool: Some(CODE.to_owned()),
            text: extract::result_text(if ran.is_object() { &ran["output"] } else { &ran }),
            failed: ran["outcome"].as_str().is_some_and(|outcome| outcome != "OUTCOME_OK"),
        }));
    }
    let tool = |record: &mut Object| record.name(&["toolType", "tool_type"]).map(|name| name.to_lowercase());
    if let Some(call) = part.take_any(&["toolCall", "tool_call"]) {
        let mut call = part.child(call, "toolCall")?;
        let Some(tool) = tool(&mut call) else { return call.error("`toolType` is missing") };
        let arguments = item::arguments(call.take("args"));
        items.push(Item::Call(Request { id: call.name(&["id"]), tool, arguments }));
    }
    if let Some(response) = part.take_any(&["toolResponse", "tool_response"]) {
        let mut response = part.child(response, "toolResponse")?;
        items.push(Item::Answer(Answer { tool: tool(&mut response), ..extract::answer(response) }));
    }
    unread::members(&part, "thought_signature part_metadata tool_call_id").map(|()| items)
}

/// Takes the searches and the fetches that Gemini reports beside its reply, and not among the parts.
pub(super) fn grounding(candidate: &mut Object) -> Vec<Item> {
    let mut items = Vec::new();
    let mut add = |tool: &str, arguments: Json, found: &Json| {
        let request =
            Request { id: None, tool: tool.to_owned(), arguments: item::arguments(Some(arguments)) };
        items.extend(request.answered(extract::all_text(found), false));
    };
    let mut members = |keys| match candidate.take_any(keys) {
        Some(Json::Object(members)) => members,
        _ => serde_json::Map::new(),
    };
    let found = members(&["groundingMetadata", "grounding_metadata"]);
    let chunks = found.get("groundingChunks").or(found.get("grounding_chunks")).unwrap_or(&Json::Null);
    let lists = found.iter().filter(|(key, _)| key.to_ascii_lowercase().ends_with("queries"));
    let queries = Vec::from_iter(lists.filter_map(|(_, queries)| queries.as_array()).flatten());
    if !queries.is_empty() || item::is_filled(chunks) {
        add("web_search", json!({ "queries": queries }), chunks);
    }
    for page in
        members(&["urlContextMetadata", "url_context_metadata"]).values().filter_map(Json::as_array).flatten()
    {
        add("url_context", json!({ "url": page.get("retrievedUrl").or(page.get("retrieved_url")) }), page);
    }
    items
}
