//! Gives a command a pseudo-terminal of its own, and relays between that and the user's terminal.
//!
//! The command never holds the user's terminal, so it cannot push input into it or change its settings.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use rustix::termios::{
    self, LocalModes, OptionalActions, OutputModes, QueueSelector, SpecialCodeIndex, Termios,
};

use crate::workspace::supervisor::Supervisor;

/// The first terminal of the sandbox's own `devpts`.
const DEVICE: &str = "/dev/pts/0";
/// Window sizes and modes are polled, since signals belong to the program that embeds us.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 40_000_000 };
const MOST_KEYS: usize = 4_096;
/// What a full-screen program would have printed had it not been killed: back to the main screen, plain text and a
/// cursor, and no reports of the mouse, focus or pastes.
const TIDY: &[u8] = b"\x1b[?1047l\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\r\n";

/// Which of our standard input, output and error are terminals.
fn terminals() -> [bool; 3] {
    [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()]
}

/// Two shell scripts, unless we have no terminal. The first runs the script in its arguments in a session that has the
/// pseudo-terminal. The second begins that script, and puts the pseudo-terminal wherever we have a terminal.
pub(super) fn scripts() -> Option<(String, String)> {
    let [input, output, errors] = terminals();
    let redirections = [(output, ">&0 "), (errors, "2>&0 "), (!input, "<&3 ")];
    let redirections = String::from_iter(redirections.iter().filter(|(is, _)| *is).map(|(_, text)| *text));
    (input || output || errors).then(|| {
        (format!("exec setsid -c /bin/sh -c \"$@\" 3<&0 <>{DEVICE}"), format!("exec {redirections}3<&-\n"))
    })
}

/// A relay at work. Dropping it shows the last of the output, and restores the user's terminal.
pub(super) struct Terminal {
    master: Arc<File>,
    shown: Arc<AtomicUsize>,
    /// Closing the pipe ends the thread.
    relay: Option<(PipeWriter, JoinHandle<()>)>,
}

impl Terminal {
    /// `reach` gives our way to a path of the sandbox. `None` if we have no terminal.
    pub(super) fn open(
        reach: impl Fn(&Path) -> PathBuf,
        supervisor: Option<Arc<dyn Supervisor>>,
    ) -> io::Result<Option<Self>> {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let ours = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        let first = |order: [usize; 3]| order.map(|n| ours[n]).into_iter().find(IsTerminal::is_terminal);
        let (Some(keyboard), Some(screen)) = (first([0, 1, 2]), first([1, 2, 0])) else { return Ok(None) };
        let open = |path: &str| {
            let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC | OFlags::NONBLOCK;
            rustix::fs::open(reach(Path::new(path)), flags, Mode::empty()).map(File::from)
        };
        let master = Arc::new(open("/dev/pts/ptmx")?);
        rustix::pty::unlockpt(&master)?;
        let [takes_lines, has_screen, _] = terminals();
        let mut relay = Relay {
            _slave: open(DEVICE)?,
            master: master.clone(),
            keyboard: keyboard.try_clone_to_owned()?.into(),
            screen: screen.try_clone_to_owned()?.into(),
            is_shared: !(takes_lines && has_screen),
            takes_lines,
            has_hung_up: false,
            saved: None,
            typed: Vec::new(),
            shown: Arc::default(),
            supervisor,
        };
        let mut settings = termios::tcgetattr(keyboard)?;
        if relay.is_shared || !relay.is_in_foreground() {
            // The present settings may be another program's.
            settings = termios::tcgetattr(&master)?;
        }
        if relay.is_shared {
            // The user's terminal goes on doing both.
            settings.local_modes -= LocalModes::ECHO;
            settings.output_modes -= OutputModes::OPOST;
        }
        termios::tcsetattr(&master, OptionalActions::Now, &settings)?;
        relay.follow();
        let (shown, (ended, end)) = (relay.shown.clone(), io::pipe()?);
        let thread = thread::Builder::new().spawn(move || relay.run(&ended))?;
        Ok(Some(Self { master, shown, relay: Some((end, thread)) }))
    }

    /// How many bytes the command has printed here.
    pub(super) fn shown(&self) -> usize {
        self.shown.load(Ordering::Relaxed)
    }

    /// The process group that Ctrl-C would reach.
    pub(super) fn foreground(&self) -> Option<Pid> {
        termios::tcgetpgrp(&self.master).ok()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Some((end, thread)) = self.relay.take() {
            drop(end);
            _ = thread.join();
        }
    }
}

struct Relay {
    master: Arc<File>,
    /// Held so that the master does not hang up while the command has this end closed.
    _slave: File,
    keyboard: File,
    screen: File,
    /// We are part of a pipeline, in which another program, such as a pager, may be using the terminal. So it is taken
    /// over only while the command asks for single keys.
    is_shared: bool,
    /// Our standard input is the terminal.
    takes_lines: bool,
    has_hung_up: bool,
    /// The user's settings, while the terminal is in raw mode.
    saved: Option<Termios>,
    /// Input for which the command has no room yet.
    typed: Vec<u8>,
    shown: Arc<AtomicUsize>,
    supervisor: Option<Arc<dyn Supervisor>>,
}

impl Relay {
    fn run(mut self, ended: &PipeReader) {
        loop {
            let listens = self.follow() && self.typed.is_empty();
            let room = if self.typed.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            let mut sources = [
                PollFd::new(ended, PollFlags::IN),
                PollFd::new(&self.master, PollFlags::IN | room),
                PollFd::new(&self.keyboard, PollFlags::IN),
            ];
            _ = rustix::event::poll(&mut sources[..2 + usize::from(listens)], Some(&TICK));
            let [has_ended, _, has_keys] = sources.map(|source| !source.revents().is_empty());
            if has_ended {
                break;
            } else if has_keys {
                self.take_keys();
            }
            self.typed.drain(..(&*self.master).write(&self.typed).unwrap_or(0));
            self.show();
        }
        while self.show() {}
        if self.saved.is_some() {
            if wants_keys(&self.master) {
                _ = self.screen.write_all(TIDY);
            }
            // What the terminal has answered to the command's queries is not for the user's shell.
            _ = termios::tcflush(&self.keyboard, QueueSelector::IFlush);
        }
    }

    /// Keeps the two terminals in step, and says whether what is typed now is for the command.
    fn follow(&mut self) -> bool {
        // The kernel signals the command if this is a change.
        _ = termios::tcgetwinsize(&self.screen).and_then(|size| termios::tcsetwinsize(&self.master, size));
        if let Some(leader) = termios::tcgetsid(&self.master).ok().filter(|leader| is_stopped(*leader)) {
            // It has suspended itself, and the only shell that can resume it is the user's.
            self.restore();
            _ = rustix::process::kill_current_process_group(Signal::TSTP);
            // The signal goes to another thread, and this one must not run on before it has stopped us.
            _ = rustix::event::poll(&mut [], Some(&TICK));
            _ = rustix::process::kill_process_group(leader, Signal::CONT);
        }
        if self.has_hung_up || !self.is_in_foreground() {
            return false;
        } else if self.is_shared && !wants_keys(&self.master) {
            self.restore();
            return self.takes_lines && !wants_keys(&self.keyboard);
        }
        // A shell puts back its own settings whenever we are stopped.
        if (self.saved.is_none() || !wants_keys(&self.keyboard))
            && let Ok(saved) = termios::tcgetattr(&self.keyboard)
        {
            // Raw mode would turn an end of input that has been typed already into a NUL.
            while !self.has_hung_up && self.typed.len() < MOST_KEYS && self.has_keys() {
                self.take_keys();
            }
            let mut raw = saved.clone();
            raw.make_raw();
            if self.is_shared {
                raw.output_modes = saved.output_modes;
            }
            self.saved = termios::tcsetattr(&self.keyboard, OptionalActions::Now, &raw).ok().map(|()| saved);
        }
        true
    }

    /// A terminal that is not our controlling one has no background.
    fn is_in_foreground(&self) -> bool {
        termios::tcgetpgrp(&self.keyboard).map_or(true, |group| group == rustix::process::getpgrp())
    }

    fn has_keys(&self) -> bool {
        let mut keyboard = [PollFd::new(&self.keyboard, PollFlags::IN)];
        rustix::event::poll(&mut keyboard, Some(&Timespec::default())) == Ok(1)
    }

    /// The kernel ignores Ctrl-Z for a command that has no shell above it on its own terminal.
    fn suspend_at(&self, keys: &[u8]) {
        let is_asked = termios::tcgetattr(&self.master).is_ok_and(|own| {
            let key = own.special_codes[SpecialCodeIndex::VSUSP];
            own.local_modes.contains(LocalModes::ISIG) && key != 0 && keys.contains(&key)
        });
        if is_asked
            && let Ok(leader) = termios::tcgetsid(&self.master)
            && termios::tcgetpgrp(&self.master) == Ok(leader)
            && !wants_keys(&self.master)
        {
            _ = rustix::process::kill_process_group(leader, Signal::STOP);
        }
    }

    fn take_keys(&mut self) {
        let mut keys = [0; MOST_KEYS];
        match rustix::io::read(&self.keyboard, &mut keys) {
            Ok(count @ 1..) => {
                self.supervisor.iter().for_each(|own| own.hear(&keys[..count]));
                self.suspend_at(&keys[..count]);
                self.typed.extend(&keys[..count]);
            }
            Err(Errno::INTR | Errno::AGAIN) => {}
            ended => {
                self.has_hung_up = ended.is_err() || termios::tcgetattr(&self.keyboard).is_err();
                let end =
                    termios::tcgetattr(&self.master).map(|own| own.special_codes[SpecialCodeIndex::VEOF]);
                self.typed.extend(end);
            }
        }
    }

    /// Shows some of the command's output, and says whether there was any.
    fn show(&mut self) -> bool {
        let mut bytes = [0; 16 << 10];
        let count = (&*self.master).read(&mut bytes).unwrap_or(0);
        self.shown.fetch_add(count, Ordering::Relaxed);
        super::streams::write_all(&self.screen, &bytes[..count]);
        count > 0
    }

    fn restore(&mut self) {
        // If it is no longer raw, a program that began before us has ended, and what we saved were its settings.
        if let Some(saved) = self.saved.take().filter(|_| wants_keys(&self.keyboard)) {
            _ = termios::tcsetattr(&self.keyboard, OptionalActions::Drain, &saved);
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.restore();
    }
}

/// Whether a terminal is set to give single keys rather than lines.
fn wants_keys(terminal: impl AsFd) -> bool {
    termios::tcgetattr(terminal).is_ok_and(|settings| !settings.local_modes.contains(LocalModes::ICANON))
}

fn is_stopped(process: Pid) -> bool {
    let stat = std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())).unwrap_or_default();
    stat.rsplit(|byte| *byte == b')').next().is_some_and(|fields| fields.starts_with(b" T"))
}
