//! Approvals: what one is bound to, when it is in force, and a person's answer.
//!
//! An action that can wait is approved where it stands in its held task. A call that cannot wait is refused, and its
//! approval is for making the same call again, once, in the same conversation.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::approvers::{Quorums, is_among};
use super::error::{RequestError, Result, RuntimeError};
use super::journal::Journal;
use super::journal::approvals::{Approval, Consent};
use super::journal::transactions::Entry;
use super::{State, TransactionId, later};
use crate::Policy;
use crate::tools::Role;
use crate::trace::{Call, EventId};

/// Arguments in which a model tells a person what its command is for. They change nothing that the command does.
const COMMENTARY: [&str; 2] = ["description", "justification"];

/// What the approval of a refused call is bound to.
pub(super) struct Subject {
    /// With its keys in order and no commentary, so that the model need not repeat the call letter for letter.
    canonical: Json,
    /// Approvals that were asked for in journal version 1 are bound to the call as it was written.
    as_written: [Json; 2],
}

impl Subject {
    /// `context` is what else decides the call's meaning: the digests of its attachments, or its folder.
    pub(super) fn of(policy: &Policy, call: &Call, context: &Json) -> Self {
        let describe = |arguments: Json| {
            let action = json!([call.tool, arguments, call.real_path, context]);
            // A person who was shown what would be lost has not agreed to lose more.
            call.inspected.as_ref().map_or_else(|| action.clone(), |found| json!([action, found]))
        };
        let sorted = |mut json: Json| {
            json.sort_all_objects();
            json
        };
        let mut arguments = call.arguments.as_ref().cloned();
        if let Some(tool) = policy.tool(&call.tool).filter(|tool| tool.runs_commands()) {
            let has_role =
                |key: &str| tool.arguments.iter().any(|own| own.key == key && own.role != Role::Option);
            let is_commentary = |key: &str| COMMENTARY.contains(&key) && !has_role(key);
            arguments.iter_mut().for_each(|arguments| arguments.retain(|key, _| !is_commentary(key)));
        }
        let written = describe(json!(call.arguments));
        Self { canonical: sorted(describe(json!(arguments))), as_written: [sorted(written.clone()), written] }
    }

    /// A request to approve the refused call `event` of `entry`, despite these invariants.
    pub(super) fn request(&self, entry: &Entry, event: EventId, mut invariants: Vec<String>) -> Approval {
        invariants.sort();
        invariants.dedup();
        Approval {
            is_retried: true,
            ..Approval::asked(&entry.id, event, invariants, entry.digest(&self.canonical))
        }
    }

    /// An approval of this very call that is in force in the entry's conversation, other than those for the events in `taken`.
    pub(super) fn approval(
        &self,
        journal: &Journal,
        entry: &Entry,
        taken: &[EventId],
    ) -> Result<Option<Approval>> {
        for approval in journal.retries_approved(entry)?.into_iter().filter(|own| !taken.contains(&own.event))
        {
            // Each transaction has a salt of its own.
            let asker = journal.entry(&approval.txn)?;
            if self
                .as_written
                .iter()
                .chain([&self.canonical])
                .any(|form| approval.covers(&asker.digest(form)))
                && Quorums::in_force(journal, entry).are_met(journal, &approval)?
            {
                return Ok(Some(approval));
            }
        }
        Ok(None)
    }
}

/// Who answers: their name for the audit log, and the id of their token if they have shown one.
pub(crate) type Approver<'a> = (&'a str, Option<&'a str>);

/// If the action's rules ask for certain approvers, this is one vote, and the action waits until it has them all.
pub(crate) fn approve(
    journal: &Journal,
    id: &TransactionId,
    event: usize,
    approver: Approver<'_>,
    lifetime: Duration,
) -> Result<()> {
    let quorums = Quorums::in_force(journal, &journal.entry(id)?);
    journal.atomically(|| {
        let entry = journal.entry(id)?;
        let mut asked = awaiting(journal, &entry, event)?;
        let approved = |asked, end| Approval { consent: Consent::Approved, expires: Some(end), ..asked };
        if !quorums.apply_to(&asked) {
            return journal.put_approval(&approved(asked, later(lifetime)), Some(approver.0));
        }
        // The votes on a call that was repeated are kept with the request that stands for it.
        if let Some(later) = asked.repeated_in(&journal.approvals(id)?) {
            asked = awaiting(journal, &entry, later.number())?;
        }
        let Some(end) = quorums.vote(journal, &entry, &asked, approver, lifetime)? else { return Ok(()) };
        let names = Vec::from_iter(journal.votes(&asked)?.into_iter().map(|vote| vote.voter.name));
        let approval = approved(asked, end);
        journal.start_lifetime_of_votes(&approval)?;
        journal.put_approval(&approval, Some(&names.join(" and ")))
    })
}

/// Takes back an approval that has not been used, and the action waits again. One of several approvers takes back only
/// their own vote. An approval is used under the same lock, so it is either withdrawn or used.
pub(crate) fn withdraw(
    journal: &Journal,
    id: &TransactionId,
    event: usize,
    (person, token): Approver<'_>,
) -> Result<()> {
    journal.atomically(|| {
        let is_held = journal.entry(id)?.state == State::Held;
        let request = journal.approvals(id)?.into_iter().find(|own| own.event.number() == event);
        let request = request
            .filter(|own| {
                matches!(own.consent, Consent::Asked | Consent::Approved) && (own.is_retried || is_held)
            })
            .ok_or(RequestError::NothingToWithdraw(event))?;
        let names = Vec::from_iter(journal.votes(&request)?.into_iter().map(|vote| vote.voter.name));
        if request.consent == Consent::Asked && names.is_empty() {
            return Err(RequestError::NothingToWithdraw(event).into());
        }
        let voter = token.map(|token| journal.voter(token)).transpose()?.flatten();
        journal.remove_votes(&request, voter.as_ref().filter(|voter| is_among(&voter.name, &names)))?;
        journal.withdraw_approval(&request, person)
    })
}

/// Denies a call that was refused for want of an approval, which takes no claim. Says whether it was one.
pub(crate) fn deny_retry(journal: &Journal, id: &TransactionId, event: usize, person: &str) -> Result<bool> {
    journal.atomically(|| match awaiting(journal, &journal.entry(id)?, event) {
        Ok(asked @ Approval { is_retried: true, .. }) => journal
            .put_approval(&Approval { consent: Consent::Denied, expires: None, ..asked }, Some(person))
            .map(|()| true),
        Ok(_) | Err(RuntimeError::Request(_)) => Ok(false),
        Err(error) => Err(error),
    })
}

fn awaiting(journal: &Journal, entry: &Entry, event: usize) -> Result<Approval> {
    let asked = journal.approvals(&entry.id)?.into_iter().find(|asked| asked.event.number() == event);
    let reason = match asked {
        Some(asked) if matches!(asked.consent, Consent::Denied | Consent::Used) => {
            format!("it has been {}", asked.consent)
        }
        Some(asked) if is_in_play(entry, &asked) => return Ok(asked),
        _ if entry.state == State::Held || entry.state == State::Open => "no rule holds it".to_owned(),
        _ => format!("transaction {} is {}", entry.id, entry.state),
    };
    Err(RequestError::NotAwaitingApproval { action: event, reason }.into())
}

/// Whether an approval could still be used.
fn is_in_play(entry: &Entry, approval: &Approval) -> bool {
    match approval.is_retried {
        true => entry.state == State::Open || entry.conversation.is_some(),
        false => entry.state == State::Held,
    }
}

/// The numbers of the actions that wait for approval.
pub(crate) fn awaited(journal: &Journal, entry: &Entry) -> Result<Vec<usize>> {
    let approvals = journal.approvals(&entry.id)?;
    let awaiting = approvals
        .iter()
        .filter(|asked| asked.is_unanswered() && is_in_play(entry, asked))
        .filter(|asked| asked.repeated_in(&approvals).is_none());
    let mut awaiting: Vec<usize> = awaiting.map(|asked| asked.event.number()).collect();
    // Nobody waits to make a refused call again once its conversation has ended, or its session or task is over.
    if let Some((_, name)) = entry.conversation.as_ref().filter(|_| !awaiting.is_empty()) {
        let live = journal.conversation(name)?;
        let is_over = match entry.mode.commits_each_call() {
            true => live.last().is_some_and(|last| last.is_closed),
            false => entry.state.is_settled() && entry.has_expired(),
        };
        if is_over || live.iter().all(|live| live.id != entry.id) {
            awaiting.clear();
        }
    }
    Ok(awaiting)
}
