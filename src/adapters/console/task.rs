//! The page of one task. It quotes what `tidegate txn show` and `txn diff` do, and no other text of the trace.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::card::{Card, Context, WINDOWS};
use super::changes::Changes;
use super::text::{Text, When, counted, numbers};
use super::timeline::{self, Moment};
use super::why::{MOST_EVENTS, Why};
use super::{Frame, Problem, Proof, Request, Result, list, respond, sentence, session};
use crate::Outcome;
use crate::gate::Lineage;
use crate::runtime::{Delivery, Review, State, Summary};

const ACTIONS_ON_A_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "task.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
struct Page<'a> {
    frame: Frame,
    proof: Proof,
    address: String,
    summary: &'a Summary,
    origin: (&'static str, Text),
    /// Why what the person has just asked was not done.
    refusal: Option<String>,
    /// False on the page that answers a form. The second tap of a double tap would land on one of its buttons.
    has_buttons: bool,
    /// On that page, the link to the buttons, if there are any: its address and its words.
    onward: Option<(String, String)>,
    status: Status,
    cards: Vec<Card<'a>>,
    paging: Paging,
    /// What a repair would drop.
    repair: Option<String>,
    why: Why,
    changes: Changes,
    timeline: Vec<Moment>,
}

impl Page<'_> {
    fn explains(&self, invariant: &str) -> bool {
        self.why.violations.iter().any(|violation| violation.invariant == invariant)
    }
}

struct Paging {
    page: usize,
    pages: usize,
    total: usize,
}

pub(super) fn show(request: &Request) -> Result<Response> {
    render(request, request.query("page")?, request.query("answered")?.unwrap_or_default(), None)
}

pub(super) fn diff(request: &Request) -> Result<Response> {
    Ok(request.store().diff(&request.transaction()?)?.into_response())
}

/// With no `page`, it shows the actions from around the first that waits. `answered` says that it answers a form.
pub(super) fn render(
    request: &Request,
    page: Option<usize>,
    answered: bool,
    refusal: Option<Problem>,
) -> Result<Response> {
    let (store, id) = (request.store(), request.transaction()?);
    store.recover_unattended()?;
    let (review, facts) = store.review_with_facts(&id)?;
    let (changes, audit) = (Changes::of(store, &review), store.readable_records(&id)?);
    let lineage = Lineage::of(&facts, review.verdict.clone(), review.summary.budget, MOST_EVENTS);

    let (summary, total) = (&review.summary, review.actions.len());
    let waits = |event| summary.awaiting.contains(event) || summary.doubtful.contains(event);
    let first = review.actions.iter().position(|action| waits(&action.event)).unwrap_or(0);
    let pages = total.div_ceil(ACTIONS_ON_A_PAGE).max(1);
    let page = page.unwrap_or(first / ACTIONS_ON_A_PAGE + 1).clamp(1, pages);
    let can_read_files = changes.can_read_files;
    let context =
        Context { review: &review, audit: &audit, facts: &facts, lineage: &lineage, can_read_files };
    let actions = review.actions.iter().skip((page - 1) * ACTIONS_ON_A_PAGE).take(ACTIONS_ON_A_PAGE);
    let status = Status::of(&review, can_read_files);
    let cards = Vec::from_iter(actions.map(|action| context.card(action)));
    let next = cards.iter().find(|card| card.shown.is_some() || card.action.detail.is_stuck);
    let onward = match next.map(|card| card.action.event) {
        Some(number) => Some((format!("#action-{number}"), format!("Go on to #{number}"))),
        None => {
            (status.may_go_on || status.may_end).then(|| (String::new(), "See what can be done".to_owned()))
        }
    };
    let page = Page {
        has_buttons: !answered,
        onward: onward.filter(|_| answered),
        proof: session::proof(request),
        frame: session::frame(request),
        address: format!("/tasks/{id}"),
        origin: list::origin(summary),
        refusal: refusal.as_ref().map(sentence),
        status,
        cards,
        paging: Paging { page, pages, total },
        repair: dropped_by_repair(&review).filter(|_| can_read_files),
        timeline: timeline::of(&lineage, &facts.events, &audit),
        why: Why::of(lineage, &facts.policy),
        summary,
        changes,
    };
    Ok(respond(refusal.map_or(StatusCode::OK, |problem| problem.status), &page))
}

pub(super) fn dropped_by_repair(review: &Review) -> Option<String> {
    let steps = review.repair.as_ref()?.steps();
    (!steps.is_empty()).then(|| numbers(steps.iter().map(|step| step.event)))
}

/// Where the task stands, and what is next.
struct Status {
    look: &'static str,
    heading: String,
    detail: String,
    /// Nothing waits for a person, so asking again may take it further.
    may_go_on: bool,
    may_end: bool,
}

impl Status {
    fn of(review: &Review, can_read_files: bool) -> Self {
        let Summary { id, state, awaiting, doubtful, .. } = &review.summary;
        let with = |delivery| {
            let actions = review.actions.iter().filter(|action| action.delivery == Some(delivery));
            Vec::from_iter(actions.map(|action| action.event))
        };
        let waiting = || {
            let verb = if awaiting.len() == 1 { "waits" } else { "wait" };
            format!("{} {verb} for a decision.", counted(awaiting.len(), "action"))
        };
        let needs_repair = review.verdict.outcome() == Outcome::Abort;
        let (look, heading, detail): (_, String, String) = match state {
            _ if !doubtful.is_empty() => (
                "bad",
                format!("Nobody knows what became of {}.", numbers(doubtful.iter().copied())),
                "Ask the receiver, and give its answer below.".into(),
            ),
            State::Held if !can_read_files => (
                "wait",
                "It cannot be approved from here.".into(),
                format!(
                    "Its staged files cannot be read. On the host that has them, run `tidegate txn diff {id:.8}` and \
                     `tidegate approve {id:.8}`."
                ),
            ),
            State::Held if needs_repair => (
                "bad",
                "It cannot commit as it is.".into(),
                "It breaks a rule that no approval covers. Deny what is at fault, repair it, or abort it."
                    .into(),
            ),
            State::Held if awaiting.is_empty() => (
                "wait",
                "No action waits for a decision.".into(),
                "It has yet to be judged as a whole, and released.".into(),
            ),
            State::Held => (
                "wait",
                waiting(),
                "After the last, the task is judged again, and what has not been denied is released.".into(),
            ),
            _ if !awaiting.is_empty() => (
                "wait",
                waiting(),
                "The agent was refused. Once a call is approved, it may make exactly that call again, once."
                    .into(),
            ),
            State::Open => ("busy", "The agent is at work.".into(), "Only early effects have left.".into()),
            State::Committed => {
                let lists = [
                    ("Sent", with(Delivery::Sent)),
                    ("Rejected", with(Delivery::Rejected)),
                    ("Never sent", with(Delivery::Dropped)),
                ];
                let lists = lists.into_iter().filter(|(_, events)| !events.is_empty());
                let told = lists.map(|(verb, events)| match events.len() {
                    ..=10 => format!("{verb}: {}. ", numbers(events)),
                    count => format!("{verb}: {count} effects. "),
                });
                ("good", "It has committed.".into(), told.collect())
            }
            State::Aborted => ("bad", "It was aborted.".into(), "What could be undone has been.".into()),
            State::Validating => ("busy", "It is being judged.".into(), String::new()),
            State::Validated | State::Promoted | State::Aborting => (
                "busy",
                if *state == State::Aborting { "It is being undone." } else { "It has passed." }.into(),
                match review.summary.owner.is_some() {
                    true => "The service sends what it can, and its agent collects the rest.".into(),
                    false => {
                        format!(
                            "The service sends what has `http` in its spec. The rest waits for the program that began the \
                         task. If that was an MCP proxy and has gone, run `tidegate mcp --commit {id:.8} -- SERVER...`."
                        )
                    }
                },
            ),
        };
        let is_unblocked = awaiting.is_empty() && doubtful.is_empty() && !needs_repair && can_read_files;
        let may_go_on = is_unblocked && !state.is_settled() && *state != State::Open;
        Self { look, heading, detail, may_go_on, may_end: *state == State::Held }
    }
}
