//! What a person is shown in order to decide on a transaction: the verdict on its trace, its payloads and its diff.

use serde::Serialize;

use super::Store;
use super::evidence::violations_of;
use super::history::{FileChange, History, Prompt, prompts};
use super::summary::{Action, Summary};
use crate::facts::Facts;
use crate::gate::Remedy;
use crate::runtime::error::Result;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::journal::{Journal, claim};
use crate::runtime::record::Record;
use crate::runtime::settle::in_force::InForce;
use crate::runtime::settle::judgement::{Judgement, Proposal, sealed_manifest};
use crate::runtime::{RequestError, RuntimeError, State, TaskOutcome, TransactionId};
use crate::trace::EventId;
use crate::{Outcome, Policy, Trace, Verdict};

/// All that a person needs to decide on a transaction, apart from its [diff](Store::diff).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// Its state and times.
    #[serde(flatten)]
    pub summary: Summary,
    /// What has come of it.
    pub outcome: TaskOutcome,
    /// The user's messages in it or, if there are none, the last before it.
    pub prompts: Vec<Prompt>,
    /// The verdict on its trace as it stands, with the lineage of each violation. It includes the verdict on each
    /// refused call that waits for approval.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// What it changes in the workspace. That is known once it has asked to commit.
    pub files: Vec<FileChange>,
    /// Its effects, and whatever else a person has been asked about.
    pub actions: Vec<Action>,
    /// Its other calls and replies that were stopped, or would have been, and those that left with no outbox.
    pub other_actions: Vec<Action>,
    /// While it is held and does not pass, what [`Store::repair`] would drop.
    pub repair: Option<Remedy>,
    /// The calls and replies that a repair has taken out, by their numbers in the trace.
    pub dropped: Vec<usize>,
}

impl Review {
    /// Its `actions` and its `other_actions`, in the order of the trace.
    pub fn all_actions(&self) -> Vec<&Action> {
        let mut all = Vec::from_iter(self.actions.iter().chain(&self.other_actions));
        all.sort_by_key(|action| action.event);
        all
    }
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
        let (attempts, mut history) = (journal.attempts(id)?, self.history(id)?);
        let stored = Stored::read(&journal, id)?;
        let in_force = InForce::last_validated(&journal, &stored.entry)?;
        let Judgement { gate, verdict } = stored.judge(&journal, in_force.clone())?;
        let (entry, facts) = (&stored.entry, gate.facts);
        history.describe(&facts);
        let History { summary, outcome, mut actions, files } = history;
        for action in &mut actions {
            action.attempts = attempts.get(&action.event).copied().unwrap_or_default();
        }
        let (mut verdict, repair) = stored.with_remedies(&journal, in_force, &facts.policy, verdict)?;
        let waiting =
            actions.iter().filter(|own| own.detail.is_retried && summary.awaiting.contains(&own.event));
        // They were not made, so the verdict on the whole trace says nothing of them.
        let refused = violations_of(entry, &facts, waiting)?;
        if !refused.is_empty() {
            // What a task that commits each call has done is beyond decision, and would bury what waits.
            let own = verdict.violations().iter().filter(|_| !entry.mode.commits_each_call()).cloned();
            verdict = Verdict::new(own.chain(refused.into_iter().map(|(_, found)| found)).collect());
        }
        let dropped = journal.repair(id)?.events().map(EventId::number).collect();
        let (actions, other_actions) =
            actions.into_iter().partition(|action| action.delivery.is_some() || action.consent.is_some());
        let prompts = prompts(&facts);
        Ok((
            Review { summary, outcome, prompts, verdict, files, actions, other_actions, repair, dropped },
            facts,
        ))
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
