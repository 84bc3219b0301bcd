//! Finds the hooks that are installed, and whether their agents would run them.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use toml_edit::{DocumentMut, Item};

use super::managed::REQUIREMENTS;
use super::places::{Scope, all_files, read, read_toml};
use super::settings::{self, Settings};
use super::{Error, Service};
use crate::escape;
use crate::trace::Agent;

/// Tidegate's entries in one settings file.
#[derive(Debug)]
pub struct Installed {
    /// The agent that runs them.
    pub agent: Agent,
    /// Whose settings they are in.
    pub scope: Scope,
    pub(super) file: PathBuf,
    /// The program as it is written, which may have to be looked for in `PATH`.
    pub(super) program: PathBuf,
    /// The state folder that the command sets.
    pub(super) home: Option<PathBuf>,
    /// What follows the agent's name.
    options: Vec<String>,
    /// The events that should have an entry, and have none.
    pub(super) missing: Vec<&'static str>,
    /// Why the agent does not run them, if it does not.
    pub(super) off: Option<String>,
}

impl Installed {
    /// All that an agent would find if it started in the current folder, and the errors of files that name Tidegate
    /// and cannot be read. Managed settings are looked for under `root`.
    pub fn all(root: &Path) -> (Vec<Self>, Vec<Error>) {
        let (mut found, mut errors) = (Vec::new(), Vec::new());
        for agent in [Agent::ClaudeCode, Agent::Codex, Agent::Gemini] {
            let mut files = Vec::new();
            for (scope, path) in all_files(agent, root) {
                let may_matter =
                    || std::fs::read_to_string(&path).map_or(true, |text| text.contains("tidegate"));
                match read(&path) {
                    Ok((_, settings)) => files.push((scope, path, settings)),
                    Err(error) => errors.extend(may_matter().then_some(error)),
                }
            }
            for (scope, file, settings) in &files {
                let (commands, missing) = settings::commands(settings, agent);
                for command in commands {
                    let words = split(command);
                    let hook = words.iter().position(|word| word == "hook").unwrap_or_default();
                    let home = words[..hook].iter().find_map(|word| word.strip_prefix("TIDEGATE_HOME="));
                    found.push(Self {
                        agent,
                        scope: *scope,
                        file: file.clone(),
                        program: words[..hook].last().map(PathBuf::from).unwrap_or_default(),
                        home: home.map(PathBuf::from),
                        options: words
                            .iter()
                            .skip(hook + 2)
                            .take_while(|word| *word != "||")
                            .cloned()
                            .collect(),
                        missing: missing.clone(),
                        off: match agent {
                            Agent::ClaudeCode => off_in_claude_code(&files, *scope),
                            Agent::Codex => off_in_codex(&files, *scope, file),
                            Agent::Gemini => off_in_gemini(&files, command),
                        },
                    });
                }
            }
        }
        (found, errors)
    }

    /// Whether they let everything through.
    pub fn observes(&self) -> bool {
        self.options.iter().any(|word| word == "--observe")
    }

    /// The value of `--policy`.
    pub fn policy(&self) -> Option<&Path> {
        self.option("--policy").map(Path::new)
    }

    /// The value of `--service`.
    pub fn service(&self) -> Option<Service> {
        self.option("--service")?.parse().ok()
    }

    /// The command that installs them as they are or, if one is given, with another policy.
    pub fn command(&self, policy: Option<&Path>) -> String {
        let mut words = vec![format!("tidegate hook install {}", self.agent)];
        words.extend((self.scope != Scope::User).then(|| format!("--scope {}", self.scope)));
        let mut add = |name: &str, value: Option<&str>| {
            words.extend(value.map(|value| format!("{name} {}", settings::quoted(value))));
        };
        add("--policy", policy.or(self.policy()).and_then(Path::to_str));
        add("--service", self.option("--service").filter(|_| policy.is_none()));
        ["--timeout", "--linger", "--idle"].into_iter().for_each(|name| add(name, self.option(name)));
        words.extend(self.observes().then(|| "--observe".to_owned()));
        escape::shown(&words.join(" "))
    }

    fn option(&self, name: &str) -> Option<&str> {
        let mut words = self.options.iter().enumerate();
        words.find_map(|(index, word)| match word.strip_prefix(name)? {
            "" => self.options.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }
}

type Files = [(Scope, PathBuf, Settings)];

/// The file that has the last word on the setting at this path of keys, if it gives it this value.
fn sets<'a>(
    files: impl DoubleEndedIterator<Item = &'a (Scope, PathBuf, Settings)>,
    keys: &[&str],
    value: bool,
) -> Option<String> {
    let given =
        |settings: &Settings| keys[1..].iter().fold(settings.get(keys[0])?, |at, key| &at[key]).as_bool();
    let (file, given) = files.rev().find_map(|(_, file, settings)| Some((file, given(settings)?)))?;
    (given == value).then(|| format!("{} sets `{}` to {value}", escape::path(file), keys.join(".")))
}

fn off_in_claude_code(files: &Files, scope: Scope) -> Option<String> {
    let managed = || files.iter().filter(|(scope, ..)| *scope == Scope::Managed);
    match scope {
        Scope::Managed => sets(managed(), &["disableAllHooks"], true),
        _ => sets(files.iter(), &["disableAllHooks"], true)
            .or_else(|| sets(managed(), &["allowManagedHooksOnly"], true)),
    }
}

fn off_in_gemini(files: &Files, command: &str) -> Option<String> {
    let lists_it = |settings: &Settings| {
        let disabled = settings.get("hooksConfig").and_then(|own| own["disabled"].as_array());
        disabled.is_some_and(|names| names.contains(&Json::from(command)))
    };
    let listing = files.iter().find(|(.., settings)| lists_it(settings));
    sets(files.iter(), &["hooksConfig", "enabled"], false).or_else(|| {
        listing.map(|(_, file, _)| format!("{} lists them in `hooksConfig.disabled`", escape::path(file)))
    })
}

fn off_in_codex(files: &Files, scope: Scope, file: &Path) -> Option<String> {
    let beside = |scope: Scope, name: &str| {
        let path = files.iter().find(|(own, ..)| *own == scope)?.1.with_file_name(name);
        Some((read_toml(&path).ok()?, escape::path(&path)))
    };
    let (required, user) = (beside(Scope::Managed, REQUIREMENTS), beside(Scope::User, "config.toml"));
    let (project, system) = (beside(Scope::Project, "config.toml"), beside(Scope::Managed, "config.toml"));
    let switch = |document: &DocumentMut| {
        ["hooks", "codex_hooks"].iter().find_map(|name| document.get("features")?.get(name)?.as_bool())
    };
    let mut layers = [&required, &project, &user, &system].into_iter().flatten();
    if let Some((false, path)) = layers.find_map(|(document, path)| Some((switch(document)?, path))) {
        return Some(format!("{path} sets `features.hooks` to false"));
    } else if scope == Scope::Managed {
        return None;
    } else if let Some((document, path)) = &required
        && document.get("allow_managed_hooks_only").and_then(Item::as_bool) == Some(true)
    {
        return Some(format!("{path} sets `allow_managed_hooks_only`"));
    }
    // Each hook's key is its file, its event and its place there.
    let states = user.as_ref().and_then(|(document, _)| document.get("hooks")?.get("state")?.as_table_like());
    let names = [Some(file.to_owned()), file.canonicalize().ok()];
    let is_own = |key: &str| {
        key.split_once(":pre_tool_use:").is_some_and(|(name, _)| names.contains(&Some(name.into())))
    };
    let mut own = states.iter().flat_map(|states| states.iter()).filter(|(key, _)| is_own(key));
    let runs = own.any(|(_, state)| {
        state.get("trusted_hash").is_some() && state.get("enabled").and_then(Item::as_bool) != Some(false)
    });
    (!runs).then(|| "they have not been trusted and enabled under `/hooks` in Codex".to_owned())
}

/// The words of a simple shell command, with `~` and `$HOME` at the start of one expanded.
fn split(command: &str) -> Vec<String> {
    let (mut words, mut quote, mut characters) = (vec![String::new()], None, command.chars());
    while let Some(character) = characters.next() {
        match (character, quote) {
            (' ' | '\t', None) => words.push(String::new()),
            ('\'' | '"', None) => quote = Some(character),
            _ if Some(character) == quote => quote = None,
            ('\\', None) => words.last_mut().into_iter().for_each(|word| word.extend(characters.next())),
            _ => words.last_mut().into_iter().for_each(|word| word.push(character)),
        }
    }
    let expanded = |word: String| {
        let rest = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
        rest.and_then(|rest| Some(std::env::home_dir()?.join(rest).to_str()?.to_owned())).unwrap_or(word)
    };
    words.into_iter().filter(|word| !word.is_empty()).map(expanded).collect()
}
