//! The ways in which a process comes to hold a task: it begins one, resumes one, or follows a conversation that commits
//! each call.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::Task;
use super::erasing::Retained;
use super::fingerprint::{Change, Fingerprint};
use super::recorder::Recorder;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::attachment;
use crate::runtime::record::Record;
use crate::runtime::settle::requests::is_for_client;
use crate::runtime::{Backlog, RequestError, Runtime, RuntimeError, State, Store, TransactionId};
use crate::trace::EventId;
use crate::workspace::Shadow;
use crate::{Options, Outcome, Policy};

/// What a process remembers of a task between two steps, to spare it reading the trace again. The journal is the truth:
/// a cache that it has moved on from is dropped.
pub(crate) struct TaskCache {
    recorder: Recorder,
    retained: Retained,
    fingerprint: Fingerprint,
}

impl TaskCache {
    /// Does now the indexing that the next verdict would begin with.
    pub(crate) fn prepare(&mut self) {
        let recorder = &mut self.recorder;
        recorder.gate.move_present(EventId(recorder.gate.facts.len()));
        recorder.gate.index();
        recorder.labels.update(&recorder.gate.facts);
    }
}

impl Task {
    fn new(store: &Store, journal: &Journal, recorder: Recorder) -> Self {
        Self {
            policy: recorder.facts().policy.clone(),
            folder: recorder.workspace().to_owned(),
            recorder,
            store: store.clone(),
            journal: journal.clone(),
            claim: None,
            shadow: None,
            drafts: Default::default(),
            attachments: Default::default(),
            retained: Retained::default(),
            stopped_by: None,
            idle_time: None,
        }
    }

    /// `is_shared` lets it begin while other transactions of its conversation are open.
    pub(crate) fn begin(
        runtime: &Runtime,
        conversation: Option<&str>,
        is_shared: bool,
        workspace: &Path,
    ) -> Result<Self> {
        let Runtime { store, policy, options, mode, lifetime, requester } = runtime;
        mode.check()?;
        let mut entry = Entry::new(workspace.to_owned(), *mode, options, *lifetime)?;
        entry.requester.clone_from(requester);
        if entry.is_clients() {
            return Err(RequestError::UnsupportedMode("only the service has clients").into());
        } else if !mode.has_shadow() || mode.commits_each_call() {
            entry.workspace =
                workspace.canonicalize().map_err(RuntimeError::io("open the workspace", workspace))?;
        }
        if mode.commits_each_call() {
            conversation.map_or(Ok(()), |name| store.journal()?.require_room_in(name, *mode))?;
            let mut task =
                Self::follow(runtime, conversation.unwrap_or(&entry.id.0), &entry.workspace, None)?;
            return task.catch_up(|_, _| {}).map(|()| task);
        }
        let journal = store.journal()?;
        // A commit that died half way must be finished before anything reads its files.
        store.recover_locally(&journal)?;
        let claim = Arc::new(journal.claim_with_folder(&entry.id)?);
        let open = || {
            let shadow = mode
                .has_shadow()
                .then(|| Shadow::create(workspace, claim.shadow(), protected(store, policy)));
            let shadow = shadow.transpose().map_err(RuntimeError::workspace)?;
            shadow.iter().for_each(|shadow| entry.workspace = shadow.root().to_owned());
            journal.begin_staged(&mut entry, conversation, is_shared, policy)?;
            let recorder = read(&journal, entry, policy, options.clone())?;
            let mut task =
                Self { claim: Some(claim.clone()), shadow, ..Self::new(store, &journal, recorder) };
            task.follow_pruned()?;
            task.snapshot().and_then(|()| task.save()).map(|()| task)
        };
        open().inspect_err(|_| claim.clear())
    }

    /// Takes up an open task that no process is at work on, and whose files are not on another host. Also says whether the cache was current.
    pub(crate) fn resume(
        store: &Store,
        journal: &Journal,
        id: &TransactionId,
        cache: impl FnOnce() -> Option<TaskCache>,
    ) -> Result<(Self, bool)> {
        let (claim, entry) = store.wait_for_claim(journal, id)?;
        let (policy, mode, options) = (journal.policy(&entry)?, entry.mode, entry.options());
        if entry.state != State::Open {
            let reason = if entry.is_clients() { journal.agent_report(id)?.1 } else { entry.remark };
            return Err(RequestError::NotOpen { state: entry.state, reason }.into());
        } else if !mode.is_resumable {
            return Err(RequestError::NotResumable(id.clone()).into());
        } else if entry.has_expired() {
            return Err(RuntimeError::Expired);
        }
        let cached =
            cache().map(|cache| cache.recorder).filter(|cached| cached.entry.version == entry.version);
        let was_cached = cached.is_some();
        let mut task =
            Self::new(store, journal, cached.map_or_else(|| read(journal, entry, &policy, options), Ok)?);
        if mode.has_shadow() {
            let snapshot =
                journal.manifest(id)?.ok_or_else(|| RuntimeError::Altered("the manifest".to_owned()))?;
            let shadow = Shadow::reopen(&snapshot, claim.shadow(), protected(store, &policy));
            task.shadow = Some(shadow.map_err(RuntimeError::workspace)?);
        }
        task.follow_pruned()?;
        // A client's task is aborted in the write that stops it.
        if !task.entry().is_clients() {
            // Its last process may have been stopped, and have died before it said so.
            let verdict = task.recorder.gate.so_far()?;
            task.stopped_by = Some(verdict)
                .filter(|own| own.outcome() == Outcome::Abort && !mode.repairs() && !mode.observes());
        }
        task.claim = Some(claim);
        task.interrupt_abandoned()?;
        task.save().map(|()| (task, was_cached))
    }

    /// Ends the calls in flight whose maker has died. Whoever was making one held the task's claim, unless it is a
    /// client, or the service making reads under a claim on the first of them.
    fn interrupt_abandoned(&mut self) -> Result<()> {
        let in_flight = self.recorder.in_flight.iter().copied();
        let mut dispatched = in_flight.filter(|call| self.entry().is_clients() && !self.is_for_client(*call));
        let first_alive = dispatched.find(|call| self.journal.claim_call(&self.entry().id, *call).is_err());
        self.interrupt(|task, call| {
            let may_be_alive = first_alive.is_some_and(|first| first <= call) && task.only_reads(call);
            !task.is_for_client(call) && !may_be_alive
        })
    }

    /// Whether the call is for a client of the service to make.
    pub(crate) fn is_for_client(&self, call: EventId) -> bool {
        self.call(call).is_some_and(|call| is_for_client(self.mode(), &self.policy, &call.tool))
    }

    pub(crate) fn only_reads(&self, call: EventId) -> bool {
        self.call(call).is_some_and(|call| self.policy.only_reads(&call.tool))
    }

    /// The task as the journal has it, to be read or closed.
    pub(crate) fn load(store: &Store, journal: &Journal, entry: Entry, policy: &Policy) -> Result<Self> {
        let retained =
            entry.conversation.as_ref().map(|(_, name)| Retained::of(journal, name)).transpose()?;
        let options = entry.options();
        let task = Self::new(store, journal, read(journal, entry, policy, options)?);
        Ok(Self { retained: retained.flatten().unwrap_or_default(), ..task })
    }

    /// Takes up a conversation that commits each call. Its last transaction goes on, unless the policy or the mode has
    /// changed. A new one is written with its first step. Hold the conversation's [lock](Backlog::lock) until that is saved.
    pub(crate) fn follow(
        runtime: &Runtime,
        name: &str,
        folder: &Path,
        cache: Option<TaskCache>,
    ) -> Result<Self> {
        let Runtime { store, policy, options, mode, lifetime, requester } = runtime;
        let (journal, change) = match &cache {
            Some(cache) => cache.fingerprint.journal(store)?,
            None => (store.journal()?, Change::Unlogged),
        };
        let mut earlier = journal.conversation(name)?;
        if earlier.last().is_some_and(|last| !last.mode.commits_each_call()) {
            return Err(RequestError::UnsupportedMode(
                "this conversation's tasks are staged, so it cannot commit each call",
            )
            .into());
        }
        let is_current = |cache: &TaskCache| {
            let cached = &cache.recorder.entry;
            change != Change::Unlogged
                && earlier.last().is_some_and(|last| last.id == cached.id && last.version == cached.version)
        };
        let now = options.now.unwrap_or_else(SystemTime::now);
        let (mut recorder, retained) = match cache.filter(is_current) {
            Some(cache) => (cache.recorder, cache.retained),
            None => {
                let digest = journal.policy_digest(policy);
                let last = earlier.pop_if(|last| last.policy == digest && last.mode == *mode);
                let (is_new, conversation) =
                    (last.is_none(), earlier.last().and_then(|last| last.conversation.clone()));
                let entry = match last {
                    Some(last) => last,
                    None => Entry {
                        conversation,
                        requester: requester.clone(),
                        ..Entry::new(folder.to_owned(), *mode, options, *lifetime)?
                    },
                };
                let record = Record::after(earlier, &journal, &entry, policy)?;
                let options = Options { now: Some(now), ..options.clone() };
                let mut recorder = Recorder::new(entry, policy, options, record, Vec::new());
                recorder.to_join = is_new.then(|| name.to_owned());
                (recorder, Retained::of(&journal, name)?.unwrap_or_default())
            }
        };
        recorder.set_time(now);
        if change == Change::Logged {
            recorder.unlabelled = 0;
        }
        let task = Self::new(store, &journal, recorder);
        Ok(Self { retained, folder: folder.to_owned(), idle_time: Some(*lifetime), ..task })
    }

    /// For a task that commits each call, waits for the other processes of its conversation and takes in what they
    /// have added. Keep the lock until the step is saved.
    pub(crate) fn lock(&mut self, runtime: &Runtime) -> Result<Option<File>> {
        let joined = self.entry().conversation.as_ref().map(|(_, name)| name);
        let Some(name) =
            self.recorder.to_join.as_ref().or(joined).filter(|_| self.mode().commits_each_call())
        else {
            return Ok(None);
        };
        let lock = Backlog::of(&self.store.home, name)?.lock()?;
        let known = if self.recorder.to_join.is_some() {
            self.recorder.earlier.last().map(|(entry, _)| entry)
        } else {
            Some(self.entry())
        };
        let version = |entry: &Entry| (entry.id.clone(), entry.version);
        if self.journal.conversation(name)?.last().map(version) != known.map(version) {
            let current = Self::follow(runtime, name, &self.folder, None)?;
            self.attachments = std::mem::replace(self, current).attachments;
            self.catch_up(|_, _| {})?;
        }
        self.recorder.unlabelled = 0;
        Ok(Some(lock))
    }

    /// Gives the conversation its past, if it has nothing in the journal yet. `adopt` adds what the host knows of that, and is told whether an earlier
    /// conversation of the same name was pruned. The labels that had reached the model in that one are added after.
    pub(crate) fn catch_up(&mut self, adopt: impl FnOnce(&mut Self, bool)) -> Result<()> {
        let Some(name) = self.recorder.to_join.as_ref().filter(|_| self.recorder.earlier.is_empty()) else {
            return Ok(());
        };
        let pruned = Retained::of(&self.journal, name)?;
        adopt(self, pruned.is_some());
        self.show_pruned(pruned);
        Ok(())
    }

    /// Gives a staged conversation that has no events the labels of the pruned one whose place it took, if any.
    fn follow_pruned(&mut self) -> Result<()> {
        if let Some((_, name)) = self.entry().conversation.as_ref().filter(|_| self.facts().events.is_empty())
        {
            self.show_pruned(Retained::of(&self.journal, name)?);
        }
        Ok(())
    }

    fn show_pruned(&mut self, pruned: Option<Retained>) {
        if let Some(labels) = pruned.map(|pruned| pruned.labels).filter(|labels| !labels.is_empty()) {
            self.show(attachment("(the conversation before it was pruned)"), String::new(), labels);
        }
    }

    /// Only after every step has been saved.
    pub(crate) fn into_cache(self) -> TaskCache {
        // Only a process that follows one conversation stays long enough to need it.
        let fingerprint = self.idle_time.and_then(|_| Fingerprint::of(&self.store, &self.journal).ok());
        TaskCache {
            recorder: self.recorder,
            retained: self.retained,
            fingerprint: fingerprint.unwrap_or_default(),
        }
    }
}

fn read(journal: &Journal, entry: Entry, policy: &Policy, options: Options) -> Result<Recorder> {
    let (record, effects) = (Record::load(journal, &entry, policy)?, journal.effects(&entry.id)?);
    Ok(Recorder::new(entry, policy, options, record, effects))
}

/// What no task may touch.
pub(crate) fn protected(store: &Store, policy: &Policy) -> Vec<std::path::PathBuf> {
    [&policy.0.files[..], &store.protected].concat()
}
