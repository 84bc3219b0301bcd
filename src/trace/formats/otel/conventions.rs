//! What a span's attributes and events mean, by OpenTelemetry's GenAI conventions, old and new, by
//! OpenInference's, and in the dialects of Traceloop, Google's ADK, Vercel's AI SDK, MLflow and others.

use serde_json::{Value as Json, json};

use super::super::item::{self, Item, Request, is_listed};
use super::super::timeline::{Conversation, Run, Work};
use super::super::{Object, Speaker, TraceError, extract, part, payload, unread};
use super::{Attributes, Recorded};

const KINDS: [&str; 8] = [
    "mlflow.spanType",
    "lmnr.span.type",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "langsmith.span.kind",
    "langfuse.observation.type",
    "mcp.method.name",
];
const TOOL_KINDS: &str = "tool execute_tool tools/call tool_call memory";
const MODEL_KINDS: &str =
    "llm chat chat_model text_completion generate_content call_llm llm_call generation response";
const AGENT_KINDS: &str = "agent chain workflow invoke_agent invoke_workflow agent_call";
const RETRIEVAL_KINDS: &str = "retriever retrieval resources/read prompts/get";
/// Steps that show the model nothing.
const SILENT_KINDS: &str = "embedding embeddings create_agent";
/// A program's own steps, which may pass messages on.
const STEP_KINDS: &str = "task span event unknown default pipeline executor parser prompt reranker rerank guardrail \
    guardrail_check evaluator evaluation agent_handoff handoff plan initialize ping server/discover tools/list \
    resources/list resources/templates/list prompts/list notifications/initialized";
const TOOL_NAMES: [&str; 5] =
    ["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "mcp.tool.name", "tool_name"];
const CALL_IDS: [&str; 5] =
    ["gen_ai.tool.call.id", "gen_ai.tool.call_id", "tool.id", "tool_call.id", "ai.toolCall.id"];
const ARGUMENTS: [&str; 9] = [
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.arguments",
    "gen_ai.tool.args",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "tool_call.function.arguments",
    "tool.arguments",
    "tool_arguments",
];
const RESULTS: [&str; 8] = [
    "gen_ai.tool.call.result",
    "gen_ai.tool.result",
    "gen_ai.tool.output",
    "gen_ai.output",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "tool.result",
    "tool_response",
];
pub(super) const PROMPTS: [&str; 6] = [
    "gen_ai.input.messages",
    "llm.input_messages",
    "gen_ai.prompt",
    "llm.prompts",
    "gcp.vertex.agent.llm_request",
    "ai.prompt.messages",
];
pub(super) const COMPLETIONS: [&str; 7] = [
    "gen_ai.output.messages",
    "llm.output_messages",
    "gen_ai.completion",
    "llm.completions",
    "gcp.vertex.agent.llm_response",
    "gen_ai.output",
    "pydantic_ai.all_messages",
];
/// What any kind of span may record of itself.
const INPUTS: [&str; 5] = [
    "input.value",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "mlflow.spanInputs",
    "lmnr.span.input",
];
const OUTPUTS: [&str; 5] = [
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "mlflow.spanOutputs",
    "lmnr.span.output",
];

pub(super) fn conversation(attributes: &Attributes) -> Option<String> {
    attributes.name(&["gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"])
}

/// What a span says that it is, by each convention.
pub(super) fn kinds(span: &Recorded) -> Vec<String> {
    KINDS.iter().filter_map(|key| span.attributes.name(&[key])).collect()
}

pub(super) fn is_known(kind: &str) -> bool {
    [TOOL_KINDS, MODEL_KINDS, AGENT_KINDS, RETRIEVAL_KINDS, SILENT_KINDS, STEP_KINDS]
        .iter()
        .any(|known| is_listed(kind, known))
}

pub(super) fn work(span: &mut Recorded, place: &str) -> Result<Work, TraceError> {
    lift_events(span);
    let kinds = kinds(span);
    let is = |names: &str| kinds.iter().any(|kind| is_listed(kind, names));
    let (is_model, is_agent) = (is(MODEL_KINDS), is(AGENT_KINDS));
    let names_a_tool = span.attributes.first(&TOOL_NAMES).is_some()
        || span.name.starts_with("execute_tool ")
        || span.attributes.first(&ARGUMENTS).is_some();
    if is(TOOL_KINDS) || (names_a_tool && !is_model && !is_agent) {
        return tool(span, place);
    }
    if is(RETRIEVAL_KINDS) {
        let keys = ["retrieval.documents", "gen_ai.retrieval.documents"];
        let documents =
            keys.iter().chain(&OUTPUTS).find_map(|key| span.attributes.gathered(key)).unwrap_or_default();
        return Ok(Work::Retrieval(format!("[retrieved]\n{}", extract::all_text(&item::decoded(documents)))));
    }
    if is(SILENT_KINDS) {
        return Ok(Work::Other);
    }
    let mut talk = talk(span, place)?;
    for (side, keys, role) in [(&mut talk.input, INPUTS, "user"), (&mut talk.output, OUTPUTS, "assistant")] {
        // An instrumentation may list a reply's text, and leave a kind of call that it does not know in the raw output.
        let lacks_calls = |raw: &Json| {
            is_model
                && role == "assistant"
                && !has_calls(side)
                && unread::resembles_calls(&item::decoded(raw.clone()))
        };
        let recorded = keys.into_iter().find_map(|key| Some((key, span.attributes.get(key)?)));
        if let Some((key, value)) = recorded.filter(|(_, raw)| side.is_empty() || lacks_calls(raw)) {
            let value = value.clone();
            let place = format!("{place}, `{key}`");
            *side = if is_model {
                payload::of_model(value, role, &place)?
            } else {
                payload::of_agent(value, &place)?
            };
        }
    }
    let has_own_keys =
        [&PROMPTS[..], &COMPLETIONS].concat().iter().any(|key| span.attributes.gathered(key).is_some());
    Ok(match (talk.input.is_empty() && talk.output.is_empty(), is_agent) {
        (_, true) => Work::Agent(talk),
        (true, _) => Work::Other,
        _ if is_model || has_own_keys || span.attributes.first(&[INPUTS, OUTPUTS].concat()).is_none() => {
            Work::Model(talk)
        }
        _ => Work::Agent(talk),
    })
}

/// ADK adds a span for a whole turn of calls, beside their own.
pub(super) fn is_whole_turn(span: &Recorded) -> bool {
    let tool = span.attributes.name(&TOOL_NAMES);
    matches!(
        tool.as_deref().unwrap_or(span.name.trim_start_matches("execute_tool ")),
        "(merged tools)" | "(merged)"
    )
}

pub(super) fn has_calls(items: &[Item]) -> bool {
    items.iter().any(|item| matches!(item, Item::Call(_)))
}

/// Some events carry what is otherwise an attribute, and some attributes what is otherwise an event.
fn lift_events(span: &mut Recorded) {
    for (_, event) in &span.events {
        let lifted = event.0.iter().filter(|(key, _)| {
            [&PROMPTS[..], &COMPLETIONS, &ARGUMENTS, &RESULTS, &["gen_ai.system_instructions"]]
                .iter()
                .any(|keys| keys.contains(&key.as_str()))
        });
        for (key, value) in lifted {
            span.attributes.0.entry(key).or_insert_with(|| value.clone());
        }
    }
    if let Some(Json::Array(events)) = span.attributes.get("events").cloned().map(item::decoded) {
        span.events.extend(events.into_iter().filter_map(|event| {
            let Json::Object(members) = event else { return None };
            Some((members.get("event.name")?.as_str()?.to_owned(), Attributes(members)))
        }));
    }
}

fn tool(span: &Recorded, place: &str) -> Result<Work, TraceError> {
    let Recorded { name, attributes, events, error } = span;
    let bare = ["execute_tool ", "tools/call "].iter().find_map(|prefix| name.strip_prefix(prefix));
    let tool = attributes.name(&TOOL_NAMES).or_else(|| attributes.name(&["traceloop.entity.name"]));
    let tool = tool.unwrap_or_else(|| bare.unwrap_or(name.trim_end_matches(".tool")).to_owned());
    if is_whole_turn(span) {
        return Ok(Work::Other);
    }
    if tool.is_empty() {
        let problem = "this is a tool's span, but it does not name the tool".to_owned();
        return Err(TraceError::Malformed { place: place.to_owned(), problem });
    }
    let in_event = |name: &str, keys: &[&str]| {
        events.iter().filter(|(given, _)| given == name).find_map(|(_, event)| event.first(keys)).cloned()
    };
    let in_message = || {
        let messages = item::decoded(attributes.get("gen_ai.input.messages")?.clone());
        messages[0]["parts"][0].get("arguments").cloned()
    };
    // Strands records the arguments as a message to the tool, and the result as a choice.
    let chosen = in_event("gen_ai.choice", &["message"]);
    let (sent, returned): (&[_], &[_]) =
        if chosen.is_some() { (&["arguments", "content"], &[]) } else { (&["arguments"], &["content"]) };
    let arguments = attributes.first(&ARGUMENTS).or(attributes.first(&INPUTS)).cloned();
    let arguments = arguments.or_else(in_message).or_else(|| in_event("gen_ai.tool.message", sent));
    let result = attributes.first(&RESULTS).or(attributes.first(&OUTPUTS)).or(attributes.first(&COMPLETIONS));
    let answer =
        result.cloned().or(chosen).or_else(|| in_event("gen_ai.tool.message", returned)).map(payload::result);

    let status = attributes.name(&["gen_ai.tool.status", "tool.status"]);
    let exception =
        in_event("exception", &["exception.message"]).map(|message| extract::result_text(&message));
    let failed = error.is_some()
        || status.is_some_and(|status| status == "error")
        || answer.as_ref().is_some_and(|answer| answer.failed);
    let id = attributes.name(&CALL_IDS).or_else(|| answer.as_ref()?.id.clone());
    let result = answer.map(|answer| answer.text).or(exception).or(error.clone());
    Ok(Work::Tool(Run {
        request: Request { id, tool, arguments: payload::arguments(arguments) },
        result,
        failed,
    }))
}

fn talk(span: &Recorded, place: &str) -> Result<Conversation, TraceError> {
    let side = |keys: &[&str], role: &str| {
        let Some((key, mut value)) = keys.iter().find_map(|key| Some((key, span.attributes.gathered(key)?)))
        else {
            return Ok(Vec::new());
        };
        for message in value.as_array_mut().into_iter().flatten().filter_map(Json::as_object_mut) {
            if !message.contains_key("type") && !message.contains_key("tool.name") {
                message.entry("role").or_insert(role.into());
            }
        }
        payload::of_model(value, role, &format!("{place}, `{key}`"))
    };
    let mut talk = Conversation { input: side(&PROMPTS, "user")?, output: side(&COMPLETIONS, "assistant")? };
    let from_events = events(span, place)?;
    for (side, items) in [(&mut talk.input, from_events.input), (&mut talk.output, from_events.output)] {
        if side.is_empty() {
            *side = items;
        }
    }
    let [text, calls] = ["ai.response.text", "ai.response.toolCalls"].map(|key| span.attributes.get(key));
    if talk.output.is_empty() && text.or(calls).is_some() {
        let reply = json!({"role": "assistant", "content": text, "tool_calls": calls});
        talk.output = payload::of_model(reply, "assistant", place)?;
    }
    if let Some(prompt) = span.attributes.get("gen_ai.system_instructions") {
        let parts =
            Some(item::decoded(prompt.clone())).filter(part::are_parts).unwrap_or_else(|| prompt.clone());
        let is_repeated = talk.input.iter().any(|item| matches!(item, Item::Say(Speaker::System, _)));
        let prompt = payload::of_model(json!({"role": "system", "content": parts}), "system", place)?;
        if !is_repeated {
            talk.input.splice(..0, prompt);
        }
    }
    Ok(talk)
}

/// The earlier conventions give each message an event.
fn events(span: &Recorded, place: &str) -> Result<Conversation, TraceError> {
    let mut talk = Conversation::default();
    for (name, event) in &span.events {
        let place = format!("{place}, event `{}`", crate::escape::printable(name));
        let (side, role) = match name.strip_prefix("gen_ai.").map(|rest| rest.trim_end_matches(".message")) {
            Some("choice") => (&mut talk.output, "assistant"),
            Some(role @ ("system" | "user" | "assistant" | "tool")) => (&mut talk.input, role),
            _ => continue,
        };
        let body = event.get("gen_ai.event.content").map(|body| item::decoded(body.clone()));
        let mut body = body.filter(Json::is_object).unwrap_or_else(|| Json::Object(event.0.clone()));
        let inner = body.get("message").map(|message| item::decoded(message.clone()));
        let mut message = match inner {
            Some(whole @ Json::Object(_)) => Object::new(whole, place.clone())?,
            Some(_) => Object::new(json!({"content": body["message"].take()}), place.clone())?,
            None if body["content"].get("role").is_some() => {
                Object::new(body["content"].take(), place.clone())?
            }
            None => Object::new(body, place.clone())?,
        };
        for key in ["content", "tool_calls"] {
            let flat = event.gathered(&format!("message.{key}")).or_else(|| event.gathered(key));
            if let Some(flat) = flat.filter(|_| !message.has(key) && !message.has("parts")) {
                message.members.insert(key.to_owned(), flat);
            }
        }
        message.members.retain(|key, _| !key.contains('.'));
        message.members.entry("role").or_insert(role.into());
        side.extend(payload::of_model(Json::Object(message.members), role, &place)?);
    }
    Ok(talk)
}
