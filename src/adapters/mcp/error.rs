//! The proxy's errors, and what a failed request says about whether its server has acted.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_client::{HttpStatusError, StreamableHttpError};

use super::TOKEN_VARIABLE;
use crate::runtime::{RuntimeError, TransactionId};

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;

/// Why the proxy could not start, or could not take a request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store could not be used.
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    /// A server gave no result.
    #[error(transparent)]
    Server(#[from] ServerError),
    /// The servers are described wrongly. The text says where and how.
    #[error("{0}")]
    Config(String),
    /// The system refused what the text says.
    #[error("cannot {0}: {1}")]
    Io(String, io::Error),
    /// The address is not loopback, and no token is set.
    #[error("{0} can be reached from other machines, so set {TOKEN_VARIABLE}")]
    NoToken(SocketAddr),
    /// The client on standard input broke the protocol.
    #[error("the client did not begin as an MCP client does: {0}")]
    Handshake(String),
    /// The transaction belongs to a proxy with other servers.
    #[error("transaction {0:.8} was not made through these servers; name them as its proxy did")]
    OtherServers(TransactionId),
    /// This many conversations are the limit.
    #[error("the proxy already has {0} conversations")]
    TooManyConversations(usize),
    /// The request came too late.
    #[error("the conversation has ended")]
    Ended,
}

impl Error {
    pub(super) fn io(action: String) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io(action, cause)
    }
}

impl From<Error> for ErrorData {
    fn from(error: Error) -> Self {
        Self::internal_error(error.to_string(), None)
    }
}

/// Why a server that uses OAuth has not been sent a token that it takes.
#[derive(Debug, thiserror::Error)]
pub(super) enum LoginError {
    #[error("it needs the user to sign in, by running `tidegate mcp login` in their own terminal")]
    Needed,
    #[error(
        "its token could not be refreshed. If that goes on, the user must run `tidegate mcp login` with its URL"
    )]
    NotRefreshed,
    #[error("its sign-in cannot be read or saved: {0}")]
    Stored(io::Error),
}

impl From<io::Error> for LoginError {
    fn from(error: io::Error) -> Self {
        Self::Stored(error)
    }
}

impl From<LoginError> for HttpError {
    fn from(error: LoginError) -> Self {
        Self::Io(io::Error::other(error))
    }
}

/// Why a request to a server has no result.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The server has not acted on it, and may if it is sent again, perhaps after the wait that it asked for.
    #[error("{0}")]
    Unavailable(String, Option<Duration>),
    /// The server, or the proxy, turned it down before anything was done.
    #[error("{0}")]
    Rejected(String),
    /// The server answered with an error that it may have met part of the way through.
    #[error("{0}")]
    Failed(String),
    /// It was sent, and no proper answer came.
    #[error("{0}")]
    Unanswered(String),
}

impl ServerError {
    /// Only the codes that JSON-RPC and MCP give to a fault in the request itself show that no tool has run.
    pub(super) fn from_response(server: &str, error: ErrorData) -> Self {
        match error.code {
            // The TypeScript SDK also gives this code to a tool's result that fails its output schema.
            ErrorCode::INVALID_PARAMS if !error.message.contains("structured content") => {
                Self::Rejected(error.message.into_owned())
            }
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::METHOD_NOT_FOUND
            | ErrorCode::HEADER_MISMATCH
            | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => Self::Rejected(error.message.into_owned()),
            // It broke down, or its answer could not be read.
            ErrorCode::INTERNAL_ERROR => {
                Self::Unanswered(format!("the server {server:?} met an error: {}", error.message))
            }
            _ => Self::Failed(error.message.into_owned()),
        }
    }

    /// `None` unless the failure shows that the server has not acted.
    pub(super) fn from_http(server: &str, error: &HttpError) -> Option<Self> {
        let said = |what: &str| format!("the server {server:?} {what}");
        match error {
            HttpError::Client(error) if error.is_connect() => {
                Some(Self::Unavailable(said("could not be reached"), None))
            }
            HttpError::Io(error) => {
                let error: &LoginError = error.get_ref()?.downcast_ref()?;
                Some(Self::Unavailable(said(&format!("has done nothing, since {error}")), None))
            }
            HttpError::SessionExpired => Some(Self::Unavailable(said("has ended the session"), None)),
            HttpError::HttpStatus(HttpStatusError { status, retry_after, .. }) => {
                let text = said(&format!("answered with HTTP status {status}"));
                match status {
                    408 | 421 | 425 | 429 => {
                        Some(Self::Unavailable(text, retry_after.as_deref().and_then(parse_retry_after)))
                    }
                    // As for an HTTP tool whose request has a key, these do not show that nothing was done.
                    406 | 409 | 499 => None,
                    307 | 308 | 400..=499 => Some(Self::Rejected(text)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn parse_retry_after(retry_after: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(retry_after).ok()?.duration_since(SystemTime::now()).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(until)
}
