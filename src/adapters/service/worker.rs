//! The background jobs of an instance. An error has been logged where it arose, and the next round tries again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::instance::Shared;
use super::threads::Pool;
use crate::runtime::Store;

const MOST_DUE: i64 = 256;

/// Goes on with what no request is at work on: what a dead instance left, what expired, and what is due again.
pub(super) async fn settle_due(service: Shared) {
    // The rest stay in the journal, and are not queued again at each round.
    let places = Arc::new(Semaphore::new(service.options.workers.div_ceil(4).max(1)));
    loop {
        for id in service.with_store(|store| store.due(MOST_DUE)).await.unwrap_or_default() {
            let (place, shared, service) =
                (places.clone().acquire_owned().await, service.clone(), service.clone());
            let work = move || {
                let _until_done = place;
                Ok(service.client_request(None)?.proceed_if_idle(&id)?)
            };
            // No token has the empty name.
            tokio::spawn(async move { shared.threads.run(Pool::Senders, "", work).await });
        }
        sleep(Duration::from_secs(1)).await;
    }
}

pub(super) async fn forget_expired(service: Shared) {
    loop {
        service.open_tasks.forget_idle();
        _ = service.with_store(Store::forget_expired_keys).await;
        sleep(Duration::from_secs(60)).await;
    }
}
