//! The routes that append to an open transaction: messages, grants, calls and their results.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::delivery::AttemptOutcome;
use super::{Answer, Problem, Request};
use crate::adapters::service::body::{fit, word};
use crate::runtime::{self, CallOutcome, RequestError, RuntimeError, State, Task, ToolCall};
use crate::trace::Speaker;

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
#[utoipa::path(post, path = "/v1/transactions/{id}/messages", request_body = Message,
    responses((status = 200, description = "It is recorded", body = Recorded)))]
pub(super) fn add_message(request: &Request) -> Answer {
    let Message { kind, text } = request.json()?;
    record(request, |task| match kind {
        MessageKind::System => task.message(Speaker::System, text).and(Ok(None)),
        MessageKind::User => task.message(Speaker::User, text).and(Ok(None)),
        MessageKind::Relay => task.relay(text, Value::Null).and(Ok(None)),
        MessageKind::Reply => task.reply(text, Value::Null).map(Some),
    })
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
#[utoipa::path(post, path = "/v1/transactions/{id}/grants", request_body = Grant,
    responses((status = 200, description = "It is recorded", body = Recorded)))]
pub(super) fn add_grant(request: &Request) -> Answer {
    let grant: Grant = request.json()?;
    record(request, |task| task.grant(json!(grant)).and(Ok(None)))
}

/// Appends one event, for which `step` may give a text.
fn record(request: &Request, step: impl FnOnce(&mut Task) -> Result<Option<String>, RuntimeError>) -> Answer {
    append(request, |mut task| {
        let recorded = Recorded { text: step(&mut task)?, event: task.facts().len() };
        request.client.finish(task, json!(recorded))
    })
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
    fn new(call: usize, outcome: &CallOutcome) -> Self {
        let run = Self {
            call,
            status: CallStatus::Run,
            text: None,
            receipt: None,
            args: None,
            idempotency_key: None,
        };
        let answer = match outcome {
            CallOutcome::Answered(answer) => answer,
            CallOutcome::Run(runtime::Request { arguments, idempotency_key, .. }) => {
                return Self {
                    args: Some(arguments.clone()),
                    idempotency_key: idempotency_key.clone(),
                    ..run
                };
            }
        };
        let (status, receipt) = match answer {
            runtime::Answer::Done(_) => (CallStatus::Done, None),
            runtime::Answer::Failed(_) => (CallStatus::Failed, None),
            runtime::Answer::Held(receipt) => (CallStatus::Held, Some(receipt.clone())),
            runtime::Answer::Refused(_) => (CallStatus::Refused, None),
            runtime::Answer::Stopped(_) => (CallStatus::Stopped, None),
        };
        Self { status, text: Some(answer.text()), receipt, ..run }
    }
}

/// Pass the calls of one model turn through the gate
///
/// Reads may overlap, whoever makes them. While any other call waits for its result, no more are taken.
#[utoipa::path(post, path = "/v1/transactions/{id}/calls", request_body = Turn,
    responses((status = 200, description = "What became of each", body = Answers)))]
pub(super) fn add_calls(request: &Request) -> Answer {
    // By way of maps, since serde would also take a list for a call.
    let calls = request.json::<Turn>()?.calls.into_iter().map(|call| fit(call.into()));
    let calls = calls.map(|call| call.map(|Call { tool, args }| ToolCall::new(tool, args.into())));
    let calls = calls.collect::<Result<Vec<_>, _>>()?;
    if !(1..=MOST_CALLS).contains(&calls.len()) {
        return Err(Problem::malformed(format!("a turn has 1 to {MOST_CALLS} calls")));
    }
    append(request, |task| {
        let answer = request.client.propose(task, calls, |outcomes| {
            let answers = outcomes.iter().map(|(call, outcome)| CallAnswer::new(*call, outcome));
            json!(Answers { answers: answers.collect() })
        })?;
        let statuses = calls_in(&answer).filter_map(|call| call["status"].as_str());
        statuses.for_each(|status| request.service.metrics.count_call(status));
        Ok(answer)
    })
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
/// Give the model the answer's `text`, in which secrets are hidden, and never the result itself.
#[utoipa::path(post, path = "/v1/transactions/{id}/results", request_body = CallResult,
    responses((status = 200, description = "What the model may see", body = CallAnswer)))]
pub(super) fn add_result(request: &Request) -> Answer {
    let CallResult { call, outcome, text } = request.json()?;
    let (call, attempt) = (call as usize, outcome.attempt(text, None));
    append(request, |task| {
        request.client.result(task, call, attempt, |outcome| json!(CallAnswer::new(call, outcome)))
    })
}

/// Takes one step of the caller's open transaction, unless the request's key shows that it has been taken.
fn append(request: &Request, step: impl FnOnce(Task) -> Result<Value, RuntimeError>) -> Answer {
    let (client, id) = (&request.client, request.transaction()?);
    let (state, resumed) = match client.resume(&id) {
        Ok(task) => (State::Open, Ok(task)),
        Err(error @ RuntimeError::Request(RequestError::NotOpen { state, .. })) => (state, Err(error)),
        Err(error) => return Err(error.into()),
    };
    // The key is looked up after the claim, since a request that still has that has not given its last answer.
    let Some(answer) = client.earlier_answer()? else { return Ok(Json(step(resumed?)?)) };
    let (to_run, others): (Vec<_>, Vec<_>) = calls_in(&answer).partition(|call| call["status"] == "run");
    match resumed {
        // A client that never heard that answer must not start on its calls now.
        Err(error) if !to_run.is_empty() && matches!(state, State::Aborting | State::Aborted) => {
            return Err(error.into());
        }
        Err(_) => {}
        Ok(task) => {
            // The first request may have let go of the claim, and still be making its reads.
            let mut numbers = others.iter().filter_map(|call| call["call"].as_u64());
            let is_unfinished = numbers.any(|number| task.awaiting_result(number as usize).is_ok());
            client.release(task);
            if is_unfinished {
                return Err(RuntimeError::InUse(id).into());
            }
        }
    }
    Ok(Json(answer))
}

/// Each [`CallAnswer`], if the answer is that to a turn.
fn calls_in(answer: &Value) -> impl Iterator<Item = &Value> {
    answer["answers"].as_array().into_iter().flatten()
}
