//! Keeps a copy of a file server running in a read-only sandbox, so that a read need not wait for one to start.
//!
//! A copy must carry nothing from one call to the next that the gate has not judged. So it is replaced once it has run
//! another program, a file with a label has been opened, or one of its answers has been refused.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::catalogue::Item;
use super::forward::Forwarder;
use super::upstream::{Connection, Upstream};
use super::{Proxy, locked, log};
use crate::runtime::{ReadOnlySandbox, Reader, Reading, Request};

/// How long reads do without a copy after one could not be started.
const PAUSE: Duration = Duration::from_secs(600);
/// A copy costs memory, inotify watches and a little time, so one that is not used for this long is ended.
const IDLE: Duration = Duration::from_secs(600);
/// If others have opened more files than this between two calls, a new copy is quicker than a look at each.
const MOST_CHECKED: usize = 1_000;

/// By the name of the server, and the workspace.
#[derive(Default)]
pub(super) struct Warm(Mutex<HashMap<(String, PathBuf), Shared>>);

type Shared = Arc<Mutex<State>>;

#[derive(Default)]
struct State {
    copy: Option<Copy>,
    failed: Option<Instant>,
    /// Whether there has been a read since the last look.
    was_used: bool,
    is_closed: bool,
}

struct Copy {
    /// Until its first call.
    socket: Option<UnixStream>,
    connection: Option<Connection>,
    sandbox: ReadOnlySandbox,
}

impl Warm {
    fn of(&self, upstream: &Upstream, workspace: &Path) -> Shared {
        locked(&self.0).entry((upstream.server.name.clone(), workspace.to_owned())).or_default().clone()
    }

    pub(super) fn close(&self) {
        self.all().iter().for_each(|state| *locked(state) = State { is_closed: true, ..State::default() });
    }

    fn all(&self) -> Vec<Shared> {
        locked(&self.0).values().cloned().collect()
    }
}

impl State {
    /// The copy, which is started if there is none.
    fn copy(&mut self, proxy: &Proxy, upstream: &Upstream, workspace: &Path) -> Option<&mut Copy> {
        if self.copy.is_none() && !self.is_closed && self.failed.is_none_or(|time| time.elapsed() > PAUSE) {
            match ReadOnlySandbox::start(
                &proxy.runtime,
                workspace,
                &proxy.sandbox_command(upstream, workspace)?,
            ) {
                Ok((sandbox, socket)) => {
                    self.copy = Some(Copy { socket: Some(socket), connection: None, sandbox })
                }
                Err(error) => {
                    log(&format!(
                        "reads in {} will be slow, each with a server of its own: {error}",
                        workspace.display()
                    ));
                    self.failed = Some(Instant::now());
                }
            }
        }
        self.copy.as_mut()
    }
}

impl Proxy {
    /// Starts a copy of each server in its first workspace. One for another, or one that has been idle, is started by
    /// the next read.
    pub(super) fn keep_warm(self: &Arc<Self>, tools: &[&Item]) {
        for tool in tools {
            let workspace = self.workspace_for(tool, &Json::Null).unwrap_or(self.workspace());
            self.replace(&tool.upstream, workspace, None);
        }
        let proxy = self.clone();
        self.reactor.spawn(async move {
            loop {
                tokio::time::sleep(IDLE).await;
                for state in proxy.warm.all() {
                    tokio::task::spawn_blocking(move || {
                        let State { copy, was_used, .. } = &mut *locked(&state);
                        copy.take_if(|_| !std::mem::take(was_used));
                    });
                }
            }
        });
    }

    /// Gives up the server's copy, if it has one, and starts another in the background.
    pub(super) fn renew_copy(self: &Arc<Self>, upstream: &Arc<Upstream>, workspace: &Path) {
        let old = locked(&self.warm.of(upstream, workspace)).copy.take();
        self.replace(upstream, workspace, old);
    }

    fn replace(self: &Arc<Self>, upstream: &Arc<Upstream>, workspace: &Path, old: Option<Copy>) {
        let (proxy, state) = (self.clone(), self.warm.of(upstream, workspace));
        let (upstream, workspace) = (upstream.clone(), workspace.to_owned());
        self.reactor.spawn_blocking(move || {
            // Under the lock, so that the proxy waits for it before it exits.
            let mut state = locked(&state);
            drop(old);
            state.copy(&proxy, &upstream, &workspace);
        });
    }

    /// Has the copy of the tool's server answer a call.
    pub(super) fn reader(self: &Arc<Self>, tool: &Item, workspace: &Path, forwarder: &Forwarder) -> Reader {
        let (proxy, tool, workspace, forwarder) =
            (self.clone(), tool.clone(), workspace.to_owned(), forwarder.clone());
        Reader(Arc::new(move |request, has_label| {
            proxy.read(&tool, &workspace, &forwarder, request, has_label)
        }))
    }

    fn read(
        self: &Arc<Self>,
        tool: &Item,
        workspace: &Path,
        forwarder: &Forwarder,
        request: &Request,
        has_label: &dyn Fn(&Path) -> bool,
    ) -> Option<Reading> {
        let (upstream, state) = (&tool.upstream, self.warm.of(&tool.upstream, workspace));
        let mut state = locked(&state);
        state.was_used = true;
        state.copy.take_if(|copy| {
            let opened = copy.sandbox.opened().filter(|opened| opened.len() <= MOST_CHECKED);
            opened.is_none_or(|opened| opened.iter().any(|file| has_label(file)))
        });
        let copy = state.copy(self, upstream, workspace)?;
        if let Some(socket) = copy.socket.take() {
            copy.connection = self.reactor.block_on(upstream.connect_over(socket)).ok();
            copy.sandbox.mark_ready();
        }
        let Some(connection) = &copy.connection else {
            (state.copy, state.failed) = (None, Some(Instant::now()));
            return None;
        };
        let answer = forwarder.answer_by(tool, request, connection);
        let reading = answer.zip(copy.sandbox.opened()).map(|(answer, opened)| Reading { answer, opened });
        let is_clean = |reading: &Reading| !reading.opened.iter().any(|file| has_label(file));
        if !(reading.as_ref().is_some_and(is_clean) && copy.sandbox.has_run_nothing()) {
            self.replace(upstream, workspace, state.copy.take());
        }
        reading
    }
}
