//! The choices in which one adapter's transactions differ from another's. The journal stores them with each transaction.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::RequestError;
use super::state::word;

/// How a transaction is run. By default the runtime stages its work, a violation stops it, and it commits when asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Who carries out a call that has passed.
    pub executor: Executor,
    /// What becomes of a call that breaks the policy.
    pub on_violation: OnViolation,
    /// When its work becomes real.
    pub commits: Commits,
    /// The model is given secret values as they are, not as handles, unless the policy says `hide secret`.
    pub shows_secrets: bool,
    /// It stays open if its process dies, until it is [resumed](crate::Runtime::resume) or expires.
    pub is_resumable: bool,
}

/// Who carries out calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Executor {
    /// The runtime runs file tools and commands on a shadow of the workspace. The host's tools run the rest.
    #[default]
    Runtime,
    /// A client of the service, whose files are on another machine. It takes each held effect on a lease.
    Client {
        /// The service makes the calls whose specs have `http` with a fixed URL.
        dispatches: bool,
        /// The client runs file tools and commands on a copy, which it throws away after an abort.
        stages_files: bool,
    },
    /// The host runs every call itself, on this machine's real files. The model sees each result as it is.
    Host,
}

/// What becomes of a call that breaks the policy. Unless it is only observed, one that an `else hold` rule stops waits
/// for a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OnViolation {
    /// The task is aborted.
    #[default]
    Stop,
    /// The call's turn is refused, and the task goes on.
    Refuse,
    /// The task goes on staging, and its commit drops what is at fault.
    Repair,
    /// The same, but it is then held until a person repairs or aborts it.
    HoldForRepair,
    /// Nothing is stopped, and the audit log records what would have been.
    Observe,
}

/// When a task's work becomes real.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Commits {
    /// When it asks to commit. Until then its effects are held.
    #[default]
    WhenAsked,
    /// As each call passes. The transaction counts as committed from the start, and goes on growing.
    EachCall,
}

impl Mode {
    /// For a host that runs each call as soon as it has passed. `on_violation` must be `Refuse` or `Observe`.
    pub fn unstaged(on_violation: OnViolation) -> Self {
        Self { executor: Executor::Host, on_violation, commits: Commits::EachCall, ..Self::default() }
    }

    /// For a host that never asks to commit. A call that is given a [program](crate::Transaction::propose_by) runs on a
    /// shadow, and its changes are real when it is answered. The host's tools make any other as soon as it has passed.
    pub fn immediate() -> Self {
        Self { on_violation: OnViolation::Refuse, commits: Commits::EachCall, ..Self::default() }
    }

    pub(super) fn check(self) -> Result<(), RequestError> {
        let takes_nothing_back = matches!(
            (self.executor, self.on_violation),
            (Executor::Host | Executor::Runtime, OnViolation::Refuse)
                | (Executor::Host, OnViolation::Observe)
        );
        match self.commits_each_call() && !takes_nothing_back {
            true => Err(RequestError::UnsupportedMode(
                "a task that commits each call can only refuse a call, or observe calls that its host carries out",
            )),
            false => Ok(()),
        }
    }

    pub(super) fn commits_each_call(self) -> bool {
        self.commits == Commits::EachCall
    }

    /// Whether it commits each call, and the runtime carries out those that work on files.
    pub(super) fn is_immediate(self) -> bool {
        self.commits_each_call() && self.has_shadow()
    }

    pub(super) fn observes(self) -> bool {
        self.on_violation == OnViolation::Observe
    }

    pub(super) fn repairs(self) -> bool {
        matches!(self.on_violation, OnViolation::Repair | OnViolation::HoldForRepair)
    }

    /// Whether each turn answers only for what it adds, because violations that came before it may stand.
    pub(super) fn judges_turns_apart(self) -> bool {
        self.commits_each_call() || self.observes()
    }

    pub(super) fn has_shadow(self) -> bool {
        self.executor == Executor::Runtime
    }

    /// Whether an abort takes back its commands and its changes to files.
    pub(super) fn stages_files(self) -> bool {
        matches!(self.executor, Executor::Runtime | Executor::Client { stages_files: true, .. })
    }
}

impl fmt::Display for OnViolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(self))
    }
}

impl FromStr for OnViolation {
    type Err = RequestError;

    fn from_str(text: &str) -> Result<Self, RequestError> {
        serde_json::from_value(text.into()).map_err(|_| {
            RequestError::UnsupportedMode(
                "on a violation a task can stop, refuse, repair, hold_for_repair or observe",
            )
        })
    }
}
