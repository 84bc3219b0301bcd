//! The forms of a task's page. They decide as the API does, and lead back to the page.

use std::time::Duration;

use axum::response::{IntoResponse, Redirect, Response};

use super::card::WINDOWS;
use super::task::{self, Occasion};
use super::{Problem, Request, Result, field};
use crate::digest::digest;
use crate::runtime::{Decision, IdempotencyKey, Resolution, TransactionId};

/// Answers with the task's page as it then stands, which has no button for a second tap to land on.
///
/// A form that is sent twice counts once, and its second answer is no error, even while the first waits for a receiver.
pub(super) fn decide(request: &Request) -> Result<Response> {
    let id = request.transaction()?;
    // The form's nonce tells it from the same form on another page.
    let form = digest(&[request.head.uri.path().as_bytes(), &request.body].concat());
    let key = IdempotencyKey { owner: request.caller.name.clone(), key: form.clone(), digest: form };
    let client = request.client.with_key(key);
    let decide = |decision| Ok(client.decide(&id, decision, &request.caller.person())?);
    if client.earlier_answer()?.is_none()
        && let Err(problem) = decision(request, &id).and_then(decide)
        && client.earlier_answer()?.is_none()
    {
        return task::render(
            request,
            Occasion { follows_decision: true, refusal: Some(problem), shows_secrets: false },
        );
    }
    Ok(Redirect::to(&format!("/tasks/{id}?answered=true")).into_response())
}

/// What the form asks for. An approval or a repair counts only if it is still of what the person was shown.
fn decision(request: &Request, id: &TransactionId) -> Result<Decision> {
    let (store, given) = (request.store(), |name| field(&request.body, name));
    let changed =
        || Problem::conflict("that is no longer what you were shown, so nothing was done. Look again");
    let require_shown = |now: Option<String>| now.filter(|now| *now == given("shown")).ok_or_else(changed);
    Ok(match (request.parameter("verb"), request.parameter("number")) {
        ("abort", "") => request.abort(None),
        ("commit", "") => Decision::Proceed,
        ("repair", "") => {
            require_shown(task::dropped_by_repair(&store.review(id)?)).map(|_| Decision::Repair)?
        }
        ("deny", _) => Decision::Deny(request.action()?),
        ("withdraw", _) => Decision::Withdraw(request.action()?, request.caller.id.clone()),
        ("approve", _) => {
            let window = WINDOWS.iter().find(|(seconds, _)| seconds.to_string() == given("window"));
            let (seconds, _) = window.ok_or_else(|| Problem::malformed("choose one of the time windows"))?;
            let (number, (_, actions)) = (request.action()?, store.outline(id)?);
            let action = actions.into_iter().find(|action| action.event == number);
            require_shown(action.and_then(|action| action.detail.fingerprint))?;
            Decision::Approve(number, Duration::from_secs(*seconds), request.caller.id.clone())
        }
        ("resolve", _) => {
            let resolution = match given("finding").as_str() {
                "sent" => Resolution::Sent(given("answer")),
                "retry" => Resolution::Retry,
                "drop" => Resolution::Drop,
                _ => return Err(Problem::malformed("choose what became of the effect")),
            };
            let attempts = given("attempts").parse().map_err(|_| changed())?;
            Decision::Resolve(request.action()?, resolution, Some(attempts))
        }
        _ => return Err(Problem::not_found("there is no such form")),
    })
}
