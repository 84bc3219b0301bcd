//! The library's interface to a task, from its first message to its commit or abort.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value as Json;

use super::command::Dialogue;
use super::error::Result;
use super::task::Task;
use super::{
    Answer, Attempt, Command, Commit, Mode, OnViolation, Output, Pending, Proposed, Request, RequestError,
    Runtime, RuntimeError, Settled, State, ToolCall, Tools, TransactionId,
};
use crate::Outcome;
use crate::tools::{Role, built_in};
use crate::trace::{EventId, Grant, Speaker};

impl Runtime {
    /// Begins a transaction on the folder `workspace`, for a model that has seen nothing yet.
    ///
    /// The runtime serves file tools and commands itself. `tools` runs the others: a read at once, and an
    /// effect only after it has passed.
    ///
    /// # Errors
    /// If the workspace is not a folder, or the journal cannot be written.
    pub fn begin<T: Tools>(
        &self,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Ok(self.transaction(Task::begin(self, None, false, workspace.as_ref())?, tools))
    }

    /// Begins the next transaction of a conversation, which starts when its name is first used. What the
    /// model has seen and spent carries over until [`Store::end_conversation`](crate::Store::end_conversation).
    /// An earlier one may still be held or unfinished. Whichever commits later must pass together with the other.
    ///
    /// # Errors
    /// As [`Runtime::begin`], or if the conversation's last transaction is still open.
    pub fn begin_in<T: Tools>(
        &self,
        conversation: &str,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Ok(self.transaction(Task::begin(self, Some(conversation), false, workspace.as_ref())?, tools))
    }

    /// As [`Runtime::begin_in`], for a conversation that several clients share, so its other transactions may be
    /// open. This one starts from all that they have seen so far. Nothing of it leaves unless it also passes together
    /// with what they have sent by then: an early effect is refused, and a commit is aborted.
    ///
    /// # Errors
    /// As [`Runtime::begin`].
    pub fn begin_shared<T: Tools>(
        &self,
        conversation: &str,
        workspace: impl AsRef<Path>,
        tools: T,
    ) -> Result<Transaction<T>, RuntimeError> {
        Ok(self.transaction(Task::begin(self, Some(conversation), true, workspace.as_ref())?, tools))
    }

    /// Takes up an open transaction that was begun as [resumable](Mode::is_resumable), as after a restart. It keeps the
    /// policy and the mode that it began with. A call that was in flight has failed, and may have happened.
    ///
    /// # Errors
    /// If it is not open or not resumable, has expired, or is in use by a running process.
    pub fn resume<T: Tools>(&self, id: &TransactionId, tools: T) -> Result<Transaction<T>, RuntimeError> {
        let journal = self.store.journal()?;
        if journal.entry(id)?.is_clients() {
            return Err(RequestError::NotResumable(id.clone()).into());
        }
        journal.require_here(id)?;
        Ok(self.transaction(Task::resume(&self.store, &journal, id, || None)?.0, tools))
    }

    fn transaction<T: Tools>(&self, task: Task, tools: T) -> Transaction<T> {
        Transaction { runtime: self.clone(), task, tools, phase: Phase::Open }
    }
}

/// A task in progress. Dropping it aborts it.
pub struct Transaction<T: Tools> {
    runtime: Runtime,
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
    /// Names this transaction in the journal.
    pub fn id(&self) -> &TransactionId {
        &self.task.entry().id
    }

    /// The real path of its workspace, and a private folder that lasts no longer than it does.
    #[cfg(feature = "cli")]
    pub(crate) fn folders(&self) -> (&Path, std::path::PathBuf) {
        (self.task.workspace(), self.task.own_folder())
    }

    /// Has a call that would stop the task refused instead, with the rest of its turn, so that the
    /// task can go on. A refused call stays in the record and counts toward no sum.
    #[must_use]
    pub fn refusing_calls(self) -> Self {
        self.with_mode(|mode| mode.on_violation = OnViolation::Refuse)
    }

    /// Lets a task go on staging after a call that would stop it, and has `commit` drop the fewest actions after
    /// which the rest passes, or waits only for approvals. Look at [`Commit::dropped`](crate::Commit::dropped)
    /// and [`Commit::withheld`](crate::Commit::withheld). A read, a command or an early effect that would stop the task
    /// is refused.
    #[must_use]
    pub fn repairing(self) -> Self {
        self.with_mode(|mode| mode.on_violation = OnViolation::Repair)
    }

    /// As [`Transaction::repairing`], but `commit` drops nothing. A task that could be repaired is held, until a
    /// person [repairs](crate::Store::repair) or aborts it.
    #[must_use]
    pub fn holding_for_repair(self) -> Self {
        self.with_mode(|mode| mode.on_violation = OnViolation::HoldForRepair)
    }

    /// Gives the model secret values as they are, not as handles, unless the policy says `hide secret`.
    /// All that it sends afterwards then counts as secret.
    #[must_use]
    pub fn showing_secrets(self) -> Self {
        self.with_mode(|mode| mode.shows_secrets = true)
    }

    /// A task that observes, or commits each call, keeps the mode that it began with.
    fn with_mode(mut self, change: impl FnOnce(&mut Mode)) -> Self {
        let mut mode = self.task.mode();
        if !mode.judges_turns_apart() {
            change(&mut mode);
            self.task.set_mode(mode);
        }
        self
    }

    /// Records the system prompt, which can vouch for destinations.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn system(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.step(|task| task.message(Speaker::System, text.into()))
    }

    /// Records the user's own words, which can vouch for destinations. Never pass a model's or a
    /// tool's text here.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn user(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.step(|task| task.message(Speaker::User, text.into()))
    }

    /// Records text in the user's or the system's role that a model or a tool wrote, such as a
    /// sub-agent's prompt or a summary. It derives from all that came before, and vouches for nothing.
    /// Before this task's first call or reply, it is untrusted.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn relay(&mut self, text: impl Into<String>) -> Result<(), RuntimeError> {
        self.relay_with_evidence(text, Json::Null)
    }

    /// As [`Transaction::relay`], with evidence as in [`ToolCall::with_evidence`].
    ///
    /// # Errors
    /// If the evidence is malformed, or the journal cannot be written.
    pub fn relay_with_evidence(
        &mut self,
        text: impl Into<String>,
        evidence: Json,
    ) -> Result<(), RuntimeError> {
        self.step(|task| task.relay(text.into(), evidence))
    }

    /// Gives the task a grant, which covers calls from now on.
    ///
    /// # Errors
    /// If a pattern in it is malformed, or the journal cannot be written.
    pub fn grant(&mut self, grant: &Grant) -> Result<(), RuntimeError> {
        self.step(|task| task.grant(grant.to_json()))
    }

    /// Records what the agent says to the user, and returns it with its handles filled in, apart from
    /// those of secrets. Show that only if the task commits: it is a sink.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn reply(&mut self, text: impl Into<String>) -> Result<String, RuntimeError> {
        self.reply_with_evidence(text, Json::Null)
    }

    /// As [`Transaction::reply`], with evidence as in [`ToolCall::with_evidence`].
    ///
    /// # Errors
    /// If the evidence is malformed, or the journal cannot be written.
    pub fn reply_with_evidence(
        &mut self,
        text: impl Into<String>,
        evidence: Json,
    ) -> Result<String, RuntimeError> {
        self.step(|task| task.reply(text.into(), evidence))
    }

    /// Passes one tool call through the gate, and makes it if it may be made now. `arguments` is a JSON object.
    ///
    /// # Errors
    /// If the journal or the shadow cannot be written, or a command finds no sandbox. A call that is
    /// stopped is an [`Answer`].
    pub fn call(&mut self, tool: &str, arguments: Json) -> Result<Answer, RuntimeError> {
        self.turn([(tool, arguments)])?.pop().ok_or(RuntimeError::Broken)
    }

    /// Passes the calls of one model turn through the gate, and makes them one by one. They must pass in every order.
    ///
    /// # Errors
    /// As [`Transaction::call`].
    pub fn turn<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (&'a str, Json)>,
    ) -> Result<Vec<Answer>, RuntimeError> {
        let proposed =
            self.propose(calls.into_iter().map(|(tool, arguments)| ToolCall::new(tool, arguments)))?;
        proposed.into_iter().map(|proposed| self.complete(proposed)).collect()
    }

    /// Passes the calls of one model turn through the gate, and makes none of those that are the host's to make. Each
    /// of them is then in flight. Either [`complete`](Transaction::complete) it, or [`start`](Transaction::start) it
    /// and give its [`result`](Transaction::result), which lets several be made at once.
    ///
    /// # Errors
    /// As [`Transaction::call`], and if evidence is malformed. While a call that changes something is in flight, the
    /// error is [`InFlight`](RequestError::InFlight), and the same calls can be proposed again after its result.
    pub fn propose(
        &mut self,
        calls: impl IntoIterator<Item = ToolCall>,
    ) -> Result<Vec<Proposed>, RuntimeError> {
        self.task.require_ready()?;
        self.step(|task| task.propose(calls.into_iter().collect()))
    }

    /// Makes a proposed call with the transaction's own tools, unless it has its answer already.
    ///
    /// # Errors
    /// As [`Transaction::start`].
    pub fn complete(&mut self, proposed: Proposed) -> Result<Answer, RuntimeError> {
        let Proposed { call, answer: None, .. } = proposed else {
            return proposed.answer.ok_or(RuntimeError::Broken);
        };
        let pending = self.start(call)?;
        // If the host's tools panic, nobody will give the call its result.
        self.phase = Phase::Broken;
        let attempt = pending.attempt(&mut self.tools);
        self.phase = Phase::Open;
        self.result(call, attempt)
    }

    /// Hands over the call in flight with this number, to be made now. An effect is started only once.
    ///
    /// # Errors
    /// If it is not in flight, or the journal cannot be written.
    pub fn start(&mut self, call: usize) -> Result<Pending, RuntimeError> {
        let call = self.task.awaiting_result(call)?;
        match self.phase == Phase::Open
            && self.task.mode().commits_each_call()
            && !self.task.is_in_outbox(call)
        {
            true => self.task.start(call),
            false => self.step(|task| task.start(call)),
        }
    }

    /// Records what came of the call in flight with this number, and gives what the model may see of it.
    ///
    /// # Errors
    /// If it is not in flight, or the journal cannot be written.
    pub fn result(&mut self, call: usize, attempt: Attempt) -> Result<Answer, RuntimeError> {
        let call = self.task.awaiting_result(call)?;
        // What has happened is recorded even if the task has expired meanwhile.
        self.step_at_any_time(|task| task.result(call, attempt))
    }

    /// The events of its conversation after the first `known`, each as a line of the native trace format.
    /// They hold the values that are hidden from the model.
    pub fn events_after(&self, known: usize) -> Vec<String> {
        (known..self.task.facts().len()).map(|event| self.task.line(EventId(event))).collect()
    }

    /// Its changes to files so far, as [`Store::diff`](crate::Store::diff) gives them.
    ///
    /// # Errors
    /// If its shadow cannot be read.
    pub fn diff(&self) -> Result<String, RuntimeError> {
        self.task.diff()
    }

    /// Whether its conversation has no event yet, as when a person has just ended the one of that name.
    #[cfg(feature = "mcp")]
    pub(crate) fn is_blank(&mut self) -> Result<bool> {
        self.task.lock(&self.runtime).map(|_| self.task.last_event().is_none())
    }

    /// How many of those events belong to earlier transactions.
    pub fn inherited_events(&self) -> usize {
        self.task.first_event().0
    }

    /// Runs a command in the sandbox. There is an [`Output`] unless the
    /// answer is that it was refused or stopped.
    ///
    /// # Errors
    /// As [`Transaction::call`].
    pub fn run(&mut self, command: &Command) -> Result<(Answer, Option<Output>), RuntimeError> {
        let words = Vec::from_iter(command.words.iter().map(|word| word.to_string_lossy()));
        let mut arguments = serde_json::json!({ "command": words });
        let spec = self.task.policy().tool(built_in::RUN).or_else(|| built_in::find(built_in::RUN));
        if let Some(folder) = spec.and_then(|spec| spec.with_role(Role::Folder).next())
            && !command.folder.as_os_str().is_empty()
        {
            arguments[&folder.key] = super::name_of(&command.folder).into();
        }
        let (proposed, output) = self.in_sandbox(ToolCall::new(built_in::RUN, arguments), command)?;
        Ok((self.complete(proposed)?, output))
    }

    /// Has a program of the host's answer a call of a tool that [works on files](crate::Policy::works_on_files).
    /// `server` is started in the sandbox for this one call, which is judged by what it was seen to do.
    ///
    /// `talk` is given the call, and the program's standard input and output. It returns what the tool said or why it
    /// failed, or `None` if no answer came. The program must end when its input does.
    ///
    /// # Errors
    /// As [`Transaction::propose`].
    pub fn propose_by(
        &mut self,
        call: ToolCall,
        server: &Command,
        talk: impl Fn(&Request, UnixStream) -> Option<Result<String, String>> + Send + Sync + 'static,
    ) -> Result<Proposed, RuntimeError> {
        let server = Command { dialogue: Some(Dialogue(Arc::new(talk))), ..server.clone() };
        Ok(self.in_sandbox(call, &server)?.0)
    }

    /// As [`Transaction::propose_by`], for the answer alone.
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
        self.propose_by(ToolCall::new(tool, arguments), server, talk)
            .and_then(|proposed| self.complete(proposed))
    }

    fn in_sandbox(&mut self, call: ToolCall, command: &Command) -> Result<(Proposed, Option<Output>)> {
        if !self.task.mode().has_shadow() {
            return Err(RequestError::UnsupportedMode("only a task with a shadow has a sandbox").into());
        }
        self.task.require_ready()?;
        self.step(|task| task.propose_with(vec![call], Some(command)))?.pop().ok_or(RuntimeError::Broken)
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
        self.step(|task| task.ask(handle, question, choices, judge))
    }

    /// Validates the whole trace. If it passes, puts the files in place and sends the effects.
    ///
    /// # Errors
    /// If a file that the task used has changed meanwhile, or a step fails. Unless the error is
    /// [`Unfinished`](RuntimeError::Unfinished) or [`Postponed`](RuntimeError::Postponed), the transaction is aborted.
    pub fn commit(mut self) -> Result<Settled, RuntimeError> {
        if self.task.mode().commits_each_call() {
            let (verdict, _) = self.step(|task| task.end_turn(String::new(), false))?;
            return Ok(match verdict.outcome() == Outcome::Commit || self.task.mode().observes() {
                true => Settled::Committed(Commit::of(verdict)),
                false => Settled::Stopped(verdict),
            });
        }
        let stopped = self.task.stopped();
        // One that has expired is sealed too, so that its work is kept. Validation then aborts it.
        let sealed = self.step_at_any_time(|task| if stopped.is_some() { Ok(()) } else { task.seal() });
        match (sealed, stopped) {
            (Err(error), _) => self.abandon(error.cause()).and(Err(error)),
            (Ok(()), Some(verdict)) => {
                self.abandon("the policy stopped it").map(|()| Settled::Stopped(verdict))
            }
            (Ok(()), None) => {
                self.phase = Phase::Over;
                self.task.settlement()?.finish(&mut self.tools)
            }
        }
    }

    /// Ends the task, leaving the workspace as it was and undoing the early effects that can be undone.
    /// `reason` goes into the audit record.
    ///
    /// # Errors
    /// If that cannot be recorded or finished. Nothing that was held has become real even then.
    pub fn abort(mut self, reason: &str) -> Result<(), RuntimeError> {
        self.abandon(reason)
    }

    /// Leaves the task to a person, as when its agent has gone: it is held, unjudged, until it is
    /// [committed](crate::Store::commit) or aborted, or expires. Says whether it is. One that is stopped, or has
    /// changed and sent nothing, is aborted instead. `reason` goes into the audit record.
    ///
    /// # Errors
    /// If that cannot be recorded, and it is then aborted.
    pub fn suspend(mut self, reason: &str) -> Result<bool, RuntimeError> {
        if self.task.mode().commits_each_call() || !self.step_at_any_time(|task| task.suspend(reason))? {
            return self.abort(reason).map(|()| false);
        }
        self.phase = Phase::Over;
        Ok(true)
    }

    /// Lets go of a [resumable](Mode::is_resumable) transaction and leaves it open, for [`Runtime::resume`].
    ///
    /// # Errors
    /// If it is not resumable, and it is then aborted.
    pub fn detach(mut self) -> Result<(), RuntimeError> {
        if !self.task.mode().is_resumable {
            return Err(RequestError::NotResumable(self.id().clone()).into());
        }
        self.step_at_any_time(|_| Ok(())).map(|()| self.phase = Phase::Over)
    }

    fn abandon(&mut self, reason: &str) -> Result<()> {
        self.phase = Phase::Over;
        let (entry, stopped) = (self.task.entry().clone(), self.task.stopped());
        if entry.mode.commits_each_call() {
            return Ok(());
        } else if entry.has_expired() && entry.state == State::Open && stopped.is_none() {
            // Nobody chose to give this work up, so it is sealed and kept if it can be.
            _ = self.task.suspend("it expired");
        }
        let aborting = self.task.settlement().and_then(|mut task| task.stop(reason, stopped).map(|()| task));
        let unfinished =
            |error: RuntimeError| RuntimeError::Unfinished { id: entry.id, reason: error.to_string() };
        aborting.map_err(unfinished)?.advance(Some(&mut self.tools))
    }

    /// Runs one step and saves it. Unless that finishes, the transaction stays broken.
    fn step<R>(&mut self, step: impl FnOnce(&mut Task) -> Result<R>) -> Result<R> {
        // For a task that commits each call, that time only says when its conversation may be closed.
        if self.task.entry().has_expired() && !self.task.mode().commits_each_call() {
            return Err(RuntimeError::Expired);
        }
        self.step_at_any_time(step)
    }

    fn step_at_any_time<R>(&mut self, step: impl FnOnce(&mut Task) -> Result<R>) -> Result<R> {
        if std::mem::replace(&mut self.phase, Phase::Broken) != Phase::Open {
            return Err(RuntimeError::Broken);
        }
        let _lock = self.task.lock(&self.runtime)?;
        let result = step(&mut self.task)?;
        self.task.save_until_result()?;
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
