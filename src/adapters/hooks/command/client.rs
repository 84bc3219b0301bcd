//! A service that gives laptops their policy, and the requests that a laptop makes of it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value as Json;
use url::Url;

use crate::escape::printable;
use crate::http_client;

const TIMEOUT: Duration = Duration::from_secs(20);
const MOST_BYTES: usize = 32 << 20;

/// The address of a `tidegate serve`. It is HTTPS unless it is on this machine, and holds no credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service(Url);

impl FromStr for Service {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = http_client::secure_url(text)?;
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
            Err(
                "it would be written in settings that others can read, so it can have no user, password or query",
            )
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
        let (client, url) = (http_client::client(&self.0, TIMEOUT)?, format!("{self}/v1/{route}"));
        let request = match body {
            None => client.get(url),
            Some(body) => client.post(url).header("content-type", "application/json").body(body.to_string()),
        };
        let exchange = http_client::block_on(async {
            let mut response = request.bearer_auth(token).send().await?;
            Ok((response.status(), http_client::body(&mut response, MOST_BYTES).await?))
        });
        let (status, bytes) = exchange
            .map_err(|error| error.to_string())?
            .map_err(|error| format!("it cannot be reached ({})", http_client::cause(&error)))?;
        let text = String::from_utf8_lossy(&bytes.ok_or("its answer is too long")?).into_owned();
        if status == 200 {
            return Ok(text);
        }
        let problem: Json = serde_json::from_str(&text).unwrap_or_default();
        let message = problem["message"].as_str().map(|message| format!(": {}", printable(message)));
        Err(format!("it answered {status}{}", message.unwrap_or_default()))
    }
}
