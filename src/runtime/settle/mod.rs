//! Takes a transaction to its end, by running the [`machine`] on the real journal, disk and tools.

pub(super) mod in_force;
pub(super) mod judgement;
pub(super) mod machine;
mod repair;
mod report;
pub(super) mod requests;
#[cfg(test)]
mod search;
pub(super) mod served;
pub(super) mod validation;

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};

use super::claim::Claim;
use super::error::Result;
use super::journal::Journal;
use super::journal::approvals::Approval;
use super::journal::labels::{Labels, Place};
use super::journal::outbox::Effect;
use super::journal::served::{Served, Told};
use super::journal::transactions::Entry;
use super::record::Record;
use super::{Attempt, Delivery, Request, RuntimeError, State, Tools, later, random};
use crate::tools::release::Phase;
use crate::trace::Event;
use crate::workspace::{Applied, Change, Lock};
use crate::{Outcome, Policy, Verdict};
use in_force::{Forbidden, InForce};
use machine::{Course, Leg, Readiness, World};

/// A receiver that asks for a longer wait than this is left for a later recovery.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub(super) struct Retries {
    pub attempts: u32,
    pub first_wait: Duration,
}

pub(super) struct Settling<'a> {
    journal: &'a Journal,
    entry: &'a mut Entry,
    claim: &'a Claim,
    /// With none, nothing is sent.
    tools: Option<&'a mut dyn Tools>,
    retries: Retries,
    effects: Vec<Effect>,
    courses: Vec<Course>,
    policy: Option<Policy>,
    events: Option<Cow<'a, [Event]>>,
    trace_digest: String,
    /// Keeps other commits out from validation until the files are in place.
    lock: Option<Lock>,
    findings: validation::Findings,
    verdict: Option<Verdict>,
    applied: Option<Applied>,
    /// What stopped validation, if not the verdict.
    failure: Option<RuntimeError>,
    /// The rules that the effects were last checked against, and why those that failed may not leave.
    checked: Option<(InForce, Forbidden)>,
    served: Option<Served>,
    /// The next to leave, if that is for a served transaction's client to send.
    for_client: Option<(Leg, Request)>,
}

impl<'a> Settling<'a> {
    pub(super) fn new(
        journal: &'a Journal,
        entry: &'a mut Entry,
        claim: &'a Claim,
        retries: Retries,
    ) -> Result<Self> {
        let effects = journal.effects(&entry.id)?;
        let served = entry.is_served().then(|| journal.served(&entry.id)).transpose()?;
        Ok(Self { served, ..Self::of(journal, entry, claim, retries, effects) })
    }

    /// For just these effects. That is enough for an early one, which cites no other.
    pub(super) fn of(
        journal: &'a Journal,
        entry: &'a mut Entry,
        claim: &'a Claim,
        retries: Retries,
        effects: Vec<Effect>,
    ) -> Self {
        Self {
            courses: effects.iter().map(Effect::course).collect(),
            effects,
            journal,
            entry,
            claim,
            tools: None,
            retries,
            policy: None,
            events: None,
            trace_digest: String::new(),
            lock: None,
            findings: validation::Findings::default(),
            verdict: None,
            applied: None,
            failure: None,
            checked: None,
            served: None,
            for_client: None,
        }
    }

    /// Lets it send. The policy is the transaction's own.
    pub(super) fn with(self, policy: &Policy, tools: &'a mut dyn Tools) -> Self {
        Self { policy: Some(policy.clone()), tools: Some(tools), ..self }
    }

    /// Sends the early effect that was staged last, from a trace that is still growing.
    pub(super) fn send_early(mut self, events: &'a [Event]) -> Result<Option<Effect>> {
        self.events = Some(events.into());
        let last = self.effects.len().saturating_sub(1);
        machine::send_early(&mut self, last)?;
        Ok(self.effects.pop())
    }

    /// Turns the transaction back. `detail` goes into the audit log, and `remark` only to a person.
    pub(super) fn turn_back(&mut self, detail: Json, remark: &str) -> Result<()> {
        machine::doubt_interrupted(self)?;
        if !machine::may_abort(self.entry.state, &self.courses) {
            let reason = match self.entry.state {
                State::Aborting | State::Aborted => return Ok(()),
                State::Committed => "it has committed",
                _ => "it has passed its point of no return; `tidegate recover` finishes it",
            };
            return Err(RuntimeError::Request(format!(
                "transaction {} cannot be aborted: {reason}",
                self.entry.id
            )));
        }
        self.record(State::Aborting, &detail, Some(remark))
    }

    fn record(&mut self, state: State, detail: &Json, remark: Option<&str>) -> Result<()> {
        let lasting = if state == State::Aborting { self.labels_past_recall() } else { Labels::new() };
        let (journal, entry) = (self.journal, &*self.entry);
        journal.atomically(|| {
            match state {
                State::Held | State::Validated => {
                    if self.findings.approvals.iter().any(Approval::is_used_late) {
                        return Err(RuntimeError::Request("an approval ended during validation".to_owned()));
                    }
                    self.findings
                        .approvals
                        .iter()
                        .try_for_each(|approval| journal.put_approval(approval, None))?;
                    journal.add_labels(&entry.id, &self.findings.labels)?;
                }
                State::Promoted => {
                    let manifest = journal.manifest(&entry.id)?;
                    let changes = manifest.iter().flat_map(|manifest| manifest.changes());
                    for (path, _) in changes.filter(|(_, change)| *change == Change::Deleted) {
                        journal.forget_labels(&Place::File(entry.workspace.join(path)))?;
                    }
                }
                State::Aborting => {
                    journal.drop_waiting(&entry.id)?;
                    journal.withdraw_labels(&entry.id)?;
                    journal.add_labels(&entry.id, &lasting)?;
                }
                _ => {}
            }
            if entry.is_served() && matches!(state, State::Held | State::Validated | State::Aborting) {
                let reason = detail["reason"].as_str().unwrap_or("the policy stopped it");
                let reason = (state == State::Aborting).then_some(reason);
                journal.tell(&entry.id, self.verdict.as_ref().map(Told::from), reason)?;
            }
            journal.enter(entry, state, detail, remark)
        })?;
        self.entry.state = state;
        self.entry.remark =
            remark.map(str::to_owned).or(self.entry.remark.take()).filter(|own| !own.is_empty());
        if state == State::Aborting {
            self.effects = journal.effects(&self.entry.id)?;
            self.courses = self.effects.iter().map(Effect::course).collect();
        }
        if state != State::Validated {
            self.lock = None;
        }
        if matches!(journal.keeps_staged_files(self.entry), Ok(false)) {
            self.claim.clear();
        }
        Ok(())
    }

    fn policy(&mut self) -> Result<Policy> {
        let policy = self.policy.take().map_or_else(|| self.journal.policy(self.entry), Ok)?;
        Ok(self.policy.insert(policy).clone())
    }

    fn load_events(&mut self) -> Result<()> {
        if self.events.is_none() {
            let policy = self.policy()?;
            let record = Record::load(self.journal, self.entry, &policy)?;
            (self.events, self.trace_digest) = (Some(record.events.into()), record.digest);
        }
        Ok(())
    }

    fn discard_plan(&self) -> Result<()> {
        if self.entry.is_served() {
            return Ok(());
        }
        self.journal
            .plan(&self.entry.id)?
            .map_or(Ok(()), |plan| plan.discard().map_err(RuntimeError::workspace))
    }

    /// `person` is who said so, if it was not the receiver.
    pub(super) fn note(
        &mut self,
        leg: Leg,
        delivery: Delivery,
        said: Option<&str>,
        person: Option<&str>,
    ) -> Result<()> {
        let mut effect = self.effects[leg.effect].clone();
        let is_moot = effect.staged.is_read && effect.staged.phase == Phase::Early;
        let delivery = if is_moot && delivery == Delivery::Doubtful { Delivery::Failed } else { delivery };
        let text = if leg.is_undo { &mut effect.undo_said } else { &mut effect.said };
        *text = said.map(str::to_owned).or(text.take());
        match leg.is_undo {
            true => effect.undo = Some(delivery),
            false => effect.state = delivery,
        }
        effect.not_before = effect.not_before.filter(|_| person.is_none());
        let detail = json!({
            "event": effect.event.number(), "digest": effect.staged.digest, "key": effect.staged.key,
            "undo": leg.is_undo, "person": person,
        });
        self.journal.atomically(|| {
            self.journal.put_effect(&self.entry.id, &effect)?;
            self.journal.note(Some(&self.entry.id), &delivery.to_string(), &detail)
        })?;
        (self.courses[leg.effect], self.effects[leg.effect]) = (effect.course(), effect);
        Ok(())
    }

    fn wait_after(&self, attempts: u32, asked: Option<Duration>) -> Result<Duration> {
        let doubled =
            self.retries.first_wait.saturating_mul(2_u32.saturating_pow(attempts - 1)).min(LONGEST_WAIT);
        // Jitter keeps the senders that an outage stopped together from coming back together.
        Ok(doubled.mul_f64(0.5 + f64::from(random::<1>()?[0]) / 510.0).max(asked.unwrap_or_default()))
    }

    fn may_wait(&self, attempts: u32, wait: Duration) -> bool {
        attempts < self.retries.attempts && wait <= LONGEST_WAIT
    }

    pub(super) fn effects(&self) -> &[Effect] {
        &self.effects
    }
}

impl World for Settling<'_> {
    type Error = RuntimeError;
    type Request = Request;

    fn state(&self) -> State {
        self.entry.state
    }

    fn courses(&self) -> &[Course] {
        &self.courses
    }

    fn enter(&mut self, state: State) -> Result<()> {
        let because = |reason: &str| json!({ "reason": reason });
        let (detail, remark) = match (self.entry.state, state, &self.failure) {
            (State::Open, ..) => (because("its owner died"), Some("its owner died".to_owned())),
            (State::Validating, _, Some(failure)) => (because(failure.cause()), Some(failure.to_string())),
            // The empty remark clears that of a validation that was postponed.
            (State::Validating, ..) => (
                self.findings.detail.clone(),
                Some(if state == State::Aborting { "the policy stopped it" } else { "" }.to_owned()),
            ),
            (_, State::Aborting, _) => (because("an effect failed"), self.obstacle()),
            (_, State::Promoted, _) => {
                let count = |files: fn(&Applied) -> usize| self.applied.as_ref().map_or(0, files);
                let detail = json!({ "files": count(|applied| applied.changed.len()), "set_aside": count(|applied| applied.set_aside.len()) });
                (detail, self.set_aside())
            }
            _ => (json!({}), None),
        };
        self.record(state, &detail, remark.as_deref())
    }

    fn mark(&mut self, leg: Leg, delivery: Delivery, said: Option<&str>) -> Result<()> {
        self.note(leg, delivery, said, None)
    }

    fn validate(&mut self) -> Outcome {
        self.examine().unwrap_or_else(|failure| {
            // What was prepared would be out of date by the next try.
            let may_wait = self.may_pass_later(&failure) && self.discard_plan().is_ok();
            (self.failure, self.findings) = (Some(failure), validation::Findings::default());
            if may_wait { Outcome::Hold } else { Outcome::Abort }
        })
    }

    fn promote(&mut self) -> Result<()> {
        if self.entry.is_served() {
            return Ok(());
        }
        if self.lock.is_none() {
            self.lock = Some(Lock::take(&self.entry.workspace).map_err(RuntimeError::workspace)?);
        }
        let plan = self
            .journal
            .plan(&self.entry.id)?
            .ok_or_else(|| RuntimeError::Journal("the plan is missing".to_owned()))?;
        self.applied = Some(plan.apply().map_err(RuntimeError::workspace)?);
        Ok(())
    }

    fn unprepare(&mut self) -> Result<()> {
        self.discard_plan()
    }

    fn request(&mut self, leg: Leg) -> Result<Readiness<Request>> {
        if self.tools.is_none()
            || self.effects[leg.effect].not_before.is_some_and(|time| time > SystemTime::now())
        {
            return Ok(Readiness::Later);
        }
        self.load_events()?;
        if let Some(reason) = self.forbidden_now(leg)? {
            return Ok(Readiness::Never(reason));
        }
        let (policy, effect, events) =
            (self.policy()?, &self.effects[leg.effect], self.events.as_deref().unwrap_or_default());
        let request = requests::forward(&policy, self.claim, events, &self.effects, effect).and_then(
            |request| match leg.is_undo {
                true => requests::compensation(&policy, effect, &request),
                false => requests::check(self.entry, self.claim, events, effect)
                    .map(|()| request)
                    .map_err(|what| format!("{what} has been altered")),
            },
        );
        Ok(match request {
            Ok(request) if self.is_for_client(&policy, &request.tool) => {
                self.for_client = Some((leg, request));
                Readiness::Later
            }
            Ok(request) if self.tools.as_ref().is_some_and(|tools| tools.offers(&request.tool)) => {
                Readiness::Ready(request)
            }
            Ok(_) => Readiness::Later,
            Err(reason) => Readiness::Never(reason),
        })
    }

    fn attempt(&mut self, request: &Request) -> Attempt {
        let absent = || Attempt::Unavailable {
            reason: "there are no tools to send it with".to_owned(),
            retry_after: None,
        };
        self.tools.as_mut().map_or_else(absent, |tools| tools.send(request))
    }

    fn pause(&mut self, leg: Leg, attempts: u32, asked: Option<Duration>) -> Result<bool> {
        let wait = self.wait_after(attempts, asked)?;
        if self.may_wait(attempts, wait) {
            std::thread::sleep(wait);
            return Ok(true);
        }
        let effect = &mut self.effects[leg.effect];
        effect.not_before = asked.map(later);
        self.journal.put_effect(&self.entry.id, effect).map(|()| false)
    }
}
