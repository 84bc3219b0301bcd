//! `tidegate hook install` and `uninstall`
//!
//! The file as it was is kept in the state folder. If nothing else in it has changed by the time of the
//! uninstall, those very bytes are put back.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use tidegate::Store;

use super::settings::{self, Settings};
use super::{Agent, Gating};
use crate::cli::Failure;

const VERSION: u32 = 1;

#[derive(clap::Args)]
pub(super) struct Place {
    /// The agent whose settings are changed
    #[arg(value_enum)]
    agent: Agent,
    /// Whose settings
    #[arg(long, value_enum, default_value_t)]
    scope: Scope,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Scope {
    /// Yours, for every project
    #[default]
    User,
    /// Those of the project in this folder
    Project,
}

/// What there was before the hooks were installed.
#[derive(Serialize, Deserialize)]
struct Receipt {
    version: u32,
    text: Option<String>,
    had_folder: bool,
    /// What the file says without them, as that would be worked out at the uninstall.
    rest: Settings,
}

pub(super) fn install(place: &Place, gating: &Gating, out: &mut impl Write) -> Result<(), Failure> {
    // A policy that does not compile would deny everything.
    gating.load()?;
    let (path, agent) = (place.file()?, place.agent);
    let (text, before) = read(&path)?;
    let mut after = before.clone();
    settings::add(&mut after, agent, &command(agent, gating)?, gating.time(), !gating.observe)
        .ok_or_else(|| refusal(&path, "its `hooks` is not a map from events to lists"))?;
    if after == before {
        return Ok(writeln!(out, "The hooks are already in {}.", path.display())?);
    }
    let folder = path.parent().unwrap_or(&path);
    if settings::without(&before, agent) == before {
        let rest = settings::without(&after, agent);
        let receipt = Receipt { version: VERSION, text: text.clone(), had_folder: folder.exists(), rest };
        let kept = receipt_of(&path)?;
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(kept.parent().unwrap_or(&kept));
        made.and_then(|()| replace(&kept, &json!(receipt).to_string())).map_err(cannot("write", &kept))?;
    }
    let written =
        fs::create_dir_all(folder).and_then(|()| replace(&path, &lay_out(&after, text.as_deref())?));
    written.map_err(cannot("write", &path))?;
    writeln!(out, "Added the hooks to {}. They apply from the agent's next session.", path.display())?;
    if gating.observe {
        writeln!(out, "They only observe. `tidegate hook report` lists what they would have stopped.")?;
    }
    if after.get("disableAllHooks").is_some_and(|is_off| *is_off == true) {
        writeln!(out, "That file sets `disableAllHooks`, so they will not run until you remove it.")?;
    }
    match agent {
        Agent::ClaudeCode => {}
        Agent::Codex => writeln!(
            out,
            "Start `codex` once and trust them. Until then, `codex exec` skips them without a word."
        )?,
        Agent::Gemini => writeln!(out, "The agent may ask you to trust them first.")?,
    }
    Ok(())
}

pub(super) fn uninstall(place: &Place, out: &mut impl Write) -> Result<(), Failure> {
    let path = place.file()?;
    let (text, before) = read(&path)?;
    let after = settings::without(&before, place.agent);
    if after == before {
        return Ok(writeln!(out, "The hooks are not in {}.", path.display())?);
    }
    let kept = receipt_of(&path)?;
    let receipt = fs::read(&kept).ok().and_then(|bytes| serde_json::from_slice::<Receipt>(&bytes).ok());
    let undone = match receipt.filter(|receipt| receipt.version == VERSION && receipt.rest == after) {
        Some(Receipt { text: Some(text), .. }) => replace(&path, &text),
        Some(Receipt { had_folder, .. }) => fs::remove_file(&path).map(|()| {
            // It stays if the agent has put anything else in it.
            _ = path.parent().filter(|_| !had_folder).map(fs::remove_dir);
        }),
        None => lay_out(&after, text.as_deref()).and_then(|text| replace(&path, &text)),
    };
    undone.map_err(cannot("write", &path))?;
    _ = fs::remove_file(kept);
    Ok(writeln!(out, "Took the hooks out of {}.", path.display())?)
}

impl Place {
    /// If the settings are a link, the file that it leads to.
    fn file(&self) -> Result<PathBuf, Failure> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let (folder, file, moved) = match self.agent {
            Agent::ClaudeCode => (".claude", "settings.json", variable("CLAUDE_CONFIG_DIR")),
            Agent::Codex => (".codex", "hooks.json", variable("CODEX_HOME")),
            Agent::Gemini => {
                (".gemini", "settings.json", variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")))
            }
        };
        let folder = match self.scope {
            Scope::User => moved.or_else(|| Some(variable("HOME")?.join(folder))),
            Scope::Project => Some(folder.into()),
        };
        let folder = folder
            .ok_or_else(|| Failure::Input("HOME is not set, so there are no user's settings".to_owned()))?;
        let path = path::absolute(folder.join(file)).map_err(cannot("find", &folder))?;
        if path.is_symlink() { path.canonicalize().map_err(cannot("follow", &path)) } else { Ok(path) }
    }
}

/// The host runs it with a shell, in any folder and perhaps with another environment.
fn command(agent: Agent, gating: &Gating) -> Result<String, Failure> {
    let word = |path: &Path| {
        let path = path::absolute(path).map_err(cannot("find", path))?;
        let text = path
            .to_str()
            .ok_or_else(|| Failure::Input(format!("{path:?} is not UTF-8, as settings must be")))?;
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        Ok::<_, Failure>(if is_plain {
            text.to_owned()
        } else {
            format!("'{}'", text.replace('\'', r"'\''"))
        })
    };
    let program = env::current_exe().map_err(cannot("find", Path::new("this program")))?;
    let mut command = format!("{} hook {}", word(&program)?, tidegate::trace::Agent::from(agent));
    if let Some(home) = env::var_os("TIDEGATE_HOME").filter(|home| !home.is_empty()) {
        command = format!("TIDEGATE_HOME={} {command}", word(Path::new(&home))?);
    }
    if let Some(policy) = &gating.policy {
        command += &format!(" --policy {}", word(policy)?);
    }
    command.extend(gating.timeout.map(|time| format!(" --timeout {}s", time.as_secs_f64())));
    command.extend(gating.linger.map(|time| format!(" --linger {}s", time.as_secs_f64())));
    command.extend(gating.idle.map(|time| format!(" --idle {}s", time.as_secs_f64())));
    command.extend(gating.observe.then_some(" --observe"));
    Ok(command)
}

/// The file's text, if there is one, and what it says.
fn read(path: &Path) -> Result<(Option<String>, Settings), Failure> {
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

/// A reader finds the old text or the new, and the file keeps its mode and owner.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    if let Ok(old) = path.metadata() {
        _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

fn receipt_of(settings: &Path) -> Result<PathBuf, Failure> {
    let name = data_encoding::HEXLOWER.encode(&Sha256::digest(settings.as_os_str().as_encoded_bytes()));
    Ok(Store::default_home()?.join("installs").join(name))
}

fn refusal(path: &Path, problem: &str) -> Failure {
    Failure::Input(format!("{} was left as it is, because {problem}", path.display()))
}

fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure + use<> {
    let start = format!("cannot {action} {}", path.display());
    move |error| Failure::Input(format!("{start}: {error}"))
}
