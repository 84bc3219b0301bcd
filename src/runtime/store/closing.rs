//! Closes a conversation that commits each call, once its host has ended the session or it has been idle for its time.
//!
//! Its secret values are erased, and its labels stay. A host may resume any session, so it can still go on, as
//! tainted as it was. That holds even once it has been pruned.

use std::time::SystemTime;

use serde_json::json;

use super::Store;
use crate::Policy;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::labels::Names;
use crate::runtime::task::Retained;
use crate::runtime::{Backlog, Runtime, RuntimeError, Task};
use crate::tools::SECRET;

impl Store {
    /// Erases the secret values of a conversation that commits each call, when its session has ended. It keeps its
    /// labels, and goes on if the session is resumed.
    ///
    /// # Errors
    /// If the journal cannot be written.
    pub fn close_conversation(&self, name: &str) -> Result<(), RuntimeError> {
        let journal = self.journal()?;
        match journal.conversation(name)?.pop() {
            Some(last) if last.mode.commits_each_call() => self.close(&journal, &last),
            _ => Backlog::of(&self.home, name)?.blank(),
        }
    }

    /// Ends a conversation that commits each call, if there is one, because its model has forgotten it.
    pub(crate) fn clear_conversation(&self, name: &str) -> Result<()> {
        let journal = self.journal()?;
        let exists = !journal.conversation(name)?.is_empty() || journal.retained(name)?.is_some();
        if exists { journal.end_conversation(name) } else { Ok(()) }
    }

    /// What the conversation's last transaction was run by, if it has one.
    pub(crate) fn runtime_of(&self, name: &str) -> Result<Option<Runtime>> {
        let journal = self.journal()?;
        let Some(last) = journal.conversation(name)?.pop() else { return Ok(None) };
        Ok(Some(Runtime::with_store(policy_of(&journal, &last)?, self.clone()).with_mode(last.mode)))
    }

    /// `last` is the conversation's last transaction. Nothing is done if an event has come since it was read.
    pub(super) fn close(&self, journal: &Journal, last: &Entry) -> Result<()> {
        let Some((_, name)) = &last.conversation else { return Ok(()) };
        let backlog = Backlog::of(&self.home, name)?;
        let _lock = backlog.lock()?;
        let now = journal.entry(&last.id)?;
        if now.version != last.version {
            return Ok(());
        }
        backlog.blank()?;
        if now.is_closed {
            return Ok(());
        }
        Task::load(self, journal, now, &policy_of(journal, last)?)?.close()
    }

    /// Ends each closed conversation that began before `time`, so that it can be pruned. An empty one takes its name
    /// and its labels, in case the session is resumed.
    pub(super) fn end_closed(&self, journal: &Journal, time: SystemTime) -> Result<()> {
        for last in journal.closed_before(time)? {
            let Some((_, name)) = &last.conversation else { continue };
            journal.atomically(|| {
                if !journal.entry(&last.id)?.is_closed {
                    return Ok(());
                }
                let Retained { mut labels, erased } = Retained::of(journal, name)?.unwrap_or_default();
                // The model has seen these values, and they can no longer be recognised.
                labels.extend((!erased.is_empty()).then(|| SECRET.to_owned()));
                replace(journal, name, labels, false)
            })?;
        }
        Ok(())
    }

    /// Likewise for each staged conversation that nobody has ended, and that has been idle since `time`. One that cannot
    /// be read is left as it is, and the others are still ended.
    pub(super) fn end_idle(&self, journal: &Journal, time: SystemTime) -> Result<()> {
        let end = |last: &Entry| {
            let Some((_, name)) = &last.conversation else { return Ok(()) };
            let task = Task::load(self, journal, last.clone(), &policy_of(journal, last)?)?;
            let (labels, has_totals) = (task.labels_to_retain(), task.has_totals());
            journal.atomically(|| {
                journal.lock("conversation", name)?;
                let is_idle = journal.conversation(name)?.last().is_some_and(|now| now.id == last.id);
                if is_idle { replace(journal, name, labels, has_totals) } else { Ok(()) }
            })
        };
        Vec::from_iter(journal.idle_before(time)?.iter().map(end)).into_iter().collect()
    }
}

/// Ends the conversation, and has an empty one take its name and these labels.
fn replace(journal: &Journal, name: &str, labels: Names, has_lost_totals: bool) -> Result<()> {
    journal.end_conversation(name)?;
    let conversation = journal.add_conversation(name, has_lost_totals)?;
    journal.keep_retained(conversation, &json!(Retained { labels, erased: Vec::new() }))
}

/// Its secrets must go even if a later release no longer compiles its policy.
fn policy_of(journal: &Journal, entry: &Entry) -> Result<Policy> {
    journal.policy(entry).or_else(|error| Policy::coding().map_err(|_| error))
}
