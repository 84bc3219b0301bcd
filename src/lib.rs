//! Tidegate makes one task of a tool-using AI agent a transaction, and commits it only if the
//! whole trace satisfies a policy.
//!
//! - [`Policy`] compiles the policy language, and [checks](Policy::check) a recorded [`Trace`].
//! - [`Gate`] judges a task event by event.
//! - [`Runtime`] runs a task as a [`Transaction`], staging its files and holding its effects.
//!
//! Modules are listed so that each imports only from those above it.

mod digest;

#[doc(hidden)]
pub mod escape;

mod input;

mod diagnostic;

mod syntax;

mod tools;

mod trace;
#[doc(hidden)]
pub mod vocabulary;

mod policy;

mod lineage;

mod facts;

mod smt;

mod ground;

mod gate;

mod redact;

mod analysis;

mod disk;

mod workspace;

mod runtime;

mod adapters;

#[cfg(feature = "lsp")]
pub use adapters::lsp::serve_language;
pub use analysis::{Bound, Conclusion, Diff, Finding, Proof, SpecCheck, Witness};
pub use diagnostic::PolicyError;
pub use gate::{Cause, Caution, Edit, EditError, PolicyFile};
pub use gate::{CheckError, Engine, Gate, Options, Outcome, TestResult, Verdict, Violation};
pub use gate::{InvariantSummary, Lineage, LineageAim, LineageEdge, LineageEvent};
pub use gate::{Remedy, RemedyAction, RemedyStep};
pub use policy::Policy;
pub use policy::checked::Severity;
pub use redact::RedactError;
#[cfg(feature = "http")]
pub use runtime::Http;
pub use runtime::{
    Action, Answer, Attempt, AuditCheck, AuditRecord, Command, Commit, Consent, Delivery, FileChange, Output,
    Place, Receipt, Recovered, Released, Request, Resolution, Review, Runtime, RuntimeError, Settled,
    StagedCall, State, Store, Summary, Tools, Transaction, TransactionId, Uncommitted,
};
pub use runtime::{Enforcement, Hooks, Ruling};
#[cfg(feature = "serve")]
pub use runtime::{Role, ServiceOptions, Token, serve};
pub use trace::{Agent, HookEvent, Moment};
pub use trace::{Class, Grant, Trace, TraceError};

/// The version of the Z3 library that is loaded.
pub fn z3_version() -> String {
    smt::solver::version()
}
