//! Where each agent keeps its settings, and how such a file is read.

use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::{env, fmt, fs};

use serde::Serialize;
use serde_json::Value as Json;
use toml_edit::DocumentMut;

use super::settings::Settings;
use super::{Error, cannot};
use crate::trace::Agent;

/// Whose settings are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The user's, for every project.
    User,
    /// Those of the project in the current folder.
    Project,
    /// The administrator's, for every user of the machine.
    Managed,
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The file that takes the hooks. Managed settings are looked for under `root`.
pub(super) fn settings_file(agent: Agent, scope: Scope, root: &Path) -> Result<PathBuf, Error> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let (folder, file, moved) = match agent {
        Agent::ClaudeCode => (".claude", "settings.json", variable("CLAUDE_CONFIG_DIR")),
        Agent::Codex => (".codex", "hooks.json", variable("CODEX_HOME")),
        Agent::Gemini => {
            (".gemini", "settings.json", variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")))
        }
    };
    let path = match scope {
        Scope::User => {
            moved.or_else(|| Some(variable("HOME")?.join(folder))).ok_or(Error::NoHome)?.join(file)
        }
        Scope::Project => Path::new(folder).join(file),
        Scope::Managed => match variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH") {
            Some(moved) if agent == Agent::Gemini && root == "/" => moved,
            _ => root.join(managed_file(agent)),
        },
    };
    path::absolute(&path).map_err(cannot("find", &path))
}

/// Claude Code merges the files of a folder, so there the hooks need not share one with the administrator's tools.
fn managed_file(agent: Agent) -> &'static str {
    match (agent, cfg!(target_os = "macos")) {
        (Agent::ClaudeCode, false) => "etc/claude-code/managed-settings.d/tidegate.json",
        (Agent::ClaudeCode, true) => {
            "Library/Application Support/ClaudeCode/managed-settings.d/tidegate.json"
        }
        (Agent::Codex, _) => "etc/codex/hooks.json",
        (Agent::Gemini, false) => "etc/gemini-cli/settings.json",
        (Agent::Gemini, true) => "Library/Application Support/GeminiCli/settings.json",
    }
}

/// Every JSON file in which the agent finds hooks when it starts in the current folder. A later one overrides.
pub(super) fn all_files(agent: Agent, root: &Path) -> Vec<(Scope, PathBuf)> {
    let mut files = Vec::<(Scope, PathBuf)>::new();
    for scope in [Scope::User, Scope::Project, Scope::Managed] {
        let Ok(file) = settings_file(agent, scope, root) else { continue };
        let paths = match (agent, scope, file.parent()) {
            (Agent::ClaudeCode, Scope::Project, _) => vec![file.clone(), file.with_extension("local.json")],
            (Agent::ClaudeCode, Scope::Managed, Some(folder)) => {
                let parts = fs::read_dir(folder).into_iter().flatten().flatten().map(|part| part.path());
                let mut parts = Vec::from_iter(parts.filter(|part| part.extension() == file.extension()));
                parts.sort();
                [vec![folder.with_extension("json")], parts].concat()
            }
            _ => vec![file],
        };
        // In the home folder, the project's file is the user's.
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        for path in paths {
            if files.iter().all(|(_, known)| real(known) != real(&path)) {
                files.push((scope, path));
            }
        }
    }
    files
}

/// The file's text, if there is one, and what it says.
pub(super) fn read(path: &Path) -> Result<(Option<String>, Settings), Error> {
    let Some(text) = text_of(path)? else { return Ok((None, Settings::new())) };
    let json = text.trim_start_matches('\u{feff}');
    match serde_json::from_str(if json.trim().is_empty() { "{}" } else { json }) {
        Ok(Json::Object(settings)) => Ok((Some(text), settings)),
        Ok(_) => Err(refusal(path, "it is not a JSON object")),
        Err(error) => Err(refusal(path, &format!("it is not plain JSON ({error})"))),
    }
}

/// One of Codex's files. It is empty if there is none.
pub(super) fn read_toml(path: &Path) -> Result<DocumentMut, Error> {
    let parsed = text_of(path)?.unwrap_or_default().parse();
    parsed.map_err(|error: toml_edit::TomlError| {
        refusal(path, &format!("it is not TOML ({})", error.message()))
    })
}

fn text_of(path: &Path) -> Result<Option<String>, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(cannot("read", path)),
    }
}

pub(super) fn refusal(path: &Path, problem: &str) -> Error {
    Error::Settings(path.to_owned(), problem.to_owned())
}
