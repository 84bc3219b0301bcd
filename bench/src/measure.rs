//! Clocks, medians, and the time and memory of whole processes.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

/// The first argument of the harness when it is to act as [`launch`].
pub const LAUNCH: &str = "--launch";

const PROCESS_LIMIT: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Clock {
    /// Elapsed time
    Wall,
    /// Processor time, for a busy machine. Peers and the workspace are still timed by the wall
    Cpu,
}

/// What a whole process cost.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    wall: f64,
    cpu: f64,
    status: Option<i32>,
    pub peak_bytes: f64,
    #[serde(skip)]
    pub output: String,
}

impl Clock {
    /// The result of `work`, and its seconds.
    pub fn time<T>(self, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        if self == Self::Wall {
            let start = Instant::now();
            return Ok((work()?, start.elapsed().as_secs_f64()));
        }
        let now = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
        let start = now()?;
        Ok((work()?, (now()? - start).as_secs_f64()))
    }

    pub fn seconds(self, usage: &Usage) -> f64 {
        if self == Self::Wall { usage.wall } else { usage.cpu }
    }
}

/// Runs `command` to its end, which must have the exit status `expected`.
///
/// Linux counts toward a process's peak memory that of the one it was started from. So a fresh, small
/// copy of the harness starts it.
pub fn run(command: &Command, input: Stdio, expected: i32) -> Result<Usage> {
    let report = tempfile::NamedTempFile::new()?;
    let mut launcher = Command::new(env::current_exe()?);
    launcher.arg(LAUNCH).arg(report.path()).arg(command.get_program()).args(command.get_args());
    launcher.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    launcher.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    let output = launcher.stdin(input).output()?;
    let errors: String = String::from_utf8_lossy(&output.stderr).trim().chars().take(2_000).collect();
    ensure!(output.status.success(), "{errors}");

    let mut usage: Usage = serde_json::from_slice(&fs::read(report.path())?)?;
    usage.output = String::from_utf8_lossy(&output.stdout).into_owned();
    let program = name(command.get_program());
    let said: String = usage.output.chars().take(2_000).collect();
    let status = usage.status.with_context(|| format!("{program} was killed: {errors}"))?;
    ensure!(status == expected, "{program} exited with {status}, not {expected}: {errors} {said}");
    Ok(usage)
}

/// Runs a command that reads nothing and must succeed.
pub fn succeed(command: &Command) -> Result<Usage> {
    run(command, Stdio::null(), 0)
}

/// The other half of [`run`]. The arguments are a file for the [`Usage`], and the command.
pub fn launch(arguments: &[OsString]) -> Result<()> {
    let [report, program, arguments @ ..] = arguments else { bail!("{LAUNCH} needs a file and a command") };
    let start = Instant::now();
    let mut child = (Command::new(program).args(arguments).spawn())
        .with_context(|| format!("cannot run {}", name(program)))?;
    let status = wait(&mut child, PROCESS_LIMIT)?;
    let wall = start.elapsed().as_secs_f64();
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let usage = Usage {
        wall,
        cpu: (used.user_time() + used.system_time()).num_microseconds() as f64 / 1e6,
        status: status.code(),
        peak_bytes: used.max_rss() as f64 * 1024.0,
        output: String::new(),
    };
    Ok(fs::write(report, serde_json::to_vec(&usage)?)?)
}

/// Without its folder, since a failure is published with the results.
pub fn name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().display().to_string()
}

pub fn wait(child: &mut Child, limit: Duration) -> Result<ExitStatus> {
    if let Some(status) = child.wait_timeout(limit)? {
        return Ok(status);
    }
    child.kill()?;
    child.wait()?;
    bail!("it was stopped after {} s", limit.as_secs())
}

/// The median of `times` measurements.
pub fn repeat(times: usize, measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median(std::iter::repeat_with(measure).take(times).collect::<Result<Vec<_>>>()?))
}

/// The least time of each side, over rounds in which the sides are measured by turns. Whatever else a shared
/// machine does only adds time, and may last longer than one side's runs.
pub fn best_by_turns<const SIDES: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[f64; SIDES]>,
) -> Result<[f64; SIDES]> {
    (0..rounds).try_fold([f64::INFINITY; SIDES], |best, _| {
        round().map(|times| std::array::from_fn(|side| best[side].min(times[side])))
    })
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples.get((samples.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

/// The machine, in a sentence.
pub fn hardware() -> Result<String> {
    let field = |file: &str, name: &str| {
        let text = fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
    };
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|| env::consts::ARCH.to_owned());
    let kibibytes: Option<f64> =
        field("/proc/meminfo", "MemTotal").and_then(|total| total.strip_suffix(" kB")?.parse().ok());
    let disk = succeed(Command::new("df").arg("--output=fstype").arg(env::temp_dir()))?.output;
    Ok(format!(
        "{} cores of {model}, {:.0} GiB of memory, {}, {}",
        thread::available_parallelism()?,
        kibibytes.context("cannot read /proc/meminfo")? / 1024.0 / 1024.0,
        disk.lines().last().unwrap_or_default().trim(),
        succeed(Command::new("uname").arg("-sr"))?.output.trim(),
    ))
}
