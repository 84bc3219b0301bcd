//! `tidegate check`

use std::io::Write;
use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::json;
use tidegate::{Outcome, Verdict};

use super::inputs::{self, Input};
use super::{Failure, Format, Judging, PolicyChoice, Status, complain};
use crate::replay::escape::shown;

/// Traces are judged in parallel this many at a time, so that output keeps its order and flows.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    judging: Judging,
    /// Trace files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.policy.load()?;
    let options = arguments.judging.options();
    let judge = |input: &Input| match input.read() {
        Ok(traces) => traces
            .into_par_iter()
            .map(|(name, trace)| (name, policy.check(&trace, &options).map_err(|error| error.to_string())))
            .collect(),
        Err(error) => vec![(input.name(), Err(error.to_string()))],
    };
    let inputs = inputs::expand(&arguments.paths);
    let mut statuses = Vec::new();
    for batch in inputs.chunks(BATCH) {
        let verdicts: Vec<_> = batch.par_iter().flat_map(judge).collect();
        for (name, verdict) in verdicts {
            statuses.push(match &verdict {
                Ok(verdict) if verdict.outcome() == Outcome::Commit => Status::Passed,
                Ok(_) => Status::Stopped,
                Err(_) => Status::Error,
            });
            print(&name, verdict, arguments.judging.format, out)?;
        }
        out.flush()?;
    }
    if statuses.len() > 1 && arguments.judging.format == Format::Text {
        let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
        let (passed, stopped, unread) = (count(Status::Passed), count(Status::Stopped), count(Status::Error));
        writeln!(
            out,
            "{} traces: {passed} may commit, {stopped} stopped, {unread} in error",
            statuses.len()
        )?;
    }
    Ok(statuses.into_iter().max().unwrap_or(Status::Error))
}

fn print(
    name: &str,
    verdict: Result<Verdict, String>,
    format: Format,
    out: &mut impl Write,
) -> std::io::Result<()> {
    #[derive(serde::Serialize)]
    struct Line {
        trace: String,
        #[serde(flatten)]
        verdict: Verdict,
    }
    match (format, verdict) {
        (Format::Json, Ok(verdict)) => writeln!(out, "{}", json!(Line { trace: name.to_owned(), verdict })),
        (Format::Json, Err(error)) => {
            writeln!(
                out,
                "{}",
                json!({ "trace": name, "verdict": "error", "error": format!("{name}: {error}") })
            )
        }
        (Format::Text, Ok(verdict)) => writeln!(
            out,
            "{}: {verdict}{}",
            shown(name),
            if verdict.violations().is_empty() { "" } else { "\n" }
        ),
        (Format::Text, Err(error)) => {
            out.flush().map(|()| complain(&format!("error: {}: {error}", shown(name))))
        }
    }
}
