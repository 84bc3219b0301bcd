//! Takes a transaction for one request, and moves it toward its end.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::access::Caller;
use super::once::{Earlier, Once};
use super::problem::{Problem, Result};
use super::view::TransactionView;
use super::{Role, Service};
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::{Http, Resolution, RuntimeError, Settlement, State, Tools, TransactionId, approvals};

/// What a person says of a transaction, or of one of its actions by its number.
pub(super) enum Decision {
    /// For one use within that time.
    Approve(usize, Duration),
    Deny(usize),
    /// With the number of attempts that the person knew of.
    Resolve(usize, Resolution, Option<usize>),
    /// Drops the fewest actions after which it needs no further approval.
    Repair,
}

impl Caller {
    /// The transaction, if it is the caller's own. Another's is said not to exist.
    pub(super) fn own(&self, journal: &Journal, id: &str) -> Result<Entry> {
        self.require(&[Role::Agent])?;
        found(journal, id, |entry| entry.owner.as_deref() == Some(&self.name))
    }

    /// As [`Caller::own`], but an approver has all.
    pub(super) fn visible(&self, journal: &Journal, id: &str) -> Result<Entry> {
        self.require(&[Role::Agent, Role::Approver])?;
        found(journal, id, |entry| self.is(Role::Approver) || entry.owner.as_deref() == Some(&self.name))
    }
}

fn found(journal: &Journal, id: &str, is_allowed: impl Fn(&Entry) -> bool) -> Result<Entry> {
    match journal.entry(&TransactionId(id.to_owned())) {
        Ok(entry) if is_allowed(&entry) => {
            tracing::Span::current().record("transaction", id);
            Ok(entry)
        }
        Ok(_) | Err(RuntimeError::UnknownTransaction(_)) => {
            Err(Problem::not_found("there is no such transaction"))
        }
        Err(error) => Err(error.into()),
    }
}

impl Service {
    /// Goes as far as it can, sending what is the service's to send.
    pub(super) fn advance(&self, task: &mut Settlement) -> Result<()> {
        // A policy that no longer compiles must not keep a transaction from being aborted.
        let (was, mut http) = (task.entry.state, task.policy().ok().as_ref().map(Http::new));
        match task.advance(http.as_mut().map(|http| http as &mut dyn Tools)) {
            // Its reason may quote a receiver. The transaction's review shows that.
            Ok(()) | Err(RuntimeError::Unfinished { .. } | RuntimeError::InUse(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let Entry { id, state, .. } = &task.entry;
        if *state != was {
            self.metrics.count_transaction(*state);
            tracing::info!(transaction = %id, %state, "a transaction has moved on");
        }
        Ok(())
    }

    /// As [`Service::advance`], and leaves what remains to the background.
    pub(super) fn go_on(&self, journal: &Journal, task: &mut Settlement) -> Result<()> {
        self.advance(task)?;
        if task.entry.state != State::Open {
            self.gates.take(&task.entry.id);
        }
        if is_on_its_way(task.entry.state) {
            journal.atomically(|| journal.put_off(&task.entry.id, task.next_chance()))?;
        }
        Ok(())
    }

    /// Makes one write under the key, goes on from it, and answers with where the transaction then stands.
    pub(super) fn change(
        &self,
        journal: &Journal,
        id: &TransactionId,
        once: &Once,
        write: impl FnOnce(&mut Settlement) -> Result<()>,
    ) -> Result<Json> {
        let mut task = self.store.take(journal, id)?;
        match once.earlier(journal)? {
            Earlier::Answered(answer) => return Ok(answer),
            Earlier::Written => {}
            Earlier::Nothing => once.write(journal, || write(&mut task))?,
        }
        self.answer_after(journal, &mut task, once)
    }

    /// Goes on, and answers with where the transaction then stands.
    pub(super) fn answer_after(&self, journal: &Journal, task: &mut Settlement, once: &Once) -> Result<Json> {
        let id = task.entry.id.clone();
        if is_here(journal, &task.entry)?
            || task.entry.state == State::Aborting && journal.plan(&id)?.is_none()
        {
            self.go_on(journal, task)?;
        }
        let view = TransactionView::new(journal, task.entry.clone())?;
        // While it is on its way, a retry takes it further.
        if is_on_its_way(task.entry.state) { Ok(json!(view)) } else { once.answer(journal, Some(&id), &view) }
    }

    /// Has a held transaction validated again, if every action has had its answer.
    pub(super) fn reopen(journal: &Journal, task: &mut Settlement) -> Result<()> {
        if approvals::awaited(journal, &task.entry)?.is_empty() && is_here(journal, &task.entry)? {
            task.revalidate()?;
        }
        Ok(())
    }

    /// After the last answer that a held transaction waits for, it is validated again and released.
    pub(super) fn decide(&self, caller: &Caller, id: &str, decision: &Decision, once: &Once) -> Result<Json> {
        caller.require(&[Role::Approver])?;
        let (journal, person) = (&self.store.journal()?, &caller.person());
        let entry = caller.visible(journal, id)?;
        let id = &entry.id;
        // An open one's agent has its claim, or may want it, and a refused call is decided without.
        let without_claim = || match decision {
            Decision::Approve(event, time) => {
                approvals::approve(journal, id, *event, person, *time).map(|()| true)
            }
            Decision::Deny(event) => approvals::deny_retry(journal, id, *event, person),
            _ => Ok(false),
        };
        if entry.state == State::Open && !matches!(decision, Decision::Resolve(..)) {
            return once.only(journal, || match without_claim()? {
                true => once.answer(journal, Some(id), &TransactionView::new(journal, entry.clone())?),
                false => Err(Problem::conflict(
                    "the transaction is still open, and that does not wait for a person",
                )),
            });
        }
        self.change(journal, id, once, |task| {
            match decision {
                _ if without_claim()? => {}
                Decision::Approve(..) => {}
                Decision::Deny(event) => task.deny(*event, person)?,
                Decision::Resolve(event, resolution, known) => {
                    let made = journal.attempts(id)?.get(event).copied().unwrap_or_default();
                    if known.is_some_and(|known| known != made) {
                        return Err(Problem::conflict(format!(
                            "#{event} has been tried again since you looked, so nothing was done. Look again"
                        )));
                    }
                    return Ok(task.resolve(*event, resolution, person)?);
                }
                Decision::Repair => task.repair(person)?,
            }
            Self::reopen(journal, task)
        })
    }

    /// Its agent is shown the reason.
    pub(super) fn abort(&self, caller: &Caller, id: &str, reason: Option<&str>, once: &Once) -> Result<Json> {
        let journal = &self.store.journal()?;
        let reason = reason.map_or_else(|| format!("{} aborted it", caller.name), str::to_owned);
        self.change(journal, &caller.visible(journal, id)?.id, once, |task| {
            Ok(task.abort(&reason, json!({ "person": caller.person() }))?)
        })
    }
}

/// One that was begun with a shadow on another host can be approved, denied or aborted here, but only that host
/// can commit it.
fn is_here(journal: &Journal, entry: &Entry) -> Result<bool> {
    match if entry.is_clients() { Ok(()) } else { journal.require_here(&entry.id) } {
        Err(RuntimeError::Elsewhere { .. }) => Ok(false),
        found => Ok(found.map(|()| true)?),
    }
}

/// Whether it waits neither for its agent's calls nor for approval, and has not ended.
fn is_on_its_way(state: State) -> bool {
    !state.is_settled() && !matches!(state, State::Open | State::Held)
}
