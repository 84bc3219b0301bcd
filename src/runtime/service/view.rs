//! A transaction as its agent may see it: with no payload, and no explanation that quotes untrusted text.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::runtime::approvals::awaited;
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::clients::AgentVerdict;
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::store::review::unanswered;
use crate::runtime::{Delivery, Executor, State};
use crate::tools::release::Phase;

/// The words of the library's types, for the document. Deriving these there would make utoipa a part of its interface.
#[expect(dead_code, reason = "only their schemas are used")]
pub(super) mod words {
    macro_rules! words {
        ($($name:ident: $($word:ident)*;)*) => {$(
            #[derive(utoipa::ToSchema)]
            #[schema(rename_all = "snake_case")]
            pub(in crate::runtime::service) enum $name { $($word),* }
        )*};
    }

    words! {
        TransactionState: Open Validating Held Validated Promoted Committed Aborting Aborted;
        EffectState: Waiting Sending Sent Failed Doubtful Dropped;
        Release: Early Compensatable Pivot Retriable;
        Outcome: Commit Hold Abort;
        Consent: Asked Approved Denied Used;
        OnViolation: Stop Refuse Repair HoldForRepair Observe;
        Role: Agent Approver Monitor Admin;
    }
}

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
    #[schema(value_type = words::TransactionState)]
    state: State,
    /// The name of the token that began it. None if it was not begun through the service.
    agent: Option<String>,
    conversation: Option<String>,
    delivery: Option<Sender>,
    /// The digest of the policy that it began with, and is settled by.
    policy: String,
    #[schema(format = DateTime)]
    began: String,
    /// When it is aborted if it has not passed.
    #[schema(format = DateTime)]
    expires: String,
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
    release: Phase,
    #[schema(value_type = words::EffectState)]
    state: Delivery,
    /// The same for the call that undoes it, once that is wanted.
    #[schema(value_type = Option<words::EffectState>)]
    undoing: Option<Delivery>,
    /// What the receiver said to an effect that was held. It is anyone's text.
    result: Option<String>,
}

impl TransactionView {
    pub(super) fn new(journal: &Journal, entry: Entry) -> Result<Self> {
        let (verdict, reason) = journal.told(&entry.id)?;
        let is_repairable = entry.state != State::Open;
        let repair = is_repairable.then(|| journal.repair(&entry.id)).transpose()?.unwrap_or_default();
        let effect = |Effect { event, staged, state, said, undo, .. }| EffectView {
            call: event.number(),
            // An early effect's answer has been given already, with its secrets hidden.
            result: said.filter(|_| state == Delivery::Sent && staged.phase != Phase::Early),
            undoing: undo.filter(|undo| {
                state == Delivery::Sent && (*undo != Delivery::Waiting || entry.state == State::Aborting)
            }),
            tool: staged.tool,
            release: staged.phase,
            state,
        };
        let own = conversation_of(entry.owner.as_deref().unwrap_or_default(), "");
        Ok(Self {
            id: entry.id.to_string(),
            state: entry.state,
            agent: entry.owner.as_deref().map(str::to_owned),
            conversation: entry
                .conversation
                .as_ref()
                .map(|(_, name)| name.strip_prefix(&own).unwrap_or(name).to_owned()),
            delivery: match entry.mode.executor {
                Executor::Client { dispatches, .. } => {
                    Some(if dispatches { Sender::Service } else { Sender::Client })
                }
                _ => None,
            },
            policy: entry.policy.clone(),
            began: time(entry.began),
            expires: time(entry.expires),
            unanswered: unanswered(journal, &entry)?,
            awaiting: awaited(journal, &entry)?,
            dropped: repair.dropped,
            withheld: repair.withheld,
            effects: journal.effects(&entry.id)?.into_iter().map(effect).collect(),
            verdict: verdict.map(VerdictView::from),
            reason,
        })
    }
}

/// The journal's name for an agent's conversation. An agent's name holds no slash, so no two agents share one.
pub(super) fn conversation_of(agent: &str, name: &str) -> String {
    format!("served:{agent}/{name}")
}

/// To the millisecond, as the journal keeps it.
pub(super) fn time(time: std::time::SystemTime) -> String {
    format!("{:.3}", Timestamp::try_from(time).unwrap_or(Timestamp::MAX))
}
