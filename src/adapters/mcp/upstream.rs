//! The connection to one server, which is made again if it breaks.

use std::os::unix::net::UnixStream;
use std::path::Path;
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
use super::error::ServerError;
use super::http::HttpClient;
use super::program::Program;
use super::stdio::StdioTransport;
use super::{Options, TOKEN_VARIABLE, locked, message};
use crate::runtime::Command;

/// How long rmcp waits for a server to show that it speaks the modern protocol.
const PROBE: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 1_000;

pub(super) type Connection = RunningService<RoleClient, Client>;

pub(super) struct Upstream {
    pub server: Server,
    pub timeout: Duration,
    #[cfg(target_os = "linux")]
    pub warm: super::warm::Warm,
    hidden_variables: &'static [&'static str],
    client: Client,
    connection: tokio::sync::Mutex<Option<Connection>>,
    info: Mutex<ServerInfo>,
}

/// A list that a server can be asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct List {
    pub method: &'static str,
    /// The member of the result that has the items.
    pub key: &'static str,
}

pub(super) const TOOLS: List = List { method: "tools/list", key: "tools" };
pub(super) const PROMPTS: List = List { method: "prompts/list", key: "prompts" };
pub(super) const RESOURCES: List = List { method: "resources/list", key: "resources" };
pub(super) const TEMPLATES: List = List { method: "resources/templates/list", key: "resourceTemplates" };

/// What was learnt of a server when it last started.
#[derive(Clone, Default)]
pub(super) struct ServerInfo {
    /// What it calls itself.
    pub name: Option<String>,
    pub capabilities: Json,
    pub instructions: Option<String>,
    pub is_modern: bool,
    pub program: Option<Program>,
}

/// The proxy as a server sees it. It declares no capability. A server that was given the client's roots would leave its own folders for them, and
/// sampling and elicitation would reach the model or the user past the gate.
#[derive(Clone)]
pub(super) struct Client {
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
    pub(super) fn new(server: Server, options: &Options, changes: watch::Sender<()>) -> Arc<Self> {
        let (&Options { timeout, hidden_variables, .. }, client) = (options, Client { changes });
        Arc::new(Self {
            server,
            timeout,
            #[cfg(target_os = "linux")]
            warm: Default::default(),
            hidden_variables,
            client,
            connection: None.into(),
            info: Mutex::default(),
        })
    }

    pub(super) fn info(&self) -> ServerInfo {
        locked(&self.info).clone()
    }

    /// Whether it has the capability that the list belongs to.
    pub(super) fn has(&self, list: List) -> bool {
        !locked(&self.info).capabilities[list.method.split('/').next().unwrap_or_default()].is_null()
    }

    /// The command that starts a copy of it in the sandbox. `None` unless the proxy has started it and found its process.
    pub(super) fn sandbox_command(&self, workspace: &Path) -> Option<Command> {
        let Address::Program { variables, .. } = &self.server.address else { return None };
        let mut command = self.info().program?.command(workspace);
        command.variables.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        command.timeout = Some(self.timeout);
        Some(command)
    }

    /// Starts the server, unless it is running.
    pub(super) async fn peer(&self) -> Result<Peer<RoleClient>, ServerError> {
        let mut connection = self.connection.lock().await;
        if let Some(running) = connection.as_ref().filter(|running| !running.peer().is_transport_closed()) {
            return Ok(running.peer().clone());
        }
        let connected = tokio::time::timeout(self.timeout, self.connect()).await;
        let connected =
            connected.unwrap_or_else(|_| Err(format!("it did not answer within {:?}", self.timeout)));
        let running = connected.map_err(|why| {
            ServerError::Unavailable(format!("the server {:?} did not start: {why}", self.server.name), None)
        })?;
        let peer = running.peer().clone();
        if connection.replace(running).is_some() {
            self.client.changes.send_replace(());
        }
        Ok(peer)
    }

    async fn connect(&self) -> Result<Connection, String> {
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

    async fn connect_in(&self, era: ClientLifecycleMode) -> Result<Connection, String> {
        let (client, mut process) = (self.client.clone(), None);
        let running = match &self.server.address {
            Address::Program { words, variables, folder } => {
                let mut command = tokio::process::Command::new(&words[0]);
                for name in self.hidden_variables.iter().chain([&TOKEN_VARIABLE]) {
                    command.env_remove(name);
                }
                command.args(&words[1..]).envs(variables).current_dir(folder);
                let (child, id) = StdioTransport::spawn(command)
                    .map_err(|error| format!("cannot run {:?}: {error}", words[0]))?;
                process = Some(id);
                client.serve_with_lifecycle(child, era).await
            }
            Address::Url { url, headers } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                for (name, value) in headers {
                    let header = name.parse().ok().zip(value.parse().ok());
                    let (name, value) = header.ok_or_else(|| format!("its header {name:?} is not valid"))?;
                    config.custom_headers.insert(name, value);
                }
                let http = HttpClient::new().map_err(|error| error.to_string())?;
                let transport = StreamableHttpClientTransport::with_client(http, config);
                client.serve_with_lifecycle(transport, era).await
            }
        };
        let running = running.map_err(|error| self.explain(&error))?;
        let info = running.peer().peer_info().ok_or("it did not say what it offers")?;
        *locked(&self.info) = ServerInfo {
            name: info.server_info.as_ref().map(|about| about.name.clone()),
            capabilities: json!(info.capabilities),
            instructions: info.instructions.clone(),
            is_modern: info.protocol_version.as_str() >= ProtocolVersion::V_2026_07_28.as_str(),
            program: process.and_then(Program::launched_by),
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

    pub(super) async fn request(&self, method: &str, parameters: Json) -> Result<Json, ServerError> {
        self.exchange(&self.peer().await?, method, parameters).await
    }

    /// Connects to another copy of the server, which is at the other end of `socket`.
    pub(super) async fn connect_over(&self, socket: UnixStream) -> Result<Connection, ServerError> {
        let unavailable = |error: &dyn std::fmt::Display| ServerError::Unavailable(error.to_string(), None);
        let socket = socket.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(socket));
        let era = match self.info().is_modern {
            true => ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
            false => ClientLifecycleMode::Initialize,
        };
        let (reader, writer) = socket.map_err(|error| unavailable(&error))?.into_split();
        let connecting = self.client.clone().serve_with_lifecycle(StdioTransport::new(reader, writer), era);
        let connected = tokio::time::timeout(self.timeout, connecting).await;
        connected.map_err(|error| unavailable(&error))?.map_err(|error| unavailable(&error))
    }

    pub(super) async fn exchange(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        parameters: Json,
    ) -> Result<Json, ServerError> {
        let request = message::typed::<ClientRequest>(&json!({ "method": method, "params": parameters }));
        let request = request.map_err(|error| ServerError::Rejected(error.to_string()))?;
        let sent = peer.send_request_with_option(request, PeerRequestOptions::with_timeout(self.timeout));
        // The request's own time-out tells the server, and may wait for ever on one that reads nothing.
        let answer = tokio::time::timeout(self.timeout + Duration::from_secs(2), async {
            sent.await?.await_response().await
        });
        let unanswered =
            |what: &str| Err(ServerError::Unanswered(format!("the server {:?} {what}", self.server.name)));
        let answer = answer.await.unwrap_or(Err(ServiceError::Timeout { timeout: self.timeout }));
        match answer.map(|result| json!(result)) {
            Ok(result) if result["resultType"].as_str().is_none_or(|kind| kind == "complete") => Ok(result),
            Ok(_) => unanswered("asked for further input or time, which the proxy does not pass on"),
            Err(ServiceError::McpError(error)) => Err(ServerError::from_response(&self.server.name, error)),
            Err(ServiceError::TransportSend(failure))
                if let Some(error) = failure.error.downcast_ref()
                    && let Some(error) = ServerError::from_http(&self.server.name, error) =>
            {
                Err(error)
            }
            Err(ServiceError::Timeout { .. }) => {
                unanswered(&format!("did not answer within {:?}", self.timeout))
            }
            Err(ServiceError::TransportClosed) => unanswered("ended before it answered"),
            Err(error) => unanswered(&format!("gave no usable answer: {}", self.explain(&error))),
        }
    }

    /// Every page of a list.
    pub(super) async fn list(&self, List { method, key }: List) -> Result<Vec<Json>, ServerError> {
        let (mut items, mut parameters) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = self.request(method, parameters).await?;
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            // An empty cursor is still a cursor.
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(items) };
            parameters = json!({ "cursor": cursor });
        }
        Err(ServerError::Unanswered(format!(
            "the server {:?} lists more than {MOST_PAGES} pages",
            self.server.name
        )))
    }

    pub(super) async fn close(&self) {
        #[cfg(target_os = "linux")]
        self.warm.close();
        if let Some(running) = self.connection.lock().await.take() {
            _ = tokio::time::timeout(Duration::from_secs(5), running.cancel()).await;
        }
    }
}
