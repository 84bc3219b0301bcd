//! What a person is shown in order to decide on a transaction: the verdict on its trace, its payloads and its diff.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use super::summary::{Action, Summary};
use crate::facts::Facts;
use crate::gate::Remedy;
use crate::gate::stops::{COULD_CHANGE_THE_GATE, GUARD};
use crate::ground::Modality;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::journal::{Journal, claim};
use crate::runtime::record::{Record, call_at};
use crate::runtime::settle::in_force::InForce;
use crate::runtime::settle::judgement::{Judgement, Proposal, sealed_manifest};
use crate::runtime::{RequestError, RuntimeError, State, TransactionId};
use crate::trace::{Body, Call, Event, EventId, Status};
use crate::workspace::Change;
use crate::{Gate, Options, Outcome, Policy, Severity, Trace, Verdict, Violation};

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

impl Store {
    /// What the transaction would do, or did. It holds payloads, and so may hold secrets.
    ///
    /// # Errors
    /// If the journal cannot be read, or has no such transaction.
    pub fn review(&self, id: &TransactionId) -> Result<Review, RuntimeError> {
        Ok(self.pinned_to(self.recovered_journal()?).review_with_facts(id)?.0)
    }

    /// The review by a pinned store, and the trace that it judged.
    pub(crate) fn review_with_facts(&self, id: &TransactionId) -> Result<(Review, Facts)> {
        let journal = self.journal()?;
        // The attempts are counted first, so that the outcome that is shown is never of an earlier one. What an approval
        // is bound to is read before its payload, so that a change in between can only make the approval fail.
        let (attempts, (summary, mut actions)) = (journal.attempts(id)?, self.outline(id)?);
        let stored = Stored::read(&journal, id)?;
        let in_force = InForce::last_validated(&journal, &stored.entry)?;
        let Judgement { gate, verdict } = stored.judge(&journal, in_force.clone())?;
        let (entry, facts) = (&stored.entry, gate.facts);
        actions.retain(|action| action.event <= facts.len());
        for action in &mut actions {
            let event = EventId(action.event - 1);
            (action.tool, action.arguments) =
                match (call_at(&facts.events, event), &facts.events[event.0].body) {
                    (Some((call, arguments)), _) => (call.tool.clone(), arguments.clone().into()),
                    (_, Body::Message(speaker, text)) => (speaker.kind().to_owned(), text.clone().into()),
                    _ => ("the task as a whole".to_owned(), Json::Null),
                };
            let destinations = facts.call(event).into_iter().flat_map(|(_, call)| &call.destinations.items);
            action.destinations = destinations.map(|value| value.as_str().to_owned()).collect();
            action.attempts = attempts.get(&action.event).copied().unwrap_or_default();
        }
        let manifest = journal.manifest(id)?;
        let files = manifest.iter().flat_map(|manifest| manifest.changes()).map(|(path, change)| {
            let change = match change {
                Change::Added => "added",
                Change::Modified => "modified",
                Change::Deleted => "deleted",
            };
            FileChange { path: path.to_owned(), change }
        });
        let (mut verdict, repair) = stored.with_remedies(&journal, in_force, &facts.policy, verdict)?;
        let waiting =
            actions.iter().filter(|own| own.detail.is_retried && summary.awaiting.contains(&own.event));
        let refused = violations_of_refused(entry, &facts, waiting)?;
        if !refused.is_empty() {
            // What a task that commits each call has done is beyond decision, and would bury what waits.
            let own = verdict.violations().iter().filter(|_| !entry.mode.commits_each_call()).cloned();
            verdict = Verdict::new(own.chain(refused).collect());
        }
        let dropped = journal.repair(id)?.events().map(EventId::number).collect();
        Ok((Review { summary, verdict, files: files.collect(), actions, repair, dropped }, facts))
    }

    /// The verdict if it asked to commit now.
    #[cfg(feature = "serve")]
    pub(crate) fn forecast(&self, id: &TransactionId) -> Result<Verdict> {
        let journal = self.journal()?;
        let stored = Stored::read(&journal, id)?;
        let Stored { entry, policy, record, .. } = &stored;
        let files = match entry.state {
            State::Open => String::new(),
            State::Held => sealed_manifest(&journal, entry, record)?.1,
            state => return Err(RequestError::NotOpenOrHeld(state).into()),
        };
        let in_force = InForce::now(&journal, entry, policy, &record.events)?;
        let proposal = stored.proposal().by(&journal, files, in_force)?;
        let Judgement { gate, verdict } = proposal.judge(policy)?;
        Ok(match verdict.outcome() {
            Outcome::Commit => verdict,
            _ => verdict.with_remedy(proposal.remedy(&gate.facts.policy, true)),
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
        let (stored, mut trace) = (Stored::read(&journal, id)?, Trace::default());
        trace.events =
            stored.judge(&journal, InForce::last_validated(&journal, &stored.entry)?)?.gate.facts.events;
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

/// All that a transaction is judged on, read once.
struct Stored {
    entry: Entry,
    policy: Policy,
    record: Record,
    effects: Vec<Effect>,
}

impl Stored {
    fn read(journal: &Journal, id: &TransactionId) -> Result<Self> {
        let entry = journal.entry(id)?;
        let policy = journal.policy(&entry)?;
        Ok(Self {
            record: Record::load(journal, &entry, &policy)?,
            effects: journal.effects(id)?,
            entry,
            policy,
        })
    }

    fn proposal(&self) -> Proposal<'_> {
        Proposal::new(&self.entry, &self.record.events, &self.effects)
    }

    /// Judges it as validation last did, so with the approvals that were used and none that is still to be.
    fn judge(&self, journal: &Journal, in_force: InForce) -> Result<Judgement> {
        Proposal { in_force, approvals: journal.final_answers(&self.entry.id)?, ..self.proposal() }
            .judge(&self.policy)
    }

    /// Adds what a task that is stopped still lacks to pass `policy`. For one that is held, also gives the remedy of
    /// drops alone.
    fn with_remedies(
        &self,
        journal: &Journal,
        in_force: InForce,
        policy: &Policy,
        verdict: Verdict,
    ) -> Result<(Verdict, Option<Remedy>)> {
        let state = self.entry.state;
        if verdict.outcome() == Outcome::Commit || state == State::Open {
            return Ok((verdict, None));
        }
        // One that was stopped early has no seal, and no approval that rests on it.
        let files = sealed_manifest(journal, &self.entry, &self.record).map(|(_, files)| files);
        let proposal = self.proposal().by(journal, files.unwrap_or_default(), in_force)?;
        let remedy = proposal.remedy(policy, true);
        if remedy == Remedy::Found(Vec::new()) {
            return Ok((verdict, None));
        }
        Ok((verdict.with_remedy(remedy), (state == State::Held).then(|| proposal.remedy(policy, false))))
    }
}

/// Why each refused call that waits for approval was held. It was not made, so the verdict on the whole trace says
/// nothing of it.
fn violations_of_refused<'a>(
    entry: &Entry,
    trace: &Facts,
    waiting: impl Iterator<Item = &'a Action>,
) -> Result<Vec<Violation>> {
    let options = Options { now: Some(SystemTime::now()), ..entry.options() };
    let (mut gate, mut violations) = (Gate::following(&trace.policy, &options), Vec::new());
    for Action { event, held_by: invariants, .. } in waiting {
        let id = EventId(event - 1);
        let Some(Event { body: Body::Call(call), .. }) = trace.events.get(id.0) else { continue };
        for event in &trace.events[gate.facts.len()..id.0] {
            gate.push(Event { is_past: false, ..event.clone() });
        }
        gate.move_present(id);
        let body = Body::Call(Call { status: Status::Made, ..call.clone() });
        gate.push(Event { body, is_past: false, ..trace.events[id.0].clone() });
        violations
            .extend_from_slice(gate.verdict_on_present(Modality::Surely)?.only(invariants).violations());
        gate.facts.refuse(id);
        if invariants.iter().any(|name| name == GUARD) {
            let rule = format!("As far as the text of {id} shows, {COULD_CHANGE_THE_GATE}.");
            violations.push(Violation::built_in(GUARD, Severity::Hold, rule, id));
        }
    }
    Ok(violations)
}
