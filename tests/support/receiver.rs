//! An HTTP receiver on loopback. It takes one connection at a time, so what has arrived is known exactly.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Received {
    head: String,
    pub path: String,
    pub key: Option<String>,
    pub body: String,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<String> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_owned())
    }
}

impl PartialEq for Received {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.key, &self.body) == (&other.path, &other.key, &other.body)
    }
}

pub struct Receiver {
    address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Receiver {
    /// It refuses a body that holds `refuse`, and otherwise answers with an id.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self { address: listener.local_addr().unwrap(), received: Arc::default() };
        let received = Arc::clone(&receiver.received);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let Some(request) = read(&stream) else { continue };
                let status = if request.body.contains("refuse") { "402 Refused" } else { "200 OK" };
                let (is_last, is_taken) =
                    (request.path == "/stop", status == "200 OK" && request.path != "/sync");
                received.lock().unwrap().extend(is_taken.then_some(request));
                _ = write!(
                    stream,
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 12\r\n\r\n{{\"id\":\"r-1\"}}"
                );
                if is_last {
                    break;
                }
            }
        });
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// All that was taken, including what a dead sender had sent.
    pub fn received(&self) -> Vec<Received> {
        self.ask("/sync");
        self.received.lock().unwrap().clone()
    }

    fn ask(&self, path: &str) {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.ask("/stop");
    }
}

/// `None` if the sender went away before its request was whole.
pub fn read(stream: &TcpStream) -> Option<Received> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|length| *length > 0)?;
    }
    let request = Received { path: head.split(' ').nth(1)?.to_owned(), key: None, body: String::new(), head };
    let mut body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Received { key: request.header("idempotency-key"), body: String::from_utf8(body).ok()?, ..request })
}
