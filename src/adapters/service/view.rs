//! A transaction as its agent may see it: with no payload, and no explanation that quotes untrusted text.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use utoipa::ToSchema;

use crate::runtime::{
    Action, AgentVerdict, Delivery, Executor, RuntimeError, State, Store, TransactionId, rfc3339_milliseconds,
};

/// The document's words for two of the engine's types. The engine knows nothing of OpenAPI.
#[expect(dead_code, reason = "only their schemas are used")]
mod words {
    #[derive(utoipa::ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub(super) enum Release {
        Early,
        Compensatable,
        Pivot,
        Retriable,
    }

    #[derive(utoipa::ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub(super) enum Outcome {
        Commit,
        Hold,
        Abort,
    }
}

/// A time, to the millisecond.
#[derive(Serialize)]
pub(super) struct Time(#[serde(serialize_with = "rfc3339_milliseconds")] pub SystemTime);

/// Who makes the calls that leave.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sender {
    /// The service, for each tool whose spec has `http` with a fixed URL. The client, for any other.
    #[default]
    Service,
    /// The client.
    Client,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Transaction)]
pub(super) struct TransactionView {
    id: String,
    state: State,
    /// The name of the token that began it. None if it was not begun through the service.
    agent: Option<String>,
    conversation: Option<String>,
    delivery: Option<Sender>,
    /// The digest of the policy that it began with, and is settled by.
    policy: String,
    #[schema(value_type = String, format = DateTime)]
    began: Time,
    /// When it is aborted if it has not passed.
    #[schema(value_type = String, format = DateTime)]
    expires: Time,
    /// From its last validation, or from the call that stopped it.
    verdict: Option<VerdictView>,
    /// Why it was aborted.
    reason: Option<String>,
    /// The calls whose results the client is still to post.
    unanswered: Vec<usize>,
    /// The actions that wait for approval.
    awaiting: Vec<usize>,
    /// The calls that a repair dropped.
    dropped: Vec<usize>,
    /// The replies that a repair withheld. If there are any, show the user none of the task's replies.
    withheld: Vec<usize>,
    effects: Vec<EffectView>,
}

/// A verdict that quotes no untrusted text.
#[derive(Serialize, ToSchema)]
#[schema(as = Verdict)]
pub(super) struct VerdictView {
    #[schema(value_type = words::Outcome)]
    verdict: String,
    /// Those that failed, the most severe first.
    invariants: Vec<String>,
    /// What to tell the model.
    explanation: String,
}

impl From<AgentVerdict> for VerdictView {
    fn from(AgentVerdict { verdict, invariants, explanation }: AgentVerdict) -> Self {
        Self { verdict, invariants, explanation }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Effect)]
struct EffectView {
    /// Its number in the trace.
    call: usize,
    tool: String,
    #[schema(value_type = words::Release)]
    release: String,
    state: Delivery,
    /// The same for the call that undoes it, once that is wanted.
    undoing: Option<Delivery>,
    /// What the receiver said to an effect that was held. It is anyone's text.
    result: Option<String>,
}

impl EffectView {
    fn of(Action { event, tool, release, delivery, undoing, detail, .. }: Action) -> Option<Self> {
        Some(Self { call: event, tool, release: release?, state: delivery?, undoing, result: detail.result })
    }
}

impl TransactionView {
    pub(super) fn json(store: &Store, id: &TransactionId) -> Result<Json, RuntimeError> {
        let (summary, actions) = store.outline(id)?;
        let progress = store.progress(&summary)?;
        let own = conversation_of(summary.owner.as_deref().unwrap_or_default(), "");
        Ok(json!(Self {
            id: id.to_string(),
            state: summary.state,
            agent: summary.owner,
            conversation: summary
                .conversation
                .map(|name| name.strip_prefix(&own).unwrap_or(&name).to_owned()),
            delivery: match summary.mode.executor {
                Executor::Client { dispatches: true, .. } => Some(Sender::Service),
                Executor::Client { .. } => Some(Sender::Client),
                _ => None,
            },
            policy: summary.policy,
            began: Time(summary.began),
            expires: Time(summary.expires),
            verdict: progress.verdict.map(VerdictView::from),
            reason: progress.reason,
            unanswered: progress.unanswered,
            awaiting: summary.awaiting,
            dropped: progress.repair.dropped,
            withheld: progress.repair.withheld,
            effects: actions.into_iter().filter_map(EffectView::of).collect(),
        }))
    }
}

/// The journal's name for an agent's conversation. An agent's name holds no slash, so no two agents share one.
pub(super) fn conversation_of(agent: &str, name: &str) -> String {
    format!("served:{agent}/{name}")
}
