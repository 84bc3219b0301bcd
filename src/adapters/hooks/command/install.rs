//! Adds the hooks to an agent's settings file, and takes them out.
//!
//! A user's or a project's file as it was is kept in the state folder. If nothing else in it has changed by the time of the
//! uninstall, those very bytes are put back.

use std::env;
use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::ser::PrettyFormatter;

use super::managed::{first_private, require_codex_hooks, write_for_all, z3_library};
use super::places::{Scope, read, refusal, settings_file};
use super::settings::{self, Settings};
use super::{Error, Options, cannot};
use crate::digest::digest;
use crate::disk::replace;
use crate::runtime::Store;
use crate::trace::Agent;

const VERSION: u32 = 1;

/// What there was before the hooks were installed.
#[derive(Serialize, Deserialize)]
struct Backup {
    version: u32,
    text: Option<String>,
    had_folder: bool,
    /// What the file says without them, as that would be worked out at the uninstall.
    rest: Settings,
}

/// Adds hooks with these options to the agent's settings, and gives what to tell the user. Managed settings are
/// written under `root`.
///
/// # Errors
/// If there is no policy that compiles, since the hooks would deny everything, or the settings cannot be read or written.
pub fn install(options: &Options, scope: Scope, root: &Path) -> Result<String, Error> {
    let (agent, is_managed) = (options.agent, scope == Scope::Managed);
    // Under managed settings, each user fetches the service's policy.
    let policy = (!is_managed || options.service.is_none()).then(|| options.load()).transpose()?;
    let place = settings_file(agent, scope, root)?;
    let path = followed(&place)?;
    let (text, before) = read(&path)?;
    let mut after = before.clone();
    settings::add(&mut after, options, &command(options, scope)?)
        .ok_or_else(|| refusal(&path, "its `hooks` is not a map from events to lists"))?;
    let files = policy.filter(|_| options.policy.is_some()).map(|policy| policy.0.files.clone());
    let needed = env::current_exe().into_iter().chain(z3_library()).chain(files.unwrap_or_default());
    let private = first_private(needed).filter(|_| is_managed);
    // Without `sudo`, root may well be the machine's only user, as in a container.
    if let Some(private) = private.clone().filter(|_| env::var_os("SUDO_USER").is_some()) {
        return Err(Error::Private(private));
    }
    match agent {
        Agent::Codex if is_managed => require_codex_hooks(&place, true)?,
        Agent::Gemini if is_managed => {
            let switches = after.entry("hooksConfig").or_insert(json!({})).as_object_mut();
            switches.map(|switches| switches.entry("enabled").or_insert(true.into()));
        }
        _ => {}
    }
    if after == before {
        return Ok(format!("The hooks are already in {}.", path.display()));
    }
    let folder = path.parent().unwrap_or(&path);
    // Under `sudo`, the state folder may be a user's, where root must leave nothing.
    if !is_managed && settings::without(&before, agent) == before {
        let rest = settings::without(&after, agent);
        let backup = Backup { version: VERSION, text: text.clone(), had_folder: folder.exists(), rest };
        let kept = backup_path(&path)?;
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(kept.parent().unwrap_or(&kept));
        made.and_then(|()| replace(&kept, &json!(backup).to_string())).map_err(cannot("write", &kept))?;
    }
    let written = lay_out(&after, text.as_deref()).and_then(|text| match is_managed {
        true => write_for_all(&path, &text),
        false => fs::create_dir_all(folder).and_then(|()| replace(&path, &text)),
    });
    written.map_err(cannot("write", &path))?;
    let mut told =
        format!("Added the hooks to {}. They apply from the agent's next session.", path.display());
    if let Some(service) = options.service.as_ref().filter(|_| is_managed) {
        told += &format!(
            "\nEach user must run `tidegate hook connect {service}`. Until then, they have no policy."
        );
    }
    told.extend(private.map(|private| format!("\nwarning: {}.", Error::Private(private))));
    if options.observes {
        told += "\nThey only observe. `tidegate report` lists what they would have stopped.";
    }
    if after.get("disableAllHooks").is_some_and(|is_off| *is_off == true) {
        told += "\nThat file sets `disableAllHooks`, so they will not run until you remove it.";
    }
    told += match agent {
        _ if is_managed => "",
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
pub fn uninstall(agent: Agent, scope: Scope, root: &Path) -> Result<String, Error> {
    let place = settings_file(agent, scope, root)?;
    let path = followed(&place)?;
    let (text, before) = read(&path)?;
    let after = settings::without(&before, agent);
    if after == before {
        return Ok(format!("The hooks are not in {}.", path.display()));
    }
    if (agent, scope) == (Agent::Codex, Scope::Managed) {
        require_codex_hooks(&place, false)?;
    }
    let kept = (scope != Scope::Managed).then(|| backup_path(&path)).transpose()?;
    let backup = kept.as_ref().and_then(|kept| serde_json::from_slice::<Backup>(&fs::read(kept).ok()?).ok());
    let undone = match backup.filter(|backup| backup.version == VERSION && backup.rest == after) {
        Some(Backup { text: Some(text), .. }) => replace(&path, &text),
        Some(Backup { had_folder, .. }) => fs::remove_file(&path).map(|()| {
            // It stays if the agent has put anything else in it.
            _ = path.parent().filter(|_| !had_folder).map(fs::remove_dir);
        }),
        None if scope == Scope::Managed && after.is_empty() && !place.is_symlink() => fs::remove_file(&path),
        None => lay_out(&after, text.as_deref()).and_then(|text| replace(&path, &text)),
    };
    undone.map_err(cannot("write", &path))?;
    _ = kept.map(fs::remove_file);
    Ok(format!("Took the hooks out of {}.", path.display()))
}

/// If the settings are a link, the file that it leads to.
fn followed(path: &Path) -> Result<PathBuf, Error> {
    if path.is_symlink() { path.canonicalize().map_err(cannot("follow", path)) } else { Ok(path.to_owned()) }
}

/// The hook's command line. The host runs it with a shell, in any folder and perhaps with another environment.
fn command(options: &Options, scope: Scope) -> Result<String, Error> {
    let word = |path: &Path| {
        let path = path::absolute(path).map_err(cannot("find", path))?;
        path.to_str().map(settings::quoted).ok_or_else(|| Error::NotUtf8(path.clone()))
    };
    let program = env::current_exe().map_err(cannot("find", Path::new("this program")))?;
    let mut command = format!("{} hook {}", word(&program)?, options.agent);
    // Under managed settings, each user has a state folder of their own.
    if let Some(home) =
        env::var_os("TIDEGATE_HOME").filter(|home| !home.is_empty() && scope != Scope::Managed)
    {
        command = format!("TIDEGATE_HOME={} {command}", word(Path::new(&home))?);
    }
    if let Some(policy) = &options.policy {
        command += &format!(" --policy {}", word(policy)?);
    }
    command.extend(
        options.service.as_ref().map(|url| format!(" --service {}", settings::quoted(&url.to_string()))),
    );
    command.extend(options.timeout.map(|time| format!(" --timeout {}s", time.as_secs_f64())));
    command.extend(options.linger.map(|time| format!(" --linger {}s", time.as_secs_f64())));
    command.extend(options.idle.map(|time| format!(" --idle {}s", time.as_secs_f64())));
    command.extend(options.observes.then_some(" --observe"));
    Ok(command)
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
