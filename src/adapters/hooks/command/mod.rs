//! The hook as a command that a host runs: its processes, and its entries in the host's settings.
//!
//! The host starts the `supervisor`, which has the event judged in a `child` process and prints the `output`. That child
//! is the conversation's `daemon`, reached through its `socket`, or else a worker for the one event. The manual calls
//! the daemon the resident process.
//!
//! With a service, the policy is the one that its `connection` keeps, which a further child brings up to date.

mod child;
mod client;
mod connection;
mod daemon;
mod install;
mod installed;
mod managed;
mod output;
mod places;
mod sandboxed;
mod settings;
mod socket;
mod status;
mod supervisor;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{HookResponse, Hooks};
use crate::runtime::{Runtime, RuntimeError, Store};
use crate::trace::{Agent, HookEvent};
use crate::{Policy, PolicyError};
use child::{Reply, Role};
pub use client::Service;
use connection::Connection;
pub use connection::{connect, disconnect, sync};
pub use install::{install, uninstall};
pub use installed::Installed;
pub use places::Scope;
pub(crate) use sandboxed::managed_settings;
pub use status::{HookStatus, ServiceStatus, Status};
pub use supervisor::supervise;

/// The hook's command line. `None` stands for the default.
#[derive(Clone, Debug)]
pub struct Options {
    /// The agent that sends the event.
    pub agent: Agent,
    /// By default, the coding pack.
    pub policy: Option<PathBuf>,
    /// Take the policy from this service instead, and send it summaries of stops.
    pub service: Option<Service>,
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
    /// Managed hooks would need a file that not every user can read.
    #[error(
        "other users cannot read {}, so managed hooks would deny all their calls. Put Tidegate's `bin` and `libexec`, \
         and the policy, in a place such as /usr/local",
        .0.display()
    )]
    Private(PathBuf),
    /// A service refused, was away, or gave a policy that cannot be used.
    #[error("{service}: {cause}")]
    Service {
        /// Its address.
        service: String,
        /// What went wrong.
        cause: String,
    },
    /// The hooks take their policy from a service, and no good one is kept.
    #[error(
        "there is no policy from {service}: {cause}. The user must run `tidegate hook connect {service}` in their own \
         terminal, and give it a laptop's token"
    )]
    NoPolicy {
        /// Its address.
        service: String,
        /// Why not.
        cause: String,
    },
    /// There is nothing to sync with.
    #[error("this user is connected to no service; run `tidegate hook connect URL`")]
    NoService,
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
        Some(Role::Sync) => options.connection().iter().try_for_each(Connection::sync_in_background)?,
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

/// The policy of hooks with these options. `home` is their state folder, if it is not the default one.
fn load(policy: Option<&Path>, service: Option<&Service>, home: Option<&Path>) -> Result<Policy, Error> {
    let Some(service) = service else { return Ok(policy.map_or_else(Policy::coding, Policy::load)?) };
    let home = home.map_or_else(Store::default_home, |home| Ok(home.to_owned()))?;
    Ok(Connection::new(&home, service).policy()?.0)
}

impl Options {
    /// The policy that they judge by.
    ///
    /// # Errors
    /// If it does not compile, or none has come from their service.
    pub fn load(&self) -> Result<Policy, Error> {
        load(self.policy.as_deref(), self.service.as_ref(), None)
    }

    fn connection(&self) -> Option<Connection> {
        Some(Connection::new(&Store::default_home().ok()?, self.service.as_ref()?))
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

fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| RuntimeError::Io { action, path: path.to_owned(), cause }.into()
}

/// Unlike `eprintln!`, does not panic if the stream is closed.
fn warn(message: &str) {
    _ = writeln!(io::stderr(), "{message}");
}
