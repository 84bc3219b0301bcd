//! Hands released effects to the client, one at a time, and takes its word on each.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Answer, Id};
use crate::runtime::Attempt;
use crate::runtime::service::Shared;
use crate::runtime::service::body::{Path, Posted, word};
use crate::runtime::service::once::Earlier;
use crate::runtime::service::view::{TransactionView, time};

#[derive(Serialize, ToSchema)]
pub(super) struct Leased {
    /// None if nothing is the client's to send just now.
    effect: Option<LeasedEffect>,
    transaction: TransactionView,
}

#[derive(Serialize, ToSchema)]
struct LeasedEffect {
    /// What to acknowledge.
    lease: String,
    /// With no acknowledgement by then, the effect is doubtful. Do not start to send it later.
    #[schema(format = DateTime)]
    expires: String,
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
/// For its `agent`. They come one at a time, in the order of the saga. Make one attempt, and acknowledge it.
#[utoipa::path(post, path = "/v1/transactions/{id}/lease", tag = "delivery", params(Id), responses(
    (status = 200, description = "The effect, if there is one", body = Leased),
))]
pub(super) async fn lease(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let leased = service.sending(posted.caller.name.clone(), move |service| {
        let (journal, once) = (&service.store.journal()?, &posted.once);
        let id = posted.caller.own(journal, &id)?.id;
        let mut task = service.store.take(journal, &id)?;
        if let Earlier::Answered(mut answer) = once.earlier(journal)? {
            // Since a lease ended, the effect may have been given up, or sent by another.
            if task.lease_in_force().is_none_or(|lease| answer["effect"]["lease"] != lease.id) {
                answer["effect"] = Value::Null;
            }
            return Ok(answer);
        }
        service.advance(&mut task)?;
        once.write(journal, || {
            let effect = task.hand_over(service.options.lease)?.map(|(lease, call, request)| LeasedEffect {
                expires: time(lease.until),
                call,
                undo: lease.is_undo,
                lease: lease.id,
                tool: request.tool,
                args: request.arguments,
                idempotency_key: request.idempotency_key.unwrap_or_default(),
            });
            let transaction = TransactionView::new(journal, journal.entry(&id)?)?;
            once.answer(journal, Some(&id), &Leased { effect, transaction })
        })
    });
    leased.await.map(Json)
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
/// For its `agent`. It still counts after the lease has run out, unless the effect was since leased again or resolved.
#[utoipa::path(post, path = "/v1/transactions/{id}/acknowledge", tag = "delivery", params(Id), request_body = Acknowledgement, responses(
    (status = 200, description = "Where it now stands", body = TransactionView),
))]
pub(super) async fn acknowledge(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let Acknowledgement { lease, outcome, text, retry_after } = posted.read()?;
    let attempt = outcome.attempt(text, retry_after.map(|seconds| Duration::from_secs(seconds.into())));
    let acknowledged = service.sending(posted.caller.name.clone(), move |service| {
        let journal = &service.store.journal()?;
        service.change(journal, &posted.caller.own(journal, &id)?.id, &posted.once, |task| {
            Ok(task.acknowledge(&lease, attempt)?)
        })
    });
    acknowledged.await.map(Json)
}
