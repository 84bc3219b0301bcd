//! The routes that add, list and revoke tokens.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, Request, Result};
use crate::adapters::service::body::word;
use crate::runtime::{Role, Token};

#[derive(Serialize, ToSchema)]
pub(super) struct Tokens {
    tokens: Vec<Token>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewToken {
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$")]
    name: String,
    #[serde(deserialize_with = "word")]
    role: Role,
    /// An approver sees and approves the tasks of these, and an agent's tasks belong to them. By default, `default`.
    #[serde(default)]
    groups: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct IssuedToken {
    #[serde(flatten)]
    token: Token,
    /// What its holder sends. It is not kept, so the answer to a retry has none.
    secret: Option<String>,
}

/// List the tokens
#[utoipa::path(get, path = "/v1/tokens",
    responses((status = 200, description = "Oldest first", body = Tokens)))]
pub(super) fn list_tokens(request: &Request) -> Result<Json<Tokens>> {
    Ok(Json(Tokens { tokens: request.store().tokens()? }))
}

/// Make a token
#[utoipa::path(post, path = "/v1/tokens", request_body = NewToken,
    responses((status = 201, description = "The token", body = IssuedToken)))]
pub(super) fn add_token(request: &Request) -> Result<(StatusCode, Json<Value>)> {
    let (NewToken { name, role, groups }, person) = (request.json()?, request.caller.person());
    request.create_with_secret(|| {
        let (token, secret) = request.store().add_token_in_groups(&name, role, &groups, &person)?;
        Ok((json!(IssuedToken { token, secret: None }), secret))
    })
}

/// Revoke a token
#[utoipa::path(post, path = "/v1/tokens/{id}/revoke",
    responses((status = 200, description = "It is revoked", body = Token)))]
pub(super) fn revoke_token(request: &Request) -> Answer {
    let (id, person) = (request.parameter("id"), request.caller.person());
    Ok(Json(request.client.once(None, || Ok(json!(request.store().revoke_token(id, &person)?)))?))
}
