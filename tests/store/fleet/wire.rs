//! A client that asks any instance, and asks again under the same key until it has an answer.
//!
//! It speaks HTTP itself: unoptimised, a library would take the processor from what is measured.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Fleet;

/// Only a failure waits this long.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub struct Client<'a> {
    pub fleet: &'a Fleet,
    connections: HashMap<String, BufReader<TcpStream>>,
    random: fastrand::Rng,
    /// Of each attempt that was answered.
    pub latencies: Vec<Duration>,
    pub retries: usize,
}

impl<'a> Client<'a> {
    pub fn new(fleet: &'a Fleet, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { fleet, connections: HashMap::new(), random, latencies: Vec::new(), retries: 0 }
    }

    pub fn new_key(&mut self) -> String {
        self.random.u128(..).to_string()
    }

    #[track_caller]
    pub fn get(&mut self, path: &str) -> Value {
        self.ask(&self.fleet.agent, &format!("GET {path}"), "").unwrap()
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, body: &str) -> Value {
        self.ask(&self.fleet.agent, &format!("POST {path}"), body).unwrap()
    }

    /// The error is a refusal.
    pub fn ask(&mut self, token: &str, request: &str, body: &str) -> Result<Value, String> {
        let (key, start) = (self.new_key(), Instant::now());
        loop {
            if let Some(answer) = self.attempt(token, request, &key, body) {
                return answer;
            }
            assert!(start.elapsed() < PATIENCE, "{request} was never answered");
            std::thread::sleep(Duration::from_millis(self.random.u64(20..200)));
        }
    }

    /// None if it should be asked again.
    pub fn attempt(
        &mut self,
        token: &str,
        request: &str,
        key: &str,
        body: &str,
    ) -> Option<Result<Value, String>> {
        let url = self.random.choice(self.fleet.addresses.read().unwrap().iter()).unwrap().clone();
        let (start, headers) =
            (Instant::now(), format!("Authorization: Bearer {token}\r\nIdempotency-Key: {key}"));
        let exchanged =
            self.connections.remove(&url).map_or_else(|| connect(&url), Ok).and_then(|mut connection| {
                let answer = exchange(&mut connection, request, &headers, body)?;
                self.connections.insert(url, connection);
                Ok(answer)
            });
        match exchanged {
            Ok((200 | 201, text)) => {
                self.latencies.push(start.elapsed());
                Some(Ok(serde_json::from_str(&text).unwrap()))
            }
            Ok((status, text)) if status != 503 && !text.contains(r#""error":"busy""#) => {
                Some(Err(format!("{request}: {status} {text}")))
            }
            _ => {
                self.retries += 1;
                None
            }
        }
    }
}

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
