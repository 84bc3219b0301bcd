//! `tidegate test`

use std::io::Write;
use std::path::PathBuf;

use tidegate::Policy;

use super::{Engine, Failure, Limits, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// How verdicts are reached; the engines always agree
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    #[command(flatten)]
    limits: Limits,
    /// A .tide file, or a folder that holds policy.tide
    #[arg(default_value = ".")]
    policy: PathBuf,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let results = Policy::load(&arguments.policy)?.test(&arguments.limits.options(arguments.engine));
    let results = results.map_err(|error| Failure::Input(error.to_string()))?;
    if results.is_empty() {
        writeln!(out, "The policy is well formed, and has no `test` blocks.")?;
        return Ok(Status::Passed);
    }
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
    writeln!(out, "{} passed, {failed} failed", results.len() - failed)?;
    Ok(if failed == 0 { Status::Passed } else { Status::Stopped })
}
