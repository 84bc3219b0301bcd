//! The routes by which a client takes released effects, one at a time, and says what came of each.

use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Answer, Request};
use crate::adapters::service::body::word;
use crate::adapters::service::view::{Time, TransactionView};
use crate::runtime::{Attempt, Decision};

#[derive(Serialize, ToSchema)]
pub(super) struct Leased {
    /// None if nothing is the client's to send just now.
    effect: Option<LeasedEffect>,
    #[schema(value_type = TransactionView)]
    transaction: Value,
}

#[derive(Serialize, ToSchema)]
struct LeasedEffect {
    /// What to acknowledge.
    lease: String,
    /// With no acknowledgement by then, the effect is doubtful. Do not start to send it later.
    #[schema(value_type = String, format = DateTime)]
    expires: Time,
    /// The effect's number in the trace.
    call: usize,
    /// This is the call that undoes it.
    undo: bool,
    tool: String,
    /// Exactly those that were judged, with hidden values and real ids filled in. Keep them from the model.
    #[schema(value_type = Object)]
    args: Value,
    /// To pass on to the receiver. It is the same at each attempt.
    idempotency_key: String,
}

/// Take the next effect or compensation to send
///
/// They come one at a time, in the order of the saga. Make one attempt, and acknowledge it.
#[utoipa::path(post, path = "/v1/transactions/{id}/lease",
    responses((status = 200, description = "The effect, if there is one", body = Leased)))]
pub(super) fn lease(request: &Request) -> Answer {
    let (client, id) = (&request.client, request.transaction()?);
    let mut task = client.claim(&id)?;
    if let Some(mut answer) = client.earlier_answer()? {
        // Since a lease ended, the effect may have been given up, or sent by another.
        if task.lease_in_force().is_none_or(|lease| answer["effect"]["lease"] != lease.id) {
            answer["effect"] = Value::Null;
        }
        return Ok(Json(answer));
    }
    client.advance(&mut task)?;
    let leased = client.once(Some(&id), || {
        let effect = task.hand_over(request.service.options.lease)?.map(|(lease, call, sent)| LeasedEffect {
            expires: Time(lease.until),
            call,
            undo: lease.is_undo,
            lease: lease.id,
            tool: sent.tool,
            args: sent.arguments,
            idempotency_key: sent.idempotency_key.unwrap_or_default(),
        });
        Ok(json!(Leased { effect, transaction: TransactionView::json(request.store(), &id)? }))
    });
    Ok(Json(leased?))
}

/// What came of an attempt. `done`: it happened. `rejected`: it did not, and trying again will not help.
/// `unavailable`: it did not, and may next time. `doubtful`: it may have, as after a time-out.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum AttemptOutcome {
    #[default]
    Done,
    Rejected,
    Unavailable,
    Doubtful,
}

impl AttemptOutcome {
    pub(super) fn attempt(self, text: String, retry_after: Option<Duration>) -> Attempt {
        match self {
            Self::Done => Attempt::Done(text),
            Self::Rejected => Attempt::Rejected(text),
            Self::Unavailable => Attempt::Unavailable { reason: text, retry_after },
            Self::Doubtful => Attempt::Doubtful { reason: text, retry_after },
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Acknowledgement {
    lease: String,
    #[serde(deserialize_with = "word")]
    outcome: AttemptOutcome,
    /// What the receiver said, which holds the id that other calls may need, or why it failed.
    #[serde(default)]
    text: String,
    /// The seconds for which the receiver asked to be left alone.
    #[schema(maximum = 4_294_967_295_u32)]
    retry_after: Option<u32>,
}

/// Say what came of a leased effect
///
/// It still counts after the lease has run out, unless the effect was since leased again or resolved.
#[utoipa::path(post, path = "/v1/transactions/{id}/acknowledge", request_body = Acknowledgement,
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn acknowledge(request: &Request) -> Answer {
    let Acknowledgement { lease, outcome, text, retry_after } = request.json()?;
    let attempt = outcome.attempt(text, retry_after.map(|seconds| Duration::from_secs(seconds.into())));
    request.decide(Decision::Acknowledge(lease, attempt))
}
