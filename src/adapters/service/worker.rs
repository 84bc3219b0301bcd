//! The background jobs of an instance. An error has been logged where it arose, and the next round tries again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::instance::Shared;
use super::threads::Pool;
use crate::runtime::Store;

const MOST_DUE: i64 = 256;
/// The actions of the audit records after which a task may wait for a person no more, as a list in SQL.
const DECISIONS: &str =
    "'approved', 'denied', 'used', 'closed', 'validated', 'promoted', 'committed', 'aborting',
    'aborted', 'sent', 'waiting', 'failed', 'rejected', 'dropped'";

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

pub(super) async fn compare_with_candidate(service: Shared) {
    loop {
        let store = service.store.clone();
        let compare = move || Ok(store.compare_with_candidate()?);
        if !service.threads.run(Pool::Computing, "", compare).await.unwrap_or(false) {
            sleep(Duration::from_secs(1)).await;
        }
    }
}

/// Pruning writes an SQLite file anew, and writers wait meanwhile. So it runs at the start, and then daily or ten times
/// in the time of retention.
pub(super) async fn prune(service: Shared) {
    let Some(age) = service.options.retention else { return };
    loop {
        if let Ok(count @ 1..) = service.with_store(move |store| store.prune(age)).await {
            tracing::info!(count, "transactions were pruned");
        }
        sleep((age / 10).clamp(Duration::from_secs(1), Duration::from_secs(24 * 60 * 60))).await;
    }
}

/// Tells the requests that wait which transactions have changed.
pub(super) async fn follow_changes(service: Shared) {
    let (changes, mut place) = (&service.waiters.changes, None);
    loop {
        place = match place {
            _ if changes.receiver_count() == 0 => None,
            // Whoever waits already looks again, since this has not read what came before.
            None => service.with_store(Store::last_sequence).await.ok().inspect(|_| _ = changes.send(None)),
            Some(after) => {
                let read = service.with_store(move |store| store.follow_log(after, DECISIONS, 1000)).await;
                let (records, end) = read.unwrap_or((Vec::new(), after));
                records.into_iter().for_each(|record| _ = changes.send(record.transaction));
                Some(end)
            }
        };
        sleep(Duration::from_millis(100)).await;
    }
}
