//! A program of its own, which `build.rs` compiles and the library embeds. It runs in the sandbox, and makes the sockets
//! through which a command there reaches Tidegate.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

fn main() -> io::Result<ExitCode> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [job, socket] if job == "relay" => relay(socket),
        addresses => listen(addresses).map(|()| ExitCode::SUCCESS),
    }
}

/// Runs before a command that has the network, because only a process in that network namespace can make a socket there.
///
/// It listens on each address, and prints the sockets' descriptors on one line, with -1 for an address that it could
/// not have. It ends at a line of input, by when the proxy has taken the sockets over.
fn listen(addresses: &[String]) -> io::Result<()> {
    let sockets = Vec::from_iter(addresses.iter().map(TcpListener::bind));
    let numbers = sockets.iter().map(|socket| socket.as_ref().map_or(-1, AsRawFd::as_raw_fd).to_string());
    io::stdout().write_all((Vec::from_iter(numbers).join(" ") + "\n").as_bytes())?;
    io::stdin().read_line(&mut String::new()).map(drop)
}

/// Runs as an agent's hook, and passes its input to the socket. The answer is an exit status, and then what to print.
fn relay(socket: &str) -> io::Result<ExitCode> {
    let (mut stream, mut status) = (UnixStream::connect(socket)?, [0]);
    io::copy(&mut io::stdin(), &mut stream)?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_exact(&mut status)?;
    match status {
        [0] => io::copy(&mut stream, &mut io::stdout()),
        _ => io::copy(&mut stream, &mut io::stderr()),
    }
    .map(|_| status[0].into())
}
