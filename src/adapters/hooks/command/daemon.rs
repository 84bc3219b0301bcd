//! The daemon: the process that keeps one conversation's policy compiled and its gate ready between hooks.
//!
//! It is only a cache, so it may end at any time. It holds no lock while it waits.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process, setsid};

use super::Options;
use super::child::Reply;
use super::socket::{DaemonSocket, INODE, Request, SOCKET};
use crate::adapters::hooks::Hooks;
use crate::trace::HookEvent;

/// How often it looks whether it should end.
const TICK: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// A hook sends its request at once.
const MOST_SILENCE: Duration = Duration::from_secs(2);
/// An event, and room for the line before it.
const MOST_BYTES: u64 = HookEvent::MOST_BYTES as u64 + (1 << 16);

struct Daemon<'a> {
    options: &'a Options,
    socket: DaemonSocket,
    hooks: Option<Hooks>,
    /// With a service, the text of the policy that `hooks` has.
    fetched: Option<String>,
}

/// Standard input is its socket.
pub(super) fn run(options: &Options) -> io::Result<()> {
    // It must outlive the hook's process group, and get none of the terminal's signals.
    _ = setsid();
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (socket, inode) =
        (DaemonSocket(env::var_os(SOCKET).unwrap_or_default().into()), env::var(INODE).ok());
    let is_own =
        |socket: &DaemonSocket| socket.0.metadata().is_ok_and(|found| Some(found.ino().to_string()) == inode);
    let mut daemon = Daemon { options, socket, hooks: None, fetched: None };
    let (mut last_used, mut is_ready) = (Instant::now(), true);
    while is_own(&daemon.socket) {
        let wait = if is_ready { TICK } else { Timespec::default() };
        if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0) {
            // A hook that has gone needs no answer.
            _ = daemon.serve(listener.accept()?.0);
            // It must not keep a disk from being unmounted.
            env::set_current_dir("/")?;
            (last_used, is_ready) = (Instant::now(), false);
        } else if last_used.elapsed() >= options.linger().min(options.idle()) {
            daemon.socket.remove();
            // Whatever fails here is tried again, and reported, when a session next starts or ends.
            _ = daemon.hooks.as_ref().map(|hooks| hooks.store().erase_finished());
        } else if !is_ready {
            daemon.hooks.iter_mut().for_each(Hooks::prepare);
            is_ready = true;
        }
    }
    Ok(())
}

impl Daemon<'_> {
    fn serve(&mut self, stream: UnixStream) -> io::Result<()> {
        _ = stream.set_read_timeout(Some(MOST_SILENCE));
        _ = stream.set_write_timeout(Some(MOST_SILENCE));
        let mut bytes = Vec::new();
        (&stream).take(MOST_BYTES).read_to_end(&mut bytes)?;
        fs::remove_file(self.socket.ticket(&bytes))?;
        let (line, event) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or_default());
        let request: Request = serde_json::from_slice(line)?;
        let event = HookEvent::read(self.options.agent, event.get(1..).unwrap_or_default());

        let (in_time, watch) = mpsc::channel::<()>();
        let left = request.deadline.duration_since(SystemTime::now()).unwrap_or_default();
        thread::spawn(move || {
            // The hook denies the event now, so it must not be recorded as having passed.
            if watch.recv_timeout(left) == Err(RecvTimeoutError::Timeout) {
                _ = kill_process(getpid(), Signal::KILL);
            }
        });
        let reply = panic::catch_unwind(AssertUnwindSafe(|| self.respond(&request, &event))).unwrap_or_else(
            |panic| {
                let cause =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Reply::Failed(format!("its resident process crashed. {}", cause.unwrap_or_default()))
            },
        );
        drop(in_time);
        reply.write_to(stream)
    }

    /// After any failure it starts afresh.
    fn respond(&mut self, request: &Request, event: &HookEvent) -> Reply {
        if env::set_current_dir(&request.folder).is_err() {
            return Reply::Declined;
        }
        let fetched = self.options.connection().and_then(|connection| connection.policy_text());
        let is_current = |hooks: &Hooks| {
            fetched == self.fetched && (self.options.policy.is_none() || !hooks.policy_has_changed())
        };
        let kept = self.hooks.take().filter(is_current);
        self.fetched = fetched;
        let Some(mut hooks) = kept.or_else(|| self.options.hooks().ok()) else { return Reply::Declined };
        match hooks.respond(event) {
            Ok(response) => {
                self.hooks = Some(hooks);
                Reply::Response(response)
            }
            Err(error) => Reply::Failed(error.to_string()),
        }
    }
}
