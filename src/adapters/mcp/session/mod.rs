//! A session: the transactions that a client makes in a conversation, one after another.

mod call;
mod commit;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value as Json, json};

use super::catalogue::Item;
use super::content::{COMMIT, failure};
use super::default_conversation::Membership;
use super::elicitation::{self, Question};
use super::error::Error;
use super::forward::Forwarder;
use super::{CONVERSATION_PREFIX, Proxy, locked, log};
use crate::runtime::{Proposed, RuntimeError, State, Store, Transaction, TransactionId, Uncommitted};

/// Why a task is held that never asked to commit.
const LEFT: &str = "its MCP client left without committing";

/// What a request is answered with.
pub(super) struct Reply {
    /// In the form of a tool's result.
    pub result: Json,
    /// For a resource or a prompt, the server's own result, if the model may see all of it.
    pub whole: Option<Json>,
    /// What to ask a person first, if there is a way.
    pub question: Option<Question>,
}

impl From<Json> for Reply {
    fn from(result: Json) -> Self {
        Self { result, whole: None, question: None }
    }
}

impl Reply {
    /// Tells the host what became of a commit, or of a call that was not made, so that it need not read the text.
    fn with_outcome(mut self, id: &TransactionId, outcome: &str) -> Self {
        self.result["_meta"] = json!({ "tidegate/transaction": id, "tidegate/outcome": outcome });
        self
    }
}

/// Dropping it leaves the open task to a person.
pub(super) struct Session {
    proxy: Arc<Proxy>,
    state: Mutex<SessionState>,
    /// Wakes the calls that wait for the result of another.
    step_ended: Condvar,
}

struct SessionState {
    proxy: Arc<Proxy>,
    /// The conversation's name in the store.
    name: String,
    /// If it is the default conversation, in which other clients may have tasks open.
    membership: Option<Membership>,
    /// What earlier connections staged and did not commit, until the model has been told.
    inherited: Vec<Uncommitted>,
    phase: Phase,
    /// Tells a call in flight whether the open task is still its own.
    tasks_begun: usize,
    /// What the servers say of their tools, as the trace last had it.
    descriptions: String,
    /// The tools from which that was last made.
    described: Option<Arc<Vec<Item>>>,
    /// What the user has said, and how many of those messages the trace has.
    user_words: Vec<String>,
    recorded_words: usize,
    /// The tool of each call of the last task that was not refused, by the call's number.
    calls: BTreeMap<usize, String>,
    /// The calls that were refused for want of an approval.
    refused: BTreeSet<usize>,
}

enum Phase {
    /// There is no task. It has the result of the last commit, which is given again.
    Idle(Option<Json>),
    Open(Box<Transaction<Forwarder>>),
    /// The task has asked to commit, and waits for a person or a server.
    Waiting(TransactionId),
}

impl Session {
    /// Joins the conversation of that name, or else the default one.
    pub(super) fn open(proxy: &Arc<Proxy>, name: Option<&str>) -> Result<Self, Error> {
        let (name, membership) = match name {
            Some(name) if proxy.observes() => (format!("{CONVERSATION_PREFIX}{name}"), None),
            Some(name) => (proxy.prefix() + name, None),
            None => Membership::join(proxy).map(|membership| (membership.name.clone(), Some(membership)))?,
        };
        membership.iter().for_each(Membership::touch);
        let (store, mut phase) = (proxy.runtime.store(), Phase::Idle(None));
        let inherited = if proxy.stages() { store.uncommitted(&name, &proxy.policy)? } else { Vec::new() };
        // The model may be about to repeat an effect that is in doubt, so this client waits for it as the last one did.
        for task in inherited.iter().filter(|task| !task.state.is_settled() && task.state != State::Open) {
            if !store.summary(&task.id)?.doubtful.is_empty() {
                phase = Phase::Waiting(task.id.clone());
            }
        }
        let state = SessionState {
            proxy: proxy.clone(),
            name,
            membership,
            inherited,
            phase,
            descriptions: String::new(),
            described: None,
            user_words: Vec::from_iter(proxy.options.user.clone()),
            recorded_words: 0,
            tasks_begun: 0,
            calls: BTreeMap::new(),
            refused: BTreeSet::new(),
        };
        Ok(Self { proxy: proxy.clone(), state: state.into(), step_ended: Condvar::new() })
    }

    /// Notes that the conversation is in use.
    pub(super) fn touch(&self) {
        locked(&self.state).membership.iter().for_each(Membership::touch);
    }

    /// Keeps the words for the next call's task. Hosts send the same again with each request.
    pub(super) fn add_user_words(&self, words: String) {
        let known = &mut locked(&self.state).user_words;
        if known.last() != Some(&words) {
            known.push(words);
        }
    }

    /// Records a person's answer. Gives a result if that ends the matter; otherwise the call is to be made again.
    pub(super) fn decide(&self, question: &Question, is_approved: bool) -> Option<Json> {
        let (store, id) = (self.proxy.runtime.store(), &question.transaction);
        let person = &format!("{}, asked through an MCP client", self.proxy.options.approver.as_ref()?);
        let mut events = question.events.iter();
        let decided = match (is_approved, question.is_commit) {
            (true, _) => events.try_for_each(|event| {
                store.approve(id, *event, person, elicitation::LIFETIME)?;
                store.remember(id, *event, person).map(drop)
            }),
            (false, false) => events.try_for_each(|event| store.deny(id, *event, person)),
            (false, true) => store.abort(id, &format!("{person} denied it"), Forwarder::new(&self.proxy)),
        };
        match decided {
            Err(error) => Some(failure(format!("The answer could not be recorded: {error}"))),
            Ok(()) if is_approved => None,
            Ok(()) if question.is_commit => Some(failure("A person denied the task, so it is aborted.")),
            Ok(()) => Some(failure("A person denied this call. The task goes on without it.")),
        }
    }
}

impl Drop for SessionState {
    fn drop(&mut self) {
        let Phase::Open(task) = std::mem::replace(&mut self.phase, Phase::Idle(None)) else { return };
        let id = format!("{:.8}", task.id());
        match task.suspend(LEFT) {
            Ok(true) => log(&format!(
                "the client left, and nothing was committed. Look with `tidegate txn show {id}`; then \
                 `tidegate txn abort {id}`, or `tidegate mcp --commit {id}` with the same servers"
            )),
            Ok(false) => {}
            Err(error) => log(&error.to_string()),
        }
    }
}

impl SessionState {
    fn store(&self) -> &Store {
        self.proxy.runtime.store()
    }

    /// The open transaction, which is begun if need be, and has all that the model has been told.
    fn task(&mut self) -> Result<&mut Transaction<Forwarder>, RuntimeError> {
        if let Phase::Waiting(id) = &self.phase
            && let state = self.store().summary(id)?.state
            && !state.is_settled()
        {
            return Err(RuntimeError::ConversationBusy { id: id.clone(), state });
        }
        if !matches!(self.phase, Phase::Open(_)) {
            let (runtime, workspace) = (&self.proxy.runtime, self.proxy.workspace());
            let task = match self.membership.is_some() {
                true => runtime.begin_shared(&self.name, workspace, Forwarder::new(&self.proxy))?,
                false => runtime.begin_in(&self.name, workspace, Forwarder::new(&self.proxy))?,
            };
            self.phase = Phase::Open(Box::new(task));
            self.tasks_begun += 1;
            self.calls.clear();
        }
        let Phase::Open(task) = &mut self.phase else { return Err(RuntimeError::Broken) };
        let (tools, is_blank) = (self.proxy.catalogue.tools(), task.is_blank()?);
        if is_blank || self.described.as_ref().is_none_or(|described| !Arc::ptr_eq(described, &tools)) {
            let (instructions, listed) = (self.proxy.catalogue.instructions(), self.proxy.listed_tools());
            let descriptions = json!({ "instructions": instructions, "tools": listed }).to_string();
            if is_blank || self.descriptions != descriptions {
                // They are a conversation's first event, so this makes them untrusted.
                task.relay(format!("The servers describe their tools: {descriptions}"))?;
            }
            (self.descriptions, self.described) = (descriptions, Some(tools));
        }
        while let Some(words) = self.user_words.get(self.recorded_words) {
            task.user(words)?;
            self.recorded_words += 1;
        }
        Ok(task)
    }

    /// What the policy may lack, for a tool whose call was refused, or else for a task that was stopped.
    fn hint(&self, refused: Option<&str>) -> String {
        let called = self.calls.values().map(String::as_str).filter(|_| refused.is_none());
        let advice = self.proxy.missing_specs(called.chain(refused));
        advice.map(|advice| format!("\nTell the user: {advice}")).unwrap_or_default()
    }

    /// Adds to `text` how a person can approve that refused call, or else the commit, if it waits for an approval.
    fn awaiting(&mut self, id: &TransactionId, text: String, refused: Option<(&Proposed, &Json)>) -> Reply {
        let call = refused.map(|(refused, _)| refused.call);
        self.refused.extend(call);
        let is_asked = |event: &usize| call.map_or(!self.refused.contains(event), |call| call == *event);
        let Ok(review) = self.store().review(id) else { return failure(text).into() };
        let events = review.summary.awaiting.iter().copied().filter(is_asked).collect();
        let question = elicitation::question(&review, refused, events);
        let (number, next) = match call {
            _ if question.is_none() => return failure(text).into(),
            Some(call) => (format!(" {call}"), "make the same call again".to_owned()),
            None => (String::new(), format!("call {COMMIT} again")),
        };
        // The client would ask only the user, who is the requester.
        let asked = review.actions.iter().filter(|action| is_asked(&action.event));
        if let Some(quorum) = asked.flat_map(|action| &action.approvers).find(|own| !own.is_met()) {
            let how = format!("{quorum}. They approve task {id:.8} in Tidegate's console. Then {next}.");
            return failure(format!("{text}\nTell the user: {how}")).into();
        }
        let text = format!(
            "{text}\nTell the user: `tidegate txn show {id:.8}` shows it, and `tidegate approve {id:.8}{number}` in their own \
             terminal approves it. Then {next}."
        );
        Reply { question, ..failure(text).into() }
    }
}
