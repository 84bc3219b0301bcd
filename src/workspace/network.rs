//! The network allow-list of a sandboxed command.

use std::net::IpAddr;

use url::{Host, Url};

pub(crate) struct Network<'a> {
    pub routes: Routes,
    /// Asked before anything leaves, once [`Command::on_read`](super::Command::on_read) has been told of each file
    /// that the command has opened so far.
    pub may_send: &'a dyn Fn(&Target) -> bool,
}

/// The host and the port that a connection goes to.
pub(crate) type Target = (Host, u16);

/// On what terms a target may be contacted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// Only at a public address.
    Public,
    /// At any address.
    Named,
    /// At any address, and whatever the command has read.
    Trusted,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Routes {
    pub destinations: Vec<Destination>,
    /// Whether any public address may be contacted too.
    pub any_public: bool,
    /// The host's own proxy, through which all but loopback and the `unproxied` domains is reached.
    pub proxy: Option<Url>,
    pub unproxied: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Destination {
    pub host: Host,
    /// Those that it is known to use. A program that heeds no proxy can reach them too, from 1024 up.
    pub ports: Vec<u16>,
    pub any_port: bool,
}

impl Routes {
    /// An error says why the target may not be contacted.
    pub(super) fn admit(&self, (host, port): &Target) -> Result<Access, String> {
        match self.names(host, *port) {
            true => Ok(Access::Named),
            false if self.any_public => Ok(Access::Public),
            false => Err(format!("the command was judged to contact only {self}")),
        }
    }

    pub(crate) fn names(&self, host: &Host, port: u16) -> bool {
        self.destinations.iter().any(|own| own.host == *host && (own.any_port || own.ports.contains(&port)))
    }
}

impl std::fmt::Display for Routes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named = self.destinations.iter().map(|Destination { host, ports, any_port }| match ports[..] {
            [port] if !any_port => format!("{host}:{port}"),
            _ => host.to_string(),
        });
        let all = Vec::from_iter(named.chain(self.any_public.then(|| "public addresses".to_owned())));
        formatter.write_str(&if all.is_empty() { "nothing".to_owned() } else { all.join(", ") })
    }
}

/// Whether the address is on the internet, rather than on this machine or a private network.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // Also "this network", carriers' shared space, protocol assignments, benchmarks, multicast and above.
            let is_special = matches!(
                address.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn addresses_are_told_apart_in_each_spelling() {
        let is_public = |text: &str| super::is_public(text.parse().unwrap());
        for text in [
            "127.0.0.1",
            "0.0.0.0",
            "10.0.0.1",
            "100.64.0.1",
            "::1",
            "::ffff:127.0.0.1",
            "fd00::1",
            "fe80::1",
            "64:ff9b::7f00:1",
            "2002:7f00:1::",
        ] {
            assert!(!is_public(text), "{text}");
        }
        for text in ["203.0.113.7", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert!(is_public(text), "{text}");
        }
    }
}
