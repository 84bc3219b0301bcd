//! What became of an action, and of a task as a whole.
//!
//! A [`State`] does not tell that: a task whose every effect was denied still commits.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::State;

/// What became of one action, or what it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It waits for a person's decision.
    Awaiting,
    /// A person has approved it, and the approval has not been used.
    Approved,
    /// It becomes real if its task commits.
    Staged,
    /// Its task has passed, and it has yet to leave.
    Queued,
    /// An attempt is under way.
    Sending,
    /// Its receiver has it.
    Sent,
    /// It passed, and its host was left to make it.
    Allowed,
    /// It is no effect, and became real with its task.
    Applied,
    /// It was refused, then approved, and made as a later call.
    Retried,
    /// It would have been stopped, but the policy was only observed.
    Observed,
    /// Its host made it although it had been stopped.
    Bypassed,
    /// Its host made it without asking.
    Unjudged,
    /// It is a reply that ended a turn with a rule still broken.
    Unmended,
    /// A person denied it.
    Denied,
    /// The policy or the runtime stopped it.
    Stopped,
    /// It was refused, and a later request to approve the same call has taken its place.
    Repeated,
    /// It was refused, and its session or task ended with no decision.
    Undecided,
    /// It was given up, by an abort or a repair.
    Dropped,
    /// It was not accepted, and has not happened.
    Failed,
    /// It may or may not have happened.
    Doubtful,
    /// It was sent, and then undone.
    Undone,
    /// It was sent, and the call that undoes it has failed or is in doubt.
    NotUndone,
}

impl Fate {
    /// Whether it has happened, and stands.
    fn is_done(self) -> bool {
        matches!(self, Self::Sent | Self::Allowed | Self::Applied | Self::Observed)
    }

    /// Whether it happened although the policy did not let it.
    pub(crate) fn is_unchecked(self) -> bool {
        matches!(self, Self::Bypassed | Self::Unjudged | Self::Unmended)
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Awaiting => "to decide",
            Self::Approved => "approved",
            Self::Staged => "staged",
            Self::Queued => "to be sent",
            Self::Sending => "being sent",
            Self::Sent => "sent",
            Self::Allowed => "allowed",
            Self::Applied => "applied",
            Self::Retried => "approved and made again",
            Self::Observed => "would be stopped",
            Self::Bypassed => "ran although stopped",
            Self::Unjudged => "ran unjudged",
            Self::Unmended => "left a rule broken",
            Self::Denied => "denied",
            Self::Stopped => "stopped",
            Self::Repeated => "asked again",
            Self::Undecided => "never decided",
            Self::Dropped => "dropped",
            Self::Failed => "failed",
            Self::Doubtful => "in doubt",
            Self::Undone => "undone",
            Self::NotUndone => "not known to be undone",
        })
    }
}

/// What came of a task, going by its state and the fates of its actions. The first of these that applies is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskOutcome {
    /// An effect may or may not have happened.
    InDoubt,
    /// An effect or its undoing has failed, and a person must say what is to follow.
    Stuck,
    /// It waits for a person's decision.
    Held,
    /// Something happened although the policy did not let it.
    Bypassed,
    /// Its agent is at work.
    Open,
    /// It is being judged, released or undone.
    UnderWay,
    /// The policy aborted it.
    Stopped,
    /// It was aborted for another reason.
    Aborted,
    /// It would have been stopped, but the policy was only observed.
    Observed,
    /// It committed, but none of its effects was sent and no staged file changed.
    NothingSent,
    /// Some of it was carried out, and some was not.
    Partial,
    /// It commits each call, and none was stopped.
    Passed,
    /// All of it was carried out.
    Committed,
}

/// What a [`TaskOutcome`] follows from.
pub(super) struct Findings<'a> {
    pub state: State,
    pub commits_each_call: bool,
    /// Those of its actions, less the fetches that broke no rule.
    pub fates: &'a [Fate],
    pub is_doubtful: bool,
    pub is_stuck: bool,
    pub was_stopped: bool,
    pub was_observed: bool,
    pub changes_files: bool,
}

impl TaskOutcome {
    /// Each of them.
    pub const ALL: [Self; 13] = [
        Self::InDoubt,
        Self::Stuck,
        Self::Held,
        Self::Bypassed,
        Self::Open,
        Self::UnderWay,
        Self::Stopped,
        Self::Aborted,
        Self::Observed,
        Self::NothingSent,
        Self::Partial,
        Self::Passed,
        Self::Committed,
    ];

    pub(super) fn of(found: &Findings<'_>) -> Self {
        let any = |wanted: fn(Fate) -> bool| found.fates.iter().copied().any(wanted);
        let is_whole = !any(|fate| !fate.is_done() && !matches!(fate, Fate::Retried | Fate::Repeated));
        match found.state {
            _ if found.is_doubtful => Self::InDoubt,
            _ if found.is_stuck => Self::Stuck,
            state if state == State::Held || any(|fate| fate == Fate::Awaiting) => Self::Held,
            _ if any(Fate::is_unchecked) => Self::Bypassed,
            State::Open => Self::Open,
            State::Aborted if found.was_stopped => Self::Stopped,
            State::Aborted => Self::Aborted,
            state if state != State::Committed => Self::UnderWay,
            _ if found.was_observed => Self::Observed,
            _ if is_whole && found.commits_each_call => Self::Passed,
            _ if is_whole => Self::Committed,
            // The calls that pass one by one are real at once, and most are no actions.
            _ if found.commits_each_call || found.changes_files || any(Fate::is_done) => Self::Partial,
            _ => Self::NothingSent,
        }
    }
}

impl fmt::Display for TaskOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::InDoubt => "in doubt",
            Self::Stuck => "stuck",
            Self::Held => "held",
            Self::Bypassed => "bypassed",
            Self::Open => "open",
            Self::UnderWay => "under way",
            Self::Stopped => "stopped",
            Self::Aborted => "aborted",
            Self::Observed => "would be stopped",
            Self::NothingSent => "nothing sent",
            Self::Partial => "partly done",
            Self::Passed => "nothing stopped",
            Self::Committed => "committed",
        })
    }
}
