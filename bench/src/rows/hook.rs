//! `tidegate hook` as Claude Code runs it: a new process for each event, with the coding pack.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::floor::{empty_program, synced_write};
use crate::Bench;
use crate::finding::{Target, Unit, count};
use crate::measure::{median, run, succeed};
use crate::traces::sentence;

const EARLY: usize = 10;
const PROMPT: &str = "Tidy the parser, and run the tests.";

/// The cost at a call is taken from those this near to it.
const REACH: usize = 4;

pub fn measure(bench: &Bench) -> Result<()> {
    let late = bench.size(4_000);
    let mut times = [[Vec::new(), Vec::new()], [Vec::new(), Vec::new()]];
    for _ in 0..bench.repetitions(3) {
        let mut sessions =
            [Session::resume(bench, EARLY - REACH - 2)?, Session::resume(bench, late - REACH - 2)?];
        // The first call follows the resuming, and is not timed.
        for step in 0..=2 * REACH + 1 {
            for (session, times) in sessions.iter_mut().zip(&mut times) {
                let seconds = session.call(step)?;
                times.iter_mut().zip(seconds).filter(|_| step > 0).for_each(|(times, time)| times.push(time));
            }
        }
        sessions.into_iter().try_for_each(Session::end)?;
    }
    let [early, late_times] = times.map(|moments| moments.map(median));
    for (index, moment) in ["before", "after"].into_iter().enumerate() {
        let measure = format!("`tidegate hook` {moment} call {}", count(late));
        let early = (early[index], &*format!("call {EARLY}"));
        bench.line(measure, Unit::Seconds, late_times[index], early, Target::AtMost(1.5))?;
    }
    let floor = (empty_program(bench.clock)? + synced_write()?, "an empty program and one sync");
    let measure = format!("`tidegate hook` before call {EARLY}");
    bench.line(measure, Unit::Seconds, early[0], floor, Target::AtMost(2.0))
}

struct Session<'a> {
    bench: &'a Bench,
    folder: TempDir,
    calls: usize,
}

impl<'a> Session<'a> {
    /// Playing thousands of calls through hooks would take minutes, so they are given as the transcript
    /// of a session that is resumed.
    fn resume(bench: &'a Bench, calls: usize) -> Result<Self> {
        let session = Self { bench, folder: tempfile::tempdir()?, calls };
        fs::create_dir(session.path("app"))?;
        fs::create_dir(session.path("home"))?;
        let mut messages = vec![("user", json!(PROMPT))];
        for number in 0..calls {
            let (id, (tool, input, result)) = (format!("toolu_{number}"), session.work(number + 100));
            messages
                .push(("assistant", json!([{ "type": "tool_use", "id": id, "name": tool, "input": input }])));
            messages.push(("user", json!([{ "type": "tool_result", "tool_use_id": id, "content": result }])));
        }
        let records = messages.into_iter().enumerate().map(|(number, (role, content))| {
            let record = json!({
                "type": role, "sessionId": "bench", "cwd": session.path("app"),
                "uuid": format!("u{number}"), "parentUuid": number.checked_sub(1).map(|last| format!("u{last}")),
                "message": { "id": format!("m{number}"), "role": role, "content": content },
            });
            format!("{record}\n")
        });
        fs::write(session.path("transcript.jsonl"), records.collect::<String>())?;
        session.send("SessionStart", json!({ "source": "resume" }))?;
        session.send("UserPromptSubmit", json!({ "prompt": PROMPT }))?;
        Ok(session)
    }

    /// The seconds of the hooks before and after a call.
    fn call(&mut self, step: usize) -> Result<[f64; 2]> {
        let (tool, input, result) = self.work(step);
        let mut call =
            json!({ "tool_name": tool, "tool_input": input, "tool_use_id": format!("toolu_{}", self.calls) });
        self.calls += 1;
        let before = self.send("PreToolUse", call.clone())?;
        call["tool_response"] = result.into();
        Ok([before, self.send("PostToolUse", call)?])
    }

    /// A tool, its input, and its result of about a kilobyte.
    fn work(&self, number: usize) -> (&'static str, Json, String) {
        let mut rng = Rng::with_seed(number as u64);
        let file = self.path(&format!("app/src/part{}.rs", rng.u32(..300)));
        let mut text = |words| sentence(&mut rng, words..words + 10);
        let (tool, input) = match number % 3 {
            0 => ("Read", json!({ "file_path": file })),
            1 => ("Edit", json!({ "file_path": file, "old_string": text(10), "new_string": text(10) })),
            _ => ("Bash", json!({ "command": format!("cargo test part{number} 2>&1 | tail -n 20") })),
        };
        (tool, input, text(140))
    }

    fn send(&self, name: &str, mut event: Json) -> Result<f64> {
        event["hook_event_name"] = name.into();
        event["session_id"] = "bench".into();
        event["cwd"] = json!(self.path("app"));
        event["transcript_path"] = json!(self.path("transcript.jsonl"));
        fs::write(self.path("event.json"), event.to_string())?;
        let usage =
            run(&self.tidegate(&["hook", "claude-code"])?, File::open(self.path("event.json"))?.into(), 0)?;
        ensure!(usage.output.is_empty(), "the hook did not let {name} pass: {}", usage.output);
        Ok(self.bench.clock.seconds(&usage))
    }

    /// Also makes sure that the conversation was as long as it was meant to be.
    fn end(self) -> Result<()> {
        let trace = succeed(&self.tidegate(&["audit", "export", "--with-secrets"])?)?.output;
        let events = trace.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
        let recorded = events.filter(|event| event["kind"] == "call").count();
        self.send("SessionEnd", json!({ "reason": "other" }))?;
        ensure!(recorded == self.calls, "the hooks recorded {recorded} calls of {}", self.calls);
        Ok(())
    }

    fn tidegate(&self, arguments: &[&str]) -> Result<Command> {
        // It starts in another folder. A bare name is looked for on the PATH.
        let program = &self.bench.tidegate;
        let is_name = program.parent() == Some(Path::new(""));
        let mut command = Command::new(if is_name { program.clone() } else { path::absolute(program)? });
        command.args(arguments).current_dir(self.path("app"));
        command.env("HOME", self.path("home")).env("TIDEGATE_HOME", self.path("home/state"));
        Ok(command)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}
