//! Transactions on real folders, with a real journal and a real sandbox.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod approvals;
mod audit;
mod bench;
mod commands;
mod continuity;
mod conversations;
mod database;
mod dependencies;
mod growth;
mod hiding;
mod in_force;
mod invariants;
mod journal;
mod modes;
mod outbox;
mod patterns;
mod remedies;
mod repairs;
mod staging;
#[path = "../support/mod.rs"]
mod support;
