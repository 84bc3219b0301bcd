//! What can go wrong in the runtime. A verdict that stops a task is not among these.

use std::io;
use std::path::{Path, PathBuf};

use super::id::TransactionId;
use super::state::State;
use crate::escape::{self, printable};
use crate::{CheckError, workspace};

pub(crate) type Result<T, E = RuntimeError> = std::result::Result<T, E>;

pub(super) const CONFLICT: &str =
    "it does not pass together with what another client or turn of the conversation has done";

/// Why the runtime could not go on.
///
/// A [`Transaction`](super::Transaction) that meets one cannot commit. Only `Unfinished` means that it may
/// have become real, in part or in whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// There is nowhere to keep state.
    #[error("there is no folder to keep state in; set TIDEGATE_HOME")]
    NoHome,
    /// A file operation failed.
    #[error("cannot {action} {}: {cause}", escape::path(path))]
    Io {
        /// What was being done.
        action: &'static str,
        /// To which file.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The journal could not be read or written.
    #[error("the journal cannot be used: {0}")]
    Journal(String),
    /// The journal lacks records that this state folder wrote to it.
    #[error(
        "the journal is missing, empty or older than the one that this state folder last used, so labels and held \
         tasks would be lost. Put it back, or name the store that was in use. To go on without them on purpose, delete {}, \
         or set TIDEGATE_HOME to a new folder",
        escape::path(head)
    )]
    JournalLost {
        /// The file that names the last record written.
        head: PathBuf,
    },
    /// Another user could change the state, and so approve tasks and take labels off.
    #[error("{} {problem}, who could approve tasks and take labels off. {advice}", escape::path(path))]
    NotPrivate {
        /// The state folder, or a file in it.
        path: PathBuf,
        /// Who else can change it.
        problem: &'static str,
        /// How to put that right.
        advice: String,
    },
    /// The journal has no such transaction.
    #[error("there is no transaction {}", printable(&.0.to_string()))]
    UnknownTransaction(TransactionId),
    /// What was asked makes no sense as things stand.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The workspace cannot be staged or changed as the task needs. The text says why.
    #[error("{0}")]
    Workspace(String),
    /// The store that was named cannot be opened as it is set up. The text says what to change.
    #[error("{0}")]
    StoreSetup(String),
    /// Commands cannot be sandboxed here. The text says why, and how to get a sandbox.
    #[error("{0}")]
    NoSandbox(String),
    /// A live process is at work on the transaction.
    #[error("transaction {0} is in use by a running process")]
    InUse(TransactionId),
    /// The transaction's files are on another of the hosts that share the store.
    #[error("transaction {id} has its files on another host, {}; run this there", printable(host))]
    Elsewhere {
        /// The transaction.
        id: TransactionId,
        /// That host's name, and its state folder.
        host: String,
    },
    /// The conversation's previous transaction is still open, or one that is not settled keeps it from ending.
    #[error("transaction {id} of this conversation is still {state}; commit or abort it first")]
    ConversationBusy {
        /// That transaction.
        id: TransactionId,
        /// Where it stands.
        state: State,
    },
    /// What the host gave cannot be put in a trace.
    #[error(transparent)]
    Malformed(crate::TraceError),
    /// No verdict could be reached.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// An earlier call on this transaction failed, so its record may be incomplete.
    #[error("this transaction met an error earlier, and can only be aborted")]
    Broken,
    /// The transaction has outlived its lifetime.
    #[error("the transaction has expired, so nothing was committed")]
    Expired,
    /// A file that the task read or changed has since been changed by someone else.
    #[error("{} is stale: it has changed since the task used it, so nothing was committed", escape::path(.0))]
    Stale(PathBuf),
    /// The SQL of the call with this number no longer gives the result that it gave.
    #[error("someone else has changed the rows that #{0} used, so nothing was committed")]
    StaleRows(usize),
    /// A tool's database cannot be reached or locked just now. The text names it.
    #[error("{0}")]
    Database(String),
    /// Another process is writing a file that the commit would replace or remove. The text names both.
    #[error("{0}")]
    FileInUse(String),
    /// What was staged is no longer what was judged. The text says what.
    #[error("{0} has been altered since it was staged, so nothing was committed")]
    Altered(String),
    /// The transaction was aborted, for this reason, as when an effect failed before the pivot had left.
    /// The workspace is as it was, and what could be undone has been.
    #[error("the transaction was aborted: {0}")]
    Aborted(String),
    /// The policy that the service was given does not compile.
    #[error(transparent)]
    Policy(crate::PolicyError),
    /// The policy's files have been edited since the transaction began, and no longer compile.
    #[error("the policy in force does not compile:\n{0}")]
    PolicyInForce(crate::PolicyError),
    /// Something that may pass is in the way, such as a file that another process is writing. Nothing has become
    /// real, and the transaction is held. [`Store::commit`](super::Store::commit) tries again.
    #[error("transaction {id} is still staged: {reason}")]
    Postponed {
        /// The transaction.
        id: TransactionId,
        /// What is in the way.
        reason: String,
    },
    /// The transaction is part of the way to its end. [`Store::recover`](super::Store::recover) goes on.
    #[error("transaction {id} is not finished: {reason}")]
    Unfinished {
        /// The transaction.
        id: TransactionId,
        /// What it waits for.
        reason: String,
    },
}

/// Why a request cannot be met as things stand. Actions are named by their numbers in the trace.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum RequestError {
    #[error("{0}")]
    UnsupportedMode(&'static str),
    #[error("there is no conversation called {0:?}")]
    UnknownConversation(String),
    #[error("no remembered answer has the id {0:?}; `tidegate answers list` shows them")]
    UnknownAnswer(String),
    #[error("a conversation's name may have {most} bytes at most")]
    NameTooLong { most: usize },
    #[error(
        "this conversation has reached the limit of {most} events, so it can make no more calls; begin a new one"
    )]
    ConversationTooLong { most: usize },
    #[error("more than one transaction begins with {0:?}; give more of the id")]
    AmbiguousId(String),
    #[error("the transaction is no longer open, but {state}{}", reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default())]
    NotOpen { state: State, reason: Option<String> },
    #[error("the transaction is {0}, not held")]
    NotHeld(State),
    #[error("the transaction is {0}, not open or held")]
    NotOpenOrHeld(State),
    #[error("transaction {0} was not begun as resumable")]
    NotResumable(TransactionId),
    #[error("call #{0} waits for its result; give that first")]
    InFlight(usize),
    #[error("#{0} is not a call that waits for its result")]
    NotInFlight(usize),
    #[error("the host chose answer {index} of {choices}")]
    NoSuchChoice { index: usize, choices: usize },
    #[error("#{action} does not wait for approval: {reason}")]
    NotAwaitingApproval { action: usize, reason: String },
    #[error(
        "#{action} takes approvers who are known by a token: {wanted}. They approve in the console, or with \
         TIDEGATE_APPROVER_TOKEN set"
    )]
    ApproverUnknown { action: usize, wanted: String },
    #[error("#{action} was not approved, since {reason}")]
    NotEligible { action: usize, reason: String },
    #[error("{name} has approved #{action} already, and someone else must: {wanted}")]
    AlreadyApproved { action: usize, name: String, wanted: String },
    #[error("that is not the token of an approver or an admin, or it has been revoked")]
    NotAnApprover,
    #[error("an approval ended just as it was to be used")]
    ApprovalEnded,
    #[error("#{0} has no unused approval to withdraw")]
    NothingToWithdraw(usize),
    #[error("`{name}` must be {wanted}")]
    MalformedFilter { name: String, wanted: String },
    #[error("#{action} cannot be denied: {reason}")]
    CannotDeny { action: usize, reason: String },
    #[error("#{0} is not an effect that is doubtful or stuck")]
    NotStuck(usize),
    #[error("transaction {id} cannot be aborted: {reason}")]
    CannotAbort { id: TransactionId, reason: &'static str },
    #[error("no commit in {} has file changes to undo; `tidegate txn list` shows all transactions", escape::path(.0))]
    NothingToUndo(PathBuf),
    #[error("transaction {id} cannot be undone: {reason}")]
    CannotUndo { id: TransactionId, reason: String },
    #[error("transaction {id} was not undone, since these have changed: {}", Vec::from_iter(paths.iter().map(|path| escape::path(path))).join(", "))]
    ChangedSince { id: TransactionId, paths: Vec<PathBuf> },
    #[error("transaction {id} cannot be repaired{reason}")]
    CannotRepair { id: TransactionId, reason: &'static str },
    #[error("transaction {id} is {state}, and its diff {}", if *state == State::Open { "is known when it asks to commit" } else { "is not kept" })]
    NoDiff { id: TransactionId, state: State },
    #[error("that is not this transaction's latest lease")]
    UnknownLease,
    #[error("the lease ran out, and a person has since said what became of the effect")]
    LeaseResolved,
    #[error("the transaction is still open, and that does not wait for a person")]
    StillOpen,
    #[error("#{0} has been tried again since you looked, so nothing was done. Look again")]
    TriedAgain(usize),
    #[error("this Idempotency-Key was used for a different request")]
    KeyReused,
    #[error("record {0} of the audit log is damaged")]
    DamagedRecord(i64),
    #[error("this instance was started without --policy, so it has no files to read")]
    NoPolicyFiles,
    #[error("there is no token with the id {0:?}")]
    UnknownToken(String),
    #[error("there is no webhook with the id {0:?}")]
    UnknownWebhook(String),
    #[error("the webhook's address cannot be used: {0}")]
    MalformedWebhook(&'static str),
    #[error("no candidate policy is being observed")]
    NoCandidate,
    #[error(
        "this conversation was pruned after it had been idle, so what it had spent is no longer known. End it to start \
         afresh, or use another name"
    )]
    TotalsPruned,
    #[error("a role is agent, approver, monitor, laptop or admin")]
    UnknownRole,
    #[error("a name is 1 to 64 letters, digits and `._@-`, and starts with a letter or a digit")]
    MalformedName,
    #[error("the name {name} belongs to the role {role}; choose another")]
    NameTaken { name: String, role: String },
}

impl RuntimeError {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    pub(super) fn workspace(error: workspace::Error) -> Self {
        match error {
            workspace::Error::Io { action, path, cause } => Self::Io { action, path, cause },
            workspace::Error::Stale(path) => Self::Stale(path),
            workspace::Error::Altered(path) => Self::Altered(format!("the copy of {}", escape::path(&path))),
            workspace::Error::Busy { .. } => Self::FileInUse(error.to_string()),
            workspace::Error::NoSandbox(_) => Self::NoSandbox(error.to_string()),
            other => Self::Workspace(other.to_string()),
        }
    }

    /// For the audit log. A path that the agent chose could spell a secret, so it names none.
    pub(super) fn cause(&self) -> &'static str {
        match self {
            Self::Stale(_) => "a file that the task used had changed",
            Self::StaleRows(_) => "rows that the task used had changed",
            Self::Database(_) => "a database could not be used",
            Self::Altered(_) => "what was staged had been altered",
            Self::FileInUse(_) => "another process was writing a file",
            Self::Expired => "it expired",
            Self::Aborted(reason) if reason.starts_with(CONFLICT) => CONFLICT,
            Self::PolicyInForce(_) => "the policy in force did not compile",
            _ => "the runtime met an error",
        }
    }
}
