//! The egress proxy: a command's only route to the network. It speaks HTTP, with `CONNECT` for everything else.
//!
//! Each connection has its own threads. Before one looks up a name or sends a byte it asks the thread that watches
//! the command, which by then can know of every file that those bytes could have come from.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use rustix::event::{EventfdFlags, eventfd};
use url::{Host, Position, Url};

use super::namespace::Endpoint;
use crate::workspace::network::{Access, Routes, Target, is_public};
use crate::workspace::supervisor::Supervisor;

const MOST_CONNECTIONS: usize = 256;
const LONGEST_HEAD: u64 = 256 << 10;
const MOST_HEADERS: usize = 256;
const LONGEST_CONNECT: Duration = Duration::from_secs(30);
/// Of the contacts that failed, how many are explained.
const MOST_NOTES: usize = 10;

/// Whether bytes may be sent to the target, and the way to answer.
type Question = (Target, Sender<bool>);

pub(super) struct Proxy {
    listeners: Vec<(TcpListener, Option<Target>)>,
    questions: Receiver<Question>,
    /// Each connection holds this for as long as it may send.
    shared: Arc<Shared>,
}

struct Shared {
    routes: Routes,
    supervisor: Option<Arc<dyn Supervisor>>,
    questions: Sender<Question>,
    /// Readable when there is a question.
    wake: OwnedFd,
    streams: Mutex<Vec<Weak<TcpStream>>>,
    notes: Mutex<BTreeSet<String>>,
}

/// A connection to a target, or to the host's own proxy.
struct Upstream {
    stream: Arc<TcpStream>,
    target: Target,
    access: Access,
    /// If it is to the host's proxy, the header that logs in there, which may be empty.
    credentials: Option<String>,
}

impl Proxy {
    pub(super) fn new(
        routes: &Routes,
        supervisor: Option<Arc<dyn Supervisor>>,
        listeners: Vec<(TcpListener, Endpoint)>,
    ) -> io::Result<Self> {
        listeners.iter().try_for_each(|(listener, _)| listener.set_nonblocking(true))?;
        let (asked, questions) = mpsc::channel();
        let shared = Shared {
            routes: routes.clone(),
            supervisor,
            questions: asked,
            wake: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            streams: Mutex::default(),
            notes: Mutex::default(),
        };
        let listeners =
            listeners.into_iter().map(|(listener, endpoint)| (listener, endpoint.target)).collect();
        Ok(Self { listeners, questions, shared: Arc::new(shared) })
    }

    /// What becomes readable when there is something to [serve](Self::serve).
    pub(super) fn events(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let listeners =
            self.listeners.iter().filter(|_| self.has_room()).map(|(listener, _)| listener.as_fd());
        listeners.chain([self.shared.wake.as_fd()])
    }

    fn has_room(&self) -> bool {
        Arc::strong_count(&self.shared) <= MOST_CONNECTIONS
    }

    /// Takes new connections, and answers those that wait to send. Says whether any may have more to send.
    pub(super) fn serve(&self, mut may_send: impl FnMut(&Target) -> bool) -> bool {
        for (listener, target) in &self.listeners {
            while self.has_room()
                && let Ok((client, _)) = listener.accept()
            {
                let (shared, target) = (Arc::clone(&self.shared), target.clone());
                // Without a thread, the connection is closed.
                _ = thread::Builder::new().spawn(move || shared.carry(client, target));
            }
        }
        _ = rustix::io::read(&self.shared.wake, &mut [0; 8]);
        let waiting = Vec::from_iter(self.questions.try_iter());
        waiting.into_iter().for_each(|(target, answer)| _ = answer.send(may_send(&target)));
        Arc::strong_count(&self.shared) > 1
    }

    /// Why each contact that was not made was not, for whoever reads the command's output.
    pub(super) fn notes(&self) -> Vec<String> {
        self.shared.notes.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let streams = self.shared.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.iter().filter_map(Weak::upgrade).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}

impl Shared {
    fn carry(&self, client: TcpStream, target: Option<Target>) -> io::Result<()> {
        let client = self.register(client)?;
        let mut incoming = BufReader::with_capacity(64 << 10, &*client);
        let (Upstream { stream: server, target, access, .. }, is_tunnel) = match target {
            Some(target) => (self.tunnel(target, &client)?, true),
            None => self.take_request(&mut incoming)?,
        };
        let (from, to) = (Arc::clone(&server), Arc::clone(&client));
        thread::Builder::new().spawn(move || {
            let mut response = BufReader::new(&*from);
            let head = if is_tunnel { Ok(()) } else { pass_response_head(&mut response, &to) };
            let passed = head.and_then(|()| io::copy(&mut response, &mut &*to));
            to.shutdown(if is_tunnel && passed.is_ok() { Shutdown::Write } else { Shutdown::Both })
        })?;
        let mut upload = || loop {
            let bytes = incoming.fill_buf()?;
            let count = bytes.len();
            if count == 0 {
                return server.shutdown(Shutdown::Write);
            }
            self.ask(&target, access).inspect_err(|_| _ = server.shutdown(Shutdown::Both))?;
            (&*server).write_all(bytes)?;
            incoming.consume(count);
        };
        upload()
    }

    /// Connects to where a request to the proxy says, and tells whether it asked for a tunnel.
    fn take_request(&self, incoming: &mut BufReader<&TcpStream>) -> io::Result<(Upstream, bool)> {
        let (head, mut client) = (read_head(incoming)?, *incoming.get_ref());
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let (method, target) = request.method.zip(request.path).ok_or(ErrorKind::InvalidData)?;
        let is_tunnel = method == "CONNECT";
        let url = Url::parse(&if is_tunnel { format!("http://{target}") } else { target.to_owned() }).ok();
        let url = url.filter(|url| url.scheme() == "http").ok_or(ErrorKind::InvalidData)?;
        let host = Host::parse(url.host_str().unwrap_or_default().trim_end_matches('.'))
            .map_err(io::Error::other)?;
        let port = url.port().unwrap_or(80);
        if is_tunnel {
            let server = self.tunnel((host, port), client);
            let status = match &server {
                Ok(_) => "200 Connected",
                Err(error) if error.kind() == ErrorKind::PermissionDenied => "403 Forbidden",
                Err(_) => "502 Bad Gateway",
            };
            client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes())?;
            return Ok((server?, true));
        }
        // A failure gets no response, which a client could save as if it were the page.
        let server = self.connect((host, port), client)?;
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        // As the client wrote it, since a signature may cover that.
        let rest = target.split_once("://").map_or("", |(_, rest)| rest);
        let path = rest.find('/').filter(|start| !rest[..*start].contains('?'));
        let path = path.map_or(&url[Position::BeforePath..], |start| &rest[start..]);
        let origin = server.credentials.as_ref().map(|_| format!("http://{authority}")).unwrap_or_default();
        let (version, credentials) =
            (request.version.unwrap_or(1), server.credentials.clone().unwrap_or_default());
        let start = format!("{method} {origin}{path} HTTP/1.{version}\r\nHost: {authority}\r\n{credentials}");
        (&*server.stream).write_all(&closing_head(start, request.headers))?;
        Ok((server, false))
    }

    fn tunnel(&self, target: Target, client: &TcpStream) -> io::Result<Upstream> {
        let upstream = self.connect(target, client)?;
        if let Upstream { stream: server, target: (host, port), credentials: Some(credentials), .. } =
            &upstream
        {
            let request =
                format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{credentials}\r\n");
            (&**server).write_all(request.as_bytes())?;
            // A byte at a time, since what follows the head is for the client.
            let head = read_head(&mut BufReader::with_capacity(1, &**server))?;
            if head.get("HTTP/1.1 ".len()) != Some(&b'2') {
                self.note(format!("this host's proxy refused a connection to {host}:{port}"));
                return Err(ErrorKind::ConnectionRefused.into());
            }
        }
        Ok(upstream)
    }

    fn connect(&self, target: Target, client: &TcpStream) -> io::Result<Upstream> {
        let (routes, (host, port)) = (&self.routes, &target);
        let refuse = |why: String| {
            self.note(format!("{host}:{port} was not contacted, since {why}"));
            io::Error::from(ErrorKind::PermissionDenied)
        };
        let access =
            self.supervisor.as_ref().map_or_else(|| routes.admit(&target), |own| own.admit(&target, client));
        let access = access.map_err(refuse)?;
        self.ask(&target, access)?;
        let failed = |error: &io::Error| self.note(format!("{host}:{port} could not be reached: {error}"));
        let proxy = routes.proxy.as_ref().filter(|_| is_proxied(routes, host));
        let mut addresses = match proxy {
            Some(proxy) => proxy.socket_addrs(|| None),
            None => format!("{host}:{port}").to_socket_addrs().map(Vec::from_iter),
        }
        .inspect_err(failed)?;
        // What is checked is what is connected to, so a name cannot change its address in between.
        addresses.retain(|address| access != Access::Public || proxy.is_some() || is_public(address.ip()));
        let mut attempts =
            addresses.iter().map(|address: &SocketAddr| TcpStream::connect_timeout(address, LONGEST_CONNECT));
        let first = attempts.next().ok_or_else(|| refuse("its address is not a public one".to_owned()))?;
        let server = first.or_else(|error| attempts.flatten().next().ok_or(error)).inspect_err(failed)?;
        Ok(Upstream { stream: self.register(server)?, target, access, credentials: proxy.map(authorization) })
    }

    /// Fails unless what the command has written so far may leave.
    fn ask(&self, target: &Target, access: Access) -> io::Result<()> {
        if access == Access::Trusted {
            return Ok(());
        }
        let (answer, answered) = mpsc::channel();
        _ = self.questions.send((target.clone(), answer));
        rustix::io::write(&self.wake, &1_u64.to_ne_bytes())?;
        if answered.recv() == Ok(true) { Ok(()) } else { Err(ErrorKind::PermissionDenied.into()) }
    }

    /// Notes a stream, so that it ends with the proxy.
    fn register(&self, stream: TcpStream) -> io::Result<Arc<TcpStream>> {
        stream.set_nodelay(true)?;
        let (stream, mut streams) =
            (Arc::new(stream), self.streams.lock().unwrap_or_else(PoisonError::into_inner));
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    fn note(&self, note: String) {
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.len() < MOST_NOTES {
            notes.insert(note);
        }
    }
}

fn is_proxied(routes: &Routes, host: &Host) -> bool {
    let name = format!(".{host}");
    let is_excepted =
        |domain: &String| domain == "*" || name.ends_with(&format!(".{}", domain.trim_start_matches('.')));
    let is_outside = match host {
        Host::Domain(name) => name != "localhost",
        Host::Ipv4(address) => is_public((*address).into()),
        Host::Ipv6(address) => is_public((*address).into()),
    };
    is_outside && !routes.unproxied.iter().any(is_excepted)
}

fn authorization(proxy: &Url) -> String {
    let Some(password) = proxy.password() else { return String::new() };
    let login = Vec::from_iter(percent_decode_str(&format!("{}:{password}", proxy.username())));
    format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login))
}

/// Up to and with the empty line.
fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(LONGEST_HEAD));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if from.read_until(b'\n', &mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn pass_response_head(response: &mut impl BufRead, mut client: &TcpStream) -> io::Result<()> {
    loop {
        let (head, mut headers) = (read_head(response)?, [httparse::EMPTY_HEADER; MOST_HEADERS]);
        let mut parsed = httparse::Response::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let (Some(version), Some(code)) = (parsed.version, parsed.code) else {
            return Err(ErrorKind::InvalidData.into());
        };
        if code >= 200 {
            let start = format!("HTTP/1.{version} {code} {}\r\n", parsed.reason.unwrap_or_default());
            return client.write_all(&closing_head(start, parsed.headers));
        }
        client.write_all(&head)?;
    }
}

/// A head that ends its connection with this exchange, since the client's next request may be for another host.
fn closing_head(start: String, headers: &[httparse::Header<'_>]) -> Vec<u8> {
    const REPLACED: [&str; 5] =
        ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];
    let kept =
        headers.iter().filter(|header| !REPLACED.iter().any(|name| header.name.eq_ignore_ascii_case(name)));
    let lines = kept.flat_map(|header| [header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    start.into_bytes().into_iter().chain(lines).chain(*b"Connection: close\r\n\r\n").collect()
}
