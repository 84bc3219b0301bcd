//! What is sent to a model's API and what comes back: OpenAI's Chat Completions and Responses,
//! Anthropic's Messages, Gemini's `generateContent` and Interactions, and the AI SDK's `generateText`.

use serde_json::{Map, Value as Json, json};

use super::builder::Builder;
use super::item::{Item, is_listed};
use super::message::Placed;
use super::{Object, Speaker, Trace, TraceError, ai_sdk, message, part, unread};

pub(super) fn is_exchange(value: &Json) -> bool {
    value.get("messages").is_some()
        || value["choices"][0].get("message").is_some()
        || value["object"] == "response"
        || (value["input"].is_string() && value.get("model").is_some())
        || ["input", "output", "steps"].into_iter().any(|key| lists_messages(&value[key]))
        || ai_sdk::is_step(&value["steps"][0])
        || value["contents"].is_array()
        || (value.get("contents").is_some() && value.get("model").is_some())
        || value["candidates"].is_array()
        || value.get("request").is_some_and(is_exchange)
}

fn lists_messages(value: &Json) -> bool {
    value.as_array().is_some_and(|items| items.iter().any(message::is_message))
}

/// Whether `value` is a response of Gemini's with nothing beside it, as each piece of a stream is.
pub(super) fn is_chunk(value: &Json) -> bool {
    value["candidates"].is_array()
        && ["contents", "request", "messages"].iter().all(|key| value.get(key).is_none())
}

/// A request, a response, or both in one object.
pub(super) fn exchange(root: Object) -> Result<Trace, TraceError> {
    if ai_sdk::is_step(&root.get("steps")[0]) { generation(root) } else { Ok(build(messages(root)?)) }
}

/// The AI SDK's `steps`, with nothing beside them.
pub(super) fn steps(steps: Vec<Object>) -> Result<Trace, TraceError> {
    after_prompt(Vec::new(), Vec::new(), steps)
}

/// A result of the AI SDK's, perhaps with the `system` and the `prompt` or `messages` that it was given.
fn generation(mut root: Object) -> Result<Trace, TraceError> {
    let steps = root.children("steps")?;
    // These repeat the last step.
    let repeated = "content tool_calls tool_results static_tool_calls dynamic_tool_calls static_tool_results \
                    dynamic_tool_results request response response_messages final_step";
    root.members.retain(|key, _| !is_listed(key, repeated));
    if let Some(prompt) = root.take("prompt").filter(|_| !root.has("messages")) {
        let messages =
            if prompt.is_string() { json!([{ "role": "user", "content": prompt }]) } else { prompt };
        root.members.insert("messages".to_owned(), messages);
    }
    // These have the results of calls that were approved before the first step.
    let approved = message::read_placed(root.children("initialResponseMessages")?)?;
    after_prompt(messages(root)?, approved, steps)
}

/// With no message in `prompt`, the first request has them.
fn after_prompt(
    mut prompt: Vec<Placed>,
    approved: Vec<Placed>,
    steps: Vec<Object>,
) -> Result<Trace, TraceError> {
    let is_system = |item: &Item| matches!(item, Item::Say(Speaker::System, _));
    if prompt.iter().flat_map(|(_, items)| items).all(is_system)
        && let Some(first) = steps.first()
        && let Some(request) = ai_sdk::request(first).filter(is_exchange)
    {
        prompt = messages(first.child(request, "request.body")?)?;
    } else {
        prompt.extend(approved);
    }
    prompt.extend(ai_sdk::read(steps)?);
    Ok(build(prompt))
}

pub(super) fn conversation(messages: Vec<Object>) -> Result<Trace, TraceError> {
    Ok(build(message::read_placed(messages)?))
}

/// Joins the pieces of each response, which ends with the piece that says why.
pub(super) fn stream(chunks: Vec<Object>) -> Result<Trace, TraceError> {
    let mut all: Vec<Placed> = Vec::new();
    for chunk in chunks {
        let candidate = &chunk.get("candidates")[0];
        let is_last = ["finishReason", "finish_reason"].iter().any(|key| !candidate[key].is_null());
        for (place, items) in messages(chunk)? {
            for item in items {
                match (all.last_mut().and_then(|(_, items)| items.last_mut()), item) {
                    (Some(Item::Say(Speaker::Agent, text)), Item::Say(Speaker::Agent, more)) => {
                        text.push_str(&more)
                    }
                    (_, Item::TurnEnd) => {}
                    (_, item) => all.push((place.clone(), vec![item])),
                }
            }
        }
        all.extend(is_last.then(|| (String::new(), vec![Item::TurnEnd])));
    }
    Ok(build(all))
}

/// The items of a request or a response.
fn messages(mut root: Object) -> Result<Vec<Placed>, TraceError> {
    // Beside `messages`, a log may use the keys of the Responses API for notes of its own.
    let is_chat = root.members.contains_key("messages");
    if is_chat && !root.get("messages").is_array() {
        return root.mismatch("messages", "a list", root.get("messages"));
    }
    let mut all = Vec::new();
    let key = if is_chat || root.has("system") { "system" } else { "instructions" };
    let (prompt, place) = (root.take(key).or_else(|| system_instruction(&mut root)), root.place_of(key));
    match prompt.unwrap_or_default() {
        Json::Array(prompts) if prompts.iter().any(message::is_message) => {
            all.extend(message::read_placed(Object::each(prompts, &place)?)?)
        }
        prompt => all.push((place.clone(), part::read(prompt, Speaker::System, &place)?)),
    }
    let input = root.get("input");
    if !is_chat && (input.is_string() || !lists_messages(input) && part::are_parts(input)) {
        let place = root.place_of("input");
        all.push((place.clone(), part::read(root.take("input").unwrap_or_default(), Speaker::User, &place)?));
    }
    let mut listed = root.children("messages")?;
    // The calls that Google's client made by itself follow a copy of the request.
    let histories = ["automaticFunctionCallingHistory", "automatic_function_calling_history", "contents"];
    if let Some(key) = histories.into_iter().find(|key| root.has(key) && *root.get(key) != json!([])) {
        listed.extend(contents(root.take(key).unwrap_or_default(), &root.place_of(key))?);
        root.take("contents");
    }
    for key in ["input", "output"] {
        if !is_chat || lists_messages(root.get(key)) {
            listed.extend(root.children(key)?);
        }
    }
    if lists_messages(root.get("steps")) {
        listed.extend(root.children("steps")?);
    }
    for mut choice in root.children("choices")? {
        let reply = choice.take("message").unwrap_or_default();
        listed.push(choice.child(reply, "message")?);
        unread::envelope(choice)?;
    }
    for candidate in root.children("candidates")? {
        listed.push(message::of_candidate(candidate)?);
    }
    // The rest holds the newest calls, if the log keeps the response beside the request.
    let mut rest = Object { members: Map::new(), place: root.place.clone() };
    for key in ["role", "content", "parts", "tool_calls", "message", "completion", "output"] {
        rest.members.extend(root.take(key).map(|value| (key.to_owned(), value)));
    }
    if rest.has("role") {
        listed.push(rest)
    } else {
        unread::data(&rest)?
    }
    all.extend(message::read_placed(listed)?);
    for key in ["request", "response"] {
        match root.take(key) {
            Some(side) if is_exchange(&side) || message::is_message(&side) => {
                all.extend(messages(root.child(side, key)?)?)
            }
            Some(other) => unread::data(&root.child(json!({ key: other }), key)?)?,
            None => {}
        }
    }
    // OpenCode describes the session under `info`.
    root.take("info");
    unread::envelope(root).map(|()| all)
}

/// Gemini's system prompt, which its clients keep under `config`.
fn system_instruction(root: &mut Object) -> Option<Json> {
    let keys = ["systemInstruction", "system_instruction"];
    let mut prompt =
        root.take_any(&keys).or_else(|| keys.iter().find_map(|key| root.get("config").get(key)).cloned())?;
    Some(prompt.get_mut("parts").map(Json::take).unwrap_or(prompt))
}

/// Gemini's messages. One with no role is the user's, and so is a bare text or part.
fn contents(given: Json, place: &str) -> Result<Vec<Object>, TraceError> {
    let given = if let Json::Array(all) = given { all } else { vec![given] };
    let whole = |own: Json| {
        if own.get("parts").is_some() || own.get("role").is_some() { own } else { json!({"parts": [own]}) }
    };
    let mut messages = Object::each(given.into_iter().map(whole).collect(), place)?;
    for message in messages.iter_mut().filter(|message| !message.has("role")) {
        message.members.insert("role".to_owned(), "user".into());
    }
    Ok(messages)
}

fn build(messages: Vec<Placed>) -> Trace {
    let mut builder = Builder::default();
    for (place, items) in messages {
        builder.at(&place);
        builder.extend(items);
    }
    builder.finish()
}
