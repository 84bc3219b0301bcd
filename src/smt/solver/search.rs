//! Solves circuits with Z3, for the analysis.
//!
//! Each search has a context of its own, so the steps that it takes, and what it finds, do not depend on what was
//! asked before.

use rust_decimal::Decimal;
use z3::ast::{Bool, Int, Real};
use z3::{Model, Params, SatResult, Solver};

use super::{ask_afresh, limited, no_model, real, truth, why_unknown};
use crate::smt::Undecided;
use crate::smt::circuit::{Assignment, Bit, Circuit, Linear, Node};

impl Circuit {
    /// Runs `questions` on a solver that knows the circuit's axioms. Each check may take the whole budget.
    pub(crate) fn search<T: Send + Sync>(
        &self,
        questions: impl Fn(&mut Search<'_>) -> Result<T, Undecided> + Sync,
    ) -> Result<T, Undecided> {
        self.spend()?;
        let (nodes, axioms) = (self.nodes.borrow(), self.axioms.borrow());
        let (nodes, axioms) = (nodes.as_slice(), axioms.as_slice());
        ask_afresh(self.budget, |budget| {
            let terms = nodes.iter().map(|_| None).collect();
            // Tracking which parts of a formula are relevant costs more here than it saves.
            let (solver, mut params) = (Solver::new(), Params::new());
            params.set_u32("relevancy", 0);
            solver.set_params(&params);
            let mut search = Search { solver: limited(solver, budget), nodes, terms };
            axioms.iter().try_for_each(|axiom| search.require(*axiom))?;
            questions(&mut search)
        })
    }
}

pub(crate) struct Search<'a> {
    solver: Solver,
    nodes: &'a [Node],
    /// Only the nodes that a question depends on are given to Z3.
    terms: Vec<Option<Term>>,
}

enum Term {
    Truth(Bool),
    Real(Real),
    /// Kept apart, so that Z3 knows that a count below 51 is at most 50.
    Whole(Int),
}

impl Search<'_> {
    pub(crate) fn require(&mut self, bit: Bit) -> Result<(), Undecided> {
        let formula = self.translate(bit)?;
        self.solver.assert(formula);
        Ok(())
    }

    pub(crate) fn is_possible(&mut self, bits: &[Bit]) -> Result<bool, Undecided> {
        // Z3 4.8 takes only names for assumptions.
        let wanted = Bool::fresh_const("wanted");
        for bit in bits {
            let formula = self.translate(*bit)?;
            self.solver.assert(wanted.implies(formula));
        }
        match self.solver.check_assumptions(&[wanted]) {
            SatResult::Sat => Ok(true),
            SatResult::Unsat => Ok(false),
            SatResult::Unknown => Err(why_unknown(&self.solver)),
        }
    }

    /// A solution that grants each of `wishes` if it can, in their order, and that then makes
    /// no more of `choices` true than it must.
    pub(crate) fn simplest(
        &mut self,
        wishes: &[Bit],
        choices: &[Bit],
    ) -> Result<Option<Assignment>, Undecided> {
        wishes.iter().try_for_each(|bit| self.translate(*bit).map(drop))?;
        if !self.is_possible(&[])? {
            return Ok(None);
        }
        let mut model = self.solver.get_model().ok_or_else(no_model)?;
        self.grant(wishes, &mut model)?;
        let mut chosen = Vec::new();
        for choice in choices {
            if self.terms[choice.node()].is_none() {
                continue;
            }
            match truth(&model, &self.translate(*choice)?) {
                Some(true) => chosen.push(!*choice),
                _ => self.require(!*choice)?,
            }
        }
        self.grant(&chosen, &mut model)?;
        Ok(Some(Assignment::new(self.nodes, |node| match &self.terms[node] {
            Some(Term::Truth(formula)) => u8::from(truth(&model, formula) == Some(true)).into(),
            Some(Term::Real(number)) => decimal(&model, number).unwrap_or_default(),
            Some(Term::Whole(number)) => decimal(&model, &Real::from_int(number)).unwrap_or_default(),
            None => Decimal::ZERO,
        })))
    }

    fn grant(&mut self, wishes: &[Bit], model: &mut Model) -> Result<(), Undecided> {
        for wish in wishes {
            if truth(model, &self.translate(*wish)?) != Some(true) {
                // A solution is in hand, so a wish that costs too much is merely not granted.
                if !self.is_possible(&[*wish]).unwrap_or(false) {
                    continue;
                }
                *model = self.solver.get_model().ok_or_else(no_model)?;
            }
            self.require(*wish)?;
        }
        Ok(())
    }

    /// Without recursion, since a chain of nodes can be as long as a list of samples.
    fn translate(&mut self, bit: Bit) -> Result<Bool, Undecided> {
        let mut stack = vec![bit.node()];
        while let Some(&index) = stack.last() {
            if self.terms[index].is_some() {
                stack.pop();
                continue;
            }
            let (bits, number) = match &self.nodes[index] {
                Node::All(parts) => (parts.as_slice(), None),
                Node::NotPositive(number) => (&[][..], Some(number)),
                Node::When(condition, number) => (std::slice::from_ref(condition), Some(number)),
                Node::Truth(_) | Node::Real(_) | Node::Whole(_) => (&[][..], None),
            };
            let numbers = number.into_iter().flat_map(|number| number.terms.keys().copied());
            let depth = stack.len();
            stack.extend(
                bits.iter().map(|bit| bit.node()).chain(numbers).filter(|part| self.terms[*part].is_none()),
            );
            if stack.len() == depth {
                self.terms[index] = Some(self.term(&self.nodes[index])?);
            }
        }
        self.bit(bit)
    }

    fn term(&self, node: &Node) -> Result<Term, Undecided> {
        Ok(match node {
            Node::Truth(_) => Term::Truth(Bool::fresh_const("b")),
            Node::All(parts) if parts.is_empty() => Term::Truth(Bool::from_bool(true)),
            Node::All(parts) => Term::Truth(Bool::and(
                &parts.iter().map(|part| self.bit(*part)).collect::<Result<Vec<_>, _>>()?,
            )),
            Node::NotPositive(number) => Term::Truth(match self.whole(number) {
                Some(whole) => whole.le(Int::from_i64(0)),
                None => self.linear(number)?.le(real(Decimal::ZERO)?),
            }),
            Node::Real(_) => Term::Real(Real::fresh_const("r")),
            Node::Whole(_) => Term::Whole(Int::fresh_const("n")),
            // With these bounds, Z3 can compare two sums without trying each case of each term.
            Node::When(condition, number) => match self.whole(number) {
                Some(all) => {
                    let zero = Int::from_i64(0);
                    let part = self.bit(*condition)?.ite(&all, &zero);
                    self.solver.assert(all.ge(&zero).implies(Bool::and(&[part.ge(&zero), part.le(&all)])));
                    Term::Whole(part)
                }
                None => {
                    let (all, zero) = (self.linear(number)?, real(Decimal::ZERO)?);
                    let part = self.bit(*condition)?.ite(&all, &zero);
                    self.solver.assert(all.ge(&zero).implies(Bool::and(&[part.ge(&zero), part.le(&all)])));
                    Term::Real(part)
                }
            },
        })
    }

    /// The number, if all its parts are whole.
    fn whole(&self, number: &Linear) -> Option<Int> {
        let whole =
            |value: Decimal| i64::try_from(value).ok().filter(|_| value.is_integer()).map(Int::from_i64);
        let mut terms = vec![whole(number.constant)?];
        for (node, factor) in &number.terms {
            let Some(Term::Whole(term)) = &self.terms[*node] else { return None };
            terms.push(if *factor == Decimal::ONE {
                term.clone()
            } else {
                Int::mul(&[&whole(*factor)?, term])
            });
        }
        Some(Int::add(&terms))
    }

    fn bit(&self, bit: Bit) -> Result<Bool, Undecided> {
        match &self.terms[bit.node()] {
            Some(Term::Truth(formula)) => Ok(if bit.is_negated() { formula.not() } else { formula.clone() }),
            _ => Err(ill_formed()),
        }
    }

    fn linear(&self, number: &Linear) -> Result<Real, Undecided> {
        let mut terms = vec![real(number.constant)?];
        for (node, factor) in &number.terms {
            let term = match &self.terms[*node] {
                Some(Term::Real(term)) => term.clone(),
                Some(Term::Whole(term)) => Real::from_int(term),
                _ => return Err(ill_formed()),
            };
            terms.push(if *factor == Decimal::ONE { term } else { Real::mul(&[real(*factor)?, term]) });
        }
        Ok(Real::add(&terms))
    }
}

fn decimal(model: &Model, number: &Real) -> Option<Decimal> {
    let (top, bottom) = model.eval(number, true)?.as_rational()?;
    Decimal::from(top).checked_div(bottom.into())
}

fn ill_formed() -> Undecided {
    Undecided::Unknown("the formula mixes truths and numbers".to_owned())
}
