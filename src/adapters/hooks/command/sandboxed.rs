//! The managed settings of an agent that runs in the sandbox: the machine's own, with other hooks in place of Tidegate's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use toml_edit::{Item, value};
use walkdir::WalkDir;

use super::managed::REQUIREMENTS;
use super::places::{Scope, all_files, read, read_toml, refusal, settings_file};
use super::{Error, Options, cannot, settings};
use crate::trace::Agent;

/// Gives their folder, and the content of each file by its path. `command` is to be the hook.
///
/// The user's hooks are turned off, since Tidegate's among them could not reach its state. So is the agent's own
/// sandbox, which cannot be nested in ours.
pub(crate) fn managed_settings(
    options: &Options,
    command: &str,
) -> Result<(PathBuf, BTreeMap<PathBuf, Vec<u8>>), Error> {
    let (agent, root) = (options.agent, Path::new("/"));
    let own = settings_file(agent, Scope::Managed, root)?;
    let folder = PathBuf::from_iter(own.iter().take(3));
    let mut files = BTreeMap::new();
    for file in WalkDir::new(&folder)
        .follow_links(true)
        .into_iter()
        .flatten()
        .filter(|file| file.file_type().is_file())
    {
        files.insert(file.path().to_owned(), fs::read(file.path()).map_err(cannot("read", file.path()))?);
    }
    let managed =
        all_files(agent, root).into_iter().filter(|(scope, path)| *scope == Scope::Managed && path.exists());
    for path in managed.map(|(_, path)| path).chain([own.clone()]) {
        let mut settings = settings::without(&read(&path)?.1, agent);
        if path == own {
            settings::add(&mut settings, options, command)
                .ok_or_else(|| refusal(&path, "its `hooks` is not a map from events to lists"))?;
        }
        if agent == Agent::ClaudeCode {
            settings.extend([
                ("allowManagedHooksOnly".to_owned(), true.into()),
                ("sandbox".to_owned(), json!({ "enabled": false })),
            ]);
        }
        files.insert(path, Json::Object(settings).to_string().into_bytes());
    }
    if agent == Agent::Codex {
        let paths = [REQUIREMENTS, "managed_config.toml"].map(|name| folder.join(name));
        let (mut required, mut defaults) = (read_toml(&paths[0])?, read_toml(&paths[1])?);
        let features = required.entry("features").or_insert(toml_edit::table());
        Item::as_table_like_mut(features).map(|features| features.insert("hooks", value(true)));
        required.insert("allow_managed_hooks_only", value(true));
        required.remove("allowed_sandbox_modes");
        defaults.insert("sandbox_mode", value("danger-full-access"));
        defaults.insert("check_for_update_on_startup", value(false));
        files.extend(
            paths.into_iter().zip([required, defaults].map(|document| document.to_string().into_bytes())),
        );
    }
    Ok((folder, files))
}
