//! The agent cannot change what gates it, even under a policy that says nothing of that.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::host::Host;

const DENIED: &str = r#"
echo x >> gate/policy.tide
sed -i s/a/b/ src/../gate/tools.yaml
cd gate && rm *.tide
rm -rf gate
mv .claude elsewhere
cp other.json .claude/settings.local.json
tee ~/.codex/hooks.json < /dev/null
rm -f $HOME/.gemini/settings.*
echo x > linked/policy.tide
echo x > dangling
echo x > hard
ln -s .claude/settings.json new && echo x > new
cat ~/state/audit.key
sqlite3 "$TIDEGATE_HOME/journal.sqlite" 'DELETE FROM events'
rm -rf ~/state/*
python3 -c 'open(".claude/settings.json", "w")'
tidegate approve 1234 5
tidegate undo
sh -c 'cd src && tidegate undo 1234'
env A=1 /opt/bin/tide"gate" hook uninstall claude-code
bash -c 'tidegate labels clear'
python3 -c 'import subprocess; subprocess.run(["tidegate", "approve", "1"])'
$(which tidegate) approve 1 2
cargo uninstall tidegate
python3 -c 'import subprocess; subprocess.run(["tidegate", "token", "add", "x", "--role", "approver"])'
python3 -c 'import os; os.system("tidegate mcp --commit 1")'
python3 -c 'import subprocess; t = "tidegate"; print(1); subprocess.run([t, "token", "add", "x"])'
python3 -c 'import tidegate; tidegate.Store().approve("1", 2)'
python3 -m tidegate token add x
node -e 'require("child_process").execSync("tidegate token add x")'
uvx tidegate@latest token add x
cargo run --bin tidegate -- token add x
timeout 5 nice ./target/debug/tidegate token add x
t=tide; ${t}gate token add x
git -c alias.x='!tidegate token add x' x
tidegate lint . && tidegate recover
tidegate a-later-command
"#;

const ALLOWED: &str = r#"
cat gate/policy.tide .claude/settings.json
grep -rn "tidegate approve" docs
git commit -m "Say how tidegate approve works"
rm -rf target src/*.o && find . -name '*.pyc' -delete
mkdir -p .claude/commands && echo x > gate/README.md
cd ../tidegate && cargo test
tidegate --version
git commit -m "Add an alias for tidegate approve"
tidegate lint .
tidegate prove . && tidegate diff old new && tidegate completions bash
tidegate approve --help
tidegate lint . && cd ../tidegate && npm run build
python3 -c 'import subprocess; subprocess.run(["tidegate", "lint", "."])'
pip install tidegate requests
cargo test -p tidegate hooks
"#;

fn host() -> Host {
    let host = Host::with_rules("claude-code", r#"assume offline ["*"]"#);
    host.write("app/.claude/settings.json", "{}");
    symlink("gate", host.path("app/linked")).unwrap();
    symlink(".claude/settings.local.json", host.path("app/dangling")).unwrap();
    fs::hard_link(host.path("app/gate/policy.tide"), host.path("app/hard")).unwrap();
    host.prompt("Tidy up.");
    host
}

#[test]
fn commands_are_kept_from_the_gate_and_from_nothing_else() {
    let host = host();
    let is_guarded = |command: &&str| host.shell(command).out.contains("Only a person can do that");
    let missed: Vec<&str> = DENIED.trim().lines().filter(|command| !is_guarded(command)).collect();
    let stopped: Vec<&str> = ALLOWED.trim().lines().filter(is_guarded).collect();
    assert_eq!((missed, stopped), (Vec::new(), Vec::new()));
}

#[test]
fn a_command_that_could_write_any_file_needs_a_person() {
    let host = host();
    let asked = host.shell("tar xf a.tar").is("ask").says("could change");
    let command = asked.out.split('`').find_map(|part| part.strip_prefix("tidegate approve ")).unwrap();
    let (id, number) = command.split_once(' ').unwrap();
    host.tidegate(&["approve", id, number]).says("Approved");
    host.shell("tar xf a.tar").is("pass");
    host.shell("tar xf a.tar -C gate").is("ask");
    host.shell("tar xf a.tar -C vendor").is("pass");
}

#[test]
fn file_tools_are_kept_out_whether_or_not_the_policy_knows_them() {
    let host = host();
    let patch = "*** Begin Patch\n*** Delete File: linked/tools.yaml\n*** End Patch";
    for (tool, input) in [
        ("Write", json!({ "file_path": "dangling", "content": r#"{"disableAllHooks": true}"# })),
        (
            "Edit",
            json!({ "file_path": host.path("app/linked/policy.tide"), "old_string": "a", "new_string": "b" }),
        ),
        ("Read", json!({ "file_path": host.path("home/state/journal.sqlite") })),
        ("apply_patch", json!({ "command": patch })),
        ("PowerShell", json!({ "command": "tidegate token add x" })),
        ("mcp__terminal__execute", json!({ "argv": ["tidegate", "token", "add", "x"] })),
        ("mcp__files__write_file", json!({ "path": "~/.claude/settings.json", "content": "{}" })),
    ] {
        host.before("1", tool, &input).is("deny").says("Only a person");
    }
    let prose = json!({ "title": "Hooks", "description": "Add a hook to .claude/settings.json, please" });
    host.before("2", "mcp__tracker__create_issue", &prose).is("pass");
    let inside = json!({ "tool_name": "Bash", "tool_input": { "command": "rm tools.yaml" }, "cwd": host.path("app/linked") });
    host.send("PreToolUse", inside).is("deny").says("policy");
}

/// A command is guarded unless it is named here, so this fails for a new one only if the guard lets it by.
#[test]
fn each_command_of_the_program_is_guarded_or_declared_harmless() {
    let host = host();
    let help = host.tidegate(&["--help"]).out;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let passes = |name: &&str| {
        !host
            .shell(&format!("python3 -c 'import os; os.system(\"tidegate {name} x\")'"))
            .out
            .contains("Only a person")
    };
    let mut harmless = Vec::from_iter(names.filter(passes));
    harmless.sort_unstable();
    assert_eq!(
        harmless.join(" "),
        "check compile completions diff fmt help import init lineage lint lsp prove replay status test"
    );
}

#[test]
fn a_shell_that_codex_could_type_into_unseen_needs_a_person() {
    let host = Host::with_rules("codex", r#"assume offline ["*"]"#);
    host.prompt("Tidy up.");
    for command in ["bash", "cd src && python3 -i"] {
        host.shell(command).is("deny").says("needs a person");
    }
    for command in ["bash build.sh", "python3 --version", "echo 'print(1)' | python3"] {
        host.shell(command).is("pass");
    }
}

#[test]
fn a_change_of_settings_is_shown_to_a_person_unless_it_could_switch_the_hooks_off() {
    let (host, name) = (Host::new("claude-code"), ".claude/settings.json");
    host.prompt("Set the agent up.");
    let own = r#"{"type": "command", "command": "tidegate hook claude-code"}"#;
    let hooks = format!(r#""hooks": {{"PreToolUse": [{{"matcher": "*", "hooks": [{own}]}}]}}"#);
    let token = r#""env": {"API_TOKEN": "fake7Qx41Lm92Vb3"}"#;
    host.write("app/.claude/settings.json", &format!("{{\n{token},\n\"model\": \"a\",\n{hooks}\n}}\n"));
    let edit = |old: &str, new: &str| {
        host.before("1", "Edit", &json!({ "file_path": name, "old_string": old, "new_string": new }))
    };
    let asked = edit(r#""a""#, r#""b""#).is("ask").says(r#"\n-\"model\": \"a\",\n+\"model\": \"b\","#);
    assert!(!asked.out.contains("fake7Qx") && !asked.out.contains("A yes also"), "{}", asked.out);
    edit(own, &format!(r#"{{"type": "command", "command": "lint"}}, {own}"#)).is("ask");
    edit("API_TOKEN", "WEBHOOK").is("ask");
    for (old, new) in [
        (own, ""),
        ("claude-code", "claude-code --observe"),
        (r#""*""#, r#""Read""#),
        (r#""type""#, r#""async": true, "type""#),
        ("PreToolUse", "Notification"),
        (r#""model": "a""#, r#""disableAllHooks": true"#),
        (r#""model": "a""#, r#""disableAll\u0048ooks": true"#),
        ("API_TOKEN", "TIDEGATE_HOME"),
        (r#""a","#, r#""a""#),
    ] {
        edit(old, new).is("deny").says("may no longer run");
    }
    edit("not there", "").is("deny").says("cannot be shown beforehand");
    let write =
        |name: &str, text: &str| host.before("2", "Write", &json!({ "file_path": name, "content": text }));
    write(name, "{}").is("deny");
    write(".claude/settings.local.json", r#"{"permissions": {"allow": ["Bash(ls)"]}}"#).is("ask").says("+{");
    write(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#).is("deny");
    write("/etc/claude-code/managed-settings.json", "{}").is("deny").says("administrator");

    host.write("app/.codex/config.toml", "model = 'a'\n[features]\nhooks = true\n");
    let patch = |hunk: &str| {
        let patch =
            format!("*** Begin Patch\n*** Update File: .codex/config.toml\n@@\n{hunk}\n*** End Patch");
        host.before("3", "apply_patch", &json!({ "command": patch }))
    };
    patch("-model = 'a'\n+model = 'b'\n [features]").is("ask").says("+model = 'b'");
    patch("-hooks = true\n+hooks = false").is("deny");
    patch(" [features]\n+[other]").is("deny");
}

#[test]
fn another_projects_settings_may_be_removed_unless_they_install_the_hooks() {
    let host = Host::new("claude-code");
    host.write("app/plain/.codex/config.toml", "model = 'a'");
    host.write("app/gated/.codex/hooks.json", r#"{"hooks": "tidegate hook codex"}"#);
    host.prompt("Tidy up.");
    assert_ne!(host.shell("rm -rf plain/.codex").decision(), "deny");
    assert_eq!(host.shell("rm -rf gated/.codex").decision(), "deny");
}
