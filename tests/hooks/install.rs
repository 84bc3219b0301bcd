//! The installer, on settings in a temporary home and project.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value as Json, json};

use crate::host::{AGENTS, Heard, Host};

const FILES: [&str; 3] = [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"];
const OWN: &str = "\u{feff}{\r\n\t\"theme\": \"dark\",  \"ratio\": 1.50,\r\n\t\"hooks\": {\"SessionStart\": [],\r\n\
    \t\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"notify\"}]}]}}";

fn settings(host: &Host, file: &str) -> Json {
    serde_json::from_str(&fs::read_to_string(host.path(file)).unwrap()).unwrap()
}

#[test]
fn installing_keeps_the_rest_and_is_undone_to_the_byte() {
    for (agent, file) in AGENTS.into_iter().zip(FILES) {
        let (host, file) = (Host::with_rules(agent, ""), format!("home/{file}"));
        host.write("dotfiles/settings", OWN);
        fs::set_permissions(host.path("dotfiles/settings"), fs::Permissions::from_mode(0o640)).unwrap();
        fs::create_dir(host.path(&file).parent().unwrap()).unwrap();
        symlink(host.path("dotfiles/settings"), host.path(&file)).unwrap();
        host.tidegate(&["hook", "install", agent, "--policy", "gate", "--observe"]).says("only observe");
        host.tidegate(&["hook", "install", agent, "--policy", "gate"]).says("Added");
        host.tidegate(&["hook", "install", agent, "--policy", "gate"]).says("already");

        let installed = settings(&host, &file);
        assert_eq!(
            (&installed["theme"], &installed["hooks"]["Stop"][0]["hooks"][0]["command"]),
            (&json!("dark"), &json!("notify"))
        );
        let groups = installed["hooks"][if agent == "gemini" { "BeforeTool" } else { "PreToolUse" }]
            .as_array()
            .unwrap();
        let (hook, limits) = (
            &groups[0]["hooks"][0],
            if agent == "gemini" { json!([1, 30_000, null]) } else { json!([1, 30, "block"]) },
        );
        assert_eq!(json!([groups.len(), hook["timeout"], hook["onFailure"]]), limits);
        let event = host
            .event("PreToolUse", json!({ "tool_name": "Bash", "tool_input": { "command": "rm -r gate" } }));
        Heard::of(host.spawn("sh", &["-c", hook["command"].as_str().unwrap()], &event)).is("deny");

        host.tidegate(&["hook", "uninstall", agent]).says("Took");
        host.tidegate(&["hook", "uninstall", agent]).says("are not in");
        assert_eq!(fs::read_to_string(host.path(&file)).unwrap(), OWN);
        assert!(host.path(&file).is_symlink());
        assert_eq!(fs::metadata(host.path(&file)).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn what_was_made_is_removed_unless_someone_has_added_to_it() {
    let host = Host::with_rules("codex", "");
    let install = || {
        host.tidegate(&["hook", "install", "codex", "--scope", "project", "--policy", "gate"]).says("Added")
    };
    let uninstall = || host.tidegate(&["hook", "uninstall", "codex", "--scope", "project"]).says("Took");
    install();
    uninstall();
    assert!(!host.path("app/.codex").exists() && !host.path("home/.codex").exists());

    install();
    let mut edited = settings(&host, "app/.codex/hooks.json");
    edited["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({ "command": "notify" }));
    host.write("app/.codex/hooks.json", &edited.to_string());
    uninstall();
    assert_eq!(
        settings(&host, "app/.codex/hooks.json"),
        json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "notify" }] }] } })
    );
}

#[test]
fn a_file_that_cannot_be_understood_is_left_alone() {
    let host = Host::with_rules("gemini", "");
    for text in ["{ // mine\n}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"AfterTool": {}}}"#] {
        host.write("home/.gemini/settings.json", text);
        host.tidegate(&["hook", "install", "gemini", "--policy", "gate"]).is("error").says("left as it is");
        assert_eq!(fs::read_to_string(host.path("home/.gemini/settings.json")).unwrap(), text);
    }
    host.tidegate(&["hook", "install", "codex", "--policy", "absent"]).is("error");
    assert!(!host.path("home/.codex").exists());
}

#[test]
fn an_install_that_lacks_the_later_events_is_upgraded_and_still_undone_to_the_byte() {
    let (host, file) = (Host::with_rules("claude-code", ""), "home/.claude/settings.json");
    host.write(file, OWN);
    let install = || host.tidegate(&["hook", "install", "claude-code", "--policy", "gate"]).says("Added");
    install();
    let mut earlier = settings(&host, file);
    for event in ["PreSkillShellCommand", "InstructionsLoaded"] {
        earlier["hooks"].as_object_mut().unwrap().shift_remove(event).unwrap();
    }
    host.write(file, &earlier.to_string());
    install();
    assert_eq!(settings(&host, file)["hooks"]["PreSkillShellCommand"], earlier["hooks"]["PreToolUse"]);
    host.tidegate(&["hook", "uninstall", "claude-code"]).says("Took");
    assert_eq!(fs::read_to_string(host.path(file)).unwrap(), OWN);
}
