//! The calls of one model turn: each is planned, all are judged together, and then each is carried out.
//!
//! What only touches the shadow is run while it is planned, since the gate must know what it did. The model
//! hears of it only if the gate lets it stand.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use thin_vec::ThinVec;

use super::commands::Job;
use super::{Site, Task};
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::Approval;
use crate::runtime::journal::outbox::Staged;
use crate::runtime::{Answer, Command, Output, Request, RuntimeError, Tools, loss};
use crate::tools::call::{Arguments, NormalCall};
use crate::tools::folders::Folders;
use crate::tools::release::Phase;
use crate::tools::{Capability, built_in};
use crate::trace::{Body, Call, Event, EventId, Influence, Status};

pub(super) struct Step {
    pub call: Call,
    /// The hidden values, earlier effects and attachments that went into it.
    pub from: Vec<EventId>,
    pub evidence: ThinVec<Influence>,
    /// What lets it be made, after it was refused for want of one.
    pub approval: Option<Approval>,
    pub plan: Plan,
}

/// How a call is to be carried out, if the gate lets it.
pub(super) enum Plan {
    /// It has run in the shadow.
    Ran(Said),
    Read,
    Effect(Staged),
    /// A command that is given the network.
    Cross(Staged, Box<Job>),
    Refuse(String),
}

/// What a tool said.
#[derive(Default)]
pub(in crate::runtime) struct Said {
    pub text: String,
    pub failed: bool,
    /// Those that earlier tasks left on what it read.
    pub labels: Vec<String>,
    /// What the model is shown in its place, which tells it nothing that it did not write itself.
    pub stand_in: Option<String>,
    pub output: Option<Output>,
}

impl From<Result<String, String>> for Said {
    fn from(outcome: Result<String, String>) -> Self {
        let failed = outcome.is_err();
        Self { text: outcome.unwrap_or_else(|reason| reason), failed, ..Self::default() }
    }
}

impl Plan {
    /// Whether it acts at once beyond the shadow, or shows the model a file, and so cannot wait for commit.
    pub(super) fn is_urgent(&self, capability: Option<Capability>) -> bool {
        match self {
            Self::Ran(_) => capability.is_some_and(Capability::is_read),
            Self::Read => true,
            other => other.is_early(),
        }
    }

    pub(super) fn is_early(&self) -> bool {
        matches!(self, Self::Effect(draft) | Self::Cross(draft, _) if draft.phase == Phase::Early)
    }
}

impl Task {
    pub(in crate::runtime) fn turn(
        &mut self,
        calls: Vec<(&str, Json, Json)>,
        tools: &mut dyn Tools,
    ) -> Result<Vec<Answer>> {
        let answers = self.take_turn(calls, None, tools)?;
        Ok(answers.into_iter().map(|(answer, _)| answer).collect())
    }

    pub(in crate::runtime) fn run(
        &mut self,
        command: &Command,
        tools: &mut dyn Tools,
    ) -> Result<(Answer, Option<Output>)> {
        let words: Vec<_> = command.words.iter().map(|word| word.to_string_lossy()).collect();
        let call = (built_in::RUN, serde_json::json!({ "command": words }), Json::Null);
        self.take_turn(vec![call], Some(command), tools)?.pop().ok_or(RuntimeError::Broken)
    }

    /// Each call is a tool, its arguments, and the host's evidence about it.
    pub(in crate::runtime) fn take_turn(
        &mut self,
        calls: Vec<(&str, Json, Json)>,
        command: Option<&Command>,
        tools: &mut dyn Tools,
    ) -> Result<Vec<(Answer, Option<Output>)>> {
        let may_change_files = |(tool, ..): &(&str, Json, Json)| {
            self.policy.tool(tool).is_some_and(|tool| {
                tool.is_sandboxed()
                    || matches!(tool.capability, Capability::FileWrite | Capability::FileDelete)
            })
        };
        let may_take_back = (self.refuses_calls || self.repairer.is_some())
            && self.doomed.is_none()
            && (command.is_some() || calls.iter().any(may_change_files));
        let checkpoint =
            may_take_back.then(|| self.shadow.checkpoint()).transpose().map_err(RuntimeError::workspace)?;
        let (mut steps, is_alone) = (Vec::new(), calls.len() == 1);
        let server = command.and_then(|command| Some((command, command.dialogue.as_ref()?)));
        for (tool, arguments, evidence) in calls {
            let evidence = self.influences(evidence)?;
            let is_own =
                command.is_some() && server.is_none() || [built_in::READ, built_in::RESOURCE].contains(&tool);
            let mut step = self.plan(tool, arguments, is_own, &steps, |task, step, normal, as_given| {
                if let Some(server) = server {
                    return task.plan_on_server(step, normal, as_given, server);
                }
                match &normal.tool {
                    Some(tool) if tool.is_sandboxed() => task.plan_command(step, tool, command, is_alone),
                    Some(tool) if tool.capability.is_file() && !normal.is_effect && !is_own => {
                        task.plan_file(step, tool, as_given)
                    }
                    _ if normal.is_effect || normal.is_mutation => {
                        Ok(task.plan_effect(step, normal, &steps)?.map(Plan::Effect))
                    }
                    _ => Ok(task.check_query(step).map(|()| Plan::Read)),
                }
            })?;
            if matches!(step.plan, Plan::Ran(_)) {
                loss::inspect_staged(&self.policy, &self.shadow, &mut step.call);
            }
            steps.push(Step { evidence, ..step });
        }
        let first = self.gate.facts.len();
        let (mut steps, is_taken_back) = self.propose(steps)?;
        if let Some(checkpoint) = checkpoint.filter(|_| is_taken_back) {
            self.shadow.roll_back(checkpoint).map_err(RuntimeError::workspace)?;
        }
        self.write_turn(first)?;
        self.refuse_conflicting(&mut steps)?;
        steps.into_iter().map(|(event, step)| self.carry_out(event, step, tools)).collect()
    }

    fn carry_out(
        &mut self,
        event: EventId,
        step: Step,
        tools: &mut dyn Tools,
    ) -> Result<(Answer, Option<Output>)> {
        if let Some(verdict) = &self.doomed {
            return Ok((Answer::Stopped(verdict.clone()), None));
        }
        if let Some(approval) = step.approval.filter(|_| !matches!(step.plan, Plan::Refuse(_))) {
            self.spend(approval)?;
        }
        let mut said = match step.plan {
            Plan::Refuse(reason) => return Ok((Answer::Refused(reason), None)),
            Plan::Effect(draft) if draft.phase != Phase::Early => {
                return Ok((self.hold(event, draft)?, None));
            }
            Plan::Effect(draft) => self.release_early(event, draft, tools)?,
            Plan::Cross(draft, job) => self.cross(event, draft, &job)?,
            Plan::Ran(said) => said,
            Plan::Read => {
                let request = Request::new(
                    &step.call.tool,
                    step.call.arguments.into_inner().unwrap_or_default().into(),
                );
                self.with_resource_labels(event, tools.run(&request).into())?
            }
        };
        if let Some(verdict) = &self.doomed {
            return Ok((Answer::Stopped(verdict.clone()), None));
        }
        let (output, failed) = (said.output.take(), said.failed);
        let shown = self.answer(event, said)?;
        Ok((if failed { Answer::Failed(shown) } else { Answer::Done(shown) }, output))
    }
}

impl<S: Site> Task<S> {
    /// `None` for a served task, whose files are on another machine.
    pub(super) fn folders(&self) -> Option<Arc<Folders>> {
        let workspace = &self.entry.workspace;
        workspace.is_absolute().then(|| Folders::new(workspace, std::env::home_dir().as_deref()))
    }

    /// `choose` says how a sound call is carried out, from its normal form and its arguments as they were given.
    pub(super) fn plan(
        &mut self,
        name: &str,
        arguments: Json,
        is_own: bool,
        earlier: &[Step],
        choose: impl FnOnce(&mut Self, &mut Step, &NormalCall, Arguments<'_>) -> Result<Result<Plan, String>>,
    ) -> Result<Step> {
        // The journal has to read back whatever it is given, one level further down.
        let is_readable = crate::input::json::parse(&format!("[{arguments}]")).is_ok();
        let arguments = arguments.as_object().filter(|_| is_readable).cloned();
        let folders =
            self.policy.tool(name).filter(|tool| tool.could_name_files()).and_then(|_| self.folders());
        let call = Call { tool: name.to_owned(), arguments: arguments.into(), folders, ..Call::default() };
        let mut step =
            Step { call, from: Vec::new(), evidence: ThinVec::new(), approval: None, plan: Plan::Read };
        let (tool, as_given) = (self.policy.tool(name).cloned(), step.call.arguments.clone());
        let plan = if self.doomed.is_some() {
            Err(String::new())
        } else if step.call.arguments.is_none() {
            Err("its arguments must be a JSON object, nested at most 126 deep".to_owned())
        } else if built_in::find(name).is_some() && !is_own {
            Err("that name is the runtime's own".to_owned())
        } else if let Err(reason) = self.fill_in(&mut step) {
            Err(reason)
        } else {
            let normal = self.policy.normalise(&step.call);
            choose(self, &mut step, &normal, as_given.as_ref())?
        };
        step.plan = plan.and_then(|plan| Self::check_receipts(&step.call, plan)).unwrap_or_else(Plan::Refuse);
        if step.plan.is_urgent(tool.map(|tool| tool.capability)) {
            step.approval = self.approval_for(&step, earlier)?;
        }
        Ok(step)
    }

    /// Puts the turn in the trace and judges it. Also says whether the whole of it was refused.
    pub(super) fn propose(&mut self, steps: Vec<Step>) -> Result<(Vec<(EventId, Step)>, bool)> {
        let first = self.gate.facts.len();
        for (index, step) in steps.iter().enumerate() {
            let status = match &step.plan {
                Plan::Refuse(_) => Status::Refused,
                Plan::Effect(_) if !step.plan.is_early() => Status::Held,
                _ => Status::Made,
            };
            let call = Call { joins_turn: index > 0, status, ..step.call.clone() };
            let approved = step.approval.iter().flat_map(|approval| approval.invariants.clone()).collect();
            let (from, evidence) = (step.from[..].into(), step.evidence.clone());
            self.push(Event { from, evidence, approved, ..Body::Call(call).into() });
        }
        let mut steps: Vec<(EventId, Step)> = (first..).map(EventId).zip(steps).collect();
        let is_taken_back = self.doomed.is_none() && self.judge(&mut steps)?;
        Ok((steps, is_taken_back))
    }

    /// Writes the events from `first` on, with the refusals among them.
    pub(super) fn write_turn(&mut self, first: usize) -> Result<()> {
        let refusals = std::mem::take(&mut self.refusals);
        self.journal.atomically(|| {
            for (verdict, asked) in &refusals {
                self.journal.note(Some(&self.entry.id), "refused", &json!(verdict))?;
                asked.iter().try_for_each(|asked| self.journal.put_approval(asked, None))?;
            }
            (first..self.gate.facts.len()).try_for_each(|event| self.write(EventId(event)))
        })
    }

    /// The labels stored on the memory entries that a call reads. A key that is not known could be any entry's.
    pub(super) fn labels_recalled(&self, event: EventId) -> Result<Vec<String>> {
        match self.gate.facts.call(event) {
            Some((_, call))
                if call.tool.as_ref().is_some_and(|tool| tool.capability == Capability::MemoryRead) =>
            {
                let keys = call.target.items.iter().filter(|_| call.target.gap.is_none());
                self.journal.labels_of_memory(&Vec::from_iter(keys.map(|key| key.as_str())))
            }
            _ => Ok(Vec::new()),
        }
    }
}
