//! Where a call's paths really lead, and the labels that it reads from and leaves on files.

use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use serde_json::Map;

use super::Hook;
use super::ledger::Mark;
use crate::runtime::Place;
use crate::runtime::error::Result;
use crate::runtime::labels::{Namer, Names, name_of, probe};
use crate::tools::command::glob::FileGlob;
use crate::tools::normal::normal_path;
use crate::tools::{Capability, Role, UNTRUSTED, built_in};
use crate::trace::{Body, Call, EventId, ToolResult};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

impl Hook<'_> {
    pub(super) fn real(&self, path: &str) -> PathBuf {
        real(&self.event.folder(), path)
    }

    /// Where a file tool's one target leads, if that is through a link.
    pub(super) fn real_target(&self, call: &Call) -> Option<String> {
        let tool = self.runtime.policy.tool(&call.tool).filter(|tool| tool.capability.is_file())?;
        let path = call.arguments.as_ref()?.get(&tool.with_role(Role::Target).next()?.key)?.as_str()?;
        let as_written = normal_path(&name_of(&absolute(&self.real("."), path)));
        Some(name_of(&self.real(path))).filter(|real| *real != as_written)
    }

    /// The labels of what the call reads that its own text does not show: those that were left on the files,
    /// and those of their real names.
    pub(super) fn labels_read(&self, call: &Call) -> Result<Names> {
        let (policy, mut labels) = (&self.runtime.policy, Names::new());
        let normal = policy.normalise(call);
        if normal.tool.as_ref().is_some_and(|tool| tool.capability == Capability::MemoryRead) {
            labels.extend(self.journal.labels_of_memory(&[])?);
        }
        let mut namer = Namer::new(policy);
        for path in &normal.reads.items {
            let real = self.real(path.as_str());
            labels.extend(self.journal.labels_of_file(&real)?);
            if real != Path::new(path.as_str()) {
                let as_written = namer.labels(path.as_str()).clone();
                labels.extend(namer.labels(&name_of(&real)).difference(&as_written).cloned());
            }
        }
        for glob in &normal.reads.globs {
            let stem = stem(glob);
            let folder = self.real(&stem);
            for (file, label) in self.journal.labels_under(&folder)? {
                if !labels.contains(&label) && fits(glob, &stem, &folder, &file) {
                    labels.insert(label);
                }
            }
        }
        Ok(labels)
    }

    /// The labels that its result will have, whatever it says.
    pub(super) fn labels_expected(&self, call: &Call) -> Result<Names> {
        let mut labels = self.labels_read(call)?;
        labels.extend(probe(&self.runtime.policy, call, [ToolResult::new(EventId(0), String::new(), false)]));
        Ok(labels)
    }

    /// An effect may send the files that it reads, so their labels go into the trace before it.
    pub(super) fn attach_labelled(&mut self, call: &Call) -> Result<Vec<EventId>> {
        let normal = self.runtime.policy.normalise(call);
        let mut labels = if normal.is_effect { self.labels_read(call)? } else { Names::new() };
        labels.remove(UNTRUSTED);
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        let call =
            self.ledger.add(Body::Call(attachment("(a file that the next call reads)")), Mark::default());
        let labels = Vec::from_iter(labels);
        let result = ToolResult { hidden: true, labels, ..ToolResult::new(call, String::new(), false) };
        Ok(vec![self.ledger.add(Body::Result(result), Mark::default())])
    }

    /// The files that a call is about to write keep the labels that reach it, for other conversations.
    pub(super) fn leave_labels(&mut self, id: EventId) -> Result<()> {
        self.standing.on(&self.ledger.events, id);
        let Some((call, normal)) = self.standing.gate.facts.call(id) else { return Ok(()) };
        let mut places: Vec<Place> =
            normal.writes.items.iter().map(|path| Place::File(self.real(path.as_str()))).collect();
        if normal.tool.as_ref().is_some_and(|tool| tool.capability == Capability::MemoryWrite) {
            places.push(Place::Memory(String::new()));
        }
        if places.is_empty() {
            return Ok(());
        }
        let mut labels = self.labels_expected(call)?;
        labels.remove(UNTRUSTED);
        labels.extend(self.standing.labels_of(id));
        if labels.iter().any(|label| label != UNTRUSTED) {
            self.standing.unlabelled = 0;
        }
        self.ledger.labels.extend(places.into_iter().map(|place| (place, labels.clone())));
        Ok(())
    }
}

/// The runtime's own record of a file that was read for the agent.
pub(super) fn attachment(path: &str) -> Call {
    let arguments = Some(Map::from_iter([("path".to_owned(), path.into())]));
    Call { tool: built_in::ATTACH.to_owned(), arguments: arguments.into(), ..Call::default() }
}

pub(super) fn absolute(folder: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// With every link followed, whether or not there is anything at the end.
pub(super) fn real(folder: &Path, path: &str) -> PathBuf {
    let (mut real, mut rest, mut links) = (PathBuf::new(), absolute(folder, path), 0);
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return real,
            Some(Component::ParentDir) => _ = real.pop(),
            Some(Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        rest = parts.as_path().to_owned();
        // Under /proc, links lead where they do for this process, not for the agent.
        if let Some(target) =
            fs::read_link(&real).ok().filter(|_| links < MOST_LINKS && !real.starts_with("/proc"))
        {
            real.pop();
            (rest, links) = (target.join(rest), links + 1);
        }
    }
}

/// The part of a glob before its first wildcard, as it is written.
pub(super) fn stem(glob: &FileGlob) -> String {
    let text = glob.to_string();
    text[..text.find('*').and_then(|star| text[..star].rfind('/')).map_or(0, |slash| slash + 1)].to_owned()
}

/// Whether a glob could stand for the file with this real path.
pub(super) fn could_be(folder: &Path, glob: &FileGlob, file: &Path) -> bool {
    let stem = stem(glob);
    fits(glob, &stem, &real(folder, &stem), file)
}

/// `folder` is where the glob's stem leads.
fn fits(glob: &FileGlob, stem: &str, folder: &Path, file: &Path) -> bool {
    let inside = file.strip_prefix(folder).ok().filter(|inside| !inside.as_os_str().is_empty());
    inside.is_some_and(|inside| glob.could_be(&format!("{stem}{}", name_of(inside))))
}
