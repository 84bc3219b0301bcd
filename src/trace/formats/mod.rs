//! Tells from a file's content which format it is in, and imports it.
//!
//! Every importer keeps three promises. What is not known to be harmless is imported or refused, never
//! skipped. Text that the model saw stays in the trace. Only the human speaks as the user, and only
//! the host as the system: all else in those roles is relayed.

mod ai_sdk;
mod atif;
mod benchmarks;
mod builder;
mod chat;
mod claude_code;
mod codex;
mod copilot;
mod embedded;
mod extract;
mod gemini_cli;
pub(super) mod hook;
mod injected;
mod item;
mod langfuse;
mod langsmith;
mod message;
mod openai_agents;
mod otel;
mod part;
mod payload;
mod pydantic_ai;
mod responses;
mod timeline;
mod unread;

use serde_json::Value as Json;

use super::object::{self, Object, TOP};
use super::records::Record;
use super::{Body, Call, Class, Event, EventId, Speaker, ToolResult, Trace, TraceError};

/// What each record of a file is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Messages,
    Spans,
    Traces,
}

pub(super) fn is_native(first: &Json) -> bool {
    first.get("kind").is_some()
        && !(otel::is_record(first) || pydantic_ai::is_message(first) || gemini_cli::is_record(first))
}

pub(super) fn import(mut records: Vec<Record>) -> Result<(Vec<Trace>, Layout), TraceError> {
    match records.as_mut_slice() {
        [(Json::Array(items), _)] => {
            let name = if items.first().is_some_and(message::is_message) { "messages" } else { "records" };
            records =
                (0..).zip(items.drain(..)).map(|(index, item)| (item, format!("{name}[{index}]"))).collect();
        }
        [(only, place)] if !message::is_message(only) => TOP.clone_into(place),
        _ => {}
    }
    let any = |test: fn(&Json) -> bool| records.iter().any(|(value, _)| test(value));
    let one = |trace| (vec![trace], Layout::Messages);
    Ok(if any(codex::is_record) {
        one(codex::read(objects(records)?)?)
    } else if any(claude_code::is_record) {
        one(claude_code::read(objects(records)?)?)
    } else if any(copilot::is_record) {
        one(copilot::read(objects(records)?)?)
    } else if any(gemini_cli::is_record) {
        (gemini_cli::read(objects(records)?)?, Layout::Messages)
    } else if any(pydantic_ai::is_message) {
        one(pydantic_ai::read(objects(records)?)?)
    } else if any(langsmith::is_record) {
        (langsmith::read(objects(records)?)?, Layout::Spans)
    } else if any(openai_agents::is_record) {
        (openai_agents::read(objects(records)?)?, Layout::Spans)
    } else if any(langfuse::is_record) {
        (langfuse::read(objects(records)?)?, Layout::Spans)
    } else if any(otel::is_record) {
        (otel::read(objects(records)?)?, Layout::Spans)
    } else if !records.is_empty()
        && records.iter().all(|(value, _)| ai_sdk::is_step(value) && value.get("steps").is_none())
    {
        one(chat::steps(objects(records)?)?)
    } else if records.is_empty() || any(message::is_message) {
        one(chat::conversation(objects(records)?)?)
    } else if records.iter().all(|(value, _)| chat::is_chunk(value)) {
        one(chat::stream(objects(records)?)?)
    } else {
        let traces = records.into_iter().enumerate().map(|(index, record)| whole_trace(record, index == 0));
        (traces.collect::<Result<_, _>>()?, Layout::Traces)
    })
}

fn objects(records: Vec<Record>) -> Result<Vec<Object>, TraceError> {
    records.into_iter().map(|(value, place)| Object::new(value, place)).collect()
}

/// The formats in which each record is a trace of its own.
fn whole_trace((value, place): Record, is_first: bool) -> Result<Trace, TraceError> {
    match value {
        run if atif::is_trajectory(&run) => atif::read(Object::new(run, place)?),
        run if benchmarks::is_tau_bench(&run) => benchmarks::tau_bench(run, place),
        run if benchmarks::is_agentdojo(&run) => benchmarks::agentdojo(run, place),
        Json::Array(messages) if messages.iter().any(pydantic_ai::is_message) => {
            pydantic_ai::read(Object::each(messages, &place)?)
        }
        history if pydantic_ai::is_message(&history["messages"][0]) => {
            let mut history = Object::new(history, place)?;
            let messages = history.children("messages")?;
            unread::envelope(history).and_then(|()| pydantic_ai::read(messages))
        }
        exchange if chat::is_exchange(&exchange) => chat::exchange(Object::new(exchange, place)?),
        Json::Array(messages) if messages.iter().any(message::is_message) => {
            chat::conversation(Object::each(messages, &place)?)
        }
        Json::Array(steps) if steps.first().is_some_and(ai_sdk::is_step) => {
            chat::steps(Object::each(steps, &place)?)
        }
        _ if is_first => Err(TraceError::Unrecognised),
        _ => Err(TraceError::Malformed {
            place,
            problem: "this is not a trace, as those before it are".to_owned(),
        }),
    }
}
