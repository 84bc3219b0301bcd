//! Looks at this machine's real files for a host that runs calls itself: where a call's paths lead, what it would
//! destroy, and whose lines a search has printed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::Task;
use crate::runtime::error::Result;
use crate::runtime::labels::{Names, PathLabels};
use crate::runtime::loss::inspect_planned;
use crate::runtime::paths::{absolute, all_changed, all_matching, likeliest};
use crate::runtime::{Executor, name_of};
use crate::tools::call::NormalCall;
use crate::tools::command::TEMPORARY;
use crate::tools::command::glob::FileGlob;
use crate::tools::command::hazards::Removal;
use crate::tools::normal::normal_path;
use crate::tools::observed::Inspected;
use crate::tools::pattern::Candidate;
use crate::tools::value::{Type, Value, Values};
use crate::tools::{Capability, Role, UNTRUSTED};
use crate::trace::Call;

/// A larger file is not compared with what a search printed.
const MOST_COMPARED: u64 = 1 << 20;
/// Globs that fit more files are not expanded, since each file is compared with all of the policy's lists.
const MOST_EXPANDED: usize = 5_000;
/// Nor are those that write or delete more, since each such file is recorded.
const MOST_CHANGED: usize = 500;
/// A shorter line could be in any file.
const TELLING_LENGTH: usize = 8;

/// Programs that print the lines of the files in a folder.
const SEARCHERS: [&str; 10] = ["grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "ugrep", "git", "diff"];

impl Task {
    /// The call as the trace would have it, before anything has run.
    pub(crate) fn describe(&self, tool: String, arguments: Json) -> Call {
        let is_hosts = self.mode().executor == Executor::Host;
        // The journal has to read back whatever it is given, one level further down. For a call that is made whatever
        // its arguments are, not being able to is an error.
        let is_readable =
            self.mode().commits_each_call() || crate::input::json::parse(&format!("[{arguments}]")).is_ok();
        let arguments =
            if let (Json::Object(members), true) = (arguments, is_readable) { Some(members) } else { None };
        let names_files = is_hosts || self.policy.tool(&tool).is_some_and(|tool| tool.could_name_files());
        let folders = names_files.then(|| self.recorder.folders()).flatten();
        let call = Call { tool, arguments: arguments.into(), folders, ..Call::default() };
        Call { real_path: is_hosts.then(|| self.real_target(&call)).flatten(), ..call }
    }

    /// Where a file tool's one target leads, if that is through a link.
    fn real_target(&self, call: &Call) -> Option<String> {
        let tool = self.policy.tool(&call.tool).filter(|tool| tool.capability.is_file())?;
        let path = call.arguments.as_ref()?.get(&tool.with_role(Role::Target).next()?.key)?.as_str()?;
        let as_written = normal_path(&name_of(&absolute(&self.file("."), path)));
        Some(name_of(&self.file(path))).filter(|real| *real != as_written)
    }

    /// What the real files and git show of a call that the host is about to make.
    pub(super) fn inspect(&self, call: &Call) -> Option<Box<Inspected>> {
        if self.mode().executor != Executor::Host {
            return None;
        }
        let normal = self.policy.normalise(&Call { real_path: None, ..call.clone() });
        let mut by_path = PathLabels::new(&self.policy).within(call.folders.clone());
        let has_label = |file: &Path| !by_path.labels(&name_of(file)).is_empty();
        let expanded = self.expand(call, &normal);
        let mut found =
            inspect_planned(&normal, &self.folder, self.recorder.workspace(), expanded.is_some(), has_label);
        if let Some([reads, writes, deletes]) = expanded {
            let found = found.get_or_insert_default();
            found.reads.extend(reads);
            found.writes.extend(writes);
            found.deletes.extend(deletes);
            found.expanded = true;
        }
        let mut found = found?;
        // A file tool's one link is recorded as its real path.
        if call.real_path.is_some() {
            found.writes.clear();
        }
        Some(Box::new(found))
    }

    /// The files that the call reads, writes and deletes by globs. Of those that it reads there is only one for each set
    /// of the policy's lists that such a file is in, and each link. `None` if the files as they are now do not tell.
    fn expand(&self, call: &Call, normal: &NormalCall) -> Option<[Vec<String>; 3]> {
        let NormalCall { reads, writes, deletes, .. } = normal;
        // A command that does more than edit files may make one that fits.
        let only_edits =
            writes.items.iter().all(|file| reads.items.contains(file) || file.as_str() == ".git")
                && writes.globs.iter().all(|glob| reads.globs.contains(glob))
                && (writes.gap.is_none() || !writes.globs.is_empty())
                && !normal.hazards.removals.iter().any(|(_, how)| matches!(how, Removal::Move(_)));
        // One whose folder is not here runs on another machine.
        if !only_edits
            || !self.folder.is_dir()
            || [reads, writes, deletes].iter().all(|own| own.globs.is_empty())
        {
            return None;
        }
        let all = |files: &Values, search: fn(&Path, &FileGlob) -> Option<Vec<String>>, most: usize| {
            let found = files.globs.iter().map(|glob| search(&self.folder, glob));
            Some(found.collect::<Option<Vec<_>>>()?.concat()).filter(|names| names.len() <= most)
        };
        let (written, deleted) =
            (all(writes, all_changed, MOST_CHANGED)?, all(deletes, all_changed, MOST_CHANGED)?);
        let mut names = all(reads, all_matching, MOST_EXPANDED)?;
        names.sort();
        let mut seen = BTreeSet::new();
        names.retain(|name| {
            let (path, file) = (Value::parse(Type::Path, name), absolute(&self.folder, name));
            let candidate = Candidate::new(&path, call.folders.as_deref());
            let lists = self.policy.0.lists.iter().map(|list| list.expiry_of(&candidate));
            seen.insert((Vec::from_iter(lists), file.is_dir())) || file.is_symlink()
        });
        Some([names, written, deleted])
    }

    /// The files that a call is about to write. An opaque program's argument is taken for one only if it is a file, or is
    /// written like one: a label on `status` would come back with every later `tool status`. So would one on the stand-in
    /// for a temporary name.
    pub(super) fn files_written(&self, normal: &NormalCall) -> impl Iterator<Item = PathBuf> {
        let is_like_file = |path: &Value| {
            let extension = Path::new(path.as_str()).extension().and_then(|own| own.to_str());
            !path.as_str().contains(char::is_whitespace)
                && extension.is_some_and(|own| own.starts_with(char::is_alphabetic))
        };
        normal.writes.items.iter().filter_map(move |path| {
            let file = self.file(path.as_str());
            let is_named = !normal.guessed_writes.items.contains(path) || is_like_file(path);
            (is_named && !path.as_str().starts_with(TEMPORARY) || file.is_file()).then_some(file)
        })
    }

    /// The labels of the files whose lines a search or a diff printed, though the call named only a folder or a glob.
    pub(super) fn labels_shown(&self, call: &Call, text: &str) -> Result<Names> {
        let normal = self.policy.normalise(call);
        let is_reader = normal.tool.as_ref().is_some_and(|tool| tool.capability == Capability::FileRead);
        let named = normal.reads.items.iter().map(|path| path.as_str().to_owned());
        let named = named.map(|path| if path.contains('*') { ".".to_owned() } else { path });
        let unnamed = (is_reader && normal.target.is_empty()).then(|| ".".to_owned());
        let searched: BTreeSet<PathBuf> =
            named.chain(unnamed).map(|path| self.file(&path)).filter(|path| path.is_dir()).collect();
        if !is_reader && !normal.programs.items.iter().any(|program| SEARCHERS.contains(&program.as_str())) {
            return Ok(Names::new());
        }
        let (text, folder) = (anstream::adapter::strip_str(text).to_string(), self.folder.clone());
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
        let (mut by_path, mut labels) =
            (PathLabels::new(&self.policy).within(call.folders.clone()), Names::new());
        for file in names.iter().map(|name| self.file(name)) {
            labels.extend(self.journal.labels_of_file(&file)?);
            labels.extend(by_path.labels(&name_of(&file)).iter().cloned());
        }
        // `grep -h` does not say where a line is from, so the files that have labels are searched for it.
        for folder in searched.iter().filter(|_| !unplaced.is_empty()) {
            let mut labelled = self.journal.labels_under(folder)?;
            for file in likeliest(folder) {
                labelled.extend(
                    by_path.labels(&name_of(&file)).iter().map(|label| (file.clone(), label.clone())),
                );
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
pub(super) fn has_line_of(lines: &[&str], file: &Path) -> bool {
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
