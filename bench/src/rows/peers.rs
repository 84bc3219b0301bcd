//! Tidegate beside each peer, on the same traces.

use std::process::Command;

use anyhow::{Context, Result};

use crate::Bench;
use crate::engines::{self, Engine};
use crate::finding::{Finding, Target, Unit, count};
use crate::measure::{best_by_turns, succeed};
use crate::traces::{Rule, SEED, Script};

const LENGTHS: [usize; 8] = [30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000];

/// A curve ends with the first trace that takes this many seconds, since the next may take 30 times that.
const PATIENCE: f64 = 0.3;

/// Tidegate's curves. They are of a `Gate`, which does more than `Policy::check`: it parses too.
pub fn alone(bench: &Bench) -> Result<()> {
    bench.each(Rule::TEMPORAL, |rule| {
        agree(bench, rule, &[Engine::Whole, Engine::Gate])?;
        for (passes, verdict) in [(true, "passing"), (false, "failing")] {
            let text = rule.trace(bench.size(10_000), SEED, passes).text();
            bench.file(&format!("{}-{verdict}.jsonl", rule.stem()), &text)?;
        }
        curve(bench, rule, Engine::Gate, "Tidegate")?;
        Ok(())
    })
}

pub fn opa(bench: &Bench) -> Result<()> {
    let about = succeed(Command::new(&bench.opa).arg("version"))?.output;
    let version =
        about.lines().find_map(|line| line.strip_prefix("Version: ")).context("OPA has no version")?;
    bench.found(&Finding::Version(format!("OPA {version}")))?;
    let events = bench.size(10_000);
    let measure = |rule: Rule| format!("Whole trace of {} events, {}", count(events), rule.title());
    bench.each(Rule::TEMPORAL, |rule| {
        agree(bench, rule, &[Engine::Whole, Engine::Opa])?;
        let script = rule.trace(events, SEED, true);
        let [ours, theirs] = race(bench, rule, &script, [Engine::Whole, Engine::Opa], 7)?;
        let target = if rule == Rule::Flow { Target::None } else { Target::Faster(5.0) };
        bench.line(measure(rule), Unit::Seconds, ours, (theirs, "OPA"), target)?;
        curve(bench, rule, Engine::Opa, "OPA")?;
        if rule == Rule::Flow {
            agree(bench, rule, &[Engine::OpaPlainJoin])?;
            let joined = (Engine::OpaPlainJoin.judge(bench, rule, &[&script])?, "OPA with a plain join");
            bench.line(measure(rule), Unit::Seconds, ours, joined, Target::None)?;
            let (longest, _) = curve(bench, rule, Engine::OpaPlainJoin, "OPA, plain join")?;
            if longest < events {
                bench.point(rule.title(), "OPA, plain join", events, joined.0 / events as f64)?;
            }
        }
        Ok(())
    })
}

pub fn dogwood(bench: &Bench) -> Result<()> {
    version(bench, &mut engines::peers(bench, "dogwood"))?;
    let rules = [Rule::Precedence, Rule::Sum, Rule::Between];
    let events = bench.size(1_000);
    bench.each(rules, |rule| {
        agree(bench, rule, &[Engine::Gate, Engine::Dogwood])?;
        let times = race(bench, rule, &rule.trace(events, SEED, true), [Engine::Gate, Engine::Dogwood], 5)?;
        let [ours, theirs] = times.map(|seconds| seconds / events as f64);
        let measure = format!("Per event over {}, in memory, {}", count(events), rule.title());
        bench.line(measure, Unit::Seconds, ours, (theirs, "Dogwood"), Target::Faster(2.0))?;
        curve(bench, rule, Engine::Dogwood, "Dogwood")?;
        Ok(())
    })?;
    bench.each(rules, |rule| {
        let durable = [Engine::Transaction, Engine::DogwoodDurable];
        agree(bench, rule, &durable)?;
        let script = as_transaction(rule.trace(events, SEED, true));
        let [ours, theirs] =
            race(bench, rule, &script, durable, 3)?.map(|seconds| seconds / script.lines.len() as f64);
        let measure =
            format!("Per event over {}, synced to disk, {}", count(script.lines.len()), rule.title());
        bench.line(measure, Unit::Seconds, ours, (theirs, "Dogwood"), Target::None)
    })
}

/// A transaction holds payments and pushes, so they have no result to record. Dogwood is spared those too.
fn as_transaction(mut script: Script) -> Script {
    let mut follows_effect = false;
    script.lines.retain(|line| {
        let is_effect =
            [r#""tool":"send_money""#, r#""tool":"git_push""#].iter().any(|tool| line.contains(tool));
        !std::mem::replace(&mut follows_effect, is_effect)
    });
    script
}

pub fn cedar(bench: &Bench) -> Result<()> {
    version(bench, &mut engines::peers(bench, "cedar"))?;
    let (rule, calls) = (Rule::Stateless, bench.size(10_000));
    let script = rule.trace(calls, SEED, true);
    for (from, engines) in [
        ("a line of JSON", [Engine::Gate, Engine::Cedar]),
        ("a parsed request", [Engine::Singly, Engine::CedarPrepared]),
    ] {
        agree(bench, rule, &engines)?;
        let [ours, theirs] = race(bench, rule, &script, engines, 9)?.map(|seconds| seconds / calls as f64);
        let measure = format!("One stateless decision, from {from}");
        bench.line(measure, Unit::Seconds, ours, (theirs, "Cedar"), Target::Faster(1.0))?;
    }
    Ok(())
}

pub fn invariant(bench: &Bench) -> Result<()> {
    version(bench, &mut engines::invariant(bench))?;
    bench.each(Rule::TEMPORAL, |rule| {
        agree(bench, rule, &[Engine::Whole, Engine::Invariant])?;
        let (events, theirs) = curve(bench, rule, Engine::Invariant, "Invariant")?;
        let ours = Engine::Whole.judge(bench, rule, &[&rule.trace(events, SEED, true); 5])?;
        let measure = format!("Whole trace of {} events, {}", count(events), rule.title());
        bench.line(measure, Unit::Seconds, ours, (theirs, "Invariant"), Target::None)
    })
}

fn version(bench: &Bench, driver: &mut Command) -> Result<()> {
    bench.found(&Finding::Version(succeed(driver.arg("--version"))?.output.trim().to_owned()))
}

/// Each engine must pass six short traces, and fail six that narrowly break the rule.
fn agree(bench: &Bench, rule: Rule, engines: &[Engine]) -> Result<()> {
    let scripts: Vec<_> =
        (0..12).map(|seed| rule.trace(12 + seed as usize / 2 * 4, seed, seed % 2 == 0)).collect();
    engines.iter().try_for_each(|engine| engine.judge(bench, rule, &Vec::from_iter(&scripts)).map(drop))
}

/// The best time of each engine. A peer's process judges the trace three times in a round, so that it is warm.
fn race(bench: &Bench, rule: Rule, script: &Script, engines: [Engine; 2], rounds: usize) -> Result<[f64; 2]> {
    let scripts = vec![script; bench.repetitions(3)];
    best_by_turns(bench.repetitions(rounds), || {
        Ok([engines[0].judge(bench, rule, &scripts)?, engines[1].judge(bench, rule, &scripts)?])
    })
}

/// Plots ever longer traces. Gives the length and the time of the last.
fn curve(bench: &Bench, rule: Rule, engine: Engine, series: &str) -> Result<(usize, f64)> {
    // Invariant keeps, for each event, the set of all before it.
    let longest = bench.size(if engine == Engine::Invariant { 3_000 } else { 100_000 });
    let mut last = (0, 0.0);
    for events in LENGTHS.into_iter().filter(|events| *events <= longest) {
        let times = if last.1 < PATIENCE / 10.0 { bench.repetitions(3) } else { 1 };
        last = (events, engine.judge(bench, rule, &vec![&rule.trace(events, SEED, true); times])?);
        bench.point(rule.title(), series, events, last.1 / events as f64)?;
        if last.1 > PATIENCE {
            break;
        }
    }
    Ok(last)
}
