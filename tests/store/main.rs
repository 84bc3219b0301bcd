//! The runtime's tests that touch the journal, again on a real PostgreSQL server, and what only that can show.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../runtime/approvals.rs"]
mod approvals;
#[path = "../runtime/audit.rs"]
mod audit;
mod backups;
#[path = "../runtime/bench.rs"]
#[allow(dead_code, unused_imports, reason = "only some of its users are here")]
mod bench;
mod connecting;
#[path = "../runtime/continuity.rs"]
mod continuity;
#[path = "../runtime/conversations.rs"]
mod conversations;
mod database;
mod fleet;
mod hosts;
#[path = "../runtime/invariants.rs"]
mod invariants;
#[path = "../runtime/journal.rs"]
mod journal;
#[path = "../runtime/modes.rs"]
mod modes;
mod outages;
#[path = "../runtime/outbox.rs"]
mod outbox;
#[path = "../runtime/repairs.rs"]
mod repairs;
#[path = "../support/postgres.rs"]
mod server;
#[path = "../support/service.rs"]
mod service;
mod sql;
#[path = "../runtime/staging.rs"]
mod staging;
#[path = "../support/mod.rs"]
mod support;
