//! A transaction as its agent may see it: with no payload, and no explanation that quotes untrusted text.

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::clients::AgentVerdict;
use crate::runtime::journal::repairs::Repair;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::settle::requests::is_for_client;
use crate::runtime::system::rfc3339_milliseconds;
use crate::runtime::{
    Action, Delivery, Executor, History, State, Store, Summary, TaskOutcome, TransactionId,
};

/// A time, to the millisecond.
#[derive(Serialize)]
pub(crate) struct Time(#[serde(serialize_with = "rfc3339_milliseconds")] pub SystemTime);

/// Who makes the calls that leave.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sender {
    /// The service, for each tool whose spec has `http` with a fixed URL. The client, for any other.
    #[default]
    Service,
    /// The client.
    Client,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Transaction)]
pub(crate) struct TransactionView {
    id: String,
    state: State,
    /// What has come of it. A transaction can commit with every effect denied.
    outcome: TaskOutcome,
    /// The name of the token that began it. None if it was not begun through the service.
    agent: Option<String>,
    /// The person for whom that agent works.
    requester: Option<String>,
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
    verdict: Option<AgentVerdict>,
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
    /// Only when it begins: the earlier transactions of its conversation that are held or unfinished, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    unsettled: Vec<String>,
}

impl TransactionView {
    /// Whether it waits for a person, or for the verdict that follows their answer.
    pub(crate) fn is_undecided(&self) -> bool {
        matches!(self.state, State::Held | State::Validating)
            || matches!(self.outcome, TaskOutcome::Held | TaskOutcome::InDoubt | TaskOutcome::Stuck)
    }

    /// Of a transaction that has just begun, after these unsettled ones.
    pub(super) fn begun(entry: Entry, unsettled: Vec<String>) -> Self {
        Self { unsettled, ..Self::outline(entry.into(), TaskOutcome::Open) }
    }

    /// With no verdict and no actions.
    fn outline(summary: Summary, outcome: TaskOutcome) -> Self {
        let own = conversation_of(summary.owner.as_deref().unwrap_or_default(), "");
        Self {
            id: summary.id.to_string(),
            state: summary.state,
            outcome,
            agent: summary.owner,
            requester: summary.requester,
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
            verdict: None,
            reason: None,
            unanswered: Vec::new(),
            awaiting: summary.awaiting,
            dropped: Vec::new(),
            withheld: Vec::new(),
            effects: Vec::new(),
            unsettled: Vec::new(),
        }
    }

    /// Whether it is settled, with nothing that a person could still decide.
    pub(super) fn is_final(&self) -> bool {
        let is_doubtful =
            |own: &EffectView| [Some(own.state), own.undoing].contains(&Some(Delivery::Doubtful));
        self.state.is_settled() && self.awaiting.is_empty() && !self.effects.iter().any(is_doubtful)
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Effect)]
struct EffectView {
    /// Its number in the trace.
    call: usize,
    tool: String,
    #[schema(value_type = Release)]
    release: String,
    state: Delivery,
    /// The same for the call that undoes it, once that is wanted.
    undoing: Option<Delivery>,
    /// What the receiver said to an effect that was held. It is anyone's text.
    result: Option<String>,
}

#[derive(ToSchema)]
#[schema(rename_all = "lowercase")]
#[expect(dead_code, reason = "it is the schema of one of the engine's types, which know nothing of OpenAPI")]
enum Release {
    Early,
    Compensatable,
    Pivot,
    Retriable,
}

impl Store {
    pub(crate) fn view(&self, id: &TransactionId) -> Result<TransactionView> {
        let (journal, History { summary, outcome, actions, .. }) = (self.journal()?, self.history(id)?);
        let ((verdict, reason), is_open) = (journal.agent_report(id)?, summary.state == State::Open);
        let Repair { dropped, withheld, .. } =
            if is_open { Repair::default() } else { journal.repair(id)? };
        let effect = |Action { event, tool, release, delivery, undoing, detail, .. }| {
            Some(EffectView {
                call: event,
                tool,
                release: release?,
                state: delivery?,
                undoing,
                result: detail.result,
            })
        };
        Ok(TransactionView {
            unanswered: unanswered(&journal, &summary)?,
            verdict,
            reason,
            dropped,
            withheld,
            effects: actions.into_iter().filter_map(effect).collect(),
            ..TransactionView::outline(summary, outcome)
        })
    }
}

fn unanswered(journal: &Journal, summary: &Summary) -> Result<Vec<usize>> {
    let mut calls = BTreeSet::new();
    if summary.state == State::Open && summary.owner.is_some() {
        let policy = journal.policy_named(&summary.policy, "the policy that it began with")?;
        let is_clients = |tool| is_for_client(summary.mode, &policy, tool);
        for line in &journal.lines_as_json(&summary.id)? {
            let is_made = line["status"].is_null() && line["tool"].as_str().is_some_and(is_clients);
            calls.extend(line["id"].as_u64().filter(|_| is_made));
            line["call"].as_u64().map(|call| calls.remove(&call));
        }
    }
    Ok(calls.into_iter().map(|call| call as usize).collect())
}

/// The journal's name for an agent's conversation. An agent's name holds no slash, so no two agents share one.
pub(super) fn conversation_of(agent: &str, name: &str) -> String {
    format!("served:{agent}/{name}")
}
