//! Metrics, and a line of the log for each request. Neither holds any text that a client chose.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tracing::Instrument;
use tracing::field::Empty;

use crate::Severity;
use crate::runtime::{self, INVARIANT_EVENTS, Observer, RuntimeError, Store, TransactionId};

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    seconds: Family<Labels<2>, Histogram>,
    reloads: Family<Labels<1>, Counter>,
    transactions: Family<Labels<1>, Counter>,
    calls: Family<Labels<1>, Counter>,
    resumptions: Family<Labels<1>, Counter>,
    unsettled: Family<Labels<1>, Gauge>,
    invariants: Family<Labels<2>, Counter>,
    /// The last audit record that `invariants` has counted.
    counted: Mutex<i64>,
    comparisons: Family<Labels<1>, Gauge>,
    webhook_failures: Family<Labels<1>, Gauge>,
    pub connections: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("tidegate");
        let all = &mut registry;
        let seconds = Family::new_with_constructor(
            (|| Histogram::new(exponential_buckets(0.001, 2.0, 16))) as fn() -> _,
        );
        all.register("request_duration_seconds", "The time to answer", seconds.clone());
        Self {
            requests: registered(all, "requests", "Requests that were answered"),
            reloads: registered(all, "policy_reloads", "Attempts to put a policy in force"),
            transactions: registered(all, "transactions", "Transactions that this instance took to a state"),
            calls: registered(all, "calls", "Calls that were judged"),
            resumptions: registered(all, "resumptions", "Open transactions taken up for a request"),
            unsettled: registered(all, "unsettled_transactions", "Those in the whole store"),
            invariants: registered(
                all,
                "invariant_events",
                "What each invariant did in the whole store, since this instance began",
            ),
            counted: Mutex::default(),
            comparisons: registered(
                all,
                "candidate_tasks",
                "Tasks by how the candidate policy's verdict differs",
            ),
            webhook_failures: registered(all, "webhook_failures", "Attempts in a row that have failed"),
            connections: registered(all, "connections", "Connections that are open"),
            seconds,
            registry,
        }
    }

    pub(super) fn count_reload(&self, succeeded: bool) {
        let outcome = if succeeded { "loaded" } else { "refused" };
        self.reloads.get_or_create(&[("outcome", outcome.to_owned())]).inc();
    }

    /// Leaves out of the counts what the audit log has so far.
    pub(super) fn start_counting(&self, store: &Store) -> Result<(), RuntimeError> {
        *self.counted.lock().unwrap_or_else(PoisonError::into_inner) = store.last_sequence()?;
        Ok(())
    }

    /// They are read from the audit log, so they cover every instance, adapter and command that shares the store.
    fn count_invariant_events(&self, store: &Store) -> Result<(), RuntimeError> {
        let counter = |name: &str, event: &str| {
            self.invariants
                .get_or_create_owned(&[("invariant", name.to_owned()), ("event", event.to_owned())])
        };
        // A series that appeared only with its first event would show no increase for that.
        for invariant in &store.current_policy()?.0.0.invariants {
            let events: &[&str] = match invariant.severity {
                Severity::Warn => &["warned"],
                Severity::Hold => &["held", "approved", "denied"],
                Severity::Abort => &["stopped"],
            };
            events.iter().for_each(|event| _ = counter(&invariant.name, event));
        }
        let mut counted = self.counted.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            let (records, end) = store.follow_log(*counted, INVARIANT_EVENTS, 1000)?;
            for (name, event) in records.iter().flat_map(|record| record.invariant_events()) {
                counter(name, event).inc();
            }
            *counted = end;
            if records.len() < 1000 {
                return Ok(());
            }
        }
    }

    pub(super) fn text(&self, store: &Store) -> Result<String, RuntimeError> {
        use runtime::State::{Aborting, Held, Open, Promoted, Validated, Validating};
        self.count_invariant_events(store)?;
        for (difference, count) in store.count_comparisons()? {
            self.comparisons.get_or_create(&[("difference", runtime::word(&difference))]).set(count as i64);
        }
        let webhooks = store.webhooks()?;
        self.webhook_failures.clear();
        for webhook in webhooks {
            self.webhook_failures.get_or_create(&[("webhook", webhook.id)]).set(webhook.failures as i64);
        }
        let unsettled = store.count_unsettled()?;
        for state in [Open, Validating, Held, Validated, Promoted, Aborting] {
            let count = unsettled.iter().find(|(own, _)| *own == state).map_or(0, |(_, count)| *count);
            self.unsettled.get_or_create(&[("state", state.to_string())]).set(count);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        Ok(text)
    }
}

impl Observer for Metrics {
    fn resumed(&self, was_cached: bool) {
        let from = if was_cached { "memory" } else { "journal" };
        self.resumptions.get_or_create(&[("from", from.to_owned())]).inc();
    }

    fn answered_call(&self, status: String) {
        self.calls.get_or_create(&[("status", status)]).inc();
    }

    fn entered(&self, id: &TransactionId, state: runtime::State) {
        self.transactions.get_or_create(&[("state", state.to_string())]).inc();
        match state {
            runtime::State::Open => _ = tracing::Span::current().record("transaction", &id.0),
            _ => tracing::info!(transaction = %id, %state, "a transaction has moved on"),
        }
    }
}

fn registered<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// The middleware around every request. It also adds the headers that every answer has.
pub(super) async fn observe(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let is_known = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE];
    let method = if is_known.contains(request.method()) { request.method().as_str() } else { "other" };
    let (method, began) = (method.to_owned(), Instant::now());
    let span = tracing::info_span!("request", method, route, caller = Empty, transaction = Empty);
    let mut response = next.run(request).instrument(span.clone()).await;

    let (status, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
    if status >= 400 || !matches!(route.as_str(), "/healthz" | "/metrics") {
        tracing::info!(parent: &span, status, seconds, "answered");
    }
    let [method, route] = [("method", method), ("route", route)];
    metrics.seconds.get_or_create(&[method.clone(), route.clone()]).observe(seconds);
    metrics.requests.get_or_create(&[method, route, ("status", status.to_string())]).inc();
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
