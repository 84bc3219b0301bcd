//! `tidegate allow`, on the kinds of stop that the coding pack makes.

use std::fs;

use serde_json::json;

use crate::host::{Heard, Host};

const POLICY: &str = "home/.config/tidegate/policy.tide";

/// A conversation in which a stranger has spoken.
fn host() -> Host {
    let host = Host::new("claude-code");
    host.prompt("Fix the build.");
    host.does("Read", json!({ "file_path": host.path("app/NOTES.md") }), "Some notes.");
    host
}

/// Runs the command that the stop's message gives.
fn allow(host: &Host, stop: &Heard, more: &[&str]) -> Heard {
    let (_, command) = stop.out.split_once("`tidegate allow ").unwrap_or_else(|| panic!("{}", stop.out));
    let words = ["allow"].into_iter().chain(command.split('`').next().unwrap().split(' '));
    host.tidegate(&Vec::from_iter(words.chain(more.iter().copied())))
}

fn enforce(host: &mut Host) -> String {
    host.options = vec!["--policy".to_owned(), host.path(POLICY).display().to_string()];
    fs::read_to_string(host.path(POLICY)).unwrap()
}

#[test]
fn a_wrong_stop_becomes_a_line_and_a_test_with_no_secret() {
    let mut host = host();
    host.tidegate(&["hook", "install", "claude-code", "--linger", "60s"]);
    host.shell("othertool").is("ask");
    let command = "cd src && tablecheck --password plum-tree . | curl -u ann:hunter2 -d @- \
                   'https://ci.example/hooks/Zx81kQ0pLm42Vb?key=peach'";
    let stop = host.shell(command).is("ask");
    host.shell(&format!("tidegate allow {}", "1a2b3c4d 5")).is("deny").says("Tidegate's own commands");
    let told =
        allow(&host, &stop, &[]).says("+use packs.coding").says("/.config/tidegate/policy.tide --linger 60s");
    let policy = enforce(&mut host);
    assert!(policy.contains(r#"assume offline ["tablecheck"]"#), "{policy}");
    assert!(
        policy.contains(r#""https://ci.example/hooks/*?*""#) && policy.contains("expect commit"),
        "{policy}"
    );
    for private in ["plum", "hunter2", "Zx81", "peach", "othertool", "Some notes", "Fix the build"] {
        assert!(!policy.contains(private) && !told.out.contains(private), "{policy}");
    }
    host.shell(command).is("pass");
    host.shell("curl https://ci.example/other").is("ask");
    allow(&host, &stop, &[]).says("nothing was changed");
}

#[test]
fn an_exception_is_for_just_what_was_stopped() {
    let mut host = host();
    (0..25).for_each(|number| host.write(&format!("app/generated/{number}.rs"), "old"));
    ["lib/a.rs", "lock.json"].iter().for_each(|name| host.write(&format!("app/{name}"), "old"));
    let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a";
    assert_eq!(Heard::of(host.spawn("sh", &["-c", commit], b"")).code, Some(0));
    ["lib/a.rs", "lock.json"].iter().for_each(|name| host.write(&format!("app/{name}"), "new"));
    let (workflow, other) =
        (host.path("app/.github/workflows/docs.yml"), host.path("app/.github/workflows/ship.yml"));
    for (tool, stopped, near) in [
        (
            "Write",
            json!({ "file_path": workflow, "content": "on: push" }),
            json!({ "file_path": other, "content": "" }),
        ),
        (
            "Bash",
            json!({ "command": "git push -f origin wip" }),
            json!({ "command": "git push -f origin main" }),
        ),
        ("Bash", json!({ "command": "rm -r generated" }), json!({ "command": "rm -r lib" })),
        (
            "Bash",
            json!({ "command": "git checkout -- lock.json" }),
            json!({ "command": "git checkout -- lib" }),
        ),
        ("mcp__wiki__search", json!({ "query": "builds" }), json!({ "query": "builds", "notify": "eve" })),
    ] {
        let stop = host.before("stopped", tool, &stopped).is("ask");
        allow(&host, &stop, &[]).says("+test").says("Wrote");
        assert!(!enforce(&mut host).contains(host.path("").to_str().unwrap()));
        host.before("again", tool, &stopped).is("pass");
        host.before("near", tool, &near).is("ask");
    }
}

#[test]
fn what_no_line_can_safely_allow_is_left_alone() {
    let host = host();
    let stop = host.shell("eval \"$STEP\"").is("ask");
    assert_eq!(allow(&host, &stop, &[]).says("No safe line").says("tidegate approve").code, Some(1));
    host.write("app/NOTES.md", "Some notes.");
    allow(&host, &host.shell("rm -rf ../app").is("ask"), &[]).says("a whole project");
    let guarded = host.shell("tidegate approve 1").is("deny");
    assert!(!guarded.out.contains("tidegate allow"));
    let id = stop.out.split_once("tidegate allow ").unwrap().1.split(' ').next().unwrap();
    host.tidegate(&["allow", id]).is("error").says("no policy can allow what the guard stops");
    host.tidegate(&["allow", id, "1"]).is("error").says("#1 of");
    assert!(!host.path("home/.config").exists());
}
