//! A client's request while its server works on it, and what the client hears meanwhile or between requests.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Mutex;

use rmcp::{Peer, RoleServer};
use serde_json::{Value as Json, json};
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::elicitation::Question;
use super::error::Error;
use super::relay::{LIST_CHANGES, LOG, Message, PROGRESS, UPDATED, texts_of};
use super::session::Reply;
use super::{Proxy, locked, message};
use crate::tools::built_in::READ;

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Dropping it cancels the request.
pub(super) struct Running {
    pub reply: Pin<Box<dyn Future<Output = Result<Reply, Error>> + Send>>,
    pub messages: mpsc::Receiver<Message>,
}

/// A question that waits for its answer.
pub(super) enum Open {
    Approval(Question),
    /// A server's, with its request and where the answer goes.
    Server(Running, oneshot::Sender<Json>),
}

pub(super) enum Step {
    Answered(Result<Reply, Error>),
    /// The server has a question for the user.
    Asked(Json, oneshot::Sender<Json>),
}

impl Running {
    /// Passes notifications on until it is answered or has a question. `token` is the client's own, for progress.
    pub(super) async fn step(&mut self, client: &Peer<RoleServer>, token: &Json, log_level: &Json) -> Step {
        let pass_on = |mut notification: Json| async move {
            let is_progress = notification["method"] == PROGRESS;
            if is_progress {
                notification["params"]["progressToken"] = token.clone();
            }
            if if is_progress { !token.is_null() } else { is_wanted(&notification, log_level) } {
                notify(client, &notification).await;
            }
        };
        loop {
            tokio::select! {
                Some(message) = self.messages.recv() => match message {
                    Message::Notification(notification) => pass_on(notification).await,
                    Message::Question(form, answer) => return Step::Asked(form, answer),
                },
                reply = &mut self.reply => {
                    while let Ok(Message::Notification(notification)) = self.messages.try_recv() {
                        pass_on(notification).await;
                    }
                    return Step::Answered(reply);
                }
            }
        }
    }
}

/// Whether the log's level is at least `least`. With none, no log is wanted.
fn is_wanted(log: &Json, least: &Json) -> bool {
    let rank = |level: &Json| LOG_LEVELS.iter().position(|known| level == known);
    rank(least).is_some() && rank(&log["params"]["level"]) >= rank(least)
}

/// Says whether the client is still there.
pub(super) async fn notify(client: &Peer<RoleServer>, notification: &Json) -> bool {
    match message::typed(notification) {
        Ok(notification) => client.send_notification(notification).await.is_ok(),
        Err(_) => true,
    }
}

/// What a client has asked to hear of.
#[derive(Default)]
pub(super) struct Interests {
    pub resources: Mutex<BTreeSet<String>>,
    pub log_level: Mutex<Json>,
}

/// The notifications that belong to no request, from now on.
pub(super) struct News {
    tool_changes: watch::Receiver<()>,
    notices: broadcast::Receiver<Json>,
}

impl News {
    pub(super) fn of(proxy: &Proxy) -> Self {
        Self { tool_changes: proxy.catalogue.changes(), notices: proxy.catalogue.notices.subscribe() }
    }

    /// The next for a client with these interests.
    pub(super) async fn next(&mut self, proxy: &Proxy, interests: &Interests) -> Option<Json> {
        loop {
            tokio::select! {
                changed = self.tool_changes.changed() => {
                    return changed.ok().map(|()| json!({ "method": "notifications/tools/list_changed" }));
                }
                notice = self.notices.recv() => {
                    if let Some(notice) = notice.ok().and_then(|notice| interests.select(proxy, &notice)) {
                        return Some(notice);
                    }
                }
            }
        }
    }
}

impl Interests {
    /// What the client is told of a notification that belongs to no request. News of a change has none of the server's
    /// own text. Over HTTP, a log could be about another client's work.
    fn select(&self, proxy: &Proxy, notice: &Json) -> Option<Json> {
        let (method, mut parameters) = (notice["method"].as_str()?, notice["params"].clone());
        parameters.as_object_mut().map(|members| members.shift_remove("_meta"));
        if LIST_CHANGES.contains(&method) {
            Some(json!({ "method": method }))
        } else if method == UPDATED {
            let uri = parameters["uri"].as_str().filter(|uri| locked(&self.resources).contains(*uri))?;
            Some(json!({ "method": method, "params": { "uri": uri } }))
        } else {
            let is_shown = method == LOG
                && proxy.options.listen.is_none()
                && is_wanted(notice, &locked(&self.log_level))
                && proxy.may_show(READ, &json!({ "what": LOG }), &texts_of(&parameters));
            is_shown.then(|| json!({ "method": method, "params": parameters }))
        }
    }
}
