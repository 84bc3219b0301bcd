//! The calls that a host proposes, and what a transaction tells it of each call and of its own end.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value as Json;

use super::host::Reader;
use crate::tools::allowance::Allowance;
use crate::trace::EventId;
use crate::{Severity, Verdict};

/// A call that the model has asked for.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub(crate) tool: String,
    pub(crate) arguments: Json,
    pub(super) evidence: Json,
    /// The host's own id for it.
    pub(crate) id: Option<String>,
    /// Why the host refuses it, or wants a person asked, whatever the policy says.
    pub(crate) objection: Option<(Severity, String)>,
    /// The hidden values that were put into it.
    pub(crate) from: Vec<EventId>,
    /// A running server that may answer it, in the place of the program that it is proposed with.
    pub(crate) reader: Option<Reader>,
    /// The folder that it works in, if not the task's. Only a task that commits each call can have several.
    pub(crate) workspace: Option<std::path::PathBuf>,
}

impl ToolCall {
    /// `arguments` is a JSON object.
    pub fn new(tool: impl Into<String>, arguments: Json) -> Self {
        Self {
            tool: tool.into(),
            arguments,
            evidence: Json::Null,
            id: None,
            objection: None,
            from: Vec::new(),
            reader: None,
            workspace: None,
        }
    }

    /// Adds what the host found to have influenced the call. That is null, or a list such as
    /// `[{"from": 3, "kind": "semantic", "confidence": 0.8}]`, where `from` is the `id` of one of the
    /// [events](crate::Transaction::events_after) and `kind` is `semantic` or `counterfactual`.
    #[must_use]
    pub fn with_evidence(self, evidence: Json) -> Self {
        Self { evidence, ..self }
    }

    /// Has the call refused for a reason of the host's own. The model is told the reason and the audit log keeps it,
    /// so it must quote no secret.
    #[must_use]
    pub fn with_objection(self, reason: impl Into<String>) -> Self {
        Self { objection: Some((Severity::Abort, reason.into())), ..self }
    }
}

/// What the gate made of a [`ToolCall`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proposed {
    /// The call's number in the trace.
    pub call: usize,
    /// `None` if the call has passed, and is now the host's to [start](crate::Transaction::start).
    pub answer: Option<Answer>,
    /// The verdict that refused it or, in a task that only observes, would have stopped it.
    pub verdict: Option<Verdict>,
    /// It was refused for want of an approval, and can be made again once a person has given one.
    pub awaits_approval: bool,
    /// What that approval could allow in later calls too.
    pub(crate) offer: BTreeSet<Allowance>,
    /// For an effect, the key that its [`Request`](crate::Request) will have, which tells a host which call that is for.
    pub idempotency_key: Option<String>,
}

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
    /// Its files are in place and its effects were sent, apart from any in [`Commit::unsent`].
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
    /// The passing verdict, which may hold warnings. In a task that only observes, it need not have passed.
    pub verdict: Verdict,
    /// The paths written or deleted, relative to the workspace.
    pub changed: Vec<PathBuf>,
    /// The effects that were held, in the order in which they were sent.
    pub released: Vec<Released>,
    /// The held effects that were denied, rejected or given up, and those that needed them. If there are any, a reply
    /// of the task may claim what did not happen.
    pub unsent: Vec<Unsent>,
    /// The calls that a repair dropped, by their numbers in the trace. They have had no effect.
    pub dropped: Vec<usize>,
    /// The replies that a repair withheld, likewise. If there are any, show the user none of the task's replies.
    pub withheld: Vec<usize>,
}

impl Commit {
    /// One that changed and sent nothing.
    pub(super) fn of(verdict: Verdict) -> Self {
        Self {
            verdict,
            changed: Vec::new(),
            released: Vec::new(),
            unsent: Vec::new(),
            dropped: Vec::new(),
            withheld: Vec::new(),
        }
    }
}

/// An effect that a commit did not send, or sent and undid.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unsent {
    /// The number of its call in the trace.
    pub event: usize,
    /// The tool's name.
    pub tool: String,
    /// What its receiver said, if that rejected it. It is anyone's text.
    pub rejection: Option<String>,
}

/// An effect that was sent at commit.
#[derive(Clone, Debug, Serialize)]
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
