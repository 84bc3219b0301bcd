//! Holds a command to its limits on memory, processes and disk, by measuring what it uses while it runs.
//!
//! The kernel's own limits do not fit. A cgroup needs root or a delegation. `RLIMIT_AS` counts the address space that
//! Go, Java and Node reserve and never use, `RLIMIT_NPROC` does not bind root, and neither says that it was hit.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Signal, pidfd_send_signal};

use super::scratch::Scratch;
use crate::workspace::command::{Command, Limit};
use crate::workspace::node::{Stat, Time};

const MOST_PROCESSES: u64 = 8_192;
/// The time between two measurements, unless they are slow.
const INTERVAL: Duration = Duration::from_millis(20);
/// Measuring takes at most one part in this many of the time.
const THRIFT: u32 = 20;
/// What even an empty file or folder is taken to need.
const BLOCK: u64 = 4_096;

/// A line of shell that has the kernel stop a fork bomb which outruns the measuring. It is well above the limit, so
/// that a command is told of that and not of a failed `fork`.
pub(super) fn backstop(command: &Command<'_>) -> String {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = Vec::from_iter(release.split('.').take(2).map_while(|part| part.parse::<u32>().ok()));
    let most = command.most_processes.unwrap_or(MOST_PROCESSES).saturating_add(1_024);
    // Before this, the count took in all of the user's processes. The option is `-u` in bash and `-p` in dash.
    if version[..] < [5, 14][..] {
        String::new()
    } else {
        format!("{{ ulimit -u {most} || ulimit -p {most}; }} 2>/dev/null\n")
    }
}

pub(super) struct Meter<'a> {
    most_memory: u64,
    most_processes: u64,
    most_disk: u64,
    /// The sandbox's `/proc`.
    processes: PathBuf,
    scratch: &'a Scratch,
    /// The folder that receives the command's changes. What has changed there since `start` is its doing.
    layer: &'a Path,
    start: Time,
    free_at_start: u64,
}

impl<'a> Meter<'a> {
    pub(super) fn new(
        command: &Command<'_>,
        processes: PathBuf,
        scratch: &'a Scratch,
        (layer, start): (&'a Path, Time),
    ) -> io::Result<Self> {
        let (machine, free_at_start) = (fs::read_to_string("/proc/meminfo")?, free_space(layer)?);
        Ok(Self {
            most_memory: command.most_memory.unwrap_or(sum(&machine, &["MemTotal"]) * 1_024 / 4 * 3),
            most_processes: command.most_processes.unwrap_or(MOST_PROCESSES),
            // A commit needs as much again. A file system that has no size reports none free.
            most_disk: command.most_disk.unwrap_or(if free_at_start == 0 {
                u64::MAX
            } else {
                free_at_start / 2
            }),
            processes,
            scratch,
            layer,
            start,
            free_at_start,
        })
    }

    /// Does `run`, and kills the sandbox's first process if the command passes a limit meanwhile.
    pub(super) fn enforce<T>(
        &self,
        first: &OwnedFd,
        run: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<(T, Option<Limit>)> {
        let passed = OnceLock::new();
        let result = thread::scope(|scope| {
            let mut alive = Vec::new();
            // Apart, since listing many files must not delay the other.
            let checks: [Box<dyn FnMut() -> Option<Limit> + Send>; 2] =
                [Box::new(paced(|| self.check_processes())), Box::new(self.disk_check())];
            for mut check in checks {
                let ((sender, ended), passed) = (mpsc::channel::<()>(), &passed);
                alive.push(sender);
                thread::Builder::new().spawn_scoped(scope, move || {
                    while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                        if let Some(limit) = check() {
                            _ = passed.set(limit);
                            _ = pidfd_send_signal(first, Signal::KILL);
                        }
                    }
                })?;
            }
            run()
        })?;
        let last = || (self.disk_used() > self.most_disk).then_some(Limit::Disk(self.most_disk));
        Ok((result, last().or(passed.into_inner())))
    }

    fn check_processes(&self) -> Option<Limit> {
        let (processes, too_many) = (self.list(), Some(Limit::Processes(self.most_processes)));
        if processes.len() as u64 > self.most_processes {
            return too_many;
        }
        let read = |process: &PathBuf, file| {
            fs::read(process.join(file)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let statuses = Vec::from_iter(processes.iter().map(|own| read(own, "status").unwrap_or_default()));
        if statuses.iter().map(|status| sum(status, &["Threads"])).sum::<u64>() > self.most_processes {
            return too_many;
        }
        // Scratch space is memory too. Files that are only mapped are not: the kernel can drop them.
        let room = self.most_memory.checked_sub(self.scratch.used());
        let is_over = |kilobytes: u64| room.is_none_or(|room| kilobytes * 1_024 > room);
        let resident = |status: &String| sum(status, &["RssAnon", "RssShmem", "VmSwap"]);
        // That counts a page once for each process that shares it, as after `fork`. This is exact, but slow.
        let share = |(process, status)| match read(process, "smaps_rollup") {
            Ok(shares) if shares.contains("Pss_Anon") => sum(&shares, &["Pss_Anon", "Pss_Shmem", "SwapPss"]),
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => 0,
            _ => resident(status),
        };
        (is_over(statuses.iter().map(resident).sum())
            && is_over(processes.iter().zip(&statuses).map(share).sum()))
        .then_some(Limit::Memory(self.most_memory))
    }

    /// Free space is cheap to ask for, but others change it too. So it only says when to measure early.
    fn disk_check(&self) -> impl FnMut() -> Option<Limit> + Send {
        let (mut due, mut floor) = (Instant::now(), 0);
        move || {
            let (now, free) = (Instant::now(), free_space(self.layer).unwrap_or(0));
            if now < due && free.saturating_sub(self.scratch.used()) >= floor {
                return None;
            }
            let Some(room) = self.most_disk.checked_sub(self.disk_used()) else {
                return Some(Limit::Disk(self.most_disk));
            };
            (due, floor) =
                (now + now.elapsed() * THRIFT, free.saturating_sub(self.scratch.used()).saturating_sub(room));
            None
        }
    }

    /// A sparse file counts in full, as it would once it was committed.
    fn disk_used(&self) -> u64 {
        let (mut sizes, mut ahead, mut is_whole) = (
            BTreeMap::new(),
            vec![self.layer.to_owned(), crate::workspace::worktree::aside(self.layer)],
            true,
        );
        let mut count = |stat: Stat| sizes.insert((stat.device, stat.inode), stat.size.max(BLOCK));
        while let Some(folder) = ahead.pop() {
            let entries =
                fs::read_dir(folder).inspect_err(|error| is_whole &= error.kind() == io::ErrorKind::NotFound);
            for path in entries.into_iter().flatten().flatten().map(|entry| entry.path()) {
                match Stat::of(&path) {
                    Ok(stat) => {
                        // A whiteout, which records a delete, takes no room.
                        _ = (stat.changed >= self.start && !stat.kind.is_char_device()).then(|| count(stat));
                        ahead.extend(stat.kind.is_dir().then_some(path));
                    }
                    Err(error) => is_whole &= error.kind() == io::ErrorKind::NotFound,
                }
            }
        }
        // A file that is deleted but still open has no name to be found by.
        for process in self.list() {
            for open in fs::read_dir(process.join("fd")).into_iter().flatten().flatten() {
                let stat = rustix::fs::stat(open.path()).ok().filter(|stat| stat.st_nlink == 0);
                let stat = stat.map(|stat| Stat { size: stat.st_blocks as u64 * 512, ..stat.into() });
                _ = stat.filter(|stat| stat.kind.is_file() && !self.scratch.holds(stat)).map(&mut count);
            }
        }
        let unseen =
            if is_whole { 0 } else { self.free_at_start.saturating_sub(free_space(self.layer).unwrap_or(0)) };
        sizes.into_values().fold(0, u64::saturating_add).max(unseen).saturating_add(self.scratch.used())
    }

    /// The folders of the command's processes. The first process is bubblewrap's.
    fn list(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.processes).into_iter().flatten().flatten();
        let number =
            |entry: &fs::DirEntry| entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        entries.filter(|entry| number(entry) > Some(1)).map(|entry| entry.path()).collect()
    }
}

/// Skips a check for a while after it was slow.
fn paced(mut check: impl FnMut() -> Option<Limit> + Send) -> impl FnMut() -> Option<Limit> + Send {
    const LONGEST_PAUSE: Duration = Duration::from_millis(250);
    let mut due = Instant::now();
    move || {
        let now = Some(Instant::now()).filter(|now| *now >= due)?;
        let passed = check();
        due = now + LONGEST_PAUSE.min(now.elapsed() * THRIFT);
        passed
    }
}

fn free_space(folder: &Path) -> io::Result<u64> {
    Ok(rustix::fs::statvfs(folder).map(|space| space.f_bavail.saturating_mul(space.f_frsize))?)
}

/// Adds up these fields of a file in `/proc`, whose lines are like `RssAnon:  12 kB`.
fn sum(text: &str, names: &[&str]) -> u64 {
    let fields =
        text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| names.contains(name));
    fields.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).sum()
}
