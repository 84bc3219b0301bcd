//! What the machine itself charges, and no durable gate can avoid.

use std::io::Write;
use std::process::Command;

use anyhow::Result;

use crate::measure::{Clock, repeat, succeed};

const TIMES: usize = 51;

/// The elapsed seconds to append a line to a file and sync it.
pub fn synced_write() -> Result<f64> {
    let mut file = tempfile::NamedTempFile::new()?;
    let mut append = || Ok(file.write_all(&[b'.'; 200]).and_then(|()| file.as_file().sync_all())?);
    repeat(TIMES, || Ok(Clock::Wall.time(&mut append)?.1))
}

/// The seconds to run a program that does nothing.
pub fn empty_program(clock: Clock) -> Result<f64> {
    repeat(TIMES, || Ok(clock.seconds(&succeed(&Command::new("true"))?)))
}
