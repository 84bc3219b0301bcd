//! `tidegate test`

use std::io::Write;

use super::prove::PolicyArgument;
use super::{Engine, Failure, Limits, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How verdicts are reached; the engines always agree
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    #[command(flatten)]
    limits: Limits,
    /// Also exit with 1 if no test makes one of the policy's own invariants fire
    #[arg(long)]
    require_coverage: bool,
    #[command(flatten)]
    policy: PolicyArgument,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.policy.load()?;
    let results = policy.test(&arguments.limits.options(arguments.engine));
    let results = results.map_err(|error| Failure::Input(error.to_string()))?;
    let mut failed = 0;
    for result in &results {
        let Some(failure) = &result.failure else {
            writeln!(out, "ok    {}", result.name)?;
            continue;
        };
        failed += 1;
        writeln!(out, "FAIL  {} ({})\n      {failure}\n", result.name, result.location)?;
        result.verdict.violations().iter().try_for_each(|violation| writeln!(out, "{violation}\n"))?;
    }
    // The library has tests of its own.
    let unfired: Vec<_> = (policy.invariants())
        .filter(|invariant| !invariant.is_standard && !results.iter().any(|result| result.fires(invariant)))
        .collect();
    for invariant in &unfired {
        writeln!(out, "note  no test makes {} fire ({})", invariant.name, invariant.location)?;
    }
    match results.len() {
        0 => writeln!(out, "The policy is well formed, and has no `test` blocks.")?,
        count => writeln!(out, "{} passed, {failed} failed", count - failed)?,
    }
    let lacks_coverage = arguments.require_coverage && !unfired.is_empty();
    Ok(if failed > 0 || lacks_coverage { Status::Stopped } else { Status::Passed })
}
