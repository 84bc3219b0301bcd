//! What differs between the agents that can be run in the sandbox.

use super::Error;
use crate::trace::Agent;

pub(super) struct Profile {
    /// The folder of its settings in the user's home, and the variable that moves it.
    pub folder: &'static str,
    pub moved_by: &'static str,
    /// The files there that it is given copies of. If the folder has not been moved, one may be in the home instead.
    pub copied: &'static [&'static str],
    /// The folders there that it may read.
    pub shown: &'static [&'static str],
    /// The folder there in which it keeps its transcripts.
    pub transcripts: &'static str,
    /// The file there that holds its login, and the host at which it renews that.
    pub login: &'static str,
    pub login_host: &'static str,
    /// Where its model is, unless its settings give a base URL.
    pub model_hosts: &'static [&'static str],
    /// How the names of its own variables begin.
    pub variables: &'static [&'static str],
}

const CLAUDE_CODE: Profile = Profile {
    folder: ".claude",
    moved_by: "CLAUDE_CONFIG_DIR",
    copied: &["settings.json", ".claude.json", "CLAUDE.md", "keybindings.json"],
    shown: &["agents", "commands", "output-styles", "plugins", "rules", "skills"],
    transcripts: "projects",
    login: ".credentials.json",
    login_host: "platform.claude.com",
    model_hosts: &["api.anthropic.com"],
    variables: &["ANTHROPIC_", "CLAUDE_"],
};

const CODEX: Profile = Profile {
    folder: ".codex",
    moved_by: "CODEX_HOME",
    copied: &["config.toml", "AGENTS.md"],
    shown: &["agents", "prompts", "rules", "skills"],
    transcripts: "sessions",
    login: "auth.json",
    login_host: "auth.openai.com",
    model_hosts: &["api.openai.com", "chatgpt.com"],
    variables: &["OPENAI_", "CODEX_"],
};

impl Profile {
    pub(super) fn of(agent: Agent) -> Result<&'static Self, Error> {
        match agent {
            Agent::ClaudeCode => Ok(&CLAUDE_CODE),
            Agent::Codex => Ok(&CODEX),
            other => Err(Error::Unsupported(other)),
        }
    }
}
