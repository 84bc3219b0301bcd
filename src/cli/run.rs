//! `tidegate run`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;
use tidegate::{Answer, Command, Http, Mode, OnViolation, Outcome, Output, Runtime, Store, TransactionId};

use super::outcome::{self, count, short};
use super::{Failure, PolicyChoice, Status, agent, duration, on_violation, store};

/// Why a transaction is held, if its command failed.
const FAILED: &str = "the command failed";

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    agent: agent::Arguments,
    /// The folder that the command may change, and starts in [default: the git repository that holds the current
    /// folder, or else that folder; the command then starts where you are]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Carry labels and sums over from the earlier transactions with this name
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// Let the command read another folder; may be repeated
    #[arg(long = "mount", value_name = "DIR")]
    mounts: Vec<PathBuf>,
    /// Pass on an environment variable; may be repeated
    #[arg(long = "env", value_name = "NAME", value_parser = variable)]
    environment: Vec<String>,
    /// Stop the command after this long [default: 10m, or no limit at a terminal]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// Stop the command once it has printed this much [default: 16MB, or no limit on a terminal]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_output: Option<u64>,
    /// Stop the command once it uses this much memory [default: three quarters of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
    /// Stop the command once it has more processes and threads than this [default: 8192]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    max_processes: Option<u64>,
    /// Stop the command, and drop its changes, once its files take up this much [default: half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_disk: Option<u64>,
    /// How long the transaction may wait for approval, or for a failed command's changes to be kept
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

pub(super) fn size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(|own: char| own.is_alphabetic()).unwrap_or(text.len()));
    let unit = unit.to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (base, prefix) = unit.strip_suffix('i').map_or((1e3, unit), |prefix| (1_024_f64, prefix));
    let power = ["", "k", "m", "g", "t"].iter().position(|own| *own == prefix);
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let bytes = number.zip(power).map(|(number, power)| (number * base.powi(power as i32)) as u64);
    bytes.ok_or("write a size, such as 500000, 200MB or 1.5GiB")
}

/// The workspace when none is given, and where in it the current folder is.
fn workspace_here(policy: Option<&Path>) -> io::Result<(PathBuf, PathBuf)> {
    let here = std::env::current_dir()?;
    let (home, policy) = (std::env::home_dir().and_then(real), policy.and_then(real));
    // The `.git` of a submodule is a file that names a folder in its parent's.
    let is_top = |folder: &&Path| {
        let git = folder.join(".git");
        git.join("HEAD").is_file()
            || git.is_file() && std::fs::read_to_string(git).is_ok_and(|text| !text.contains("/modules/"))
    };
    // A repository of dotfiles does not make the whole home folder a project.
    let is_project = |folder: &&Path| {
        folder.parent().is_some() && home.as_ref().is_none_or(|home| !home.starts_with(folder))
    };
    let top = here.ancestors().take_while(is_project).find(is_top);
    // The relative paths in a policy that is kept here are meant from here.
    let top = top.filter(|_| policy.is_none_or(|policy| !policy.starts_with(&here))).unwrap_or(&here);
    Ok((top.to_owned(), here.iter().skip(top.iter().count()).collect()))
}

fn real(path: impl AsRef<Path>) -> Option<PathBuf> {
    path.as_ref().canonicalize().ok()
}

/// Standard output is the command's alone.
pub(super) fn run(arguments: &Arguments, out: &mut impl Write) -> Result<Status, Failure> {
    let mut command = Command::new(&arguments.command);
    for mount in &arguments.mounts {
        let unusable = |error| Failure::Input(format!("cannot mount {}: {error}", mount.display()));
        let real = mount.canonicalize().map_err(unusable)?;
        command.mounts.push(if mount.iter().any(|part| part == "..") {
            real
        } else {
            std::path::absolute(mount)?
        });
    }
    command.environment.clone_from(&arguments.environment);
    (command.timeout, command.most_output) =
        (arguments.timeout, arguments.max_output.map(|own| own as usize));
    (command.most_memory, command.most_disk) = (arguments.max_memory, arguments.max_disk);
    command.most_processes = arguments.max_processes;
    (command.takes_input, command.is_attached, command.has_user_setup) = (true, true, true);
    let observes = arguments.on_violation == OnViolation::Observe;
    let hooks = arguments.agent.hooks(arguments.policy.policy.clone(), observes);
    let workspace;
    (workspace, command.folder) = match &arguments.workspace {
        Some(given) => (given.clone(), PathBuf::new()),
        None => workspace_here(arguments.policy.policy.as_deref())
            .map_err(|error| Failure::Input(format!("cannot find the current folder: {error}")))?,
    };

    let policy = match &hooks {
        Some(hooks) => hooks.load()?,
        None => arguments.policy.load()?,
    };
    let (store, tools) = (store::open()?, || Http::new(&policy));
    let mode = Mode { on_violation: arguments.on_violation, shows_secrets: true, ..Mode::default() };
    let runtime =
        Runtime::with_store(policy.clone(), store.clone()).with_mode(mode).with_lifetime(arguments.expires);
    let mut task = match &arguments.conversation {
        Some(name) => runtime.begin_in(name, &workspace, tools()),
        None => runtime.begin(&workspace, tools()),
    }?;
    let (id, errors) = (task.id().clone(), &mut io::stderr());
    let supervision =
        hooks.map(|hooks| arguments.agent.supervise(&runtime, &task, &hooks, &mut command)).transpose()?;
    let (answer, output) = passing_signals(&command, || task.run(&command))??;
    if let Some(output) = &output {
        // A reader that has gone, as `head` does, is no reason to lose the work.
        _ = out.write_all(&output.stdout).and_then(|()| out.flush());
        _ = errors.write_all(&output.stderr);
    }
    _ = supervision.map(|supervision| agent::conclude(supervision, &task, errors));
    let reason = match answer {
        Answer::Failed(reason) => {
            let Output { failure, limit, .. } = output.unwrap_or_default();
            let option =
                limit.map(|own| if own == "time" { "timeout".to_owned() } else { format!("max-{own}") });
            let hint = option.map(|option| format!(", which --{option} sets")).unwrap_or_default();
            let reason = format!("{FAILED}: {}{hint}", failure.unwrap_or(reason));
            if task.suspend(FAILED)? {
                writeln!(errors, "{}: {reason}", short(&id))?;
                return offer_changes(&store, &id, arguments.on_violation, errors);
            }
            reason
        }
        Answer::Refused(reason) => {
            task.abort(FAILED).map(|()| format!("the command was refused: {reason}"))?
        }
        _ => return outcome::report(&id, task.commit(), errors),
    };
    writeln!(errors, "{}: aborted, because {reason}\nThe workspace is as it was.", short(&id))?;
    Ok(Status::Stopped)
}

/// Says which command keeps the changes of one that failed.
fn offer_changes(
    store: &Store,
    id: &TransactionId,
    on_violation: OnViolation,
    out: &mut impl Write,
) -> Result<Status, Failure> {
    let (review, name) = (store.review(id)?, short(id));
    if review.files.is_empty() {
        store.abort(id, FAILED, Http::new(&store.policy(id)?))?;
        writeln!(out, "The workspace is as it was.")?;
    } else if review.verdict.outcome() == Outcome::Commit || on_violation == OnViolation::Observe {
        let changes = count(review.files.len(), "path");
        writeln!(
            out,
            "The workspace is as it was. Its changes to {changes} are staged: `tidegate txn diff {name}` shows them."
        )?;
        writeln!(out, "To keep them, run `tidegate txn commit {name}`.")?;
    } else {
        // This cannot pass. It asks for the approvals, so that one `approve` is enough.
        outcome::commit(store, id, out)?;
    }
    Ok(Status::Stopped)
}

/// While `run` lasts, a signal that would end us interrupts the command instead, so that the terminal is restored and
/// no work is lost.
fn passing_signals<T>(command: &Command, run: impl FnOnce() -> T) -> io::Result<T> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    let is_over = Arc::new(AtomicBool::new(false));
    // One that is ignored, as under `nohup`, stays so.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|own| ignored >> (own - 1) & 1 == 0) {
        flag::register_conditional_default(signal, is_over.clone())?;
        flag::register_usize(signal, command.signal.clone(), signal as usize)?;
    }
    let result = run();
    is_over.store(true, Ordering::Relaxed);
    Ok(result)
}
