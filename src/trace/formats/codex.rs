//! Codex's rollouts. Response items are what the model saw. Events mostly repeat them, but also say
//! which words the human typed, which calls failed, and what ran without an item of its own.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use super::builder::Builder;
use super::item::{self, Answer, Item, Request, is_listed};
use super::{Object, Speaker, Trace, TraceError, extract, message, object, part, unread};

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
/// The events, and the kinds of item within events, that repeat a message or tell only of the session.
const SILENT: &str = "user_message agent_message agent_reasoning agent_reasoning_raw_content reasoning plan \
    plan_update hook_prompt hook_started hook_completed token_count task_started task_complete turn_started \
    turn_complete turn_aborted turn_diff error warning stream_error background_event deprecation_notice \
    session_configured thread_name_updated thread_goal_updated thread_rolled_back thread_settings_applied \
    context_compacted context_compaction entered_review_mode exited_review_mode undo_started undo_completed \
    guardian_assessment guardian_warning model_reroute sub_agent_activity mcp_startup_update mcp_startup_complete";
/// The tools that run a command, each with the argument that says where.
const SHELLS: [(&str, &str); 5] = [
    ("exec_command", "workdir"),
    ("shell", "workdir"),
    ("shell_command", "workdir"),
    ("container.exec", "workdir"),
    ("local_shell", "working_directory"),
];
/// How the lines of a patch begin that name a file.
const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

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
    /// What each search that has an item did. An item has no id by which its event could be matched.
    searches: Vec<Json>,
    /// Its events have the commands that `exec` scripts ran. Otherwise those are taken from the scripts' text.
    tells_of_scripts: bool,
    /// The ids given to such commands, by that of their script.
    scripted: HashMap<String, Vec<String>>,
    /// The folder of the turn, and whether that is another than the session's first.
    folder: Option<(String, bool)>,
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
                let own = id.as_deref().or(action["id"].as_str());
                self.tells_of_scripts |=
                    action.get("command").is_some() && own.is_some_and(|id| id.starts_with("exec-"));
                self.failed.extend(id.or_else(|| object::name(&action["id"])).filter(|_| has_failed(action)));
            }
            ("response_item", "web_search_call") => self.searches.push(payload["action"].clone()),
            ("response_item", _) if kind.ends_with("_output") => self.answered.extend(id),
            ("response_item", "image_generation_call") => {
                self.calls.extend(object::name(&payload["id"]));
                self.answered.extend(object::name(&payload["id"]));
            }
            ("response_item", _) => self.calls.extend(id),
            _ => {}
        }
    }

    fn record(&mut self, mut record: Object) -> Result<(), TraceError> {
        self.builder.at(&record.place);
        self.builder.time = item::take_time(&mut record, &["timestamp"])?;
        let Some(mut payload) = record.object("payload")? else {
            return match record.word("type") {
                "" if !record.has("role") => {
                    self.builder.relay(record.word("instructions").to_owned(), None);
                    unread::record(&record, "instructions git")
                }
                _ => self.item(record),
            };
        };
        if let Some(folder) =
            folder_of(&payload).filter(|_| is_listed(record.word("type"), "session_meta turn_context"))
        {
            self.folder = Some((folder.clone(), self.builder.enter(&folder)));
        }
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
            "inter_agent_communication" => {
                self.builder.relay(extract::all_text(payload.get("content")), None)
            }
            "turn_context" | "world_state" | "inter_agent_communication_metadata" => {}
            _ => {
                if unread::record(&payload, "").is_err() || unread::names_a_call(record.word("type")) {
                    return unread::refuse(&record);
                }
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
                        Item::Call(request) => self.call(request),
                        other => self.builder.extend([other]),
                    }
                }
                return Ok(());
            }
        };
        // Each part has its own author, so they are not joined.
        let content = record.take("content").unwrap_or_default();
        unread::members(&record, "internal_chat_message_metadata_passthrough")?;
        for item in part::read(content, speaker, &record.place_of("content"))? {
            match item {
                Item::Say(_, text) if text.trim_start().starts_with("<user_shell_command>") => {
                    let command =
                        text.split_once("<command>").and_then(|(_, rest)| rest.split_once("</command>"));
                    let (command, output) = command.unwrap_or(("", &text));
                    self.builder.extend(Request::run_by_human(command, output.to_owned()));
                }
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

    /// A relative path in a call starts from the folder of its turn, which the call does not repeat.
    fn call(&mut self, mut request: Request) {
        if let (Some(arguments), Some((folder, has_moved))) = (&mut request.arguments, &self.folder) {
            let full = |path: &str| {
                if path.is_empty() {
                    folder.clone()
                } else {
                    Path::new(folder).join(path).display().to_string()
                }
            };
            if let Some((_, key)) = SHELLS.iter().find(|(tool, _)| *tool == request.tool) {
                let given = arguments.entry(*key).or_insert(Json::Null);
                if given.is_null() || given.as_str().is_some_and(|path| !path.starts_with('~')) {
                    *given = full(given.as_str().unwrap_or_default()).into();
                }
            } else if request.tool == "apply_patch" && *has_moved {
                let placed = |line: &str| {
                    let header =
                        PATCH_HEADERS.iter().find_map(|header| Some((header, line.strip_prefix(header)?)));
                    header.map_or_else(|| line.to_owned(), |(header, path)| format!("{header}{}", full(path)))
                };
                for patch in arguments.values_mut().filter(|patch| patch.is_string()) {
                    *patch = Vec::from_iter(patch.as_str().unwrap_or_default().lines().map(placed))
                        .join("\n")
                        .into();
                }
            }
        }
        let script = request.arguments.as_ref().filter(|_| request.tool == "exec" && !self.tells_of_scripts);
        let commands = script.and_then(|given| given.get("input")?.as_str()).map(commands_in);
        let script_id = request.id.clone().unwrap_or_default();
        self.builder.call(request);
        for (index, arguments) in commands.into_iter().flatten().enumerate() {
            let id = format!("{script_id}/{index}");
            self.scripted.entry(script_id.clone()).or_default().push(id.clone());
            self.call(Request { id: Some(id), tool: "exec_command".to_owned(), arguments });
        }
    }

    /// Whether a search's event repeats an item. Each item is matched once.
    fn is_listed_search(&mut self, event: &Object) -> bool {
        let is_same = |action: &Json| match event.get("action") {
            Json::Null => action["query"].is_null() || action["query"] == *event.get("query"),
            own => own == action || action.is_null(),
        };
        self.searches.iter().position(is_same).map(|index| self.searches.remove(index)).is_some()
    }

    fn answer(&mut self, mut answer: Answer) {
        answer.failed |=
            answer.id.as_ref().is_some_and(|id| self.failed.contains(id)) || reports_failure(&answer.text);
        for id in answer.id.as_ref().and_then(|id| self.scripted.remove(id)).unwrap_or_default() {
            self.builder.answer(Answer {
                id: Some(id),
                tool: None,
                text: answer.text.clone(),
                failed: answer.failed,
            });
        }
        self.builder.answer(answer);
    }

    /// Imports an action that has no item, such as one that a script made.
    fn event(&mut self, mut event: Object) -> Result<(), TraceError> {
        if event.word("type").starts_with("item_") && event.get("item").is_object() {
            let is_over = event.word("type") == "item_completed";
            return event.object("item")?.map_or(Ok(()), |action| self.action(action, is_over));
        }
        let is_over = !["_begin", "_request"].iter().any(|end| event.word("type").ends_with(end));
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
        let kind = action.word("type").trim_end_matches("_begin").trim_end_matches("_end").to_owned();
        let (tool, arguments) = match kind.as_str() {
            "exec_command" | "CommandExecution" => {
                let folder = folder_of(&action).map(|folder| ("workdir".to_owned(), folder.into()));
                let arguments =
                    picked(&action, &["command"]).map(|given| given.into_iter().chain(folder).collect());
                ("shell".to_owned(), arguments)
            }
            "patch_apply" | "FileChange" => ("apply_patch".to_owned(), picked(&action, &["changes"])),
            "web_search" | "WebSearch" if !is_over || !is_known && self.is_listed_search(&action) => {
                // A rollout may tell of one search as an event and as an item of an event.
                self.answered.extend(id.clone().filter(|_| is_over));
                self.calls.extend(id.filter(|_| is_over));
                return Ok(());
            }
            "web_search" | "WebSearch" => (
                "web_search".to_owned(),
                item::arguments(action.take("action")).or(picked(&action, &["query"])),
            ),
            "view_image_tool_call" | "ImageView" => ("view_image".to_owned(), picked(&action, &["path"])),
            "image_generation" | "ImageGeneration" => {
                // That is the image's bytes.
                action.take("result");
                ("image_generation".to_owned(), picked(&action, &["revised_prompt"]))
            }
            "dynamic_tool_call_request" | "dynamic_tool_call_response" | "DynamicToolCall"
                if !is_known || action.has("tool") =>
            {
                (action.required_text("tool")?, item::arguments(action.take("arguments")))
            }
            "mcp_tool_call" | "McpToolCall" => {
                let mut invocation = action.object("invocation")?;
                let invocation = invocation.as_mut().unwrap_or(&mut action);
                let tool = format!("mcp__{}__{}", invocation.word("server"), invocation.word("tool"));
                (tool, item::arguments(invocation.take("arguments")))
            }
            kind if is_known || is_listed(kind, SILENT) => return Ok(()),
            _ => return unread::record(&action, ""),
        };
        if !is_known && (is_over || id.is_some()) {
            self.calls.extend(id.clone());
            self.builder.end_turn();
            self.call(Request { id: id.clone(), tool: tool.clone(), arguments });
        }
        if is_over && id.clone().is_none_or(|id| self.answered.insert(id)) {
            let action = Json::Object(action.members);
            let outputs = [
                &action["aggregated_output"],
                &action["stdout"],
                &action["result"]["Ok"],
                &action["result"],
                &action["results"],
                &action["content_items"],
            ];
            let text = outputs.into_iter().find(|output| !output.is_null()).map(extract::result_text);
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

/// The arguments of each command that a script runs, or `None` for one that is not written out. A use of `tools`
/// that names no tool could be such a one.
fn commands_in(script: &str) -> Vec<Option<item::Arguments>> {
    static USE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let value = r#""(?:[^"\\\n]|\\.)*"|[0-9a-z_]+"#;
        let members = format!(r#"(?:[ \n]*"?[a-z_]+"?: *(?:{value})[ \n]*,?)+"#);
        let named = r"(?:exec_command|shell_command|shell|write_stdin)";
        Regex::new(&format!(r"(?-u:\b)tools(?:\.({named})\((?:\{{({members})[ \n]*\}}\))?|\[|[;,)])")).ok()
    });
    static MEMBER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#""?([a-z_]+)"?: *("(?:[^"\\\n]|\\.)*"|[0-9a-z_]+)"#).ok());
    let (Some(uses), Some(member)) = (&*USE, &*MEMBER) else { return vec![None] };
    let arguments = |found: regex::Captures<'_>| {
        let mut given = item::Arguments::new();
        for pair in member.captures_iter(found.get(2)?.as_str()) {
            let key = match &pair[1] {
                "cmd" | "command" | "chars" => "cmd",
                "workdir" => "workdir",
                _ => continue,
            };
            given.insert(key.to_owned(), Json::String(serde_json::from_str(&pair[2]).ok()?));
        }
        given.entry("cmd").or_insert("".into());
        Some(given)
    };
    uses.captures_iter(script).map(arguments).collect()
}

/// Later versions write a folder as a `file:` URL.
fn folder_of(record: &Object) -> Option<String> {
    let written = object::name(record.get("cwd"))?;
    let path =
        written.starts_with("file:").then(|| url::Url::parse(&written).ok()?.to_file_path().ok()).flatten();
    Some(path.map_or(written, |path| path.display().to_string()))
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
