//! One client's conversation. It has a thread of its own, since the runtime blocks, and so takes its calls in turn.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rmcp::ErrorData;
use serde_json::Value as Json;
use tidegate::TransactionId;
use tokio::sync::{mpsc, oneshot};

use super::observing::Observing;
use super::staging::Staging;
use super::{Proxy, locked};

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
type Job = Option<Box<dyn FnOnce(&mut dyn Keeper) + Send>>;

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
                _ = answer.send(job(keeper));
            }
        })));
        answered.await.map_err(|_| ErrorData::internal_error("the conversation has ended", None))
    }
}

/// All that are under way.
#[derive(Default)]
pub(super) struct Conversations(Mutex<Vec<(mpsc::WeakUnboundedSender<Job>, JoinHandle<()>)>>);

impl Conversations {
    const MOST: usize = 256;

    /// One with a name can be taken up again.
    pub(super) fn begin(&self, proxy: &Arc<Proxy>, name: Option<String>) -> Result<Conversation, ErrorData> {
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
            let mut keeper: Box<dyn Keeper> = match proxy.observes {
                true => Box::new(Observing::new(&proxy, name)),
                false => Box::new(Staging::new(&proxy, name)),
            };
            keeper.hear(Heard::Descriptions(super::handler::descriptions(&proxy)));
            proxy.user.iter().for_each(|words| keeper.hear(Heard::User(words.clone())));
            while let Some(Some(job)) = jobs.blocking_recv() {
                job(&mut *keeper);
            }
            keeper.end();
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
