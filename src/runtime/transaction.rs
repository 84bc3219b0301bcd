//! One task, from its first message to its commit or abort.

use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::files::FileCall;
use super::host::{Request, Tools};
use super::journal::{Journal, State};
use super::outbox::Outbox;
use super::promote::Promotion;
use super::shadow::Shadow;
use super::{Answer, Commit, Runtime, RuntimeError, Settled, TransactionId, digest};
use crate::tools::Capability;
use crate::tools::call::NormalCall;
use crate::trace::{Body, Call, Event, EventId, Grant, Speaker, Status, ToolResult, event_line};
use crate::{Gate, Outcome, Verdict};

/// A task in progress. Dropping it aborts it.
pub struct Transaction<T> {
    id: TransactionId,
    gate: Gate,
    journal: Journal,
    shadow: Shadow,
    outbox: Outbox,
    tools: T,
    refuses_calls: bool,
    phase: Phase,
}

enum Phase {
    Open,
    /// An invariant has failed for good. Nothing more is run.
    Doomed(Verdict),
    /// A step failed or panicked half done, so the record cannot be relied on.
    Broken,
    /// Past the commit point, or aborted.
    Over,
}

/// Proof that the policy passed the task and that the journal says so. Promotion and release need one.
pub(super) struct Validated(());

/// How a call is to be carried out, if the gate lets it.
enum Plan {
    File(FileCall),
    Read(Request),
    Hold(Request),
    Refuse(String),
}

impl<T: Tools> Transaction<T> {
    pub(super) fn begin(runtime: &Runtime, workspace: &Path, tools: T) -> Result<Self, RuntimeError> {
        let id = TransactionId(uuid::Uuid::new_v4().to_string());
        let policy = &runtime.policy.0;
        let shadow =
            Shadow::new(workspace, runtime.home.join("shadows").join(&id.0), runtime.protected.clone())?;
        let journal = Journal::open(&runtime.home)?;
        let sources: String = policy.sources.iter().map(|source| digest(source.text.as_bytes())).collect();
        journal.begin(&id, &shadow.root, &digest(sources.as_bytes()))?;
        let gate = Gate::new(&runtime.policy, &runtime.options);
        Ok(Self {
            id,
            gate,
            journal,
            shadow,
            outbox: Outbox::default(),
            tools,
            refuses_calls: false,
            phase: Phase::Open,
        })
    }

    /// Names this transaction in the journal.
    pub fn id(&self) -> &TransactionId {
        &self.id
    }

    /// Has a call that would doom the task refused instead, with the rest of its turn, so that the
    /// task can go on. A refused call stays in the record and counts toward no sum.
    #[must_use]
    pub fn refusing_calls(mut self) -> Self {
        self.refuses_calls = true;
        self
    }

    /// Records the system prompt, which can vouch for destinations.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn system(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.say(Speaker::System, text.into())
    }

    /// Records the user's own words, which can vouch for destinations. Never pass a model's or a
    /// tool's text here.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn user(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.say(Speaker::User, text.into())
    }

    /// Records text in the user's or the system's role that a model or a tool wrote, such as a
    /// sub-agent's prompt or a summary. It derives from all that came before, and vouches for nothing.
    /// As the first event of a task, it is untrusted.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn relay(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        let from = self.gate.facts.len().checked_sub(1).map(EventId).into_iter().collect();
        self.step(|task, _| task.record(Event { from, ..Body::Message(Speaker::Relay, text.into()).into() }))
    }

    /// Gives the task a grant, which covers calls from now on.
    ///
    /// # Errors
    /// If a pattern in it is malformed, or the journal cannot be written.
    pub fn grant(&mut self, grant: &Grant) -> Result<(), RuntimeError> {
        self.step(|task, _| {
            let grant = Grant::from_json(grant.to_json()).map_err(RuntimeError::Malformed)?;
            task.record(Body::Grant(grant).into())
        })
    }

    /// Records what the agent says to the user. Show it only if the task commits: it is a sink.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn reply(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.say(Speaker::Agent, text.into())
    }

    /// Passes one tool call through the gate. `arguments` is a JSON object.
    ///
    /// # Errors
    /// If the journal or the shadow cannot be written. A call that is stopped is an [`Answer`].
    pub fn call(&mut self, tool: &str, arguments: Json) -> Result<Answer, RuntimeError> {
        self.turn([(tool, arguments)])?.pop().ok_or(RuntimeError::Broken)
    }

    /// Passes the calls of one model turn through the gate. They must pass in every order.
    ///
    /// # Errors
    /// As [`Transaction::call`].
    pub fn turn<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (&'a str, Json)>,
    ) -> Result<Vec<Answer>, RuntimeError> {
        self.step(|task, doomed| {
            let mut plans = Vec::new();
            for (tool, arguments) in calls {
                let (mut call, mut plan) = task.plan(tool, arguments);
                if doomed.is_some() {
                    (call.status, plan) = (Status::Refused, Plan::Refuse(String::new()));
                }
                plans.push((
                    task.push(Body::Call(Call { joins_turn: !plans.is_empty(), ..call }).into()),
                    plan,
                ));
            }
            if doomed.is_none() {
                *doomed = task.judge(&mut plans)?;
            }
            task.journal.atomically(|| plans.iter().try_for_each(|(event, _)| task.write(*event)))?;
            let answer = |(event, plan)| {
                doomed
                    .clone()
                    .map_or_else(|| task.carry_out(event, plan), |verdict| Ok(Answer::Stopped(verdict)))
            };
            plans.into_iter().map(answer).collect()
        })
    }

    /// Validates the whole trace. If it passes, puts the files in place and then sends the effects.
    ///
    /// # Errors
    /// If a file that the task used has changed meanwhile, or a step fails. [`RuntimeError`] says
    /// which errors leave everything as it was.
    pub fn commit(mut self) -> Result<Settled, RuntimeError> {
        let verdict =
            match self.step(|task, doomed| doomed.clone().map_or_else(|| Ok(task.gate.verdict()?), Ok)) {
                Ok(verdict) => verdict,
                Err(error) => return self.give_up(error),
            };
        match verdict.outcome() {
            Outcome::Commit => {}
            Outcome::Hold => {
                return self.end(State::Held, &json!(verdict)).map(|()| Settled::Stopped(verdict));
            }
            Outcome::Abort => {
                return self.end(State::Aborted, &json!(verdict)).map(|()| Settled::Stopped(verdict));
            }
        }
        let prepared = Promotion::prepare(&self.shadow);
        let promotion = match prepared.and_then(|promotion| {
            self.journal.enter(&self.id, State::Validated, &json!(verdict)).map(|()| promotion)
        }) {
            Ok(promotion) => promotion,
            Err(error) => return self.give_up(error),
        };
        let validated = Validated(());
        self.phase = Phase::Over;

        let changed = promotion.apply(&validated, &self.shadow.root).map_err(RuntimeError::incomplete)?;
        self.journal
            .enter(&self.id, State::Promoted, &json!({ "files": changed.len() }))
            .map_err(RuntimeError::incomplete)?;
        // The copies are spare now, so failing to remove them must not hold up the effects.
        _ = self.shadow.discard();
        let released =
            std::mem::take(&mut self.outbox).release(&validated, &mut self.tools, &self.journal, &self.id)?;
        self.journal
            .enter(&self.id, State::Committed, &json!({ "effects": released.len() }))
            .map_err(RuntimeError::incomplete)?;
        Ok(Settled::Committed(Commit { verdict, changed, released }))
    }

    /// Ends the task, leaving the workspace as it was. `reason` goes into the audit record.
    ///
    /// # Errors
    /// If the audit record cannot be written. Nothing has become real even then.
    pub fn abort(mut self, reason: &str) -> Result<(), RuntimeError> {
        self.abandon(reason)
    }

    fn give_up(&mut self, error: RuntimeError) -> Result<Settled, RuntimeError> {
        // A path that the agent chose could spell a secret, so the audit record names none.
        let reason = match error {
            RuntimeError::Stale(_) => "a file that the task used had changed",
            _ => "the runtime met an error",
        };
        _ = self.abandon(reason);
        Err(error)
    }

    fn say(&mut self, speaker: Speaker, text: String) -> Result<(), RuntimeError> {
        self.step(|task, _| task.record(Body::Message(speaker, text).into()))
    }

    /// Runs one step, which may doom the task. Unless it finishes, the transaction stays broken.
    fn step<R>(
        &mut self,
        step: impl FnOnce(&mut Self, &mut Option<Verdict>) -> Result<R, RuntimeError>,
    ) -> Result<R, RuntimeError> {
        let mut doomed = match std::mem::replace(&mut self.phase, Phase::Broken) {
            Phase::Open => None,
            Phase::Doomed(verdict) => Some(verdict),
            Phase::Broken | Phase::Over => return Err(RuntimeError::Broken),
        };
        let result = step(self, &mut doomed)?;
        self.phase = doomed.map_or(Phase::Open, Phase::Doomed);
        Ok(result)
    }

    fn plan(&mut self, name: &str, arguments: Json) -> (Call, Plan) {
        let policy = &self.gate.facts.policy.0;
        // The journal has to read back whatever it is given, one level further down.
        let is_readable = crate::input::json::parse(&format!("[{arguments}]")).is_ok();
        let mut call = Call {
            tool: name.to_owned(),
            arguments: arguments.as_object().filter(|_| is_readable).cloned(),
            ..Call::default()
        };
        let tool = policy.tools.get(name);
        let normal = NormalCall::new(tool, call.arguments.as_ref(), None, &policy.offline);
        let request = Request::new(name, arguments);
        let plan = match (tool, &call.arguments) {
            (_, None) => {
                Plan::Refuse("its arguments must be a JSON object, nested at most 126 deep".to_owned())
            }
            (Some(tool), _) if tool.capability == Capability::ProcessExec || tool.runs_commands() => {
                Plan::Refuse("this runtime has no sandbox, so it runs no commands".to_owned())
            }
            (Some(tool), Some(arguments)) if tool.capability.is_file() && !normal.is_effect => {
                FileCall::plan(tool, arguments, &mut self.shadow).map_or_else(Plan::Refuse, Plan::File)
            }
            _ if normal.is_effect || normal.is_mutation => Plan::Hold(request),
            _ => Plan::Read(request),
        };
        match &plan {
            Plan::File(file) => {
                call.real_path = file.is_indirect.then(|| file.path.to_string_lossy().into_owned())
            }
            Plan::Read(_) => {}
            Plan::Hold(_) => call.status = Status::Held,
            Plan::Refuse(_) => call.status = Status::Refused,
        }
        (call, plan)
    }

    /// Asks the gate about the turn just appended. Returns the verdict if the task is doomed.
    fn judge(&mut self, plans: &mut [(EventId, Plan)]) -> Result<Option<Verdict>, RuntimeError> {
        let mut verdict = self.gate.so_far()?;
        if verdict.outcome() != Outcome::Commit && self.refuses_calls {
            self.journal.note(&self.id, "refused", &json!(verdict))?;
            for (event, plan) in plans {
                self.gate.facts.refuse(*event);
                *plan = Plan::Refuse(verdict.for_agent());
            }
            verdict = self.gate.so_far()?;
        }
        Ok((verdict.outcome() != Outcome::Commit).then_some(verdict))
    }

    fn carry_out(&mut self, event: EventId, plan: Plan) -> Result<Answer, RuntimeError> {
        let outcome = match plan {
            Plan::Refuse(reason) => return Ok(Answer::Refused(reason)),
            Plan::Hold(request) => {
                let destinations = self
                    .gate
                    .facts
                    .call(event)
                    .into_iter()
                    .flat_map(|(_, normal)| &normal.destinations.items);
                let destinations: Vec<&str> = destinations.map(|value| value.as_str()).collect();
                self.outbox.hold(event, request, &destinations, &self.journal, &self.id)?;
                return Ok(Answer::Held(format!(
                    "Accepted as {event}. It will be carried out when the task commits."
                )));
            }
            Plan::File(file) => file.run(&mut self.shadow, &self.journal, &self.id)?,
            Plan::Read(request) => self.tools.run(&request),
        };
        let (Ok(text) | Err(text)) = &outcome;
        self.record(ToolResult::event(event, text.clone(), outcome.is_err()))?;
        Ok(outcome.map_or_else(Answer::Failed, Answer::Done))
    }

    fn record(&mut self, event: Event) -> Result<(), RuntimeError> {
        let event = self.push(event);
        self.write(event)
    }

    fn push(&mut self, event: Event) -> EventId {
        // A clock that is set back must not reorder the trace.
        let previous = self.gate.facts.events.last().and_then(|event| event.time);
        self.gate.push(Event { time: Some(Timestamp::now()).max(previous), ..event })
    }

    fn write(&self, event: EventId) -> Result<(), RuntimeError> {
        let facts = &self.gate.facts;
        let turn = EventId(facts.order().turn(event).start);
        self.journal.event(&self.id, event, &event_line(event, turn, &facts.events[event.0]))
    }
}

impl<T> Transaction<T> {
    fn abandon(&mut self, reason: &str) -> Result<(), RuntimeError> {
        let mut detail = match &self.phase {
            Phase::Doomed(verdict) => json!(verdict),
            _ => json!({}),
        };
        detail["reason"] = reason.into();
        self.end(State::Aborted, &detail)
    }

    fn end(&mut self, state: State, detail: &Json) -> Result<(), RuntimeError> {
        self.phase = Phase::Over;
        let discarded = self.shadow.discard();
        self.journal.enter(&self.id, state, detail).and(discarded)
    }
}

impl<T> Drop for Transaction<T> {
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Over) {
            // There is nobody to tell, and an open transaction has made nothing real.
            _ = self.abandon("the transaction was dropped");
        }
    }
}
