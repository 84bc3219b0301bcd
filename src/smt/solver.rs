//! Solves a grounded formula with Z3, and finds unsatisfiable cores.
//!
//! An answer does not depend on what the thread was asked before, so that a replay reaches the verdict of the live
//! run.

mod search;

use std::collections::HashMap;

use rust_decimal::Decimal;
use z3::ast::{Bool, Real};
use z3::{Model, Params, SatResult, Solver};

use super::problem::Problem;
use super::symbol::Symbol;
use super::term::{Domain, Note, Num, NumShape, Prop, PropShape};
use super::{Definitions, Undecided};
use crate::policy::checked::Order;
pub(crate) use search::Search;

/// Minimising costs a check for each assumption, so larger cores are shown as they are.
const MOST_MINIMISED: usize = 200;

pub(crate) fn version() -> String {
    z3::full_version().trim_start_matches("Z3 ").to_owned()
}

/// A new context costs several times what a typical question does, but in a used one the steps
/// that Z3 takes can vary. So a question first gets a small share of its budget in the thread's
/// context, and only a hard one gets a new context, where the count is always the same.
fn ask<T: Send + Sync>(
    problem: &Problem,
    budget: u64,
    question: impl Fn(u64) -> Result<T, Undecided> + Sync,
) -> Result<T, Undecided> {
    if problem.size() > 10 * MOST_MINIMISED {
        return ask_afresh(budget, question);
    }
    question(budget / 100).or_else(|_| ask_afresh(budget, question))
}

fn ask_afresh<T: Send + Sync>(budget: u64, question: impl Fn(u64) -> T + Sync) -> T {
    z3::with_z3_config(&z3::Config::new(), || question(budget))
}

/// The index of the first of `cases` that holds for some value of the unknowns, if any does.
pub(crate) fn find_possible(
    cases: &[Prop],
    definitions: &Definitions,
    budget: u64,
) -> Result<Option<usize>, Undecided> {
    let problem = Problem::of(cases.iter().chain(definitions.values()));
    ask(&problem, budget, |budget| {
        let session = Session::new(&problem, budget)?;
        for (symbol, definition) in definitions {
            if let Some(defined) = session.truths.get(symbol) {
                session.solver.assert(defined.iff(session.prop(definition)?));
            }
        }
        session.facts(&problem)?.iter().for_each(|(_, _, fact)| session.solver.assert(fact));
        if !session.is_satisfiable(&[])? {
            return Err(Undecided::Contradiction);
        }
        let cases = cases.iter().map(|case| session.prop(case)).collect::<Result<Vec<_>, _>>()?;
        let Some(mut found) = session.any_of(&cases)? else { return Ok(None) };
        // No case before `cleared` is possible.
        let mut cleared = 0;
        while cleared < found {
            let end = cleared.midpoint(found) + 1;
            match session.any_of(&cases[cleared..end.min(found)])? {
                Some(offset) => found = cleared + offset,
                None => cleared = end,
            }
        }
        Ok(Some(found))
    })
}

/// A value that a symbol has, or could have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Assigned {
    Truth(bool),
    /// `None` if the solver's choice is no decimal.
    Number(Option<Decimal>),
}

/// Facts and values of unknowns that make a formula true, none of which can be left out.
#[derive(Debug, Default)]
pub(crate) struct Core {
    pub facts: Vec<(Symbol, Assigned)>,
    /// Empty if the formula is true whatever the unknowns are.
    pub unknowns: Vec<(Symbol, Assigned)>,
    /// One order of the calls in each turn that agrees with `unknowns`.
    pub ranks: Vec<(Symbol, Assigned)>,
    pub notes: Vec<Note>,
    /// Every number that the formula reads, needed or not.
    pub numbers: Vec<Symbol>,
}

/// Every fact that the formula reads, needed or not.
pub(crate) fn facts_in(formula: &Prop) -> Vec<(Symbol, Assigned)> {
    let Problem { truths, numbers, .. } = Problem::of([formula]);
    let truths = truths.into_iter().filter_map(|(symbol, fact)| Some((symbol, Assigned::Truth(fact?))));
    let numbers =
        numbers.into_iter().filter_map(|(symbol, (fact, _))| Some((symbol, Assigned::Number(Some(fact?)))));
    truths.chain(numbers).collect()
}

/// Why `violation` holds, or could: a minimised unsat core of its facts and its negation.
pub(crate) fn explain(violation: &Prop, budget: u64) -> Result<Core, Undecided> {
    let problem = Problem::of([violation]);
    let empty = || Core {
        notes: problem.notes.clone(),
        numbers: problem.numbers.keys().copied().collect(),
        ..Core::default()
    };
    let size = problem.size();
    if violation.known() == Some(true) && (size <= 1 || size > 10 * MOST_MINIMISED) {
        return Ok(Core { facts: facts_in(violation), ..empty() });
    }
    let question = |budget| {
        let mut core = empty();
        let session = Session::new(&problem, budget)?;
        let (violated, holds) = (Bool::fresh_const("violated"), Bool::fresh_const("holds"));
        let formula = session.prop(violation)?;
        session.solver.assert(violated.implies(&formula));
        session.solver.assert(holds.implies(formula.not()));

        let mut assumptions = session.name(session.facts(&problem)?);
        if session.is_satisfiable_with(&holds, &assumptions)? {
            // The invariant holds for some values of the unknowns. Fix values for which it does not.
            if !session.is_satisfiable_with(&violated, &assumptions)? {
                return Err(Undecided::Unknown("the failure could not be reproduced".to_owned()));
            }
            let chosen = session.name(session.choices(&problem, &session.model()?)?);
            let ranks = chosen.iter().filter(|(symbol, ..)| matches!(symbol, Symbol::Rank(_)));
            core.ranks = ranks.map(|(symbol, value, _)| (*symbol, *value)).collect();
            assumptions.extend(chosen);
        }
        for (symbol, value, _) in session.minimise(&holds, assumptions)? {
            let is_fact = problem.truths.get(&symbol).is_some_and(Option::is_some)
                || problem.numbers.get(&symbol).is_some_and(|(fact, _)| fact.is_some());
            (if is_fact { &mut core.facts } else { &mut core.unknowns }).push((symbol, value));
        }
        Ok(core)
    };
    // The values that Z3 picks for unknowns are printed, and would vary in a used context.
    if violation.known().is_some() && size <= MOST_MINIMISED {
        ask(&problem, budget, question)
    } else {
        ask_afresh(budget, question)
    }
}

/// A symbol, a value, and a formula that says that it has the value.
type Assumption = (Symbol, Assigned, Bool);

struct Session {
    solver: Solver,
    truths: HashMap<Symbol, Bool>,
    numbers: HashMap<Symbol, Real>,
}

impl Session {
    fn new(problem: &Problem, budget: u64) -> Result<Self, Undecided> {
        let solver = limited(Solver::new(), budget);
        let truths = problem.truths.keys().map(|symbol| (*symbol, Bool::fresh_const("b"))).collect();
        let mut numbers = HashMap::new();
        for (symbol, (_, domain)) in &problem.numbers {
            let number = Real::fresh_const("n");
            if *domain == Domain::NotNegative {
                solver.assert(number.ge(real(Decimal::ZERO)?));
            }
            numbers.insert(*symbol, number);
        }
        Ok(Self { solver, truths, numbers })
    }

    fn facts(&self, problem: &Problem) -> Result<Vec<Assumption>, Undecided> {
        let truths =
            problem.truths.iter().filter_map(|(symbol, fact)| Some(self.truth_is(*symbol, (*fact)?)));
        let mut facts: Vec<_> = truths.collect();
        for (symbol, value) in
            problem.numbers.iter().filter_map(|(symbol, (fact, _))| Some((*symbol, (*fact)?)))
        {
            facts.push((symbol, Assigned::Number(Some(value)), self.numbers[&symbol].eq(real(value)?)));
        }
        facts.sort_by_key(|(symbol, ..)| symbol.events());
        Ok(facts)
    }

    /// The value that `model` gives each unknown.
    fn choices(&self, problem: &Problem, model: &Model) -> Result<Vec<Assumption>, Undecided> {
        let mut choices = Vec::new();
        for (symbol, _) in problem.truths.iter().filter(|(_, fact)| fact.is_none()) {
            choices.push(self.truth_is(*symbol, truth(model, &self.truths[symbol]).ok_or_else(no_model)?));
        }
        for (symbol, _) in problem.numbers.iter().filter(|(_, (fact, _))| fact.is_none()) {
            let value = model.eval(&self.numbers[symbol], true).ok_or_else(no_model)?;
            let shown =
                value.as_rational().and_then(|(top, bottom)| Decimal::from(top).checked_div(bottom.into()));
            choices.push((*symbol, Assigned::Number(shown), self.numbers[symbol].eq(value)));
        }
        Ok(choices)
    }

    fn truth_is(&self, symbol: Symbol, value: bool) -> Assumption {
        let constant = &self.truths[&symbol];
        (symbol, Assigned::Truth(value), if value { constant.clone() } else { constant.not() })
    }

    /// Puts each assumption behind a name of its own, by which a core can refer to it.
    fn name(&self, mut assumptions: Vec<Assumption>) -> Vec<Assumption> {
        for (_, _, formula) in &mut assumptions {
            let name = Bool::fresh_const("fact");
            self.solver.assert(name.implies(&*formula));
            *formula = name;
        }
        assumptions
    }

    /// Drops each assumption, from the last to the first, that `goal` stays impossible without.
    /// Unlike the solver's own choice of core, the outcome is the same in every version of Z3.
    fn minimise(&self, goal: &Bool, mut assumptions: Vec<Assumption>) -> Result<Vec<Assumption>, Undecided> {
        if assumptions.len() > MOST_MINIMISED && !self.is_satisfiable_with(goal, &assumptions)? {
            let core: std::collections::HashSet<Bool> = self.solver.get_unsat_core().into_iter().collect();
            assumptions.retain(|(_, _, name)| core.contains(name));
        }
        if assumptions.len() <= MOST_MINIMISED {
            for index in (0..assumptions.len()).rev() {
                let dropped = assumptions.remove(index);
                if self.is_satisfiable_with(goal, &assumptions)? {
                    assumptions.insert(index, dropped);
                }
            }
        }
        Ok(assumptions)
    }

    /// The index of some case that is possible.
    fn any_of(&self, cases: &[Bool]) -> Result<Option<usize>, Undecided> {
        let wanted = Bool::fresh_const("wanted");
        self.solver.assert(wanted.implies(Bool::or(cases)));
        if !self.is_satisfiable(&[wanted])? {
            return Ok(None);
        }
        let model = self.model()?;
        cases.iter().position(|case| truth(&model, case) == Some(true)).map(Some).ok_or_else(no_model)
    }

    fn is_satisfiable_with(&self, goal: &Bool, assumptions: &[Assumption]) -> Result<bool, Undecided> {
        self.is_satisfiable(
            &assumptions.iter().map(|(_, _, name)| name).chain([goal]).cloned().collect::<Vec<_>>(),
        )
    }

    fn is_satisfiable(&self, assumptions: &[Bool]) -> Result<bool, Undecided> {
        // With no assumption at all, Z3 would set up a second, slower solver for this one check.
        let none = [Bool::fresh_const("any")];
        match self.solver.check_assumptions(if assumptions.is_empty() { &none } else { assumptions }) {
            SatResult::Sat => Ok(true),
            SatResult::Unsat => Ok(false),
            SatResult::Unknown => Err(why_unknown(&self.solver)),
        }
    }

    fn model(&self) -> Result<Model, Undecided> {
        self.solver.get_model().ok_or_else(no_model)
    }

    fn prop(&self, prop: &Prop) -> Result<Bool, Undecided> {
        let shape = match prop {
            Prop::Constant(value) => return Ok(Bool::from_bool(*value)),
            Prop::Node(_, shape) => &**shape,
        };
        let each = |parts: &[Prop]| parts.iter().map(|part| self.prop(part)).collect::<Result<Vec<_>, _>>();
        Ok(match shape {
            PropShape::Symbol(symbol, _) => self.truths[symbol].clone(),
            PropShape::Not(inner) => self.prop(inner)?.not(),
            PropShape::All(parts) => Bool::and(&each(parts)?),
            PropShape::Any(parts) => Bool::or(&each(parts)?),
            PropShape::Compare(left, Order::Less, right) => self.num(left)?.lt(self.num(right)?),
            PropShape::Compare(left, Order::AtMost, right) => self.num(left)?.le(self.num(right)?),
            PropShape::Compare(left, Order::Equal, right) => self.num(left)?.eq(self.num(right)?),
            PropShape::Noted(_, inner) => self.prop(inner)?,
        })
    }

    fn num(&self, num: &Num) -> Result<Real, Undecided> {
        let shape = match num {
            Num::Constant(value) => return real(*value),
            Num::Node(_, shape) => &**shape,
        };
        Ok(match shape {
            NumShape::Symbol(symbol, ..) => self.numbers[symbol].clone(),
            NumShape::Sum(terms) => {
                Real::add(&terms.iter().map(|term| self.num(term)).collect::<Result<Vec<_>, _>>()?)
            }
            NumShape::Times(factor, inner) => Real::mul(&[real(*factor)?, self.num(inner)?]),
            NumShape::When(condition, inner) => {
                self.prop(condition)?.ite(&self.num(inner)?, &real(Decimal::ZERO)?)
            }
        })
    }
}

fn limited(solver: Solver, budget: u64) -> Solver {
    let mut params = Params::new();
    // Zero would mean no limit.
    params.set_u32("rlimit", u32::try_from(budget / 10).unwrap_or(u32::MAX).max(1));
    solver.set_params(&params);
    solver
}

fn why_unknown(solver: &Solver) -> Undecided {
    match solver.get_reason_unknown().unwrap_or_default() {
        // Z3 4.8 says only "unknown" at its limit, and decides linear arithmetic otherwise.
        reason if ["resource", "cancel", "unknown"].iter().any(|word| reason.contains(word)) => {
            Undecided::BudgetSpent
        }
        reason => Undecided::Unknown(reason),
    }
}

fn real(value: Decimal) -> Result<Real, Undecided> {
    Real::from_rational_str(&value.mantissa().to_string(), &10_i128.pow(value.scale()).to_string())
        .ok_or_else(|| Undecided::Unknown(format!("the number {value} was refused")))
}

fn truth(model: &Model, formula: &Bool) -> Option<bool> {
    model.eval(formula, true)?.as_bool()
}

fn no_model() -> Undecided {
    Undecided::Unknown("it found a failure but gave no values for it".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::EventId;

    fn amount(fact: Option<i64>) -> Num {
        Num::node(
            None,
            NumShape::Symbol(Symbol::Time(EventId(0)), fact.map(Decimal::from), Domain::NotNegative),
        )
    }

    #[test]
    fn contradictory_facts_are_an_error_and_not_a_pass() {
        let over_cap = Prop::compare(Num::Constant(10.into()), Order::Less, amount(Some(-1)));
        assert_eq!(find_possible(&[over_cap], &Definitions::new(), 1_000_000), Err(Undecided::Contradiction));
    }

    #[test]
    fn the_solver_stops_at_its_budget() {
        // Nine pigeons do not fit in eight holes, which is slow to prove.
        let sits = |pigeon, hole| Prop::node(None, PropShape::Symbol(Symbol::Edge(pigeon, hole), None));
        let housed = (0..9).map(|pigeon| Prop::any((0..8).map(|hole| sits(pigeon, hole))));
        let pairs =
            (0..9).flat_map(|one| (0..one).flat_map(move |other| (0..8).map(move |hole| (one, other, hole))));
        let alone = pairs.map(|(one, other, hole)| Prop::all([sits(one, hole), sits(other, hole)]).negated());
        let cases = [Prop::all(housed.chain(alone))];
        assert_eq!(find_possible(&cases, &Definitions::new(), 50_000), Err(Undecided::BudgetSpent));
    }
}
