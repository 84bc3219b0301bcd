//! Applies a remedy's drops, in one write. It releases nothing: the task is then validated like any other.

use serde_json::json;

use super::Settling;
use super::in_force::InForce;
use super::judgement::{Judgement, Proposal};
use super::machine::Leg;
use super::validation::{approvals_in_force, sealed_manifest};
use crate::gate::RemedyAction;
use crate::gate::repair::{changed_paths, take_back};
use crate::runtime::error::Result;
use crate::runtime::journal::repairs::Repair;
use crate::runtime::{Delivery, RuntimeError};
use crate::trace::{Body, Event, EventId, Status};
use crate::workspace::{Manifest, Touched};
use crate::{Policy, Verdict};

impl Settling<'_> {
    /// Drops the fewest actions from a held transaction after which it needs no further approval.
    pub(in crate::runtime) fn repair_for(&mut self, person: &str) -> Result<()> {
        let (policy, id) = (self.policy()?, self.entry.id.clone());
        self.load_events()?;
        let (manifest, files) = sealed_manifest(self.journal, self.entry, &self.trace_digest)?;
        let events = self.events.as_deref().unwrap_or_default();
        let in_force = InForce::now(self.journal, self.entry, &policy, events)?;
        let proposal = Proposal { entry: self.entry, events, effects: &self.effects, files, in_force };
        let approvals = approvals_in_force(self.journal, &proposal)?;
        let Judgement { gate, verdict } = proposal.judge(&policy, &approvals)?;
        let withholds = self.journal.repairer(&id)?.is_some();
        match proposal.remedy(&gate.facts.policy, &approvals, false, withholds) {
            crate::gate::Remedy::Found(steps) if steps.is_empty() => Ok(()),
            remedy @ crate::gate::Remedy::Found(_) => {
                self.apply(&verdict.with_remedy(remedy), &manifest, Some(person))
            }
            crate::gate::Remedy::Impossible => Err(RuntimeError::Request(format!(
                "transaction {id} cannot be repaired by drops alone, and is still held; approve what cannot be dropped"
            ))),
            crate::gate::Remedy::Undecided => Err(RuntimeError::Request(format!(
                "no repair of transaction {id} was found within the budget, and it is still held"
            ))),
        }
    }

    /// Drops what the verdict's remedy does. `person` is who said so, if it was not the runtime.
    pub(super) fn apply(
        &mut self,
        verdict: &Verdict,
        manifest: &Manifest,
        person: Option<&str>,
    ) -> Result<()> {
        let steps = verdict.remedy().map_or(&[][..], |remedy| remedy.steps());
        let numbers = |action| steps.iter().filter(move |step| step.action == action).map(|step| step.event);
        let mut repair = Repair {
            dropped: numbers(RemedyAction::Drop).collect(),
            withheld: numbers(RemedyAction::Withhold).collect(),
            manifest: None,
        };
        let (policy, mut events) = (self.policy()?, self.events.as_deref().unwrap_or_default().to_vec());
        let manifest = reduced(&policy, &events, &repair, manifest, self.entry.is_served())?;
        repair.manifest = Some(self.entry.digest(&manifest.digest().into()));
        let mut detail = json!(repair);
        (detail["original"], detail["person"]) = (json!(verdict), json!(person));

        let (journal, id) = (self.journal, self.entry.id.clone());
        journal.atomically(|| {
            journal.note(Some(&id), "repaired", &detail)?;
            journal.set_manifest(&id, &manifest)?;
            journal.withdraw_requests(&id, &repair)?;
            for effect in 0..self.effects.len() {
                if repair.dropped.contains(&self.effects[effect].event.number()) {
                    self.note(Leg { effect, is_undo: false }, Delivery::Dropped, None, person)?;
                }
            }
            Ok(())
        })?;
        repair.events().for_each(|event| take_back(&mut events, event));
        self.events = Some(events.into());
        Ok(())
    }
}

/// The manifest without the changes of the calls that are dropped.
fn reduced(
    policy: &Policy,
    events: &[Event],
    repair: &Repair,
    manifest: &Manifest,
    is_served: bool,
) -> Result<Manifest> {
    let (mut dropped, mut kept) = (Vec::new(), Vec::new());
    for (index, event) in events.iter().enumerate().filter(|(_, event)| !event.is_past) {
        // A held effect has changed nothing in the shadow, whatever its spec says that it will write.
        if let Body::Call(call) = &event.body
            && call.status == Status::Made
        {
            let is_dropped = repair.dropped.contains(&EventId(index).number());
            (if is_dropped { &mut dropped } else { &mut kept }).push(policy.normalise(call));
        }
    }
    let [dropped, kept] =
        [&dropped, &kept].map(|calls| Touched::from_iter(calls.iter().flat_map(changed_paths)));
    if dropped.is_empty() {
        return Ok(manifest.clone());
    }
    if is_served {
        let reason =
            "it cannot be repaired, because the service cannot take back a change to its client's files";
        return Err(RuntimeError::Request(reason.to_owned()));
    }
    manifest.without(&dropped, &kept).map_err(|_| {
        RuntimeError::Request(
            "it cannot be repaired, because a change to its files cannot be traced to one call".to_owned(),
        )
    })
}
