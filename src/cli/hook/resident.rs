//! The process that keeps one conversation's policy compiled and its gate ready between hooks.
//!
//! It is only a cache, so it may end at any time. It holds no lock while it waits.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process, setsid};
use tidegate::Hooks;
use tidegate::trace::HookEvent;

use super::door::{Door, INODE, Reply, Request, SOCKET};
use super::{Agent, Gating};

/// How often it looks whether it should end.
const TICK: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// A hook sends its request at once.
const MOST_SILENCE: Duration = Duration::from_secs(2);
/// An event, and room for the line before it.
const MOST_BYTES: u64 = HookEvent::MOST_BYTES as u64 + (1 << 16);

struct Resident<'a> {
    agent: Agent,
    gating: &'a Gating,
    door: Door,
    hooks: Option<Hooks>,
}

/// Standard input is its socket.
pub(super) fn run(agent: Agent, gating: &Gating) -> io::Result<()> {
    // It must outlive the hook's process group, and get none of the terminal's signals.
    _ = setsid();
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (door, inode) = (Door(env::var_os(SOCKET).unwrap_or_default().into()), env::var(INODE).ok());
    let is_own = |door: &Door| door.0.metadata().is_ok_and(|found| Some(found.ino().to_string()) == inode);
    let mut resident = Resident { agent, gating, door, hooks: None };
    let (mut last_used, mut is_ready) = (Instant::now(), true);
    while is_own(&resident.door) {
        let wait = if is_ready { TICK } else { Timespec::default() };
        if poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0) {
            // A hook that has gone needs no answer.
            _ = resident.serve(listener.accept()?.0);
            // It must not keep a disk from being unmounted.
            env::set_current_dir("/")?;
            (last_used, is_ready) = (Instant::now(), false);
        } else if last_used.elapsed() >= gating.linger().min(gating.idle()) {
            resident.door.close();
            // Whatever fails here is tried again, and reported, when a session next starts or ends.
            _ = resident.hooks.as_ref().map(|hooks| hooks.store().erase_finished());
        } else if !is_ready {
            resident.hooks.iter_mut().for_each(Hooks::prepare);
            is_ready = true;
        }
    }
    Ok(())
}

impl Resident<'_> {
    fn serve(&mut self, mut stream: UnixStream) -> io::Result<()> {
        _ = stream.set_read_timeout(Some(MOST_SILENCE));
        _ = stream.set_write_timeout(Some(MOST_SILENCE));
        let mut bytes = Vec::new();
        (&stream).take(MOST_BYTES).read_to_end(&mut bytes)?;
        fs::remove_file(self.door.ticket(&bytes))?;
        let (line, event) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or_default());
        let request: Request = serde_json::from_slice(line)?;
        let event = HookEvent::read(self.agent.into(), event.get(1..).unwrap_or_default());

        let (in_time, watch) = mpsc::channel::<()>();
        let left = request.deadline.duration_since(SystemTime::now()).unwrap_or_default();
        thread::spawn(move || {
            // The hook denies the event now, so it must not be recorded as having passed.
            if watch.recv_timeout(left) == Err(RecvTimeoutError::Timeout) {
                _ = kill_process(getpid(), Signal::KILL);
            }
        });
        let reply =
            panic::catch_unwind(AssertUnwindSafe(|| self.rule(&request, &event))).unwrap_or_else(|panic| {
                let cause =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Reply::Failed(format!("its resident process crashed. {}", cause.unwrap_or_default()))
            });
        drop(in_time);
        stream.write_all(&serde_json::to_vec(&reply)?)
    }

    /// After any failure it starts afresh.
    fn rule(&mut self, request: &Request, event: &HookEvent) -> Reply {
        if env::set_current_dir(&request.folder).is_err() {
            return Reply::Declined;
        }
        let kept =
            self.hooks.take().filter(|hooks| self.gating.policy.is_none() || !hooks.policy_has_changed());
        let Some(mut hooks) = kept.or_else(|| self.gating.hooks().ok()) else { return Reply::Declined };
        match hooks.respond(event) {
            Ok(ruling) => {
                self.hooks = Some(hooks);
                Reply::Ruled(ruling)
            }
            Err(error) => Reply::Failed(error.to_string()),
        }
    }
}
