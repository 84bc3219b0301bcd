//! The process that the host starts, which turns every failure into a denial.
//!
//! Hosts let a call through when its hook crashes or hangs. So the work is done in a child process, and however that
//! ends, this one answers in time.

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{panic, process};

use super::child::{Reply, Role, in_background, read_event};
use super::socket::DaemonSocket;
use super::{Options, output, warn};
use crate::adapters::hooks::HookResponse;
use crate::runtime::Store;
use crate::trace::{HookEvent, Moment};

/// Of the cause of a failure.
const MOST_CHARACTERS: usize = 2_000;
/// How long the start of a session waits for earlier conversations to be erased.
const ERASING: Duration = Duration::from_secs(1);

/// Answers the event on standard input. With `mistake`, one on the command line, it is treated as having failed. Gives
/// `false` if the process is to exit with status 2.
pub fn supervise(options: &Options, mistake: Option<String>) -> bool {
    let status = if options.observes { 0 } else { 2 };
    panic::set_hook(Box::new(move |panic| {
        warn(&format!("Tidegate's hook failed: {panic}"));
        process::exit(status)
    }));
    let (began, timeout) = (Instant::now(), options.timeout());
    let left = || timeout.saturating_sub(began.elapsed());
    let bytes = match in_background(read_event).recv_timeout(left()) {
        Ok(read) => read.map_err(|error| format!("its input cannot be read: {error}")),
        Err(_) => Err(format!("its input did not end within {timeout:?}")),
    };
    let event = HookEvent::read(options.agent, bytes.as_deref().unwrap_or_default());
    let (moment, socket) = (event.moment(), DaemonSocket::of(&event, options));
    let bytes = mistake.map_or(bytes, Err);
    if matches!(moment, Some(Moment::End | Moment::Other)) && event.check().is_ok() {
        if moment == Some(Moment::End) {
            socket.inspect(DaemonSocket::remove);
            bytes.into_iter().for_each(|bytes| erase(bytes, left()));
            start_sync(options, true);
        }
        return true;
    }
    let mut has_news = moment == Some(Moment::Start);
    let answered = bytes.and_then(|bytes| {
        event.check().map_err(|error| error.to_string())?;
        let reply = match socket.and_then(|socket| socket.ask(&bytes, left)) {
            None | Some(Reply::Declined) => Role::Worker.ask(bytes.clone(), left()),
            Some(reply) => reply,
        };
        let response = match reply {
            Reply::Response(response) => response,
            Reply::Failed(cause) => return Err(cause),
            Reply::Late | Reply::Declined => {
                return Err(format!(
                    "there was no ruling within {timeout:?}. Another process may have locked the store"
                ));
            }
        };
        has_news |= matches!(
            response,
            HookResponse::Ask(_)
                | HookResponse::Deny(_)
                | HookResponse::Notice(_)
                | HookResponse::Unmask { question: Some(_), .. }
        );
        output::print(options, &event, &response)
            .map_err(|error| format!("its answer cannot be written: {error}"))?;
        // A host that crashed never ended its session.
        if moment == Some(Moment::Start) {
            erase(bytes, ERASING.min(left()));
        }
        Ok(())
    });
    // A failure may be for want of a good policy.
    start_sync(options, has_news || answered.is_err());
    answered.err().is_none_or(|cause| fail(options, &event, &cause))
}

/// If it cannot be started, the next hook tries again.
fn start_sync(options: &Options, has_news: bool) {
    if options.connection().is_some_and(|connection| connection.is_due(has_news))
        && let Ok(mut command) = Role::Sync.command()
    {
        _ = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
}

/// Keeps an event that could not be judged for later, and denies it. Says whether it is let through instead.
fn fail(options: &Options, event: &HookEvent, cause: &str) -> bool {
    let mut cause =
        String::from_iter(cause.trim().trim_start_matches("error: ").chars().take(MOST_CHARACTERS));
    if let Err(error) = Store::default_home().and_then(|home| event.set_aside(&home)) {
        cause += &format!("\nNor can the event be kept for later: {error}");
    }
    // A turn that is sent back at every try would never end.
    let passes = options.observes || event.moment() == Some(Moment::StopAgain);
    let response = if passes {
        HookResponse::Notice(format!("Tidegate could not judge this: {cause}"))
    } else {
        let reason = format!("Tidegate could not judge this, so it is denied: {cause}");
        warn(&reason);
        HookResponse::Deny(reason)
    };
    _ = output::print(options, event, &response);
    passes
}

/// No call depends on the eraser, so its failure is only reported.
fn erase(event: Vec<u8>, wait: Duration) {
    if let Reply::Failed(problem) = Role::Eraser.ask(event, wait) {
        warn(&format!("Tidegate could not erase the secrets of a finished conversation: {problem}"));
    }
}
