//! The process that erases the secrets of conversations that are over.
//!
//! A host gives the hook at the end of a session a second or so. This process is in a group of its own, so it
//! finishes even if the host ends the hook.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use tidegate::trace::HookEvent;
use tidegate::{Hooks, Store};

use super::Agent;
use super::supervise::{again, apart, input};
use crate::cli::{Failure, complain};

const CLOSER: &str = "tidegate-hook-closer";

pub(super) fn is_closer() -> bool {
    std::env::args_os().next().is_some_and(|name| name == CLOSER)
}

/// Standard input is the event that starts or ends a session.
pub(super) fn run(agent: Agent) -> Result<(), Failure> {
    let (event, store) = (HookEvent::read(agent.into(), &input()?), Store::new()?);
    Ok(Hooks::end_session(&store, &event).and(store.erase_finished())?)
}

/// Starts it, and waits for it at most so long. No call depends on it, so a failure is only reported.
pub(super) fn start(event: Vec<u8>, patience: Duration) {
    let finish = move || -> io::Result<Vec<u8>> {
        // A host waits for each pipe that it gave the hook to be closed.
        close_fds::set_fds_cloexec(3, &[]);
        let mut command = again(CLOSER)?;
        let mut closer = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        closer.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(&event))?;
        closer.wait_with_output().map(|output| output.stderr)
    };
    let problem = match apart(finish).recv_timeout(patience) {
        Ok(Ok(said)) => String::from_utf8_lossy(&said).trim().trim_start_matches("error: ").to_owned(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => return,
    };
    if !problem.is_empty() {
        complain(&format!("Tidegate could not erase the secrets of a finished conversation: {problem}"));
    }
}
