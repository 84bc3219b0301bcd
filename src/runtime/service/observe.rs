//! Metrics, and a line of the log for each request. Neither holds any text that a client chose.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tracing::Instrument;
use tracing::field::Empty;

use super::Shared;
use crate::runtime;
use crate::runtime::state::word;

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
    pub connections: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut own = Self {
            registry: Registry::with_prefix("tidegate"),
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 16))),
            reloads: Family::default(),
            transactions: Family::default(),
            calls: Family::default(),
            resumptions: Family::default(),
            unsettled: Family::default(),
            connections: Gauge::default(),
        };
        let registry = &mut own.registry;
        registry.register("requests", "Requests that were answered", own.requests.clone());
        registry.register("request_duration_seconds", "The time to answer", own.seconds.clone());
        registry.register("policy_reloads", "Attempts to put a policy in force", own.reloads.clone());
        registry.register(
            "transactions",
            "Transactions that this instance took to a state",
            own.transactions.clone(),
        );
        registry.register("calls", "Calls that were judged", own.calls.clone());
        registry.register("resumptions", "Open transactions taken up for a request", own.resumptions.clone());
        registry.register("unsettled_transactions", "Those in the whole store", own.unsettled.clone());
        registry.register("connections", "Connections that are open", own.connections.clone());
        own
    }

    pub(super) fn count_reload(&self, succeeded: bool) {
        let outcome = if succeeded { "loaded" } else { "refused" };
        self.reloads.get_or_create(&[("outcome", outcome.to_owned())]).inc();
    }

    pub(super) fn count_transaction(&self, state: runtime::State) {
        self.transactions.get_or_create(&[("state", state.to_string())]).inc();
    }

    pub(super) fn count_call(&self, status: &impl serde::Serialize) {
        self.calls.get_or_create(&[("status", word(status))]).inc();
    }

    pub(super) fn count_resumption(&self, was_warm: bool) {
        self.resumptions
            .get_or_create(&[("from", if was_warm { "memory" } else { "journal" }.to_owned())])
            .inc();
    }

    pub(super) fn text(&self, unsettled: &[(runtime::State, i64)]) -> String {
        use runtime::State::{Aborting, Held, Open, Promoted, Validated, Validating};
        for state in [Open, Validating, Held, Validated, Promoted, Aborting] {
            let count = unsettled.iter().find(|(own, _)| *own == state).map_or(0, |(_, count)| *count);
            self.unsettled.get_or_create(&[("state", state.to_string())]).set(count);
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

pub(super) async fn request(State(service): State<Shared>, request: Request, next: Next) -> Response {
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
    service.metrics.seconds.get_or_create(&[method.clone(), route.clone()]).observe(seconds);
    service.metrics.requests.get_or_create(&[method, route, ("status", status.to_string())]).inc();
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
