//! Sends one request on a new connection, and reads its response.
//!
//! A failure says whether a connection was made, since until then the receiver cannot have acted.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_LENGTH, HeaderMap};
use reqwest::{Method, StatusCode};
use url::Host;

use super::request::Message;
use crate::http_client;
use crate::tools::http::{Address, Endpoint};
use crate::workspace::is_public;

pub(super) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Result<String, BodyError>,
}

#[derive(thiserror::Error, Debug)]
pub(super) enum BodyError {
    #[error("with more than the {0} bytes that the tool's spec allows")]
    TooLong(usize),
    #[error("and then broke off: {0}")]
    Interrupted(String),
}

/// Why there is no response.
pub(super) enum SendError {
    /// It cannot be sent as it is.
    Invalid(String),
    NotConnected(String),
    /// The receiver may have the request.
    NoResponse(String),
}

/// The wait for a connection ends this much before the whole wait does, so that the error says which of them ran out.
const MARGIN: Duration = Duration::from_millis(50);

/// `variable` is asked for the environment variables that name the certificates to trust.
pub(super) fn send(
    endpoint: &Endpoint,
    Message { url, headers, body }: &Message,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Response, SendError> {
    let builder =
        http_client::builder(url, variable).map_err(|error| SendError::NotConnected(error.to_string()))?;
    let mut builder = builder.no_proxy().connect_timeout(endpoint.timeout).timeout(endpoint.timeout + MARGIN);
    if matches!(endpoint.address, Address::Chosen(_)) && !endpoint.is_private {
        // No resolver is asked about a host that is written as an address.
        builder = match url.host() {
            Some(Host::Ipv4(address)) if is_public(address.into()) => builder,
            Some(Host::Ipv6(address)) if is_public(address.into()) => builder,
            Some(Host::Domain(_)) => builder.dns_resolver(PublicOnly),
            _ => return Err(SendError::Invalid(NotPublic.to_string())),
        };
    }
    let describe = |error: &reqwest::Error| match error.is_timeout() {
        true => format!("timed out after {} s", endpoint.timeout.as_secs()),
        false => http_client::cause(error),
    };
    let classify = |error: reqwest::Error| match error {
        _ if error.is_builder() => {
            SendError::Invalid(format!("its URL cannot be sent: {}", describe(&error)))
        }
        _ if http_client::causes(&error).any(|cause| cause.is::<NotPublic>()) => {
            SendError::Invalid(NotPublic.to_string())
        }
        _ if error.is_connect() => SendError::NotConnected(describe(&error)),
        _ => SendError::NoResponse(describe(&error)),
    };
    // A user and a password would otherwise be sent, as a header that the spec does not have.
    let mut url = url.clone();
    _ = (url.set_username(""), url.set_password(None));
    let method = Method::try_from(endpoint.method).map_err(|error| SendError::Invalid(error.to_string()))?;
    // A new client has no idle connection, whose failure would leave a doubt where there need be none.
    let request = builder.build().map_err(classify)?.request(method, url).headers(headers.clone());
    let request = match body.clone() {
        None if matches!(endpoint.method, "GET" | "HEAD" | "DELETE") => request,
        body => {
            request.header(CONTENT_LENGTH, body.as_ref().map_or(0, Vec::len)).body(body.unwrap_or_default())
        }
    };
    let exchange = async {
        let mut response = request.send().await.map_err(classify)?;
        let body = match http_client::body(&mut response, endpoint.most_response).await {
            Ok(Some(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Ok(None) => Err(BodyError::TooLong(endpoint.most_response)),
            Err(error) => Err(BodyError::Interrupted(describe(&error))),
        };
        Ok(Response { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
    };
    http_client::block_on(exchange).map_err(|error| SendError::NotConnected(error.to_string()))?
}

/// A resolver that refuses private addresses. The gate judges only a host's name, which its owner can point anywhere.
struct PublicOnly;

#[derive(Debug, thiserror::Error)]
#[error("its address is not public, and the tool's spec does not say `private: true`")]
struct NotPublic;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match addresses.iter().all(|address| is_public(address.ip())) {
                true => Ok(Box::new(addresses.into_iter()) as Addrs),
                false => Err(NotPublic.into()),
            }
        })
    }
}
