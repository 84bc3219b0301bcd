//! Reads the body of a request, within the limits on size, time and nesting.

use std::borrow::Cow;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer};
use serde_json::{Map, Value as Json};

use super::ServiceOptions;
use super::problem::{Problem, Result};
use crate::escape::printable;
use crate::input::{json, text};

const MOST_NESTING: usize = 64;
/// How many characters of the parser's complaint are shown, since it quotes the input.
const MOST_QUOTED: usize = 300;

pub(crate) async fn read(
    body: Body,
    &ServiceOptions { max_body: most, timeout, .. }: &ServiceOptions,
) -> Result<Bytes> {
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
    read.map_err(|error| match error.into_inner().is::<http_body_util::LengthLimitError>() {
        true => too_large(),
        false => Problem::malformed("the body broke off"),
    })
}

/// The values that a form or a query gives this name.
pub(crate) fn form_values<'a>(form: &'a [u8], name: &str) -> impl Iterator<Item = Cow<'a, str>> {
    url::form_urlencoded::parse(form).filter(move |(own, _)| own == name).map(|(_, value)| value)
}

/// Reads a JSON object.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let text = text::decode(body)
        .map_err(|cause| Problem::malformed(format!("the body cannot be read: {cause}")))?;
    if nests_too_deep(&text) {
        let message = format!("the body nests more than {MOST_NESTING} deep");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_deep", message));
    }
    let text = json::mend_surrogates(if text.is_empty() { "{}" } else { &text });
    match json::parse(&text).map_err(complain)? {
        Json::Null => fit(Json::Object(Map::new())),
        Json::Object(mut members) => {
            // To JSON Schema, 3.0 is an integer. What lies deeper is a call's own, and stays as it is.
            for value in members.values_mut() {
                if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0) {
                    *value = (whole as i64).into();
                }
            }
            fit(members.into())
        }
        other => Err(Problem::malformed(format!("the body must be an object, not {}", json::kind(&other)))),
    }
}

/// Reads a part of one.
pub(super) fn fit<T: DeserializeOwned>(part: Json) -> Result<T> {
    serde_json::from_value(part).map_err(complain)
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
