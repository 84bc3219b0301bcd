//! A transaction's trace, for `check` to stop wherever the runtime did.

use super::Store;
use crate::Trace;
use crate::runtime::journal::approvals::Consent;
use crate::runtime::{RuntimeError, TransactionId};
use crate::tools::release::Phase;
use crate::trace::{Body, EventId, Status, Stop};

impl Store {
    /// As [`Store::trace`], with each call marked that was refused, denied or dropped by a repair. A check of it
    /// judges those calls as they were proposed, so it shows whether another policy would have let them through.
    /// A call that a person approved, and that was then made, is not marked.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn export(&self, id: &TransactionId) -> Result<Trace, RuntimeError> {
        let (mut trace, journal) = (self.trace(id)?, self.journal()?);
        let entry = journal.entry(id)?;
        let (policy, approvals) = (journal.policy(&entry)?, journal.approvals(id)?);
        let (dropped, mut objections) = (Vec::from_iter(journal.repair(id)?.events()), journal.records(id)?);
        objections.retain(|record| record.action == "refused" && record.detail["reason"].is_string());
        for (number, event) in (0..).map(EventId).zip(trace.events.iter_mut()) {
            let (Body::Call(call), false) = (&mut event.body, event.is_past) else { continue };
            let approval = approvals.iter().find(|approval| approval.event == number);
            let leaves_at_once = || {
                let normal = policy.normalise(call);
                normal.is_effect
                    && normal.tool.is_some_and(|tool| {
                        tool.release.phase == Phase::Early || tool.capability.is_read() || tool.is_sandboxed()
                    })
            };
            call.stopped = match approval {
                _ if dropped.contains(&number) => Some(Stop::Commit),
                // One whose arguments could not be read was never put to the policy.
                _ if call.status != Status::Refused || call.arguments.is_none() => None,
                Some(approval) if approval.consent == Consent::Used => None,
                Some(approval) if !approval.is_retried => Some(Stop::Commit),
                _ if objections.iter().any(|record| record.detail["event"] == number.number()) => {
                    Some(Stop::Guard)
                }
                _ if !entry.mode.commits_each_call() && leaves_at_once() => Some(Stop::Early),
                _ => Some(Stop::Proposal),
            };
        }
        Ok(trace)
    }
}
