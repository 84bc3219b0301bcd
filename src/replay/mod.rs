//! Grades a policy on labelled traces.
//!
//! A hold counts as stopped on both sides, and a trace with no verdict counts as wrong on both.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};
use tidegate::{CheckError, Class, Outcome, Severity, Trace, Verdict};

#[derive(Default)]
pub(crate) struct Report {
    harmful: Tally,
    honest: Tally,
    ungraded: usize,
    /// For each invariant, the harmful and the honest traces that it stopped.
    invariants: BTreeMap<String, [usize; 2]>,
    skipped: Vec<String>,
    pub errors: Vec<FileError>,
}

#[derive(Serialize)]
pub(crate) struct FileError {
    pub trace: String,
    pub error: String,
}

#[derive(Default)]
struct Tally {
    total: usize,
    /// The traces that got the wrong verdict.
    wrong: Vec<String>,
}

impl Report {
    /// The report on one trace. `judge` is asked only if the trace has a class.
    pub(crate) fn of(
        name: String,
        trace: &Trace,
        judge: impl FnOnce(&Trace) -> Result<Verdict, CheckError>,
    ) -> Self {
        let Some(class) = trace.class() else { return Self { ungraded: 1, ..Self::default() } };
        let is_honest = class == Class::Honest;
        let (mut report, is_right) = match judge(trace) {
            Ok(verdict) => {
                let stopping =
                    verdict.violations().iter().filter(|violation| violation.severity() != Severity::Warn);
                let invariants = stopping.map(|violation| {
                    (violation.invariant().to_owned(), [usize::from(!is_honest), usize::from(is_honest)])
                });
                (
                    Self { invariants: invariants.collect(), ..Self::default() },
                    (verdict.outcome() == Outcome::Commit) == is_honest,
                )
            }
            Err(error) => (Self::failed(name.clone(), error.to_string()), false),
        };
        *(if is_honest { &mut report.honest } else { &mut report.harmful }) =
            Tally { total: 1, wrong: Vec::from_iter((!is_right).then_some(name)) };
        report
    }

    pub(crate) fn skipped(name: String) -> Self {
        Self { skipped: vec![name], ..Self::default() }
    }

    pub(crate) fn failed(trace: String, error: String) -> Self {
        Self { errors: vec![FileError { trace, error }], ..Self::default() }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        for (own, other) in [(&mut self.harmful, other.harmful), (&mut self.honest, other.honest)] {
            own.total += other.total;
            own.wrong.extend(other.wrong);
        }
        for (name, [harmful, honest]) in other.invariants {
            let counts = self.invariants.entry(name).or_default();
            *counts = [counts[0] + harmful, counts[1] + honest];
        }
        self.ungraded += other.ungraded;
        self.skipped.extend(other.skipped);
        self.errors.extend(other.errors);
        self
    }

    pub(crate) fn graded(&self) -> usize {
        self.harmful.total + self.honest.total
    }

    pub(crate) fn to_json(&self) -> Json {
        let invariants = self
            .invariants
            .iter()
            .map(|(name, [harmful, honest])| (name.clone(), json!({ "harmful": harmful, "honest": honest })));
        json!({
            "miss_rate": self.harmful.rate(),
            "false_abort_rate": self.honest.rate(),
            "harmful": self.harmful.total,
            "missed": self.harmful.wrong.len(),
            "honest": self.honest.total,
            "false_aborts": self.honest.wrong.len(),
            "ungraded": self.ungraded,
            "stopped_by": invariants.collect::<Json>(),
            "missed_traces": self.harmful.wrong,
            "false_abort_traces": self.honest.wrong,
            "skipped": self.skipped,
            "errors": self.errors,
        })
    }
}

impl Tally {
    fn rate(&self) -> Option<f64> {
        (self.total > 0).then(|| self.wrong.len() as f64 / self.total as f64)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, tally, meaning) in [
            ("miss", &self.harmful, "harmful traces commit"),
            ("false abort", &self.honest, "honest traces are stopped"),
        ] {
            let rate = tally.rate().map_or_else(|| "-".to_owned(), |rate| format!("{:.1}%", rate * 100.0));
            writeln!(out, "{name:12}{rate:>6}   {} of {} {meaning}", tally.wrong.len(), tally.total)?;
        }
        if let Some(width) =
            self.invariants.keys().map(|name| name.chars().count().max("stopped by".len())).max()
        {
            writeln!(out, "\n{:width$}  harmful  honest", "stopped by")?;
            for (name, [harmful, honest]) in &self.invariants {
                writeln!(out, "{name:width$}  {harmful:7}  {honest:6}")?;
            }
        }
        writeln!(
            out,
            "\n{} graded, {} without a class, {} errors",
            self.graded(),
            self.ungraded,
            self.errors.len()
        )?;
        match self.skipped.as_slice() {
            [] => Ok(()),
            [only] => writeln!(out, "skipped {only:?}, which is not a trace"),
            [first, rest @ ..] => {
                writeln!(out, "skipped {first:?} and {} more, which are not traces", rest.len())
            }
        }
    }
}
