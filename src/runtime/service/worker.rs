//! Takes forward what no request is at work on: what a dead instance left, what expired, and what is due again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::problem::Result;
use super::{Service, Shared};
use crate::runtime::{RuntimeError, Settlement, TransactionId, later};

const PAUSE: Duration = Duration::from_secs(1);
const MOST_DUE: i64 = 256;
const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// An error has been logged where it arose, and the next round tries again.
pub(super) async fn take_forward(service: Shared) {
    // The rest stay in the journal, and are not queued again at each round.
    let places = Arc::new(Semaphore::new(service.options.workers.div_ceil(4).max(1)));
    loop {
        let due = service.blocking(|service| Ok(service.store.journal()?.served_due(MOST_DUE)?)).await;
        for id in due.unwrap_or_default() {
            let Ok(place) = Arc::clone(&places).acquire_owned().await else { return };
            let service = Arc::clone(&service);
            tokio::spawn(async move {
                // No token has the empty name.
                _ = service.sending(String::new(), move |service| service.take_up(&id)).await;
                drop(place);
            });
        }
        sleep(PAUSE).await;
    }
}

pub(super) async fn tidy(service: Shared) {
    loop {
        let tidied = service.blocking(|service| {
            service.gates.forget_idle();
            Ok(service.store.journal()?.forget_requests(SystemTime::now() - KEY_LIFETIME)?)
        });
        _ = tidied.await;
        sleep(60 * PAUSE).await;
    }
}

impl Service {
    fn take_up(&self, id: &TransactionId) -> Result<()> {
        let journal = self.store.journal()?;
        let (claim, entry) = match self.store.try_claim(&journal, id) {
            Err(RuntimeError::InUse(_)) => return Ok(()),
            taken => taken?,
        };
        // One that cannot be moved must not keep its place at the head of the line.
        self.go_on(&journal, &mut Settlement::new(&journal, claim, entry, self.store.retries)?)
            .or_else(|_| Ok(journal.put_off(id, later(60 * PAUSE))?))
    }
}
