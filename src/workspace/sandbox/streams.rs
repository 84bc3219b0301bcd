//! A command's standard streams, where they are not a terminal: its input, and its output, which is collected and may
//! also be passed on to ours as it comes.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::process::Stdio;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::workspace::command::Stdin;

/// A file is passed through a pipe, since the command could open it again for writing. A terminal is never passed.
pub(super) fn input(stdin: &Stdin) -> io::Result<Stdio> {
    match stdin {
        Stdin::Inherit if !io::stdin().is_terminal() => {}
        Stdin::Null | Stdin::Inherit => return Ok(Stdio::null()),
        Stdin::Socket(socket) => return Ok(OwnedFd::from(socket.try_clone()?).into()),
    }
    let mut ours = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let kind = ours.metadata()?.file_type();
    if kind.is_fifo() || kind.is_socket() || kind.is_char_device() {
        return Ok(Stdio::inherit());
    }
    let (reader, mut writer) = io::pipe()?;
    // It ends with the file, or with the command.
    thread::Builder::new().spawn(move || io::copy(&mut ours, &mut writer))?;
    Ok(reader.into())
}

/// Whether our standard output and error are one file or pipe, as after `2>&1`.
pub(super) fn are_merged() -> bool {
    let identity = |stream| rustix::fs::fstat(stream).ok().map(|stat| (stat.st_dev, stat.st_ino));
    let (stdout, stderr) = (io::stdout(), io::stderr());
    identity(stdout.as_fd()) == identity(stderr.as_fd())
}

pub(super) struct Output {
    /// `None` once it has ended.
    pub pipe: Option<File>,
    pub bytes: Vec<u8>,
    /// A thread does the passing on, so that a slow reader does not keep us from watching the command.
    writer: Option<(Sender<Vec<u8>>, JoinHandle<()>)>,
}

impl Output {
    pub(super) fn new(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Self> {
        let pipe = pipe.map(|pipe| File::from(pipe.into()));
        pipe.iter().try_for_each(|pipe| rustix::fs::fcntl_setfl(pipe, OFlags::NONBLOCK))?;
        Ok(Self { pipe, bytes: Vec::new(), writer: None })
    }

    /// Passes on what has come so far, and from now on all that comes.
    pub(super) fn stream_to(&mut self, ours: impl AsFd + Send + 'static) -> io::Result<()> {
        let (sender, pieces) = mpsc::channel();
        _ = sender.send(self.bytes.clone());
        let write = move || pieces.iter().for_each(|piece: Vec<u8>| write_all(&ours, &piece));
        self.writer = Some((sender, thread::Builder::new().spawn(write)?));
        Ok(())
    }

    /// Takes what has come, and gives the room that is left: `None` if it did not fit.
    pub(super) fn take(&mut self, room: usize) -> io::Result<Option<usize>> {
        // No pipe holds more, and a command that never pauses must not keep us here.
        const MOST_AT_ONCE: usize = 2 << 20;
        let Some(pipe) = &self.pipe else { return Ok(Some(room)) };
        let (before, most) = (self.bytes.len(), room.min(MOST_AT_ONCE) + 1);
        match pipe.take(most as u64).read_to_end(&mut self.bytes) {
            Ok(count) if count < most => self.pipe = None,
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        let left = room.checked_sub(self.bytes.len() - before);
        self.bytes.truncate(before.saturating_add(room));
        if let Some((sender, _)) = self.writer.as_ref().filter(|_| self.bytes.len() > before) {
            _ = sender.send(self.bytes[before..].to_vec());
        }
        Ok(left)
    }

    /// All that came, once it has been passed on.
    pub(super) fn finish(self) -> Vec<u8> {
        if let Some((sender, thread)) = self.writer {
            drop(sender);
            _ = thread.join();
        }
        self.bytes
    }
}

/// Waits for room even if another program has made the stream non-blocking. A reader that has gone, as `head` does,
/// is no reason to lose the command's work.
pub(super) fn write_all(stream: impl AsFd, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = rustix::event::poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None)
            }
            Err(_) => return,
        }
    }
}
