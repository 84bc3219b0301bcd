//! Instances of `tidegate serve` on one store, under load. `TIDEGATE_BINARY` names another build of it.

mod client;
mod endurance;
#[path = "../../support/wire.rs"]
mod wire;

use std::sync::{Mutex, RwLock};

use crate::server::{Postgres, put_key};
use crate::service::{Server, Site};
use crate::support::receiver::Receiver;

struct Fleet {
    instances: Vec<Mutex<Option<Server>>>,
    /// Where each listens, or last did.
    addresses: RwLock<Vec<String>>,
    agent: String,
    approver: String,
    /// On PostgreSQL each instance is a host of its own. On SQLite they share one.
    hosts: Vec<Site>,
    receiver: Receiver,
}

impl Fleet {
    fn start(database: Option<&Postgres>, size: usize) -> Self {
        let receiver = Receiver::start();
        let host = |_| {
            let tools = include_str!("tools.yaml").replace("RECEIVER", &receiver.url());
            let mut site = Site::new(include_str!("policy.tide"), &tools);
            if let Some(database) = database {
                put_key(&site.path("home"));
                site.environment.push(("TIDEGATE_STORE".to_owned(), database.url()));
            }
            site
        };
        let hosts = Vec::from_iter((0..if database.is_some() { size } else { 1 }).map(host));
        let servers = Vec::from_iter(hosts.iter().cycle().take(size).map(serve));
        Self {
            addresses: RwLock::new(servers.iter().map(|server| server.url.clone()).collect()),
            agent: servers[0].client("agent").token,
            approver: servers[0].client("approver").token,
            instances: servers.into_iter().map(Some).map(Mutex::new).collect(),
            hosts,
            receiver,
        }
    }

    /// With SIGKILL. Another is started in its place.
    fn kill(&self, number: usize) {
        let mut instance = self.instances[number].lock().unwrap();
        drop(instance.take());
        let server = instance.insert(serve(&self.hosts[number % self.hosts.len()]));
        self.addresses.write().unwrap()[number].clone_from(&server.url);
    }
}

fn serve(site: &Site) -> Server {
    site.serve(&["--rate", "0"])
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}
