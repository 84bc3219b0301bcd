//! A transaction while it is open. Every adapter records messages, proposes calls and gives their results through a
//! [`Task`], and only its [`Mode`] differs.

mod databases;
mod deadlines;
mod effects;
mod ending;
mod erasing;
mod fingerprint;
mod hiding;
mod immediate;
mod inspection;
mod judging;
mod opening;
mod printing;
mod recorder;
mod screening;
mod shadow;
mod sources;
mod step;
mod stored_labels;
mod turn;
mod unmasking;
mod unseen;
mod withholding;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use thin_vec::ThinVec;

use super::error::Result;
use super::journal::Journal;
use super::journal::claim::Claim;
use super::journal::transactions::Entry;
use super::record::Mark;
use super::{Mode, RuntimeError, Store, later};
use crate::facts::Facts;
use crate::trace::{Body, Call, Event, EventId, Grant, Influence, Speaker};
use crate::workspace::Shadow;
use crate::{Policy, Verdict};
pub(crate) use erasing::Retained;
use immediate::Attachments;
pub(crate) use opening::TaskCache;
#[cfg(all(feature = "mcp", target_os = "linux"))]
pub(crate) use opening::protected;
use recorder::{Recorder, Write};
#[cfg(feature = "cli")]
pub(crate) use shadow::routes::{routes, take_proxy_setting};
use shadow::{Drafts, Stage};
#[cfg(feature = "serve")]
pub(super) use turn::INTERRUPTED;

/// Its methods change it in memory, and [`Task::save`] writes what they did.
pub(crate) struct Task {
    recorder: Recorder,
    policy: Policy,
    store: Store,
    journal: Journal,
    /// `None` if it commits each call. Its conversation has a lock instead.
    claim: Option<Arc<Claim>>,
    /// `None` unless the runtime carries out its calls.
    shadow: Option<Shadow>,
    drafts: Drafts,
    /// If it commits each call, those of the calls that this process has in flight.
    attachments: BTreeMap<EventId, Attachments>,
    retained: Retained,
    /// Where relative paths start.
    folder: PathBuf,
    /// An invariant has failed for good. Nothing more is run.
    stopped_by: Option<Verdict>,
    /// If it commits each call, how long after its last step its conversation is over.
    idle_time: Option<Duration>,
}

impl Task {
    pub(crate) fn entry(&self) -> &Entry {
        &self.recorder.entry
    }

    pub(crate) fn mode(&self) -> Mode {
        self.entry().mode
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    /// For a task that commits each call, the folder of its conversation's first event.
    pub(crate) fn workspace(&self) -> &Path {
        self.recorder.workspace()
    }

    #[cfg(feature = "cli")]
    pub(super) fn own_folder(&self) -> PathBuf {
        self.journal.folders().join(&self.entry().id.0)
    }

    /// The trace of its whole conversation.
    pub(crate) fn facts(&self) -> &Facts {
        self.recorder.facts()
    }

    pub(crate) fn first_event(&self) -> EventId {
        self.recorder.first()
    }

    pub(crate) fn last_event(&self) -> Option<EventId> {
        self.facts().len().checked_sub(1).map(EventId)
    }

    pub(crate) fn call(&self, event: EventId) -> Option<&Call> {
        if let Body::Call(call) = &self.facts().events.get(event.0)?.body { Some(call) } else { None }
    }

    pub(crate) fn mark(&self, event: EventId) -> Option<&Mark> {
        self.recorder.marks.get(&event)
    }

    /// The calls whose own results may still come, the latest first.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = EventId> {
        let (mut in_flight, mut presumed) = (
            self.recorder.in_flight.iter().rev().peekable(),
            self.recorder.placeholders.keys().rev().peekable(),
        );
        std::iter::from_fn(move || {
            if in_flight.peek() > presumed.peek() { in_flight.next() } else { presumed.next() }.copied()
        })
    }

    /// The event in the native trace format.
    pub(super) fn line(&self, event: EventId) -> String {
        self.recorder.line(event)
    }

    /// Only before its first call.
    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.recorder.entry.mode = mode;
        self.recorder.write(Write::Entry);
    }

    /// Writes all that has changed since it was last saved, or none of it. After an error the task is of no more use.
    pub(crate) fn save(&mut self) -> Result<()> {
        if let Some(time) = self.idle_time {
            self.recorder.entry.expires = later(time);
        }
        self.recorder.save(&self.journal)
    }

    /// As [`Task::save`], for a host that shows the model nothing of a call before its result is saved. A read that has
    /// only begun then needs no sync of its own: if the power fails first, it has changed nothing and told nobody.
    pub(super) fn save_until_result(&mut self) -> Result<()> {
        match self.recorder.has_only_begun_reads() {
            true => self.journal.clone().atomically_unsynced(|| self.save()),
            false => self.save(),
        }
    }

    /// Whether [starting](Task::start) the call changes the task.
    pub(super) fn is_in_outbox(&self, call: EventId) -> bool {
        self.recorder.effect(call).is_some()
    }

    /// Waits for the journal's other writers, and makes one write of all that `steps` save.
    pub(crate) fn atomically<T>(&mut self, steps: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.journal.clone().atomically(|| steps(self))
    }

    /// Records the system prompt or the user's own words.
    pub(crate) fn message(&mut self, speaker: Speaker, text: String) -> Result<()> {
        if speaker == Speaker::User {
            self.presume_results(EventId(0))?;
        }
        self.recorder.push(Body::Message(speaker, text));
        Ok(())
    }

    /// Records text in the user's or the system's role that a model or a tool wrote, from all that the model has seen.
    /// If the model has not yet acted in this task, the text came from elsewhere, and is untrusted.
    pub(crate) fn relay(&mut self, text: String, evidence: Json) -> Result<()> {
        let (facts, evidence) = (self.facts(), self.influences(evidence)?);
        // The last event may be one that the model was never shown.
        let from = facts.all().rev().map(EventId).find(|event| !facts.lineage().is_veiled(*event));
        let is_prompt = |event: &Event| {
            matches!(
                event.body,
                Body::Grant(_) | Body::Message(Speaker::System | Speaker::User | Speaker::Relay, _)
            )
        };
        let from = from.filter(|_| !facts.events[self.first_event().0..].iter().all(is_prompt));
        let message = Body::Message(Speaker::Relay, text);
        self.recorder.push(Event { from: from.into_iter().collect(), evidence, ..message.into() });
        Ok(())
    }

    /// Records such text with the event that wrote it. With no author, it is untrusted.
    pub(crate) fn relay_from(&mut self, author: Option<EventId>, text: String) {
        self.recorder
            .push(Event { from: author.into_iter().collect(), ..Body::Message(Speaker::Relay, text).into() });
    }

    pub(crate) fn grant(&mut self, grant: Json) -> Result<()> {
        self.recorder.push(Body::Grant(Grant::from_json(grant).map_err(RuntimeError::Malformed)?));
        Ok(())
    }

    /// Reads the host's evidence about the event that comes next.
    fn influences(&self, evidence: Json) -> Result<ThinVec<Influence>> {
        Influence::list_from_json(evidence, &self.facts().events).map_err(RuntimeError::Malformed)
    }

    /// `None` unless it has a shadow.
    fn stage(&mut self) -> Option<Stage<'_>> {
        let Self { recorder, policy, journal, claim, shadow, drafts, .. } = self;
        Some(Stage { shadow: shadow.as_mut()?, claim: claim.as_ref()?, drafts, journal, policy, recorder })
    }

    /// If it is resumable, has its shadow saved in the same write as the calls that changed it.
    fn snapshot(&mut self) -> Result<()> {
        if let Some(stage) = self.stage().filter(|stage| stage.recorder.entry.mode.is_resumable) {
            let snapshot = stage.shadow.snapshot().map_err(RuntimeError::workspace)?;
            stage.claim.sync()?;
            stage.recorder.write(Write::Snapshot(snapshot));
        }
        Ok(())
    }
}
