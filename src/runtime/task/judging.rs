//! Asks the gate about a turn before any of it leaves the shadow.

use std::collections::BTreeMap;

use serde_json::json;

use super::turn::{Plan, Step};
use super::{Site, Task};
use crate::gate::Charge;
use crate::ground::Outlook;
use crate::runtime::RuntimeError;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::trace::{Body, Event, EventId, Status};
use crate::{CheckError, Gate, Outcome, Severity, Verdict};

impl<S: Site> Task<S> {
    /// Refuses the calls that may not be made, or dooms the task, and writes nothing. Says whether the whole turn was refused.
    pub(super) fn judge(&mut self, steps: &mut [(EventId, Step)]) -> Result<bool> {
        let mut is_taken_back = false;
        // Refusing one call may take away what another needed, so the rest are judged again.
        loop {
            let verdict = self.gate.so_far()?;
            let is_repairing =
                verdict.outcome() == Outcome::Abort && self.repairer.is_some() && !verdict.is_undecided();
            let refused = match verdict.outcome() {
                _ if is_repairing && (is_taken_back || !self.shows_fault(&verdict, steps)?) => {
                    self.refuse_early(&verdict, steps) || self.refuse_unapproved(&verdict.holds(), steps)?
                }
                Outcome::Abort if (self.refuses_calls || is_repairing) && !is_taken_back => {
                    is_taken_back = true;
                    self.refusals.push((verdict.clone(), None));
                    steps.iter_mut().for_each(|(event, step)| self.refuse(*event, step, verdict.for_agent()));
                    true
                }
                Outcome::Abort => {
                    self.doomed = Some(verdict);
                    return Ok(is_taken_back);
                }
                _ => {
                    self.refuse_unapproved(&verdict, steps)?
                        || self.refuse_premature(steps)?
                        || self.refuse_by_newer_policy(steps)?
                }
            };
            if !refused {
                return Ok(is_taken_back);
            }
        }
    }

    /// Whether a read or a command of the turn has a part in a violation that aborts. The model would see its
    /// answer, and no repair could take that back.
    fn shows_fault(&mut self, verdict: &Verdict, steps: &[(EventId, Step)]) -> Result<bool> {
        let is_shown = |step: &Step| match &step.plan {
            Plan::Ran(_) => self
                .policy
                .tool(&step.call.tool)
                .is_some_and(|tool| tool.capability.is_read() || tool.is_sandboxed()),
            other => matches!(other, Plan::Read),
        };
        let shown = Vec::from_iter(steps.iter().filter(|(_, step)| is_shown(step)).map(|(event, _)| *event));
        if shown.is_empty() {
            return Ok(false);
        }
        let aborting = verdict.violations().iter().filter(|found| found.severity() == Severity::Abort);
        let aborting = verdict.only(&Vec::from_iter(aborting.map(|found| found.invariant().to_owned())));
        let charges = self.gate.charges(&aborting, Outlook::Surely).ok_or(CheckError::TooLarge)?;
        let mut parts = charges.iter().flat_map(|(_, charge)| {
            charge.events.iter().chain(charge.blamed.iter().filter(|_| !charge.is_general))
        });
        Ok(parts.any(|event| shown.contains(event)))
    }

    /// Nothing leaves a task that would not pass as it stands.
    fn refuse_early(&mut self, verdict: &Verdict, steps: &mut [(EventId, Step)]) -> bool {
        let mut refused = false;
        for (event, step) in steps.iter_mut().filter(|(_, step)| step.plan.is_early()) {
            let reason = "it would leave at once, and the task cannot commit until it is repaired";
            self.refuse(*event, step, format!("{reason}. {}", verdict.for_agent()));
            refused = true;
        }
        if refused {
            self.refusals.push((verdict.clone(), None));
        }
        refused
    }

    fn refuse(&mut self, event: EventId, step: &mut Step, reason: String) {
        if !matches!(step.plan, Plan::Refuse(_)) {
            self.gate.facts.refuse(event);
            step.plan = Plan::Refuse(reason);
        }
    }

    /// A staged call that is on hold waits for commit. One that cannot wait is refused, and a person is asked.
    fn refuse_unapproved(&mut self, verdict: &Verdict, steps: &mut [(EventId, Step)]) -> Result<bool> {
        let policy = self.policy.clone();
        let is_urgent =
            |step: &Step| step.plan.is_urgent(policy.tool(&step.call.tool).map(|tool| tool.capability));
        if verdict.outcome() == Outcome::Commit || !steps.iter().any(|(_, step)| is_urgent(step)) {
            return Ok(false);
        }
        let mut awaited = BTreeMap::<EventId, Vec<String>>::new();
        for (invariant, charge) in self.gate.charges(verdict, Outlook::Surely).ok_or(CheckError::TooLarge)? {
            charge.blamed.iter().for_each(|event| awaited.entry(*event).or_default().push(invariant.clone()));
        }
        let mut refused = false;
        for (event, step) in steps.iter_mut().filter(|(_, step)| is_urgent(step)) {
            if let Some(invariants) = awaited.remove(event) {
                self.ask_for_approval(*event, step, invariants, verdict);
                refused = true;
            }
        }
        Ok(refused)
    }

    fn ask_for_approval(
        &mut self,
        event: EventId,
        step: &mut Step,
        mut invariants: Vec<String>,
        verdict: &Verdict,
    ) {
        invariants.extend(step.approval.iter().flat_map(|approval| approval.invariants.clone()));
        invariants.sort();
        invariants.dedup();
        let (txn, digest) = (self.entry.id.clone(), digest_of(step));
        let approval = Approval {
            txn,
            event,
            invariants,
            digest: self.entry.digest(&digest),
            is_retried: true,
            consent: Consent::Asked,
            expires: None,
        };
        self.refusals.push((verdict.clone(), Some(approval)));
        let reason =
            format!("a person must approve it first, and it can then be made again. {}", verdict.for_agent());
        self.refuse(event, step, reason);
    }

    /// An early effect cannot be called back, so it may neither rest on a held effect nor leave a duty open.
    fn refuse_premature(&mut self, steps: &mut [(EventId, Step)]) -> Result<bool> {
        if !steps.iter().any(|(_, step)| step.plan.is_early()) {
            return Ok(false);
        }
        let is_held = |event: &Event| matches!(&event.body, Body::Call(call) if call.status == Status::Held);
        let mut without_held =
            self.gate.facts.events[self.gate.facts.present()].iter().any(is_held).then(|| {
                let mut events = self.gate.facts.events.clone();
                for event in events.iter_mut().filter(|event| is_held(event)) {
                    if let Body::Call(call) = &mut event.body {
                        call.status = Status::Undone;
                    }
                }
                Gate::on(&self.policy, events, &self.options)
            });
        let mut found = None;
        for gate in std::iter::once(&mut self.gate).chain(&mut without_held) {
            let verdict = gate.verdict()?;
            let charges = gate.charges(&verdict, Outlook::Final).ok_or(CheckError::TooLarge)?;
            for (index, (event, _)) in steps.iter().enumerate().filter(|(_, (_, step))| step.plan.is_early())
            {
                let is_own = |(_, charge): &&(String, Charge)| {
                    charge.blamed.contains(event)
                        && (charge.events.contains(event) || charge.events.is_empty() && !charge.is_general)
                        || charge.events.contains(event) && gate.facts.events[event.0].approved.is_empty()
                };
                let invariants: Vec<String> =
                    charges.iter().filter(is_own).map(|(name, _)| name.clone()).collect();
                if found.is_none() && !invariants.is_empty() {
                    found = Some((index, verdict.clone(), invariants));
                }
            }
        }
        let Some((index, verdict, invariants)) = found else { return Ok(false) };
        let (event, step) = &mut steps[index];
        let reason = "it would leave at once, so it cannot count on a call that is held or still to be made";
        self.refuse_or_ask(*event, step, invariants, &verdict, reason);
        Ok(true)
    }

    /// What acts at once must also pass a policy that has replaced the task's own. The rest meets that at commit.
    fn refuse_by_newer_policy(&mut self, steps: &mut [(EventId, Step)]) -> Result<bool> {
        let policy = self.policy.clone();
        // The service's client runs file tools and commands as it does reads.
        let changes =
            |step: &Step| policy.tool(&step.call.tool).is_some_and(|tool| !tool.capability.is_read());
        let acts_now = |step: &Step| step.plan.is_early() || matches!(step.plan, Plan::Read) && changes(step);
        let mut acting = steps.iter_mut().filter(|(_, step)| acts_now(step)).peekable();
        if acting.peek().is_none() {
            return Ok(false);
        }
        let newer = match self.journal.newer_policy(&self.entry, &policy) {
            Ok(None) => return Ok(false),
            Ok(Some(newer)) => newer,
            Err(error @ RuntimeError::PolicyInForce(_)) => {
                acting.for_each(|(event, step)| self.refuse(*event, step, error.cause().to_owned()));
                return Ok(true);
            }
            Err(error) => return Err(error),
        };
        let mut gate = Gate::on(&newer, self.gate.facts.events.clone(), &self.options);
        let verdict = gate.so_far()?;
        let charges = gate.charges(&verdict, Outlook::Surely).ok_or(CheckError::TooLarge)?;
        for (event, step) in acting {
            let own = charges.iter().filter(|(_, charge)| charge.blamed.contains(event));
            let invariants = Vec::from_iter(own.map(|(name, _)| name.clone()));
            if !invariants.is_empty() {
                let reason = "the policy has changed since the task began, and now forbids it";
                self.refuse_or_ask(*event, step, invariants, &verdict, reason);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses a call for breaking these invariants. If each of them only holds it, a person is asked.
    fn refuse_or_ask(
        &mut self,
        event: EventId,
        step: &mut Step,
        invariants: Vec<String>,
        verdict: &Verdict,
        reason: &str,
    ) {
        let verdict = verdict.only(&invariants);
        if verdict.violations().iter().all(|violation| violation.severity() == Severity::Hold) {
            return self.ask_for_approval(event, step, invariants, &verdict);
        }
        self.refuse(event, step, format!("{reason}. {}", verdict.for_agent()));
        self.refusals.push((verdict, None));
    }

    /// An unused approval of this very call, given since it was refused in this conversation.
    pub(super) fn approval_for(&self, step: &Step, earlier: &[Step]) -> Result<Option<Approval>> {
        let is_taken = |approval: &Approval| {
            earlier
                .iter()
                .filter_map(|step| step.approval.as_ref())
                .any(|taken| taken.event == approval.event)
        };
        for approval in self.journal.retries_approved(&self.entry)? {
            // Each transaction has a salt of its own.
            if approval.covers(&self.journal.entry(&approval.txn)?.digest(&digest_of(step)))
                && !is_taken(&approval)
            {
                return Ok(Some(approval));
            }
        }
        Ok(None)
    }

    pub(super) fn spend(&self, approval: Approval) -> Result<()> {
        self.journal.atomically(|| {
            let current = self.journal.approvals(&approval.txn)?;
            if !current.iter().any(|own| own.event == approval.event && own.covers(&approval.digest)) {
                return Err(RuntimeError::Request(
                    "the call's approval ended just as it was to be used".to_owned(),
                ));
            }
            self.journal.put_approval(&Approval { consent: Consent::Used, ..approval }, None)
        })
    }
}

/// The action, with its object, destinations and payload.
fn digest_of(step: &Step) -> serde_json::Value {
    let files = match &step.plan {
        Plan::Effect(draft) => Some(&draft.files),
        _ => None,
    };
    json!([step.call.tool, step.call.arguments, step.call.real_path, files])
}
