//! Observes a command with inotify, on the sandbox's own mount, where nobody else's reads show.
//!
//! A watch for each folder is a cost that grows with the workspace. One fanotify mark on the whole mount would be
//! flat, but the kernel refuses it on an overlay made without root. A system call filter would see a path before it
//! is resolved, and another thread could change it.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::baseline::Baseline;
use super::folders::spread;
use crate::workspace::node::Time;
use crate::workspace::tree::{Seen, Tree};
use crate::workspace::worktree::GIT;

/// An open is all that there is to see of a file that is mapped or executed.
const EVENTS: WatchFlags = WatchFlags::OPEN
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);
/// Of text, to be held in memory during one command.
const MOST_GLIMPSED: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Observed {
    /// Whether something may have been missed.
    pub is_blind: bool,
    /// For each file with an event, whether it was there before the first.
    pub existed: BTreeMap<PathBuf, bool>,
    /// Files that were there before, and were opened or moved.
    pub opened: BTreeSet<PathBuf>,
    /// Files removed before the command had made any name, so before they could have had another.
    pub removed_unread: BTreeSet<PathBuf>,
    pub removed_folders: BTreeSet<PathBuf>,
    /// What the workspace held when the command first touched a file, in case a commit replaces it.
    pub glimpses: BTreeMap<PathBuf, Seen>,
    /// How each file that the command put at a path got there.
    pub arrivals: BTreeMap<PathBuf, Arrival>,
    /// The files of mounts that were opened, by anyone, or that could not be watched. The paths are the real ones.
    pub opened_in_mounts: BTreeSet<PathBuf>,
    spent: DeferredClose,
}

#[derive(Clone, PartialEq)]
pub(super) enum Arrival {
    Made,
    /// It was at this path when the command began.
    From(PathBuf),
    /// It was moved from a folder that is not watched.
    Unknown,
}

/// The watches and the mount. The kernel takes milliseconds over their end, so that comes after all else, and
/// nothing waits for it.
#[derive(Default)]
struct DeferredClose(Option<(OwnedFd, Vec<File>)>);

impl Drop for DeferredClose {
    fn drop(&mut self) {
        if let Some(held) = self.0.take() {
            _ = std::thread::Builder::new().spawn(move || drop(held));
        }
    }
}

#[derive(Default)]
pub(super) struct Watch {
    /// With the mount, which is kept so that its end does not flood the queue.
    inotify: Option<(OwnedFd, Vec<File>)>,
    folders: HashMap<i32, PathBuf>,
    observed: Observed,
    has_made_names: bool,
    to_glimpse: VecDeque<PathBuf>,
    glimpsed: usize,
    /// Files that have left one name, by the number that pairs that event with their arrival.
    moving: HashMap<u32, Arrival>,
    /// The files of the workspace that have been opened or moved.
    handled: BTreeSet<PathBuf>,
    /// Those that [`Watch::newly_touched`] has yet to give, with those of mounts.
    touched: Vec<PathBuf>,
}

impl Watch {
    /// `repository` is the view of a linked worktree's `.git`.
    pub(super) fn start(view: &Path, repository: Option<&Path>, baseline: &Baseline) -> Self {
        let mut watch = Self::default();
        watch.observed.is_blind = !matches!(watch.add(view, repository, baseline), Ok(true));
        watch
    }

    /// Watches these files and folders of mounts too, by their real paths.
    pub(super) fn add_mounts(&mut self, places: &[PathBuf]) {
        // Without it the reads are unknown, and all count.
        let Some((inotify, _)) = &self.inotify else { return };
        let watches = spread(places, |place| inotify::add_watch(inotify, place, WatchFlags::OPEN));
        for (place, watch) in places.iter().zip(watches) {
            match watch {
                Ok(number) => _ = self.folders.insert(number, place.clone()),
                Err(_) => files_at(place).into_iter().for_each(|file| self.note(file, ReadFlags::OPEN, 0)),
            }
        }
    }

    /// The files that the command has opened or moved since this was last asked. `None` if that is not known.
    pub(super) fn newly_touched(&mut self) -> Option<Vec<PathBuf>> {
        while self.drain() {}
        (!self.observed.is_blind).then(|| std::mem::take(&mut self.touched))
    }

    /// Whether every folder that the command could enter is watched.
    fn add(&mut self, view: &Path, repository: Option<&Path>, baseline: &Baseline) -> io::Result<bool> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let views = [view].into_iter().chain(repository).map(File::open).collect::<io::Result<Vec<_>>>()?;
        let tops = Vec::from_iter(
            views.iter().map(|view| PathBuf::from(format!("/proc/self/fd/{}/.", view.as_raw_fd()))),
        );
        let place = |path: &Path| match (tops.get(1), path.strip_prefix(GIT)) {
            (Some(repository), Ok(inner)) => repository.join(inner),
            _ => tops[0].join(path),
        };
        let (inotify, _) = self.inotify.insert((inotify, views));
        let mut closed: Option<&Path> = None;
        let folders = Vec::from_iter(&baseline.folders);
        let watches = spread(&folders, |(path, _)| inotify::add_watch(&*inotify, place(path), EVENTS));
        for ((path, folder), watch) in folders.into_iter().zip(watches) {
            if closed.is_some_and(|closed| path.starts_with(closed)) {
                continue;
            }
            let is_closed = folder.real.is_some_and(|real| real.mode & 0o011 == 0 && !real.is_ours());
            match watch {
                Ok(_) if !is_closed && baseline.unlisted.contains(path) => return Ok(false),
                Ok(number) => _ = self.folders.insert(number, path.clone()),
                Err(Errno::ACCESS) if is_closed => closed = Some(path),
                // Someone else has just removed it.
                Err(Errno::NOENT | Errno::NOTDIR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(true)
    }

    pub(super) fn events(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(|(inotify, _)| inotify.as_fd())
    }

    /// Takes some of the events that have come, and says whether there may be more.
    pub(super) fn drain(&mut self) -> bool {
        const MOST_AT_ONCE: usize = 20_000;
        let Some((inotify, _)) = &self.inotify else { return false };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut reader = inotify::Reader::new(inotify, &mut buffer);
        let mut events = Vec::new();
        while events.len() < MOST_AT_ONCE || !reader.is_buffer_empty() {
            match reader.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    self.observed.is_blind = true
                }
                Ok(event) => events.push((
                    event.wd(),
                    event.events(),
                    event.cookie(),
                    event.file_name().map(ToOwned::to_owned),
                )),
                Err(Errno::INTR) => {}
                Err(error) => {
                    self.observed.is_blind |= error != Errno::AGAIN;
                    break;
                }
            }
        }
        let has_more = events.len() >= MOST_AT_ONCE;
        for (number, what, cookie, name) in events {
            let path = self.folders.get(&number).and_then(|watched| match name {
                Some(name) => Some(watched.join(OsStr::from_bytes(name.as_bytes()))),
                // A mount can be a single file.
                None => watched.is_absolute().then(|| watched.clone()),
            });
            path.into_iter().for_each(|path| self.note(path, what, cookie));
        }
        has_more
    }

    fn note(&mut self, path: PathBuf, what: ReadFlags, cookie: u32) {
        let observed = &mut self.observed;
        if path.is_absolute() {
            if what == ReadFlags::OPEN && observed.opened_in_mounts.insert(path.clone()) {
                self.touched.push(path);
            }
            return;
        }
        let is_made = what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
        self.has_made_names |= is_made;
        if what.contains(ReadFlags::ISDIR) {
            if what.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) {
                observed.removed_folders.insert(path);
            }
            return;
        }
        if what.contains(ReadFlags::MOVED_FROM) {
            self.moving.insert(
                cookie,
                observed.arrivals.remove(&path).unwrap_or_else(|| Arrival::From(path.clone())),
            );
        } else if what.contains(ReadFlags::MOVED_TO) {
            observed.arrivals.insert(path.clone(), self.moving.remove(&cookie).unwrap_or(Arrival::Unknown));
        } else if is_made {
            observed.arrivals.insert(path.clone(), Arrival::Made);
        }
        // A file that is swapped with another arrives before it leaves, so even a new name may hold an old file.
        if what.intersects(ReadFlags::OPEN | ReadFlags::MOVED_FROM) && self.handled.insert(path.clone()) {
            self.touched.push(path.clone());
        }
        let existed = *observed.existed.entry(path.clone()).or_insert_with(|| {
            self.to_glimpse.extend((!is_made).then(|| path.clone()));
            !is_made
        });
        if existed && what.intersects(ReadFlags::OPEN | ReadFlags::MOVED_FROM) {
            observed.opened.insert(path);
        } else if what.contains(ReadFlags::DELETE) && !self.has_made_names {
            observed.removed_unread.insert(path);
        }
    }

    /// Looks at one file that the command has touched, and says whether others are waiting.
    pub(super) fn glimpse(&mut self, tree: &Tree, start: Time) -> bool {
        let Some(path) = self.to_glimpse.pop_front() else { return false };
        if let Ok(mut seen) = tree.inspect(&path)
            && seen.stat.is_some_and(|stat| !stat.has_changed_since(start))
        {
            seen.text.take_if(|text| self.glimpsed + text.len() > MOST_GLIMPSED);
            self.glimpsed += seen.text.as_ref().map_or(0, Vec::len);
            self.observed.glimpses.insert(path, seen);
        }
        true
    }

    /// Once the command has ended.
    pub(super) fn stop(mut self) -> Observed {
        while self.drain() {}
        self.observed.spent = DeferredClose(self.inotify.take());
        self.observed
    }
}

/// The file at `place`, or those in the folder there.
pub(super) fn files_at(place: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(place) else { return vec![place.to_owned()] };
    let files = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::workspace::sandbox::baseline::Folder;

    #[test]
    fn an_overflow_is_noticed() {
        let top = tempfile::tempdir().unwrap();
        let files = ["a", "b"].map(|name| top.path().join(name));
        files.iter().for_each(|file| fs::write(file, "").unwrap());
        let baseline = Baseline {
            backend: crate::workspace::Backend::Copy,
            start: Time(0, 0),
            folders: [(PathBuf::new(), Folder { mode: 0o700, real: None })].into(),
            is_outline: false,
            files: Vec::new(),
            hidden: BTreeSet::new(),
            unlisted: BTreeSet::new(),
            indexes: Default::default(),
        };
        let most = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        for (opens, is_blind) in [(2, false), (most.trim().parse::<usize>().unwrap() + 1, true)] {
            // Nothing drains it, as when a command outruns us.
            let watch = Watch::start(top.path(), None, &baseline);
            files.iter().cycle().take(opens).for_each(|file| drop(File::open(file).unwrap()));
            assert_eq!(watch.stop().is_blind, is_blind);
        }
    }
}
