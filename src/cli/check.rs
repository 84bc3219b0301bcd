//! `tidegate check`

use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::{Value as Json, json};
use tidegate::analysis::SpecCheck;
use tidegate::escape::shown;
use tidegate::trace::TraceFile;
use tidegate::{InvariantSummary, Options, Outcome, Policy, Severity, Trace, Verdict};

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
    /// For SARIF: the line and the column of each event, and what each violation is about.
    positions: Vec<(usize, usize)>,
    subjects: Vec<String>,
    verdict: Result<Verdict, String>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.policy.load()?;
    let mut options = arguments.limits.options(arguments.engine);
    options.remedy = arguments.format != Format::Sarif;
    options.every_cause = arguments.all;
    let mut log = sarif::Log::default();
    for invariant in policy.invariants().take_while(|_| arguments.format == Format::Sarif) {
        log.rule(&invariant.name, &invariant.description, &help(&invariant), level(invariant.severity));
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
    let is_sarif = format == Format::Sarif;
    let parse = if is_sarif { TraceFile::parse_with_positions } else { TraceFile::parse };
    let judged = |name, verdict| Judged {
        name,
        path: &input.path,
        positions: Vec::new(),
        subjects: Vec::new(),
        verdict,
    };
    let mut file = match input.bytes().and_then(|bytes| Ok(parse(&bytes)?)) {
        Ok(file) => file,
        Err(error) => return vec![judged(input.name(), Err(error.to_string()))],
    };
    let positions = std::mem::take(&mut file.positions);
    let judge = |(index, (name, trace)): (usize, (String, Trace))| {
        names.add_trace(&trace);
        let verdict = policy.check(&trace, options).map_err(|error| error.to_string());
        let subjects = verdict.as_ref().ok().filter(|_| is_sarif).map(|verdict| subjects(&trace, verdict));
        let positions = positions.get(index).cloned().unwrap_or_default();
        Judged { positions, subjects: subjects.unwrap_or_default(), ..judged(name, verdict) }
    };
    input.name_each(file).into_par_iter().enumerate().map(judge).collect()
}

/// What each violation's last event is, without its place or its time. It names a finding from one run to the next.
fn subjects(trace: &Trace, verdict: &Verdict) -> Vec<String> {
    let native = if verdict.violations().is_empty() { String::new() } else { trace.to_json_lines() };
    // The header comes first, so each event's number is the index of its line.
    let lines = Vec::from_iter(native.lines());
    let subject = |number: &usize| {
        let event: Json = lines.get(*number)?.parse().ok()?;
        Some(json!(["kind", "tool", "args", "text"].map(|key| &event[key])).to_string())
    };
    verdict
        .violations()
        .iter()
        .map(|found| found.events().last().and_then(subject).unwrap_or_default())
        .collect()
}

fn help(invariant: &InvariantSummary) -> String {
    let outcome = match invariant.severity {
        Severity::Abort => "is stopped",
        Severity::Hold => "waits for a person's approval",
        Severity::Warn => "commits with a warning",
    };
    let InvariantSummary { name, location, .. } = invariant;
    let remedy = match invariant.is_standard {
        true => format!("extend a list that it uses, or write `override {name} else warn` in the policy"),
        false => "change it there".to_owned(),
    };
    format!(
        "A task that breaks `{name}` {outcome}. The result says which events break it and what would pass, and \
         `tidegate lineage` draws where their content came from. The invariant is at {location}. If the task was \
         honest, {remedy}; `tidegate learn` proposes the smallest edit."
    )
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
                return log
                    .error(&format!("{}: {error}", self.name), sarif::error_location(self.path, error));
            }
        };
        for (violation, subject) in verdict.violations().iter().zip(&self.subjects) {
            let (name, events) = (violation.invariant(), violation.events());
            let place = self.location(events.last().copied());
            let result = log.result(name, level(violation.severity()), &violation.message(), place, subject);
            if let Some(mut rule) = sarif::policy_location(violation.location()) {
                rule["id"] = json!(0);
                rule["message"] = sarif::message(&format!("The invariant `{name}`."));
                result["relatedLocations"] = json!([rule]);
            }
            result["properties"] =
                json!({ "trace": self.name, "severity": violation.severity(), "events": events });
            if events.len() > 1 {
                let steps = events.iter().map(|event| json!({ "location": self.location(Some(*event)) }));
                result["codeFlows"] = json!([{ "threadFlows": [{ "locations": Json::from_iter(steps) }] }]);
            }
        }
    }

    fn location(&self, event: Option<usize>) -> Json {
        let start = event.or(Some(1)).and_then(|number| self.positions.get(number.checked_sub(1)?));
        let mut location = sarif::location(self.path, start.copied().unwrap_or((1, 1)), None);
        if let Some(number) = event {
            location["message"] = sarif::message(&format!("Event #{number} of {}.", self.name));
        }
        location
    }
}
