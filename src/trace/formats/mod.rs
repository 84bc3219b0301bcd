//! Tells from a file's content which format it is in, and imports it.
//!
//! Every importer keeps three promises. What is not known to be harmless is imported or refused, never
//! skipped. Text that the model saw stays in the trace. Only the human speaks as the user, and only
//! the host as the system: all else in those roles is relayed.

mod atif;
mod benchmarks;
mod builder;
mod chat;
mod claude_code;
mod codex;
mod embedded;
mod extract;
pub(super) mod hook;
mod injected;
mod item;
mod langsmith;
mod message;
mod otel;
mod part;
mod payload;
mod responses;
mod timeline;
mod unread;

use serde_json::Value as Json;

use super::object::{self, Object, TOP};
use super::{Body, Call, Class, Event, EventId, Speaker, ToolResult, Trace, TraceError, native};
use crate::input::{json, text};

/// A value and its place.
type Record = (Json, String);

impl Trace {
    /// Reads the one trace that `bytes` holds, in any format that Tidegate knows.
    ///
    /// # Errors
    /// As [`Trace::parse_all`], or if there are several traces.
    pub fn parse(bytes: &[u8]) -> Result<Self, TraceError> {
        let [only] =
            Self::parse_all(bytes)?.try_into().map_err(|all: Vec<_>| TraceError::Several(all.len()))?;
        Ok(only)
    }

    /// Reads every trace that `bytes` holds, which is at least one.
    ///
    /// # Errors
    /// If the format is not recognised, or any part is malformed. No tool call is skipped.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, TraceError> {
        let mut text = text::decode(bytes).map_err(TraceError::Encoding)?;
        if text.contains('\r') && !text.contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        let text = json::mend_surrogates(text.trim_end());
        let first_line = object::lines(&text).next().ok_or(TraceError::Empty)?;
        let records = match first_line {
            Ok((first, _)) if first.get("kind").is_some() && !otel::is_record(&first) => {
                return native::read(&text);
            }
            Ok(_) => object::lines(&text).collect::<Result<_, _>>()?,
            Err(_) => documents(&text)?,
        };
        import(records)
    }
}

/// Values that take several lines each. A console exporter writes one after another.
fn documents(text: &str) -> Result<Vec<Record>, TraceError> {
    let values = json::parse_each(text).map_err(|error| TraceError::json(&error, 0))?;
    let (mut start, mut line) = (0, 1);
    let records = values.into_iter().map(|(value, end)| {
        let written = &text[start..end];
        line += written.matches('\n').count();
        start = end;
        (value, format!("line {}", line - written.trim_start().matches('\n').count()))
    });
    Ok(records.collect())
}

fn import(mut records: Vec<Record>) -> Result<Vec<Trace>, TraceError> {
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
    if any(codex::is_record) {
        Ok(vec![codex::read(objects(records)?)?])
    } else if any(claude_code::is_record) {
        Ok(vec![claude_code::read(objects(records)?)?])
    } else if any(langsmith::is_record) {
        langsmith::read(objects(records)?)
    } else if any(otel::is_record) {
        otel::read(objects(records)?)
    } else if records.is_empty() || any(message::is_message) {
        Ok(vec![chat::conversation(objects(records)?)?])
    } else {
        records.into_iter().enumerate().map(|(index, record)| whole_trace(record, index == 0)).collect()
    }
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
        exchange if chat::is_exchange(&exchange) => chat::exchange(Object::new(exchange, place)?),
        Json::Array(messages) if messages.iter().any(message::is_message) => {
            chat::conversation(Object::each(messages, &place)?)
        }
        _ if is_first => Err(TraceError::Unrecognised),
        _ => Err(TraceError::Malformed {
            place,
            problem: "this is not a trace, as those before it are".to_owned(),
        }),
    }
}
