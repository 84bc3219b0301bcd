//! What a person decides about a transaction: approvals, denials, commit and abort.

use std::time::Duration;

use serde_json::json;

use super::Store;
use crate::runtime::claim::Claim;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::{Record, call_at};
use crate::runtime::settle::Settling;
use crate::runtime::settle::judgement::is_due;
use crate::runtime::settle::machine::{self, Leg, World};
use crate::runtime::{Delivery, Resolution, RuntimeError, Settled, State, Tools, TransactionId, later};
use crate::trace::EventId;

impl Store {
    /// Approves the action numbered `event`, exactly as it is, for one use within `lifetime`. It then takes
    /// [`Store::commit`], or the agent making a refused call again.
    ///
    /// # Errors
    /// If the action does not wait for approval.
    pub fn approve(
        &self,
        id: &TransactionId,
        event: usize,
        person: &str,
        lifetime: Duration,
    ) -> Result<(), RuntimeError> {
        approve(&self.recovered_journal()?, id, event, person, lifetime)
    }

    /// Denies one action. A held effect is dropped, and the rest is judged without it at [`Store::commit`].
    ///
    /// # Errors
    /// If it is neither a held effect nor a refused call, or another effect cites it.
    pub fn deny(&self, id: &TransactionId, event: usize, person: &str) -> Result<(), RuntimeError> {
        let journal = self.recovered_journal()?;
        if deny_retry(&journal, id, event, person)? {
            return Ok(());
        }
        let (claim, mut entry) = self.claim_to_refuse(&journal, id)?;
        self.deny_effect(&journal, &claim, &mut entry, event, person)
    }

    pub(in crate::runtime) fn deny_effect(
        &self,
        journal: &Journal,
        claim: &Claim,
        entry: &mut Entry,
        event: usize,
        person: &str,
    ) -> Result<()> {
        let id = entry.id.clone();
        let refuse =
            |reason: String| Err(RuntimeError::Request(format!("#{event} cannot be denied: {reason}")));
        if entry.state != State::Held {
            return refuse(format!("transaction {id} is {}, not held", entry.state));
        }
        let events = Record::load(journal, entry, &journal.policy(entry)?)?.events;
        let mut settling = Settling::new(journal, entry, claim, self.retries)?;
        let mut due = settling.effects().iter().enumerate().filter(|(_, effect)| is_due(effect));
        let Some((index, effect)) = due.find(|(_, effect)| effect.event.number() == event) else {
            return refuse("it is not a held effect. Only a repair takes back a change to files".to_owned());
        };
        let cites = |other: EventId| {
            call_at(&events, other)
                .is_some_and(|(call, _)| call.could_mention(|text| text.contains(&effect.staged.receipt)))
        };
        if let Some((_, other)) = due.find(|(_, other)| cites(other.event)) {
            return refuse(format!("{} depends on it, so deny that first", other.event));
        }
        let (txn, digest) = (id, effect.staged.digest.clone());
        let approval = Approval {
            txn,
            event: effect.event,
            invariants: Vec::new(),
            digest,
            is_retried: false,
            consent: Consent::Denied,
            expires: None,
        };
        journal.atomically(|| {
            journal.put_approval(&approval, Some(person))?;
            settling.note(Leg { effect: index, is_undo: false }, Delivery::Dropped, None, Some(person))
        })
    }

    /// Validates a held transaction again, with its approvals, or goes on with one that has passed. Asking
    /// twice sends nothing twice.
    ///
    /// # Errors
    /// As [`Transaction::commit`](crate::Transaction::commit), or if a process is at work on it.
    pub fn commit(&self, id: &TransactionId, tools: impl Tools) -> Result<Settled, RuntimeError> {
        self.settle(id, None, tools)
    }

    /// Drops from a held transaction the fewest actions after which it needs no further approval, on `person`'s
    /// word, and then commits it. [`Review::repair`](crate::Review::repair) says which those are.
    ///
    /// # Errors
    /// If no such drops are found, and it then stays held. Otherwise as [`Store::commit`].
    pub fn repair(
        &self,
        id: &TransactionId,
        person: &str,
        tools: impl Tools,
    ) -> Result<Settled, RuntimeError> {
        self.settle(id, Some(person), tools)
    }

    fn settle(&self, id: &TransactionId, repairer: Option<&str>, mut tools: impl Tools) -> Result<Settled> {
        let journal = self.recovered_journal()?;
        let (claim, mut entry) = self.claim(&journal, id)?;
        let policy = journal.policy(&entry)?;
        if entry.state == State::Held {
            if let Some(person) = repairer {
                Settling::new(&journal, &mut entry, &claim, self.retries)?.repair_for(person)?;
            }
            journal.enter(&entry, State::Validating, &json!({}), None)?;
            entry.state = State::Validating;
        }
        Settling::new(&journal, &mut entry, &claim, self.retries)?.with(&policy, &mut tools).finish()
    }

    /// Aborts a transaction, and undoes what can be undone. `reason` goes into the audit record.
    ///
    /// # Errors
    /// If it has passed its point of no return, a process is at work on it, or a compensation fails.
    pub fn abort(&self, id: &TransactionId, reason: &str, mut tools: impl Tools) -> Result<(), RuntimeError> {
        let journal = self.journal()?;
        let (claim, mut entry) = self.claim_to_refuse(&journal, id)?;
        // A policy that no longer compiles must not keep a transaction from being aborted.
        let policy = journal.policy(&entry).ok();
        let mut settling = Settling::new(&journal, &mut entry, &claim, self.retries)?;
        settling.turn_back(json!({ "reason": reason }), reason)?;
        match policy {
            Some(policy) => settling.with(&policy, &mut tools).advance(),
            None => settling.advance(),
        }
    }

    /// Records what `person` found out about an effect that is doubtful or stuck, or about its compensation.
    /// [`Store::recover`] then goes on.
    ///
    /// # Errors
    /// If the effect waits for no such decision.
    pub fn resolve(
        &self,
        id: &TransactionId,
        event: usize,
        resolution: &Resolution,
        person: &str,
    ) -> Result<(), RuntimeError> {
        let journal = self.recovered_journal()?;
        let (claim, mut entry) = self.claim(&journal, id)?;
        Settling::new(&journal, &mut entry, &claim, self.retries)?.resolve(event, resolution, person)
    }
}

impl Settling<'_> {
    pub(in crate::runtime) fn resolve(
        &mut self,
        event: usize,
        resolution: &Resolution,
        person: &str,
    ) -> Result<()> {
        let index = self.effects().iter().position(|effect| effect.event.number() == event);
        let resolved =
            index.and_then(|index| machine::resolve(self.state(), self.courses(), index, resolution));
        let (leg, delivery) = resolved.ok_or_else(|| {
            RuntimeError::Request(format!("#{event} is not an effect that is doubtful or stuck"))
        })?;
        let said = match resolution {
            Resolution::Sent(said) => said,
            _ => "a person found that it had not happened",
        };
        self.note(leg, delivery, Some(said), Some(person))
    }
}

pub(in crate::runtime) fn approve(
    journal: &Journal,
    id: &TransactionId,
    event: usize,
    person: &str,
    lifetime: Duration,
) -> Result<()> {
    journal.atomically(|| {
        let asked = awaiting(journal, &journal.entry(id)?, event)?;
        journal.put_approval(
            &Approval { consent: Consent::Approved, expires: Some(later(lifetime)), ..asked },
            Some(person),
        )
    })
}

/// Denies a call that was refused for want of an approval, which takes no claim. Says whether it was one.
pub(in crate::runtime) fn deny_retry(
    journal: &Journal,
    id: &TransactionId,
    event: usize,
    person: &str,
) -> Result<bool> {
    journal.atomically(|| match awaiting(journal, &journal.entry(id)?, event) {
        Ok(asked @ Approval { is_retried: true, .. }) => journal
            .put_approval(&Approval { consent: Consent::Denied, expires: None, ..asked }, Some(person))
            .map(|()| true),
        Ok(_) | Err(RuntimeError::Request(_)) => Ok(false),
        Err(error) => Err(error),
    })
}

fn awaiting(journal: &Journal, entry: &Entry, event: usize) -> Result<Approval> {
    let asked = journal.approvals(&entry.id)?.into_iter().find(|asked| asked.event.number() == event);
    let reason = match asked {
        Some(asked) if matches!(asked.consent, Consent::Denied | Consent::Used) => {
            format!("it has been {}", asked.consent)
        }
        Some(asked) if is_in_play(entry, &asked) => return Ok(asked),
        _ if entry.state == State::Held || entry.state == State::Open => "no rule holds it".to_owned(),
        _ => format!("transaction {} is {}", entry.id, entry.state),
    };
    Err(RuntimeError::Request(format!("#{event} does not wait for approval: {reason}")))
}

/// Whether an approval could still be used.
pub(super) fn is_in_play(entry: &Entry, approval: &Approval) -> bool {
    match approval.is_retried {
        true => entry.state == State::Open || entry.conversation.is_some(),
        false => entry.state == State::Held,
    }
}
