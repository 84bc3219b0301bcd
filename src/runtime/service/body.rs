//! Reads what a request holds, within the limits on size, time and nesting.

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer};
use serde_json::{Map, Value as Json};

use super::Shared;
use super::access::Caller;
use super::once::Once;
use super::problem::{Problem, Result};
use crate::escape::printable;
use crate::input::json;
use crate::input::text;

const MOST_NESTING: usize = 64;
/// How many characters of the parser's complaint are shown, since it quotes the input.
const MOST_QUOTED: usize = 300;

/// A request's whole body.
pub(super) struct Limited(pub Bytes);

impl FromRequest<Shared> for Limited {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Shared) -> Result<Self> {
        let (most, timeout, body) = (service.options.max_body, service.options.timeout, request.into_body());
        let too_large = || {
            let message = format!("the body is larger than the limit of {most} bytes");
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
        };
        if body.size_hint().lower() > most as u64 {
            return Err(too_large());
        }
        let read = tokio::time::timeout(timeout, axum::body::to_bytes(body, most)).await.map_err(|_| {
            let message = format!("the body did not arrive within {timeout:?}");
            Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message)
        })?;
        read.map(Self).map_err(|error| match error.into_inner().is::<http_body_util::LengthLimitError>() {
            true => too_large(),
            false => Problem::malformed("the body broke off"),
        })
    }
}

/// A request that may write: who sent it, under which key, and its JSON. No body, or `null`, stands for `{}`.
pub(super) struct Posted {
    pub caller: Caller,
    pub once: Once,
    bytes: Bytes,
    is_json: bool,
}

impl FromRequest<Shared> for Posted {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Shared) -> Result<Self> {
        // No body is read for a stranger.
        let (mut parts, body) = request.into_parts();
        let caller = Caller::from_request_parts(&mut parts, service).await?;
        let Limited(bytes) = Limited::from_request(Request::new(body), service).await?;
        let kind = parts.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let kind = kind.and_then(|kind| kind.split(';').next());
        let is_json = kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json"));
        Ok(Self { once: Once::new(&caller, &parts, &bytes)?, caller, bytes, is_json })
    }
}

impl Posted {
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.is_json && !self.bytes.is_empty() {
            let message = "the body must be JSON, with the header `Content-Type: application/json`";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", message));
        }
        let text = text::decode(&self.bytes)
            .map_err(|cause| Problem::malformed(format!("the body cannot be read: {cause}")))?;
        if nests_too_deep(&text) {
            let message = format!("the body nests more than {MOST_NESTING} deep");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_deep", message));
        }
        let text = json::mend_surrogates(if text.is_empty() { "{}" } else { &text });
        match json::parse(&text).map_err(complain)? {
            Json::Null => Self::fit(Json::Object(Map::new())),
            Json::Object(mut members) => {
                // To JSON Schema, 3.0 is an integer. What lies deeper is a call's own, and stays as it is.
                for value in members.values_mut() {
                    if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0) {
                        *value = (whole as i64).into();
                    }
                }
                Self::fit(members.into())
            }
            other => {
                Err(Problem::malformed(format!("the body must be an object, not {}", json::kind(&other))))
            }
        }
    }

    /// Reads a part of a body.
    pub(super) fn fit<T: DeserializeOwned>(part: Json) -> Result<T> {
        serde_json::from_value(part).map_err(complain)
    }
}

/// Reads a variant from its name alone. Left to itself, serde would also take `{"name": null}`.
pub(super) fn word<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(from)?.into_deserializer())
}

fn complain(error: serde_json::Error) -> Problem {
    let complaint: String = error.to_string().chars().take(MOST_QUOTED).collect();
    Problem::malformed(format!("the body cannot be read: {}", printable(&complaint)))
}

fn nests_too_deep(text: &str) -> bool {
    let (mut depth, mut is_quoted, mut is_escaped) = (0_usize, false, false);
    text.bytes().any(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MOST_NESTING
    })
}

/// As axum's, but refusing with a [`Problem`].
pub(super) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Shared> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Shared) -> Result<Self> {
        let found = axum::extract::Path::from_request_parts(parts, service).await;
        found.map(|found| Self(found.0)).map_err(|error| Problem::not_found(printable(&error.body_text())))
    }
}

/// As axum's, but refusing with a [`Problem`].
pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Shared> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self> {
        let found = axum::extract::Query::try_from_uri(&parts.uri);
        found.map(|found| Self(found.0)).map_err(|error| Problem::malformed(printable(&error.body_text())))
    }
}
