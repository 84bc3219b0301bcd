//! Serves clients, on standard input or over HTTP, until they leave or a signal comes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::future::join_all;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::error::Error;
use super::handler::Handler;
use super::stdio::StdioTransport;
use super::{Proxy, TOKEN_VARIABLE, log};
use crate::digest::digest;

/// After this a legacy client must start another session, which goes on with the same conversation unless that is idle.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) async fn serve(proxy: &Arc<Proxy>) -> Result<(), Error> {
    let watch = |kind| signal(kind).map_err(Error::io("watch for signals".to_owned()));
    let (mut interrupt, mut terminate) = (watch(SignalKind::interrupt())?, watch(SignalKind::terminate())?);
    let serving = async {
        match proxy.options.listen {
            Some(address) => over_http(proxy.clone(), address).await,
            None => on_standard_input(proxy).await,
        }
    };
    tokio::select! {
        served = serving => served,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

async fn on_standard_input(proxy: &Arc<Proxy>) -> Result<(), Error> {
    match Handler::new(proxy).serve(StdioTransport::new(tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|_| Error::Ended),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::Handshake(error.to_string())),
    }
}

async fn over_http(proxy: Arc<Proxy>, address: SocketAddr) -> Result<(), Error> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
    // No web page is let in.
    let mut config = StreamableHttpServerConfig::default().enforce_origin_validation();
    match (&token, address.ip().is_loopback()) {
        (_, true) => config.allowed_hosts.push(address.ip().to_string()),
        (Some(_), false) => config = config.disable_allowed_hosts(),
        (None, false) => return Err(Error::NoToken(address)),
    }
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(IDLE_SESSION);
    let shared = proxy.clone();
    let service = StreamableHttpService::new(move || Ok(Handler::new(&shared)), Arc::new(sessions), config);
    // Digests are compared, so that the time taken tells nothing of the token.
    let expected = token.map(|token| digest(format!("Bearer {token}").as_bytes()));
    let authorise = move |request: Request, next: Next| {
        let given = request.headers().get(header::AUTHORIZATION).map(|value| digest(value.as_bytes()));
        let is_refused = expected.is_some() && given != expected;
        async move {
            if is_refused {
                let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
                return (StatusCode::UNAUTHORIZED, challenge, "give the proxy's bearer token")
                    .into_response();
            }
            next.run(request).await
        }
    };
    let endpoint = any(move |request: Request| async move { service.handle(request).await.into_response() });
    let routes = axum::Router::new()
        .route("/mcp", endpoint.clone())
        .route("/mcp/{conversation}", endpoint)
        .route("/metrics", get(metrics))
        .route_layer(axum::middleware::from_fn(authorise))
        .route("/healthz", get(health))
        .with_state(proxy);
    let unusable = |error| Error::Io(format!("listen on {address}"), error);
    let listener = tokio::net::TcpListener::bind(address).await.map_err(unusable)?;
    log(&format!("listening at http://{}/mcp", listener.local_addr().map_err(unusable)?));
    axum::serve(listener, routes).await.map_err(unusable)
}

/// Whether the store can be read, and every server is running or can be started again. It needs no token, so it says
/// no more.
async fn health(State(proxy): State<Arc<Proxy>>) -> Response {
    let servers = join_all(proxy.catalogue.upstreams.iter().map(|upstream| upstream.peer())).await;
    let store = tokio::task::spawn_blocking(move || proxy.runtime.store().answers().is_ok()).await;
    match servers.iter().all(Result::is_ok) && store.unwrap_or(false) {
        true => axum::Json(json!({ "status": "ok" })).into_response(),
        false => {
            (StatusCode::SERVICE_UNAVAILABLE, axum::Json(json!({ "status": "unavailable" }))).into_response()
        }
    }
}

async fn metrics(State(proxy): State<Arc<Proxy>>) -> Response {
    let down = proxy.catalogue.upstreams.iter().filter(|upstream| upstream.is_down()).count();
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, kind)], proxy.metrics.text(proxy.conversations.count(), down)).into_response()
}
