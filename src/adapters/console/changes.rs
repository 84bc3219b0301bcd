//! A task's changes to files. Every file is named, those that caused a hold first, with as much of the diff as fits.

use std::collections::{BTreeMap, BTreeSet};

use super::masker::Masker;
use crate::escape;
use crate::facts::Facts;
use crate::runtime::{Executor, Review, RuntimeError, State, Store};
use crate::trace::{EventId, Status};

/// The rest is counted, and left to the plain diff.
const MOST_LINES: usize = 3_000;
const MOST_LINES_OF_A_FILE: usize = 1_000;
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Changes {
    pub files: Vec<File>,
    /// How many lines of the diff are left out.
    pub omitted: usize,
    pub note: Option<String>,
    /// This instance can read every staged file that an approval would cover.
    pub can_read_files: bool,
}

#[derive(Default)]
pub(super) struct File {
    pub name: String,
    pub change: String,
    pub is_cause: bool,
    /// Each with its style class.
    pub lines: Vec<(&'static str, String)>,
    pub omitted: usize,
}

impl Changes {
    pub(super) fn of(store: &Store, review: &Review, facts: &Facts) -> Self {
        let (summary, state) = (&review.summary, review.summary.state);
        let listed = review.files.iter().map(|file| File {
            name: escape::path(&file.path),
            change: file.change.to_owned(),
            is_cause: file.is_cause,
            ..File::default()
        });
        let mut changes = Self { files: listed.collect(), can_read_files: true, ..Self::default() };
        let note = match state {
            _ if summary.mode.executor != Executor::Runtime
                || summary.mode.commits == crate::Commits::EachCall =>
            {
                changes.files = named_by_calls(review, facts);
                match changes.files.is_empty() {
                    true => "None of its calls says that it changes a file.",
                    false => "These are the files that its calls say they change. There is no diff.",
                }
            }
            State::Open => "Its changes are known once it asks to commit.",
            _ if state.is_settled() && changes.files.is_empty() => "It staged no change to a file.",
            State::Committed => "A diff is not kept once its task has committed.",
            _ => match store.diff(&summary.id) {
                Ok(_) if changes.files.is_empty() => "It changes no file.",
                Ok(diff) => {
                    changes.add_diff(&diff);
                    if matches!(state, State::Aborting | State::Aborted) {
                        "None of these changes was made."
                    } else {
                        ""
                    }
                }
                Err(error) => {
                    // Once it has passed, its copies are on their way into the workspace.
                    changes.can_read_files =
                        state != State::Held && !matches!(error, RuntimeError::Elsewhere { .. });
                    &format!("The diff cannot be shown: {error}.")
                }
            },
        };
        changes.note = Some(note.to_owned()).filter(|note| !note.is_empty());
        changes.files.sort_by_key(|file| !file.is_cause);
        changes
    }

    /// Each line of a file has a sign before it, so that none can pass for a heading.
    fn add_diff(&mut self, diff: &str) {
        let causes =
            BTreeSet::from_iter(self.files.drain(..).filter(|file| file.is_cause).map(|file| file.name));
        let mut parts = Vec::<(&str, Vec<&str>)>::new();
        for line in diff.lines() {
            match (line.strip_prefix("diff "), parts.last_mut()) {
                (Some(name), _) => parts.push((name, Vec::new())),
                (None, part) => part.into_iter().for_each(|(_, lines)| lines.push(line)),
            }
        }
        parts.sort_by_key(|(name, _)| !causes.contains(*name));
        let (mut count, mut bytes) = (0, 0);
        for (name, lines) in parts {
            let mut file = File { name: name.to_owned(), is_cause: causes.contains(name), ..File::default() };
            let mut is_in_hunk = false;
            for line in lines {
                is_in_hunk |= line.starts_with("@@");
                let look = match line.as_bytes().first() {
                    Some(b'+' | b'-') if !is_in_hunk => continue,
                    Some(b'+') => "added",
                    Some(b'-') => "removed",
                    Some(b' ') => "",
                    _ if file.change.is_empty() => {
                        file.change = line.to_owned();
                        continue;
                    }
                    _ => "hunk",
                };
                let fits = count < MOST_LINES && bytes + line.len() <= MOST_BYTES;
                if fits && file.omitted == 0 && file.lines.len() < MOST_LINES_OF_A_FILE {
                    (count, bytes) = (count + 1, bytes + line.len());
                    file.lines.push((look, line.to_owned()));
                } else {
                    file.omitted += 1;
                }
            }
            self.omitted += file.omitted;
            self.files.push(file);
        }
    }

    /// Each file that has lines on the page, with those.
    pub(super) fn contents(&self) -> Vec<(String, String)> {
        let content = |file: &File| {
            let lines = file.lines.iter().filter(|(look, _)| *look != "hunk");
            (file.name.clone(), Vec::from_iter(lines.map(|(_, line)| &line[1..])).join("\n"))
        };
        self.files.iter().filter(|file| !file.lines.is_empty()).map(content).collect()
    }

    pub(super) fn mask(&mut self, masker: &Masker) {
        for File { name, change, lines, .. } in &mut self.files {
            for text in [name, change].into_iter().chain(lines.iter_mut().map(|(_, line)| line)) {
                *text = masker.text(text).into_owned();
            }
        }
    }
}

/// With no shadow, files are known only by what the calls say: those that were made, and those that wait.
fn named_by_calls(review: &Review, facts: &Facts) -> Vec<File> {
    let mut files = BTreeMap::new();
    for event in facts.present().map(EventId) {
        let waits = review.summary.awaiting.contains(&event.number());
        let Some((_, call)) = facts.call(event).filter(|(call, _)| waits || call.status == Status::Made)
        else {
            continue;
        };
        let written = call.writes.items.iter().filter(|path| !call.guessed_writes.items.contains(path));
        let changes = written
            .map(|path| (path, "written"))
            .chain(call.deletes.items.iter().map(|path| (path, "deleted")));
        for (path, verb) in changes {
            let name = escape::shown(call.short_path(path.as_str()));
            let change = format!("{}{verb} by {event}", if waits { "would be " } else { "" });
            files.insert((name.clone(), waits), File { name, change, is_cause: waits, ..File::default() });
        }
    }
    files.into_values().collect()
}
