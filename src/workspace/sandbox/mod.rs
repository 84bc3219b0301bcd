//! The sandbox: it runs a command in bubblewrap, over a view of the shadow, and stages what the command changed.
//!
//! The shadow stays the one record of the task's files. A back end (an overlay or a copy) only presents it to one
//! command and reports what that command changed, so the two behave alike in all else.

mod baseline;
mod bubblewrap;
pub(super) mod cache;
mod collect;
mod copy;
mod folders;
mod indexes;
mod limits;
#[cfg(test)]
#[expect(dead_code, reason = "it is a program of its own, named here so that it is formatted and linted")]
mod listen;
mod namespace;
mod overlay;
mod process;
mod proxy;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod renames;
mod repository;
mod scratch;
mod sources;
mod sqlite;
mod stage;
mod streams;
mod terminal;
mod watch;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::fs::FileType;

use super::command::{Attached, Backend, Command, Ending, Limit, Ran};
use super::error::{Error, IoContext, Result};
use super::lock::Lock;
use super::metadata::set_mode;
use super::network::Target;
use super::node::{OWNER_ACCESS, Stat};
use super::resolve::LONGEST_PATH;
use super::shadow::Shadow;
use super::worktree::GIT;
use baseline::Baseline;
use cache::{Bubblewrap, PrivateCopy};
use limits::Meter;
#[cfg(feature = "cli")]
pub(crate) use namespace::HELPER;
use overlay::Overlay;
use process::Process;
use scratch::Scratch;
use watch::{Observed, Watch, files_at};

/// Commits wait for a command this long, so that a short one sees a workspace that holds still.
/// That only spares it being stale: nothing is lost without it.
const QUIET: Duration = Duration::from_secs(1);
/// And a command waits this long for a commit.
const PATIENCE: Duration = Duration::from_secs(5);

/// What a command left at a path that it touched.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Nothing,
    Special,
    /// `afresh` says that nothing of an older folder remains in it.
    Folder {
        mode: u32,
        afresh: bool,
    },
    File,
    Link,
}

type ChangeSet = BTreeMap<PathBuf, Change>;

struct Finished {
    ending: Ending,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    observed: Observed,
    scratch: Scratch,
    failed_contacts: Vec<String>,
    /// The real paths of the mounts and their folders.
    mounted: Vec<PathBuf>,
}

impl Finished {
    /// Its changes are then dropped, since keeping them would leave the disk as full.
    fn has_filled_disk(&self) -> bool {
        matches!(self.ending, Ending::Exceeded(Limit::Disk(_)))
    }
}

impl Shadow {
    /// After an error the shadow is as it was before.
    pub(crate) fn run(&mut self, command: &Command<'_>) -> Result<Ran> {
        let forced = self.forced.map_or_else(forced_by_environment, |backend| Ok(Some(backend)))?;
        let bubblewrap = match &self.sandbox_cache.bubblewrap {
            Some(bubblewrap) => bubblewrap.clone(),
            None => Bubblewrap::find(self.sandbox_cache.search.clone(), &self.root)?,
        };
        self.sandbox_cache.bubblewrap = Some(bubblewrap.clone());
        bubblewrap::check(self, command)?;

        if forced.or(self.sandbox_cache.chosen) != Some(Backend::Copy) {
            match self.run_on_overlay(&bubblewrap, command) {
                Err(Error::NoSandbox(_)) if forced.is_none() => {}
                ran => return ran.inspect(|_| self.sandbox_cache.chosen = Some(Backend::Overlay)),
            }
        }
        self.run_on_copy(&bubblewrap, command).inspect(|_| self.sandbox_cache.chosen = Some(Backend::Copy))
    }

    fn run_on_overlay(&mut self, bubblewrap: &Bubblewrap, command: &Command<'_>) -> Result<Ran> {
        let mut overlay = Overlay::create(self, bubblewrap)?;
        let mut quiet = Lock::share(&self.root, PATIENCE);
        let mut baseline = Baseline::capture(self, command, Backend::Overlay)?;
        let started = thread::scope(|scope| {
            let rest = folders::aside(scope, || baseline.find_rest(self));
            let process = self.start(bubblewrap, command, &baseline, overlay.lay_out(self, &baseline)?)?;
            Ok((process, rest()?))
        });
        let finished = started.and_then(|(process, rest)| {
            baseline.fill_in(rest);
            self.execute(process, command, &baseline, &mut quiet, &overlay.upper(), Some(&overlay.middle()))
        });
        self.rejoin(&overlay.middle()).and(self.rejoin(&overlay.upper())).and(overlay.give_back())?;
        let finished = finished?;
        let changes = if finished.has_filled_disk() { ChangeSet::new() } else { overlay.change_set()? };
        self.collect_changes(command, &baseline, finished, changes, &overlay.upper())
    }

    fn run_on_copy(&mut self, bubblewrap: &Bubblewrap, command: &Command<'_>) -> Result<Ran> {
        // It is kept only if all goes well, since only then is its content known.
        let mut copy = self.sandbox_cache.copy.take().map_or_else(|| PrivateCopy::create(self), Ok)?;
        let mut quiet = Lock::share(&self.root, PATIENCE);
        let mut baseline = Baseline::capture(self, command, Backend::Copy)?;
        let mount = copy.lay_out(self, &mut baseline)?;
        let process = self.start(bubblewrap, command, &baseline, mount)?;
        let finished = self.execute(process, command, &baseline, &mut quiet, &copy.folder, None)?;
        self.rejoin(&copy.folder)?;
        if finished.has_filled_disk() {
            let ran = self.collect_changes(command, &baseline, finished, ChangeSet::new(), &copy.folder);
            return super::discard(&copy.folder).and(ran);
        }
        let ran = self.collect_changes(command, &baseline, finished, copy.change_set()?, &copy.folder)?;
        self.sandbox_cache.copy = Some(copy);
        Ok(ran)
    }

    /// Only this fails with [`Error::NoSandbox`], and the command has then not begun.
    fn start(
        &self,
        bubblewrap: &Bubblewrap,
        command: &Command<'_>,
        baseline: &Baseline,
        mut mount: Vec<OsString>,
    ) -> Result<Process> {
        let repository = self.split_off(baseline, &mount)?;
        if let Some(supervisor) = &command.supervisor {
            let mounts = [&mount, &repository].into_iter().filter(|own| !own.is_empty());
            let options = mounts.flat_map(|own| bubblewrap::read_only(own)).chain(self.show_link());
            supervisor.show_shadow(&bubblewrap.program, options.collect());
        }
        mount.extend(repository.into_iter().chain(self.show_link()));
        Process::start(bubblewrap.invocation(self, command, mount)?, &command.stdin)
    }

    /// `layer` receives the changes. `lent` is the folder to which the staged files have been moved, if they have.
    fn execute(
        &self,
        mut process: Process,
        command: &Command<'_>,
        baseline: &Baseline,
        quiet: &mut Option<Lock>,
        layer: &Path,
        lent: Option<&Path>,
    ) -> Result<Finished> {
        let repository = self.tree.repository().map(|path| process.path_to(path));
        let mut watch = Watch::start(&process.path_to(&self.root), repository.as_deref(), baseline);
        let mounted = command.on_read.map(|_| std::mem::take(&mut process.mounted)).unwrap_or_default();
        watch.add_mounts(&mounted);
        let is_shown =
            |folder: &Path| command.mounts.iter().chain([&self.root]).any(|own| folder.starts_with(own));
        let start = super::store::now(&self.store.folder)?;
        let run = || {
            let (scratch, proxy) =
                (Scratch::open(|path| process.path_to(path), is_shown)?, process.proxy(command)?);
            let mut has_reported_all = false;
            let may_send = |watch: &mut Watch, target: &Target| {
                match watch.newly_touched() {
                    Some(files) => self.report_reads(command, baseline, files, lent),
                    None if std::mem::replace(&mut has_reported_all, true) => {}
                    None => self.report_reads(command, baseline, self.all_files(&mounted), lent),
                }
                command.network.as_ref().is_some_and(|network| (network.may_send)(target))
            };
            let meanwhile = |watch: &mut Watch, elapsed| {
                quiet.take_if(|_| elapsed > QUIET);
                watch.glimpse(&self.tree, baseline.start)
            };
            let meter = Meter::new(command, process.path_to(Path::new("/proc")), &scratch, (layer, start))?;
            let ((ending, outputs), limit) = meter.enforce(&process.first()?, || {
                thread::scope(|scope| {
                    let may_stream = self.may_stream(scope, command.attached);
                    process.finish(command, &mut watch, proxy.as_ref(), may_send, may_stream, meanwhile)
                })
            })?;
            let ended = (limit.map_or(ending, Ending::Exceeded), outputs);
            io::Result::Ok((ended, scratch, proxy.map(|proxy| proxy.notes()).unwrap_or_default()))
        };
        let ((ending, [stdout, stderr]), scratch, failed_contacts) =
            run().doing("run a command in", &self.root)?;
        Ok(Finished { ending, stdout, stderr, observed: watch.stop(), scratch, failed_contacts, mounted })
    }

    /// Gives a test of whether output may be passed on before the command is judged, which says no until it knows.
    /// Finding out takes a list of the workspace, so that is done aside, and not at all for a command that ends at once.
    fn may_stream<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        attached: Option<&'scope Attached<'_>>,
    ) -> impl FnMut() -> bool {
        const BRIEF: Duration = Duration::from_millis(100);
        let (mut ask, start) = (attached.map(|attached| attached.may_stream), Instant::now());
        let (sender, answer) = std::sync::mpsc::channel();
        move || {
            if let Some(ask) = ask.take_if(|_| start.elapsed() > BRIEF) {
                let sender = sender.clone();
                _ = thread::Builder::new().spawn_scoped(scope, move || {
                    let files =
                        self.survey(Path::new("")).entries.into_iter().filter(|own| own.kind.is_file());
                    sender.send(ask(files.map(|entry| entry.path).collect()))
                });
            }
            answer.try_recv() == Ok(true)
        }
    }

    /// Tells the command's `on_read` of those of these paths at which it was shown a file.
    fn report_reads(
        &self,
        command: &Command<'_>,
        baseline: &Baseline,
        paths: Vec<PathBuf>,
        lent: Option<&Path>,
    ) {
        let Some(on_read) = command.on_read else { return };
        for path in paths {
            if path.is_absolute() {
                if path.is_file() && command.hide_in_mounts.or(command.hide).is_none_or(|hide| !hide(&path)) {
                    on_read(&path, fs::File::open(&path));
                }
            } else if matches!(self.kind(&path), Ok(Some(FileType::RegularFile)))
                && !(baseline.is_hidden(&path) || self.is_protected(&path))
            {
                let lent = lent.filter(|_| self.changes.staged.contains_key(&path));
                let lent = lent.map(|folder| match path.strip_prefix(GIT) {
                    Ok(inner) if self.tree.repository().is_some() => {
                        super::worktree::aside(folder).join(inner)
                    }
                    _ => folder.join(&path),
                });
                on_read(&path, lent.map_or_else(|| self.open(&path), fs::File::open));
            }
        }
    }

    /// What a command whose reads are unknown may have read.
    fn all_files(&self, mounted: &[PathBuf]) -> Vec<PathBuf> {
        let here = self.survey(Path::new("")).entries.into_iter().map(|entry| entry.path);
        here.chain(mounted.iter().flat_map(|place| files_at(place))).collect()
    }
}

fn forced_by_environment() -> Result<Option<Backend>> {
    match std::env::var_os("TIDEGATE_SHADOW").unwrap_or_default() {
        name if name.is_empty() => Ok(None),
        name if name == "overlay" => Ok(Some(Backend::Overlay)),
        name if name == "copy" => Ok(Some(Backend::Copy)),
        name => {
            Err(Error::BadCommand(format!("TIDEGATE_SHADOW is {name:?}, and must be `overlay` or `copy`")))
        }
    }
}

/// All that is under a folder in the store, once no command is running there. Folders are opened up
/// on the way, and given with the modes that they had.
fn gather(top: &Path) -> Result<BTreeMap<PathBuf, Stat>> {
    let gather = || {
        set_mode(top, OWNER_ACCESS)?;
        let (mut found, mut ahead) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = ahead.pop() {
            for entry in fs::read_dir(top.join(&folder))? {
                let path = folder.join(entry?.file_name());
                if path.as_os_str().len() > LONGEST_PATH {
                    return Err(io::Error::other(format!("a path is longer than {LONGEST_PATH} bytes")));
                }
                let stat = Stat::of(&top.join(&path))?;
                if stat.kind.is_dir() {
                    if stat.mode & OWNER_ACCESS != OWNER_ACCESS {
                        set_mode(&top.join(&path), stat.mode | OWNER_ACCESS)?;
                    }
                    ahead.push(path.clone());
                }
                found.insert(path, stat);
            }
        }
        Ok(found)
    };
    gather().doing("take a command's changes from", top)
}

impl From<&Stat> for Change {
    fn from(stat: &Stat) -> Self {
        match stat.kind {
            FileType::Directory => Self::Folder { mode: stat.mode, afresh: false },
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Link,
            _ => Self::Special,
        }
    }
}
