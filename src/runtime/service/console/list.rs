//! The inbox, and the list of all tasks. Neither judges a trace, so a page costs the same whatever is on it.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::State as Using;
use axum::http::StatusCode;
use serde::Deserialize;

use super::session::Session;
use super::text::{Text, When, counted};
use super::{Answer, Frame, respond};
use crate::runtime::error::Result;
use crate::runtime::journal::Journal;
use crate::runtime::journal::clients::Selection;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::{Record, call_at};
use crate::runtime::service::Shared;
use crate::runtime::service::body::Query;
use crate::runtime::store::review;
use crate::runtime::{RuntimeError, State, TransactionId};
use crate::trace::EventId;

const PAGE: usize = 25;
const MOST_ACTIONS: usize = 3;
/// More destinations, or longer ones, are left to the task's page. None is cut.
const MOST_DESTINATIONS: usize = 160;

#[derive(Template)]
#[template(path = "list.html", config = "src/runtime/service/console/askama.toml", whitespace = "minimize")]
struct Page {
    frame: Frame,
    is_inbox: bool,
    is_first: bool,
    rows: Vec<Row>,
    next: Option<i64>,
}

struct Row {
    id: String,
    origin: (&'static str, Text),
    /// A style class, and words.
    standing: (String, String),
    /// Those that wait, or else its effects: each tool, with its destinations or how many they are.
    actions: Vec<(Text, Vec<Text>, usize)>,
    more: usize,
    rules: String,
    began: When,
    expires: Option<When>,
}

#[derive(Deserialize)]
pub(super) struct Place {
    after: Option<i64>,
}

pub(super) async fn inbox(
    Using(service): Using<Shared>,
    session: Session,
    Query(place): Query<Place>,
) -> Answer {
    list(&service, Frame::new(session, "/"), place).await
}

pub(super) async fn all(
    Using(service): Using<Shared>,
    session: Session,
    Query(place): Query<Place>,
) -> Answer {
    list(&service, Frame::new(session, "/tasks"), place).await
}

async fn list(service: &Shared, frame: Frame, Place { after }: Place) -> Answer {
    let page = service.blocking(move |service| {
        let (journal, is_inbox, most) = (service.store.journal()?, frame.is_at("/"), PAGE as i64 + 1);
        // That aborts what has expired, which would otherwise seem to wait.
        service.store.recover_locally(&journal)?;
        let waiting = Selection { is_waiting: true, after: after.unwrap_or(0), most, ..Selection::default() };
        let found = match is_inbox {
            true => journal.selected(&waiting)?,
            false => journal.latest(after.unwrap_or(i64::MAX), most)?,
        };
        let next = found.get(PAGE).and(found.get(PAGE - 1)).map(|(place, _)| *place);
        let mut rows = Vec::new();
        for (_, id) in found.iter().take(PAGE) {
            match row(&journal, id) {
                // It has just been pruned.
                Err(RuntimeError::UnknownTransaction(_)) => {}
                row => rows.push(row?),
            }
        }
        Ok(respond(StatusCode::OK, &Page { frame, is_inbox, is_first: after.is_none(), rows, next }))
    });
    Ok(page.await?)
}

/// Whose it is, or where it works.
pub(super) fn origin(entry: &Entry) -> (&'static str, Text) {
    match entry.owner.as_deref() {
        Some(name) => ("Agent", Text::exact(name)),
        None => ("Workspace", Text::of(&entry.workspace.to_string_lossy())),
    }
}

fn row(journal: &Journal, id: &TransactionId) -> Result<Row> {
    let entry = journal.entry(id)?;
    let (summary, effects) = (review::summary(journal, entry.clone())?, journal.effects(id)?);
    let (standing, mut numbers) = match (summary.awaiting.len(), summary.doubtful.len()) {
        (0, 0) => ((entry.state.to_string(), entry.state.to_string()), Vec::new()),
        (0, count) => (("bad".to_owned(), format!("{count} in doubt")), summary.doubtful),
        (count, _) => (("wait".to_owned(), format!("{count} to decide")), summary.awaiting.clone()),
    };
    if numbers.is_empty() {
        numbers.extend(effects.iter().map(|effect| effect.event.number()));
    }
    let effect_at = |number: usize| effects.iter().find(|effect| effect.event.number() == number);
    let listed = &numbers[..numbers.len().min(MOST_ACTIONS)];
    // Only the trace names a call that is not in the outbox. One that cannot be read must not hide the other tasks.
    let record = (listed.iter().any(|number| effect_at(*number).is_none()))
        .then(|| Record::load(journal, &entry, &journal.policy(&entry)?));
    let events = record.and_then(Result::ok).map(|record| record.events).unwrap_or_default();
    let action = |number: &usize| {
        let staged = effect_at(*number).map(|effect| &effect.staged);
        let call = call_at(&events, EventId(number - 1)).map(|(call, _)| &call.tool);
        let tool = staged.map(|staged| &staged.tool).or(call).filter(|tool| tool.len() <= MOST_DESTINATIONS);
        let all = staged.map_or(&[][..], |staged| &staged.destinations);
        let destinations = if all.join(", ").len() <= MOST_DESTINATIONS { all } else { &[] };
        (
            tool.map_or_else(|| Text::of(&format!("#{number}")), |tool| Text::exact(tool)),
            destinations.iter().map(|destination| Text::exact(destination)).collect(),
            all.len() - destinations.len(),
        )
    };
    let asked =
        journal.approvals(id)?.into_iter().filter(|asked| summary.awaiting.contains(&asked.event.number()));
    let rules = BTreeSet::from_iter(asked.flat_map(|asked| asked.invariants));
    Ok(Row {
        id: id.to_string(),
        origin: origin(&entry),
        standing,
        actions: listed.iter().map(action).collect(),
        more: numbers.len() - listed.len(),
        rules: Vec::from_iter(rules).join(", "),
        began: When::of(entry.began),
        expires: matches!(entry.state, State::Open | State::Held).then(|| When::of(entry.expires)),
    })
}
