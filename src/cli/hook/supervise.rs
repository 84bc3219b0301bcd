//! Hosts let a call through when its hook crashes or hangs. So the work is done in a second process: the
//! conversation's resident, or else a worker for this event alone. However that one ends, this one answers in time.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use tidegate::trace::{HookEvent, Moment};
use tidegate::{HookResponse, Store};

use super::door::Door;
use super::{Agent, Gating, answer, closer};
use crate::cli::{Status, complain};

/// The name that the second process is given. A variable would be inherited from the host as well.
const WORKER: &str = "tidegate-hook-worker";
const MOST_CHARACTERS: usize = 2_000;
/// How long the start of a session waits for earlier conversations to be closed.
const CLOSING: Duration = Duration::from_secs(1);

pub(super) fn is_worker() -> bool {
    env::args_os().next().is_some_and(|name| name == WORKER)
}

/// Enough of standard input to tell that there is too much. The rest is drained, since a host may take a
/// broken pipe for a failure of the hook.
pub(super) fn input() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(HookEvent::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(|_| bytes)
}

/// `mistake` is one on the command line.
pub(super) fn run(agent: Agent, gating: &Gating, mistake: Option<String>) -> Status {
    let failed = if gating.observe { Status::Passed } else { Status::Error };
    panic::set_hook(Box::new(move |panic| {
        complain(&format!("Tidegate's hook failed: {panic}"));
        process::exit(failed as i32)
    }));
    let clock = Clock { began: Instant::now(), allowed: gating.time() };
    let bytes = match apart(input).recv_timeout(clock.left()) {
        Ok(read) => read.map_err(|error| format!("its input cannot be read: {error}")),
        Err(_) => Err(format!("its input did not end within {:?}", clock.allowed)),
    };
    let event = HookEvent::read(agent.into(), bytes.as_deref().unwrap_or_default());
    let moment = event.moment();
    let door = Door::of(&event, gating);
    if matches!(moment, Some(Moment::End | Moment::Other)) && event.check().is_ok() {
        if moment == Some(Moment::End) {
            door.inspect(Door::close);
            bytes
                .into_iter()
                .filter(|_| mistake.is_none())
                .for_each(|bytes| closer::start(bytes, clock.left()));
        }
        return Status::Passed;
    }
    let start = bytes.as_ref().ok().filter(|_| moment == Some(Moment::Start)).cloned();
    let outcome = mistake.map_or(bytes, Err).and_then(|bytes| {
        event.check().map_err(|error| error.to_string())?;
        let Some(ruling) = door.and_then(|door| door.ask(&bytes, &clock)).transpose()? else {
            return delegate(bytes, &clock);
        };
        let mut answer = Vec::new();
        answer::give(agent, &event, &ruling, gating.observe, &mut answer)
            .map_err(|error| error.to_string())?;
        Ok((answer, Vec::new()))
    });
    let mut cause = match outcome {
        Ok((answer, remarks)) => {
            _ = io::stderr().write_all(&remarks);
            match io::stdout().write_all(&answer).and_then(|()| io::stdout().flush()) {
                Ok(()) => {
                    // A host that crashed never ended its session.
                    start.into_iter().for_each(|bytes| closer::start(bytes, CLOSING.min(clock.left())));
                    return Status::Passed;
                }
                Err(error) => format!("its answer cannot be written: {error}"),
            }
        }
        Err(cause) => cause.trim().trim_start_matches("error: ").chars().take(MOST_CHARACTERS).collect(),
    };
    if let Err(error) = Store::default_home().and_then(|home| event.set_aside(&home)) {
        cause += &format!("\nNor can the event be kept for later: {error}");
    }
    // A turn that is sent back at every try would never end.
    let (ruling, status) = if gating.observe || moment == Some(Moment::StopAgain) {
        (HookResponse::Notice(format!("Tidegate could not judge this: {cause}")), Status::Passed)
    } else {
        let reason = format!("Tidegate could not judge this, so it is denied: {cause}");
        complain(&reason);
        (HookResponse::Deny(reason), Status::Error)
    };
    _ = answer::give(agent, &event, &ruling, gating.observe, &mut io::stdout());
    status
}

pub(super) struct Clock {
    began: Instant,
    pub allowed: Duration,
}

impl Clock {
    pub(super) fn left(&self) -> Duration {
        self.allowed.saturating_sub(self.began.elapsed())
    }

    pub(super) fn ran_out(&self) -> String {
        format!("there was no ruling within {:?}. Another process may have locked the store", self.allowed)
    }
}

/// Runs `work` on a thread that need not be waited for.
pub(super) fn apart<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    receiver
}

/// What the worker wrote to its two streams, or why it has no answer.
fn delegate(bytes: Vec<u8>, clock: &Clock) -> Result<(Vec<u8>, Vec<u8>), String> {
    let mut worker = start().map_err(|error| format!("its worker cannot be started: {error}"))?;
    let (stdin, stdout, stderr) = (worker.stdin.take(), worker.stdout.take(), worker.stderr.take());
    apart(move || stdin.map(|mut stdin| stdin.write_all(&bytes)));
    let (answer, remarks) = (apart(|| all_of(stdout)), apart(|| all_of(stderr)));
    let Ok(answer) = answer.recv_timeout(clock.left()) else {
        _ = worker.kill().and_then(|()| worker.wait());
        return Err(clock.ran_out());
    };
    let status = worker.wait().map_err(|error| format!("its worker was lost: {error}"))?;
    let remarks = remarks.recv().ok().flatten().unwrap_or_default();
    match (status.code(), answer) {
        (Some(0), Some(answer)) => Ok((answer, remarks)),
        (Some(2), _) if !remarks.is_empty() => Err(String::from_utf8_lossy(&remarks).into_owned()),
        _ => Err(format!("its worker crashed ({status}). {}", String::from_utf8_lossy(&remarks).trim())),
    }
}

fn start() -> io::Result<Child> {
    again(WORKER)?.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

/// This very command, under another name.
pub(super) fn again(name: &str) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg0(name).args(env::args_os().skip(1));
    Ok(command)
}

fn all_of(stream: Option<impl Read>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    stream?.read_to_end(&mut bytes).ok().map(|_| bytes)
}
