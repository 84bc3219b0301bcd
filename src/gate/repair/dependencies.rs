//! Which events a repair may drop from a task, and which others depend on each and must be dropped with it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use rust_decimal::Decimal;

use super::spend;
use crate::facts::Facts;
use crate::ground::Grounded;
use crate::input::json;
use crate::smt::choice::{Choice, Choices, Term};
use crate::tools::Capability;
use crate::tools::call::NormalCall;
use crate::tools::release::Phase;
use crate::tools::value::Value;
use crate::trace::{Body, Call, EventId, Status};

/// A shorter id is taken to be cited only by an argument that is nothing else.
const SHORTEST_ID_IN_TEXT: usize = 4;
const STEPS_PER_LINK: u64 = 10;

type Links = BTreeMap<EventId, BTreeSet<EventId>>;

#[derive(Default)]
pub(super) struct DropDependencies {
    pub droppable: BTreeSet<EventId>,
    /// Commands that changed nothing. They go only when a file that they read does.
    followers: BTreeSet<EventId>,
    needs: Links,
    dependents: Links,
}

/// The paths that a call changes, each with whether it deletes it, and so all that is under it.
pub(crate) fn changed_paths(call: &NormalCall) -> impl Iterator<Item = (&Path, bool)> {
    // What a recursive delete was seen to do lists no folders.
    let is_delete = call.tool.as_ref().is_some_and(|tool| tool.capability == Capability::FileDelete);
    let deleted = call.deletes.items.iter().chain(call.target.items.iter().filter(move |_| is_delete));
    call.writes.items.iter().map(|own| (path(own), false)).chain(deleted.map(|own| (path(own), true)))
}

fn path(value: &Value) -> &Path {
    Path::new(Some(value.as_str()).filter(|text| *text != ".").unwrap_or_default())
}

impl DropDependencies {
    pub(super) fn of(facts: &Facts, steps: &mut u64) -> Grounded<Self> {
        let mut dependencies = Self::default();
        let (mut files, mut ids, mut fixed) = (Files::new(), HashMap::new(), Vec::new());
        for event in facts.present().map(EventId) {
            let (Body::Call(call), tool) = (&facts.events[event.0].body, facts.tool(event)) else { continue };
            let is_command = tool.is_some_and(|tool| tool.capability == Capability::ProcessExec);
            let acts = facts.acts(event);
            if !matches!(call.status, Status::Made | Status::Held) || !(acts || is_command) {
                continue;
            }
            let has_left = call.observed.as_ref().is_some_and(|seen| seen.network)
                || tool.is_some_and(|tool| tool.capability.is_read() || tool.release.phase == Phase::Early);
            fixed.extend((has_left && call.status == Status::Made).then_some(event));
            dependencies.droppable.insert(event);
            dependencies.followers.extend((!acts).then_some(event));

            let given = facts.events[event.0].from.iter().copied().chain(facts.handles_in(event));
            let mut needs = Vec::from_iter(given.map(|source| facts.answered_call(source).unwrap_or(source)));
            needs.extend(cited(call, &ids));
            let follow =
                |normal: &NormalCall| (follow_files(&mut files, event, normal, &mut needs), normal.is_effect);
            let (entwined, is_effect) = facts.glance(event, |normal| normal.map(follow)).unwrap_or_default();
            spend(steps, STEPS_PER_LINK * (needs.len() + entwined.len()) as u64)?;
            for other in needs.iter().chain(&entwined) {
                dependencies.link(event, *other);
            }
            entwined.into_iter().for_each(|other| dependencies.link(other, event));

            let said = facts.answer_to(event).and_then(|result| facts.text(result));
            let id = tool.zip(said).filter(|_| is_effect && !is_command);
            // An answer such as `ok` is no id.
            let id = id.and_then(|(tool, said)| tool.release.id_in(said));
            ids.extend(id.filter(|id| id.contains(|c: char| c.is_ascii_digit())).map(|id| (id, event)));
        }
        dependencies.keep(fixed);
        Ok(dependencies)
    }

    fn link(&mut self, event: EventId, needed: EventId) {
        if event != needed && self.droppable.contains(&needed) {
            self.needs.entry(event).or_default().insert(needed);
            self.dependents.entry(needed).or_default().insert(event);
        }
    }

    /// These cannot be dropped, and so neither can what they need.
    pub(super) fn keep(&mut self, mut events: Vec<EventId>) {
        while let Some(event) = events.pop() {
            if self.droppable.remove(&event) {
                events.extend(linked(&self.needs, event));
            }
        }
    }

    pub(super) fn needs(&self, event: EventId) -> impl Iterator<Item = EventId> {
        linked(&self.needs, event)
    }

    pub(super) fn is_dropped(&self, event: EventId) -> Term {
        match self.droppable.contains(&event) {
            true => Term::Chosen(Choice::Drop(event)),
            false => Term::Constant(false),
        }
    }

    /// Adds what the proposal's drops would entail, and those that share a condition with them and so may be proposed
    /// next. Those that are `known` have been added before. Says whether there is any new condition.
    pub(super) fn entail(
        &self,
        proposal: &Choices,
        conditions: &mut BTreeSet<Term>,
        known: &mut Choices,
    ) -> bool {
        let is_new = |choice: &Choice| {
            matches!(choice, Choice::Drop(_)) && proposal.contains(choice) && !known.contains(choice)
        };
        let related = conditions.iter().map(Term::choices).filter(|choices| choices.iter().any(is_new));
        let (mut ahead, before) = (Vec::from_iter(related.flatten()), conditions.len());
        while let Some(choice) = ahead.pop() {
            let (Choice::Drop(event), true) = (choice, known.insert(choice)) else { continue };
            let mut only_with = |others: Vec<EventId>| {
                let others = others.into_iter().filter(|other| self.droppable.contains(other));
                let others = others.inspect(|other| ahead.push(Choice::Drop(*other)));
                let others = others.map(|other| (Decimal::ONE, self.is_dropped(other)));
                let own = (Decimal::NEGATIVE_ONE, self.is_dropped(event));
                conditions.insert(Term::Weighed(others.chain([own]).collect()));
            };
            linked(&self.dependents, event).for_each(|dependent| only_with(vec![dependent]));
            if self.followers.contains(&event) {
                only_with(self.needs(event).collect());
            }
        }
        conditions.len() > before
    }
}

fn linked(links: &Links, event: EventId) -> impl Iterator<Item = EventId> {
    links.get(&event).into_iter().flatten().copied()
}

/// The calls whose ids a recorded call holds, where a live one would hold their receipts.
fn cited(call: &Call, ids: &HashMap<String, EventId>) -> Vec<EventId> {
    let mut cited = Vec::new();
    let arguments = (!ids.is_empty()).then(|| call.arguments.read());
    for argument in arguments.iter().flat_map(|arguments| arguments.iter()).flat_map(|own| own.values()) {
        json::each_text(argument, &mut |text| {
            let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
            let words = words.filter(|word| word.len() >= SHORTEST_ID_IN_TEXT);
            cited.extend(words.chain([text]).filter_map(|word| ids.get(word)));
        });
    }
    cited
}

/// The call that last changed each path, and whether it deleted it.
type Files = BTreeMap<PathBuf, (EventId, bool)>;

/// Adds the calls whose files this one builds on to `needs`. Gives those whose changes it overlays: only
/// the last version of a file is staged, so they stand or fall together.
fn follow_files(
    files: &mut Files,
    event: EventId,
    call: &NormalCall,
    needs: &mut Vec<EventId>,
) -> Vec<EventId> {
    let at_or_under = |files: &Files, top: &Path| -> Vec<(PathBuf, EventId)> {
        let after = files.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
        after
            .take_while(|(own, _)| own.starts_with(top))
            .map(|(own, (changer, _))| (own.clone(), *changer))
            .collect()
    };
    for read in call.reads.items.iter().chain(&call.executes.items).map(path) {
        needs.extend(read.ancestors().filter_map(|folder| Some(files.get(folder)?.0)));
        needs.extend(at_or_under(files, read).into_iter().map(|(_, changer)| changer));
    }
    let mut entwined = Vec::new();
    for (changed, deletes) in changed_paths(call) {
        for (changer, deleted) in changed.ancestors().skip(1).filter_map(|folder| files.get(folder)) {
            (if *deleted { &mut entwined } else { &mut *needs }).push(*changer);
        }
        for (own, changer) in at_or_under(files, changed) {
            entwined.push(changer);
            files.remove(&own);
        }
        files.insert(changed.to_owned(), (event, deletes));
    }
    entwined
}
