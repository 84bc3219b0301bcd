//! Decides from a response, or the lack of one, whether the effect happened and whether it may be tried again.

use std::time::{Duration, SystemTime};

use reqwest::header::{DATE, HeaderName, LOCATION, RETRY_AFTER};
use serde_json::json;
use url::{Position, Url};

use super::request::Environment;
use super::transport::{BodyError, Response, SendError};
use crate::runtime::host::{Attempt, Request};
use crate::tools::Tool;

/// How many characters of a refusal are quoted.
const MOST_QUOTED: usize = 500;

pub(super) fn classify(
    tool: &Tool,
    request: &Request,
    url: &Url,
    response: Result<Response, SendError>,
    environment: &Environment,
) -> Attempt {
    // The path and the query may hold a token.
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let response = match response {
        Ok(response) => response,
        Err(SendError::Invalid(why)) => {
            return Attempt::Rejected(environment.redact(&format!("nothing was sent to {host}: {why}")));
        }
        Err(SendError::NotConnected(why)) => {
            let reason = environment.redact(&format!("cannot connect to {host}: {why}"));
            return Attempt::Unavailable { reason, retry_after: None };
        }
        Err(SendError::NoResponse(why)) => {
            let reason =
                environment.redact(&format!("{host} may have the request, but did not answer: {why}"));
            return Attempt::Doubtful { reason, retry_after: None };
        }
    };
    let retry_after = retry_after(&response);
    let status = response.status;
    let answered =
        format!("{host} answered {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let answered = answered.trim_end();
    let location = header(&response, &LOCATION)
        .and_then(|location| url.join(location).ok())
        .map(|location| environment.redact(location.as_str()));
    let body = response.body.map(|body| environment.redact(&body));
    let is_read = tool.capability.is_read();
    let is_keyed = tool.release.is_idempotent && request.idempotency_key.is_some();

    // 303 says that the request was acted on, and where to see what came of it.
    if status.is_success() || (status == 303 && !is_read) {
        return match (body, location) {
            (Ok(body), Some(location)) if body.trim().is_empty() || status == 303 => {
                Attempt::Done(json!({ "location": location }).to_string())
            }
            (Ok(body), _) => Attempt::Done(body),
            (Err(error @ BodyError::TooLong(_)), _) if is_read => {
                Attempt::Rejected(format!("{answered}, {error}"))
            }
            // Where asking again is safe, it brings the rest of the body, and the id in it.
            (Err(error @ BodyError::Interrupted(_)), _) if is_read || is_keyed => {
                Attempt::Doubtful { reason: format!("{answered}, {error}"), retry_after }
            }
            (Err(error), _) => Attempt::Done(format!("{answered}, {error}")),
        };
    }
    let reason = match (location.filter(|_| status.is_redirection()), body) {
        (Some(location), _) => {
            format!("{answered}, and no redirect is followed; it leads to {}", quote(&location))
        }
        (_, Ok(body)) if !body.trim().is_empty() => format!("{answered}: {}", quote(&body)),
        _ => answered.to_owned(),
    };
    match status.as_u16() {
        // Each says that the request was turned away before it was acted on, and may be repeated.
        408 | 421 | 425 | 429 => Attempt::Unavailable { reason, retry_after },
        503 if is_read => Attempt::Unavailable { reason, retry_after },
        300..=499 if is_read => Attempt::Rejected(reason),
        // 406 can mean that only the answer could not be made, and 499 that the caller was thought to have gone.
        406 | 499 => Attempt::Doubtful { reason, retry_after },
        // An earlier attempt with this key may still be running.
        409 if is_keyed => Attempt::Doubtful { reason, retry_after },
        307 | 308 | 400..=499 => Attempt::Rejected(reason),
        // Other redirects are sent both for "done, see there" and for "go there first". A gateway can answer any
        // 5xx, 503 included, after its origin has acted.
        _ => Attempt::Doubtful { reason, retry_after },
    }
}

fn header<'a>(response: &'a Response, name: &HeaderName) -> Option<&'a str> {
    response.headers.get(name)?.to_str().ok().map(str::trim)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let text = header(response, &RETRY_AFTER)?;
    if let Ok(seconds) = text.parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    // The receiver's own clock, where it gives it, since ours may differ.
    let now = header(response, &DATE).and_then(|date| httpdate::parse_http_date(date).ok());
    let until = httpdate::parse_http_date(text).ok()?;
    Some(until.duration_since(now.unwrap_or_else(SystemTime::now)).unwrap_or_default())
}

/// The start of the receiver's text, on one line.
fn quote(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MOST_QUOTED) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
