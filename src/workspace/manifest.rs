//! A sealed shadow: what it changes, and what it relies on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::error::{IoContext, Result};
use super::metadata::Metadata;
use super::node::{Node, Stat, Time, parent};
use super::shadow::Shadow;
use super::staged::Staged;
use super::store;
use super::stored::{self, Listed, Version};
use super::tree::Tree;
use crate::digest::digest;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: Version,
    #[serde(with = "stored::path")]
    pub(super) root: PathBuf,
    pub(super) protected: Vec<Listed>,
    /// Set if a command may have read anything: when it began.
    pub(super) blind_since: Option<Time>,
    /// Sorted by path.
    pub(super) records: Vec<Record>,
    /// Older manifests lack this, and their records lack metadata.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) times: Option<Times>,
    /// Only a [snapshot](Shadow::snapshot) has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) open: Option<OpenState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    #[serde(with = "stored::path")]
    pub path: PathBuf,
    pub base: Node,
    /// If the base is a git index, the digest of its entries. Any index with the same will do for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_entries: Option<String>,
    /// `None` if the task only relies on the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Node>,
    /// The names in the store of the new content, and of the base's if it can be merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_copy: Option<String>,
    /// The task removed this folder, so it relies on all that it held.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleared: bool,
    /// Of the new file or folder. With no `new`, only the modification time is to be set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// What the task saw of that at the origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_metadata: Option<Metadata>,
}

/// What a commit does not need to know of a shadow, but the task's further calls do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OpenState {
    #[serde(with = "stored::path")]
    pub given_root: PathBuf,
    /// The number in the name of the store's latest copy.
    pub copies: u64,
    /// One for each of the manifest's records, in the same order.
    pub paths: Vec<OpenPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OpenPath {
    pub base_stat: Option<StoredStat>,
    pub base_metadata: Metadata,
    /// Where the base's text begins in the store's file of base texts.
    pub text_offset: Option<u64>,
    /// What is staged there, even if it is the same as the base.
    pub staged: Option<Staged>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct StoredStat(#[serde(with = "StatFields")] pub Stat);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stat")]
struct StatFields {
    /// The base's node says what kind it is.
    #[serde(skip, default = "unknown_kind")]
    kind: FileType,
    mode: u32,
    owner: u32,
    group: u32,
    device: u64,
    inode: u64,
    links: u64,
    size: u64,
    modified: Time,
    changed: Time,
}

fn unknown_kind() -> FileType {
    FileType::Unknown
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Added,
    Modified,
    Deleted,
}

/// When a task did its work, by the file system's clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Times {
    pub began: Time,
    pub last_command_ended: Option<Time>,
    pub sealed: Time,
}

impl Shadow {
    /// On return the store durably holds all that the manifest needs.
    pub(crate) fn seal(&self) -> Result<Manifest> {
        let folder = &self.store.folder;
        let mut records = Vec::new();
        let names = self.count_names();
        for (path, base) in &self.bases {
            let base_entries = base.seen.entries.clone();
            let (base, text, was) = (&base.seen.node, &base.seen.text, &base.seen.metadata);
            let left = self.changes.staged.get(path);
            let staged = left.filter(|staged| self.is_change(path, (base, was), staged, &names));
            let metadata = match (staged, left.and_then(|left| left.metadata.modified)) {
                (Some(staged), _) => {
                    Some(staged.metadata.clone()).filter(|_| staged.node.is_file() || staged.node.is_folder())
                }
                // Promotion renames in a folder even where the task only edited a file, so its time must be put back.
                (None, modified @ Some(_)) if modified != was.modified || base.is_folder() => {
                    Some(Metadata { modified, ..was.clone() })
                }
                (None, _) => None,
            };
            let origin = metadata.as_ref().and_then(|metadata| self.bases.get(metadata.origin()?));
            let base_metadata = origin.map(|origin| origin.seen.metadata.clone());
            let copy = staged.and_then(|staged| staged.copy.clone());
            let base_text = text.as_ref().filter(|_| copy.is_some());
            let base_copy = base_text.map(|text| store::keep(folder, text)).transpose()?;
            let (new, cleared) =
                (staged.map(|staged| staged.node.clone()), self.changes.cleared.contains(path));
            records.push(Record {
                path: path.clone(),
                base: base.clone(),
                base_entries,
                new,
                copy,
                base_copy,
                cleared,
                metadata,
                base_metadata,
            });
        }
        let copies = copies_in(&records);
        if !copies.is_empty() {
            store::sync(folder, &copies)?;
        }
        Ok(Manifest {
            version: Version,
            root: self.root.clone(),
            protected: self.protected_here.iter().cloned().map(Listed).collect(),
            blind_since: self.changes.blind_since,
            records,
            times: Some(Times {
                began: self.began,
                last_command_ended: self.last_command_ended,
                sealed: store::now(folder)?,
            }),
            open: None,
        })
    }
}

impl Manifest {
    /// For a task whose files are not on this host.
    pub(crate) fn empty() -> Self {
        Self {
            version: Version,
            root: PathBuf::new(),
            protected: Vec::new(),
            blind_since: None,
            records: Vec::new(),
            times: None,
            open: None,
        }
    }

    pub(super) fn tree(&self) -> Result<Tree> {
        Tree::open(&self.root).doing("open the workspace", &self.root)
    }

    pub(super) fn record(&self, path: &Path) -> Option<&Record> {
        self.records
            .binary_search_by(|record| record.path.as_path().cmp(path))
            .ok()
            .map(|index| &self.records[index])
    }

    /// Sorted by path. A folder is listed only if it is empty, or for a change to its mode or attributes. A new
    /// modification time alone is not listed.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Path, Change)> {
        let changed = self
            .records
            .iter()
            .filter_map(|record| Some((&*record.path, &record.base, record.new.as_ref()?)));
        listed(changed.collect())
    }

    /// Covers every change, with its content, and every base.
    pub(crate) fn digest(&self) -> String {
        digest(serde_json::json!(self).to_string().as_bytes())
    }
}

/// The names of all the copies that they need, each after its path.
pub(super) fn copies_in(records: &[Record]) -> Vec<(&Path, &str)> {
    let named = records.iter().flat_map(|own| [&own.copy, &own.base_copy].map(|copy| (&*own.path, copy)));
    named.filter_map(|(path, copy)| Some((path, copy.as_deref()?))).collect()
}

/// Changes from an old node to a new one, as they are shown outside this module.
pub(super) fn listed<'a>(
    changed: Vec<(&'a Path, &'a Node, &'a Node)>,
) -> impl Iterator<Item = (&'a Path, Change)> {
    let parents = BTreeSet::from_iter(changed.iter().map(|(path, ..)| parent(path)));
    changed.into_iter().filter_map(move |(path, old, new)| {
        // What it holds speaks for a folder that comes or goes.
        let counts = |node: &Node| *node != Node::Nothing && !(node.is_folder() && parents.contains(path));
        let change = match (counts(old), counts(new)) {
            _ if old.is_folder() && new.is_folder() => Change::Modified,
            (true, true) => Change::Modified,
            (false, true) => Change::Added,
            (true, false) => Change::Deleted,
            (false, false) => return None,
        };
        Some((path, change))
    })
}
