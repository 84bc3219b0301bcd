//! The `http` part of a spec, which describes the request that carries out a tool.
#![cfg_attr(
    not(feature = "http"),
    expect(dead_code, reason = "specs are checked with or without the dispatcher")
)]

use std::collections::BTreeSet;
use std::time::Duration;

use super::template::{Reference, Template};

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub method: &'static str,
    pub address: Address,
    pub headers: Vec<(String, Template)>,
    pub body: Body,
    pub key: KeyPlace,
    /// The arguments that are left out of the body: the URL or a header holds them, or the spec omits them.
    pub spent: BTreeSet<String>,
    /// The receiver may be on this machine or a private network.
    pub is_private: bool,
    pub timeout: Duration,
    /// In bytes.
    pub most_response: usize,
}

#[derive(Debug)]
pub(crate) enum Address {
    /// The origin, such as `https://api.example`, has no reference in it. The path lacks its first slash.
    Fixed { origin: String, path: Template, query: Vec<Template> },
    /// A destination argument, which the agent chooses and the gate judges.
    Chosen(Reference),
}

/// Where the arguments go that are not spent.
#[derive(Debug)]
pub(crate) enum Body {
    Json,
    /// Multipart if the tool takes files.
    Form,
    /// There is no body.
    Query,
    /// One argument as it is, or the file that it names.
    Argument(Reference),
}

/// Where the idempotency key goes, and under what name.
#[derive(Debug)]
pub(crate) enum KeyPlace {
    Header(String),
    Query(String),
    Body(String),
}

/// Whether the URL's host is this machine.
pub(crate) fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    }
}
