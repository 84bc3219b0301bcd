//! What has been worked out from a conversation's trace so far, so that each event pays only for itself.
//!
//! All of it follows from the ledger, and can be dropped at any time.

use std::time::SystemTime;

use crate::facts::Facts;
use crate::ground::{Grounder, Indexes, Mode, Outlook};
use crate::policy::checked::{LabelId, Route};
use crate::runtime::labels::Names;
use crate::tools::TRUSTED;
use crate::trace::{Event, EventId};
use crate::{Gate, Options, Policy};

pub(super) struct Standing {
    pub gate: Gate,
    pub options: Options,
    /// The results that calls before this event still owe would have no label but `untrusted`, unless a file has
    /// been given one since.
    pub unlabelled: usize,
    /// For each label, the events among the first `searched` that have it or may come to.
    sources: Vec<Vec<EventId>>,
    searched: usize,
}

impl Standing {
    pub(super) fn new(policy: &Policy, options: &Options) -> Self {
        let sources = vec![Vec::new(); policy.0.label_tests.len()];
        Self {
            gate: Gate::following(policy, options),
            options: options.clone(),
            unlabelled: 0,
            sources,
            searched: 0,
        }
    }

    /// The event has been rewritten.
    pub(super) fn forget(&mut self, event: EventId) {
        if event.0 < self.gate.facts.len() {
            *self = Self::new(&self.gate.facts.policy, &self.options);
        }
    }

    /// An adopted event may have no time of its own. A list's entry counts for it only until that expires.
    pub(super) fn set_time(&mut self, now: SystemTime) {
        self.options.now = Some(now);
        let facts = &mut self.gate.facts;
        let times = [std::mem::replace(&mut facts.now, now.try_into().ok()), facts.now];
        let entries = facts.policy.0.lists.iter().flat_map(|list| &list.entries);
        let has_changed = |end| (times[0] < Some(end)) != (times[1] < Some(end));
        if entries.filter_map(|entry| entry.expires).any(has_changed) {
            self.forget(EventId(0));
        }
    }

    /// The gate on `events`, to which all before `present` is past.
    pub(super) fn on(&mut self, events: &[Event], present: EventId) -> &mut Gate {
        for event in &events[self.gate.facts.len()..] {
            self.gate.push(Event { is_past: false, ..event.clone() });
        }
        self.gate.move_present(present);
        &mut self.gate
    }

    /// Takes in at most so many more of the events, and says whether that was all.
    pub(super) fn prepare(&mut self, events: &[Event], most: usize) -> bool {
        let end = events.len().min(self.gate.facts.len() + most);
        self.on(&events[..end], EventId(end)).index();
        self.search();
        end == events.len()
    }

    /// The event's own labels, and those that reach it.
    pub(super) fn labels_of(&mut self, event: EventId) -> Names {
        self.search();
        let facts = &self.gate.facts;
        let mut names = Names::new();
        for label in passed_on(facts) {
            let graph = facts.graph(Route::With(label));
            let candidates =
                self.sources[label.0].iter().copied().chain((self.searched..facts.len()).map(EventId));
            let mut reaching = candidates.filter(|source| *source == event || graph.reaches(*source, event));
            if reaching.any(|source| may_have(facts, source, label, Outlook::Final)) {
                names.insert(facts.policy.0.labels[label.0].clone());
            }
        }
        names
    }

    fn search(&mut self) {
        let facts = &self.gate.facts;
        for label in passed_on(facts) {
            let events = (self.searched..facts.settled()).map(EventId);
            self.sources[label.0]
                .extend(events.filter(|event| may_have(facts, *event, label, Outlook::Possibly)));
        }
        self.searched = facts.settled();
    }
}

/// Trust is never passed on.
fn passed_on(facts: &Facts) -> impl Iterator<Item = LabelId> {
    let policy = &facts.policy.0;
    (0..policy.label_tests.len()).filter(|label| policy.labels[*label] != TRUSTED).map(LabelId)
}

fn may_have(facts: &Facts, event: EventId, label: LabelId, outlook: Outlook) -> bool {
    let (indexes, mut budget) = (Indexes::new(facts), Options::default().budget);
    let mut grounder = Grounder::new(facts, Mode::Fold(&indexes), facts.len(), &mut budget);
    let (variable, test) = &facts.policy.0.label_tests[label.0];
    grounder.bind(*variable, event);
    !grounder.formula(test, outlook).is_ok_and(|has| has.known() == Some(false))
}
