//! Lets a command on an overlay rename a folder that was there before it.
//!
//! Without root's `redirect_dir`, the kernel renames only folders that lie wholly in the upper layer, and answers
//! `EXDEV` for the rest. So a system call filter pauses each rename, and a thread of ours first rebuilds such a folder
//! in the upper layer, through the sandbox's own mount. The watch thus sees each file move.
//!
//! This is no part of the confinement. The thread has no capabilities and resolves every path in the sandbox's root, so
//! it can do only what the command could. Whatever it cannot do is left to the kernel.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::SystemTime;
use std::{io, thread};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, ResolveFlags, StatxAttributes, StatxFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompy::{Filter, FilterAction, FilterArgs, FilterWithListenerFlags, SeccompNotif};

use crate::workspace::disk::Disk;
use crate::workspace::node::{OWNER_ACCESS, Stat, Time};
use crate::workspace::tree::Tree;

const OVERLAY_FILE_SYSTEM: u32 = 0x794c_7630;
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Rename,
    RenameAt,
    RenameAt2,
    Link,
    LinkAt,
}

/// From `unistd.h`.
const CALLS: &[(u32, Call)] = match cfg!(target_arch = "x86_64") {
    true => &[
        (82, Call::Rename),
        (264, Call::RenameAt),
        (316, Call::RenameAt2),
        (86, Call::Link),
        (265, Call::LinkAt),
    ],
    false => &[(38, Call::RenameAt), (276, Call::RenameAt2), (37, Call::LinkAt)],
};

/// Starts bubblewrap, under the filter if it is to mount an overlay.
pub(super) fn spawn(mut bubblewrap: Command) -> io::Result<Child> {
    if !bubblewrap.get_args().take_while(|word| *word != "--").any(|word| word == "--overlay") {
        return bubblewrap.spawn();
    }
    let ((give_listener, listener), (give_child, child)) = (mpsc::channel(), mpsc::channel());
    thread::Builder::new().spawn(move || listener.recv().map(|listener| serve(&listener)))?;
    // A filter stays on the thread that sets it, and bubblewrap dies with the thread that starts it.
    thread::Builder::new().spawn(move || {
        _ = set_filter().map(|listener| give_listener.send(listener));
        let child = bubblewrap.spawn();
        drop(bubblewrap);
        let track = |child| rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok();
        let exit = child.as_ref().ok().and_then(track);
        _ = give_child.send(child);
        exit.as_ref().map(becomes_readable)
    })?;
    child.recv().map_err(io::Error::other)?
}

/// `None` where it cannot be had, as under a container manager that has a listener of its own.
fn set_filter() -> Option<OwnedFd> {
    let (default_action, arch_mismatch_action) = (FilterAction::Allow, FilterAction::Allow);
    let mut filter =
        Filter::new(FilterArgs { default_action, arch_mismatch_action, ..FilterArgs::default() });
    filter
        .add_syscall_group(&Vec::from_iter(CALLS.iter().map(|(number, _)| *number)), FilterAction::UserNotif);
    let program = filter.compile().ok()?;
    rustix::thread::set_no_new_privs(true).ok()?;
    // Keeping signals from a paused call needs Linux 5.19.
    [true, false].into_iter().find_map(|ignore_non_fatal_signals| {
        let flags =
            FilterWithListenerFlags { ignore_non_fatal_signals, spec_allow: true, ..Default::default() };
        seccompy::set_filter_with_listener(flags, &program).ok()
    })
}

/// False if it hangs up instead.
fn becomes_readable(source: &OwnedFd) -> bool {
    let mut polled = [PollFd::new(source, PollFlags::IN)];
    retry_on_intr(|| rustix::event::poll(&mut polled, None)).is_ok()
        && polled[0].revents().contains(PollFlags::IN)
}

/// Answers paused calls, until no process has the filter.
fn serve(listener: &OwnedFd) {
    // A second early, since a file system's clock lags.
    let began = Time(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64 - 1, 0);
    let none = CapabilitySet::empty();
    let is_unprivileged = rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
    .is_ok();
    while becomes_readable(listener) {
        let Ok(paused) = seccompy::receive_notification(listener.as_raw_fd()) else { continue };
        let response = match is_unprivileged.then(|| answer(listener, &paused, began)).flatten() {
            Some(Ok(())) => seccompy::return_syscall(paused, 0),
            Some(Err(error)) => seccompy::fail_syscall(paused, error.raw_os_error() as u16),
            None => seccompy::continue_syscall(paused),
        };
        _ = seccompy::send_response(listener.as_raw_fd(), response);
    }
}

/// The call's result, or `None` to let the kernel make it.
fn answer(listener: &OwnedFd, paused: &SeccompNotif, began: Time) -> Option<Result<(), Errno>> {
    let (_, call) = CALLS.iter().find(|(number, _)| *number as i32 == paused.data.nr)?;
    let (here, [first, second, third, fourth, fifth, _]) = (CWD.as_raw_fd() as u64, paused.data.args);
    let (from, to, flags) = match call {
        Call::Rename | Call::Link => ((here, first), (here, second), 0),
        Call::RenameAt | Call::LinkAt => ((first, second), (third, fourth), 0),
        Call::RenameAt2 => ((first, second), (third, fourth), fifth as u32),
    };
    let process = PathBuf::from(format!("/proc/{}", paused.pid));
    let from = Place::find(&process, from)?;
    if matches!(call, Call::Link | Call::LinkAt) {
        // Linking to a lower file gives it a new inode number, which `git clone` takes for an attack. If the link
        // fails, it copies the object.
        let is_git = || fs::read(process.join("comm")).is_ok_and(|name| name == b"git\n");
        return (from.path.iter().any(|name| name == "objects") && is_git()).then_some(Err(Errno::XDEV));
    }
    let flags = RenameFlags::from_bits_retain(flags);
    let swaps = flags.contains(RenameFlags::EXCHANGE);
    if !swaps && !from.is_folder() {
        return None;
    }
    let to = Place::find(&process, to)?;
    if [&from, &to].iter().any(|place| is_mount(&place.folder, place.name())) {
        return None;
    }
    // Otherwise the process has gone, and its number may be another's.
    seccompy::check_validity(listener.as_raw_fd(), paused).ok().filter(|is_valid| *is_valid)?;
    match rustix::fs::renameat_with(&from.folder, from.name(), &to.folder, to.name(), flags) {
        Ok(()) => return Some(Ok(())),
        Err(Errno::XDEV) => {
            let folders = [&from].into_iter().chain(swaps.then_some(&to)).filter(|place| place.is_folder());
            folders.for_each(|place| _ = place.rebuild(began));
        }
        Err(_) => {}
    }
    None
}

/// A name in a folder of an overlay.
struct Place {
    folder: OwnedFd,
    /// As the process would write it in full.
    path: PathBuf,
}

impl Place {
    /// From a call's descriptor of a folder, and the address of its path.
    fn find(process: &Path, (start, address): (u64, u64)) -> Option<Self> {
        let mut bytes = [0; LONGEST_PATH];
        let length = File::open(process.join("mem")).ok()?.read_at(&mut bytes, address).ok()?;
        let given = &bytes[..bytes[..length].iter().position(|byte| *byte == 0)?];
        if matches!(given.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty())?, b"." | b"..") {
            return None;
        }
        let start =
            if start as i32 == CWD.as_raw_fd() { "cwd".to_owned() } else { format!("fd/{}", start as i32) };
        let start =
            if given.starts_with(b"/") { PathBuf::new() } else { fs::read_link(process.join(start)).ok()? };
        let (path, flags) = (start.join(OsStr::from_bytes(given)), OFlags::PATH | OFlags::CLOEXEC);
        let root = rustix::fs::open(process.join("root"), flags, Mode::empty()).ok()?;
        let way = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // A path with `..` must be tried again if anything on the machine was renamed meanwhile.
        let mut tries = (0..100)
            .map(|_| rustix::fs::openat2(&root, path.parent().unwrap_or(&path), flags, Mode::empty(), way));
        let folder = tries.find(|opened| !matches!(opened, Err(Errno::AGAIN)))?.ok()?;
        (rustix::fs::fstatfs(&folder).ok()?.f_type as u32 == OVERLAY_FILE_SYSTEM)
            .then_some(Self { folder, path })
    }

    fn name(&self) -> &Path {
        Path::new(self.path.file_name().unwrap_or_default())
    }

    fn is_folder(&self) -> bool {
        let stat = rustix::fs::statat(&self.folder, self.name(), AtFlags::SYMLINK_NOFOLLOW);
        stat.is_ok_and(|stat| Stat::from(stat).kind.is_dir())
    }

    /// Puts a new folder with the same content in this one's place. After a failure, all is where it was.
    fn rebuild(&self, began: Time) -> io::Result<()> {
        let tree = Tree::from(self.folder.try_clone()?);
        let (old, new) = (self.name(), &PathBuf::from(format!(".tidegate-{}", uuid::Uuid::new_v4())));
        let rebuilt =
            move_all(&tree, old, new, began).and_then(|()| Ok(rustix::fs::renameat(&tree, new, &tree, old)?));
        if rebuilt.is_err() {
            move_all(&tree, new, old, began)?;
            rustix::fs::unlinkat(&tree, new, AtFlags::REMOVEDIR)?;
        }
        rebuilt
    }
}

/// The kernel would let us move one of the sandbox's mounts, since we are outside.
fn is_mount(folder: &OwnedFd, name: impl rustix::path::Arg) -> bool {
    rustix::fs::statx(folder, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// Empties the folder `from` into `to`, which is made like it if it is not there. The sandbox is younger than
/// `began`.
fn move_all(tree: &Tree, from: &Path, to: &Path, began: Time) -> io::Result<()> {
    let stat = tree.stat(to)?.or(tree.stat(from)?).ok_or(Errno::NOENT)?;
    if tree.stat(to)?.is_none() {
        tree.create_folder(to, OWNER_ACCESS)?;
        // The overlay refuses an ACL that names other ids than ours. It is put back when the move is collected.
        _ = tree.set_metadata(to, OWNER_ACCESS, Some(&tree.attributes(from)?), None);
    }
    let set = |mode| {
        let set = |folder| tree.set_metadata(folder, mode, None, Some(stat.modified));
        set(from).and(set(to))
    };
    let move_each = || {
        let (from_folder, to_folder) = (tree.passage(from)?, tree.passage(to)?);
        for entry in tree.list(from, |_| true)? {
            let name = entry.path.file_name().unwrap_or_default();
            if is_mount(&from_folder, name) {
                return Err(Errno::BUSY.into());
            } else if entry.kind.is_dir() {
                move_all(tree, &entry.path, &to.join(name), began)?;
                rustix::fs::unlinkat(&from_folder, name, AtFlags::REMOVEDIR)?;
            } else if copy_lower_file(tree, &entry.path, &to.join(name), began).unwrap_or(false) {
                tree.remove(&entry.path)?;
            } else {
                rustix::fs::renameat(&from_folder, name, &to_folder, name)?;
            }
        }
        Ok(())
    };
    set(stat.mode | OWNER_ACCESS).and_then(|()| move_each()).and(set(stat.mode))
}

/// Says whether it did. Renaming such a file would copy it too, but far more slowly, since the overlay then syncs it. One
/// that has changed since `began` may be in the upper layer and open for writing, so it must keep its inode.
fn copy_lower_file(tree: &Tree, from: &Path, to: &Path, began: Time) -> io::Result<bool> {
    let is_lower = |stat: &Stat| stat.kind.is_file() && !stat.has_changed_since(began);
    let Some(stat) = tree.stat(from)?.filter(is_lower) else { return Ok(false) };
    let copy = || {
        io::copy(&mut tree.open_file(from)?, &mut tree.create_file(to)?)?;
        tree.metadata(from, &stat)?.give_to(&tree.pin(to)?.path, stat.mode)
    };
    copy().inspect_err(|_| _ = tree.remove(to)).map(|()| true)
}
