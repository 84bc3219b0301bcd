//! What a person sees and decides.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::check::FullVerdict;
use super::transactions::{Listing, Transactions, page};
use super::{Answer, Id, within};
use crate::runtime::service::access::Caller;
use crate::runtime::service::body::{Path, Posted, Query, word};
use crate::runtime::service::drive::Decision;
use crate::runtime::service::problem::Result;
use crate::runtime::service::view::{TransactionView, words};
use crate::runtime::service::{Role, Shared};
use crate::runtime::{Action, Consent, Resolution};

/// List the transactions that wait for a person
///
/// For the role `approver`. They are held, or have a refused call that could be approved, or an effect that is
/// doubtful or has failed past the point of no return.
#[utoipa::path(get, path = "/v1/approvals", tag = "approvals", params(Listing), responses(
    (status = 200, description = "A page", body = Transactions),
))]
pub(super) async fn list_waiting(
    State(service): State<Shared>,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Json<Transactions>> {
    caller.require(&[Role::Approver])?;
    service.blocking(move |service| page(service, &caller, &listing, true)).await
}

#[derive(Serialize, ToSchema)]
pub(super) struct Review {
    transaction: TransactionView,
    /// On its trace as it stands.
    verdict: FullVerdict,
    /// Its effects, and whatever else a person has been asked about.
    actions: Vec<ActionView>,
    /// Why it was aborted, or what else a person should know.
    remark: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Action)]
struct ActionView {
    /// Its number in the trace.
    number: usize,
    /// The tool's name, or the kind of message.
    tool: String,
    /// The payload as it would leave, hidden values included.
    args: Value,
    destinations: Vec<String>,
    /// For an effect, the key by which its receiver may know it.
    idempotency_key: Option<String>,
    /// How many attempts have been made to send it, or to undo it.
    attempts: usize,
    /// The receiver's last answer, or why there is none.
    said: Option<String>,
    #[schema(value_type = Option<words::Consent>)]
    consent: Option<Consent>,
    /// The invariants that hold it.
    held_by: Vec<String>,
}

/// Show all that a person needs to decide
///
/// For the role `approver`. It holds untrusted text, and may hold secrets.
#[utoipa::path(get, path = "/v1/transactions/{id}/review", tag = "approvals", params(Id), responses(
    (status = 200, description = "The review", body = Review),
))]
pub(super) async fn review(
    State(service): State<Shared>,
    caller: Caller,
    Path(Id { id }): Path<Id>,
) -> Result<Json<Review>> {
    caller.require(&[Role::Approver])?;
    let reviewed = service.blocking(move |service| {
        let id = caller.visible(&service.store.journal()?, &id)?.id;
        let (review, journal) = (service.store.review(&id)?, service.store.journal()?);
        let action =
            |Action {
                 event, tool, arguments, destinations, key, attempts, said, consent, held_by, ..
             }| ActionView {
                number: event,
                tool,
                args: arguments,
                destinations,
                idempotency_key: key,
                attempts,
                said,
                consent,
                held_by,
            };
        Ok(Review {
            transaction: TransactionView::new(&journal, journal.entry(&id)?)?,
            verdict: FullVerdict::new(&review.verdict, true),
            actions: review.actions.into_iter().map(action).collect(),
            remark: review.summary.remark,
        })
    });
    reviewed.await.map(Json)
}

/// Give its trace as it was judged, in the native format
///
/// For the role `approver`. It holds untrusted text and secrets.
#[utoipa::path(get, path = "/v1/transactions/{id}/trace", tag = "approvals", params(Id), responses(
    (status = 200, description = "JSON Lines", body = String, content_type = "text/plain"),
))]
pub(super) async fn trace(
    State(service): State<Shared>,
    caller: Caller,
    Path(Id { id }): Path<Id>,
) -> Result<impl IntoResponse> {
    caller.require(&[Role::Approver])?;
    let lines = service.blocking(move |service| {
        let id = caller.visible(&service.store.journal()?, &id)?.id;
        Ok(service.store.export(&id)?.to_json_lines())
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], lines.await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct ActionId {
    /// The transaction.
    id: String,
    /// The action's number in its trace.
    number: usize,
}

async fn decide(service: Shared, posted: Posted, id: String, decision: Decision) -> Answer {
    service
        .sending(posted.caller.name.clone(), move |service| {
            service.decide(&posted.caller, &id, &decision, &posted.once)
        })
        .await
        .map(Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Approval {
    /// The seconds for which it can be used. By default, an hour.
    #[schema(minimum = 1, maximum = 31_536_000)]
    lifetime: Option<u32>,
}

/// Approve one action, exactly as it is, for one use
///
/// For the role `approver`. After the last answer that a held transaction waits for, it is validated and released.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/approve", tag = "approvals", params(ActionId),
    request_body = Option<Approval>, responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) async fn approve(
    State(service): State<Shared>,
    Path(action): Path<ActionId>,
    posted: Posted,
) -> Answer {
    let lifetime = within("lifetime", posted.read::<Approval>()?.lifetime.unwrap_or(3600))?;
    decide(service, posted, action.id, Decision::Approve(action.number, lifetime)).await
}

/// Deny one action
///
/// For the role `approver`. A held effect is dropped, and the rest is judged without it.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/deny", tag = "approvals", params(ActionId), responses(
    (status = 200, description = "Where it now stands", body = TransactionView),
))]
pub(super) async fn deny(
    State(service): State<Shared>,
    Path(action): Path<ActionId>,
    posted: Posted,
) -> Answer {
    decide(service, posted, action.id, Decision::Deny(action.number)).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Finding {
    #[serde(deserialize_with = "word")]
    resolution: ResolutionWord,
    /// With `sent`, what the receiver said, if another call needs its id.
    #[serde(default)]
    text: String,
    /// The action's `attempts` in the review that this answers. If another attempt has been made since, it is refused.
    #[schema(maximum = 4_294_967_295_u32)]
    attempts: Option<u32>,
}

/// `sent`: it happened. `retry`: it did not; send it. `drop`: it did not; give it up.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Resolution)]
enum ResolutionWord {
    Sent,
    Retry,
    Drop,
}

/// Say what became of an effect, or its compensation, that is doubtful or stuck
///
/// For the role `approver`.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/resolve", tag = "approvals", params(ActionId),
    request_body = Finding, responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) async fn resolve(
    State(service): State<Shared>,
    Path(action): Path<ActionId>,
    posted: Posted,
) -> Answer {
    let Finding { resolution, text, attempts } = posted.read()?;
    let resolution = match resolution {
        ResolutionWord::Sent => Resolution::Sent(text),
        ResolutionWord::Retry => Resolution::Retry,
        ResolutionWord::Drop => Resolution::Drop,
    };
    decide(
        service,
        posted,
        action.id,
        Decision::Resolve(action.number, resolution, attempts.map(|count| count as usize)),
    )
    .await
}

/// Drop from a held transaction the fewest actions after which it needs no approval, and release the rest
///
/// For the role `approver`.
#[utoipa::path(post, path = "/v1/transactions/{id}/repair", tag = "approvals", params(Id), responses(
    (status = 200, description = "Where it now stands", body = TransactionView),
))]
pub(super) async fn repair(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    decide(service, posted, id, Decision::Repair).await
}
