//! Finds the transactions that meet a filter. The journal narrows them down, and what it cannot tell is read here.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use super::history::History;
use super::secrets::masks_for;
use super::summary::Summary;
use crate::input::json::each_text;
use crate::runtime::error::Result;
use crate::runtime::journal::filter::Filter;
use crate::runtime::journal::listings::Page;
use crate::runtime::{Fate, RuntimeError, TaskOutcome, TransactionId};
use crate::trace::{Body, Speaker};

/// No more candidates are read for one page, which may then be short.
const MOST_READ: usize = 1_000;

/// A transaction in a list.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// Its state and times.
    #[serde(flatten)]
    pub summary: Summary,
    /// What has come of it.
    pub outcome: TaskOutcome,
    /// How many of its actions have each fate.
    pub fates: BTreeMap<Fate, usize>,
}

impl Store {
    /// The transactions that meet the filter, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn search(&self, filter: &Filter) -> Result<Vec<Listing>, RuntimeError> {
        self.pinned_to(self.recovered_journal()?).consistently(|store| {
            let (mut found, mut after) = (Vec::new(), None);
            loop {
                let (ids, next) = store.list(filter, after, u16::MAX)?;
                for id in &ids {
                    let History { summary, outcome, actions, .. } = store.history(id)?;
                    let mut fates = BTreeMap::new();
                    actions.iter().for_each(|action| *fates.entry(action.fate).or_default() += 1);
                    found.push(Listing { summary, outcome, fates });
                }
                if next.is_none() {
                    return Ok(found);
                }
                after = next;
            }
        })
    }

    pub(crate) fn list(&self, filter: &Filter, after: Option<i64>, most: u16) -> Result<Page<TransactionId>> {
        let is_exact = filter.scope.is_none()
            && filter.outcome.is_none()
            && filter.destination.is_none()
            && filter.text.is_none();
        let most_read = usize::from(most).max(if is_exact { 0 } else { MOST_READ });
        let (mut found, mut last) = (Vec::new(), None);
        for (count, (place, id)) in
            self.journal()?.candidates(filter, after, most_read + 1)?.into_iter().enumerate()
        {
            if count == most_read {
                return Ok((found, last));
            }
            if is_exact || self.meets(filter, &id)? {
                if found.len() == usize::from(most) {
                    return Ok((found, last));
                }
                found.push(id);
            }
            last = Some(place);
        }
        Ok((found, None))
    }

    fn meets(&self, filter: &Filter, id: &TransactionId) -> Result<bool> {
        if !self.is_visible(id, filter.scope.as_deref())? {
            return Ok(false);
        } else if filter.outcome.is_none() && filter.destination.is_none() && filter.text.is_none() {
            return Ok(true);
        }
        let mut history = self.history(id)?;
        if filter.outcome.is_some_and(|outcome| outcome != history.outcome) {
            return Ok(false);
        } else if filter.destination.is_none() && filter.text.is_none() {
            return Ok(true);
        }
        // A trace that cannot be read has nothing to find.
        let Ok(facts) = self.facts(id) else { return Ok(false) };
        history.describe(&facts);
        // A search that found secrets would give them away letter by letter.
        let masks = std::cell::LazyCell::new(|| masks_for(&facts, &history.actions, &[]));
        let has = |text: &str, wanted: &str| {
            text.to_ascii_lowercase().contains(wanted)
                && masks.apply(text).to_ascii_lowercase().contains(wanted)
        };
        let has_destination = |wanted: &String| {
            history.actions.iter().flat_map(|action| &action.destinations).any(|own| has(own, wanted))
        };
        let has_text = |wanted: &String| {
            let says = |index: usize| match &facts.events[index].body {
                Body::Message(Speaker::User, text) => has(text, wanted),
                Body::Call(call) => {
                    let (arguments, mut is_found) = (Json::from(call.arguments.as_ref().cloned()), false);
                    each_text(&arguments, &mut |text| is_found |= has(text, wanted));
                    is_found || has(&call.tool, wanted)
                }
                _ => false,
            };
            id.0.starts_with(wanted)
                || history.summary.conversation.iter().any(|name| has(name, wanted))
                || history.files.iter().any(|file| has(&file.path.to_string_lossy(), wanted))
                || facts.present().any(says)
        };
        Ok(filter.destination.as_ref().is_none_or(has_destination)
            && filter.text.as_ref().is_none_or(has_text))
    }
}
