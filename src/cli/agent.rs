//! `tidegate run --agent`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tidegate::agent::{Activity, Supervision};
use tidegate::hook::{Installed, Options};
use tidegate::{Agent, Command, Runtime, Tools, Transaction};

use super::outcome::count;
use super::{Failure, hook};

/// A longer diff, as of installed packages, would only push the verdict's reasons out of sight.
const MOST_LINES: usize = 2_000;

#[derive(clap::Args)]
#[group(id = "whole_agent")]
pub(super) struct Arguments {
    /// The command starts this coding agent. Each of its calls is judged, by default as its installed hooks or the coding pack would
    #[arg(long, value_parser = agent(), conflicts_with_all = ["conversation", "store"])]
    agent: Option<Agent>,
    /// Let the agent's commands contact this host too, such as a package registry or localhost:5432; may be repeated
    #[arg(long = "allow", value_name = "HOST", requires = "agent")]
    allowed: Vec<String>,
}

fn agent() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(["claude-code", "codex"])
        .try_map(|name| hook::agent_named(&name).ok_or("no such agent"))
}

impl Arguments {
    /// The agent's hooks, if the command is one. With no policy of its own, it keeps that of the hooks that are installed.
    pub(super) fn hooks(&self, policy: Option<PathBuf>, observes: bool) -> Option<Options> {
        let options = hook::options(self.agent?, policy, observes);
        let installed = Installed::all(Path::new("/")).0.into_iter().rfind(|own| own.agent == options.agent);
        Some(match installed.filter(|_| options.policy.is_none()) {
            Some(own) => {
                Options { policy: own.policy().map(Path::to_owned), service: own.service(), ..options }
            }
            None => options,
        })
    }

    /// Sets up the command that starts the agent.
    pub(super) fn supervise<T: Tools>(
        &self,
        runtime: &Runtime,
        task: &Transaction<T>,
        hooks: &Options,
        command: &mut Command,
    ) -> Result<Supervision, Failure> {
        command.timeout.get_or_insert(Duration::MAX);
        Supervision::begin(runtime, task, hooks, &self.allowed, command)
            .map_err(|error| Failure::Input(error.to_string()))
    }
}

/// Shows what the agent has changed and done, before the verdict on that. Nothing here may cost its work.
pub(super) fn conclude<T: Tools>(
    supervision: Supervision,
    task: &Transaction<T>,
    out: &mut impl Write,
) -> io::Result<()> {
    match task.diff() {
        Ok(diff) => write_diff(&diff, out)?,
        Err(error) => writeln!(out, "warning: its changes cannot be shown: {error}")?,
    }
    match supervision.end() {
        Ok(Activity { was_hooked: false, .. }) => {
            writeln!(out, "The agent ran no hook, so no call of its was judged.")
        }
        Ok(Activity { calls, refused, contacts, .. }) => {
            let listed = if refused > 0 { " (`tidegate report` lists them)" } else { "" };
            let contacts = if contacts.is_empty() { "nothing".to_owned() } else { contacts.join(", ") };
            let calls = count(calls, "call");
            writeln!(
                out,
                "The hooks judged {calls} and refused {refused}{listed}. Besides the model, the proxy admitted {contacts}."
            )
        }
        Err(error) => writeln!(out, "warning: {error}"),
    }
}

/// Git's own records are left out. What git would run, and its settings, are not among those.
fn write_diff(diff: &str, out: &mut impl Write) -> io::Result<()> {
    let is_record = |path: &str| {
        let inside = path.strip_prefix(".git/");
        inside.is_some_and(|inside| {
            ["objects", "logs", "index", "COMMIT_EDITMSG"].iter().any(|own| inside.starts_with(own))
        })
    };
    let mut is_shown = true;
    let mut lines = diff.lines().filter(|line| {
        is_shown = line.strip_prefix("diff ").map_or(is_shown, |path| !is_record(path));
        is_shown
    });
    lines.by_ref().take(MOST_LINES).try_for_each(|line| writeln!(out, "{line}"))?;
    match lines.filter(|line| line.starts_with("diff ")).count() {
        0 => Ok(()),
        more => writeln!(out, "The diff is cut short here, with {} to come.", count(more, "path")),
    }
}
