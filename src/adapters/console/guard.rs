//! The middleware around every page: under which names it is served, who may send it a form, and what it may load.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{Problem, Refusal, Shared};
use crate::adapters::service::request::header;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser would send its forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(super) async fn guard(State(service): State<Shared>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let response = if !is_own_host(header(headers, "host").unwrap_or_default(), &service) {
        let message = "the console is not served under this name. Use its IP address or `localhost`, or start \
                       the service with `--console-host NAME`";
        Refusal::from(Problem::new(StatusCode::MISDIRECTED_REQUEST, "wrong_host", message)).into_response()
    } else if !request.method().is_safe() && !is_from_own_page(headers) {
        Refusal::from(forged()).into_response()
    } else {
        next.run(request).await
    };
    with_headers(response)
}

/// The middleware around the whole service. A browser that is refused, at any address, is given a page and not JSON.
pub(in crate::adapters) async fn errors_as_pages(request: Request, next: Next) -> Response {
    // Some libraries ask for HTML by default, but a browser sends no token.
    let is_browser = !request.headers().contains_key("authorization")
        && header(request.headers(), "accept").is_some_and(|kinds| kinds.contains("text/html"));
    let response = next.run(request).await;
    let status = response.status();
    let is_problem =
        !status.is_success() && header(response.headers(), "content-type") == Some("application/json");
    if !is_browser || !is_problem {
        return response;
    }
    let message = match status {
        StatusCode::NOT_FOUND => "there is no page at this address",
        StatusCode::METHOD_NOT_ALLOWED => "this address is for a form, and has no page. Nothing was done",
        _ if status.is_server_error() => "the service cannot answer now, and its log says why",
        _ => "this address belongs to the API, which takes a token in each request",
    };
    // A 401 would have to name a scheme of HTTP's own.
    let status = if status == StatusCode::UNAUTHORIZED { StatusCode::FORBIDDEN } else { status };
    with_headers(Refusal::from(Problem::new(status, "", message)).into_response())
}

fn with_headers(mut response: Response) -> Response {
    let fixed = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
    response.headers_mut().extend(HEADERS.map(fixed));
    response
}

pub(super) fn forged() -> Problem {
    let message = "the form did not come from a page of this console and this session, so nothing was done. \
                   Load the page again";
    Problem::new(StatusCode::FORBIDDEN, "forged", message)
}

/// A stranger can point a name of theirs at this address, and their pages would then pass for the console's own.
fn is_own_host(host: &str, service: &Shared) -> bool {
    let name_in = |text: &str| Some(text.parse::<Authority>().ok()?.host().to_ascii_lowercase());
    let Some(name) = name_in(host) else { return false };
    let mut named = service.options.console_hosts.iter().chain([&service.options.listen]);
    name == "localhost"
        || service.options.public_url.as_ref().is_some_and(|url| url.host_str() == Some(&name))
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || named.any(|own| name_in(own).as_ref() == Some(&name))
}

/// A browser sends `Sec-Fetch-Site` to loopback and over TLS, and `Origin` with any form. No page can set either.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    match (header(headers, "sec-fetch-site"), header(headers, "origin")) {
        // A proxy may have rewritten `Host`, so the browser's own word counts first.
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => (origin.split_once("://").zip(header(headers, "host")))
            .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host)),
        (None, None) => false,
    }
}
