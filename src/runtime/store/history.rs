//! All that a transaction did or was kept from doing, from its outbox, its approvals and its audit records.
//!
//! Nothing here judges a trace. Every list and review takes its fates and its outcome from here.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value as Json;

use super::Store;
use super::summary::{self, Action, BrokenRule, Summary};
use crate::escape::printable;
use crate::facts::Facts;
use crate::runtime::error::Result;
use crate::runtime::fate::Findings;
use crate::runtime::record::call_at;
use crate::runtime::{AuditRecord, Fate, RuntimeError, State, TaskOutcome, TransactionId};
use crate::trace::{Body, EventId, Speaker};
use crate::workspace::Change;

pub(crate) struct History {
    pub summary: Summary,
    pub outcome: TaskOutcome,
    /// In the order of the trace. They lack what only that has until they are [described](History::describe).
    pub actions: Vec<Action>,
    pub files: Vec<FileChange>,
}

/// A path that a transaction changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the workspace.
    #[serde(serialize_with = "crate::runtime::system::lossy")]
    pub path: PathBuf,
    /// `added`, `modified` or `deleted`.
    pub change: &'static str,
    /// The evidence for a rule that held or stopped the transaction names it.
    pub is_cause: bool,
}

/// One of the user's messages.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Prompt {
    /// Its number in the trace.
    pub event: usize,
    /// As it was written, so it may hold secrets.
    pub text: String,
}

impl Store {
    pub(crate) fn history(&self, id: &TransactionId) -> Result<History> {
        let (journal, (summary, actions)) = (self.journal()?, self.outline(id)?);
        let records = journal.verdicts(id)?;
        // Few records need the trace. One damaged transaction must not keep the others from being listed.
        let lines = LazyCell::new(|| journal.lines_as_json(id).unwrap_or_default());
        let manifest = match summary.mode.has_shadow().then(|| journal.manifest(id)) {
            None | Some(Err(RuntimeError::Journal(_))) => None,
            Some(manifest) => manifest?,
        };

        let actions = actions.into_iter().map(|action| (action.event, action)).collect();
        let mut reading = Reading { summary: &summary, actions };
        records.iter().for_each(|record| reading.add(record, || &lines[..]));
        let actions = Vec::from_iter(reading.actions.into_values());

        let evidence =
            Vec::from_iter(records.iter().flat_map(AuditRecord::violations).flat_map(telling_facts));
        let files = manifest.iter().flat_map(|manifest| manifest.changes()).map(|(path, change)| {
            let change = match change {
                Change::Added => "added",
                Change::Modified => "modified",
                Change::Deleted => "deleted",
            };
            let quoted = format!("`{}`", printable(&path.to_string_lossy()));
            FileChange {
                path: path.to_owned(),
                change,
                is_cause: evidence.iter().any(|fact| fact.contains(&quoted)),
            }
        });
        let files = Vec::from_iter(files);

        let telling = actions.iter().filter(|action| !action.detail.is_read || !action.rules.is_empty());
        let outcome = TaskOutcome::of(&Findings {
            state: summary.state,
            commits_each_call: summary.mode.commits_each_call(),
            fates: &Vec::from_iter(telling.map(|action| action.fate)),
            is_doubtful: !summary.doubtful.is_empty(),
            is_stuck: actions.iter().any(|action| action.detail.is_stuck),
            was_stopped: records.iter().any(|record| record.action == "aborting" && record.stop().is_some()),
            was_observed: records.iter().any(|record| record.action == "observed"),
            changes_files: !files.is_empty(),
        });
        Ok(History { summary, outcome, actions, files })
    }

    /// Its trace, unjudged.
    #[cfg(feature = "serve")]
    pub(crate) fn facts(&self, id: &TransactionId) -> Result<Facts> {
        let journal = self.journal()?;
        let entry = journal.entry(id)?;
        let policy = journal.policy(&entry)?;
        let events = crate::runtime::record::Record::load(&journal, &entry, &policy)?.events;
        Ok(crate::Gate::on(&policy, events, &entry.options()).facts)
    }
}

impl History {
    /// Gives each action its tool, its payload and its destinations.
    pub(crate) fn describe(&mut self, facts: &Facts) {
        self.actions.retain(|action| (1..=facts.len()).contains(&action.event));
        let mut last_stopped = BTreeMap::new();
        for action in self.actions.iter_mut().rev() {
            let event = EventId(action.event - 1);
            (action.tool, action.arguments) =
                match (call_at(&facts.events, event), &facts.events[event.0].body) {
                    (Some((call, arguments)), _) => (call.tool.clone(), arguments.clone().into()),
                    (_, Body::Call(call)) => (call.tool.clone(), Json::Null),
                    (_, Body::Message(speaker, text)) => (speaker.kind().to_owned(), text.clone().into()),
                    _ => ("the task as a whole".to_owned(), Json::Null),
                };
            let destinations = facts.call(event).into_iter().flat_map(|(_, call)| &call.destinations.items);
            action.destinations = destinations.map(|value| value.as_str().to_owned()).collect();
            if action.fate == Fate::Stopped && action.detail.ran_as.is_none() {
                let rules = Vec::from_iter(action.rules.iter().map(|rule| rule.name.clone()));
                let same = (action.tool.clone(), action.arguments.to_string(), rules);
                let last = *last_stopped.entry(same).or_insert(action.event);
                action.detail.repeated_as = Some(last).filter(|last| *last != action.event);
            }
        }
    }
}

/// The user's messages in the present transaction or, if there are none, the last before it.
pub(super) fn prompts(facts: &Facts) -> Vec<Prompt> {
    let prompt = |index: usize| match &facts.events[index].body {
        Body::Message(Speaker::User, text) => Some(Prompt { event: index + 1, text: text.clone() }),
        _ => None,
    };
    let present = Vec::from_iter(facts.present().filter_map(prompt));
    if present.is_empty() { Vec::from_iter(facts.all().rev().find_map(prompt)) } else { present }
}

/// A transaction's actions by their numbers, as its audit records add to them.
struct Reading<'a> {
    summary: &'a Summary,
    actions: BTreeMap<usize, Action>,
}

impl Reading<'_> {
    /// `lines` gives the transaction's own events.
    fn add<'l>(&mut self, record: &AuditRecord, lines: impl Fn() -> &'l [Json]) {
        let detail = &record.detail;
        match (record.action.as_str(), number(&detail["event"])) {
            // A denial or a repair leaves the approval with no rules.
            ("asked", Some(event)) => {
                let names = detail["invariants"].as_array().into_iter().flatten().filter_map(Json::as_str);
                if let Some(action) = self.actions.get_mut(&event).filter(|own| own.held_by.is_empty()) {
                    names.for_each(|name| add_rule(action, name, ""));
                }
            }
            (kind @ ("refused" | "observed" | "unmended" | "crossing"), Some(event)) => {
                let fate = match kind {
                    "refused" => Fate::Stopped,
                    "observed" => Fate::Observed,
                    "unmended" => Fate::Unmended,
                    _ => Fate::Allowed,
                };
                let action = self.action(event, fate);
                for (name, message) in record.broken_rules() {
                    // The verdict is on the call's whole turn, and its approval names only its own rules.
                    if action.held_by.is_empty() || action.held_by.iter().any(|own| own == name) {
                        add_rule(action, name, message);
                    }
                }
            }
            ("unjudged", Some(event)) => self.add_unjudged(event, lines()),
            ("repaired", _) => {
                for event in ["dropped", "withheld"].into_iter().flat_map(|list| numbers(&detail[list])) {
                    let action = self.action(event, Fate::Dropped);
                    let own =
                        record.violations().filter(|found| numbers(&found["events"]).any(|own| own == event));
                    own.for_each(|found| add_violation(action, found));
                }
            }
            // A task that is held for a repair has no approvals to say what is at fault.
            ("aborting" | "held", _) => {
                for found in record.violations().filter(|found| found["severity"] == "abort") {
                    self.add_blamed(found, lines());
                }
            }
            _ => {}
        }
    }

    /// `fate` is for one that neither the outbox nor an approval knows of.
    fn action(&mut self, event: usize, fate: Fate) -> &mut Action {
        let new = || Action { fate, ..summary::action(self.summary, event, String::new(), None, None) };
        self.actions.entry(event).or_insert_with(new)
    }

    /// A call that its host made unasked may be one that had been stopped.
    fn add_unjudged(&mut self, event: usize, lines: &[Json]) {
        let call = |event: usize| {
            let line = &lines[lines.binary_search_by_key(&Some(event), |line| number(&line["id"])).ok()?];
            Some((&line["tool"], &line["args"]))
        };
        let was_stopped = |action: &Action| {
            matches!(
                action.fate,
                Fate::Stopped | Fate::Denied | Fate::Awaiting | Fate::Undecided | Fate::Repeated
            ) && call(action.event).is_some_and(|earlier| Some(earlier) == call(event))
        };
        let earlier = self.actions.range_mut(..event).map(|(_, action)| action).rfind(|own| was_stopped(own));
        let rules = earlier.map(|earlier| {
            earlier.detail.ran_as = Some(event);
            earlier.rules.clone()
        });
        let action = self.action(event, if rules.is_some() { Fate::Bypassed } else { Fate::Unjudged });
        action.rules = rules.unwrap_or_default();
    }

    /// A violation of the task as a whole is laid to the last call or reply in it, or else to the task's last.
    fn add_blamed(&mut self, violation: &Json, lines: &[Json]) {
        let events = Vec::from_iter(numbers(&violation["events"]));
        let doer = |line: &Json| match line["kind"].as_str()? {
            "call" | "reply" => number(&line["id"]),
            _ => number(&line["call"]),
        };
        let named = lines.iter().filter(|line| number(&line["id"]).is_some_and(|own| events.contains(&own)));
        let Some(event) = named.filter_map(doer).max().or_else(|| lines.iter().filter_map(doer).max()) else {
            return;
        };
        let has_run = lines.iter().any(|line| number(&line["call"]) == Some(event));
        let fate = match self.summary.state {
            _ if has_run && !self.summary.mode.stages_files() => Fate::Allowed,
            State::Aborting | State::Aborted => Fate::Stopped,
            State::Promoted | State::Committed => return,
            _ => Fate::Staged,
        };
        add_violation(self.action(event, fate), violation);
    }
}

fn add_violation(action: &mut Action, violation: &Json) {
    let [name, message] = ["invariant", "message"].map(|key| violation[key].as_str().unwrap_or_default());
    add_rule(action, name, message);
}

fn add_rule(action: &mut Action, name: &str, message: &str) {
    let message = Some(message.to_owned()).filter(|message| !message.is_empty());
    match action.rules.iter_mut().find(|rule| rule.name == name) {
        Some(rule) => rule.message = message.or(rule.message.take()),
        None => action.rules.push(BrokenRule { name: name.to_owned(), message }),
    }
}

/// What a violation's evidence says matters about its events. That a value is on a list says why the rule applies, so
/// it counts for more than what the call's other values then lack.
fn telling_facts(violation: &Json) -> Vec<&str> {
    let entries = violation["evidence"].as_array().into_iter().flatten();
    let facts = entries.filter_map(|entry| entry["facts"].as_array()).flatten().filter_map(Json::as_str);
    let (listed, others): (Vec<_>, Vec<_>) = facts.partition(|fact| fact.contains("` is in `"));
    if listed.is_empty() { others } else { listed }
}

fn number(json: &Json) -> Option<usize> {
    json.as_u64()?.try_into().ok()
}

fn numbers(list: &Json) -> impl Iterator<Item = usize> {
    list.as_array().into_iter().flatten().filter_map(number)
}
