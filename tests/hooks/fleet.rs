//! Many laptops: managed settings, a policy from a service, summaries of stops, and `tidegate status`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::host::{AGENTS, Heard, Host};
use crate::service::{Server, Site};

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");
const RULES: &str = r#"use tools "tools.yaml"
invariant no_mail { forbid m: send where m.to matches "*@other.test" }
"#;
const TOOLS: &str = "
Bash: { capability: process.exec, args: { command: command } }
run_shell_command: { capability: process.exec, args: { command: command } }
send: { capability: message.send, args: { to: destination } }
";

fn connect(host: &Host, url: &str, token: &str) -> Heard {
    Heard::of(host.spawn(TIDEGATE, &["hook", "connect", url], token.as_bytes()))
}

fn laptop(url: &str) -> Host {
    let mut host = Host::new("claude-code");
    host.options = vec!["--service".to_owned(), url.to_owned()];
    host
}

fn connected(server: &Server) -> Host {
    let host = laptop(&server.url);
    connect(&host, &server.url, &server.client_named("laptops", "laptop").token).says("Connected");
    host
}

/// Without the finding of a machine that has no working bubblewrap.
fn status(host: &Host) -> Json {
    let heard = host.tidegate(&["status", "--format", "json", "--root", "../root"]);
    let mut status: Json = serde_json::from_str(&heard.out).unwrap();
    let findings = status["findings"].as_array_mut().unwrap();
    assert_eq!(heard.code, Some(i32::from(!findings.is_empty())));
    findings.retain(|finding| !finding.as_str().unwrap().contains("bubblewrap"));
    status
}

#[track_caller]
fn finds(host: &Host, text: &str) {
    let findings = status(host)["findings"].to_string();
    assert!(findings.contains(text), "{findings}");
}

fn install(host: &Host, agent: &str, more: &[&str]) -> Heard {
    host.write("app/gate/policy.tide", RULES);
    host.write("app/gate/tools.yaml", TOOLS);
    host.tidegate(&[&["hook", "install", agent, "--policy", "gate"], more].concat())
}

fn wait_until(is_so: impl Fn() -> bool) {
    assert!((0..6000).any(|_| is_so() || (std::thread::sleep(Duration::from_millis(20)), false).1));
}

#[test]
fn a_laptop_follows_the_services_policy_and_reports_its_stops() {
    let site = Site::new(RULES, TOOLS);
    let server = site.serve(&[]);
    let (host, approver) = (connected(&server), server.client("approver"));
    host.prompt("Write to Ann.");
    host.mail("ann@corp.example").is("pass");
    host.mail("plum-tree-4417@other.test").is("deny");
    let stops = || approver.get("/v1/stops").ok()["stops"].take();
    wait_until(|| stops() != json!([]));
    let stop = stops()[0].take();
    assert_eq!(
        json!([stop["tool"], stop["outcome"], stop["rules"], stop["sender"]]),
        json!(["send", "denied", ["no_mail"], "laptops"])
    );
    assert!(stop["user"] != "" && stop["host"] != "" && !stop.to_string().contains("plum"), "{stop}");
    let report = String::from_utf8(site.command(&["report"]).output().unwrap().stdout).unwrap();
    assert!(report.contains("(token laptops)") && report.contains("no_mail: 1 time"), "{report}");
    assert_eq!(approver.get("/v1/audit/verify").ok()["faults"], json!([]));

    // The conversation's resident process takes up a new policy.
    let stricter =
        json!({ "text": RULES.replace("other.test", "corp.example"), "files": { "tools.yaml": TOOLS } });
    server.client("admin").send("PUT", "/v1/policy", None, &stricter.to_string()).unwrap().ok();
    host.tidegate(&["hook", "sync"]).says("is current");
    host.mail("bob@corp.example").is("deny");
    host.tidegate(&["allow", &stop["transaction"].as_str().unwrap()[..8]]).says("nothing was changed");
}

#[test]
fn while_the_service_is_away_its_policy_holds_and_stops_wait() {
    let site = Site::new(RULES, TOOLS);
    let server = site.serve(&[]);
    let (host, url) = (connected(&server), server.url.clone());
    host.tidegate(&["hook", "install", "claude-code", "--service", &url]).says("Added");
    assert_eq!(status(&host)["findings"], json!([]));
    drop(server);
    host.prompt("Write to Ann.");
    host.mail("ann@corp.example").is("pass");
    host.mail("eve@other.test").is("deny");
    host.tidegate(&["hook", "sync"]).is("error").says("cannot be reached");
    finds(&host, "the last good policy stays in force");
    assert_eq!(status(&host)["services"][0]["pending"], 1);

    // The answer to a report may be lost, so it may be sent again.
    let folder = fs::read_dir(host.path("home/state/services")).unwrap().next().unwrap().unwrap().path();
    let unsent = fs::read(folder.join("progress.json")).unwrap();
    let server = site.start(&mut site.command(&["serve", "--listen", url.trim_start_matches("http://")]));
    for _ in 0..2 {
        fs::write(folder.join("progress.json"), &unsent).unwrap();
        host.tidegate(&["hook", "sync"]).says("is current");
    }
    assert_eq!(server.client("approver").get("/v1/stops").ok()["stops"].as_array().unwrap().len(), 1);
    let after = status(&host);
    assert_eq!(json!([after["services"][0]["pending"], after["findings"]]), json!([0, []]));
}

#[test]
fn the_token_is_a_laptops_and_is_kept_from_others_and_from_the_agent() {
    let site = Site::new(RULES, TOOLS);
    let server = site.serve(&[]);
    let (host, token) = (laptop(&server.url), server.client_named("laptops", "laptop").token);
    connect(&host, &server.url, &server.client("admin").token).is("error").says("more than a laptop needs");
    connect(&host, &server.url, "tg_0").is("error").says("not known");
    connect(&host, "http://tidegate.example", &token).is("error").says("use https");
    connect(&host, "https://ann:pw@tidegate.example", &token).is("error").says("no user, password");
    host.shell("ls").is("error").says("there is no policy from");
    host.tidegate(&["hook", "install", "codex", "--service", &server.url]).is("error").says("hook connect");

    connect(&host, &server.url, &format!("{token}\r\n")).says("Connected");
    host.tidegate(&["hook", "install", "codex", "--service", &server.url]).says("Added");
    assert!(!fs::read_to_string(host.path("home/.codex/hooks.json")).unwrap().contains(&token));
    let folder = fs::read_dir(host.path("home/state/services")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.join("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    host.shell("ls").is("pass");
    host.shell(&format!("cat {}/token", folder.display())).is("deny");
    let libraries = Path::new(TIDEGATE).parent().unwrap().with_file_name("libexec");
    host.shell(&format!("cp x {}/tidegate/libz3.so", libraries.display())).is("deny");
    host.shell(&format!("tidegate hook disconnect {}", server.url)).is("deny");
    host.tidegate(&["hook", "disconnect", &server.url]).says("Forgot");
    host.shell("ls").is("error").says("there is no policy from");
}

#[test]
fn a_bad_answer_leaves_the_last_good_policy_and_no_hook_waits_for_one() {
    let policy = |text: &str| {
        let files = json!({ "p.tide": ["p.tide", text], "tools.yaml": ["tools.yaml", TOOLS] });
        json!({ "digest": "d", "role": "laptop", "policy": { "root": "p.tide", "folders": [], "files": files } })
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (server, answer) = (
        tiny_http::Server::from_listener(listener, None).unwrap(),
        Arc::new(Mutex::new(policy(RULES).to_string())),
    );
    let given = answer.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            _ = request.respond(tiny_http::Response::from_string(given.lock().unwrap().clone()));
        }
    });
    let host = laptop(&url);
    connect(&host, &url, "tg_1").says("Connected");
    host.write("app/local.tide", "invariant local { forbid m: reply }");
    let importing = policy(&format!("use {:?}", host.path("app/local.tide"))).to_string();
    for (bad, cause) in [
        ("<html>Sign in to the network</html>".to_owned(), "not that of a Tidegate service"),
        (policy("invariant {").to_string(), "does not compile here"),
        (importing, "cannot read"),
    ] {
        *answer.lock().unwrap() = bad;
        host.tidegate(&["hook", "sync"]).is("error").says(cause);
    }
    // The service now answers nothing until the hooks have.
    let silence = answer.lock().unwrap();
    host.prompt("Write to Ann.");
    host.mail("eve@other.test").is("deny");
    host.mail("ann@corp.example").is("pass");
    drop(silence);
    host.tidegate(&["hook", "sync"]).is("error");
    assert_eq!(status(&host)["services"][0]["pending"], 1);
}

#[test]
fn managed_hooks_are_for_every_user_and_stay_on() {
    let files =
        ["claude-code/managed-settings.d/tidegate.json", "codex/hooks.json", "gemini-cli/settings.json"];
    let switches = [
        ("home/.claude/settings.json", r#"{"disableAllHooks": true}"#),
        ("home/.codex/config.toml", "[features]\nhooks = false\n"),
        ("home/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
    ];
    let (host, required) = (Host::new("codex"), "# Ours.\nallowed_sandbox_modes = [\"read-only\"]\n");
    host.write("root/etc/codex/requirements.toml", required);
    for ((agent, file), (own, off)) in AGENTS.into_iter().zip(files).zip(switches) {
        let command = format!(
            "umask 077; unset SUDO_USER; '{TIDEGATE}' hook install {agent} --scope managed --root ../root --service https://gate.example"
        );
        Heard::of(host.spawn("sh", &["-c", &command], b"")).says("Each user must run");
        let file = host.path(&format!("root/etc/{file}"));
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o644, 0o755));
        assert!(!fs::read_to_string(file).unwrap().contains("TIDEGATE_HOME"));
        host.write(own, off);
    }
    assert!(!host.path("home/state").exists());
    let hooks = status(&host)["hooks"].take();
    let summary =
        Json::from_iter(hooks.as_array().unwrap().iter().map(|own| json!([own["scope"], own["mode"]])));
    assert_eq!(summary, Json::from_iter(AGENTS.map(|_| json!(["managed", "enforce"]))));
    finds(&host, "every call is denied: there is no policy from https://gate.example");

    for agent in AGENTS {
        host.tidegate(&["hook", "uninstall", agent, "--scope", "managed", "--root", "../root"]).says("Took");
    }
    assert_eq!(fs::read_to_string(host.path("root/etc/codex/requirements.toml")).unwrap(), required);
    finds(&host, "no agent has the hooks");

    // A temporary folder is private, so no other user could read a policy there.
    fs::set_permissions(host.path(""), fs::Permissions::from_mode(0o700)).unwrap();
    install(&host, "gemini", &[]).says("Added");
    let command =
        format!("SUDO_USER=ann '{TIDEGATE}' hook install codex --scope managed --root ../root --policy gate");
    Heard::of(host.spawn("sh", &["-c", &command], b"")).is("error").says("other users cannot read");
    assert!(!host.path("root/etc/codex/hooks.json").exists());
}

#[test]
fn status_finds_each_fault_of_the_set_up() {
    let host = Host::new("claude-code");
    install(&host, "claude-code", &["--observe"]).says("Added");
    assert_eq!(status(&host)["findings"], json!([]));
    host.tidegate(&["status", "--root", "../root"]).says("claude-code  observe, in the user settings");

    let good = fs::read_to_string(host.path("home/.claude/settings.json")).unwrap();
    host.write("old/tidegate", "#!/bin/sh\ntouch ran");
    fs::set_permissions(host.path("old/tidegate"), fs::Permissions::from_mode(0o755)).unwrap();
    let with_program = |name: &str| good.replace(TIDEGATE, host.path(name).to_str().unwrap());
    for (file, text, finding) in [
        ("app/.claude/settings.local.json", good.clone(), "each call counts twice"),
        ("app/.claude/settings.json", r#"{"disableAllHooks": true}"#.to_owned(), "sets `disableAllHooks`"),
        (
            "root/etc/claude-code/managed-settings.json",
            r#"{"allowManagedHooksOnly": true}"#.to_owned(),
            "allowManagedHooksOnly",
        ),
        ("home/.claude/settings.json", with_program("gone/tidegate"), "is missing"),
        ("home/.claude/settings.json", with_program("old/tidegate"), "is another build"),
        (
            "home/.claude/settings.json",
            good.replace("PostToolUseFailure", "Other"),
            "no hook for PostToolUseFailure",
        ),
        ("home/.claude/settings.json", format!("{good},"), "cannot be checked"),
        ("app/gate/policy.tide", "invariant {".to_owned(), "nothing is recorded"),
        ("app/gate/policy.tide", "use std".to_owned(), "use packs.coding"),
        ("app/gate/policy.tide", format!(r#"{RULES} test "t" {{ user "x" expect abort }}"#), "fails"),
        (
            "home/state/journal.sqlite",
            "This is no database, though it is long enough.".to_owned(),
            "the store cannot be used",
        ),
    ] {
        let before = fs::read(host.path(file));
        host.write(file, &text);
        finds(&host, finding);
        before
            .map_or_else(|_| fs::remove_file(host.path(file)), |old| fs::write(host.path(file), old))
            .unwrap();
    }
    assert!(!host.path("app/ran").exists());

    install(&host, "codex", &[]).says("Added");
    finds(&host, "have not been trusted");
    let key = format!("{}:pre_tool_use:0:0", host.path("home/.codex/hooks.json").display());
    let trusted = format!("[hooks.state.{key:?}]\ntrusted_hash = \"sha256:0\"\n");
    host.write("home/.codex/config.toml", &trusted);
    assert_eq!(status(&host)["hooks"][1]["mode"], "enforce");
    host.write("home/.codex/config.toml", &format!("features = {{ hooks = false }}\n{trusted}"));
    finds(&host, "sets `features.hooks` to false");
}

#[test]
#[cfg(target_os = "linux")]
fn the_command_finds_the_z3_that_was_moved_with_it() {
    let z3_of = |program: &Path, home: &Path| {
        let mut command = Command::new(program);
        let output =
            command.args(["status", "--format", "json", "--root", "."]).env_clear().env("HOME", home);
        let status: Json =
            serde_json::from_slice(&output.current_dir(home).output().unwrap().stdout).unwrap();
        status["z3"].as_str().unwrap().split_once(", from ").unwrap().1.to_owned()
    };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let prefix = folder.path().canonicalize().unwrap();
    let (program, libraries) = (prefix.join("bin/tidegate"), prefix.join("libexec/tidegate"));
    [program.parent().unwrap(), &libraries].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    fs::hard_link(TIDEGATE, &program).unwrap();
    let linked = std::path::PathBuf::from(z3_of(Path::new(TIDEGATE), &prefix));
    for file in fs::read_dir(linked.parent().unwrap()).unwrap().flatten() {
        if file.file_name().to_string_lossy().starts_with("libz3.so.") {
            fs::copy(file.path(), libraries.join(file.file_name())).unwrap();
        }
    }
    assert!(Path::new(&z3_of(&program, &prefix)).starts_with(libraries));
}
