//! The routes by which a person sees what waits, and decides.

use axum::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::check::FullVerdict;
use super::transactions::{Filters, Transactions, page};
use super::{Answer, Paging, Request, Result, within};
use crate::adapters::service::body::word;
use crate::runtime::{
    Action, BrokenRule, Consent, Decision, Fate, Prompt, QuorumStatus, Resolution, TransactionView,
};

/// List the transactions that wait for a person
///
/// They are held, or have a refused call that could be approved, or an effect that is doubtful or has failed past
/// the point of no return.
#[utoipa::path(get, path = "/v1/approvals", params(Filters, Paging),
    responses((status = 200, description = "A page", body = Transactions)))]
pub(super) fn list_waiting(request: &Request) -> Result<Json<Transactions>> {
    page(request, true)
}

#[derive(Serialize, ToSchema)]
pub(super) struct Review {
    transaction: TransactionView,
    /// On its trace as it stands.
    verdict: FullVerdict,
    /// Its effects, and whatever else a person has been asked about.
    actions: Vec<ActionView>,
    /// Its other calls and replies that were stopped, or would have been, and those that left with no outbox.
    other_actions: Vec<ActionView>,
    /// The user's messages in it or, if there are none, the last before it.
    prompts: Vec<Prompt>,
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
    consent: Option<Consent>,
    /// The invariants that hold it.
    held_by: Vec<String>,
    /// For each of those that asks for certain approvers, who has approved so far.
    approvers: Vec<QuorumStatus>,
    fate: Fate,
    /// Every rule that has held or stopped it, or would have.
    rules: Vec<BrokenRule>,
}

impl From<Action> for ActionView {
    fn from(action: Action) -> Self {
        let Action {
            event: number,
            tool,
            destinations,
            attempts,
            said,
            consent,
            held_by,
            approvers,
            fate,
            rules,
            ..
        } = action;
        let (args, idempotency_key) = (action.arguments, action.key);
        Self {
            number,
            tool,
            args,
            destinations,
            idempotency_key,
            attempts,
            said,
            consent,
            held_by,
            approvers,
            fate,
            rules,
        }
    }
}

/// Show all that a person needs to decide
///
/// It holds untrusted text. If it holds secrets, the audit log records who was given it.
#[utoipa::path(get, path = "/v1/transactions/{id}/review",
    responses((status = 200, description = "The review", body = Review)))]
pub(super) fn review(request: &Request) -> Result<Json<Review>> {
    let (store, id) = (request.store(), request.transaction()?);
    store.recover_unattended()?;
    let review = store.review(&id)?;
    let review = Review {
        transaction: store.view(&id)?,
        verdict: FullVerdict::new(&review.verdict, true),
        actions: review.actions.into_iter().map(ActionView::from).collect(),
        other_actions: review.other_actions.into_iter().map(ActionView::from).collect(),
        prompts: review.prompts,
        remark: review.summary.remark,
    };
    store.record_if_secret(&id, &json!(review).to_string(), &request.caller.person())?;
    Ok(Json(review))
}

/// Give its trace as it was judged, in the native format
///
/// It holds untrusted text. If it holds secrets, the audit log records who was given it.
#[utoipa::path(get, path = "/v1/transactions/{id}/trace",
    responses((status = 200, description = "JSON Lines", body = String, content_type = "text/plain")))]
pub(super) fn trace(request: &Request) -> Result<String> {
    let (store, id) = (request.store(), request.transaction()?);
    let trace = store.export(&id)?.to_json_lines();
    store.record_if_secret(&id, &trace, &request.caller.person())?;
    Ok(trace)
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
/// If a rule asks for certain approvers, this is one vote, and the action is `awaiting` until it has them all.
/// After the last answer that a held transaction waits for, it is validated and released.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/approve", request_body = Option<Approval>,
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn approve(request: &Request) -> Answer {
    let lifetime = within("lifetime", request.json::<Approval>()?.lifetime.unwrap_or(3600))?;
    request.decide(Decision::Approve(request.action()?, lifetime, request.caller.id.clone()))
}

/// Deny one action
///
/// A held effect is dropped, and the rest is judged without it.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/deny",
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn deny(request: &Request) -> Answer {
    request.decide(Decision::Deny(request.action()?))
}

/// Withdraw an approval that has not been used
///
/// The action then waits for a decision again. One of several approvers takes back only their own vote.
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/withdraw",
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn withdraw(request: &Request) -> Answer {
    request.decide(Decision::Withdraw(request.action()?, request.caller.id.clone()))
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
#[utoipa::path(post, path = "/v1/transactions/{id}/actions/{number}/resolve", request_body = Finding,
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn resolve(request: &Request) -> Answer {
    let Finding { resolution, text, attempts } = request.json()?;
    let resolution = match resolution {
        ResolutionWord::Sent => Resolution::Sent(text),
        ResolutionWord::Retry => Resolution::Retry,
        ResolutionWord::Drop => Resolution::Drop,
    };
    request.decide(Decision::Resolve(request.action()?, resolution, attempts.map(|count| count as usize)))
}

/// Drop from a held transaction the fewest actions after which it needs no approval, and release the rest
#[utoipa::path(post, path = "/v1/transactions/{id}/repair",
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn repair(request: &Request) -> Answer {
    request.decide(Decision::Repair)
}
