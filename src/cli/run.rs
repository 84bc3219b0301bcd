//! `tidegate run`

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use tidegate::{Answer, Command, Http, Mode, OnViolation, Runtime};

use super::outcome::{self, short};
use super::{Failure, PolicyChoice, Status, duration, on_violation, store};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    /// The folder that the command may change, and starts in
    #[arg(long, value_name = "DIR", default_value = ".")]
    workspace: PathBuf,
    /// Carry labels and sums over from the earlier transactions with this name
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// Let the command read another folder, such as a toolchain's; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<PathBuf>,
    /// Pass on an environment variable; may be repeated
    #[arg(long = "env", value_name = "NAME", value_parser = variable)]
    environment: Vec<String>,
    /// Stop the command after this long [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Stop the command once it has printed this much [default: 16000000]
    #[arg(long, value_name = "BYTES")]
    max_output: Option<usize>,
    /// How long the transaction may wait for approval
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "24h")]
    expires: Duration,
    /// What becomes of a command that breaks the policy: stop it, or keep its work and record it for `tidegate report`
    #[arg(long, value_name = "ACTION", default_value = "stop", value_parser = on_violation(&["stop", "observe"]))]
    on_violation: OnViolation,
    /// The program and its arguments. For pipes and redirections, use sh -c '...'
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn variable(name: &str) -> Result<String, &'static str> {
    if name.contains('=') {
        Err("give only the name, and set the variable outside")
    } else {
        Ok(name.to_owned())
    }
}

/// Standard output is the command's alone.
pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut command = Command::new(&arguments.command);
    for mount in &arguments.mounts {
        let unusable = |error| Failure::Input(format!("cannot mount {}: {error}", mount.display()));
        command.mounts.push(mount.metadata().and_then(|_| std::path::absolute(mount)).map_err(unusable)?);
    }
    command.environment.clone_from(&arguments.environment);
    (command.timeout, command.most_output) = (arguments.timeout, arguments.max_output);
    // Output is shown only once it has been judged, so a prompt would wait unseen.
    command.takes_input = !io::stdin().is_terminal();

    let policy = arguments.policy.load()?;
    let tools = Http::new(&policy);
    let mode = Mode { on_violation: arguments.on_violation, shows_secrets: true, ..Mode::default() };
    let runtime =
        Runtime::with_store(policy, store::open()?).with_mode(mode).with_lifetime(arguments.expires);
    let mut task = match &arguments.conversation {
        Some(name) => runtime.begin_in(name, &arguments.workspace, tools),
        None => runtime.begin(&arguments.workspace, tools),
    }?;
    let (id, errors) = (task.id().clone(), &mut io::stderr());
    let (answer, output) = task.run(&command)?;
    if let Some(output) = &output {
        // A reader that has gone, as `head` does, is no reason to lose the work.
        _ = out.write_all(&output.stdout).and_then(|()| out.flush());
        _ = errors.write_all(&output.stderr);
    }
    let reason = match answer {
        Answer::Failed(reason) => {
            format!("the command failed: {}", output.and_then(|output| output.failure).unwrap_or(reason))
        }
        Answer::Refused(reason) => format!("the command was refused: {reason}"),
        _ => return outcome::report(&id, task.commit(), errors),
    };
    task.abort("the command failed")?;
    writeln!(errors, "{}: aborted, because {reason}\nThe workspace is as it was.", short(&id))?;
    Ok(Status::Stopped)
}
