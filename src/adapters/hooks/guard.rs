//! Keeps the agent away from what gates it, whatever the policy says.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::operating::{Program, Words, awaits_typing, is_unclear};
use super::reconfiguring::{diff, edited, keeps_hooks};
use crate::Policy;
use crate::input::json;
use crate::policy::coding;
use crate::runtime::paths::{absolute, could_be, real, stem};
use crate::runtime::{Runtime, name_of};
use crate::tools::Capability;
use crate::tools::call::{NormalCall, given};
use crate::tools::value::{Type, Values};
use crate::trace::{Agent, Call, HookEvent};
use crate::vocabulary;

/// The folder of each agent's settings, the variable that moves it, and the files that can turn hooks off.
const SETTINGS: [(&str, &str, &[&str]); 3] = [
    (".claude", "CLAUDE_CONFIG_DIR", &["settings.json", "settings.local.json"]),
    (".codex", "CODEX_HOME", &["hooks.json", "config.toml"]),
    (".gemini", "", &["settings.json", ".env"]),
];
const MANAGED: [&str; 5] = [
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/GeminiCli",
];
/// In a tool with no spec, an argument may be a command if a word of its name begins or ends with one of these.
const COMMAND_NAMES: [&str; 8] = ["command", "cmd", "script", "code", "input", "arg", "program", "chars"];

const STATE: &str = "it reaches into Tidegate's state folder";
const POLICY: &str = "it would change Tidegate's policy";
const HOOKS: &str = "it would change the settings that install the hooks, in a way that cannot be shown beforehand as an \
    exact edit by a file tool can";
const HOOKS_OFF: &str = "it would change the settings so that the hooks may no longer run";
const MANAGED_HOOKS: &str = "it would change the settings that an administrator manages";
const PROGRAM: &str = "it would change the program that the hooks run";
const TRANSCRIPT: &str = "it would change the conversation's transcript";
const OPERATES: &str = "it runs Tidegate's own commands, by which calls are approved and hooks removed";

/// Why a call may not be made, or not without a person.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trespass {
    /// It changes an agent's settings as this diff shows, and leaves the hooks on.
    Settings(String),
    /// It may change any file in a folder, as unpacking an archive does, and one of them is guarded.
    Possible,
    Certain(&'static str),
}

pub(super) struct Guard<'a> {
    policy: &'a Policy,
    agent: Agent,
    /// The names of the commands of `tidegate`.
    commands: &'a [String],
    folder: PathBuf,
    /// Each path, with why nothing may change at or under it.
    guarded: Vec<(PathBuf, &'static str)>,
}

impl<'a> Guard<'a> {
    pub(super) fn new(runtime: &'a Runtime, event: &HookEvent, commands: &'a [String]) -> Self {
        let folder = event.folder();
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let projects = folder.ancestors().map(Path::to_owned);
        let roots: Vec<PathBuf> = projects
            .chain(env::home_dir())
            .chain(
                ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "GEMINI_CLI_HOME"]
                    .into_iter()
                    .filter_map(variable),
            )
            .collect();
        let mut paths: Vec<(PathBuf, &str)> = Vec::new();
        for (name, moved_by, files) in SETTINGS {
            for home in roots.iter().map(|root| root.join(name)).chain(variable(moved_by)) {
                paths.extend(files.iter().map(|file| (home.join(file), HOOKS)));
            }
        }
        paths.extend(MANAGED.map(|path| (path.into(), MANAGED_HOOKS)));
        paths.extend(runtime.policy().0.files.iter().map(|path| (path.clone(), POLICY)));
        paths.extend(runtime.store().protected.iter().map(|path| (path.clone(), STATE)));
        paths.extend(env::current_exe().map(|path| (path, PROGRAM)));
        let prefix = env::current_exe().ok().and_then(|path| Some(path.parent()?.parent()?.to_owned()));
        paths.extend(prefix.map(|prefix| (prefix.join("libexec/tidegate"), PROGRAM)));
        paths.extend(event.text("transcript_path").map(|path| (absolute(&folder, path), TRANSCRIPT)));
        let mut guarded = Vec::new();
        for (path, why) in paths {
            // A link on the way to the state or the policy is listed, and may lead to much else.
            let is_link = [STATE, POLICY].contains(&why) && path.is_symlink();
            guarded.extend((!is_link).then(|| (real(&folder, &name_of(&path)), why)));
            guarded.push((path, why));
        }
        Self { policy: runtime.policy(), agent: event.agent, commands, folder, guarded }
    }

    pub(super) fn trespass(&self, call: &Call) -> Option<Trespass> {
        match self.reached(call)? {
            found @ Trespass::Certain(HOOKS) => Some(self.change_of_settings(call).unwrap_or(found)),
            found => Some(found),
        }
    }

    /// `None` unless the call changes one settings file and nothing else, in a way that is known.
    fn change_of_settings(&self, call: &Call) -> Option<Trespass> {
        let tool = coding::tool(&call.tool).filter(|tool| tool.capability == Capability::FileWrite)?;
        let normal = NormalCall::new(Some(&tool), call.arguments.as_ref(), None, &[]);
        let ([name], None, true) = (&normal.writes.items[..], normal.writes.gap, normal.deletes.is_empty())
        else {
            return None;
        };
        let file = real(&self.folder, name.as_str());
        let is_plain = file.metadata().map_or(true, |found| found.is_file() && found.nlink() == 1);
        if !is_plain || self.guarded.iter().any(|(path, why)| *why != HOOKS && file.starts_with(path)) {
            return None;
        }
        let before = if file.exists() { fs::read_to_string(&file).ok()? } else { String::new() };
        let after = edited(&before, call.arguments.as_ref()?)?;
        let is_json = !["config.toml", ".env"].iter().any(|name| file.ends_with(name));
        Some(match keeps_hooks(&before, &after, is_json) {
            true => Trespass::Settings(format!("{}\n{}", crate::escape::path(&file), diff(&before, &after))),
            false => Trespass::Certain(HOOKS_OFF),
        })
    }

    /// The call is read by the pack's spec as well, since a policy's may say less.
    fn reached(&self, call: &Call) -> Option<Trespass> {
        let (own, known) = (self.policy.tool(&call.tool).cloned(), coding::tool(&call.tool));
        if own.is_none() && known.is_none() {
            let (mut found, mut text) = (None, String::new());
            for (name, argument) in call.arguments.iter().flatten() {
                json::each_text(argument, &mut |given| found = found.or_else(|| self.named(given)));
                let is_sign = |word: &String| {
                    COMMAND_NAMES.iter().any(|sign| word.starts_with(sign) || word.ends_with(sign))
                };
                if vocabulary::words(name).iter().any(is_sign) {
                    json::each_text(argument, &mut |word| text.extend([word, " "]));
                }
            }
            return found.or_else(|| self.commanded(None, &text)).map(Trespass::Certain);
        }
        let found = [own, known].into_iter().flatten().map(|tool| {
            let normal =
                NormalCall::new(Some(&tool), call.arguments.as_ref(), call.real_path.as_deref(), &[]);
            let mut text = String::new();
            for argument in tool.arguments.iter().filter(|argument| argument.kind == Type::Command) {
                let command = given(argument, call.arguments.as_ref());
                command.iter().for_each(|json| json::each_text(json, &mut |word| text.extend([word, " "])));
            }
            let other =
                self.reads_state(&normal).then_some(STATE).or_else(|| self.commanded(Some(&normal), &text));
            // Codex runs no hook for what the agent types into a command that is running.
            let is_unseen = self.agent == Agent::Codex && awaits_typing(&text);
            self.changed(&normal.writes, false)
                .max(self.changed(&normal.deletes, true))
                .max(other.map(Trespass::Certain))
                .max(is_unseen.then_some(Trespass::Possible))
        });
        found.max().flatten()
    }

    /// A search of a folder above the state is not turned away.
    fn reads_state(&self, call: &NormalCall) -> bool {
        let stems = call.reads.globs.iter().map(stem);
        let mut paths = call.reads.items.iter().map(|path| path.as_str().to_owned()).chain(stems);
        paths.any(|path| self.at(&path, false) == Some(STATE))
    }

    fn changed(&self, paths: &Values, takes_folders: bool) -> Option<Trespass> {
        let named = paths.items.iter().find_map(|path| self.at(path.as_str(), takes_folders));
        let matched = paths.globs.iter().filter_map(|glob| {
            let (text, stem) = (glob.to_string(), real(&self.folder, &stem(glob)));
            let is_taken = |guarded: &Path| {
                let reach = if takes_folders && guarded.exists() { usize::MAX } else { 1 };
                stem.starts_with(guarded)
                    || guarded.ancestors().take(reach).any(|path| could_be(&self.folder, glob, path))
            };
            let is_written_out = SETTINGS.iter().any(|(name, ..)| text.contains(name));
            let (_, why) =
                self.guarded.iter().find(|(path, _)| (is_written_out || path.exists()) && is_taken(path))?;
            let is_sweep =
                text.ends_with("**/*") && stem == real(&self.folder, ".") && self.at(".", false).is_none();
            Some(if is_sweep { Trespass::Possible } else { Trespass::Certain(why) })
        });
        let fills = paths.items.iter().any(|path| self.holds_guarded_file(path.as_str()));
        named.map(Trespass::Certain).or_else(|| matched.max()).or(fills.then_some(Trespass::Possible))
    }

    /// The working folder is left out, since every formatter is given that.
    fn holds_guarded_file(&self, folder: &str) -> bool {
        let folder = real(&self.folder, folder);
        let is_inside = |path: &Path| path.parent() == Some(&folder) && path.is_file();
        folder != real(&self.folder, ".") && self.guarded.iter().any(|(path, _)| is_inside(path))
    }

    fn at(&self, path: &str, takes_folders: bool) -> Option<&'static str> {
        let written = absolute(&self.folder, path);
        // A link can be replaced, as well as followed.
        let itself = written.parent().zip(written.file_name());
        let itself = itself.map(|(folder, name)| real(&self.folder, &name_of(folder)).join(name));
        let followed = real(&self.folder, path);
        let identity = |path: &Path| {
            path.metadata().ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()))
        };
        let own = identity(&followed);
        [Some(followed), itself].into_iter().flatten().find_map(|path| {
            let is_hit = |guarded: &Path| {
                path.starts_with(guarded)
                    || takes_folders && guarded.starts_with(&path) && guarded.exists()
                    || own.is_some() && own == identity(guarded)
            };
            let found = self.guarded.iter().find(|(guarded, _)| is_hit(guarded)).map(|(_, why)| *why);
            // Removing another project's settings cannot switch off hooks that they do not install.
            let is_harmless = || {
                takes_folders
                    && !self.guarded.iter().any(|(own, _)| own.starts_with(&path))
                    && !installs_hooks(&path)
            };
            found.or_else(|| (is_settings(&path) && !is_harmless()).then_some(HOOKS))
        })
    }

    /// For a text that may or may not be a path.
    fn named(&self, text: &str) -> Option<&'static str> {
        let path = text.strip_prefix("file://").unwrap_or(text);
        let path = path.strip_prefix("$HOME").map_or_else(|| path.to_owned(), |rest| format!("~{rest}"));
        (!path.is_empty() && path.len() < 4096 && !path.contains('\n')).then(|| self.at(&path, false))?
    }

    /// What a command's words show, where its files are not all known. A tool with no spec gives no `call`.
    fn commanded(&self, call: Option<&NormalCall>, text: &str) -> Option<&'static str> {
        let (words, is_unclear) = (Words::of(text), call.is_none_or(is_unclear));
        let is_at = |path: &str| self.named(path) == Some(PROGRAM);
        let links =
            call.is_some_and(|call| call.programs.items.iter().any(|program| program.as_str() == "ln"));
        if (Program { commands: self.commands, folder: &self.folder, is_at: &is_at })
            .is_operated(&words, call)
        {
            Some(OPERATES)
        } else if is_unclear && words.iter().any(|word| word.contains("$TIDEGATE_HOME")) {
            Some(STATE)
        } else if is_unclear || links {
            words.iter().find_map(|word| self.named(word))
        } else {
            None
        }
    }
}

/// Whether the settings file, or one in the folder, names Tidegate.
fn installs_hooks(path: &Path) -> bool {
    let inside = SETTINGS.iter().flat_map(|(_, _, files)| files.iter().map(|file| path.join(file)));
    let mut files = inside.chain([path.to_owned()]).filter(|file| file.is_file());
    files.any(|file| fs::read_to_string(file).map_or(true, |text| text.contains("tidegate")))
}

/// The settings of any project, or the folder that holds them.
fn is_settings(path: &Path) -> bool {
    // Some file systems ignore case.
    let path = PathBuf::from(name_of(path).to_ascii_lowercase());
    SETTINGS.iter().any(|(name, _, files)| {
        path.ends_with(name) || files.iter().any(|file| path.ends_with(Path::new(name).join(file)))
    })
}
