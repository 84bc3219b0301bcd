//! The API's routes, and the OpenAPI document that is made from them.

mod approvals;
mod audit;
mod check;
mod delivery;
mod events;
mod instance;
mod policy;
mod stops;
mod tokens;
mod transactions;
mod webhooks;

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep_until};
use utoipa::{IntoParams, OpenApi};

use super::instance::Shared;
use super::problem::{Problem, Result};
use super::request::{Request, header};
use super::threads::Pool;
use super::waiting::Unchanged;
use crate::runtime::Role;

type Answer = Result<axum::Json<Json>>;

/// An operation that needs a token. Its method and path are in the document, under its name.
struct Route {
    name: &'static str,
    roles: &'static [Role],
    pool: Pool,
    handler: fn(&Request) -> Result<Response>,
}

/// Defines `Document` and `ROUTES` from one list of handlers, each with the roles that may call it and its pool of threads.
macro_rules! routes {
    ($($module:ident::$handler:ident for $($role:ident)|+ on $pool:ident;)*) => {
        #[derive(OpenApi)]
        #[openapi(
            info(title = "Tidegate", description = "Makes one task of a tool-using AI agent a transaction."),
            paths($($module::$handler,)* instance::health),
            components(schemas(Problem))
        )]
        struct Document;

        const ROUTES: &[Route] = &[$(Route {
            name: stringify!($handler),
            roles: &[$(Role::$role),+],
            pool: Pool::$pool,
            handler: |request| $module::$handler(request).map(IntoResponse::into_response),
        }),*];
    };
}

routes! {
    check::check for Agent | Approver on Computing;
    transactions::begin for Agent on Workers;
    transactions::list for Agent | Approver on Workers;
    transactions::show for Agent | Approver on Workers;
    transactions::wait for Agent | Approver on Workers;
    events::add_message for Agent on Workers;
    events::add_grant for Agent on Workers;
    events::add_calls for Agent on Senders;
    events::add_result for Agent on Workers;
    transactions::validate for Agent | Approver on Workers;
    transactions::commit for Agent on Senders;
    transactions::abort for Agent | Approver on Senders;
    transactions::end_conversation for Agent on Workers;
    delivery::lease for Agent on Senders;
    delivery::acknowledge for Agent on Senders;
    approvals::list_waiting for Approver on Workers;
    approvals::review for Approver on Workers;
    approvals::trace for Approver on Workers;
    approvals::approve for Approver on Senders;
    approvals::deny for Approver on Senders;
    approvals::withdraw for Approver on Senders;
    approvals::resolve for Approver on Senders;
    approvals::repair for Approver on Senders;
    audit::read_audit for Approver on Workers;
    audit::verify_audit for Approver on Computing;
    instance::metrics for Monitor on Workers;
    policy::show_policy for Approver on Workers;
    policy::fetch_policy for Laptop on Workers;
    policy::replace_policy for Admin on Workers;
    policy::reload_policy for Admin on Workers;
    policy::observe_policy for Admin on Workers;
    policy::report_candidate for Approver on Workers;
    policy::remove_candidate for Admin on Workers;
    stops::report_stops for Laptop on Workers;
    stops::list_stops for Approver on Workers;
    stops::count_rules for Approver on Computing;
    tokens::list_tokens for Admin on Workers;
    tokens::add_token for Admin on Workers;
    tokens::revoke_token for Admin on Workers;
    webhooks::list_webhooks for Admin on Workers;
    webhooks::add_webhook for Admin on Workers;
    webhooks::remove_webhook for Admin on Workers;
}

pub(super) fn router() -> Router<Shared> {
    let (mut router, mut document) = (Router::new(), json!(Document::openapi()));
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            let route = ROUTES.iter().find(|route| operation["operationId"] == route.name);
            add_common_parts(operation, method, path, route);
            let filter = match method.as_str() {
                "get" => MethodFilter::GET,
                "put" => MethodFilter::PUT,
                _ => MethodFilter::POST,
            };
            if let Some(route) = route {
                router = router
                    .route(path, on(filter, move |State(service), request| handle(route, service, request)));
            }
        }
    }
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    let document = axum::body::Bytes::from(document.to_string());
    router
        .route("/healthz", get(instance::health))
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
}

/// A handler whose answer is [`Unchanged`] is run again whenever its transaction changes, until its time is up.
async fn handle(route: &Route, service: Shared, request: axum::extract::Request) -> Result<Response> {
    let (began, mut stopping, mut waiter) = (Instant::now(), service.stop.subscribe(), None);
    let (head, mut body) = request.into_parts();
    loop {
        let request = axum::extract::Request::from_parts(head.clone(), std::mem::take(&mut body));
        let response = handle_once(route, service.clone(), request).await?;
        let Some(Unchanged(id, time)) = response.extensions().get().cloned() else { return Ok(response) };
        // It looks once more after joining, since a change may have come just before.
        let Some(waiter) = &mut waiter else {
            waiter = Some(service.waiters.join()?);
            continue;
        };
        tokio::select! {
            () = waiter.hear_of(&id) => {}
            () = sleep_until(began + time) => return Ok(response),
            _ = stopping.changed() => return Ok(response),
        }
    }
}

async fn handle_once(route: &Route, service: Shared, request: axum::extract::Request) -> Result<Response> {
    let given = header(request.headers(), "authorization").and_then(|text| text.split_once(' '));
    let Some((_, secret)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(Problem::unauthenticated("send a token, in the header `Authorization: Bearer TOKEN`"));
    };
    let caller = service.authenticate(secret).await?;
    Request::handle(service, caller, route.roles, route.pool, request, route.handler).await
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// The `next` of the page before.
    #[param(minimum = 0)]
    after: Option<i64>,
    /// By default, 100.
    #[param(value_type = Option<i64>, minimum = 1, maximum = 1000)]
    limit: u16,
}

impl Paging {
    fn of(request: &Request) -> Result<Self> {
        match (request.query("after")?, request.query("limit")?.unwrap_or(100)) {
            (after @ (None | Some(0..)), limit @ 1..=1000) => Ok(Self { after, limit }),
            _ => Err(Problem::malformed("`after` must be 0 or more, and `limit` from 1 to 1000")),
        }
    }
}

/// From a second to a year.
fn within(name: &str, seconds: u32) -> Result<Duration> {
    match seconds {
        1..=31_536_000 => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Problem::malformed(format!("`{name}` must be from 1 to 31536000 seconds"))),
    }
}

/// Describes what [`Request`] does for every operation: roles, the parts of its path, idempotency keys and refusals.
fn add_common_parts(operation: &mut Json, method: &str, path: &str, route: Option<&Route>) {
    const REFUSALS: [(&str, &str); 7] = [
        ("400", "The request does not fit this document"),
        ("401", "The token is missing, unknown or revoked"),
        ("403", "The token's role or groups do not allow it, or its agent is over its quota"),
        ("404", "There is no such thing, or it is another agent's or another group's"),
        ("409", "It cannot be done as things stand. If the error is `busy`, try again"),
        ("422", "What was sent makes no sense, or its idempotency key was used for another request"),
        ("429", "Too many requests"),
    ];
    const OF_BODIES: [(&str, &str); 3] = [
        ("408", "The body came too slowly"),
        ("413", "The body is too large, or nests too deep"),
        ("415", "The body is not JSON"),
    ];
    let (mut refusals, mut parameters) = (vec![("503", "The store cannot be used now")], Vec::new());
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let schema = if name == "number" {
            json!({ "type": "integer", "minimum": 0 })
        } else {
            json!({ "type": "string" })
        };
        parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
    }
    parameters.extend(operation["parameters"].as_array().into_iter().flatten().cloned());
    if let Some(route) = route {
        let roles = Vec::from_iter(route.roles.iter().map(|role| format!("`{role}`"))).join(" or ");
        let more = operation["description"].as_str().unwrap_or_default();
        operation["description"] = format!("For the role {roles}. {more}").trim_end().into();
        operation["security"] = json!([{ "token": [] }]);
        refusals.extend(REFUSALS);
    }
    if method != "get" {
        parameters.push(json!({
            "name": "Idempotency-Key", "in": "header", "required": false,
            "description": "Unique to the request. For a day, sending it again does nothing twice and gets the same answer.",
            "schema": { "type": "string", "pattern": "^[!-~]{1,255}$" },
        }));
        refusals.extend(OF_BODIES);
    }
    operation["parameters"] = parameters.into();
    let problem = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    for (status, description) in refusals {
        operation["responses"][status] = json!({ "description": description, "content": problem });
    }
}
