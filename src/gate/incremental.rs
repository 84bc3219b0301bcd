//! The `auto` engine. It looks at each combination of events once, when its last event arrives.
//!
//! A combination that can never break the invariant is forgotten, and so is one that is waived for good. One
//! that is sure to break it is a failure for good. The rest (open obligations, and totals) sleep until something
//! that they wait for happens.

use std::cell::RefCell;
use std::ops::Range;

use super::Counterexample;
use super::blame::{Charge, Concerned, Judge};
use super::cases::Cases;
use crate::facts::Facts;
use crate::ground::{Grounded, Grounder, Indexes, Mode, Next, Outlook, Wait};
use crate::policy::checked::Query;
use crate::smt::term::Prop;
use crate::smt::{Definitions, solver};
use crate::trace::EventId;

pub(super) struct Incremental {
    indexes: Indexes,
    watches: Vec<Watch>,
}

/// What is remembered about one invariant.
#[derive(Default)]
struct Watch {
    /// Combinations of this many events have been looked at.
    seen: usize,
    open: Cases,
    failure: Option<Counterexample>,
    /// Whether any counterexample could be waived, when the above were worked out.
    is_judged: bool,
    concerned: RefCell<Concerned>,
    /// The steps that were taken ahead of the next question.
    debt: u64,
}

/// A counterexample that stands.
#[derive(PartialEq)]
pub(super) struct Standing {
    pub events: Counterexample,
    /// If it will stay as it is for as long as it blames the same actions, those.
    pub while_blaming: Option<Vec<EventId>>,
}

impl Incremental {
    pub(super) fn new(facts: &Facts) -> Self {
        let watches = facts.policy.0.invariants.iter().map(|invariant| Watch::new(&invariant.counterexample));
        Self { indexes: Indexes::new(facts), watches: watches.collect() }
    }

    /// Indexes the events so far, out of the budget for the next question.
    pub(super) fn prepare(&mut self, facts: &Facts, budget: u64) {
        for (invariant, watch) in facts.policy.0.invariants.iter().zip(&mut self.watches) {
            let mut steps = budget.saturating_sub(watch.debt);
            if watch.failure.is_none() && steps > 0 {
                let outcome = self.indexes.catch_up(facts, &invariant.counterexample, &mut steps);
                watch.debt = outcome.map_or(budget, |()| budget - steps);
            }
        }
    }

    pub(super) fn index(&mut self, facts: &Facts, query: &Query, mut budget: u64) -> Grounded<()> {
        self.indexes.catch_up(facts, query, &mut budget)
    }

    /// The counterexamples that are not waived. They are searched for afresh, so ask only if there is one.
    pub(super) fn charges(
        &mut self,
        facts: &Facts,
        index: usize,
        outlook: Outlook,
        budget: u64,
        all: bool,
    ) -> Grounded<Vec<Charge>> {
        let invariant = &facts.policy.0.invariants[index];
        self.index(facts, &invariant.counterexample, budget)?;
        Judge::new(facts, invariant, &self.indexes, &self.watches[index].concerned, budget)
            .charges(outlook, all)
    }

    pub(super) fn counterexample(
        &mut self,
        facts: &Facts,
        index: usize,
        outlook: Outlook,
        budget: u64,
    ) -> Grounded<Option<Standing>> {
        let (invariant, watch) = (&facts.policy.0.invariants[index], &mut self.watches[index]);
        let query = &invariant.counterexample;
        let mut steps = budget.saturating_sub(std::mem::take(&mut watch.debt));
        if watch.is_judged != Judge::is_needed(facts) {
            *watch = Watch { is_judged: !watch.is_judged, ..Watch::new(query) };
        }
        if watch.failure.is_none() {
            self.indexes.catch_up(facts, query, &mut steps)?;
        }
        let Watch { seen, open, failure, is_judged, concerned, .. } = watch;
        let (indexes, settled) = (&self.indexes, facts.settled());
        if failure.is_none() && open.is_empty() && !indexes.could_answer(facts, query, *seen) {
            *seen = settled;
            return Ok(None);
        }
        let judge = is_judged.then(|| Judge::new(facts, invariant, indexes, concerned, budget));
        let mut inquiry = Inquiry { query, judge, budget };
        if failure.is_none() && outlook != Outlook::Final && *seen < settled {
            let mut grounder = Grounder::new(facts, Mode::Fold(indexes), settled, &mut steps);
            *failure = inquiry.settle(&mut grounder, open, *seen..settled)?;
            *seen = settled;
        }
        if let Some(events) = failure {
            return Ok(Some(Standing { events: events.clone(), while_blaming: Some(Vec::new()) }));
        }
        if *seen == facts.len() && outlook != Outlook::Final && !open.has_restless() {
            return Ok(None);
        }
        // Nothing is remembered from here on, because the calls of the last turn may yet be refused.
        let mut grounder = Grounder::new(facts, Mode::Fold(indexes), facts.len(), &mut steps);
        let Some(events) = inquiry.ask(&mut grounder, open, *seen..facts.len(), outlook)? else {
            return Ok(None);
        };
        let is_old = outlook != Outlook::Final && events.iter().all(|event| event.0 < settled);
        let charge = inquiry.judge.as_mut().filter(|_| is_old).map(|judge| judge.charge(events.clone()));
        let while_blaming = charge.transpose()?.flatten().map(|charge| charge.blamed);
        Ok(Some(Standing { events, while_blaming }))
    }
}

impl Watch {
    fn new(query: &Query) -> Self {
        let mut watch = Self::default();
        // With no binders there is one combination, the empty one, from the start.
        if query.binders.is_empty() {
            watch.open.keep(None, Vec::new(), Vec::new(), true);
        }
        watch
    }
}

/// One question about one invariant.
struct Inquiry<'a> {
    query: &'a Query,
    judge: Option<Judge<'a>>,
    budget: u64,
}

impl Inquiry<'_> {
    /// Takes in events that are beyond change, and gives a failure for good if there is one.
    fn settle(
        &mut self,
        grounder: &mut Grounder<'_>,
        open: &mut Cases,
        new: Range<usize>,
    ) -> Grounded<Option<Counterexample>> {
        let query = self.query;
        let mut cases = Vec::new();
        for id in open.woken(grounder, query, new.clone())? {
            cases.push(self.examine(grounder, Some(id), open.events(id).clone())?);
        }
        if !cases.iter().any(Examined::is_failure) {
            grounder.each_answer(query, new.start, Outlook::Possibly, &mut |grounder, events, _| {
                let case = self.examine(grounder, None, events)?;
                let next = match case.fate {
                    _ if case.is_failure() => Next::Stop,
                    Fate::Waived => Next::Different,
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
        let is_open =
            |case: &Examined| case.fate != Fate::Waived && case.possibly.known().unwrap_or(is_any_possible);
        let standing = Vec::from_iter(cases.iter().filter(|case| is_open(case) && case.fate == Fate::Stands));
        if let Some(failure) = self.first_possible(standing.iter().map(|case| case.surely.clone()))? {
            return Ok(Some(standing[failure].events.clone()));
        }
        // Only now can nothing fail, so a question that spends its budget leaves all as it was.
        for case in cases {
            open.forget(case.id);
            if is_open(&case) {
                let is_restless = case.fate == Fate::Varies && case.surely.known() != Some(false);
                open.keep(case.id, case.events, case.waits, is_restless);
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
            let possibly = grounder.answer(self.query, &events, Outlook::Possibly)?;
            let is_over = possibly.known() == Some(false);
            let surely = if is_over {
                possibly.clone()
            } else {
                grounder.answer(self.query, &events, Outlook::Surely)?
            };
            Ok((possibly, surely))
        })?;
        let fate = match &mut self.judge {
            Some(judge) => judge
                .for_good(&events)?
                .map_or(Fate::Varies, |stands| if stands { Fate::Stands } else { Fate::Waived }),
            None => Fate::Stands,
        };
        Ok(Examined { id, events, possibly, surely, waits, fate })
    }

    /// A counterexample that stands: one that is certain if there is one, and otherwise one that Z3 finds possible.
    fn ask(
        &mut self,
        grounder: &mut Grounder<'_>,
        open: &Cases,
        new: Range<usize>,
        outlook: Outlook,
    ) -> Grounded<Option<Counterexample>> {
        let (query, mut certain, mut doubtful) = (self.query, None, Vec::new());
        let mut weigh = |_: &mut Grounder<'_>, events: Counterexample, condition: Prop| {
            if let Some(judge) = &mut self.judge
                && judge.charge(events.clone())?.is_none()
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
        let old =
            if outlook == Outlook::Final { open.all() } else { open.woken(grounder, query, new.clone())? };
        let mut is_found = false;
        for events in old.into_iter().map(|id| open.events(id)) {
            let condition = grounder.answer(query, events, outlook)?;
            is_found =
                condition.known() != Some(false) && weigh(grounder, events.clone(), condition)? == Next::Stop;
            if is_found {
                break;
            }
        }
        if !is_found {
            grounder.each_answer(query, new.start, outlook, &mut weigh)?;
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
    fate: Fate,
}

/// What becomes of a combination if it breaks the invariant.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stands,
    Waived,
    /// It is waived or not according to what the agent goes on to do.
    Varies,
}

impl Examined {
    fn is_failure(&self) -> bool {
        self.fate == Fate::Stands && self.surely.known() == Some(true)
    }
}
