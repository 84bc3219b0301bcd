//! Sessions: signing in and out, and the proof that a form is from a session's own page.
//!
//! The cookie is a secret of its own, and no use to the API. The journal keeps its hash, so any instance knows it.

use std::time::Duration;

use askama::Template;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::header::{COOKIE, HeaderName, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};

use super::{Frame, Problem, Proof, Refusal, Request, Result, Shared, field, respond, sentence};
use crate::adapters::service::body;
use crate::adapters::service::request::{header, require};
use crate::digest::digest;
use crate::runtime::{Role, Token};

const COOKIE_NAME: &str = "tidegate_session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// The token that the request's session was begun with, while both are in force.
pub(super) async fn caller(service: &Shared, headers: &HeaderMap) -> Result<Option<Token>> {
    let Some(secret) = cookie_value(headers, COOKIE_NAME).map(str::to_owned) else { return Ok(None) };
    let token = service.with_store(move |store| store.token_of_session(&secret)).await?;
    token.map(|token| service.admit(token)).transpose()
}

pub(super) fn cookie_value<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(name, _)| *name == wanted).map(|(_, value)| value)
}

pub(super) fn proof(request: &Request) -> Proof {
    let secret = cookie_value(&request.head.headers, COOKIE_NAME).unwrap_or_default();
    let session = digest(format!("form {secret}").as_bytes());
    Proof { session, nonce: fastrand::u64(..) }
}

pub(super) fn has_proof(request: &Request) -> bool {
    // Digests are compared, so that the time it takes tells nothing of the proof.
    digest(field(&request.body, "proof").as_bytes()) == digest(proof(request).session.as_bytes())
}

pub(super) fn frame(request: &Request) -> Frame {
    Frame {
        session: Some((request.caller.name.clone(), proof(request))),
        place: request.head.uri.path().to_owned(),
    }
}

#[derive(Template)]
#[template(path = "sign_in.html", config = "src/adapters/console/askama.toml")]
struct Page<'a> {
    frame: Frame,
    next: &'a str,
    refusal: Option<String>,
    /// Where signing in through the identity provider begins, and that provider's host.
    provider: Option<(String, String)>,
    /// The playground's fields, which are to outlast the sign-in.
    kept: Vec<(&'static str, String)>,
}

impl<'a> Page<'a> {
    fn new(service: &Shared, next: &'a str, refusal: Option<String>, form: &[u8]) -> Self {
        let kept = ["policy", "tools", "trace"].map(|name| (name, field(form, name)));
        let kept = kept.into_iter().filter(|(_, text)| !text.is_empty()).collect();
        let next = own_page(next);
        // It must begin under the name that the provider sends people back to, or the cookie would not come back.
        let address = format!("{}/sign-in/provider?next={next}", service.public_url);
        let issuer =
            service.options.identity_provider.as_ref().and_then(|own| url::Url::parse(&own.issuer).ok());
        let provider = issuer.map(|issuer| (address, issuer.host_str().unwrap_or_default().to_owned()));
        Self { frame: Frame::default(), next, refusal, provider, kept }
    }
}

/// The address if it is one of the console's pages, so that signing in leads nowhere else.
pub(super) fn own_page(address: &str) -> &str {
    let is_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_own = matches!(address, "/tasks" | "/rules" | "/playground")
        || address.strip_prefix("/tasks/").is_some_and(is_id);
    if is_own { address } else { "/" }
}

/// Signing in then leads back to the page at this path, or to the page that its form was on.
pub(super) fn send_to_sign_in(path: &str) -> Response {
    match own_page(&Vec::from_iter(path.split('/').take(3)).join("/")) {
        "/" => Redirect::to("/sign-in").into_response(),
        next => Redirect::to(&format!("/sign-in?next={next}")).into_response(),
    }
}

pub(super) async fn ask(State(service): State<Shared>, RawQuery(query): RawQuery) -> Response {
    let next = field(query.unwrap_or_default().as_bytes(), "next");
    respond(StatusCode::OK, &Page::new(&service, &next, None, &[]))
}

/// Answers the playground's form once its session is over.
pub(super) fn ask_and_keep(service: &Shared, form: &[u8]) -> Response {
    respond(StatusCode::OK, &Page::new(service, "/playground", None, form))
}

pub(super) async fn sign_in(
    State(service): State<Shared>,
    headers: HeaderMap,
    form: Body,
) -> Result<Response, Refusal> {
    let form = body::read(form, &service.options).await?;
    let (next, token) = (field(&form, "next"), service.authenticate(&field(&form, "token")).await);
    let token = match token.and_then(|token| require(&token, &[Role::Approver]).map(|()| token)) {
        Ok(token) => token,
        Err(problem) => return Ok(refuse(&service, &next, &problem, &form)),
    };
    let cookie = begin(&service, token, is_over_tls(&headers)).await?;
    // After a 307 the browser sends the form on, with what it has kept.
    let has_kept = next == "/playground" && !field(&form, "kept").is_empty();
    let onward = if has_kept { Redirect::temporary } else { Redirect::to };
    Ok(([cookie], onward(own_page(&next))).into_response())
}

/// The page for signing in, with why the last attempt failed.
pub(super) fn refuse(service: &Shared, next: &str, problem: &Problem, form: &[u8]) -> Response {
    // A 401 would have to name a scheme of HTTP's own.
    let status = Some(problem.status).filter(|status| *status != StatusCode::UNAUTHORIZED);
    respond(status.unwrap_or(StatusCode::FORBIDDEN), &Page::new(service, next, Some(sentence(problem)), form))
}

/// Begins a session for the token's holder, and gives the header that sets its cookie.
pub(super) async fn begin(service: &Shared, token: Token, has_tls: bool) -> Result<(HeaderName, String)> {
    let secret = service.with_store(move |store| store.begin_session(&token, LIFETIME)).await?;
    Ok(cookie(COOKIE_NAME, &secret, LIFETIME, has_tls))
}

pub(super) fn sign_out(request: &Request) -> Result<Response> {
    let headers = &request.head.headers;
    request.store().end_session(cookie_value(headers, COOKIE_NAME).unwrap_or_default())?;
    Ok(([cookie(COOKIE_NAME, "", Duration::ZERO, is_over_tls(headers))], Redirect::to("/sign-in"))
        .into_response())
}

/// Whether a form was sent from a page that came over TLS, perhaps a proxy's.
fn is_over_tls(headers: &HeaderMap) -> bool {
    header(headers, "origin").is_some_and(|origin| origin.starts_with("https://"))
}

/// `Lax` lets a link in a chat lead to a task. No page changes anything by being loaded.
pub(super) fn cookie(name: &str, value: &str, lifetime: Duration, has_tls: bool) -> (HeaderName, String) {
    let (seconds, secure) = (lifetime.as_secs(), if has_tls { "; Secure" } else { "" });
    (SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
}
