//! Decides whether a task may commit, and readies all that the commit point records.

use serde_json::{Value as Json, json};

use super::in_force::InForce;
use super::judgement::{Forbidden, Judgement, Proposal, sealed_manifest};
use super::machine::SagaStep;
use super::{Settlement, requests};
use crate::facts::Facts;
use crate::gate::{Awaited, RemedyAction};
use crate::runtime::error::{CONFLICT, Result};
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::labels::{Labels, Place};
use crate::runtime::labels::{LabelIndex, memory_written};
use crate::runtime::record::{Conflict, conflict};
use crate::runtime::{Delivery, OnViolation, RuntimeError, State, name_of};
use crate::trace::{EventId, Status};
use crate::workspace::worktree::real_path;
use crate::workspace::{Change, Lock, Manifest};
use crate::{Gate, Outcome, Policy, Verdict};

/// What is journalled together with the change of state that follows validation.
#[derive(Default)]
pub(super) struct Findings {
    pub detail: Json,
    pub approvals: Vec<Approval>,
    pub labels: Labels,
}

impl Settlement {
    pub(super) fn validate(&mut self) -> Result<Outcome> {
        if self.entry.has_expired() {
            return Err(RuntimeError::Expired);
        }
        // What an interrupted validation prepared may be out of date.
        self.discard_plan()?;
        let (policy, mode) = (self.load()?, self.entry.mode);
        let (proposal, manifest) = self.proposal(&policy)?;
        let Judgement { mut gate, mut verdict } = proposal.judge(&policy)?;
        let mut outcome = if mode.observes() { Outcome::Commit } else { verdict.outcome() };
        let mut is_repairable = false;
        if outcome != Outcome::Commit {
            let remedy = proposal.remedy(&gate.facts.policy, true);
            let drops = remedy.steps().iter().any(|step| step.action != RemedyAction::Approve);
            is_repairable = mode.repairs() && outcome == Outcome::Abort && drops;
            verdict = verdict.with_remedy(remedy);
        }
        if is_repairable && mode.on_violation == OnViolation::Repair {
            // Each repair leaves less to drop, so this ends.
            self.apply(&verdict, &manifest, None)?;
            return self.validate();
        } else if is_repairable {
            outcome = Outcome::Hold;
        }
        let mut awaited = None;
        if outcome == Outcome::Hold {
            awaited = gate.awaited(&verdict.holds());
        } else if outcome == Outcome::Commit
            && let Some(held) = self.check_overlapping(&proposal, &policy)?
        {
            (outcome, (verdict, awaited)) = (Outcome::Hold, held);
        }
        let mut findings = Findings { detail: json!(verdict), ..Findings::default() };
        findings.detail["in_force"] = proposal.in_force.record(&self.journal)?;
        if outcome == Outcome::Hold {
            let awaited = awaited.filter(|awaited| !awaited.is_empty() || is_repairable);
            let nothing = "it is held, but has no action that a person could approve";
            for (event, invariants) in awaited.ok_or_else(|| RuntimeError::Aborted(nothing.to_owned()))? {
                let invariants = invariants.into_iter().collect();
                findings.approvals.push(Approval::asked(
                    &self.entry.id,
                    event,
                    invariants,
                    proposal.digest(event),
                ));
            }
        } else if outcome == Outcome::Commit {
            findings.detail["effects"] = self.check_outbox(&gate.facts)?;
            findings.labels = self.labels_left(&gate.facts, &manifest);
            let used =
                proposal.approvals.into_iter().filter(|approval| approval.consent == Consent::Approved);
            findings.approvals.extend(used.map(|approval| Approval { consent: Consent::Used, ..approval }));
            self.checked = Some((proposal.in_force, Forbidden::new()));
            if mode.has_shadow() {
                self.prepare(&manifest)?;
            }
            self.prepare_databases(&manifest)?;
        }
        (self.findings, self.verdict) = (findings, Some(verdict));
        Ok(outcome)
    }

    /// What it has sealed, as a commit would find it now.
    pub(super) fn proposal(&self, policy: &Policy) -> Result<(Proposal<'_>, Manifest)> {
        let (journal, entry, record) = (&self.journal, &self.entry, self.record()?);
        let (manifest, files) = sealed_manifest(journal, entry, record)?;
        let in_force = InForce::now(journal, entry, policy, &record.events)?;
        Ok((Proposal::new(entry, &record.events, &self.effects).by(journal, files, in_force)?, manifest))
    }

    /// It must also pass together with what the transactions that overlap it have done. If it then breaks only rules that
    /// hold it, gives the verdict and the actions that a person must approve.
    fn check_overlapping(
        &self,
        proposal: &Proposal<'_>,
        policy: &Policy,
    ) -> Result<Option<(Verdict, Option<Awaited>)>> {
        if self.entry.mode.observes() || !self.journal.overlaps(&self.entry)?.involve(&self.entry.id) {
            return Ok(None);
        }
        let mut held = None;
        for judgement in proposal.judgements(policy) {
            let alone = &mut judgement?.gate;
            let Some(Conflict { verdict, mut gate }) =
                conflict(&self.journal, &self.entry, alone, Gate::verdict)?
            else {
                continue;
            };
            if verdict.outcome() == Outcome::Abort {
                return Err(RuntimeError::Aborted(format!("{CONFLICT}. {}", verdict.for_agent())));
            }
            let (first, own_first) = (gate.facts.present().start, alone.facts.present().start);
            let renumbered = |(event, invariants): (EventId, _)| {
                Some((EventId(event.0.checked_sub(first)? + own_first), invariants))
            };
            let awaited = gate.awaited(&verdict).and_then(|all| all.into_iter().map(renumbered).collect());
            held = held.or(Some((verdict, awaited)));
        }
        Ok(held)
    }

    /// The effects that are due must be the very ones that were judged. Gives their list for the audit log.
    fn check_outbox(&self, facts: &Facts) -> Result<Json> {
        let events = &self.record()?.events;
        let held = (0..events.len()).map(EventId).filter(|event| facts.status(*event) == Some(Status::Held));
        let due = self.effects.iter().filter(|effect| effect.is_due());
        if !held.eq(due.clone().map(|effect| effect.event)) {
            return Err(RuntimeError::Altered("the outbox".to_owned()));
        }
        due.map(|effect| match requests::check(&self.entry, &self.claim, events, effect) {
            Ok(()) => Ok(json!({ "event": effect.event.number(), "digest": effect.staged.digest })),
            Err(what) => Err(RuntimeError::Altered(what.to_owned())),
        })
        .collect()
    }

    /// Why an effect that passed at validation may not leave now, by the [rules in force](InForce) and without the
    /// effects that have fallen. A compensation always may.
    pub(super) fn forbidden_now(&mut self, step: SagaStep) -> Result<Option<String>> {
        if let Some(failure) =
            self.lost_for_good().filter(|_| self.outbox[step.effect].send.delivery == Delivery::Waiting)
        {
            return Ok(Some(failure.to_string()));
        }
        if step.is_undo || self.entry.mode.observes() {
            return Ok(None);
        }
        let (own, fallen) = (self.load()?, self.fallen()?.clone());
        let events = &self.record()?.events;
        let in_force = InForce::now(&self.journal, &self.entry, &own, events)?;
        if in_force.is_same_as(&InForce::default()) && fallen.is_empty() {
            return Ok(None);
        }
        if self.checked.as_ref().is_none_or(|(checked, _)| !checked.is_same_as(&in_force)) {
            let mut approvals = self.journal.final_answers(&self.entry.id)?;
            approvals.extend(fallen.iter().map(|effect| Approval {
                consent: Consent::Denied,
                ..Approval::asked(&self.entry.id, self.effects[*effect].event, Vec::new(), String::new())
            }));
            let proposal =
                Proposal { in_force, approvals, ..Proposal::new(&self.entry, events, &self.effects) };
            let forbidden = proposal.forbidden(&own)?;
            self.checked = Some((proposal.in_force, forbidden));
        }
        let event = self.effects[step.effect].event;
        let broken = self.checked.as_ref().and_then(|(_, forbidden)| forbidden.get(&event));
        Ok(broken.map(|names| {
            format!("it was not sent, since the rules now in force forbid it: {}", names.join(", "))
        }))
    }

    /// Whether validation met an obstacle that is none of the task's doing, and that could go away. A fault of the
    /// disk counts only once a person has the task: until then its host expects it to commit or abort.
    pub(super) fn may_pass_later(&self, failure: &RuntimeError) -> bool {
        match failure {
            RuntimeError::FileInUse(_) | RuntimeError::PolicyInForce(_) | RuntimeError::Database(_) => true,
            RuntimeError::Io { .. } => {
                let records = self.journal.records(&self.entry.id).unwrap_or_default();
                records.iter().any(|record| record.action == State::Held.to_string())
            }
            _ => false,
        }
    }

    fn prepare(&mut self, manifest: &Manifest) -> Result<()> {
        let (store, workspace) = (self.claim.shadow(), &self.entry.workspace);
        let lock = self.lock.insert(Lock::take(workspace).map_err(RuntimeError::workspace)?);
        let plan = manifest.plan(&store, lock, &self.entry.id.0).map_err(RuntimeError::workspace)?;
        // A transaction that has passed and is stuck has no lock, but its files are still to come.
        if let Some(path) =
            self.journal.plans_under_way(workspace)?.iter().find_map(|other| plan.overlaps(other))
        {
            return Err(RuntimeError::Stale(path));
        }
        self.journal.set_plan(&self.entry.id, &plan)?;
        plan.prepare(&store).map_err(RuntimeError::workspace)?;
        self.journal.keep_replaced(&self.entry.id, &plan);
        Ok(())
    }

    /// The labels that the task's files and memory entries pass on.
    fn labels_left(&self, facts: &Facts, manifest: &Manifest) -> Labels {
        let (index, workspace, mut labels) = (LabelIndex::default(), &self.entry.workspace, Labels::new());
        for (path, _) in manifest.changes().filter(|(_, change)| *change != Change::Deleted) {
            labels.insert(Place::File(real_path(workspace, path)), index.of_file(facts, &name_of(path)));
        }
        for event in facts.present().map(EventId) {
            let Some((call, normal)) = facts.call(event) else { continue };
            for place in memory_written(normal).into_iter().filter(|_| call.status == Status::Held) {
                labels.entry(place).or_default().extend(index.of_event(facts, event));
            }
        }
        if !self.entry.mode.has_shadow() {
            labels.extend(self.labels_on_writes(facts, &index, &[Status::Made, Status::Held]));
        }
        labels
    }

    /// The labels of the files that a client has written for good, which an abort cannot take back. A record that
    /// cannot be read gives none, and so does not keep the transaction from being aborted.
    pub(super) fn labels_past_recall(&mut self) -> Labels {
        let (Ok(policy), Some(record)) = (self.load(), &self.record) else { return Labels::new() };
        let mut facts = Facts::new(policy, None);
        record.events.iter().for_each(|event| _ = facts.push(event.clone()));
        self.labels_on_writes(&facts, &LabelIndex::default(), &[Status::Made])
    }

    /// With no shadow, files are known only by what the calls say that they write.
    fn labels_on_writes(&self, facts: &Facts, index: &LabelIndex, statuses: &[Status]) -> Labels {
        let calls = facts.present().filter_map(|event| facts.call(EventId(event)));
        let writes = calls.filter(|(call, _)| statuses.contains(&call.status));
        let names = writes.flat_map(|(_, normal)| normal.writes.items.iter().map(|path| path.as_str()));
        let file = |name| Place::File(self.entry.file(&self.entry.workspace, name));
        names.map(|name| (file(name), index.of_file(facts, name))).collect()
    }
}
