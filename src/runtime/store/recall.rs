//! A person's second thoughts: about an approval, or about a task that is still at work.

use super::Store;
use crate::runtime::{RuntimeError, TransactionId, approvals};

impl Store {
    /// Takes back the approval of the action numbered `event`, with any answer that was remembered from it. The action
    /// then waits for a decision again.
    ///
    /// # Errors
    /// If it has no approval, or that has been used.
    pub fn withdraw(&self, id: &TransactionId, event: usize, person: &str) -> Result<(), RuntimeError> {
        approvals::withdraw(&self.recovered_journal()?, id, event, (person, None))
    }

    /// For a transaction that [`Store::abort`] finds in use by its own process. That process's next step fails, so
    /// nothing more leaves and it cannot commit. It is aborted when the process lets go of it.
    ///
    /// # Errors
    /// `InUse`, if it is not open or the service runs it. Such a transaction is claimed only while a step lasts.
    pub fn cancel(&self, id: &TransactionId, reason: &str, person: &str) -> Result<(), RuntimeError> {
        self.journal()?.cancel(id, reason, person)
    }
}
