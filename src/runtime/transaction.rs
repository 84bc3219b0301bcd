//! One task, from its first message to its commit or abort.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::command::Dialogue;
use super::error::Result;
use super::journal::repairs::Repairer;
use super::task::Task;
use super::{Answer, Command, Output, Request, RuntimeError, Settled, State, Tools, TransactionId};
use crate::trace::{Body, EventId, Grant, Speaker};

/// A task in progress. Dropping it aborts it.
pub struct Transaction<T: Tools> {
    task: Task,
    tools: T,
    phase: Phase,
}

#[derive(PartialEq)]
enum Phase {
    Open,
    /// A step failed or panicked half done, so the record cannot be relied on.
    Broken,
    /// It has asked to commit or to abort.
    Over,
}

impl<T: Tools> Transaction<T> {
    pub(super) fn new(task: Task, tools: T) -> Self {
        Self { task, tools, phase: Phase::Open }
    }

    /// Names this transaction in the journal.
    pub fn id(&self) -> &TransactionId {
        &self.task.entry.id
    }

    /// Has a call that would doom the task refused instead, with the rest of its turn, so that the
    /// task can go on. A refused call stays in the record and counts toward no sum.
    #[must_use]
    pub fn refusing_calls(mut self) -> Self {
        self.task.refuses_calls = true;
        self
    }

    /// Lets a task go on staging after a call that would doom it, and has `commit` drop the fewest actions after
    /// which the rest passes, or waits only for approvals. Look at [`Commit::dropped`](crate::Commit::dropped)
    /// and [`Commit::withheld`](crate::Commit::withheld). A read, a command or an early effect that would doom the task
    /// is refused.
    #[must_use]
    pub fn repairing(mut self) -> Self {
        self.task.repairer = Some(Repairer::Runtime);
        self
    }

    /// As [`Transaction::repairing`], but `commit` drops nothing. A task that could be repaired is held, until a
    /// person [repairs](crate::Store::repair) or aborts it.
    #[must_use]
    pub fn holding_for_repair(mut self) -> Self {
        self.task.repairer = Some(Repairer::Person);
        self
    }

    /// Gives the model secret values as they are, not as handles, unless the policy says `hide secret`.
    /// All that it sends afterwards then counts as secret.
    #[must_use]
    pub fn showing_secrets(mut self) -> Self {
        self.task.shows_secrets = true;
        self
    }

    /// Records the system prompt, which can vouch for destinations.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn system(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.step(|task, _| task.record(Body::Message(Speaker::System, text.into()).into()).map(drop))
    }

    /// Records the user's own words, which can vouch for destinations. Never pass a model's or a
    /// tool's text here.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn user(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.step(|task, _| task.record(Body::Message(Speaker::User, text.into()).into()).map(drop))
    }

    /// Records text in the user's or the system's role that a model or a tool wrote, such as a
    /// sub-agent's prompt or a summary. It derives from all that came before, and vouches for nothing.
    /// As the first event of a conversation, it is untrusted.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn relay(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.relay_with_evidence(text, Json::Null)
    }

    /// As [`Transaction::relay`], with evidence as in [`Transaction::turn_with_evidence`].
    ///
    /// # Errors
    /// If the evidence is malformed, or the journal cannot be written.
    pub fn relay_with_evidence(
        &mut self,
        text: impl Into<String>,
        evidence: Json,
    ) -> Result<(), RuntimeError> {
        self.step(|task, _| task.relay(text.into(), evidence).map(drop))
    }

    /// Gives the task a grant, which covers calls from now on.
    ///
    /// # Errors
    /// If a pattern in it is malformed, or the journal cannot be written.
    pub fn grant(&mut self, grant: &Grant) -> Result<(), RuntimeError> {
        self.step(|task, _| {
            let grant = Grant::from_json(grant.to_json()).map_err(RuntimeError::Malformed)?;
            task.record(Body::Grant(grant).into()).map(drop)
        })
    }

    /// Records what the agent says to the user, and returns it with its handles filled in, apart from
    /// those of secrets. Show that only if the task commits: it is a sink.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn reply(&mut self, text: impl Into<String>) -> Result<String, RuntimeError> {
        self.reply_with_evidence(text, Json::Null)
    }

    /// As [`Transaction::reply`], with evidence as in [`Transaction::turn_with_evidence`].
    ///
    /// # Errors
    /// If the evidence is malformed, or the journal cannot be written.
    pub fn reply_with_evidence(
        &mut self,
        text: impl Into<String>,
        evidence: Json,
    ) -> Result<String, RuntimeError> {
        self.step(|task, _| task.reply(text.into(), evidence))
    }

    /// Passes one tool call through the gate. `arguments` is a JSON object.
    ///
    /// # Errors
    /// If the journal or the shadow cannot be written, or a command finds no sandbox. A call that is
    /// stopped is an [`Answer`].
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
        self.turn_with_evidence(calls.into_iter().map(|(tool, arguments)| (tool, arguments, Json::Null)))
    }

    /// As [`Transaction::turn`], with what the host found to have influenced each call. That is null, or a list such
    /// as `[{"from": 3, "kind": "semantic", "confidence": 0.8}]`, where `from` is the `id` of one of the
    /// [events](Transaction::events_after) and `kind` is `semantic` or `counterfactual`.
    ///
    /// # Errors
    /// As [`Transaction::call`], and if the evidence is malformed.
    pub fn turn_with_evidence<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (&'a str, Json, Json)>,
    ) -> Result<Vec<Answer>, RuntimeError> {
        self.step(|task, tools| task.turn(calls.into_iter().collect(), tools))
    }

    /// The events of its conversation after the first `known`, each as a line of the native trace format.
    /// They hold the values that are hidden from the model.
    pub fn events_after(&self, known: usize) -> Vec<String> {
        (known..self.task.gate.facts.len()).map(|event| self.task.line(EventId(event))).collect()
    }

    /// Runs a command in the sandbox, from the top of the workspace. There is an [`Output`] unless the
    /// answer is that it was refused or stopped.
    ///
    /// # Errors
    /// As [`Transaction::call`].
    pub fn run(&mut self, command: &Command) -> Result<(Answer, Option<Output>), RuntimeError> {
        self.step(|task, tools| task.run(command, tools))
    }

    /// Has a program of the host's answer a call of a tool that [works on files](crate::Policy::works_on_files).
    /// `server` is started in the sandbox for this one call, which is judged by what it was seen to do.
    ///
    /// `talk` is given the call, and the program's standard input and output. It returns what the tool said or why it
    /// failed, or `None` if no answer came. The program must end when its input does.
    ///
    /// # Errors
    /// As [`Transaction::call`].
    pub fn call_by(
        &mut self,
        tool: &str,
        arguments: Json,
        server: &Command,
        talk: impl Fn(&Request, UnixStream) -> Option<Result<String, String>> + Send + Sync + 'static,
    ) -> Result<Answer, RuntimeError> {
        let server = Command { dialogue: Some(Dialogue(Arc::new(talk))), ..server.clone() };
        let mut answers = self
            .step(|task, tools| task.take_turn(vec![(tool, arguments, Json::Null)], Some(&server), tools))?;
        answers.pop().map(|(answer, _)| answer).ok_or(RuntimeError::Broken)
    }

    /// Answers the agent's question about a hidden value with one of `choices`, such as `yes` and `no`.
    /// `judge` is given the value, and returns the index of its choice. The agent learns nothing else.
    ///
    /// # Errors
    /// If the index is out of range, or the journal cannot be written.
    pub fn ask(
        &mut self,
        handle: &str,
        question: &str,
        choices: &[&str],
        judge: impl FnOnce(&str) -> usize,
    ) -> Result<Answer, RuntimeError> {
        self.step(|task, _| task.ask(handle, question, choices, judge))
    }

    /// Validates the whole trace. If it passes, puts the files in place and sends the effects.
    ///
    /// # Errors
    /// If a file that the task used has changed meanwhile, or a step fails. Unless the error is
    /// [`Unfinished`](RuntimeError::Unfinished) or [`Postponed`](RuntimeError::Postponed), the transaction is aborted.
    pub fn commit(mut self) -> Result<Settled, RuntimeError> {
        self.task.doomed = self.task.stopped();
        let doomed = self.task.doomed.clone();
        // One that has expired is sealed too, so that its work is kept. Validation then aborts it.
        let sealed = self.step_at_any_time(|task, _| if doomed.is_some() { Ok(()) } else { task.seal() });
        self.phase = Phase::Over;
        match (sealed, doomed) {
            (Err(error), _) => self.abandon(error.cause()).and(Err(error)),
            (Ok(()), Some(verdict)) => {
                self.abandon("the policy stopped it").map(|()| Settled::Stopped(verdict))
            }
            (Ok(()), None) => self.task.settling(&mut self.tools)?.finish(),
        }
    }

    /// Ends the task, leaving the workspace as it was and undoing the early effects that can be undone.
    /// `reason` goes into the audit record.
    ///
    /// # Errors
    /// If that cannot be recorded or finished. Nothing that was held has become real even then.
    pub fn abort(mut self, reason: &str) -> Result<(), RuntimeError> {
        self.phase = Phase::Over;
        self.abandon(reason)
    }

    /// Leaves the task to a person, as when its agent has gone: it is held, unjudged, until it is
    /// [committed](crate::Store::commit) or aborted, or expires. Says whether it is. One that is stopped, or has
    /// changed and sent nothing, is aborted instead. `reason` goes into the audit record.
    ///
    /// # Errors
    /// If that cannot be recorded, and it is then aborted.
    pub fn suspend(mut self, reason: &str) -> Result<bool, RuntimeError> {
        if !self.step_at_any_time(|task, _| task.suspend(reason))? {
            return self.abort(reason).map(|()| false);
        }
        self.phase = Phase::Over;
        Ok(true)
    }

    fn abandon(&mut self, reason: &str) -> Result<()> {
        let mut detail = self.task.doomed.as_ref().map_or(json!({}), |verdict| json!(verdict));
        detail["reason"] = reason.into();
        let id = self.id().clone();
        if self.task.entry.has_expired() && self.task.entry.state == State::Open && self.task.doomed.is_none()
        {
            // Nobody chose to give this work up, so it is sealed and kept if it can be.
            _ = self.task.suspend("it expired");
        }
        // A write that reported failure may have gone through, so the journal is asked where things stand.
        let turned = self
            .task
            .reload()
            .and_then(|()| self.task.settling(&mut self.tools))
            .and_then(|mut settling| settling.turn_back(detail, reason).map(|()| settling));
        turned.map_err(|error| RuntimeError::Unfinished { id, reason: error.to_string() })?.advance()
    }

    /// Runs one step. Unless it finishes, the transaction stays broken.
    fn step<R>(&mut self, step: impl FnOnce(&mut Task, &mut dyn Tools) -> Result<R>) -> Result<R> {
        if self.task.entry.has_expired() {
            return Err(RuntimeError::Expired);
        }
        self.step_at_any_time(step)
    }

    fn step_at_any_time<R>(
        &mut self,
        step: impl FnOnce(&mut Task, &mut dyn Tools) -> Result<R>,
    ) -> Result<R> {
        if std::mem::replace(&mut self.phase, Phase::Broken) != Phase::Open {
            return Err(RuntimeError::Broken);
        }
        let result = step(&mut self.task, &mut self.tools)?;
        self.phase = Phase::Open;
        Ok(result)
    }
}

impl<T: Tools> Drop for Transaction<T> {
    fn drop(&mut self) {
        // There is nobody to tell of a failure, and recovery aborts what is left open. That is also the way
        // during a panic, which the host's tools may have caused.
        if self.phase != Phase::Over && !std::thread::panicking() {
            _ = self.abandon("the transaction was dropped");
        }
    }
}
