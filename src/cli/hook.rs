//! `tidegate hook`

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Subcommand};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tidegate::hook::{self, Options, Scope, Service};
use tidegate::trace::Agent;

use super::{Failure, Status, duration, report};

const AGENTS: [(&str, Agent); 3] =
    [("claude-code", Agent::ClaudeCode), ("codex", Agent::Codex), ("gemini", Agent::Gemini)];

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The agent that sends the event
    #[arg(required = true, value_parser = agent())]
    agent: Option<Agent>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Add the hooks to an agent's settings
    Install {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        flags: Flags,
    },
    /// Take the hooks out of an agent's settings
    Uninstall(Place),
    /// Keep a laptop's token for a service, read from standard input, and fetch its policy
    Connect {
        /// Where `tidegate serve` is reached
        #[arg(value_name = "URL")]
        service: Service,
    },
    /// Forget a service's token and policy
    Disconnect {
        /// As it was given to `connect`
        #[arg(value_name = "URL")]
        service: Service,
    },
    /// Fetch the policy and report stops now; the hooks also do this in the background
    Sync,
    /// The same as `tidegate report`
    Report(report::Arguments),
}

#[derive(clap::Args)]
struct Place {
    /// The agent whose settings are changed
    #[arg(value_parser = agent())]
    agent: Agent,
    /// Whose settings
    ///
    /// The user's are ~/.claude/settings.json, ~/.codex/hooks.json and ~/.gemini/settings.json, unless CLAUDE_CONFIG_DIR,
    /// CODEX_HOME or GEMINI_CLI_HOME moves them. A project's have the same names in the current folder.
    #[arg(long, default_value = "user", value_parser = scope())]
    scope: Scope,
    /// Put managed settings under this folder, as for a package or an image [default: /]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

impl Place {
    fn root(&self) -> Result<PathBuf, Failure> {
        match &self.root {
            Some(_) if self.scope != Scope::Managed => {
                Err(Failure::Input("--root needs --scope managed".to_owned()))
            }
            root => Ok(root.clone().unwrap_or("/".into())),
        }
    }
}

#[derive(clap::Args, Default)]
struct Flags {
    /// A .tide file, or a folder that holds policy.tide [default: the coding pack]
    #[arg(long, value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// Take the policy from this service, and report stops to it; see `hook connect`
    #[arg(long, value_name = "URL", conflicts_with = "policy")]
    service: Option<Service>,
    /// Let everything through, and record what would have been stopped
    #[arg(long)]
    observe: bool,
    /// Deny an event that has no ruling after this long [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Keep the conversation ready in a background process until it has been idle this long; 0s for none [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    linger: Option<Duration>,
    /// Take a conversation to be over, and erase its secret values, once it has been idle this long [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    idle: Option<Duration>,
}

impl Flags {
    fn options(self, agent: Agent) -> Options {
        let Self { policy, service, observe: observes, timeout, linger, idle } = self;
        Options { agent, policy, service, observes, timeout, linger, idle, commands }
    }
}

/// With the defaults for all else.
pub(super) fn options(agent: Agent, policy: Option<PathBuf>, observe: bool) -> Options {
    Flags { policy, observe, ..Flags::default() }.options(agent)
}

pub(super) fn run(arguments: Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let told = match (arguments.command, arguments.agent) {
        (Some(Command::Install { place, flags }), _) => {
            hook::install(&flags.options(place.agent), place.scope, &place.root()?)?
        }
        (Some(Command::Uninstall(place)), _) => hook::uninstall(place.agent, place.scope, &place.root()?)?,
        (Some(Command::Connect { service }), _) => hook::connect(&service, &read_token()?)?,
        (Some(Command::Disconnect { service }), _) => hook::disconnect(&service)?,
        (Some(Command::Sync), _) => hook::sync()?,
        (Some(Command::Report(arguments)), _) => return report::run(&arguments, out),
        (None, Some(agent)) => return Ok(status(hook::run(&arguments.flags.options(agent))?)),
        (None, None) => return Err(Failure::Input("name the agent".to_owned())),
    };
    writeln!(out, "{told}")?;
    Ok(Status::Passed)
}

/// A token on the command line would be seen by other users, and kept by the shell. A terminal does not echo it.
fn read_token() -> Result<String, Failure> {
    let (stdin, mut token) = (io::stdin(), String::new());
    let modes = tcgetattr(&stdin).ok();
    if let Some(mut quiet) = modes.clone() {
        quiet.local_modes.remove(LocalModes::ECHO);
        quiet.local_modes.insert(LocalModes::ECHONL);
        _ = tcsetattr(&stdin, OptionalActions::Now, &quiet);
        _ = write!(io::stderr(), "Token: ");
    }
    let read = stdin.lock().take(4096).read_line(&mut token);
    _ = modes.map(|modes| tcsetattr(&stdin, OptionalActions::Now, &modes));
    read.map_err(|error| Failure::Input(format!("cannot read the token: {error}")))?;
    Ok(token.trim_start_matches('\u{feff}').to_owned())
}

/// Ends the process for a mistake on the command line. In a hook's, that too has to be a denial.
pub(super) fn exit_for(error: &clap::Error) -> ! {
    let words = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let is_hook = matches!(&words[..], [hook, next, ..] if hook == "hook" && !Command::has_subcommand(next));
    let agent = words.iter().find_map(|word| agent_named(word));
    let Some(agent) = agent.filter(|_| is_hook && error.use_stderr() && !io::stdin().is_terminal()) else {
        error.exit()
    };
    let flags = Flags { observe: words.iter().any(|word| word == "--observe"), ..Flags::default() };
    let mistake = error.to_string().lines().next().unwrap_or_default().to_owned();
    std::process::exit(status(hook::supervise(&flags.options(agent), Some(mistake))) as i32)
}

fn status(has_passed: bool) -> Status {
    if has_passed { Status::Passed } else { Status::Error }
}

fn commands() -> Vec<String> {
    let program = super::Arguments::command();
    let names =
        program.get_subcommands().flat_map(|command| command.get_all_aliases().chain([command.get_name()]));
    names.map(str::to_owned).collect()
}

pub(super) fn agent_named(word: &str) -> Option<Agent> {
    AGENTS.into_iter().find_map(|(name, agent)| name.eq_ignore_ascii_case(word).then_some(agent))
}

fn agent() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(AGENTS.map(|(name, _)| name))
        .try_map(|name| agent_named(&name).ok_or("no such agent"))
}

fn scope() -> impl TypedValueParser<Value = Scope> {
    let user = PossibleValue::new("user").help("Yours, for every project");
    let project = PossibleValue::new("project").help("Those of the project in this folder");
    let managed = PossibleValue::new("managed").help("The administrator's, for every user; needs root");
    PossibleValuesParser::new([user, project, managed]).map(|name| match name.as_str() {
        "user" => Scope::User,
        "project" => Scope::Project,
        _ => Scope::Managed,
    })
}
