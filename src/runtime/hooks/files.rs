//! Where a call's paths really lead, and the labels that it reads from and leaves on files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Map;

use super::Hook;
use super::ledger::Mark;
use crate::runtime::Place;
use crate::runtime::error::Result;
use crate::runtime::labels::{Namer, Names, name_of, probe};
pub(super) use crate::runtime::loss::paths::{absolute, could_be, real, stem};
use crate::runtime::loss::paths::{fits, likeliest};
use crate::tools::normal::normal_path;
use crate::tools::{Capability, Role, UNTRUSTED, built_in};
use crate::trace::{Body, Call, EventId, ToolResult};

/// A larger file is not compared with what a search printed.
const MOST_COMPARED: u64 = 1 << 20;
/// A shorter line could be in any file.
const TELLING_LENGTH: usize = 8;

/// Programs that print the lines of the files in a folder.
const SEARCHERS: [&str; 10] = ["grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "ugrep", "git", "diff"];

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
        let mut namer = Namer::new(policy).within(call.folders.clone());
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

    /// The labels of the files whose lines a search or a diff printed, though the call named only a folder or a glob.
    pub(super) fn labels_shown(&self, call: &Call, text: &str) -> Result<Names> {
        let normal = self.runtime.policy.normalise(call);
        let is_reader = normal.tool.as_ref().is_some_and(|tool| tool.capability == Capability::FileRead);
        let named = normal.reads.items.iter().map(|path| path.as_str().to_owned());
        let named = named.map(|path| if path.contains('*') { ".".to_owned() } else { path });
        let unnamed = (is_reader && normal.target.is_empty()).then(|| ".".to_owned());
        let searched: BTreeSet<PathBuf> =
            named.chain(unnamed).map(|path| self.real(&path)).filter(|path| path.is_dir()).collect();
        if !is_reader && !normal.programs.items.iter().any(|program| SEARCHERS.contains(&program.as_str())) {
            return Ok(Names::new());
        }
        let (text, folder) = (anstream::adapter::strip_str(text).to_string(), self.event.folder());
        let (mut names, mut unplaced) = (BTreeSet::new(), Vec::new());
        for line in text.lines().filter(|line| line.len() >= TELLING_LENGTH) {
            let diffed =
                ["--- a/", "+++ b/"].iter().find_map(|mark| line.strip_prefix(mark).filter(|_| !is_reader));
            match diffed.or_else(|| searched.first().and_then(|_| file_shown_in(&folder, line))) {
                Some(name) => _ = names.insert(name.trim_end()),
                None if !searched.is_empty() && !absolute(&folder, line).exists() => {
                    unplaced.push(line.trim())
                }
                None => {}
            }
        }
        // Of a file tool's lines, only one that sets something is worth a search: the rest are its own remarks.
        let may_hide_names = normal.hazards.hides_names
            || normal.programs.items.iter().any(|program| ["cut", "sed", "awk"].contains(&program.as_str()));
        unplaced.retain(|line| may_hide_names || is_reader && names.is_empty() && line.contains(['=', ':']));
        let (mut namer, mut labels) =
            (Namer::new(&self.runtime.policy).within(call.folders.clone()), Names::new());
        for file in names.iter().map(|name| self.real(name)) {
            labels.extend(self.journal.labels_of_file(&file)?);
            labels.extend(namer.labels(&name_of(&file)).iter().cloned());
        }
        // `grep -h` does not say where a line is from, so the files that have labels are searched for it.
        for folder in searched.iter().filter(|_| !unplaced.is_empty()) {
            let mut labelled = self.journal.labels_under(folder)?;
            for file in likeliest(folder) {
                labelled
                    .extend(namer.labels(&name_of(&file)).iter().map(|label| (file.clone(), label.clone())));
            }
            for (file, label) in labelled.into_iter().filter(|(_, label)| label != UNTRUSTED) {
                if !labels.contains(&label) && has_line_of(&unplaced, &file) {
                    labels.insert(label);
                }
            }
        }
        labels.remove(UNTRUSTED);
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

/// The file that begins a line of a search, as in `a/b:12:text` or `a/b-12-text`. A count is not its content.
fn file_shown_in<'l>(folder: &Path, line: &'l str) -> Option<&'l str> {
    let mut ends = line.match_indices([':', '-']).map(|(at, _)| (&line[..at], &line[at + 1..])).take(16);
    let found = ends.find(|(name, _)| absolute(folder, name).is_file());
    // The host may see files that this process does not.
    let looks_so = |(name, rest): &(&str, &str)| {
        !name.contains([' ', '=', '"']) && name.contains(['/', '.']) && !rest.starts_with(' ')
    };
    let (name, rest) = found.or_else(|| line.split_once(':').filter(looks_so))?;
    (!rest.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}

/// Whether any of the lines holds a line of the file, or is the value that such a line sets.
fn has_line_of(lines: &[&str], file: &Path) -> bool {
    let is_small = fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() <= MOST_COMPARED);
    let bytes = is_small.then(|| fs::read(file).ok()).flatten().unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.lines().map(str::trim).filter(|own| own.len() >= TELLING_LENGTH && !own.starts_with(['#', '-'])).any(
        |own| {
            let value = own.split_once(['=', ':']).map(|(_, value)| value.trim().trim_matches(['"', '\'']));
            let value = value.filter(|value| value.len() >= TELLING_LENGTH);
            lines.iter().any(|line| {
                line.contains(own) || value.is_some_and(|value| line.trim_matches(['"', '\'']) == value)
            })
        },
    )
}

/// The runtime's own record of a file that was read for the agent.
pub(super) fn attachment(path: &str) -> Call {
    let arguments = Some(Map::from_iter([("path".to_owned(), path.into())]));
    Call { tool: built_in::ATTACH.to_owned(), arguments: arguments.into(), ..Call::default() }
}
