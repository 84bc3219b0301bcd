//! The connection to one server, which is made again if it breaks.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rmcp::model::{
    ClientConfig, ClientRequest, ElicitRequestParams, ElicitResult, Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions, RequestContext,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value as Json, json};
use tokio::sync::{broadcast, watch};

use super::config::{Address, Server, WRAPPED_VARIABLE};
use super::error::ServerError;
use super::http::HttpClient;
use super::oauth::Tokens;
use super::program::Program;
use super::relay::{Caller, Relay, Tapped};
use super::stdio::StdioTransport;
use super::{Options, TOKEN_VARIABLE, locked, message};
use crate::runtime::Command;

/// How long rmcp waits for a server to show that it speaks the modern protocol.
const PROBE: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 1_000;
/// How often a modern server may ask for more before it answers.
const MOST_ROUNDS: usize = 32;
const MOST_SUBSCRIPTIONS: usize = 1_000;
/// The key of a modern request's `_meta` that has the least level of the logs that are wanted.
pub(super) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

pub(super) type Connection = RunningService<RoleClient, Client>;

pub(super) struct Upstream {
    pub server: Server,
    pub timeout: Duration,
    pub relay: Arc<Relay>,
    tokens: Option<Arc<Tokens>>,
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

/// The proxy as a server sees it. It offers only forms for the user. A server that was given the client's roots would
/// leave its own folders for them, and sampling would reach the model past the gate.
#[derive(Clone)]
pub(super) struct Client {
    changes: watch::Sender<()>,
    /// `None` if the user is not to be asked, as by a copy in the sandbox.
    relay: Option<Arc<Relay>>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("tidegate", env!("CARGO_PKG_VERSION"));
        if self.relay.is_some() {
            info.capabilities = message::typed(&json!({ "elicitation": { "form": {} } })).unwrap_or_default();
        }
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = match &self.relay {
            Some(relay) => relay.ask_caller(json!(request)).await,
            None => None,
        };
        let answer = answer.and_then(|answer| message::typed(&answer).ok());
        answer.ok_or_else(|| ErrorData::invalid_request("the user cannot be asked this", None))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changes.send_replace(());
    }
}

pub(super) fn is_complete(result: &Json) -> bool {
    result["resultType"].as_str().is_none_or(|kind| kind == "complete")
}

impl Upstream {
    /// `changes` is told when the server's tools may have changed.
    pub(super) fn new(
        server: Server,
        options: &Options,
        changes: watch::Sender<()>,
        notices: broadcast::Sender<Json>,
    ) -> Arc<Self> {
        let relay = Relay::new(&server.name, notices);
        let (&Options { timeout, hidden_variables, .. }, client) =
            (options, Client { changes, relay: options.approver.as_ref().map(|_| relay.clone()) });
        Arc::new(Self {
            tokens: server.login().map(|login| Arc::new(Tokens::of(login.0))),
            server,
            relay,
            timeout,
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

    /// Whether it has the capability at this JSON pointer.
    pub(super) fn offers(&self, capability: &str) -> bool {
        locked(&self.info).capabilities.pointer(capability).is_some_and(|found| *found != false)
    }

    /// Whether it has no connection, and none is being made. A call would start it again.
    pub(super) fn is_down(&self) -> bool {
        self.connection
            .try_lock()
            .is_ok_and(|own| own.as_ref().is_none_or(|own| own.peer().is_transport_closed()))
    }

    /// The folders among its arguments.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        self.info().program.iter().flat_map(Program::folders).collect()
    }

    /// Whether it has never started, because nobody has signed in to it.
    pub(super) fn awaits_sign_in(&self) -> bool {
        self.tokens.as_ref().is_some_and(|tokens| tokens.was_turned_away())
            && locked(&self.info).capabilities.is_null()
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
            let subscriptions = locked(&self.relay.subscriptions).clone();
            for uri in &subscriptions {
                _ = self.subscribe_by(&peer, uri).await;
            }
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
                for name in self.hidden_variables.iter().chain([&TOKEN_VARIABLE, &WRAPPED_VARIABLE]) {
                    command.env_remove(name);
                }
                command.args(&words[1..]).envs(variables).current_dir(folder);
                let (child, id) = StdioTransport::spawn(command)
                    .map_err(|error| format!("cannot run {:?}: {error}", words[0]))?;
                process = Some(id);
                client.serve_with_lifecycle(Tapped(child, self.relay.clone()), era).await
            }
            Address::Url { url, headers, .. } => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                for (name, value) in headers {
                    let header = name.parse().ok().zip(value.parse().ok());
                    let (name, value) = header.ok_or_else(|| format!("its header {name:?} is not valid"))?;
                    config.custom_headers.insert(name, value);
                }
                let http = HttpClient::new(self.tokens.clone()).map_err(|error| error.to_string())?;
                let transport = StreamableHttpClientTransport::with_client(http, config);
                client.serve_with_lifecycle(Tapped(transport, self.relay.clone()), era).await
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

    /// Makes a request, and passes what the server says meanwhile on to `caller`.
    pub(super) async fn request(
        &self,
        method: &str,
        mut parameters: Json,
        caller: Option<&Caller>,
    ) -> Result<Json, ServerError> {
        let peer = self.peer().await?;
        if let Some(caller) = caller.filter(|caller| self.info().is_modern && !caller.log_level.is_null()) {
            parameters["_meta"][LOG_LEVEL] = caller.log_level.clone();
        }
        let unanswered = || {
            ServerError::Unanswered(format!(
                "the server {:?} asked for input that could not be given",
                self.server.name
            ))
        };
        // A modern server asks by answering with its questions, and is then sent the request again.
        for _ in 0..MOST_ROUNDS {
            let result = self.exchange(&peer, method, parameters.clone(), caller).await?;
            if is_complete(&result) {
                return Ok(result);
            }
            let (caller, mut answers) = (
                caller.filter(|_| result["resultType"] == "input_required").ok_or_else(unanswered)?,
                json!({}),
            );
            for (key, asked) in result["inputRequests"].as_object().into_iter().flatten() {
                let form = (asked["method"] == "elicitation/create")
                    .then(|| asked["params"].clone())
                    .ok_or_else(unanswered)?;
                answers[key] = self.relay.ask(caller, form).await.ok_or_else(unanswered)?;
            }
            (parameters["inputResponses"], parameters["requestState"]) =
                (answers, result["requestState"].clone());
        }
        Err(unanswered())
    }

    /// Has the server report changes to a resource, for as long as the proxy runs.
    pub(super) async fn subscribe(&self, uri: &str) -> Result<(), ServerError> {
        let peer = self.peer().await?;
        let known = locked(&self.relay.subscriptions).clone();
        if !known.contains(uri) {
            if known.len() >= MOST_SUBSCRIPTIONS {
                return Err(ServerError::Rejected(format!(
                    "a server can have {MOST_SUBSCRIPTIONS} subscriptions"
                )));
            }
            self.subscribe_by(&peer, uri).await?;
            locked(&self.relay.subscriptions).insert(uri.to_owned());
        }
        Ok(())
    }

    async fn subscribe_by(&self, peer: &Peer<RoleClient>, uri: &str) -> Result<(), ServerError> {
        if !self.info().is_modern {
            return self.exchange(peer, "resources/subscribe", json!({ "uri": uri }), None).await.map(drop);
        }
        let failed = |error: &(dyn std::error::Error + 'static)| ServerError::Failed(self.explain(error));
        let filter =
            message::typed(&json!({ "resourceSubscriptions": [uri] })).map_err(|error| failed(&error))?;
        let listening = tokio::time::timeout(self.timeout, peer.listen(filter)).await;
        let mut subscription = listening.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        // The relay has heard each of them already.
        tokio::spawn(async move { while let Ok(Some(_)) = subscription.next().await {} });
        Ok(())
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
        let connecting = Client { relay: None, ..self.client.clone() }
            .serve_with_lifecycle(StdioTransport::new(reader, writer), era);
        let connected = tokio::time::timeout(self.timeout, connecting).await;
        connected.map_err(|error| unavailable(&error))?.map_err(|error| unavailable(&error))
    }

    /// Sends one request, and gives its result, which may not be [complete](is_complete).
    pub(super) async fn exchange(
        &self,
        peer: &Peer<RoleClient>,
        method: &str,
        parameters: Json,
        caller: Option<&Caller>,
    ) -> Result<Json, ServerError> {
        let request = message::typed::<ClientRequest>(&json!({ "method": method, "params": parameters }));
        let request = request.map_err(|error| ServerError::Rejected(error.to_string()))?;
        let unanswered =
            |what: &str| Err(ServerError::Unanswered(format!("the server {:?} {what}", self.server.name)));
        match self.await_answer(peer, request, caller).await {
            Ok(result) => Ok(result),
            Err(ServiceError::Cancelled { .. }) => {
                unanswered("was told that the client had cancelled the call")
            }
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

    /// The time-out starts again with each sign of progress. If the wait is given up, the server is told.
    async fn await_answer(
        &self,
        peer: &Peer<RoleClient>,
        request: ClientRequest,
        caller: Option<&Caller>,
    ) -> Result<Json, ServiceError> {
        let (mut in_flight, timeout) = (self.relay.begin(caller), self.timeout);
        let sent = tokio::time::timeout(
            timeout,
            peer.send_request_with_option(request, PeerRequestOptions::no_options()),
        );
        let sent = sent.await.map_err(|_| ServiceError::Timeout { timeout })??;
        let (id, token) = (json!(sent.id), json!(sent.progress_token));
        let (answer, cancelled, timer) =
            (sent.await_response(), in_flight.cancelled(), tokio::time::sleep(timeout));
        tokio::pin!(answer, cancelled, timer);
        let mut was_asking = false;
        let error = loop {
            tokio::select! {
                answer = &mut answer => {
                    while let Ok(heard) = in_flight.heard.try_recv() {
                        in_flight.pass_on(heard, &token);
                    }
                    return answer.map(|result| json!(result));
                }
                heard = in_flight.heard.recv() => if heard.is_ok_and(|heard| in_flight.pass_on(heard, &token)) {
                    timer.set(tokio::time::sleep(timeout));
                },
                () = &mut cancelled => break ServiceError::Cancelled { reason: None },
                () = &mut timer => {
                    // A server whose question has been answered meanwhile gets its whole time after that.
                    if !(std::mem::replace(&mut was_asking, self.relay.is_asking()) || was_asking) {
                        break ServiceError::Timeout { timeout };
                    }
                    timer.set(tokio::time::sleep(timeout));
                }
            }
        };
        let notice = json!({ "method": "notifications/cancelled", "params": { "requestId": id } });
        if let Ok(notice) = message::typed(&notice) {
            // A server that reads nothing would keep this waiting.
            _ = tokio::time::timeout(Duration::from_secs(2), peer.send_notification(notice)).await;
        }
        Err(error)
    }

    /// Every page of a list.
    pub(super) async fn list(&self, List { method, key }: List) -> Result<Vec<Json>, ServerError> {
        let (mut items, mut parameters) = (Vec::new(), json!({}));
        for _ in 0..MOST_PAGES {
            let page = self.request(method, parameters, None).await?;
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
        if let Some(running) = self.connection.lock().await.take() {
            _ = tokio::time::timeout(Duration::from_secs(5), running.cancel()).await;
        }
    }
}
