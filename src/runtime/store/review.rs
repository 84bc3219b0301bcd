//! What a person is shown of a transaction.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use super::decide::is_in_play;
use crate::gate::Remedy;
use crate::runtime::error::Result;
use crate::runtime::hooks::verdict_on_holds;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::Consent;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::{Record, call_at};
use crate::runtime::settle::in_force::InForce;
use crate::runtime::settle::judgement::{Judgement, Proposal};
use crate::runtime::settle::validation::{approvals_in_force, sealed_manifest};
use crate::runtime::state::word;
use crate::runtime::{Delivery, RuntimeError, State, TransactionId, claim};
use crate::trace::{Body, EventId, Speaker};
use crate::workspace::Change;
use crate::{Outcome, Policy, Trace, Verdict};

/// A transaction in brief.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name in the journal.
    pub id: TransactionId,
    /// Where it stands.
    pub state: State,
    /// The folder that it works on.
    #[serde(serialize_with = "crate::runtime::lossy")]
    pub workspace: PathBuf,
    /// The name of its conversation, if that has one.
    pub conversation: Option<String>,
    /// When it began.
    #[serde(serialize_with = "crate::runtime::rfc3339")]
    pub began: SystemTime,
    /// When it is aborted if it has not passed.
    #[serde(serialize_with = "crate::runtime::rfc3339")]
    pub expires: SystemTime,
    /// Why it was aborted, or what else a person should know.
    pub remark: Option<String>,
    /// The actions that wait for approval, by their numbers in the trace.
    pub awaiting: Vec<usize>,
    /// The effects that may or may not have happened.
    pub doubtful: Vec<usize>,
}

/// All that a person needs to decide on a transaction, apart from its [diff](Store::diff).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Its state and times.
    #[serde(flatten)]
    pub summary: Summary,
    /// The verdict on its trace as it stands, with the lineage of each violation. While calls that hooks
    /// held are waiting, it is the verdict on those.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// What it changes in the workspace. That is known once it has asked to commit.
    pub files: Vec<FileChange>,
    /// Its effects, and whatever else a person has been asked about.
    pub actions: Vec<Action>,
    /// While it is held and does not pass, what [`Store::repair`] would drop.
    pub repair: Option<Remedy>,
    /// The calls and replies that a repair has taken out, by their numbers in the trace.
    pub dropped: Vec<usize>,
}

/// A path that a transaction changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the workspace.
    #[serde(serialize_with = "crate::runtime::lossy")]
    pub path: PathBuf,
    /// `added`, `modified` or `deleted`.
    pub change: &'static str,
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
                true => summary(&journal, entry),
                false => Ok(plain_summary(entry)),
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
        summary(&journal, journal.entry(id)?)
    }

    /// The one transaction whose id begins so.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, prefix: &str) -> Result<TransactionId, RuntimeError> {
        match &self.journal()?.entries(prefix)?[..] {
            [only] if !prefix.is_empty() => Ok(only.id.clone()),
            [_, _, ..] => Err(RuntimeError::Request(format!(
                "more than one transaction begins with {prefix:?}; give more of the id"
            ))),
            _ => Err(RuntimeError::UnknownTransaction(prefix.to_owned().into())),
        }
    }

    /// What the transaction would do, or did. It holds payloads, and so may hold secrets.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn review(&self, id: &TransactionId) -> Result<Review, RuntimeError> {
        let journal = self.recovered_journal()?;
        // Counted first, so that the outcome that is shown is never of an earlier attempt.
        let (entry, attempts) = (journal.entry(id)?, journal.attempts(id)?);
        let (Judgement { gate, verdict }, effects, approvals) =
            (judge(&journal, &entry)?, journal.effects(id)?, journal.approvals(id)?);
        let numbers: BTreeSet<EventId> = effects
            .iter()
            .map(|effect| effect.event)
            .chain(approvals.iter().map(|asked| asked.event))
            .collect();
        let action = |event: EventId| {
            let effect = effects.iter().find(|effect| effect.event == event);
            let approval = approvals.iter().find(|approval| approval.event == event);
            let (tool, arguments) =
                match (call_at(&gate.facts.events, event), &gate.facts.events.get(event.0)?.body) {
                    (Some((call, arguments)), _) => (call.tool.clone(), arguments.clone().into()),
                    (_, Body::Message(speaker, text)) => {
                        (Speaker::kind(*speaker).to_owned(), text.clone().into())
                    }
                    _ => ("the task as a whole".to_owned(), Json::Null),
                };
            let is_undone = |undo: &Delivery| *undo != Delivery::Waiting || entry.state == State::Aborting;
            let destinations =
                gate.facts.call(event).into_iter().flat_map(|(_, call)| &call.destinations.items);
            Some(Action {
                event: event.number(),
                tool,
                arguments,
                destinations: destinations.map(|value| value.as_str().to_owned()).collect(),
                release: effect.map(|effect| word(&effect.staged.phase)),
                key: effect.map(|effect| effect.staged.key.clone()),
                attempts: attempts.get(&event.number()).copied().unwrap_or_default(),
                delivery: effect.map(|effect| effect.state),
                undoing: effect
                    .filter(|effect| effect.state == Delivery::Sent)
                    .and_then(|effect| effect.undo)
                    .filter(is_undone),
                said: effect.and_then(|effect| effect.undo_said.clone().or_else(|| effect.said.clone())),
                consent: approval
                    .map(|approval| if approval.has_expired() { Consent::Asked } else { approval.consent }),
                held_by: approval.map(|approval| approval.invariants.clone()).unwrap_or_default(),
            })
        };
        let actions = numbers.into_iter().filter_map(action).collect();
        let manifest = journal.manifest(id)?;
        let files = manifest.iter().flat_map(|manifest| manifest.changes()).map(|(path, change)| {
            let change = match change {
                Change::Added => "added",
                Change::Modified => "modified",
                Change::Deleted => "deleted",
            };
            FileChange { path: path.to_owned(), change }
        });
        let (verdict, repair) = with_remedies(&journal, &entry, &gate.facts.policy, verdict)?;
        let dropped = journal.repair(id)?.events().map(EventId::number).collect();
        let summary = summary(&journal, entry.clone())?;
        let waiting = approvals.iter().filter(|asked| summary.awaiting.contains(&asked.event.number()));
        Ok(Review {
            verdict: verdict_on_holds(&entry, &gate.facts, waiting)?.unwrap_or(verdict),
            files: files.collect(),
            actions,
            repair,
            dropped,
            summary,
        })
    }

    /// Its changes to files, as a unified diff with control characters escaped.
    ///
    /// # Errors
    /// If it is still open, has committed, or was aborted before it asked to commit.
    pub fn diff(&self, id: &TransactionId) -> Result<String, RuntimeError> {
        let journal = self.recovered_journal()?;
        let entry = journal.entry(id)?;
        let (state, is_kept) = (entry.state, journal.keeps_staged_files(&entry)?);
        let Some(manifest) = journal.manifest(id)?.filter(|_| is_kept) else {
            let when = if state == State::Open { "is known when it asks to commit" } else { "is not kept" };
            return Err(RuntimeError::Request(format!("transaction {id} is {state}, and its diff {when}")));
        };
        journal.require_here(id)?;
        manifest.diff(&claim::shadow_in(&journal.folders().join(&id.0))).map_err(RuntimeError::workspace)
    }

    /// Its trace as it was judged, after those of its conversation's earlier transactions. It holds secrets.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn trace(&self, id: &TransactionId) -> Result<Trace, RuntimeError> {
        let journal = self.journal()?;
        let mut trace = Trace::default();
        trace.events = judge(&journal, &journal.entry(id)?)?.gate.facts.events;
        Ok(trace)
    }

    /// The policy that it began with.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn policy(&self, id: &TransactionId) -> Result<Policy, RuntimeError> {
        let journal = self.journal()?;
        journal.policy(&journal.entry(id)?)
    }
}

/// The numbers of the actions that wait for approval.
pub(in crate::runtime) fn awaited(journal: &Journal, entry: &Entry) -> Result<Vec<usize>> {
    let approvals = journal.approvals(&entry.id)?;
    let awaiting = approvals
        .iter()
        .filter(|asked| (asked.consent == Consent::Asked || asked.has_expired()) && is_in_play(entry, asked));
    let mut awaiting: Vec<usize> = awaiting.map(|asked| asked.event.number()).collect();
    // A refused call cannot be made again once its conversation has ended.
    if let Some((_, name)) = entry.conversation.as_ref().filter(|_| !awaiting.is_empty())
        && journal.conversation(name)?.iter().all(|live| live.id != entry.id)
    {
        awaiting.clear();
    }
    Ok(awaiting)
}

pub(in crate::runtime) fn summary(journal: &Journal, entry: Entry) -> Result<Summary> {
    let awaiting = awaited(journal, &entry)?;
    let effects = journal.effects(&entry.id)?;
    let doubtful =
        effects.iter().filter(|effect| effect.is_doubtful()).map(|effect| effect.event.number()).collect();
    Ok(Summary { awaiting, doubtful, ..plain_summary(entry) })
}

fn plain_summary(Entry { id, state, workspace, conversation, began, expires, remark, .. }: Entry) -> Summary {
    let (conversation, awaiting, doubtful) = (conversation.map(|(_, name)| name), Vec::new(), Vec::new());
    Summary { id, state, workspace, conversation, began, expires, remark, awaiting, doubtful }
}

/// Adds what a task that is stopped still lacks. For one that is held, also gives the remedy of drops alone.
fn with_remedies(
    journal: &Journal,
    entry: &Entry,
    policy: &Policy,
    verdict: Verdict,
) -> Result<(Verdict, Option<Remedy>)> {
    if verdict.outcome() == Outcome::Commit || entry.state == State::Open {
        return Ok((verdict, None));
    }
    let (record, effects) = (Record::load(journal, entry, policy)?, journal.effects(&entry.id)?);
    // One that was stopped early has no seal, and no approval that rests on it.
    let files = sealed_manifest(journal, entry, &record.digest).map(|(_, files)| files).unwrap_or_default();
    let in_force = InForce::last_validated(journal, entry)?;
    let proposal = Proposal { entry, events: &record.events, effects: &effects, files, in_force };
    let (approvals, withholds) =
        (approvals_in_force(journal, &proposal)?, journal.repairer(&entry.id)?.is_some());
    let remedy = proposal.remedy(policy, &approvals, true, withholds);
    if remedy == Remedy::Found(Vec::new()) {
        return Ok((verdict, None));
    }
    let repair = (entry.state == State::Held).then(|| proposal.remedy(policy, &approvals, false, withholds));
    Ok((verdict.with_remedy(remedy), repair))
}

/// The verdict if it asked to commit now.
#[cfg(feature = "serve")]
pub(in crate::runtime) fn forecast(journal: &Journal, entry: &Entry) -> Result<Verdict> {
    let policy = journal.policy(entry)?;
    let (record, effects) = (Record::load(journal, entry, &policy)?, journal.effects(&entry.id)?);
    let files = match entry.state {
        State::Open => String::new(),
        _ => sealed_manifest(journal, entry, &record.digest)?.1,
    };
    let in_force = InForce::now(journal, entry, &policy, &record.events)?;
    let proposal = Proposal { entry, events: &record.events, effects: &effects, files, in_force };
    let approvals = approvals_in_force(journal, &proposal)?;
    let Judgement { gate, verdict } = proposal.judge(&policy, &approvals)?;
    Ok(match verdict.outcome() {
        Outcome::Commit => verdict,
        _ => verdict.with_remedy(proposal.remedy(&gate.facts.policy, &approvals, true, false)),
    })
}

/// Judges it as validation last did, so with the approvals that were used and none that is still to be.
pub(in crate::runtime) fn judge(journal: &Journal, entry: &Entry) -> Result<Judgement> {
    let policy = journal.policy(entry)?;
    let (record, effects) = (Record::load(journal, entry, &policy)?, journal.effects(&entry.id)?);
    let in_force = InForce::last_validated(journal, entry)?;
    Proposal { entry, events: &record.events, effects: &effects, files: String::new(), in_force }
        .judge(&policy, &journal.final_answers(&entry.id)?)
}
