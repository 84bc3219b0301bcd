//! One running instance of the service: what its requests share, and who it lets in.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::watch;

use super::ServiceOptions;
use super::metrics::Metrics;
use super::problem::{Problem, Result};
use super::quota::Usage;
use super::threads::{Pool, Threads};
use super::waiting::Waiters;
use crate::Policy;
use crate::runtime::{ClientRequest, IdempotencyKey, OpenTasks, RequestError, RuntimeError, Store, Token};

pub(crate) struct Service {
    pub store: Store,
    pub options: ServiceOptions,
    /// Where people reach the console, with no slash at the end.
    pub public_url: String,
    pub(super) metrics: Arc<Metrics>,
    pub(super) open_tasks: Arc<OpenTasks>,
    pub(super) threads: Threads,
    pub(super) usage: Usage,
    pub(super) waiters: Waiters,
    /// Sends once, when the instance is to stop.
    pub(super) stop: watch::Sender<()>,
    rates: Option<DefaultKeyedRateLimiter<String>>,
}

pub(crate) type Shared = Arc<Service>;

impl Service {
    pub(super) fn new(store: Store, options: ServiceOptions, public_url: String) -> Self {
        Self {
            threads: Threads::new(options.workers, store.capacity()),
            rates: NonZeroU32::new(options.rate).map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            metrics: Arc::new(Metrics::new()),
            open_tasks: Arc::default(),
            usage: Usage::new(options.max_unsettled.clone(), options.max_stored.clone()),
            waiters: Waiters::new(),
            stop: watch::Sender::new(()),
            public_url,
            store,
            options,
        }
    }

    /// Runs a short use of the store on one of the workers.
    pub(crate) async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, RuntimeError> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        self.threads.run(Pool::Workers, "", move || Ok(work(&store)?)).await
    }

    /// Takes a connection to the store, so it blocks.
    pub(super) fn client_request(&self, key: Option<IdempotencyKey>) -> Result<ClientRequest> {
        let (open_tasks, observer) = (self.open_tasks.clone(), self.metrics.clone());
        Ok(ClientRequest { store: self.store.pin()?, key, open_tasks, observer })
    }

    /// Finds the token that has this secret, and counts a request against its rate.
    pub(crate) async fn authenticate(&self, secret: &str) -> Result<Token> {
        let secret = secret.trim().to_owned();
        let token = self.with_store(move |store| store.token(&secret)).await?;
        self.admit(
            token.ok_or_else(|| Problem::unauthenticated("the token is not known, or has been revoked"))?,
        )
    }

    /// Counts a request against the token's rate.
    pub(crate) fn admit(&self, token: Token) -> Result<Token> {
        self.count_request(&token.name)?;
        tracing::Span::current().record("caller", &token.name);
        Ok(token)
    }

    /// Counts a request against the rate of this name.
    pub(crate) fn count_request(&self, name: &str) -> Result<()> {
        if self.rates.as_ref().is_some_and(|rates| rates.check_key(&name.to_owned()).is_err()) {
            let (rate, plural) = (self.options.rate, if self.options.rate == 1 { "" } else { "s" });
            let message = format!("{name} may make {rate} request{plural} a second");
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_fast", message));
        }
        Ok(())
    }

    /// Whether people reach the console over TLS.
    pub(crate) fn has_tls(&self) -> bool {
        self.public_url.starts_with("https:")
    }

    /// Reads this instance's `--candidate`, if it has one, and has every instance observe it.
    pub(super) fn observe_candidate(&self, person: &str) -> Result<(), RuntimeError> {
        let Some(path) = &self.options.candidate else { return Ok(()) };
        self.store.set_candidate(Some(&Policy::load(path).map_err(RuntimeError::Policy)?), person).map(drop)
    }

    /// Reads this instance's `--policy`.
    pub(super) fn read_policy(&self) -> Result<Policy, RuntimeError> {
        Policy::load(self.options.policy.as_ref().ok_or(RequestError::NoPolicyFiles)?)
            .map_err(RuntimeError::Policy)
    }

    pub(super) fn reload_on_signal(&self) {
        if let Err(error) = self.observe_candidate("the service, on SIGHUP") {
            tracing::error!(%error, "the candidate was not reloaded, and the old one is still observed");
        }
        let reloaded =
            self.read_policy().and_then(|policy| self.store.put_in_force(&policy, "the service, on SIGHUP"));
        self.metrics.count_reload(reloaded.is_ok());
        if let Err(error) = reloaded {
            tracing::error!(%error, "the policy was not reloaded, and the old one stays in force");
        }
    }
}
