//! Plans how a promotion preserves attributes, modification times, owners and hard links.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use rustix::fs::{Access, AtFlags};

use super::error::{Error, IoContext, Result};
use super::manifest::{Manifest, Record, Times};
use super::metadata::{Identity, Metadata};
use super::node::{Node, Stat, Time};
use super::plan::{Method, Step};
use super::store;
use super::stored::Listed;
use super::tree::Tree;

/// A manifest that is planned more than this many nanoseconds after it was sealed has been waiting.
const PROMPT: i128 = 1_000_000_000;

impl Manifest {
    /// Settles each step's attributes, time and method.
    pub(super) fn preserve(&self, tree: &Tree, store: &Path, steps: &mut [Step]) -> Result<()> {
        let mut files = BTreeMap::<&Identity, Vec<usize>>::new();
        let mut retimed = Vec::new();
        for (index, step) in steps.iter_mut().enumerate() {
            let Some(record) = self.record(&step.path) else { continue };
            match &record.metadata {
                Some(metadata) => {
                    give_metadata(tree, step, record, metadata)?;
                    metadata
                        .identity
                        .iter()
                        .for_each(|identity| files.entry(identity).or_default().push(index));
                }
                None if step.new.is_file() => give_present_metadata(tree, store, step)?,
                None => {}
            }
            let base_time = record.base_metadata.as_ref().and_then(|base| base.modified);
            retimed.extend((step.modified != base_time).then_some(index));
        }
        self.bring_forward(steps, &retimed, store::now(store)?);
        for (identity, names) in files {
            let origin =
                steps[names[0]].origin.clone().filter(|_| matches!(identity, Identity::Existing(..)));
            let origin = origin.map(|origin| origin.0);
            choose_methods(tree, steps, &names, origin.as_deref()).doing("change", &steps[names[0]].path)?;
        }
        for step in steps.iter_mut() {
            let stays =
                step.old.is_folder() && step.new.is_folder() || matches!(step.method, Method::Adjust(_));
            if stays && step.attributes.is_some() {
                let present = tree.attributes(&step.path).doing("read", &step.path)?;
                step.attributes.take_if(|wanted| *wanted == present);
            }
        }
        Ok(())
    }

    /// A file that appears with an old time could pass for older than what others built meanwhile from its last
    /// version. So the times that the clock gave become the present one, in their order. Those that a command gave or
    /// saw stay exact, since tools such as Ninja remember them, unless the task has been waiting.
    fn bring_forward(&self, steps: &mut [Step], retimed: &[usize], now: Time) {
        let is_due = |time: &Time| {
            self.times.is_none_or(|Times { began, last_command_ended, sealed }| {
                let has_waited = now.nanoseconds() - sealed.nanoseconds() > PROMPT;
                (began..=sealed).contains(time)
                    && (has_waited || last_command_ended.is_none_or(|end| *time > end))
            })
        };
        let due = retimed.iter().filter_map(|index| steps[*index].modified).filter(is_due);
        let latest_first = BTreeSet::from_iter(due).into_iter().rev();
        let moved = BTreeMap::from_iter(latest_first.zip((0..).map(|rank| now.earlier_by(rank))));
        for index in retimed {
            let modified = &mut steps[*index].modified;
            *modified = modified.map(|time| moved.get(&time).copied().unwrap_or(time));
        }
    }
}

/// What others have done to the attributes or the time since the task saw them is kept.
fn give_metadata(tree: &Tree, step: &mut Step, record: &Record, ours: &Metadata) -> Result<()> {
    (step.origin, step.attributes) = (ours.origin.clone(), Some(ours.attributes.clone()));
    // A merged text is newer than either side.
    step.modified = ours.modified.filter(|_| record.new.as_ref().is_none_or(|new| *new == step.new));
    let (Some(origin), Some(base)) = (ours.origin(), &record.base_metadata) else { return Ok(()) };
    let Some(stat) = tree.stat(origin).doing("read", origin)? else {
        return Err(Error::Stale(origin.clone()));
    };
    let theirs = tree.attributes(origin).doing("read", origin)?;
    let merged = ours.attributes.merged(&base.attributes, theirs);
    step.attributes = Some(merged.ok_or_else(|| Error::Stale(origin.clone()))?);
    if (step.new.is_folder() || record.new.is_none()) && base.modified != Some(stat.modified) {
        step.modified = None;
    }
    Ok(())
}

/// For a manifest from before metadata was staged.
fn give_present_metadata(tree: &Tree, store: &Path, step: &mut Step) -> Result<()> {
    let copy = store::open(store, step.copy.as_deref(), &step.path)?;
    step.modified =
        Some(Stat::from(rustix::fs::fstat(copy).doing("read the staged copy of", &step.path)?).modified);
    if step.old.is_file() {
        step.attributes = Some(tree.attributes(&step.path).doing("read", &step.path)?);
        step.origin = Some(Listed(step.path.clone()));
    }
    Ok(())
}

/// `names` are the steps for the names of one file. It is the workspace's file at `origin`, if that is given.
fn choose_methods(tree: &Tree, steps: &mut [Step], names: &[usize], origin: Option<&Path>) -> io::Result<()> {
    let existing = origin.map(|origin| tree.stat(origin)).transpose()?.flatten();
    // What the existing file will hold, once one of its present names has said.
    let mut lasting = None;
    for index in names {
        let step = &mut steps[*index];
        let Some(present) = tree.stat(&step.path)?.filter(|stat| stat.kind.is_file()) else { continue };
        let is_existing =
            existing.is_some_and(|file| (file.device, file.inode) == (present.device, present.inode));
        let is_alone = names.len() == 1
            && present.links == 1
            && step.origin.as_ref().is_some_and(|origin| origin.0 == step.path);
        let is_same = || step.old == step.new || has_content(tree, &step.path, &present, &step.new);
        // A step with no copy changes only the time.
        if step.copy.is_none() || (is_existing || is_alone) && is_same() {
            step.method = Method::Adjust(present.inode);
        } else if is_existing && must_overwrite(tree, step, &present)? {
            step.method = Method::Overwrite(present.inode);
        } else {
            continue;
        }
        lasting = is_existing.then(|| step.new.clone());
    }
    let mut first: Option<usize> = None;
    for index in
        names.iter().copied().filter(|index| steps[*index].method == Method::Replace).collect::<Vec<_>>()
    {
        let new = &steps[index].new;
        let linkable = origin.zip(existing).filter(|(origin, file)| match &lasting {
            Some(lasting) => lasting == new,
            None => (file.is_ours() || is_root()) && has_content(tree, origin, file, new),
        });
        steps[index].method = match (linkable, first) {
            (Some((_, file)), _) => Method::Link(file.inode),
            (None, Some(first)) if steps[first].new == *new => Method::Twin(first),
            (None, _) => {
                first = Some(index);
                Method::Replace
            }
        };
    }
    Ok(())
}

/// Whether the file at `path` has the content of `node`, whatever its mode.
fn has_content(tree: &Tree, path: &Path, stat: &Stat, node: &Node) -> bool {
    let Node::File { size, content, .. } = node.clone() else { return false };
    tree.holds(path, &Node::File { mode: stat.mode, size, content }).unwrap_or(false)
}

/// Fails if the file has other names, and we may not change it.
fn must_overwrite(tree: &Tree, step: &Step, file: &Stat) -> io::Result<bool> {
    if file.is_ours() || is_root() {
        let is_member = || {
            let groups = rustix::process::getgroups().unwrap_or_default();
            groups.into_iter().chain([rustix::process::getegid()]).any(|group| group.as_raw() == file.group)
        };
        return Ok(file.links > 1 || !(is_root() || is_member()));
    }
    let (folder, name) = tree.at(&step.path)?;
    let may = rustix::fs::accessat(folder, name, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
        && matches!(step.new, Node::File { mode, .. } if mode == file.mode)
        && step.attributes == Some(tree.attributes(&step.path)?);
    if may || file.links == 1 { Ok(may) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
