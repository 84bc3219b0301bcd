//! The routes that say how this instance is doing.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Request, Result, Shared};
use crate::runtime::Store;

#[derive(Serialize, ToSchema)]
pub(super) struct Health {
    /// Always `ok`.
    status: String,
}

/// Say whether this instance can reach its store and its policy
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It can", body = Health)))]
pub(super) async fn health(State(service): State<Shared>) -> Result<Json<Health>> {
    service.with_store(Store::current_policy).await?;
    Ok(Json(Health { status: "ok".to_owned() }))
}

/// Give metrics for Prometheus
#[utoipa::path(get, path = "/metrics",
    responses((status = 200, description = "The metrics", body = String, content_type = "application/openmetrics-text")))]
pub(super) fn metrics(request: &Request) -> Result<impl IntoResponse + use<>> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], request.service.metrics.text(request.store())?))
}
