//! How this instance is doing.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::runtime::service::access::Caller;
use crate::runtime::service::problem::Result;
use crate::runtime::service::{Role, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    /// Always `ok`.
    status: String,
}

/// Say whether this instance can reach its store and its policy
#[utoipa::path(get, path = "/healthz", tag = "instance", responses((status = 200, description = "It can", body = Health)))]
pub(super) async fn health(State(service): State<Shared>) -> Result<Json<Health>> {
    service.blocking(|service| Ok(service.store.journal()?.current_policy()?)).await?;
    Ok(Json(Health { status: "ok".to_owned() }))
}

/// Give metrics for Prometheus
///
/// For the role `monitor`.
#[utoipa::path(get, path = "/metrics", tag = "instance", responses(
    (status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text"),
))]
pub(super) async fn metrics(State(service): State<Shared>, caller: Caller) -> Result<impl IntoResponse> {
    caller.require(&[Role::Monitor])?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let unsettled = service.blocking(|service| Ok(service.store.journal()?.count_unsettled()?)).await?;
    Ok(([(header::CONTENT_TYPE, kind)], service.metrics.text(&unsettled)))
}
