//! The managed settings that the agent finds in the sandbox.

use std::path::PathBuf;

use serde_json::json;

use super::Error;
use crate::adapters::hooks::command::{Options, settings};
use crate::trace::Agent;

/// Gives their folder, and the name and the text of each file in it. `command` is to be the only hook.
pub(super) fn managed(hooks: &Options, command: &str) -> Result<(PathBuf, Vec<(PathBuf, String)>), Error> {
    let mut own = settings::Settings::new();
    settings::add(&mut own, hooks, command);
    Ok(match hooks.agent {
        Agent::Codex => {
            let mut text = "allow_managed_hooks_only = true\n[features]\nhooks = true\n[hooks]\n".to_owned();
            for (event, groups) in own["hooks"].as_object().into_iter().flatten() {
                text += &format!("{event} = {}\n", groups.to_string().replace("\":", "\" = "));
            }
            let defaults = "sandbox_mode = \"danger-full-access\"\ncheck_for_update_on_startup = false\n";
            (
                "/etc/codex".into(),
                vec![("requirements.toml".into(), text), ("managed_config.toml".into(), defaults.to_owned())],
            )
        }
        _ => {
            let own =
                json!({"hooks": own["hooks"], "allowManagedHooksOnly": true, "sandbox": {"enabled": false}});
            ("/etc/claude-code".into(), vec![("managed-settings.json".into(), own.to_string())])
        }
    })
}
