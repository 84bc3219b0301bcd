//! The `steps` of a result of the Vercel AI SDK. Each is one answer of the model's, with the results of its calls.

use serde_json::{Value as Json, json};

use super::item::{Item, decoded, is_listed};
use super::message::Placed;
use super::{Object, Speaker, TraceError, message, part, unread};

/// What repeats a step's content, or describes its exchange with the provider.
const REMARKS: &str = "text reasoning reasoning_text reasoning_details files sources static_tool_calls dynamic_tool_calls \
    static_tool_results dynamic_tool_results request response warnings logprobs finish_reason raw_finish_reason \
    function_id experimental_context runtime_context tools_context performance";

pub(super) fn is_step(value: &Json) -> bool {
    value.get("finishReason").is_some()
        && value.get("role").is_none()
        && (value["content"].is_array() || value["toolCalls"].is_array())
}

/// The body of the first step's request to its provider, which alone has the prompt, if it was kept.
pub(super) fn request(first: &Object) -> Option<Json> {
    Some(decoded(first.get("request")["body"].clone())).filter(Json::is_object)
}

pub(super) fn read(steps: Vec<Object>) -> Result<Vec<Placed>, TraceError> {
    steps.into_iter().map(|step| Ok((step.place.clone(), items(step)?))).collect()
}

fn items(mut step: Object) -> Result<Vec<Item>, TraceError> {
    let mut parts = step.list("content")?;
    if parts.is_empty() {
        parts.extend(step.text("text")?.filter(|text| !text.is_empty()).map(Json::from));
    }
    // Before version 5 there were only these lists. Since then, they repeat the content.
    for (key, kind) in [("toolCalls", "tool-call"), ("toolResults", "tool-result")] {
        for mut listed in step.children(key)? {
            if !parts
                .iter()
                .any(|part| part["type"] == kind && part["toolCallId"] == *listed.get("toolCallId"))
            {
                listed.members.insert("type".to_owned(), kind.into());
                parts.push(listed.members.into());
            }
        }
    }
    let is_result =
        |part: &Json| part["type"].as_str().is_some_and(|kind| is_listed(kind, "tool-result tool-error"));
    // An error that was thrown is saved as an empty object, or not at all.
    for failure in parts.iter_mut().filter(|part| part["type"] == "tool-error") {
        failure["isError"] = true.into();
    }
    // The model had made all its calls before it saw a result, except of a tool that its provider ran.
    let (results, said): (Vec<_>, _) =
        parts.into_iter().partition(|part| is_result(part) && part["providerExecuted"] != true);
    unread::members(&step, REMARKS)?;
    let mut items =
        message::read(Object::new(json!({ "role": "assistant", "content": said }), step.place.clone())?)?;
    items.extend(part::read(results.into(), Speaker::Relay, &step.place_of("content"))?);
    Ok(items)
}
