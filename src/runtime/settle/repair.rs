//! Applies a remedy's drops, in one write. It releases nothing: the task is then validated like any other.

use serde_json::json;

use super::Settlement;
use super::judgement::Judgement;
use super::machine::SagaStep;
use crate::gate::repair::{changed_paths, take_back};
use crate::gate::{Remedy, RemedyAction};
use crate::runtime::error::Result;
use crate::runtime::journal::repairs::Repair;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::{Delivery, RequestError, State};
use crate::trace::{Body, Event, EventId, Status};
use crate::workspace::{Manifest, Touched};
use crate::{Policy, Verdict};

impl Settlement {
    /// Drops the fewest actions from a held transaction after which it needs no further approval.
    pub(crate) fn repair(&mut self, person: &str) -> Result<()> {
        if self.entry.state != State::Held {
            return Err(RequestError::NotHeld(self.entry.state).into());
        }
        self.journal.require_here(&self.entry.id)?;
        let policy = self.load()?;
        let (proposal, manifest) = self.proposal(&policy)?;
        let Judgement { gate, verdict } = proposal.judge(&policy)?;
        let reason = match proposal.remedy(&gate.facts.policy, false) {
            Remedy::Found(steps) if steps.is_empty() => return Ok(()),
            remedy @ Remedy::Found(_) => {
                return self.apply(&verdict.with_remedy(remedy), &manifest, Some(person));
            }
            Remedy::Impossible => " by drops alone, and is still held; approve what cannot be dropped",
            Remedy::Undecided => " within the budget, and is still held",
        };
        Err(RequestError::CannotRepair { id: self.entry.id.clone(), reason }.into())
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
        let manifest = reduced(&self.load()?, &self.record()?.events, &repair, manifest, &self.entry)?;
        repair.manifest = Some(self.entry.digest(&manifest.digest().into()));
        let mut detail = json!(repair);
        (detail["original"], detail["person"]) = (json!(verdict), json!(person));

        let (journal, id) = (self.journal.clone(), self.entry.id.clone());
        journal.atomically(|| {
            journal.note(Some(&id), "repaired", &detail)?;
            journal.set_manifest(&id, &manifest)?;
            journal.withdraw_requests(&id, &repair)?;
            for effect in 0..self.effects.len() {
                if repair.dropped.contains(&self.effects[effect].event.number()) {
                    self.mark(SagaStep { effect, is_undo: false }, Delivery::Dropped, None, person)?;
                }
            }
            Ok(())
        })?;
        if let Some(record) = &mut self.record {
            repair.events().for_each(|event| take_back(&mut record.events, event));
        }
        Ok(())
    }
}

/// The manifest without the changes of the calls that are dropped.
fn reduced(
    policy: &Policy,
    events: &[Event],
    repair: &Repair,
    manifest: &Manifest,
    entry: &Entry,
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
    let refusal = |reason| RequestError::CannotRepair { id: entry.id.clone(), reason }.into();
    if !entry.mode.has_shadow() {
        return Err(refusal(", because the service cannot take back a change to its client's files"));
    }
    manifest
        .without(&dropped, &kept)
        .map_err(|_| refusal(", because a change to its files cannot be traced to one call"))
}
