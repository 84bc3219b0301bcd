//! Has one engine judge traces by one rule. No time includes starting a process or compiling the rule,
//! and none is given for a wrong verdict.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;
use tidegate::{Answer, Gate, Options, Outcome, Policy, Request, Runtime, Trace};

use crate::measure::{median, succeed};
use crate::traces::{Rule, Script};
use crate::{Bench, HERE, rule_file};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// `Policy::check` on a parsed trace.
    Whole,
    /// `Policy::check` on each event as a parsed trace of its own.
    Singly,
    /// `Gate::append` and `so_far` on each line of JSON.
    Gate,
    /// `Transaction::call` on each call, which journals and syncs it.
    Transaction,
    Opa,
    OpaPlainJoin,
    Invariant,
    Dogwood,
    DogwoodDurable,
    Cedar,
    /// With its requests built beforehand.
    CedarPrepared,
}

/// One judging of one trace. The peers' drivers print these as lines of JSON.
#[derive(Deserialize)]
struct Judged {
    passes: bool,
    seconds: f64,
}

impl Engine {
    /// The median time that the engine takes over `scripts`, each of which it must get right.
    pub fn judge(self, bench: &Bench, rule: Rule, scripts: &[&Script]) -> Result<f64> {
        let judged = match self {
            Self::Whole => ours(bench, rule, scripts, whole),
            Self::Singly => ours(bench, rule, scripts, singly),
            Self::Gate => ours(bench, rule, scripts, gate),
            Self::Transaction => ours(bench, rule, scripts, transaction),
            Self::Opa => opa(bench, rule.stem(), 3, scripts),
            Self::OpaPlainJoin => opa(bench, "flow-join", 1, scripts),
            Self::Invariant => driven(bench, invariant(bench), rule, scripts),
            Self::Dogwood => driven(bench, peers(bench, "dogwood"), rule, scripts),
            Self::DogwoodDurable => driven(bench, peers(bench, "dogwood-durable"), rule, scripts),
            Self::Cedar => driven(bench, peers(bench, "cedar"), rule, scripts),
            Self::CedarPrepared => driven(bench, peers(bench, "cedar-prepared"), rule, scripts),
        };
        let judged = judged.with_context(|| format!("{self:?} on {}", rule.title()))?;
        let verdicts: Vec<_> = judged.iter().map(|judged| judged.passes).collect();
        let expected: Vec<_> = scripts.iter().map(|script| script.passes).collect();
        ensure!(verdicts == expected, "on {}, {self:?} passes {verdicts:?}, not {expected:?}", rule.title());
        Ok(median(judged.iter().map(|judged| judged.seconds)))
    }
}

type Judge = fn(&Bench, &Policy, &Script) -> Result<(bool, f64)>;

fn ours(bench: &Bench, rule: Rule, scripts: &[&Script], judge: Judge) -> Result<Vec<Judged>> {
    let policy = Policy::load(rule_file(&format!("{}.tide", rule.stem())))?;
    let judged = |script| judge(bench, &policy, script).map(|(passes, seconds)| Judged { passes, seconds });
    scripts.iter().copied().map(judged).collect()
}

fn whole(bench: &Bench, policy: &Policy, script: &Script) -> Result<(bool, f64)> {
    check(bench, policy, &[Trace::parse(script.text().as_bytes())?])
}

fn singly(bench: &Bench, policy: &Policy, script: &Script) -> Result<(bool, f64)> {
    let alone = |line: &String| Script { lines: vec![line.clone()], passes: true }.text();
    let traces = script.lines.iter().map(|line| Trace::parse(alone(line).as_bytes()));
    check(bench, policy, &traces.collect::<Result<Vec<_>, _>>()?)
}

fn check(bench: &Bench, policy: &Policy, traces: &[Trace]) -> Result<(bool, f64)> {
    let options = Options::default();
    bench.clock.time(|| {
        let mut passes = true;
        for trace in traces {
            passes &= policy.check(trace, &options)?.outcome() == Outcome::Commit;
        }
        Ok(passes)
    })
}

/// Whether the task commits, and the time to append and decide each of its events.
pub fn gate(bench: &Bench, policy: &Policy, script: &Script) -> Result<(bool, f64)> {
    let mut gate = Gate::new(policy, &Options::default());
    bench.clock.time(|| {
        let mut passes = true;
        for line in &script.lines {
            passes &= append(&mut gate, line)?;
        }
        Ok(passes && gate.verdict()?.outcome() == Outcome::Commit)
    })
}

/// Appends an event, and decides whether the task may go on.
pub fn append(gate: &mut Gate, line: &str) -> Result<bool> {
    gate.append(line)?;
    Ok(gate.so_far()?.outcome() == Outcome::Commit)
}

fn transaction(bench: &Bench, policy: &Policy, script: &Script) -> Result<(bool, f64)> {
    let (home, workspace) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let runtime = Runtime::open(policy.clone(), &home)?;
    let mut task = runtime.begin(&workspace, |_: &Request| Ok("passed".to_owned()))?;
    bench.clock.time(|| {
        for line in &script.lines {
            let mut event: Json = serde_json::from_str(line)?;
            let arguments = event["args"].take();
            let Some(tool) = event["tool"].as_str() else { continue };
            match task.call(tool, arguments)? {
                Answer::Done(_) | Answer::Held(_) => {}
                Answer::Stopped(_) => return Ok(false),
                other => bail!("{tool}: {}", other.text()),
            }
        }
        Ok(true)
    })
}

/// Each time is the best of `count` evaluations of the prepared query in one process, so that it is warm.
fn opa(bench: &Bench, stem: &str, count: usize, scripts: &[&Script]) -> Result<Vec<Judged>> {
    let mut judged = Vec::new();
    for script in scripts {
        let input = bench.file("opa-input.json", &format!("[{}]", script.lines.join(",\n")))?;
        let mut command = Command::new(&bench.opa);
        command.args(["eval", "--metrics", "--strict-builtin-errors", "data.rule.passes"]);
        command.arg("--data").arg(rule_file(&format!("{stem}.rego"))).arg("--input").arg(input);
        command.arg(format!("--count={count}"));
        let usage = succeed(&command)?;
        let answer: Json = serde_json::from_str(&usage.output)?;
        let passes =
            answer["result"][0]["expressions"][0]["value"].as_bool().context("it gave no verdict")?;
        let timer = "timer_rego_query_eval_ns";
        let nanoseconds =
            answer["aggregated_metrics"][timer]["min"].as_f64().or(answer["metrics"][timer].as_f64());
        let nanoseconds = nanoseconds.context("it gave no time")?;
        judged.push(Judged { passes, seconds: nanoseconds / 1e9 });
    }
    Ok(judged)
}

pub fn invariant(bench: &Bench) -> Command {
    let mut command = Command::new(&bench.python);
    command.arg(Path::new(HERE).join("peers/run_invariant.py"));
    command
}

pub fn peers(bench: &Bench, mode: &str) -> Command {
    let mut command = Command::new(&bench.peers);
    command.arg(mode);
    command
}

/// A driver takes a rule's path, less its extension, and files of events.
fn driven(bench: &Bench, mut driver: Command, rule: Rule, scripts: &[&Script]) -> Result<Vec<Judged>> {
    let file =
        |(index, script): (usize, &&Script)| bench.file(&format!("{index}.jsonl"), &script.lines.join("\n"));
    let files: Vec<PathBuf> = scripts.iter().enumerate().map(file).collect::<Result<_>>()?;
    let usage = succeed(driver.arg(rule_file(rule.stem())).args(files))?;
    usage.output.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}
