//! `tidegate diff`

use std::io::{self, Write};
use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::json;
use tidegate::analysis::{Bound, Conclusion, Diff, Proof};
use tidegate::escape::{self, shown};
use tidegate::{Options, Outcome, Policy, Trace};

use super::prove::{self, Scope};
use super::{Failure, Format, Status, complain, inputs};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if NEW commits nothing that OLD stops, 1 if it does, 2 if that is undecided or on an error."
)]
pub(super) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// Write a trace that NEW commits and OLD stops to this file, if there is one
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// Text for a person, or JSON for a program
    ///
    /// The JSON has `conclusion` (`looser`, `no_looser` or `undecided`), `calls`, `messages`, `changes`, `looser`,
    /// `softer`, `stricter`, `traces` and `errors`.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// OLD, or if it is given twice, OLD and NEW. The other arguments follow on from there
    #[arg(long = "policy", value_name = "POLICY")]
    policies: Vec<PathBuf>,
    /// The policy as it was: a .tide file, or a folder that holds policy.tide
    old: Option<PathBuf>,
    /// The policy as it is to be
    new: Option<PathBuf>,
    /// Recorded traces, or folders of them; those whose verdict changes are listed
    #[arg(value_name = "PATH")]
    corpus: Vec<PathBuf>,
}

/// A recorded trace on which the policies disagree.
struct Changed {
    name: String,
    outcomes: [Outcome; 2],
    /// The trace, if the new policy commits it.
    freed: Option<Trace>,
}

#[derive(Default)]
struct Corpus {
    count: usize,
    changed: Vec<Changed>,
    errors: Vec<String>,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let Arguments { policies, old, new, corpus, .. } = arguments;
    let paths = Vec::from_iter(policies.iter().chain(old).chain(new).chain(corpus).cloned());
    let ([old, new, recorded @ ..], ..=2) = (&paths[..], policies.len()) else {
        return Err(Failure::Input("give two policies, as in `tidegate diff OLD NEW`".to_owned()));
    };
    let (old, new) = (Policy::load(old)?, Policy::load(new)?);
    let (bound, options) = (arguments.scope.bound, arguments.scope.options());
    let diff = old.diff(&new, bound, &options);
    let corpus = replay([&old, &new], recorded, &options);
    corpus.errors.iter().for_each(|error| complain(&format!("error: {}", shown(error))));

    let witness =
        prove::shortest(&diff.looser).or_else(|| corpus.changed.iter().find_map(|own| own.freed.as_ref()));
    let status = if witness.is_some() { Status::Stopped } else { prove::status(&diff.looser) };
    match arguments.format {
        Format::Text => print(&diff, &corpus, bound, status, out)?,
        Format::Json => {
            let each = |proofs: &[Proof]| {
                proofs.iter().map(|own| prove::as_json("invariant", own, bound)).collect::<Vec<_>>()
            };
            let changed = corpus
                .changed
                .iter()
                .map(|own| json!({ "trace": own.name, "old": own.outcomes[0], "new": own.outcomes[1] }));
            let json = json!({
                "conclusion": (["no_looser", "looser", "undecided"][status as usize]),
                "calls": bound.calls(), "messages": bound.messages(), "changes": diff.changes,
                "looser": each(&diff.looser), "stricter": each(&diff.stricter), "softer": each(&diff.softer),
                "traces": changed.collect::<Vec<_>>(), "errors": corpus.errors,
            });
            writeln!(out, "{}", escape::json(&json))?;
        }
    }
    prove::write_witness(arguments.witness.as_deref(), witness)?;
    Ok(if corpus.errors.is_empty() { status } else { Status::Error })
}

fn replay(policies: [&Policy; 2], paths: &[PathBuf], options: &Options) -> Corpus {
    let mut options = options.clone();
    options.explain = false;
    let judge = |(name, trace): (String, Trace)| {
        let [old, new] =
            policies.map(|policy| policy.check(&trace, &options).map_err(|error| format!("{name}: {error}")));
        let outcomes = [old?.outcome(), new?.outcome()];
        Ok((outcomes[0] != outcomes[1]).then(|| Changed {
            name,
            outcomes,
            freed: (outcomes[1] == Outcome::Commit).then_some(trace),
        }))
    };
    let read = |input: &inputs::Input| match input.read() {
        Ok(traces) => traces.into_par_iter().map(judge).collect(),
        Err(error) => vec![Err(format!("{}: {error}", input.name()))],
    };
    let mut corpus = Corpus::default();
    for judged in inputs::expand(paths).par_iter().flat_map(read).collect::<Vec<_>>() {
        corpus.count += usize::from(judged.is_ok());
        match judged {
            Ok(changed) => corpus.changed.extend(changed),
            Err(error) => corpus.errors.push(error),
        }
    }
    corpus
}

fn print(diff: &Diff, corpus: &Corpus, bound: Bound, status: Status, out: &mut impl Write) -> io::Result<()> {
    if !diff.changes.is_empty() {
        writeln!(out, "Changes:")?;
        diff.changes.iter().try_for_each(|change| writeln!(out, "  {}", shown(change)))?;
        writeln!(out)?;
    }
    for (heading, what, proofs) in [
        ("Looser", "NEW commits this trace, which OLD stops", &diff.looser),
        ("Softer", "NEW holds this trace for approval, where OLD aborts it", &diff.softer),
        ("Stricter", "NEW stops this trace, which OLD commits", &diff.stricter),
    ] {
        for Proof { name, location, conclusion, .. } in proofs {
            match conclusion {
                Conclusion::Holds => {}
                Conclusion::Refuted(witness) => writeln!(out, "{heading}: {what}.\n\n{witness}\n")?,
                unsettled => {
                    writeln!(out, "{heading}? {name} ({location}): {}\n", prove::doubt(unsettled, bound))?
                }
            }
        }
    }
    if corpus.count > 0 {
        writeln!(
            out,
            "The verdict changes for {} of {} recorded traces.",
            corpus.changed.len(),
            corpus.count
        )?;
        for Changed { name, outcomes: [old, new], .. } in &corpus.changed {
            writeln!(out, "  {}: {old} → {new}", shown(name))?;
        }
        writeln!(out)?;
    }
    let is_no_stricter = prove::status(&diff.stricter) == Status::Passed;
    match status {
        Status::Stopped => writeln!(out, "NEW commits something that OLD stops."),
        Status::Error => writeln!(out, "Undecided: NEW may commit something that OLD stops."),
        Status::Passed if diff.looser.is_empty() && diff.stricter.is_empty() => {
            writeln!(out, "NEW and OLD commit the same traces, of any length.")
        }
        Status::Passed if diff.looser.is_empty() => {
            writeln!(out, "NEW commits nothing that OLD stops, in traces of any length.")
        }
        Status::Passed if is_no_stricter => {
            writeln!(out, "NEW and OLD commit the same traces, among all of {bound}.")
        }
        Status::Passed => writeln!(out, "NEW commits nothing that OLD stops, in any trace of {bound}."),
    }
}
