//! The console: the web pages on which a person decides. They have no script, and load only their style sheet.
//!
//! All that they show is hostile text. Markup is written only in the templates, which escape what they are given.

mod card;
mod changes;
mod decide;
mod guard;
mod list;
mod look;
mod masker;
mod oidc;
mod passage;
mod playground;
mod rules;
mod session;
mod status;
mod task;
mod text;
mod timeline;
mod why;

use askama::Template;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};

use super::service::instance::Shared;
use super::service::problem::{Problem, Result};
use super::service::request::Request;
use super::service::threads::Pool;
use crate::gate::Lineage;
use crate::runtime::Role;
pub(super) use guard::errors_as_pages;
pub use oidc::IdentityProvider;
use text::Text;

pub(super) fn router(service: &Shared) -> Router<Shared> {
    let style = [Lineage::STYLE, include_str!("pages/style.css")].concat();
    let route = |method, pool, handler| {
        on(method, move |State(service), request| handle(service, pool, request, handler))
    };
    let page = |handler| route(MethodFilter::GET, Pool::Workers, handler);
    let form = |pool, handler| route(MethodFilter::POST, pool, handler);
    Router::new()
        .route("/", page(list::show))
        .route("/tasks", page(list::show))
        .route("/tasks/{id}", page(task::show))
        .route("/tasks/{id}/diff", form(Pool::Workers, task::diff))
        .route("/tasks/{id}/reveal", form(Pool::Workers, task::reveal))
        .route("/tasks/{id}/{verb}", form(Pool::Senders, decide::decide))
        .route("/tasks/{id}/actions/{number}/{verb}", form(Pool::Senders, decide::decide))
        .route("/rules", route(MethodFilter::GET, Pool::Computing, rules::show))
        .route("/playground", page(playground::example).merge(form(Pool::Playground, playground::check)))
        .route("/sign-in", get(session::ask).post(session::sign_in))
        .route("/sign-in/provider", get(oidc::begin))
        .route("/sign-in/callback", get(oidc::finish))
        .route("/sign-out", form(Pool::Workers, session::sign_out))
        .route("/console.css", get(async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], style)))
        .route_layer(axum::middleware::from_fn_with_state(service.clone(), guard::guard))
}

/// Runs the handler for a person who has signed in, and only for a form that is from a page of their session.
async fn handle(
    service: Shared,
    pool: Pool,
    request: axum::extract::Request,
    handler: fn(&Request) -> Result<Response>,
) -> Result<Response, Refusal> {
    let is_playground = request.uri().path() == "/playground" && !request.method().is_safe();
    let Some(caller) = session::caller(&service, request.headers()).await? else {
        if is_playground {
            let form = super::service::body::read(request.into_body(), &service.options).await?;
            return Ok(session::ask_and_keep(&service, &form));
        }
        return Ok(session::send_to_sign_in(request.uri().path()));
    };
    let checked = move |request: &Request| match request.head.method.is_safe() || session::has_proof(request)
    {
        true => handler(request),
        false if is_playground => Ok(playground::unchecked(request, guard::forged())),
        false => Err(guard::forged()),
    };
    Ok(Request::handle(service, caller, &[Role::Approver], pool, request, checked).await?)
}

/// What surrounds every page. The default is for someone who has not signed in.
#[derive(Default)]
struct Frame {
    /// The person's name, and the field that each of their forms must have.
    session: Option<(String, Proof)>,
    /// The page's path.
    place: String,
}

/// The fields by which a form shows that it is from a page that this session was given, and from which one.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<input type="hidden" name="proof" value="{{ session }}"><input type="hidden" name="nonce" value="{{ nonce }}">"#
)]
struct Proof {
    session: String,
    nonce: u64,
}

impl askama::filters::HtmlSafe for Proof {}

/// The value of a field of the form. Empty, if it was not sent.
fn field(form: &[u8], name: &str) -> String {
    super::service::body::form_values(form, name).last().unwrap_or_default().into_owned()
}

fn respond(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(page) => (status, Html(page)).into_response(),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "The page could not be made.").into_response(),
    }
}

/// A [`Problem`], as a page.
#[derive(Template)]
#[template(path = "refusal.html", config = "src/adapters/console/askama.toml")]
struct Refusal {
    frame: Frame,
    status: StatusCode,
    title: &'static str,
    message: String,
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let title = match problem.status {
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_server_error() => "Something went wrong",
            _ => "That was refused",
        };
        Self { frame: Frame::default(), status: problem.status, title, message: sentence(&problem) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        respond(self.status, &self)
    }
}

fn sentence(problem: &Problem) -> String {
    // The API's words for this speak of idempotency keys.
    if problem.error == "unavailable" {
        return "The store cannot be used now, and the service's log says why. Reload the page to see where things stand."
            .to_owned();
    }
    if problem.error == "busy" {
        return "Something else is at work on this task, so nothing was done. Look again in a moment."
            .to_owned();
    }
    let mut characters = problem.message.trim_end_matches('.').chars();
    let first = characters.next().unwrap_or_default();
    format!("{}{}.", first.to_ascii_uppercase(), characters.as_str())
}
