//! LangSmith's runs: as exported, nested under `child_runs`, or as the `post` and `patch`
//! operations that the client sends.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::item::{self, Request};
use super::timeline::{self, Conversation, Run, Span, Work};
use super::{Object, Trace, TraceError, extract, object, payload};
use crate::escape::printable;

const LISTS: [&str; 4] = ["runs", "post", "patch", "child_runs"];

pub(super) fn is_record(record: &Json) -> bool {
    record.get("run_type").is_some() || LISTS.iter().any(|key| record[key][0].get("run_type").is_some())
}

pub(super) fn read(mut records: Vec<Object>) -> Result<Vec<Trace>, TraceError> {
    let mut runs: Vec<Object> = Vec::new();
    let mut by_id = HashMap::new();
    records.reverse();
    while let Some(mut record) = records.pop() {
        let mut inner = Vec::new();
        for key in LISTS {
            inner.extend(record.children(key)?);
        }
        let id = object::name(record.get("id")).or_else(|| object::name(record.get("run_id")));
        let is_run = inner.is_empty() || record.has("run_type");
        let id = id.unwrap_or_else(|| record.place.clone());
        for mut child in inner.into_iter().rev() {
            if is_run && !child.has("parent_run_id") {
                child.members.insert("parent_run_id".to_owned(), id.clone().into());
            }
            records.push(child);
        }
        if is_run {
            record.members.retain(|_, value| !value.is_null());
            record.members.insert("id".to_owned(), id.clone().into());
            let index = *by_id.entry(id).or_insert(runs.len());
            match runs.get_mut(index) {
                Some(run) => merge(run, record),
                None => runs.push(record),
            }
        }
    }
    // A run's id is unique by itself, and a nested run may leave out its trace's.
    let has_traces = runs.iter().all(|run| run.has("trace_id"));
    timeline::read(runs.into_iter().map(|run| span(run, has_traces)).collect::<Result<_, _>>()?)
}

fn merge(run: &mut Object, patch: Object) {
    for (key, value) in patch.members {
        if !value.is_object() || item::is_filled(&value) || !run.has(&key) {
            run.members.insert(key, value);
        }
    }
}

fn span(mut run: Object, has_traces: bool) -> Result<Span, TraceError> {
    let metadata = [&run.get("extra")["metadata"], run.get("metadata")];
    let keys = ["thread_id", "session_id", "conversation_id"];
    let conversation =
        metadata.iter().find_map(|given| keys.iter().find_map(|key| object::name(&given[key])));
    Ok(Span {
        conversation,
        trace: run.name(&["trace_id"]).filter(|_| has_traces),
        id: run.name(&["id"]),
        parent: run.name(&["parent_run_id"]),
        start: item::take_time(&mut run, &["start_time"])?,
        end: item::take_time(&mut run, &["end_time"])?,
        work: work(&mut run)?,
        place: run.place,
    })
}

fn work(run: &mut Object) -> Result<Work, TraceError> {
    let Some(kind) = run.text("run_type")? else {
        return run.error("`run_type` is missing, so this may be a tool call; a `patch` needs its `post`");
    };
    let [inputs, outputs] = ["inputs", "outputs"].map(|key| run.take(key).unwrap_or_default());
    let [input_place, output_place] = ["inputs", "outputs"].map(|key| run.place_of(key));
    Ok(match kind.to_ascii_lowercase().as_str() {
        "llm" | "chat_model" => Work::Model(Conversation {
            input: payload::of_model(inputs, "user", &input_place)?,
            output: payload::of_model(outputs, "assistant", &output_place)?,
        }),
        "tool" => Work::Tool(tool(run, inputs, outputs)?),
        "retriever" => Work::Retrieval(format!("[retrieved]\n{}", extract::all_text(&outputs))),
        "prompt" | "parser" | "embedding" => Work::Other,
        "chain" | "agent" => Work::Agent(Conversation {
            input: payload::of_agent(inputs, &input_place)?,
            output: payload::of_agent(outputs, &output_place)?,
        }),
        other => {
            let other = printable(other);
            return run
                .error(format!("`{other}` is not a `run_type` of LangSmith's, so this may be a tool call"));
        }
    })
}

fn tool(run: &mut Object, inputs: Json, outputs: Json) -> Result<Run, TraceError> {
    let arguments = match only(&inputs, "input") {
        // LangChain writes the arguments as one text, often in Python's notation.
        Some(Json::String(text)) if !text.starts_with('{') => item::free_text(Some(text.as_str().into())),
        Some(wrapped) => payload::arguments(Some(wrapped.clone())),
        None => payload::arguments(Some(inputs)),
    };
    let error = run.name(&["error"]);
    let answer = payload::result(only(&outputs, "output").cloned().unwrap_or_else(|| outputs.clone()));
    let id = answer.id.or_else(|| object::name(&run.get("extra")["tool_call_id"]));
    Ok(Run {
        request: Request { id, tool: run.required_text("name")?, arguments },
        failed: answer.failed || error.is_some() || run.word("status") == "error",
        result: if item::is_filled(&outputs) || outputs.is_string() { Some(answer.text) } else { error },
    })
}

fn only<'value>(value: &'value Json, key: &str) -> Option<&'value Json> {
    value.as_object().filter(|members| members.len() == 1)?.get(key)
}
