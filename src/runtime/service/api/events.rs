//! Appends to an open transaction: messages, grants, calls and their results.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::delivery::AttemptOutcome;
use super::{Answer, Id};
use crate::runtime::service::Shared;
use crate::runtime::service::body::{Path, Posted, word};
use crate::runtime::service::problem::Problem;
use crate::runtime::task::served::{INTERRUPTED, Ruled};
use crate::runtime::{self, Http, RuntimeError};
use crate::trace::{self, Body, EventId, Speaker};

const MOST_CALLS: usize = 128;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    #[serde(deserialize_with = "word")]
    kind: MessageKind,
    text: String,
}

/// Who wrote it. `system` and `user` vouch for destinations, so never give a model's or a tool's text as those.
/// `relay` is such text in their place, and `reply` is what the agent says to the user.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum MessageKind {
    System,
    User,
    Relay,
    Reply,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Recorded {
    /// Its number in the trace.
    event: usize,
    /// A reply with its handles filled in, apart from those of secrets. Show it only if the task commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

/// Record a message
///
/// For its `agent`.
#[utoipa::path(post, path = "/v1/transactions/{id}/messages", tag = "events", params(Id), request_body = Message, responses(
    (status = 200, description = "It is recorded", body = Recorded),
))]
pub(super) async fn add_message(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let Message { kind, text } = posted.read()?;
    let recorded = service.blocking(move |service| {
        service.append(&posted, &id, None, |journal, task| {
            posted.once.write(journal, || {
                let text = match kind {
                    MessageKind::System => {
                        task.record(Body::Message(Speaker::System, text).into()).and(Ok(None))
                    }
                    MessageKind::User => task.record(Body::Message(Speaker::User, text).into()).and(Ok(None)),
                    MessageKind::Relay => task.relay(text, Value::Null).and(Ok(None)),
                    MessageKind::Reply => task.reply(text, Value::Null).map(Some),
                }?;
                task.advance_version()?;
                posted.once.answer(
                    journal,
                    Some(&task.entry.id),
                    &Recorded { event: task.gate.facts.len(), text },
                )
            })
        })
    });
    recorded.await.map(Json)
}

/// Leave from the host. Once a task has one, `std.core` stops each mutation and effect that none covers.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grant {
    /// Tools or capabilities.
    tools: Vec<String>,
    /// Patterns that all of a call's targets must match.
    targets: Option<Vec<String>>,
    /// The same for its destinations.
    destinations: Option<Vec<String>>,
    /// A date, or a time such as `2026-03-01T09:30:00Z`.
    until: Option<String>,
}

/// Give the task a grant, which covers calls from now on
///
/// For its `agent`.
#[utoipa::path(post, path = "/v1/transactions/{id}/grants", tag = "events", params(Id), request_body = Grant, responses(
    (status = 200, description = "It is recorded", body = Recorded),
))]
pub(super) async fn add_grant(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let grant: Grant = posted.read()?;
    let recorded = service.blocking(move |service| {
        let grant = trace::Grant::from_json(json!(grant)).map_err(RuntimeError::Malformed)?;
        service.append(&posted, &id, None, |journal, task| {
            posted.once.write(journal, || {
                let event = task.record(Body::Grant(grant).into())?.number();
                task.advance_version()?;
                posted.once.answer(journal, Some(&task.entry.id), &Recorded { event, text: None })
            })
        })
    });
    recorded.await.map(Json)
}

/// The calls of one model turn. They must pass in every order.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Turn {
    #[schema(value_type = Vec<Call>, min_items = 1, max_items = 128)]
    calls: Vec<Map<String, Value>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    #[serde(default)]
    #[schema(value_type = Object)]
    args: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Answers {
    /// One for each call, in their order.
    answers: Vec<CallAnswer>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CallAnswer {
    /// The call's number in the trace.
    call: usize,
    status: CallStatus,
    /// What to give the model as the call's result. There is none with `run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// With `held`, what a later effect can cite in the place of this one's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<String>,
    /// With `run`, the arguments to use, in which handles are filled in. Keep them from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    args: Option<Value>,
    /// With `run`, if it is an effect, a key to pass on to its receiver.
    #[serde(skip_serializing_if = "Option::is_none")]
    idempotency_key: Option<String>,
}

/// `run`: make the call, and post its result. `done` and `failed`: it was made. `held`: it waits for commit.
/// `refused`: it was not made, and the task goes on. `stopped`: the task is aborted.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum CallStatus {
    Run,
    Done,
    Failed,
    Held,
    Refused,
    Stopped,
}

impl CallAnswer {
    fn new(call: EventId, ruled: Ruled) -> Self {
        let (call, status) = (call.number(), CallStatus::Run);
        let plain = Self { call, status, text: None, receipt: None, args: None, idempotency_key: None };
        let answer = match ruled {
            Ruled::Run(request) => {
                return Self {
                    args: Some(request.arguments),
                    idempotency_key: request.idempotency_key,
                    ..plain
                };
            }
            // This is what a retry finds, if the instance dies before it has better.
            Ruled::Dispatched => runtime::Answer::Failed(INTERRUPTED.to_owned()),
            Ruled::Answered(answer) => answer,
        };
        let text = Some(answer.text());
        let (status, receipt) = match answer {
            runtime::Answer::Done(_) => (CallStatus::Done, None),
            runtime::Answer::Failed(_) => (CallStatus::Failed, None),
            runtime::Answer::Held(receipt) => (CallStatus::Held, Some(receipt)),
            runtime::Answer::Refused(_) => (CallStatus::Refused, None),
            runtime::Answer::Stopped(_) => (CallStatus::Stopped, None),
        };
        Self { status, text, receipt, ..plain }
    }
}

/// Pass the calls of one model turn through the gate
///
/// For its `agent`. Until each call that is to be `run` has its result, the transaction takes nothing else.
#[utoipa::path(post, path = "/v1/transactions/{id}/calls", tag = "events", params(Id), request_body = Turn, responses(
    (status = 200, description = "What became of each", body = Answers),
))]
pub(super) async fn add_calls(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    // By way of maps, since serde would also take a list for a call.
    let calls = posted.read::<Turn>()?.calls.into_iter().map(|call| Posted::fit(call.into()));
    let mut calls = calls.collect::<Result<Vec<Call>, _>>()?;
    if !(1..=MOST_CALLS).contains(&calls.len()) {
        return Err(Problem::malformed(format!("a turn has 1 to {MOST_CALLS} calls")));
    }
    let answered = service.sending(posted.caller.name.clone(), move |service| {
        service.append(&posted, &id, None, |journal, task| {
            let (once, id) = (&posted.once, task.entry.id.clone());
            let calls =
                calls.iter_mut().map(|Call { tool, args }| (tool.as_str(), std::mem::take(args).into()));
            let turn = task.consider(calls.collect())?;
            let mut all = once.write(journal, || {
                let answers = task.rule(turn)?.into_iter().map(|(call, ruled)| CallAnswer::new(call, ruled));
                let all = Answers { answers: answers.collect() };
                once.answer(journal, Some(&id), &all).map(|_| all)
            })?;
            for call in task.unanswered(true) {
                let said = task.dispatch(call, &mut Http::new(&task.gate.facts.policy))?;
                journal.atomically(|| {
                    let answer = CallAnswer::new(call, Ruled::Answered(task.conclude(call, said)?));
                    if let Some(own) = all.answers.iter_mut().find(|own| own.call == answer.call) {
                        *own = answer;
                    }
                    once.keep(journal, Some(&id), &json!(all))
                })?;
            }
            all.answers.iter().for_each(|answer| service.metrics.count_call(&answer.status));
            Ok(json!(all))
        })
    });
    answered.await.map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CallResult {
    /// The call's number.
    #[schema(maximum = 4_294_967_295_u32)]
    call: u32,
    /// By default, `done`.
    #[serde(default, deserialize_with = "word")]
    outcome: AttemptOutcome,
    /// What the tool said, or why it failed.
    text: String,
}

/// Record the result of a call that the client ran
///
/// For its `agent`. Give the model the answer's `text`, in which secrets are hidden, and never the result itself.
#[utoipa::path(post, path = "/v1/transactions/{id}/results", tag = "events", params(Id), request_body = CallResult, responses(
    (status = 200, description = "What the model may see", body = CallAnswer),
))]
pub(super) async fn add_result(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let CallResult { call, outcome, text } = posted.read()?;
    let number = call as usize;
    let answered = service.blocking(move |service| {
        service.append(&posted, &id, Some(number), |journal, task| {
            posted.once.write(journal, || {
                let call = EventId(number.saturating_sub(1));
                let answer =
                    CallAnswer::new(call, Ruled::Answered(task.report(call, outcome.attempt(text, None))?));
                posted.once.answer(journal, Some(&task.entry.id), &answer)
            })
        })
    });
    answered.await.map(Json)
}
