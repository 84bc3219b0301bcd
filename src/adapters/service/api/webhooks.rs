//! The routes that add, list and remove webhooks.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, Request, Result};
use crate::adapters::service::body::word;
use crate::runtime::{Webhook, WebhookFormat};

#[derive(Serialize, ToSchema)]
pub(super) struct Webhooks {
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewWebhook {
    /// HTTPS, or HTTP on the service's own machine.
    url: String,
    #[serde(default, deserialize_with = "word")]
    format: WebhookFormat,
    /// It is told only of these groups' tasks. By default, of all.
    #[serde(default)]
    groups: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AddedWebhook {
    #[serde(flatten)]
    webhook: Webhook,
    /// The key of its Standard Webhooks signatures. It is shown once, so the answer to a retry has none.
    secret: Option<String>,
}

/// List the webhooks, each with its last failure
#[utoipa::path(get, path = "/v1/webhooks", responses((status = 200, description = "Oldest first", body = Webhooks)))]
pub(super) fn list_webhooks(request: &Request) -> Result<Json<Webhooks>> {
    Ok(Json(Webhooks { webhooks: request.store().webhooks()? }))
}

/// Add a webhook
///
/// From now on it is sent `task.held`, `effect.doubtful`, `effect.stuck` and `task.settled`.
#[utoipa::path(post, path = "/v1/webhooks", request_body = NewWebhook,
    responses((status = 201, description = "The webhook", body = AddedWebhook)))]
pub(super) fn add_webhook(request: &Request) -> Result<(StatusCode, Json<Value>)> {
    let NewWebhook { url, format, groups } = request.json()?;
    request.create_with_secret(|| {
        let (webhook, secret) =
            request.store().add_webhook(&url, format, &groups, &request.caller.person())?;
        Ok((json!(AddedWebhook { webhook, secret: None }), secret))
    })
}

/// Remove a webhook
#[utoipa::path(post, path = "/v1/webhooks/{id}/remove",
    responses((status = 200, description = "It is removed", body = Webhook)))]
pub(super) fn remove_webhook(request: &Request) -> Answer {
    let (id, person) = (request.parameter("id"), request.caller.person());
    Ok(Json(request.client.once(None, || Ok(json!(request.store().remove_webhook(id, &person)?)))?))
}
