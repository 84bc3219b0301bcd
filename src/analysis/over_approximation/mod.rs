//! The over-approximation: a symbolic trace that can be any real trace within the bound, and some impossible ones
//! too. A formula that has no solution here has no real example, so proofs are made here.
//!
//! Each fact is a free symbol, constrained only by axioms that hold of every trace. A missing axiom can cost a proof;
//! a false one would prove a falsehood.

mod fields;
mod origins;
mod patterns;
mod provenance;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rust_decimal::Decimal;

use super::Bound;
use super::field_summary::{FieldSummary, is_effect, takes_patches};
use super::specs::{Aspect, Divergence, has_label, is_structured};
use super::vocabulary::{Side, Table, Vocabulary};
use super::world::{CallFlag, Element, Events, Gap, Items, Memo, Place, Skeleton, Slot, argument};
use crate::policy::checked::{Field, Invariant, Route};
use crate::smt::circuit::{Bit, Circuit, Linear, Name};
use crate::tools::value::Type;
use crate::tools::{Capability, Role, TRUSTED, Tool, UNTRUSTED};
use crate::trace::Speaker;
use patterns::Relations;

/// Beyond this many terms of sums for one event, no more are compared with each other.
const MOST_COMPARED_TERMS: usize = 8;

/// What does not depend on the bound or the question.
pub(super) struct StaticFacts<'a> {
    vocabulary: &'a Vocabulary<'a>,
    /// By side, field and tool.
    summaries: Vec<Vec<Vec<FieldSummary<'a>>>>,
    /// For each field, the first of those that can share values with it.
    families: Vec<usize>,
    relations: Memo<usize, Rc<Relations>>,
    drifts: Memo<String, Rc<[Divergence<bool>]>>,
    has_changed_specs: bool,
}

impl<'a> StaticFacts<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary<'a>) -> Self {
        let summary = |side: Side, field| {
            vocabulary
                .tools
                .iter()
                .map(|tool| FieldSummary::new(tool.specs[side].map(AsRef::as_ref), field))
                .collect()
        };
        let sides = 0..vocabulary.policies.len();
        let summaries =
            sides.map(|side| vocabulary.fields.iter().map(|own| summary(side, &own.field)).collect());
        Self {
            vocabulary,
            summaries: summaries.collect(),
            families: fields::families(vocabulary),
            relations: Memo::default(),
            drifts: Memo::default(),
            has_changed_specs: !vocabulary.changed_tools().is_empty(),
        }
    }
}

pub(super) struct OverApproximation<'a> {
    skeleton: Skeleton<'a>,
    circuit: &'a Circuit,
    static_facts: &'a StaticFacts<'a>,
    /// Each event may stand for any number like it.
    is_stretched: bool,
    /// How many free elements each family of fields has.
    witnesses: HashMap<usize, usize>,
    /// The routes that the rules ask about, each once.
    routes: Vec<(Side, Route)>,
    chains_paths: bool,
    declared: RefCell<HashSet<Name>>,
    items: Memo<Place, Items>,
    gaps: Memo<Place, Gap>,
    names: RefCell<Table<String>>,
    terms: RefCell<HashMap<Slot, Vec<(Linear, Linear)>>>,
    asked: fields::Asked,
    /// The amounts of trust that have been asked of each value.
    levels: RefCell<HashMap<(Side, Slot, Element), Vec<Decimal>>>,
    /// Whether anything before an event could vouch for a value.
    vouchers: Memo<(Side, Slot), Bit>,
}

impl<'a> OverApproximation<'a> {
    /// Only `rules` may be encoded in it.
    pub(super) fn new(
        circuit: &'a Circuit,
        static_facts: &'a StaticFacts<'a>,
        rules: &[(Side, &Invariant)],
        calls: usize,
        is_stretched: bool,
    ) -> Self {
        let events = (0..calls).flat_map(|call| [Slot::Call(call), Slot::Result(call)]);
        let slots = events.chain((0..Bound(calls).messages()).map(Slot::Message)).collect();
        let (routes, chains_paths) = origins::routes(rules);
        let world = Self {
            skeleton: Skeleton::new(circuit, static_facts.vocabulary, slots),
            circuit,
            static_facts,
            is_stretched,
            witnesses: fields::witnesses(static_facts, rules),
            routes,
            chains_paths,
            declared: RefCell::default(),
            items: Memo::default(),
            gaps: Memo::default(),
            names: RefCell::default(),
            terms: RefCell::default(),
            asked: fields::Asked::default(),
            levels: RefCell::default(),
            vouchers: Memo::default(),
        };
        world.order();
        world
    }

    /// Calls are numbered in the order in which they ran, which within a turn is any order.
    fn order(&self) {
        let (circuit, slots) = (self.circuit, &self.skeleton.slots);
        for (index, one) in slots.iter().copied().enumerate() {
            let earlier = match one {
                Slot::Call(index @ 1..) => Slot::Call(index - 1),
                Slot::Message(index @ 1..) => Slot::Message(index - 1),
                _ => one,
            };
            circuit.assume_implies(self.skeleton.is_present(one), self.skeleton.is_present(earlier));
            for (two, three) in pairs(&slots[..index]).take_while(|_| circuit.spend().is_ok()) {
                let cycle = [self.before(one, two), self.before(two, three), self.before(three, one)];
                circuit.assume(circuit.any(cycle));
                circuit.assume(!circuit.all(cycle));
            }
        }
    }

    /// True the first time that it is given the name.
    fn is_new(&self, name: Name) -> bool {
        self.declared.borrow_mut().insert(name)
    }

    fn name(&self, text: String) -> usize {
        self.names.borrow_mut().id(&text)
    }

    /// With the same specs, both policies see the same facts.
    fn view(&self, side: Side) -> Side {
        if self.static_facts.has_changed_specs { side } else { 0 }
    }

    /// How the facts of these slots' calls may differ for the second policy.
    fn divergence(&self, slots: &[Slot], aspects: &[Aspect<'_>]) -> Divergence<Bit> {
        let vocabulary = self.skeleton.vocabulary;
        let (mut gains, mut loses) = (Vec::new(), Vec::new());
        for aspect in aspects.iter().copied().filter(|_| self.static_facts.has_changed_specs) {
            let each =
                || (0..vocabulary.tools.len()).map(|tool| vocabulary.divergence(tool, aspect)).collect();
            let drifts = self.static_facts.drifts.get(format!("{aspect:?}"), each);
            gains.extend(slots.iter().map(|slot| self.skeleton.uses(*slot, |tool| drifts[tool].gains)));
            loses.extend(slots.iter().map(|slot| self.skeleton.uses(*slot, |tool| drifts[tool].loses)));
        }
        Divergence { gains: self.circuit.any(gains), loses: self.circuit.any(loses) }
    }

    /// The first policy's fact, or what it may have become for the second.
    fn fact(&self, side: Side, name: Name, divergence: impl FnOnce() -> Divergence<Bit>) -> Bit {
        let (circuit, first) = (self.circuit, self.circuit.truth(name));
        if self.view(side) == 0 {
            return first;
        }
        let (Divergence { gains, loses }, differs) =
            (divergence(), circuit.truth(("differs", [first.key(), 0, 0, 0])));
        circuit.choose(first, !circuit.all([loses, differs]), circuit.all([gains, differs]))
    }

    /// Likewise for a number.
    fn quantity(
        &self,
        side: Side,
        name: Name,
        divergence: Divergence<Bit>,
        make: impl Fn(Name) -> Linear,
    ) -> Linear {
        let circuit = self.circuit;
        let differs =
            circuit.all([(self.view(side) == 1).into(), circuit.any([divergence.gains, divergence.loses])]);
        let second = make(("second", [circuit.truth(name).key(), 0, 0, 0]));
        circuit.sum([circuit.when(!differs, make(name)), circuit.when(differs, second)])
    }

    /// A fact that some tools settle.
    fn settled(&self, always: Bit, possibly: Bit, fact: Bit) -> Bit {
        self.circuit.any([always, self.circuit.all([possibly, fact])])
    }
}

fn pairs<T: Copy>(items: &[T]) -> impl Iterator<Item = (T, T)> {
    items.iter().enumerate().flat_map(|(index, one)| items[..index].iter().map(move |other| (*one, *other)))
}

impl Events for OverApproximation<'_> {
    fn skeleton(&self) -> &Skeleton<'_> {
        &self.skeleton
    }

    fn before(&self, first: Slot, second: Slot) -> Bit {
        match (first, second) {
            _ if first == second => Bit::FALSE,
            _ if first > second => !self.before(second, first),
            (Slot::Call(_), Slot::Call(_)) | (Slot::Message(_), Slot::Message(_)) => Bit::TRUE,
            (Slot::Call(call), Slot::Result(answered)) if call <= answered => Bit::TRUE,
            _ => self.circuit.truth(("before", [first.key(), second.key(), 0, 0])),
        }
    }

    fn time(&self, slot: Slot) -> (Linear, Bit) {
        (
            self.circuit.real(("time", [slot.key(), 0, 0, 0])),
            self.circuit.truth(("timed", [slot.key(), 0, 0, 0])),
        )
    }

    /// A product would not be linear, so it is a free number that behaves like one.
    fn copied(&self, slot: Slot, term: &Linear) -> Linear {
        let (circuit, slot) = (self.circuit, slot.call());
        if !self.is_stretched {
            return Linear::default();
        }
        let copies = circuit.whole(("copies", [slot.key(), 0, 0, 0]));
        let product =
            circuit.map(term, &copies, |node, _| circuit.real(("copied", [slot.key(), node, 0, 0])));
        let mut terms = self.terms.borrow_mut();
        let terms = terms.entry(slot).or_insert_with(|| {
            circuit.assume(circuit.is_not_negative(&copies));
            vec![(Linear::default(), Linear::default())]
        });
        if terms.iter().all(|(known, _)| known != term) {
            for (known, its_product) in terms.iter().take(MOST_COMPARED_TERMS) {
                circuit.assume_implies(circuit.at_most(known, term), circuit.at_most(its_product, &product));
                circuit.assume_implies(circuit.at_most(term, known), circuit.at_most(&product, its_product));
            }
            let is_zero = circuit.all([circuit.is_not_negative(&product), circuit.is_not_positive(&product)]);
            circuit.assume_implies(circuit.is_not_positive(&copies), is_zero);
            terms.push((term.clone(), product.clone()));
        }
        product
    }

    fn is_unrecorded(&self, call: Slot) -> Bit {
        let Slot::Call(call) = call else { return Bit::FALSE };
        self.circuit.truth(("unrecorded", [call, 0, 0, 0]))
    }

    fn has_flag(&self, side: Side, call: Slot, wanted: CallFlag) -> Bit {
        let spec = |wanted: &dyn Fn(&Tool) -> bool| self.skeleton.has_spec(side, call, wanted);
        let or_no_spec = |wanted: &dyn Fn(&Tool) -> bool| !spec(&|tool| !wanted(tool));
        let commands = || spec(&Tool::runs_commands);
        let (always, possibly) = match wanted {
            CallFlag::Effect => (or_no_spec(&is_effect), Bit::TRUE),
            CallFlag::Mutation => (
                or_no_spec(&|tool| tool.capability.is_mutation() || !tool.writes.is_empty()),
                spec(&|tool| {
                    tool.runs_commands()
                        || takes_patches(tool)
                        || tool.with_role(Role::MovedFrom).next().is_some()
                }),
            ),
            CallFlag::NotUnderstood => {
                (or_no_spec(&|_| false), spec(&|tool| tool.runs_commands() || tool.takes_sql()))
            }
            CallFlag::InvalidAmount => {
                (Bit::FALSE, spec(&|tool| tool.arguments.iter().any(|own| own.kind == Type::Money)))
            }
            CallFlag::RunsDownload => (Bit::FALSE, commands()),
            CallFlag::Screened => (Bit::FALSE, Bit::TRUE),
            CallFlag::DeletesFolders => (spec(&|tool| tool.recursive), commands()),
        };
        let aspect = if wanted == CallFlag::Effect { Aspect::Contact } else { Aspect::Call };
        let fact = self.fact(side, ("trait", [call.key(), wanted as usize, 0, 0]), || {
            self.divergence(&[call], &[aspect])
        });
        self.settled(always, possibly, fact)
    }

    fn is_ok(&self, side: Side, call: usize) -> Bit {
        self.fact(side, ("ok", [call, 0, 0, 0]), || self.divergence(&[Slot::Call(call)], &[Aspect::Ok]))
    }

    fn has_label(&self, side: Side, slot: Slot, label: &str) -> Bit {
        let (circuit, skeleton) = (self.circuit, &self.skeleton);
        let spec = |wanted: &dyn Fn(&Tool) -> bool| skeleton.has_spec(side, slot, wanted);
        let is_on = |tool: &Tool, label| tool.result.iter().any(|field| has_label(field, label));
        match (slot, label) {
            (Slot::Result(_), TRUSTED) => !self.has_label(side, slot, UNTRUSTED),
            (Slot::Result(call), UNTRUSTED) => {
                let is_clean = self
                    .fact(side, ("trusted", [call, 0, 0, 0]), || self.divergence(&[slot], &[Aspect::Trust]));
                !circuit.all([spec(&|tool| is_structured(tool) || is_on(tool, TRUSTED)), is_clean])
            }
            (Slot::Result(call), _) => {
                let mut labels = skeleton.vocabulary.policy(side).labels.iter();
                let Some(label) = labels.find(|own| *own == label) else { return Bit::FALSE };
                let name = ("label", [call, self.name(label.clone()), 0, 0]);
                let fact = self.fact(side, name, || self.divergence(&[slot], &[Aspect::Label(label)]));
                self.settled(
                    spec(&|tool| is_on(tool, label) && !is_structured(tool)),
                    spec(&|tool| is_on(tool, label)),
                    fact,
                )
            }
            (Slot::Message(_), TRUSTED) => circuit.any(
                [Some(Speaker::User), Some(Speaker::System), None].map(|own| skeleton.speaks(slot, own)),
            ),
            (Slot::Message(index), UNTRUSTED) => circuit.all([
                skeleton.speaks(slot, Some(Speaker::Relay)),
                circuit.truth(("authorless", [index, 0, 0, 0])),
            ]),
            _ => Bit::FALSE,
        }
    }

    fn number(&self, place: Place) -> (Linear, Bit) {
        let (circuit, skeleton, field) = (self.circuit, &self.skeleton, self.skeleton.field(place));
        let Place { side, slot, .. } = place;
        let divergence = self.divergence(&[slot], &[Aspect::Call, Aspect::Fields]);
        let name = [slot.key(), place.field, 0, 0];
        let value = self.quantity(side, ("number", name), divergence, |name| circuit.real(name));
        if field.is_late() {
            let is_read = circuit.all([
                skeleton.is_present(Slot::Result(slot.key() / 3)),
                self.fact(side, ("read", name), || divergence),
            ]);
            return (value, !is_read);
        }
        let is_money = skeleton.has_argument(place, |own| own.kind == Type::Money);
        circuit.assume_implies(is_money, circuit.is_not_negative(&value));
        self.equate_amount(place, &value);
        let (is_given, is_unrecorded) = (self.has_number(place), self.is_unrecorded(slot));
        let is_zero = circuit.any([
            circuit.all([skeleton.has_argument(place, |own| own.optional), !is_given, !is_unrecorded]),
            skeleton.has_spec(side, slot, |tool| {
                *field == Field::Amount
                    && argument(tool, field).is_none()
                    && tool.capability != Capability::PaymentSend
            }),
        ]);
        let is_known =
            circuit.all([is_given, circuit.any([is_money, self.fact(side, ("read", name), || divergence)])]);
        (circuit.when(is_given, value), !circuit.any([is_zero, is_known]))
    }

    fn has_number(&self, place: Place) -> Bit {
        let name = ("given", [place.slot.key(), place.field, 0, 0]);
        let is_given = self.fact(place.side, name, || self.divergence(&[place.slot], &[Aspect::Call]));
        self.circuit.all([
            self.skeleton.has_argument(place, |_| true),
            !self.is_unrecorded(place.slot),
            is_given,
        ])
    }
}

impl OverApproximation<'_> {
    /// `amount` is also an argument, and may be read by either name.
    fn equate_amount(&self, place: Place, value: &Linear) {
        let (circuit, skeleton, field) = (self.circuit, &self.skeleton, self.skeleton.field(place));
        let Some(amount) = skeleton.vocabulary.field(&Field::Amount).filter(|amount| *amount != place.field)
        else {
            return;
        };
        let is_same = skeleton.has_spec(place.side, place.slot, |tool| {
            argument(tool, field)
                .zip(argument(tool, &Field::Amount))
                .is_some_and(|(one, other)| std::ptr::eq(one, other))
        });
        let amount = Place { field: amount, ..place };
        let (other, is_given) = (self.number(amount).0, self.has_number(amount));
        let own = circuit.when(is_given, value.clone());
        let alike = circuit.choose(is_given, self.has_number(place), !self.has_number(place));
        circuit.assume_implies(
            is_same,
            circuit.all([alike, circuit.at_most(&own, &other), circuit.at_most(&other, &own)]),
        );
    }
}
