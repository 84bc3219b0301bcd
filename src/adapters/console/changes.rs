//! A task's changes to files, as its diff while that is kept, and otherwise as a list.

use super::text::Text;
use crate::runtime::{Review, RuntimeError, State, Store};

/// The rest is counted, and left to the plain diff.
const MOST_LINES: usize = 3_000;
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Changes {
    pub total: usize,
    pub files: Vec<File>,
    /// How many lines of the diff or the list are left out.
    pub omitted: usize,
    pub has_diff: bool,
    pub note: Option<String>,
    /// This instance can read every staged file that an approval would cover.
    pub can_read_files: bool,
}

pub(super) struct File {
    pub name: Text,
    pub change: String,
    /// Each with its style class.
    pub lines: Vec<(&'static str, Text)>,
}

impl Changes {
    pub(super) fn of(store: &Store, review: &Review) -> Self {
        let (total, state) = (review.files.len(), review.summary.state);
        let mut changes = Self { total, can_read_files: true, ..Self::default() };
        let note = match state {
            _ if review.summary.owner.is_some() => {
                "Its files are on its agent's host, so there is no diff. The timeline has each call that changed one."
            }
            State::Open => "Its changes are known once it asks to commit.",
            _ if state.is_settled() && total == 0 => "It staged no change to a file.",
            State::Committed => "A diff is not kept once its task has committed.",
            _ => match store.diff(&review.summary.id) {
                Ok(_) if total == 0 => "It changes no file.",
                Ok(diff) => return changes.with_diff(&diff),
                Err(error) => {
                    // Once it has passed, its copies are on their way into the workspace.
                    changes.can_read_files =
                        state != State::Held && !matches!(error, RuntimeError::Elsewhere { .. });
                    &format!("The diff cannot be shown: {error}.")
                }
            },
        };
        changes.note = Some(note.to_owned());
        changes.omitted = total.saturating_sub(MOST_LINES);
        changes.files.extend(review.files.iter().take(MOST_LINES).map(|file| File {
            name: Text::exact(&file.path.to_string_lossy()),
            change: file.change.to_owned(),
            lines: Vec::new(),
        }));
        changes
    }

    /// Each line of a file has a sign before it, so that none can pass for a heading.
    fn with_diff(mut self, diff: &str) -> Self {
        let (mut is_in_hunk, mut bytes) = (false, 0);
        for (count, line) in diff.lines().enumerate() {
            bytes += line.len();
            if count >= MOST_LINES || bytes > MOST_BYTES {
                self.omitted += 1;
            } else if let Some(name) = line.strip_prefix("diff ") {
                is_in_hunk = false;
                self.files.push(File { name: Text::exact(name), change: String::new(), lines: Vec::new() });
            } else if let Some(file) = self.files.last_mut() {
                is_in_hunk |= line.starts_with("@@");
                match line.as_bytes().first() {
                    Some(b'+' | b'-') if !is_in_hunk => {}
                    Some(b'+') => file.lines.push(("added", Text::of(line))),
                    Some(b'-') => file.lines.push(("removed", Text::of(line))),
                    Some(b' ') => file.lines.push(("", Text::of(line))),
                    _ if file.change.is_empty() => file.change = line.to_owned(),
                    _ => file.lines.push(("hunk", Text::of(line))),
                }
            }
        }
        Self { has_diff: true, ..self }
    }
}
