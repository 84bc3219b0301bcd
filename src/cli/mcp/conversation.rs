//! One client's conversation. It has a thread of its own, since the runtime blocks, and so takes its calls in turn.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::Value as Json;
use tidegate::TransactionId;
use tokio::sync::{mpsc, oneshot};

use super::membership::Membership;
use super::observing::Observing;
use super::staging::Staging;
use super::{CONVERSATIONS, Proxy, locked};

/// What a conversation does with a client's requests.
pub(super) trait Keeper {
    /// Notes what the model has been shown or told, for the trace.
    fn hear(&mut self, heard: Heard);
    fn call(&mut self, tool: &str, arguments: Json) -> Reply;
    /// Records a person's answer. Gives a result if that ends the matter; otherwise the call is to be made again.
    fn decide(&mut self, _: &Question, _is_approved: bool, _person: &str) -> Option<Json> {
        None
    }
    fn end(self: Box<Self>) {}
}

pub(super) enum Heard {
    /// The servers' own words about their tools.
    Descriptions(String),
    User(String),
}

pub(super) struct Reply {
    /// In the form of a tool's result.
    pub result: Json,
    /// For a resource or a prompt, the server's own result, if the model may see all of it.
    pub whole: Option<Json>,
    /// What to ask a person first, if there is a way.
    pub question: Option<Question>,
}

impl From<Json> for Reply {
    fn from(result: Json) -> Self {
        Self { result, whole: None, question: None }
    }
}

#[derive(Clone)]
pub(super) struct Question {
    pub transaction: TransactionId,
    pub events: Vec<usize>,
    pub is_commit: bool,
    pub text: String,
}

/// `None` ends the conversation, as does the last handle's going.
type Job = Option<Box<dyn FnOnce(Result<&mut dyn Keeper, String>) + Send>>;

#[derive(Clone)]
pub(super) struct Conversation(mpsc::UnboundedSender<Job>);

impl Conversation {
    pub(super) async fn with<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Keeper) -> R + Send + 'static,
    ) -> Result<R, ErrorData> {
        let (answer, answered) = oneshot::channel();
        _ = self.0.send(Some(Box::new(|keeper| {
            // A request that was given up while it waited, a commit above all, is not carried out.
            if !answer.is_closed() {
                _ = answer.send(keeper.map(job));
            }
        })));
        let answer = answered.await.unwrap_or_else(|_| Err("the conversation has ended".to_owned()));
        answer.map_err(|reason| ErrorData::internal_error(reason, None))
    }
}

/// All that are under way.
#[derive(Default)]
pub(super) struct Conversations(Mutex<Vec<(mpsc::WeakUnboundedSender<Job>, JoinHandle<()>)>>);

impl Conversations {
    const MOST: usize = 256;

    /// A client over HTTP can go without a word, so one that names no conversation is taken to have left once it is idle.
    pub(super) fn begin(
        &self,
        proxy: &Arc<Proxy>,
        name: Option<String>,
        is_over_http: bool,
    ) -> Result<Conversation, ErrorData> {
        let mut all = locked(&self.0);
        all.retain(|(_, thread)| !thread.is_finished());
        if all.len() >= Self::MOST {
            return Err(ErrorData::internal_error(
                format!("the proxy already has {} conversations", Self::MOST),
                None,
            ));
        }
        let (proxy, (sender, mut jobs)) = (proxy.clone(), mpsc::unbounded_channel::<Job>());
        let work = move || {
            let patience = if is_over_http && name.is_none() { proxy.idle } else { Duration::MAX };
            let mut next = jobs.blocking_recv();
            while let Some(Some(first)) = next {
                next = match join(&proxy, name.as_deref()) {
                    Ok((mut keeper, membership)) => {
                        let mut waited = Ok(Some(Some(first)));
                        while let Ok(Some(Some(job))) = waited {
                            job(Ok(&mut *keeper));
                            membership.iter().for_each(Membership::touch);
                            waited = proxy
                                .reactor
                                .block_on(async { tokio::time::timeout(patience, jobs.recv()).await });
                        }
                        keeper.end();
                        drop(membership);
                        waited.unwrap_or_else(|_| jobs.blocking_recv())
                    }
                    Err(reason) => {
                        first(Err(reason));
                        jobs.blocking_recv()
                    }
                };
            }
        };
        // As much as the main thread has, where the other commands judge.
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(work);
        all.push((
            sender.downgrade(),
            thread.map_err(|error| ErrorData::internal_error(error.to_string(), None))?,
        ));
        Ok(Conversation(sender))
    }

    pub(super) fn end_all(&self) {
        let all = std::mem::take(&mut *locked(&self.0));
        all.iter().filter_map(|(jobs, _)| jobs.upgrade()).for_each(|jobs| _ = jobs.send(None));
        all.into_iter().for_each(|(_, thread)| _ = thread.join());
    }
}

/// Takes up the conversation of that name, or else the default one.
fn join(proxy: &Arc<Proxy>, name: Option<&str>) -> Result<(Box<dyn Keeper>, Option<Membership>), String> {
    let (name, membership) = match name {
        Some(name) => (if proxy.observes { CONVERSATIONS.to_owned() } else { proxy.prefix() } + name, None),
        None => Membership::join(proxy).map(|membership| (membership.name.clone(), Some(membership)))?,
    };
    membership.iter().for_each(Membership::touch);
    let mut keeper: Box<dyn Keeper> = match proxy.observes {
        true => Box::new(Observing::new(proxy, &name)),
        false => {
            Box::new(Staging::new(proxy, name, membership.is_some()).map_err(|error| error.to_string())?)
        }
    };
    keeper.hear(Heard::Descriptions(super::handler::descriptions(proxy)));
    proxy.user.iter().for_each(|words| keeper.hear(Heard::User(words.clone())));
    Ok((keeper, membership))
}

/// What the model has been shown or told, and the trace does not have yet.
#[derive(Default)]
pub(super) struct Backlog {
    pub waiting: std::collections::VecDeque<Heard>,
    descriptions: String,
    user: String,
}

impl Backlog {
    /// Hosts send the same again with each request.
    pub(super) fn add(&mut self, heard: Heard) {
        let (last, text) = match &heard {
            Heard::Descriptions(text) => (&mut self.descriptions, text),
            Heard::User(text) => (&mut self.user, text),
        };
        if last != text {
            last.clone_from(text);
            self.waiting.push_back(heard);
        }
    }
}
