//! Boolean circuits with linear arithmetic, in which the analysis describes symbolic traces.
//!
//! Equal parts are built once and shared, so two policies that ask the same question get the same node.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Not;

use rust_decimal::Decimal;

use super::Undecided;
use crate::tools::exact::{exact_product, exact_sum};

/// Each node costs memory and the solver's time, so it is charged for in steps.
const STEPS_PER_NODE: u64 = 20;

/// A truth: a node, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bit(usize);

impl Bit {
    pub(crate) const TRUE: Self = Self(0);
    pub(crate) const FALSE: Self = Self(1);

    /// Tells it from every other, for use in a [`Name`].
    pub(crate) fn key(self) -> usize {
        self.0
    }

    pub(super) fn node(self) -> usize {
        self.0 / 2
    }

    pub(super) fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }
}

impl From<bool> for Bit {
    fn from(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// A constant, plus a multiple of each of some nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Linear {
    pub(super) constant: Decimal,
    pub(super) terms: BTreeMap<usize, Decimal>,
}

impl Linear {
    pub(crate) fn of(constant: impl Into<Decimal>) -> Self {
        Self { constant: constant.into(), terms: BTreeMap::new() }
    }
}

/// What a free node stands for. The same name always gives the same node.
pub(crate) type Name = (&'static str, [usize; 4]);

/// A node refers only to earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Truth(Name),
    All(Vec<Bit>),
    NotPositive(Linear),
    Real(Name),
    Whole(Name),
    /// The number if the condition holds, and otherwise zero.
    When(Bit, Linear),
}

pub(crate) struct Circuit {
    pub(super) nodes: RefCell<Vec<Node>>,
    known: RefCell<HashMap<Node, usize>>,
    /// What holds in every question that is put to it.
    pub(super) axioms: RefCell<Vec<Bit>>,
    pub(super) budget: u64,
    spent: Cell<u64>,
    has_overflowed: Cell<bool>,
}

impl Circuit {
    pub(crate) fn new(budget: u64) -> Self {
        Self {
            nodes: RefCell::new(vec![Node::All(Vec::new())]),
            known: RefCell::default(),
            axioms: RefCell::default(),
            budget,
            spent: Cell::new(0),
            has_overflowed: Cell::new(false),
        }
    }

    /// Charges for a step of building. After an error, what is built means nothing and is never solved.
    pub(crate) fn spend(&self) -> Result<(), Undecided> {
        self.spent.set(self.spent.get().saturating_add(STEPS_PER_NODE));
        match self.has_overflowed.get() {
            true => Err(Undecided::Unknown("a number has more than 28 digits".to_owned())),
            false if self.spent.get() > self.budget => Err(Undecided::BudgetSpent),
            false => Ok(()),
        }
    }

    fn node(&self, node: Node) -> usize {
        *self.known.borrow_mut().entry(node).or_insert_with_key(|node| {
            _ = self.spend();
            let mut nodes = self.nodes.borrow_mut();
            nodes.push(node.clone());
            nodes.len() - 1
        })
    }

    fn number(&self, node: Node) -> Linear {
        Linear { constant: Decimal::ZERO, terms: BTreeMap::from([(self.node(node), Decimal::ONE)]) }
    }

    pub(crate) fn truth(&self, name: Name) -> Bit {
        Bit(2 * self.node(Node::Truth(name)))
    }

    pub(crate) fn real(&self, name: Name) -> Linear {
        self.number(Node::Real(name))
    }

    pub(crate) fn whole(&self, name: Name) -> Linear {
        self.number(Node::Whole(name))
    }

    pub(crate) fn assume(&self, axiom: Bit) {
        self.axioms.borrow_mut().extend((axiom != Bit::TRUE).then_some(axiom));
    }

    pub(crate) fn assume_implies(&self, premise: Bit, conclusion: Bit) {
        self.assume(self.any([!premise, conclusion]));
    }

    pub(crate) fn assume_at_most_one(&self, bits: impl IntoIterator<Item = Bit>) {
        let mut earlier = Bit::FALSE;
        for bit in bits {
            self.assume_implies(earlier, !bit);
            earlier = self.any([earlier, bit]);
        }
    }

    /// Stops reading at the first part that is false.
    pub(crate) fn all(&self, parts: impl IntoIterator<Item = Bit>) -> Bit {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Bit::FALSE => return Bit::FALSE,
                Bit::TRUE => {}
                part => kept.push(part),
            }
        }
        kept.sort_unstable();
        kept.dedup();
        match kept[..] {
            [] => Bit::TRUE,
            [only] => only,
            _ if kept.array_windows().any(|[one, other]| *one == !*other) => Bit::FALSE,
            _ => Bit(2 * self.node(Node::All(kept))),
        }
    }

    pub(crate) fn any(&self, parts: impl IntoIterator<Item = Bit>) -> Bit {
        !self.all(parts.into_iter().map(Not::not))
    }

    /// Truths of which one holds exactly if this does.
    pub(crate) fn cases(&self, bit: Bit) -> Vec<Bit> {
        match &self.nodes.borrow()[bit.node()] {
            Node::All(parts) if bit.is_negated() => parts.iter().map(|part| !*part).collect(),
            _ => vec![bit],
        }
    }

    /// Builds the second part only if the first can hold.
    pub(crate) fn and_then(&self, first: Bit, second: impl FnOnce() -> Bit) -> Bit {
        if first == Bit::FALSE { first } else { self.all([first, second()]) }
    }

    pub(crate) fn choose(&self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        if then == otherwise {
            return then;
        }
        self.any([self.all([condition, then]), self.all([!condition, otherwise])])
    }

    pub(crate) fn at_most(&self, lesser: &Linear, greater: &Linear) -> Bit {
        let difference = self.minus(lesser, greater);
        match difference.terms.is_empty() {
            true => (difference.constant <= Decimal::ZERO).into(),
            false => Bit(2 * self.node(Node::NotPositive(difference))),
        }
    }

    pub(crate) fn is_not_negative(&self, number: &Linear) -> Bit {
        self.at_most(&Linear::default(), number)
    }

    pub(crate) fn is_not_positive(&self, number: &Linear) -> Bit {
        self.at_most(number, &Linear::default())
    }

    /// Term by term, so that two numbers that share a term still do.
    pub(crate) fn when(&self, condition: Bit, number: Linear) -> Linear {
        let guarded = |condition, number| match condition {
            Bit::TRUE => number,
            Bit::FALSE => Linear::default(),
            _ => self.number(Node::When(condition, number)),
        };
        let one =
            if number.constant.is_zero() { Linear::default() } else { guarded(condition, Linear::of(1)) };
        self.map(&number, &one, |node, alone| {
            let inner = self.nodes.borrow()[node].clone();
            match inner {
                Node::When(own, inner) => guarded(self.all([condition, own]), inner),
                _ => guarded(condition, alone),
            }
        })
    }

    pub(crate) fn count(&self, bits: impl IntoIterator<Item = Bit>) -> Linear {
        self.sum(bits.into_iter().map(|bit| self.when(bit, Linear::of(1))))
    }

    pub(crate) fn sum(&self, parts: impl IntoIterator<Item = Linear>) -> Linear {
        let mut sum = Linear::default();
        for part in parts {
            sum.constant = self.exact(exact_sum(sum.constant, part.constant));
            for (node, factor) in part.terms {
                let total = sum.terms.entry(node).or_default();
                *total = self.exact(exact_sum(*total, factor));
            }
        }
        sum.terms.retain(|_, factor| !factor.is_zero());
        sum
    }

    pub(crate) fn minus(&self, left: &Linear, right: &Linear) -> Linear {
        self.sum([left.clone(), self.times(Decimal::NEGATIVE_ONE, right)])
    }

    pub(crate) fn times(&self, factor: Decimal, number: &Linear) -> Linear {
        let scaled = |value: Decimal| self.exact(exact_product(factor, value)).normalize();
        let terms = number.terms.iter().map(|(node, own)| (*node, scaled(*own)));
        Linear { constant: scaled(number.constant), terms: terms.filter(|(_, own)| !own.is_zero()).collect() }
    }

    /// The number with `change` applied to each node in it, and `one` in place of each unit of its constant.
    pub(crate) fn map(
        &self,
        number: &Linear,
        one: &Linear,
        change: impl Fn(usize, Linear) -> Linear,
    ) -> Linear {
        let terms = number.terms.iter().map(|(node, factor)| {
            let alone = Linear { constant: Decimal::ZERO, terms: BTreeMap::from([(*node, Decimal::ONE)]) };
            self.times(*factor, &change(*node, alone))
        });
        self.sum(terms.chain([self.times(number.constant, one)]))
    }

    fn exact(&self, number: Option<Decimal>) -> Decimal {
        self.has_overflowed.set(self.has_overflowed.get() || number.is_none());
        number.unwrap_or_default()
    }
}

/// A value for every node that there was when it was found. A free node that no question mentioned
/// is false, or zero, and so is a node that is made later.
pub(crate) struct Assignment(Vec<Decimal>);

impl Assignment {
    /// `free` gives the value of a free node, with 1 for true.
    pub(super) fn new(nodes: &[Node], free: impl Fn(usize) -> Decimal) -> Self {
        let mut values = Self(Vec::with_capacity(nodes.len()));
        for (index, node) in nodes.iter().enumerate() {
            let value = match node {
                Node::Truth(_) | Node::Real(_) | Node::Whole(_) => free(index),
                Node::All(parts) => u8::from(parts.iter().all(|part| values.holds(*part))).into(),
                Node::NotPositive(number) => u8::from(values.value(number) <= Decimal::ZERO).into(),
                Node::When(condition, number) if values.holds(*condition) => values.value(number),
                Node::When(..) => Decimal::ZERO,
            };
            values.0.push(value);
        }
        values
    }

    pub(crate) fn holds(&self, bit: Bit) -> bool {
        self.0.get(bit.node()).is_some_and(|value| !value.is_zero()) != bit.is_negated()
    }

    pub(crate) fn value(&self, number: &Linear) -> Decimal {
        let terms = number.terms.iter().filter_map(|(node, factor)| self.0.get(*node)?.checked_mul(*factor));
        terms.fold(number.constant, Decimal::saturating_add).normalize()
    }
}
