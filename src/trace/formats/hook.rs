//! The events that coding agents send to their hooks.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Map, Value as Json};

use super::item::{self, Item};
use super::{Speaker, TraceError, extract, injected};
use crate::input::{json, text};

/// Events that tell of nothing that the model reads or does.
const IGNORED: [&str; 9] = [
    "Notification",
    "PermissionRequest",
    "PermissionDenied",
    "SubagentStart",
    "SubagentStop",
    "StopFailure",
    "PreCompact",
    "PostCompact",
    "PreCompress",
];
/// Claude Code's event before a command that is written in a skill. It has a call's form, and no result follows.
const SKILL_COMMAND: &str = "PreSkillShellCommand";
/// The sources of a prompt that is the user's own. `sdk` is whoever started a headless run.
const PEOPLE: [&str; 3] = ["user", "human", "sdk"];
/// Claude Code's modes in which a question may reach nobody.
const UNATTENDED: [&str; 2] = ["bypassPermissions", "dontAsk"];

/// The members of a result that give its shape, or that the model is not shown as text.
const UNSHOWN: [&str; 10] = [
    "type",
    "mode",
    "filePath",
    "filenames",
    "originalFile",
    "returnDisplay",
    "mimeType",
    "base64",
    "blob",
    "gitDiff",
];
/// Those by which a command's result says that its output is elsewhere, or still to come.
const ELSEWHERE: [&str; 4] = ["backgroundTaskId", "taskId", "persistedOutputPath", "rawOutputPath"];

/// A coding agent that runs hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Agent {
    /// Claude Code.
    ClaudeCode,
    /// Codex CLI.
    Codex,
    /// Gemini CLI.
    Gemini,
}

impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        })
    }
}

/// The point in a conversation at which a hook is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    /// A session starts, or is resumed.
    Start,
    /// A prompt is about to reach the model.
    Prompt,
    /// The host has put an instruction file, such as `CLAUDE.md`, before the model.
    Load,
    /// A call is about to be made, or a command that a skill holds is about to be run.
    Call,
    /// A call has returned or failed.
    Result,
    /// The agent has replied, and would end its turn.
    Stop,
    /// It would end its turn, after a hook has already sent it back once.
    StopAgain,
    /// The session ends, though it may be resumed. It needs no answer.
    End,
    /// Any other that needs no answer.
    Other,
}

/// One event, as a coding agent sent it. One that is damaged keeps as much as could be made out, so that
/// it can still be refused in the right form.
#[derive(Clone, Debug)]
pub struct HookEvent {
    pub(crate) agent: Agent,
    pub(crate) members: Map<String, Json>,
    problem: Option<String>,
}

impl HookEvent {
    /// The most that an event may take, in bytes.
    pub const MOST_BYTES: usize = 16 << 20;

    /// Reads an event. Whether it is whole, [`HookEvent::check`] says.
    pub fn read(agent: Agent, bytes: &[u8]) -> Self {
        match members(bytes) {
            Ok(members) => Self::of(agent, members),
            Err(problem) => Self { agent, members: salvage(bytes), problem: Some(problem) },
        }
    }

    pub(crate) fn of(agent: Agent, members: Map<String, Json>) -> Self {
        let event = Self { agent, members, problem: None };
        Self { problem: event.flaw(), ..event }
    }

    /// Whether it can be judged.
    ///
    /// # Errors
    /// If it is too large, is not JSON, or lacks something that such an event has.
    pub fn check(&self) -> Result<(), TraceError> {
        let malformed = |problem| TraceError::Malformed { place: "the hook's input".to_owned(), problem };
        self.problem.clone().map(malformed).map_or(Ok(()), Err)
    }

    /// When it was sent, if that can be made out.
    pub fn moment(&self) -> Option<Moment> {
        let is_gemini = self.agent == Agent::Gemini;
        Some(match (self.text("hook_event_name")?, is_gemini) {
            ("SessionStart", _) => Moment::Start,
            ("UserPromptSubmit", false) | ("BeforeAgent", true) => Moment::Prompt,
            ("InstructionsLoaded", false) => Moment::Load,
            ("PreToolUse" | SKILL_COMMAND, false) | ("BeforeTool", true) => Moment::Call,
            ("PostToolUse" | "PostToolUseFailure", false) | ("AfterTool", true) => Moment::Result,
            ("Stop", false) | ("AfterAgent", true) if self.get("stop_hook_active") == true => {
                Moment::StopAgain
            }
            ("Stop", false) | ("AfterAgent", true) => Moment::Stop,
            ("SessionEnd", _) => Moment::End,
            (name, _) if IGNORED.contains(&name) => Moment::Other,
            _ => return None,
        })
    }

    /// The host's name for it, which an answer may have to repeat.
    pub fn name(&self) -> Option<&str> {
        self.text("hook_event_name")
    }

    pub(crate) fn is_of_skill(&self) -> bool {
        self.name() == Some(SKILL_COMMAND)
    }

    fn flaw(&self) -> Option<String> {
        let needed: &[&str] = match self.moment() {
            Some(Moment::End | Moment::Other) => &[],
            Some(Moment::Call | Moment::Result) => &["session_id", "tool_name"],
            Some(Moment::Load) => &["session_id", "file_path"],
            Some(_) => &["session_id"],
            None => match self.text("hook_event_name") {
                Some(name) => {
                    return Some(format!(
                        "`{}` is not an event of {}",
                        crate::escape::printable(name),
                        self.agent
                    ));
                }
                None => &["hook_event_name"],
            },
        };
        if let Some(key) = needed.iter().find(|key| self.text(key).is_none()) {
            return Some(format!("`{key}` is missing, empty or not a string"));
        }
        match self.moment()? {
            Moment::Prompt if !self.get("prompt").is_string() => Some("`prompt` must be a string".to_owned()),
            Moment::Call if self.arguments().is_none() => Some("`tool_input` must be an object".to_owned()),
            _ => None,
        }
    }

    fn get(&self, key: &str) -> &Json {
        self.members.get(key).unwrap_or(&Json::Null)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str().filter(|text| !text.is_empty())
    }

    /// The name of its conversation in the journal. A sub-agent shares that of its parent.
    pub fn conversation(&self) -> Option<String> {
        Some(format!("{}:{}", self.agent, self.text("session_id")?))
    }

    pub(crate) fn folder(&self) -> PathBuf {
        let folder = PathBuf::from(self.text("cwd").unwrap_or("."));
        std::path::absolute(&folder).unwrap_or(folder)
    }

    /// Only Claude Code asks a person, and not about a skill's command. Codex takes the question for a failure, and makes the call.
    pub(crate) fn can_ask(&self) -> bool {
        self.agent == Agent::ClaudeCode
            && !self.is_of_skill()
            && self.text("permission_mode").is_none_or(|mode| !UNATTENDED.contains(&mode))
    }

    /// Claude Code takes a new result, except for a call that failed. Codex and Gemini CLI show the model the reason of
    /// a hook that blocks one.
    pub(crate) fn can_replace_result(&self) -> bool {
        self.name() != Some("PostToolUseFailure")
    }

    /// Codex wants the hook to allow the call too, and Gemini CLI first has the user confirm the call as it was.
    pub(crate) fn can_rewrite_call(&self) -> bool {
        self.agent == Agent::ClaudeCode && !self.is_of_skill()
    }

    /// Whether all that the call gives the model is in the result's texts.
    pub(crate) fn has_whole_result(&self) -> bool {
        let response = self.get("tool_response");
        let has_bytes = !response["file"]["base64"].is_null()
            || response["isImage"] == true
            || response["llmContent"].to_string().contains(r#""inlineData":"#);
        let is_in_background = self.get("tool_input")["is_background"] == true;
        !has_bytes && !is_in_background && ELSEWHERE.iter().all(|key| response[key].is_null())
    }

    /// The texts of a result, which can be changed without changing its shape.
    pub(crate) fn result_texts(&mut self) -> Vec<&mut String> {
        fn gather<'j>(json: &'j mut Json, texts: &mut Vec<&'j mut String>) {
            match json {
                Json::String(text) => texts.push(text),
                Json::Array(items) => items.iter_mut().for_each(|item| gather(item, texts)),
                Json::Object(members) => {
                    let is_media = members.contains_key("mimeType") || members.contains_key("media_type");
                    let is_shown = |key: &str| !(UNSHOWN.contains(&key) || is_media && key == "data");
                    members
                        .iter_mut()
                        .filter(|(key, _)| is_shown(key))
                        .for_each(|(_, member)| gather(member, texts));
                }
                _ => {}
            }
        }
        let mut texts = Vec::new();
        let results =
            self.members.iter_mut().filter(|(key, _)| ["tool_response", "error"].contains(&key.as_str()));
        results.for_each(|(_, result)| gather(result, &mut texts));
        texts
    }

    /// The result in the form that the host takes from a hook.
    pub(crate) fn replacement(&self) -> Json {
        if self.agent == Agent::ClaudeCode {
            self.get("tool_response").clone()
        } else {
            self.outcome().0.into()
        }
    }

    pub(crate) fn arguments(&self) -> Option<Map<String, Json>> {
        match self.get("tool_input") {
            Json::Object(arguments) => Some(arguments.clone()),
            // Codex has tools that take free text.
            Json::String(input) if self.agent == Agent::Codex => item::free_text(Some(input.as_str().into())),
            _ => None,
        }
    }

    /// The parts of a prompt, each with who wrote it.
    pub(crate) fn prompt(&self) -> Vec<(Speaker, String)> {
        let prompt = self.text("prompt").unwrap_or_default().to_owned();
        let is_from_person =
            self.get("source").is_null() || PEOPLE.iter().any(|own| self.get("source") == own);
        if !is_from_person || !self.get("agent_id").is_null() {
            return vec![(Speaker::Relay, prompt)];
        }
        let said = |item| if let Item::Say(speaker, text) = item { Some((speaker, text)) } else { None };
        injected::by_author(prompt).into_iter().filter_map(said).collect()
    }

    pub(crate) fn reply(&self) -> String {
        self.text("last_assistant_message").or(self.text("prompt_response")).unwrap_or_default().to_owned()
    }

    /// What the model was shown of a result, and whether the call failed.
    pub(crate) fn outcome(&self) -> (String, bool) {
        let response = self.get("tool_response");
        let is_set = |flag: &Json| !flag.is_null() && *flag != false && *flag != "";
        let failed = self.get("hook_event_name") == "PostToolUseFailure"
            || ["error", "is_error", "isError", "interrupted"].iter().any(|key| is_set(&response[key]))
            || ["exit_code", "exitCode"].iter().any(|key| item::is_failure(&response[key]))
            || response["success"] == false
            || self.get("tool_name") == "run_shell_command" && tells_of_failure(&shown(response));
        let mut texts = vec![shown(response), extract::result_text(self.get("error"))];
        texts.retain(|text| !text.is_empty());
        (texts.join("\n"), failed)
    }
}

/// Gemini CLI gives a command's status only in lines after its output, and only if that is not 0.
fn tells_of_failure(text: &str) -> bool {
    let is_status = |line: &str| {
        line != "Exit Code: 0" && line.starts_with("Exit Code: ") || line.starts_with("Signal: ")
    };
    text.lines().rev().take(5).any(is_status)
}

/// The hosts wrap the output of their own tools in records, where its line ends would be escaped. Anything
/// else stays JSON, so that its fields can be labelled.
fn shown(response: &Json) -> String {
    let Some(members) = response.as_object() else { return extract::result_text(response) };
    let has = |key| members.contains_key(key);
    let lines = |keys: &[&str]| {
        let texts = keys.iter().map(|key| extract::all_text(&response[key]));
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    };
    if response["llmContent"].is_string() && response["error"].is_null() {
        lines(&["llmContent"])
    } else if has("llmContent") {
        lines(&["llmContent", "error"])
    } else if has("stdout") {
        lines(&["stdout", "stderr", "output", "error"])
    } else if let Some(content) = response["file"]["content"].as_str() {
        content.to_owned()
    } else if has("file") || has("filePath") || has("filenames") || has("codeText") {
        // An edit's record has the whole file as it was, which the model is not shown.
        lines(
            &members
                .keys()
                .map(String::as_str)
                .filter(|key| !["originalFile", "gitDiff"].contains(key))
                .collect::<Vec<_>>(),
        )
    } else {
        extract::result_text(response)
    }
}

fn members(bytes: &[u8]) -> Result<Map<String, Json>, String> {
    if bytes.len() > HookEvent::MOST_BYTES {
        return Err(format!("it is larger than {} MiB", HookEvent::MOST_BYTES >> 20));
    }
    let text = text::decode(bytes)?;
    if text.trim().is_empty() {
        return Err("it is empty, and should be one event in JSON".to_owned());
    }
    match json::parse(&json::mend_surrogates(&text)) {
        Ok(Json::Object(members)) => Ok(members),
        Ok(other) => Err(format!("it is {}, not an object", json::kind(&other))),
        Err(error) => Err(format!("it is not valid JSON: {error}")),
    }
}

/// Which event it was, and of which session. Hosts write these before any tool's text.
fn salvage(bytes: &[u8]) -> Map<String, Json> {
    let text = String::from_utf8_lossy(bytes);
    let member = |key: &str| {
        let value = text.split_once(&format!("\"{key}\""))?.1.trim_start().strip_prefix(':')?;
        Some((key.to_owned(), serde_json::Deserializer::from_str(value).into_iter::<Json>().next()?.ok()?))
    };
    ["session_id", "hook_event_name", "stop_hook_active"].into_iter().filter_map(member).collect()
}
