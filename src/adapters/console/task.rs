//! The page of one task. It quotes the user's messages, the payloads, the diff and the passages that doubtful values
//! came from, and no other text of the trace.

use std::collections::BTreeSet;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::card::{Card, Context, WINDOWS};
use super::changes::Changes;
use super::masker::Masker;
use super::status::Status;
use super::text::{Folded, Text, When, counted, numbers};
use super::timeline::{self, Moment};
use super::why::{MOST_EVENTS, Why};
use super::{Frame, Problem, Proof, Request, Result, list, look, respond, sentence, session};
use crate::Verdict;
use crate::gate::Lineage;
use crate::runtime::{Action, Fate, Prompt, Review, State, Summary, TaskOutcome, masks_for};

const ACTIONS_ON_A_PAGE: usize = 50;
/// Of more messages from the user, only the one that the first action follows is shown at once.
const MOST_PROMPTS: usize = 3;

#[derive(Template)]
#[template(path = "task.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
struct Page<'a> {
    frame: Frame,
    proof: Proof,
    address: String,
    summary: &'a Summary,
    outcome: TaskOutcome,
    look: &'static str,
    origin: (&'static str, Text),
    remark: Option<Text>,
    /// Why what the person has just asked was not done.
    refusal: Option<String>,
    /// False on the page that answers a decision. The second tap of a double tap would land on one of its buttons.
    has_buttons: bool,
    /// On that page, the link to the buttons, if there are any: its address and its words.
    onward: Option<(String, String)>,
    has_masks: bool,
    shows_secrets: bool,
    status: Status,
    /// The user's messages with their numbers.
    prompts: Vec<(usize, Folded)>,
    folded_prompts: Vec<(usize, Folded)>,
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

/// What the page is an answer to.
#[derive(Default)]
pub(super) struct Occasion {
    pub follows_decision: bool,
    /// Why that decision was not carried out.
    pub refusal: Option<Problem>,
    /// The audit log has it that they were asked for.
    pub shows_secrets: bool,
}

/// The start of an id leads to its task.
pub(super) fn show(request: &Request) -> Result<Response> {
    let given = request.parameter("id");
    let id = request.find(given.trim().to_ascii_lowercase().as_str())?;
    if id.0 != given {
        return Ok(Redirect::to(&format!("/tasks/{id}")).into_response());
    }
    let follows_decision = request.query("answered")?.unwrap_or_default();
    render(request, Occasion { follows_decision, ..Occasion::default() })
}

/// The page with its secrets. It answers a form, so that each look is asked for, and is in the audit log.
pub(super) fn reveal(request: &Request) -> Result<Response> {
    request.store().record_reveal(&request.transaction()?, &request.caller.person())?;
    render(request, Occasion { shows_secrets: true, ..Occasion::default() })
}

/// It may be too long to search for secrets, so it counts as revealing them.
pub(super) fn diff(request: &Request) -> Result<Response> {
    let (store, id) = (request.store(), request.transaction()?);
    let diff = store.diff(&id)?;
    store.record_reveal(&id, &request.caller.person())?;
    Ok(diff.into_response())
}

pub(super) fn render(request: &Request, occasion: Occasion) -> Result<Response> {
    let Occasion { follows_decision, refusal, shows_secrets } = occasion;
    let (store, id) = (request.store(), request.transaction()?);
    store.recover_unattended()?;
    let (review, facts) = store.review_with_facts(&id)?;
    let (mut changes, audit) = (Changes::of(store, &review, &facts), store.readable_records(&id)?);
    let masker =
        Masker::new((!shows_secrets).then(|| masks_for(&facts, &review.actions, &changes.contents())));
    changes.mask(&masker);

    let (summary, actions) = (&review.summary, list::by_urgency(review.all_actions()));
    let pages = actions.len().div_ceil(ACTIONS_ON_A_PAGE).max(1);
    let page = request.query("page")?.unwrap_or(1).clamp(1, pages);
    let paging = Paging { page, pages, total: actions.len() };
    let actions =
        Vec::from_iter(actions.into_iter().skip((page - 1) * ACTIONS_ON_A_PAGE).take(ACTIONS_ON_A_PAGE));

    let evidence = store.evidence(&id, &facts, actions.clone())?;
    let violations = evidence.iter().map(|(_, found)| found).chain(review.verdict.violations());
    let lineage =
        Lineage::of(&facts, Verdict::new(violations.cloned().collect()), summary.budget, MOST_EVENTS);
    let (prompts, folded_prompts) = prompts(&review, actions.first().copied());
    let can_read_files = changes.can_read_files;
    let context = Context {
        review: &review,
        audit: &audit,
        facts: &facts,
        lineage: &lineage,
        evidence: &evidence,
        folded_prompts: &folded_prompts,
        masker: &masker,
        can_read_files,
        viewer: &request.caller,
        is_requester: store.is_requester(&id, &request.caller.name)?,
    };
    let cards = Vec::from_iter(actions.iter().map(|action| context.card(action)));
    let status = Status::of(&review, &audit, &facts.policy, can_read_files);
    let next =
        cards.iter().find(|card| card.shown.is_some() && card.bar.is_none() || card.action.detail.is_stuck);
    let has_more =
        status.may_go_on || status.may_abort || actions.iter().any(|own| own.fate == Fate::Approved);
    let onward = match next.map(|card| card.action.event) {
        Some(number) => Some((format!("#action-{number}"), format!("Go on to #{number}"))),
        None if review.outcome == TaskOutcome::UnderWay => Some((String::new(), "Look again".to_owned())),
        None => has_more.then(|| (String::new(), "See what can be done".to_owned())),
    };

    let mut timeline = timeline::of(&lineage, &facts.events, &audit);
    timeline.iter_mut().for_each(|moment| moment.what = masker.text(&moment.what).into_owned());
    let on_cards =
        BTreeSet::from_iter(actions.iter().flat_map(|own| &own.rules).map(|rule| rule.name.as_str()));
    let quoted = |prompt: &&Prompt| (prompt.event, Folded::of(&masker.text(&prompt.text)));
    let page = Page {
        has_buttons: !follows_decision,
        onward: onward.filter(|_| follows_decision),
        proof: session::proof(request),
        frame: session::frame(request),
        address: format!("/tasks/{id}"),
        outcome: review.outcome,
        look: look::of_outcome(review.outcome),
        origin: list::origin(summary),
        remark: summary
            .remark
            .as_ref()
            .filter(|_| review.outcome != TaskOutcome::Stopped)
            .map(|remark| Text::of(&masker.text(remark))),
        refusal: refusal.as_ref().map(sentence),
        prompts: prompts.iter().map(quoted).collect(),
        folded_prompts: folded_prompts.iter().map(quoted).collect(),
        repair: dropped_by_repair(&review).filter(|_| can_read_files),
        why: Why::of(lineage, &facts.policy).beside_cards(&on_cards),
        has_masks: masker.has_masked(),
        shows_secrets,
        status,
        cards,
        paging,
        timeline,
        summary,
        changes,
    };
    Ok(respond(refusal.map_or(StatusCode::OK, |problem| problem.status), &page))
}

/// Those to show at once, and those to fold away.
fn prompts<'a>(review: &'a Review, first: Option<&Action>) -> (Vec<&'a Prompt>, Vec<&'a Prompt>) {
    let all = &review.prompts;
    let latest = all.iter().rfind(|prompt| first.is_none_or(|action| prompt.event < action.event));
    let latest = latest.or(all.first()).map(|prompt| prompt.event);
    all.iter().partition(|prompt| all.len() <= MOST_PROMPTS || Some(prompt.event) == latest)
}

pub(super) fn dropped_by_repair(review: &Review) -> Option<String> {
    let steps = review.repair.as_ref()?.steps();
    (!steps.is_empty()).then(|| numbers(steps.iter().map(|step| step.event)))
}
