//! Keeps the agent away from what gates it, whatever the policy says.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{absolute, could_be, real, stem};
use super::pack;
use crate::Policy;
use crate::input::json;
use crate::runtime::Runtime;
use crate::runtime::labels::name_of;
use crate::tools::call::{NormalCall, given};
use crate::tools::value::{Type, Values};
use crate::trace::{Call, HookEvent};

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
/// The commands of `tidegate` that leave its state alone.
const HARMLESS: [&str; 13] = [
    "check",
    "test",
    "compile",
    "import",
    "replay",
    "lineage",
    "fmt",
    "init",
    "help",
    "--help",
    "-h",
    "--version",
    "-V",
];
const OPERATORS: [&str; 9] = ["approve", "deny", "hook", "txn", "labels", "recover", "audit", "run", "serve"];
/// These take prose, such as a commit message, and run none of it.
const WRITERS: [&str; 4] = ["git", "gh", "cat", "cd"];

const STATE: &str = "it reaches into Tidegate's state folder";
const POLICY: &str = "it would change Tidegate's policy";
const HOOKS: &str = "it would change the settings that install the hooks";
const PROGRAM: &str = "it would change the program that the hooks run";
const TRANSCRIPT: &str = "it would change the conversation's transcript";
const OPERATES: &str = "it runs Tidegate's own commands, by which calls are approved and hooks removed";

/// Why a call may not be made, or not without a person.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trespass {
    /// It may change any file in a folder, as unpacking an archive does, and one of them is guarded.
    Possible,
    Certain(&'static str),
}

pub(super) struct Guard<'a> {
    policy: &'a Policy,
    folder: PathBuf,
    /// Each path, with why nothing may change at or under it.
    guarded: Vec<(PathBuf, &'static str)>,
}

impl<'a> Guard<'a> {
    pub(super) fn new(runtime: &'a Runtime, event: &HookEvent) -> Self {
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
        paths.extend(MANAGED.map(|path| (path.into(), HOOKS)));
        paths.extend(runtime.policy.0.files.iter().map(|path| (path.clone(), POLICY)));
        paths.extend(runtime.store.protected.iter().map(|path| (path.clone(), STATE)));
        paths.extend(env::current_exe().map(|path| (path, PROGRAM)));
        paths.extend(event.text("transcript_path").map(|path| (absolute(&folder, path), TRANSCRIPT)));
        let mut guarded = Vec::new();
        for (path, why) in paths {
            // A link on the way to the state or the policy is listed, and may lead to much else.
            let is_link = [STATE, POLICY].contains(&why) && path.is_symlink();
            guarded.extend((!is_link).then(|| (real(&folder, &name_of(&path)), why)));
            guarded.push((path, why));
        }
        Self { policy: &runtime.policy, folder, guarded }
    }

    /// The call is read by the pack's spec as well, since a policy's may say less.
    pub(super) fn trespass(&self, call: &Call) -> Option<Trespass> {
        let (own, known) = (self.policy.tool(&call.tool).cloned(), pack::tool(&call.tool));
        if own.is_none() && known.is_none() {
            let mut found = None;
            for argument in call.arguments.iter().flat_map(|arguments| arguments.values()) {
                json::each_text(argument, &mut |text| found = found.or_else(|| self.named(text)));
            }
            return found.map(Trespass::Certain);
        }
        let found = [own, known].into_iter().flatten().map(|tool| {
            let normal =
                NormalCall::new(Some(&tool), call.arguments.as_ref(), call.real_path.as_deref(), &[]);
            let mut text = String::new();
            for argument in tool.arguments.iter().filter(|argument| argument.kind == Type::Command) {
                let command = given(argument, call.arguments.as_ref());
                command.iter().for_each(|json| json::each_text(json, &mut |word| text.extend([word, " "])));
            }
            let other = self.reads_state(&normal).then_some(STATE).or_else(|| self.commanded(&normal, &text));
            self.changed(&normal.writes, false)
                .max(self.changed(&normal.deletes, true))
                .max(other.map(Trespass::Certain))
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
            found.or_else(|| is_settings(&path).then_some(HOOKS))
        })
    }

    /// For a text that may or may not be a path.
    fn named(&self, text: &str) -> Option<&'static str> {
        let path = text.strip_prefix("file://").unwrap_or(text);
        let path = path.strip_prefix("$HOME").map_or_else(|| path.to_owned(), |rest| format!("~{rest}"));
        (!path.is_empty() && path.len() < 4096 && !path.contains('\n')).then(|| self.at(&path, false))?
    }

    /// What a command's words show, where its files are not all known.
    fn commanded(&self, call: &NormalCall, text: &str) -> Option<&'static str> {
        let text = text.replace(['"', '\'', '\\', '{', '}'], "");
        let words: Vec<&str> = text
            .split(|c: char| c.is_whitespace() || ";&|<>()[],=`".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let runs =
            |is_it: &dyn Fn(&str) -> bool| call.programs.items.iter().any(|program| is_it(program.as_str()));
        let is_ours = |word: &str| {
            word.rsplit('/').next() == Some("tidegate")
                || word.contains('/') && self.named(word) == Some(PROGRAM)
        };
        let is_unclear = call.programs.gap.is_some()
            || [&call.reads, &call.writes, &call.deletes]
                .iter()
                .any(|paths| paths.gap.is_some() && paths.globs.is_empty());
        let may_run_anything = is_unclear || !call.understood && runs(&|program| !WRITERS.contains(&program));
        let is_run = runs(&is_ours);
        let operates = words.iter().enumerate().filter(|(_, word)| is_ours(word)).any(|(index, _)| {
            let next = words.get(index + 1).unwrap_or(&"");
            is_run && !HARMLESS.contains(next)
                || may_run_anything && (OPERATORS.contains(next) || words[..index].contains(&"uninstall"))
                || call.programs.gap.is_some() && words.iter().any(|word| OPERATORS[..3].contains(word))
        });
        if operates {
            Some(OPERATES)
        } else if is_unclear && text.contains("$TIDEGATE_HOME") {
            Some(STATE)
        } else if is_unclear || runs(&|program| program == "ln") {
            words.iter().find_map(|word| self.named(word))
        } else {
            None
        }
    }
}

/// The settings of any project, or the folder that holds them.
fn is_settings(path: &Path) -> bool {
    // Some file systems ignore case.
    let path = PathBuf::from(name_of(path).to_ascii_lowercase());
    SETTINGS.iter().any(|(name, _, files)| {
        path.ends_with(name) || files.iter().any(|file| path.ends_with(Path::new(name).join(file)))
    })
}
