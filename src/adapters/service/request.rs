//! An authenticated request, as the handlers of the API and of the console are given it.

use std::str::FromStr;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::body;
use super::instance::Shared;
use super::problem::{Problem, Result};
use super::quota::Addition;
use super::threads::Pool;
use crate::digest::digest;
use crate::escape::printable;
use crate::runtime::{
    ClientRequest, Decision, IdempotencyKey, Role, RuntimeError, Store, Token, TransactionId,
};

const LONGEST_KEY: usize = 255;

pub(crate) struct Request {
    pub service: Shared,
    pub caller: Token,
    pub client: ClientRequest,
    pub head: Parts,
    pub body: Bytes,
    parameters: RawPathParams,
    /// The caller acts as an approver, and so reaches the transactions of their groups.
    pub(super) is_approver: bool,
}

impl Request {
    /// Reads the request if the caller has one of the roles, and runs `handler` on a thread of the pool.
    pub(crate) async fn handle(
        service: Shared,
        caller: Token,
        roles: &[Role],
        pool: Pool,
        request: axum::extract::Request,
        handler: impl FnOnce(&Self) -> Result<Response> + Send + 'static,
    ) -> Result<Response> {
        require(&caller, roles)?;
        let (mut head, body) = request.into_parts();
        let parameters = RawPathParams::from_request_parts(&mut head, &()).await;
        let parameters = parameters.map_err(|error| Problem::not_found(printable(&error.body_text())))?;
        let body =
            if head.method.is_safe() { Bytes::new() } else { body::read(body, &service.options).await? };
        let key = idempotency_key(&caller, &head, &body)?;
        let is_approver = roles.contains(&Role::Approver) && caller.has_role(Role::Approver);
        let (shared, name) = (service.clone(), caller.name.clone());
        let work = move || {
            let client = service.client_request(key)?;
            handler(&Self { service, caller, client, head, body, parameters, is_approver })
        };
        shared.threads.run(pool, &name, work).await
    }

    pub(crate) fn store(&self) -> &Store {
        &self.client.store
    }

    /// The part of the path that the route gives this name.
    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.parameters.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value)
    }

    /// The transaction that the path names. Another agent's, or another group's, is said not to exist.
    pub(crate) fn transaction(&self) -> Result<TransactionId> {
        let id = TransactionId::from(self.parameter("id").to_owned());
        let owner = self.store().owner(&id)?;
        let is_visible = match self.is_approver {
            true => self.store().is_visible(&id, self.caller.scope())?,
            false => owner.as_ref() == Some(&self.caller.name),
        };
        if !is_visible {
            return Err(RuntimeError::UnknownTransaction(id).into());
        }
        tracing::Span::current().record("transaction", &id.0);
        Ok(id)
    }

    /// The one transaction of the caller's groups whose id begins so.
    pub(crate) fn find(&self, prefix: &str) -> Result<TransactionId> {
        let id = self.store().find(prefix)?;
        match self.store().is_visible(&id, self.caller.scope())? {
            true => Ok(id),
            false => Err(RuntimeError::UnknownTransaction(id).into()),
        }
    }

    /// The number of the action that the path names.
    pub(crate) fn action(&self) -> Result<usize> {
        self.parameter("number").parse().map_err(|_| Problem::not_found("there is no such action"))
    }

    pub(crate) fn query<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let values = body::form_values(self.head.uri.query().unwrap_or_default().as_bytes(), name);
        match &Vec::from_iter(values)[..] {
            [] => Ok(None),
            [value] if let Ok(value) = value.parse() => Ok(Some(value)),
            _ => Err(Problem::malformed(format!("`{name}` in the query cannot be read, or is given twice"))),
        }
    }

    /// The body. None at all, or `null`, stands for `{}`.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let kind = header(&self.head.headers, "content-type").and_then(|kind| kind.split(';').next());
        if !self.body.is_empty()
            && !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json"))
        {
            let message = "the body must be JSON, with the header `Content-Type: application/json`";
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", message));
        }
        body::parse(&self.body)
    }

    /// Records the caller's decision on the transaction, and answers with where that then stands.
    pub(crate) fn decide(&self, decision: Decision) -> Result<axum::Json<Json>> {
        Ok(axum::Json(self.client.decide(&self.transaction()?, decision, &self.caller.person())?))
    }

    /// Refuses what would take the caller over a quota. A retry stores nothing, and still gets its answer.
    pub(super) fn require_room(&self, addition: Addition) -> Result<()> {
        match self.service.usage.add(self.store(), &self.caller.name, addition)? {
            Some(reason) if self.client.earlier_answer()?.is_none() => {
                Err(Problem::new(StatusCode::FORBIDDEN, "over_quota", reason))
            }
            _ => Ok(()),
        }
    }

    /// Makes something that has a secret. `create` gives its description and that, which is not kept for a retry.
    pub(super) fn create_with_secret(
        &self,
        create: impl FnOnce() -> Result<(Json, String), RuntimeError>,
    ) -> Result<(StatusCode, axum::Json<Json>)> {
        let mut secret = None;
        let mut answer = self.client.once(None, || {
            let (description, made) = create()?;
            secret = Some(made);
            Ok(description)
        })?;
        answer["secret"] = secret.into();
        Ok((StatusCode::CREATED, axum::Json(answer)))
    }

    /// The decision to abort, with the reason that its agent is shown if the caller gives none.
    pub(crate) fn abort(&self, reason: Option<String>) -> Decision {
        Decision::Abort(reason.unwrap_or_else(|| format!("{} aborted it", self.caller.name)))
    }
}

pub(crate) fn require(caller: &Token, roles: &[Role]) -> Result<()> {
    if roles.iter().any(|role| caller.has_role(*role)) {
        return Ok(());
    }
    let wanted = Vec::from_iter(roles.iter().map(Role::to_string)).join(" or ");
    let message = format!("this takes the role {wanted}, and the token has the role {}", caller.role);
    Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", message))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn idempotency_key(caller: &Token, head: &Parts, body: &[u8]) -> Result<Option<IdempotencyKey>> {
    let Some(given) = head.headers.get("idempotency-key").filter(|_| !head.method.is_safe()) else {
        return Ok(None);
    };
    let key = given.to_str().unwrap_or_default();
    if !(1..=LONGEST_KEY).contains(&key.len()) || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Problem::malformed(format!(
            "an Idempotency-Key is 1 to {LONGEST_KEY} visible ASCII characters"
        )));
    }
    // The draft standard quotes it, and most clients do not.
    let key = key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key).to_owned();
    let request = format!("{} {} {}", head.method, head.uri.path(), digest(body));
    Ok(Some(IdempotencyKey { owner: caller.name.clone(), key, digest: digest(request.as_bytes()) }))
}
