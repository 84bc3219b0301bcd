//! What a person decides about a transaction: approvals, denials, commit and abort.

use std::time::Duration;

use serde_json::json;

use super::Store;
use crate::runtime::{Resolution, RuntimeError, Settled, State, Tools, TransactionId, approvals};

impl Store {
    /// Approves the action numbered `event`, exactly as it is, for one use within `lifetime`. It then takes
    /// [`Store::commit`], or the agent making a refused call again.
    ///
    /// # Errors
    /// If the action does not wait for approval, or a rule asks for [certain approvers](crate::Quorum).
    pub fn approve(
        &self,
        id: &TransactionId,
        event: usize,
        person: &str,
        lifetime: Duration,
    ) -> Result<(), RuntimeError> {
        approvals::approve(&self.recovered_journal()?, id, event, (person, None), lifetime)
    }

    /// As [`Store::approve`], by the holder of an approver's token, whose `secret` this is. If a rule asks for
    /// [certain approvers](crate::Quorum), this is one vote, and the action waits until it has them all.
    ///
    /// # Errors
    /// If the token is not an approver's, or the task is not of its groups. If its holder asked for the task, is not in
    /// the rule's group, or has approved already.
    #[cfg(feature = "serve")]
    pub fn approve_with_token(
        &self,
        id: &TransactionId,
        event: usize,
        secret: &str,
        lifetime: Duration,
    ) -> Result<(), RuntimeError> {
        let token = self.token(secret.trim())?.filter(|token| token.has_role(crate::Role::Approver));
        let token = token.ok_or(crate::RequestError::NotAnApprover)?;
        if !self.is_visible(id, token.scope())? {
            let reason = format!("the task belongs to none of {}'s groups", token.name);
            return Err(crate::RequestError::NotEligible { action: event, reason }.into());
        }
        approvals::approve(
            &self.recovered_journal()?,
            id,
            event,
            (&token.person(), Some(&token.id)),
            lifetime,
        )
    }

    /// Denies one action. A held effect is dropped with those that need it, and the rest is judged at [`Store::commit`].
    ///
    /// # Errors
    /// If it is neither a held effect nor a refused call.
    pub fn deny(&self, id: &TransactionId, event: usize, person: &str) -> Result<(), RuntimeError> {
        let journal = self.recovered_journal()?;
        if approvals::deny_retry(&journal, id, event, person)? {
            return Ok(());
        }
        self.claim_anywhere(&journal, id)?.deny(event, person)
    }

    /// Validates a held transaction again, with its approvals, or goes on with one that has passed. Asking
    /// twice sends nothing twice.
    ///
    /// # Errors
    /// As [`Transaction::commit`](crate::Transaction::commit), or if a process is at work on it.
    pub fn commit(&self, id: &TransactionId, mut tools: impl Tools) -> Result<Settled, RuntimeError> {
        let mut task = self.claim(&self.recovered_journal()?, id)?;
        task.revalidate()?;
        task.finish(&mut tools)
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
        mut tools: impl Tools,
    ) -> Result<Settled, RuntimeError> {
        let mut task = self.claim(&self.recovered_journal()?, id)?;
        if task.entry.state == State::Held {
            task.repair(person)?;
        }
        task.revalidate()?;
        task.finish(&mut tools)
    }

    /// Aborts a transaction, and undoes what can be undone. `reason` goes into the audit record.
    ///
    /// # Errors
    /// If it has passed its point of no return, a process is at work on it, or a compensation fails.
    pub fn abort(&self, id: &TransactionId, reason: &str, mut tools: impl Tools) -> Result<(), RuntimeError> {
        let mut task = self.claim_anywhere(&self.journal()?, id)?;
        task.abort(reason, json!({}))?;
        task.advance(Some(&mut tools))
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
        self.claim(&self.recovered_journal()?, id)?.resolve(event, resolution, person)
    }
}
