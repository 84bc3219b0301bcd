//! Why a request to a server has no result, and so whether the server may have acted on it.

use std::time::{Duration, SystemTime};

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_client::HttpStatusError;

use super::http::HttpError;

pub(super) enum Trouble {
    /// The server has not acted on it, and may if it is sent again, perhaps after the wait that it asked for.
    Unreached(String, Option<Duration>),
    /// The server, or the proxy, turned it down before anything was done.
    Declined(String),
    /// The server answered with an error that it may have met part of the way through.
    Failed(String),
    /// It left, and no proper answer came.
    Lost(String),
}

impl Trouble {
    pub(super) fn text(self) -> String {
        match self {
            Self::Unreached(text, _) | Self::Declined(text) | Self::Failed(text) | Self::Lost(text) => text,
        }
    }

    /// Only the codes that JSON-RPC and MCP give to a fault in the request itself show that no tool has run.
    pub(super) fn of_error(server: &str, error: ErrorData) -> Self {
        match error.code {
            // The TypeScript SDK also gives this code to a tool's result that fails its output schema.
            ErrorCode::INVALID_PARAMS if !error.message.contains("structured content") => {
                Self::Declined(error.message.into_owned())
            }
            ErrorCode::PARSE_ERROR
            | ErrorCode::INVALID_REQUEST
            | ErrorCode::METHOD_NOT_FOUND
            | ErrorCode::HEADER_MISMATCH
            | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => Self::Declined(error.message.into_owned()),
            // It broke down, or its answer could not be read.
            ErrorCode::INTERNAL_ERROR => {
                Self::Lost(format!("the server {server:?} met an error: {}", error.message))
            }
            _ => Self::Failed(error.message.into_owned()),
        }
    }

    /// `None` unless the failure shows that the server has not acted.
    pub(super) fn of_http(server: &str, error: &HttpError) -> Option<Self> {
        let said = |what: &str| format!("the server {server:?} {what}");
        match error {
            HttpError::Client(error) if error.is_connect() => {
                Some(Self::Unreached(said("could not be reached"), None))
            }
            HttpError::SessionExpired => Some(Self::Unreached(said("has ended the session"), None)),
            HttpError::HttpStatus(HttpStatusError { status, retry_after, .. }) => {
                let text = said(&format!("answered with HTTP status {status}"));
                match status {
                    408 | 421 | 425 | 429 => {
                        Some(Self::Unreached(text, retry_after.as_deref().and_then(wait_of)))
                    }
                    // As for an HTTP tool whose request has a key, these do not show that nothing was done.
                    406 | 409 | 499 => None,
                    307 | 308 | 400..=499 => Some(Self::Declined(text)),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn wait_of(retry_after: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(retry_after).ok()?.duration_since(SystemTime::now()).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(until)
}
