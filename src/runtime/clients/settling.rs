//! Takes a transaction toward its end for a request: a commit, an abort, a person's decision or a lease.
//!
//! The change is written with the request's key. What follows from it, such as sending effects, can be done again by a
//! retry or in the background.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value as Json, json};
use utoipa::ToSchema;

use super::ClientRequest;
use super::view::{Time, TransactionView};
use crate::runtime::error::Result;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::{
    Attempt, Http, RequestError, Resolution, RuntimeError, Settlement, State, Task, Tools, TransactionId,
    approvals, later,
};

/// What is said of a transaction, or of one of its actions by its number.
pub(crate) enum Decision {
    /// For one use within that time, by the holder of the token with this id.
    Approve(usize, Duration, String),
    Deny(usize),
    /// Takes back an approval that has not been used, likewise.
    Withdraw(usize, String),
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

#[derive(Serialize, ToSchema)]
pub(crate) struct Leased {
    /// None if nothing is the client's to send just now.
    effect: Option<LeasedEffect>,
    transaction: TransactionView,
}

#[derive(Serialize, ToSchema)]
struct LeasedEffect {
    /// What to acknowledge.
    lease: String,
    /// With no acknowledgement by then, the effect is doubtful. Do not start to send it later.
    #[schema(value_type = String, format = DateTime)]
    expires: Time,
    /// The effect's number in the trace.
    call: usize,
    /// This is the call that undoes it.
    undo: bool,
    tool: String,
    /// Exactly those that were judged, with hidden values and real ids filled in. Keep them from the model.
    #[schema(value_type = Object)]
    args: Json,
    /// To pass on to the receiver. It is the same at each attempt.
    idempotency_key: String,
}

impl ClientRequest {
    /// Claims an open task. One that has expired is aborted, and so is `NotOpen`.
    pub(super) fn resume(&self, id: &TransactionId) -> Result<Task> {
        let journal = &self.store.journal()?;
        let resume = || Task::resume(&self.store, journal, id, || self.open_tasks.take(id));
        let (task, was_cached) = match resume() {
            Err(RuntimeError::Expired) => {
                self.proceed(&mut self.store.claim_anywhere(journal, id)?)?;
                resume()?
            }
            resumed => resumed?,
        };
        self.observer.resumed(was_cached);
        Ok(task)
    }

    /// Seals the task if it is still open, goes on, and answers with its view.
    pub(crate) fn commit(&self, id: &TransactionId) -> Result<Json> {
        let mut task = match self.resume(id) {
            Err(RuntimeError::Request(RequestError::NotOpen { .. })) => {
                return self.decide(id, Decision::Proceed, "");
            }
            resumed => resumed?,
        };
        self.once(Some(id), || task.seal().map(|()| Json::Null))?;
        self.conclude(task.settlement()?)
    }

    /// Records `person`'s decision, goes on, and answers with the transaction's view. After the last answer that a held
    /// transaction waits for, it is validated again and released.
    pub(crate) fn decide(&self, id: &TransactionId, decision: Decision, person: &str) -> Result<Json> {
        let journal = &self.store.journal()?;
        let may_release =
            !matches!(decision, Decision::Resolve(..) | Decision::Abort(_) | Decision::Acknowledge(..));
        // An open one's agent has its claim, or may want it, and a refused call is decided without.
        let is_unclaimed = may_release && journal.entry(id)?.state == State::Open;
        let claimed = (!is_unclaimed).then(|| self.store.claim_anywhere(journal, id)).transpose();
        let mut task = match (claimed, &decision) {
            (Err(RuntimeError::InUse(_)), Decision::Abort(reason)) => {
                let cancel = || self.store.cancel(id, reason, person).and_then(|()| self.store.view(id));
                return self.once(Some(id), || Ok(json!(cancel()?)));
            }
            (claimed, _) => claimed?,
        };
        let recorded = self.once(Some(id), || {
            match (decision, &mut task) {
                (Decision::Approve(action, time, token), _) => {
                    approvals::approve(journal, id, action, (person, Some(&token)), time)?
                }
                (Decision::Withdraw(action, token), _) => {
                    approvals::withdraw(journal, id, action, (person, Some(&token)))?
                }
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
            let Some(task) = &mut task else { return Ok(json!(self.store.view(id)?)) };
            if may_release
                && approvals::awaited(journal, &task.entry)?.is_empty()
                && self.is_here(&task.entry)?
            {
                task.revalidate()?;
            }
            Ok(Json::Null)
        })?;
        // Null stands for a change that is written, and whose answer is still to come.
        task.filter(|_| recorded.is_null()).map_or(Ok(recorded), |task| self.conclude(task))
    }

    /// Goes on, and answers. While the transaction is under way the answer is not kept, so a retry takes it further.
    /// Nor is it once nothing can change, since a retry then comes to the same.
    fn conclude(&self, mut task: Settlement) -> Result<Json> {
        let (id, is_aborting) = (&task.entry.id.clone(), task.entry.state == State::Aborting);
        if self.is_here(&task.entry)? || is_aborting && self.store.journal()?.plan(id)?.is_none() {
            self.proceed(&mut task)?;
        }
        let view = self.store.view(id)?;
        let is_kept = !is_under_way(task.entry.state) && !view.is_final();
        if is_kept { self.record(Some(id), json!(view)) } else { Ok(json!(view)) }
    }

    /// Hands over for that long the next effect or compensation, if it is the client's to send. Answers with [`Leased`].
    pub(crate) fn lease(&self, id: &TransactionId, time: Duration) -> Result<Json> {
        let mut task = self.store.claim_anywhere(&self.store.journal()?, id)?;
        if let Some(mut answer) = self.earlier_answer()? {
            // Since a lease ended, the effect may have been given up, or sent by another.
            if task.lease_in_force().is_none_or(|lease| answer["effect"]["lease"] != lease.id) {
                answer["effect"] = Json::Null;
            }
            return Ok(answer);
        }
        self.advance(&mut task)?;
        self.once(Some(id), || {
            let effect = task.hand_over(time)?.map(|(lease, call, request)| LeasedEffect {
                expires: Time(lease.until),
                call,
                undo: lease.is_undo,
                lease: lease.id,
                tool: request.tool,
                args: request.arguments,
                idempotency_key: request.idempotency_key.unwrap_or_default(),
            });
            Ok(json!(Leased { effect, transaction: self.store.view(id)? }))
        })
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
    fn advance(&self, task: &mut Settlement) -> Result<()> {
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

    /// One that was begun with a shadow on another host can be approved, denied or aborted here, but only that host
    /// can commit it.
    fn is_here(&self, entry: &Entry) -> Result<bool> {
        if entry.is_clients() {
            return Ok(true);
        }
        match self.store.journal()?.require_here(&entry.id) {
            Err(RuntimeError::Elsewhere { .. }) => Ok(false),
            found => found.map(|()| true),
        }
    }
}

/// Whether it waits neither for its agent's calls nor for approval, and has not ended.
fn is_under_way(state: State) -> bool {
    !state.is_settled() && !matches!(state, State::Open | State::Held)
}
