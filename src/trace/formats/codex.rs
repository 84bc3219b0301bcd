//! Codex's rollouts. Response items are what the model saw. Events mostly repeat them, but also say
//! which words the human typed, which calls failed, and what ran without an item of its own.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::builder::Builder;
use super::item::{self, Answer, Item, Request};
use super::{Object, Speaker, Trace, TraceError, message, object, part, responses};

/// How the host's own text begins. Other text in its roles comes from files, hooks and agents.
const HOST_OPENINGS: [&str; 6] = [
    "<permissions instructions>",
    "<collaboration_mode>",
    "<environment_context>",
    "<personality_spec>",
    "<model_switch>",
    "<turn_aborted>",
];
/// An editor puts open files and selections above this line.
const REQUEST_HEADING: &str = "## My request for Codex:";

pub(super) fn is_record(record: &Json) -> bool {
    let is_known = matches!(record["type"].as_str(), Some("session_meta" | "response_item" | "event_msg"));
    // Early versions wrote bare items, after a header and between `state` records.
    let is_early_header = ["id", "timestamp", "instructions"].iter().all(|key| record.get(key).is_some());
    (is_known && record.get("payload").is_some()) || record["record_type"] == "state" || is_early_header
}

pub(super) fn read(records: Vec<Object>) -> Result<Trace, TraceError> {
    let mut reader = Reader::default();
    records.iter().for_each(|record| reader.survey(record));
    for record in records {
        reader.record(record)?;
    }
    Ok(reader.builder.finish())
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    is_sub_agent: bool,
    /// What the human typed, if the rollout says.
    typed: HashSet<String>,
    /// The ids of the calls that are imported from an item, or have been from an event.
    calls: HashSet<String>,
    /// The ids of the calls whose output is an item.
    answered: HashSet<String>,
    failed: HashSet<String>,
    /// A search's item has no id by which its event could be matched.
    has_search_items: bool,
}

impl Reader {
    fn survey(&mut self, record: &Object) {
        let payload = record.get("payload");
        let kind = payload["type"].as_str().unwrap_or_default();
        let id = object::name(&payload["call_id"]);
        match (record.word("type"), kind) {
            ("session_meta", _) => {
                self.is_sub_agent |=
                    payload["source"].get("subagent").is_some() || payload["source"] == "mcp";
            }
            ("event_msg", "user_message") => {
                self.typed.extend(payload["message"].as_str().map(|text| text.trim().to_owned()));
            }
            ("event_msg", _) => {
                let action = payload.get("item").unwrap_or(payload);
                self.failed.extend(id.or_else(|| object::name(&action["id"])).filter(|_| has_failed(action)));
            }
            ("response_item", "web_search_call") => self.has_search_items = true,
            ("response_item", _) if kind.ends_with("_output") => self.answered.extend(id),
            ("response_item", _) => self.calls.extend(id),
            _ => {}
        }
    }

    fn record(&mut self, mut record: Object) -> Result<(), TraceError> {
        self.builder.time = item::take_time(&mut record, &["timestamp"])?;
        let Some(mut payload) = record.object("payload")? else {
            return match record.word("type") {
                "" if !record.has("role") => {
                    self.builder.relay(record.word("instructions").to_owned(), None);
                    item::tolerate(&record)
                }
                _ => self.item(record),
            };
        };
        match record.word("type") {
            "session_meta" => {
                let prompt = payload.take("base_instructions").unwrap_or_default();
                if let Some(prompt) = prompt["text"].as_str().or(prompt.as_str()) {
                    self.builder.say(Speaker::System, prompt.to_owned());
                }
            }
            "response_item" => self.item(payload)?,
            "event_msg" => self.event(payload)?,
            // The replacement history repeats earlier items around the summary.
            "compacted" => self.builder.summary(match payload.word("message") {
                "" => "[compaction]".to_owned(),
                summary => summary.to_owned(),
            }),
            "turn_context" => {}
            kind if responses::is_action(kind) || item::names_a_call(kind) => item::tolerate(&record)?,
            _ => {
                item::tolerate(&payload)?;
                // Such as a message from another agent.
                self.builder.relay(part::all_text(payload.get("content")), None);
            }
        }
        Ok(())
    }

    fn item(&mut self, mut record: Object) -> Result<(), TraceError> {
        let speaker = match record.word("role") {
            "user" => Speaker::User,
            "developer" | "system" => Speaker::System,
            _ => {
                for item in message::read(record)? {
                    match item {
                        Item::Answer(answer) => self.answer(answer),
                        other => self.builder.extend([other]),
                    }
                }
                return Ok(());
            }
        };
        // Each part has its own author, so they are not joined.
        let content = record.take("content").unwrap_or_default();
        for item in part::read(content, speaker, &record.place_of("content"))? {
            match item {
                Item::Say(Speaker::User | Speaker::System, text) => self.say(speaker, text),
                other => self.builder.extend([other]),
            }
        }
        Ok(())
    }

    fn say(&mut self, role: Speaker, text: String) {
        let trimmed = text.trim();
        if HOST_OPENINGS.iter().any(|opening| trimmed.starts_with(opening))
            && !self.is_sub_agent_text(trimmed)
        {
            return self.builder.say(Speaker::System, text);
        }
        let is_typed =
            if self.typed.is_empty() { !trimmed.starts_with('<') } else { self.typed.contains(trimmed) };
        if role != Speaker::User || self.is_sub_agent || !is_typed {
            return self.builder.relay(text, None);
        }
        let (context, request) = text.rsplit_once(REQUEST_HEADING).unwrap_or(("", &text));
        self.builder.relay(context.to_owned(), None);
        self.builder.say(Speaker::User, request.to_owned());
    }

    /// A parent agent could open its prompt with one of the host's tags.
    fn is_sub_agent_text(&self, text: &str) -> bool {
        self.is_sub_agent && self.typed.contains(text)
    }

    fn answer(&mut self, mut answer: Answer) {
        answer.failed |=
            answer.id.as_ref().is_some_and(|id| self.failed.contains(id)) || reports_failure(&answer.text);
        self.builder.answer(answer);
    }

    /// Imports an action that has no item, such as one that a script made.
    fn event(&mut self, mut event: Object) -> Result<(), TraceError> {
        if event.word("type").starts_with("item_") && event.get("item").is_object() {
            let is_over = event.word("type") == "item_completed";
            return event.object("item")?.map_or(Ok(()), |action| self.action(action, is_over));
        }
        let is_over = !event.word("type").ends_with("_begin");
        self.action(event, is_over)
    }

    fn action(&mut self, mut action: Object, is_over: bool) -> Result<(), TraceError> {
        let id = action.name(&["call_id", "callId", "id"]);
        let is_known = id.as_ref().is_some_and(|id| self.calls.contains(id));
        let picked = |action: &Object, keys: &[&str]| {
            let given = keys.iter().filter(|key| action.has(key));
            let given: item::Arguments =
                given.map(|key| ((*key).to_owned(), action.get(key).clone())).collect();
            (!given.is_empty()).then_some(given)
        };
        let (tool, arguments) = match action.word("type").trim_end_matches("_begin").trim_end_matches("_end")
        {
            "exec_command" | "CommandExecution" => ("shell".to_owned(), picked(&action, &["command"])),
            "patch_apply" | "FileChange" => ("apply_patch".to_owned(), picked(&action, &["changes"])),
            "web_search" | "WebSearch" if self.has_search_items => return Ok(()),
            "web_search" | "WebSearch" => ("web_search".to_owned(), picked(&action, &["query"])),
            "mcp_tool_call" | "McpToolCall" => {
                let mut invocation = action.object("invocation")?;
                let invocation = invocation.as_mut().unwrap_or(&mut action);
                let tool = format!("mcp__{}__{}", invocation.word("server"), invocation.word("tool"));
                (tool, item::arguments(invocation.take("arguments")))
            }
            _ if is_known => return Ok(()),
            _ => return item::tolerate(&action),
        };
        if !is_known && (is_over || id.is_some()) {
            self.calls.extend(id.clone());
            self.builder.end_turn();
            self.builder.call(Request { id: id.clone(), tool: tool.clone(), arguments });
        }
        if is_over && id.clone().is_none_or(|id| self.answered.insert(id)) {
            let action = Json::Object(action.members);
            let outputs =
                [&action["aggregated_output"], &action["stdout"], &action["result"]["Ok"], &action["result"]];
            let text = outputs.into_iter().find(|output| !output.is_null()).map(part::result_text);
            self.builder.answer(Answer {
                id,
                tool: Some(tool),
                text: text.unwrap_or_default(),
                failed: has_failed(&action),
            });
        }
        Ok(())
    }
}

fn has_failed(action: &Json) -> bool {
    item::is_failure(&action["exit_code"])
        || action["success"] == false
        || matches!(action["status"].as_str(), Some("failed" | "declined"))
        || action["result"].get("Err").is_some()
        || action["result"]["Ok"]["isError"] == true
}

/// Reads the exit code that Codex puts above a command's output, or beside it.
fn reports_failure(output: &str) -> bool {
    let mut header = output.lines().take_while(|line| *line != "Output:").take(5);
    let code = header
        .find_map(|line| line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code ")));
    code.is_some_and(|code| code != "0")
        || (output.starts_with('{') && has_failed(&item::decoded(output.into())["metadata"]))
}
