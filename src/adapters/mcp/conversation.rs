//! The conversations that clients have with the proxy, and the order in which their requests run.
//!
//! Requests start in the order in which they came, each on a thread of its own, since the runtime blocks. Calls run
//! together. A commit, or the end of the conversation, waits for all that came before it and runs alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::error::Error;
use super::session::Session;
use super::{Proxy, locked};

const MOST_CONVERSATIONS: usize = 256;
/// How many calls of one conversation run together.
const MOST_CALLS: u32 = 32;
/// One for each call, and as many again for standard input and output and for looking up hosts.
pub(super) const MOST_THREADS: usize = 2 * MOST_CONVERSATIONS * MOST_CALLS as usize;

/// Tells conversations apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// `None` for the default conversation.
    pub name: Option<String>,
    /// The connection that it ends with. `None` if HTTP clients share it.
    pub connection: Option<Uuid>,
}

#[derive(Default)]
pub(super) struct Conversations(Mutex<HashMap<Key, Arc<Conversation>>>);

impl Conversations {
    /// The conversation, which is begun if need be.
    pub(super) fn get(&self, key: Key) -> Result<Arc<Conversation>, Error> {
        let mut all = locked(&self.0);
        if all.len() >= MOST_CONVERSATIONS && !all.contains_key(&key) {
            return Err(Error::TooManyConversations(MOST_CONVERSATIONS));
        }
        let conversation = all.entry(key).or_insert_with_key(|key| {
            let (name, permits) = (key.name.clone(), Arc::new(Semaphore::new(MOST_CALLS as usize)));
            Arc::new(Conversation { name, permits, session: Mutex::default(), idle_timer: Mutex::default() })
        });
        Ok(conversation.clone())
    }

    pub(super) fn count(&self) -> usize {
        locked(&self.0).len()
    }

    /// Ends the conversations whose keys are chosen. Each stays listed until it has ended, so that the proxy waits
    /// for it before it exits.
    pub(super) async fn end(&self, is_chosen: impl Fn(&Key) -> bool) {
        let mut chosen = locked(&self.0).clone();
        chosen.retain(|key, _| is_chosen(key));
        for (key, conversation) in chosen {
            conversation.close_session(true).await;
            locked(&self.0).remove(&key);
        }
    }
}

pub(super) struct Conversation {
    name: Option<String>,
    /// A call takes one, and what runs alone takes all. They are given out in order.
    permits: Arc<Semaphore>,
    /// Opened by the first request, and by the first after an idle time.
    session: Mutex<Option<Arc<Session>>>,
    idle_timer: Mutex<Option<JoinHandle<()>>>,
}

impl Conversation {
    /// Runs a request when its turn comes. If the future is dropped before then, the request is not carried out.
    pub(super) async fn run<R: Send + 'static>(
        self: Arc<Self>,
        proxy: Arc<Proxy>,
        is_alone: bool,
        request: impl FnOnce(&Session) -> R + Send + 'static,
    ) -> Result<R, Error> {
        self.in_turn(if is_alone { MOST_CALLS } else { 1 }, move |this| {
            let session = match &mut *locked(&this.session) {
                Some(session) => session.clone(),
                none => none.insert(Arc::new(Session::open(&proxy, this.name.as_deref())?)).clone(),
            };
            let answer = request(&session);
            session.touch();
            // A client over HTTP can leave without a word, so one that names no conversation has left once it is idle.
            if proxy.options.listen.is_some() && this.name.is_none() {
                let (later, idle) = (this.clone(), tokio::time::sleep(proxy.options.idle));
                let timer = tokio::spawn(async move {
                    idle.await;
                    later.close_session(false).await;
                });
                locked(&this.idle_timer).replace(timer).inspect(JoinHandle::abort);
            }
            Ok(answer)
        })
        .await?
    }

    /// Drops the session. With `is_final`, later requests fail; otherwise the next opens another.
    async fn close_session(self: Arc<Self>, is_final: bool) {
        let close = move |this: &Arc<Self>| {
            locked(&this.idle_timer).take().inspect(JoinHandle::abort);
            locked(&this.session).take();
            if is_final {
                this.permits.close();
            }
        };
        _ = self.in_turn(MOST_CALLS, close).await;
    }

    async fn in_turn<R: Send + 'static>(
        self: Arc<Self>,
        permits: u32,
        work: impl FnOnce(&Arc<Self>) -> R + Send + 'static,
    ) -> Result<R, Error> {
        let permits = self.permits.clone().acquire_many_owned(permits).await.map_err(|_| Error::Ended)?;
        let working = tokio::task::spawn_blocking(move || {
            let _held = permits;
            work(&self)
        });
        working.await.map_err(|_| Error::Ended)
    }
}
