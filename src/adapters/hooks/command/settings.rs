//! Tidegate's entries in an agent's settings. All three agents lay their hooks out alike.

use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use super::Options;
use crate::trace::Agent;

pub(super) type Settings = Map<String, Json>;

/// What the host waits beyond Tidegate's own limit, so that the denial arrives.
const MARGIN: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Call,
    Result,
    Prompt,
    /// A failure here cannot be blocked, or would loop if it were.
    Boundary,
    /// Hosts allow it only a moment.
    End,
}

fn events(agent: Agent) -> Vec<(&'static str, Kind)> {
    let names = match agent {
        Agent::Gemini => ["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
        _ => ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"],
    };
    let kinds = [Kind::Boundary, Kind::Prompt, Kind::Call, Kind::Result, Kind::Boundary];
    let further = [
        ("PostToolUseFailure", Kind::Result),
        ("PreSkillShellCommand", Kind::Call),
        ("InstructionsLoaded", Kind::Boundary),
    ];
    let further = further.into_iter().filter(|_| agent == Agent::ClaudeCode);
    names.into_iter().zip(kinds).chain(further).chain([("SessionEnd", Kind::End)]).collect()
}

/// Adds an entry that runs `command` to each event. `None` if `hooks` is not laid out as the agent reads it.
pub(super) fn add(settings: &mut Settings, options: &Options, command: &str) -> Option<()> {
    let (agent, enforces) = (options.agent, !options.observes);
    let hooks = settings.entry("hooks").or_insert(json!({})).as_object_mut()?;
    let seconds = options.timeout().saturating_add(MARGIN).as_secs();
    for (event, kind) in events(agent) {
        let timeout = if agent == Agent::Gemini { seconds.saturating_mul(1000) } else { seconds };
        let mut hook = json!({ "type": "command", "command": command });
        if kind != Kind::End {
            hook["timeout"] = timeout.into();
        }
        if enforces && kind == Kind::Call {
            // A program that is gone or cannot start then denies too.
            hook["command"] = format!("{command} || exit 2").into();
        }
        if enforces && !matches!(kind, Kind::Boundary | Kind::End) && agent != Agent::Gemini {
            hook["onFailure"] = "block".into();
        }
        let group = match kind {
            Kind::Call | Kind::Result => json!({ "matcher": "*", "hooks": [hook] }),
            Kind::Prompt | Kind::Boundary | Kind::End => json!({ "hooks": [hook] }),
        };
        let groups = hooks.entry(event).or_insert(json!([])).as_array_mut()?;
        let place = groups.iter().position(|own| *own == group);
        groups.retain_mut(|group| !strip(group, agent));
        groups.insert(place.unwrap_or(usize::MAX).min(groups.len()), group);
    }
    Some(())
}

/// Takes out Tidegate's entries, and the lists that held nothing else.
pub(super) fn without(settings: &Settings, agent: Agent) -> Settings {
    let mut settings = settings.clone();
    let Some(hooks) =
        settings.get_mut("hooks").and_then(Json::as_object_mut).filter(|hooks| !hooks.is_empty())
    else {
        return settings;
    };
    hooks.retain(|_, groups| {
        let Some(groups) = groups.as_array_mut().filter(|groups| !groups.is_empty()) else { return true };
        groups.retain_mut(|group| !strip(group, agent));
        !groups.is_empty()
    });
    if hooks.is_empty() {
        settings.shift_remove("hooks");
    }
    settings
}

/// Takes Tidegate's entries out of a group, and says whether it held only those.
fn strip(group: &mut Json, agent: Agent) -> bool {
    let Some(hooks) = group.get_mut("hooks").and_then(Json::as_array_mut).filter(|hooks| !hooks.is_empty())
    else {
        return false;
    };
    hooks.retain(|hook| own_command(hook, agent).is_none());
    hooks.is_empty()
}

/// The command of each of Tidegate's entries for the event before a call, or for another if that has none.
/// Also the events that have no entry.
pub(super) fn commands(settings: &Settings, agent: Agent) -> (Vec<&str>, Vec<&'static str>) {
    let of = |event: &str| {
        let groups = settings.get("hooks").and_then(|hooks| hooks[event].as_array()).into_iter().flatten();
        let hooks = groups.filter_map(|group| group["hooks"].as_array()).flatten();
        Vec::from_iter(hooks.filter_map(|hook| own_command(hook, agent)))
    };
    let mut events = events(agent);
    events.sort_by_key(|(_, kind)| *kind != Kind::Call);
    let commands = events.iter().map(|(event, _)| of(event)).find(|commands| !commands.is_empty());
    let missing = events.iter().map(|(event, _)| *event).filter(|event| of(event).is_empty());
    (commands.unwrap_or_default(), missing.collect())
}

fn own_command(hook: &Json, agent: Agent) -> Option<&str> {
    let command = hook["command"].as_str()?;
    let (start, _) = command.split_once(&format!(" hook {agent}"))?;
    let name = start.trim_end_matches(['\'', '"']).rsplit(['/', ' ', '\'', '"']).next()?;
    let is_own = || std::env::current_exe().is_ok_and(|own| own.file_name().is_some_and(|own| own == name));
    (name == "tidegate" || is_own()).then_some(command)
}

/// As one word of a shell command.
pub(super) fn quoted(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
