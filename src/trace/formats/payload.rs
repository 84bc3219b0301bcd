//! Extracts the input and the output of a span or a run: messages, in whatever wrapping a framework gave them, and a
//! tool's arguments and result.

use serde_json::{Map, Value as Json, json};

use super::item::{self, Answer, Arguments, Item};
use super::{Object, Speaker, TraceError, chat, extract, message, part, unread};

/// Reads what a model was sent (`role` is `user`) or what it wrote (`assistant`).
pub(super) fn of_model(value: Json, role: &str, place: &str) -> Result<Vec<Item>, TraceError> {
    let value = item::decoded(value);
    if holds_messages(&value) {
        return messages(value, place);
    }
    let speaker = if role == "assistant" { Speaker::Agent } else { Speaker::Relay };
    let text = match value {
        Json::Null => return Ok(Vec::new()),
        value if value[0].get("tool.name").is_some() => {
            return messages(json!({"role": role, "tool_calls": value}), place);
        }
        value if part::are_parts(&value) => return messages(json!({"role": role, "content": value}), place),
        Json::String(text) => refuse_broken(&text, place).map(|()| text)?,
        data => {
            unread::data(&Object::new(json!({"data": data}), place.to_owned())?)?;
            if item::is_filled(&data) { data.to_string() } else { String::new() }
        }
    };
    // A prompt with no roles may hold anyone's words.
    Ok(if text.is_empty() { Vec::new() } else { vec![Item::Say(speaker, text)] })
}

/// `text` could not be read as JSON. It may pass as plain text only if it holds no calls or results.
fn refuse_broken(text: &str, place: &str) -> Result<(), TraceError> {
    const MARKS: &str = "tool_call tool_use toolUse toolCall tool_result toolResult function_call functionCall \
        tool.name tool- callID executableCode executable_code tool_outputs";
    if text.starts_with(['[', '{']) && MARKS.split(' ').any(|mark| text.contains(&format!("\"{mark}"))) {
        let problem =
            "this holds tool calls, but is not valid JSON; it may have been cut off by a length limit";
        return Err(TraceError::Malformed { place: place.to_owned(), problem: problem.to_owned() });
    }
    Ok(())
}

/// Reads the messages that an agent or a chain took or gave. Its other data is the program's own.
pub(super) fn of_agent(value: Json, place: &str) -> Result<Vec<Item>, TraceError> {
    let mut value = item::decoded(value);
    if value.get("messages").is_some() {
        value = value["messages"].take();
    }
    if holds_messages(&value) { messages(value, place) } else { Ok(Vec::new()) }
}

fn holds_messages(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(|item| holds_messages(item) || as_pair(item).is_some()),
        _ => {
            (message::is_message(value) && (value["type"] != "tool_call" || value.get("role").is_some()))
                || chat::is_exchange(value)
                || ["generations", "candidates", "contents", "message", "content"]
                    .iter()
                    .any(|key| holds_messages_at(value, key))
                || (value["text"].is_string() && value.get("generation_info").is_some())
        }
    }
}

fn holds_messages_at(value: &Json, key: &str) -> bool {
    // A list under `content` is the parts of a message with no role.
    value.get(key).is_some_and(|inner| (key != "content" || inner.is_object()) && holds_messages(inner))
}

/// LangChain's shorthand, `["user", "text"]`.
fn as_pair(value: &Json) -> Option<Json> {
    let [role, content] = value.as_array()?.as_slice() else { return None };
    let is_role = matches!(role.as_str()?, "system" | "user" | "human" | "assistant" | "ai");
    is_role.then(|| json!({"role": role, "content": content}))
}

fn messages(value: Json, place: &str) -> Result<Vec<Item>, TraceError> {
    let mut found = Vec::new();
    unwrap(value, place.to_owned(), &mut found)?;
    message::read_all(found)
}

fn unwrap(value: Json, place: String, found: &mut Vec<Object>) -> Result<(), TraceError> {
    let value = as_pair(&value).unwrap_or(value);
    let mut wrapper = match value {
        Json::Array(items) => {
            return (0..)
                .zip(items)
                .try_for_each(|(index, item)| unwrap(item, format!("{place}[{index}]"), found));
        }
        Json::String(text) => Object::new(json!({"role": "user", "content": text}), place)?,
        Json::Null => return Ok(()),
        other => Object::new(other, place)?,
    };
    if wrapper.has("candidates") {
        // The calls that Google's client made by itself come before the reply.
        let keys = ["automaticFunctionCallingHistory", "automatic_function_calling_history"];
        unwrap(wrapper.take_any(&keys).unwrap_or_default(), wrapper.place_of(keys[0]), found)?;
        for candidate in wrapper.children("candidates")? {
            found.push(message::of_candidate(candidate)?);
        }
        return Ok(());
    }
    let keys = ["messages", "input", "contents", "generations", "choices", "message", "output", "content"];
    let is_wrapped = |key: &&str| match *key {
        "content" => wrapper.get(key).get("role").is_some(),
        "input" | "output" => wrapper.get(key).is_array() || !wrapper.has("type"),
        _ => true,
    };
    let is_leaf =
        wrapper.has("role") || wrapper.has("kwargs") || super::responses::is_action(wrapper.word("type"));
    let inner: Vec<_> =
        keys.into_iter().filter(|key| !is_leaf && wrapper.has(key)).filter(is_wrapped).collect();
    if inner.is_empty() {
        found.push(leaf(wrapper)?);
        return Ok(());
    }
    let configured =
        wrapper.take("config").map(|mut config| config.get_mut("system_instruction").map(Json::take));
    // A response repeats its request's instructions, which the model did not write.
    let prompt = wrapper
        .take_any(&["system", "instructions"])
        .or(configured.flatten())
        .filter(|_| !wrapper.has("output"));
    if let Some(prompt) = prompt.filter(|prompt| !prompt.is_null()) {
        let content = prompt.get("parts").cloned().unwrap_or(prompt);
        found.push(wrapper.child(json!({"role": "system", "content": content}), "system")?);
    }
    for key in inner {
        unwrap(wrapper.take(key).unwrap_or_default(), wrapper.place_of(key), found)?;
    }
    // These repeat the messages, as the provider gave them.
    wrapper.members.retain(|key, _| !item::is_listed(key, "llm_output generation_info raw"));
    unread::envelope(wrapper)
}

/// An attribute holds only strings, so a message's parts may have been written as JSON text.
fn leaf(mut message: Object) -> Result<Object, TraceError> {
    if message.has("text") && !message.has("role") && !message.has("content") {
        let text = message.take("text");
        message.members =
            Map::from_iter([("role".into(), "assistant".into()), ("content".into(), text.into())]);
    }
    let is_result = [message.word("role"), message.word("type")].contains(&"tool");
    for key in ["content", "parts", "tool_calls"] {
        if let Some(value) = message.members.get_mut(key).filter(|value| value.is_string()) {
            let decoded = item::decoded(value.clone());
            if let Some(text) = decoded.as_str().filter(|text| text.starts_with('[') && !is_result) {
                refuse_broken(text, &message.place)?;
            }
            if key != "content" || part::are_parts(&decoded) {
                *value = decoded;
            }
        }
    }
    // OpenInference's and Traceloop's spelling of OpenAI's early `function_call`.
    if let Some(name) = message.take("function_call_name") {
        let arguments = message.take("function_call_arguments_json");
        message.members.insert("function_call".to_owned(), json!({"name": name, "arguments": arguments}));
    }
    Ok(message)
}

/// A tool's arguments, out of the wrappers that instrumentations put around them. Where they are
/// text in some other notation, they are unknown, unless the model's own output gives them.
pub(super) fn arguments(recorded: Option<Json>) -> Option<Arguments> {
    let mut given = item::arguments(recorded.filter(|recorded| recorded != ""))?;
    let is_python_call = given.get("args").is_some_and(Json::is_array) && given.contains_key("kwargs");
    if is_python_call {
        return match given.swap_remove("args")?.as_array()?.as_slice() {
            [] => item::arguments(given.swap_remove("kwargs")),
            [only] if !item::is_filled(&given["kwargs"]) => item::arguments(Some(only.clone())),
            _ => None,
        };
    }
    if given.contains_key("input_str") {
        return item::arguments(
            given.swap_remove("inputs").filter(Json::is_object).or(given.swap_remove("input_str")),
        );
    }
    if given.get("type").is_some_and(|kind| kind == "tool_call") {
        return item::arguments(given.swap_remove("args"));
    }
    Some(given)
}

/// A tool's result, which may be wrapped as the message that carries it to the model.
pub(super) fn result(recorded: Json) -> Answer {
    let decoded = item::decoded(recorded.clone());
    let mut inner = &decoded;
    for key in ["output", "kwargs", "data"] {
        let next = &inner[key];
        if [next, &next["kwargs"]].iter().any(|message| message.get("tool_call_id").is_some()) {
            inner = next;
        }
    }
    if inner[0]["parts"][0]["type"] == "tool_call_response" {
        inner = &inner[0]["parts"][0];
    }
    let members = match inner {
        Json::Object(members)
            if members.contains_key("tool_call_id") || inner["type"] == "tool_call_response" =>
        {
            members.clone()
        }
        _ if part::are_parts(inner) || part::are_parts(&inner["content"]) => {
            Map::from_iter([("content".into(), decoded)])
        }
        _ => Map::from_iter([("content".into(), recorded)]),
    };
    extract::answer(Object { members, place: String::new() })
}
