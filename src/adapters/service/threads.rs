//! The pools of threads on which requests use the store, which blocks. No kind of request and no caller can take them all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::problem::{Problem, Result};

#[derive(Clone, Copy)]
pub(crate) enum Pool {
    /// For work that waits only for the store.
    Workers,
    /// A quarter of the workers, for long computations.
    Computing,
    /// One of the workers, for the console's playground.
    Playground,
    /// For work that may keep its thread and its connection until a receiver answers. A caller may use only a part of it.
    Senders,
}

pub(super) struct Threads {
    workers: Arc<Semaphore>,
    computing: Arc<Semaphore>,
    playground: Arc<Semaphore>,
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
        Self {
            workers: limit(workers),
            computing: limit(workers.div_ceil(4)),
            playground: limit(1),
            senders: limit(senders),
            senders_by_caller: Mutex::default(),
            most_for_one_caller: workers.min(senders.div_ceil(2)),
            total: workers + senders,
        }
    }

    /// Runs `work` for the caller with this name. Once begun, it runs to its end even if the client goes away.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        pool: Pool,
        caller: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (part, whole) = match pool {
            Pool::Workers => (None, &self.workers),
            Pool::Computing => (Some(self.computing.clone()), &self.workers),
            Pool::Playground => (Some(self.playground.clone()), &self.workers),
            Pool::Senders => (Some(self.senders_of(caller)), &self.senders),
        };
        let (mut permits, span) = (Vec::new(), tracing::Span::current());
        for limit in part.into_iter().chain([whole.clone()]) {
            permits.extend(limit.acquire_owned().await);
        }
        let done = tokio::task::spawn_blocking(move || {
            let _until_done = permits;
            span.in_scope(work)
        });
        done.await.unwrap_or_else(|_| {
            let message = "the service met a fault of its own; its log says where";
            Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "fault", message))
        })
    }

    fn senders_of(&self, caller: &str) -> Arc<Semaphore> {
        let mut all = self.senders_by_caller.lock().unwrap_or_else(PoisonError::into_inner);
        all.entry(caller.to_owned()).or_insert_with(|| limit(self.most_for_one_caller)).clone()
    }
}

fn limit(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits))
}
