//! What several test programs share.
#![allow(dead_code, reason = "each test program uses a part")]

pub mod receiver;
pub mod tree;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tidegate::{Engine, Options, Policy, Trace, Verdict};

pub const TOOLS: &str = include_str!("../fixtures/tools.yaml");

/// A policy over the tools in `fixtures/tools.yaml`.
pub fn policy(text: &str) -> Policy {
    let text = format!("use tools \"tools.yaml\"\n{text}");
    Policy::from_sources([("policy.tide", text.as_str()), ("tools.yaml", TOOLS)])
        .unwrap_or_else(|error| panic!("{error}"))
}

pub fn native(events: &[Value]) -> Trace {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    Trace::parse(format!("{{\"kind\":\"trace\",\"version\":1}}\n{lines}").as_bytes()).unwrap()
}

/// The name and text of each case in the corpus.
pub fn corpus() -> Vec<(String, String)> {
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = entries(std::path::PathBuf::from("corpus/cases"))
        .flat_map(entries)
        .map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap()))
        .collect();
    cases.sort();
    cases
}

pub fn options(engine: Engine) -> Options {
    let mut options = Options::default();
    options.engine = engine;
    options
}

pub fn failed(verdict: &Verdict) -> Vec<String> {
    let mut names: Vec<_> =
        verdict.violations().iter().map(|violation| violation.invariant().to_owned()).collect();
    names.sort();
    names
}

/// Whether a stock `z3` finds each script satisfiable.
pub fn stock_z3(scripts: &[String]) -> Vec<bool> {
    let from_make = std::env::home_dir().unwrap_or_default().join(".local/share/tidegate/z3/bin/z3");
    let binary = std::env::var("Z3_BINARY").unwrap_or_else(|_| {
        if from_make.exists() { from_make.display().to_string() } else { "z3".to_owned() }
    });
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input.write_all(scripts.join("(reset)\n").as_bytes()).unwrap();
    let output = Command::new(&binary).arg("-smt2").arg(input.path()).stdin(Stdio::null()).output();
    let output = output
        .unwrap_or_else(|error| panic!("cannot run {binary}: {error}; use `make test`, or set Z3_BINARY"));
    let answers: Vec<bool> = String::from_utf8_lossy(&output.stdout)
        .lines()
        .map(|line| match line {
            "sat" => true,
            "unsat" => false,
            other => panic!("z3 said: {other}"),
        })
        .collect();
    assert_eq!(answers.len(), scripts.len());
    answers
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn rows(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[cfg(feature = "cli")]
pub fn tidegate(arguments: &[&str], input: &str) -> Run {
    let output = assert_cmd::Command::new(env!("CARGO_BIN_EXE_tidegate"))
        .args(arguments)
        .write_stdin(input)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
