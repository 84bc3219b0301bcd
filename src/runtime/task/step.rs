//! One call on its way through a turn, and what a tool said in answer.

use std::collections::{BTreeMap, BTreeSet};

use thin_vec::ThinVec;

use super::shadow::job::Job;
use crate::runtime::Output;
use crate::runtime::approvals::Subject;
use crate::runtime::host::Reader;
use crate::runtime::journal::approvals::Approval;
use crate::runtime::journal::outbox::Staged;
use crate::runtime::labels::Names;
use crate::tools::Capability;
use crate::tools::allowance::Allowance;
use crate::tools::release::Phase;
use crate::trace::{Call, EventId, Influence};
use crate::{Severity, Verdict};

pub(super) struct Step {
    /// Its place in the trace, once the whole turn is planned.
    pub event: EventId,
    pub call: Call,
    /// The hidden values, earlier effects and attachments that went into it.
    pub from: Vec<EventId>,
    pub evidence: ThinVec<Influence>,
    /// The host's id for it.
    pub id: Option<String>,
    pub objection: Option<(Severity, String)>,
    pub reader: Option<Reader>,
    pub plan: Plan,
    /// The digests of its attachments, if it is an effect that does not pass through the outbox.
    pub files: BTreeMap<String, String>,
    /// What an approval of it would be bound to, if it cannot wait for commit.
    pub subject: Option<Subject>,
    /// What lets it be made, after it was refused for want of one.
    pub approval: Option<Approval>,
    /// The last verdict that concerned it.
    pub verdict: Option<Verdict>,
    /// The approval that is asked for, if it is refused for want of one.
    pub request: Option<Approval>,
    /// What that approval could allow in later calls too.
    pub offer: BTreeSet<Allowance>,
}

/// How a call is to be carried out, if the gate lets it.
pub(super) enum Plan {
    /// It has run in the shadow.
    Ran(RawResult),
    /// It is handed to the host at once, and is not in the outbox.
    Run,
    /// The runtime runs it on its tool's database.
    Sql {
        writes: bool,
    },
    Effect(Staged),
    /// A command that the sandbox gives the network.
    Networked(Staged, Box<Job>),
    Refuse(String),
}

/// What a tool said.
#[derive(Default)]
pub(super) struct RawResult {
    pub text: String,
    pub failed: bool,
    /// Those that earlier tasks left on what it read.
    pub labels: Names,
    /// What the model is shown in its place, which tells it nothing that it did not write itself.
    pub substitute: Option<String>,
    pub output: Option<Output>,
}

impl From<Result<String, String>> for RawResult {
    fn from(outcome: Result<String, String>) -> Self {
        let failed = outcome.is_err();
        Self { text: outcome.unwrap_or_else(|reason| reason), failed, ..Self::default() }
    }
}

impl Plan {
    /// Whether it acts at once beyond the shadow, or shows the model a file, and so cannot wait for commit.
    pub(super) fn is_urgent(&self, capability: Option<Capability>) -> bool {
        match self {
            Self::Ran(_) => capability.is_some_and(Capability::is_read),
            Self::Run => true,
            Self::Sql { writes } => !writes,
            other => other.is_early(),
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        matches!(self, Self::Refuse(_))
    }

    /// Whether it is an effect that leaves the outbox at once.
    pub(super) fn is_early(&self) -> bool {
        matches!(self, Self::Effect(draft) | Self::Networked(draft, _) if draft.phase == Phase::Early)
    }
}
