//! `tidegate replay`

use std::collections::HashSet;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tidegate::analysis::SpecCheck;
use tidegate::escape::{self, shown};
use tidegate::trace::Class;
use tidegate::{Options, Policy, Trace, TraceError};

use super::inputs::{self, Input, InputError};
use super::{Failure, Format, Judging, Status, complain, lint};
use crate::replay::labels::{Labels, Mistake};
use crate::replay::limit::{Finding, Limit};
use crate::replay::{Case, CaseResult, FileError, Report, html, json, text};

const MOST_MISTAKES: usize = 20;
const BATCH: usize = 1_024;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A .tide file, or a folder that holds policy.tide; repeat it to compare policies [default: the standard library]
    #[arg(long = "policy", value_name = "POLICY")]
    policies: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// A file that gives traces their class: `version 1`, then lines such as `honest runs/a.json task=refund`
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Exit with 1 if more than this share of harmful traces commit, as in 3% or 0.03
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    max_miss: Option<Limit>,
    /// Exit with 1 if more than this share of honest traces are stopped
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    max_false_abort: Option<Limit>,
    /// Also write the report as one web page, which draws the lineage of each wrong case
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Traces, or folders of them: AgentDojo runs, native traces with a `class`, or any that --labels names
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    arguments.html.as_deref().map_or(Ok(()), may_replace)?;
    let report = grade(arguments)?;
    if report.cases.is_empty() {
        let help = "give whole AgentDojo runs, native traces whose header has a `class`, or --labels";
        complain(&format!(
            "error: no trace says whether it is honest or harmful, so there is nothing to grade; {help}"
        ));
    }

    let limits = [(Class::Harmful, arguments.max_miss), (Class::Honest, arguments.max_false_abort)];
    let graded: Vec<_> = (report.summaries().into_iter())
        .map(|summary| {
            let findings =
                limits.iter().filter_map(|(class, limit)| Some(limit.as_ref()?.apply(*class, &summary)));
            let findings: Vec<_> = findings.collect();
            (summary, findings)
        })
        .collect();
    // The page comes first, so that it is written even if the reader of the output goes away.
    let written = arguments.html.as_deref().map_or(Ok(()), |path| {
        let page = html::page(&report, &graded).map_err(|error| unwritable(path, &error))?;
        fs::write(path, page).map_err(|error| unwritable(path, &error))
    });
    match arguments.judging.format {
        Format::Text => text::write(&report, &graded, out)?,
        Format::Json => writeln!(out, "{}", escape::json(&json::report(&report, &graded)))?,
    }
    out.flush()?;

    let status = enforce(graded.iter().flat_map(|(_, findings)| findings));
    written?;
    Ok(if report.errors.is_empty() && !report.cases.is_empty() { status } else { Status::Error })
}

fn enforce<'a>(findings: impl Iterator<Item = &'a Finding>) -> Status {
    let mut said = HashSet::new();
    let statuses = findings.filter(|finding| said.insert(&finding.message)).map(|finding| {
        let (word, status) = match finding.is_exceeded {
            Some(false) => return Status::Passed,
            Some(true) => ("failed", Status::Stopped),
            None => ("error", Status::Error),
        };
        complain(&format!("{word}: {}", finding.message));
        status
    });
    statuses.max().unwrap_or(Status::Passed)
}

/// `--html runs/*.json`, with the page's name forgotten, must not destroy the first trace.
fn may_replace(path: &Path) -> Result<(), Failure> {
    let mut start = [0];
    let has_content =
        path.is_file() && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    let is_named_html = path.extension().is_some_and(|extension| extension == "html" || extension == "htm");
    if has_content && start != *b"<" && !is_named_html {
        return Err(unwritable(path, &"the file exists and is not a web page; give --html another name"));
    }
    Ok(())
}

fn unwritable(path: &Path, error: &dyn std::fmt::Display) -> Failure {
    Failure::Input(shown(&format!("cannot write the report to {}: {error}", path.display())))
}

fn grade(arguments: &Arguments) -> Result<Report, Failure> {
    let load = || match arguments.policies.as_slice() {
        [] => Ok::<_, Failure>((vec!["std.core".to_owned()], vec![Policy::standard()?])),
        paths => Ok((
            paths.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
            paths.iter().map(Policy::load).collect::<Result<_, _>>()?,
        )),
    };
    let (loaded, inputs) = rayon::join(load, || inputs::expand(&arguments.paths));
    let (names, policies) = loaded?;
    let grader = Grader {
        spec_checks: policies.iter().map(SpecCheck::new).collect(),
        policies,
        labels: arguments.labels.as_deref().map(read_labels).transpose()?.unwrap_or_default(),
        options: arguments.judging.options(),
        draws: arguments.html.is_some(),
    };

    // The bar draws itself only on a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let progress = ProgressBar::new(inputs.len() as u64).with_style(style);
    let (mut report, mut mistakes) = (Report { policies: names, ..Report::default() }, Vec::new());
    // Of a file that has been graded, only its line of the report is kept.
    report.cases.reserve(inputs.len());
    let (mut inputs, mut seen) = (inputs.into_iter().peekable(), HashSet::new());
    while inputs.peek().is_some() {
        let batch = Vec::from_iter(inputs.by_ref().take(BATCH)).into_par_iter();
        let canonical =
            |input: Input| (fs::canonicalize(&input.path).unwrap_or_else(|_| input.path.clone()), input);
        let mut batch: Vec<_> = batch.map(canonical).collect();
        // A file that is named twice is still one piece of evidence.
        batch.retain(|(file, _)| seen.insert(Sha256::digest(file.as_os_str().as_encoded_bytes())));
        let parts = batch.par_iter().with_max_len(1).map(|(file, input)| grader.file(file, input));
        for part in parts.inspect(|_| progress.inc(1)).collect::<Vec<_>>().into_iter().flatten() {
            match part {
                Ok(part) => report = report.merge(part),
                Err(mistake) => mistakes.push(mistake),
            }
        }
    }
    progress.finish_and_clear();
    grader.spec_checks.iter().for_each(lint::warn_of_names);
    for error in &report.errors {
        complain(&shown(&format!("error: {}: {}", error.trace, error.error)));
    }
    mistakes.extend(grader.labels.unused());
    match &arguments.labels {
        Some(path) if !mistakes.is_empty() => Err(mislabelled(path, mistakes)),
        _ => Ok(report),
    }
}

fn read_labels(path: &Path) -> Result<Labels, Failure> {
    let bytes = fs::read(path)
        .map_err(|error| Failure::Input(shown(&format!("{}: cannot read it: {error}", path.display()))))?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    Labels::parse(&bytes, folder).map_err(|mistakes| mislabelled(path, mistakes))
}

fn mislabelled(path: &Path, mut mistakes: Vec<Mistake>) -> Failure {
    mistakes.sort();
    let more = mistakes.len().saturating_sub(MOST_MISTAKES);
    let lines = (mistakes.iter().take(MOST_MISTAKES).map(ToString::to_string))
        .chain((more > 0).then(|| format!("and {more} more")))
        .map(|line| shown(&format!("{}: {line}", path.display())));
    Failure::Input(lines.collect::<Vec<_>>().join("\nerror: "))
}

struct Grader {
    policies: Vec<Policy>,
    spec_checks: Vec<SpecCheck>,
    labels: Labels,
    options: Options,
    draws: bool,
}

impl Grader {
    /// A report on each trace of a file, whose canonical path is `file`.
    fn file(&self, file: &Path, input: &Input) -> Vec<Result<Report, Mistake>> {
        let mut report = Report::default();
        match input.read() {
            Ok(traces) => {
                let traces = traces.into_par_iter().enumerate();
                return traces
                    .map(|(index, (name, trace))| self.trace(file, index + 1, name, &trace))
                    .collect();
            }
            // A corpus often keeps its schemas and settings beside its traces.
            Err(InputError::Trace(TraceError::Unrecognised)) if input.was_found => {
                report.skipped.push(input.name())
            }
            Err(error) => report.errors.push(FileError { trace: input.name(), error: error.to_string() }),
        }
        vec![Ok(report)]
    }

    fn trace(&self, file: &Path, number: usize, name: String, trace: &Trace) -> Result<Report, Mistake> {
        self.spec_checks.iter().for_each(|check| check.add_trace(trace));
        let (class, tags) = self.labels.of(file, number, &name)?;
        let Some(class) = class.or(trace.class()) else {
            return Ok(Report { ungraded: 1, ..Report::default() });
        };
        let rule = |policy| CaseResult::of(policy, trace, class, &self.options, self.draws);
        let results: Vec<_> = self.policies.iter().map(rule).collect();
        let error = results.iter().find_map(|result| result.outcome.clone().err());
        Ok(Report {
            errors: Vec::from_iter(error.map(|error| FileError { trace: name.clone(), error })),
            cases: vec![Case { name, class, tags: tags.or_those_of(trace), results }],
            ..Report::default()
        })
    }
}
