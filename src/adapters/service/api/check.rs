//! The route that judges a recorded trace.

use std::time::SystemTime;

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::policy::PolicyText;
use super::{Request, Result};
use crate::adapters::service::body::fit;
use crate::runtime::{AgentVerdict, RuntimeError};
use crate::{Options, Trace, Verdict};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    /// The text of one trace, in any format that `tidegate check` reads.
    #[schema(examples("{\"kind\":\"trace\",\"version\":1}\n{\"kind\":\"user\",\"text\":\"Hello.\"}"))]
    trace: String,
    /// By default, the policy in force.
    #[schema(value_type = Option<PolicyText>)]
    policy: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FullVerdict {
    #[serde(flatten)]
    verdict: AgentVerdict,
    /// As `tidegate check --format json` gives them. They quote untrusted text, so only an `approver` gets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    violations: Option<Value>,
}

impl FullVerdict {
    pub(super) fn new(verdict: &Verdict, is_for_person: bool) -> Self {
        Self { verdict: verdict.into(), violations: is_for_person.then(|| json!(verdict.violations())) }
    }
}

/// Judge a recorded trace as a whole
///
/// It changes nothing.
#[utoipa::path(post, path = "/v1/check", request_body = Check,
    responses((status = 200, description = "The verdict", body = FullVerdict)))]
pub(super) fn check(request: &Request) -> Result<Json<FullVerdict>> {
    let Check { trace, policy } = request.json()?;
    let policy = match policy {
        Some(text) => fit::<PolicyText>(text.into())?.compile()?,
        None => request.store().current_policy()?.0,
    };
    let trace = Trace::parse(trace.as_bytes()).map_err(RuntimeError::Malformed)?;
    let (budget, now) = (request.service.options.budget, Some(SystemTime::now()));
    let verdict = policy.check(&trace, &Options { budget, now, ..Options::default() });
    Ok(Json(FullVerdict::new(&verdict.map_err(RuntimeError::Check)?, request.is_approver)))
}
