//! Runs a whole coding agent as one command in the sandbox, and supervises it from outside.
//!
//! The agent's hooks pass their events out through a socket, and are answered by the usual hook command. Any program in
//! the sandbox can use that socket, so `events` takes out whatever would carry a person's authority. The calls that then
//! pass open the egress proxy to their destinations.

mod egress;
mod events;
mod home;
mod hook;
mod login;
mod profile;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::process::Pid;

use super::hooks::command::Options;
use crate::runtime::{Command, Runtime, RuntimeError, Tools, Transaction, routes};
use crate::tools::Capability;
use crate::trace::{Agent, Call, HookEvent, Moment};
use crate::workspace::{Access, Mount, Routes, Supervisor, Target, read_digest};
use egress::Egress;
use events::Events;
use home::Home;
use hook::{Hook, Reply};
use login::Login;
use profile::Profile;

/// How often the login is compared with its copy.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
/// A hook sends its event at once, and takes its answer likewise.
const MOST_SILENCE: Duration = Duration::from_secs(5);
/// A larger file is taken for a command's work, whoever wrote it.
const LARGEST_EDIT: u64 = 16 << 20;

/// Why an agent cannot be run in the sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is not one of those that can be.
    #[error("{0} cannot be run as one transaction; claude-code and codex can")]
    Unsupported(Agent),
    /// Its program is not installed.
    #[error("there is no program {0:?} in PATH")]
    NoProgram(OsString),
    /// Its settings cannot be found.
    #[error("HOME is not set, so the agent's settings cannot be found")]
    NoHome,
    /// Something that must stay out of its reach is in the workspace.
    #[error("{0} is inside the workspace, where the agent could change it. Run it in a project's own folder")]
    InWorkspace(&'static str),
    /// A host that it is to be allowed is not one.
    #[error("{0:?} is not a host to allow. Write one as docs.example or localhost:5432")]
    BadHost(String),
    /// The machine's managed settings for it cannot be read.
    #[error(transparent)]
    Settings(#[from] super::hooks::command::Error),
    /// A file or the store cannot be used.
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
}

/// What an agent did besides changing files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Activity {
    /// How many calls its hooks judged.
    pub calls: usize,
    /// How many of those they refused.
    pub refused: usize,
    /// The hosts, other than its model's, that it was allowed to connect to.
    pub contacts: Vec<String>,
    /// Whether its hooks ran at all.
    pub was_hooked: bool,
}

/// Answers an agent's hooks and decides its contacts, for as long as its command runs.
pub struct Supervision {
    session: Arc<Session>,
    /// Closing the pipe ends the thread.
    server: (io::PipeWriter, thread::JoinHandle<()>),
}

struct Session {
    runtime: Runtime,
    workspace: PathBuf,
    home: Home,
    egress: Egress,
    hook: Hook,
    /// The `bubblewrap` program, and its options that show the shadow.
    shadow: Mutex<Option<(PathBuf, Vec<OsString>)>>,
    events: Mutex<Events>,
    login: Mutex<Login>,
    /// The digest of each file after the last call of a file tool that wrote it.
    edits: Mutex<BTreeMap<PathBuf, String>>,
    activity: Mutex<Activity>,
}

impl Supervision {
    /// Sets up `command`, which starts the agent that `hooks` names, to be [run](Transaction::run) in `task`. It may
    /// contact its model, the `allowed` hosts, and the public destinations of the calls that its hooks pass.
    ///
    /// # Errors
    /// If the agent or its settings cannot be found, or copied.
    pub fn begin<T: Tools>(
        runtime: &Runtime,
        task: &Transaction<T>,
        hooks: &Options,
        allowed: &[String],
        command: &mut Command,
    ) -> Result<Self, Error> {
        let (profile, (workspace, folder)) = (Profile::of(hooks.agent)?, task.folders());
        let events = Events::new(hooks.agent, task.id(), workspace, &command.words);
        let home = Home::lay_out(profile, hooks, workspace, &folder, &mut command.words)?;
        let listener = listen(home.shared()).map_err(RuntimeError::io("listen in", home.shared()))?;
        let session = Arc::new(Session {
            egress: Egress::new(profile, &home.model_urls, allowed, workspace)?,
            hook: Hook::new(hooks, runtime.store(), workspace, home.private())?,
            login: Mutex::new(home.login(profile)),
            home,
            runtime: runtime.clone(),
            workspace: workspace.to_owned(),
            shadow: Mutex::default(),
            events: Mutex::new(events),
            edits: Mutex::default(),
            activity: Mutex::default(),
        });
        command.supervisor = Some(session.clone());
        let serve = || {
            let ((ended, end), session) = (io::pipe()?, session.clone());
            io::Result::Ok((end, thread::Builder::new().spawn(move || session.serve(&listener, &ended))?))
        };
        let server = serve().map_err(RuntimeError::io("answer hooks in", workspace))?;
        Ok(Self { session, server })
    }

    /// Ends the agent's conversation, which erases its secrets, once its command has ended.
    ///
    /// # Errors
    /// If the journal or a renewed login cannot be written.
    pub fn end(self) -> Result<Activity, Error> {
        let Self { session, server: (end, thread) } = self;
        drop(end);
        _ = thread.join();
        let kept = locked(&session.login).keep_in_step();
        session.home.clear();
        session.runtime.store().close_conversation(&locked(&session.events).conversation())?;
        kept?;
        Ok(Activity { contacts: session.egress.contacts(), ..locked(&session.activity).clone() })
    }
}

fn listen(folder: &Path) -> io::Result<UnixListener> {
    // A socket's address holds only about 100 bytes.
    let folder = File::open(folder)?;
    UnixListener::bind(format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), home::SOCKET))
}

impl Session {
    /// Events are answered one at a time, as the conversation's lock would have it anyway.
    fn serve(&self, listener: &UnixListener, ended: &io::PipeReader) {
        loop {
            let mut sources = [PollFd::new(ended, PollFlags::IN), PollFd::new(listener, PollFlags::IN)];
            _ = poll(&mut sources, Some(&TICK));
            // A failure is tried again, and is reported at the end.
            _ = locked(&self.login).keep_in_step();
            match sources.map(|source| !source.revents().is_empty()) {
                [true, _] => return,
                // A hook that gets no answer denies its call.
                [_, true] => _ = listener.accept().and_then(|(stream, _)| self.answer(stream)),
                _ => {}
            }
        }
    }

    fn answer(&self, mut stream: UnixStream) -> io::Result<()> {
        let sender = rustix::net::sockopt::socket_peercred(&stream)?.pid;
        self.egress.recognise_agent(sender);
        stream.set_read_timeout(Some(MOST_SILENCE))?;
        stream.set_write_timeout(Some(MOST_SILENCE))?;
        let mut bytes = Vec::new();
        (&stream).take(HookEvent::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        io::copy(&mut stream, &mut io::sink())?;
        let (bubblewrap, shadow) = &locked(&self.shadow).clone().ok_or(io::ErrorKind::NotConnected)?;

        let (event, mut reply) =
            (locked(&self.events).admit(&bytes, self.runtime.policy()), Reply::default());
        if let Some(event) = &event {
            if event.moment() == Some(Moment::Call) && !locked(&self.events).is_wary {
                let stranger = locked(&self.events).stranger();
                reply = self.hook.ask(bubblewrap, shadow, &stranger)?;
                locked(&self.events).is_wary = reply.has_passed();
            }
            if reply.has_passed() {
                reply = self.hook.ask(bubblewrap, shadow, event)?;
            }
            self.follow(event, &reply, sender);
        }
        stream.write_all(&reply.to_bytes())
    }

    /// Takes note of what an event and its reply mean for the network and for the files.
    fn follow(&self, event: &HookEvent, reply: &Reply, sender: Pid) {
        let tool = event.text("tool_name").unwrap_or_default().to_owned();
        let call = self.runtime.policy().normalise(&Call {
            tool,
            arguments: event.arguments().into(),
            ..Call::default()
        });
        let mut activity = locked(&self.activity);
        activity.was_hooked = true;
        match event.moment() {
            Some(Moment::Call) => {
                activity.calls += 1;
                activity.refused += usize::from(!reply.has_passed());
                if reply.has_passed() && call.is_effect {
                    self.egress.open(routes(&call.destinations, "", &self.workspace));
                }
            }
            Some(Moment::Result)
                if call.tool.is_some_and(|tool| tool.capability == Capability::FileWrite) =>
            {
                for file in call.writes.items.iter().map(|name| event.folder().join(name.as_str())) {
                    locked(&self.edits).extend(digest_as_seen_by(sender, &file).map(|digest| (file, digest)));
                }
            }
            _ => {}
        }
    }
}

fn digest_as_seen_by(process: Pid, file: &Path) -> Option<String> {
    let path = Path::new(&format!("/proc/{}/root", process.as_raw_pid())).join(file.strip_prefix("/").ok()?);
    fs::symlink_metadata(&path).ok().filter(|found| found.is_file() && found.len() <= LARGEST_EDIT)?;
    read_digest(open_from_sandbox(&path).ok()?).ok()
}

/// Opens a path that the sandbox controls, and may have turned into a link or a pipe.
fn open_from_sandbox(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)
}

impl Supervisor for Session {
    fn routes(&self) -> Routes {
        self.egress.known()
    }

    fn mounts(&self) -> Vec<Mount> {
        self.home.mounts.clone()
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        self.home.variables.clone()
    }

    fn show_shadow(&self, bubblewrap: &Path, options: Vec<OsString>) {
        *locked(&self.shadow) = Some((bubblewrap.to_owned(), options));
    }

    fn hear(&self, keys: &[u8]) {
        locked(&self.events).hear(keys);
    }

    fn admit(&self, target: &Target, connection: &TcpStream) -> Result<Access, String> {
        let access = self.egress.admit(target, connection)?;
        if access == Access::Trusted {
            locked(&self.login).note_contact(target);
        }
        Ok(access)
    }

    fn edited(&self, file: &Path) -> Option<String> {
        locked(&self.edits).get(file).cloned()
    }
}

/// It holds the agent's login.
impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Session")
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
