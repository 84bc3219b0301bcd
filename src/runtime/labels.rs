//! Works out labels for the runtime: those that an event or a file carries, and those that a result would get.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Map;

use super::journal::labels::{Labels, Place};
use crate::facts::Facts;
use crate::ground::{alone, labelled_events};
use crate::policy::checked::{Field, LabelId, ListId, Route};
use crate::tools::call::NormalCall;
use crate::tools::folders::Folders;
use crate::tools::pattern::Candidate;
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, Role, TRUSTED, UNTRUSTED, built_in};
use crate::trace::{Body, Call, EventId, ToolResult};
use crate::{Options, Policy};

pub(super) type Names = BTreeSet<String>;

/// A path as a trace holds it. Names that differ in bytes that are not text stay different.
pub(super) fn name_of(path: &Path) -> String {
    let chunks = path.as_os_str().as_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

/// The labels that each event has, or may have. Trust is never passed on, so it is left out.
fn labels_on(facts: &Facts, events: Range<usize>) -> Vec<(EventId, LabelId)> {
    let labels = facts.policy.0.labels.iter().enumerate().filter(|(_, name)| *name != TRUSTED);
    let found = labels.flat_map(|(label, name)| {
        let found = labelled_events(facts, name, events.clone(), Options::default().budget);
        found.into_iter().map(move |(event, _)| (event, LabelId(label)))
    });
    found.collect()
}

pub(super) struct Carriers<'a> {
    facts: &'a Facts,
    sources: Vec<(EventId, LabelId)>,
    files: HashMap<EventId, Names>,
}

impl<'a> Carriers<'a> {
    pub(super) fn new(facts: &'a Facts) -> Self {
        Self { facts, sources: labels_on(facts, facts.all()), files: HashMap::new() }
    }

    /// Its own labels, and those that reach it.
    pub(super) fn of_event(&self, event: EventId) -> Names {
        self.carried(event, true)
    }

    /// Those of the hidden values that went into a call.
    pub(super) fn of_hidden(&self, call: EventId) -> Names {
        let lineage = self.facts.lineage();
        let hidden = self
            .sources
            .iter()
            .filter(|(source, _)| lineage.is_veiled(*source) && lineage.reaches(*source, call));
        hidden.map(|(_, label)| self.facts.policy.0.labels[label.0].clone()).collect()
    }

    /// Those that the call leaves on memory entries, if it writes any. The empty key stands for every entry.
    pub(super) fn left_in_memory(&self, event: EventId) -> Labels {
        let Some((_, call)) = self.facts.call(event).filter(|(_, call)| writes_memory(call)) else {
            return Labels::new();
        };
        let mut keys = BTreeSet::from_iter(call.target.items.iter().map(|key| key.as_str()));
        keys.extend((keys.is_empty() || call.target.gap.is_some()).then_some(""));
        keys.into_iter().map(|key| (Place::Memory(key.to_owned()), self.of_event(event))).collect()
    }

    /// Those of the file's content, if the trace wrote it.
    pub(super) fn of_file(&mut self, name: &str) -> Names {
        let Some(writer) = self.facts.lineage().writer(name) else { return Names::new() };
        if !self.files.contains_key(&writer) {
            // A command's output is untrusted for want of a label, which says nothing of the files that it made.
            let is_from_outside = match &self.facts.events[writer.0].body {
                Body::Result(result) => {
                    result.labels.iter().any(|label| label == UNTRUSTED)
                        || self.facts.call(result.call).is_some_and(|(_, call)| call.is_effect)
                }
                _ => true,
            };
            self.files.insert(writer, self.carried(writer, is_from_outside));
        }
        self.files.get(&writer).cloned().unwrap_or_default()
    }

    fn carried(&self, event: EventId, may_be_untrusted_itself: bool) -> Names {
        let mut names = Names::new();
        for (source, label) in &self.sources {
            let name = &self.facts.policy.0.labels[label.0];
            let is_own = *source == event && (may_be_untrusted_itself || name != UNTRUSTED);
            if !names.contains(name)
                && (is_own || self.facts.graph(Route::With(*label)).reaches(*source, event))
            {
                names.insert(name.clone());
            }
        }
        names
    }
}

pub(super) fn writes_memory(call: &NormalCall) -> bool {
    call.tool.as_ref().is_some_and(|tool| tool.capability == Capability::MemoryWrite)
}

/// The labels that the last of `results` would have, if the call and they were all of a trace.
pub(super) fn probe(policy: &Policy, call: &Call, results: impl IntoIterator<Item = ToolResult>) -> Names {
    let facts = alone(policy, call, results);
    labels_on(&facts, (facts.len() - 1).max(1)..facts.len())
        .into_iter()
        .map(|(_, label)| policy.0.labels[label.0].clone())
        .collect()
}

/// Finds the labels that the policy gives a file for its name, whichever tool reads it.
pub(super) struct Namer<'a> {
    policy: &'a Policy,
    folders: Option<Arc<Folders>>,
    lists: Vec<ListId>,
    /// Names that are in the same lists have the same labels.
    known: HashMap<Vec<bool>, Names>,
}

impl<'a> Namer<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        let mut lists = BTreeSet::new();
        for (_, test) in &policy.0.label_tests {
            policy
                .0
                .each_list(test, &mut |field, list| lists.extend((*field != Field::Text).then_some(list)));
        }
        Self { policy, folders: None, lists: lists.into_iter().collect(), known: HashMap::new() }
    }

    /// For names that are read against these folders.
    pub(super) fn within(self, folders: Option<Arc<Folders>>) -> Self {
        Self { folders, ..self }
    }

    pub(super) fn labels(&mut self, name: &str) -> &Names {
        let (policy, path) = (self.policy, Value::parse(Type::Path, name));
        let candidate = Candidate::new(&path, self.folders.as_deref());
        let lists =
            self.lists.iter().map(|list| policy.0.lists[list.0].expiry_of(&candidate).is_some()).collect();
        self.known.entry(lists).or_insert_with(|| {
            let readers = policy.0.tools.values().filter(|tool| tool.capability == Capability::FileRead);
            let reads = readers.chain(built_in::find(built_in::ATTACH)).filter_map(|tool| {
                let arguments =
                    Map::from_iter([(tool.with_role(Role::Target).next()?.key.clone(), name.into())]);
                Some(Call {
                    tool: tool.name.clone(),
                    arguments: Some(arguments).into(),
                    folders: self.folders.clone(),
                    ..Call::default()
                })
            });
            let labels = reads
                .flat_map(|call| probe(policy, &call, [ToolResult::new(EventId(0), String::new(), false)]));
            labels.filter(|label| label != UNTRUSTED).collect()
        })
    }
}
