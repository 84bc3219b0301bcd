//! Where transactions and their actions stand. Nothing here judges a trace.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "only the service shows some of the fields"))]

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Store;
use crate::digest::digest;
use crate::runtime::approvals::awaited;
use crate::runtime::approvers::{QuorumStatus, Quorums};
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::state::word;
use crate::runtime::{AuditRecord, Delivery, Fate, Mode, RequestError, RuntimeError, State, TransactionId};
use crate::trace::EventId;

/// A transaction in brief.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name in the journal.
    pub id: TransactionId,
    /// Where it stands.
    pub state: State,
    /// The folder that it works on.
    #[serde(serialize_with = "crate::runtime::system::lossy")]
    pub workspace: PathBuf,
    /// The name of its conversation, if that has one.
    pub conversation: Option<String>,
    /// The person for whom its agent works, if that is known.
    pub requester: Option<String>,
    /// When it began.
    #[serde(serialize_with = "crate::runtime::system::rfc3339")]
    pub began: SystemTime,
    /// When it is aborted if it has not passed.
    #[serde(serialize_with = "crate::runtime::system::rfc3339")]
    pub expires: SystemTime,
    /// Why it was aborted, or what else a person should know.
    pub remark: Option<String>,
    /// The actions that wait for approval, by their numbers in the trace.
    pub awaiting: Vec<usize>,
    /// The effects that may or may not have happened.
    pub doubtful: Vec<usize>,
    /// The name of the token that began it, if a client of the service carries it out.
    #[serde(skip)]
    pub(crate) owner: Option<String>,
    #[serde(skip)]
    pub(crate) mode: Mode,
    /// The digest of the policy that it began with.
    #[serde(skip)]
    pub(crate) policy: String,
    #[serde(skip)]
    pub(crate) budget: u64,
}

/// An effect, or another event that waits or waited for approval.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its number in the trace.
    pub event: usize,
    /// The tool's name, or the kind of message.
    pub tool: String,
    /// The payload as it would leave, hidden values included.
    pub arguments: Json,
    /// Where it goes.
    pub destinations: Vec<String>,
    /// For an effect, when it leaves: `early`, `compensatable`, `pivot` or `retriable`.
    pub release: Option<String>,
    /// For an effect, its idempotency key, by which its receiver may know it.
    pub key: Option<String>,
    /// How many attempts have been made to send it, or to undo it.
    pub attempts: usize,
    /// For an effect, whether it has left.
    pub delivery: Option<Delivery>,
    /// The same for the call that undoes it, once that is wanted.
    pub undoing: Option<Delivery>,
    /// The receiver's last answer, or why there is none.
    pub said: Option<String>,
    /// Where its approval stands, if it needs one.
    pub consent: Option<Consent>,
    /// The invariants that hold it.
    pub held_by: Vec<String>,
    /// For each of those that asks for certain approvers, who has approved so far.
    pub approvers: Vec<QuorumStatus>,
    /// What became of it.
    pub fate: Fate,
    /// Every rule that has held or stopped it, or would have.
    pub rules: Vec<BrokenRule>,
    #[serde(skip)]
    pub(crate) detail: ActionDetail,
}

/// A rule that an action broke.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BrokenRule {
    /// The invariant's name.
    pub name: String,
    /// The explanation that was given at the time, if the audit log has one for this action.
    pub message: Option<String>,
}

/// What the service and its console show of an action besides.
#[derive(Clone, Debug, Default)]
pub(crate) struct ActionDetail {
    /// What the receiver said to a held effect that has been sent.
    pub result: Option<String>,
    /// By the name that the call gives it, the digest of each attachment's copy.
    pub attachments: BTreeMap<String, String>,
    /// A digest of all that an approval would be bound to: the action, its payload and the invariants.
    pub fingerprint: Option<String>,
    /// When an approval that has not been used ends.
    pub approved_until: Option<SystemTime>,
    /// It is a refused call, and its approval is for making it again.
    pub is_retried: bool,
    pub may_deny: bool,
    /// It waits for a person to say what became of it.
    pub is_stuck: bool,
    /// It is an effect that changes nothing at its receiver.
    pub is_read: bool,
    /// The number of a later, identical call that stands for it.
    pub repeated_as: Option<usize>,
    /// It was stopped, and its host made it all the same, as the call with this number.
    pub ran_as: Option<usize>,
}

impl Store {
    /// Every transaction that has not been pruned, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn transactions(&self) -> Result<Vec<Summary>, RuntimeError> {
        let journal = self.recovered_journal()?;
        journal.consistently(|| {
            // Few have anything for a person, and the rest need no query of their own.
            let notable = BTreeSet::from_iter([journal.with_open_requests()?, journal.in_doubt()?].concat());
            let brief = |entry: Entry| match notable.contains(&entry.id) {
                true => journal.effects(&entry.id).and_then(|effects| summary(&journal, entry, &effects)),
                false => Ok(entry.into()),
            };
            journal.entries("")?.into_iter().map(brief).collect()
        })
    }

    /// Where one transaction stands. Unlike [`Store::review`], it judges nothing.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn summary(&self, id: &TransactionId) -> Result<Summary, RuntimeError> {
        let journal = self.recovered_journal()?;
        summary(&journal, journal.entry(id)?, &journal.effects(id)?)
    }

    /// The one transaction whose id begins so.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, prefix: &str) -> Result<TransactionId, RuntimeError> {
        match &self.journal()?.entries(prefix)?[..] {
            [only] if !prefix.is_empty() => Ok(only.id.clone()),
            [_, _, ..] => Err(RequestError::AmbiguousId(prefix.to_owned()).into()),
            _ => Err(RuntimeError::UnknownTransaction(prefix.to_owned().into())),
        }
    }

    /// Where it and its actions stand. They lack what only the trace has, such as payloads, and their attempts.
    pub(crate) fn outline(&self, id: &TransactionId) -> Result<(Summary, Vec<Action>)> {
        let journal = self.journal()?;
        let (approvals, effects) = (journal.approvals(id)?, journal.effects(id)?);
        let entry = journal.entry(id)?;
        let quorums =
            if approvals.is_empty() { Quorums::default() } else { Quorums::in_force(&journal, &entry) };
        let summary = summary(&journal, entry, &effects)?;
        let mut parts = BTreeMap::<EventId, (Option<&Effect>, Option<&Approval>)>::new();
        effects.iter().for_each(|effect| parts.entry(effect.event).or_default().0 = Some(effect));
        approvals.iter().for_each(|approval| parts.entry(approval.event).or_default().1 = Some(approval));
        let mut actions = Vec::new();
        for (event, (effect, approval)) in parts {
            let tool = match effect {
                None if summary.awaiting.contains(&event.number()) => journal.tool_at(id, event)?,
                effect => effect.map(|effect| effect.staged.tool.clone()),
            };
            let mut action = action(&summary, event.number(), tool.unwrap_or_default(), effect, approval);
            if action.fate == Fate::Undecided
                && let Some(later) = approval.and_then(|approval| approval.repeated_in(&approvals))
            {
                (action.fate, action.detail.repeated_as) = (Fate::Repeated, Some(later.number()));
            }
            if let Some(request) = approval.filter(|_| matches!(action.fate, Fate::Awaiting | Fate::Approved))
            {
                action.approvers = quorums.status(&journal, request)?;
            }
            actions.push(action);
        }
        Ok((summary, actions))
    }

    /// Its audit records, less any that is damaged.
    pub(crate) fn readable_records(&self, id: &TransactionId) -> Result<Vec<AuditRecord>> {
        self.journal()?.records(id)
    }

    /// The name of the token that began it, if a client of the service carries it out.
    pub(crate) fn owner(&self, id: &TransactionId) -> Result<Option<String>> {
        Ok(self.journal()?.entry(id)?.owner)
    }
}

fn summary(journal: &Journal, entry: Entry, effects: &[Effect]) -> Result<Summary> {
    let doubtful = effects.iter().filter(|effect| effect.is_doubtful()).map(|effect| effect.event.number());
    Ok(Summary { awaiting: awaited(journal, &entry)?, doubtful: doubtful.collect(), ..entry.into() })
}

/// With nothing that waits for a person.
impl From<Entry> for Summary {
    fn from(entry: Entry) -> Self {
        let remark = match entry.mode.commits_each_call() {
            true if entry.is_closed => {
                Some("the conversation is over, and its secret values have been erased")
            }
            true => Some("nothing is staged: each call that passed was real at once"),
            false => entry.remark.as_deref(),
        };
        Self {
            remark: remark.map(str::to_owned),
            id: entry.id,
            state: entry.state,
            workspace: entry.workspace,
            conversation: entry.conversation.map(|(_, name)| name),
            began: entry.began,
            expires: entry.expires,
            awaiting: Vec::new(),
            doubtful: Vec::new(),
            owner: entry.owner,
            requester: entry.requester,
            mode: entry.mode,
            policy: entry.policy,
            budget: entry.budget,
        }
    }
}

pub(super) fn action(
    summary: &Summary,
    event: usize,
    tool: String,
    effect: Option<&Effect>,
    approval: Option<&Approval>,
) -> Action {
    let (state, delivery) = (summary.state, effect.map(|effect| effect.state));
    let sent = effect.filter(|effect| effect.state == Delivery::Sent);
    let undoing = sent
        .and_then(|effect| effect.undo)
        .filter(|undo| *undo != Delivery::Waiting || state == State::Aborting);
    let is_retried = approval.is_some_and(|approval| approval.is_retried);
    let is_due = effect.is_some_and(|effect| effect.is_due() && effect.state == Delivery::Waiting);
    let bound_to =
        approval.map(|approval| json!([approval.txn, event, approval.digest, approval.invariants]));
    let consent = approval.map(|own| if own.has_expired() { Consent::Asked } else { own.consent });
    let fate = match (consent, delivery, undoing) {
        _ if summary.awaiting.contains(&event) => Fate::Awaiting,
        (_, _, Some(Delivery::Sent)) => Fate::Undone,
        (_, _, Some(Delivery::Doubtful | Delivery::Failed)) => Fate::NotUndone,
        (Some(Consent::Denied), ..) => Fate::Denied,
        (_, Some(Delivery::Sent), _) => Fate::Sent,
        (_, Some(Delivery::Sending), _) => Fate::Sending,
        (_, Some(Delivery::Doubtful), _) => Fate::Doubtful,
        (_, Some(Delivery::Dropped), _) => Fate::Dropped,
        (_, Some(delivery), _) if delivery != Delivery::Waiting => Fate::Failed,
        (Some(Consent::Asked), ..) if is_retried => Fate::Undecided,
        (Some(Consent::Used), ..) if is_retried => Fate::Retried,
        (Some(Consent::Approved), ..) if is_retried || state == State::Held => Fate::Approved,
        _ => match state {
            State::Open | State::Validating | State::Held => Fate::Staged,
            State::Aborting | State::Aborted => Fate::Dropped,
            State::Promoted | State::Committed if effect.is_none() => Fate::Applied,
            _ => Fate::Queued,
        },
    };
    let held_by = approval.map(|approval| approval.invariants.clone()).unwrap_or_default();
    Action {
        event,
        tool,
        arguments: Json::Null,
        destinations: effect.map(|effect| effect.staged.destinations.clone()).unwrap_or_default(),
        release: effect.map(|effect| word(&effect.staged.phase)),
        key: effect.map(|effect| effect.staged.key.clone()),
        attempts: 0,
        delivery,
        undoing,
        said: effect.and_then(|effect| effect.undo_said.clone().or_else(|| effect.said.clone())),
        consent,
        fate,
        rules: held_by.iter().map(|name| BrokenRule { name: name.clone(), message: None }).collect(),
        held_by,
        approvers: Vec::new(),
        detail: ActionDetail {
            // An early effect's answer has been given already, with its secrets hidden.
            result: sent.filter(|effect| effect.is_due()).and_then(|effect| effect.said.clone()),
            attachments: effect.map(|effect| effect.staged.files.clone()).unwrap_or_default(),
            fingerprint: bound_to.map(|bound_to| digest(bound_to.to_string().as_bytes())),
            approved_until: approval
                .filter(|own| own.consent == Consent::Approved)
                .and_then(|own| own.expires),
            is_retried,
            may_deny: is_retried && summary.awaiting.contains(&event) || is_due && state == State::Held,
            is_stuck: summary.doubtful.contains(&event)
                || undoing == Some(Delivery::Failed) && matches!(state, State::Aborting | State::Promoted)
                || delivery == Some(Delivery::Failed) && state == State::Promoted,
            is_read: effect.is_some_and(|effect| effect.staged.is_read),
            ..ActionDetail::default()
        },
    }
}
