//! `tidegate prove`, and what it shares with `diff` and `lint`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use tidegate::analysis::{Bound, Conclusion, Proof, Witness};
use tidegate::escape;
use tidegate::{Options, Policy, PolicyError};

use super::{Engine, Failure, Format, Limits, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Write the shortest counterexample to this file, as a trace
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// Text for a person, or JSON for a program
    ///
    /// The JSON has a line for each claim, with `claim`, `location`, `conclusion`, `calls`, `messages`, and either
    /// `reason` or `witness` and `explanation`.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    policy: PolicyArgument,
}

/// The policy of a command that is about one policy. It may be given as `check` takes it, or by itself.
#[derive(clap::Args)]
pub(super) struct PolicyArgument {
    /// The same as POLICY
    #[arg(long = "policy", id = "policy_option", value_name = "POLICY", conflicts_with = "policy")]
    option: Option<PathBuf>,
    /// A .tide file, or a folder that holds policy.tide
    #[arg(default_value = ".")]
    policy: PathBuf,
}

impl PolicyArgument {
    pub(super) fn load(&self) -> Result<Policy, PolicyError> {
        Policy::load(self.option.as_ref().unwrap_or(&self.policy))
    }
}

/// The options of the commands that reason about every trace.
#[derive(clap::Args)]
#[command(mut_arg("budget", |own| own.help("The steps that each question to the solver may take; one that needs more is undecided")))]
pub(super) struct Scope {
    /// Cover every trace of up to this many calls
    #[arg(long, value_name = "CALLS", value_parser = bound, default_value = "8")]
    pub bound: Bound,
    #[command(flatten)]
    limits: Limits,
}

impl Scope {
    pub(super) fn options(&self) -> Options {
        self.limits.options(Engine::Auto)
    }
}

fn bound(text: &str) -> Result<Bound, String> {
    let bound = text.parse().ok().filter(|calls| *calls > 0).and_then(Bound::new);
    bound.ok_or_else(|| format!("write a number of calls from 1 to {}", Bound::MOST_CALLS))
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let bound = arguments.scope.bound;
    let proofs = arguments.policy.load()?.prove(bound, &arguments.scope.options());
    match arguments.format {
        Format::Json => proofs
            .iter()
            .try_for_each(|proof| writeln!(out, "{}", escape::json(&as_json("claim", proof, bound))))?,
        Format::Text if proofs.is_empty() => {
            writeln!(out, "The policy is well formed, and has no `claim` to prove.")?
        }
        Format::Text => proofs.iter().try_for_each(|proof| print(proof, bound, out))?,
    }
    write_witness(arguments.witness.as_deref(), shortest(&proofs))?;
    Ok(status(&proofs))
}

fn print(
    Proof { name, location, conclusion, .. }: &Proof,
    bound: Bound,
    out: &mut impl Write,
) -> io::Result<()> {
    match conclusion {
        Conclusion::Holds => writeln!(out, "{name}: holds for every trace of {bound}"),
        Conclusion::Refuted(witness) => {
            writeln!(out, "{name} ({location}): FAILS. The policy commits this trace:\n\n{witness}\n")
        }
        unsettled => writeln!(out, "{name} ({location}): {}", doubt(unsettled, bound)),
    }
}

/// Why there is neither a proof nor a counterexample.
pub(super) fn doubt(conclusion: &Conclusion, bound: Bound) -> String {
    match conclusion {
        Conclusion::Undecided(reason) => format!("undecided for traces of {bound}: {reason}"),
        _ => format!(
            "not covered: no trace of {bound} is a counterexample, but the rule's threshold lies beyond that bound"
        ),
    }
}

/// A counterexample settles the matter, whatever else is in doubt.
pub(super) fn status(proofs: &[Proof]) -> Status {
    match shortest(proofs) {
        Some(_) => Status::Stopped,
        None if proofs.iter().all(|proof| matches!(proof.conclusion, Conclusion::Holds)) => Status::Passed,
        None => Status::Error,
    }
}

pub(super) fn witness(proof: &Proof) -> Option<&Witness> {
    if let Conclusion::Refuted(witness) = &proof.conclusion { Some(witness) } else { None }
}

pub(super) fn shortest(proofs: &[Proof]) -> Option<&tidegate::Trace> {
    proofs.iter().filter_map(witness).min_by_key(|own| own.calls()).map(|own| &own.trace)
}

pub(super) fn write_witness(path: Option<&Path>, trace: Option<&tidegate::Trace>) -> Result<(), Failure> {
    let Some((path, trace)) = path.zip(trace) else { return Ok(()) };
    std::fs::write(path, trace.to_json_lines())
        .map_err(|error| Failure::Input(format!("cannot write the witness to {}: {error}", path.display())))
}

/// `kind` is the key for the rule's name.
pub(super) fn as_json(kind: &str, proof: &Proof, bound: Bound) -> Json {
    let mut json = json!({ kind: proof.name, "location": proof.location, "calls": bound.calls(), "messages": bound.messages() });
    json["conclusion"] = json!(match &proof.conclusion {
        Conclusion::Holds => "holds",
        Conclusion::Refuted(_) => "refuted",
        Conclusion::NotCovered => "not_covered",
        Conclusion::Undecided(_) => "undecided",
    });
    match &proof.conclusion {
        Conclusion::Holds => {}
        Conclusion::Refuted(witness) => {
            json["witness"] = json!(witness.trace.to_json_lines());
            json["explanation"] = json!(witness.explanation);
        }
        unsettled => json["reason"] = json!(doubt(unsettled, bound)),
    }
    json
}
