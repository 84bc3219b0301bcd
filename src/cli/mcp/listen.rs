//! Serves clients, on standard input or over HTTP, until they leave or a signal comes.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::signal::unix::{SignalKind, signal};

use super::asking::Outstanding;
use super::conversation::Conversations;
use super::handler::{Front, Handler};
use super::stdio::Lines;
use super::{Arguments, Proxy, digest, note};
use crate::cli::Failure;

/// The variable with the bearer token that HTTP clients must give.
pub(super) const TOKEN: &str = "TIDEGATE_MCP_TOKEN";
/// After this a legacy client must start another session, which goes on with the same conversation unless that is idle.
const IDLE_SESSION: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn serve(proxy: &Arc<Proxy>, arguments: &Arguments) -> Result<(), Failure> {
    let front = Arc::new(Front {
        proxy: proxy.clone(),
        conversations: Conversations::default(),
        named: Mutex::default(),
        outstanding: Outstanding::new()
            .map_err(|error| Failure::Input(format!("cannot make a key: {error}")))?,
    });
    let served = proxy.reactor.block_on(async {
        let watch = |kind| signal(kind).map_err(|error| format!("cannot watch for signals: {error}"));
        let (mut interrupt, mut terminate) =
            (watch(SignalKind::interrupt())?, watch(SignalKind::terminate())?);
        let serving = async {
            match arguments.listen {
                Some(address) => over_http(&front, address).await,
                None => on_standard_input(Handler::new(&front, arguments.conversation.clone())).await,
            }
        };
        tokio::select! {
            served = serving => served,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });
    front.conversations.end_all();
    served.map_err(Failure::Input)
}

async fn on_standard_input(handler: Handler) -> Result<(), String> {
    match handler.serve(Lines::new(tokio::io::stdin(), tokio::io::stdout())).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(format!("the client did not begin as an MCP client does: {error}")),
    }
}

async fn over_http(front: &Arc<Front>, address: SocketAddr) -> Result<(), String> {
    let token = std::env::var(TOKEN).ok().filter(|token| !token.is_empty());
    // No web page is let in.
    let mut config = StreamableHttpServerConfig::default().enforce_origin_validation();
    match (&token, address.ip().is_loopback()) {
        (_, true) => config.allowed_hosts.push(address.ip().to_string()),
        (Some(_), false) => config = config.disable_allowed_hosts(),
        (None, false) => return Err(format!("{address} can be reached from other machines, so set {TOKEN}")),
    }
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(IDLE_SESSION);
    let front = front.clone();
    let service =
        StreamableHttpService::new(move || Ok(Handler::new(&front, None)), Arc::new(sessions), config);
    // Digests are compared, so that the time taken tells nothing of the token.
    let expected = token.map(|token| digest(format!("Bearer {token}").as_bytes()));
    let endpoint = axum::routing::any(move |request: Request| async move {
        let given = request.headers().get(header::AUTHORIZATION).map(|value| digest(value.as_bytes()));
        if expected.is_some() && given != expected {
            let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
            return (StatusCode::UNAUTHORIZED, challenge, "give the proxy's bearer token").into_response();
        }
        service.handle(request).await.into_response()
    });
    let routes = axum::Router::new().route("/mcp", endpoint.clone()).route("/mcp/{conversation}", endpoint);
    let unusable = |error| format!("cannot listen on {address}: {error}");
    let listener = tokio::net::TcpListener::bind(address).await.map_err(unusable)?;
    note(&format!("listening at http://{}/mcp", listener.local_addr().map_err(unusable)?));
    axum::serve(listener, routes).await.map_err(unusable)
}
