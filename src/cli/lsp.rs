//! `tidegate lsp`

use std::io::{self, Write};

use super::{Failure, Status, complain};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Changes nothing; many editors pass it
    #[arg(long)]
    stdio: bool,
}

pub(super) fn run(_: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    // The protocol asks for 1 if the editor does not shut the server down.
    Ok(tidegate::serve_language(io::stdin().lock(), out).map_or_else(
        |error| {
            complain(&format!("error: {error}"));
            Status::Stopped
        },
        |()| Status::Passed,
    ))
}
