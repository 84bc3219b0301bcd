//! `tidegate completions`

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Failure, Status};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut super::Arguments::command(), "tidegate", &mut script);
    out.write_all(&script)?;
    Ok(Status::Passed)
}
