//! The routes by which a client takes released effects, one at a time, and says what came of each.

use std::time::Duration;

use axum::Json;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Answer, Request};
use crate::adapters::service::body::word;
use crate::runtime::{Attempt, Decision, Leased, TransactionView};

/// Take the next effect or compensation to send
///
/// They come one at a time, in the order of the saga. Make one attempt, and acknowledge it.
#[utoipa::path(post, path = "/v1/transactions/{id}/lease",
    responses((status = 200, description = "The effect, if there is one", body = Leased)))]
pub(super) fn lease(request: &Request) -> Answer {
    Ok(Json(request.client.lease(&request.transaction()?, request.service.options.lease)?))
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
