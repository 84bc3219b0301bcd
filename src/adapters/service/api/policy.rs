//! The routes that show and change the policy in force.

use std::collections::BTreeMap;

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, Paging, Request, Result};
use crate::Policy;
use crate::runtime::{CandidateReport, Role, RuntimeError};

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
    pub(super) fn compile(&self) -> Result<Policy, RuntimeError> {
        let files = self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        Policy::from_sources([("policy.tide", self.text.as_str())].into_iter().chain(files))
            .map_err(RuntimeError::Policy)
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
#[utoipa::path(get, path = "/v1/policy",
    responses((status = 200, description = "The policy", body = PolicyInForce)))]
pub(super) fn show_policy(request: &Request) -> Result<Json<PolicyInForce>> {
    let (policy, digest) = request.store().current_policy()?;
    Ok(Json(PolicyInForce::new(&policy, digest)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct PolicyFiles {
    digest: String,
    /// The caller's. A laptop refuses to keep a token that can do more than it needs.
    role: Role,
    /// The files that it was compiled from, for `tidegate hook` to compile again.
    #[schema(value_type = Object)]
    policy: Value,
}

/// Fetch the policy in force, for a laptop's hooks
#[utoipa::path(get, path = "/v1/policy/files",
    responses((status = 200, description = "The policy", body = PolicyFiles)))]
pub(super) fn fetch_policy(request: &Request) -> Result<Json<PolicyFiles>> {
    let (policy, digest) = request.store().current_policy()?;
    Ok(Json(PolicyFiles { digest, role: request.caller.role, policy: json!(policy.0.snapshot) }))
}

/// Put a policy in force, on every instance
///
/// One with mistakes leaves the old in force. Transactions that have begun must pass it too.
#[utoipa::path(put, path = "/v1/policy", request_body = PolicyText,
    responses((status = 200, description = "It is in force", body = PolicyInForce)))]
pub(super) fn replace_policy(request: &Request) -> Answer {
    let text: PolicyText = request.json()?;
    change(request, || text.compile())
}

/// Read this instance's `--policy` again, and put it in force on every instance
///
/// One with mistakes leaves the old in force.
#[utoipa::path(post, path = "/v1/policy/reload",
    responses((status = 200, description = "It is in force", body = PolicyInForce)))]
pub(super) fn reload_policy(request: &Request) -> Answer {
    change(request, || request.service.read_policy())
}

fn change(request: &Request, compile: impl FnOnce() -> Result<Policy, RuntimeError>) -> Answer {
    // Compiling would keep other writers waiting, so the key is looked up before the write too.
    if let Some(answer) = request.client.earlier_answer()? {
        return Ok(Json(answer));
    }
    let changed = compile().and_then(|policy| {
        request.client.once(None, || {
            let digest = request.store().put_in_force(&policy, &request.caller.person())?;
            Ok(json!(PolicyInForce::new(&policy, digest)))
        })
    });
    request.service.metrics.count_reload(changed.is_ok());
    Ok(Json(changed?))
}

/// Observe a policy beside the one in force
///
/// It stops nothing. Each transaction that is held or ends from now on is judged by it too. It replaces any other
/// candidate, with that one's report.
#[utoipa::path(put, path = "/v1/policy/candidate", request_body = PolicyText,
    responses((status = 200, description = "It is observed", body = PolicyInForce)))]
pub(super) fn observe_policy(request: &Request) -> Answer {
    let policy = request.json::<PolicyText>()?.compile()?;
    Ok(Json(request.client.once(None, || {
        let digest = request.store().set_candidate(Some(&policy), &request.caller.person())?;
        Ok(json!(PolicyInForce::new(&policy, digest.unwrap_or_default())))
    })?))
}

/// Report how the candidate policy's verdicts differ
///
/// Each transaction is judged as its agent proposed it, with no approvals, within about a second of being held or ending.
#[utoipa::path(get, path = "/v1/policy/candidate", params(Paging),
    responses((status = 200, description = "The counts, and a page of the differences", body = CandidateReport)))]
pub(super) fn report_candidate(request: &Request) -> Result<Json<CandidateReport>> {
    let (Paging { after, limit }, scope) = (Paging::of(request)?, request.caller.scope());
    Ok(Json(request.store().consistently(|store| store.candidate_report(scope, after, limit))?))
}

/// Stop observing the candidate policy, and forget its report
#[utoipa::path(post, path = "/v1/policy/candidate/remove",
    responses((status = 200, description = "None is observed", body = Object)))]
pub(super) fn remove_candidate(request: &Request) -> Answer {
    let remove = || request.store().set_candidate(None, &request.caller.person()).map(|_| json!({}));
    Ok(Json(request.client.once(None, remove)?))
}
