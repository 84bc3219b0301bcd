//! The hook's child processes. Each is this same command under another name, and most answer an event with a [`Reply`].

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use serde::{Deserialize, Serialize};

use crate::adapters::hooks::HookResponse;
use crate::trace::HookEvent;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Judges one event.
    Worker,
    /// Judges the events of one conversation.
    Daemon,
    /// Erases the secrets of conversations that are over. A host gives the hook at the end of a session a second or
    /// so. This process is in a group of its own, so it finishes even if the host ends the hook.
    Eraser,
    /// Fetches the policy from a service and reports stops to it. It takes no event, and nobody waits for it.
    Sync,
}

/// Both ends are the same program, so it needs no version.
#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Response(HookResponse),
    /// Why there is no response.
    Failed(String),
    /// The daemon has recorded nothing. A worker is to try, and to say what is wrong.
    Declined,
    /// The time ran out.
    Late,
}

impl Reply {
    pub(super) fn write_to(&self, mut stream: impl Write) -> io::Result<()> {
        stream.write_all(&serde_json::to_vec(self)?).and_then(|()| stream.flush())
    }
}

impl Role {
    /// The name that the process is given. A variable would be inherited from the host as well.
    fn name(self) -> &'static str {
        match self {
            Self::Worker => "tidegate-hook-worker",
            Self::Daemon => "tidegate-hook-resident",
            Self::Eraser => "tidegate-hook-closer",
            Self::Sync => "tidegate-hook-sync",
        }
    }

    /// `None` in the process that the host started.
    pub(super) fn of_this_process() -> Option<Self> {
        let name = env::args_os().next()?;
        [Self::Worker, Self::Daemon, Self::Eraser, Self::Sync].into_iter().find(|role| name == role.name())
    }

    pub(super) fn command(self) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg0(self.name()).args(env::args_os().skip(1));
        if self != Self::Worker {
            // It outlives the hook, and a host waits for each pipe that it gave the hook to be closed.
            close_fds::set_fds_cloexec(3, &[]);
        }
        if matches!(self, Self::Eraser | Self::Sync) {
            command.process_group(0);
        }
        Ok(command)
    }

    /// Starts a worker or an eraser on the event, and waits at most so long. A worker that is late is killed, so that
    /// it records nothing afterwards.
    pub(super) fn ask(self, event: Vec<u8>, wait: Duration) -> Reply {
        let ask = || {
            let mut child = self
                .command()?
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
            in_background(move || stdin.map(|mut stdin| stdin.write_all(&event)));
            let (reply, errors) = (in_background(|| read_all(stdout)), in_background(|| read_all(stderr)));
            let Ok(reply) = reply.recv_timeout(wait) else {
                if self == Self::Worker {
                    _ = child.kill().and_then(|()| child.wait());
                }
                return Ok(Reply::Late);
            };
            let (status, errors) = (child.wait()?, errors.recv().unwrap_or_default());
            let crashed = || format!("its worker crashed ({status}). {}", String::from_utf8_lossy(&errors));
            let reply = serde_json::from_slice(&reply).ok().filter(|_| status.success());
            Ok(reply.unwrap_or_else(|| Reply::Failed(crashed())))
        };
        ask().unwrap_or_else(|error: io::Error| Reply::Failed(format!("its worker cannot be run: {error}")))
    }
}

/// Enough of standard input to tell that there is too much. The rest is drained, since a host may take a
/// broken pipe for a failure of the hook.
pub(super) fn read_event() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(HookEvent::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(|_| bytes)
}

/// Runs `work` on a thread that need not be waited for.
pub(super) fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver
}

fn read_all(stream: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    stream.map(|mut stream| stream.read_to_end(&mut bytes));
    bytes
}
