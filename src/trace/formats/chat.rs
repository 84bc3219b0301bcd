//! What is sent to a model's API and what comes back: OpenAI's Chat Completions and Responses, and
//! Anthropic's Messages.

use serde_json::{Map, Value as Json, json};

use super::builder::Builder;
use super::item::Item;
use super::{Object, Speaker, Trace, TraceError, message, part, unread};

pub(super) fn is_exchange(value: &Json) -> bool {
    value.get("messages").is_some()
        || value["choices"][0].get("message").is_some()
        || value["object"] == "response"
        || (value["input"].is_string() && value.get("model").is_some())
        || ["input", "output"].into_iter().any(|key| lists_messages(&value[key]))
        || value.get("request").is_some_and(is_exchange)
}

fn lists_messages(value: &Json) -> bool {
    value.as_array().is_some_and(|items| items.iter().any(message::is_message))
}

/// A request, a response, or both in one object.
pub(super) fn exchange(root: Object) -> Result<Trace, TraceError> {
    Ok(build(messages(root)?))
}

pub(super) fn conversation(messages: Vec<Object>) -> Result<Trace, TraceError> {
    Ok(build(message::read_all(messages)?))
}

/// The items of a request or a response.
fn messages(mut root: Object) -> Result<Vec<Item>, TraceError> {
    // Beside `messages`, a log may use the keys of the Responses API for notes of its own.
    let is_chat = root.members.contains_key("messages");
    if is_chat && !root.get("messages").is_array() {
        return root.mismatch("messages", "a list", root.get("messages"));
    }
    let mut all = Vec::new();
    let key = if is_chat || root.has("system") { "system" } else { "instructions" };
    all.extend(match root.take(key).unwrap_or_default() {
        Json::Array(prompts) if prompts.iter().any(message::is_message) => {
            message::read_all(Object::each(prompts, &root.place_of(key))?)?
        }
        prompt => part::read(prompt, Speaker::System, &root.place_of(key))?,
    });
    if !is_chat && root.get("input").is_string() {
        all.extend(part::read(root.take("input").unwrap_or_default(), Speaker::User, &root.place)?);
    }
    let mut listed = root.children("messages")?;
    for key in ["input", "output"] {
        if !is_chat || lists_messages(root.get(key)) {
            listed.extend(root.children(key)?);
        }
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
    all.extend(message::read_all(listed)?);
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

fn build(items: Vec<Item>) -> Trace {
    let mut builder = Builder::default();
    builder.extend(items);
    builder.finish()
}
