//! Searches for a remedy: the fewest drops and approvals after which a stopped task commits.
//!
//! The search is guided by counterexamples. Z3 proposes the cheapest set of changes that meets the constraints so
//! far, and the task is judged with those changes. Each counterexample adds a blocking clause, which every
//! remedy meets and this proposal does not. So the first proposal that passes is the cheapest, and none is offered
//! that has not passed.

mod blocking_clause;
mod dependencies;
mod evidence;
mod obstacles;
pub(super) mod remedy;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Awaited;
use super::blame::Blame;
use super::explain::{Secrets, describer::Describer};
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Mode};
use crate::policy::checked::Variable;
use crate::smt::Undecided;
use crate::smt::choice::{Choice, Choices, Optimiser, Term};
use crate::trace::{Body, Event, EventId, Speaker, Status};
use crate::{CheckError, Gate, Options, Outcome, Verdict};
use blocking_clause::Unroller;
use dependencies::DropDependencies;
pub(crate) use dependencies::changed_paths;
use obstacles::{Obstacle, Task};
pub use remedy::{Remedy, RemedyAction, RemedyStep};

/// The budget grows with the trace no faster than one check does.
const STEPS: u64 = 4_000_000;
const STEPS_PER_EVENT: u64 = 600;
/// What it costs to put an event through the gate again.
const STEPS_PER_REPLAYED_EVENT: u64 = 60;

/// A further gate that a repaired task must pass, as a runtime's, which also judges the order of release.
pub(crate) type Judging<'a> = dyn Fn(Vec<Event>) -> Result<(Gate, Verdict), CheckError> + 'a;

/// What a search may propose.
pub(crate) struct AllowedChanges {
    pub approves: bool,
    pub withholds: bool,
    /// Calls that cannot be taken back, beyond those of which the trace itself says so.
    pub fixed: Vec<EventId>,
}

/// Takes a call back, or withholds a reply. Either stays in the trace, and in its lineage.
pub(crate) fn take_back(events: &mut [Event], id: EventId) {
    let Some(Event { body, from, .. }) = events.get_mut(id.0) else { return };
    match body {
        Body::Call(call) => call.status = Status::Undone,
        // What is left is text that a model wrote, and only that model has seen.
        Body::Message(speaker @ Speaker::Agent, _) => {
            *speaker = Speaker::Relay;
            // A relay names its source. This one adds nothing to what the model had seen.
            let earlier = |event: &Event| match &event.body {
                Body::Result(result) => !result.hidden,
                other => matches!(other, Body::Message(..)),
            };
            if from.is_empty() {
                events[id.0].from =
                    events[..id.0].iter().rposition(earlier).map(EventId).into_iter().collect();
            }
        }
        _ => {}
    }
}

/// For a runtime's task.
pub(crate) fn search(
    facts: &Facts,
    options: &Options,
    allowed: &AllowedChanges,
    judging: &Judging<'_>,
) -> Remedy {
    let mut steps = options.budget;
    let Ok(indexes) = Indexes::of_all(facts, &mut steps) else { return Remedy::Undecided };
    Task { facts, indexes: &indexes }.remedy(options, allowed, Some(judging), &OnceCell::new())
}

impl Gate {
    /// For the gate's own task, with the indexes that its verdict was reached by.
    pub(super) fn remedy(&mut self, secrets: &OnceCell<Secrets>) -> Remedy {
        let Ok(indexes) = self.incremental.indexes(&self.facts, self.options.budget) else {
            return Remedy::Undecided;
        };
        let allowed = AllowedChanges { approves: true, withholds: true, fixed: Vec::new() };
        Task { facts: &self.facts, indexes }.remedy(&self.options, &allowed, None, secrets)
    }
}

impl Task<'_> {
    fn remedy(
        self,
        options: &Options,
        allowed: &AllowedChanges,
        judging: Option<&Judging<'_>>,
        secrets: &OnceCell<Secrets>,
    ) -> Remedy {
        let steps = options.budget.min(STEPS + STEPS_PER_EVENT * self.facts.weight());
        let found = Search::new(self, allowed, steps).and_then(|(mut search, obstacles)| {
            let describer = || Describer::new(self.facts, secrets, options.budget);
            let found = search.run(&obstacles, judging)?;
            Ok(found.map(|(dropped, approved)| search.describe(&dropped, approved, &describer())))
        });
        found.map_or(Remedy::Undecided, |steps| steps.map_or(Remedy::Impossible, Remedy::Found))
    }
}

fn spend(budget: &mut u64, steps: u64) -> Grounded<()> {
    budget.checked_sub(steps).map(|left| *budget = left).ok_or(Undecided::BudgetSpent)
}

type Dropped = BTreeSet<EventId>;

struct Search<'a> {
    task: Task<'a>,
    dependencies: DropDependencies,
    approves: bool,
    steps: u64,
    blocking_clauses: BTreeSet<Term>,
    open: BTreeMap<Variable, bool>,
}

impl<'a> Search<'a> {
    /// Also gives the obstacles of the task as it is.
    fn new(task: Task<'a>, allowed: &AllowedChanges, mut steps: u64) -> Grounded<(Self, Vec<Obstacle<'a>>)> {
        let mut dependencies = DropDependencies::of(task.facts, &mut steps)?;
        let obstacles = task.obstacles(&Dropped::new(), &mut steps)?;
        let named = obstacles.iter().flat_map(|obstacle| &obstacle.events).filter(|event| {
            let Event { body, is_past, .. } = &task.facts.events[event.0];
            allowed.withholds && !is_past && matches!(body, Body::Message(Speaker::Agent, _))
        });
        dependencies.droppable.extend(named);
        let kept = evidence::among(task.facts, task.indexes, &dependencies.droppable, &mut steps)?;
        dependencies.keep([&kept[..], &allowed.fixed].concat());
        let (blocking_clauses, open) = Default::default();
        Ok((
            Self { task, dependencies, approves: allowed.approves, steps, blocking_clauses, open },
            obstacles,
        ))
    }

    fn run(
        &mut self,
        unchanged: &[Obstacle<'_>],
        judging: Option<&Judging<'_>>,
    ) -> Grounded<Option<(Dropped, Awaited)>> {
        let (mut proposal, mut entailed, mut optimiser) =
            (Choices::new(), Choices::new(), Optimiser::default());
        loop {
            // What a drop entails is added only once one is proposed, which keeps unrelated faults apart.
            if !self.dependencies.entail(&proposal, &mut self.blocking_clauses, &mut entailed)
                && let Some(found) = self.try_out(&proposal, unchanged, judging)?
            {
                return Ok(Some(found));
            }
            if self.blocking_clauses.contains(&Term::Constant(false)) {
                return Ok(None);
            }
            let Some(next) = optimiser.fewest(&self.blocking_clauses, &mut self.steps)? else {
                return Ok(None);
            };
            proposal = next;
        }
    }

    /// The remedy, if the proposal is one. If not, what is learnt rules it out.
    fn try_out(
        &mut self,
        proposal: &Choices,
        unchanged: &[Obstacle<'_>],
        judging: Option<&Judging<'_>>,
    ) -> Grounded<Option<(Dropped, Awaited)>> {
        let dropped = proposal
            .iter()
            .filter_map(|choice| if let Choice::Drop(event) = choice { Some(*event) } else { None });
        let dropped: Dropped = dropped.collect();
        let is_approved = |event: &EventId| proposal.contains(&Choice::Approve(*event));
        let changed =
            (!dropped.is_empty()).then(|| self.task.obstacles(&dropped, &mut self.steps)).transpose()?;
        let (mut approved, mut is_refuted) = (Awaited::new(), false);
        for obstacle in changed.as_deref().unwrap_or(unchanged) {
            match obstacle.blame.as_ref().filter(|case| case.blamed.iter().all(is_approved)) {
                Some(case) => case.blamed.iter().for_each(|event| {
                    approved.entry(*event).or_default().insert(obstacle.invariant.name.clone());
                }),
                None => is_refuted = self.learn(obstacle, &dropped).map(|()| true)?,
            }
        }
        if is_refuted {
            return Ok(None);
        }
        let Some(judging) = judging else { return Ok(Some((dropped, approved))) };
        // Nothing was learnt of the order of release.
        loop {
            let judged = judging(self.changed(&dropped, &approved)?);
            let (mut gate, verdict) = judged.map_err(|_| Undecided::Contradiction)?;
            let awaited = match verdict.outcome() {
                _ if verdict.is_undecided() => return Err(Undecided::BudgetSpent),
                Outcome::Commit => return Ok(Some((dropped, approved))),
                Outcome::Hold => gate.awaited(&verdict).ok_or(Undecided::BudgetSpent)?,
                Outcome::Abort => Awaited::new(),
            };
            if awaited.is_empty() || !awaited.keys().all(is_approved) {
                let approvals = awaited.keys().map(|event| self.approval(*event));
                let waived = if awaited.is_empty() { Term::Constant(false) } else { Term::all(approvals) };
                let changes = self.dependencies.droppable.iter().map(|event| self.flip(*event, &dropped));
                self.blocking_clauses.insert(Term::any(changes.chain([waived])));
                return Ok(None);
            }
            awaited.into_iter().for_each(|(event, names)| approved.entry(event).or_default().extend(names));
        }
    }

    fn changed(&mut self, dropped: &Dropped, approved: &Awaited) -> Grounded<Vec<Event>> {
        spend(&mut self.steps, STEPS_PER_REPLAYED_EVENT * self.task.facts.weight())?;
        let mut events = self.task.facts.events.to_vec();
        dropped.iter().for_each(|event| take_back(&mut events, *event));
        approved.iter().for_each(|(event, names)| events[event.0].approved.extend(names.iter().cloned()));
        Ok(events)
    }

    fn learn(
        &mut self,
        Obstacle { invariant, events, blame }: &Obstacle<'_>,
        dropped: &Dropped,
    ) -> Grounded<()> {
        let (facts, query) = (self.task.facts, &invariant.counterexample);
        let grounder = Grounder::new(facts, Mode::Fold(self.task.indexes), facts.len(), &mut self.steps);
        let mut unroller =
            Unroller { facts, grounder, dependencies: &self.dependencies, open: &mut self.open };
        let remains = unroller.remains(query, events)?;
        let mut bound = query.binders.iter().zip(events);
        let is_altered =
            bound.any(|(binder, event)| dropped.contains(event) && unroller.is_altered(binder, *event));

        // `remains` leaves unknowns open, so it may not rule this proposal out. But the counterexample goes
        // only if something that it hangs on changes.
        let mut says = Choices::new();
        spend(&mut self.steps, remains.gather(&mut says))?;
        if is_altered {
            says.extend(self.dependencies.droppable.iter().map(|event| Choice::Drop(*event)));
        }
        let mut changes = Vec::from_iter(
            says.iter().map(|(Choice::Drop(event) | Choice::Approve(event))| self.flip(*event, dropped)),
        );
        let Some(Blame { blamed, is_general, .. }) = blame else {
            self.blocking_clauses.extend([remains.negated(), Term::at_least_one(changes)]);
            return Ok(());
        };
        // A duty from an earlier transaction would lapse with the last call that tries to meet it.
        let is_inherited = events.iter().max().is_some_and(|last| facts.events[last.0].is_past);
        let answered = |event: &EventId| match is_inherited {
            true => Term::all([self.approval(*event), self.dependencies.is_dropped(*event).negated()]),
            false => Term::any([self.approval(*event), self.flip(*event, dropped)]),
        };
        // When all are blamed, a call that is put back may take the blame alone.
        let restored = dropped.iter().take_while(|_| *is_general).map(|event| self.flip(*event, dropped));
        let waived = Term::any(restored.chain([Term::all(blamed.iter().map(answered))]));
        let is_plain = !is_general && !is_inherited;
        let progress = match &blamed[..] {
            [only] if is_plain => {
                changes.extend([self.approval(*only), self.dependencies.is_dropped(*only)]);
                Term::at_least_one(BTreeSet::from_iter(changes))
            }
            _ => Term::any(changes.into_iter().chain([waived.clone()])),
        };
        self.blocking_clauses.extend([Term::any([remains.negated(), waived]), progress]);
        Ok(())
    }

    /// That the event's fate is not what it is in this proposal.
    fn flip(&self, event: EventId, dropped: &Dropped) -> Term {
        let is_dropped = self.dependencies.is_dropped(event);
        if dropped.contains(&event) { is_dropped.negated() } else { is_dropped }
    }

    fn approval(&self, event: EventId) -> Term {
        if self.approves { Term::Chosen(Choice::Approve(event)) } else { Term::Constant(false) }
    }

    fn describe(&self, dropped: &Dropped, approved: Awaited, describer: &Describer<'_>) -> Vec<RemedyStep> {
        let step = |event: EventId, action, invariants: BTreeSet<String>| RemedyStep {
            action,
            event: event.number(),
            tool: self.task.facts.tool(event).map(|tool| tool.name.clone()),
            invariants: invariants.into_iter().collect(),
            depends_on: (self.dependencies.needs(event).filter(|needed| dropped.contains(needed)))
                .map(EventId::number)
                .collect(),
            what: String::new(),
        };
        let drops = dropped.iter().map(|event| {
            let action =
                self.task.facts.status(*event).map_or(RemedyAction::Withhold, |_| RemedyAction::Drop);
            step(*event, action, BTreeSet::new())
        });
        let approvals = approved.into_iter().map(|(event, names)| step(event, RemedyAction::Approve, names));
        let mut steps = Vec::from_iter(drops.chain(approvals));
        steps.sort_by_key(|step| step.event);
        for step in steps.iter_mut().take(remedy::MOST_SHOWN) {
            step.what = describer.event(EventId(step.event - 1));
        }
        steps
    }
}
