//! Runs the transactions of the service's clients, one request at a time.
//!
//! Such a transaction belongs to no process. Each request claims it, takes a step and lets go, so any instance of the
//! service can take the next.

pub(super) mod calls;
pub(super) mod settling;
pub(super) mod view;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::error::Result;
use super::journal::idempotency::IdempotencyKey;
use super::journal::transactions::Entry;
use super::{Mode, State, Store, Task, TaskCache, TransactionId};
use crate::Options;
use view::{TransactionView, conversation_of};

const MOST_CACHED: usize = 1024;
const LONGEST_IDLE: Duration = Duration::from_secs(600);

/// Is told what one instance does, for its metrics and its log.
pub(crate) trait Observer: Send + Sync {
    fn resumed(&self, was_cached: bool);
    fn answered_call(&self, status: String);
    fn entered(&self, id: &TransactionId, state: State);
}

/// What one instance remembers of the open tasks whose last step it took, each with when that was. A task is taken out
/// while it is in use, and put back only if its step was written whole.
#[derive(Default)]
pub(crate) struct OpenTasks(Mutex<HashMap<TransactionId, (Instant, TaskCache)>>);

impl OpenTasks {
    pub(crate) fn forget_idle(&self) {
        self.all().retain(|_, (used, _)| used.elapsed() < LONGEST_IDLE);
    }

    fn take(&self, id: &TransactionId) -> Option<TaskCache> {
        self.all().remove(id).map(|(_, cache)| cache)
    }

    /// The task's claim ends here, and the next request finds the cache in place.
    fn put(&self, task: Task) {
        let mut all = self.all();
        if all.len() >= MOST_CACHED {
            let oldest = all.iter().min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone());
            oldest.map(|oldest| all.remove(&oldest));
        }
        all.insert(task.entry().id.clone(), (Instant::now(), task.into_cache()));
    }

    fn all(&self) -> MutexGuard<'_, HashMap<TransactionId, (Instant, TaskCache)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The runtime, for one request. Its answers are JSON, since that is what is kept under the key for a retry.
pub(crate) struct ClientRequest {
    /// It is [pinned](Store::pin).
    pub store: Store,
    /// Without one, no answer is recorded or found.
    pub key: Option<IdempotencyKey>,
    pub open_tasks: Arc<OpenTasks>,
    pub observer: Arc<dyn Observer>,
}

impl ClientRequest {
    /// The same request, under this key.
    pub(crate) fn with_key(&self, key: IdempotencyKey) -> Self {
        let (open_tasks, observer) = (self.open_tasks.clone(), self.observer.clone());
        Self { store: self.store.clone(), key: Some(key), open_tasks, observer }
    }

    /// The answer to an earlier request with the key.
    pub(crate) fn earlier_answer(&self) -> Result<Option<Json>> {
        self.key.as_ref().map_or(Ok(None), |key| key.answer(&self.store))
    }

    /// Makes one write of `steps` and of the answer that they give, unless an earlier request with the key has.
    pub(crate) fn once(
        &self,
        about: Option<&TransactionId>,
        steps: impl FnOnce() -> Result<Json>,
    ) -> Result<Json> {
        self.store.atomically(|_| self.earlier_answer()?.map_or_else(|| self.record(about, steps()?), Ok))
    }

    fn record(&self, about: Option<&TransactionId>, answer: Json) -> Result<Json> {
        self.key.iter().try_for_each(|key| key.record(&self.store, about, &answer)).map(|()| answer)
    }

    /// Begins a transaction for the token's holder `owner`, who works for `requester`, under the policy in force. Answers with its view.
    pub(crate) fn begin(
        &self,
        (owner, requester): (&str, Option<String>),
        conversation: Option<&str>,
        mode: Mode,
        options: &Options,
        lifetime: Duration,
    ) -> Result<Json> {
        let (policy, _) = self.store.current_policy()?;
        // The labels of a client's files are kept beneath this name.
        let mut entry = Entry::new(format!("served:{owner}").into(), mode, options, lifetime)?;
        (entry.owner, entry.requester) = (Some(owner.to_owned()), requester);
        let (id, conversation) = (&entry.id.clone(), conversation.map(|name| conversation_of(owner, name)));
        self.once(Some(id), || {
            let unsettled =
                self.store.journal()?.begin_staged(&mut entry, conversation.as_deref(), false, &policy)?;
            self.observer.entered(id, State::Open);
            Ok(json!(TransactionView::begun(entry, unsettled)))
        })
    }

    pub(crate) fn end_conversation(&self, owner: &str, name: &str, answer: Json) -> Result<Json> {
        self.once(None, || {
            self.store.journal()?.end_conversation(&conversation_of(owner, name)).map(|()| answer)
        })
    }
}
