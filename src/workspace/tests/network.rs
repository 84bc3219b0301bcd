//! What a command that has the network can reach. Each server is the test's own.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::thread::JoinHandle;

use url::Host;

use super::*;

struct Server(TcpListener);

impl Server {
    fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    fn routes(&self, host: &str) -> Routes {
        let destination =
            Destination { host: Host::parse(host).unwrap(), ports: vec![self.port()], any_port: false };
        Routes { destinations: vec![destination], ..Routes::default() }
    }

    /// Answers the first head that it is sent, and gives all that came.
    fn answer(&self, response: String) -> JoinHandle<String> {
        let listener = self.0.try_clone().unwrap();
        std::thread::spawn(move || {
            let (stream, mut text): (TcpStream, _) = (listener.accept().unwrap().0, String::new());
            let mut request = BufReader::new(&stream);
            while !text.ends_with("\r\n\r\n") && request.read_line(&mut text).is_ok_and(|count| count > 0) {}
            _ = (&stream).write_all(response.as_bytes()).and_then(|()| request.read_to_string(&mut text));
            text
        })
    }

    fn was_contacted(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        self.0.accept().is_ok()
    }
}

fn online(routes: Routes, text: &str) -> Command<'static> {
    let words = vec!["bash".into(), "-c".into(), text.into()];
    Command { words, network: Some(Network { routes, may_send: &|_| true }), ..script("") }
}

fn page(status: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\nok")
}

#[test]
fn a_destination_is_reached_through_the_proxy_a_tunnel_or_directly() {
    let (site, server) = (Site::new(&[]), Server::new());
    for (host, options) in [
        ("127.0.0.1", ""),
        ("127.0.0.1", "--proxytunnel"),
        ("127.0.0.1", "--noproxy '*'"),
        ("localhost", "--noproxy '*'"),
    ] {
        let received = server.answer(page("200 OK"));
        let command = online(
            server.routes(host),
            &format!("curl -sS {options} -d body http://{host}:{}/a?b", server.port()),
        );
        assert_eq!(succeed(&mut site.shadow(), &command).stdout, b"ok");
        let received = received.join().unwrap();
        assert!(
            received.starts_with("POST /a?b HTTP/1.1\r\nHost: ") && !received.contains("Proxy-"),
            "{received}"
        );
    }
    // What it wrote just before it ended still arrives.
    let received = server.answer(String::new());
    let text = format!("test ! -e /etc/ssl/private && echo last > /dev/tcp/127.0.0.1/{}", server.port());
    succeed(&mut site.shadow_on(Backend::Copy), &online(server.routes("127.0.0.1"), &text));
    assert_eq!(received.join().unwrap(), "last\n");
}

#[test]
fn nothing_else_is_reached() {
    let (site, allowed, other) = (Site::new(&[]), Server::new(), Server::new());
    let (port, url) = (other.port(), format!("http://127.0.0.1:{}/", other.port()));
    let redirected = allowed.answer(page(&format!("307 Moved\r\nLocation: {url}")));
    let redirect = format!("curl -L -d body http://127.0.0.1:{}/", allowed.port());
    for (text, any_public) in
        [(redirect, false), (format!("curl --proxytunnel {url}"), false), (format!("curl {url}"), true)]
    {
        let ran =
            site.shadow().run(&online(Routes { any_public, ..allowed.routes("127.0.0.1") }, &text)).unwrap();
        assert_ne!(ran.ending, Ending::Exited(0), "{text}");
        assert!(ran.failed_contacts[0].starts_with(&format!("127.0.0.1:{port} was not contacted")), "{text}");
    }
    assert!(!redirected.join().unwrap().contains("GET"));

    let (datagrams, name) = (UdpSocket::bind("127.0.0.1:0").unwrap(), format!("tidegate-test-{port}"));
    let local = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    site.put("../data/", "");
    let mounted = UnixListener::bind(site.top.join("data/socket")).unwrap();
    let text = format!(
        "curl --noproxy '*' {url}; echo > /dev/udp/127.0.0.1/{}; curl -m 9 --noproxy '*' --abstract-unix-socket {name} {url}
         curl -m 9 --noproxy '*' --unix-socket ../data/socket {url}; ls /etc/resolv.conf",
        datagrams.local_addr().unwrap().port()
    );
    let command = Command {
        mounts: vec![site.top.join("data")],
        hide: Some(&|_| false),
        ..online(allowed.routes("127.0.0.1"), &text)
    };
    assert!(!String::from_utf8(site.shadow().run(&command).unwrap().stdout).unwrap().contains("resolv"));
    assert_eq!(site.shadow().run(&script(format!("curl {url}"))).unwrap().ending, Ending::Exited(7));
    datagrams.set_nonblocking(true).unwrap();
    assert!(!other.was_contacted() && datagrams.recv(&mut [0]).is_err());
    assert!(
        [local, mounted]
            .iter()
            .all(|socket| socket.set_nonblocking(true).is_ok() && socket.accept().is_err())
    );
}

#[test]
fn each_file_is_reported_before_what_follows_its_opening_can_leave() {
    let readings = [
        "cat key",
        "cat staged",
        "cat ../data/key",
        "mkdir n; mv key n/other; cat n/other",
        "mkdir n; ln key n/other; cat n/other || cat key",
    ];
    for backend in BACKENDS {
        for reading in readings {
            let (site, server) = (
                Site::new(&[("key", "secret"), ("plain", "plain"), ("../data/key", "secret")]),
                Server::new(),
            );
            let (mut shadow, read) = (site.shadow_on(backend), RefCell::new(String::new()));
            write(&mut shadow, "staged", "secret");
            let on_read = |_: &Path, file: std::io::Result<fs::File>| {
                _ = file.unwrap().read_to_string(&mut read.borrow_mut())
            };
            let may_send = || !read.borrow().contains("secret");
            let may_send_to = |_: &_| may_send();
            let received = server.answer("\n".to_owned());
            let text = format!(
                "exec 3<> /dev/tcp/127.0.0.1/{}; cat plain >&3; printf '\\r\\n\\r\\n' >&3; read <&3; {{ {reading}; }} | rev >&3",
                server.port()
            );
            let command = Command {
                network: Some(Network { routes: server.routes("127.0.0.1"), may_send: &may_send_to }),
                on_read: Some(&on_read),
                mounts: vec![site.top.join("data")],
                hide: Some(&|_| false),
                ..online(Routes::default(), &text)
            };
            shadow.run(&command).unwrap();
            assert_eq!(
                (received.join().unwrap().trim(), may_send()),
                ("plain", false),
                "{backend:?}: {reading}"
            );
        }
    }
}

#[test]
fn the_hosts_own_proxy_is_used_for_a_name() {
    let (site, proxy) = (Site::new(&[]), Server::new());
    let url = format!("http://ann:pass@127.0.0.1:{}", proxy.port()).parse().ok();
    let (routes, name) =
        (Routes { proxy: url, ..proxy.routes("docs.example") }, format!("docs.example:{}", proxy.port()));
    for (options, response, start) in [
        ("", page("200 OK"), format!("GET http://{name}/a HTTP/1.1")),
        (
            "--noproxy '*'",
            format!("HTTP/1.1 200 OK\r\n\r\n{}", page("200 OK")),
            format!("CONNECT {name} HTTP/1.1"),
        ),
    ] {
        let received = proxy.answer(response);
        assert_eq!(
            succeed(
                &mut site.shadow(),
                &online(routes.clone(), &format!("curl -sS {options} http://{name}/a"))
            )
            .stdout,
            b"ok"
        );
        let received = received.join().unwrap();
        assert!(
            received.starts_with(&start) && received.contains("Proxy-Authorization: Basic YW5uOnBhc3M="),
            "{received}"
        );
    }
}
