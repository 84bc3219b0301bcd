//! Takes up an open transaction for one request, from memory if this instance saw its last.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::Service;
use super::body::Posted;
use super::once::Earlier;
use super::problem::{Problem, Result};
use crate::runtime::journal::Journal;
use crate::runtime::{RequestError, RuntimeError, State, Task, TaskCache, TransactionId};

const MOST_WARM: usize = 1024;
const LONGEST_IDLE: Duration = Duration::from_secs(600);

/// A gate is taken out while it is in use, and put back only after a step that was written whole.
#[derive(Default)]
pub(super) struct Gates(Mutex<HashMap<TransactionId, (Instant, TaskCache)>>);

impl Gates {
    fn all(&self) -> MutexGuard<'_, HashMap<TransactionId, (Instant, TaskCache)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(&self, id: &TransactionId) -> Option<TaskCache> {
        self.all().remove(id).map(|(_, warm)| warm)
    }

    fn keep(&self, id: TransactionId, warm: TaskCache) {
        let mut all = self.all();
        if all.len() >= MOST_WARM {
            let oldest = all.iter().min_by_key(|(_, (used, _))| *used).map(|(id, _)| id.clone());
            oldest.map(|oldest| all.remove(&oldest));
        }
        all.insert(id, (Instant::now(), warm));
    }

    pub(super) fn forget_idle(&self) {
        self.all().retain(|_, (used, _)| used.elapsed() < LONGEST_IDLE);
    }
}

impl Service {
    /// Runs one step of the caller's open transaction, unless its key shows that it has been run.
    pub(super) fn append(
        &self,
        posted: &Posted,
        id: &str,
        step: impl FnOnce(&Journal, &mut Task) -> Result<Json>,
    ) -> Result<Json> {
        let journal = &self.store.journal()?;
        let id = &posted.caller.own(journal, id)?.id;
        let mut resumed = self.resume(journal, id);
        if let Err(RuntimeError::Expired) = resumed {
            self.go_on(journal, &mut self.store.take(journal, id)?)?;
            resumed = self.resume(journal, id);
        }
        let state = match &resumed {
            Ok(_) => State::Open,
            Err(RuntimeError::Request(RequestError::NotOpen { state, .. })) => *state,
            Err(_) => return resumed.map(|_| Json::Null).map_err(Problem::from),
        };
        // Only after the claim, since a request that is still making calls has not given its last answer.
        if let Earlier::Answered(answer) = posted.once.earlier(journal)? {
            let has_run =
                answer["answers"].as_array().into_iter().flatten().any(|own| own["status"] == "run");
            // A client that never heard that answer must not start on its calls now.
            if !(has_run && matches!(state, State::Aborting | State::Aborted)) {
                return Ok(answer);
            }
        }
        let mut task = resumed?;
        let answer = step(journal, &mut task)?;
        match task.is_stopped() {
            true => self.go_on(journal, &mut task.settlement()?)?,
            false => self.gates.keep(id.clone(), task.into_cache()),
        }
        Ok(answer)
    }

    pub(super) fn resume(&self, journal: &Journal, id: &TransactionId) -> Result<Task, RuntimeError> {
        let (task, was_cached) = Task::resume(&self.store, journal, id, || self.gates.take(id))?;
        self.metrics.count_resumption(was_cached);
        Ok(task)
    }
}
