//! A manifest as a unified diff, for the person who approves it.

use std::path::Path;

use similar::{ChangeTag, TextDiff};

use super::error::Result;
use super::manifest::{Manifest, Record};
use super::merge::PATIENCE;
use super::metadata::Identity;
use super::node::{Node, is_text};
use super::store;
use super::tree::{MOST_COMPARED, Tree};
use crate::escape;

impl Manifest {
    pub(crate) fn diff(&self, store: &Path) -> Result<String> {
        let tree = Tree::open(&self.root).ok();
        let mut lines = Vec::new();
        for record in &self.records {
            let Record { path, base, new: Some(new), .. } = record else { continue };
            let name = escape::path(path);
            lines.push(format!("diff {name}"));
            lines.push(match (base, new) {
                (Node::Nothing, _) => format!("new {}", described(new)),
                (_, Node::Nothing) => format!("deleted {}", described(base)),
                _ => format!("was {}; now {}", described(base), described(new)),
            });
            lines.extend(metadata_lines(record));
            if !(base.is_file() || new.is_file()) || base.digest().is_some() && base.digest() == new.digest()
            {
                continue;
            }
            let (old_text, new_text) =
                (old_text(record, store, tree.as_ref())?, new_text(record, new, store)?);
            for (side, _) in
                [("old", &old_text), ("new", &new_text)].iter().filter(|(_, text)| text.is_none())
            {
                let changed = if *side == "old" { ", or has changed since" } else { "" };
                lines.push(format!("the {side} content is not shown: it is binary or very large{changed}"));
            }
            // New text is always shown, even when there is nothing to compare it with.
            if let Some(new_text) = new_text {
                let side = |node: &Node, side| {
                    if node.is_file() { format!("{side}/{name}") } else { "/dev/null".into() }
                };
                let hunks = hunks(&old_text.unwrap_or_default(), &new_text);
                if !hunks.is_empty() {
                    lines.extend([format!("--- {}", side(base, "a")), format!("+++ {}", side(new, "b"))]);
                    lines.extend(hunks);
                }
            }
        }
        Ok(lines.into_iter().map(|line| line + "\n").collect())
    }
}

fn metadata_lines(record: &Record) -> Vec<String> {
    let Some(new) = &record.metadata else { return Vec::new() };
    let old = record.base_metadata.clone().unwrap_or_default().attributes;
    let changed = new.attributes.differences(&old).map(|name| {
        format!(
            "{} was {}; now {}",
            escape::line_of_file(name.as_bytes()),
            old.describe(name),
            new.attributes.describe(name)
        )
    });
    let is_existing = matches!(new.identity, Some(Identity::Existing(..)));
    let origin = new.origin().filter(|origin| is_existing && **origin != record.path);
    let same = origin.map(|origin| format!("the same file as {}", escape::path(origin)));
    same.into_iter().chain(changed).collect()
}

fn old_text(record: &Record, store: &Path, tree: Option<&Tree>) -> Result<Option<Vec<u8>>> {
    Ok(match &record.base_copy {
        _ if !record.base.is_file() => Some(Vec::new()),
        Some(copy) => Some(store::read(store, Some(copy), &record.path, &record.base)?),
        None => {
            let seen = tree.and_then(|tree| tree.inspect(&record.path).ok());
            seen.filter(|seen| seen.node == record.base).and_then(|seen| seen.text)
        }
    })
}

fn new_text(record: &Record, new: &Node, store: &Path) -> Result<Option<Vec<u8>>> {
    Ok(match new {
        Node::File { size, .. } if *size > MOST_COMPARED => None,
        Node::File { .. } => {
            Some(store::read(store, record.copy.as_deref(), &record.path, new)?).filter(|text| is_text(text))
        }
        _ => Some(Vec::new()),
    })
}

fn hunks(old: &[u8], new: &[u8]) -> Vec<String> {
    // One character for each byte, so that any encoding is compared exactly.
    let [old, new] = [old, new].map(|bytes| String::from_iter(bytes.iter().copied().map(char::from)));
    let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(hunk.header().to_string());
        for change in hunk.iter_changes() {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let bytes = Vec::from_iter(change.value().chars().map(|byte| byte as u8));
            lines
                .push(format!("{sign}{}", escape::line_of_file(bytes.strip_suffix(b"\n").unwrap_or(&bytes))));
            if !bytes.ends_with(b"\n") {
                lines.push("\\ No newline at end of file".to_owned());
            }
        }
    }
    lines
}

fn described(node: &Node) -> String {
    match node {
        Node::Nothing => "nothing".to_owned(),
        Node::Folder { mode } => format!("folder, mode {mode:03o}"),
        Node::File { mode, size: 1, .. } => format!("file, mode {mode:03o}, 1 byte"),
        Node::File { mode, size, .. } => format!("file, mode {mode:03o}, {size} bytes"),
        Node::Link(target) => format!("link to {}", escape::path(target)),
        Node::Special => "socket, pipe or device".to_owned(),
        Node::Unknown => "something that someone else was changing".to_owned(),
    }
}
