//! `tidegate lint`

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use tidegate::analysis::SpecCheck;
use tidegate::escape::{self, shown};
use tidegate::{Policy, Trace};

use super::inputs::{Input, InputError};
use super::prove::Scope;
use super::sarif::{self, Format};
use super::{Failure, Status, complain, inputs};
use crate::draft;

/// Each finding's code, what it means, and what to do. A spent budget is no finding, and cannot be allowed.
const KINDS: [(&str, &str, &str); 11] = [
    (
        "lint::never_fires",
        "No trace fails an invariant.",
        "Check its conditions against the tool specs, or delete it.",
    ),
    (
        "lint::always_fires",
        "Every relevant trace fails an invariant.",
        "Loosen its conditions, or extend its lists.",
    ),
    (
        "lint::redundant",
        "An invariant follows from others.",
        "Delete it, or make it say what the others do not.",
    ),
    (
        "lint::unusable_tool",
        "Every call of a tool is stopped.",
        "Complete the tool's spec, or allow its destination.",
    ),
    (
        "lint::unguarded_sink",
        "Nothing can stop a tool that sends or runs.",
        "Add `use std.core`, or a rule for it.",
    ),
    ("lint::unknown_destination", "An effect has no destination.", "Give it a `destination` in its spec."),
    (
        "lint::writable_trust",
        "Untrusted text can fill a trusted field.",
        "Make the writing argument a `destination`, or stop trusting the field.",
    ),
    (
        "lint::growing_cost",
        "A rule costs more at each call.",
        "Join its events by `==`, `overlaps`, `within`, `mentions` or a window, and give a sum only one binder.",
    ),
    ("lint::expired", "A list entry has expired.", "Delete the entry, or give it a later date."),
    ("lint::no_spec", "A tool has no spec.", "Write one, or draft one with `tidegate init`."),
    (
        "lint::misspelt",
        "A name in a spec is not the one that the tool uses.",
        "Correct the name in the spec.",
    ),
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Also say which of the standard library's invariants do nothing in this policy
    #[arg(long)]
    library: bool,
    /// Make the findings with this code notes, which do not fail the command; may be repeated
    #[arg(long, value_name = "CODE", value_parser = KINDS.map(|(code, ..)| code), hide_possible_values = true)]
    allow: Vec<String>,
    /// Text for a person, JSON for a program, or SARIF for a code scanner
    ///
    /// The JSON of a finding has `code`, `message`, `file`, `start`, `end`, `is_note` and `is_standard`.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The policy. Every other argument is then a PATH
    #[arg(long = "policy", value_name = "POLICY")]
    option: Option<PathBuf>,
    /// A .tide file, or a folder that holds policy.tide [default: .]
    policy: Option<PathBuf>,
    /// Recorded traces, tool definitions, or folders of them, to search for tools with no spec and misspelt names
    #[arg(value_name = "PATH")]
    traces: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut paths = arguments.option.iter().chain(&arguments.policy).chain(&arguments.traces).cloned();
    let (policy, bound) = (Policy::load(paths.next().unwrap_or_else(|| ".".into()))?, arguments.scope.bound);
    let (mut traces, names) = (Vec::new(), SpecCheck::new(&policy));
    for input in inputs::expand(&Vec::from_iter(paths)) {
        let read = compare_names(&input, &names);
        traces.extend(read.map_err(|error| Failure::Input(format!("{}: {error}", shown(&input.name()))))?);
    }
    let mut findings = policy.lint(&traces, bound, &arguments.scope.options());
    findings.extend(names.findings());
    findings.extend(names.omissions());
    let is_undecided = |code| code == "lint::undecided";
    findings.retain(|own| arguments.library || !own.is_standard || is_undecided(own.code));
    findings.iter_mut().for_each(|own| own.is_note |= arguments.allow.iter().any(|code| code == own.code));
    let warnings = findings.iter().filter(|own| !own.is_note).count();
    match arguments.format {
        Format::Json => findings.iter().try_for_each(|own| writeln!(out, "{}", escape::json(&json!(own))))?,
        Format::Text => {
            findings.iter().try_for_each(|own| writeln!(out, "{}", shown(&own.to_string())))?;
            let count = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
            writeln!(
                out,
                "{} and {}, over traces of {bound}",
                count(warnings, "warning"),
                count(findings.len() - warnings, "note")
            )?;
        }
        Format::Sarif => {
            let mut log = sarif::Log::default();
            for own in &findings {
                let level = if own.is_note { "note" } else { "warning" };
                if let Some((_, description, help)) = KINDS.iter().find(|(code, ..)| *code == own.code) {
                    log.rule(own.code, description, help, level);
                }
                let location = sarif::location(Path::new(&own.file), own.start, Some(own.end));
                // Line numbers and counts change while the finding stays the same.
                log.result(
                    own.code,
                    level,
                    &own.message,
                    location,
                    &own.message.replace(char::is_numeric, ""),
                );
            }
            log.write(out)?;
        }
    }
    Ok(match warnings {
        _ if findings.iter().any(|own| is_undecided(own.code)) => Status::Error,
        0 => Status::Passed,
        _ => Status::Stopped,
    })
}

/// Shows `names` the tool definitions and the traces in a file, and gives the traces.
pub(super) fn compare_names(input: &Input, names: &SpecCheck) -> Result<Vec<Trace>, InputError> {
    let bytes = input.bytes()?;
    let traces = Trace::parse_all(&bytes);
    let definitions = draft::definitions(&bytes, traces.is_ok(), traces.is_ok());
    definitions.iter().for_each(|definition| names.add_definition(definition));
    let traces = if definitions.is_empty() { traces? } else { traces.unwrap_or_default() };
    traces.iter().for_each(|trace| names.add_trace(trace));
    Ok(traces)
}

/// For the commands that come upon misspelt names while they do something else.
pub(super) fn warn_of_names(names: &SpecCheck) {
    let findings = names.findings();
    findings
        .iter()
        .filter(|finding| !finding.is_note)
        .for_each(|finding| complain(&shown(&finding.to_string())));
}
