//! One request and its response. It notes whether a connection was made, since until then the
//! receiver cannot have acted.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ureq::config::Config;
use ureq::http::{self, HeaderMap, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport};
use ureq::{Agent, Error};
use url::{Position, Url};

use super::prepare::Message;
use crate::tools::http::{Address, Endpoint};
use crate::workspace::is_public;

pub(super) struct Exchange {
    pub url: Url,
    pub outcome: Result<Response, Failure>,
}

pub(super) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Result<String, Unread>,
}

pub(super) enum Unread {
    /// It has more than this many bytes.
    TooLong(usize),
    BrokenOff(String),
}

/// Why there is no response.
pub(super) enum Failure {
    /// It cannot be sent as it is.
    Unfit(String),
    Unconnected(String),
    Unanswered(String),
}

/// `authorities` names a PEM file of the certificates to trust in place of the built-in ones.
pub(super) fn exchange(endpoint: &Endpoint, message: Message, authorities: Option<String>) -> Exchange {
    Exchange { url: message.url.clone(), outcome: send(endpoint, message, authorities) }
}

fn send(endpoint: &Endpoint, message: Message, authorities: Option<String>) -> Result<Response, Failure> {
    let Message { url, headers, body } = message;
    let unfit = |error: http::Error| Failure::Unfit(format!("its URL cannot be sent: {error}"));
    // Built from its parts, so that no second parser gets to say what the host is.
    let uri = Uri::builder()
        .scheme(url.scheme())
        .authority(&url[Position::BeforeHost..Position::AfterPort])
        .path_and_query(&url[Position::BeforePath..Position::AfterQuery]);
    let request = http::Request::builder().method(endpoint.method).uri(uri.build().map_err(unfit)?);
    let mut request = request.body(()).map_err(unfit)?;
    *request.headers_mut() = headers;

    let roots = match authorities.filter(|path| !path.is_empty() && url.scheme() == "https") {
        Some(path) => roots(&path).map_err(Failure::Unconnected)?,
        None => RootCerts::WebPki,
    };
    let config = Config::builder()
        .proxy(None)
        .max_redirects(0)
        .max_redirects_will_error(false)
        .http_status_as_error(false)
        .timeout_global(Some(endpoint.timeout))
        .user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(roots).build())
        .build();
    let is_connected = Arc::new(AtomicBool::new(false));
    let connector = DefaultConnector::new().chain(Witness(Arc::clone(&is_connected)));
    // A new agent has no idle connection, whose failure would leave a doubt where there need be none.
    let agent = match endpoint.address {
        Address::Chosen(_) if !endpoint.is_private => Agent::with_parts(config, connector, PublicOnly),
        _ => Agent::with_parts(config, connector, DefaultResolver::default()),
    };
    let response = match body {
        None if matches!(endpoint.method, "GET" | "HEAD" | "DELETE") => agent.run(request),
        body => agent.run(request.map(|()| body.unwrap_or_default())),
    };
    let describe = |error| match error {
        Error::Timeout(_) => format!("timed out after {} s", endpoint.timeout.as_secs()),
        Error::Io(error) => error.to_string(),
        other => other.to_string(),
    };
    let (head, body) = response
        .map_err(|error| match error {
            _ if is_connected.load(Ordering::SeqCst) => Failure::Unanswered(describe(error)),
            Error::Other(error) if error.is::<NotPublic>() => Failure::Unfit(error.to_string()),
            Error::BadUri(_) | Error::Http(_) | Error::Protocol(_) => Failure::Unfit(describe(error)),
            _ => Failure::Unconnected(describe(error)),
        })?
        .into_parts();

    let (most, mut bytes) = (endpoint.most_response, Vec::new());
    let body = match body.into_reader().take((most as u64).saturating_add(1)).read_to_end(&mut bytes) {
        Ok(length) if length > most => Err(Unread::TooLong(most)),
        Ok(_) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) => Err(Unread::BrokenOff(describe(error.into()))),
    };
    Ok(Response { status: head.status, headers: head.headers, body })
}

fn roots(path: &str) -> Result<RootCerts, String> {
    let pem = std::fs::read(path).map_err(|error| format!("cannot read SSL_CERT_FILE, {path}: {error}"))?;
    let certificates: Vec<_> = parse_pem(&pem)
        .filter_map(
            |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None },
        )
        .collect();
    match certificates.is_empty() {
        true => Err(format!("SSL_CERT_FILE, {path}, holds no certificate in PEM")),
        false => Ok(RootCerts::new_with_certs(&certificates)),
    }
}

/// The last connector, which is reached once TCP and TLS are set up and before any of the request is written.
#[derive(Debug)]
struct Witness(Arc<AtomicBool>);

impl<T: Transport> Connector<T> for Witness {
    type Out = T;

    fn connect(&self, _: &ConnectionDetails, transport: Option<T>) -> Result<Option<T>, Error> {
        self.0.store(transport.is_some(), Ordering::SeqCst);
        Ok(transport)
    }
}

/// The gate judges a name, and its owner can point it anywhere. What is checked here is what is connected to.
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
