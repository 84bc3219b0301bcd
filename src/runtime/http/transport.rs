//! Sends one request on a new connection, and reads its response.
//!
//! A failure says whether a connection was made, since until then the receiver cannot have acted.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ureq::config::Config;
use ureq::http::{self, HeaderMap, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Error};
use url::Position;

use super::request::Message;
use crate::tls;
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

/// `variable` is asked for the environment variables that name the certificates to trust.
pub(super) fn send(
    endpoint: &Endpoint,
    Message { url, headers, body }: &Message,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Response, SendError> {
    let invalid = |error: http::Error| SendError::Invalid(format!("its URL cannot be sent: {error}"));
    // Built from its parts, so that no second parser gets to say what the host is.
    let uri = Uri::builder()
        .scheme(url.scheme())
        .authority(&url[Position::BeforeHost..Position::AfterPort])
        .path_and_query(&url[Position::BeforePath..Position::AfterQuery]);
    let request = http::Request::builder().method(endpoint.method).uri(uri.build().map_err(invalid)?);
    let mut request = request.body(()).map_err(invalid)?;
    request.headers_mut().clone_from(headers);

    let roots = if url.scheme() == "https" { tls::roots(variable) } else { Ok(Vec::new()) };
    let roots = roots.map_err(|error| SendError::NotConnected(error.to_string()))?;
    let tls = TlsConfig::builder()
        .root_certs(roots.iter().map(|root| Certificate::from_der(root).to_owned()).into())
        .unversioned_rustls_crypto_provider(tls::provider());
    let config = Config::builder()
        .proxy(None)
        .max_redirects(0)
        .max_redirects_will_error(false)
        .http_status_as_error(false)
        .timeout_global(Some(endpoint.timeout))
        .user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .build();
    let is_connected = Arc::new(AtomicBool::new(false));
    let connector = DefaultConnector::new().chain(RecordConnected(Arc::clone(&is_connected)));
    // A new agent has no idle connection, whose failure would leave a doubt where there need be none.
    let agent = match endpoint.address {
        Address::Chosen(_) if !endpoint.is_private => Agent::with_parts(config, connector, PublicOnly),
        _ => Agent::with_parts(config, connector, DefaultResolver::default()),
    };
    let response = match body {
        None if matches!(endpoint.method, "GET" | "HEAD" | "DELETE") => agent.run(request),
        body => agent.run(request.map(|()| body.as_deref().unwrap_or_default())),
    };
    let describe = |error| match error {
        Error::Timeout(_) => format!("timed out after {} s", endpoint.timeout.as_secs()),
        Error::Io(error) => error.to_string(),
        other => other.to_string(),
    };
    let (head, body) = response
        .map_err(|error| match error {
            _ if is_connected.load(Ordering::SeqCst) => SendError::NoResponse(describe(error)),
            Error::Other(error) if error.is::<NotPublic>() => SendError::Invalid(error.to_string()),
            Error::BadUri(_) | Error::Http(_) | Error::Protocol(_) => SendError::Invalid(describe(error)),
            _ => SendError::NotConnected(describe(error)),
        })?
        .into_parts();

    let (most, mut bytes) = (endpoint.most_response, Vec::new());
    let body = match body.into_reader().take((most as u64).saturating_add(1)).read_to_end(&mut bytes) {
        Ok(length) if length > most => Err(BodyError::TooLong(most)),
        Ok(_) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) => Err(BodyError::Interrupted(describe(error.into()))),
    };
    Ok(Response { status: head.status, headers: head.headers, body })
}

/// The last connector, which is reached once TCP and TLS are set up and before any of the request is written.
#[derive(Debug)]
struct RecordConnected(Arc<AtomicBool>);

impl<T: Transport> Connector<T> for RecordConnected {
    type Out = T;

    fn connect(&self, _: &ConnectionDetails, transport: Option<T>) -> Result<Option<T>, Error> {
        self.0.store(transport.is_some(), Ordering::SeqCst);
        Ok(transport)
    }
}

/// A resolver that refuses private addresses. The gate judges only a host's name, which its owner can point anywhere.
#[derive(Debug)]
struct PublicOnly;

#[derive(Debug, thiserror::Error)]
#[error("its address is not public, and the tool's spec does not say `private: true`")]
struct NotPublic;

impl Resolver for PublicOnly {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        match addresses.iter().all(|address| is_public(address.ip())) {
            true => Ok(addresses),
            false => Err(Error::Other(Box::new(NotPublic))),
        }
    }
}
