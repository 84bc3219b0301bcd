//! One message of a chat, as OpenAI, Anthropic, AgentDojo, LangChain or OpenTelemetry spells it.
//! Logs mix the spellings, so there is one reader for all.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::item::{self, Item, Request};
use super::{Object, Speaker, TraceError, part, responses};
use crate::input::text::printable;

const CONTENT_KEYS: [&str; 3] = ["content", "contents", "parts"];
/// `tool_call` is the call that a result echoes, and chunks are the pieces of `tool_calls`.
const CALL_KEYS: [&str; 6] =
    ["tool_calls", "invalid_tool_calls", "function_call", "parts", "tool_call", "tool_call_chunks"];

pub(super) fn is_message(value: &Json) -> bool {
    let kind = value["type"].as_str().unwrap_or_default();
    (value.get("role").is_some() && value.get("messages").is_none())
        || value["kwargs"].get("content").is_some()
        || (matches!(kind, "human" | "ai" | "system" | "tool") && value.get("content").is_some())
        || responses::is_action(kind)
}

/// Reads a conversation. A request for approval is left out if the call itself follows.
pub(super) fn read_all(messages: Vec<Object>) -> Result<Vec<Item>, TraceError> {
    let approved: HashSet<_> = messages
        .iter()
        .filter(|message| message.word("type") == "mcp_call")
        .filter_map(|call| Some(call.get("approval_request_id").as_str()?.to_owned()))
        .collect();
    let is_repeated = |message: &Object| {
        message.word("type") == "mcp_approval_request" && approved.contains(message.word("id"))
    };
    let mut items = Vec::new();
    for message in messages.into_iter().filter(|message| !is_repeated(message)) {
        items.extend(read(message)?);
    }
    Ok(items)
}

pub(super) fn read(mut message: Object) -> Result<Vec<Item>, TraceError> {
    let role = role(&mut message)?;
    let speaker = match role.to_ascii_lowercase().as_str() {
        "" if message.has("type") => return responses::read(message),
        "" => return message.error("`role` is missing"),
        "system" | "developer" => Speaker::System,
        "user" | "human" if !message.has("tool_call_id") => Speaker::User,
        "assistant" | "ai" | "model" | "agent" | "tool-call" => Speaker::Agent,
        "tool" | "function" | "tool-response" | "ipython" | "user" | "human" => Speaker::Relay,
        _ => {
            return message.error(format!(
                "`{}` is not a role; expected `system`, `developer`, `user`, `assistant` or `tool`",
                printable(&role)
            ));
        }
    };
    refuse_unknown_calls(&message, speaker)?;
    let listed = listed_calls(&mut message)?;
    let place = message.place.clone();
    let mut items = if speaker == Speaker::Relay { answers(message)? } else { content(message, speaker)? };

    // LangChain keeps a call both in the content and in the list.
    let ids: HashSet<_> = listed.iter().filter_map(|call| call.id.clone()).collect();
    items.retain(|item| !matches!(item, Item::Call(Request { id: Some(id), .. }) if ids.contains(id)));
    items.extend(listed.into_iter().map(Item::Call));
    if !items.iter().any(|item| matches!(item, Item::Call(_))) {
        return Ok(items);
    }
    if speaker != Speaker::Agent {
        let problem = format!(
            "only an `assistant` message can make tool calls, but the role is `{}`",
            printable(&role)
        );
        return Err(TraceError::Malformed { place, problem });
    }
    items.push(Item::TurnEnd);
    Ok(items)
}

/// Finds the role, and unwraps a message that LangChain serialised.
fn role(message: &mut Object) -> Result<String, TraceError> {
    let class = message.get("id").as_array().and_then(|path| path.last()?.as_str()).map(str::to_owned);
    let wrapped = ["kwargs", "data"].into_iter().find(|key| message.get(key).get("content").is_some());
    if let Some(inner) = wrapped.and_then(|key| message.take(key)) {
        *message = Object::new(inner, message.place.clone())?;
    }
    if let Some(role) = message.text("role")? {
        return Ok(role);
    }
    let kind = class.as_deref().unwrap_or(message.word("type"));
    let kind = kind.trim_end_matches("Chunk").trim_end_matches("Message").to_ascii_lowercase();
    let is_role = matches!(kind.as_str(), "human" | "ai" | "system" | "tool" | "function");
    Ok(if is_role { kind } else { String::new() })
}

fn refuse_unknown_calls(message: &Object, speaker: Speaker) -> Result<(), TraceError> {
    let is_suspect = |(key, value): &(&String, &Json)| {
        let is_known =
            CALL_KEYS.contains(&key.as_str()) && (*key != "tool_call" || speaker == Speaker::Relay);
        let is_suggestive =
            ["tool", "call", "parts"].iter().any(|word| key.to_ascii_lowercase().contains(word));
        !is_known && is_suggestive && item::is_filled(value)
    };
    match message.members.iter().find(is_suspect) {
        Some((key, _)) => message.error(format!(
            "`{}` may hold tool calls, in a form that Tidegate does not read",
            printable(key)
        )),
        None => Ok(()),
    }
}

fn listed_calls(message: &mut Object) -> Result<Vec<Request>, TraceError> {
    let mut calls = message.children("tool_calls")?;
    calls.extend(message.children("invalid_tool_calls")?);
    calls.extend(message.object("function_call")?);
    if calls.is_empty() {
        calls = message.children("tool_call_chunks")?;
    }
    if calls.is_empty()
        && let Some(mut raw) = message.object("additional_kwargs")?
    {
        calls = raw.children("tool_calls")?;
        calls.extend(raw.object("function_call")?);
    }
    calls.into_iter().map(part::call).collect()
}

/// A tool's message is one result, unless its parts are results themselves.
fn answers(mut message: Object) -> Result<Vec<Item>, TraceError> {
    let key = CONTENT_KEYS.into_iter().find(|key| message.has(key)).unwrap_or("content");
    if part::are_answers(message.get(key)) && !message.has("tool_call_id") {
        return content(message, Speaker::Relay);
    }
    // Here `id` may be the message's own. Only OpenTelemetry's events, which have no `type`, mean the call's.
    if message.has("type") {
        message.take("id");
    }
    let body = message.take(key).unwrap_or_default();
    message.members.insert("content".to_owned(), body);
    Ok(vec![Item::Answer(part::answer(message))])
}

/// Reads the content, and joins text that one speaker said in several parts.
fn content(mut message: Object, speaker: Speaker) -> Result<Vec<Item>, TraceError> {
    let mut items: Vec<Item> = Vec::new();
    for key in CONTENT_KEYS {
        let parts = match message.take(key) {
            None => continue,
            Some(other @ (Json::Bool(_) | Json::Number(_))) => {
                return message.mismatch(key, "a string or a list of parts", &other);
            }
            Some(parts) => part::read(parts, speaker, &message.place_of(key))?,
        };
        for item in parts {
            match (items.last_mut(), item) {
                (Some(Item::Say(last, text)), Item::Say(next, more)) if *last == next => {
                    text.push('\n');
                    text.push_str(&more);
                }
                (_, item) => items.push(item),
            }
        }
    }
    Ok(items)
}
