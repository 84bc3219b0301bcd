//! Lets a request wait for a transaction to change, with no thread and no connection to the store.
//!
//! The change may come from any instance or command. While requests wait, one worker follows the audit log for all of them.

use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{Semaphore, SemaphorePermit, broadcast};

use super::problem::{Problem, Result};
use crate::runtime::TransactionId;

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// It leaves a third of an instance's connections to other requests.
const MOST_WAITING: usize = 512;

/// A handler adds this to a response that is worth giving only if the transaction does not change for that long.
#[derive(Clone)]
pub(super) struct Unchanged(pub TransactionId, pub Duration);

pub(super) struct Waiters {
    /// The transaction that has changed, or `None` if any may have.
    pub changes: broadcast::Sender<Option<TransactionId>>,
    places: Semaphore,
}

/// A request's place among those that wait. It hears of every change from when it was taken.
pub(super) struct Waiter<'a> {
    changes: broadcast::Receiver<Option<TransactionId>>,
    _place: SemaphorePermit<'a>,
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self { changes: broadcast::channel(1024).0, places: Semaphore::new(MOST_WAITING) }
    }

    pub(super) fn join(&self) -> Result<Waiter<'_>> {
        let message = format!("{MOST_WAITING} requests are waiting at this instance already");
        let full = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_fast", message);
        Ok(Waiter { _place: self.places.try_acquire().map_err(full)?, changes: self.changes.subscribe() })
    }
}

impl Waiter<'_> {
    /// Returns once the transaction may have changed.
    pub(super) async fn hear_of(&mut self, id: &TransactionId) {
        // An error means that some changes were missed.
        while matches!(self.changes.recv().await, Ok(Some(other)) if other != *id) {}
    }
}
