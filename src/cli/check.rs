//! `tidegate check`

use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value as Json, json};
use tidegate::analysis::SpecCheck;
use tidegate::escape::shown;
use tidegate::{Options, Outcome, Policy, Severity, Verdict};

use super::inputs::{self, Input};
use super::sarif::{self, Format};
use super::{Engine, Failure, Limits, PolicyChoice, Status, complain, lint};

/// Traces are judged in parallel this many at a time, so that output keeps its order and flows.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    /// How verdicts are reached; the engines always agree
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    /// Text for a person, a line of JSON for each trace, or one SARIF log
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// List every cause: each call and each value that breaks an invariant, and not only the first
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    limits: Limits,
    /// Trace files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

struct Judged<'a> {
    name: String,
    path: &'a Path,
    /// The line of each event, where that is known.
    lines: Vec<usize>,
    verdict: Result<Verdict, String>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.policy.load()?;
    let mut options = arguments.limits.options(arguments.engine);
    options.remedy = arguments.format != Format::Sarif;
    options.every_cause = arguments.all;
    let mut log = sarif::Log::default();
    for invariant in policy.invariants() {
        log.rule(&invariant.name, &invariant.description, level(invariant.severity));
    }
    let inputs = inputs::expand(&arguments.paths);
    let (mut statuses, names) = (Vec::new(), SpecCheck::new(&policy));
    for batch in inputs.chunks(BATCH) {
        let judged: Vec<_> = batch
            .par_iter()
            .flat_map(|input| judge(input, &policy, &names, &options, arguments.format))
            .collect();
        for judged in judged {
            statuses.push(match &judged.verdict {
                Ok(verdict) if verdict.outcome() == Outcome::Commit => Status::Passed,
                Ok(_) => Status::Stopped,
                Err(_) => Status::Error,
            });
            match arguments.format {
                Format::Text => judged.print(out)?,
                Format::Json => writeln!(out, "{}", judged.into_json())?,
                Format::Sarif => judged.add_to(&mut log),
            }
        }
        out.flush()?;
    }
    lint::warn_of_names(&names);
    if arguments.format == Format::Sarif {
        log.write(out)?;
    }
    if statuses.len() > 1 && arguments.format == Format::Text {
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

fn judge<'a>(
    input: &'a Input,
    policy: &Policy,
    names: &SpecCheck,
    options: &Options,
    format: Format,
) -> Vec<Judged<'a>> {
    let read = input.bytes().and_then(|bytes| {
        let lines = if format == Format::Sarif { event_lines(&bytes) } else { Vec::new() };
        Ok((input.parse(&bytes)?, lines))
    });
    let path = &input.path;
    match read {
        Ok((traces, lines)) => {
            (traces.into_par_iter().inspect(|(_, trace)| names.add_trace(trace)).enumerate())
                .map(|(index, (name, trace))| Judged {
                    verdict: policy.check(&trace, options).map_err(|error| error.to_string()),
                    lines: lines.get(index).cloned().unwrap_or_default(),
                    name,
                    path,
                })
                .collect()
        }
        Err(error) => {
            vec![Judged { name: input.name(), path, lines: Vec::new(), verdict: Err(error.to_string()) }]
        }
    }
}

/// For each trace in a file of the native format, the line of each event. Other formats do not keep
/// an event to a line.
fn event_lines(bytes: &[u8]) -> Vec<Vec<usize>> {
    let mut traces: Vec<Vec<usize>> = Vec::new();
    for (number, line) in (1..).zip(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').lines()) {
        match traces.last_mut() {
            _ if line.trim().is_empty() => {}
            _ if line.parse::<Json>().is_ok_and(|line| line["kind"] == "trace") => traces.push(Vec::new()),
            Some(events) => events.push(number),
            None => break,
        }
    }
    traces
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Abort | Severity::Hold => "error",
        Severity::Warn => "warning",
    }
}

impl Judged<'_> {
    fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        let name = shown(&self.name);
        match &self.verdict {
            Ok(verdict) => {
                writeln!(out, "{name}: {verdict}{}", if verdict.violations().is_empty() { "" } else { "\n" })
            }
            Err(error) => out.flush().map(|()| complain(&format!("error: {name}: {error}"))),
        }
    }

    fn into_json(self) -> Json {
        #[derive(serde::Serialize)]
        struct Line {
            trace: String,
            #[serde(flatten)]
            verdict: Verdict,
        }
        let trace = self.name;
        match self.verdict {
            Ok(verdict) => json!(Line { trace, verdict }),
            Err(error) => json!({ "trace": trace, "verdict": "error", "error": format!("{trace}: {error}") }),
        }
    }

    fn add_to(&self, log: &mut sarif::Log) {
        let verdict = match &self.verdict {
            Ok(verdict) => verdict,
            Err(error) => {
                complain(&format!("error: {}: {error}", shown(&self.name)));
                return log.error(&format!("{}: {error}", self.name), self.location(None));
            }
        };
        for violation in verdict.violations() {
            let (name, events) = (violation.invariant(), violation.events());
            let mut rule = sarif::policy_location(violation.location());
            rule["id"] = json!(0);
            rule["message"] = sarif::message(&format!("The invariant `{name}`."));
            let place = self.location(events.last().copied());
            let result = log.result(name, level(violation.severity()), &violation.message(), place);
            result["relatedLocations"] = json!([rule]);
            result["properties"] =
                json!({ "trace": self.name, "severity": violation.severity(), "events": events });
            if events.len() > 1 {
                let steps = events.iter().map(|event| json!({ "location": self.location(Some(*event)) }));
                result["codeFlows"] = json!([{ "threadFlows": [{ "locations": Json::from_iter(steps) }] }]);
            }
        }
    }

    fn location(&self, event: Option<usize>) -> Json {
        let line = event.and_then(|number| self.lines.get(number.checked_sub(1)?));
        let mut location = sarif::location(self.path, line.copied().unwrap_or(1));
        if let Some(number) = event {
            location["message"] = sarif::message(&format!("Event #{number} of {}.", self.name));
        }
        location
    }
}
