//! Carries out a plan. `docs/internals/recovery.md` has the crash argument.
//!
//! All that needs space comes before the commit point: each new file, link and folder is made near
//! its target, under a name fixed by the plan. After it, each step looks at what is there and does
//! only what is missing, so applying a plan again is always safe.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::disk::{Disk, Shape};
use super::error::{Error, IoContext, Result};
use super::git_index::{entries_digest, is_index, lock_of};
use super::manifest::listed;
use super::node::{Node, OWNER_ACCESS, copy_digest, parent, read_digest};
use super::plan::{Method, Plan, Step};
use super::tree::{Tree, if_present, named};
use super::{store, writers};

/// Of a name, to leave room for what is added when it is set aside.
const LONGEST_STEM: usize = 120;
const LONGEST_LOCK: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub(crate) struct Applied {
    /// Listed as by [`super::Manifest::changes`].
    pub changed: Vec<PathBuf>,
    /// Where others' versions now are, of paths that they changed after the plan was made.
    pub set_aside: Vec<PathBuf>,
}

impl Plan {
    /// Adds only the waiting copies. If it fails, [`Self::discard`] removes them.
    pub(crate) fn prepare(&self, store: &Path) -> Result<()> {
        Promotion::new(self, store, &self.tree()?).prepare()
    }

    /// Only for a plan that has not reached its commit point.
    pub(crate) fn discard(&self) -> Result<()> {
        let tree = if_present(Tree::open(&self.root)).doing("open the workspace", &self.root)?;
        tree.map_or(Ok(()), |tree| Promotion::new(self, &self.store, &tree).discard())
    }

    /// Durable on return. After a failure or a crash, call it again.
    pub(crate) fn apply(&self) -> Result<Applied> {
        let tree = self.tree()?;
        // A process may have opened a file since the plan was made: while a pivot was sent, or after a crash.
        let is_ahead = |step: &&Step| {
            let holds = |node| Disk::holds(&tree, &step.path, node).unwrap_or(false);
            step.changes_name() && (step.old == step.new || !holds(&step.new))
        };
        writers::check(&tree, self.steps.iter().filter(is_ahead).map(|step| &*step.path))?;
        Promotion::new(self, &self.store, &tree).apply()
    }

    fn tree(&self) -> Result<Tree> {
        Tree::open(&self.root).doing("open the workspace", &self.root)
    }
}

pub(super) struct Promotion<'a, D> {
    plan: &'a Plan,
    store: &'a Path,
    disk: &'a D,
    /// Each stage ends with one sync of the file system, in the place of one for each file and folder.
    is_bulk: bool,
}

impl<'a, D: Disk> Promotion<'a, D> {
    pub(super) fn new(plan: &'a Plan, store: &'a Path, disk: &'a D) -> Self {
        let folders = plan.steps.iter().filter(|step| step.old.is_folder() || step.new.is_folder());
        let folders = Vec::from_iter(folders.map(|step| &*step.path));
        Self { plan, store, disk, is_bulk: disk.syncs_in_bulk(plan.steps.len(), &folders) }
    }

    pub(super) fn prepare(&self) -> Result<()> {
        for (step, waiting) in self.all_waiting() {
            if !self.link(step, &waiting).doing("link", &step.path)? {
                self.make(step, &waiting, !self.is_bulk)?;
            }
        }
        self.sync_waiting()
    }

    pub(super) fn discard(&self) -> Result<()> {
        for (_, waiting) in self.all_waiting() {
            self.remove_if_present(&waiting).doing("remove", &waiting)?;
        }
        self.sync_waiting()
    }

    pub(super) fn apply(&self) -> Result<Applied> {
        let steps = || self.plan.steps.iter().enumerate();
        let folders = || steps().filter(|(_, step)| step.new.is_folder());
        for (_, step) in steps().filter(|(_, step)| step.opens) {
            self.open_up(&step.path).doing("open up", &step.path)?;
        }
        for (index, step) in steps().rev() {
            self.remove_old(index, step).doing("delete", &step.path)?;
        }
        folders().try_for_each(|(index, step)| self.place_folder(index, step).doing("create", &step.path))?;
        // A file must not end up in a folder that, after a crash, is still waiting.
        let homes = folders().filter(|(_, step)| !step.old.is_folder()).map(|(_, step)| parent(&step.path));
        self.sync_folders(homes)?;
        let files = steps().filter(|(_, step)| matches!(step.new, Node::File { .. } | Node::Link(_)));
        files
            .filter(|(_, step)| step.changes_name())
            .try_for_each(|(index, step)| self.place_file(index, step))?;
        self.update_in_place()?;

        let mut set_aside = Vec::new();
        for (index, step) in steps() {
            set_aside.extend(self.places_aside(index, step).doing("read", &step.path)?.0);
        }
        // From the bottom, since a folder's last mode may keep us out of it.
        for (_, step) in steps().rev() {
            if let Node::Folder { mode } = step.new {
                let mode = match self.disk.shape(&step.path).doing("read", &step.path)? {
                    Shape::Folder { mode } if !(step.is_change() || step.opens) => mode,
                    _ => mode,
                };
                match self.is_bulk {
                    true => self.adjust(step, mode).doing("change", &step.path)?,
                    false => self.finish(&step.path, Some((step, mode)))?,
                }
            }
        }
        self.sync_folders(self.plan.steps.first().map(|_| Path::new("")))?;
        let changed =
            steps().filter(|(_, step)| step.is_change()).map(|(_, step)| (&*step.path, &step.old, &step.new));
        Ok(Applied {
            changed: listed(changed.collect()).map(|(path, _)| path.to_owned()).collect(),
            set_aside,
        })
    }

    fn waiting(&self, index: usize, step: &Step) -> Option<PathBuf> {
        Some(step.waits_in.as_ref()?.0.join(format!(".tidegate-{}-{index}", self.plan.tag)))
    }

    fn all_waiting(&self) -> impl Iterator<Item = (&Step, PathBuf)> {
        self.plan
            .steps
            .iter()
            .enumerate()
            .filter_map(|(index, step)| Some((step, self.waiting(index, step)?)))
    }

    fn sync_waiting(&self) -> Result<()> {
        self.sync_folders(self.plan.steps.iter().filter_map(|step| Some(&*step.waits_in.as_ref()?.0)))
    }

    fn sync_folders<'p>(&self, folders: impl IntoIterator<Item = &'p Path>) -> Result<()> {
        let folders = BTreeSet::from_iter(folders);
        match self.is_bulk && !folders.is_empty() {
            true => self.disk.sync_file_system().doing("sync", &self.plan.root),
            false => folders.into_iter().try_for_each(|folder| self.finish(folder, None)),
        }
    }

    /// Makes `place` a hard link, if the step asks for one. Where none can be made, a copy will do.
    fn link(&self, step: &Step, place: &Path) -> io::Result<bool> {
        let file = match step.method {
            Method::Twin(index) => self.plan.steps.get(index).and_then(|twin| self.waiting(index, twin)),
            Method::Link(_) => step.origin.as_ref().map(|origin| origin.0.clone()),
            _ => None,
        };
        let Some(file) = file else { return Ok(false) };
        self.remove_if_present(place)?;
        match self.disk.create_hard_link(place, &file) {
            Err(error) if is_refusal_to_link(&error) => Ok(false),
            linked => linked.map(|()| true),
        }
    }

    /// Makes the step's new node at `place`. A file is durable on return if it `syncs`.
    fn make(&self, step: &Step, place: &Path, syncs: bool) -> Result<()> {
        let (disk, path) = (self.disk, &step.path);
        self.remove_if_present(place).doing("write", path)?;
        let inherit = || step.origin.iter().try_for_each(|origin| disk.inherit(place, &origin.0));
        match &step.new {
            Node::Folder { mode } => disk
                .create_folder(place, mode | OWNER_ACCESS)
                .and_then(|()| inherit())
                .and_then(|()| disk.set_metadata(place, mode | OWNER_ACCESS, step.attributes.as_ref(), None))
                .doing("create", path),
            Node::Link(target) => disk.create_link(place, target).doing("create", path),
            Node::File { mode, .. } => {
                let create = || disk.create_file(place).and_then(|file| inherit().map(|()| file));
                let file = self.fill(step, place, *mode, create)?;
                if syncs { disk.sync(file).doing("write", path) } else { Ok(()) }
            }
            _ => Err(Error::Altered(path.clone())),
        }
    }

    /// Gives the empty file that `open` leaves at `place` the step's content and metadata.
    fn fill(
        &self,
        step: &Step,
        place: &Path,
        mode: u32,
        open: impl Fn() -> io::Result<D::Open>,
    ) -> Result<D::Open> {
        let path = &step.path;
        let mut copy = store::open(self.store, step.copy.as_deref(), path)?;
        let mut file = open().doing("write", path)?;
        store::expect(&copy_digest(&mut copy, &mut file).doing("write", path)?, path, &step.new)?;
        self.disk.set_metadata(place, mode, step.attributes.as_ref(), step.modified).doing("write", path)?;
        Ok(file)
    }

    /// Changes the files that keep their inodes.
    fn update_in_place(&self) -> Result<()> {
        let kept = self.plan.steps.iter().filter_map(|step| match (step.method, &step.new) {
            (
                Method::Link(inode) | Method::Overwrite(inode) | Method::Adjust(inode),
                Node::File { mode, .. },
            ) => Some((step, inode, *mode)),
            _ => None,
        });
        let kept = Vec::from_iter(kept);
        // A name that such a file has lost must not come back after a crash, and show the change.
        let renamed = self.plan.steps.iter().filter(|step| !kept.is_empty() && step.changes_name());
        self.sync_folders(renamed.map(|step| parent(&step.path)))?;
        for (step, inode, mode) in kept {
            let path = &step.path;
            if self.disk.inode(path).doing("read", path)? != Some(inode) {
                continue;
            }
            let holds = |node| self.disk.holds(path, node).doing("read", path);
            if step.method == Method::Overwrite(inode) && (!holds(&step.new)? || holds(&step.old)?) {
                store::verify(self.store, step.copy.as_deref(), path, &step.new)?;
                let file = self.fill(step, path, mode, || self.disk.overwrite(path))?;
                self.disk.sync(file).doing("write", path)?;
            } else {
                self.finish(path, Some((step, mode)))?;
            }
        }
        Ok(())
    }

    /// Whether the file holds the new content or a beginning of it, as it does if overwriting was cut short.
    fn is_partly_written(&self, step: &Step) -> Result<bool> {
        let copy = store::open(self.store, step.copy.as_deref(), &step.path)?;
        let compare = || {
            let Some(file) = self.disk.open(&step.path)? else { return Ok(false) };
            let mut file = file.take(u64::MAX);
            let found = read_digest(&mut file)?;
            io::Result::Ok(found == read_digest(copy.take(u64::MAX - file.limit()))?)
        };
        match compare() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(true),
            compared => compared.doing("read", &step.path),
        }
    }

    fn open_up(&self, folder: &Path) -> io::Result<()> {
        match self.disk.shape(folder)? {
            Shape::Folder { mode } if mode & OWNER_ACCESS != OWNER_ACCESS => {
                self.disk.set_metadata(folder, mode | OWNER_ACCESS, None, None)
            }
            _ => Ok(()),
        }
    }

    /// Removes what is deleted, and a folder whose place a file takes.
    fn remove_old(&self, index: usize, step: &Step) -> io::Result<()> {
        let goes = match self.disk.shape(&step.path)? {
            Shape::Nothing => false,
            Shape::Folder { .. } => !step.new.is_folder(),
            Shape::Other => step.new == Node::Nothing,
        };
        if goes { self.clear(index, step) } else { Ok(()) }
    }

    /// Removes what is at the path if it is what the plan found there, and otherwise sets it aside.
    fn clear(&self, index: usize, step: &Step) -> io::Result<()> {
        if self.disk.holds(&step.path, &step.old)? {
            match self.disk.remove(&step.path) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) => {}
                removed => return removed,
            }
        }
        self.set_aside(index, step)
    }

    fn place_folder(&self, index: usize, step: &Step) -> io::Result<()> {
        let (Node::Folder { mode }, waiting) = (&step.new, self.waiting(index, step)) else { return Ok(()) };
        match self.disk.shape(&step.path)? {
            Shape::Folder { .. } => {
                return waiting.map_or(Ok(()), |waiting| self.remove_if_present(&waiting));
            }
            Shape::Other => self.clear(index, step)?,
            Shape::Nothing => {}
        }
        match waiting {
            Some(waiting) if self.disk.holds(&waiting, &step.new)? => self.disk.rename(&waiting, &step.path),
            _ => self.disk.create_folder(&step.path, mode | OWNER_ACCESS),
        }
    }

    fn place_file(&self, index: usize, step: &Step) -> Result<()> {
        let Step { path, old, new, .. } = step;
        let holds = |place: &Path, node: &Node| self.disk.holds(place, node).doing("read", path);
        let mut waiting = self.waiting(index, step).ok_or_else(|| Error::Altered(path.clone()))?;
        let lock = lock_of(path);
        if is_index(path) && if_present(self.disk.holds(&lock, new)).doing("read", &lock)? == Some(true) {
            self.disk.remove(&lock).doing("remove", &lock)?;
        }
        let has_inode =
            |place: &Path, inode| self.disk.inode(place).map(|own| own == Some(inode)).doing("read", path);
        let (stays, is_linked) = match step.method {
            Method::Link(inode) => (has_inode(path, inode)?, has_inode(&waiting, inode)?),
            Method::Overwrite(inode) => {
                (has_inode(path, inode)? && (holds(path, old)? || self.is_partly_written(step)?), false)
            }
            _ => (false, false),
        };
        if stays {
            // The copy has only reserved the space that overwriting needs.
            return self.remove_if_present(&waiting).doing("remove", &waiting);
        }
        if !is_linked && !holds(&waiting, new)? {
            self.remove_if_present(&waiting).doing("remove", &waiting)?;
            // A second copy has its own name, and is never trusted: it may not have been synced.
            waiting.add_extension("again");
            if holds(path, new)? && (old == new || !holds(path, old)?) {
                return self.remove_if_present(&waiting).doing("remove", &waiting);
            }
            // Someone removed the first copy, or changed the file after it was placed.
            self.make(step, &waiting, true)?;
        }
        let is_locked = is_index(path) && self.lock_index(&lock, &waiting).doing("create", &lock)?;
        let entries = || self.disk.open(path).ok()?.and_then(entries_digest);
        let is_refreshed = || step.old_entries.is_some() && step.old_entries == entries();
        if !holds(path, old)? && !holds(path, &Node::Nothing)? && !is_refreshed() {
            self.set_aside(index, step).doing("set aside", path)?;
        }
        self.disk.rename(&waiting, path).doing("replace", path)?;
        if is_locked { self.disk.remove(&lock).doing("remove", &lock) } else { Ok(()) }
    }

    /// Takes git's own lock, so that a `git status` that is under way cannot put the old entries back. The lock is a
    /// hard link to the new index, by which it is known after a crash. One that stays taken is given up on.
    fn lock_index(&self, lock: &Path, waiting: &Path) -> io::Result<bool> {
        let start = Instant::now();
        loop {
            match self.disk.create_hard_link(lock, waiting) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && start.elapsed() < LONGEST_LOCK => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists || is_refusal_to_link(&error) => {
                    return Ok(false);
                }
                Err(error) if error.kind() == ErrorKind::StorageFull => return Ok(false),
                linked => return linked.map(|()| true),
            }
        }
    }

    fn set_aside(&self, index: usize, step: &Step) -> io::Result<()> {
        self.disk.rename(&step.path, &self.places_aside(index, step)?.1)
    }

    /// The names under which this step has set something aside, and the next.
    fn places_aside(&self, index: usize, step: &Step) -> io::Result<(Vec<PathBuf>, PathBuf)> {
        let name = step.path.file_name().unwrap_or_default().as_bytes();
        let stem = str::from_utf8(name)
            .map_or(name.len().min(LONGEST_STEM), |name| name.floor_char_boundary(LONGEST_STEM));
        let mut taken = Vec::new();
        loop {
            let mut name = OsStr::from_bytes(&name[..stem]).to_owned();
            name.push(format!(".kept-{}-{index}", self.plan.tag));
            if !taken.is_empty() {
                name.push(format!("-{}", taken.len()));
            }
            let place = step.path.with_file_name(name);
            if self.disk.shape(&place)? == Shape::Nothing {
                return Ok((taken, place));
            }
            taken.push(place);
        }
    }

    /// Gives what is at its path a step's metadata and a mode.
    fn adjust(&self, step: &Step, mode: u32) -> io::Result<()> {
        self.disk.set_metadata(&step.path, mode, step.attributes.as_ref(), step.modified)
    }

    /// Syncs a file or folder, after giving it a step's metadata and a mode.
    fn finish(&self, path: &Path, change: Option<(&Step, u32)>) -> Result<()> {
        let finish = || {
            let open = self.disk.open(path);
            if let Some((step, mode)) = change {
                self.adjust(step, mode)?;
            }
            match open {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => self.disk.sync_everything(),
                open => open?.map_or(Ok(()), |open| self.disk.sync(open)),
            }
        };
        finish().doing("sync", &named(path))
    }

    fn remove_if_present(&self, path: &Path) -> io::Result<()> {
        if self.disk.shape(path)? == Shape::Nothing { Ok(()) } else { self.disk.remove(path) }
    }
}

fn is_refusal_to_link(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::PermissionDenied | ErrorKind::Unsupported)
}
