//! A conversation that is enforced: its calls go into one transaction after another.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tidegate::{
    Answer, Commit, RuntimeError, Settled, State, Store, Transaction, TransactionId, Uncommitted,
};

use super::catalogue::Offer;
use super::config::Address;
use super::content::{self, COMMIT, RESOURCE, failed, is_built_in, said};
use super::conversation::{Backlog, Heard, Keeper, Question, Reply};
use super::sending::Sender;
use super::{Proxy, asking, no_spec, note};
use crate::cli::settling::{count, short};

const LONGEST_PATH: usize = 4_096;
const PROTECTED: &str = "it names a path that is part of Tidegate's policy or state";
/// Why a task is held that never asked to commit.
const LEFT: &str = "its MCP client left without committing";

pub(super) struct Staging {
    proxy: Arc<Proxy>,
    sender: Sender,
    name: String,
    /// Other clients may have tasks open in the same conversation.
    is_shared: bool,
    /// What earlier connections staged and did not commit, until the model has been told.
    inherited: Vec<Uncommitted>,
    backlog: Backlog,
    phase: Phase,
    /// The tools that the open transaction has called.
    called: BTreeSet<String>,
    /// The calls that were refused for want of an approval, by their numbers.
    refused: BTreeSet<usize>,
}

enum Phase {
    /// With what the last commit said.
    Idle(Option<Json>),
    Open(Box<Transaction<Sender>>),
    /// It has asked to commit, and waits for a person or a server.
    Waiting(TransactionId),
}

impl Keeper for Staging {
    fn hear(&mut self, heard: Heard) {
        self.backlog.add(heard);
    }

    fn call(&mut self, tool: &str, arguments: Json) -> Reply {
        if tool == COMMIT {
            return self.commit();
        }
        self.stage(tool, arguments).unwrap_or_else(|error| {
            failed(match error {
                RuntimeError::ConversationBusy { id, state } => {
                    let text = format!(
                        "The last task ({}) is still {state}. Call {COMMIT} to go on with it.",
                        short(&id)
                    );
                    self.phase = Phase::Waiting(id);
                    text
                }
                error => {
                    note(&error.to_string());
                    let text = format!(
                        "The task is aborted, and nothing that it had staged will take effect: {error}"
                    );
                    self.phase = Phase::Idle(Some(failed(&text)));
                    text
                }
            })
            .into()
        })
    }

    fn decide(&mut self, question: &Question, is_approved: bool, person: &str) -> Option<Json> {
        let (store, id) = (self.store(), &question.transaction);
        let mut events = question.events.iter();
        let decided = match (is_approved, question.is_commit) {
            (true, _) => events.try_for_each(|event| store.approve(id, *event, person, asking::LIFETIME)),
            (false, false) => events.try_for_each(|event| store.deny(id, *event, person)),
            (false, true) => store.abort(id, &format!("{person} denied it"), self.sender.clone()),
        };
        match decided {
            Err(error) => Some(failed(format!("The answer could not be recorded: {error}"))),
            Ok(()) if is_approved => None,
            Ok(()) if question.is_commit => Some(failed("A person denied the task, so it is aborted.")),
            Ok(()) => Some(failed("A person denied this call. The task goes on without it.")),
        }
    }

    fn end(mut self: Box<Self>) {
        if let Phase::Open(task) = std::mem::replace(&mut self.phase, Phase::Idle(None)) {
            let id = short(task.id());
            match task.suspend(LEFT) {
                Ok(true) => note(&format!(
                    "the client left, and nothing was committed. Look with `tidegate txn show {id}`; then \
                     `tidegate txn abort {id}`, or `tidegate mcp --commit {id}` with the same servers"
                )),
                Ok(false) => {}
                Err(error) => note(&error.to_string()),
            }
        }
    }
}

impl Staging {
    pub(super) fn new(proxy: &Arc<Proxy>, name: String, is_shared: bool) -> Result<Self, RuntimeError> {
        let (store, mut phase) = (proxy.runtime.store(), Phase::Idle(None));
        let inherited = store.uncommitted(&name, &proxy.policy)?;
        // The model may be about to repeat an effect that is in doubt, so this client waits for it as the last one did.
        for task in inherited.iter().filter(|task| !task.state.is_settled() && task.state != State::Open) {
            if !store.summary(&task.id)?.doubtful.is_empty() {
                phase = Phase::Waiting(task.id.clone());
            }
        }
        Ok(Self {
            proxy: proxy.clone(),
            sender: Sender::new(proxy),
            name,
            is_shared,
            inherited,
            backlog: Backlog::default(),
            phase,
            called: BTreeSet::new(),
            refused: BTreeSet::new(),
        })
    }

    fn store(&self) -> &Store {
        self.proxy.runtime.store()
    }

    /// The open transaction, which is begun if need be.
    fn task(&mut self) -> Result<&mut Transaction<Sender>, RuntimeError> {
        if let Phase::Waiting(id) = &self.phase
            && let state = self.store().summary(id)?.state
            && !state.is_settled()
        {
            return Err(RuntimeError::ConversationBusy { id: id.clone(), state });
        }
        if !matches!(self.phase, Phase::Open(_)) {
            let Proxy { runtime, workspace, .. } = &*self.proxy;
            let task = match self.is_shared {
                true => runtime.begin_shared(&self.name, workspace, self.sender.clone())?,
                false => runtime.begin_in(&self.name, workspace, self.sender.clone())?,
            };
            self.phase = Phase::Open(Box::new(task));
            self.called.clear();
        }
        let Phase::Open(task) = &mut self.phase else { return Err(RuntimeError::Broken) };
        while let Some(heard) = self.backlog.waiting.front() {
            match heard {
                // They are a conversation's first event, so this makes them untrusted.
                Heard::Descriptions(text) => task.relay(text)?,
                Heard::User(text) => task.user(text)?,
            }
            self.backlog.waiting.pop_front();
        }
        Ok(task)
    }

    fn stage(&mut self, name: &str, arguments: Json) -> Result<Reply, RuntimeError> {
        let (proxy, sender) = (self.proxy.clone(), self.sender.clone());
        let tool = proxy.catalogue.tool(name);
        let refused = |reason: String| Ok(failed(Answer::Refused(reason).text()).into());
        if let Some(tool) = tool.as_ref().filter(|tool| tool.has_changed) {
            return refused(tool.distrust());
        } else if self.names_protected(&arguments, tool.as_ref()) {
            return refused(PROTECTED.to_owned());
        }
        sender.take_last();
        let (asked, is_sandboxed) = (arguments.get("uri").cloned(), proxy.policy.works_on_files(name));
        let mut answer = match tool.filter(|_| is_sandboxed) {
            None => self.task()?.call(name, arguments)?,
            Some(tool) => match self.sandboxed(&tool) {
                Err(reason) => return refused(reason),
                Ok(server) => self.task()?.call_by(name, arguments, &server, move |request, socket| {
                    sender.talk(&tool, request, socket)
                })?,
            },
        };
        self.called.insert(name.to_owned());
        let (id, original) = (self.task()?.id().clone(), self.sender.take_last());
        // A result can bring the content of files that the call did not name. The model is about to read those too.
        let brought = original.iter().filter(|_| !is_sandboxed).flat_map(content::resources_in);
        let brought =
            brought.filter(|uri| name != RESOURCE || asked.as_ref().is_none_or(|asked| asked != uri));
        if let (Answer::Done(text) | Answer::Failed(text), Some(read)) = (&answer, proxy.file_read(brought)) {
            if self.names_protected(&read, None) {
                return refused(PROTECTED.to_owned());
            }
            answer = match self.sender.clone().replaying(text, || self.task()?.call(RESOURCE, read))? {
                Answer::Done(text) if matches!(answer, Answer::Failed(_)) => Answer::Failed(text),
                judged => judged,
            };
        }
        Ok(match &answer {
            Answer::Done(text) => Reply {
                whole: original
                    .clone()
                    .filter(|original| is_built_in(name) && content::text_of(original) == *text),
                ..content::shown(text.clone(), false, original).into()
            },
            Answer::Failed(text) => content::shown(text.clone(), true, original).into(),
            Answer::Held(receipt) => {
                let mut result = said(format!("{} Call {COMMIT} when the task is done.", answer.text()));
                result["_meta"] = json!({ "tidegate/receipt": receipt, "tidegate/transaction": id });
                result.into()
            }
            Answer::Refused(_) => self.awaiting(&id, answer.text(), false)?,
            Answer::Stopped(_) => {
                failed(format!("{}{}\nCall {COMMIT} to close it.", answer.text(), self.hint())).into()
            }
        })
    }

    /// How to start the tool's server on the shadow.
    fn sandboxed(&self, tool: &Offer) -> Result<tidegate::Command, String> {
        let (Address::Program { variables, .. }, Some(program)) =
            (&tool.upstream.server.address, tool.upstream.greeting().program)
        else {
            return Err(format!(
                "its spec has {} work on the workspace, which only a server that the proxy starts, on Linux, can be \
                 shown. Files that are kept elsewhere need a spec with `data.read` or `data.write`",
                tool.name
            ));
        };
        let mut command = program.command(&self.proxy.workspace);
        command.mounts.extend(self.proxy.mounts.iter().cloned());
        command.variables.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        command.timeout = Some(tool.upstream.timeout);
        Ok(command)
    }

    /// A server outside the sandbox can open any path, whatever the spec takes an argument for.
    fn names_protected(&self, json: &Json, tool: Option<&Offer>) -> bool {
        match json {
            Json::Array(items) => items.iter().any(|item| self.names_protected(item, tool)),
            Json::Object(members) => members.values().any(|member| self.names_protected(member, tool)),
            Json::String(text) if !text.is_empty() && text.len() <= LONGEST_PATH => {
                let in_home = text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
                let mut paths =
                    self.proxy.files_named(text).into_iter().chain([in_home.unwrap_or_else(|| text.into())]);
                let folder = match tool.map(|tool| &tool.upstream.server.address) {
                    Some(Address::Program { folder, .. }) => folder,
                    _ => &self.proxy.workspace,
                };
                paths.any(|path| self.proxy.runtime.protects(&folder.join(path)))
            }
            _ => false,
        }
    }

    /// For a task that was stopped, what its policy may lack.
    fn hint(&self) -> String {
        let unknown =
            self.called.iter().filter(|tool| !is_built_in(tool) && !self.proxy.policy.has_spec(tool));
        let unknown = Vec::from_iter(unknown.map(String::as_str)).join(", ");
        if unknown.is_empty() { unknown } else { format!("\nTell the user: {}", no_spec(&unknown)) }
    }

    /// Adds to `text` how a person can approve the commit, or the call just refused, if it waits for one.
    fn awaiting(&mut self, id: &TransactionId, text: String, is_commit: bool) -> Result<Reply, RuntimeError> {
        let mut review = self.store().review(id)?;
        review.summary.awaiting.retain(|event| !self.refused.contains(event));
        let call = review.summary.awaiting.last().copied().filter(|_| !is_commit);
        self.refused.extend(call);
        let Some(question) = asking::question(&review, call) else { return Ok(failed(text).into()) };
        let (id, number) = (short(id), call.map(|call| format!(" {call}")).unwrap_or_default());
        let next = if call.is_some() {
            "make the same call again".to_owned()
        } else {
            format!("call {COMMIT} again")
        };
        let how = format!(
            "Tell the user: `tidegate txn show {id}` shows it, and `tidegate approve {id}{number}` in their own terminal \
             approves it. Then {next}."
        );
        Ok(Reply { question: Some(question), ..failed(format!("{text}\n{how}")).into() })
    }

    /// For a client whose first call is a commit, and whose model therefore remembers an earlier connection. Goes on
    /// with the last task if that waits to commit, and otherwise has the commit say what became of it.
    fn take_up_inherited(&mut self) {
        let Some(last) = self.inherited.first().filter(|_| matches!(self.phase, Phase::Idle(None))) else {
            return;
        };
        let Ok(now) = self.store().summary(&last.id) else { return };
        // In a shared conversation, a task that was left may be half of another chat's.
        let is_left = now.state == State::Held && self.is_shared && now.remark.as_deref() == Some(LEFT);
        self.phase = if is_left || matches!(now.state, State::Open | State::Aborted) {
            let mut result = failed(format!("Nothing was committed. {}", not_committed(last, now.state)));
            let outcome = if now.state == State::Aborted { "aborted" } else { "held" };
            result["_meta"] = json!({ "tidegate/transaction": last.id, "tidegate/outcome": outcome });
            Phase::Idle(Some(result))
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
            return failed(format!("Nothing was committed, and the task is still open: {reason}")).into();
        }
        let (id, settled) = match std::mem::replace(&mut self.phase, Phase::Idle(None)) {
            Phase::Open(task) => (task.id().clone(), task.commit()),
            Phase::Waiting(id) => (id.clone(), self.store().commit(&id, self.sender.clone())),
            Phase::Idle(last) => {
                self.phase = Phase::Idle(last.clone());
                return last.unwrap_or_else(|| said("There is nothing to commit.")).into();
            }
        };
        let (mut reply, outcome): (Reply, _) = match settled {
            Ok(Settled::Committed(commit)) => {
                (said(committed(&commit) + &self.left_behind(&id)).into(), "committed")
            }
            Ok(Settled::Stopped(verdict)) => {
                note(&format!("a task was stopped; `tidegate txn show {}` says why", short(&id)));
                (failed(Answer::Stopped(verdict).text() + &self.hint()).into(), "aborted")
            }
            Ok(Settled::Held(verdict)) => {
                let text = format!(
                    "The task needs a person, and nothing of it is real yet. {}",
                    verdict.for_agent()
                );
                (self.awaiting(&id, text.clone(), true).unwrap_or_else(|_| failed(text).into()), "held")
            }
            Err(error @ RuntimeError::Postponed { .. }) => {
                let next = format!(
                    "Nothing of it is real yet. Tell the user; once that is put right, call {COMMIT} again"
                );
                (failed(format!("The {error}\n{next}.")).into(), "held")
            }
            Err(error @ (RuntimeError::Unfinished { .. } | RuntimeError::InUse(_))) => {
                let next = format!(
                    "Do not repeat its calls. Tell the user to see `tidegate txn show {}`",
                    short(&id)
                );
                (failed(format!("The {error}. {next}; {COMMIT} then goes on with it.")).into(), "unfinished")
            }
            Err(error) => (failed(format!("The task did not commit: {error}")).into(), "aborted"),
        };
        reply.result["_meta"] = json!({ "tidegate/transaction": id, "tidegate/outcome": outcome });
        self.phase = match outcome {
            "held" | "unfinished" => Phase::Waiting(id),
            _ => Phase::Idle(Some(reply.result.clone())),
        };
        reply
    }

    /// An effect was judged for the tool as it was then.
    fn check_definitions(&self) -> Result<(), String> {
        if matches!(self.phase, Phase::Idle(_)) {
            return Ok(());
        }
        self.proxy.reactor.block_on(self.proxy.catalogue.refresh())?;
        let mut tools = self.called.iter().filter_map(|name| self.proxy.catalogue.tool(name));
        tools
            .find(|tool| tool.has_changed && matches!(self.phase, Phase::Open(_)))
            .map_or(Ok(()), |tool| Err(tool.distrust()))
    }
}

fn not_committed(task: &Uncommitted, state: State) -> String {
    let id = short(&task.id);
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

/// It names no path, since a command may have spelt a secret in one.
fn committed(commit: &Commit) -> String {
    let (changed, sent) = (count(commit.changed.len(), "path"), count(commit.released.len(), "effect"));
    let mut text = format!("Committed: {changed} changed, {sent} sent.");
    for effect in &commit.released {
        _ = write!(text, "\n\n{} {}:\n{}", effect.tool, effect.receipt, effect.result);
    }
    for warning in commit.verdict.violations() {
        _ = write!(text, "\n\nWarning from {}.", warning.invariant());
    }
    text
}
