//! A session: the transactions that a client makes in a conversation, one after another.

mod call;
mod commit;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::content::{COMMIT, failure};
use super::default_conversation::Membership;
use super::elicitation::{self, Question};
use super::error::Error;
use super::forward::Forwarder;
use super::observing::Observing;
use super::{CONVERSATION_PREFIX, Proxy, locked, log};
use crate::runtime::{RuntimeError, State, Store, Transaction, TransactionId, Uncommitted};

pub(super) use super::observing::Reply;

/// Why a task is held that never asked to commit.
const LEFT: &str = "its MCP client left without committing";

/// Dropping it leaves the open task to a person.
pub(super) struct Session {
    state: Mutex<SessionState>,
}

struct SessionState {
    proxy: Arc<Proxy>,
    forwarder: Forwarder,
    observer: Option<Observing>,
    /// The conversation's name in the store.
    name: String,
    /// If it is the default conversation, in which other clients may have tasks open.
    membership: Option<Membership>,
    /// What earlier connections staged and did not commit, until the model has been told.
    inherited: Vec<Uncommitted>,
    phase: Phase,
    /// What the servers say of their tools, as the trace last had it.
    descriptions: String,
    /// What the user has said, and how many of those messages the trace has.
    user_words: Vec<String>,
    recorded_words: usize,
    /// The tools that the open transaction has called.
    called: BTreeSet<String>,
    /// The calls that were refused for want of an approval, by their numbers.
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
            Some(name) if proxy.options.observes => (format!("{CONVERSATION_PREFIX}{name}"), None),
            Some(name) => (proxy.prefix() + name, None),
            None => Membership::join(proxy).map(|membership| (membership.name.clone(), Some(membership)))?,
        };
        membership.iter().for_each(Membership::touch);
        let (store, mut phase) = (proxy.runtime.store(), Phase::Idle(None));
        let inherited =
            if proxy.options.observes { Vec::new() } else { store.uncommitted(&name, &proxy.policy)? };
        // The model may be about to repeat an effect that is in doubt, so this client waits for it as the last one did.
        for task in inherited.iter().filter(|task| !task.state.is_settled() && task.state != State::Open) {
            if !store.summary(&task.id)?.doubtful.is_empty() {
                phase = Phase::Waiting(task.id.clone());
            }
        }
        let state = SessionState {
            proxy: proxy.clone(),
            forwarder: Forwarder::new(proxy),
            observer: proxy.options.observes.then(|| Observing::new(proxy, &name)),
            name,
            membership,
            inherited,
            phase,
            descriptions: String::new(),
            user_words: Vec::from_iter(proxy.options.user.clone()),
            recorded_words: 0,
            called: BTreeSet::new(),
            refused: BTreeSet::new(),
        };
        Ok(Self { state: state.into() })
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
        let (state, id) = (locked(&self.state), &question.transaction);
        let person = &format!("{}, asked through an MCP client", state.proxy.options.approver.as_ref()?);
        let (store, mut events) = (state.store(), question.events.iter());
        let decided = match (is_approved, question.is_commit) {
            (true, _) => {
                events.try_for_each(|event| store.approve(id, *event, person, elicitation::LIFETIME))
            }
            (false, false) => events.try_for_each(|event| store.deny(id, *event, person)),
            (false, true) => store.abort(id, &format!("{person} denied it"), Forwarder::new(&state.proxy)),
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
            let Proxy { runtime, workspace, .. } = &*self.proxy;
            let task = match self.membership.is_some() {
                true => runtime.begin_shared(&self.name, workspace, self.forwarder.clone())?,
                false => runtime.begin_in(&self.name, workspace, self.forwarder.clone())?,
            };
            self.phase = Phase::Open(Box::new(task));
            self.called.clear();
        }
        let Phase::Open(task) = &mut self.phase else { return Err(RuntimeError::Broken) };
        let (instructions, tools) = (self.proxy.catalogue.instructions(), self.proxy.listed_tools());
        let descriptions = json!({ "instructions": instructions, "tools": tools }).to_string();
        if self.descriptions != descriptions {
            // They are a conversation's first event, so this makes them untrusted.
            task.relay(format!("The servers describe their tools: {descriptions}"))?;
            self.descriptions = descriptions;
        }
        while let Some(words) = self.user_words.get(self.recorded_words) {
            task.user(words)?;
            self.recorded_words += 1;
        }
        Ok(task)
    }

    /// For a task that was stopped, what its policy may lack.
    fn hint(&self) -> String {
        self.proxy
            .missing_specs(&self.called)
            .map(|advice| format!("\nTell the user: {advice}"))
            .unwrap_or_default()
    }

    /// Adds to `text` how a person can approve the commit, or the call just refused, if it waits for one.
    fn awaiting(&mut self, id: &TransactionId, text: String, is_commit: bool) -> Result<Reply, RuntimeError> {
        let mut review = self.store().review(id)?;
        review.summary.awaiting.retain(|event| !self.refused.contains(event));
        let call = review.summary.awaiting.last().copied().filter(|_| !is_commit);
        self.refused.extend(call);
        let Some(question) = elicitation::question(&review, call) else { return Ok(failure(text).into()) };
        let (id, number) = (format!("{id:.8}"), call.map(|call| format!(" {call}")).unwrap_or_default());
        let next = if call.is_some() {
            "make the same call again".to_owned()
        } else {
            format!("call {COMMIT} again")
        };
        let how = format!(
            "Tell the user: `tidegate txn show {id}` shows it, and `tidegate approve {id}{number}` in their own terminal \
             approves it. Then {next}."
        );
        Ok(Reply { question: Some(question), ..failure(format!("{text}\n{how}")).into() })
    }
}
