//! Signing in and out, and the forms that a session sends.
//!
//! The cookie is a secret of its own, and no use to the API. The journal keeps its hash, so any instance knows it.

use std::collections::HashMap;
use std::time::Duration;

use askama::Template;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use url::form_urlencoded;

use super::{Answer, Frame, Refusal, guard, respond, sentence};
use crate::digest::{digest, hex};
use crate::runtime::service::access::Caller;
use crate::runtime::service::body::{Limited, Query};
use crate::runtime::service::problem::Problem;
use crate::runtime::service::{Role, Service, Shared};
use crate::runtime::{later, random};

const COOKIE: &str = "tidegate_session";
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// A person who has signed in with a token that may approve, and that is still in force.
#[derive(Clone)]
pub(super) struct Session {
    pub caller: Caller,
    secret: String,
}

/// The field by which a form shows that it is from a page that this session was given.
#[derive(Template)]
#[template(ext = "html", source = r#"<input type="hidden" name="proof" value="{{ value }}">"#)]
pub(super) struct Proof {
    value: String,
}

impl askama::filters::HtmlSafe for Proof {}

impl Session {
    pub(super) fn proof(&self) -> Proof {
        Proof { value: digest(format!("form {}", self.secret).as_bytes()) }
    }
}

impl FromRequestParts<Shared> for Session {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Shared) -> Result<Self, Refusal> {
        let sign_in = || {
            // A form leads back to the page that it was on.
            let page = Vec::from_iter(parts.uri.path().split('/').take(3)).join("/");
            Refusal::SignIn(page)
        };
        let cookies =
            parts.headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
        let mut pairs =
            cookies.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        let secret = pairs.find(|(name, _)| *name == COOKIE).ok_or_else(sign_in)?.1.to_owned();
        let hash = digest(secret.as_bytes());
        let token = service.blocking(move |service| Ok(service.store.journal()?.session(&hash)?)).await?;
        match service.admit(token) {
            Ok(caller) => Ok(Self { caller, secret }),
            Err(problem) if problem.status == StatusCode::UNAUTHORIZED => Err(sign_in()),
            Err(problem) => Err(problem.into()),
        }
    }
}

/// The fields of a form.
pub(super) struct Fields(HashMap<String, String>);

impl Fields {
    /// Empty, if it was not sent.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl FromRequest<Shared> for Fields {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Shared) -> Result<Self, Refusal> {
        let Limited(body) = Limited::from_request(request, service).await?;
        Ok(Self(form_urlencoded::parse(&body).into_owned().collect()))
    }
}

/// A form that has its session's [`Proof`].
pub(super) struct Form(pub Session, pub Fields);

impl FromRequest<Shared> for Form {
    type Rejection = Refusal;

    async fn from_request(request: Request, service: &Shared) -> Result<Self, Refusal> {
        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, service).await?;
        let fields = Fields::from_request(Request::new(body), service).await?;
        // Digests are compared, so that the time it takes tells nothing of the proof.
        match digest(fields.get("proof").as_bytes()) == digest(session.proof().value.as_bytes()) {
            true => Ok(Self(session, fields)),
            false => Err(guard::forged().into()),
        }
    }
}

#[derive(Template)]
#[template(path = "sign_in.html", config = "src/runtime/service/console/askama.toml")]
struct Page<'a> {
    frame: Frame,
    next: &'a str,
    refusal: Option<String>,
}

/// The address if it is one of the console's pages, so that signing in leads nowhere else.
fn own_page(address: &str) -> &str {
    let is_id = |id: &str| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_own =
        matches!(address, "/tasks" | "/playground") || address.strip_prefix("/tasks/").is_some_and(is_id);
    if is_own { address } else { "/" }
}

pub(super) fn send_to_sign_in(next: &str) -> Response {
    match own_page(next) {
        "/" => Redirect::to("/sign-in"),
        next => Redirect::to(&format!("/sign-in?next={next}")),
    }
    .into_response()
}

#[derive(Deserialize)]
pub(super) struct Next {
    #[serde(default)]
    next: String,
}

pub(super) async fn ask(Query(Next { next }): Query<Next>) -> Response {
    respond(StatusCode::OK, &Page { frame: Frame::default(), next: own_page(&next), refusal: None })
}

pub(super) async fn sign_in(State(service): State<Shared>, headers: HeaderMap, fields: Fields) -> Answer {
    let next = own_page(fields.get("next"));
    let caller = service.authenticate(fields.get("token").trim()).await;
    let caller = match caller.and_then(|caller| caller.require(&[Role::Approver]).map(|()| caller)) {
        Ok(caller) => caller,
        Err(problem) => {
            // A 401 would have to name a scheme of HTTP's own.
            let status = Some(problem.status).filter(|status| *status != StatusCode::UNAUTHORIZED);
            let page = Page { frame: Frame::default(), next, refusal: Some(sentence(&problem)) };
            return Ok(respond(status.unwrap_or(StatusCode::FORBIDDEN), &page));
        }
    };
    let secret = hex(&random::<32>()?);
    let hash = digest(secret.as_bytes());
    let begin = move |service: &Service| {
        service.store.journal()?.add_session(&hash, &caller.token, later(LIFETIME)).map_err(Problem::from)
    };
    service.blocking(begin).await?;
    Ok((cookie(&secret, LIFETIME, &headers), Redirect::to(next)).into_response())
}

pub(super) async fn sign_out(
    State(service): State<Shared>,
    headers: HeaderMap,
    Form(session, _): Form,
) -> Answer {
    let hash = digest(session.secret.as_bytes());
    service.blocking(move |service| Ok(service.store.journal()?.end_session(&hash)?)).await?;
    Ok((cookie("", Duration::ZERO, &headers), Redirect::to("/sign-in")).into_response())
}

/// `Lax` lets a link in a chat lead to a task. No page changes anything by being loaded.
fn cookie(secret: &str, lifetime: Duration, headers: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let has_tls = guard::header(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
    let (seconds, secure) = (lifetime.as_secs(), if has_tls { "; Secure" } else { "" });
    [(
        header::SET_COOKIE,
        format!("{COOKIE}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}
