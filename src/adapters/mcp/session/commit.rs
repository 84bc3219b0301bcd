//! `tidegate_commit`: commits the session's task, and tells the model what became of it and of earlier connections' tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::{LEFT, Phase, Reply, Session, SessionState};
use crate::adapters::mcp::content::{COMMIT, failure, success};
use crate::adapters::mcp::forward::Forwarder;
use crate::adapters::mcp::{locked, log};
use crate::runtime::{Answer, Commit, RuntimeError, Settled, State, TransactionId, Uncommitted};

impl Session {
    pub(in crate::adapters::mcp) fn commit(&self) -> Reply {
        let mut state = locked(&self.state);
        if !self.proxy.observes() {
            return state.commit();
        }
        // This ends a turn, and records what it has left undone.
        if let Phase::Open(task) = std::mem::replace(&mut state.phase, Phase::Idle(None)) {
            task.commit().err().inspect(|error| log(&error.to_string()));
        }
        success("Committed. Each call took effect when it was made.").into()
    }
}

impl SessionState {
    /// For a client whose first call is a commit, and whose model therefore remembers an earlier connection. Goes on
    /// with the last task if that waits to commit, and otherwise has the commit say what became of it.
    fn take_up_inherited(&mut self) {
        let Some(last) = self.inherited.first().filter(|_| matches!(self.phase, Phase::Idle(None))) else {
            return;
        };
        let Ok(now) = self.store().summary(&last.id) else { return };
        // In a shared conversation, a task that was left may be half of another chat's.
        let is_left =
            now.state == State::Held && self.membership.is_some() && now.remark.as_deref() == Some(LEFT);
        self.phase = if is_left || matches!(now.state, State::Open | State::Aborted) {
            let result = failure(format!("Nothing was committed. {}", not_committed(last, now.state)));
            let outcome = if now.state == State::Aborted { "aborted" } else { "held" };
            Phase::Idle(Some(Reply::from(result).with_outcome(&last.id, outcome).result))
        } else {
            Phase::Waiting(now.id)
        };
    }

    /// For a commit's result, what earlier connections left that this one's task does not include.
    fn left_behind(&mut self, committed: &TransactionId) -> String {
        let earlier = std::mem::take(&mut self.inherited).into_iter().filter(|task| task.id != *committed);
        let told =
            earlier.filter(|task| task.was_interrupted || task.state == State::Held).filter_map(|task| {
                let state = self.store().summary(&task.id).ok()?.state;
                (state != State::Committed).then(|| format!("\n\n{}", not_committed(&task, state)))
            });
        told.collect()
    }

    fn commit(&mut self) -> Reply {
        self.take_up_inherited();
        if let Err(reason) = self.check_definitions() {
            return failure(format!("Nothing was committed, and the task is still open: {reason}")).into();
        }
        let (id, settled) = match std::mem::replace(&mut self.phase, Phase::Idle(None)) {
            Phase::Open(task) => (task.id().clone(), task.commit()),
            Phase::Waiting(id) => (id.clone(), self.store().commit(&id, Forwarder::new(&self.proxy))),
            Phase::Idle(last) => {
                self.phase = Phase::Idle(last.clone());
                return last.unwrap_or_else(|| success("There is nothing to commit.")).into();
            }
        };
        let (reply, outcome): (Reply, _) = match settled {
            Ok(Settled::Committed(commit)) => {
                (success(committed(&commit, &self.calls) + &self.left_behind(&id)).into(), "committed")
            }
            Ok(Settled::Stopped(verdict)) => {
                log(&format!("a task was stopped; `tidegate txn show {id:.8}` says why"));
                (failure(Answer::Stopped(verdict).text() + &self.hint(None)).into(), "aborted")
            }
            Ok(Settled::Held(verdict)) => {
                let text = "The task needs a person, and nothing of it is real yet. ".to_owned();
                (self.awaiting(&id, text + &verdict.for_agent(), None), "held")
            }
            Err(error @ RuntimeError::Postponed { .. }) => {
                let next = format!(
                    "Nothing of it is real yet. Tell the user; once that is put right, call {COMMIT} again"
                );
                (failure(format!("The {error}\n{next}.")).into(), "held")
            }
            Err(error @ (RuntimeError::Unfinished { .. } | RuntimeError::InUse(_))) => {
                let next =
                    format!("Do not repeat its calls. Tell the user to see `tidegate txn show {id:.8}`");
                (failure(format!("The {error}. {next}; {COMMIT} then goes on with it.")).into(), "unfinished")
            }
            Err(error) => (failure(format!("The task did not commit: {error}")).into(), "aborted"),
        };
        let reply = reply.with_outcome(&id, outcome);
        self.phase = match outcome {
            "held" | "unfinished" => Phase::Waiting(id),
            _ => Phase::Idle(Some(reply.result.clone())),
        };
        reply
    }

    /// Fails if a tool that the task called has changed since, as its effects were judged for the tool as it was.
    fn check_definitions(&self) -> Result<(), String> {
        if matches!(self.phase, Phase::Idle(_)) {
            return Ok(());
        }
        self.proxy.reactor.block_on(self.proxy.catalogue.refresh()).map_err(|error| error.to_string())?;
        let mut tools = self.calls.values().filter_map(|name| self.proxy.catalogue.tool(name));
        let changed = tools.find(|tool| tool.has_changed && matches!(self.phase, Phase::Open(_)));
        changed.map_or(Ok(()), |tool| Err(tool.change_notice()))
    }
}

/// What to tell the model of a task that another connection did not commit.
fn not_committed(task: &Uncommitted, state: State) -> String {
    let id = format!("{:.8}", task.id);
    let next = match state {
        State::Aborted => "If they were yours and are still wanted, make them again".to_owned(),
        State::Open => "That connection is still open. If they were yours, make them again".to_owned(),
        _ => format!(
            "If they were yours, tell the user to see `tidegate txn show {id}`; `tidegate mcp --commit {id}` commits them"
        ),
    };
    let tools = BTreeSet::from_iter(task.calls.iter().map(|call| call.tool.as_str()));
    format!(
        "Calls of {} that another connection made, in task {id}, have not taken effect. {next}.",
        Vec::from_iter(tools).join(", ")
    )
}

/// What to tell the model of a commit. It names no path, since a command may have spelt a secret in one.
fn committed(commit: &Commit, calls: &BTreeMap<usize, String>) -> String {
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let (changed, sent) = (count(commit.changed.len(), "path"), count(commit.released.len(), "effect"));
    let mut text = format!("Committed: {changed} changed, {sent} sent.");
    for effect in &commit.released {
        _ = write!(text, "\n\n{} {}:\n{}", effect.tool, effect.receipt, effect.result);
    }
    for crate::Unsent { event, tool, rejection } in &commit.unsent {
        _ = write!(text, "\n\nNot carried out: call #{event}, of {tool}. Tell the user.");
        rejection.iter().for_each(|said| _ = write!(text, " It was rejected:\n{said}"));
    }
    for call in &commit.dropped {
        let tool = calls.get(call).map_or("a tool", String::as_str);
        _ = write!(
            text,
            "\n\nDropped to meet the policy, and not carried out: call #{call}, of {tool}. Tell the user."
        );
    }
    for warning in commit.verdict.violations() {
        _ = write!(text, "\n\nWarning from {}.", warning.invariant());
    }
    text
}
