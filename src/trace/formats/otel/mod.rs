//! OpenTelemetry's spans, in the envelopes that exporters and back ends put around them.

mod attributes;
mod conventions;
mod unknown;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use super::timeline::{self, Span, Work};
use super::{Object, Trace, TraceError, item, object, unread};
use attributes::Attributes;

/// The lists that lead down to spans: OTLP's, Tempo's, Jaeger's, and plain ones.
const SPAN_LISTS: [&str; 11] = [
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "data",
    "traces",
    "spans",
    "children",
    "child_spans",
];
const LOG_LISTS: [&str; 6] =
    ["resourceLogs", "resource_logs", "scopeLogs", "scope_logs", "logRecords", "log_records"];
/// Tempo and Jaeger put the answer to a query under one of these.
const ANSWERS: [&str; 2] = ["trace", "result"];
const SPAN_IDS: [&str; 4] = ["spanId", "span_id", "spanID", "context.span_id"];
const TRACE_IDS: [&str; 4] = ["traceId", "trace_id", "traceID", "context.trace_id"];
const STARTS: [&str; 4] = ["startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"];
const ENDS: [&str; 4] = ["endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"];

pub(super) fn is_record(record: &Json) -> bool {
    SPAN_IDS.iter().any(|key| record.get(key).is_some() || record["context"].get(key).is_some())
        || (record.get("name").is_some() && record.get("attributes").is_some())
        || ["resourceSpans", "resourceLogs", "batches", "spans"].iter().any(|key| record[key].is_array())
        || SPAN_LISTS
            .iter()
            .any(|key| record[key].as_array().is_some_and(|inner| inner.iter().any(is_record)))
        || ANSWERS.iter().chain(&["data"]).any(|key| record.get(key).is_some_and(is_record))
}

/// A span as it was recorded, before any convention gives it a meaning.
struct Recorded {
    name: String,
    attributes: Attributes,
    /// Its events, and the log records that name it.
    events: Vec<(String, Attributes)>,
    /// What went wrong, if its status is an error.
    error: Option<String>,
}

pub(super) fn read(records: Vec<Object>) -> Result<Vec<Trace>, TraceError> {
    let mut found = Found::default();
    for record in records {
        found.gather(record, false)?;
    }
    let Found { mut spans, logs } = found;
    let ids =
        spans.iter().enumerate().map(|(index, (span, _))| ((span.trace.clone(), span.id.clone()), index));
    let mut by_id: HashMap<_, _> = ids.collect();
    for (span, log) in logs {
        let index = *by_id.entry((span.trace.clone(), span.id.clone())).or_insert(spans.len());
        match spans.get_mut(index) {
            Some((_, recorded)) => recorded.events.extend(log.events),
            None => spans.push((span, log)),
        }
    }
    let (mut read, mut doubtful) = (Vec::new(), Vec::new());
    for (span, mut recorded) in spans {
        let conversation = conventions::conversation(&recorded.attributes);
        let work = conventions::work(&mut recorded, &span.place)?;
        doubtful.extend(unknown::sign_of_call(&recorded, &work).map(|sign| (read.len(), sign)));
        read.push(Span { conversation, work, ..span });
    }
    // A span just above or below a tool's own is taken to be a step of that call.
    let tools = || read.iter().filter(|span| matches!(span.work, Work::Tool(_)));
    let own: HashSet<_> = tools().map(|span| (&span.trace, &span.id)).collect();
    let above: HashSet<_> = tools().map(|span| (&span.trace, &span.parent)).collect();
    for (index, sign) in doubtful {
        let Span { trace, id, parent, place, .. } = &read[index];
        if !(parent.is_some() && own.contains(&(trace, parent))
            || id.is_some() && above.contains(&(trace, id)))
        {
            let problem =
                format!("this span may be a tool call, in a form that Tidegate does not read: {sign}");
            return Err(TraceError::Malformed { place: place.clone(), problem });
        }
    }
    timeline::read(read)
}

#[derive(Default)]
struct Found {
    spans: Vec<(Span, Recorded)>,
    logs: Vec<(Span, Recorded)>,
}

impl Found {
    fn gather(&mut self, mut record: Object, is_log: bool) -> Result<(), TraceError> {
        let mut is_envelope = false;
        for key in SPAN_LISTS.into_iter().chain(LOG_LISTS).chain(ANSWERS) {
            let inner = match record.get(key) {
                Json::Array(_) if !ANSWERS.contains(&key) => record.children(key)?,
                inner @ Json::Object(_) if is_record(inner) => Vec::from_iter(record.object(key)?),
                _ => continue,
            };
            is_envelope = true;
            inner.into_iter().try_for_each(|inner| self.gather(inner, LOG_LISTS.contains(&key)))?;
        }
        if !is_envelope && (is_log || record.has("body")) {
            self.logs.push(log(record)?);
        } else if ["name", "operationName", "attributes", "tags"].iter().any(|key| record.has(key))
            && (!is_envelope || record.has("attributes") && SPAN_IDS.iter().any(|key| record.has(key)))
        {
            self.spans.push(span(record)?);
        } else if !is_envelope {
            unread::record(&record, "resource scope instrumentation_library schema_url resource_metrics")?;
        }
        Ok(())
    }
}

fn identify(record: &mut Object) -> Span {
    let context = record.take("context").unwrap_or_default();
    let [trace, id] = [TRACE_IDS, SPAN_IDS]
        .map(|keys| record.name(&keys).or_else(|| keys.iter().find_map(|key| object::name(&context[key]))));
    let references = record.get("references").as_array().into_iter().flatten();
    let parent = [record.get("parent"), record.get("parentSpanContext")]
        .into_iter()
        .chain(references)
        .find_map(|parent| SPAN_IDS.iter().find_map(|key| object::name(&parent[key])));
    let keys = ["parentSpanId", "parent_span_id", "parentSpanID", "parent_id", "parentId"];
    let parent = parent.or_else(|| record.name(&keys));
    let (place, id) = (record.place.clone(), id.or_else(|| record.name(&["id"])));
    Span { place, trace, id, parent, conversation: None, start: None, end: None, work: Work::Other }
}

fn span(mut record: Object) -> Result<(Span, Recorded), TraceError> {
    let mut span = identify(&mut record);
    span.start = item::take_time(&mut record, &STARTS)?.or_else(|| item::moment(record.get("timestamp")));
    let microseconds = item::integer(record.get("duration")).map(jiff::SignedDuration::from_micros);
    let after = |(start, duration): (Timestamp, _)| start.checked_add(duration).ok();
    span.end = item::take_time(&mut record, &ENDS)?.or(span.start.zip(microseconds).and_then(after));

    let mut attributes = Attributes::read(&mut record, &["attributes", "tags"])?;
    // A table's export has these as columns.
    for (columns, key) in [
        (&["span_kind", "span_type"], "openinference.span.kind"),
        (&["input", "inputs"], "input.value"),
        (&["output", "outputs"], "output.value"),
    ] {
        if let Some(value) = record.take_any(columns) {
            attributes.0.entry(key).or_insert(value);
        }
    }
    if record.word("type").eq_ignore_ascii_case("tool") {
        attributes.0.entry("openinference.span.kind").or_insert("tool".into());
    }
    let mut events = Vec::new();
    for key in ["events", "span_events", "logs"] {
        for mut event in record.children(key)? {
            let attributes = Attributes::read(&mut event, &["attributes", "fields"])?;
            events.push(named(&mut event, attributes));
        }
    }
    let status = record.get("status");
    let codes = [&status["code"], &status["status_code"], status, record.get("status_code")];
    let is_error = |code: &Json| {
        item::integer(code) == Some(2)
            || code.as_str().is_some_and(|code| code.to_uppercase().ends_with("ERROR"))
    };
    let has_failed = codes.into_iter().any(is_error)
        || attributes.get("otel.status_code").is_some_and(is_error)
        || attributes.get("error").is_some_and(|flag| flag == true || flag == "true")
        || attributes.get("error.type").is_some();
    let messages = [&status["message"], &status["description"], record.get("status_message")];
    let message =
        messages.into_iter().find_map(object::name).or_else(|| attributes.name(&["otel.status_description"]));
    let error = has_failed.then(|| message.unwrap_or_default());
    let name = record.name(&["name", "operationName"]).unwrap_or_default();
    record.members.retain(|key, _| !key.starts_with("attributes.") && key != "resource");
    unread::envelope(record)?;
    Ok((span, Recorded { name, attributes, events, error }))
}

/// A log record is an event of the span that it names.
fn log(mut record: Object) -> Result<(Span, Recorded), TraceError> {
    let mut span = identify(&mut record);
    let times = ["timeUnixNano", "time_unix_nano", "timestamp", "observedTimeUnixNano"];
    span.start =
        times.iter().filter_map(|key| item::moment(record.get(key))).find(|time| time.as_second() > 0);
    let mut attributes = Attributes::read(&mut record, &["attributes"])?;
    if let Json::Object(body) = item::decoded(attributes::plain(record.take("body").unwrap_or_default())) {
        attributes.0.extend(body);
    }
    let (name, attributes) = named(&mut record, attributes);
    if !name.starts_with("gen_ai.") {
        if ["input", "output"]
            .iter()
            .any(|key| attributes.get(key).is_some_and(|side| side.get("messages").is_some()))
        {
            return record.error("this log record holds messages, in a form that Tidegate does not read");
        }
        unread::data(&Object { members: attributes.0.clone(), place: record.place })?;
    }
    let events = vec![(name, attributes)];
    Ok((span, Recorded { name: String::new(), attributes: Attributes::default(), events, error: None }))
}

fn named(event: &mut Object, attributes: Attributes) -> (String, Attributes) {
    let name = event
        .name(&["name", "eventName", "event_name"])
        .or_else(|| attributes.name(&["event.name", "event"]));
    (name.unwrap_or_default(), attributes)
}
