//! Judges a recorded trace.

use std::time::SystemTime;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::policy::PolicyText;
use crate::runtime::journal::clients::AgentVerdict;
use crate::runtime::service::body::Posted;
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::view::VerdictView;
use crate::runtime::service::{Role, Shared};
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
    verdict: VerdictView,
    /// As `tidegate check --format json` gives them. They quote untrusted text, so only an `approver` gets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    violations: Option<Value>,
}

impl FullVerdict {
    pub(super) fn new(verdict: &Verdict, is_for_person: bool) -> Self {
        Self {
            verdict: AgentVerdict::from(verdict).into(),
            violations: is_for_person.then(|| json!(verdict.violations())),
        }
    }
}

/// Judge a recorded trace as a whole
///
/// For the role `agent` or `approver`. It changes nothing.
#[utoipa::path(post, path = "/v1/check", tag = "check", request_body = Check, responses(
    (status = 200, description = "The verdict", body = FullVerdict),
))]
pub(super) async fn check(State(service): State<Shared>, posted: Posted) -> Result<Json<FullVerdict>> {
    posted.caller.require(&[Role::Agent, Role::Approver])?;
    let Check { trace, policy } = posted.read()?;
    let policy = policy.map(|policy| Posted::fit::<PolicyText>(policy.into())).transpose()?;
    let verdict = service.laborious(move |service| {
        let policy = match policy {
            Some(text) => text.compile()?,
            None => service.store.journal()?.current_policy()?.0,
        };
        let trace = Trace::parse(trace.as_bytes()).map_err(|error| Problem::invalid(error.to_string()))?;
        let options =
            Options { budget: service.options.budget, now: Some(SystemTime::now()), ..Options::default() };
        policy.check(&trace, &options).map_err(|error| Problem::invalid(error.to_string()))
    });
    Ok(Json(FullVerdict::new(&verdict.await?, posted.caller.is(Role::Approver))))
}
