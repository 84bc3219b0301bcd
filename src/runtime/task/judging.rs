//! Asks the gate about a turn before any of it leaves the shadow, and applies the task's [`OnViolation`].

use std::collections::BTreeMap;

use super::Task;
use super::step::{Plan, Step};
use crate::gate::Blame;
use crate::gate::stops::GUARD;
use crate::ground::Modality;
use crate::runtime::error::{CONFLICT, Result};
use crate::runtime::record::conflict;
use crate::runtime::{OnViolation, RuntimeError};
use crate::trace::EventId;
use crate::{CheckError, Gate, Outcome, Severity, Verdict, Violation};

impl Task {
    /// Refuses the calls that may not be made, or stops the task. Says whether the whole turn was refused.
    pub(super) fn judge(&mut self, steps: &mut [Step]) -> Result<bool> {
        let (mode, mut is_taken_back) = (self.mode(), false);
        if mode.observes() {
            return self.observe(steps).map(|()| false);
        }
        // Refusing one call may take away what another needed, so the rest are judged again.
        while !(mode.commits_each_call() && steps.iter().all(|step| step.plan.is_refused())) {
            let verdict = self.verdict_on(steps)?;
            let is_repairing =
                verdict.outcome() == Outcome::Abort && mode.repairs() && !verdict.is_undecided();
            let refuses = mode.on_violation == OnViolation::Refuse || is_repairing;
            let has_refused = match verdict.outcome() {
                _ if is_repairing && (is_taken_back || !self.shows_fault(&verdict, steps)?) => {
                    self.refuse_early(&verdict, steps) || self.refuse_unapproved(&verdict.holds(), steps)?
                }
                Outcome::Abort if refuses && !is_taken_back => {
                    is_taken_back = true;
                    steps.iter_mut().for_each(|step| self.refuse(step, String::new(), Some(&verdict)));
                    true
                }
                Outcome::Abort => {
                    self.stopped_by = Some(verdict);
                    break;
                }
                // Under a new policy, a host that carries out each call goes on with a new transaction.
                _ => {
                    self.refuse_unapproved(&verdict, steps)?
                        || self.refuse_premature(steps)?
                        || (mode.is_immediate() || !mode.commits_each_call())
                            && self.refuse_by_newer_policy(steps)?
                }
            };
            if !has_refused {
                let passed =
                    steps.iter_mut().filter(|step| mode.commits_each_call() && !step.plan.is_refused());
                passed.for_each(|step| step.verdict = Some(verdict.clone()));
                break;
            }
        }
        Ok(is_taken_back)
    }

    /// What has failed beyond mending, with the host's own objections to the calls that still stand.
    fn verdict_on(&mut self, steps: &[Step]) -> Result<Verdict> {
        let verdict = match steps.first().filter(|_| self.mode().judges_turns_apart()) {
            None => self.recorder.gate.so_far()?,
            Some(first) => {
                self.recorder.gate.move_present(first.event);
                let verdict = self.recorder.gate.verdict_on_present(Modality::Surely)?;
                self.without_missed_deadlines(&verdict)?
            }
        };
        let is_waived =
            |step: &Step| self.facts().events[step.event.0].approved.iter().any(|name| name == GUARD);
        let objections =
            steps.iter().filter(|step| !step.plan.is_refused() && !is_waived(step)).filter_map(objection);
        let objections = Vec::from_iter(objections);
        Ok(if objections.is_empty() {
            verdict
        } else {
            Verdict::new([verdict.violations(), &objections].concat())
        })
    }

    /// For each action that the verdict blames, the invariants that it breaks. `None` if the budget does not reach.
    fn blamed(&mut self, verdict: &Verdict) -> Option<BTreeMap<EventId, Vec<String>>> {
        let mut blamed = BTreeMap::<EventId, Vec<String>>::new();
        for (invariant, charge) in self.recorder.gate.blames(verdict, Modality::Surely)? {
            charge.blamed.iter().for_each(|event| blamed.entry(*event).or_default().push(invariant.clone()));
        }
        let objections = verdict.violations().iter().filter(|violation| violation.invariant() == GUARD);
        for number in objections.flat_map(Violation::events) {
            blamed.entry(EventId(number - 1)).or_default().push(GUARD.to_owned());
        }
        Some(blamed)
    }

    /// Gives each call the part of the verdict that it is to blame for, and refuses none.
    fn observe(&mut self, steps: &mut [Step]) -> Result<()> {
        let verdict = self.verdict_on(steps)?;
        let is_shared = steps.len() > 1 && verdict.outcome() != Outcome::Commit;
        let blamed = is_shared.then(|| self.blamed(&verdict)).flatten();
        for step in steps.iter_mut().filter(|step| !step.plan.is_refused()) {
            let own = blamed
                .as_ref()
                .map(|blamed| verdict.only(blamed.get(&step.event).map_or(&[], Vec::as_slice)));
            step.verdict = Some(own.unwrap_or_else(|| verdict.clone()));
        }
        Ok(())
    }

    /// Whether a read or a command of the turn has a part in a violation that aborts. The model would see its
    /// answer, and no repair could take that back.
    fn shows_fault(&mut self, verdict: &Verdict, steps: &[Step]) -> Result<bool> {
        let is_shown = |step: &Step| match &step.plan {
            Plan::Ran(_) => self
                .policy
                .tool(&step.call.tool)
                .is_some_and(|tool| tool.capability.is_read() || tool.is_sandboxed()),
            other => matches!(other, Plan::Run | Plan::Sql { .. }),
        };
        let shown = Vec::from_iter(steps.iter().filter(|step| is_shown(step)).map(|step| step.event));
        if shown.is_empty() {
            return Ok(false);
        }
        let aborting = verdict.violations().iter().filter(|found| found.severity() == Severity::Abort);
        let aborting = verdict.only(&Vec::from_iter(aborting.map(|found| found.invariant().to_owned())));
        let charges = self.recorder.gate.blames(&aborting, Modality::Surely).ok_or(CheckError::TooLarge)?;
        let mut parts = charges.iter().flat_map(|(_, charge)| {
            charge.events.iter().chain(charge.blamed.iter().filter(|_| !charge.is_general))
        });
        Ok(parts.any(|event| shown.contains(event)))
    }

    /// Nothing leaves a task that would not pass as it stands.
    fn refuse_early(&mut self, verdict: &Verdict, steps: &mut [Step]) -> bool {
        let reason = "it would leave at once, and the task cannot commit until it is repaired. ";
        let early = steps.iter_mut().filter(|step| step.plan.is_early());
        early.map(|step| self.refuse(step, reason.to_owned(), Some(verdict))).count() > 0
    }

    /// The agent is told the reason, and then the verdict.
    fn refuse(&mut self, step: &mut Step, reason: String, verdict: Option<&Verdict>) {
        if !step.plan.is_refused() {
            self.recorder.refuse(step.event);
            let told = verdict.map(|verdict| verdict.without_warnings().for_agent());
            (step.plan, step.verdict) = (Plan::Refuse(reason + &told.unwrap_or_default()), verdict.cloned());
        }
    }

    /// A staged call that is on hold waits for commit. One that cannot wait is refused, and a person is asked.
    fn refuse_unapproved(&mut self, verdict: &Verdict, steps: &mut [Step]) -> Result<bool> {
        let is_urgent = |step: &Step| step.subject.is_some() && !step.plan.is_refused();
        if verdict.outcome() == Outcome::Commit || !steps.iter().any(is_urgent) {
            return Ok(false);
        }
        let (mut blamed, mut has_refused) = (self.blamed(verdict).ok_or(CheckError::TooLarge)?, false);
        for step in steps.iter_mut().filter(|step| is_urgent(step)) {
            if let Some(invariants) = blamed.remove(&step.event) {
                self.ask_for_approval(step, invariants, verdict);
                has_refused = true;
            }
        }
        Ok(has_refused)
    }

    fn ask_for_approval(&mut self, step: &mut Step, mut invariants: Vec<String>, verdict: &Verdict) {
        let own = verdict.only(&invariants);
        // What takes certain approvers takes them each time.
        if self.mode().commits_each_call() && own.violations().iter().all(|found| found.quorum().is_none()) {
            step.offer = self.recorder.gate.allowances(&own, step.event).unwrap_or_default();
        }
        invariants.extend(step.approval.iter().flat_map(|approval| approval.invariants.clone()));
        step.request =
            step.subject.as_ref().map(|own| own.request(&self.recorder.entry, step.event, invariants));
        self.refuse(
            step,
            "a person must approve it first, and it can then be made again. ".to_owned(),
            Some(verdict),
        );
    }

    /// An early effect cannot be called back, so it may neither rest on a held effect nor leave a duty open.
    fn refuse_premature(&mut self, steps: &mut [Step]) -> Result<bool> {
        if !steps.iter().any(|step| step.plan.is_early()) {
            return Ok(false);
        }
        let mut found = None;
        for gate in self.recorder.gates() {
            let verdict = gate.verdict()?;
            let charges = gate.blames(&verdict, Modality::Final).ok_or(CheckError::TooLarge)?;
            for (index, Step { event, .. }) in
                steps.iter().enumerate().filter(|(_, step)| step.plan.is_early())
            {
                let is_own = |(_, charge): &&(String, Blame)| {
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
        let reason = "it would leave at once, so it cannot count on a call that is held or still to be made";
        self.refuse_or_ask(&mut steps[index], invariants, &verdict, reason);
        Ok(true)
    }

    /// What acts at once must also pass a policy that has replaced the task's own. The rest meets that at commit.
    fn refuse_by_newer_policy(&mut self, steps: &mut [Step]) -> Result<bool> {
        let policy = self.policy.clone();
        // With no shadow, file tools and commands run at once, as reads do.
        let changes =
            |step: &Step| policy.tool(&step.call.tool).is_some_and(|tool| !tool.capability.is_read());
        let is_immediate = self.mode().is_immediate();
        let acts_now = |step: &Step| match step.plan {
            Plan::Run if is_immediate => changes(step) || policy.normalise(&step.call).is_effect,
            Plan::Run => changes(step),
            Plan::Sql { writes } => is_immediate && writes,
            Plan::Ran(_) => is_immediate && changes(step),
            _ => step.plan.is_early(),
        };
        let mut acting = steps.iter_mut().filter(|step| acts_now(step)).peekable();
        if acting.peek().is_none() {
            return Ok(false);
        }
        let newer = match self.journal.newer_policy(&self.recorder.entry, &policy) {
            Ok(None) => return Ok(false),
            Ok(Some(newer)) => newer,
            Err(error @ RuntimeError::PolicyInForce(_)) => {
                acting.for_each(|step| self.refuse(step, error.cause().to_owned(), None));
                return Ok(true);
            }
            Err(error) => return Err(error),
        };
        let mut gate = Gate::on(&newer, self.recorder.gate.facts.events.clone(), &self.recorder.options);
        let verdict = gate.so_far()?;
        let charges = gate.blames(&verdict, Modality::Surely).ok_or(CheckError::TooLarge)?;
        for step in acting {
            let own = charges.iter().filter(|(_, charge)| charge.blamed.contains(&step.event));
            let invariants = Vec::from_iter(own.map(|(name, _)| name.clone()));
            if !invariants.is_empty() {
                let reason = "the policy has changed since the task began, and now forbids it";
                self.refuse_or_ask(step, invariants, &verdict, reason);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses a call for breaking these invariants. If each of them only holds it, a person is asked.
    fn refuse_or_ask(&mut self, step: &mut Step, invariants: Vec<String>, verdict: &Verdict, reason: &str) {
        let verdict = verdict.only(&invariants);
        match verdict.violations().iter().all(|violation| violation.severity() == Severity::Hold) {
            true => self.ask_for_approval(step, invariants, &verdict),
            false => self.refuse(step, format!("{reason}. "), Some(&verdict)),
        }
    }

    /// Refuses the turn's early effects if they would break a rule together with an overlapping transaction's work.
    pub(super) fn refuse_conflicting(&mut self, steps: &mut [Step]) -> Result<()> {
        let entry = &self.recorder.entry;
        if self.stopped_by.is_some()
            || entry.mode.observes()
            || !steps.iter().any(|step| step.plan.is_early())
            || !self.journal.overlaps(entry)?.involve(&entry.id)
        {
            return Ok(());
        }
        // The others must be able to see that these are about to leave.
        self.save()?;
        let recorder = &mut self.recorder;
        if let Some(found) = conflict(&self.journal, &recorder.entry, &mut recorder.gate, Gate::so_far)? {
            let early = steps.iter_mut().filter(|step| step.plan.is_early());
            early.for_each(|step| self.refuse(step, format!("{CONFLICT}. "), Some(&found.verdict)));
        }
        Ok(())
    }
}

/// The host's own objection to the call, as a violation.
pub(super) fn objection(step: &Step) -> Option<Violation> {
    step.objection.clone().map(|(severity, reason)| Violation::built_in(GUARD, severity, reason, step.event))
}
