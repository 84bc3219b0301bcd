//! The routes that begin, list, validate and end transactions.

use std::time::Duration;

use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Paging, Problem, Request, Result, within};
use crate::Options;
use crate::adapters::service::body::word;
use crate::adapters::service::quota::Addition;
use crate::adapters::service::waiting::{LONGEST_WAIT, Unchanged};
use crate::runtime::{
    AgentVerdict, Executor, Filter, Mode, OnViolation, Sender, State, TaskOutcome, TransactionView,
    check_name, check_person,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Begin {
    /// Goes on from what the model has seen and spent under this name. Without it, the model has seen nothing.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$")]
    conversation: Option<String>,
    /// The person for whom the agent works, by their name as an approver. They cannot approve what a rule holds for
    /// certain approvers.
    #[schema(min_length = 1, max_length = 254)]
    requester: Option<String>,
    #[serde(default, deserialize_with = "word")]
    delivery: Sender,
    /// What becomes of a call that breaks the policy. `stop`: the task is aborted. `refuse`: the call's turn is refused,
    /// and the task goes on. `repair`: its commit drops what is at fault. `hold_for_repair`: a person repairs or aborts
    /// it. `observe`: nothing is stopped, and the audit log records what would have been.
    #[serde(default, deserialize_with = "word")]
    on_violation: OnViolation,
    /// Gives the model secret values as they are, not as handles. All that it sends afterwards counts as secret.
    #[serde(default)]
    show_secrets: bool,
    /// The client runs file tools and commands on a copy, which it throws away after an abort. Otherwise what they
    /// did is taken to stand.
    #[serde(default)]
    stages_files: bool,
    /// The seconds that it may take to pass, if that is less than the service allows.
    #[schema(minimum = 1, maximum = 31_536_000)]
    lifetime: Option<u32>,
}

/// Begin a transaction
#[utoipa::path(post, path = "/v1/transactions", request_body = Option<Begin>,
    responses((status = 201, description = "It is open", body = TransactionView)))]
pub(super) fn begin(request: &Request) -> Result<(StatusCode, Json<Value>)> {
    let Begin { conversation, requester, delivery, on_violation, show_secrets, stages_files, lifetime } =
        request.json()?;
    if let Some(Err(error)) = conversation.as_deref().map(check_name) {
        return Err(Problem::malformed(format!("`conversation` does not fit: {error}")));
    }
    if let Some(Err(error)) = requester.as_deref().map(check_person) {
        return Err(Problem::invalid(format!("`requester` does not fit: {error}")));
    }
    request.require_room(Addition::Transaction)?;
    let (owner, limits) = (&request.caller.name, &request.service.options);
    let lifetime =
        lifetime.map_or(Ok(Duration::MAX), |seconds| within("lifetime", seconds))?.min(limits.lifetime);
    let executor = Executor::Client { dispatches: delivery == Sender::Service, stages_files };
    let mode =
        Mode { executor, on_violation, shows_secrets: show_secrets, is_resumable: true, ..Mode::default() };
    let options = Options { budget: limits.budget, ..Options::default() };
    let begun =
        request.client.begin((owner, requester), conversation.as_deref(), mode, &options, lifetime)?;
    Ok((StatusCode::CREATED, Json(begun)))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Transactions {
    /// Oldest first.
    transactions: Vec<TransactionView>,
    /// If there may be more, what to give as `after`.
    next: Option<i64>,
}

/// ASCII letters match in either case.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it describes what `Filter::set` reads")]
pub(super) struct Filters {
    #[param(inline)]
    state: Option<State>,
    #[param(inline)]
    outcome: Option<TaskOutcome>,
    /// One that held or stopped it, or would have.
    rule: Option<String>,
    /// One that it has a call of.
    tool: Option<String>,
    /// The name of the token or the coding agent that began it.
    agent: Option<String>,
    /// A part of one of its actions' destinations. For an approver only.
    destination: Option<String>,
    /// A part of a user's message, a call, a changed file's name or its conversation's name, or the start of its id.
    /// Secrets are never found. For an approver only.
    search: Option<String>,
    /// It began no earlier than this time in RFC 3339, or this day in UTC.
    since: Option<String>,
    /// It began no later.
    until: Option<String>,
}

/// List transactions
///
/// An `agent` gets its own, and an `approver` those of their groups.
#[utoipa::path(get, path = "/v1/transactions", params(Filters, Paging),
    responses((status = 200, description = "A page", body = Transactions)))]
pub(super) fn list(request: &Request) -> Result<Json<Transactions>> {
    page(request, false)
}

pub(super) fn page(request: &Request, waits_for_person: bool) -> Result<Json<Transactions>> {
    let (Paging { after, limit }, mut filter) = (Paging::of(request)?, Filter::default());
    for name in Filter::NAMES {
        let Some(value) = request.query::<String>(name)? else { continue };
        filter.set(name, &value).map_err(|error| match name {
            "state" | "outcome" => Problem::malformed(error.to_string()),
            _ => error.into(),
        })?;
    }
    // A payload holds the values that are hidden from its agent.
    if !request.is_approver && (filter.text.is_some() || filter.destination.is_some()) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "forbidden", "only an approver can search payloads"));
    }
    filter.owner = (!request.is_approver).then(|| request.caller.name.clone());
    filter.scope = request.caller.scope().filter(|_| request.is_approver).map(<[_]>::to_vec);
    filter.waits_for_person = waits_for_person;
    let page = request.store().consistently(|store| {
        let (ids, next) = store.list(&filter, after, limit)?;
        Ok(Transactions {
            transactions: ids.iter().map(|id| store.view(id)).collect::<Result<_, _>>()?,
            next,
        })
    });
    Ok(Json(page?))
}

/// Show where a transaction stands
#[utoipa::path(get, path = "/v1/transactions/{id}",
    responses((status = 200, description = "The transaction", body = TransactionView)))]
pub(super) fn show(request: &Request) -> Result<Json<TransactionView>> {
    let id = request.transaction()?;
    Ok(Json(request.store().consistently(|store| store.view(&id))?))
}

/// Wait for people to decide
///
/// It answers as soon as nothing in the transaction waits for a person, or else when the time is up. Ask again then.
#[utoipa::path(get, path = "/v1/transactions/{id}/wait",
    params(("seconds" = Option<u32>, Query, minimum = 0, maximum = 60, description = "The longest to wait. By default, 30.")),
    responses((status = 200, description = "Where it then stands", body = TransactionView)))]
pub(super) fn wait(request: &Request) -> Result<(Option<Extension<Unchanged>>, Json<TransactionView>)> {
    let (id, time) = (request.transaction()?, Duration::from_secs(request.query("seconds")?.unwrap_or(30)));
    if time > LONGEST_WAIT {
        return Err(Problem::malformed(format!("`seconds` may be {} at most", LONGEST_WAIT.as_secs())));
    }
    let view = request.store().consistently(|store| store.view(&id))?;
    Ok((view.is_undecided().then_some(Extension(Unchanged(id, time))), Json(view)))
}

/// Give the verdict that a commit would get now
///
/// It must be open or held. It changes nothing.
#[utoipa::path(post, path = "/v1/transactions/{id}/validate",
    responses((status = 200, description = "The verdict", body = AgentVerdict)))]
pub(super) fn validate(request: &Request) -> Result<Json<AgentVerdict>> {
    let id = request.transaction()?;
    let verdict = request.store().consistently(|store| store.forecast(&id))?;
    Ok(Json(AgentVerdict::from(&verdict)))
}

/// Validate a transaction and, if it passes, release its effects
///
/// The answer's `state` says what came of it: `committed`, `held` or `aborted`, or another while
/// an effect waits for the client, its receiver or a person. Asking again goes on, and sends nothing twice.
#[utoipa::path(post, path = "/v1/transactions/{id}/commit",
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn commit(request: &Request) -> Answer {
    Ok(Json(request.client.commit(&request.transaction()?)?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Abort {
    /// For the audit log. The agent is shown it too.
    #[schema(max_length = 1000)]
    reason: Option<String>,
}

/// Abort a transaction, and undo what can be undone
///
/// It stays `aborting` while a compensation is still to be made.
#[utoipa::path(post, path = "/v1/transactions/{id}/abort", request_body = Option<Abort>,
    responses((status = 200, description = "Where it now stands", body = TransactionView)))]
pub(super) fn abort(request: &Request) -> Answer {
    let Abort { reason } = request.json()?;
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > 1000) {
        return Err(Problem::malformed("`reason` is longer than 1,000 characters"));
    }
    request.decide(request.abort(reason))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ended {
    conversation: String,
}

/// End a conversation
///
/// The next transaction under its name starts afresh, so the model must too.
#[utoipa::path(post, path = "/v1/conversations/{name}/end",
    responses((status = 200, description = "It has ended", body = Ended)))]
pub(super) fn end_conversation(request: &Request) -> Answer {
    let name = request.parameter("name");
    let ended = json!(Ended { conversation: name.to_owned() });
    Ok(Json(request.client.end_conversation(&request.caller.name, name, ended)?))
}
