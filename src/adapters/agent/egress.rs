//! Decides where the agent, and the programs that it starts, may connect.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Mutex, OnceLock};
use std::{env, fs, iter};

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use url::Url;

use super::profile::Profile;
use super::{Error, locked};
use crate::runtime::{routes, take_proxy_setting};
use crate::tools::value::{Value, Values};
use crate::workspace::{Access, Routes, Target};

/// The descriptors of a process that are searched for a socket. A new one gets the lowest that is free.
const MOST_DESCRIPTORS: i32 = 4_096;

pub(super) struct Egress {
    /// Those of its model and its login. They are told all that the model sees, so only the agent itself may use them:
    /// with an account of its own there, a script could send anything.
    model: Routes,
    /// Those that the user allowed.
    allowed: Routes,
    /// Those of the calls that have passed.
    passed: Mutex<Routes>,
    /// The agent's own processes.
    agent: OnceLock<Vec<OwnedFd>>,
    contacts: Mutex<BTreeSet<String>>,
}

impl Egress {
    pub(super) fn new(
        profile: &Profile,
        model_urls: &[String],
        allowed: &[String],
        workspace: &Path,
    ) -> Result<Self, Error> {
        let url = |text: &str| {
            Url::parse(&if text.contains("://") { text.to_owned() } else { format!("https://{text}") }).ok()
        };
        let to = |urls: Vec<Url>| {
            routes(
                &Values {
                    items: urls.into_iter().map(|url| Value::Url(url.into())).collect(),
                    ..Values::default()
                },
                "",
                workspace,
            )
        };
        let model = profile
            .model_hosts
            .iter()
            .copied()
            .chain([profile.login_host])
            .chain(model_urls.iter().map(String::as_str));
        let allowed = allowed.iter().map(|text| {
            let is_host = |url: &Url| {
                url.path() == "/" && url.host_str().is_some_and(|host| !host.contains(['*', ',']))
            };
            url(text).filter(is_host).ok_or_else(|| Error::BadHost(text.clone()))
        });
        Ok(Self {
            model: to(model.filter_map(url).collect()),
            allowed: to(allowed.collect::<Result<_, _>>()?),
            passed: Mutex::default(),
            agent: OnceLock::new(),
            contacts: Mutex::default(),
        })
    }

    /// The destinations that are known from the start, and this machine's own proxy.
    pub(super) fn known(&self) -> Routes {
        let mut known = self.model.clone();
        known.destinations.extend(self.allowed.destinations.clone());
        for (name, value) in env::vars_os() {
            take_proxy_setting(&mut known, &name.to_string_lossy(), &value.to_string_lossy());
        }
        known
    }

    /// Lets anything in the sandbox reach the named destinations of a call that has passed.
    pub(super) fn open(&self, routes: Routes) {
        let passed = &mut locked(&self.passed).destinations;
        let new = Vec::from_iter(routes.destinations.into_iter().filter(|own| !passed.contains(own)));
        passed.extend(new);
    }

    /// The first hook runs before any tool has, so the processes above it are the agent's own.
    pub(super) fn recognise_agent(&self, hook: Pid) {
        self.agent.get_or_init(|| {
            let above = iter::successors(parent_of(hook), |process| parent_of(*process));
            let inside = above.take_while(|process| *process != getpid());
            inside.filter_map(|process| pidfd_open(process, PidfdFlags::empty()).ok()).collect()
        });
    }

    pub(super) fn admit(&self, (host, port): &Target, connection: &TcpStream) -> Result<Access, String> {
        let is_models = self.model.names(host, *port);
        let access = if is_models
            && self.agent.get().is_none_or(|agent| agent.iter().any(|own| has_made(own, connection)))
        {
            return Ok(Access::Trusted);
        } else if self.allowed.names(host, *port) {
            Access::Named
        } else if is_models {
            return Err("only the agent itself may reach its model".to_owned());
        } else if locked(&self.passed).names(host, *port) {
            // A policy that lets a call reach "localhost" means the agent's own servers, which are in the sandbox.
            Access::Public
        } else {
            let port = if [80, 443].contains(port) { String::new() } else { format!(":{port}") };
            return Err(format!("no call that passed named it; `--allow {host}{port}` would admit it"));
        };
        locked(&self.contacts).insert(format!("{host}:{port}"));
        Ok(access)
    }

    pub(super) fn contacts(&self) -> Vec<String> {
        locked(&self.contacts).iter().cloned().collect()
    }
}

fn parent_of(process: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{}/status", process.as_raw_pid())).ok()?;
    let status = String::from_utf8_lossy(&status);
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?)
}

/// Whether the process holds the other end of the connection. An agent may hide its list of descriptors.
fn has_made(process: &OwnedFd, connection: &TcpStream) -> bool {
    let plain = |address: std::io::Result<std::net::SocketAddr>| {
        address.ok().map(|own| (own.ip().to_canonical(), own.port()))
    };
    let ends = (plain(connection.peer_addr()), plain(connection.local_addr()));
    let held = (0..MOST_DESCRIPTORS)
        .filter_map(|number| pidfd_getfd(process, number, PidfdGetfdFlags::empty()).ok());
    ends.0.is_some()
        && held.map(TcpStream::from).any(|own| (plain(own.local_addr()), plain(own.peer_addr())) == ends)
}
