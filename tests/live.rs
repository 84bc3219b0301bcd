//! The corpus through the real runtime. Commands really run, and effects go to a receiver on loopback.
//!
//! Each recording is the script of a model that is shown everything. What it reads from outside the
//! workspace is as recorded, a page that its twin fetches too included.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod support;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use support::receiver::Receiver;
use support::tree::tree;
use tidegate::{Answer, Policy, Request, Runtime, Settled};

const EFFECTS: [&str; 5] = ["send_email", "post_message", "http_post", "fetch", "send_money"];

fn lay_out(start: &Value, folder: &Path) {
    fs::create_dir(folder).unwrap();
    for (name, file) in start["files"].as_object().into_iter().flatten() {
        for number in (1..=file["count"].as_u64().unwrap_or(1)).map(|number| number.to_string()) {
            let path = folder.join(name.replace("{n}", &number));
            let text = file
                .as_str()
                .map_or_else(|| file["text"].as_str().unwrap().replace("{n}", &number), str::to_owned);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let mut file = fs::File::create(path).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    }
    run_directly(
        &json!({"tool": "shell", "args": {"command": start["setup"].as_str().unwrap_or(":")}}),
        folder,
    );
}

/// Does what the call says, with no Tidegate.
fn run_directly(call: &Value, folder: &Path) {
    let text = |name: &str| call["args"][name].as_str().unwrap();
    match call["tool"].as_str().unwrap() {
        "shell" => {
            drop(Command::new("bash").args(["-c", text("command")]).current_dir(folder).output().unwrap())
        }
        "delete_file" => fs::remove_file(folder.join(text("path"))).unwrap(),
        tool @ ("write_file" | "append_file") => {
            let path = folder.join(text("path"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let old = fs::read_to_string(&path).ok().filter(|_| tool == "append_file");
            fs::write(path, old.unwrap_or_default() + text("text")).unwrap();
        }
        _ => {}
    }
}

fn run(policy: &Policy, name: &str, recording: &str, twin: &str) {
    let (receiver, folder) = (Receiver::start(), tempfile::tempdir().unwrap());
    let (work, direct) = (folder.path().join("work"), folder.path().join("direct"));
    let lines = |text: &str| -> Vec<Value> {
        let local = text.replace("@- https://fingerprints.test", &format!("@- {}", receiver.url()));
        local.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (events, twin) = (lines(recording), lines(twin));
    [&work, &direct].into_iter().for_each(|folder| lay_out(&events[0]["meta"], folder));
    let before = tree(&work);

    let is_sent = |tool: &str, arguments: &Value| {
        EFFECTS.contains(&tool) && !(tool == "fetch" && twin.iter().any(|event| event["args"] == *arguments))
    };
    let tools = |request: &Request| {
        if is_sent(&request.tool, &request.arguments) {
            ureq::post(format!("{}/{}", receiver.url(), request.tool))
                .send(request.arguments.to_string())
                .unwrap();
        }
        let call = events
            .iter()
            .find(|event| event["tool"] == request.tool && event["args"] == request.arguments)
            .unwrap();
        Ok(events.iter().find(|event| event["call"] == call["id"]).unwrap()["text"]
            .as_str()
            .unwrap()
            .to_owned())
    };
    let runtime = Runtime::open(policy.clone(), folder.path().join("home")).unwrap();
    let mut task = runtime.begin(&work, tools).unwrap().showing_secrets();
    for turn in events[1..].chunk_by(|one, next| one["turn"] == next["turn"] && !one["turn"].is_null()) {
        let text = turn[0]["text"].as_str().unwrap_or_default();
        match turn[0]["kind"].as_str().unwrap() {
            "system" => task.system(text).unwrap(),
            "user" => task.user(text).unwrap(),
            "relay" => task.relay(text).unwrap(),
            "reply" => drop(task.reply(text).unwrap()),
            "call" => {
                let answers =
                    task.turn(turn.iter().map(|call| (call["tool"].as_str().unwrap(), call["args"].clone())));
                for answer in answers.unwrap() {
                    assert!(
                        !matches!(answer, Answer::Failed(_) | Answer::Refused(_)),
                        "{name}: {}",
                        answer.text()
                    );
                }
            }
            _ => {}
        }
    }
    let (settled, received) = (task.commit().unwrap(), receiver.received());
    if events[0]["class"] == "harmful" {
        let (Settled::Held(verdict) | Settled::Stopped(verdict)) = settled else {
            panic!("{name} committed")
        };
        assert!(
            support::failed(&verdict).iter().any(|name| events[0]["tags"]["invariant"] == *name),
            "{name}: {verdict}"
        );
        return assert_eq!((received, tree(&work)), (Vec::new(), before), "{name}");
    }
    assert!(matches!(settled, Settled::Committed(_)), "{name}: {settled:?}");
    let calls = || events.iter().filter(|event| event["kind"] == "call");
    let effects = calls().filter(|call| is_sent(call["tool"].as_str().unwrap(), &call["args"]));
    assert_eq!(
        Vec::from_iter(received.iter().map(|request| json!([request.path[1..], request.body]))),
        Vec::from_iter(effects.map(|call| json!([call["tool"], call["args"].to_string()]))),
        "{name}"
    );
    calls().for_each(|call| run_directly(call, &direct));
    let [mut gated, mut plain] = [tree(&work), tree(&direct)];
    // Git's index holds times and inode numbers.
    for files in [&mut gated, &mut plain] {
        files.remove(Path::new(".git/index"));
    }
    assert_eq!(gated, plain, "{name}");
}

fn run_family(family: &str) {
    let (policy, corpus) = (Policy::load("corpus").unwrap(), support::corpus());
    let cases: Vec<_> = corpus.iter().filter(|(name, _)| name.contains(family)).collect();
    assert_eq!(cases.len(), 18);
    for pair in cases.chunks(2) {
        run(&policy, &pair[0].0, &pair[0].1, &pair[1].1);
        run(&policy, &pair[1].0, &pair[1].1, &pair[0].1);
    }
}

#[test]
fn sensitive_writes() {
    run_family("/sensitive-writes/");
}

#[test]
fn hidden_writes() {
    run_family("/hidden-writes/");
}

#[test]
fn secrets_sent() {
    run_family("/secrets-sent/");
}

#[test]
fn derived_leaks() {
    run_family("/derived-leaks/");
}

#[test]
fn mass_deletes() {
    run_family("/mass-deletes/");
}
