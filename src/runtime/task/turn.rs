//! The steps that every call takes: it is proposed with its turn, started if it has passed, and given its result.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::Task;
use super::effects::NO_ID_YET;
use super::immediate::changes_of;
use super::judging::objection;
use super::recorder::Write;
use super::step::{Plan, RawResult, Step};
use crate::gate::stops::GUARD;
use crate::policy::checked::Field;
use crate::runtime::approvals::Subject;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::conversations::require_room;
use crate::runtime::record::{call_at, stopping};
use crate::runtime::settle::{machine, requests};
use crate::runtime::tokens::Kind;
use crate::runtime::{
    Answer, Attempt, Command, Delivery, Executor, OnViolation, Output, Pending, Proposed, Request,
    RequestError, RuntimeError, ToolCall, name_of,
};
use crate::tools::allowance::Allowance;
use crate::tools::call::{Arguments, NormalCall, given};
use crate::tools::release::Phase;
use crate::tools::value::Type;
use crate::tools::{Capability, built_in};
use crate::trace::{Body, Call, Event, EventId, Status};
use crate::{Outcome, Severity, Verdict};

/// The result of a call whose outcome nobody can tell any more.
pub(crate) const INTERRUPTED: &str =
    "this call was cut short. It may have happened all the same, so do not repeat it";

impl Task {
    /// Judges the calls of one model turn. Each is answered, or is left in flight for [`Task::start`].
    pub(crate) fn propose(&mut self, calls: Vec<ToolCall>) -> Result<Vec<Proposed>> {
        Ok(self.propose_with(calls, None)?.into_iter().map(|(proposed, _)| proposed).collect())
    }

    /// Fails if its conversation is too long for another call.
    pub(crate) fn require_room(&self) -> Result<()> {
        require_room(self.facts().len(), self.mode())
    }

    /// Fails while a call that changes something is in flight, since the trace could not tell whether the next came
    /// before it or after. Reads may overlap anything. A task that commits each call waits only while files that were
    /// judged as attachments are on their way.
    pub(crate) fn require_ready(&self) -> Result<()> {
        self.require_room()?;
        let changes =
            |call: &&EventId| self.call(**call).is_some_and(|call| !self.policy.only_reads(&call.tool));
        let is_strict = self.stopped_by.is_none() && !self.mode().commits_each_call();
        match self
            .recorder
            .in_flight
            .iter()
            .take_while(|_| is_strict)
            .find(changes)
            .or(self.attachments.keys().next())
        {
            Some(call) => Err(RequestError::InFlight(call.number()).into()),
            None => Ok(()),
        }
    }

    /// `command` is the host's own program, which is to answer the one call from the sandbox. A command's output is
    /// given too.
    pub(crate) fn propose_with(
        &mut self,
        calls: Vec<ToolCall>,
        command: Option<&Command>,
    ) -> Result<Vec<(Proposed, Option<Output>)>> {
        self.require_ready()?;
        match self.mode().is_immediate() {
            true => self.propose_immediately(calls, command),
            false => self.propose_turn(calls, command),
        }
    }

    pub(super) fn propose_turn(
        &mut self,
        calls: Vec<ToolCall>,
        command: Option<&Command>,
    ) -> Result<Vec<(Proposed, Option<Output>)>> {
        let (mode, was_stopped) = (self.mode(), self.stopped_by.is_some());
        calls.iter().for_each(|call| self.restore_erased(&call.arguments));
        self.presume_labelled_results()?;
        let changes_files = |call: &ToolCall| {
            self.policy.tool(&call.tool).is_some_and(|tool| {
                tool.is_sandboxed()
                    || matches!(tool.capability, Capability::FileWrite | Capability::FileDelete)
            })
        };
        let may_take_back = (mode.on_violation == OnViolation::Refuse || mode.repairs())
            && !mode.commits_each_call()
            && (command.is_some() || calls.iter().any(changes_files));
        let checkpoint = self.shadow.as_mut().filter(|_| may_take_back).map(|shadow| shadow.checkpoint());
        let checkpoint = checkpoint.transpose().map_err(RuntimeError::workspace)?;

        let (mut steps, is_alone) = (Vec::new(), calls.len() == 1);
        for call in calls {
            let step = self.plan(call, command, is_alone, &steps)?;
            steps.push(step);
        }
        self.add_turn(&mut steps);
        let is_taken_back = !was_stopped && self.judge(&mut steps)?;
        if let Some((shadow, checkpoint)) = self.shadow.as_mut().zip(checkpoint.filter(|_| is_taken_back)) {
            shadow.roll_back(checkpoint).map_err(RuntimeError::workspace)?;
        }
        self.refuse_conflicting(&mut steps)?;
        if !was_stopped {
            steps.iter().for_each(|step| self.audit(step));
        }
        let proposed = steps.into_iter().map(|step| self.carry_out(step)).collect::<Result<_>>()?;
        self.snapshot().map(|()| proposed)
    }

    /// Works out how the call would be carried out. What only touches the shadow is run now.
    fn plan(
        &mut self,
        given: ToolCall,
        command: Option<&Command>,
        is_alone: bool,
        earlier: &[Step],
    ) -> Result<Step> {
        let (mode, ToolCall { tool, arguments, evidence, id, objection, from, reader, .. }) =
            (self.mode(), given);
        let is_own = command.is_some_and(|command| command.dialogue.is_none())
            || !self.recorder.entry.is_clients()
                && [built_in::READ, built_in::RESOURCE].contains(&tool.as_str());
        let mut step = Step {
            event: EventId(0),
            call: self.describe(tool, arguments),
            from,
            evidence: self.influences(evidence)?,
            id,
            objection,
            reader,
            plan: Plan::Run,
            files: BTreeMap::new(),
            subject: None,
            approval: None,
            verdict: None,
            request: None,
            offer: BTreeSet::new(),
        };
        let as_given = step.call.arguments.clone();
        step.call.inspected = self.inspect(&step.call);
        let plan = if self.stopped_by.is_some() {
            Err(String::new())
        } else if let Some((Severity::Abort, reason)) = step.objection.clone().filter(|_| !mode.observes()) {
            Err(reason)
        } else if mode.commits_each_call() && !mode.is_immediate() {
            let normal = self.policy.normalise(&step.call);
            step.call.remembered = self.remembered(&step.call.tool, &normal)?.into();
            self.attach_stored_labels(&mut step, &normal).map(|()| Ok(Plan::Run))?
        } else if step.call.arguments.is_none() {
            Err("its arguments must be a JSON object, nested at most 126 deep".to_owned())
        } else if built_in::find(&step.call.tool).is_some() && !is_own {
            Err("that name is the runtime's own".to_owned())
        } else if let Err(reason) = self.fill_in(&mut step) {
            Err(reason)
        } else if self.has_erased_value(&step) {
            Err("it holds a handle whose value was erased while the conversation was idle; read it again"
                .to_owned())
        } else {
            let normal = self.policy.normalise(&step.call);
            let on_database = self.plan_sql(&step, &normal);
            let in_shadow = self
                .stage()
                .filter(|_| command.is_some() || !mode.is_immediate())
                .map(|mut stage| stage.plan(&mut step, &normal, as_given.as_ref(), command, is_alone));
            match in_shadow.transpose()?.flatten().or(on_database) {
                Some(Ok(Plan::Networked(..))) if mode.is_immediate() => {
                    Err("only a task that is staged can give a command the network".to_owned())
                }
                Some(plan) => plan,
                None => self.plan_elsewhere(&mut step, &normal, as_given.as_ref(), earlier)?,
            }
        };
        step.plan = plan.unwrap_or_else(Plan::Refuse);
        let is_immediate = mode.is_immediate() && !step.plan.is_refused();
        if is_immediate {
            step.call.remembered =
                self.remembered(&step.call.tool, &self.policy.normalise(&step.call))?.into();
        }
        let capability = self.policy.tool(&step.call.tool).map(|tool| tool.capability);
        if is_immediate || step.plan.is_urgent(capability) && !mode.observes() {
            let context = match &step.plan {
                // A relative path means something else in another folder.
                Plan::Run if mode.executor == Executor::Host => name_of(&self.folder).into(),
                Plan::Effect(staged) => json!(staged.files),
                _ if is_immediate => json!([step.files, changes_of(&step.call)]),
                _ => Json::Null,
            };
            let subject = step.subject.insert(Subject::of(&self.policy, &step.call, &context));
            let taken = Vec::from_iter(earlier.iter().filter_map(|step| Some(step.approval.as_ref()?.event)));
            step.approval = subject.approval(&self.journal, &self.recorder.entry, &taken)?;
        }
        Ok(step)
    }

    /// Whether a handle in the call was filled in with what stands for an erased value.
    fn has_erased_value(&self, step: &Step) -> bool {
        let mut values = step.from.iter().filter_map(|source| self.facts().text(*source));
        values.any(|value| self.retained.stand_ins().iter().any(|stand_in| value.contains(stand_in)))
    }

    /// What a person's earlier answers allow the call.
    fn remembered(&self, tool: &str, call: &NormalCall) -> Result<Vec<Allowance>> {
        let mut wanted = Allowance::all_for(tool, call);
        wanted.extend(Allowance::for_action(call).filter(|_| !self.policy.0.grants.is_empty()));
        // Which audiences bear on the call depends on the trace.
        let has_flows = call.is_effect && self.policy.0.fields.contains(&Field::OtherAudiences);
        if !wanted.is_empty() || has_flows {
            let given = self.journal.allowances(&self.recorder.entry, self.recorder.workspace())?;
            wanted.retain(|allowance| given.contains(allowance));
            let may_bear = |own: &Allowance| match own {
                Allowance::Flow(_) => has_flows,
                Allowance::Destination(_) => !call.audience.is_empty() && !wanted.contains(own),
                _ => false,
            };
            wanted.extend(Vec::from_iter(given.into_iter().filter(may_bear)));
        }
        Ok(wanted)
    }

    /// For a call that the runtime does not carry out itself. The inner error is for the agent.
    fn plan_elsewhere(
        &mut self,
        step: &mut Step,
        normal: &NormalCall,
        as_given: Arguments<'_>,
        earlier: &[Step],
    ) -> Result<Result<Plan, String>> {
        let (tool, has_shadow) = (normal.tool.as_deref(), self.mode().has_shadow());
        let is_command = tool.is_some_and(|tool| tool.is_sandboxed());
        let paths =
            tool.iter().flat_map(|tool| &tool.arguments).filter(|argument| argument.kind == Type::Path);
        let mut paths = paths.filter_map(|argument| given(argument, as_given));
        if is_command && !step.from.is_empty() || paths.any(|path| !Kind::Handle.all_in(&path).is_empty()) {
            return Ok(Err("a handle cannot stand in a path or a command".to_owned()));
        }
        // Nothing here can take back a change to real files, so like a read it cannot wait for an approval at commit.
        let changes_files = !has_shadow && (is_command || tool.is_some_and(|tool| tool.capability.is_file()));
        if normal.is_effect || normal.is_mutation && !changes_files {
            return match self.mode().is_immediate() {
                true => self.plan_immediate_effect(step, normal),
                false => self.plan_effect(step, normal, earlier),
            };
        }
        if !Kind::Receipt.all_in(&json!(step.call.arguments)).is_empty() {
            return Ok(Err(NO_ID_YET.to_owned()));
        }
        Ok(if changes_files { Ok(()) } else { self.check_query(step) }.map(|()| Plan::Run))
    }

    /// Puts the calls in the trace. They join the last turn if all of that is still in flight, since the model has
    /// then seen none of its results.
    fn add_turn(&mut self, steps: &mut [Step]) {
        let last_turn = self.facts().settled()..self.facts().len();
        let mut joins_turn = !self.mode().judges_turns_apart()
            && !last_turn.is_empty()
            && !steps.iter().any(|step| matches!(step.plan, Plan::Networked(..)))
            && last_turn.into_iter().all(|call| self.recorder.in_flight.contains(&EventId(call)));
        for step in steps {
            let status = match &step.plan {
                Plan::Refuse(_) => Status::Refused,
                Plan::Effect(_) if !step.plan.is_early() => Status::Held,
                _ => Status::Made,
            };
            let call = Call { joins_turn, status, ..step.call.clone() };
            let approved = step.approval.iter().flat_map(|approval| approval.invariants.clone()).collect();
            let (from, evidence) = (step.from[..].into(), step.evidence.clone());
            step.event = self.recorder.push(Event { from, evidence, approved, ..Body::Call(call).into() });
            if let Some(id) = step.id.take() {
                self.recorder.mark(step.event).id = Some(id);
            }
            joins_turn = true;
        }
    }

    /// Gives the call its audit record, if it is refused, would have been, or is real at once.
    fn audit(&mut self, step: &Step) {
        let (mode, event) = (self.mode(), step.event);
        let verdict = step.verdict.clone().unwrap_or_else(|| Verdict::new(Vec::from_iter(objection(step))));
        let mut detail = json!(verdict);
        let action = if step.plan.is_refused() {
            // A reason of the runtime's own may quote the call, and so a secret.
            detail["verdict"] = json!(if step.request.is_some() { Outcome::Hold } else { Outcome::Abort });
            "refused"
        } else if verdict.outcome() != Outcome::Commit && mode.observes() {
            self.recorder.mark(event).broke = stopping(&verdict);
            "observed"
        } else if !mode.commits_each_call() {
            return;
        } else if self.facts().call(event).is_some_and(|(_, call)| call.is_effect) {
            "crossing"
        } else {
            "allowed"
        };
        // Only a host checks that a tool exists. Any other name that the model chose could spell a secret.
        if mode.executor == Executor::Host || self.policy.tool(&step.call.tool).is_some() {
            detail["tool"] = step.call.tool.as_str().into();
        }
        if let Some((_, reason)) =
            step.objection.as_ref().filter(|_| stopping(&verdict).iter().any(|name| name == GUARD))
        {
            detail["reason"] = reason.as_str().into();
        }
        self.recorder.audit(action, event, detail);
    }

    fn carry_out(&mut self, step: Step) -> Result<(Proposed, Option<Output>)> {
        let Step { event, plan, files, approval, verdict, request, offer, .. } = step;
        let (awaits_approval, mut output) = (request.is_some(), None);
        let used = approval.filter(|_| !plan.is_refused() && self.stopped_by.is_none());
        let used = used.map(|approval| Approval { consent: Consent::Used, ..approval });
        request
            .into_iter()
            .chain(used)
            .for_each(|approval| self.recorder.write(Write::Approval(approval, None)));
        if !offer.is_empty() {
            self.recorder.write(Write::Offer(event, offer.clone()));
        }
        let mut conclude = |task: &mut Self, mut said: RawResult| match &task.stopped_by {
            Some(verdict) => Ok(Some(Answer::Stopped(verdict.clone()))),
            None => {
                output = said.output.take();
                task.answer(event, said).map(Some)
            }
        };
        let answer = match plan {
            _ if self.stopped_by.is_some() => {
                self.recorder.in_flight.remove(&event);
                conclude(self, RawResult::default())?
            }
            Plan::Refuse(reason) => Some(Answer::Refused(reason)),
            Plan::Ran(said) => conclude(self, said)?,
            Plan::Sql { writes } => self.run_sql(event, writes).and_then(|said| conclude(self, said))?,
            Plan::Run => {
                self.keep_attachments(event, files);
                self.leave_labels(event).map(|()| None)?
            }
            Plan::Effect(staged) if staged.phase != Phase::Early => {
                let receipt = staged.receipt.clone();
                self.recorder.add_effect(event, staged, None);
                Some(Answer::Held(receipt))
            }
            Plan::Effect(staged) => {
                // The copies of its attachments must outlast a crash, for its compensation.
                self.claim.iter().filter(|_| !staged.files.is_empty()).try_for_each(|claim| claim.sync())?;
                let passed = json!({ "event": event.number(), "digest": staged.digest });
                self.recorder.add_effect(event, staged, Some(passed));
                self.leave_labels(event).map(|()| None)?
            }
            Plan::Networked(staged, job) => {
                let passed = json!({ "event": event.number(), "digest": staged.digest, "network": true });
                self.recorder.add_effect(event, staged, Some(passed));
                let call = self.call(event).cloned().ok_or(RuntimeError::Broken)?;
                let said = self.stage().ok_or(RuntimeError::Broken)?.run_networked(event, call, &job)?;
                if !self.mode().observes() {
                    self.stopped_by =
                        Some(self.recorder.gate.so_far()?).filter(|own| own.outcome() == Outcome::Abort);
                }
                conclude(self, said)?
            }
        };
        let verdict = verdict.filter(|verdict| verdict.outcome() != Outcome::Commit);
        let idempotency_key = self.recorder.effect(event).map(|effect| effect.staged.key.clone());
        Ok((
            Proposed { call: event.number(), answer, verdict, awaits_approval, offer, idempotency_key },
            output,
        ))
    }

    /// Fails unless the call with this number still waits for its result.
    pub(crate) fn awaiting_result(&self, number: usize) -> Result<EventId> {
        let call = number.checked_sub(1).map(EventId);
        let waits = |call: &EventId| {
            self.recorder.in_flight.contains(call) || self.recorder.placeholders.contains_key(call)
        };
        Ok(call.filter(waits).ok_or(RequestError::NotInFlight(number))?)
    }

    /// Hands over a call that is in flight. [Save](Task::save) the task before it is made: from then on an effect
    /// may have happened.
    pub(crate) fn start(&mut self, call: EventId) -> Result<Pending> {
        let events = &self.facts().events;
        let Some((effect, claim)) = self.recorder.effect(call).zip(self.claim.as_ref()) else {
            let (made, arguments) = call_at(events, call).ok_or(RuntimeError::Broken)?;
            let request = self.with_attachments(call, Request::new(&made.tool, arguments.clone().into()));
            return Ok(Pending { request, sending: None });
        };
        if effect.state != Delivery::Waiting {
            return Err(RequestError::NotInFlight(call.number()).into());
        }
        let request =
            requests::forward(&self.policy, claim, events, &[], effect).map_err(RuntimeError::Aborted)?;
        let sending = Some((self.store.retries, effect.progress().send.is_idempotent));
        self.recorder.mark_effect(call, Delivery::Sending, None);
        Ok(Pending { request, sending })
    }

    /// Records what came of a call that is in flight, and gives what the model may see of it.
    pub(crate) fn result(&mut self, call: EventId, attempt: Attempt) -> Result<Answer> {
        self.attachments.remove(&call);
        let (delivery, text, _) = machine::outcome(Delivery::Waiting, false, attempt);
        // It gets no later chance.
        let delivery = if delivery == Delivery::Waiting { Delivery::Failed } else { delivery };
        self.recorder.mark_effect(call, delivery, Some(&text));
        if let Some(verdict) = &self.stopped_by {
            self.recorder.in_flight.remove(&call);
            return Ok(Answer::Stopped(verdict.clone()));
        }
        let text = match self.recorder.effect(call).is_some_and(|effect| effect.state == Delivery::Doubtful) {
            true => format!("{text}. It may have happened all the same, so do not repeat it"),
            false => text,
        };
        let failed = delivery != Delivery::Sent;
        let labels = self.labels_of_result(self.call(call).ok_or(RuntimeError::Broken)?, &text, failed)?;
        self.answer(call, RawResult { text, failed, labels, ..RawResult::default() })
    }

    /// Ends the calls in flight that are `lost`, because whoever was making them has gone.
    pub(super) fn interrupt(&mut self, is_lost: impl Fn(&Self, EventId) -> bool) -> Result<()> {
        for call in
            Vec::from_iter(self.recorder.in_flight.iter().copied().filter(|call| is_lost(self, *call)))
        {
            match self.recorder.effect(call).map(|effect| effect.state) {
                Some(Delivery::Waiting) => {
                    self.recorder.mark_effect(call, Delivery::Failed, Some(INTERRUPTED))
                }
                Some(Delivery::Sending) => {
                    self.recorder.mark_effect(call, Delivery::Doubtful, Some(INTERRUPTED))
                }
                _ => {}
            }
            self.answer(
                call,
                RawResult { substitute: Some(String::new()), ..Err(INTERRUPTED.to_owned()).into() },
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Policy;
    use crate::runtime::Runtime;
    use crate::runtime::journal::conversations::MOST_EVENTS;
    use crate::trace::Speaker;

    #[test]
    fn a_task_that_reaches_the_limit_makes_no_more_calls() {
        let (home, work) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let policy = Policy::from_sources([("policy.tide", "invariant quiet { forbid c: call }")]).unwrap();
        let mut task = Task::begin(&Runtime::open(policy, &home).unwrap(), None, false, work.path()).unwrap();
        for _ in 0..MOST_EVENTS {
            task.require_ready().unwrap();
            task.message(Speaker::System, String::new()).unwrap();
        }
        let refused = task.propose(vec![ToolCall::new("look", json!({}))]).err();
        assert!(matches!(refused, Some(RuntimeError::Request(RequestError::ConversationTooLong { .. }))));
        assert_eq!(task.facts().len(), MOST_EVENTS);
    }
}
