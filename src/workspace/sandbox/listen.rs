//! A program of its own, which `build.rs` compiles and the library embeds. It runs in the sandbox before a command
//! that has the network, because only a process in that network namespace can make a socket there.
//!
//! It listens on each address among its arguments, and prints the sockets' descriptors on one line, with -1 for an
//! address that it could not have. It ends at a line of input, by when the proxy has taken the sockets over.

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::AsRawFd;

fn main() -> io::Result<()> {
    let sockets = Vec::from_iter(std::env::args().skip(1).map(TcpListener::bind));
    let numbers = sockets.iter().map(|socket| socket.as_ref().map_or(-1, AsRawFd::as_raw_fd).to_string());
    io::stdout().write_all((Vec::from_iter(numbers).join(" ") + "\n").as_bytes())?;
    io::stdin().read_line(&mut String::new()).map(drop)
}
