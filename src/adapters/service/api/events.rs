//! The routes that append to an open transaction: messages, grants, calls and their results.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::delivery::AttemptOutcome;
use super::{Answer, Problem, Request};
use crate::adapters::service::body::{fit, word};
use crate::adapters::service::quota::Addition;
use crate::runtime::{Answers, CallAnswer, RuntimeError, Task, ToolCall};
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
    let step = |task: &mut Task| Ok(json!(Recorded { text: step(task)?, event: task.facts().len() }));
    let id = request.transaction()?;
    request.require_room(Addition::Events(request.body.len()))?;
    Ok(Json(request.client.append(&id, step)?))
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
    let id = request.transaction()?;
    request.require_room(Addition::Events(request.body.len()))?;
    Ok(Json(request.client.propose(&id, calls)?))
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
    request.require_room(Addition::Result(request.body.len()))?;
    Ok(Json(request.client.result(&request.transaction()?, call as usize, outcome.attempt(text, None))?))
}
