//! Works out labels for the runtime: those that an event or a file carries, and those that a result would get.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Map;

use super::journal::labels::Place;
use crate::facts::Facts;
use crate::ground::{Grounder, Indexes, Modality, Mode, alone};
use crate::policy::checked::{Field, LabelId, Route};
use crate::tools::call::NormalCall;
use crate::tools::folders::Folders;
use crate::tools::pattern::{Candidate, Pattern, Sieve};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, Role, TRUSTED, UNTRUSTED, built_in};
use crate::trace::{Body, Call, EventId, ToolResult};
use crate::{Options, Policy};

pub(crate) type Names = BTreeSet<String>;

/// How sure it must be that an event has a label, for that to count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Certainty {
    /// It is not known to lack the label, as when a command reads a file whose name it computes.
    Possible,
    Known,
}

/// Finds the labels that reach the events of one growing trace. It remembers which events are sources of each label,
/// so a question costs no more as the trace grows.
#[derive(Default)]
pub(crate) struct LabelIndex(RefCell<Sources>);

/// For each label, the events among the first `searched` that have it or may come to.
#[derive(Default)]
struct Sources {
    by_label: BTreeMap<LabelId, Vec<EventId>>,
    searched: usize,
}

impl LabelIndex {
    /// Takes in the events that will not change any more.
    pub(super) fn update(&self, facts: &Facts) {
        let mut sources = self.0.borrow_mut();
        let new = sources.searched..facts.settled();
        for label in passed_on(&facts.policy) {
            let found =
                having(facts, label, new.clone().map(EventId), Modality::Possibly, Certainty::Possible);
            sources.by_label.entry(label).or_default().extend(found);
        }
        sources.searched = new.end;
    }

    /// Its own labels, and those that reach it.
    pub(super) fn of_event(&self, facts: &Facts, event: EventId) -> Names {
        self.of_event_if(facts, event, Certainty::Possible)
    }

    pub(super) fn of_event_if(&self, facts: &Facts, event: EventId, certainty: Certainty) -> Names {
        let counts = |source, label| source == event || reaches(facts, label, source, event);
        self.of_sources(facts, certainty, counts)
    }

    /// Those of the hidden values that went into a call.
    pub(super) fn of_hidden(&self, facts: &Facts, call: EventId) -> Names {
        let lineage = facts.lineage();
        self.of_sources(facts, Certainty::Possible, |source, _| {
            lineage.is_veiled(source) && lineage.reaches(source, call)
        })
    }

    /// Those of the file's content, if the trace wrote it.
    pub(super) fn of_file(&self, facts: &Facts, name: &str) -> Names {
        let Some(writer) = facts.lineage().writer(name) else { return Names::new() };
        // A command's output is untrusted for want of a label, which says nothing of the files that it made.
        let is_from_outside = match &facts.events[writer.0].body {
            Body::Result(result) => {
                result.labels.iter().any(|label| label == UNTRUSTED)
                    || facts.call(result.call).is_some_and(|(_, call)| call.is_effect)
            }
            _ => true,
        };
        self.of_sources(facts, Certainty::Possible, |source, label| match source == writer {
            true => is_from_outside || facts.policy.0.labels[label.0] != UNTRUSTED,
            false => reaches(facts, label, source, writer),
        })
    }

    /// The labels that have a source which `counts`.
    fn of_sources(
        &self,
        facts: &Facts,
        certainty: Certainty,
        counts: impl Fn(EventId, LabelId) -> bool,
    ) -> Names {
        self.update(facts);
        let sources = self.0.borrow();
        let found = sources.by_label.iter().filter(|(label, known)| {
            let candidates = known.iter().copied().chain((sources.searched..facts.len()).map(EventId));
            let mut counted = candidates.filter(|source| counts(*source, **label));
            counted.any(|source| !having(facts, **label, [source], Modality::Final, certainty).is_empty())
        });
        found.map(|(label, _)| facts.policy.0.labels[label.0].clone()).collect()
    }
}

fn reaches(facts: &Facts, label: LabelId, source: EventId, event: EventId) -> bool {
    facts.graph(Route::With(label)).reaches(source, event)
}

/// Every label but trust, which is never passed on.
fn passed_on(policy: &Policy) -> impl Iterator<Item = LabelId> {
    (0..policy.0.label_tests.len()).filter(|label| policy.0.labels[*label] != TRUSTED).map(LabelId)
}

/// Those of the events that have the label. One that cannot be judged does.
fn having(
    facts: &Facts,
    label: LabelId,
    events: impl IntoIterator<Item = EventId>,
    modality: Modality,
    certainty: Certainty,
) -> Vec<EventId> {
    let (indexes, mut budget) = (Indexes::new(facts), Options::default().budget);
    let mut grounder = Grounder::new(facts, Mode::Fold(&indexes), facts.len(), &mut budget);
    let (variable, test) = &facts.policy.0.label_tests[label.0];
    let has_label = |event: &EventId| {
        grounder.bind(*variable, *event);
        let answer = grounder.formula(test, modality);
        answer.map_or(true, |has| has.known().unwrap_or(certainty == Certainty::Possible))
    };
    events.into_iter().filter(has_label).collect()
}

/// The memory entries that the call writes. The empty key stands for every entry.
pub(super) fn memory_written(call: &NormalCall) -> Vec<Place> {
    if call.tool.as_ref().is_none_or(|tool| tool.capability != Capability::MemoryWrite) {
        return Vec::new();
    }
    let every = (call.target.items.is_empty() || call.target.gap.is_some()).then_some("");
    call.target
        .items
        .iter()
        .map(|key| key.as_str())
        .chain(every)
        .map(|key| Place::Memory(key.to_owned()))
        .collect()
}

/// The labels that the last of `results` would have, if the call and they were all of a trace.
pub(super) fn probe(policy: &Policy, call: &Call, results: impl IntoIterator<Item = ToolResult>) -> Names {
    of_last(&alone(policy, call, results), Certainty::Possible)
}

/// The labels that the call's result will have, whatever that says.
pub(super) fn of_call(policy: &Policy, call: &Call, certainty: Certainty) -> Names {
    of_last(&alone(policy, call, [ToolResult::new(EventId(0), String::new(), false)]), certainty)
}

fn of_last(facts: &Facts, certainty: Certainty) -> Names {
    let policy = &facts.policy;
    let last = || (facts.len() - 1).max(1)..facts.len();
    let found = passed_on(policy)
        .filter(|label| !having(facts, *label, last().map(EventId), Modality::Final, certainty).is_empty());
    found.map(|label| policy.0.labels[label.0].clone()).collect()
}

/// The labels that the call's result would have, if that were this text.
pub(super) fn of_text(policy: &Policy, call: &Call, text: String) -> Names {
    probe(policy, call, [ToolResult::new(EventId(0), text, false)])
}

/// The runtime's own record of a file that was read for the agent, other than by a tool.
pub(crate) fn attachment(path: &str) -> Call {
    let arguments = Some(Map::from_iter([("path".to_owned(), path.into())]));
    Call { tool: built_in::ATTACH.to_owned(), arguments: arguments.into(), ..Call::default() }
}

/// Finds the labels that the policy gives a file for its name, whichever tool reads it.
pub(super) struct PathLabels<'a> {
    policy: &'a Policy,
    folders: Option<Arc<Folders>>,
    /// Names that are in the same lists have the same labels.
    known: HashMap<Vec<usize>, Names>,
    /// The patterns of the lists that labels depend on, each with its list.
    patterns: Vec<(usize, &'a Pattern)>,
    /// It is built once enough names have been asked about to repay that.
    sieve: Option<Sieve>,
    asked: usize,
}

impl<'a> PathLabels<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        let mut lists = BTreeSet::new();
        for (_, test) in &policy.0.label_tests {
            policy
                .0
                .each_list(test, &mut |field, list| lists.extend((*field != Field::Text).then_some(list)));
        }
        let entries =
            |list: usize| policy.0.lists[list].entries.iter().map(move |entry| (list, &entry.pattern));
        let patterns = lists.into_iter().flat_map(|list| entries(list.0)).collect();
        Self { policy, folders: None, known: HashMap::new(), patterns, sieve: None, asked: 0 }
    }

    /// For names that are read against these folders.
    pub(super) fn within(self, folders: Option<Arc<Folders>>) -> Self {
        Self { folders, ..self }
    }

    pub(super) fn labels(&mut self, name: &str) -> &Names {
        let (policy, path) = (self.policy, Value::parse(Type::Path, name));
        let candidate = Candidate::new(&path, self.folders.as_deref());
        const MANY: usize = 200;
        self.asked += 1;
        if self.asked == MANY {
            self.sieve =
                Sieve::new(self.patterns.iter().map(|(_, pattern)| *pattern), self.folders.as_deref());
        }
        let tried = match (&mut self.sieve, &path) {
            (Some(sieve), Value::Path(_)) => sieve.candidates(path.as_str()),
            _ => Vec::from_iter(0..self.patterns.len()),
        };
        let matched =
            tried.into_iter().map(|number| self.patterns[number]).filter(|(_, own)| own.accepts(&candidate));
        let mut lists = Vec::from_iter(matched.map(|(list, _)| list));
        lists.sort_unstable();
        lists.dedup();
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
            let labels = reads.flat_map(|call| of_text(policy, &call, String::new()));
            labels.filter(|label| label != UNTRUSTED).collect()
        })
    }
}
