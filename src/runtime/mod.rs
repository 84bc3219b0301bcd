//! Runs a task as a transaction: file changes go to a shadow, effects wait in an outbox, and
//! nothing becomes real until the whole trace satisfies the policy.
//!
//! Every adapter takes the same steps. A [`Task`] records messages, judges the calls that are proposed and records their
//! results. A [`Settlement`] then takes it to its end. What differs between adapters is the task's [`Mode`].

mod answer;
mod approvals;
mod approvers;
mod backlog;
#[cfg(feature = "serve")]
mod clients;
mod command;
mod database;
mod error;
mod fate;
mod host;
#[cfg(feature = "http")]
mod http;
mod id;
mod journal;
mod labels;
mod loss;
mod mode;
mod pending;
#[cfg(all(feature = "mcp", target_os = "linux"))]
mod read_only;
mod record;
mod settings;
mod settle;
mod specs;
mod state;
mod store;
mod system;
mod task;
mod tokens;
mod transaction;

pub use answer::{Answer, Commit, Proposed, Released, Settled, ToolCall, Unsent};
pub use approvers::QuorumStatus;
pub(crate) use backlog::Backlog;
pub use command::{Command, Output};
pub use database::{run_sqlite_in, serve_sqlite};
pub use error::{RequestError, RuntimeError};
pub use fate::{Fate, TaskOutcome};
pub use host::{Attempt, Request, Tools};
#[cfg(feature = "http")]
pub use http::Http;
pub use id::TransactionId;
#[cfg(feature = "serve")]
pub use journal::access::{Role, Token};
pub use journal::answers::RememberedAnswer;
pub use journal::approvals::Consent;
pub use journal::audit::AuditRecord;
#[cfg(feature = "serve")]
pub use journal::filter::Filter;
pub use journal::labels::Place;
#[cfg(feature = "serve")]
pub use journal::webhooks::{Webhook, WebhookFormat};
pub(crate) use labels::attachment;
pub(crate) use loss::paths;
pub use mode::{Commits, Executor, Mode, OnViolation};
pub use pending::Pending;
pub(crate) use record::Purpose;
pub use settings::Runtime;
pub(crate) use settle::Settlement;
pub use settle::machine::Resolution;
pub use state::{Delivery, State};
#[cfg(feature = "serve")]
pub use store::search::Listing;
pub use store::{
    Action, AuditCheck, FileChange, Receipt, Recovered, Review, StagedCall, Store, Summary, Uncommitted,
    Undone,
};
pub use store::{BrokenRule, Prompt};
pub(crate) use system::{later, name_of, private_folder, random};
pub(crate) use task::{Task, TaskCache};
#[cfg(feature = "cli")]
pub(crate) use task::{routes, take_proxy_setting};
pub use transaction::Transaction;
#[cfg(feature = "serve")]
pub(crate) use {
    approvers::{Bar, DEFAULT_GROUP, is_member},
    clients::calls::{Answers, CallAnswer},
    clients::settling::{Decision, Leased},
    clients::view::{Sender, Time, TransactionView},
    clients::{ClientRequest, Observer, OpenTasks},
    journal::access::{check_name, check_person, group_names},
    journal::candidate::{BriefVerdict, CandidateReport, Difference},
    journal::stops::StopSummary,
    journal::verdicts::INVARIANT_EVENTS,
    journal::{clients::AgentVerdict, idempotency::IdempotencyKey},
    state::word,
    store::notices::{Notice, NoticeAction, NoticeKind},
    store::{History, rules::RuleCount, secrets::masks_for},
};
#[cfg(all(feature = "mcp", target_os = "linux"))]
pub(crate) use {
    host::{Reader, Reading},
    read_only::ReadOnlySandbox,
};
