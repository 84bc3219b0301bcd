//! What a person is shown of a transaction.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use crate::facts::Facts;
use crate::gate::Remedy;
use crate::gate::stops::{COULD_CHANGE_THE_GATE, GUARD};
use crate::ground::Modality;
use crate::runtime::approvals::awaited;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::claim;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::{Record, call_at};
use crate::runtime::settle::in_force::InForce;
use crate::runtime::settle::judgement::{Judgement, Proposal, sealed_manifest};
use crate::runtime::state::word;
use crate::runtime::{Delivery, RequestError, RuntimeError, State, TransactionId};
use crate::trace::{Body, Call, Event, EventId, Speaker, Status};
use crate::workspace::Change;
use crate::{Gate, Options, Outcome, Policy, Severity, Trace, Verdict, Violation};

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
}

/// All that a person needs to decide on a transaction, apart from its [diff](Store::diff).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Its state and times.
    #[serde(flatten)]
    pub summary: Summary,
    /// The verdict on its trace as it stands, with the lineage of each violation. It includes the verdict on each
    /// refused call that waits for approval.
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
    #[serde(serialize_with = "crate::runtime::system::lossy")]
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
            [_, _, ..] => Err(RequestError::AmbiguousId(prefix.to_owned()).into()),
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
        let refused = violations_of_refused(&entry, &gate.facts, waiting)?;
        // What a task that commits each call has done is beyond decision, and would bury what waits.
        let own = verdict.violations().iter().filter(|_| !entry.mode.commits_each_call()).cloned();
        Ok(Review {
            verdict: if refused.is_empty() {
                verdict.clone()
            } else {
                Verdict::new(own.chain(refused).collect())
            },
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
            return Err(RequestError::NoDiff { id: id.clone(), state }.into());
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

pub(crate) fn summary(journal: &Journal, entry: Entry) -> Result<Summary> {
    let awaiting = awaited(journal, &entry)?;
    let effects = journal.effects(&entry.id)?;
    let doubtful =
        effects.iter().filter(|effect| effect.is_doubtful()).map(|effect| effect.event.number()).collect();
    Ok(Summary { awaiting, doubtful, ..plain_summary(entry) })
}

fn plain_summary(entry: Entry) -> Summary {
    let Entry { id, state, workspace, conversation, began, expires, remark, mode, is_closed, .. } = entry;
    let remark = match mode.commits_each_call() {
        true if is_closed => {
            Some("the conversation is over, and its secret values have been erased".to_owned())
        }
        true => Some("nothing is staged: each call that passed was real at once".to_owned()),
        false => remark,
    };
    let (conversation, awaiting, doubtful) = (conversation.map(|(_, name)| name), Vec::new(), Vec::new());
    Summary { id, state, workspace, conversation, began, expires, remark, awaiting, doubtful }
}

/// Why each refused call that waits for approval was held. It was not made, so the verdict on the whole trace says
/// nothing of it.
fn violations_of_refused<'a>(
    entry: &Entry,
    trace: &Facts,
    waiting: impl Iterator<Item = &'a Approval>,
) -> Result<Vec<Violation>> {
    let options = Options { now: Some(SystemTime::now()), ..entry.options() };
    let (mut gate, mut violations) = (Gate::following(&trace.policy, &options), Vec::new());
    for Approval { event: id, invariants, .. } in waiting.filter(|asked| asked.is_retried) {
        let Some(Event { body: Body::Call(call), .. }) = trace.events.get(id.0) else { continue };
        for event in &trace.events[gate.facts.len()..id.0] {
            gate.push(Event { is_past: false, ..event.clone() });
        }
        gate.move_present(*id);
        let body = Body::Call(Call { status: Status::Made, ..call.clone() });
        gate.push(Event { body, is_past: false, ..trace.events[id.0].clone() });
        violations
            .extend_from_slice(gate.verdict_on_present(Modality::Surely)?.only(invariants).violations());
        gate.facts.refuse(*id);
        if invariants.iter().any(|name| name == GUARD) {
            let rule = format!("As far as the text of {id} shows, {COULD_CHANGE_THE_GATE}.");
            violations.push(Violation::built_in(GUARD, Severity::Hold, rule, *id));
        }
    }
    Ok(violations)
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
    let files = sealed_manifest(journal, entry, &record).map(|(_, files)| files).unwrap_or_default();
    let in_force = InForce::last_validated(journal, entry)?;
    let proposal = Proposal::new(entry, &record.events, &effects).by(journal, files, in_force)?;
    let remedy = proposal.remedy(policy, true);
    if remedy == Remedy::Found(Vec::new()) {
        return Ok((verdict, None));
    }
    Ok((verdict.with_remedy(remedy), (entry.state == State::Held).then(|| proposal.remedy(policy, false))))
}

/// The numbers of the calls whose results a client is still to give.
#[cfg(feature = "serve")]
pub(crate) fn unanswered(journal: &Journal, entry: &Entry) -> Result<Vec<usize>> {
    let mut calls = BTreeSet::new();
    if entry.state == State::Open && entry.is_clients() {
        let policy = journal.policy(entry)?;
        let is_clients = |tool| crate::runtime::settle::requests::is_for_client(entry.mode, &policy, tool);
        for line in &journal.lines_as_json(&entry.id)? {
            let is_made = line["status"].is_null() && line["tool"].as_str().is_some_and(is_clients);
            calls.extend(line["id"].as_u64().filter(|_| is_made));
            line["call"].as_u64().map(|call| calls.remove(&call));
        }
    }
    Ok(calls.into_iter().map(|call| call as usize).collect())
}

/// The verdict if it asked to commit now.
#[cfg(feature = "serve")]
pub(crate) fn forecast(journal: &Journal, entry: &Entry) -> Result<Verdict> {
    let policy = journal.policy(entry)?;
    let (record, effects) = (Record::load(journal, entry, &policy)?, journal.effects(&entry.id)?);
    let files = match entry.state {
        State::Open => String::new(),
        _ => sealed_manifest(journal, entry, &record)?.1,
    };
    let in_force = InForce::now(journal, entry, &policy, &record.events)?;
    let proposal = Proposal::new(entry, &record.events, &effects).by(journal, files, in_force)?;
    let Judgement { gate, verdict } = proposal.judge(&policy)?;
    Ok(match verdict.outcome() {
        Outcome::Commit => verdict,
        _ => verdict.with_remedy(proposal.remedy(&gate.facts.policy, true)),
    })
}

/// Judges it as validation last did, so with the approvals that were used and none that is still to be.
pub(crate) fn judge(journal: &Journal, entry: &Entry) -> Result<Judgement> {
    let policy = journal.policy(entry)?;
    let (record, effects) = (Record::load(journal, entry, &policy)?, journal.effects(&entry.id)?);
    let (in_force, approvals) = (InForce::last_validated(journal, entry)?, journal.final_answers(&entry.id)?);
    Proposal { in_force, approvals, ..Proposal::new(entry, &record.events, &effects) }.judge(&policy)
}
