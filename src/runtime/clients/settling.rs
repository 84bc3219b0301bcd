//! Takes a transaction toward its end for a request: a commit, an abort, a person's decision or a client's acknowledgement.
//!
//! The change is written with the request's key. What follows from it, such as sending effects, can be done again by a
//! retry or in the background.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::ClientRequest;
use crate::runtime::error::Result;
use crate::runtime::{
    Attempt, Http, RequestError, Resolution, RuntimeError, Settlement, State, Tools, TransactionId,
    approvals, later,
};

/// What is said of a transaction, or of one of its actions by its number.
pub(crate) enum Decision {
    /// For one use within that time.
    Approve(usize, Duration),
    Deny(usize),
    /// With the number of attempts that the person knew of.
    Resolve(usize, Resolution, Option<usize>),
    /// Drops the fewest actions after which it needs no further approval.
    Repair,
    /// Goes on with one that is no longer open.
    Proceed,
    /// With the reason, which its agent is shown.
    Abort(String),
    /// What came of the lease with this id.
    Acknowledge(String, Attempt),
}

impl ClientRequest {
    /// Seals the task if it is still open, and goes on. `answer` says where it then stands.
    pub(crate) fn commit(&self, id: &TransactionId, answer: impl Fn() -> Result<Json>) -> Result<Json> {
        let mut task = match self.resume(id) {
            Err(RuntimeError::Request(RequestError::NotOpen { .. })) => {
                return self.decide(id, Decision::Proceed, "", answer);
            }
            resumed => resumed?,
        };
        self.once(Some(id), || task.seal().map(|()| Json::Null))?;
        self.conclude(task.settlement()?, answer)
    }

    /// Records `person`'s decision, and goes on. After the last answer that a held transaction waits for, it is
    /// validated again and released. `answer` says where it then stands.
    pub(crate) fn decide(
        &self,
        id: &TransactionId,
        decision: Decision,
        person: &str,
        answer: impl Fn() -> Result<Json>,
    ) -> Result<Json> {
        let journal = &self.store.journal()?;
        let may_release =
            !matches!(decision, Decision::Resolve(..) | Decision::Abort(_) | Decision::Acknowledge(..));
        // An open one's agent has its claim, or may want it, and a refused call is decided without.
        let is_unclaimed = may_release && journal.entry(id)?.state == State::Open;
        let mut task = (!is_unclaimed).then(|| self.claim(id)).transpose()?;
        let recorded = self.once(Some(id), || {
            match (decision, &mut task) {
                (Decision::Approve(action, time), _) => self.store.approve(id, action, person, time)?,
                (Decision::Deny(action), _) if approvals::deny_retry(journal, id, action, person)? => {}
                (_, None) => return Err(RequestError::StillOpen.into()),
                (Decision::Deny(action), Some(task)) => task.deny(action, person)?,
                (Decision::Repair, Some(task)) => task.repair(person)?,
                (Decision::Proceed, _) => {}
                (Decision::Resolve(action, resolution, known), Some(task)) => {
                    let made = journal.attempts(id)?.get(&action).copied().unwrap_or_default();
                    if known.is_some_and(|known| known != made) {
                        return Err(RequestError::TriedAgain(action).into());
                    }
                    task.resolve(action, &resolution, person)?;
                }
                (Decision::Abort(reason), Some(task)) => task.abort(&reason, json!({ "person": person }))?,
                (Decision::Acknowledge(lease, attempt), Some(task)) => task.acknowledge(&lease, attempt)?,
            }
            let Some(task) = &mut task else { return answer() };
            if may_release && approvals::awaited(journal, &task.entry)?.is_empty() && self.is_here(task)? {
                task.revalidate()?;
            }
            Ok(Json::Null)
        })?;
        // Null stands for a change that is written, and whose answer is still to come.
        match task {
            _ if !recorded.is_null() => Ok(recorded),
            Some(task) => self.conclude(task, answer),
            None => answer(),
        }
    }

    /// Goes on, and answers. While the transaction is under way the answer is not kept, so a retry takes it further.
    fn conclude(&self, mut task: Settlement, answer: impl Fn() -> Result<Json>) -> Result<Json> {
        let (id, is_aborting) = (task.entry.id.clone(), task.entry.state == State::Aborting);
        if self.is_here(&task)? || is_aborting && self.store.journal()?.plan(&id)?.is_none() {
            self.proceed(&mut task)?;
        }
        if is_under_way(task.entry.state) { answer() } else { self.record(Some(&id), answer()?) }
    }

    /// Goes on with one that is due, unless a request is at work on it.
    pub(crate) fn proceed_if_idle(&self, id: &TransactionId) -> Result<()> {
        let journal = self.store.journal()?;
        let (claim, entry) = match self.store.try_claim(&journal, id) {
            Err(RuntimeError::InUse(_)) => return Ok(()),
            claimed => claimed?,
        };
        let moved = self.proceed(&mut Settlement::new(&journal, claim, entry, self.store.retries)?);
        // One that cannot be moved must not keep its place at the head of the line.
        moved.inspect_err(|_| _ = journal.postpone(id, later(Duration::from_secs(60))))
    }

    /// As [`Self::advance`], and says when the background is to try what remains.
    pub(super) fn proceed(&self, task: &mut Settlement) -> Result<()> {
        self.advance(task)?;
        match is_under_way(task.entry.state) {
            true => self.store.journal()?.postpone(&task.entry.id, task.next_chance()),
            false => Ok(()),
        }
    }

    /// Goes as far as it can, sending what is the service's to send.
    pub(crate) fn advance(&self, task: &mut Settlement) -> Result<()> {
        // A policy that no longer compiles must not keep a transaction from being aborted.
        let (was, mut http) = (task.entry.state, task.policy().ok().as_ref().map(Http::new));
        match task.advance(http.as_mut().map(|http| http as &mut dyn Tools)) {
            // Its reason may quote a receiver. The transaction's review shows that.
            Ok(()) | Err(RuntimeError::Unfinished { .. } | RuntimeError::InUse(_)) => {}
            Err(error) => return Err(error),
        }
        if task.entry.state != was {
            self.observer.entered(&task.entry.id, task.entry.state);
        }
        if task.entry.state != State::Open {
            self.open_tasks.take(&task.entry.id);
        }
        Ok(())
    }

    pub(crate) fn claim(&self, id: &TransactionId) -> Result<Settlement> {
        self.store.take(&self.store.journal()?, id)
    }

    /// One that was begun with a shadow on another host can be approved, denied or aborted here, but only that host
    /// can commit it.
    fn is_here(&self, task: &Settlement) -> Result<bool> {
        match if task.entry.is_clients() {
            Ok(())
        } else {
            self.store.journal()?.require_here(&task.entry.id)
        } {
            Err(RuntimeError::Elsewhere { .. }) => Ok(false),
            found => found.map(|()| true),
        }
    }
}

/// Whether it waits neither for its agent's calls nor for approval, and has not ended.
fn is_under_way(state: State) -> bool {
    !state.is_settled() && !matches!(state, State::Open | State::Held)
}
