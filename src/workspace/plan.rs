//! Plans a promotion: checks a manifest against the workspace as it is now, and decides every step in advance.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::error::{Error, IoContext, Result};
use super::git_index::is_index;
use super::lock::Lock;
use super::manifest::{Manifest, Record};
use super::merge::merge;
use super::metadata::Attributes;
use super::node::{Node, OWNER_ACCESS, Time, above, is_text, is_top, parent};
use super::store;
use super::stored::{self, Listed, Version};
use super::tree::{MOST_COMPARED, Survey, Tree, named};
use super::worktree::real_path;
use super::writers;

const LONGEST_TAG: usize = 64;
const STICKY: u32 = 0o1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    version: Version,
    #[serde(with = "stored::path")]
    pub(super) root: PathBuf,
    #[serde(with = "stored::path")]
    pub(super) store: PathBuf,
    pub(super) tag: String,
    /// Sorted by path. Each folder above a change has a step, if only to stay as it is.
    pub(super) steps: Vec<Step>,
    /// What the task relies on and does not change, and the folders that it removed.
    reads: Vec<Listed>,
    cleared: Vec<Listed>,
    reads_everything: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(with = "stored::path")]
    pub path: PathBuf,
    pub old: Node,
    /// As [`Record::base_entries`].
    pub old_entries: Option<String>,
    pub new: Node,
    /// The name of a file's new content in the store.
    pub copy: Option<String>,
    /// The folder in which the new node waits for the commit point.
    pub waits_in: Option<Listed>,
    /// This folder's mode would keep us out, so it is opened up for the time being.
    pub opens: bool,
    #[serde(default)]
    pub method: Method,
    /// What the new node takes its owner from.
    pub origin: Option<Listed>,
    /// `None` leaves them as they are, or as the file system makes them.
    pub attributes: Option<Attributes>,
    pub modified: Option<Time>,
}

/// How a file's new version comes to be at its path. Each number but a twin's is an inode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    /// A new file is renamed into place.
    #[default]
    Replace,
    /// So is a hard link to the new file of the earlier step with this index.
    Twin(usize),
    /// So is a hard link to the step's origin, a file that was moved or given another name.
    Link(u64),
    /// The file is written in place, since a new one would lack its other names or its owner.
    Overwrite(u64),
    /// The file stays, and only its mode, attributes or time change.
    Adjust(u64),
}

impl Step {
    fn new(path: &Path, old: Node, new: Node, copy: Option<String>) -> Self {
        Self {
            path: path.to_owned(),
            old,
            old_entries: None,
            new,
            copy,
            waits_in: None,
            opens: false,
            method: Method::Replace,
            origin: None,
            attributes: None,
            modified: None,
        }
    }

    /// A new modification time alone is none.
    pub(super) fn is_change(&self) -> bool {
        self.old != self.new || self.attributes.is_some() || self.changes_name()
    }

    /// Whether a name comes, goes, or is given to something else or to other content.
    pub(super) fn changes_name(&self) -> bool {
        !(self.old.is_folder() && self.new.is_folder() || matches!(self.method, Method::Adjust(_)))
    }
}

impl Manifest {
    /// Writes only to the store, which must last until the plan is applied or discarded. `tag` is
    /// unique to the transaction, and is made of letters, digits, `-` and `_`.
    pub(crate) fn plan(&self, store: &Path, lock: &Lock, tag: &str) -> Result<Plan> {
        let is_plain = tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_plain || tag.len() > LONGEST_TAG {
            return Err(io::Error::other("the tag cannot be part of a file name"))
                .doing("commit to", &self.root);
        }
        if lock.root != self.root {
            return Err(io::Error::other("the lock is on another folder")).doing("commit to", &self.root);
        }
        let tree = self.tree()?;
        let mut steps = BTreeMap::new();
        for record in &self.records {
            steps.extend(step(&tree, store, record)?.map(|step| (step.path.clone(), step)));
            if let Some(added) = self.added_to(&tree, record)?.into_iter().min() {
                return Err(Error::Stale(added));
            }
        }
        if let Some(time) = self.blind_since {
            self.check_nothing_changed(&tree, time)?;
        }
        let folders = BTreeSet::from_iter(steps.keys().flat_map(|path| above(path)).map(Path::to_owned));
        for folder in folders {
            if !steps.contains_key(&folder) {
                let node = tree.inspect(&folder).doing("read", &folder)?.node;
                if !node.is_folder() {
                    return Err(Error::Stale(folder));
                }
                steps.insert(folder.clone(), Step::new(&folder, node.clone(), node, None));
            }
        }
        let mut steps = Vec::from_iter(steps.into_values());
        self.preserve(&tree, store, &mut steps)?;
        writers::check(&tree, steps.iter().filter(|step| step.changes_name()).map(|step| &*step.path))?;
        let changed_in =
            steps.iter().filter(|step| step.changes_name()).map(|step| parent(&step.path).to_owned());
        let changed_in = BTreeSet::from_iter(changed_in);
        for step in &mut steps {
            arrange(&tree, step, changed_in.contains(&step.path)).doing("change", &step.path)?;
        }
        let paths = |wanted: fn(&Record) -> bool| {
            self.records
                .iter()
                .filter(|record| wanted(record))
                .map(|record| Listed(record.path.clone()))
                .collect()
        };
        Ok(Plan {
            version: Version,
            root: self.root.clone(),
            store: std::path::absolute(store).doing("find", store)?,
            tag: tag.to_owned(),
            steps,
            reads: paths(|record| record.new.is_none()),
            cleared: paths(|record| record.cleared),
            reads_everything: self.blind_since.is_some(),
        })
    }

    /// What others have put in a folder that the task removed.
    pub(super) fn added_to(
        &self,
        tree: &Tree,
        Record { path, cleared, .. }: &Record,
    ) -> Result<Vec<PathBuf>> {
        let was_there = |path: &PathBuf| self.record(path).is_some_and(|record| record.base != Node::Nothing);
        let entries = if *cleared { tree.list(path, |_| true).doing("list", path)? } else { Vec::new() };
        Ok(entries.into_iter().map(|entry| entry.path).filter(|path| !was_there(path)).collect())
    }

    fn check_nothing_changed(&self, tree: &Tree, since: Time) -> Result<()> {
        let survey = Survey::of(Path::new(""), |folder| {
            let mut entries = tree.list(folder, |_| true)?;
            entries.retain(|entry| self.protected.iter().all(|protected| protected.0 != entry.path));
            Ok(entries)
        });
        // Backwards, to name a file rather than the folder that changed with it.
        for path in survey.entries.iter().rev().map(|entry| &*entry.path).chain([Path::new("")]) {
            if tree.stat(path).doing("read", path)?.is_none_or(|stat| stat.has_changed_since(since)) {
                return Err(Error::Stale(named(path)));
            }
        }
        Ok(())
    }
}

/// What must be done for one record, if anything.
pub(super) fn step(tree: &Tree, store: &Path, record: &Record) -> Result<Option<Step>> {
    let Record { path, base, .. } = record;
    let stale = || Error::Stale(path.clone());
    let index =
        record.base_entries.as_ref().map(|_| tree.inspect_whole(path)).transpose().doing("read", path)?;
    let index = index.filter(|now| now.entries == record.base_entries);
    let base = index.as_ref().map_or(base, |now| &now.node);
    let is_as_seen = index.is_some() || tree.holds(path, base).doing("read", path)?;
    let Some(new) = &record.new else {
        let now =
            || if base.is_folder() { tree.inspect(path).map(|seen| seen.node) } else { Ok(base.clone()) };
        let touched = record.metadata.as_ref().map(|_| now()).transpose().doing("read", path)?;
        let step = touched.map(|node| Step::new(path, node.clone(), node, None));
        return if is_as_seen { Ok(step) } else { Err(stale()) };
    };
    if new.is_file() {
        store::verify(store, record.copy.as_deref(), path, new)?;
    }
    if is_as_seen && !base.is_folder() {
        let step = Step::new(path, base.clone(), new.clone(), record.copy.clone());
        return Ok(Some(Step { old_entries: record.base_entries.clone(), ..step }));
    }
    let now = tree.inspect(path).doing("read", path)?;
    match (base, new, &now.node) {
        // Two tasks may each make the same folder.
        (Node::Nothing | Node::Folder { .. }, Node::Folder { .. }, now) if now == new => {
            Ok(Some(Step::new(path, now.clone(), new.clone(), None)))
        }
        (Node::Folder { .. }, _, now) if now == base => {
            Ok(Some(Step::new(path, base.clone(), new.clone(), record.copy.clone())))
        }
        (
            Node::File { mode: base_mode, .. },
            Node::File { mode, size, .. },
            Node::File { mode: their_mode, .. },
        ) => {
            let (Some(theirs), Some(base_copy), ..=MOST_COMPARED) = (&now.text, &record.base_copy, *size)
            else {
                return Err(stale());
            };
            let ours = store::read(store, record.copy.as_deref(), path, new)?;
            let base_text = store::read(store, Some(base_copy), path, base)?;
            let mode = match (mode == base_mode, their_mode == base_mode || their_mode == mode) {
                (true, _) => their_mode,
                (false, true) => mode,
                (false, false) => return Err(stale()),
            };
            let merged =
                is_text(&ours).then(|| merge(&base_text, &ours, theirs)).flatten().ok_or_else(stale)?;
            let new = Node::file(*mode, &merged);
            let copy = store::keep(store, &merged)?;
            store::sync(store, &[(path, &copy)])?;
            Ok(Some(Step::new(path, now.node, new, Some(copy))))
        }
        _ => Err(stale()),
    }
}

/// Finds where the new node can wait, and refuses now what would be refused after the commit point.
fn arrange(tree: &Tree, step: &mut Step, changes_inside: bool) -> io::Result<()> {
    let is_root = rustix::process::geteuid().is_root();
    let stat = tree.stat(&step.path)?;
    let is_ours = stat.is_none_or(|stat| stat.is_ours());
    let needed = if changes_inside { OWNER_ACCESS } else { 0o500 };
    let keeps_out = |node: &Node| matches!(node, Node::Folder { mode } if mode & needed != needed);
    step.opens = (is_ours || !step.old.is_folder()) && (keeps_out(&step.old) || keeps_out(&step.new));
    if stat.is_some_and(|stat| step.changes_name() || step.is_change() && stat.kind.is_file())
        && is_fixed(tree, &step.path)
    {
        return Err(io::Error::other("it is a mount point, or is marked immutable"));
    }
    if !step.changes_name() {
        return if is_ours || is_root || !step.is_change() { Ok(()) } else { Err(Errno::PERM.into()) };
    }
    let mut device = None;
    for folder in step.path.ancestors().skip(1) {
        let Some(holder) = tree.stat(folder)?.filter(|stat| stat.kind.is_dir()) else { continue };
        if *device.get_or_insert(holder.device) != holder.device {
            break;
        }
        if folder == parent(&step.path)
            && holder.mode & STICKY != 0
            && !(is_ours || is_root || holder.is_ours())
        {
            break;
        }
        let (outer, name) = tree.at(folder)?;
        let access = rustix::fs::accessat(outer, name, Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS);
        let can_be_opened = holder.is_ours() && !is_top(folder) && holder.mode & OWNER_ACCESS != OWNER_ACCESS;
        if !(can_be_opened && matches!(access, Ok(()) | Err(Errno::ACCESS))) {
            access?;
            step.waits_in = (step.new != Node::Nothing).then(|| Listed(folder.to_owned()));
            return Ok(());
        }
        if step.new == Node::Nothing {
            return Ok(());
        }
    }
    Err(ErrorKind::PermissionDenied.into())
}

/// Whether not even root could rename over `path`.
#[cfg(target_os = "linux")]
fn is_fixed(tree: &Tree, path: &Path) -> bool {
    use rustix::fs::{StatxAttributes as Attributes, StatxFlags, statx};
    let fixed = Attributes::MOUNT_ROOT | Attributes::IMMUTABLE | Attributes::APPEND;
    tree.at(path).is_ok_and(|(folder, name)| {
        statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            .is_ok_and(|found| found.stx_attributes.intersects(fixed))
    })
}

#[cfg(not(target_os = "linux"))]
fn is_fixed(_: &Tree, _: &Path) -> bool {
    false
}

impl Plan {
    /// Its staged files may have moved since it was made, with a state folder that was restored elsewhere.
    pub(crate) fn with_store(self, store: PathBuf) -> Self {
        Self { store, ..self }
    }

    /// Whether the task read or wrote a git index.
    pub(crate) fn uses_git_index(&self) -> bool {
        self.steps
            .iter()
            .map(|step| &step.path)
            .chain(self.reads.iter().map(|path| &path.0))
            .any(|path| is_index(path))
    }

    /// A path that one plan changes, and the other reads or changes.
    pub(crate) fn overlaps(&self, other: &Self) -> Option<PathBuf> {
        self.disturbs(other).or_else(|| other.disturbs(self)).map(Path::to_owned)
    }

    fn disturbs(&self, other: &Self) -> Option<&Path> {
        // By real path, since one workspace may lie inside the other.
        let steps = other.steps.iter().map(|step| (real_path(&other.root, &step.path), Some(step)));
        let reads = other.reads.iter().map(|path| (real_path(&other.root, &path.0), None));
        let used = BTreeMap::from_iter(reads.chain(steps));
        let changed =
            self.steps.iter().filter(|step| step.is_change()).map(|step| (&step.path, Some(&step.new)));
        let mut changed = changed.chain(self.cleared.iter().map(|path| (&path.0, None)));
        let (path, _) = changed.find(|(path, new)| {
            let path = real_path(&self.root, path);
            let is_same_folder = |step: &Step| step.new.is_folder() && *new == Some(&step.new);
            other.reads_everything && path.starts_with(&other.root)
                || used.get(&path).is_some_and(|step| !step.is_some_and(is_same_folder))
        })?;
        Some(path)
    }
}
