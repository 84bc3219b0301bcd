//! The labels that pass between tasks: those that a call finds on the files and memory entries that it reads, and those
//! that it leaves on what it writes at once. What waits in a shadow or an outbox gets its labels at commit.

use std::path::{Path, PathBuf};

use super::Task;
use super::recorder::Write;
use super::sources::Sources;
use super::step::Step;
use crate::runtime::error::Result;
use crate::runtime::labels::{self, Certainty, Names, PathLabels, attachment, memory_written};
use crate::runtime::paths::{fits, stem};
use crate::runtime::{Executor, Place, name_of};
use crate::tools::call::NormalCall;
use crate::tools::{Capability, SECRET, UNTRUSTED, built_in};
use crate::trace::{Call, EventId};

impl Task {
    /// What the labels of the file with this name are kept on.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.recorder.entry.file(&self.folder, name)
    }

    /// The labels of what the call reads that its own text does not show: those that were left there, and those of
    /// the files' real names.
    pub(crate) fn stored_labels(&self, call: &Call) -> Result<Names> {
        let (normal, mut labels) = (self.policy.normalise(call), Names::new());
        if normal.tool.as_ref().is_some_and(|tool| tool.capability == Capability::MemoryRead) {
            // A key that is not known could be any entry's.
            let keys = normal.target.items.iter().filter(|_| normal.target.gap.is_none());
            labels.extend(self.journal.labels_of_memory(&Vec::from_iter(keys.map(|key| key.as_str())))?);
        }
        let (mut by_path, is_resource) = (None, call.tool == built_in::RESOURCE);
        for name in normal.reads.items.iter().map(|path| path.as_str()) {
            let file = self.file(name);
            labels.extend(self.journal.labels_of_file(&file)?);
            if !self.recorder.entry.is_clients() && (file != Path::new(name) || is_resource) {
                let by_path = by_path
                    .get_or_insert_with(|| PathLabels::new(&self.policy).within(self.recorder.folders()));
                // The policy's rules about file tools do not apply to a resource by themselves.
                let known = if is_resource { Names::new() } else { by_path.labels(name).clone() };
                for path in [file.as_path()].into_iter().chain(file.strip_prefix(self.recorder.workspace())) {
                    labels.extend(by_path.labels(&name_of(path)).difference(&known).cloned());
                }
            }
        }
        for glob in normal.reads.globs.iter().chain(&normal.expanded) {
            let stem = stem(glob);
            let folder = self.file(&stem);
            for (file, label) in self.journal.labels_under(&folder)? {
                if !labels.contains(&label) && fits(glob, &stem, &folder, &file) {
                    labels.insert(label);
                }
            }
        }
        // The text of a resource is only its server's word for what the file holds.
        labels.extend(is_resource.then(|| UNTRUSTED.to_owned()));
        Ok(labels)
    }

    /// The labels that the runtime gives to this result of the call.
    pub(crate) fn labels_of_result(&self, call: &Call, text: &str, failed: bool) -> Result<Names> {
        let is_plain_read =
            self.policy.tool(&call.tool).is_some_and(|tool| tool.capability == Capability::FileRead);
        let mut labels = if failed && is_plain_read { Names::new() } else { self.stored_labels(call)? };
        if self.mode().executor == Executor::Host {
            labels.extend(self.labels_shown(call, text)?);
        }
        Ok(labels)
    }

    /// The labels that its result will have, whatever that says.
    pub(super) fn labels_expected(&self, call: &Call, certainty: Certainty) -> Result<Names> {
        Ok(&self.stored_labels(call)? | &labels::of_call(&self.policy, call, certainty))
    }

    /// An effect may send the files that it reads, so their labels go into the trace before it.
    pub(super) fn attach_stored_labels(&mut self, step: &mut Step, normal: &NormalCall) -> Result<()> {
        if normal.is_effect {
            let labels = self.stored_labels(&step.call)?;
            step.from.extend(self.recorder.attach(attachment("(a file that the next call reads)"), labels));
        }
        Ok(())
    }

    /// What a call is about to write outside any shadow gets its labels first, since another task may read it at any
    /// moment and it may outlast an abort.
    pub(super) fn leave_labels(&mut self, event: EventId) -> Result<()> {
        let Some((call, normal)) = self.facts().call(event) else { return Ok(()) };
        let mut places = memory_written(normal);
        places.extend(self.files_written(normal).map(Place::File));
        if places.is_empty() {
            return Ok(());
        }
        // A doubt is enough to ask about a call, but would taint every later conversation if it were stored.
        let certainty = if self.mode().commits_each_call() { Certainty::Known } else { Certainty::Possible };
        let mut labels = self.labels_expected(call, certainty)?;
        // A command's output is untrusted for want of a label, which says nothing of its files unless it fetched them.
        labels.retain(|label| label != UNTRUSTED || normal.is_effect);
        if labels.contains(SECRET)
            && !normal.writes.is_empty()
            && (self.only_loads_secrets(call, normal)?
                || Sources::new(self, call, normal).stays_among_credentials()?)
        {
            labels.remove(SECRET);
        }
        labels.extend(self.recorder.labels.of_event_if(self.facts(), event, certainty));
        if labels.iter().any(|label| label != UNTRUSTED) {
            self.recorder.unlabelled = 0;
        }
        self.recorder.write(Write::Labels(places.into_iter().map(|place| (place, labels.clone())).collect()));
        Ok(())
    }
}
