//! The `auto` engine: an incremental monitor that evaluates each combination of events once, when its last event
//! arrives. That keeps the cost of an event from growing with the trace.
//!
//! A combination that can never break the invariant is forgotten, and so is one that is permanently waived. One that
//! is sure to break it is a permanent failure. The rest, such as open obligations and totals, are kept as pending
//! cases until an event arrives that could change them. An invariant that holds sleeps until an event concerns it.

use std::cell::RefCell;
use std::ops::Range;

use super::Counterexample;
use super::blame::{Blame, Blamer, RelevantEvents};
use super::cases::PendingCases;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Modality, Mode, Next, Wait};
use crate::policy::checked::Query;
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};
use crate::trace::EventId;

pub(super) struct Incremental {
    indexes: Indexes,
    monitors: Vec<Monitor>,
    /// The invariants that are asked about whatever arrives next. All others sleep.
    awake: Vec<usize>,
    /// Each sleeping invariant has seen all that concerns it among this many events.
    routed: usize,
    /// Whether any counterexample could be waived, when the monitors were made.
    is_judged: bool,
}

/// What is remembered about one invariant.
#[derive(Default)]
struct Monitor {
    /// Combinations of this many events have been looked at.
    seen: usize,
    open: PendingCases,
    failure: Option<Counterexample>,
    is_asleep: bool,
    relevant: RefCell<RelevantEvents>,
    /// The steps that were taken ahead of the next question.
    debt: u64,
}

/// A counterexample that is not waived.
#[derive(PartialEq)]
pub(super) struct Unwaived {
    pub events: Counterexample,
    /// If it will stay as it is for as long as it blames the same actions, those.
    pub while_blaming: Option<Vec<EventId>>,
}

impl Incremental {
    pub(super) fn new(facts: &Facts) -> Self {
        let monitors =
            facts.policy.0.invariants.iter().map(|invariant| Monitor::new(&invariant.counterexample));
        let monitors = Vec::from_iter(monitors);
        let awake = Vec::from_iter(0..monitors.len());
        Self { indexes: Indexes::new(facts), monitors, awake, routed: 0, is_judged: false }
    }

    /// The places of the invariants that could fail now, in order. Each must then be asked for its counterexample.
    pub(super) fn due(&mut self, facts: &Facts, modality: Modality) -> Vec<usize> {
        if self.is_judged != Blamer::is_needed(facts) {
            self.is_judged = !self.is_judged;
            for (invariant, monitor) in facts.policy.0.invariants.iter().zip(&mut self.monitors) {
                *monitor = Monitor { debt: monitor.debt, ..Monitor::new(&invariant.counterexample) };
            }
            self.awake = Vec::from_iter(0..self.monitors.len());
        }
        // At the end of a task, an obligation fails because nothing has happened.
        if modality == Modality::Final {
            return Vec::from_iter(0..self.monitors.len());
        }
        self.awake.retain(|index| !self.monitors[*index].is_asleep);
        for index in facts.concerned(self.routed..facts.len()) {
            let monitor = &mut self.monitors[index];
            if std::mem::take(&mut monitor.is_asleep) {
                monitor.seen = monitor.seen.max(self.routed);
                self.awake.push(index);
            }
        }
        self.routed = facts.settled();
        self.awake.sort();
        self.awake.clone()
    }

    /// How many events have arrived since the last question about a task that goes on.
    pub(super) fn backlog(&self, facts: &Facts) -> usize {
        facts.len() - self.routed
    }

    /// Indexes the events so far, out of the budget for the next question.
    pub(super) fn prepare(&mut self, facts: &Facts, budget: u64) {
        for (invariant, monitor) in facts.policy.0.invariants.iter().zip(&mut self.monitors) {
            let mut steps = budget.saturating_sub(monitor.debt);
            if monitor.failure.is_none() && steps > 0 {
                let outcome = self.indexes.catch_up(facts, &invariant.counterexample, &mut steps);
                monitor.debt = outcome.map_or(budget, |()| budget - steps);
            }
        }
    }

    pub(super) fn index(&mut self, facts: &Facts, query: &Query, mut budget: u64) -> Grounded<()> {
        self.indexes.catch_up(facts, query, &mut budget)
    }

    /// The indexes of every invariant, brought up to date.
    pub(super) fn indexes(&mut self, facts: &Facts, mut budget: u64) -> Grounded<&Indexes> {
        self.indexes.catch_up_all(facts, &mut budget).map(|()| &self.indexes)
    }

    /// The counterexamples that are not waived. They are searched for afresh, so ask only if there is one.
    pub(super) fn blames(
        &mut self,
        facts: &Facts,
        index: usize,
        modality: Modality,
        budget: u64,
        all: bool,
    ) -> Grounded<Vec<Blame>> {
        let invariant = &facts.policy.0.invariants[index];
        self.index(facts, &invariant.counterexample, budget)?;
        Blamer::new(facts, invariant, &self.indexes, &self.monitors[index].relevant, budget)
            .blames(modality, all)
    }

    pub(super) fn counterexample(
        &mut self,
        facts: &Facts,
        index: usize,
        modality: Modality,
        budget: u64,
    ) -> Grounded<Option<Unwaived>> {
        let found = self.evaluate(facts, index, modality, budget)?;
        if modality != Modality::Final {
            let monitor = &mut self.monitors[index];
            monitor.is_asleep = found.is_none() && !monitor.open.waits_for_any_event();
        }
        Ok(found)
    }

    fn evaluate(
        &mut self,
        facts: &Facts,
        index: usize,
        modality: Modality,
        budget: u64,
    ) -> Grounded<Option<Unwaived>> {
        let (invariant, monitor) = (&facts.policy.0.invariants[index], &mut self.monitors[index]);
        let query = &invariant.counterexample;
        let mut steps = budget.saturating_sub(std::mem::take(&mut monitor.debt));
        if monitor.failure.is_none() {
            self.indexes.catch_up(facts, query, &mut steps)?;
        }
        let Monitor { seen, open, failure, relevant, .. } = monitor;
        let (indexes, settled) = (&self.indexes, facts.settled());
        if failure.is_none() && open.is_empty() && !indexes.could_answer(facts, query, *seen) {
            *seen = settled;
            return Ok(None);
        }
        let blamer = self.is_judged.then(|| Blamer::new(facts, invariant, indexes, relevant, budget));
        let mut evaluation = Evaluation { query, blamer, budget };
        if failure.is_none() && modality != Modality::Final && *seen < settled {
            let mut grounder = Grounder::new(facts, Mode::Fold(indexes), settled, &mut steps);
            *failure = evaluation.settle(&mut grounder, open, *seen..settled)?;
            *seen = settled;
        }
        if let Some(events) = failure {
            return Ok(Some(Unwaived { events: events.clone(), while_blaming: Some(Vec::new()) }));
        }
        if *seen == facts.len() && modality != Modality::Final && !open.has_always_due() {
            return Ok(None);
        }
        // Nothing is remembered from here on, because the calls of the last turn may yet be refused.
        let mut grounder = Grounder::new(facts, Mode::Fold(indexes), facts.len(), &mut steps);
        let Some(events) = evaluation.ask(&mut grounder, open, *seen..facts.len(), modality)? else {
            return Ok(None);
        };
        let is_old = modality != Modality::Final && events.iter().all(|event| event.0 < settled);
        let blame = evaluation.blamer.as_mut().filter(|_| is_old).map(|blamer| blamer.blame(events.clone()));
        let while_blaming = blame.transpose()?.flatten().map(|blame| blame.blamed);
        Ok(Some(Unwaived { events, while_blaming }))
    }
}

impl Monitor {
    fn new(query: &Query) -> Self {
        let mut monitor = Self::default();
        // With no binders there is one combination, the empty one, from the start.
        if query.binders.is_empty() {
            monitor.open.keep(None, Vec::new(), Vec::new(), true);
        }
        monitor
    }
}

/// One question about one invariant.
struct Evaluation<'a> {
    query: &'a Query,
    blamer: Option<Blamer<'a>>,
    budget: u64,
}

impl Evaluation<'_> {
    /// Takes in events that are beyond change, and gives a permanent failure if there is one.
    fn settle(
        &mut self,
        grounder: &mut Grounder<'_>,
        open: &mut PendingCases,
        new: Range<usize>,
    ) -> Grounded<Option<Counterexample>> {
        let query = self.query;
        let mut cases = Vec::new();
        for id in open.affected(grounder, query, new.clone())? {
            cases.push(self.examine(grounder, Some(id), open.events(id).clone())?);
        }
        if !cases.iter().any(Examined::is_failure) {
            grounder.each_answer(query, new.start, Modality::Possibly, &mut |grounder, events, _| {
                let case = self.examine(grounder, None, events)?;
                let next = match case.disposition {
                    _ if case.is_failure() => Next::Stop,
                    Disposition::Waived => Next::Different,
                    _ if case.surely.known() == Some(true) => Next::Different,
                    _ => Next::More,
                };
                cases.push(case);
                Ok(next)
            })?;
        }
        if let Some(failure) = cases.iter().position(Examined::is_failure) {
            return Ok(Some(cases.swap_remove(failure).events));
        }
        let doubtful = cases.iter().filter(|case| case.possibly.known().is_none());
        let is_any_possible = self.first_possible(doubtful.map(|case| case.possibly.clone()))?.is_some();
        let is_open = |case: &Examined| {
            case.disposition != Disposition::Waived && case.possibly.known().unwrap_or(is_any_possible)
        };
        let unwaived = Vec::from_iter(
            cases.iter().filter(|case| is_open(case) && case.disposition == Disposition::Counts),
        );
        if let Some(failure) = self.first_possible(unwaived.iter().map(|case| case.surely.clone()))? {
            return Ok(Some(unwaived[failure].events.clone()));
        }
        // Only now can nothing fail, so a question that spends its budget leaves all as it was.
        for case in cases {
            open.forget(case.id);
            if is_open(&case) {
                let is_always_due =
                    case.disposition == Disposition::Varies && case.surely.known() != Some(false);
                open.keep(case.id, case.events, case.waits, is_always_due);
            }
        }
        Ok(None)
    }

    fn examine(
        &mut self,
        grounder: &mut Grounder<'_>,
        id: Option<usize>,
        events: Counterexample,
    ) -> Grounded<Examined> {
        let ((possibly, surely), waits) = grounder.noting(|grounder| {
            let possibly = grounder.answer(self.query, &events, Modality::Possibly)?;
            let is_over = possibly.known() == Some(false);
            let surely = if is_over {
                possibly.clone()
            } else {
                grounder.answer(self.query, &events, Modality::Surely)?
            };
            Ok((possibly, surely))
        })?;
        let disposition = match &mut self.blamer {
            Some(blamer) => blamer.counts_permanently(&events)?.map_or(Disposition::Varies, |stands| {
                if stands { Disposition::Counts } else { Disposition::Waived }
            }),
            None => Disposition::Counts,
        };
        Ok(Examined { id, events, possibly, surely, waits, disposition })
    }

    /// A counterexample that is not waived: one that is certain if there is one, and otherwise one that Z3 finds possible.
    fn ask(
        &mut self,
        grounder: &mut Grounder<'_>,
        open: &PendingCases,
        new: Range<usize>,
        modality: Modality,
    ) -> Grounded<Option<Counterexample>> {
        let (query, mut certain, mut doubtful) = (self.query, None, Vec::new());
        let mut weigh = |_: &mut Grounder<'_>, events: Counterexample, condition: Prop| {
            if let Some(blamer) = &mut self.blamer
                && blamer.blame(events.clone())?.is_none()
            {
                return Ok(Next::Different);
            }
            if condition.known() == Some(true) {
                certain = Some(events);
                return Ok(Next::Stop);
            }
            doubtful.push((events, condition));
            Ok(Next::More)
        };
        let old = if modality == Modality::Final {
            open.all()
        } else {
            open.affected(grounder, query, new.clone())?
        };
        let mut is_found = false;
        for events in old.into_iter().map(|id| open.events(id)) {
            let condition = grounder.answer(query, events, modality)?;
            is_found =
                condition.known() != Some(false) && weigh(grounder, events.clone(), condition)? == Next::Stop;
            if is_found {
                break;
            }
        }
        if !is_found {
            grounder.each_answer(query, new.start, modality, &mut weigh)?;
        }
        if certain.is_some() {
            return Ok(certain);
        }
        let possible = self.first_possible(doubtful.iter().map(|(_, condition)| condition.clone()))?;
        Ok(possible.map(|index| doubtful.swap_remove(index).0))
    }

    /// Z3 is asked about the conditions that hang on unknowns.
    fn first_possible(&self, conditions: impl Iterator<Item = Prop>) -> Grounded<Option<usize>> {
        let (places, conditions): (Vec<_>, Vec<_>) =
            conditions.enumerate().filter(|(_, own)| own.known().is_none()).unzip();
        if conditions.is_empty() {
            return Ok(None);
        }
        Ok(solver::find_possible(&conditions, &Definitions::new(), self.budget)?.map(|index| places[index]))
    }
}

/// A combination of settled events, and whether it breaks the invariant.
struct Examined {
    /// `None` if it is new.
    id: Option<usize>,
    events: Counterexample,
    possibly: Prop,
    surely: Prop,
    waits: Vec<Wait>,
    disposition: Disposition,
}

/// What becomes of a combination if it breaks the invariant.
#[derive(Clone, Copy, PartialEq)]
enum Disposition {
    Counts,
    Waived,
    /// It is waived or not according to what the agent goes on to do.
    Varies,
}

impl Examined {
    fn is_failure(&self) -> bool {
        self.disposition == Disposition::Counts && self.surely.known() == Some(true)
    }
}
