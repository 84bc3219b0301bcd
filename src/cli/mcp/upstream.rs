//! The connection to one server, which is made again if it breaks.

use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::model::{ClientConfig, ClientRequest, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value as Json, json};
use tokio::sync::watch;

use super::config::{Address, Server};
use super::http::HttpClient;
use super::program::Program;
use super::stdio::Lines;
use super::trouble::Trouble;
use super::{locked, wire};

/// How long rmcp waits for a server to show that it is modern.
const PROBE: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 1_000;

pub(super) struct Upstream {
    pub server: Server,
    pub timeout: Duration,
    client: Client,
    connection: tokio::sync::Mutex<Option<RunningService<RoleClient, Client>>>,
    greeting: Mutex<Greeting>,
}

/// What was learnt of a server when it last started.
#[derive(Clone, Default)]
pub(super) struct Greeting {
    pub capabilities: Json,
    pub instructions: Option<String>,
    pub is_modern: bool,
    pub program: Option<Program>,
}

/// It declares no capability. A server that was given the client's roots would leave its own folders for them, and
/// sampling and elicitation would reach the model or the user past the gate.
#[derive(Clone)]
struct Client {
    changes: watch::Sender<()>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("tidegate", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.send_replace(());
    }
}

impl Upstream {
    /// `changes` is told when the server's tools may have changed.
    pub(super) fn new(server: Server, timeout: Duration, changes: watch::Sender<()>) -> Arc<Self> {
        let client = Client { changes };
        Arc::new(Self { server, timeout, client, connection: None.into(), greeting: Mutex::default() })
    }

    pub(super) fn greeting(&self) -> Greeting {
        locked(&self.greeting).clone()
    }

    pub(super) fn has(&self, capability: &str) -> bool {
        !locked(&self.greeting).capabilities[capability].is_null()
    }

    /// Starts the server, unless it is running.
    pub(super) async fn peer(&self) -> Result<Peer<RoleClient>, Trouble> {
        let mut connection = self.connection.lock().await;
        if let Some(running) = connection.as_ref().filter(|running| !running.peer().is_transport_closed()) {
            return Ok(running.peer().clone());
        }
        let connected = tokio::time::timeout(self.timeout, self.connect()).await;
        let connected =
            connected.unwrap_or_else(|_| Err(format!("it did not answer within {:?}", self.timeout)));
        let running = connected.map_err(|why| {
            Trouble::Unreached(format!("the server {:?} did not start: {why}", self.server.name), None)
        })?;
        let peer = running.peer().clone();
        if connection.replace(running).is_some() {
            self.client.changes.send_replace(());
        }
        Ok(peer)
    }

    async fn connect(&self) -> Result<RunningService<RoleClient, Client>, String> {
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let began = Instant::now();
        match self.connect_in(either_era).await {
            // One that starts slowly answers the probe after it was given up, and then turns the handshake down.
            Err(_) if began.elapsed() >= PROBE => self.connect_in(ClientLifecycleMode::Initialize).await,
            connected => connected,
        }
    }

    async fn connect_in(
        &self,
        era: ClientLifecycleMode,
    ) -> Result<RunningService<RoleClient, Client>, String> {
        let (client, mut process) = (self.client.clone(), None);
        let running = match &self.server.address {
            Address::Program { words, variables, folder } => {
                let mut command = tokio::process::Command::new(&words[0]);
                crate::cli::settling::hide_store(command.as_std_mut());
                command
                    .args(&words[1..])
                    .env_remove(super::listen::TOKEN)
                    .envs(variables)
                    .current_dir(folder);
                let (child, id) =
                    Lines::spawn(command).map_err(|error| format!("cannot run {:?}: {error}", words[0]))?;
                process = Some(id);
                client.serve_with_lifecycle(child, era).await
            }
            Address::Url { url, headers } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                for (name, value) in headers {
                    let header = name.parse().ok().zip(value.parse().ok());
                    config
                        .custom_headers
                        .extend([header.ok_or_else(|| format!("its header {name:?} is not valid"))?]);
                }
                let http = HttpClient::new().map_err(|error| self.explain(&error))?;
                client
                    .serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), era)
                    .await
            }
        };
        let running = running.map_err(|error| self.explain(&error))?;
        let info = running.peer().peer_info().ok_or("it did not say what it offers")?;
        *locked(&self.greeting) = Greeting {
            capabilities: json!(info.capabilities),
            instructions: info.instructions.clone(),
            is_modern: info.protocol_version.as_str() >= ProtocolVersion::V_2026_07_28.as_str(),
            program: process.and_then(Program::behind),
        };
        Ok(running)
    }

    /// The deepest cause, without the URL, which may hold a token.
    fn explain(&self, error: &(dyn std::error::Error + 'static)) -> String {
        let cause =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string();
        match &self.server.address {
            Address::Url { url, .. } => {
                let normal = url::Url::parse(url).map_or_else(|_| url.clone(), String::from);
                cause.replace(&normal, "its URL")
            }
            Address::Program { .. } => cause,
        }
    }

    pub(super) async fn request(&self, method: &str, parameters: Json) -> Result<Json, Trouble> {
        self.exchange(&self.peer().await?, method, parameters).await
    }

    /// Makes one call of another copy of the server, which is at the other end of `socket`.
    pub(super) async fn call_over(&self, socket: UnixStream, parameters: Json) -> Result<Json, Trouble> {
        let unreached = |error: &dyn std::fmt::Display| Trouble::Unreached(error.to_string(), None);
        let socket = socket.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(socket));
        let era = match self.greeting().is_modern {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
            false => ClientLifecycleMode::Initialize,
        };
        let (reader, writer) = socket.map_err(|error| unreached(&error))?.into_split();
        let running = self
            .client
            .clone()
            .serve_with_lifecycle(Lines::new(reader, writer), era)
            .await
            .map_err(|error| unreached(&error))?;
        let result = self.exchange(running.peer(), "tools/call", parameters).await;
        _ = running.cancel().await;
        result
    }

    async fn exchange(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        parameters: Json,
    ) -> Result<Json, Trouble> {
        let request = wire::typed::<ClientRequest>(&json!({ "method": method, "params": parameters }));
        let request = request.map_err(|error| Trouble::Declined(error.to_string()))?;
        let sent = peer.send_request_with_option(request, PeerRequestOptions::with_timeout(self.timeout));
        // The request's own time-out tells the server, and may wait for ever on one that reads nothing.
        let answer = tokio::time::timeout(self.timeout + Duration::from_secs(2), async {
            sent.await?.await_response().await
        });
        let lost = |what: &str| Err(Trouble::Lost(format!("the server {:?} {what}", self.server.name)));
        match answer
            .await
            .unwrap_or(Err(ServiceError::Timeout { timeout: self.timeout }))
            .map(|result| json!(result))
        {
            Ok(result) if result["resultType"].as_str().is_none_or(|kind| kind == "complete") => Ok(result),
            Ok(_) => lost("asked for further input or time, which the proxy does not pass on"),
            Err(ServiceError::McpError(error)) => Err(Trouble::of_error(&self.server.name, error)),
            Err(ServiceError::TransportSend(failure))
                if let Some(error) = failure.error.downcast_ref()
                    && let Some(trouble) = Trouble::of_http(&self.server.name, error) =>
            {
                Err(trouble)
            }
            Err(ServiceError::Timeout { .. }) => lost(&format!("did not answer within {:?}", self.timeout)),
            Err(ServiceError::TransportClosed) => lost("ended before it answered"),
            Err(error) => lost(&format!("gave no usable answer: {}", self.explain(&error))),
        }
    }

    /// Every page of a list, whose items are under `key`.
    pub(super) async fn list(&self, method: &str, key: &str) -> Result<Vec<Json>, Trouble> {
        let (mut items, mut parameters) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = self.request(method, parameters).await?;
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            // An empty cursor is still a cursor.
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(items) };
            parameters = json!({ "cursor": cursor });
        }
        Err(Trouble::Lost(format!("the server {:?} lists more than {MOST_PAGES} pages", self.server.name)))
    }

    pub(super) async fn close(&self) {
        if let Some(running) = self.connection.lock().await.take() {
            _ = tokio::time::timeout(Duration::from_secs(5), running.cancel()).await;
        }
    }
}
