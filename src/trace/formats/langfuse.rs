//! Langfuse's traces and observations, as its API and its exports give them. An observation was sent as an
//! OpenTelemetry span, and is turned back into one.

use std::collections::HashSet;

use serde_json::{Map, Value as Json, json};

use super::item::{self, is_listed};
use super::{Object, Trace, TraceError, otel, unread};

const TYPE: &str = "langfuse.observation.type";
const INPUT: &str = "langfuse.observation.input";
const STARTS: [&str; 2] = ["startTime", "start_time"];
const ENDS: [&str; 2] = ["endTime", "end_time"];
const TRACE_IDS: [&str; 2] = ["traceId", "trace_id"];
const SESSIONS: [&str; 2] = ["sessionId", "session_id"];
/// Members that hold settings and marks.
const REMARKS: &str = "model_parameters scores tool_definitions";

pub(super) fn is_record(record: &Json) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| record.get(key).is_some());
    let is_observation =
        record["type"].as_str().is_some_and(|kind| kind.bytes().all(|letter| letter.is_ascii_uppercase()))
            && has(&STARTS)
            && has(&TRACE_IDS)
            && has(&["id"])
            && !has(&["attributes", "span_id", "spanId"]);
    is_observation
        || record["observations"].is_array() && has(&["id", "trace"]) && !has(&["messages", "role"])
        || record["trace"]["observations"].is_array()
        || record["data"].as_array().is_some_and(|page| page.iter().any(is_record))
}

pub(super) fn read(records: Vec<Object>) -> Result<Vec<Trace>, TraceError> {
    let mut spans = Vec::new();
    for mut page in records {
        for record in if page.has("data") { page.children("data")? } else { vec![page] } {
            if record.has("type") { spans.push(span(record, None)?) } else { trace(record, &mut spans)? }
        }
    }
    mark_tools(&mut spans);
    otel::read(spans)
}

/// Before Langfuse had the type `TOOL`, and still by default, a tool's run is a plain span. It is known by having the
/// name of a tool that a model was offered or called, or by taking an input within a model's own span.
fn mark_tools(spans: &mut [Object]) {
    fn gather(value: &Json, names: &mut HashSet<Json>) {
        match value {
            Json::Array(items) => items.iter().for_each(|item| gather(item, names)),
            Json::Object(members) => {
                if members.keys().any(|key| is_listed(key, "arguments args input parameters input_schema")) {
                    names.extend(members.get("name").cloned());
                }
                members.values().for_each(|member| gather(member, names));
            }
            _ => {}
        }
    }
    let (mut names, mut models) = (HashSet::new(), HashSet::new());
    for model in spans.iter().filter(|span| span.get("attributes")[TYPE] == "GENERATION") {
        gather(model.get("attributes"), &mut names);
        models.extend(model.has("span_id").then(|| model.get("span_id").clone()));
    }
    for span in spans.iter_mut().filter(|span| span.get("attributes")[TYPE] == "SPAN") {
        if span.has("name") && names.contains(span.get("name"))
            || models.contains(span.get("parent_id")) && span.get("attributes")[INPUT].is_object()
        {
            span.members["attributes"][TYPE] = "TOOL".into();
        }
    }
}

/// A trace becomes the span above its observations.
fn trace(mut record: Object, spans: &mut Vec<Object>) -> Result<(), TraceError> {
    // The page for a trace downloads it under `trace`, with its observations beside it or within.
    if let Some(inner) = record.object("trace")? {
        inner.members.into_iter().for_each(|(key, value)| _ = record.members.entry(key).or_insert(value));
    }
    if record.get("observations")[0].is_string() {
        return record.error(
            "this trace lists only the ids of its observations, which hold its calls; export them too",
        );
    }
    let id = record.name(&["id"]);
    let observations = record.children("observations")?;
    let times = observations.iter().flat_map(|own| STARTS.iter().chain(&ENDS).map(|key| own.get(key)));
    let times = Vec::from_iter(times.chain([record.get("timestamp")]).filter_map(item::moment));
    let [start, end] = [times.iter().min(), times.iter().max()].map(|time| time.map(ToString::to_string));
    let own = [
        ("type", Some("SPAN".into())),
        ("id", id.clone()),
        ("traceId", id.clone()),
        ("startTime", start),
        ("endTime", end),
        ("name", None),
    ];
    record.members.extend(own.map(|(key, value)| (key.to_owned(), value.into())));
    spans.push(span(record, None)?);
    for observation in observations {
        spans.push(span(observation, id.as_deref())?);
    }
    Ok(())
}

fn span(mut record: Object, trace: Option<&str>) -> Result<Object, TraceError> {
    // What Langfuse has no column for stays here, such as the name of a tool.
    let metadata = item::decoded(record.take("metadata").unwrap_or_default());
    let kept = item::decoded(metadata["attributes"].clone());
    let names_a_call = |key: &str| key.contains("tool") && (key.ends_with("name") || key.ends_with("id"));
    let mut attributes: Map<_, _> = kept
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| names_a_call(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    let mut input = record.take("input").map(item::decoded);
    // LangChain's handler lists the tools on offer as messages.
    if let Some(Json::Array(messages)) = &mut input {
        messages.retain(|message| {
            message["role"] != "tool" || message["content"]["function"]["parameters"].is_null()
        });
    }
    let has_output = record.has("output");
    let columns = [
        (TYPE, Some(record.required_text("type")?.into())),
        (INPUT, input),
        ("langfuse.observation.output", record.take("output").map(item::decoded)),
        ("session.id", record.take_any(&SESSIONS)),
    ];
    attributes.extend(columns.map(|(key, value)| (key.to_owned(), value.into())));
    let span = json!({
        "span_id": record.take("id"),
        "trace_id": record.name(&TRACE_IDS).as_deref().or(trace),
        "parent_id": record.name(&["parentObservationId", "parent_observation_id"]).as_deref().or(trace),
        "name": record.take("name"),
        "start_time": record.take_any(&STARTS),
        "end_time": record.take_any(&ENDS),
        "status": {"code": record.take("level"), "message": record.take_any(&["statusMessage", "status_message"])},
        "attributes": attributes,
    });
    // The calls that Langfuse lists are those that it found in the output.
    record.members.retain(|key, _| !(is_listed(key, REMARKS) || has_output && is_listed(key, "tool_calls")));
    let span = Object::new(span, record.place.clone());
    unread::envelope(record).and(span)
}
