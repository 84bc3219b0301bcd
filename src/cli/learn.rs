//! `tidegate learn`

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;
use serde_json::json;
use tidegate::analysis::Bound;
use tidegate::escape::{self, shown};
use tidegate::gate::PolicyFile;
use tidegate::trace::Class;
use tidegate::{Policy, TraceError};

use super::inputs::{self, InputError};
use super::outcome::{count, short};
use super::{Engine, Failure, Format, Limits, Status, complain, fmt, store};
use crate::learn::report::{self, Search};
use crate::learn::{self, Named, Proposal};

/// The search for each edit's witness is kept short. `tidegate diff` makes a full one.
const WITNESS_CALLS: usize = 3;
const WITNESS_BUDGET: u64 = 20_000_000;

#[derive(clap::Args)]
#[command(after_help = "Without --write or --output, nothing is changed.\n\
    Exit status: 0 if every trace passes with the edits, 1 if some are still stopped, 2 on an error.")]
pub(super) struct Arguments {
    /// A .tide file, or a folder that holds policy.tide
    #[arg(long, value_name = "POLICY", default_value = ".")]
    policy: PathBuf,
    /// Make the edits in the policy's own files
    #[arg(long, short, visible_alias = "apply", conflicts_with = "output")]
    write: bool,
    /// Write the edited policy and its specs to this folder, and leave the policy's own files alone
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace files that are in that folder already
    #[arg(long, requires = "output")]
    force: bool,
    /// Learn from each conversation in which `hook --observe` or `mcp --observe` would have stopped something [default, with no PATH]
    #[arg(long)]
    observed: bool,
    /// Learn from this transaction in the store, with the calls that were refused in it; may be repeated
    #[arg(long = "txn", value_name = "ID")]
    transactions: Vec<String>,
    /// Text for a person, or JSON for a program
    ///
    /// The JSON has `edits` (each with `title`, `policy`, `spec`, `fixes`, `witness` and `undecided`), the counts
    /// `passed` and `fixed`, the `unfixed` traces (`trace`, `invariant`, `event`, `tool`, `origin`, `reason`), and the
    /// files `written`.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    limits: Limits,
    /// Traces that you know to be honest: files, folders of them, or - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = Policy::load(&arguments.policy)?;
    let traces = [from_files(&arguments.paths)?, from_store(arguments)?].into_iter().flatten();
    let (harmful, mut honest): (Vec<_>, Vec<_>) =
        traces.partition(|(_, own)| own.class() == Some(Class::Harmful));
    if !harmful.is_empty() {
        // Beside attacks, a trace with no class may well be one that failed.
        let before = honest.len();
        honest.retain(|(_, own)| own.class() == Some(Class::Honest) || own.tag("suite").is_none());
        let (harmful, unknown) = (count(harmful.len(), "trace"), before - honest.len());
        let unknown = if unknown == 0 {
            String::new()
        } else {
            format!("; left out {unknown} of their suites with no class")
        };
        complain(&format!("note: no edit may let through the {harmful} marked harmful{unknown}"));
    }
    if honest.is_empty() {
        return Err(Failure::Input("there is no honest trace to learn from".to_owned()));
    }
    let mut options = arguments.limits.options(Engine::Auto);
    let learned = learn::learn(&policy, &honest, &harmful, &options)
        .map_err(|error| Failure::Input(shown(&error.to_string())))?;
    let written = write(arguments, &policy, &learned.policy)?;

    options.budget = options.budget.min(WITNESS_BUDGET);
    let bound = Bound::new(WITNESS_CALLS).unwrap_or_default();
    let search = |own: &Proposal| own.without.newly_allowed(&learned.policy, bound, &options);
    let searches: Vec<Search> = learned.proposals.par_iter().map(search).collect();
    match arguments.format {
        Format::Json => {
            let mut report = report::json(&learned, &searches);
            report["written"] = json!(written);
            writeln!(out, "{}", escape::json(&report))?;
        }
        Format::Text => {
            report::text(&learned, &searches, bound, out)?;
            if !written.is_empty() {
                report::comment(&format!("Wrote {}.", written.join(" and ")), out)?;
            } else if !learned.proposals.is_empty() {
                report::comment(
                    "Nothing was changed. To make these edits, add --write, or --output DIR for a copy.",
                    out,
                )?;
            }
        }
    }
    Ok(if learned.unfixed.is_empty() { Status::Passed } else { Status::Stopped })
}

fn from_files(paths: &[PathBuf]) -> Result<Vec<Named>, Failure> {
    let read = |input: &inputs::Input| match input.read() {
        // A folder often has schemas and settings beside its traces.
        Err(InputError::Trace(TraceError::Unrecognised)) if input.was_found => Ok(Vec::new()),
        read => read.map_err(|error| shown(&format!("{}: {error}", input.name()))),
    };
    let files: Result<Vec<_>, _> = inputs::expand(paths).par_iter().map(read).collect();
    Ok(files.map_err(Failure::Input)?.into_iter().flatten().collect())
}

fn from_store(Arguments { observed, transactions, paths, .. }: &Arguments) -> Result<Vec<Named>, Failure> {
    let wants_observed = *observed || paths.is_empty() && transactions.is_empty();
    if !wants_observed && transactions.is_empty() {
        return Ok(Vec::new());
    }
    let store = store::open()?;
    let mut ids = transactions.iter().map(|id| store.find(id)).collect::<Result<Vec<_>, _>>()?;
    if wants_observed {
        let records = store.audit(None)?.into_iter().filter(|record| record.action == "observed");
        let noted = BTreeSet::from_iter(records.filter_map(|record| record.transaction));
        let kept = store.transactions()?.into_iter().map(|summary| summary.id);
        ids.extend(Vec::from_iter(kept.filter(|id| noted.contains(id) && !ids.contains(id))));
    }
    if ids.is_empty() && paths.is_empty() {
        let advice = "give honest traces, or first run the agent under `hook --observe` or `mcp --observe`";
        return Err(Failure::Input(format!(
            "the store has no observed call that would have been stopped; {advice}"
        )));
    }
    ids.iter().map(|id| Ok((short(id), store.export(id)?))).collect()
}

/// Gives the names of the files that it wrote. It writes none if any is in the way.
fn write(arguments: &Arguments, old: &Policy, new: &Policy) -> Result<Vec<String>, Failure> {
    let (old, new) = (old.files(), new.files());
    let mut files = match &arguments.output {
        Some(output) => copies(&new, output)?,
        None => new
            .iter()
            .filter(|file| arguments.write && !old.contains(file))
            .map(|own| (own.path.clone(), own))
            .collect(),
    };
    files.retain(|(path, file)| fs::read(path).ok().is_none_or(|bytes| bytes != file.text.as_bytes()));
    if let Some((taken, _)) =
        files.iter().find(|(path, _)| !arguments.write && !arguments.force && path.exists())
    {
        let advice = "choose another folder with --output, or replace it with --force";
        return Err(Failure::Input(format!("{} already exists; {advice}", name(taken))));
    }
    save(&files, if arguments.write { &old } else { &new })
}

fn name(path: &Path) -> String {
    shown(&path.strip_prefix(".").unwrap_or(path).to_string_lossy())
}

/// Writes each file at its path, and gives their names. Only those that are `known` may replace another.
pub(super) fn save(files: &[(PathBuf, &PolicyFile)], known: &[PolicyFile]) -> Result<Vec<String>, Failure> {
    let is_taken = |(path, file): &&(PathBuf, &PolicyFile)| {
        path.exists() && known.iter().all(|own| own.path != file.path)
    };
    if let Some((path, _)) = files.iter().find(is_taken) {
        return Err(Failure::Input(format!(
            "{} is in the way; import it in the policy, or move it",
            name(path)
        )));
    }
    // Specs go first, so that a policy is never left with a line that its specs do not bear out.
    for (path, PolicyFile { text, .. }) in files.iter().rev() {
        let written = match fs::read(path) {
            Ok(bytes) if bytes.windows(2).any(|pair| pair == b"\r\n") => {
                fmt::replace(path, &text.replace('\n', "\r\n"))
            }
            Ok(_) => fmt::replace(path, text),
            Err(_) => fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text)),
        };
        written.map_err(|error| Failure::Input(format!("cannot write {}: {error}", name(path))))?;
    }
    Ok(files.iter().map(|(path, _)| name(path)).collect())
}

/// Where each file goes in a copy of the policy. `output` is a folder, or the copy's own `.tide` file.
fn copies<'a>(files: &'a [PolicyFile], output: &Path) -> Result<Vec<(PathBuf, &'a PolicyFile)>, Failure> {
    let [root, imports @ ..] = files else { return Ok(Vec::new()) };
    let is_file = output.extension().is_some_and(|extension| extension == "tide");
    let copy = if is_file { output.to_owned() } else { output.join("policy.tide") };
    let [from, to] = [&root.path, &copy].map(|path| path.parent().unwrap_or(Path::new("")).to_owned());
    let mut copies = vec![(copy, root)];
    for file in imports {
        let inside = file.path.strip_prefix(&from).ok();
        let Some(inside) = inside.filter(|path| {
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        }) else {
            let name = shown(&file.path.to_string_lossy());
            return Err(Failure::Input(format!(
                "{name} is outside the policy's folder, so it cannot be copied; use --write"
            )));
        };
        copies.push((to.join(inside), file));
    }
    Ok(copies)
}
