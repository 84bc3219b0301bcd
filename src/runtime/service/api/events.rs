//! Appends to an open transaction: messages, grants, calls and their results.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::delivery::AttemptOutcome;
use super::{Answer, Id};
use crate::runtime::journal::Journal;
use crate::runtime::service::Shared;
use crate::runtime::service::body::{Path, Posted, word};
use crate::runtime::service::problem::Problem;
use crate::runtime::settle::requests::is_for_client;
use crate::runtime::{self, Http, INTERRUPTED, Proposed, Request, Task, ToolCall};
use crate::trace::{EventId, Speaker};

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
        service.append(&posted, &id, |journal, task| {
            let text = match kind {
                MessageKind::System => task.message(Speaker::System, text).and(Ok(None)),
                MessageKind::User => task.message(Speaker::User, text).and(Ok(None)),
                MessageKind::Relay => task.relay(text, Value::Null).and(Ok(None)),
                MessageKind::Reply => task.reply(text, Value::Null).map(Some),
            }?;
            let recorded = Recorded { event: task.facts().len(), text };
            save(journal, task, &posted, &recorded)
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
        service.append(&posted, &id, |journal, task| {
            task.grant(json!(grant))?;
            let recorded = Recorded { event: task.facts().len(), text: None };
            save(journal, task, &posted, &recorded)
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
    fn run(call: usize, request: Request) -> Self {
        let (args, idempotency_key) = (Some(request.arguments), request.idempotency_key);
        Self { call, status: CallStatus::Run, text: None, receipt: None, args, idempotency_key }
    }

    fn new(call: usize, answer: runtime::Answer) -> Self {
        let text = Some(answer.text());
        let (status, receipt) = match answer {
            runtime::Answer::Done(_) => (CallStatus::Done, None),
            runtime::Answer::Failed(_) => (CallStatus::Failed, None),
            runtime::Answer::Held(receipt) => (CallStatus::Held, Some(receipt)),
            runtime::Answer::Refused(_) => (CallStatus::Refused, None),
            runtime::Answer::Stopped(_) => (CallStatus::Stopped, None),
        };
        Self { call, status, text, receipt, args: None, idempotency_key: None }
    }
}

/// Pass the calls of one model turn through the gate
///
/// For its `agent`. Reads that are to be `run` may overlap. While any other call waits for its result, no more are taken.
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
    let calls = calls.collect::<Result<Vec<Call>, _>>()?;
    if !(1..=MOST_CALLS).contains(&calls.len()) {
        return Err(Problem::malformed(format!("a turn has 1 to {MOST_CALLS} calls")));
    }
    let answered = service.sending(posted.caller.name.clone(), move |service| {
        service.append(&posted, &id, |journal, task| {
            let (once, id) = (&posted.once, task.entry().id.clone());
            let proposed = task.propose(
                calls.into_iter().map(|Call { tool, args }| ToolCall::new(tool, args.into())).collect(),
            )?;
            let (stopped, mut all, mut dispatched) =
                (task.stopped(), Answers { answers: Vec::new() }, Vec::new());
            for Proposed { call, answer, .. } in proposed {
                let tool = task.call(EventId(call - 1)).map_or("", |call| &call.tool);
                all.answers.push(match stopped.clone().map(runtime::Answer::Stopped).or(answer) {
                    Some(answer) => CallAnswer::new(call, answer),
                    None if is_for_client(task.mode(), task.policy(), tool) => {
                        CallAnswer::run(call, task.start(EventId(call - 1))?.request)
                    }
                    None => {
                        dispatched.push((all.answers.len(), EventId(call - 1)));
                        // This is what a retry finds, if the instance dies before it has better.
                        CallAnswer::new(call, runtime::Answer::Failed(INTERRUPTED.to_owned()))
                    }
                });
            }
            once.write(journal, || {
                task.save()?;
                if stopped.is_some() {
                    task.settlement()?.stop("the policy stopped it", stopped)?;
                }
                once.answer(journal, Some(&id), &all)
            })?;
            for (place, call) in dispatched {
                let pending = task.start(call)?;
                task.save()?;
                let attempt = pending.attempt(&mut Http::new(task.policy()));
                all.answers[place] = CallAnswer::new(call.number(), task.result(call, attempt)?);
                task.atomically(|task| {
                    task.save().and_then(|()| once.keep(journal, Some(&id), &json!(all)))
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
        service.append(&posted, &id, |journal, task| {
            let answer = task.result(task.awaiting_result(number)?, outcome.attempt(text, None))?;
            save(journal, task, &posted, &CallAnswer::new(number, answer))
        })
    });
    answered.await.map(Json)
}

/// Saves the task's step, and the answer to the request, in one write.
fn save(
    journal: &Journal,
    task: &mut Task,
    posted: &Posted,
    answer: &impl Serialize,
) -> Result<Value, Problem> {
    posted.once.write(journal, || {
        task.save()?;
        posted.once.answer(journal, Some(&task.entry().id), answer)
    })
}
