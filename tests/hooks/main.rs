//! The hooks, as a coding agent runs them: a new process for each event.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod answers;
mod conversations;
mod failures;
mod globs;
mod guard;
mod host;
mod install;
mod losses;
mod masks;
mod resident;
mod tasks;
mod transcripts;
mod warm;
