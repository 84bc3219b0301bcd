//! Runs one sandboxed process: starts it, enforces its limits on time and output, and ends it with all its children.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use command_fds::{CommandFdExt, FdMapping};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{MemfdFlags, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::bubblewrap::Invocation;
use super::namespace::{Endpoint, take_sockets};
use super::proxy::Proxy;
use super::streams::{Output, input};
use super::terminal::Terminal;
use super::watch::Watch;
use crate::workspace::command::{Command, Ending, Stdin};
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::network::Target;

const LONGEST_START: Duration = Duration::from_secs(60);
/// For sending on what a command wrote just before it ended.
const LONGEST_DRAIN: Duration = Duration::from_secs(10);
/// For tidying up after a signal, as git does with its locks.
const LONGEST_GRACE: Duration = Duration::from_secs(2);
const LONGEST_NAP: Duration = Duration::from_millis(50);

/// A sandbox whose command waits to be let go. Dropping it kills all that is in it.
pub(super) struct Process {
    bubblewrap: Child,
    control: UnixStream,
    /// The sandbox's first process, which outlives all others there.
    init: Option<(Pid, OwnedFd)>,
    /// The sockets that listen in its network namespace.
    listeners: Vec<(TcpListener, Endpoint)>,
    /// As in its [`Invocation`].
    pub mounted: Vec<PathBuf>,
}

impl Process {
    pub(super) fn start(invocation: Invocation, stdin: &Stdin) -> Result<Self> {
        let Invocation { command: mut invocation, files, endpoints, mounted } = invocation;
        let program = PathBuf::from(invocation.get_program());
        let spawn = || {
            let ((control, theirs), (info, info_writer)) = (UnixStream::pair()?, io::pipe()?);
            control.set_read_timeout(Some(LONGEST_START))?;
            rustix::net::sockopt::set_socket_passcred(&control, true)?;
            let mut passed = vec![
                FdMapping { parent_fd: theirs.into(), child_fd: 3 },
                FdMapping { parent_fd: info_writer.into(), child_fd: 4 },
            ];
            for (bytes, child_fd) in files.iter().zip(5..) {
                let mut file = File::from(rustix::fs::memfd_create("tidegate", MemfdFlags::CLOEXEC)?);
                file.write_all(bytes).and_then(|()| file.rewind())?;
                passed.push(FdMapping { parent_fd: file.into(), child_fd });
            }
            for child_fd in inheritable()?.into_iter().filter(|number| *number > 4 + files.len() as i32) {
                passed.push(FdMapping { parent_fd: File::open("/dev/null")?.into(), child_fd });
            }
            invocation.fd_mappings(passed).map_err(io::Error::other)?;
            // A key that signals us must not kill bubblewrap before the command has heard of it.
            invocation.process_group(0);
            let stdout = if matches!(stdin, Stdin::Socket(_)) { input(stdin)? } else { Stdio::piped() };
            invocation.stdin(input(stdin)?).stdout(stdout).stderr(Stdio::piped());
            // This closes the other ends, which is how we learn of a failure.
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            let bubblewrap = super::renames::spawn(invocation)?;
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            let bubblewrap = { invocation }.spawn()?;
            io::Result::Ok((Self { bubblewrap, control, init: None, listeners: Vec::new(), mounted }, info))
        };
        let (mut process, info) = spawn().doing("start", &program)?;

        if !endpoints.is_empty() {
            let sockets = take_sockets(&process.control)
                .and_then(|taken| process.control.write_all(b"\n").map(|()| taken));
            let sockets = sockets.map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => Error::NoSandbox(process.complaint()),
                _ => Error::NoSandbox(format!(
                    "the egress proxy cannot take over its socket ({error}), as Linux 5.6 allows"
                )),
            })?;
            process
                .listeners
                .extend(sockets.into_iter().zip(endpoints).filter_map(|(socket, own)| Some((socket?, own))));
        }
        if process.control.read_exact(&mut [0]).is_err() {
            return Err(Error::NoSandbox(process.complaint()));
        }
        let info = serde_json::Deserializer::from_reader(info).into_iter::<serde_json::Value>().next();
        let pid = info.and_then(|info| Pid::from_raw(info.ok()?["child-pid"].as_u64()?.try_into().ok()?));
        let pid = pid.ok_or_else(|| Error::NoSandbox("bubblewrap did not name its process".to_owned()))?;
        let handle = pidfd_open(pid, PidfdFlags::empty()).map_err(|error| {
            Error::NoSandbox(format!("the kernel cannot track a process ({error}), as Linux 5.3 can"))
        })?;
        process.init = Some((pid, handle));
        Ok(process)
    }

    fn complaint(&mut self) -> String {
        let mut stderr = Output::new(self.bubblewrap.stderr.take());
        _ = self.end();
        _ = stderr.as_mut().map(|stderr| stderr.take(4_096));
        let said = stderr.map(|stderr| stderr.bytes).unwrap_or_default();
        match String::from_utf8_lossy(&said).trim() {
            "" => "bubblewrap did not start, and gave no reason".to_owned(),
            said => format!("bubblewrap failed with {said:?}"),
        }
    }

    /// How we can reach what the sandbox has at `path`.
    pub(super) fn path_to(&self, path: &Path) -> PathBuf {
        let pid = self.init.as_ref().map_or(0, |(pid, _)| pid.as_raw_pid());
        Path::new(&format!("/proc/{pid}/root")).iter().chain(path.iter().skip(1)).collect()
    }

    /// A handle on the sandbox's first process, whose end is the end of all.
    pub(super) fn first(&self) -> io::Result<OwnedFd> {
        self.init.as_ref().ok_or(ErrorKind::NotFound)?.1.try_clone()
    }

    /// `None` unless the command has the network.
    pub(super) fn proxy(&mut self, command: &Command<'_>) -> io::Result<Option<Proxy>> {
        let listeners = std::mem::take(&mut self.listeners);
        command
            .network
            .as_ref()
            .map(|network| Proxy::new(&network.routes, command.supervisor.clone(), listeners))
            .transpose()
    }

    /// Lets the command go, and gives its ending and output once nothing in the sandbox is alive.
    /// `meanwhile` does a little work, given the time so far, and says whether it has more. `may_stream` is asked
    /// while output is held back.
    pub(super) fn finish(
        mut self,
        command: &Command<'_>,
        watch: &mut Watch,
        proxy: Option<&Proxy>,
        mut may_send: impl FnMut(&mut Watch, &Target) -> bool,
        mut may_stream: impl FnMut() -> bool,
        mut meanwhile: impl FnMut(&mut Watch, Duration) -> bool,
    ) -> io::Result<(Ending, [Vec<u8>; 2])> {
        let mut outputs =
            [Output::new(self.bubblewrap.stdout.take())?, Output::new(self.bubblewrap.stderr.take())?];
        let exit = pidfd_open(Pid::from_child(&self.bubblewrap), PidfdFlags::empty())?;
        let attached = command.attached;
        let terminal = attached
            .map(|_| Terminal::open(|path| self.path_to(path), command.supervisor.clone()))
            .transpose()?
            .flatten();
        self.control.write_all(b"\n")?;
        let (start, mut interrupted) = (Instant::now(), None);
        let mut room = command.most_output;
        let mut fits = |outputs: &mut [Output; 2]| {
            for output in outputs {
                let Some(left) = output.take(room)? else { return Ok(false) };
                room = left;
            }
            let most = attached.and_then(|attached| attached.most_shown);
            io::Result::Ok(terminal.as_ref().zip(most).is_none_or(|(own, most)| own.shown() <= most))
        };
        let ending = loop {
            watch.drain();
            proxy.inspect(|proxy| _ = proxy.serve(|target| may_send(watch, target)));
            let is_busy = meanwhile(watch, start.elapsed());
            if let Some(status) = self.bubblewrap.try_wait()? {
                self.end()?;
                let code = status
                    .code()
                    .ok_or_else(|| io::Error::other(format!("bubblewrap was killed ({status})")))?;
                let ending = interrupted.map_or(Ending::Exited(code), |_| Ending::Interrupted);
                break if fits(&mut outputs)? { ending } else { Ending::TooMuchOutput };
            } else if !fits(&mut outputs)? {
                break Ending::TooMuchOutput;
            }
            if let Some(attached) = attached {
                let is_held = !attached.has_streamed.get() && outputs.iter().any(|own| !own.bytes.is_empty());
                if is_held && may_stream() {
                    attached.has_streamed.set(true);
                    outputs[0].stream_to(io::stdout())?;
                    outputs[1].stream_to(io::stderr())?;
                }
                let signal = Signal::from_named_raw(attached.signal.load(Ordering::Relaxed) as i32);
                if let Some(signal) = signal.filter(|_| interrupted.is_none()) {
                    interrupted = Some(Instant::now());
                    // The first process leads the group, and takes no signal that it has not asked for.
                    let first = self.init.as_ref().map(|(pid, _)| *pid);
                    let group = terminal.as_ref().and_then(Terminal::foreground).or(first);
                    _ = group.map(|group| rustix::process::kill_process_group(group, signal));
                }
            }
            if interrupted.is_some_and(|since: Instant| since.elapsed() > LONGEST_GRACE) {
                break Ending::Interrupted;
            }
            let Some(left) = command.timeout.checked_sub(start.elapsed()) else { break Ending::TimedOut };
            let pipes = outputs.iter().filter_map(|output| output.pipe.as_ref().map(AsFd::as_fd));
            let sources = pipes
                .chain([exit.as_fd()])
                .chain(watch.events())
                .chain(proxy.into_iter().flat_map(Proxy::events));
            wait(sources, Some(if is_busy { Duration::ZERO } else { left.min(LONGEST_NAP) }))?;
        };
        self.end()?;
        drop(terminal);
        let ended = Instant::now();
        while let (Some(proxy), Ending::Exited(_)) = (proxy, ending)
            && proxy.serve(|target| may_send(watch, target))
            && ended.elapsed() < LONGEST_DRAIN
        {
            wait(proxy.events(), Some(Duration::from_millis(2)))?;
        }
        Ok((ending, outputs.map(Output::finish)))
    }

    fn end(&mut self) -> io::Result<()> {
        _ = self.control.shutdown(std::net::Shutdown::Both);
        if let Some((_, init)) = self.init.take() {
            // It may be dead already. The kernel reports its end only after that of all the others.
            _ = pidfd_send_signal(&init, Signal::KILL);
            while !wait([init.as_fd()].into_iter(), None)? {}
        }
        self.bubblewrap.kill()?;
        self.bubblewrap.wait().map(drop)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.end();
    }
}

/// Whether any of them became readable.
fn wait<'a>(
    sources: impl Iterator<Item = std::os::fd::BorrowedFd<'a>>,
    most: Option<Duration>,
) -> io::Result<bool> {
    let mut sources = Vec::from_iter(sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
    let most = most.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
    match rustix::event::poll(&mut sources, most.as_ref()) {
        Err(Errno::INTR) => Ok(false),
        ready => Ok(ready? > 0),
    }
}

/// The descriptors that our own parent or host left open across `exec`. Bubblewrap would pass them on.
fn inheritable() -> io::Result<Vec<i32>> {
    let number = |entry: fs::DirEntry| {
        let about = fs::read_to_string(entry.path()).ok()?;
        let flags = about.lines().find_map(|line| line.strip_prefix("flags:"))?;
        let flags = OFlags::from_bits_retain(u32::from_str_radix(flags.trim(), 8).ok()?);
        entry.file_name().to_str()?.parse().ok().filter(|_| !flags.contains(OFlags::CLOEXEC))
    };
    Ok(fs::read_dir("/proc/self/fdinfo")?.filter_map(|entry| number(entry.ok()?)).collect())
}
