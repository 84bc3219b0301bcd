//! Tidegate's entries in an agent's settings. All three agents lay their hooks out alike.

use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use super::Options;
use crate::trace::Agent;

pub(crate) type Settings = Map<String, Json>;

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
pub(crate) fn add(settings: &mut Settings, options: &Options, command: &str) -> Option<()> {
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
    let words = format!(" hook {agent}");
    let own = std::env::current_exe().ok().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    hooks.retain(|hook| {
        let program = hook["command"].as_str().and_then(|command| command.split_once(&words));
        let name = program
            .and_then(|(start, _)| start.trim_end_matches(['\'', '"']).rsplit(['/', ' ', '\'', '"']).next());
        name.is_none() || name != Some("tidegate") && name != own.as_deref()
    });
    hooks.is_empty()
}
