//! The cost of one event, early and late in a task.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tidegate::{Gate, Options, Policy};

use crate::Bench;
use crate::engines::append;
use crate::finding::{Finding, Target, Unit, count};
use crate::measure::quantile;
use crate::traces::{SEED, Script, task};

const EARLY: usize = 1_000;

/// The cost at an event is taken from those this near to it.
const REACH: usize = 500;

/// For all the runs of one policy. A cost that grows is then reported from as far as the first run got.
const PATIENCE: Duration = Duration::from_secs(20);

pub fn measure(bench: &Bench) -> Result<()> {
    let wanted = bench.size(100_000);
    let script = task(wanted + REACH, SEED, true);
    bench.each(super::policies(bench), |(name, path)| {
        let (policy, deadline) = (Policy::load(path)?, Instant::now() + PATIENCE);
        let mut runs = vec![times(bench, &policy, &script, deadline)?];
        for _ in 1..bench.repetitions(5) {
            let run = times(bench, &policy, &script, deadline)?;
            runs.extend(Some(run).filter(|run| run.len() == script.lines.len()));
        }
        let late = wanted.min(runs[0].len().saturating_sub(REACH));
        ensure!(late >= EARLY, "{name} did not reach event {} in time", count(EARLY));
        if late < wanted {
            bench
                .found(&Finding::Failure(format!("{name} did not reach event {} in time", count(wanted))))?;
        }
        let around =
            |event: usize| runs.iter().flat_map(move |times| &times[event - REACH..event + REACH]).copied();
        for (statistic, share) in [("median", 0.5), ("p99", 0.99)] {
            let measure = format!("Append and decide at event {}, {name}, {statistic}", count(late));
            let early = (quantile(around(EARLY), share), &*format!("at event {}", count(EARLY)));
            bench.line(measure, Unit::Seconds, quantile(around(late), share), early, Target::AtMost(2.0))?;
        }
        for event in [1_000, 3_000, 10_000, 30_000, 100_000].into_iter().filter(|event| *event <= late) {
            let mean = around(event).sum::<f64>() / around(event).count() as f64;
            bench.point(name, "Tidegate", event, mean)?;
        }
        Ok(())
    })
}

/// The seconds of each event that is reached before the deadline.
fn times(bench: &Bench, policy: &Policy, script: &Script, deadline: Instant) -> Result<Vec<f64>> {
    let mut gate = Gate::new(policy, &Options::default());
    let mut times = Vec::with_capacity(script.lines.len());
    for line in script.lines.iter().take_while(|_| Instant::now() < deadline) {
        let (passes, seconds) = bench.clock.time(|| append(&mut gate, line))?;
        ensure!(passes, "the policy stops the honest task at event {}", times.len() + 1);
        times.push(seconds);
    }
    Ok(times)
}
