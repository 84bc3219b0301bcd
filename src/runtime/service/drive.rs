//! Takes a transaction for one request, and moves it toward its end.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::access::Caller;
use super::once::{Earlier, Once};
use super::problem::{Problem, Result};
use super::view::TransactionView;
use super::{Role, Service};
use crate::runtime::claim::Claim;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::settle::Settling;
use crate::runtime::settle::machine::World;
use crate::runtime::store::{decide, review};
use crate::runtime::{Http, Resolution, RuntimeError, State, TransactionId};

/// How long a request waits, in all about a second, for another that has its transaction.
const WAITS: [u64; 10] = [2, 4, 8, 16, 32, 64, 125, 250, 250, 250];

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
        found(journal, id, |entry| entry.owner() == Some(&self.name))
    }

    /// As [`Caller::own`], but an approver has all.
    pub(super) fn visible(&self, journal: &Journal, id: &str) -> Result<Entry> {
        self.require(&[Role::Agent, Role::Approver])?;
        found(journal, id, |entry| self.is(Role::Approver) || entry.owner() == Some(&self.name))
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
    /// The transaction as it stands once nobody else can change it.
    pub(super) fn take(&self, journal: &Journal, id: &TransactionId) -> Result<(Claim, Entry)> {
        for wait in WAITS {
            match self.store.try_claim(journal, id) {
                // The second is a lock whose folder its last holder is just clearing.
                Err(RuntimeError::InUse(_) | RuntimeError::Io { .. }) => {
                    std::thread::sleep(Duration::from_millis(wait));
                }
                taken => return Ok(taken?),
            }
        }
        Ok(self.store.try_claim(journal, id)?)
    }

    pub(super) fn settling<'a>(
        &self,
        journal: &'a Journal,
        claim: &'a Claim,
        entry: &'a mut Entry,
    ) -> Result<Settling<'a>> {
        Ok(Settling::new(journal, entry, claim, self.store.retries)?)
    }

    /// Goes as far as it can, sending what is the service's to send, and lets `then` see where that is.
    pub(super) fn advance<T>(
        &self,
        journal: &Journal,
        claim: &Claim,
        entry: &mut Entry,
        then: impl FnOnce(&mut Settling<'_>) -> Result<T>,
    ) -> Result<T> {
        // A policy that no longer compiles must not keep a transaction from being aborted.
        let (id, was, policy) = (entry.id.clone(), entry.state, journal.policy(entry).ok());
        let mut http = policy.as_ref().map(Http::new);
        let mut settling = self.settling(journal, claim, entry)?;
        if let Some((policy, http)) = policy.as_ref().zip(http.as_mut()) {
            settling = settling.with(policy, http);
        }
        match settling.advance() {
            // Its reason may quote a receiver. The transaction's review shows that.
            Ok(()) | Err(RuntimeError::Unfinished { .. } | RuntimeError::InUse(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let state = settling.state();
        if state != was {
            self.metrics.count_transaction(state);
            tracing::info!(transaction = %id, %state, "a transaction has moved on");
        }
        then(&mut settling)
    }

    /// As [`Service::advance`], and leaves what remains to the background.
    pub(super) fn go_on(&self, journal: &Journal, claim: &Claim, entry: &mut Entry) -> Result<()> {
        let next = self.advance(journal, claim, entry, |settling| Ok(settling.next_chance()))?;
        if entry.state != State::Open {
            self.gates.take(&entry.id);
        }
        if is_on_its_way(entry.state) {
            journal.atomically(|| journal.put_off(&entry.id, next))?;
        }
        Ok(())
    }

    /// Makes one write under the key, goes on from it, and answers with where the transaction then stands.
    pub(super) fn change(
        &self,
        journal: &Journal,
        id: &TransactionId,
        once: &Once,
        write: impl FnOnce(&Claim, &mut Entry) -> Result<()>,
    ) -> Result<Json> {
        let (claim, mut entry) = self.take(journal, id)?;
        match once.earlier(journal)? {
            Earlier::Answered(answer) => return Ok(answer),
            Earlier::Written => {}
            Earlier::Nothing => {
                if is_on_its_way(entry.state) && !entry.is_served() {
                    journal.require_here(id)?;
                }
                once.write(journal, || write(&claim, &mut entry))?;
            }
        }
        if is_here(journal, &entry)? || entry.state == State::Aborting && journal.plan(id)?.is_none() {
            self.go_on(journal, &claim, &mut entry)?;
        }
        let view = TransactionView::new(journal, entry.clone())?;
        // While it is on its way, a retry takes it further.
        if is_on_its_way(entry.state) { Ok(json!(view)) } else { once.answer(journal, Some(id), &view) }
    }

    /// Has a held transaction validated again, if every action has had its answer.
    pub(super) fn reopen(journal: &Journal, entry: &mut Entry) -> Result<()> {
        if entry.state == State::Held
            && review::awaited(journal, entry)?.is_empty()
            && is_here(journal, entry)?
        {
            journal.enter(entry, State::Validating, &json!({}), None)?;
            entry.state = State::Validating;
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
                decide::approve(journal, id, *event, person, *time).map(|()| true)
            }
            Decision::Deny(event) => decide::deny_retry(journal, id, *event, person),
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
        self.change(journal, id, once, |claim, entry| {
            match decision {
                _ if without_claim()? => {}
                Decision::Approve(..) => {}
                Decision::Deny(event) => self.store.deny_effect(journal, claim, entry, *event, person)?,
                Decision::Resolve(event, resolution, known) => {
                    let made = journal.attempts(id)?.get(event).copied().unwrap_or_default();
                    if known.is_some_and(|known| known != made) {
                        return Err(Problem::conflict(format!(
                            "#{event} has been tried again since you looked, so nothing was done. Look again"
                        )));
                    }
                    return Ok(self.settling(journal, claim, entry)?.resolve(*event, resolution, person)?);
                }
                Decision::Repair if entry.state == State::Held => {
                    journal.require_here(id)?;
                    self.settling(journal, claim, entry)?.repair_for(person)?;
                }
                Decision::Repair => {
                    return Err(Problem::conflict(format!("the transaction is {}, not held", entry.state)));
                }
            }
            Self::reopen(journal, entry)
        })
    }

    /// Its agent is shown the reason.
    pub(super) fn abort(&self, caller: &Caller, id: &str, reason: Option<&str>, once: &Once) -> Result<Json> {
        let journal = &self.store.journal()?;
        let reason = reason.map_or_else(|| format!("{} aborted it", caller.name), str::to_owned);
        self.change(journal, &caller.visible(journal, id)?.id, once, |claim, entry| {
            let detail = json!({ "reason": reason, "person": caller.person() });
            Ok(self.settling(journal, claim, entry)?.turn_back(detail, &reason)?)
        })
    }
}

/// One that was begun with a shadow on another host can be approved, denied or aborted here, but only that host
/// can commit it.
fn is_here(journal: &Journal, entry: &Entry) -> Result<bool> {
    match if entry.is_served() { Ok(()) } else { journal.require_here(&entry.id) } {
        Err(RuntimeError::Elsewhere { .. }) => Ok(false),
        found => Ok(found.map(|()| true)?),
    }
}

/// Whether it waits neither for its agent's calls nor for approval, and has not ended.
fn is_on_its_way(state: State) -> bool {
    !state.is_settled() && !matches!(state, State::Open | State::Held)
}
