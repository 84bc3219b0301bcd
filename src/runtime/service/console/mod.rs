//! The pages on which a person decides. They are made here, have no script, and load only their style sheet.
//!
//! All that they show is hostile text. Markup is written only in the templates, which escape what they are given.

mod card;
mod changes;
mod decide;
mod guard;
mod list;
mod playground;
mod session;
mod task;
mod text;
mod timeline;
mod why;

use askama::Template;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::Shared;
use super::problem::Problem;
use crate::gate::Lineage;
use crate::runtime::RuntimeError;
use session::Session;
use text::Text;

pub(super) fn router(service: &Shared) -> Router<Shared> {
    let style = [Lineage::STYLE, include_str!("pages/style.css")].concat();
    Router::new()
        .route("/", get(list::inbox))
        .route("/tasks", get(list::all))
        .route("/tasks/{id}", get(task::show))
        .route("/tasks/{id}/diff", get(task::diff))
        .route("/tasks/{id}/{verb}", post(decide::on_task))
        .route("/tasks/{id}/actions/{number}/{verb}", post(decide::on_action))
        .route("/playground", get(playground::example).post(playground::check))
        .route("/sign-in", get(session::ask).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/console.css", get(async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], style)))
        .route_layer(axum::middleware::from_fn_with_state(service.clone(), guard::guard))
}

/// What surrounds every page.
#[derive(Default)]
struct Frame {
    session: Option<Session>,
    /// The address of the part of the console that the page is in.
    place: &'static str,
}

impl Frame {
    fn new(session: Session, place: &'static str) -> Self {
        Self { session: Some(session), place }
    }

    fn is_at(&self, address: &str) -> bool {
        self.place == address
    }
}

fn respond(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(page) => (status, Html(page)).into_response(),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "The page could not be made.").into_response(),
    }
}

type Answer = Result<Response, Refusal>;

/// A [`Problem`] as a page, or the way to signing in.
enum Refusal {
    Problem(Problem),
    /// With the address to come back to.
    SignIn(String),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<RuntimeError> for Refusal {
    fn from(error: RuntimeError) -> Self {
        Self::Problem(error.into())
    }
}

#[derive(Template)]
#[template(path = "refusal.html", config = "src/runtime/service/console/askama.toml")]
struct RefusalPage {
    frame: Frame,
    title: &'static str,
    message: String,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let problem = match self {
            Self::Problem(problem) => problem,
            Self::SignIn(next) => return session::send_to_sign_in(&next),
        };
        let title = match problem.status {
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_server_error() => "Something went wrong",
            _ => "That was refused",
        };
        respond(problem.status, &RefusalPage { frame: Frame::default(), title, message: sentence(&problem) })
    }
}

fn sentence(problem: &Problem) -> String {
    // The API's words for this speak of idempotency keys.
    if problem.error == "unavailable" {
        return "The store cannot be used now, and the service's log says why. Reload the page to see where things stand."
            .to_owned();
    }
    let mut characters = problem.message.trim_end_matches('.').chars();
    let first = characters.next().unwrap_or_default();
    format!("{}{}.", first.to_ascii_uppercase(), characters.as_str())
}
