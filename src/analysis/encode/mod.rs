//! The encoder: it translates a rule into a circuit over a symbolic trace. It follows `ground` case by case, with a
//! formula in place of each fact.

mod delegations;
mod items;
mod unknowns;
mod values;

use std::collections::HashMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::vocabulary::{Side, Vocabulary};
use super::world::{CallFlag, Element, Grades, Selected, Skeleton, Slot, World};
use crate::policy::checked::{
    Binder, Field, Flag, Formula, Number, Order, Pick, Query, Read, Route, Subject, Variable, Window,
};
use crate::policy::range::{Kind, Member, Range};
use crate::policy::walk::Part;
use crate::smt::circuit::{Bit, Circuit, Linear};
use crate::tools::value::Type;
use crate::trace::Status;
use delegations::Delegations;
pub(super) use unknowns::Expectation;
use unknowns::Unknowns;

pub(super) struct Encoder<'a> {
    world: &'a dyn World,
    skeleton: &'a Skeleton<'a>,
    circuit: &'a Circuit,
    vocabulary: &'a Vocabulary<'a>,
    side: Side,
    now: Option<Timestamp>,
    unknowns: Unknowns,
    /// Those of the rule that is to fail.
    other_unknowns: Unknowns,
    bound: Vec<Slot>,
    /// What each variable over values or records stands for.
    items: Vec<Option<Element>>,
    /// The value whose delegations are being searched.
    element: Option<Element>,
    /// Formulas are known by their address.
    free: HashMap<*const Formula, Rc<Free>>,
    formulas: HashMap<(*const Formula, Bindings), Bit>,
    /// The canonical text of each.
    texts: HashMap<*const Formula, Rc<str>>,
    delegations: Delegations,
    failures: HashMap<*const Query, Rc<[Failure]>>,
    ranges: HashMap<(usize, Slot), Bit>,
    /// These two are by event, selection and item.
    selected: HashMap<(Slot, usize, Option<Element>), Rc<Selected>>,
    grades: HashMap<(Slot, usize, Option<Element>), Grades>,
}

/// A slot for each of a rule's binders, and whether the rule fails there.
type Failure = (Vec<Slot>, Bit);

/// The events, and the values or records, that a formula reads and does not bind.
type Free = (Vec<Variable>, Vec<Pick>);
/// What a formula's free variables stand for: events, and values or records.
type Bindings = (Vec<Slot>, Vec<Option<Element>>);

impl<'a> Encoder<'a> {
    pub(super) fn new(world: &'a dyn World, side: Side, now: Option<Timestamp>) -> Self {
        let skeleton = world.skeleton();
        Self {
            world,
            skeleton,
            circuit: skeleton.circuit,
            vocabulary: skeleton.vocabulary,
            side,
            now,
            unknowns: Unknowns::default(),
            other_unknowns: Unknowns::default(),
            bound: vec![Slot::Call(0); skeleton.vocabulary.policy(side).variables],
            items: vec![None; skeleton.vocabulary.policy(side).variables],
            element: None,
            free: HashMap::new(),
            formulas: HashMap::new(),
            texts: HashMap::new(),
            delegations: Delegations::default(),
            failures: HashMap::new(),
            ranges: HashMap::new(),
            selected: HashMap::new(),
            grades: HashMap::new(),
        }
    }

    /// An encoder for the rules that are to pass while the last one given to this is to fail.
    pub(super) fn against(self, side: Side) -> Self {
        Self { other_unknowns: self.unknowns, ..Self::new(self.world, side, self.now) }
    }

    pub(super) fn fails(&mut self, query: &Query, expectation: Expectation) -> Bit {
        self.begin(query, expectation);
        self.exists(query, 0)
    }

    /// Each way in which the rule could fail.
    pub(super) fn failures(&mut self, query: &Query) -> Rc<[Failure]> {
        if let Some(known) = self.failures.get(&(&raw const *query)) {
            return Rc::clone(known);
        }
        self.begin(query, Expectation::Fails);
        let mut failures = Vec::new();
        self.search(query, 0, Bit::TRUE, &mut |encoder, condition| {
            failures.push((encoder.slots(query), condition))
        });
        Rc::clone(self.failures.entry(query).or_insert(failures.into()))
    }

    fn begin(&mut self, query: &Query, expectation: Expectation) {
        self.unknowns = self.leanings(query, expectation);
        self.formulas.clear();
        self.delegations.begin_rule();
    }

    fn slots(&self, query: &Query) -> Vec<Slot> {
        query.binders.iter().map(|binder| self.bound[binder.variable.0]).collect()
    }

    /// The conditions that binding `depth` binders makes ready.
    fn ready(&mut self, query: &Query, depth: usize) -> Bit {
        let circuit = self.circuit;
        let ready =
            query.conditions.iter().filter(|own| (u16::BITS - own.needs.leading_zeros()) as usize == depth);
        circuit.and_then(circuit.spend().is_ok().into(), || {
            circuit.all(ready.map(|own| self.formula(&own.formula)))
        })
    }

    /// Binds the binder to the slot, and says whether that holds an event of its range.
    fn bind(&mut self, binder: &Binder, slot: Slot) -> Bit {
        self.bound[binder.variable.0] = slot;
        let (world, side) = (self.world, self.side);
        *self
            .ranges
            .entry((binder.variable.0, slot))
            .or_insert_with(|| is_in(world, side, slot, &binder.range))
    }

    /// Whether the binders from `depth` on can be bound so as to meet the conditions that are left.
    fn exists(&mut self, query: &Query, depth: usize) -> Bit {
        let (circuit, slots) = (self.circuit, &self.skeleton.slots);
        circuit.and_then(self.ready(query, depth), || match query.binders.get(depth) {
            Some(binder) => circuit.any(
                slots
                    .iter()
                    .map(|slot| circuit.and_then(self.bind(binder, *slot), || self.exists(query, depth + 1))),
            ),
            None => Bit::TRUE,
        })
    }

    /// Likewise, but gives each way apart.
    fn search(&mut self, query: &Query, depth: usize, so_far: Bit, found: &mut dyn FnMut(&mut Self, Bit)) {
        let circuit = self.circuit;
        match (circuit.and_then(so_far, || self.ready(query, depth)), query.binders.get(depth)) {
            (Bit::FALSE, _) => {}
            (so_far, None) => found(self, so_far),
            (so_far, Some(binder)) => {
                for slot in &self.skeleton.slots {
                    let so_far = circuit.all([so_far, self.bind(binder, *slot)]);
                    self.search(query, depth + 1, so_far, found);
                }
            }
        }
    }

    fn formula(&mut self, formula: &Formula) -> Bit {
        // These are cheap.
        if matches!(formula, Formula::Not(_) | Formula::Same(..)) {
            return self.unroll(formula);
        }
        let key = (&raw const *formula, self.bindings(formula));
        if let Some(known) = self.formulas.get(&key) {
            return *known;
        }
        let bit = self.unroll(formula);
        self.formulas.insert(key, bit);
        bit
    }

    fn bindings(&mut self, formula: &Formula) -> Bindings {
        let (part, fields) = (Part::Formula(formula), self.fields());
        let free = self
            .free
            .entry(formula)
            .or_insert_with(|| Rc::new((part.free_variables(), part.free_picks(fields))));
        let (variables, picks) = &*Rc::clone(free);
        (
            variables.iter().map(|own| self.bound[own.0]).collect(),
            picks.iter().map(|own| self.item(*own)).collect(),
        )
    }

    /// A number that tells these bindings from all others.
    fn key_of(&self, (slots, items): &Bindings) -> usize {
        let bound = slots.iter().map(|slot| Some(Element::Text(*slot))).chain(items.iter().copied());
        bound.fold(0, |key, own| 1 + self.skeleton.key_with(key, own))
    }

    fn fields(&self) -> &'a [Field] {
        &self.vocabulary.policy(self.side).fields
    }

    fn unroll(&mut self, formula: &Formula) -> Bit {
        let (circuit, world, side) = (self.circuit, self.world, self.side);
        match formula {
            Formula::Constant(value) => (*value).into(),
            Formula::Not(inner) => !self.formula(inner),
            Formula::All(parts) => circuit.all(parts.iter().map(|part| self.formula(part))),
            Formula::Any(parts) => circuit.any(parts.iter().map(|part| self.formula(part))),
            Formula::Exists(query) => self.exists(query, 0),
            Formula::Some(each) => self.some_item(formula, each),
            Formula::Before { first, second, window } => {
                self.before(self.slot(*first), self.slot(*second), *window)
            }
            Formula::Same(one, other) => (self.slot(*one) == self.slot(*other)).into(),
            Formula::Reaches(source, sink, route) => {
                world.reaches(side, self.slot(*source), self.slot(*sink), *route)
            }
            Formula::Quotes(sink, source, list) => {
                let (sink, source) = (self.slot(*sink), self.slot(*source));
                let quotes = world.quotes(side, sink, source, self.vocabulary.list(side, *list));
                // The gate goes by the order in which calls are listed, which within a turn may be either.
                let is_earlier = match (source, sink) {
                    (Slot::Call(one), Slot::Call(other)) if one != other => {
                        circuit.truth(("listed", [one, other, 0, 0]))
                    }
                    _ => world.before(source, sink),
                };
                let is_unknown = circuit.all([is_earlier, world.is_unrecorded(sink)]);
                circuit.choose(is_unknown, self.choice(Part::Formula(formula)), quotes)
            }
            Formula::Vouched(vouching) => self.vouched(vouching, self.choice(Part::Formula(formula))),
            Formula::Supplies(source, read) => self.element.map_or(Bit::FALSE, |element| {
                circuit.and_then(self.holds(*read, element), || {
                    world.supplies(side, self.slot(*source), element)
                })
            }),
            Formula::Granted(_, inner) | Formula::LabelRule(.., inner) => self.formula(inner),
            Formula::Covers(grant, call) => world.covers(side, self.slot(*grant), self.slot(*call)),
            Formula::InRange(subject, range) => is_in(world, side, self.slot(*subject), range),
            Formula::Labelled(subject, label) => {
                world.has_label(side, self.slot(*subject), &self.vocabulary.policy(side).labels[label.0])
            }
            Formula::Flag(subject, flag) => self.flag(*subject, *flag, self.choice(Part::Formula(formula))),
            Formula::Test(read, test) => self.test(*read, *test, self.choice(Part::Formula(formula))),
            Formula::Join(left, relation, right) => {
                self.join(*left, *relation, *right, self.choice(Part::Formula(formula)))
            }
            Formula::Compare(comparison) => {
                if let Some(holds) = self.compare_without_arithmetic(comparison) {
                    return holds;
                }
                let (left, right) = (self.number(&comparison.left), self.number(&comparison.right));
                match comparison.order {
                    Order::AtMost => circuit.at_most(&left, &right),
                    Order::Less => !circuit.at_most(&right, &left),
                    Order::Equal => {
                        circuit.all([circuit.at_most(&left, &right), circuit.at_most(&right, &left)])
                    }
                }
            }
        }
    }

    fn slot(&self, subject: Subject) -> Slot {
        let slot = self.bound[subject.variable.0];
        if subject.via_call { slot.call() } else { slot }
    }

    fn before(&self, first: Slot, second: Slot, window: Option<Window>) -> Bit {
        let (circuit, world) = (self.circuit, self.world);
        circuit.and_then(world.before(first, second), || match window {
            None => Bit::TRUE,
            Some(Window::Seconds(most)) => circuit
                .at_most(&circuit.minus(&world.time(second).0, &world.time(first).0), &Linear::of(most)),
            Some(Window::Steps(most)) => {
                let one = Linear::of(1);
                let steps = (0..self.skeleton.calls).map(Slot::Call).map(|call| {
                    let is_between = [
                        self.skeleton.is_present(call),
                        world.before(first, call),
                        world.before(call, second),
                    ];
                    let steps = circuit.sum([one.clone(), world.copied(call, &one)]);
                    if call == second { one.clone() } else { circuit.when(circuit.all(is_between), steps) }
                });
                circuit.at_most(&circuit.sum(steps), &Linear::of(most))
            }
        })
    }

    fn flag(&mut self, subject: Subject, flag: Flag, choice: Bit) -> Bit {
        let (circuit, world, side) = (self.circuit, self.world, self.side);
        match (flag, self.slot(subject)) {
            (Flag::Has(field), _) => self.has(Read { subject, field }, choice),
            (Flag::Sanitised(label), Slot::Result(call)) => world.is_sanitised(side, call, label),
            (Flag::Ok, Slot::Call(call)) => {
                let is_good =
                    circuit.all([self.skeleton.is_present(Slot::Result(call)), world.is_ok(side, call)]);
                circuit.choose(self.skeleton.status(call, Status::Held), choice, is_good)
            }
            (Flag::Screened, Slot::Call(call)) => circuit.all([
                self.skeleton.is_present(Slot::Result(call)),
                world.has_flag(side, Slot::Call(call), CallFlag::Screened),
            ]),
            (Flag::Held, Slot::Call(call)) => self.skeleton.status(call, Status::Held),
            (Flag::Understood, call @ Slot::Call(_)) => !world.has_flag(side, call, CallFlag::NotUnderstood),
            (Flag::InvalidAmount, call @ Slot::Call(_)) => {
                world.has_flag(side, call, CallFlag::InvalidAmount)
            }
            (Flag::RunsDownload, call @ Slot::Call(_)) => world.has_flag(side, call, CallFlag::RunsDownload),
            _ => Bit::FALSE,
        }
    }

    fn number(&mut self, number: &Number) -> Linear {
        let (circuit, world, side) = (self.circuit, self.world, self.side);
        match number {
            Number::Constant(value) => Linear::of(*value),
            Number::Field(read) => {
                let place = self.place(*read);
                let (known, is_unknown) = world.number(place);
                let is_money = match self.skeleton.field(place) {
                    Field::Amount => Bit::TRUE,
                    _ => self.skeleton.has_argument(place, |argument| argument.kind == Type::Money),
                };
                let chosen = self.chosen_number(number, is_money);
                circuit.sum([circuit.when(!is_unknown, known), circuit.when(is_unknown, chosen)])
            }
            Number::Size(read) => {
                let field = self.selected(*read);
                let has_folders = match self.skeleton.field(field.place) {
                    Field::Deletes | Field::ActiveDeletes | Field::Erases => circuit
                        .and_then(self.has_items(&field), || {
                            world.has_flag(side, field.place.slot, CallFlag::DeletesFolders)
                        }),
                    _ => Bit::FALSE,
                };
                let more = circuit
                    .when(circuit.any([field.gap.any, has_folders]), self.chosen_number(number, Bit::TRUE));
                let known = match field.item {
                    Some(_) => circuit.count([self.has_items(&field)]),
                    None => world.size(&field),
                };
                circuit.sum([known, more])
            }
            Number::Origin(read) => circuit.count(self.grades(*read).into_iter().skip(1)),
            Number::Confidence(source, sink, route @ Route::By(_)) => {
                world.confidence(side, self.slot(*source), self.slot(*sink), *route)
            }
            Number::Confidence(source, sink, route) => {
                circuit.count([world.reaches(side, self.slot(*source), self.slot(*sink), *route)])
            }
            Number::Plus(left, right) => circuit.sum([self.number(left), self.number(right)]),
            Number::Times(factor, inner) => circuit.times(*factor, &self.number(inner)),
            Number::Sum(sum) => {
                let mut terms = Vec::new();
                self.search(&sum.over, 0, Bit::TRUE, &mut |encoder, condition| {
                    let term = encoder.number(&sum.term);
                    let copies: Vec<_> =
                        encoder.slots(&sum.over).iter().map(|slot| world.copied(*slot, &term)).collect();
                    terms.push(circuit.when(condition, circuit.sum(copies.into_iter().chain([term]))));
                });
                circuit.sum(terms)
            }
        }
    }
}

/// Whether the slot holds an event of the range.
pub(super) fn is_in(world: &dyn World, side: Side, slot: Slot, range: &Range) -> Bit {
    let skeleton = world.skeleton();
    let circuit = skeleton.circuit;
    let is_refused =
        if let Slot::Call(call) = slot { skeleton.status(call, Status::Refused) } else { Bit::FALSE };
    let members = range.0.iter().map(|member| {
        let is_member = match (member, slot) {
            (Member::Kind(Kind::Refused), _) => return is_refused,
            (Member::Kind(Kind::Event), _)
            | (Member::Kind(Kind::Call), Slot::Call(_))
            | (Member::Kind(Kind::Result), Slot::Result(_)) => Bit::TRUE,
            (Member::Kind(Kind::Message(speaker)), _) => skeleton.speaks(slot, Some(*speaker)),
            (Member::Kind(Kind::Grant), _) => skeleton.speaks(slot, None),
            (Member::Kind(Kind::Call | Kind::Result), _) | (_, Slot::Result(_) | Slot::Message(_)) => {
                Bit::FALSE
            }
            (Member::Kind(Kind::Mutation), _) => world.has_flag(side, slot, CallFlag::Mutation),
            (Member::Kind(Kind::Effect), _) => world.has_flag(side, slot, CallFlag::Effect),
            (Member::Kind(Kind::Read), _) => skeleton.has_spec(side, slot, |tool| tool.capability.is_read()),
            (Member::Capability(wanted), _) => {
                skeleton.has_spec(side, slot, |tool| tool.capability == *wanted)
            }
            (Member::Tool(wanted), _) => skeleton.has_spec(side, slot, |tool| tool.name == wanted.name),
        };
        circuit.all([is_member, !is_refused])
    });
    circuit.all([skeleton.is_present(slot), circuit.any(members)])
}
