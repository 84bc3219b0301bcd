//! HTTP requests on a plain socket, since a library would take the processor from the service that is under load.
//! Include it with `#[path]`.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

/// Only a failure waits this long.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub fn connect(url: &str) -> io::Result<BufReader<TcpStream>> {
    let stream = TcpStream::connect(url.trim_start_matches("http://"))?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(BufReader::new(stream))
}

/// Gives the status and the body.
pub fn exchange(
    connection: &mut BufReader<TcpStream>,
    request: &str,
    headers: &str,
    body: &str,
) -> io::Result<(u16, String)> {
    let head =
        format!("{request} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{headers}");
    connection
        .get_mut()
        .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let number_after = |mark: &str| head.split_once(mark)?.1.split([' ', '\r']).next()?.parse::<usize>().ok();
    // A port that an instance has left may since have gone to something else.
    let (status, length) =
        number_after("HTTP/1.1 ").zip(number_after("ength: ")).ok_or(ErrorKind::InvalidData)?;
    let mut body = vec![0; length];
    connection.read_exact(&mut body)?;
    Ok((status.try_into().unwrap(), String::from_utf8(body).unwrap()))
}
