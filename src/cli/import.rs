//! `tidegate import`

use std::io::Write;
use std::path::PathBuf;

use super::{Failure, Status, inputs};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A trace file in any format that Tidegate reads, or - for standard input
    trace: PathBuf,
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    for (_, trace) in inputs::all(&arguments.trace)? {
        out.write_all(trace.to_json_lines().as_bytes())?;
    }
    Ok(Status::Passed)
}
