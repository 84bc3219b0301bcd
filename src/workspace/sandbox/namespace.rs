//! Sets up the network namespace of a command that has the network. It has only a loopback interface, as every
//! sandbox does. The sockets that listen there are ours, and lead to the [proxy](super::proxy).

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use url::Host;

use crate::workspace::network::{Routes, Target};

/// The program in `listen.rs`.
pub(crate) const HELPER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/listen"));
/// Apart from the addresses that a command's own servers are likely to want.
const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2)), 31_280);
const FIRST_NAMED: Ipv4Addr = Ipv4Addr::new(127, 1, 0, 1);

/// An address that we listen on in the sandbox.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub address: SocketAddr,
    /// Where its connections go. `None` for the proxy's own address, where each says so itself.
    pub target: Option<Target>,
}

/// The proxy's address, and one for each port of each destination, for the programs that heed no proxy.
pub(super) fn endpoints(routes: &Routes) -> Vec<Endpoint> {
    let direct = routes.destinations.iter().flat_map(|destination| {
        let (host, address) = (&destination.host, address_of(routes, &destination.host));
        let endpoint = move |port: &u16| Endpoint {
            address: (address, *port).into(),
            target: Some((host.clone(), *port)),
        };
        destination.ports.iter().map(endpoint)
    });
    [Endpoint { address: PROXY, target: None }].into_iter().chain(direct).collect()
}

/// The sandbox's `/etc/hosts`. It has no other way to look up a name.
pub(super) fn hosts(routes: &Routes) -> String {
    let names =
        routes.destinations.iter().map(|own| &own.host).filter(|host| matches!(host, Host::Domain(_)));
    let lines = names.map(|name| format!("{} {name}\n", address_of(routes, name)));
    "127.0.0.1 localhost\n".to_owned() + &String::from_iter(lines)
}

fn address_of(routes: &Routes, host: &Host) -> IpAddr {
    match host {
        Host::Ipv4(address) => (*address).into(),
        Host::Ipv6(address) => (*address).into(),
        Host::Domain(name) if name == "localhost" => Ipv4Addr::LOCALHOST.into(),
        Host::Domain(_) => {
            let index = routes.destinations.iter().position(|own| own.host == *host).unwrap_or_default();
            Ipv4Addr::from_bits(FIRST_NAMED.to_bits() + index as u32).into()
        }
    }
}

/// The variables by which programs find the proxy.
pub(super) fn environment() -> impl Iterator<Item = (&'static str, String)> {
    let proxies = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
    let proxies = proxies.into_iter().map(|name| (name, format!("http://{PROXY}")));
    proxies.chain([("NODE_USE_ENV_PROXY", "1".to_owned())])
}

/// Takes over the sockets that [`HELPER`] names on `control`, which must have been set to pass credentials.
pub(super) fn take_sockets(control: &UnixStream) -> io::Result<Vec<Option<TcpListener>>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
    let (mut line, mut about) = (vec![0; 64 << 10], RecvAncillaryBuffer::new(&mut space));
    let receive =
        || rustix::net::recvmsg(control, &mut [IoSliceMut::new(&mut line)], &mut about, RecvFlags::empty());
    let length = rustix::io::retry_on_intr(receive)?.bytes;
    let (Some(RecvAncillaryMessage::ScmCredentials(sender)), 1..) = (about.drain().next(), length) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let process = pidfd_open(sender.pid, PidfdFlags::empty())?;
    let take = |number: &str| match number.parse().map_err(io::Error::other)? {
        -1 => Ok(None),
        number => Ok(Some(pidfd_getfd(&process, number, PidfdGetfdFlags::empty())?.into())),
    };
    String::from_utf8_lossy(&line[..length]).split_whitespace().map(take).collect()
}

/// A seccomp program that refuses hard links, as FAT does. No event says which file a new link is to, so through one
/// a command could read a secret and send it before we knew. `None` for a processor whose calls are not listed here.
pub(super) fn filter() -> Option<Vec<u8>> {
    // From `linux/audit.h` and each `unistd.h`: `link` and `linkat`, and `io_uring_setup`, which leads to the same.
    let (architecture, refused): (u32, &[u32]) = match std::env::consts::ARCH {
        "x86_64" => (0xc000_003e, &[86, 265, 425]),
        "aarch64" => (0xc000_00b7, &[37, 425]),
        "riscv64" => (0xc000_00f3, &[37, 425]),
        _ => return None,
    };
    const LOAD: u16 = 0x20;
    const IF_EQUAL: u16 = 0x15;
    const IF_AT_LEAST: u16 = 0x35;
    const RETURN: u16 = 0x06;
    const ALLOW: u32 = 0x7fff_0000;
    const FAIL_WITH_EPERM: u32 = 0x0005_0001;
    /// The calls from here up are those of x32, which has numbers of its own, as does any other architecture.
    const X32: u32 = 0x4000_0000;
    // Each instruction has an operation, how many to skip if its test holds and if not, and an operand.
    let count = refused.len() as u8;
    let mut program = vec![
        (LOAD, 0, 0, 4),
        (IF_EQUAL, 0, count + 3, architecture),
        (LOAD, 0, 0, 0),
        (IF_AT_LEAST, count + 1, 0, X32),
    ];
    program.extend(refused.iter().zip((1..=count).rev()).map(|(call, skip)| (IF_EQUAL, skip, 0, *call)));
    program.extend([(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, FAIL_WITH_EPERM)]);
    let bytes = |(operation, yes, no, operand): (u16, u8, u8, u32)| {
        [&operation.to_ne_bytes()[..], &[yes, no], &operand.to_ne_bytes()].concat()
    };
    Some(program.into_iter().flat_map(bytes).collect())
}
