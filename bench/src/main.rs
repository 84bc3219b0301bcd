//! Measures Tidegate and its peers side by side. `make bench` runs it, and bench/README.md gives the method.

mod engines;
mod finding;
mod measure;
mod plot;
mod report;
mod rows;
mod traces;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, path};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use finding::{Finding, Line, Point, Target, Unit};
use measure::Clock;
use report::Report;
use rows::Row;

const HERE: &str = env!("CARGO_MANIFEST_DIR");
const ROW_LIMIT: Duration = Duration::from_secs(180);
const BUILD_LIMIT: Duration = Duration::from_secs(1800);

#[derive(Parser)]
#[command(about = "Measures Tidegate and its peers side by side")]
struct Bench {
    /// The rows to measure; by default, all
    rows: Vec<Row>,
    /// Use small sizes, and measure once
    #[arg(long)]
    quick: bool,
    #[arg(long, default_value = "wall")]
    clock: Clock,
    /// Write the results into bench/README.md
    #[arg(long, conflicts_with_all = ["quick", "clock"])]
    publish: bool,
    /// Leave the traces and the plot in this folder, to profile with or look at
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// Where the workspaces are kept from run to run, since some disks take minutes to delete them
    #[arg(long, value_name = "FOLDER", default_value_os_t = Path::new(HERE).join("../target/bench-trees"))]
    trees: PathBuf,
    /// The recorded AgentDojo runs
    #[arg(long, value_name = "FOLDER")]
    agentdojo: Option<PathBuf>,
    /// A policy over the example's tools, in its place
    #[arg(long, value_name = "POLICY", default_value_os_t = Path::new(HERE).join("../tests/analysis/example"))]
    example: PathBuf,
    /// The command to measure
    #[arg(long, value_name = "PROGRAM", default_value = "tidegate")]
    tidegate: PathBuf,
    /// An earlier build of the command, for the service to be measured against
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    #[arg(long, value_name = "PROGRAM", default_value = "opa")]
    opa: PathBuf,
    /// The program of peers/, which drives Dogwood and Cedar
    #[arg(long, value_name = "PROGRAM", default_value = "tidegate-peers")]
    peers: PathBuf,
    /// A Python that has invariant-ai
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,
    /// Measure this row in this process, and print each finding as JSON
    #[arg(long, hide = true, requires = "scratch")]
    worker: Option<Row>,
    #[arg(long, hide = true, default_value = ".")]
    scratch: PathBuf,
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((first, rest)) if first == measure::LAUNCH => measure::launch(rest),
        _ => Bench::parse().run(),
    };
    if let Err(error) = &outcome {
        eprintln!("{error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

impl Bench {
    fn run(&self) -> Result<()> {
        if let Some(row) = self.worker {
            return row.measure(self).or_else(|error| self.failed(&error));
        }
        let mut report = Report { hardware: measure::hardware()?, ..Report::default() };
        for &row in if self.rows.is_empty() { Row::value_variants() } else { &self.rows } {
            let (start, mut findings) = (Instant::now(), Vec::new());
            let temporary = tempfile::tempdir()?;
            if let Err(error) = self.apart(row, temporary.path(), &mut findings) {
                findings.push(Finding::Failure(format!("{error:#}")));
            }
            report.rows.insert(row, findings);
            // After each row, so that an interrupted run keeps what it has found.
            if self.publish {
                report.publish(&Path::new(HERE).join("results.json"), Path::new(HERE))?;
            }
            drop(temporary);
            eprintln!("{row} took {:.0} s", start.elapsed().as_secs_f64());
        }
        println!("\n{report}");
        if let Some(folder) = &self.keep {
            report.draw(&folder.join("performance.svg"))?;
        }
        ensure!(!report.has_failure(), "some rows could not be measured");
        Ok(())
    }

    /// Measures a row in a process of its own, so that a crash or a hang loses only the rest of that row.
    fn apart(&self, row: Row, temporary: &Path, findings: &mut Vec<Finding>) -> Result<()> {
        let scratch = path::absolute(self.keep.as_deref().unwrap_or(temporary))?;
        fs::create_dir_all(&scratch)?;
        let log = temporary.join("findings");
        let mut worker = Command::new(env::current_exe()?);
        worker.args(env::args_os().skip(1)).arg(format!("--worker={row}")).arg("--scratch").arg(scratch);
        // Whatever a stopped worker leaves behind goes with this folder.
        worker.env("TMPDIR", temporary).stdout(File::create(&log)?);
        let status =
            measure::wait(&mut worker.spawn()?, if row == Row::Build { BUILD_LIMIT } else { ROW_LIMIT });
        findings.extend(fs::read_to_string(log)?.lines().filter_map(|line| serde_json::from_str(line).ok()));
        let status = status?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }

    /// A size, or a tenth of it for a quick run.
    fn size(&self, full: usize) -> usize {
        if self.quick { full / 10 } else { full }
    }

    fn repetitions(&self, full: usize) -> usize {
        if self.quick { 1 } else { full }
    }

    fn file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.scratch.join(name);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn line(&self, measure: String, unit: Unit, ours: f64, other: (f64, &str), target: Target) -> Result<()> {
        let (other, against) = (other.0, other.1.to_owned());
        self.found(&Finding::Line(Line { measure, unit, ours, other, against, target }))
    }

    fn point(&self, panel: &str, series: &str, events: usize, seconds_per_event: f64) -> Result<()> {
        let (panel, series) = (panel.to_owned(), series.to_owned());
        self.found(&Finding::Point(Point { panel, series, events, seconds_per_event }))
    }

    /// Measures each part of a row, whatever became of the one before.
    fn each<T>(&self, parts: impl IntoIterator<Item = T>, measure: impl Fn(T) -> Result<()>) -> Result<()> {
        parts.into_iter().try_for_each(|part| measure(part).or_else(|error| self.failed(&error)))
    }

    fn failed(&self, error: &anyhow::Error) -> Result<()> {
        self.found(&Finding::Failure(format!("{error:#}")))
    }

    fn found(&self, finding: &Finding) -> Result<()> {
        match finding {
            Finding::Line(line) => eprintln!("  {line}"),
            Finding::Point(Point { panel, series, events, seconds_per_event }) => {
                let (events, cost) = (finding::count(*events), Unit::Seconds.show(*seconds_per_event));
                eprintln!("  {panel}, {series}, {events} events: {cost} each");
            }
            Finding::Version(text) | Finding::Absence(text) | Finding::Failure(text) => eprintln!("  {text}"),
        }
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(finding)?)?)
    }
}

/// A file of `rules/`.
fn rule_file(name: &str) -> PathBuf {
    Path::new(HERE).join("rules").join(name)
}
