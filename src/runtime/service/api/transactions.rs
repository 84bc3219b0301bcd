//! Begins, lists, validates and ends transactions.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Id, page_size, within};
use crate::Options;
use crate::runtime::journal::clients::{AgentVerdict, Selection};
use crate::runtime::journal::transactions::Entry;
use crate::runtime::service::access::{self, Caller};
use crate::runtime::service::body::{Path, Posted, Query, word};
use crate::runtime::service::problem::{Problem, Result};
use crate::runtime::service::view::{Sender, TransactionView, VerdictView, conversation_of, words};
use crate::runtime::service::{Role, Service, Shared};
use crate::runtime::store::review::forecast;
use crate::runtime::{self, Executor, Mode, OnViolation, RequestError, RuntimeError};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Begin {
    /// Goes on from what the model has seen and spent under this name. Without it, the model has seen nothing.
    #[schema(pattern = "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$")]
    conversation: Option<String>,
    #[serde(default, deserialize_with = "word")]
    delivery: Sender,
    #[serde(default, deserialize_with = "word")]
    /// What becomes of a call that breaks the policy. `stop`: the task is aborted. `refuse`: the call's turn is refused,
    /// and the task goes on. `repair`: its commit drops what is at fault. `hold_for_repair`: a person repairs or aborts
    /// it. `observe`: nothing is stopped, and the audit log records what would have been.
    #[schema(value_type = words::OnViolation)]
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
///
/// For the role `agent`.
#[utoipa::path(post, path = "/v1/transactions", tag = "transactions", request_body = Option<Begin>, responses(
    (status = 201, description = "It is open", body = TransactionView),
))]
pub(super) async fn begin(State(service): State<Shared>, posted: Posted) -> Result<(StatusCode, Answer)> {
    posted.caller.require(&[Role::Agent])?;
    let asked: Begin = posted.read()?;
    if asked.conversation.as_deref().is_some_and(|name| !access::is_name(name)) {
        return Err(Problem::malformed(format!("`conversation` does not fit: {}", access::NAME_RULE)));
    }
    let lifetime = asked.lifetime.map(|seconds| within("lifetime", seconds)).transpose()?;
    let mode = Mode {
        executor: Executor::Client {
            dispatches: asked.delivery == Sender::Service,
            stages_files: asked.stages_files,
        },
        on_violation: asked.on_violation,
        shows_secrets: asked.show_secrets,
        is_resumable: true,
        ..Mode::default()
    };
    let begun = service.blocking(move |service| {
        let (journal, Posted { caller, once, .. }) = (&service.store.journal()?, &posted);
        let (policy, _) = journal.current_policy()?;
        let options = Options { budget: service.options.budget, ..Options::default() };
        let lifetime = lifetime.unwrap_or(Duration::MAX).min(service.options.lifetime);
        // The labels of an agent's files are kept beneath this name.
        let workspace = format!("served:{}", caller.name).into();
        let mut entry =
            Entry { owner: Some(caller.name.clone()), ..Entry::new(workspace, mode, &options, lifetime)? };
        let conversation = asked.conversation.map(|name| conversation_of(&caller.name, &name));
        once.only(journal, || {
            journal.begin(&mut entry, conversation.as_deref(), &policy)?;
            service.metrics.count_transaction(entry.state);
            tracing::Span::current().record("transaction", &entry.id.0);
            once.answer(journal, Some(&entry.id), &TransactionView::new(journal, entry.clone())?)
        })
    });
    Ok((StatusCode::CREATED, Ok(Json(begun.await?))))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Listing {
    #[param(value_type = Option<words::TransactionState>)]
    state: Option<runtime::State>,
    /// The `next` of the page before.
    #[param(minimum = 0)]
    after: Option<i64>,
    /// By default, 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Transactions {
    /// Oldest first.
    transactions: Vec<TransactionView>,
    /// If there may be more, what to give as `after`.
    next: Option<i64>,
}

/// List transactions
///
/// An `agent` gets its own, and an `approver` all.
#[utoipa::path(get, path = "/v1/transactions", tag = "transactions", params(Listing), responses(
    (status = 200, description = "A page", body = Transactions),
))]
pub(super) async fn list(
    State(service): State<Shared>,
    caller: Caller,
    Query(listing): Query<Listing>,
) -> Result<Json<Transactions>> {
    caller.require(&[Role::Agent, Role::Approver])?;
    service.blocking(move |service| page(service, &caller, &listing, false)).await
}

pub(super) fn page(
    service: &Service,
    caller: &Caller,
    listing: &Listing,
    is_waiting: bool,
) -> Result<Json<Transactions>> {
    let ((after, most), journal) = (page_size(listing.after, listing.limit)?, service.store.journal()?);
    let owner = (!caller.is(Role::Approver)).then_some(caller.name.as_str());
    let page = journal.consistently(|| {
        let found = journal.selected(&Selection { owner, state: listing.state, is_waiting, after, most })?;
        let next = found.last().filter(|_| i64::try_from(found.len()) == Ok(most)).map(|(place, _)| *place);
        let views = found.iter().map(|(_, id)| TransactionView::new(&journal, journal.entry(id)?));
        Ok(Transactions { transactions: views.collect::<Result<_, _>>()?, next })
    });
    Ok(Json(page?))
}

/// Show where a transaction stands
///
/// For its `agent`, or an `approver`.
#[utoipa::path(get, path = "/v1/transactions/{id}", tag = "transactions", params(Id), responses(
    (status = 200, description = "The transaction", body = TransactionView),
))]
pub(super) async fn show(
    State(service): State<Shared>,
    caller: Caller,
    Path(Id { id }): Path<Id>,
) -> Result<Json<TransactionView>> {
    let shown = service.blocking(move |service| {
        let journal = service.store.journal()?;
        let id = caller.visible(&journal, &id)?.id;
        Ok(journal.consistently(|| TransactionView::new(&journal, journal.entry(&id)?))?)
    });
    shown.await.map(Json)
}

/// Give the verdict that a commit would get now
///
/// For its `agent`, or an `approver`, while it is open or held. It changes nothing.
#[utoipa::path(post, path = "/v1/transactions/{id}/validate", tag = "transactions", params(Id), responses(
    (status = 200, description = "The verdict", body = VerdictView),
))]
pub(super) async fn validate(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Result<Json<VerdictView>> {
    let verdict = service.blocking(move |service| {
        let journal = service.store.journal()?;
        let entry = posted.caller.visible(&journal, &id)?;
        if !matches!(entry.state, runtime::State::Open | runtime::State::Held) {
            return Err(Problem::conflict(format!("the transaction is {}, not open or held", entry.state)));
        }
        Ok(journal.consistently(|| forecast(&journal, &entry))?)
    });
    Ok(Json(AgentVerdict::from(&verdict.await?).into()))
}

/// Validate a transaction and, if it passes, release its effects
///
/// For its `agent`. The answer's `state` says what came of it: `committed`, `held` or `aborted`, or another while
/// an effect waits for the client, its receiver or a person. Asking again goes on, and sends nothing twice.
#[utoipa::path(post, path = "/v1/transactions/{id}/commit", tag = "transactions", params(Id), responses(
    (status = 200, description = "Where it now stands", body = TransactionView),
))]
pub(super) async fn commit(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let committed = service.sending(posted.caller.name.clone(), move |service| {
        let journal = &service.store.journal()?;
        let id = posted.caller.own(journal, &id)?.id;
        let once = &posted.once;
        match service.resume(journal, &id) {
            Ok(mut task) => {
                // It is still open, so this only refuses a key that another request has used.
                once.earlier(journal)?;
                once.write(journal, || Ok(task.seal()?))?;
                service.answer_after(journal, &mut task.settlement()?, once)
            }
            Err(RuntimeError::Expired | RuntimeError::Request(RequestError::NotOpen { .. })) => {
                service.change(journal, &id, once, |task| Service::reopen(journal, task))
            }
            Err(error) => Err(error.into()),
        }
    });
    committed.await.map(Json)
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
/// For its `agent`, or an `approver`. It stays `aborting` while a compensation is still to be made.
#[utoipa::path(post, path = "/v1/transactions/{id}/abort", tag = "transactions", params(Id), request_body = Option<Abort>, responses(
    (status = 200, description = "Where it now stands", body = TransactionView),
))]
pub(super) async fn abort(
    State(service): State<Shared>,
    Path(Id { id }): Path<Id>,
    posted: Posted,
) -> Answer {
    let Abort { reason } = posted.read()?;
    if reason.as_ref().is_some_and(|reason| reason.chars().count() > 1000) {
        return Err(Problem::malformed("`reason` is longer than 1,000 characters"));
    }
    service
        .sending(posted.caller.name.clone(), move |service| {
            service.abort(&posted.caller, &id, reason.as_deref(), &posted.once)
        })
        .await
        .map(Json)
}

#[derive(Serialize, ToSchema)]
pub(super) struct Ended {
    conversation: String,
}

/// End a conversation
///
/// For its `agent`. The next transaction under its name starts afresh, so the model must too.
#[utoipa::path(post, path = "/v1/conversations/{name}/end", tag = "transactions", params(("name" = String, Path)), responses(
    (status = 200, description = "It has ended", body = Ended),
))]
pub(super) async fn end_conversation(
    State(service): State<Shared>,
    Path(name): Path<String>,
    posted: Posted,
) -> Answer {
    posted.caller.require(&[Role::Agent])?;
    let ended = service.blocking(move |service| {
        let (journal, Posted { caller, once, .. }) = (&service.store.journal()?, &posted);
        once.only(journal, || match journal.end_conversation(&conversation_of(&caller.name, &name)) {
            Ok(()) => once.answer(journal, None, &Ended { conversation: name }),
            Err(RuntimeError::Request(RequestError::UnknownConversation(_))) => {
                Err(Problem::not_found("there is no such conversation"))
            }
            Err(error) => Err(error.into()),
        })
    });
    ended.await.map(Json)
}
