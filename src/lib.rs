//! Tidegate makes one task of a tool-using AI agent a transaction, and commits it only if the
//! whole trace satisfies a policy.
//!
//! - [`Policy`] compiles the policy language, and [checks](Policy::check) a recorded [`Trace`].
//! - [`Gate`] judges a task event by event.
//! - [`Runtime`] runs a task as a [`Transaction`], staging its files and holding its effects.
//!
//! Modules are listed so that each imports only from those above it.

mod digest;

pub mod escape;

mod input;

mod diagnostic;

mod syntax;

#[doc(hidden)]
pub mod vocabulary;

mod tools;

pub mod trace;

mod policy;

mod lineage;

mod facts;

mod smt;

mod ground;

pub mod gate;

pub mod redact;

pub mod analysis;

mod disk;

#[cfg(feature = "tls")]
mod tls;

#[cfg(feature = "http")]
mod http_client;

mod workspace;

mod runtime;

mod adapters;

#[cfg(all(feature = "cli", target_os = "linux"))]
pub use adapters::agent;
#[cfg(feature = "serve")]
pub use adapters::console::IdentityProvider;
#[cfg(feature = "cli")]
pub use adapters::hooks::command as hook;
pub use adapters::hooks::{HookResponse, Hooks};
#[cfg(feature = "lsp")]
pub use adapters::lsp::serve_language;
#[cfg(feature = "mcp")]
pub use adapters::mcp;
#[cfg(feature = "serve")]
pub use adapters::service::{Quota, ServiceOptions, serve};
pub use analysis::{Bound, Conclusion, Diff, Finding, Proof, Witness};
pub use diagnostic::PolicyError;
pub use gate::{CheckError, Engine, Gate, Options, Outcome, TestResult, Verdict, Violation};
pub use gate::{InvariantSummary, Lineage, LineageAim, LineageEdge, LineageEvent};
pub use gate::{Remedy, RemedyAction, RemedyStep};
pub use policy::Policy;
pub use policy::checked::{Quorum, Severity};
pub use redact::RedactError;
#[cfg(feature = "http")]
pub use runtime::Http;
pub use runtime::{
    Action, Answer, Attempt, AuditCheck, AuditRecord, Command, Commit, Consent, Delivery, FileChange, Output,
    Place, Receipt, Recovered, Released, RememberedAnswer, Request, Resolution, Review, Runtime,
    RuntimeError, Settled, StagedCall, State, Store, Summary, Tools, Transaction, TransactionId, Uncommitted,
    Undone,
};
pub use runtime::{BrokenRule, Fate, Prompt, QuorumStatus, TaskOutcome};
pub use runtime::{Commits, Executor, Mode, OnViolation, Pending, Proposed, RequestError, ToolCall, Unsent};
#[cfg(feature = "serve")]
pub use runtime::{Filter, Listing, Role, Token, Webhook, WebhookFormat};
pub use runtime::{run_sqlite_in, serve_sqlite};
pub use tools::allowance::Allowance;
pub use trace::{Agent, Class, Grant, HookEvent, Moment, Trace, TraceError};

/// The version of the Z3 library that is loaded.
pub fn z3_version() -> String {
    smt::solver::version()
}
