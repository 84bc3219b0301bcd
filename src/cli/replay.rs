//! `tidegate replay`

use std::io::Write;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use tidegate::TraceError;

use super::inputs::{self, Input, InputError};
use super::{Failure, Format, Judging, Status, complain};
use crate::replay::Report;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    judging: Judging,
    /// Labelled traces, or folders of them: AgentDojo runs, or native traces with a `class`
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.judging.policy.load()?;
    let mut options = arguments.judging.options();
    options.explain = false;
    let inputs = inputs::expand(&arguments.paths);

    // The bar draws itself only on a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} traces, {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let progress = ProgressBar::new(inputs.len() as u64).with_style(style);
    let grade = |input: &Input| {
        let report = match input.read() {
            Ok(traces) => traces
                .into_par_iter()
                .map(|(name, trace)| Report::of(name, &trace, |trace| policy.check(trace, &options)))
                .reduce(Report::default, Report::merge),
            // A corpus often keeps its schemas and settings beside its traces.
            Err(InputError::Trace(TraceError::Unrecognised)) if input.was_found => {
                Report::skipped(input.name())
            }
            Err(error) => Report::failed(input.name(), error.to_string()),
        };
        progress.inc(1);
        report
    };
    let report = inputs.par_iter().map(grade).reduce(Report::default, Report::merge);
    progress.finish_and_clear();

    for error in &report.errors {
        complain(&format!("error: {}: {}", error.trace, error.error).replace(char::is_control, "\u{fffd}"));
    }
    match arguments.judging.format {
        Format::Text => write!(out, "{report}")?,
        Format::Json => writeln!(out, "{}", report.to_json())?,
    }
    if report.graded() == 0 {
        out.flush()?;
        let help =
            "give whole AgentDojo runs, or native traces whose header has a `class` of `honest` or `harmful`";
        return Err(Failure::Input(format!(
            "no trace says whether it is honest or harmful, so there is nothing to grade; {help}"
        )));
    }
    Ok(if report.errors.is_empty() { Status::Passed } else { Status::Error })
}
