//! Adds the hooks to an agent's settings file, and takes them out.
//!
//! The file as it was is kept in the state folder. If nothing else in it has changed by the time of the
//! uninstall, those very bytes are put back.

use std::env;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::{Value as Json, json};

use super::settings::{self, Settings};
use super::{Error, Options};
use crate::digest::digest;
use crate::disk::replace;
use crate::runtime::{RuntimeError, Store};
use crate::trace::Agent;

const VERSION: u32 = 1;

/// Whose settings are changed.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// The user's, for every project.
    User,
    /// Those of the project in the current folder.
    Project,
}

/// What there was before the hooks were installed.
#[derive(Serialize, Deserialize)]
struct Backup {
    version: u32,
    text: Option<String>,
    had_folder: bool,
    /// What the file says without them, as that would be worked out at the uninstall.
    rest: Settings,
}

/// Adds hooks with these options to the agent's settings, and gives what to tell the user.
///
/// # Errors
/// If the policy does not compile, since it would deny everything, or the settings cannot be read or written.
pub fn install(options: &Options, scope: Scope) -> Result<String, Error> {
    options.load()?;
    let (path, agent) = (settings_file(options.agent, scope)?, options.agent);
    let (text, before) = read(&path)?;
    let mut after = before.clone();
    settings::add(&mut after, options, &command(options)?)
        .ok_or_else(|| refusal(&path, "its `hooks` is not a map from events to lists"))?;
    if after == before {
        return Ok(format!("The hooks are already in {}.", path.display()));
    }
    let folder = path.parent().unwrap_or(&path);
    if settings::without(&before, agent) == before {
        let rest = settings::without(&after, agent);
        let backup = Backup { version: VERSION, text: text.clone(), had_folder: folder.exists(), rest };
        let kept = backup_path(&path)?;
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(kept.parent().unwrap_or(&kept));
        made.and_then(|()| replace(&kept, &json!(backup).to_string())).map_err(cannot("write", &kept))?;
    }
    let written =
        fs::create_dir_all(folder).and_then(|()| replace(&path, &lay_out(&after, text.as_deref())?));
    written.map_err(cannot("write", &path))?;
    let mut told =
        format!("Added the hooks to {}. They apply from the agent's next session.", path.display());
    if options.observes {
        told += "\nThey only observe. `tidegate report` lists what they would have stopped.";
    }
    if after.get("disableAllHooks").is_some_and(|is_off| *is_off == true) {
        told += "\nThat file sets `disableAllHooks`, so they will not run until you remove it.";
    }
    told += match agent {
        Agent::ClaudeCode => "",
        Agent::Codex => {
            "\nStart `codex` once and trust them. Until then, `codex exec` skips them without a word."
        }
        Agent::Gemini => "\nThe agent may ask you to trust them first.",
    };
    Ok(told)
}

/// Takes the hooks out of the agent's settings, and gives what to tell the user.
///
/// # Errors
/// If the settings cannot be read or written.
pub fn uninstall(agent: Agent, scope: Scope) -> Result<String, Error> {
    let path = settings_file(agent, scope)?;
    let (text, before) = read(&path)?;
    let after = settings::without(&before, agent);
    if after == before {
        return Ok(format!("The hooks are not in {}.", path.display()));
    }
    let kept = backup_path(&path)?;
    let backup = fs::read(&kept).ok().and_then(|bytes| serde_json::from_slice::<Backup>(&bytes).ok());
    let undone = match backup.filter(|backup| backup.version == VERSION && backup.rest == after) {
        Some(Backup { text: Some(text), .. }) => replace(&path, &text),
        Some(Backup { had_folder, .. }) => fs::remove_file(&path).map(|()| {
            // It stays if the agent has put anything else in it.
            _ = path.parent().filter(|_| !had_folder).map(fs::remove_dir);
        }),
        None => lay_out(&after, text.as_deref()).and_then(|text| replace(&path, &text)),
    };
    undone.map_err(cannot("write", &path))?;
    _ = fs::remove_file(kept);
    Ok(format!("Took the hooks out of {}.", path.display()))
}

/// If the settings are a link, the file that it leads to.
fn settings_file(agent: Agent, scope: Scope) -> Result<PathBuf, Error> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let (folder, file, moved) = match agent {
        Agent::ClaudeCode => (".claude", "settings.json", variable("CLAUDE_CONFIG_DIR")),
        Agent::Codex => (".codex", "hooks.json", variable("CODEX_HOME")),
        Agent::Gemini => {
            (".gemini", "settings.json", variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")))
        }
    };
    let folder = match scope {
        Scope::User => moved.or_else(|| Some(variable("HOME")?.join(folder))),
        Scope::Project => Some(folder.into()),
    };
    let folder = folder.ok_or(Error::NoHome)?;
    let path = path::absolute(folder.join(file)).map_err(cannot("find", &folder))?;
    if path.is_symlink() { path.canonicalize().map_err(cannot("follow", &path)) } else { Ok(path) }
}

/// The hook's command line. The host runs it with a shell, in any folder and perhaps with another environment.
fn command(options: &Options) -> Result<String, Error> {
    let word = |path: &Path| {
        let path = path::absolute(path).map_err(cannot("find", path))?;
        let text = path.to_str().ok_or_else(|| Error::NotUtf8(path.clone()))?;
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        Ok::<_, Error>(if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) })
    };
    let program = env::current_exe().map_err(cannot("find", Path::new("this program")))?;
    let mut command = format!("{} hook {}", word(&program)?, options.agent);
    if let Some(home) = env::var_os("TIDEGATE_HOME").filter(|home| !home.is_empty()) {
        command = format!("TIDEGATE_HOME={} {command}", word(Path::new(&home))?);
    }
    if let Some(policy) = &options.policy {
        command += &format!(" --policy {}", word(policy)?);
    }
    command.extend(options.timeout.map(|time| format!(" --timeout {}s", time.as_secs_f64())));
    command.extend(options.linger.map(|time| format!(" --linger {}s", time.as_secs_f64())));
    command.extend(options.idle.map(|time| format!(" --idle {}s", time.as_secs_f64())));
    command.extend(options.observes.then_some(" --observe"));
    Ok(command)
}

/// The file's text, if there is one, and what it says.
fn read(path: &Path) -> Result<(Option<String>, Settings), Error> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok((None, Settings::new())),
        read => read.map_err(cannot("read", path))?,
    };
    let json = text.trim_start_matches('\u{feff}');
    match serde_json::from_str(if json.trim().is_empty() { "{}" } else { json }) {
        Ok(Json::Object(settings)) => Ok((Some(text), settings)),
        Ok(_) => Err(refusal(path, "it is not a JSON object")),
        Err(error) => Err(refusal(path, &format!("it is not plain JSON ({error})"))),
    }
}

/// With the indentation and the line ends that the file had.
fn lay_out(settings: &Settings, like: Option<&str>) -> io::Result<String> {
    let like = like.unwrap_or_default();
    let mut indents =
        like.lines().map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
    let indent = indents.find(|indent| !indent.is_empty()).unwrap_or("  ");
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    settings.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
    let text = format!("{}\n", String::from_utf8_lossy(&bytes));
    Ok(if like.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}

fn backup_path(settings: &Path) -> Result<PathBuf, Error> {
    Ok(Store::default_home()?.join("installs").join(digest(settings.as_os_str().as_encoded_bytes())))
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::Settings(path.to_owned(), problem.to_owned())
}

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| RuntimeError::Io { action, path: path.to_owned(), cause }.into()
}
