//! Decides whether a task may commit, and readies all that the commit point records.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::in_force::{Forbidden, InForce};
use super::judgement::{Proposal, is_due};
use super::{Settling, requests};
use crate::gate::RemedyAction;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::labels::{Labels, Place};
use crate::runtime::journal::repairs::Repairer;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::{Carriers, name_of};
use crate::runtime::record::{CONFLICT, conflict};
use crate::runtime::{RuntimeError, State};
use crate::trace::{EventId, Status};
use crate::workspace::{Change, Lock, Manifest};
use crate::{Gate, Outcome};

/// What is journalled together with the change of state that follows validation.
#[derive(Default)]
pub(super) struct Findings {
    pub detail: Json,
    pub approvals: Vec<Approval>,
    pub labels: Labels,
}

impl Settling<'_> {
    pub(super) fn examine(&mut self) -> Result<Outcome> {
        if self.entry.has_expired() {
            return Err(RuntimeError::Expired);
        }
        // What an interrupted validation prepared may be out of date.
        self.discard_plan()?;
        let (policy, id) = (self.policy()?, self.entry.id.clone());
        self.load_events()?;
        let (manifest, files) = sealed_manifest(self.journal, self.entry, &self.trace_digest)?;
        let events = self.events.as_deref().unwrap_or_default();
        let in_force = InForce::now(self.journal, self.entry, &policy, events)?;
        let proposal = Proposal { entry: self.entry, events, effects: &self.effects, files, in_force };
        let mut approvals = approvals_in_force(self.journal, &proposal)?;
        let mut judgement = proposal.judge(&policy, &approvals)?;
        let outcome = judgement.verdict.outcome();
        let mut repairer = None;
        if outcome != Outcome::Commit {
            repairer = self.journal.repairer(&id)?;
            let remedy = proposal.remedy(&judgement.gate.facts.policy, &approvals, true, repairer.is_some());
            let drops = remedy.steps().iter().any(|step| step.action != RemedyAction::Approve);
            repairer = repairer.filter(|_| outcome == Outcome::Abort && drops);
            judgement.verdict = judgement.verdict.with_remedy(remedy);
        }
        if repairer == Some(Repairer::Runtime) {
            // Each repair leaves less to drop, so this ends.
            self.apply(&judgement.verdict, &manifest, None)?;
            return self.examine();
        }
        let outcome = if repairer.is_some() { Outcome::Hold } else { outcome };
        self.findings.detail = json!(judgement.verdict);
        self.findings.detail["in_force"] = proposal.in_force.record(self.journal)?;
        match outcome {
            Outcome::Abort => {}
            Outcome::Hold => {
                let awaited = judgement.gate.awaited(&judgement.verdict.holds());
                let awaited = awaited.filter(|awaited| !awaited.is_empty() || repairer.is_some());
                let nothing = || {
                    RuntimeError::Aborted(
                        "it is held, but has no action that a person could approve".to_owned(),
                    )
                };
                let ask = |(event, invariants): (_, BTreeSet<String>)| {
                    let (txn, digest) = (id.clone(), proposal.digest(event));
                    Approval {
                        txn,
                        event,
                        invariants: invariants.into_iter().collect(),
                        digest,
                        is_retried: false,
                        consent: Consent::Asked,
                        expires: None,
                    }
                };
                self.findings.approvals = awaited.ok_or_else(nothing)?.into_iter().map(ask).collect();
            }
            Outcome::Commit => {
                if self.journal.overlaps(self.entry)?.involve(&id) {
                    for judgement in proposal.judgements(&policy, &approvals) {
                        if let Some(verdict) =
                            conflict(self.journal, self.entry, &mut judgement?.gate, Gate::verdict)?
                        {
                            return Err(RuntimeError::Aborted(format!(
                                "{CONFLICT}. {}",
                                verdict.for_agent()
                            )));
                        }
                    }
                }
                let held = (0..events.len()).map(EventId).filter(|event| {
                    judgement.gate.facts.call(*event).is_some_and(|(call, _)| call.status == Status::Held)
                });
                let due: Vec<_> = self.effects.iter().filter(|effect| is_due(effect)).collect();
                if !held.eq(due.iter().map(|effect| effect.event)) {
                    return Err(RuntimeError::Altered("the outbox".to_owned()));
                }
                for effect in &due {
                    requests::check(self.entry, self.claim, events, effect)
                        .map_err(|what| RuntimeError::Altered(what.to_owned()))?;
                }
                self.findings.detail["effects"] = due
                    .iter()
                    .map(|effect| json!({ "event": effect.event.number(), "digest": effect.staged.digest }))
                    .collect();
                approvals.retain(|approval| approval.consent == Consent::Approved);
                self.findings.approvals = approvals
                    .into_iter()
                    .map(|approval| Approval { consent: Consent::Used, ..approval })
                    .collect();
                self.checked = Some((proposal.in_force, Forbidden::new()));
                self.findings.labels = self.labels_left(&judgement.gate, &manifest);
                if !self.entry.is_served() {
                    self.prepare(&manifest)?;
                }
            }
        }
        self.verdict = Some(judgement.verdict);
        Ok(outcome)
    }

    /// Whether validation met an obstacle that is none of the task's doing, and that could go away. A fault of the
    /// disk counts only once a person has the task: until then its host expects it to commit or abort.
    pub(super) fn may_pass_later(&self, failure: &RuntimeError) -> bool {
        match failure {
            RuntimeError::FileInUse(_) | RuntimeError::PolicyInForce(_) => true,
            RuntimeError::Io { .. } => self.journal.audit(Some(&self.entry.id)).is_ok_and(|log| {
                log.iter()
                    .filter_map(|stored| stored.record())
                    .any(|record| record.action == State::Held.to_string())
            }),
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
        plan.prepare(&store).map_err(RuntimeError::workspace)
    }

    /// The labels that the task's files and memory entries pass on.
    fn labels_left(&self, gate: &Gate, manifest: &Manifest) -> Labels {
        let (facts, mut labels) = (&gate.facts, Labels::new());
        let mut carriers = Carriers::new(facts);
        for (path, _) in manifest.changes().filter(|(_, change)| *change != Change::Deleted) {
            labels.insert(Place::File(self.entry.workspace.join(path)), carriers.of_file(&name_of(path)));
        }
        labels.extend(self.labels_on_remote_files(facts, &mut carriers));
        for event in self.effects.iter().filter(|effect| is_due(effect)).map(|effect| effect.event) {
            for (place, left) in carriers.left_in_memory(event) {
                labels.entry(place).or_default().extend(left);
            }
        }
        labels
    }
}

/// What the audit log says of a task when it asks to commit. Validation holds it to that.
pub(in crate::runtime) fn seal(entry: &Entry, trace: &str, manifest: &Manifest) -> Json {
    json!({ "trace": trace, "manifest": entry.digest(&manifest.digest().into()) })
}

/// The manifest, which must be as it was sealed or as a repair left it, and its digest at the seal.
pub(in crate::runtime) fn sealed_manifest(
    journal: &Journal,
    entry: &Entry,
    trace: &str,
) -> Result<(Manifest, String)> {
    let manifest =
        journal.manifest(&entry.id)?.ok_or_else(|| RuntimeError::Altered("the manifest".to_owned()))?;
    let log = journal.audit(Some(&entry.id))?;
    let mut records = log.iter().filter_map(|stored| stored.record());
    let sealed = records.find(|record| record.action == State::Validating.to_string());
    let mut expected = sealed.map(|sealed| sealed.detail).filter(Json::is_object).unwrap_or_default();
    let files = expected["manifest"].to_string();
    if let Some(digest) = journal.repair(&entry.id)?.manifest {
        expected["manifest"] = digest.into();
    }
    if expected != seal(entry, trace, &manifest) {
        return Err(RuntimeError::Altered("the trace or the manifest".to_owned()));
    }
    Ok((manifest, files))
}

/// The denials, and the approvals that cover their actions now.
pub(in crate::runtime) fn approvals_in_force(
    journal: &Journal,
    proposal: &Proposal<'_>,
) -> Result<Vec<Approval>> {
    let mut approvals = journal.approvals(&proposal.entry.id)?;
    approvals.retain(|approval| {
        !approval.is_retried
            && (approval.consent == Consent::Denied || approval.covers(&proposal.digest(approval.event)))
    });
    Ok(approvals)
}
