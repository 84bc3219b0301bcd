//! A service that gives laptops their policy, and the requests that a laptop makes of it.

use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use serde_json::Value as Json;
use ureq::tls::{Certificate, TlsConfig};
use url::{Host, Url};

use crate::escape::printable;
use crate::tls;

const TIMEOUT: Duration = Duration::from_secs(20);
const MOST_BYTES: u64 = 32 << 20;

/// The address of a `tidegate serve`. It is HTTPS unless it is on this machine, and holds no credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service(Url);

impl FromStr for Service {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("write a URL, such as https://tidegate.corp.example")?;
        let is_here = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            Err(
                "it would be written in settings that others can read, so it can have no user, password or query",
            )
        } else if url.scheme() == "http" && !is_here {
            Err("over plain HTTP, anyone on the way could read the token and change the policy; use https")
        } else {
            Ok(Self(url))
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.0.as_str().trim_end_matches('/'))
    }
}

impl Service {
    /// Posts the body to the route or, with none, gets it. Gives the text of a success, or else the cause in words.
    pub(super) fn request(&self, route: &str, token: &str, body: Option<&Json>) -> Result<String, String> {
        // A redirect could take the token elsewhere.
        let config = ureq::Agent::config_builder().max_redirects(0).max_redirects_will_error(false);
        let config = config.http_status_as_error(false).timeout_global(Some(TIMEOUT));
        let config = if self.0.scheme() == "http" {
            config.proxy(None)
        } else {
            let roots = tls::roots(|name| env::var(name).ok()).map_err(|error| error.to_string())?;
            let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
            let tls = TlsConfig::builder().root_certs(roots.into());
            config.tls_config(tls.unversioned_rustls_crypto_provider(tls::provider()).build())
        };
        let agent = ureq::Agent::from(config.build());
        let (url, bearer) = (format!("{self}/v1/{route}"), format!("Bearer {token}"));
        let response = match body {
            None => agent.get(url).header("authorization", bearer).call(),
            Some(body) => {
                let request = agent.post(url).header("authorization", bearer);
                request.content_type("application/json").send(body.to_string())
            }
        };
        let unreachable = |error: ureq::Error| format!("it cannot be reached ({error})");
        let mut response = response.map_err(unreachable)?;
        let text =
            response.body_mut().with_config().limit(MOST_BYTES).read_to_string().map_err(unreachable)?;
        if response.status() == 200 {
            return Ok(text);
        }
        let problem: Json = serde_json::from_str(&text).unwrap_or_default();
        let message = problem["message"].as_str().map(|message| format!(": {}", printable(message)));
        Err(format!("it answered {}{}", response.status(), message.unwrap_or_default()))
    }
}
