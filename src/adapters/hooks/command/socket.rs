//! The socket through which a hook reaches its conversation's daemon, and starts one if there is none.
//!
//! A sandbox that may not write the state folder may still connect to a socket in it. So each request comes
//! with a ticket, an empty file that is named by its digest, and the daemon serves it only if it can remove that.
//! The hook removes it to take the request back. Only one of the two can, so no event is recorded twice.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{self, Path, PathBuf};
use std::process::{self, Stdio};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Options;
use super::child::{Reply, Role};
use crate::digest::digest;
use crate::runtime::Store;
use crate::trace::HookEvent;

/// These tell the daemon the path of its socket, and the inode by which it knows that for its own.
pub(super) const SOCKET: &str = "TIDEGATE_RESIDENT_SOCKET";
pub(super) const INODE: &str = "TIDEGATE_RESIDENT_INODE";
/// How long a daemon may take to turn to a request before it is given up.
const PICK_UP: Duration = Duration::from_secs(5);
/// A daemon ends itself at the deadline. Waiting to see that, the hook knows that nothing is recorded later.
const GRACE: Duration = Duration::from_secs(1);

/// A line of JSON, which the event follows.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// Makes the ticket unlike that of any other hook.
    process: u32,
    pub folder: PathBuf,
    pub deadline: SystemTime,
}

/// The path of a daemon's socket.
pub(super) struct DaemonSocket(pub PathBuf);

impl DaemonSocket {
    /// It is named for all that a response depends on and that the daemon cannot look at again. So another
    /// program, option or environment has another daemon. `None` if there is to be none.
    pub(super) fn of(event: &HookEvent, options: &Options) -> Option<Self> {
        // A pipe can be read once, and a descriptor means nothing to another process.
        let is_lasting = |path: &Path| {
            (path.is_file() || path.is_dir()) && !path.starts_with("/dev/fd") && !path.starts_with("/proc")
        };
        if options.linger().is_zero() || !options.policy.as_deref().is_none_or(is_lasting) {
            return None;
        }
        let (home, program) = (path::absolute(Store::default_home().ok()?).ok()?, env::current_exe().ok()?);
        // Whoever else could write there could answer in a daemon's place. A worker says what is wrong.
        if home.exists() {
            Store::check_home(&home).ok()?;
        }
        let built = program.metadata().ok()?;
        let matters = |(name, _): &(OsString, OsString)| {
            let name = name.as_bytes();
            name.starts_with(b"TIDEGATE_")
                || name.starts_with(b"PG")
                || name.ends_with(b"HOME")
                || name.ends_with(b"_DIR")
        };
        let mut variables: Vec<_> = env::vars_os().filter(matters).collect();
        variables.sort();
        let links: Vec<_> = home.ancestors().map(|step| fs::read_link(step).ok()).collect();
        let identity = (
            (event.conversation()?, &options.policy, &options.service),
            (options.observes, options.linger(), options.idle()),
            (program, built.ino(), built.len(), built.modified().ok()),
            (&home, variables, links),
        );
        Some(Self(home.join("residents").join(name(format!("{identity:?}").as_bytes()))))
    }

    pub(super) fn ticket(&self, request: &[u8]) -> PathBuf {
        self.0.with_file_name(format!("{}.ticket", name(request)))
    }

    /// A daemon that finds its socket gone ends.
    pub(super) fn remove(&self) {
        _ = fs::remove_file(&self.0);
    }

    /// `None` if the daemon has not taken the event, and a worker may try. `left` gives the time that remains.
    pub(super) fn ask(&self, event: &[u8], left: impl Fn() -> Duration) -> Option<Reply> {
        let deadline = SystemTime::now().checked_add(left())?;
        let request = Request { process: process::id(), folder: env::current_dir().ok()?, deadline };
        let request = [&serde_json::to_vec(&request).ok()?[..], b"\n", event].concat();
        let (mut stream, ticket) = (self.connect().ok()?, self.ticket(&request));
        File::create_new(&ticket).ok()?;

        let mut reply = Vec::new();
        let received = send(&mut stream, &request, PICK_UP.min(left() / 2))
            .and_then(|()| stream.read_to_end(&mut reply));
        if reply.is_empty() && fs::remove_file(&ticket).is_ok() {
            // One that is stuck must not keep every later hook waiting.
            received.is_err_and(|error| error.kind() == ErrorKind::WouldBlock).then(|| self.remove());
            return None;
        }
        // Some systems refuse a time-out once the other end has gone, and then reading does not wait.
        _ = stream.set_read_timeout(Some(left().saturating_add(GRACE)));
        _ = stream.read_to_end(&mut reply);
        Some(serde_json::from_slice(&reply).unwrap_or_else(|_| match SystemTime::now() >= deadline {
            true => Reply::Late,
            false => Reply::Failed("its resident process crashed".to_owned()),
        }))
    }

    fn connect(&self) -> io::Result<UnixStream> {
        let folder = self.0.parent().ok_or(ErrorKind::NotFound)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A socket's address holds only about 100 bytes.
        let handle = File::open(folder)?;
        let address = SocketAddr::from_pathname(&self.0).or_else(|_| {
            let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
            SocketAddr::from_pathname(short.join(self.0.file_name().unwrap_or_default()))
        })?;
        match UnixStream::connect_addr(&address) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => self.remove(),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            connected => return connected,
        }
        match UnixListener::bind_addr(&address) {
            // A hook that came at the same time has started one.
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            listener => self.start(listener?).inspect_err(|_| self.remove())?,
        }
        UnixStream::connect_addr(&address)
    }

    /// The socket already listens, so nobody has to wait for the daemon to be ready.
    fn start(&self, listener: UnixListener) -> io::Result<()> {
        let mut command = Role::Daemon.command()?;
        command.env(SOCKET, &self.0).env(INODE, self.0.metadata()?.ino().to_string());
        command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
    }
}

fn send(stream: &mut UnixStream, request: &[u8], limit: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(limit))?;
    stream.set_write_timeout(Some(limit))?;
    stream.write_all(request)?;
    stream.shutdown(std::net::Shutdown::Write)
}

fn name(bytes: &[u8]) -> String {
    format!("{:.32}", digest(bytes))
}
