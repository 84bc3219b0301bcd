//! The hooks, as a coding agent runs them: a new process for each event.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../support/service.rs"]
mod service;

mod allow;
mod answers;
mod conversations;
mod failures;
mod fleet;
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
