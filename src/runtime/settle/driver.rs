//! Runs the commit [`machine`] on the real journal, disk and tools.

use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};

use super::machine::{self, EffectProgress, Environment, Readiness, SagaStep};
use super::{Settlement, requests, validation};
use crate::runtime::error::Result;
use crate::runtime::{Attempt, Delivery, Request, RequestError, RuntimeError, State, Tools, later, loss};
use crate::workspace::{Applied, Lock};
use crate::{Outcome, Verdict};

struct Driver<'a, 't> {
    task: &'a mut Settlement,
    /// With none, nothing is sent.
    tools: Option<&'a mut (dyn Tools + 't)>,
}

impl Settlement {
    /// Goes as far as it can. It fails with `InUse` if the next step is its agent's to take, and with `Unfinished` if
    /// the journal, the disk or a receiver is in the way.
    pub(crate) fn advance(&mut self, mut tools: Option<&mut dyn Tools>) -> Result<()> {
        let awaits_agent = self.entry.state == State::Open && self.entry.mode.is_resumable;
        if (awaits_agent || self.entry.state == State::Held) && self.entry.has_expired() {
            self.abort("it expired", json!({}))?;
        } else if awaits_agent || self.lease_in_force().is_some() {
            return Err(RuntimeError::InUse(self.entry.id.clone()));
        }
        let outcome = self.with_databases(|task| {
            let settled = machine::settle(&mut Driver { task, tools: tools.as_deref_mut() });
            task.save().and(settled)
        });
        let outcome = outcome.map_err(|error| error.to_string());
        let waits = !self.entry.state.is_settled() && self.entry.state != State::Held;
        let reason = outcome.err().or_else(|| waits.then(|| self.obstacle().unwrap_or_default()));
        reason.map_or(Ok(()), |reason| Err(RuntimeError::Unfinished { id: self.entry.id.clone(), reason }))
    }

    /// Starts to abort it, which [`Self::advance`] finishes. The reason and `detail` go into the audit log.
    pub(crate) fn abort(&mut self, reason: &str, mut detail: Json) -> Result<()> {
        machine::doubt_interrupted(&mut Driver { task: self, tools: None })?;
        if !machine::may_abort(self.entry.state, &self.outbox) {
            let reason = match self.entry.state {
                State::Aborting | State::Aborted => return Ok(()),
                State::Committed => "it has committed",
                _ => "it has passed its point of no return; `tidegate recover` finishes it",
            };
            return Err(RequestError::CannotAbort { id: self.entry.id.clone(), reason }.into());
        }
        detail["reason"] = reason.into();
        self.enter(State::Aborting, &detail, Some(reason))
    }

    /// As [`Self::abort`], for a task that this verdict had stopped while it was open.
    pub(crate) fn stop(&mut self, reason: &str, verdict: Option<Verdict>) -> Result<()> {
        self.verdict = verdict;
        self.abort(reason, self.verdict.as_ref().map_or(json!({}), |verdict| json!(verdict)))
    }
}

impl Environment for Driver<'_, '_> {
    type Error = RuntimeError;
    type Request = Request;

    fn state(&self) -> State {
        self.task.entry.state
    }

    fn outbox(&self) -> &[EffectProgress] {
        &self.task.outbox
    }

    fn enter(&mut self, state: State) -> Result<()> {
        let task = &mut *self.task;
        let because = |reason: &str| json!({ "reason": reason });
        let (detail, remark) = match (task.entry.state, state, &task.failure) {
            (State::Open, ..) => (because("its owner died"), Some("its owner died".to_owned())),
            (State::Validating, _, Some(failure)) => (because(failure.cause()), Some(failure.to_string())),
            // The empty remark clears that of a validation that was postponed.
            (State::Validating, ..) => (
                task.findings.detail.clone(),
                Some(if state == State::Aborting { "the policy stopped it" } else { "" }.to_owned()),
            ),
            (_, State::Aborting, _) => (because("an effect failed"), task.obstacle()),
            (_, State::Promoted, _) => {
                let count = |files: fn(&Applied) -> usize| task.applied.as_ref().map_or(0, files);
                let detail = json!({ "files": count(|applied| applied.changed.len()), "set_aside": count(|applied| applied.set_aside.len()) });
                (detail, task.set_aside())
            }
            _ => (json!({}), None),
        };
        let may_wait = match state {
            // The approvals that it uses are read back before an effect leaves.
            State::Validated => task.findings.approvals.is_empty(),
            // Recovery would set aside what others have written to its files meanwhile.
            State::Promoted => task.applied.as_ref().is_none_or(|applied| applied.changed.is_empty()),
            _ => false,
        };
        task.enter_unsaved(state, detail, remark);
        if may_wait { Ok(()) } else { task.save() }
    }

    fn mark(&mut self, step: SagaStep, delivery: Delivery, said: Option<&str>) -> Result<()> {
        self.task.mark_unsaved(step, delivery, said, None);
        if delivery == Delivery::Sent { Ok(()) } else { self.task.save() }
    }

    fn validate(&mut self) -> Outcome {
        let task = &mut *self.task;
        task.validate().unwrap_or_else(|failure| {
            // What was prepared would be out of date by the next try.
            let may_wait = task.may_pass_later(&failure) && task.discard_plan().is_ok();
            (task.failure, task.findings) = (Some(failure), validation::Findings::default());
            if may_wait { Outcome::Hold } else { Outcome::Abort }
        })
    }

    fn promote(&mut self) -> Result<()> {
        if self.task.entry.mode.has_shadow() || !self.task.statements()?.is_empty() {
            self.task.save()?;
        }
        self.task.commit_databases()?;
        let Settlement { entry, journal, lock, applied, .. } = self.task;
        if !entry.mode.has_shadow() {
            return Ok(());
        }
        if lock.is_none() {
            *lock = Some(Lock::take(&entry.workspace).map_err(RuntimeError::workspace)?);
        }
        let missing = || RuntimeError::Journal("the plan is missing".to_owned());
        let plan = journal.plan(&entry.id)?.ok_or_else(missing)?;
        let Applied { changed, .. } = applied.insert(plan.apply().map_err(RuntimeError::workspace)?);
        if plan.uses_git_index() {
            loss::refresh_indexes(&entry.workspace, changed);
        }
        Ok(())
    }

    fn unprepare(&mut self) -> Result<()> {
        self.task.discard_plan().and(self.task.abort_databases())
    }

    fn has_fallen(&mut self, effect: usize) -> Result<bool> {
        Ok(self.task.fallen()?.contains(&effect))
    }

    fn request(&mut self, step: SagaStep) -> Result<Readiness<Request>> {
        let task = &mut *self.task;
        let is_due = task.effects[step.effect].not_before.is_none_or(|time| time <= SystemTime::now());
        let Some(tools) = self.tools.as_ref().filter(|_| is_due) else { return Ok(Readiness::Later) };
        let policy = task.load()?;
        if let Some(reason) = task.forbidden_now(step)? {
            return Ok(Readiness::Never(reason));
        }
        let (effect, events) = (&task.effects[step.effect], &task.record()?.events);
        let request =
            requests::forward(&policy, &task.claim, events, &task.effects, effect).and_then(|request| {
                match step.is_undo {
                    true => requests::compensation(&policy, effect, &request),
                    false => requests::check(&task.entry, &task.claim, events, effect)
                        .map(|()| request)
                        .map_err(|what| format!("{what} has been altered")),
                }
            });
        Ok(match request {
            Ok(request) if requests::is_for_client(task.entry.mode, &policy, &request.tool) => {
                task.for_client = Some((step, request));
                Readiness::Later
            }
            Ok(request) if tools.offers(&request.tool) => Readiness::Ready(request),
            Ok(_) => Readiness::Later,
            Err(reason) => Readiness::Never(reason),
        })
    }

    fn attempt(&mut self, request: &Request) -> Attempt {
        let absent = || Attempt::Rejected("there are no tools to send it with".to_owned());
        self.tools.as_mut().map_or_else(absent, |tools| tools.send(request))
    }

    fn pause(&mut self, step: SagaStep, attempts: u32, asked: Option<Duration>) -> Result<bool> {
        let Settlement { entry, journal, retries, effects, .. } = self.task;
        let wait = retries.wait_after(attempts, asked);
        if retries.may_wait(attempts, wait) {
            std::thread::sleep(wait);
            return Ok(true);
        }
        effects[step.effect].not_before = asked.map(later);
        journal.put_effect(&entry.id, &effects[step.effect]).map(|()| false)
    }
}
