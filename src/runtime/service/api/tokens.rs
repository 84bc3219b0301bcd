//! Adds, lists and revokes tokens.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::runtime::service::access::{self, Caller};
use crate::runtime::service::body::{Path, Posted, word};
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::view::{time, words};
use crate::runtime::service::{self, Role, Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct Token {
    id: String,
    /// Who holds it. Tokens with one name have one role, and share their transactions.
    name: String,
    #[schema(value_type = words::Role)]
    role: Role,
    #[schema(format = DateTime)]
    created: String,
    revoked: bool,
}

impl From<service::Token> for Token {
    fn from(service::Token { id, name, role, created, is_revoked }: service::Token) -> Self {
        Self { id, name, role, created: time(created), revoked: is_revoked }
    }
}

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
    #[schema(value_type = words::Role)]
    role: Role,
}

#[derive(Serialize, ToSchema)]
pub(super) struct IssuedToken {
    #[serde(flatten)]
    token: Token,
    /// What its holder sends. It is not kept, so the answer to a retry has none.
    secret: Option<String>,
}

/// List the tokens
///
/// For the role `admin`.
#[utoipa::path(get, path = "/v1/tokens", tag = "tokens", responses((status = 200, description = "Oldest first", body = Tokens)))]
pub(super) async fn list_tokens(State(service): State<Shared>, caller: Caller) -> Result<Json<Tokens>> {
    caller.require(&[Role::Admin])?;
    let tokens = service.blocking(|service| Ok(service.store.tokens()?)).await?;
    Ok(Json(Tokens { tokens: tokens.into_iter().map(Token::from).collect() }))
}

/// Make a token
///
/// For the role `admin`.
#[utoipa::path(post, path = "/v1/tokens", tag = "tokens", request_body = NewToken, responses(
    (status = 201, description = "The token", body = IssuedToken),
))]
pub(super) async fn add_token(State(service): State<Shared>, posted: Posted) -> Result<(StatusCode, Answer)> {
    posted.caller.require(&[Role::Admin])?;
    let NewToken { name, role } = posted.read()?;
    if !access::is_name(&name) {
        return Err(Problem::malformed(access::NAME_RULE));
    }
    let issued = service.blocking(move |service| {
        let (journal, Posted { caller, once, .. }) = (service.store.journal()?, &posted);
        once.only(&journal, || {
            let (token, secret) = access::add(&journal, &name, role, &caller.person())?;
            let mut answer =
                once.answer(&journal, None, &IssuedToken { token: token.into(), secret: None })?;
            answer["secret"] = secret.into();
            Ok(answer)
        })
    });
    Ok((StatusCode::CREATED, Ok(Json(issued.await?))))
}

/// Revoke a token
///
/// For the role `admin`.
#[utoipa::path(post, path = "/v1/tokens/{id}/revoke", tag = "tokens", params(("id" = String, Path)), responses(
    (status = 200, description = "It is revoked", body = Token),
))]
pub(super) async fn revoke_token(
    State(service): State<Shared>,
    Path(id): Path<String>,
    posted: Posted,
) -> Answer {
    posted.caller.require(&[Role::Admin])?;
    let revoked = service.blocking(move |service| {
        let (journal, Posted { caller, once, .. }) = (service.store.journal()?, &posted);
        once.only(&journal, || {
            let token = access::revoke(&journal, &id, &caller.person())?.map(Token::from);
            once.answer(&journal, None, &token.ok_or_else(|| Problem::not_found("there is no such token"))?)
        })
    });
    revoked.await.map(Json)
}
