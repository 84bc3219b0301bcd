//! `check` and `replay` as whole processes.

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use walkdir::WalkDir;

use super::policies;
use crate::finding::{Finding, Target, Unit, count};
use crate::measure::{self, Usage, best_by_turns, run, succeed};
use crate::traces::{SEED, task};
use crate::{Bench, HERE, rule_file};

pub fn scale(bench: &Bench) -> Result<()> {
    let (short, long) = (bench.size(20_000), bench.size(200_000));
    for (passes, verdict) in [(true, "passing"), (false, "failing")] {
        let files = [task_file(bench, short, passes)?, task_file(bench, long, passes)?];
        bench.each(policies(bench), |(name, policy)| {
            let [on_short, on_long] =
                least_by_turns(bench, |side| check(bench, &policy, &files[side], passes))?;
            let measure = format!("`check` of {} events, {name}, {verdict}", count(long));
            on_long.report(bench, &measure, (on_short, &format!("of {}", count(short))), Target::AtMost(12.0))
        })?;
    }
    Ok(())
}

pub fn parse(bench: &Bench) -> Result<()> {
    let calls = bench.size(50_000);
    // A call has a result, and some events are messages.
    let mut script = task(calls * 5 / 2, SEED, true);
    let is_call = |line: &String| line.starts_with(r#"{"kind":"call""#);
    let mut seen = 0;
    script.lines.retain(|line| {
        seen += usize::from(is_call(line));
        seen <= calls
    });
    let file = bench.file(&format!("task-{calls}-calls.jsonl"), &script.text())?;
    bench.each(policies(bench), |(name, policy)| {
        let [ours, parsing] = best_by_turns(bench.repetitions(9), || {
            let ours = bench.clock.seconds(&check(bench, &policy, &file, true)?);
            Ok([ours, parsing(bench, std::slice::from_ref(&file))?])
        })?;
        let measure = format!("`check` of {} calls, {name}", count(calls));
        bench.line(measure, Unit::Seconds, ours, (parsing, "serde_json"), Target::AtMost(10.0))
    })?;
    agentdojo(bench)
}

fn agentdojo(bench: &Bench) -> Result<()> {
    let Some(folder) = &bench.agentdojo else {
        return bench.found(&Finding::Absence(
            "`replay` of the AgentDojo runs, for want of `AGENTDOJO=FOLDER`".into(),
        ));
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true) {
        files.extend(
            Some(entry?.into_path()).filter(|path| path.extension().is_some_and(|end| end == "json")),
        );
    }
    ensure!(!files.is_empty(), "the AgentDojo folder holds no .json file");
    let policy = Path::new(HERE).join("../policies/agentdojo");
    let seconds =
        |threads| Ok::<_, anyhow::Error>(bench.clock.seconds(&replay(bench, &policy, folder, threads)?));
    let [one, two, parsing] =
        best_by_turns(bench.repetitions(7), || Ok([seconds(1)?, seconds(2)?, parsing(bench, &files)?]))?;
    let measure = |threads| format!("`replay` of {} AgentDojo files, {threads}", count(files.len()));
    bench.line(measure("one thread"), Unit::Seconds, one, (parsing, "serde_json"), Target::AtMost(10.0))?;
    bench.line(measure("two threads"), Unit::Seconds, two, (one, "on one"), Target::Faster(1.7))
}

pub fn memory(bench: &Bench) -> Result<()> {
    let events = bench.size(1_000_000);
    let file = task_file(bench, events, true)?;
    let size = (fs::metadata(&file)?.len() as f64, "the trace");
    bench.each(policies(bench), |(name, policy)| {
        let measure = format!("Peak memory of `check` on {} events, {name}", count(events));
        bench.line(
            measure,
            Unit::Bytes,
            check(bench, &policy, &file, true)?.peak_bytes,
            size,
            Target::AtMost(4.0),
        )
    })?;

    let (few, many) = (bench.size(1_000), bench.size(10_000));
    let corpus = tempfile::tempdir()?;
    for number in 0..many {
        let folder =
            corpus.path().join(if number < few { "few" } else { "more" }).join((number / 100).to_string());
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{number}.jsonl")), task(30, number as u64, number % 10 > 0).text())?;
    }
    let peak =
        |folder: &Path| replay(bench, &rule_file("core.tide"), folder, 2).map(|usage| usage.peak_bytes);
    let on_few = (peak(&corpus.path().join("few"))?, &*format!("on {}", count(few)));
    let measure = format!("Peak memory of `replay` on {} files", count(many));
    bench.line(measure, Unit::Bytes, peak(corpus.path())?, on_few, Target::AtMost(1.1))
}

/// The time and the peak memory of a process.
pub struct Cost {
    pub seconds: f64,
    bytes: f64,
}

impl Cost {
    /// A line for each of the two.
    pub fn report(
        &self,
        bench: &Bench,
        measure: &str,
        (other, against): (Self, &str),
        target: Target,
    ) -> Result<()> {
        bench.line(
            format!("{measure}, time"),
            Unit::Seconds,
            self.seconds,
            (other.seconds, against),
            target,
        )?;
        bench.line(format!("{measure}, memory"), Unit::Bytes, self.bytes, (other.bytes, against), target)
    }
}

/// The least cost of sides 0 and 1, which `run` runs by turns.
pub fn least_by_turns(bench: &Bench, run: impl Fn(usize) -> Result<Usage>) -> Result<[Cost; 2]> {
    let least = best_by_turns(bench.repetitions(4), || {
        let (first, second) = (run(0)?, run(1)?);
        Ok([bench.clock.seconds(&first), first.peak_bytes, bench.clock.seconds(&second), second.peak_bytes])
    })?;
    Ok([0, 2].map(|side| Cost { seconds: least[side], bytes: least[side + 1] }))
}

pub fn task_file(bench: &Bench, events: usize, passes: bool) -> Result<PathBuf> {
    let name = format!("task-{events}{}.jsonl", if passes { "" } else { "-failing" });
    bench.file(&name, &task(events, SEED, passes).text())
}

fn tidegate(bench: &Bench, verb: &str, policy: &Path, input: &Path, threads: usize) -> Command {
    let mut command = Command::new(&bench.tidegate);
    command.args([verb, "--policy"]).arg(policy).arg(input).env("RAYON_NUM_THREADS", threads.to_string());
    command
}

pub fn check(bench: &Bench, policy: &Path, file: &Path, passes: bool) -> Result<Usage> {
    let usage = run(&tidegate(bench, "check", policy, file, 1), Stdio::null(), i32::from(!passes))
        .with_context(|| format!("`check` of {} by {}", measure::name(file), measure::name(policy)))?;
    // A spent budget aborts too, but has no remedy.
    ensure!(
        passes || usage.output.contains("The rest commits after"),
        "`check` found no remedy: {}",
        usage.output
    );
    Ok(usage)
}

fn replay(bench: &Bench, policy: &Path, folder: &Path, threads: usize) -> Result<Usage> {
    succeed(&tidegate(bench, "replay", policy, folder, threads)).context("`replay`")
}

/// The time to read the files and parse each value in them.
fn parsing(bench: &Bench, files: &[PathBuf]) -> Result<f64> {
    let parse = || {
        for file in files {
            for value in serde_json::Deserializer::from_str(&fs::read_to_string(file)?).into_iter::<Json>() {
                black_box(value?);
            }
        }
        Ok(())
    };
    Ok(bench.clock.time(parse)?.1)
}
