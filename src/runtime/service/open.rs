//! Takes up an open transaction for one request, from memory if this instance saw its last.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::Service;
use super::body::Posted;
use super::once::Earlier;
use super::problem::{Problem, Result};
use crate::runtime::claim::Claim;
use crate::runtime::journal::Journal;
use crate::runtime::journal::served::Served;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::task::Task;
use crate::runtime::task::served::{Remote, Warm};
use crate::runtime::{State, TransactionId};

const MOST_WARM: usize = 1024;
const LONGEST_IDLE: Duration = Duration::from_secs(600);

/// A gate is taken out while it is in use, and put back only after a step that was written whole.
#[derive(Default)]
pub(super) struct Gates(Mutex<HashMap<TransactionId, (Instant, Warm)>>);

impl Gates {
    fn all(&self) -> MutexGuard<'_, HashMap<TransactionId, (Instant, Warm)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(&self, id: &TransactionId) -> Option<Warm> {
        self.all().remove(id).map(|(_, warm)| warm)
    }

    fn keep(&self, id: TransactionId, warm: Warm) {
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
    /// Runs one step of the caller's open transaction, unless its key shows that it has been run. `answers` is
    /// the call whose result it brings, if any.
    pub(super) fn append(
        &self,
        posted: &Posted,
        id: &str,
        answers: Option<usize>,
        step: impl FnOnce(&Journal, &mut Task<Remote<'_>>) -> Result<Json>,
    ) -> Result<Json> {
        let journal = &self.store.journal()?;
        let (claim, mut entry) = self.take(journal, &posted.caller.own(journal, id)?.id)?;
        // Only under the claim, since a request that is still making calls has not given its last answer.
        if let Earlier::Answered(answer) = posted.once.earlier(journal)? {
            let has_run =
                answer["answers"].as_array().into_iter().flatten().any(|own| own["status"] == "run");
            // A client that never heard that answer must not start on its calls now.
            if !(has_run && matches!(entry.state, State::Aborting | State::Aborted)) {
                return Ok(answer);
            }
        }
        if entry.state == State::Open && entry.has_expired() {
            self.go_on(journal, &claim, &mut entry)?;
        }
        let served = journal.served(&entry.id)?;
        if entry.state != State::Open {
            let reason = served.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            return Err(Problem::conflict(format!(
                "the transaction is no longer open, but {}{reason}",
                entry.state
            )));
        }
        expect_result(&served, answers)?;
        let mut task = self.resume(journal, &claim, entry, served)?;
        let answer = step(journal, &mut task)?;
        let mut entry = task.entry.clone();
        match entry.state {
            State::Open => self.gates.keep(entry.id, task.suspend()),
            _ => self.go_on(journal, &claim, &mut entry)?,
        }
        Ok(answer)
    }

    pub(super) fn resume<'a>(
        &self,
        journal: &'a Journal,
        claim: &'a Claim,
        entry: Entry,
        served: Served,
    ) -> Result<Task<Remote<'a>>> {
        let warm = self.gates.take(&entry.id);
        let (task, was_warm) = Task::resume((journal, claim), (entry, served), self.store.retries, warm)?;
        self.metrics.count_resumption(was_warm);
        Ok(task)
    }
}

/// The model may have seen a result that the gate has not, so nothing else is judged until each has come.
pub(super) fn expect_result(served: &Served, answers: Option<usize>) -> Result<()> {
    let mut awaited = served.unanswered.iter().filter(|own| !own.is_dispatched).map(|own| own.call);
    match answers {
        Some(call) if awaited.any(|own| own == call) => Ok(()),
        Some(call) => Err(Problem::conflict(format!("#{call} is not a call that waits for its result"))),
        None => awaited.next().map_or(Ok(()), |call| {
            Err(Problem::conflict(format!("call #{call} waits for its result; post that first")))
        }),
    }
}
