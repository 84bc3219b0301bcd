//! Shows and changes the policy in force.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Answer;
use crate::Policy;
use crate::runtime::service::access::Caller;
use crate::runtime::service::body::Posted;
use crate::runtime::service::once::Earlier;
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::{Role, Service, Shared};

/// A policy as text. It can import only the standard library and `files`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyText {
    /// What `policy.tide` would hold.
    #[schema(examples("use std"))]
    text: String,
    /// The tool specs and policies that it imports, by their paths.
    #[serde(default)]
    files: BTreeMap<String, String>,
}

impl PolicyText {
    pub(super) fn compile(&self) -> Result<Policy> {
        let files = self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        Policy::from_sources([("policy.tide", self.text.as_str())].into_iter().chain(files))
            .map_err(|error| Problem::invalid(error.to_string()))
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct PolicyInForce {
    /// What a transaction that begins with it records.
    digest: String,
    /// The names of its invariants.
    invariants: Vec<String>,
    /// The names of the tools that it has specs for.
    tools: Vec<String>,
}

impl PolicyInForce {
    fn new(policy: &Policy, digest: String) -> Self {
        let invariants = policy.0.invariants.iter().map(|invariant| invariant.name.clone()).collect();
        Self { digest, invariants, tools: policy.0.tools.keys().cloned().collect() }
    }
}

/// Show the policy in force
///
/// For the role `approver`.
#[utoipa::path(get, path = "/v1/policy", tag = "policy", responses((status = 200, description = "The policy", body = PolicyInForce)))]
pub(super) async fn show_policy(
    State(service): State<Shared>,
    caller: Caller,
) -> Result<Json<PolicyInForce>> {
    caller.require(&[Role::Approver])?;
    let (policy, digest) = service.blocking(|service| Ok(service.store.journal()?.current_policy()?)).await?;
    Ok(Json(PolicyInForce::new(&policy, digest)))
}

/// Put a policy in force, on every instance
///
/// For the role `admin`. One with mistakes leaves the old in force. Transactions that have begun must pass it too.
#[utoipa::path(put, path = "/v1/policy", tag = "policy", request_body = PolicyText, responses(
    (status = 200, description = "It is in force", body = PolicyInForce),
))]
pub(super) async fn replace_policy(State(service): State<Shared>, posted: Posted) -> Answer {
    posted.caller.require(&[Role::Admin])?;
    let text: PolicyText = posted.read()?;
    service.blocking(move |service| change(service, &posted, || text.compile())).await
}

/// Read this instance's `--policy` again, and put it in force on every instance
///
/// For the role `admin`. One with mistakes leaves the old in force.
#[utoipa::path(post, path = "/v1/policy/reload", tag = "policy", responses(
    (status = 200, description = "It is in force", body = PolicyInForce),
))]
pub(super) async fn reload_policy(State(service): State<Shared>, posted: Posted) -> Answer {
    posted.caller.require(&[Role::Admin])?;
    service
        .blocking(move |service| change(service, &posted, || service.read_policy().map_err(Problem::invalid)))
        .await
}

fn change(service: &Service, posted: &Posted, compile: impl FnOnce() -> Result<Policy>) -> Answer {
    let (journal, once) = (service.store.journal()?, &posted.once);
    if let Earlier::Answered(answer) = once.earlier(&journal)? {
        return Ok(Json(answer));
    }
    let changed = compile().and_then(|policy| {
        once.write(&journal, || {
            let digest = journal.put_in_force(&policy, &posted.caller.person())?;
            once.answer(&journal, None, &PolicyInForce::new(&policy, digest))
        })
    });
    service.metrics.count_reload(changed.is_ok());
    changed.map(Json)
}
