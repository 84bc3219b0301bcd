//! The style class of each fate and outcome. Only what was wholly carried out is green.

use crate::runtime::{Fate, TaskOutcome};

pub(super) fn of_fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Awaiting | Fate::Observed => "wait",
        Fate::Sent | Fate::Allowed | Fate::Applied | Fate::Retried => "good",
        Fate::Approved | Fate::Queued | Fate::Sending => "busy",
        Fate::Staged | Fate::Repeated | Fate::Undecided | Fate::Dropped | Fate::Undone => "idle",
        Fate::Bypassed | Fate::Unjudged | Fate::Unmended | Fate::Denied | Fate::Stopped => "bad",
        Fate::Failed | Fate::Doubtful | Fate::NotUndone => "bad",
    }
}

pub(super) fn of_outcome(outcome: TaskOutcome) -> &'static str {
    match outcome {
        TaskOutcome::Held | TaskOutcome::Partial | TaskOutcome::Observed => "wait",
        TaskOutcome::Committed | TaskOutcome::Passed => "good",
        TaskOutcome::Open | TaskOutcome::UnderWay => "busy",
        TaskOutcome::NothingSent | TaskOutcome::Aborted => "idle",
        TaskOutcome::InDoubt | TaskOutcome::Stuck | TaskOutcome::Bypassed | TaskOutcome::Stopped => "bad",
    }
}
