//! `tidegate hook`

mod answer;
mod closer;
mod door;
mod install;
mod report;
mod resident;
mod settings;
mod supervise;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::{CommandFactory, ValueEnum};
use tidegate::trace::HookEvent;
use tidegate::{Hooks, Policy, PolicyError, Runtime, RuntimeError};

use super::{Failure, Format, Status, settling};

/// Well within the shortest time-out that a host has by default, which is 30 seconds.
const SECONDS: u64 = 20;
const LINGER: Duration = Duration::from_secs(10 * 60);
const IDLE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The agent that sends the event
    #[arg(value_enum, required = true)]
    agent: Option<Agent>,
    #[command(flatten)]
    gating: Gating,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the hooks to an agent's settings
    Install {
        #[command(flatten)]
        place: install::Place,
        #[command(flatten)]
        gating: Gating,
    },
    /// Take the hooks out of an agent's settings
    Uninstall(install::Place),
    /// List what the hooks stopped, or would have stopped if they were not only observing
    Report {
        /// Text for a person, or JSON for a program
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(clap::Args, Default)]
struct Gating {
    /// A .tide file, or a folder that holds policy.tide [default: the coding pack]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// Let everything through, and record what would have been stopped
    #[arg(long)]
    observe: bool,
    /// Deny an event that has no ruling after this long [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = settling::duration)]
    timeout: Option<Duration>,
    /// Keep the conversation ready in a background process until it has been idle this long; 0s for none [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = settling::duration)]
    linger: Option<Duration>,
    /// Take a conversation to be over, and erase its secret values, once it has been idle this long [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = settling::duration)]
    idle: Option<Duration>,
}

impl Gating {
    fn load(&self) -> Result<Policy, PolicyError> {
        self.policy.as_ref().map_or_else(Policy::coding, Policy::load)
    }

    fn hooks(&self) -> Result<Hooks, Failure> {
        let program = super::Arguments::command();
        let names = program
            .get_subcommands()
            .flat_map(|command| command.get_all_aliases().chain([command.get_name()]));
        let runtime = Runtime::new(self.load()?)?.with_lifetime(self.idle());
        Ok(Hooks::new(runtime, self.observe).with_commands(names.map(str::to_owned)))
    }

    fn idle(&self) -> Duration {
        self.idle.unwrap_or(IDLE)
    }

    fn linger(&self) -> Duration {
        self.linger.unwrap_or(LINGER)
    }

    fn time(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(SECONDS))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
}

impl From<Agent> for tidegate::trace::Agent {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::ClaudeCode => Self::ClaudeCode,
            Agent::Codex => Self::Codex,
            Agent::Gemini => Self::Gemini,
        }
    }
}

pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let gating = &arguments.gating;
    match (&arguments.command, arguments.agent) {
        (Some(Command::Install { place, gating }), _) => install::install(place, gating, out)?,
        (Some(Command::Uninstall(place)), _) => install::uninstall(place, out)?,
        (Some(Command::Report { format }), _) => report::run(*format, out)?,
        (None, Some(agent)) if supervise::is_worker() => work(agent, gating, out)?,
        (None, Some(agent)) if closer::is_closer() => closer::run(agent)?,
        (None, Some(agent)) if door::is_resident() => resident::run(agent, gating)?,
        (None, Some(agent)) => return Ok(supervise::run(agent, gating, None)),
        (None, None) => return Err(Failure::Input("name the agent".to_owned())),
    }
    Ok(Status::Passed)
}

fn work(agent: Agent, gating: &Gating, out: &mut impl Write) -> Result<(), Failure> {
    let event = HookEvent::read(agent.into(), &supervise::input()?);
    event.check().map_err(RuntimeError::Malformed)?;
    let ruling = gating.hooks()?.respond(&event)?;
    Ok(answer::give(agent, &event, &ruling, gating.observe, out)?)
}

/// Ends the process for a mistake on the command line. In a hook's, that too has to be a denial.
pub(super) fn exit_for(error: &clap::Error) -> ! {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let agent = words.iter().find_map(|word| Agent::from_str(word, true).ok());
    let is_hook = matches!(&words[..], [hook, next, ..] if hook == "hook" && !<Command as clap::Subcommand>::has_subcommand(next));
    match agent.filter(|_| is_hook && error.use_stderr() && !io::stdin().is_terminal()) {
        Some(agent) => {
            let gating =
                Gating { observe: words.iter().any(|word| word == "--observe"), ..Gating::default() };
            let mistake = error.to_string().lines().next().unwrap_or_default().to_owned();
            std::process::exit(supervise::run(agent, &gating, Some(mistake)) as i32)
        }
        None => error.exit(),
    }
}
