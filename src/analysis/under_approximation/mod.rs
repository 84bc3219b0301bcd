//! The under-approximation: a symbolic trace whose events are assembled from a pool of concrete values. Each solution
//! is a real trace, called an *example*, so counterexamples are found here.
//!
//! It leaves out many traces, and may misjudge a few, so it proves nothing. The gate checks each example before
//! anyone sees it.

mod arguments;
mod fields;
mod grades;
mod locations;
mod origins;
mod pieces;
mod pool;
mod probes;
mod provenance;
mod texts;
mod trace;
mod values;

use std::cell::RefCell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::specs::has_label;
use super::vocabulary::Side;
use super::world::{CallFlag, Events, Items, Memo, Place, SPEAKERS, Skeleton, Slot, argument};
use crate::policy::checked::{Field, Route};
use crate::smt::circuit::{Bit, Circuit, Linear, Name};
use crate::tools::value::{Type, Value};
use crate::tools::{Capability, TRUSTED, UNTRUSTED};
use crate::trace::{Speaker, Status};
pub(super) use arguments::neutral;
use pieces::Form;
pub(super) use pieces::object;
pub(super) use pool::Pool;

/// An event is repeated at most two to the power of this many times.
const MOST_COPY_BITS: u32 = 11;

/// The start of 2026, for a check that is given no time.
const SOME_DAY: i64 = 1_767_225_600;
const YEAR_9000: i64 = 221_845_392_000;

pub(super) struct UnderApproximation<'a> {
    skeleton: Skeleton<'a>,
    circuit: &'a Circuit,
    pool: &'a Pool<'a>,
    /// How many binary digits say how often each event is repeated.
    copy_bits: u32,
    /// By call and piece: whether the call has it.
    pieces: Vec<Vec<Bit>>,
    /// The free truths that make an example longer or stranger when they hold.
    choices: RefCell<BTreeSet<Bit>>,
    /// What makes each number that is chosen look ordinary.
    round: RefCell<BTreeSet<Bit>>,
    /// Each number that a text may state.
    stated: RefCell<Vec<(Bit, Place, Linear)>>,
    items: Memo<Place, Items>,
    bits: Memo<Name, Bit>,
    paths: Memo<(Side, Route, Slot, Slot), Bit>,
    chains: Memo<Slot, std::rc::Rc<[Vec<Bit>; 2]>>,
}

impl<'a> UnderApproximation<'a> {
    /// Its traces have exactly that many calls, unless it is stretched, when each may be repeated.
    pub(super) fn new(circuit: &'a Circuit, pool: &'a Pool<'a>, calls: usize, is_stretched: bool) -> Self {
        let room = if calls <= 2 { 3 } else { 2 };
        let gap = |index: usize| (index * room..(index + 1) * room).map(Slot::Message);
        let slots = (0..calls).flat_map(|call| gap(call).chain([Slot::Call(call), Slot::Result(call)]));
        let largest = pool.vocabulary.constants.last().and_then(|own| u64::try_from(own.ceil()).ok());
        let copy_bits = largest.map_or(MOST_COPY_BITS, |own| (own.max(8).ilog2() + 2).min(MOST_COPY_BITS));
        let mut world = Self {
            skeleton: Skeleton::new(circuit, pool.vocabulary, slots.chain(gap(calls)).collect()),
            circuit,
            pool,
            copy_bits: if is_stretched { copy_bits } else { 0 },
            pieces: Vec::new(),
            choices: RefCell::default(),
            round: RefCell::default(),
            stated: RefCell::default(),
            items: Memo::default(),
            bits: Memo::default(),
            paths: Memo::default(),
            chains: Memo::default(),
        };
        world.pieces = (0..calls).map(|call| world.assemble(call)).collect();
        world.arrange();
        world
    }

    fn choice(&self, name: Name) -> Bit {
        let bit = self.circuit.truth(name);
        self.choices.borrow_mut().insert(bit);
        bit
    }

    /// Which pieces can go together in one call.
    fn assemble(&self, call: usize) -> Vec<Bit> {
        let (circuit, pieces) = (self.circuit, &self.pool.pieces);
        circuit.assume(self.skeleton.is_present(Slot::Call(call)));
        let is_unrecorded = self.is_unrecorded(Slot::Call(call));
        let has = |(index, piece): (usize, &pieces::Piece)| match (
            &piece.form,
            self.skeleton.tools[call][piece.tool],
        ) {
            (Form::Base, is_tool) => is_tool,
            (Form::Unrecorded, is_tool) => circuit.all([is_tool, is_unrecorded]),
            (_, is_tool) => {
                let has = self.choice(("piece", [call, index, 0, 0]));
                circuit.assume_implies(has, circuit.all([is_tool, !is_unrecorded]));
                has
            }
        };
        let has: Vec<Bit> = pieces.iter().enumerate().map(has).collect();
        let mut start = 0;
        for own in pieces
            .chunk_by(|one, other| (one.tool, one.form.argument()) == (other.tool, other.form.argument()))
        {
            let (bits, tool) = (&has[start..start + own.len()], own[0].tool);
            start += own.len();
            let Some((argument, is_needed)) =
                own[0].form.argument().map(|index| self.pool.arguments[tool][index])
            else {
                continue;
            };
            if is_needed {
                let is_written = circuit.all([self.skeleton.tools[call][tool], !is_unrecorded]);
                circuit.assume_implies(is_written, circuit.any(bits.iter().copied()));
                circuit.assume_implies(bits[0], !circuit.any(bits[1..].iter().copied()));
            }
            if matches!(argument.kind, Type::Number | Type::Money | Type::Boolean | Type::Patch) {
                circuit.assume_at_most_one(bits.iter().copied());
            }
        }
        has
    }

    /// Messages fill each gap from its start, and there are none among calls that await their results.
    fn arrange(&self) {
        let circuit = self.circuit;
        let mut last_call = None;
        for [earlier, slot] in self.skeleton.slots.array_windows().copied() {
            last_call = if let Slot::Call(call) = earlier { Some(call) } else { last_call };
            if let Slot::Message(_) = slot {
                let is_free = last_call.map_or(Bit::TRUE, |call| !self.is_early(call + 1));
                let follows = if let Slot::Message(_) = earlier {
                    self.skeleton.is_present(earlier)
                } else {
                    Bit::TRUE
                };
                circuit.assume_implies(self.skeleton.is_present(slot), circuit.all([is_free, follows]));
            }
            if self.pool.vocabulary.uses_time {
                let times =
                    [Linear::default(), self.time(earlier).0, self.time(slot).0, Linear::of(YEAR_9000)];
                circuit
                    .assume(circuit.all(times.array_windows().map(|[one, next]| circuit.at_most(one, next))));
            }
        }
    }

    /// Whether the call is made before the result of the one before it arrives.
    fn is_early(&self, call: usize) -> Bit {
        if call < self.skeleton.calls { self.choice(("early", [call, 0, 0, 0])) } else { Bit::FALSE }
    }

    fn has_failed(&self, call: usize) -> Bit {
        self.choice(("failed", [call, 0, 0, 0]))
    }

    fn is_hidden(&self, slot: Slot) -> Bit {
        if let Slot::Result(call) = slot { self.choice(("hidden", [call, 0, 0, 0])) } else { Bit::FALSE }
    }

    fn copy_bit(&self, slot: Slot, bit: u32) -> Bit {
        self.circuit.truth(("copies", [slot.call().key(), bit as usize, 0, 0]))
    }

    /// Whether the event is a call with any such piece.
    fn has_piece(&self, slot: Slot, wanted: impl Fn(&pieces::Piece) -> bool) -> Bit {
        let Slot::Call(call) = slot else { return Bit::FALSE };
        self.circuit.any(
            self.pool
                .pieces
                .iter()
                .zip(&self.pieces[call])
                .filter(|(own, _)| wanted(own))
                .map(|(_, has)| *has),
        )
    }

    /// A decimal, with two more places than any constant has.
    fn decimal(&self, slot: Slot, about: usize) -> Linear {
        let circuit = self.circuit;
        let places =
            self.pool.vocabulary.constants.iter().map(|own| own.scale()).max().unwrap_or_default().min(10)
                + 2;
        let [whole, part] = [0, 1].map(|which| circuit.whole(("decimal", [slot.key(), about, which, 0])));
        let part = circuit.times(Decimal::new(1, places), &part);
        let is_whole = circuit.is_not_positive(&part);
        if self.round.borrow_mut().insert(is_whole) {
            circuit.assume(
                circuit.all([circuit.is_not_negative(&part), !circuit.at_most(&Linear::of(1), &part)]),
            );
            self.round.borrow_mut().insert(circuit.at_most(&Linear::of(1), &whole));
        }
        circuit.sum([whole, part])
    }

    /// Whether the field reads the piece's argument.
    fn is_read(&self, place: Place, piece: &pieces::Piece) -> bool {
        let spec = self.pool.vocabulary.tools[piece.tool].specs[place.side];
        let own = piece.form.argument().map(|index| self.pool.arguments[piece.tool][index].0);
        spec.and_then(|spec| argument(spec, self.skeleton.field(place)))
            .zip(own)
            .is_some_and(|(read, own)| read.key == own.key)
    }

    /// What to wish of an example, most important first, and the choices to make as few of as can be.
    pub(super) fn preferences(&self, now: Option<Timestamp>) -> (Vec<Bit>, Vec<Bit>) {
        let (circuit, skeleton) = (self.circuit, &self.skeleton);
        let nowhere =
            |is_odd: &dyn Fn(Slot) -> Bit| !circuit.any(skeleton.slots.iter().map(|slot| is_odd(*slot)));
        let in_no_call = |is_odd: &dyn Fn(usize) -> Bit| !circuit.any((0..skeleton.calls).map(is_odd));
        let mut wishes = Vec::new();
        for bit in (0..self.copy_bits).rev() {
            wishes.extend(skeleton.slots.iter().map(|slot| !self.copy_bit(*slot, bit)));
        }
        let is_described = |tool: usize| skeleton.vocabulary.tools[tool].specs.iter().any(Option::is_some);
        wishes.extend([
            nowhere(&|slot| self.is_unrecorded(slot)),
            nowhere(&|slot| skeleton.uses(slot, |tool| !is_described(tool))),
            nowhere(&|slot| self.has_piece(slot, |piece| piece.is_odd)),
            in_no_call(&|call| !skeleton.status(call, Status::Made)),
            nowhere(&|slot| self.is_hidden(slot)),
            in_no_call(&|call| self.is_early(call)),
        ]);
        wishes.extend(
            SPEAKERS[1..].iter().rev().map(|speaker| nowhere(&|slot| skeleton.speaks(slot, *speaker))),
        );
        let messages = skeleton.slots.iter().rev().filter(|slot| matches!(slot, Slot::Message(_)));
        wishes.extend(messages.map(|slot| !skeleton.is_present(*slot)));
        wishes.extend(
            (0..skeleton.calls)
                .flat_map(|call| [skeleton.is_present(Slot::Result(call)), !self.has_failed(call)]),
        );
        for most in [12, 8, 6, 4, 3, 2, 1, 0] {
            wishes.extend(
                (0..skeleton.calls).map(|call| !self.has_piece(Slot::Call(call), |piece| piece.rank > most)),
            );
        }
        if skeleton.vocabulary.uses_provenance {
            let fragments = self.pool.fragments.iter().enumerate();
            let odd = Vec::from_iter(fragments.filter(|(_, own)| !values::is_fresh(own)).map(|(own, _)| own));
            for result in (0..skeleton.calls).map(Slot::Result) {
                let has_author = self.in_locations(
                    0,
                    result,
                    |own| own.is_author,
                    |location| self.is_used(result, location),
                );
                wishes.extend([!self.has_any(result, &odd), !has_author]);
            }
        }
        wishes.extend(self.round.borrow().iter());
        if skeleton.vocabulary.uses_time {
            let start = Linear::of(now.map_or(SOME_DAY, |now| now.as_second()));
            let times = || skeleton.slots.iter().map(|slot| self.time(*slot).0);
            wishes.push(circuit.all(times().map(|time| circuit.at_most(&start, &time))));
            wishes.extend(times().map(|time| circuit.at_most(&time, &start)));
        }
        (wishes, self.choices.borrow().iter().copied().collect())
    }

    /// The truths that decide what an example is, apart from its numbers.
    pub(super) fn decisions(&self) -> Vec<Bit> {
        let speakers =
            self.skeleton.slots.iter().flat_map(|slot| SPEAKERS.map(|own| self.skeleton.speaks(*slot, own)));
        let statuses = (0..self.skeleton.calls).flat_map(|call| {
            [
                self.skeleton.is_present(Slot::Result(call)),
                self.skeleton.status(call, Status::Held),
                self.skeleton.status(call, Status::Refused),
            ]
        });
        let choices = self.choices.borrow();
        self.skeleton
            .tools
            .iter()
            .flatten()
            .chain(&*choices)
            .copied()
            .chain(speakers)
            .chain(statuses)
            .collect()
    }
}

impl Events for UnderApproximation<'_> {
    fn skeleton(&self) -> &Skeleton<'_> {
        &self.skeleton
    }

    fn before(&self, first: Slot, second: Slot) -> Bit {
        let place = |slot| self.skeleton.slots.iter().position(|own| *own == slot);
        match (first, second) {
            (Slot::Result(answered), Slot::Call(call)) if answered < call => {
                !self.circuit.all((answered + 1..=call).map(|own| self.is_early(own)))
            }
            (Slot::Call(call), Slot::Result(answered)) if answered < call => !self.before(second, first),
            _ => (place(first) < place(second)).into(),
        }
    }

    fn time(&self, slot: Slot) -> (Linear, Bit) {
        (self.circuit.whole(("time", [slot.key(), 0, 0, 0])), Bit::TRUE)
    }

    fn copied(&self, slot: Slot, term: &Linear) -> Linear {
        let circuit = self.circuit;
        let each = |bit| circuit.when(self.copy_bit(slot, bit), circuit.times((1_u32 << bit).into(), term));
        circuit.sum((0..self.copy_bits).map(each))
    }

    fn is_unrecorded(&self, call: Slot) -> Bit {
        if let Slot::Call(call) = call { self.choice(("unrecorded", [call, 0, 0, 0])) } else { Bit::FALSE }
    }

    fn has_flag(&self, side: Side, call: Slot, wanted: CallFlag) -> Bit {
        self.bits.get(("trait", [side, call.key(), wanted as usize, 0]), || {
            self.has_piece(call, |piece| piece.seen[side].flags.contains(&wanted))
        })
    }

    fn is_ok(&self, side: Side, call: usize) -> Bit {
        let (circuit, slot) = (self.circuit, Slot::Result(call));
        let passes = |(tool, is_tool): (usize, &Bit)| {
            let Some(ok) = self.pool.vocabulary.tools[tool].specs[side].and_then(|spec| spec.ok.as_ref())
            else {
                return *is_tool;
            };
            // No example is signed.
            if self.pool.vocabulary.tools[tool].specs[side].is_some_and(|spec| !spec.signers.is_empty()) {
                return Bit::FALSE;
            }
            let is_good = |text: &str| ok.pattern.matches(&Value::Text(text.to_owned()));
            if ok.field.is_none() {
                return circuit
                    .all([*is_tool, self.text_passes(slot, format!("ok {tool} {side}"), &is_good)]);
            }
            let locations =
                self.pool.locations[tool].iter().enumerate().filter(|(_, own)| own.readings[side].decides_ok);
            let put = |wanted: bool| {
                let fragments =
                    || self.pool.fragments.iter().enumerate().filter(move |(_, own)| is_good(own) == wanted);
                circuit.any(
                    locations.clone().flat_map(|(location, _)| {
                        fragments().map(move |(own, _)| self.put(slot, location, own))
                    }),
                )
            };
            circuit.all([*is_tool, put(true), !put(false)])
        };
        self.bits.get(("ok", [side, call, 0, 0]), || {
            circuit.all([
                !self.has_failed(call),
                circuit.any(self.skeleton.tools[call].iter().enumerate().map(passes)),
            ])
        })
    }

    fn has_label(&self, side: Side, slot: Slot, label: &str) -> Bit {
        let (circuit, skeleton) = (self.circuit, &self.skeleton);
        match (slot, label) {
            (Slot::Result(_), TRUSTED) => !self.has_label(side, slot, UNTRUSTED),
            (Slot::Result(call), _) => {
                let by_location = self.in_locations(
                    side,
                    slot,
                    |reading| reading.labels.contains(label),
                    |location| self.is_used(slot, location),
                );
                let is_plain = skeleton
                    .has_spec(side, slot, |tool| tool.result.iter().all(|own| !has_label(own, label)));
                let by_failure =
                    circuit.all([(label == UNTRUSTED).into(), self.has_failed(call), !self.is_blank(slot)]);
                if label == UNTRUSTED {
                    circuit.any([by_location, by_failure])
                } else {
                    circuit.all([by_location, !is_plain])
                }
            }
            (_, TRUSTED) => circuit.any(
                [Some(Speaker::User), Some(Speaker::System), None].map(|own| skeleton.speaks(slot, own)),
            ),
            (_, UNTRUSTED) => skeleton.speaks(slot, Some(Speaker::Relay)),
            _ => Bit::FALSE,
        }
    }

    fn number(&self, place: Place) -> (Linear, Bit) {
        let (circuit, skeleton, field) = (self.circuit, &self.skeleton, self.skeleton.field(place));
        if let (Field::ResultPart(_), Slot::Call(call)) = (field, place.slot) {
            return self.result_number(place, call);
        }
        let numbers = self
            .pool
            .pieces
            .iter()
            .filter_map(|own| if let Form::Number(at) = own.form { Some(at) } else { None });
        let each = numbers.collect::<BTreeSet<_>>().into_iter().map(|index| {
            let has = self.has_piece(place.slot, |own| {
                matches!(own.form, Form::Number(at) if at == index) && self.is_read(place, own)
            });
            if has == Bit::FALSE {
                return Linear::default();
            }
            let (value, is_money) = (
                self.decimal(place.slot, index),
                skeleton.has_argument(place, |own| own.kind == Type::Money),
            );
            circuit.assume_implies(circuit.all([has, is_money]), circuit.is_not_negative(&value));
            circuit.when(has, value)
        });
        let is_zero = circuit.any([
            circuit.all([skeleton.has_argument(place, |own| own.optional), !self.is_unrecorded(place.slot)]),
            skeleton.has_spec(place.side, place.slot, |tool| {
                *field == Field::Amount
                    && argument(tool, field).is_none()
                    && tool.capability != Capability::PaymentSend
            }),
        ]);
        (circuit.sum(each), !circuit.any([is_zero, self.has_number(place)]))
    }

    fn has_number(&self, place: Place) -> Bit {
        self.has_piece(place.slot, |own| !matches!(own.form, Form::Omitted(_)) && self.is_read(place, own))
    }
}
