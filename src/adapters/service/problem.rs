//! The one form in which the service refuses a request.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::runtime::{RequestError, RuntimeError};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request was not carried out. A verdict that stops a task is not among these.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    /// A word for programs: `malformed` (400), `unauthenticated` (401), `forbidden` and `over_quota` (403), `not_found`
    /// (404), `wrong_method` (405), `too_slow` (408), `conflict` and `busy` (409), `too_large` and `too_deep` (413),
    /// `not_json` (415), `invalid` and `key_reused` (422), `too_fast` (429), `fault` (500) or `unavailable` (503).
    #[schema(value_type = String)]
    pub error: &'static str,
    /// The cause, for a person.
    pub message: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, error: &'static str, message: impl Into<String>) -> Self {
        Self { status, error, message: message.into() }
    }

    /// It does not fit the OpenAPI document.
    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed", message)
    }

    /// It fits the document, and still makes no sense.
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    /// It cannot be done as things stand.
    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", message)
    }

    pub(crate) fn unauthenticated(message: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthenticated", message)
    }
}

impl From<RuntimeError> for Problem {
    fn from(error: RuntimeError) -> Self {
        use RuntimeError::{
            Check, ConversationBusy, Elsewhere, Expired, Malformed, Policy, Request, Workspace,
        };
        let message = error.to_string();
        match error {
            RuntimeError::UnknownTransaction(_) => Self::not_found("there is no such transaction"),
            Request(RequestError::UnknownConversation(_)) => Self::not_found("there is no such conversation"),
            Request(RequestError::UnknownToken(_)) => Self::not_found("there is no such token"),
            Request(RequestError::UnknownWebhook(_) | RequestError::NoCandidate) => Self::not_found(message),
            Request(RequestError::NotEligible { .. }) => {
                Self::new(StatusCode::FORBIDDEN, "forbidden", message)
            }
            Request(RequestError::MalformedName) => Self::malformed(message),
            Request(RequestError::KeyReused) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "key_reused", message)
            }
            Request(RequestError::MalformedFilter { .. } | RequestError::MalformedWebhook(_)) => {
                Self::invalid(message)
            }
            Malformed(_) | Check(_) | Policy(_) | Request(RequestError::NoPolicyFiles) => {
                Self::invalid(message)
            }
            Request(_) | Workspace(_) | Elsewhere { .. } | ConversationBusy { .. } | Expired => {
                Self::conflict(message)
            }
            RuntimeError::InUse(id) => {
                let message = format!("another request is at work on transaction {id}; try again");
                Self::new(StatusCode::CONFLICT, "busy", message)
            }
            // The cause may name the server's files and its database.
            _ => {
                tracing::error!(error = message, "the store cannot be used");
                let message = "the store cannot be used now; try again with the same idempotency key";
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.error {
            "busy" | "too_fast" | "unavailable" => Some((header::RETRY_AFTER, "1")),
            "unauthenticated" => Some((header::WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        let mut response = (self.status, Json(self)).into_response();
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
