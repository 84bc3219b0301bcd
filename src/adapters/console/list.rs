//! The inbox, and the list of all tasks. Neither judges a trace, so a page costs the same whatever is on it.

use std::collections::BTreeSet;

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::text::{Text, When, counted};
use super::{Frame, Request, Result, respond, session};
use crate::runtime::{Action, Selection, State, Summary};

const PAGE: u16 = 25;
const MOST_ACTIONS: usize = 3;
/// More destinations, or longer ones, are left to the task's page. None is cut.
const MOST_DESTINATIONS: usize = 160;

#[derive(Template)]
#[template(path = "list.html", config = "src/adapters/console/askama.toml", whitespace = "minimize")]
struct Page {
    frame: Frame,
    is_inbox: bool,
    is_first: bool,
    rows: Vec<Row>,
    next: Option<i64>,
}

struct Row {
    summary: Summary,
    /// A style class, and words.
    badge: (String, String),
    /// Those that wait, or else its effects: each tool, with its destinations or how many they are.
    actions: Vec<(Text, Vec<Text>, usize)>,
    more: usize,
    rules: String,
}

pub(super) fn show(request: &Request) -> Result<Response> {
    let (frame, after) = (session::frame(request), request.query("after")?);
    let is_inbox = frame.place == "/";
    let selection =
        Selection { waits_for_person: is_inbox, is_newest_first: !is_inbox, ..Selection::default() };
    request.store().recover_unattended()?;
    let page = request.store().consistently(|store| {
        let (ids, next) = store.list(&selection, after, PAGE)?;
        let rows = ids.iter().map(|id| store.outline(id).map(row)).collect::<Result<_, _>>()?;
        Ok(Page { frame, is_inbox, is_first: after.is_none(), rows, next })
    });
    Ok(respond(StatusCode::OK, &page?))
}

/// Whose it is, or where it works.
pub(super) fn origin(summary: &Summary) -> (&'static str, Text) {
    match &summary.owner {
        Some(name) => ("Agent", Text::exact(name)),
        None => ("Workspace", Text::of(&summary.workspace.to_string_lossy())),
    }
}

fn row((summary, mut actions): (Summary, Vec<Action>)) -> Row {
    let Summary { state, awaiting, doubtful, .. } = &summary;
    let (badge, waiting) = match (awaiting.len(), doubtful.len()) {
        (0, 0) => ((state.to_string(), state.to_string()), None),
        (0, count) => (("bad".to_owned(), format!("{count} in doubt")), Some(doubtful)),
        (count, _) => (("wait".to_owned(), format!("{count} to decide")), Some(awaiting)),
    };
    actions.retain(|action| {
        waiting.map_or(action.delivery.is_some(), |numbers| numbers.contains(&action.event))
    });
    let asked = actions.iter().filter(|action| awaiting.contains(&action.event));
    let rules = BTreeSet::from_iter(asked.flat_map(|action| action.held_by.clone()));
    let brief = |Action { event, tool, destinations: all, .. }: &Action| {
        let is_named = (1..=MOST_DESTINATIONS).contains(&tool.len());
        let listed = if all.join(", ").len() <= MOST_DESTINATIONS { &all[..] } else { &[] };
        (
            if is_named { Text::exact(tool) } else { Text::of(&format!("#{event}")) },
            listed.iter().map(|destination| Text::exact(destination)).collect(),
            all.len() - listed.len(),
        )
    };
    Row {
        badge,
        actions: actions.iter().take(MOST_ACTIONS).map(brief).collect(),
        more: actions.len().saturating_sub(MOST_ACTIONS),
        rules: Vec::from_iter(rules).join(", "),
        summary,
    }
}
