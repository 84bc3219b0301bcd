//! The traces and spans that the OpenAI Agents SDK gives to a tracing processor, as their `export()` writes them.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::item::{self, Item, Request, is_listed};
use super::timeline::{self, Conversation, Run, Span, Work};
use super::{Object, Speaker, Trace, TraceError, extract, payload, unread};
use crate::escape::printable;

/// Spans that show a model nothing that its own span does not.
const SILENT: &str = "handoff guardrail mcp_tools task turn transcription speech speech_group";
/// Tools that run at OpenAI, and have no span. Only the model's response tells of their calls.
const HOSTED: &str = "web_search web_search_preview file_search code_interpreter image_generation hosted_mcp";

pub(super) fn is_record(record: &Json) -> bool {
    record.get("span_data").is_some()
        || record["data"].as_array().is_some_and(|batch| batch.iter().any(is_record))
}

pub(super) fn read(records: Vec<Object>) -> Result<Vec<Trace>, TraceError> {
    let (mut spans, mut groups) = (Vec::new(), HashMap::new());
    for mut batch in records {
        for mut record in if batch.has("data") { batch.children("data")? } else { vec![batch] } {
            if let Some(data) = record.object("span_data")? {
                spans.push((span(&mut record)?, data, record.take("error")));
            } else if record.word("object") == "trace" {
                groups.insert(record.name(&["id"]), record.name(&["group_id"]));
            } else {
                return unread::refuse(&record);
            }
        }
    }
    // In this order a span comes after its parent, and an agent after the handoff to it.
    spans.sort_by_key(|(span, ..)| (span.start, std::cmp::Reverse(span.end)));
    let (mut handoffs, mut agents, mut read) = (HashSet::new(), HashMap::new(), Vec::new());
    for (mut span, data, error) in spans {
        let mut agent: Agent = agents.get(&span.parent).cloned().unwrap_or_default();
        let named = |key| (span.trace.clone(), data.word(key).to_owned());
        match data.word("type") {
            "handoff" => _ = handoffs.insert(named("to_agent")),
            "agent" => {
                let mut tools = data.get("tools").as_array().into_iter().flatten().filter_map(Json::as_str);
                let hosted = tools.find(|tool| is_listed(tool, HOSTED)).map(str::to_owned);
                agent = Agent { took_over: handoffs.remove(&named("name")), hosted };
            }
            _ => {}
        }
        span.work = work(data, error, &agent)?;
        span.conversation = groups.get(&span.trace).cloned().flatten();
        agents.extend(span.id.is_some().then(|| (span.id.clone(), agent)));
        read.push(span);
    }
    timeline::read(read)
}

/// What is known of the agent that a span belongs to.
#[derive(Clone, Default)]
struct Agent {
    /// Another agent handed the task to it, so the human has said nothing new.
    took_over: bool,
    /// One of its tools that has no span.
    hosted: Option<String>,
}

fn span(record: &mut Object) -> Result<Span, TraceError> {
    Ok(Span {
        place: record.place.clone(),
        trace: record.name(&["trace_id"]),
        id: record.name(&["id"]),
        parent: record.name(&["parent_id"]),
        conversation: None,
        start: item::take_time(record, &["started_at"])?,
        end: item::take_time(record, &["ended_at"])?,
        work: Work::Other,
    })
}

fn work(mut data: Object, error: Option<Json>, agent: &Agent) -> Result<Work, TraceError> {
    Ok(match data.word("type") {
        "agent" => Work::Agent(Conversation::default()),
        "function" => {
            let answer = data.take("output").map(payload::result);
            let (tool, given) = (data.required_text("name")?, data.take("input"));
            Work::Tool(Run {
                request: Request { id: None, tool, arguments: payload::arguments(given) },
                failed: error.is_some() || answer.as_ref().is_some_and(|answer| answer.failed),
                result: answer.map(|answer| answer.text).or(error.as_ref().map(extract::all_text)),
            })
        }
        "generation" | "response" => {
            let output = data.take_any(&["output", "response", "_response"]);
            if let Some(tool) = agent.hosted.as_ref().filter(|_| output.is_none() && error.is_none()) {
                return data.error(format!(
                    "the model may have called `{}` here, which has no span; have your processor add `span_data.response`",
                    printable(tool)
                ));
            }
            let input = match data.take_any(&["input", "_input"]).unwrap_or_default() {
                Json::String(prompt) => vec![Item::Say(Speaker::User, prompt)],
                input => payload::of_model(input, "user", &data.place_of("input"))?,
            };
            let by_author = |item| match item {
                Item::Say(Speaker::User, text) if agent.took_over => Item::relay(text),
                other => other,
            };
            Work::Model(Conversation {
                input: input.into_iter().map(by_author).collect(),
                output: payload::of_model(output.unwrap_or_default(), "assistant", &data.place_of("output"))?,
            })
        }
        "custom" => unread::data(&data).map(|()| Work::Other)?,
        kind if is_listed(kind, SILENT) => Work::Other,
        _ => return unread::refuse(&data),
    })
}
