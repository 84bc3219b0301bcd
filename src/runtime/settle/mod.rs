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
mod transitions;
pub(super) mod validation;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::error::Result;
use super::journal::Journal;
use super::journal::claim::Claim;
use super::journal::clients::Lease;
use super::journal::outbox::Effect;
use super::journal::statements::Statement;
use super::journal::transactions::Entry;
use super::pending::Retries;
use super::record::Record;
use super::{Request, RuntimeError, State};
use crate::workspace::{Applied, Lock};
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
    /// The transitions that `entry` and `effects` show, and that the journal does not have yet.
    unsaved: Vec<transitions::Transition>,
    has_no_sql: Cell<bool>,
}

impl Settlement {
    /// `entry` must have been read under the claim.
    pub(super) fn new(journal: &Journal, claim: Arc<Claim>, entry: Entry, retries: Retries) -> Result<Self> {
        let effects = journal.effects(&entry.id)?;
        let has_released = !matches!(entry.state, State::Open | State::Validating | State::Held);
        Ok(Self {
            outbox: effects.iter().map(Effect::progress).collect(),
            lease: if entry.is_clients() && has_released { journal.lease(&entry.id)? } else { None },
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
            unsaved: Vec::new(),
            has_no_sql: Cell::new(false),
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

    /// The SQL that it has run. A task adds none once it is being settled.
    fn statements(&self) -> Result<Vec<Statement>> {
        if self.has_no_sql.get() {
            return Ok(Vec::new());
        }
        self.journal.statements(&self.entry.id).inspect(|found| self.has_no_sql.set(found.is_empty()))
    }

    /// Removes what validation prepared beside the workspace's files.
    fn discard_plan(&self) -> Result<()> {
        self.journal.forget_replaced(&self.entry.id);
        let plan = if self.entry.mode.has_shadow() { self.journal.plan(&self.entry.id)? } else { None };
        plan.map_or(Ok(()), |plan| plan.discard().map_err(RuntimeError::workspace))
    }
}
