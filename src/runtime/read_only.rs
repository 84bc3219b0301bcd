//! A sandbox that lasts for many calls, in which a server sees the real workspace and cannot change it.
//!
//! It is the usual sandbox, with an empty workspace of its own and the real one as a mount. Which files are opened is
//! seen by inotify on the real folders, so what another process opens at the same moment counts too.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use super::task::protected;
use super::{Command, Runtime};
use crate::workspace::{self, Shadow, Stdin};

/// Each takes one of the user's inotify watches for as long as the sandbox lasts.
const MOST_FOLDERS: usize = 30_000;
/// Of the server's standard error, in bytes.
const MOST_OUTPUT: usize = 16_000_000;

/// Dropping it ends all of its processes.
pub(crate) struct ReadOnlySandbox {
    watch: Watch,
    /// What `/proc` calls the socket that is the server's standard input.
    socket: PathBuf,
    /// The sandbox's own `/proc`, and the processes there when the server was ready.
    ready: Option<(PathBuf, Vec<String>)>,
    running: JoinHandle<()>,
}

impl ReadOnlySandbox {
    /// Starts the server, and gives its standard input and output. It fails if the workspace cannot be watched, or has
    /// a socket or a pipe, which would be a way out.
    pub(crate) fn start(
        runtime: &Runtime,
        workspace: &Path,
        server: &Command,
    ) -> io::Result<(Self, UnixStream)> {
        if !server.mounts.is_empty() {
            return Err(io::Error::other("its mounts must be searched for secrets at each call"));
        }
        let (root, protected) = (workspace.canonicalize()?, protected(&runtime.store, &runtime.policy));
        let watch = Watch::start(root.clone(), protected.clone())?;
        let (folder, (ours, theirs)) = (tempfile::tempdir()?, UnixStream::pair()?);
        let socket = format!("socket:[{}]", rustix::fs::fstat(&theirs)?.st_ino).into();
        let enter = ["/bin/sh", "-c", r#"cd -- "$0" && exec "$@""#].map(OsString::from);
        let words = [&enter[..], &[root.clone().into()], &server.words].concat();
        let (environment, installed, mounts) =
            (server.variables.clone(), server.installation.clone(), vec![root]);
        let empty_folders = server.empty_folders.clone();
        // Whoever talks to the server learns of a failure from the end of the socket.
        let running = std::thread::Builder::new().spawn(move || {
            let (empty, stdin) = (folder.path().join("empty"), Stdin::Socket(Arc::new(theirs)));
            let (timeout, most_output) = (Duration::MAX, MOST_OUTPUT);
            let command = workspace::Command {
                words,
                environment,
                installed,
                mounts,
                empty_folders,
                timeout,
                most_output,
                stdin,
                ..Default::default()
            };
            _ = fs::create_dir(&empty);
            _ = Shadow::create(&empty, folder.path().join("shadow"), protected)
                .and_then(|mut own| own.run(&command));
            _ = workspace::discard(folder.path());
        })?;
        Ok((Self { watch, socket, ready: None, running }, ours))
    }

    /// Notes the server's processes, once it has started and before it is given a call.
    pub(crate) fn mark_ready(&mut self) {
        let own = fs::read_link("/proc/self/ns/pid").ok();
        let is_inside =
            |process: &PathBuf| fs::read_link(process.join("ns/pid")).is_ok_and(|its| Some(its) != own);
        let inside = self.holders().find(is_inside).map(|process| process.join("root/proc"));
        self.ready = inside.and_then(|inside| Some((inside.clone(), processes(&inside)?)));
    }

    /// Whether the server is as it was when it was ready. A program that it has run since, such as a git hook, could
    /// have left something behind for a later call.
    pub(crate) fn has_run_nothing(&self) -> bool {
        self.ready.as_ref().is_some_and(|(inside, known)| processes(inside).as_ref() == Some(known))
    }

    /// The files of the workspace that have been opened since this was last asked. `None` if that is not known, or
    /// the sandbox is no longer fit for use.
    pub(crate) fn opened(&mut self) -> Option<Vec<PathBuf>> {
        self.watch.opened().ok().filter(|_| !self.running.is_finished())
    }

    /// The processes, of bubblewrap and of the server, whose standard input is the socket.
    fn holders(&self) -> impl Iterator<Item = PathBuf> {
        let all = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|process| fs::read_link(process.join("fd/0")).is_ok_and(|input| input == self.socket))
    }
}

impl Drop for ReadOnlySandbox {
    fn drop(&mut self) {
        // Bubblewrap may not have started yet. Once it is killed, so is all that runs in it.
        for _ in (0..200).take_while(|_| !self.running.is_finished()) {
            let ids = self
                .holders()
                .filter_map(|process| Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?));
            ids.for_each(|id| _ = kill_process(id, Signal::KILL));
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Each process in a `/proc`, with the page faults of the children that it has waited for. Those grow with each child.
fn processes(proc: &Path) -> Option<Vec<String>> {
    let names = fs::read_dir(proc).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let describe = |id: String| {
        let stat = fs::read_to_string(proc.join(&id).join("stat")).ok()?;
        Some(format!("{id} {}", stat.rsplit_once(") ")?.1.split(' ').nth(8)?))
    };
    names.filter(|name| name.parse::<u32>().is_ok()).map(describe).collect()
}

struct Watch {
    inotify: OwnedFd,
    root: PathBuf,
    /// The root's device and inode. The sandbox keeps the folder that it was given, whatever takes its name.
    identity: (u64, u64),
    protected: Vec<PathBuf>,
    folders: HashMap<i32, PathBuf>,
}

impl Watch {
    fn start(root: PathBuf, protected: Vec<PathBuf>) -> io::Result<Self> {
        let (inotify, found) =
            (inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, root.metadata()?);
        let (identity, folders) = ((found.dev(), found.ino()), HashMap::new());
        let mut watch = Self { inotify, root: root.clone(), identity, protected, folders };
        watch.add(root).map(|()| watch)
    }

    /// Takes in what is at the path, and all under it.
    fn add(&mut self, path: PathBuf) -> io::Result<()> {
        let events = WatchFlags::OPEN | WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::DONT_FOLLOW;
        let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
        let mut ahead = match path.symlink_metadata() {
            Err(error) if is_gone(&error) => return Ok(()),
            found => vec![(found?.file_type(), path)],
        };
        while let Some((kind, path)) = ahead.pop() {
            if kind.is_file() || kind.is_symlink() || self.protected.contains(&path) {
                continue;
            } else if !kind.is_dir() || self.folders.len() >= MOST_FOLDERS {
                return Err(io::Error::other("it has a socket, a pipe or a device, or too many folders"));
            }
            // A folder that was moved keeps its number, and so gets its new path here.
            let list = || {
                let number = inotify::add_watch(&self.inotify, &path, events)?;
                let entries = fs::read_dir(&path)?
                    .map(|entry| entry.and_then(|own| Ok((own.file_type()?, own.path()))));
                Ok((number, entries.collect::<io::Result<Vec<_>>>()?))
            };
            match list() {
                Ok((number, entries)) => {
                    self.folders.insert(number, path);
                    ahead.extend(entries);
                }
                Err(error) if is_gone(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn opened(&mut self) -> io::Result<Vec<PathBuf>> {
        let (mut opened, found) = (BTreeSet::new(), self.root.metadata()?);
        if (found.dev(), found.ino()) != self.identity {
            return Err(io::Error::other("the workspace has been replaced"));
        }
        for (number, what, name) in self.events()? {
            if what.contains(ReadFlags::QUEUE_OVERFLOW) {
                return Err(io::Error::other("events have been lost"));
            } else if what.contains(ReadFlags::IGNORED) {
                self.folders.remove(&number);
            }
            let Some(path) = self.folders.get(&number).zip(name).map(|(folder, name)| folder.join(name))
            else {
                continue;
            };
            if what == ReadFlags::OPEN && !self.protected.contains(&path) {
                opened.extend(path.strip_prefix(&self.root).map(Path::to_owned));
            } else if what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
                if self.protected.iter().any(|protected| protected.starts_with(&path)) {
                    return Err(io::Error::other("what the sandbox covers has been replaced"));
                }
                self.add(path)?;
            }
        }
        Ok(Vec::from_iter(opened))
    }

    fn events(&self) -> io::Result<Vec<(i32, ReadFlags, Option<OsString>)>> {
        let (mut buffer, mut events) = ([MaybeUninit::uninit(); 16 << 10], Vec::new());
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        // A process that opens files without end must not keep a call waiting.
        while events.len() < 100_000 {
            match reader.next() {
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
                    events.push((event.wd(), event.events(), name));
                }
                Err(Errno::AGAIN) => return Ok(events),
                Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(io::Error::other("there are too many events"))
    }
}
