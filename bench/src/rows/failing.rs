//! What a `check` costs that fails, and so also explains and finds a remedy.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::commands::{check, least_by_turns, task_file};
use super::policies;
use crate::finding::{Target, Unit, count};
use crate::traces::{SEED, coding, tokens};
use crate::{Bench, HERE, rule_file};

pub fn transcript(bench: &Bench) -> Result<()> {
    let (calls, policy) = ([bench.size(300), bench.size(3_000)], Path::new(HERE).join("../policies/coding"));
    let file = |calls| bench.file(&format!("coding-{calls}.jsonl"), &coding(calls, SEED).text());
    let files = [file(calls[0])?, file(calls[1])?];
    let [short, long] = least_by_turns(bench, |side| check(bench, &policy, &files[side], false))?;
    let measure = format!("`check` of a failing coding task of {} calls, with its remedy", count(calls[1]));
    let against = (short.seconds, &*format!("of {}", count(calls[0])));
    bench.line(measure, Unit::Seconds, long.seconds, against, Target::AtMost(12.0))
}

pub fn large_result(bench: &Bench) -> Result<()> {
    let bytes = bench.size(10_000_000);
    let file = |name, passes| bench.file(name, &tokens(bytes, SEED, passes).text());
    let files = [file("tokens.jsonl", true)?, file("tokens-failing.jsonl", false)?];
    let what = format!("a result of {} full of tokens", Unit::Bytes.show(bytes as f64));
    against_passing(bench, &what, &rule_file("core.tide"), &files, 3.0)
}

pub fn long_task(bench: &Bench) -> Result<()> {
    let events = bench.size(200_000);
    let files = [task_file(bench, events, true)?, task_file(bench, events, false)?];
    bench.each(policies(bench), |(name, policy)| {
        against_passing(bench, &format!("{} events, {name}", count(events)), &policy, &files, 1.5)
    })
}

/// The first of the files passes, and the second fails.
fn against_passing(bench: &Bench, what: &str, policy: &Path, files: &[PathBuf; 2], most: f64) -> Result<()> {
    let [passing, failing] = least_by_turns(bench, |side| check(bench, policy, &files[side], side == 0))?;
    failing.report(bench, &format!("Failing `check` of {what}"), (passing, "passing"), Target::AtMost(most))
}
