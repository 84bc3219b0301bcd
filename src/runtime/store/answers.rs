//! Remembered answers, as a person gives, lists and revokes them.

use super::Store;
use crate::runtime::journal::answers::RememberedAnswer;
use crate::runtime::{RuntimeError, TransactionId};
use crate::trace::EventId;

impl Store {
    /// Lets the [approval](Store::approve) of a refused call also cover later calls, and gives what it now allows. That
    /// is nothing unless its task commits each call, and it lacked only someone's word for where it goes or writes.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn remember(
        &self,
        id: &TransactionId,
        event: usize,
        person: &str,
    ) -> Result<Vec<RememberedAnswer>, RuntimeError> {
        let Some(event) = event.checked_sub(1) else { return Ok(Vec::new()) };
        self.journal()?.remember(id, EventId(event), person)
    }

    /// The remembered answers that are in force, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn answers(&self) -> Result<Vec<RememberedAnswer>, RuntimeError> {
        self.journal()?.answers()
    }

    /// Forgets one, on `person`'s word, so that the next such call is asked about.
    ///
    /// # Errors
    /// If no answer has this id, or the journal cannot be written.
    pub fn revoke_answer(&self, id: &str, person: &str) -> Result<(), RuntimeError> {
        self.journal()?.revoke_answer(id, person)
    }
}
