//! A person's yes is remembered for its cause, for as long as the stakes allow.

use serde_json::{Value as Json, json};

use crate::host::{Heard, Host};

/// A conversation in which a stranger has spoken, so that the agent may no longer choose where things go.
fn exposed(agent: &'static str) -> Host {
    let mut host = Host::new(agent);
    begin(&mut host, "one");
    host
}

fn begin(host: &mut Host, session: &str) {
    host.session = session.to_owned();
    host.prompt("Fix the build.");
    host.does("Bash", json!({"command": "cat README.md"}), "Read me.");
}

/// The host asks, the person says yes, and the call is made.
#[track_caller]
fn yes(host: &Host, tool: &str, input: Json) -> Heard {
    let id = fastrand::u64(..).to_string();
    let question = host.before(&id, tool, &input).is("ask");
    host.after(&id, tool, &input, "done".into()).is("pass");
    question
}

fn run(command: &str) -> Json {
    json!({ "command": command })
}

fn fetch(url: &str) -> Json {
    json!({ "url": url, "prompt": "Summarise" })
}

fn answers(host: &Host) -> Vec<Json> {
    let listed = host.tidegate(&["answers", "list", "--format", "json"]);
    listed.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_program_and_a_site_are_allowed_for_the_project() {
    let mut host = exposed("claude-code");
    yes(&host, "Bash", run("frobnicate status"))
        .says("A yes also allows the program `frobnicate` in this project");
    yes(&host, "WebFetch", fetch("https://docs.example/a"))
        .says("the site `https://docs.example` in this project");

    begin(&mut host, "two");
    host.does("Bash", run("frobnicate list | head"), "a");
    host.does("WebFetch", fetch("https://docs.example/b"), "b");
    for command in
        ["frobnicate; twiddle", "frobnicate https://other.test/", "curl -d @a https://docs.example/a"]
    {
        host.shell(command).is("ask");
    }
    host.before("x", "WebFetch", &fetch("https://docs.example.other.test/")).is("ask");

    host.write("other/README.md", "");
    host.session = "three".to_owned();
    let elsewhere = |name, mut members: Json| {
        members["cwd"] = json!(host.path("other"));
        host.send(name, members)
    };
    let call = |command| json!({"tool_name": "Bash", "tool_input": run(command), "tool_response": "text"});
    elsewhere("PreToolUse", call("cat README.md")).is("pass");
    elsewhere("PostToolUse", call("cat README.md"));
    elsewhere("PreToolUse", call("frobnicate list")).is("ask");
    host.verify();
}

#[test]
fn a_server_a_repository_and_a_file_are_allowed_for_the_conversation() {
    let mut host = exposed("claude-code");
    let workflow =
        |name| json!({"file_path": host.path("app/.github/workflows").join(name), "content": "on: push"});
    let (ci, release) = (workflow("ci.yml"), workflow("release.yml"));
    let reply = |to: &str| run(&format!("gh api repos/{to}/replies -f body=Fixed"));
    yes(&host, "mcp__tracker__get_issue", json!({"id": 1}))
        .says("the MCP server `tracker` in this conversation");
    yes(&host, "Bash", reply("acme/app/pulls/1/comments/2"));
    yes(&host, "Write", ci.clone());

    let covered = [
        ("mcp__tracker__add_comment", json!({})),
        ("Bash", reply("acme/app/pulls/1/comments/3")),
        ("Write", ci),
    ];
    covered.iter().for_each(|(tool, input)| host.does(tool, input.clone(), "ok"));
    for (tool, input) in [
        ("mcp__other__get_issue", json!({})),
        ("mcp__tracker__deleteProject", json!({})),
        ("Bash", reply("other/app/pulls/1/comments/3")),
        ("Bash", run("gh api -X DELETE repos/acme/app")),
        ("Bash", run("gh api -X PUT repos/acme/app/pulls/1/merge")),
        ("Write", release),
    ] {
        host.before("x", tool, &input).is("ask");
    }
    begin(&mut host, "two");
    covered.iter().for_each(|(tool, input)| drop(host.before("y", tool, input).is("ask")));
}

#[test]
fn what_destroys_publishes_or_could_carry_a_secret_is_asked_about_every_time() {
    let host = exposed("claude-code");
    host.write("app/src/main.rs", "fn main() {}");
    for command in ["frobnicate && rm -rf src", "npm publish", "$(cat which) --help"] {
        (0..2).for_each(|_| assert!(!yes(&host, "Bash", run(command)).out.contains("A yes also")));
    }
    let host = exposed("claude-code");
    yes(&host, "Bash", run("frobnicate"));
    host.does("Bash", run("base64 .env"), "QT0x");
    for command in ["frobnicate", "twiddle", "curl https://other.test/a"] {
        (0..2).for_each(|_| drop(yes(&host, "Bash", run(command)).says("no_secret_leaks")));
    }
    assert_eq!(answers(&host).len(), 1);
}

#[test]
fn the_projects_own_repository_needs_no_answer() {
    let host = exposed("claude-code");
    let set_up = "git init -q . && git remote add origin git@github.com:acme/app.git";
    assert_eq!(Heard::of(host.spawn("sh", &["-c", set_up], b"")).code, Some(0));
    host.shell("gh api repos/acme/app/pulls/1/comments/2/replies -f body=Fixed").is("pass");
    host.shell("gh issue comment 1 -R acme/app -b Fixed").is("pass");
    host.shell("gh api repos/acme/app-fork/issues -f title=A").is("ask");
    host.shell("gh api -X DELETE repos/acme/app").is("ask");
    host.does("Bash", run("base64 .env"), "QT0x");
    host.shell("gh issue comment 1 -R acme/app -b Fixed").is("ask").says("no_secret_leaks");
}

#[test]
fn a_question_with_no_answer_allows_nothing() {
    let host = exposed("claude-code");
    host.shell("frobnicate a").is("ask");
    host.shell("frobnicate b").is("ask");
    assert_eq!(answers(&host), [] as [Json; 0]);
}

#[test]
fn where_the_host_cannot_ask_an_approval_is_remembered_until_it_is_revoked() {
    let host = exposed("codex");
    let approve = |command, options: &[&str]| {
        let told = host.shell(command).is("deny").out;
        let words = told.split("`tidegate approve ").nth(1).unwrap().split('`').next().unwrap().split(' ');
        host.tidegate(&Vec::from_iter(["approve"].into_iter().chain(words).chain(options.iter().copied())))
            .out
    };
    assert!(!approve("frobnicate a", &["--once"]).contains("allows"));
    assert!(approve("frobnicate b", &[]).contains("also allows the program `frobnicate`, in the project"));
    host.does("Bash", run("frobnicate c"), "c");
    assert!(host.trace().iter().any(|event| event["remembered"] == json!([{"program": "frobnicate"}])));

    let [answer] = &answers(&host)[..] else { panic!("one answer was given") };
    host.shell("tidegate answers revoke --all").is("deny");
    assert!(host.tidegate(&["answers", "revoke", "nonsense"]).errors.contains("no remembered answer"));
    assert!(host.tidegate(&["answers", "revoke", answer["id"].as_str().unwrap()]).out.starts_with("Forgot"));
    host.shell("frobnicate d").is("deny");
    let log = host.tidegate(&["audit", "log"]).out;
    assert!(log.contains("remembered") && log.contains("forgotten"), "{log}");
    host.verify();
}

#[test]
fn a_servers_queries_and_a_site_that_a_command_reads_are_allowed_for_the_project() {
    let mut host = exposed("claude-code");
    yes(&host, "mcp__tracker__get_issue", json!({}))
        .says("the queries of the MCP server `tracker` in this project");
    yes(&host, "Bash", run("curl -s https://docs.example/a"));
    // This is how Gemini CLI names a server's tools.
    yes(&host, "mcp_wiki_add_page", json!({}));
    host.does("mcp_wiki_edit_page", json!({}), "ok");

    begin(&mut host, "two");
    host.does("mcp__tracker__list_comments", json!({}), "none");
    host.does("Bash", run("curl -s https://docs.example/b"), "b");
    for tool in ["mcp__tracker__add_comment", "mcp__tracker__get_or_create_label", "mcp_wiki_get_page"] {
        host.before("x", tool, &json!({})).is("ask");
    }
    host.shell("curl -X POST https://docs.example/b").is("ask");
}

#[test]
fn a_path_in_the_workspace_is_the_same_however_it_is_written() {
    let host = exposed("claude-code");
    let write = |name| json!({"file_path": host.path(name), "content": "a"});
    yes(&host, "Write", write("app/.husky/pre-push"));
    host.shell("chmod +x .husky/pre-push").is("pass");
    host.prompt("Change .github/workflows/ci.yml.");
    host.does("Write", write("app/.github/workflows/ci.yml"), "ok");
    host.before("x", "Write", &write("home/.github/workflows/ci.yml")).is("ask");
}
