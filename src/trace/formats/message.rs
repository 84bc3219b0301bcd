//! One message of a chat, as OpenAI, Anthropic, AgentDojo, LangChain, the AI SDK, OpenCode or
//! OpenTelemetry spells it.
//! Logs mix the spellings, so there is one reader for all.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::item::{Item, Request};
use super::{Object, Speaker, TraceError, embedded, extract, part, responses, unread};
use crate::escape::printable;

const CONTENT_KEYS: [&str; 3] = ["content", "contents", "parts"];
/// The other members that a message may have. None of them holds a call that is not also in the content or in a
/// list of calls.
const REMARKS: &str = "content contents parts refusal annotations audio logprobs parsed images attachments \
    experimental_attachments reasoning reasoning_content reasoning_details reasoning_signature thinking \
    thinking_blocks finish_reason stop_reason stop_sequence stop_details container context_management \
    content_filter_results response_metadata provider_specific_fields model_id summary path author \
    internal_chat_message_metadata_passthrough openai_function_call_ids gemini_function_call_thought_signatures \
    added_tools removed_tools";
/// Those of a tool's message. `tool_call` is the call that it answers.
const RESULT_REMARKS: &str = "tool_call tool_call_id tool_name artifact response result output";
/// The steps of Gemini's Interactions API that are messages, and their roles.
const STEPS: [(&str, &str); 3] =
    [("user_input", "user"), ("model_output", "model"), ("system_input", "system")];

pub(super) fn is_message(value: &Json) -> bool {
    let kind = value["type"].as_str().unwrap_or_default();
    (value.get("role").is_some() && value.get("messages").is_none())
        || value["kwargs"].get("content").is_some()
        || (value["info"].get("role").is_some() && value.get("parts").is_some())
        || (matches!(kind, "human" | "ai" | "system" | "tool") && value.get("content").is_some())
        || STEPS.iter().any(|(step, _)| *step == kind)
        || responses::is_action(kind)
}

/// A message's place, and its items.
pub(super) type Placed = (String, Vec<Item>);

pub(super) fn read_all(messages: Vec<Object>) -> Result<Vec<Item>, TraceError> {
    Ok(read_placed(messages)?.into_iter().flat_map(|(_, items)| items).collect())
}

/// Reads a conversation. A request for approval is left out if the call itself follows.
pub(super) fn read_placed(messages: Vec<Object>) -> Result<Vec<Placed>, TraceError> {
    let approved: HashSet<_> = messages
        .iter()
        .filter(|message| message.word("type") == "mcp_call")
        .filter_map(|call| Some(call.get("approval_request_id").as_str()?.to_owned()))
        .collect();
    let is_repeated = |message: &Object| {
        message.word("type") == "mcp_approval_request" && approved.contains(message.word("id"))
    };
    let messages = messages.into_iter().filter(|message| !is_repeated(message));
    messages.map(|message| Ok((message.place.clone(), read(message)?))).collect()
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
    embedded::upgrade_ai_sdk(&mut message)?;
    let (mut items, listed) = calls_beside_content(&mut message)?;
    let of_result = if speaker == Speaker::Relay { RESULT_REMARKS } else { "" };
    unread::members(&message, &format!("{REMARKS} {of_result}"))?;
    let place = message.place.clone();
    items.extend(if speaker == Speaker::Relay { answers(message)? } else { content(message, speaker)? });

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

/// Finds the role, and unwraps a message that LangChain or OpenCode serialised.
fn role(message: &mut Object) -> Result<String, TraceError> {
    let class = message.get("id").as_array().and_then(|path| path.last()?.as_str()).map(str::to_owned);
    let wrapped = ["kwargs", "data"].into_iter().find(|key| message.get(key).get("content").is_some());
    if let Some(inner) = wrapped.and_then(|key| message.take(key)) {
        *message = Object::new(inner, message.place.clone())?;
    }
    if let Some(role) = message.get("info")["role"].as_str().map(str::to_owned) {
        message.take("info");
        return Ok(role);
    }
    if let Some(role) = message.text("role")? {
        return Ok(role);
    }
    if let Some((_, role)) = STEPS.iter().find(|(step, _)| *step == message.word("type")) {
        return Ok((*role).to_owned());
    }
    let kind = class.as_deref().unwrap_or(message.word("type"));
    let kind = kind.trim_end_matches("Chunk").trim_end_matches("Message").to_ascii_lowercase();
    let is_role = matches!(kind.as_str(), "human" | "ai" | "system" | "tool" | "function");
    Ok(if is_role { kind } else { String::new() })
}

/// Takes the calls that the provider ran, with their results, and those that the model asks for.
fn calls_beside_content(message: &mut Object) -> Result<(Vec<Item>, Vec<Request>), TraceError> {
    let (mut ran, mut asked) = (embedded::grounding(message), listed_calls(message)?);
    // LangChain keeps the provider's own records in these two.
    if let Some(mut raw) = message.object("additional_kwargs")? {
        let is_new = |call: &Request| {
            asked.is_empty() || call.id.is_some() && asked.iter().all(|known| known.id != call.id)
        };
        asked.extend(Vec::from_iter(listed_calls(&mut raw)?.into_iter().filter(is_new)));
        for output in raw.children("tool_outputs")? {
            ran.extend(responses::read(output)?);
        }
        unread::members(&raw, REMARKS)?;
    }
    if let Some(raw) = message.take("response_metadata").filter(Json::is_object) {
        let mut raw = message.child(raw, "response_metadata")?;
        ran.extend(embedded::grounding(&mut raw));
        if ran.is_empty() && asked.is_empty() && !part::are_parts(message.get("content")) {
            unread::envelope(raw)?;
        }
    }
    Ok((ran, asked))
}

fn listed_calls(message: &mut Object) -> Result<Vec<Request>, TraceError> {
    let mut calls = message.children("tool_calls")?;
    calls.extend(message.children("invalid_tool_calls")?);
    calls.extend(message.object("function_call")?);
    // These are the pieces of `tool_calls`.
    let chunks = message.children("tool_call_chunks")?;
    (if calls.is_empty() { chunks } else { calls }).into_iter().map(extract::call).collect()
}

/// The message in a candidate of Gemini's, with what was searched for and fetched.
pub(super) fn of_candidate(mut candidate: Object) -> Result<Object, TraceError> {
    let mut message = candidate.object("content")?.map(|content| content.members).unwrap_or_default();
    message.entry("role").or_insert("model".into());
    let keys = "grounding_metadata url_context_metadata";
    message.extend(candidate.members.into_iter().filter(|(key, _)| super::item::is_listed(key, keys)));
    Ok(Object { members: message, place: candidate.place })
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
    Ok(vec![Item::Answer(extract::answer(message))])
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
