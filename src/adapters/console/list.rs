//! The inbox, and the list of all tasks. Both can be searched and filtered. Neither judges a trace.

use std::collections::BTreeSet;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::masker::Masker;
use super::text::{Text, When, counted};
use super::{Frame, Problem, Request, Result, look, respond, sentence, session};
use crate::facts::Facts;
use crate::input::json::each_text;
use crate::runtime::{
    Action, Fate, Filter, History, RuntimeError, State, Store, Summary, TaskOutcome, TransactionId,
    masks_for, word,
};
use crate::tools::Role;
use crate::tools::audience::SERVICE;
use crate::tools::call::given;
use crate::trace::{Body, EventId, Speaker};

const PAGE: u16 = 25;
const MOST_ACTIONS: usize = 3;
const MOST_FILES: usize = 4;
/// More destinations, or longer ones, are left to the task's page. None is cut.
const MOST_DESTINATIONS: usize = 160;
/// A search for this much of an id, which is as much as is printed, opens its task.
const SHORT_ID: usize = 8;

#[derive(Template)]
#[template(path = "list.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
struct Page {
    frame: Frame,
    is_inbox: bool,
    is_first: bool,
    /// The filters that were given, by name.
    given: Vec<(&'static str, String)>,
    /// Why one of them cannot be used.
    refusal: Option<String>,
    rows: Vec<Row>,
    next: Option<i64>,
}

impl Page {
    fn value(&self, name: &str) -> &str {
        self.given.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value)
    }

    fn has_filters(&self) -> bool {
        self.given.iter().any(|(name, _)| *name != "search")
    }

    /// Each as a filter names it, in words, and whether it is chosen.
    fn outcomes(&self) -> Vec<(String, TaskOutcome, bool)> {
        let option = |outcome| {
            let name = word(&outcome);
            (name.clone(), outcome, name == self.value("outcome"))
        };
        TaskOutcome::ALL.map(option).into()
    }

    /// With the same filters.
    fn address(&self, after: Option<i64>) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(after.map(|after| ("after", after.to_string()))).extend_pairs(&self.given);
        format!("{}?{}", self.frame.place, query.finish())
    }
}

struct Row {
    summary: Summary,
    /// A style class, and words.
    badge: (&'static str, String),
    prompt: Option<Text>,
    /// Those that wait, or else all, up to [`MOST_ACTIONS`].
    lines: Vec<Line>,
    more: usize,
    /// What became of the files, the first few, and how many more there are.
    files: (&'static str, Vec<Text>, usize),
    /// What to say if it has neither actions nor files.
    otherwise: &'static str,
    rules: String,
}

struct Line {
    tool: Text,
    /// Its command, amount or target.
    object: Option<Text>,
    destinations: Vec<Text>,
    /// How many destinations are too many to list.
    unlisted: usize,
    times: usize,
    fate: Fate,
    look: &'static str,
}

pub(super) fn show(request: &Request) -> Result<Response> {
    let (frame, after) = (session::frame(request), request.query("after")?);
    let is_inbox = frame.place == "/";
    let mut page = Page {
        frame,
        is_inbox,
        is_first: after.is_none(),
        given: Vec::new(),
        refusal: None,
        rows: Vec::new(),
        next: None,
    };
    let mut filter = Filter::default();
    (filter.waits_for_person, filter.is_newest_first) = (is_inbox, !is_inbox);
    filter.scope = request.caller.scope().map(<[_]>::to_vec);
    for name in Filter::NAMES {
        // A form sends its empty fields too.
        let Some(value) = request.query::<String>(name)?.filter(|value| !value.trim().is_empty()) else {
            continue;
        };
        page.refusal =
            filter.set(name, &value).err().map(|error| sentence(&Problem::from(error))).or(page.refusal);
        page.given.push((name, value));
    }
    if page.refusal.is_some() {
        return Ok(respond(StatusCode::BAD_REQUEST, &page));
    }
    let id =
        filter.text.as_ref().filter(|text| text.len() >= SHORT_ID).and_then(|text| request.find(text).ok());
    if let Some(id) = id {
        return Ok(Redirect::to(&format!("/tasks/{id}")).into_response());
    }
    request.store().recover_unattended()?;
    (page.rows, page.next) = request.store().consistently(|store| {
        let (ids, next) = store.list(&filter, after, PAGE)?;
        Ok((ids.iter().map(|id| row(store, id)).collect::<Result<_, _>>()?, next))
    })?;
    Ok(respond(StatusCode::OK, &page))
}

/// Whose it is, or where it works.
pub(super) fn origin(summary: &Summary) -> (&'static str, Text) {
    match &summary.owner {
        Some(name) => ("Agent", Text::exact(name)),
        None => ("Workspace", Text::path(&summary.workspace.to_string_lossy())),
    }
}

fn waits(action: &Action) -> bool {
    action.fate == Fate::Awaiting || action.detail.is_stuck
}

/// Without the repeats. Those that wait come first, then what ran unchecked, then what else broke a rule.
pub(super) fn by_urgency(mut actions: Vec<&Action>) -> Vec<&Action> {
    actions.retain(|action| action.detail.repeated_as.is_none());
    actions.sort_by_key(|own| (!waits(own), !own.fate.is_unchecked(), own.rules.is_empty()));
    actions
}

fn row(store: &Store, id: &TransactionId) -> Result<Row, RuntimeError> {
    // One damaged trace must not keep the other tasks from being listed.
    let (mut history, facts) = (store.history(id)?, store.facts(id).ok());
    facts.iter().for_each(|facts| history.describe(facts));
    let History { summary, outcome, actions, mut files } = history;
    let words = match (outcome, summary.awaiting.len()) {
        (TaskOutcome::InDoubt, _) => format!("{} in doubt", summary.doubtful.len()),
        (TaskOutcome::Held, count @ 1..) => format!("{count} to decide"),
        _ => outcome.to_string(),
    };
    let verb = match summary.state {
        State::Promoted | State::Committed => "Changed",
        State::Aborting | State::Aborted => "Would have changed",
        _ => "Would change",
    };
    let mut row = Row {
        summary,
        badge: (look::of_outcome(outcome), words),
        prompt: None,
        lines: Vec::new(),
        more: 0,
        files: (verb, Vec::new(), 0),
        otherwise: "Its trace cannot be read",
        rules: String::new(),
    };
    let Some(facts) = facts else { return Ok(row) };

    let masker = Masker::new(Some(masks_for(&facts, &[], &[])));
    let mut shown = by_urgency(actions.iter().collect());
    if shown.first().is_some_and(|first| waits(first)) {
        shown.retain(|action| waits(action) || action.fate.is_unchecked());
    }
    let before = shown.first().map_or(facts.len(), |first| first.event - 1);
    row.prompt = facts.events[..before].iter().rev().find_map(|event| match &event.body {
        Body::Message(Speaker::User, text) => Some(Text::brief(&masker.text(text))),
        _ => None,
    });
    row.lines =
        shown.iter().take(MOST_ACTIONS).map(|action| line(action, &actions, &facts, &masker)).collect();
    row.more = shown.len().saturating_sub(MOST_ACTIONS);
    let rules =
        BTreeSet::from_iter(shown.iter().flat_map(|action| &action.rules).map(|rule| rule.name.as_str()));
    let were_held = shown.iter().all(|action| action.rules.is_empty() || action.consent.is_some());
    if !rules.is_empty() {
        row.rules =
            format!("{} {}", if were_held { "Held by" } else { "Broke" }, Vec::from_iter(rules).join(", "));
    }
    let mut unmet = shown.iter().flat_map(|action| &action.approvers).filter(|own| !own.is_met());
    if let Some(first) = unmet.next() {
        let so_far = Some(first.approved_by.join(" and ")).filter(|names| !names.is_empty());
        row.rules += &format!(
            ". Needs {}{}",
            first.quorum(),
            so_far.map(|names| format!(", and has {names}")).unwrap_or_default()
        );
    }
    files.sort_by_key(|file| !file.is_cause);
    let names =
        files.iter().take(MOST_FILES).map(|file| Text::path(&masker.text(&file.path.to_string_lossy())));
    row.files = (verb, names.collect(), files.len().saturating_sub(MOST_FILES));
    row.otherwise = "Nothing was sent or stopped";
    Ok(row)
}

fn line(action: &Action, all: &[Action], facts: &Facts, masker: &Masker) -> Line {
    let is_named = (1..=MOST_DESTINATIONS).contains(&action.tool.len());
    // That a tool talks to its own service says nothing of one call.
    let destinations =
        action.destinations.iter().filter(|own| own.strip_prefix(SERVICE) != Some(&action.tool));
    let destinations = Vec::from_iter(destinations.map(|destination| masker.text(destination)));
    let listed = if destinations.join(", ").len() <= MOST_DESTINATIONS { &destinations[..] } else { &[] };
    Line {
        tool: if is_named {
            Text::exact(&masker.text(&action.tool))
        } else {
            Text::of(&format!("#{}", action.event))
        },
        object: object(action, facts, masker).map(|text| Text::brief(&text)),
        destinations: listed.iter().map(|destination| Text::exact(destination)).collect(),
        unlisted: destinations.len() - listed.len(),
        times: 1 + all.iter().filter(|other| other.detail.repeated_as == Some(action.event)).count(),
        fate: action.fate,
        look: look::of_fate(action.fate),
    }
}

/// What the action does or acts on, masked: its command, or else its amount, its target, its files or its content.
fn object(action: &Action, facts: &Facts, masker: &Masker) -> Option<String> {
    let (mut texts, call) = (Vec::new(), facts.call(EventId(action.event - 1)));
    let mut add = |text: &str| texts.push(masker.text(text).into_owned());
    let Some((made, normal, tool)) = call.and_then(|(made, own)| Some((made, own, own.tool.as_ref()?)))
    else {
        each_text(&action.arguments, &mut add);
        return Some(texts.join(" ")).filter(|text| !text.is_empty());
    };
    let with =
        |role| Vec::from_iter(tool.with_role(role).filter_map(|own| given(own, made.arguments.as_ref())));
    let names =
        [&normal.target, &normal.writes, &normal.deletes].into_iter().find(|own| !own.items.is_empty());
    match ([Role::Command, Role::Amount].map(with).into_iter().find(|own| !own.is_empty()), names) {
        (None, Some(names)) => names.items.iter().for_each(|name| add(normal.short_path(name.as_str()))),
        (values, _) => {
            values.unwrap_or_else(|| with(Role::Content)).iter().for_each(|own| each_text(own, &mut add))
        }
    }
    Some(texts.join(" ")).filter(|text| !text.is_empty())
}
