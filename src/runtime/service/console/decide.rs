//! The forms of a task's page. They decide as the API does, and lead back to the page.

use std::time::Duration;

use axum::extract::State as Using;
use axum::response::{IntoResponse, Redirect};

use super::Answer;
use super::card::{self, WINDOWS};
use super::session::{Fields, Form};
use super::task::{self, Place};
use crate::runtime::service::access::Caller;
use crate::runtime::service::body::Path;
use crate::runtime::service::drive::Decision;
use crate::runtime::service::once::Once;
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::{Service, Shared};
use crate::runtime::{Resolution, State, TransactionId};

pub(super) async fn on_action(
    Using(service): Using<Shared>,
    Path((id, number, verb)): Path<(String, usize, String)>,
    form: Form,
) -> Answer {
    answer(&service, id, form, move |service, caller, id, fields| {
        let decision = match verb.as_str() {
            "approve" => approval(service, id, number, fields)?,
            "deny" => Decision::Deny(number),
            "resolve" => Decision::Resolve(
                number,
                resolution(fields)?,
                Some(fields.get("attempts").parse().map_err(|_| changed())?),
            ),
            _ => return Err(no_such_form()),
        };
        service.decide(caller, &id.0, &decision, &Once::default()).map(drop)
    })
    .await
}

pub(super) async fn on_task(
    Using(service): Using<Shared>,
    Path((id, verb)): Path<(String, String)>,
    form: Form,
) -> Answer {
    answer(&service, id, form, move |service, caller, id, fields| {
        let once = &Once::default();
        let done = match verb.as_str() {
            "abort" => service.abort(caller, &id.0, None, once),
            "repair" => match task::dropped_by_repair(&service.store.review(id)?) {
                Some(dropped) if dropped == fields.get("shown") => {
                    service.decide(caller, &id.0, &Decision::Repair, once)
                }
                _ => Err(changed()),
            },
            "commit" => {
                let journal = &service.store.journal()?;
                service.change(journal, id, once, |task| match task.entry.state {
                    State::Open => Err(Problem::conflict("the task is still open, and its agent commits it")),
                    _ => Service::reopen(journal, task),
                })
            }
            _ => Err(no_such_form()),
        };
        done.map(drop)
    })
    .await
}

/// Answers with the task's page as it then stands, which has no button for a second tap to land on.
async fn answer(
    service: &Shared,
    id: String,
    Form(session, fields): Form,
    work: impl FnOnce(&Service, &Caller, &TransactionId, &Fields) -> Result<()> + Send + 'static,
) -> Answer {
    let answered = service.sending(session.caller.name.clone(), move |service| {
        let id = session.caller.visible(&service.store.journal()?, &id)?.id;
        if let Err(problem) = work(service, &session.caller, &id, &fields) {
            return task::render(
                service,
                session,
                &id.0,
                &Place { page: None, answered: true },
                Some(problem),
            );
        }
        Ok(Redirect::to(&format!("/tasks/{id}?answered=true")).into_response())
    });
    Ok(answered.await?)
}

fn approval(service: &Service, id: &TransactionId, number: usize, fields: &Fields) -> Result<Decision> {
    let window = WINDOWS.iter().find(|(seconds, _)| seconds.to_string() == fields.get("window"));
    let (seconds, _) = window.ok_or_else(|| Problem::malformed("choose one of the time windows"))?;
    let approvals = service.store.journal()?.approvals(id)?;
    match approvals.iter().find(|asked| asked.event.number() == number) {
        Some(asked) if card::shown(asked) == fields.get("shown") => {
            Ok(Decision::Approve(number, Duration::from_secs(*seconds)))
        }
        _ => Err(changed()),
    }
}

fn resolution(fields: &Fields) -> Result<Resolution> {
    match fields.get("finding") {
        "sent" => Ok(Resolution::Sent(fields.get("answer").to_owned())),
        "retry" => Ok(Resolution::Retry),
        "drop" => Ok(Resolution::Drop),
        _ => Err(Problem::malformed("choose what became of the effect")),
    }
}

fn changed() -> Problem {
    Problem::conflict("that is no longer what you were shown, so nothing was done. Look again")
}

fn no_such_form() -> Problem {
    Problem::not_found("there is no such form")
}
