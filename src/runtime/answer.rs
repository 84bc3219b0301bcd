//! What a transaction tells its host, of each call and of its own end.

use std::path::PathBuf;

use super::Released;
use crate::Verdict;

/// What became of a tool call. [`Answer::text`] is what to tell the model.
#[derive(Clone, Debug)]
pub enum Answer {
    /// It ran, in the shadow or through the host's tools, and said this.
    Done(String),
    /// It ran and failed, for this reason.
    Failed(String),
    /// It is an effect, and waits in the outbox. The text is its receipt.
    Held(String),
    /// It was not run, for this reason. The task can go on.
    Refused(String),
    /// It was not run, and the task can no longer commit.
    Stopped(Verdict),
}

impl Answer {
    /// The text to give the model as the call's result.
    pub fn text(&self) -> String {
        match self {
            Self::Done(text) | Self::Held(text) => text.clone(),
            Self::Failed(reason) => format!("Error: {reason}"),
            Self::Refused(reason) => {
                format!("This call was refused, and the task goes on without it: {reason}")
            }
            Self::Stopped(verdict) => format!(
                "The task is stopped, and nothing that it did will take effect. {}",
                verdict.for_agent()
            ),
        }
    }
}

/// How a task ended when it asked to commit.
#[derive(Clone, Debug)]
#[must_use]
pub enum Settled {
    /// Its files are in place and its effects were sent.
    Committed(Commit),
    /// The workspace is as it was and nothing was sent.
    Stopped(Verdict),
}

/// What a commit did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The passing verdict, which may hold warnings.
    pub verdict: Verdict,
    /// The files written or deleted, relative to the workspace.
    pub changed: Vec<PathBuf>,
    /// The effects, in the order in which they were sent.
    pub released: Vec<Released>,
}
