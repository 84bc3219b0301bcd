//! The hook as a command that a host runs: its processes, and its entries in the host's settings.
//!
//! The host starts the `supervisor`, which has the event judged in a `child` process and prints the `output`. That child
//! is the conversation's `daemon`, reached through its `socket`, or else a worker for the one event. The manual calls
//! the daemon the resident process.

mod child;
mod daemon;
mod install;
mod output;
pub(crate) mod settings;
mod socket;
mod supervisor;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::{HookResponse, Hooks};
use crate::runtime::{Runtime, RuntimeError, Store};
use crate::trace::{Agent, HookEvent};
use crate::{Policy, PolicyError};
use child::{Reply, Role};
pub use install::{Scope, install, uninstall};
pub use supervisor::supervise;

/// The hook's command line. `None` stands for the default.
#[derive(Clone, Debug)]
pub struct Options {
    /// The agent that sends the event.
    pub agent: Agent,
    /// By default, the coding pack.
    pub policy: Option<PathBuf>,
    /// Let everything through, and record what would have been stopped.
    pub observes: bool,
    /// After this long with no response, the event is denied.
    pub timeout: Option<Duration>,
    /// After this long with no event, the daemon ends. With zero, none is started.
    pub linger: Option<Duration>,
    /// After this long with no event, the conversation is over.
    pub idle: Option<Duration>,
    /// Gives the names for [`Hooks::with_commands`].
    pub commands: fn() -> Vec<String>,
}

/// Why the hook could not work, or be installed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The policy does not compile.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// The store cannot be used, or the event is damaged.
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    /// A stream or a socket failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The settings file is not as the agent reads it.
    #[error("{} was left as it is, because {}", .0.display(), .1)]
    Settings(PathBuf, String),
    /// The user's settings cannot be found.
    #[error("HOME is not set, so there are no user's settings")]
    NoHome,
    /// A path cannot be written in the settings.
    #[error("{0:?} is not UTF-8, as settings must be")]
    NotUtf8(PathBuf),
}

/// Handles the event on standard input, as whichever of the hook's processes this is. The others are started with
/// this program's own arguments, so those must lead here. Gives `false` if the process is to exit with status 2.
///
/// # Errors
/// Only in a child process, if it cannot use its streams.
pub fn run(options: &Options) -> Result<bool, Error> {
    match Role::of_this_process() {
        None => return Ok(supervise(options, None)),
        Some(Role::Daemon) => daemon::run(options)?,
        Some(role) => {
            let event = HookEvent::read(options.agent, &child::read_event()?);
            let response = if role == Role::Eraser { erase(&event) } else { judge(options, &event) };
            let reply = response.map_or_else(|error| Reply::Failed(error.to_string()), Reply::Response);
            reply.write_to(io::stdout())?;
        }
    }
    Ok(true)
}

fn judge(options: &Options, event: &HookEvent) -> Result<HookResponse, Error> {
    Ok(options.hooks()?.respond(event)?)
}

/// Erases the secrets of conversations that are over. `event` starts or ends a session.
fn erase(event: &HookEvent) -> Result<HookResponse, Error> {
    let store = Store::new()?;
    Ok(Hooks::end_session(&store, event).and(store.erase_finished()).map(|()| HookResponse::Pass)?)
}

impl Options {
    fn load(&self) -> Result<Policy, PolicyError> {
        self.policy.as_ref().map_or_else(Policy::coding, Policy::load)
    }

    fn hooks(&self) -> Result<Hooks, Error> {
        let runtime = Runtime::new(self.load()?)?.with_lifetime(self.idle());
        Ok(Hooks::new(runtime, self.observes).with_commands((self.commands)()))
    }

    /// The default is well within the shortest time-out that a host has by default, which is 30 seconds.
    fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(20))
    }

    fn linger(&self) -> Duration {
        self.linger.unwrap_or(Duration::from_mins(10))
    }

    fn idle(&self) -> Duration {
        self.idle.unwrap_or(Duration::from_hours(24))
    }
}

/// Unlike `eprintln!`, does not panic if the stream is closed.
fn warn(message: &str) {
    _ = writeln!(io::stderr(), "{message}");
}
