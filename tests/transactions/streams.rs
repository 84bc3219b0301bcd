//! `run` at a terminal and in a pipeline.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

use super::Desk;

const TIDEGATE: &str = env!("CARGO_BIN_EXE_tidegate");

/// A shell script that a person runs, with `$T` for the command, and what it has shown them.
struct Session {
    child: Child,
    input: File,
    output: File,
    seen: String,
}

impl Session {
    fn shell(desk: &Desk, script: &str) -> Command {
        let mut command = Command::new("setsid");
        command.current_dir(desk.path("work")).env("TIDEGATE_HOME", desk.path("home"));
        command.envs([("T", TIDEGATE), ("TERM", "xterm"), ("SCRIPT", script)]).env("HOME", desk.path("user"));
        command
    }

    fn at_terminal(desk: &Desk, script: &str) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(pty::openpt(flags).unwrap());
        pty::unlockpt(&master).unwrap();
        resize(&master, 24);
        let slave = || pty::ioctl_tiocgptpeer(&master, flags).unwrap();
        let mut command = Self::shell(desk, script);
        command.args(["-c", "sh", "-c", script]).stdin(slave()).stdout(slave()).stderr(slave());
        let child = command.spawn().unwrap();
        Self { child, input: master.try_clone().unwrap(), output: master, seen: String::new() }
    }

    fn on_pipes(desk: &Desk, script: &str) -> Self {
        let mut command = Self::shell(desk, script);
        command
            .args(["sh", "-c", &format!("exec 2>&1; {script}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let input = std::os::fd::OwnedFd::from(child.stdin.take().unwrap()).into();
        let output = std::os::fd::OwnedFd::from(child.stdout.take().unwrap()).into();
        Self { child, input, output, seen: String::new() }
    }

    /// Waits for the text, and gives all that was shown up to its end.
    #[track_caller]
    fn see(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = self.seen.find(text) {
                return self.seen.drain(..at + text.len()).collect();
            }
            let (mut bytes, most) = ([0; 4096], Timespec { tv_sec: 120, tv_nsec: 0 });
            let ready = rustix::event::poll(&mut [PollFd::new(&self.output, PollFlags::IN)], Some(&most));
            let count = if ready == Ok(0) { 0 } else { self.output.read(&mut bytes).unwrap_or(0) };
            assert!(count > 0, "{text:?} is not in {:?}", self.seen);
            self.seen += &String::from_utf8_lossy(&bytes[..count]);
        }
    }

    fn press(&mut self, keys: &str) {
        self.input.write_all(keys.as_bytes()).unwrap();
    }

    fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.wait();
    }
}

fn resize(terminal: &File, ws_row: u16) {
    termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

#[test]
fn git_add_p_asks_and_stages_the_answer() {
    let desk = Desk::new();
    let mut session = Session::at_terminal(
        &desk,
        "git init -q; git add a.txt; echo new > a.txt; $T run -- git add -p; echo status $?; git show :a.txt",
    );
    session.see("Stage this hunk");
    session.press("y\r");
    assert!(session.see("status 0\r\n").contains("committed"));
    session.see("new");
}

#[test]
fn a_command_has_a_terminal_of_its_own_that_follows_the_users() {
    let desk = Desk::new();
    desk.put(
        "work/ask.sh",
        "trap 'stty size' WINCH; trap 'echo $TERM > heard; stty raw -echo; exit 0' INT
         tty; stty size; while :; do sleep 0.05; done",
    );
    // Tests that were started in the background inherit an ignored SIGINT, which no shell can trap.
    let script = r#"was=$(stty -g); env --default-signal=INT $T run -- sh ask.sh
        test "$was" = "$(stty -g)"; echo restored $?"#;
    let mut session = Session::at_terminal(&desk, script);
    session.see("/dev/pts/0\r\n24 80");
    resize(&session.input, 50);
    session.see("50 80");
    session.press("\x03");
    assert!(session.see("restored 0").contains("committed"));
    assert_eq!(fs::read_to_string(desk.path("work/heard")).unwrap(), "xterm\n");
}

#[test]
fn ctrl_z_suspends_a_command_and_fg_gives_it_the_terminal_again() {
    let desk = Desk::new();
    desk.put("work/ask.sh", "echo ready; read -r _; stty -echo; echo again; cat > typed");
    let mut session = Session::at_terminal(&desk, "set -m; $T run -- sh ask.sh; echo stopped; fg");
    session.see("ready");
    session.press("\x1a");
    session.see("stopped");
    session.press("\n");
    session.see("again");
    session.press("unseen\r\x04");
    assert!(!session.see("committed").contains("unseen"));
    assert_eq!(fs::read_to_string(desk.path("work/typed")).unwrap(), "unseen\n");
}

#[test]
fn an_end_of_input_that_was_typed_early_is_kept() {
    let desk = Desk::new();
    let mut session = Session::at_terminal(&desk, "read -r _; $T run -- rev");
    session.press("\nabc\n\x04");
    assert!(session.see("committed").contains("cba"));
}

#[test]
fn a_signal_restores_the_terminal_and_loses_no_work() {
    let desk = Desk::new();
    let mut session =
        Session::at_terminal(&desk, "exec $T run -- sh -c 'echo new > a.txt; echo ready; sleep 600'");
    session.see("ready");
    session.signal(Signal::TERM);
    session.see("it was interrupted");
    session.see("tidegate txn commit");
    session.child.wait().unwrap();
    assert!(termios::tcgetattr(&session.input).unwrap().local_modes.contains(termios::LocalModes::ICANON));
    desk.expect(0, &["txn", "commit", &desk.last()]);
    assert_eq!(fs::read_to_string(desk.path("work/a.txt")).unwrap(), "new\n");
}

#[test]
fn each_stream_is_a_terminal_only_if_the_users_is() {
    let desk = Desk::new();
    desk.put(
        "work/which.sh",
        "for n in 0 1 2; do test -t $n && is=$is$n; done; echo is $is; head -n 1 | rev",
    );
    let mut session =
        Session::at_terminal(&desk, "echo abc | $T run -- sh which.sh; $T run -- sh which.sh | cat");
    session.see("is 12\r\ncba\r\n");
    session.see("is 02\r\n");
    session.press("def\r");
    assert_eq!(session.see("fed\r\n"), "def\r\nfed\r\n");
}

#[test]
fn a_terminal_takes_any_amount_of_output_unless_a_limit_is_given() {
    let desk = Desk::new();
    let script = "$T run --max-output 100 -- yes; $T run -- head -c 16000001 /dev/zero; echo status $?";
    let mut session = Session::at_terminal(&desk, script);
    session.see("its limit of 100 bytes");
    let mut rest = Vec::new();
    _ = session.output.read_to_end(&mut rest);
    assert!(rest.len() > 15_990_000 && rest.ends_with(b"status 0\r\n"));
}

#[test]
fn output_streams_to_a_pipe_in_order() {
    let desk = Desk::new();
    let mut session = Session::on_pipes(&desk, "$T run -- sh -c 'echo a; echo b >&2; echo c; head -n 1'");
    assert_eq!(session.see("c\n"), "a\nb\nc\n");
    session.press("d\n");
    assert_eq!(session.see("changed\n"), format!("d\n{}: committed, 0 paths changed\n", desk.last()));
}

#[test]
fn a_pipe_never_gets_a_file_that_may_not_be_read() {
    let desk = Desk::new();
    desk.put("work/private/plan", "the plan\n");
    desk.put(
        "policy.tide",
        "invariant private_stays_unread { forbid c: call where c.reads overlaps \"private/**\" }\n",
    );
    let run = |script| ["run", "--policy", "../policy.tide", "--", "sh", "-c", script];
    let said = desk.expect(1, &run("cat private/*; sleep 1"));
    assert!(said.contains("private_stays_unread") && !said.contains("the plan"), "{said}");
    assert!(desk.expect(0, &run("cat a.txt; sleep 0.3")).starts_with("old\n"));
}
