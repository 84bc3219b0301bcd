//! Searches for a remedy: the fewest drops and approvals after which a stopped task commits.
//!
//! The search is guided by counterexamples. Z3 proposes the cheapest set of changes that meets the constraints so
//! far, and the gate judges the task with those changes. Each counterexample adds a blocking clause, which every
//! remedy meets and this proposal does not. So the first proposal that passes is the cheapest, and none is offered
//! that the gate has not passed.

mod blocking_clause;
mod dependencies;
mod evidence;
pub(super) mod remedy;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::blame::{Blame, Blamer};
use super::{Awaited, Counterexample, explain};
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode};
use crate::policy::checked::{Invariant, Variable};
use crate::smt::choice::{self, Choice, Choices, Term};
use crate::smt::term::Prop;
use crate::smt::{Definitions, Undecided, solver};
use crate::trace::{Body, Event, EventId, Speaker, Status};
use crate::{CheckError, Gate, Options, Outcome, Severity, Verdict};
use blocking_clause::Unroller;
use dependencies::DropDependencies;
pub(crate) use dependencies::changed_paths;
pub use remedy::{Remedy, RemedyAction, RemedyStep};

/// The budget grows with the trace no faster than one check does.
const STEPS: u64 = 4_000_000;
const STEPS_PER_EVENT: u64 = 600;
const BYTES_PER_EVENT: u64 = 1_000;
/// What it costs to put an event through the gate again, and to ask Z3 about an unknown.
const STEPS_PER_REPLAYED_EVENT: u64 = 60;
const STEPS_PER_UNKNOWN: u64 = 2_000;

/// One effect can follow any number of untrusted results. Only this many of the counterexamples that end in one
/// event are learnt from at first, since what removes those nearly always removes the rest.
const MOST_ALIKE: usize = 16;

/// The gate that a repaired task must pass.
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

pub(crate) fn search(
    facts: &Facts,
    options: &Options,
    allowed: &AllowedChanges,
    judging: &Judging<'_>,
) -> Remedy {
    let steps = options.budget.min(STEPS + STEPS_PER_EVENT * size(facts));
    let found = Search::new(facts, allowed, steps).and_then(|mut search| {
        let found = search.run(judging)?;
        Ok(found.map(|(dropped, approved)| search.describe(&dropped, approved, options)))
    });
    found.map_or(Remedy::Undecided, |steps| steps.map_or(Remedy::Impossible, Remedy::Found))
}

/// In events, of which a long text counts as several.
fn size(facts: &Facts) -> u64 {
    facts.all().map(|event| 1 + facts.text(EventId(event)).map_or(0, str::len) as u64 / BYTES_PER_EVENT).sum()
}

fn spend(budget: &mut u64, steps: u64) -> Grounded<()> {
    budget.checked_sub(steps).map(|left| *budget = left).ok_or(Undecided::BudgetSpent)
}

type Dropped = BTreeSet<EventId>;

/// A counterexample that stands in the way of a proposal.
struct Obstacle<'a> {
    invariant: &'a Invariant,
    events: Counterexample,
    /// The actions whose approval would waive it, if any would.
    blame: Option<Blame>,
}

struct Search<'a> {
    facts: &'a Facts,
    indexes: Indexes,
    dependencies: DropDependencies,
    approves: bool,
    steps: u64,
    blocking_clauses: BTreeSet<Term>,
    open: BTreeMap<Variable, bool>,
    /// Those of the task as it is.
    first: Vec<Obstacle<'a>>,
}

impl<'a> Search<'a> {
    fn new(facts: &'a Facts, allowed: &AllowedChanges, mut steps: u64) -> Grounded<Self> {
        let mut search = Self {
            facts,
            indexes: indexed(facts, &mut steps)?,
            dependencies: DropDependencies::of(facts, &mut steps)?,
            approves: allowed.approves,
            steps,
            blocking_clauses: BTreeSet::new(),
            open: BTreeMap::new(),
            first: Vec::new(),
        };
        search.first = search.obstacles(None)?;
        let named = search.first.iter().flat_map(|obstacle| &obstacle.events).filter(|event| {
            let Event { body, is_past, .. } = &facts.events[event.0];
            allowed.withholds && !is_past && matches!(body, Body::Message(Speaker::Agent, _))
        });
        search.dependencies.droppable.extend(named);
        let kept =
            evidence::among(facts, &search.indexes, &search.dependencies.droppable, &mut search.steps)?;
        search.dependencies.keep([&kept[..], &allowed.fixed].concat());
        Ok(search)
    }

    fn run(&mut self, judging: &Judging<'_>) -> Grounded<Option<(Dropped, Awaited)>> {
        let (mut proposal, mut entailed) = (Choices::new(), Choices::new());
        loop {
            if let Some(found) = self.try_out(&proposal, judging)? {
                return Ok(Some(found));
            }
            self.dependencies.entail(&mut self.blocking_clauses, &mut entailed);
            if self.blocking_clauses.contains(&Term::Constant(false)) {
                return Ok(None);
            }
            let Some(next) = choice::fewest(&self.blocking_clauses, proposal.len(), &mut self.steps)? else {
                return Ok(None);
            };
            proposal = next;
        }
    }

    /// The remedy, if the proposal is one. If not, what is learnt rules it out.
    fn try_out(&mut self, proposal: &Choices, judging: &Judging<'_>) -> Grounded<Option<(Dropped, Awaited)>> {
        let dropped = proposal
            .iter()
            .filter_map(|choice| if let Choice::Drop(event) = choice { Some(*event) } else { None });
        let dropped: Dropped = dropped.collect();
        let is_approved = |event: &EventId| proposal.contains(&Choice::Approve(*event));
        let obstacles = if proposal.is_empty() {
            std::mem::take(&mut self.first)
        } else if dropped.is_empty() {
            self.obstacles(None)?
        } else {
            let mut facts = Facts::new(self.facts.policy.clone(), self.facts.now);
            self.changed(&dropped, &Awaited::new())?.into_iter().for_each(|event| _ = facts.push(event));
            self.obstacles(Some(&facts))?
        };
        let (mut approved, mut is_refuted) = (Awaited::new(), false);
        for obstacle in &obstacles {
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
        // The gate has the last word. A runtime's also judges the order of release, of which nothing was learnt.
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
        spend(&mut self.steps, STEPS_PER_REPLAYED_EVENT * size(self.facts))?;
        let mut events = self.facts.events.to_vec();
        dropped.iter().for_each(|event| take_back(&mut events, *event));
        approved.iter().for_each(|(event, names)| events[event.0].approved.extend(names.iter().cloned()));
        Ok(events)
    }

    /// Of the task as it is, or as it would be. A repair breaks nothing, so a counterexample that is new
    /// stands in its way, even to a warning, and nothing waives it.
    fn obstacles(&mut self, changed: Option<&Facts>) -> Grounded<Vec<Obstacle<'a>>> {
        let own = changed.map(|facts| indexed(facts, &mut self.steps)).transpose()?;
        let (facts, indexes) = changed.zip(own.as_ref()).unwrap_or((self.facts, &self.indexes));
        let (steps, mut obstacles) = (&mut self.steps, Vec::new());
        for invariant in &self.facts.policy.0.invariants {
            let (query, severity) = (&invariant.counterexample, invariant.severity);
            if severity == Severity::Warn && changed.is_none() {
                continue;
            }
            let relevant = RefCell::default();
            let mut blamer = Blamer::new(facts, invariant, indexes, &relevant, *steps);
            let mut grounder = Grounder::new(facts, Mode::Fold(indexes), facts.len(), steps);
            // What a repair would newly break must all be found.
            let most_alike = if changed.is_some() { usize::MAX } else { MOST_ALIKE };
            let cases = grounder.some_answers(query, Modality::Final, most_alike)?;
            for (events, condition) in cases {
                if !is_possible(condition, steps)? {
                    continue;
                }
                let mut blame = None;
                let may_be_waived = severity != Severity::Abort || Blamer::is_needed(facts);
                let was_there = |steps: &mut u64| {
                    let mut binders = query.binders.iter().zip(&events);
                    let mut before =
                        Grounder::new(self.facts, Mode::Fold(&self.indexes), self.facts.len(), steps);
                    let condition = before.answer(query, &events, Modality::Final)?;
                    Ok(binders.all(|(binder, event)| self.facts.binds(*event, &binder.range))
                        && is_possible(condition, steps)?)
                };
                if may_be_waived && (changed.is_none() || was_there(steps)?) {
                    let case =
                        if severity == Severity::Warn { None } else { blamer.blame(events.clone())? };
                    let Some(case) = case else { continue };
                    spend(steps, case.blamed.len() as u64)?;
                    blame = Some(case).filter(|case| severity == Severity::Hold && !case.blamed.is_empty());
                }
                obstacles.push(Obstacle { invariant, events, blame });
            }
        }
        Ok(obstacles)
    }

    fn learn(
        &mut self,
        Obstacle { invariant, events, blame }: &Obstacle<'_>,
        dropped: &Dropped,
    ) -> Grounded<()> {
        let (facts, query) = (self.facts, &invariant.counterexample);
        let grounder = Grounder::new(facts, Mode::Fold(&self.indexes), facts.len(), &mut self.steps);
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

    fn describe(&self, dropped: &Dropped, approved: Awaited, options: &Options) -> Vec<RemedyStep> {
        let step = |event: EventId, action, invariants: BTreeSet<String>| RemedyStep {
            action,
            event: event.number(),
            tool: self.facts.call(event).and_then(|(_, call)| Some(call.tool.as_ref()?.name.clone())),
            invariants: invariants.into_iter().collect(),
            depends_on: (self.dependencies.needs(event).filter(|needed| dropped.contains(needed)))
                .map(EventId::number)
                .collect(),
            what: String::new(),
        };
        let drops = dropped.iter().map(|event| {
            let action = self.facts.call(*event).map_or(RemedyAction::Withhold, |_| RemedyAction::Drop);
            step(*event, action, BTreeSet::new())
        });
        let approvals = approved.into_iter().map(|(event, names)| step(event, RemedyAction::Approve, names));
        let mut steps = Vec::from_iter(drops.chain(approvals));
        steps.sort_by_key(|step| step.event);
        let shown = steps.iter().take(remedy::MOST_SHOWN).map(|step| EventId(step.event - 1));
        let names = explain::name_events(self.facts, shown, options.budget);
        steps.iter_mut().zip(names).for_each(|(step, what)| step.what = what);
        steps
    }
}

fn indexed(facts: &Facts, steps: &mut u64) -> Grounded<Indexes> {
    let mut indexes = Indexes::new(facts);
    for invariant in &facts.policy.0.invariants {
        indexes.catch_up(facts, &invariant.counterexample, steps)?;
    }
    Ok(indexes)
}

fn is_possible(condition: Prop, steps: &mut u64) -> Grounded<bool> {
    if let Some(known) = condition.known() {
        return Ok(known);
    }
    spend(steps, STEPS_PER_UNKNOWN)?;
    Ok(solver::find_possible(&[condition], &Definitions::new(), Options::default().budget)?.is_some())
}
