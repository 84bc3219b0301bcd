//! Claude Code's transcripts, and its `stream-json` output.
//!
//! One message of the model's takes several lines, and a resumed session may repeat lines.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::builder::Builder;
use super::item::{self, Item, Request, is_listed};
use super::{EventId, Object, Speaker, Trace, TraceError, extract, message, part, unread};

/// Notices that are shown to the human only.
const NOTICES: [&str; 5] =
    ["compact_boundary", "microcompact_boundary", "api_error", "away_summary", "bridge_status"];
/// Attachments that hold only the host's own figures and settings.
const BOOKKEEPING: [&str; 5] =
    ["token_usage", "budget_usd", "date_change", "command_permissions", "plan_mode"];
/// Records that repeat what a message holds, or are not sent to the model.
const SILENT: &str = "system result stream_event progress tool_progress tool_use_summary summary queue-operation \
    control_request control_response control_cancel_request auth_status rate_limit_event prompt_suggestion \
    active_goal conversation_reset file-history-snapshot attribution-snapshot content-replacement custom-title \
    ai-title last-prompt task-summary tag agent-name agent-setting pr-link worktree-state mode tools-used cost-state \
    api-request api-request-blob api-request-shape api-request-route";
/// What any record may say of its session.
const SESSION: &str = "cwd git_branch";
/// The tools that start in the folder of their record.
const SHELLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
const INTERRUPTIONS: [&str; 2] =
    ["[Request interrupted by user]", "[Request interrupted by user for tool use]"];

pub(super) fn is_record(record: &Json) -> bool {
    let has = |key| record.get(key).is_some();
    match record["type"].as_str() {
        Some("user" | "assistant") => has("message"),
        Some(_) => has("parentUuid") || has("leafUuid"),
        None => false,
    }
}

pub(super) fn read(records: Vec<Object>) -> Result<Trace, TraceError> {
    let mut reader = Reader::default();
    for record in records {
        reader.record(record, None)?;
    }
    Ok(reader.builder.finish())
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The id of the model's message that is being read.
    turn: Option<String>,
    /// What each line and each message has said, to recognise a repeat.
    said: HashSet<(String, String)>,
    /// Each call, by its message's id and its own.
    calls: HashMap<(String, String), EventId>,
    /// The call that gave each prompt to a sub-agent.
    prompts: HashMap<String, EventId>,
    /// The folder that the agent has moved to, if that is not the session's first.
    folder: Option<String>,
    /// The last command that the human ran with `!`, until its output comes.
    typed_command: Option<String>,
}

/// Who fills the user's role in a record.
#[derive(Clone, Copy)]
enum Author {
    Human,
    Host,
    Summary,
    /// The agent that started this one.
    Parent,
}

impl Reader {
    fn record(&mut self, mut record: Object, within: Option<Author>) -> Result<(), TraceError> {
        self.builder.at(&record.place);
        self.builder.time = item::take_time(&mut record, &["timestamp"])?.or(within.and(self.builder.time));
        let author = within.unwrap_or_else(|| author(&record));
        let line = record.name(&["uuid"]);
        if let Some(folder) = record.name(&["cwd"]) {
            self.folder = self.builder.enter(&folder).then_some(folder);
        }
        match record.word("type") {
            "user" | "assistant" => {
                let Some(mut message) = record.object("message")? else {
                    return record.error("`message` is missing");
                };
                message.members.entry("role").or_insert(record.get("type").clone());
                self.message(message, line, author)?;
            }
            "progress" if record.get("data")["message"].is_object() => {
                let inner = record.take("data").unwrap_or_default()["message"].take();
                let inner = record.child(inner, "data.message")?;
                if inner.has("role") {
                    self.message(inner, line, Author::Parent)?;
                } else {
                    self.record(inner, Some(Author::Parent))?;
                }
            }
            "attachment" => {
                if let Some(attachment) = record.object("attachment")? {
                    let items = attachment_items(attachment)?;
                    self.add(items, line, author);
                }
            }
            "system" if !NOTICES.contains(&record.word("subtype")) && record.has("content") => {
                self.add(vec![Item::relay(extract::all_text(record.get("content")))], line, author);
            }
            kind if is_listed(kind, SILENT) => {}
            _ if record.has("role") => self.message(record, line, author)?,
            _ => unread::record(&record, SESSION)?,
        }
        Ok(())
    }

    fn message(
        &mut self,
        mut message: Object,
        line: Option<String>,
        author: Author,
    ) -> Result<(), TraceError> {
        let id = message.name(&["id"]);
        if id.is_none() || id != self.turn {
            self.builder.end_turn();
        }
        self.turn.clone_from(&id);
        self.add(message::read(message)?, id.or(line), author);
        Ok(())
    }

    fn add(&mut self, items: Vec<Item>, source: Option<String>, author: Author) {
        for item in items {
            match item {
                Item::Say(speaker, text) => {
                    if source.clone().is_none_or(|source| self.said.insert((source, text.clone()))) {
                        self.say(speaker, text, author);
                    }
                }
                Item::Call(request) => self.call(request, source.clone()),
                Item::Answer(answer) => self.builder.answer(answer),
                Item::TurnEnd => {}
            }
        }
    }

    fn say(&mut self, speaker: Speaker, text: String, author: Author) {
        if let Some(command) = text.strip_prefix("<bash-input>").filter(|_| speaker == Speaker::User) {
            self.typed_command = Some(command.trim_end().trim_end_matches("</bash-input>").to_owned());
        } else if let Some(command) = self.typed_command.take_if(|_| text.starts_with("<bash-std")) {
            // Without its tags, a setting on the first line can be seen to be one.
            let output = ["<bash-stdout>", "</bash-stdout>", "<bash-stderr>", "</bash-stderr>"]
                .iter()
                .fold(text, |text, tag| text.replace(tag, "\n"));
            return self.builder.extend(Request::run_by_human(&command, output));
        }
        match (speaker, author) {
            (Speaker::User, _) if INTERRUPTIONS.contains(&text.as_str()) => {
                self.builder.say(Speaker::System, text)
            }
            (Speaker::Agent, _) | (_, Author::Human) => self.builder.say(speaker, text),
            (_, Author::Summary) => self.builder.summary(text),
            (_, Author::Host) => self.builder.relay(text, None),
            (_, Author::Parent) => {
                let call = self.prompts.get(&text).copied();
                self.builder.relay(text, call);
            }
        }
    }

    fn call(&mut self, mut request: Request, source: Option<String>) {
        let given = request.arguments.as_mut().filter(|given| !given.is_empty());
        if let Some((given, folder)) =
            given.zip(self.folder.as_deref()).filter(|_| SHELLS.contains(&request.tool.as_str()))
        {
            given.insert("cwd".to_owned(), folder.into());
        }
        let key = source.zip(request.id.clone());
        let prompt =
            request.arguments.as_ref().and_then(|given| Some(given.get("prompt")?.as_str()?.to_owned()));
        let repeated = key.as_ref().and_then(|key| self.calls.get(key).copied()).filter(|call| {
            let Some(known) = self.builder.call_at(*call).filter(|known| known.tool == request.tool) else {
                return false;
            };
            // A line written while the call was streaming has no arguments yet.
            if known.arguments.as_ref().is_none_or(|arguments| arguments.is_empty()) {
                known.arguments = request.arguments.clone().into();
            }
            *known.arguments == request.arguments
        });
        let call = repeated.unwrap_or_else(|| self.builder.call(request));
        self.calls.extend(key.map(|key| (key, call)));
        self.prompts.extend(prompt.map(|prompt| (prompt, call)));
    }
}

fn author(record: &Object) -> Author {
    let is = |key| record.get(key) == true;
    if is("isCompactSummary") {
        Author::Summary
    } else if is("isSidechain") || record.has("parent_tool_use_id") {
        Author::Parent
    } else if is("isMeta") || is("isSynthetic") || record.has("sourceToolUseID") || is_from_machine(record) {
        Author::Host
    } else {
        Author::Human
    }
}

fn is_from_machine(record: &Object) -> bool {
    record.has("origin") && record.get("origin")["kind"] != "human"
}

fn attachment_items(mut attachment: Object) -> Result<Vec<Item>, TraceError> {
    let is_typed = attachment.word("type") == "queued_command"
        && matches!(attachment.word("commandMode"), "" | "prompt")
        && attachment.get("isMeta") != true
        && !is_from_machine(&attachment);
    if is_typed {
        // What the human typed while the model was working.
        let prompt = attachment.take("prompt").unwrap_or_default();
        return part::read(prompt, Speaker::User, &attachment.place_of("prompt"));
    }
    if BOOKKEEPING.contains(&attachment.word("type")) {
        return Ok(Vec::new());
    }
    if attachment.word("type") == "hook_success" {
        // The model is shown only its `content`. Its output may hold the secrets that a hook put back into a call.
        attachment.take("stdout");
    }
    let file = attachment.name(&["filename"]);
    let text = extract::all_text(&Json::Object(attachment.members));
    Ok(match file {
        Some(path) => Request::attachment(path.into()).answered(text, false),
        None => vec![Item::relay(text)],
    })
}
