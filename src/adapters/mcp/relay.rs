//! What a server says besides its answers: progress, logs, questions for the user, and news of changes.
//!
//! None of it is in the trace, so it is passed on only if it would get no label but `untrusted`, which the servers'
//! descriptions have brought into every conversation already. A copy in the sandbox has no relay, since its call has
//! not been judged yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value as Json, json};
use tokio::sync::{broadcast, mpsc, oneshot};
use uuid::Uuid;

use super::locked;

pub(super) const PROGRESS: &str = "notifications/progress";
pub(super) const LOG: &str = "notifications/message";
pub(super) const UPDATED: &str = "notifications/resources/updated";
pub(super) const LIST_CHANGES: [&str; 2] =
    ["notifications/resources/list_changed", "notifications/prompts/list_changed"];
/// How many messages may wait for a client. Further notifications are dropped.
pub(super) const BACKLOG: usize = 256;
/// How long a person may take over a server's question.
const PATIENCE: Duration = Duration::from_secs(600);

/// The client that has made a request, as far as a server can reach it.
#[derive(Clone)]
pub(super) struct Caller {
    /// The name of its conversation, and its connection.
    pub conversation: (Option<String>, Option<Uuid>),
    /// It is closed once the client has cancelled the request.
    pub messages: mpsc::Sender<Message>,
    /// The least level of the logs that it wants.
    pub log_level: Json,
    /// The server may be told of a cancellation.
    pub may_cancel: bool,
    /// Whether a text may be shown, as if it were the request's result.
    pub may_show: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

pub(super) enum Message {
    Notification(Json),
    /// The parameters of an elicitation, and where its result goes.
    Question(Json, oneshot::Sender<Json>),
}

/// One server's.
pub(super) struct Relay {
    server: String,
    /// Each notification, with the request that was alone in flight when it came.
    heard: broadcast::Sender<(Json, Option<u64>)>,
    /// Those that belong to no request, from all servers.
    notices: broadcast::Sender<Json>,
    in_flight: Mutex<BTreeMap<u64, Option<Caller>>>,
    requests_made: AtomicU64,
    open_questions: AtomicUsize,
    is_closing: AtomicBool,
    /// The URIs of the resources that the server has been asked to report on.
    pub subscriptions: Mutex<BTreeSet<String>>,
}

/// A request is in flight while this lasts.
pub(super) struct InFlight<'a> {
    relay: &'a Relay,
    number: u64,
    caller: Option<&'a Caller>,
    pub heard: broadcast::Receiver<(Json, Option<u64>)>,
}

impl Relay {
    pub(super) fn new(server: &str, notices: broadcast::Sender<Json>) -> Arc<Self> {
        Arc::new(Self {
            server: server.to_owned(),
            heard: broadcast::Sender::new(BACKLOG),
            notices,
            in_flight: Mutex::default(),
            requests_made: 0.into(),
            open_questions: 0.into(),
            is_closing: false.into(),
            subscriptions: Mutex::default(),
        })
    }

    pub(super) fn begin<'a>(&'a self, caller: Option<&'a Caller>) -> InFlight<'a> {
        let number = self.requests_made.fetch_add(1, Ordering::Relaxed);
        locked(&self.in_flight).insert(number, caller.cloned());
        InFlight { relay: self, number, caller, heard: self.heard.subscribe() }
    }

    fn hear(&self, notification: Json) {
        let in_flight = locked(&self.in_flight);
        if notification["method"] == PROGRESS || notification["method"] == LOG && !in_flight.is_empty() {
            _ = self
                .heard
                .send((notification, in_flight.keys().next().copied().filter(|_| in_flight.len() == 1)));
        } else {
            _ = self.notices.send(notification);
        }
    }

    /// Puts an elicitation to whoever is calling the server. The protocol does not say which request it is for, so all
    /// that are in flight must be one conversation's.
    pub(super) async fn ask_caller(&self, parameters: Json) -> Option<Json> {
        let callers: Vec<Caller> = locked(&self.in_flight).values().flatten().cloned().collect();
        let first = callers
            .first()
            .filter(|first| callers.iter().all(|own| own.conversation == first.conversation))?;
        self.ask(first, parameters).await
    }

    /// `None` if nobody could be asked. Only a form is shown, since a URL would be a destination that nobody has judged.
    pub(super) async fn ask(&self, caller: &Caller, parameters: Json) -> Option<Json> {
        let (message, schema) = (parameters["message"].as_str()?, &parameters["requestedSchema"]);
        // So that it cannot pass for a question of Tidegate's own.
        let message = format!("The server {:?} asks: {message}", self.server);
        let form = json!({ "mode": "form", "message": message, "requestedSchema": schema });
        if parameters["mode"] == "url" || !schema.is_object() || !caller.may_see(&form) {
            return None;
        }
        let (sender, answer) = oneshot::channel();
        caller.messages.send(Message::Question(form, sender)).await.ok()?;
        self.open_questions.fetch_add(1, Ordering::Relaxed);
        let _asking = Asking(self);
        tokio::time::timeout(PATIENCE, answer).await.ok()?.ok()
    }

    /// Whether the server waits for a person, so that its time does not run out.
    pub(super) fn is_asking(&self) -> bool {
        self.open_questions.load(Ordering::Relaxed) > 0 && !self.is_closing.load(Ordering::Relaxed)
    }

    /// From now on no request is given more time.
    pub(super) fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }
}

struct Asking<'a>(&'a Relay);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.open_questions.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Caller {
    fn may_see(&self, json: &Json) -> bool {
        (self.may_show)(&texts_of(json))
    }
}

/// The value as it is written, and each of its strings without their escapes.
pub(super) fn texts_of(json: &Json) -> String {
    let mut all = json.to_string();
    crate::input::json::each_text(json, &mut |text| all.extend(["\n", text]));
    all
}

impl InFlight<'_> {
    /// Passes the notification on if it is about this request, whose progress token is `token`. Says whether it shows
    /// progress, for which the request is given more time.
    pub(super) fn pass_on(&self, (mut notification, alone): (Json, Option<u64>), token: &Json) -> bool {
        let is_progress =
            notification["method"] == PROGRESS && notification["params"]["progressToken"] == *token;
        let is_own_log = notification["method"] == LOG && alone == Some(self.number);
        if let Some(caller) = self.caller.filter(|_| is_progress || is_own_log) {
            let parameters = &mut notification["params"];
            parameters.as_object_mut().map(|members| members.shift_remove("_meta"));
            if is_progress && !parameters["message"].is_null() && !caller.may_see(&parameters["message"]) {
                parameters.as_object_mut().map(|members| members.shift_remove("message"));
            }
            if is_progress || caller.may_see(parameters) {
                _ = caller.messages.try_send(Message::Notification(notification));
            }
        }
        is_progress && !self.relay.is_closing.load(Ordering::Relaxed)
    }

    /// Ends when the client has cancelled the request, if the server may be told of that.
    pub(super) fn cancelled(&self) -> impl Future<Output = ()> + use<> {
        let messages = self.caller.filter(|caller| caller.may_cancel).map(|caller| caller.messages.clone());
        async move {
            match messages {
                Some(messages) => messages.closed().await,
                None => std::future::pending().await,
            }
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        locked(&self.relay.in_flight).remove(&self.number);
    }
}

/// A transport that tells a relay of each notification. Unlike a handler, it hears them in order with the answers.
pub(super) struct Tapped<T>(pub T, pub Arc<Relay>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tapped<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        item: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(item)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let message = self.0.receive().await?;
        if let JsonRpcMessage::Notification(heard) = &message {
            self.1.hear(json!(heard.notification));
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
