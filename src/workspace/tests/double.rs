//! A disk in memory that keeps what was written apart from what was synced, and can fail.
//!
//! It promises no more than `docs/internals/recovery.md` assumes, and checks modes as for an ordinary user.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};

use fastrand::Rng;

use super::*;
use crate::workspace::disk::{Disk, Shape};
use crate::workspace::metadata::Attributes;
use crate::workspace::node::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// One operation fails.
    Error,
    /// Nothing more can be made or written.
    Full,
    /// Nothing more happens at all.
    Crash,
}

type Id = usize;

#[derive(Clone)]
struct Inode {
    item: Item,
    names: BTreeMap<OsString, Id>,
}

/// One atomic change.
#[derive(Clone)]
enum Operation {
    Names(Vec<(Id, OsString, Option<Id>)>),
    Item(Id, Item),
}

impl Operation {
    fn apply(&self, inodes: &mut [Inode]) {
        match self {
            Self::Item(id, item) => inodes[*id].item = item.clone(),
            Self::Names(names) => names.iter().for_each(|(folder, name, id)| match id {
                Some(id) => _ = inodes[*folder].names.insert(name.clone(), *id),
                None => _ = inodes[*folder].names.remove(name),
            }),
        }
    }

    /// Operations reach the disk in order only if they share one of these.
    fn places(&self) -> Vec<(Id, Option<OsString>)> {
        match self {
            Self::Item(id, _) => vec![(*id, None)],
            Self::Names(names) => {
                names.iter().map(|(folder, name, _)| (*folder, Some(name.clone()))).collect()
            }
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Double {
    written: RefCell<Vec<Inode>>,
    synced: RefCell<Vec<Inode>>,
    /// Each with the inodes that must still be synced before it is sure to last.
    pending: RefCell<Vec<(Operation, BTreeSet<Id>)>>,
    operations: Cell<usize>,
    fault: Cell<Option<(usize, Fault)>>,
    /// The inode numbers that a plan knows the first files by.
    numbers: BTreeMap<Id, u64>,
    is_bulk: bool,
}

impl Double {
    /// Files with the same number in `inodes` are hard links.
    pub(super) fn of(snapshot: &Snapshot, inodes: &BTreeMap<PathBuf, u64>, is_bulk: bool) -> Self {
        let (mut disk, mut ids) = (Self { is_bulk, ..Self::default() }, BTreeMap::new());
        disk.allocate(Item::Folder(0o755));
        for (path, item) in snapshot {
            let id = *ids.entry(inodes[path]).or_insert_with(|| disk.allocate(item.clone()));
            disk.numbers.insert(id, inodes[path]);
            disk.name(path, Some(id));
        }
        disk
    }

    /// What someone else does, who heeds no modes and syncs at once.
    pub(super) fn meddle(&self, path: &Path, item: Option<Item>) {
        self.name(path, item.map(|item| self.allocate(item)));
    }

    fn name(&self, path: &Path, id: Option<Id>) {
        let folder = path.parent().unwrap().iter().fold(0, |id, name| self.written.borrow()[id].names[name]);
        self.record(Operation::Names(vec![(folder, path.file_name().unwrap().into(), id)]));
        self.persist(|_| true);
    }

    /// From the operation of this number on, counting from now.
    pub(super) fn fail(&self, fault: Option<(usize, Fault)>) {
        self.operations.set(0);
        self.fault.set(fault);
    }

    pub(super) fn operations(&self) -> usize {
        self.operations.get()
    }

    /// Each unsynced operation lasts with the given chance.
    pub(super) fn cut_power(&self, rng: &mut Rng, chance: f32) {
        self.persist(|_| rng.f32() < chance);
        self.pending.take();
        self.written.replace(self.synced.borrow().clone());
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let (inodes, mut items, mut ahead) =
            (self.written.borrow(), Snapshot::new(), vec![(PathBuf::new(), 0)]);
        while let Some((folder, id)) = ahead.pop() {
            for (name, id) in &inodes[id].names {
                items.insert(folder.join(name), inodes[*id].item.clone());
                ahead.push((folder.join(name), *id));
            }
        }
        items
    }

    fn persist(&self, mut lasts: impl FnMut(&BTreeSet<Id>) -> bool) {
        let (mut needed, mut lasting) = (BTreeSet::new(), Vec::new());
        for (operation, unsynced) in self.pending.take().into_iter().rev() {
            if lasts(&unsynced) || operation.places().iter().any(|place| needed.contains(place)) {
                needed.extend(operation.places());
                lasting.push(operation);
            } else {
                self.pending.borrow_mut().insert(0, (operation, unsynced));
            }
        }
        lasting.iter().rev().for_each(|operation| operation.apply(&mut self.synced.borrow_mut()));
    }

    fn allocate(&self, item: Item) -> Id {
        let inode = Inode { item, names: BTreeMap::new() };
        self.synced.borrow_mut().push(inode.clone());
        self.written.borrow_mut().push(inode);
        self.written.borrow().len() - 1
    }

    fn record(&self, operation: Operation) {
        operation.apply(&mut self.written.borrow_mut());
        let unsynced = operation.places().into_iter().map(|(id, _)| id).collect();
        self.pending.borrow_mut().push((operation, unsynced));
    }

    fn step(&self, needs_space: bool) -> io::Result<()> {
        let number = self.operations.replace(self.operations.get() + 1);
        match self.fault.get() {
            Some((at, Fault::Error)) if number == at => Err(io::Error::other("injected")),
            Some((at, Fault::Crash)) if number >= at => Err(io::Error::other("crashed")),
            Some((at, Fault::Full)) if number >= at && needs_space => Err(ErrorKind::StorageFull.into()),
            _ => Ok(()),
        }
    }

    fn item(&self, id: Id) -> Item {
        self.written.borrow()[id].item.clone()
    }

    fn allow(&self, folder: Id, access: u32) -> io::Result<()> {
        match self.item(folder) {
            Item::Folder(mode) if mode & access != access => Err(ErrorKind::PermissionDenied.into()),
            _ => Ok(()),
        }
    }

    fn find(&self, path: &Path) -> io::Result<Option<Id>> {
        path.iter().try_fold(Some(0), |folder, name| {
            let Some(folder) = folder else { return Ok(None) };
            self.allow(folder, 0o100).map(|()| self.written.borrow()[folder].names.get(name).copied())
        })
    }

    /// The folder and name to change, and what is there.
    fn slot(&self, path: &Path) -> io::Result<(Id, OsString, Option<Id>)> {
        let folder =
            self.find(path.parent().unwrap())?.filter(|id| matches!(self.item(*id), Item::Folder(_)));
        let folder = folder.ok_or(ErrorKind::NotFound)?;
        self.allow(folder, 0o300)?;
        Ok((folder, path.file_name().unwrap().into(), self.find(path)?))
    }

    fn create(&self, path: &Path, item: Item) -> io::Result<Id> {
        self.step(true)?;
        let (folder, name, None) = self.slot(path)? else { return Err(ErrorKind::AlreadyExists.into()) };
        let id = self.allocate(item);
        self.record(Operation::Names(vec![(folder, name, Some(id))]));
        Ok(id)
    }
}

/// With how much has been read.
pub(super) struct Open<'a>(&'a Double, Id, usize);

impl Read for Open<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let Item::File(_, text) = self.0.item(self.1) else { panic!("not a file") };
        (&text.as_bytes()[self.2..]).read(bytes).inspect(|count| self.2 += count)
    }
}

impl Write for Open<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Overwriting has the space that its waiting copy gave up.
        self.0.step(!self.0.numbers.contains_key(&self.1))?;
        let Item::File(mode, text) = self.0.item(self.1) else { panic!("not a file") };
        // In halves, so that a file can be torn.
        let count = if text.is_empty() { bytes.len().div_ceil(2) } else { bytes.len() };
        self.0.record(Operation::Item(
            self.1,
            Item::File(mode, text + str::from_utf8(&bytes[..count]).unwrap()),
        ));
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> Disk for &'a Double {
    type Open = Open<'a>;

    fn shape(&self, path: &Path) -> io::Result<Shape> {
        Ok(match self.find(path)?.map(|id| self.item(id)) {
            None => Shape::Nothing,
            Some(Item::Folder(mode)) => Shape::Folder { mode },
            Some(_) => Shape::Other,
        })
    }

    fn holds(&self, path: &Path, node: &Node) -> io::Result<bool> {
        Ok(match self.find(path)?.map(|id| self.item(id)) {
            None => *node == Node::Nothing,
            Some(Item::Folder(_)) => node.is_folder(),
            Some(Item::File(mode, text)) => *node == Node::file(mode, text.as_bytes()),
            Some(Item::Link(target)) => *node == Node::Link(target),
            Some(Item::Special) => *node == Node::Special,
        })
    }

    fn inode(&self, path: &Path) -> io::Result<Option<u64>> {
        Ok(self.find(path)?.map(|id| self.numbers.get(&id).copied().unwrap_or(u64::MAX - id as u64)))
    }

    fn create_file(&self, path: &Path) -> io::Result<Open<'a>> {
        Ok(Open(self, self.create(path, Item::File(0o600, String::new()))?, 0))
    }

    fn overwrite(&self, path: &Path) -> io::Result<Open<'a>> {
        self.step(false)?;
        let id = self.find(path)?.ok_or(ErrorKind::NotFound)?;
        let Item::File(mode, _) = self.item(id) else { panic!("not a file") };
        self.record(Operation::Item(id, Item::File(mode, String::new())));
        Ok(Open(self, id, 0))
    }

    fn create_hard_link(&self, path: &Path, file: &Path) -> io::Result<()> {
        self.step(true)?;
        let (folder, name, None) = self.slot(path)? else { return Err(ErrorKind::AlreadyExists.into()) };
        self.record(Operation::Names(vec![(
            folder,
            name,
            Some(self.find(file)?.ok_or(ErrorKind::NotFound)?),
        )]));
        Ok(())
    }

    fn create_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.create(path, Item::Folder(mode & !0o022)).map(drop)
    }

    fn create_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.create(path, Item::Link(target.to_owned())).map(drop)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step(false)?;
        let ((from_folder, from, id), (to_folder, to, replaced)) = (self.slot(from)?, self.slot(to)?);
        let id = id.ok_or(ErrorKind::NotFound)?;
        if replaced
            .is_some_and(|replaced| [id, replaced].iter().any(|id| matches!(self.item(*id), Item::Folder(_))))
        {
            return Err(ErrorKind::IsADirectory.into());
        }
        self.record(Operation::Names(vec![(from_folder, from, None), (to_folder, to, Some(id))]));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.step(false)?;
        let (folder, name, id) = self.slot(path)?;
        if !self.written.borrow()[id.ok_or(ErrorKind::NotFound)?].names.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.record(Operation::Names(vec![(folder, name, None)]));
        Ok(())
    }

    fn inherit(&self, _: &Path, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn set_metadata(
        &self,
        path: &Path,
        mode: u32,
        _: Option<&Attributes>,
        _: Option<Time>,
    ) -> io::Result<()> {
        self.step(false)?;
        let id = self.find(path)?.ok_or(ErrorKind::NotFound)?;
        let item =
            if let Item::File(_, text) = self.item(id) { Item::File(mode, text) } else { Item::Folder(mode) };
        self.record(Operation::Item(id, item));
        Ok(())
    }

    fn open(&self, path: &Path) -> io::Result<Option<Open<'a>>> {
        let id = self.find(path)?.filter(|id| matches!(self.item(*id), Item::Folder(_) | Item::File(..)));
        id.map(|id| self.allow(id, 0o400).map(|()| Open(self, id, 0))).transpose()
    }

    fn sync(&self, open: Open<'a>) -> io::Result<()> {
        self.step(false)?;
        self.pending.borrow_mut().iter_mut().for_each(|(_, unsynced)| _ = unsynced.remove(&open.1));
        self.persist(BTreeSet::is_empty);
        Ok(())
    }

    fn sync_everything(&self) -> io::Result<()> {
        self.step(false).map(|()| self.persist(|_| true))
    }

    fn syncs_in_bulk(&self, _: usize, _: &[&Path]) -> bool {
        self.is_bulk
    }

    fn sync_file_system(&self) -> io::Result<()> {
        self.sync_everything()
    }
}
