//! `tidegate compile`

use std::io::Write;
use std::path::PathBuf;

use super::{Engine, Failure, Limits, PolicyChoice, Status, inputs};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    limits: Limits,
    /// A trace file, or - for standard input
    trace: PathBuf,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let policy = arguments.policy.load()?;
    let script = policy.to_smtlib(&inputs::one(&arguments.trace)?, &arguments.limits.options(Engine::Smt));
    let script = script
        .map_err(|error| Failure::Input(format!("{}: {error}; raise --budget", arguments.trace.display())))?;
    out.write_all(script.as_bytes())?;
    Ok(Status::Passed)
}
