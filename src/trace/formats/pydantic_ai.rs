//! Pydantic AI's message history: requests and responses, each a list of parts.

use serde_json::{Value as Json, json};

use super::builder::Builder;
use super::item::{self, Answer, Item, Request, is_listed};
use super::{Object, Speaker, Trace, TraceError, extract, part, unread};
use crate::escape::printable;

/// Parts that tell of nothing that the model saw or did, or that repeat the `instructions`.
const SILENT: &str =
    "thinking model-settings-delta instruction-baseline tool-availability-delta capability-load-delta";
/// Parts that the framework or one of its capabilities wrote for the model.
const SHOWN: &str = "retry-prompt retry-feedback capability instruction-delta";
const REMARKS: &str = "provider_name provider_url provider_details vendor_details model_id provider_response_id \
    finish_reason workspace_ref history_digest failed_attempts";

pub(super) fn is_message(record: &Json) -> bool {
    matches!(record["kind"].as_str(), Some("request" | "response")) && record.get("parts").is_some()
}

pub(super) fn read(messages: Vec<Object>) -> Result<Trace, TraceError> {
    let mut builder = Builder::default();
    let (mut instructions, mut run) = (None, None);
    for mut message in messages {
        if !matches!(message.word("kind"), "request" | "response") {
            return message.error("`kind` must be `request` or `response`");
        }
        builder.at(&message.place);
        builder.end_turn();
        let time = item::take_time(&mut message, &["timestamp"])?;
        builder.time = time;
        if let Some(text) = message.text("instructions")?.filter(|text| instructions.as_ref() != Some(text)) {
            builder.say(Speaker::System, instructions.insert(text).clone());
        }
        let is_midrun = std::mem::replace(&mut run, message.name(&["run_id"])) == run && run.is_some();
        // A tool can add to the user's prompt, beside its result or later in the run. An output tool ends the run.
        let parts = message.children("parts")?;
        let answered = Vec::from_iter(parts.iter().filter_map(|part| part.get("tool_name").as_str()));
        let is_human = answered.iter().all(|tool| tool.starts_with("final_result"))
            && (!is_midrun || !answered.is_empty());
        let prompter = if is_human { Speaker::User } else { Speaker::Relay };
        for mut part in parts {
            builder.at(&part.place);
            builder.time = item::take_time(&mut part, &["timestamp"])?.or(time);
            add(&mut builder, part, prompter)?;
        }
        unread::members(&message, REMARKS)?;
    }
    Ok(builder.finish())
}

fn add(builder: &mut Builder, mut part: Object, prompter: Speaker) -> Result<(), TraceError> {
    let kind = part.required_text("part_kind")?;
    let content = part.take("content").unwrap_or_default();
    let items = match kind.trim_start_matches("builtin-") {
        "system-prompt" => vec![Item::Say(Speaker::System, extract::result_text(&content))],
        "user-prompt" => prompt(content, prompter, &part.place_of("content"))?,
        "text" => vec![Item::Say(Speaker::Agent, extract::result_text(&content))],
        "speech" if part.has("transcript") => {
            let speaker = if part.word("speaker") == "user" { Speaker::User } else { Speaker::Agent };
            vec![Item::Say(speaker, part.required_text("transcript")?)]
        }
        "speech" | "file" => vec![Item::relay(format!("[{kind}]"))],
        "tool-call" => {
            // Null stands for no arguments.
            let given = part.members.contains_key("args").then(|| part.take("args").unwrap_or(json!({})));
            let (id, tool) = (part.name(&["tool_call_id"]), part.required_text("tool_name")?);
            vec![Item::Call(Request { id, tool, arguments: item::arguments(given) })]
        }
        "tool-return" | "retry-prompt" if part.has("tool_name") => vec![Item::Answer(Answer {
            failed: kind == "retry-prompt" || !matches!(part.word("outcome"), "" | "success"),
            id: part.name(&["tool_call_id"]),
            tool: part.name(&["tool_name"]),
            text: extract::result_text(&content),
        })],
        "compaction" => {
            builder.summary(if content.is_null() {
                format!("[{kind}]")
            } else {
                extract::all_text(&content)
            });
            Vec::new()
        }
        kind if is_listed(kind, SHOWN) => {
            vec![Item::relay(extract::all_text(&json!([content, part.take("data")])))]
        }
        kind if is_listed(kind, SILENT) => Vec::new(),
        _ => {
            let kind = printable(&kind);
            return part
                .error(format!("this `{kind}` may hold tool calls, in a form that Tidegate does not read"));
        }
    };
    builder.extend(items);
    Ok(())
}

/// A prompt is a text, or a list of texts and of files that have a `kind`.
fn prompt(mut content: Json, speaker: Speaker, place: &str) -> Result<Vec<Item>, TraceError> {
    for piece in content.as_array_mut().into_iter().flatten() {
        *piece = match piece["kind"].as_str() {
            None => continue,
            Some("text-content") => piece["content"].take(),
            Some("binary") => json!({"type": "file", "data": "", "media_type": piece["media_type"]}),
            Some("structured-content") => json!({"type": "document", "content": piece["content"]}),
            Some("image-url" | "uploaded-file") => {
                json!({"type": "document", "of": [piece["url"], piece["file_id"]]})
            }
            Some(kind) => json!({"type": kind, "url": piece["url"]}),
        };
    }
    part::read(content, speaker, place)
}
