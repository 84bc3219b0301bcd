//! Merges two edits of one text, line by line.
//!
//! Unlike `git merge` and the libraries that follow it, this takes the same edit on both sides for
//! a conflict. Two tasks that each raise a counter from 4 to 5 must not both commit.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this a comparison settles for larger edits, which conflict more readily.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

struct Edit<'a> {
    /// The lines of the base that it replaces.
    old: Range<usize>,
    new: Vec<&'a [u8]>,
}

/// `None` if the edits conflict.
pub(super) fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let base = lines(base);
    let mut all = edits(&base, ours);
    all.extend(edits(&base, theirs));
    all.sort_by_key(|edit| edit.old.start);
    if all.array_windows().any(|[first, second]| conflict(first, second)) {
        return None;
    }
    let (mut merged, mut done) = (Vec::new(), 0);
    for edit in all {
        merged.extend(&base[done..edit.old.start]);
        merged.extend(edit.new);
        done = edit.old.end;
    }
    merged.extend(&base[done..]);
    Some(merged.concat())
}

/// Edits may touch only if each replaces line for line. Otherwise their order would be a guess.
fn conflict(first: &Edit<'_>, second: &Edit<'_>) -> bool {
    let is_in_place = |edit: &Edit<'_>| edit.old.len() == edit.new.len();
    first.old.end > second.old.start
        || first.old.end == second.old.start && !(is_in_place(first) && is_in_place(second))
}

fn edits<'a>(base: &[&'a [u8]], text: &'a [u8]) -> Vec<Edit<'a>> {
    let text = lines(text);
    let mut edits: Vec<Edit<'_>> = Vec::new();
    let mut done = 0;
    for step in capture_diff_slices_deadline(Algorithm::Myers, base, &text, Some(Instant::now() + PATIENCE)) {
        let (tag, old, new) = step.as_tag_tuple();
        let old = done..done + old.len();
        done = old.end;
        match edits.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(last) if last.old.end == old.start => {
                last.old.end = old.end;
                last.new.extend(&text[new]);
            }
            _ => edits.push(Edit { old, new: text[new].to_vec() }),
        }
    }
    edits
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}
