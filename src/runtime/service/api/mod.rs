//! The routes, and the OpenAPI document that is made from them.

mod approvals;
mod audit;
mod check;
mod delivery;
mod events;
mod instance;
mod policy;
mod tokens;
mod transactions;

use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use utoipa::{IntoParams, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::problem::{Problem, Result};

type Answer = Result<axum::Json<Json>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Tidegate", description = "Makes one task of a tool-using AI agent a transaction."),
    components(schemas(Problem))
)]
struct Document;

pub(super) fn router() -> Router<Shared> {
    let (router, document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(check::check))
        .routes(routes!(transactions::begin, transactions::list))
        .routes(routes!(transactions::show))
        .routes(routes!(events::add_message))
        .routes(routes!(events::add_grant))
        .routes(routes!(events::add_calls))
        .routes(routes!(events::add_result))
        .routes(routes!(transactions::validate))
        .routes(routes!(transactions::commit))
        .routes(routes!(transactions::abort))
        .routes(routes!(transactions::end_conversation))
        .routes(routes!(delivery::lease))
        .routes(routes!(delivery::acknowledge))
        .routes(routes!(approvals::list_waiting))
        .routes(routes!(approvals::review))
        .routes(routes!(approvals::trace))
        .routes(routes!(approvals::approve))
        .routes(routes!(approvals::deny))
        .routes(routes!(approvals::resolve))
        .routes(routes!(approvals::repair))
        .routes(routes!(audit::read_audit))
        .routes(routes!(audit::verify_audit))
        .routes(routes!(instance::health))
        .routes(routes!(instance::metrics))
        .routes(routes!(policy::show_policy, policy::replace_policy))
        .routes(routes!(policy::reload_policy))
        .routes(routes!(tokens::list_tokens, tokens::add_token))
        .routes(routes!(tokens::revoke_token))
        .split_for_parts();
    let document = axum::body::Bytes::from(with_common_parts(json!(document)).to_string());
    router.route("/openapi.json", get(async move || ([(header::CONTENT_TYPE, "application/json")], document)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Id {
    /// The transaction.
    id: String,
}

/// Where a page starts, and how long it is.
fn page_size(after: Option<i64>, limit: Option<i64>) -> Result<(i64, i64)> {
    match (after.unwrap_or(0), limit.unwrap_or(100)) {
        page @ (0.., 1..=1000) => Ok(page),
        _ => Err(Problem::malformed("`after` must be 0 or more, and `limit` from 1 to 1000")),
    }
}

/// From a second to a year.
fn within(name: &str, seconds: u32) -> Result<Duration> {
    match seconds {
        1..=31_536_000 => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Problem::malformed(format!("`{name}` must be from 1 to 31536000 seconds"))),
    }
}

/// Adds what the extractors give every operation: tokens, idempotency keys and refusals.
fn with_common_parts(mut document: Json) -> Json {
    const REFUSALS: [(&str, &str); 7] = [
        ("400", "The request does not fit this document"),
        ("401", "The token is missing, unknown or revoked"),
        ("403", "The token's role does not allow it"),
        ("404", "There is no such thing, or it is another agent's"),
        ("409", "It cannot be done as things stand. If the error is `busy`, try again"),
        ("422", "What was sent makes no sense, or its idempotency key was used for another request"),
        ("429", "Too many requests"),
    ];
    const OF_BODIES: [(&str, &str); 3] = [
        ("408", "The body came too slowly"),
        ("413", "The body is too large, or nests too deep"),
        ("415", "The body is not JSON"),
    ];
    let key = json!({
        "name": "Idempotency-Key", "in": "header", "required": false,
        "description": "Unique to the request. For a day, sending it again does nothing twice and gets the same answer.",
        "schema": { "type": "string", "pattern": "^[!-~]{1,255}$" },
    });
    let problem = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            let mut refusals = vec![("503", "The store cannot be used now")];
            if path != "/healthz" {
                operation["security"] = json!([{ "token": [] }]);
                refusals.extend(REFUSALS);
            }
            if method != "get" {
                let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
                parameters.push(key.clone());
                operation["parameters"] = parameters.into();
                refusals.extend(OF_BODIES);
            }
            for (status, description) in refusals {
                operation["responses"][status] = json!({ "description": description, "content": problem });
            }
        }
    }
    document
}
