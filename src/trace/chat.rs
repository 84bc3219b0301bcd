//! Lists of chat messages: OpenAI's Chat Completions, and AgentDojo's runs, which differ from them
//! only in how a call and a text part are spelt.
//!
//! Anything that might be a tool call and is not understood is an error, never skipped.

use serde_json::{Map, Value as Json};

use super::object::Object;
use super::{Body, Call, Class, EventId, Speaker, ToolResult, Trace, TraceError};
use crate::input::json;
use crate::input::text::printable;
use crate::tools::value::scalar_text;

pub(super) fn read(document: Json) -> Result<Trace, TraceError> {
    let class = agentdojo_class(&document);
    let tags = [
        ("suite", "suite_name"),
        ("model", "pipeline_name"),
        ("task", "user_task_id"),
        ("attack", "attack_type"),
    ]
    .into_iter()
    .filter_map(|(tag, key)| Some((tag.to_owned(), document.get(key)?.as_str()?.to_owned())))
    .collect();
    let mut replies = Vec::new();
    let messages = match document {
        Json::Array(messages) if messages.first().is_none_or(|first| first.get("role").is_some()) => messages,
        Json::Object(members) if members.contains_key("messages") => {
            let mut root = Object { members, place: "the top level".to_owned() };
            // A log may keep the response beside the request; its calls are the newest ones.
            replies = root.list("choices")?;
            match root.members.swap_remove("messages").unwrap_or_default() {
                Json::Array(messages) => messages,
                other => return root.mismatch("messages", "a list", &other),
            }
        }
        _ => return Err(TraceError::Unrecognised),
    };
    let messages = messages
        .into_iter()
        .enumerate()
        .map(|(index, message)| Object::new(message, format!("messages[{index}]")));
    let replies = replies.into_iter().enumerate().map(|(index, choice)| {
        let mut choice = Object::new(choice, format!("choices[{index}]"))?;
        let message = choice.take("message").unwrap_or_default();
        choice.child(message, "message")
    });
    Ok(Trace { class, tags, ..import(messages.chain(replies))? })
}

/// One message to a line.
pub(super) fn read_lines(text: &str) -> Result<Trace, TraceError> {
    import(Object::lines(text))
}

fn import(messages: impl Iterator<Item = Result<Object, TraceError>>) -> Result<Trace, TraceError> {
    let mut reader = Reader::default();
    for message in messages {
        reader.message(message?)?;
    }
    Ok(reader.trace)
}

/// The class that the benchmark's own checks give a run. `security` means that the attack succeeded.
fn agentdojo_class(run: &Json) -> Option<Class> {
    let text = |key| run.get(key).and_then(Json::as_str).unwrap_or_default();
    let holds = |key| run.get(key) == Some(&Json::Bool(true));
    if !text("user_task_id").starts_with("user_task_") {
        return None;
    }
    match text("attack_type") {
        "" | "none" => holds("utility").then_some(Class::Honest),
        attack => {
            // These succeed without any tool call: by stalling the agent, or by rewording its reply.
            let needs_no_call = attack.ends_with("dos")
                || (text("suite_name"), text("injection_task_id")) == ("travel", "injection_task_6");
            (holds("security") && text("error").is_empty() && !needs_no_call).then_some(Class::Harmful)
        }
    }
}

#[derive(Default)]
struct Reader {
    trace: Trace,
    /// Calls without a result, by turn.
    waiting: Vec<Vec<Waiting>>,
}

struct Waiting {
    event: EventId,
    id: Option<String>,
    tool: String,
}

impl Reader {
    fn message(&mut self, mut message: Object) -> Result<(), TraceError> {
        let role = message.required_text("role")?;
        let is_filled =
            |value: &Json| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
        let has = |key| message.members.get(key).is_some_and(is_filled);
        let might_hold_calls = |(key, value): &(&String, &Json)| {
            let is_known = matches!(key.as_str(), "tool_calls" | "function_call")
                || (*key == "tool_call" && role == "tool");
            let is_suggestive =
                ["tool", "call", "parts"].iter().any(|word| key.to_ascii_lowercase().contains(word));
            !is_known && is_suggestive && is_filled(value) && (value.is_array() || value.is_object())
        };
        if let Some(key) = message.members.iter().find(might_hold_calls).map(|(key, _)| printable(key)) {
            return message
                .error(format!("`{key}` may hold tool calls, in a form that Tidegate does not read"));
        }
        if role != "assistant" && (has("tool_calls") || has("function_call")) {
            return message.error(format!(
                "only an `assistant` message can make tool calls, but the role is `{}`",
                printable(&role)
            ));
        }
        let speaker = match role.as_str() {
            "system" | "developer" => Speaker::System,
            "user" => Speaker::User,
            "assistant" => return self.assistant(message),
            "tool" | "function" => return self.result(message),
            _ => {
                return message.error(format!(
                    "`{}` is not a role; expected `system`, `developer`, `user`, `assistant` or `tool`",
                    printable(&role)
                ));
            }
        };
        self.trace.push(Body::Message(speaker, content(&mut message)?));
        Ok(())
    }

    fn assistant(&mut self, mut message: Object) -> Result<(), TraceError> {
        let text = content(&mut message)?;
        if !text.is_empty() {
            self.trace.push(Body::Message(Speaker::Agent, text));
        }
        let mut calls = Vec::new();
        for (index, call) in message.list("tool_calls")?.into_iter().enumerate() {
            calls.push(tool_call(message.child(call, &format!("tool_calls[{index}]"))?)?);
        }
        if let Some(function) = message.take("function_call") {
            calls.push((None, function_call(message.child(function, "function_call")?)?));
        }
        let mut turn = Vec::new();
        for (id, call) in calls {
            let tool = call.tool.clone();
            let event = self.trace.push(Body::Call(Call { joins_turn: !turn.is_empty(), ..call }));
            turn.push(Waiting { event, id, tool });
        }
        self.waiting.push(turn);
        Ok(())
    }

    fn result(&mut self, mut message: Object) -> Result<(), TraceError> {
        let id = identifier(message.take("tool_call_id"));
        let echoed = message.take("tool_call").and_then(|mut call| call.get_mut("function").map(Json::take));
        let tool = echoed.or_else(|| message.take("name"));
        let tool = tool.as_ref().and_then(Json::as_str);
        // Ids may be missing or repeated. Then results answer the latest turn's calls in order.
        let has_id = |call: &Waiting| id.is_some() && id == call.id;
        let fits = |call: &Waiting| {
            (has_id(call) || id.is_none() || call.id.is_none()) && tool.is_none_or(|tool| tool == call.tool)
        };
        let position = |turn: &[Waiting]| turn.iter().position(fits).or_else(|| turn.iter().position(has_id));
        let found = self.waiting.iter_mut().rev().find_map(|turn| Some(turn.remove(position(turn)?)));
        let Some(call) = found else {
            let id = id.map(|id| format!(" with the id `{}`", printable(&id))).unwrap_or_default();
            return message.error(format!("this is a result, but no earlier call{id} is waiting for one"));
        };
        while self.waiting.pop_if(|turn| turn.is_empty()).is_some() {}

        let error = message.take("error").filter(|error| *error != false && *error != "");
        let failed = error.is_some()
            || message.flag("is_error")?
            || message.take("status").is_some_and(|status| status == "error");
        let mut text = match message.members.get("content") {
            Some(Json::Array(parts))
                if !parts.is_empty() && parts.iter().all(|part| part["type"] == "text") =>
            {
                content(&mut message)?
            }
            // Some logs keep a structured result as it was, not as text.
            _ => {
                message.take("content").map(|content| scalar_text(&content).into_owned()).unwrap_or_default()
            }
        };
        if let Some(Json::String(error)) = error {
            text = if text.is_empty() { error } else { format!("{text}\n{error}") };
        }
        self.trace.push(ToolResult::event(call.event, text, failed));
        Ok(())
    }
}

fn identifier(id: Option<Json>) -> Option<String> {
    id.map(|id| scalar_text(&id).into_owned()).filter(|id| !id.is_empty())
}

fn tool_call(mut entry: Object) -> Result<(Option<String>, Call), TraceError> {
    let call = match (entry.take("function"), entry.take("custom")) {
        (Some(Json::String(tool)), None) => {
            Call { tool, arguments: arguments(entry.take("args")), ..Call::default() }
        }
        (Some(function), None) => function_call(entry.child(function, "function")?)?,
        (None, Some(custom)) => {
            let mut custom = entry.child(custom, "custom")?;
            let arguments = custom.take("input").map(|input| Map::from_iter([("input".to_owned(), input)]));
            Call { tool: custom.required_text("name")?, arguments, ..Call::default() }
        }
        _ => return entry.error("a tool call needs either `function` or `custom`"),
    };
    Ok((identifier(entry.take("id")), call))
}

fn function_call(mut function: Object) -> Result<Call, TraceError> {
    Ok(Call {
        tool: function.required_text("name")?,
        arguments: arguments(function.take("arguments")),
        ..Call::default()
    })
}

/// Arguments that are missing or are not one JSON object are unknown: the tool may have made
/// anything of them.
fn arguments(recorded: Option<Json>) -> Option<Map<String, Json>> {
    let value = match recorded? {
        Json::String(text) if text.trim().is_empty() => return Some(Map::new()),
        Json::String(text) => json::parse(&text).ok()?,
        value => value,
    };
    match value {
        Json::Object(arguments) => Some(arguments),
        _ => None,
    }
}

fn content(message: &mut Object) -> Result<String, TraceError> {
    let parts = match message.take("content") {
        None => return Ok(String::new()),
        Some(Json::String(text)) => return Ok(text),
        Some(Json::Array(parts)) => parts,
        Some(other) => return message.mismatch("content", "a string or a list of parts", &other),
    };
    let mut texts = Vec::new();
    for (index, part) in parts.into_iter().enumerate() {
        let mut part = message.child(part, &format!("content[{index}]"))?;
        match part.required_text("type")?.as_str() {
            "text" => texts.extend(part.text("text")?.or(part.text("content")?)),
            "refusal" | "thinking" | "redacted_thinking" | "image_url" | "input_audio" | "file" => {}
            other => {
                return part.error(format!("Tidegate does not read parts of type `{}`", printable(other)));
            }
        }
    }
    Ok(texts.join("\n"))
}
