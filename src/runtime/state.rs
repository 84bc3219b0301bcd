//! The states that a transaction and its effects pass through, as the journal names them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Where a transaction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema), schema(as = TransactionState))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// The agent is at work. Only early effects have left.
    Open,
    /// It has asked to commit, and nothing more can be added.
    Validating,
    /// It waits for a person's approval.
    Held,
    /// It has passed. Effects that can be undone, and then the pivot, are leaving.
    Validated,
    /// Its files are in place, and the remaining effects are leaving.
    Promoted,
    /// All of it is real.
    Committed,
    /// What has left is being undone.
    Aborting,
    /// The workspace is as it was.
    Aborted,
}

impl State {
    /// Whether it will change no more.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Committed | Self::Aborted)
    }

    pub(super) fn may_become(self, next: Self) -> bool {
        matches!(
            (self, next),
            (Self::Open | Self::Held, Self::Validating)
                | (Self::Validating, Self::Held | Self::Validated)
                | (Self::Validated, Self::Promoted)
                | (Self::Promoted, Self::Committed)
                | (Self::Open | Self::Validating | Self::Held | Self::Validated, Self::Aborting)
                | (Self::Aborting, Self::Aborted)
        )
    }
}

/// Where an effect, or the call that undoes one, stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema), schema(as = EffectState))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Delivery {
    /// It has not happened.
    Waiting,
    /// An attempt is under way.
    Sending,
    /// It has happened.
    Sent,
    /// It was refused, and has not happened.
    Failed,
    /// Its receiver refused it after the point of no return. The task went on without it and what needs it.
    Rejected,
    /// It may have happened.
    Doubtful,
    /// It will not be sent.
    Dropped,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(self))
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(self))
    }
}

/// The name of a variant.
pub(crate) fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
