//! Finds tools in a file: their definitions, in any vendor's wrapping, or recorded calls of them.

use serde_json::Value as Json;
use tidegate::{Trace, TraceError};

use super::Catalogue;
use super::schema::Shape;

/// What MCP, Anthropic, OpenAI and others call the JSON Schema of a tool's arguments.
const SCHEMA_KEYS: [&str; 5] =
    ["inputSchema", "input_schema", "parameters", "parametersJsonSchema", "args_schema"];

/// Where a recording keeps the tools that the host offered. The rest of it is anyone's text.
const OFFERED: [&str; 4] = ["/tools", "/functions", "/request/tools", "/agent/tool_definitions"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(
        "it names no tool; give an MCP `tools/list` result, OpenAI or Anthropic tool definitions, or a \
         trace with a call in it"
    )]
    NoTools,
    #[error(transparent)]
    Malformed(TraceError),
}

impl Catalogue {
    pub(crate) fn read(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        let traces = Trace::parse_all(bytes);
        let calls: Vec<_> = traces.iter().flatten().flat_map(calls).collect();
        let definitions = definitions(bytes, traces.is_ok(), !calls.is_empty());
        if definitions.is_empty() && calls.is_empty() {
            return Err(match traces {
                Ok(_) | Err(TraceError::Unrecognised) => Problem::NoTools,
                Err(error) => Problem::Malformed(error),
            });
        }
        definitions.iter().for_each(|definition| self.define(definition));
        for call in calls {
            let sighting = self.0.entry(call["tool"].as_str().unwrap_or_default().to_owned()).or_default();
            if call["args"].is_object() {
                Shape::of_value(&call["args"]).merge_into(&mut sighting.arguments);
            }
        }
        Ok(())
    }

    pub(crate) fn define(&mut self, definition: &Json) {
        let sighting = self.0.entry(definition["name"].as_str().unwrap_or_default().to_owned()).or_default();
        if sighting.description.is_empty() {
            definition["description"].as_str().unwrap_or_default().clone_into(&mut sighting.description);
        }
        let hints = &definition["annotations"];
        sighting.may_write |= hints["readOnlyHint"] == false;
        sighting.claims_to_read |= hints["readOnlyHint"] == true;
        // MCP gives this hint no meaning on a tool that only reads, and some servers fill in its default.
        sighting.may_destroy |= hints["destructiveHint"] == true && hints["readOnlyHint"] != true;
        sighting.is_open_world |= hints["openWorldHint"] == true;
        if let Some(schema) = ["outputSchema", "output_schema"].iter().find_map(|key| definition.get(key)) {
            Shape::of_schema(schema).merge_into(&mut sighting.result);
        }
        if let Some(schema) = SCHEMA_KEYS.iter().find_map(|key| definition.get(key)) {
            let decoded = schema.as_str().and_then(|text| text.parse().ok());
            // Bedrock wraps the schema once more.
            let schema = decoded.as_ref().or(schema.get("json")).unwrap_or(schema);
            Shape::of_schema(schema).merge_into(&mut sighting.arguments);
        }
    }
}

/// The definitions of tools in a file. In one that has calls, they are only those that the host offered.
pub(crate) fn definitions(bytes: &[u8], is_trace: bool, has_calls: bool) -> Vec<Json> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let documents: Result<Vec<Json>, _> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let mut definitions = Vec::new();
    for document in documents.iter().flatten() {
        if has_calls {
            let offered = OFFERED.iter().filter_map(|pointer| document.pointer(pointer));
            offered.for_each(|tools| find(tools, true, &mut definitions));
        } else {
            find(document, document.is_array() && !is_trace, &mut definitions);
        }
    }
    definitions.into_iter().cloned().collect()
}

fn calls(trace: &Trace) -> Vec<Json> {
    let lines = trace.to_json_lines();
    lines
        .lines()
        .filter_map(|line| line.parse::<Json>().ok())
        // Tidegate's own tools have their specs built in.
        .filter(|event| event["tool"].as_str().is_some_and(|tool| !tool.starts_with("tidegate.")))
        .collect()
}

/// In a list of tools a name is enough. Elsewhere it takes a schema to make something a tool.
fn find<'a>(value: &'a Json, is_listed: bool, definitions: &mut Vec<&'a Json>) {
    match value {
        Json::Array(items) => items.iter().for_each(|item| find(item, is_listed, definitions)),
        Json::Object(members) => {
            let has_schema = SCHEMA_KEYS.iter().any(|key| members.contains_key(*key));
            let is_group = members.get("tools").is_some_and(Json::is_array);
            if value["name"].is_string() && (has_schema || (is_listed && !is_group)) {
                return definitions.push(value);
            }
            // What a message or an event holds is anyone's text.
            if members.contains_key("role") || members.contains_key("kind") {
                return;
            }
            for (key, member) in members {
                find(member, matches!(key.as_str(), "tools" | "functions" | "function"), definitions);
            }
        }
        _ => {}
    }
}
