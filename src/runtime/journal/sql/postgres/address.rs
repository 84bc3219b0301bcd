//! Parses a PostgreSQL store's URL. It can hold a password, so no error quotes it.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::driver::{CONNECT_TIMEOUT, explain};
use super::tls::{Checks, Tls};

/// Two instances then fit in a server's default of 100 connections.
const POOL_SIZE: usize = 40;

pub(crate) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub pool_size: usize,
    /// Its hosts and database, for messages.
    pub name: String,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
        let rest = rest.ok_or("write it as postgres://USER:PASSWORD@HOST/DATABASE")?;
        // Otherwise a part of the password could be taken for the host, and looked up and shown.
        if rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(['@', '/', '?'])) {
            return Err("write @, / and ? in a name or a password as %40, %2F and %3F".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut tls, mut mode, mut pool_size, mut others) = (Tls::default(), None, POOL_SIZE, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                "pool_size" => pool_size = value.parse().unwrap_or(0),
                _ => others.push(option),
            }
        }
        if pool_size < 2 {
            return Err("pool_size is a number, from 2".into());
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| explain(&error))?;
        if config.get_hosts().is_empty() {
            return Err(
                "it names no host; for a socket, write postgres:///DATABASE?host=/run/postgresql".into()
            );
        }
        let default = if is_local(&config) { "prefer" } else { "verify-full" };
        let (mode, checks) = match mode.as_deref().unwrap_or(default) {
            "disable" => (SslMode::Disable, Checks::None),
            "prefer" | "require" | "verify-ca" if tls.roots.as_deref() == Some("system") => {
                (SslMode::Require, Checks::Name)
            }
            "prefer" if tls.roots.is_none() => (SslMode::Prefer, Checks::None),
            "require" if tls.roots.is_none() => (SslMode::Require, Checks::None),
            "verify-ca" if tls.roots.is_none() => {
                return Err("sslmode=verify-ca needs sslrootcert".into());
            }
            "prefer" | "require" | "verify-ca" => (SslMode::Require, Checks::Issuer),
            "verify-full" => (SslMode::Require, Checks::Name),
            _ => return Err("sslmode is disable, prefer, require, verify-ca or verify-full".into()),
        };
        config.ssl_mode(mode);
        set_defaults(&mut config, query);
        Ok(Self { tls: tls.connector(checks)?, pool_size, name: name_of(&config), config })
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// These keepalives notice within half a minute that a server has vanished. The system's take two hours.
fn set_defaults(config: &mut Config, query: &str) {
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("tidegate");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if !query.contains("keepalives") {
        config
            .keepalives_idle(Duration::from_secs(10))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(3);
    }
}

fn name_of(config: &Config) -> String {
    let ports = config.get_ports().iter().chain(&[5432]).take(config.get_ports().len().max(1)).cycle();
    let hosts = config.get_hosts().iter().zip(ports).map(|(host, port)| match host {
        Host::Tcp(name) => format!("{name}:{port}"),
        Host::Unix(folder) => folder.display().to_string(),
    });
    let database = config.get_dbname().map(|name| format!(", database {name}")).unwrap_or_default();
    format!("PostgreSQL at {}{database}", Vec::from_iter(hosts).join(" or "))
}
