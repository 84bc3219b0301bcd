//! Takes a transaction to its end: validation, a person's decisions, promotion of its files and release of its effects.

mod databases;
mod decisions;
mod dependencies;
mod driver;
pub(super) mod in_force;
pub(super) mod judgement;
mod leases;
pub(super) mod machine;
mod pairing;
mod repair;
mod report;
pub(super) mod requests;
#[cfg(test)]
mod search;
pub(super) mod validation;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value as Json;

use super::error::Result;
use super::journal::Journal;
use super::journal::claim::Claim;
use super::journal::clients::{AgentVerdict, Lease};
use super::journal::labels::Place;
use super::journal::outbox::Effect;
use super::journal::transactions::Entry;
use super::pending::Retries;
use super::record::Record;
use super::{Delivery, Request, RuntimeError, State};
use crate::workspace::worktree::real_path;
use crate::workspace::{Applied, Change, Lock};
use crate::{Policy, Verdict};
use in_force::InForce;
use judgement::Forbidden;
use machine::{EffectProgress, SagaStep};

/// A transaction that this process has claimed, in order to decide on it or to take it toward its end.
pub(crate) struct Settlement {
    pub entry: Entry,
    journal: Journal,
    claim: Arc<Claim>,
    retries: Retries,
    effects: Vec<Effect>,
    outbox: Vec<EffectProgress>,
    policy: Option<Policy>,
    record: Option<Record>,
    /// Keeps other commits out from validation until the files are in place.
    lock: Option<Lock>,
    findings: validation::Findings,
    verdict: Option<Verdict>,
    applied: Option<Applied>,
    /// What stopped validation, if not the verdict.
    failure: Option<RuntimeError>,
    /// The rules that the effects were last checked against, and why those that failed may not leave.
    checked: Option<(InForce, Forbidden)>,
    /// The places of the effects that have [fallen](Self::fallen), once that has been worked out.
    fallen: Option<BTreeSet<usize>>,
    /// The last that a client was given.
    lease: Option<Lease>,
    /// The next to leave, if that is for a client to send.
    for_client: Option<(SagaStep, Request)>,
}

impl Settlement {
    /// `entry` must have been read under the claim.
    pub(super) fn new(journal: &Journal, claim: Arc<Claim>, entry: Entry, retries: Retries) -> Result<Self> {
        let effects = journal.effects(&entry.id)?;
        Ok(Self {
            outbox: effects.iter().map(Effect::progress).collect(),
            lease: if entry.is_clients() { journal.lease(&entry.id)? } else { None },
            journal: journal.clone(),
            effects,
            entry,
            claim,
            retries,
            policy: None,
            record: None,
            lock: None,
            findings: validation::Findings::default(),
            verdict: None,
            applied: None,
            failure: None,
            checked: None,
            fallen: None,
            for_client: None,
        })
    }

    /// The policy that it began with.
    pub(crate) fn policy(&mut self) -> Result<Policy> {
        let policy = self.policy.take().map_or_else(|| self.journal.policy(&self.entry), Ok)?;
        Ok(self.policy.insert(policy).clone())
    }

    /// Reads the trace, unless it has been read, and gives the policy.
    fn load(&mut self) -> Result<Policy> {
        let policy = self.policy()?;
        if self.record.is_none() {
            self.record = Some(Record::load(&self.journal, &self.entry, &policy)?);
        }
        Ok(policy)
    }

    /// After [`Self::load`].
    fn record(&self) -> Result<&Record> {
        self.record.as_ref().ok_or(RuntimeError::Broken)
    }

    /// Changes its state, together with all that follows from that. `detail` goes into the audit log, and `remark` only
    /// to a person.
    fn enter(&mut self, state: State, detail: &Json, remark: Option<&str>) -> Result<()> {
        let has_written = state == State::Aborting && !self.entry.mode.stages_files();
        let lasting = has_written.then(|| self.labels_past_recall());
        let (journal, entry) = (&self.journal, &self.entry);
        journal.atomically(|| {
            match state {
                State::Held | State::Validated => {
                    let mut approvals = self.findings.approvals.iter();
                    approvals.try_for_each(|approval| journal.put_approval(approval, None))?;
                    if state == State::Validated && entry.mode.has_shadow() {
                        journal.keep_replaced_labels(entry)?;
                    }
                    journal.add_labels(&entry.id, &self.findings.labels)?;
                }
                State::Promoted => {
                    journal.finish_undo(entry)?;
                    let manifest = journal.manifest(&entry.id)?;
                    let changes = manifest.iter().flat_map(|manifest| manifest.changes());
                    for (path, _) in changes.filter(|(_, change)| *change == Change::Deleted) {
                        journal.forget_labels(&Place::File(real_path(&entry.workspace, path)))?;
                    }
                }
                State::Aborting => {
                    journal.drop_waiting(&entry.id)?;
                    match &lasting {
                        Some(labels) => journal.add_labels(&entry.id, labels)?,
                        None => journal.withdraw_labels(&entry.id)?,
                    }
                }
                _ => {}
            }
            if entry.is_clients() && matches!(state, State::Held | State::Validated | State::Aborting) {
                let reason = detail["reason"].as_str().unwrap_or("the policy stopped it");
                let reason = (state == State::Aborting).then_some(reason);
                journal.put_agent_report(&entry.id, self.verdict.as_ref().map(AgentVerdict::from), reason)?;
            }
            journal.enter(entry, state, detail, remark)
        })?;
        self.entry.state = state;
        self.entry.remark =
            remark.map(str::to_owned).or(self.entry.remark.take()).filter(|own| !own.is_empty());
        if state == State::Aborting {
            self.effects = self.journal.effects(&self.entry.id)?;
            self.outbox = self.effects.iter().map(Effect::progress).collect();
        }
        if state != State::Validated {
            self.lock = None;
        }
        if matches!(self.journal.keeps_staged_files(&self.entry), Ok(false)) {
            self.claim.clear();
        }
        Ok(())
    }

    /// Records what became of an effect or of its compensation. `person` is who said so, if it was not the receiver.
    fn mark(
        &mut self,
        step: SagaStep,
        delivery: Delivery,
        said: Option<&str>,
        person: Option<&str>,
    ) -> Result<()> {
        let mut effect = self.effects[step.effect].clone();
        let (action, detail) = effect.mark(step.is_undo, delivery, said, person);
        self.journal.atomically(|| {
            self.journal.put_effect(&self.entry.id, &effect)?;
            self.journal.note(Some(&self.entry.id), &action, &detail)
        })?;
        if effect.is_lost() {
            (self.fallen, self.checked) = (None, None);
        }
        (self.outbox[step.effect], self.effects[step.effect]) = (effect.progress(), effect);
        Ok(())
    }

    /// Removes what validation prepared beside the workspace's files.
    fn discard_plan(&self) -> Result<()> {
        self.journal.forget_replaced(&self.entry.id);
        let plan = if self.entry.mode.has_shadow() { self.journal.plan(&self.entry.id)? } else { None };
        plan.map_or(Ok(()), |plan| plan.discard().map_err(RuntimeError::workspace))
    }
}
