//! Runs the requests' blocking work on threads, so that no kind of request and no caller can take them all.
//!
//! A request that sends an effect keeps its thread and its connection to the store until the receiver answers. Such
//! requests therefore have threads of their own, and each caller may use only a part of those.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Service;
use super::problem::{Problem, Result};

pub(super) struct Threads {
    /// For work that waits only for the store.
    workers: Arc<Semaphore>,
    /// The part of those that long computations may use.
    computing: Arc<Semaphore>,
    /// For work that may wait for a receiver.
    senders: Arc<Semaphore>,
    senders_by_caller: Mutex<HashMap<String, Arc<Semaphore>>>,
    most_for_one_caller: usize,
    pub total: usize,
}

impl Threads {
    /// `connections` is how many the store allows. Senders leave a quarter of them to the workers.
    pub(super) fn new(workers: usize, connections: usize) -> Self {
        let workers = workers.max(1);
        let senders = workers.saturating_mul(3).min(connections / 4 * 3).max(1);
        let limit = |permits| Arc::new(Semaphore::new(permits));
        Self {
            workers: limit(workers),
            computing: limit(workers.div_ceil(4)),
            senders: limit(senders),
            senders_by_caller: Mutex::default(),
            most_for_one_caller: workers.min(senders.div_ceil(2)),
            total: workers + senders,
        }
    }

    fn senders_of(&self, caller: &str) -> Arc<Semaphore> {
        let mut all = self.senders_by_caller.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(caller.to_owned())
            .or_insert_with(|| Arc::new(Semaphore::new(self.most_for_one_caller)))
            .clone()
    }
}

impl Service {
    /// Runs `work` on a thread that may block. Once begun, it runs to its end even if the client goes away.
    pub(super) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.within([&self.threads.workers], work).await
    }

    /// As [`Service::blocking`], for a long computation.
    pub(super) async fn laborious<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.within([&self.threads.computing, &self.threads.workers], work).await
    }

    /// As [`Service::blocking`], for work that may send an effect on behalf of the caller with this name.
    pub(super) async fn sending<T: Send + 'static>(
        self: &Arc<Self>,
        caller: String,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.within([&self.threads.senders_of(&caller), &self.threads.senders], work).await
    }

    async fn within<T: Send + 'static, const N: usize>(
        self: &Arc<Self>,
        limits: [&Arc<Semaphore>; N],
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut permits = Vec::<OwnedSemaphorePermit>::new();
        for limit in limits {
            permits.extend(Arc::clone(limit).acquire_owned().await);
        }
        let (service, span) = (Arc::clone(self), tracing::Span::current());
        let done = tokio::task::spawn_blocking(move || {
            let _until_done = permits;
            span.in_scope(|| work(&service))
        });
        done.await.unwrap_or_else(|_| {
            let message = "the service met a fault of its own; its log says where";
            Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "fault", message))
        })
    }
}
