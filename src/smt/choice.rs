//! The optimisation problem behind a repair: Z3 chooses the fewest changes to a task that meet some constraints.
//!
//! The costs put all sets of changes in one order, so the answer does not depend on Z3's version. It also lets
//! constraints that share no choice be solved apart, so a task with many unrelated faults is as easy as one with a few.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use rust_decimal::Decimal;
use z3::ast::{Bool, Int, Real};
use z3::{Params, SatResult, Solver};

use super::Undecided;
use crate::tools::exact::exact_sum;
use crate::trace::EventId;

/// Among more choices than this that hang together, the fewest are not looked for.
const MOST_CHOICES: usize = 1_000;
/// Z3's own steps for one question.
const EFFORT: u32 = 2_000_000;
const STEPS_PER_SEARCH: u64 = 5_000;
const STEPS_PER_TERM: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Choice {
    Drop(EventId),
    Approve(EventId),
}

impl Choice {
    fn event(self) -> EventId {
        let (Self::Drop(event) | Self::Approve(event)) = self;
        event
    }

    fn renamed(self, rename: &impl Fn(EventId) -> EventId) -> Self {
        match self {
            Self::Drop(event) => Self::Drop(rename(event)),
            Self::Approve(event) => Self::Approve(rename(event)),
        }
    }
}

pub(crate) type Choices = BTreeSet<Choice>;

/// A condition on what is chosen. Its constructors fold constants away.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Term {
    Constant(bool),
    Chosen(Choice),
    /// True or false as suits the solver, though in fact it may hang on these.
    Unknown(Vec<Term>),
    Not(Box<Term>),
    All(Vec<Term>),
    /// The weights of the terms that hold come to zero or more.
    Weighed(Vec<(Decimal, Term)>),
}

impl Term {
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    pub(crate) fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = Vec::from_iter(parts.into_iter().filter(|part| *part != Self::Constant(true)));
        match parts.len() {
            _ if parts.contains(&Self::Constant(false)) => Self::Constant(false),
            0 | 1 => parts.pop().unwrap_or(Self::Constant(true)),
            _ => Self::All(parts),
        }
    }

    pub(crate) fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::all(parts.into_iter().map(Self::negated)).negated()
    }

    pub(crate) fn weighed(parts: Vec<(Decimal, Self)>) -> Self {
        let total = parts.iter().try_fold(Decimal::ZERO, |total, (weight, part)| match part {
            Self::Constant(true) => exact_sum(total, *weight),
            _ => None,
        });
        total.map_or(Self::Weighed(parts), |total| Self::Constant(total >= Decimal::ZERO))
    }

    /// As `any`, but as a sum, from which Z3 can tell how few will do without trying each set.
    pub(crate) fn at_least_one(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter().map(|part| (Decimal::ONE, part));
        Self::Weighed(parts.chain([(Decimal::NEGATIVE_ONE, Self::Constant(true))]).collect())
    }

    pub(crate) fn choices(&self) -> Choices {
        let mut choices = Choices::new();
        self.gather(&mut choices);
        choices
    }

    fn renamed(&self, rename: &impl Fn(EventId) -> EventId) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.renamed(rename)).collect();
        match self {
            Self::Constant(value) => Self::Constant(*value),
            Self::Chosen(choice) => Self::Chosen(choice.renamed(rename)),
            Self::Unknown(parts) => Self::Unknown(each(parts)),
            Self::Not(inner) => Self::Not(Box::new(inner.renamed(rename))),
            Self::All(parts) => Self::All(each(parts)),
            Self::Weighed(parts) => {
                Self::Weighed(parts.iter().map(|(weight, part)| (*weight, part.renamed(rename))).collect())
            }
        }
    }

    /// Adds the choices that it hangs on, and gives its size.
    pub(crate) fn gather(&self, choices: &mut Choices) -> u64 {
        1 + match self {
            Self::Constant(_) => 0,
            Self::Chosen(choice) => choices.insert(*choice).into(),
            Self::Not(inner) => inner.gather(choices),
            Self::Unknown(parts) | Self::All(parts) => parts.iter().map(|part| part.gather(choices)).sum(),
            Self::Weighed(parts) => parts.iter().map(|(_, part)| part.gather(choices)).sum(),
        }
    }
}

/// Remembers the problems that it has solved, with their events numbered from zero. Most faults pose the same few.
#[derive(Default)]
pub(crate) struct Optimiser {
    solved: BTreeMap<Vec<Term>, Option<Choices>>,
}

impl Optimiser {
    /// The fewest choices that meet the conditions; of those, the fewest drops; and of those, the set that
    /// spares the earliest events. Where too many choices hang together, any approvals that will do.
    pub(crate) fn fewest(
        &mut self,
        conditions: &BTreeSet<Term>,
        budget: &mut u64,
    ) -> Result<Option<Choices>, Undecided> {
        let mut chosen = Choices::new();
        for component in components(conditions) {
            let mut choices = Choices::new();
            let size: u64 = component.iter().map(|condition| condition.gather(&mut choices)).sum();
            let events = Vec::from_iter(BTreeSet::from_iter(choices.into_iter().map(Choice::event)));
            let rank = |event| EventId(events.partition_point(|other| *other < event));
            let problem =
                self.solved.entry(component.iter().map(|condition| condition.renamed(&rank)).collect());
            // By size, since the number of questions hangs on the sets that Z3 happens to find first.
            let is_new = matches!(problem, Entry::Vacant(_));
            let steps = if is_new { STEPS_PER_SEARCH + STEPS_PER_TERM * size } else { size };
            *budget = budget.checked_sub(steps).ok_or(Undecided::BudgetSpent)?;
            let best = match problem {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let best = solve(new.key())?;
                    new.insert(best)
                }
            };
            let Some(best) = best else { return Ok(None) };
            chosen.extend(best.iter().map(|choice| choice.renamed(&|rank| events[rank.0])));
        }
        Ok(Some(chosen))
    }
}

/// The conditions in groups, no two of which have a choice in common.
fn components(conditions: &BTreeSet<Term>) -> impl Iterator<Item = Vec<&Term>> {
    let (mut linked, mut first_with) = (UnionFind::new(conditions.len()), BTreeMap::new());
    for (place, condition) in conditions.iter().enumerate() {
        for choice in condition.choices() {
            linked.union(place, *first_with.entry(choice).or_insert(place));
        }
    }
    let mut components = BTreeMap::<usize, Vec<_>>::new();
    for (label, condition) in linked.into_labeling().into_iter().zip(conditions) {
        components.entry(label).or_default().push(condition);
    }
    components.into_values()
}

fn solve(conditions: &[Term]) -> Result<Option<Choices>, Undecided> {
    let choices = Choices::from_iter(conditions.iter().flat_map(Term::choices));
    let ask = |effort| {
        let picker = Picker::new(&choices, effort);
        for condition in conditions {
            picker.solver.assert(picker.truth(condition)?);
        }
        if choices.len() > MOST_CHOICES { picker.only_approvals() } else { picker.best() }
    };
    // Only in a new context does Z3 always count the same steps, but one costs more than an easy question.
    ask(EFFORT / 100).or_else(|_| z3::with_z3_config(&z3::Config::new(), || ask(EFFORT)))
}

struct Picker {
    solver: Solver,
    /// Each as a truth, and as a number that is 0 or 1.
    choices: BTreeMap<Choice, (Bool, Real)>,
}

impl Picker {
    fn new(choices: &Choices, effort: u32) -> Self {
        let (solver, mut params) = (Solver::new(), Params::new());
        params.set_u32("rlimit", effort);
        solver.set_params(&params);
        let declare = |choice: &Choice| {
            let (truth, share) = (Bool::fresh_const("chosen"), Real::fresh_const("share"));
            solver.assert(share.ge(whole(0)));
            solver.assert(share.le(whole(1)));
            solver.assert(truth.ite(&share.ge(whole(1)), &share.le(whole(0))));
            (*choice, (truth, share))
        };
        Self { choices: choices.iter().map(declare).collect(), solver }
    }

    /// Every approval and no drop, if that will do. If not, there is no saying what would.
    fn only_approvals(&self) -> Result<Option<Choices>, Undecided> {
        for (choice, (truth, _)) in &self.choices {
            self.solver.assert(if matches!(choice, Choice::Approve(_)) {
                truth.clone()
            } else {
                truth.not()
            });
        }
        self.find(&Bool::from_bool(true))?.ok_or(Undecided::BudgetSpent).map(Some)
    }

    fn best(&self) -> Result<Option<Choices>, Undecided> {
        let Some(best) = self.find(&Bool::from_bool(true))? else { return Ok(None) };
        let best = self.lessen(best, |_| true)?;
        let mut best = self.lessen(best, |choice| matches!(choice, Choice::Drop(_)))?;
        let without = Vec::from_iter(best.iter().map(|choice| self.choices[choice].0.not()));
        if without.is_empty() || self.find(&Bool::or(&without))?.is_none() {
            return Ok(Some(best));
        }
        for (choice, (truth, _)) in &self.choices {
            if best.contains(choice) {
                best = self.find(&truth.not())?.unwrap_or(best);
            }
            self.solver.assert(if best.contains(choice) { truth.clone() } else { truth.not() });
        }
        Ok(Some(best))
    }

    /// Finds a set with the fewest of the choices that count, and holds the solver to that many.
    fn lessen(&self, mut best: Choices, counts: fn(&Choice) -> bool) -> Result<Choices, Undecided> {
        let shares = self.choices.iter().filter(|(choice, _)| counts(choice));
        let total = Real::add(&Vec::from_iter(shares.map(|(_, (_, share))| share.clone()).chain([whole(0)])));
        let count = |set: &Choices| set.iter().filter(|choice| counts(choice)).count();
        let mut least = 0;
        while least < count(&best) {
            let most = least.midpoint(count(&best));
            match self.find(&total.le(whole(most)))? {
                Some(better) => best = better,
                None => least = most + 1,
            }
        }
        self.solver.assert(total.le(whole(count(&best))));
        Ok(best)
    }

    fn find(&self, also: &Bool) -> Result<Option<Choices>, Undecided> {
        let wanted = Bool::fresh_const("wanted");
        self.solver.assert(wanted.implies(also));
        let model = match self.solver.check_assumptions(&[wanted]) {
            SatResult::Unsat => return Ok(None),
            SatResult::Sat => self.solver.get_model(),
            SatResult::Unknown => None,
        };
        let model = model.ok_or(Undecided::BudgetSpent)?;
        let is_true = |truth: &Bool| model.eval(truth, true).and_then(|value| value.as_bool()) == Some(true);
        Ok(Some(self.choices.iter().filter(|(_, (truth, _))| is_true(truth)).map(|(own, _)| *own).collect()))
    }

    fn truth(&self, term: &Term) -> Result<Bool, Undecided> {
        Ok(match term {
            Term::Constant(value) => Bool::from_bool(*value),
            Term::Chosen(choice) => self.choices[choice].0.clone(),
            Term::Unknown(_) => Bool::fresh_const("unknown"),
            Term::Not(inner) => self.truth(inner)?.not(),
            Term::All(parts) => {
                Bool::and(&parts.iter().map(|part| self.truth(part)).collect::<Result<Vec<_>, _>>()?)
            }
            Term::Weighed(parts) => {
                let mut weights = vec![whole(0)];
                for (weight, part) in parts {
                    let (digits, unit) = (weight.mantissa(), 10_i128.pow(weight.scale()));
                    let weight = Real::from_rational_str(&digits.to_string(), &unit.to_string());
                    weights.push(Real::mul(&[weight.ok_or(Undecided::BudgetSpent)?, self.share(part)?]));
                }
                Real::add(&weights).ge(whole(0))
            }
        })
    }

    fn share(&self, term: &Term) -> Result<Real, Undecided> {
        Ok(match term {
            Term::Constant(value) => whole(usize::from(*value)),
            Term::Chosen(choice) => self.choices[choice].1.clone(),
            Term::Not(inner) => Real::sub(&[whole(1), self.share(inner)?]),
            other => self.truth(other)?.ite(&whole(1), &whole(0)),
        })
    }
}

/// `Real::from_rational` calls a function that Z3 4.8 lacks.
fn whole(number: usize) -> Real {
    Int::from_u64(number as u64).to_real()
}
