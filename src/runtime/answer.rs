//! What a transaction tells its host, of each call and of its own end.

use std::path::PathBuf;

use crate::Verdict;

/// What became of a tool call. [`Answer::text`] is what to tell the model.
#[derive(Clone, Debug)]
pub enum Answer {
    /// It ran, in the shadow or through the host's tools, and said this.
    Done(String),
    /// It ran and failed, for this reason.
    Failed(String),
    /// It is an effect, and waits in the outbox. The text is its receipt, which a later effect can
    /// cite in place of the id that it will be given.
    Held(String),
    /// It was not run, for this reason. The task can go on.
    Refused(String),
    /// The task can no longer commit, and the model is told nothing of the call.
    Stopped(Verdict),
}

impl Answer {
    /// The text to give the model as the call's result.
    pub fn text(&self) -> String {
        match self {
            Self::Done(text) => text.clone(),
            Self::Held(receipt) => format!(
                "Accepted. It will be carried out when the task commits. Until then, {receipt} stands for its id."
            ),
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
    /// It waits, staged, for a person's [approval](super::Store::approve) or [repair](super::Store::repair).
    Held(Verdict),
    /// The workspace is as it was, and no effect that was held was sent.
    Stopped(Verdict),
}

/// What a commit did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The passing verdict, which may hold warnings.
    pub verdict: Verdict,
    /// The paths written or deleted, relative to the workspace.
    pub changed: Vec<PathBuf>,
    /// The effects that were held, in the order in which they were sent.
    pub released: Vec<Released>,
    /// The calls that a repair dropped, by their numbers in the trace. They have had no effect.
    pub dropped: Vec<usize>,
    /// The replies that a repair withheld, likewise. If there are any, show the user none of the task's replies.
    pub withheld: Vec<usize>,
}

/// An effect that was sent at commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Released {
    /// The number of its call in the trace.
    pub event: usize,
    /// The tool's name.
    pub tool: String,
    /// What the agent was given for it.
    pub receipt: String,
    /// What the tool said.
    pub result: String,
}
