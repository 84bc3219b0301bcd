//! A world whose events are put together from a pool of real values. Each solution is a trace.
//!
//! It leaves out many traces, and may misjudge a few, so it proves nothing: what it finds is put to
//! the gate before anyone sees it.

mod arguments;
mod fields;
mod grades;
mod origins;
mod pieces;
mod pool;
mod probes;
mod provenance;
mod spots;
mod texts;
mod trace;
mod values;

use std::cell::RefCell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use rust_decimal::Decimal;

use super::specs::has_label;
use super::vocabulary::Side;
use super::world::{Cast, Events, Items, Memo, Place, SPEAKERS, Slot, Trait, argument};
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

pub(super) struct Sample<'a> {
    cast: Cast<'a>,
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

impl<'a> Sample<'a> {
    /// Its traces have exactly that many calls, unless it is stretched, when each may be repeated.
    pub(super) fn new(circuit: &'a Circuit, pool: &'a Pool<'a>, calls: usize, is_stretched: bool) -> Self {
        let room = if calls <= 2 { 3 } else { 2 };
        let gap = |index: usize| (index * room..(index + 1) * room).map(Slot::Message);
        let slots = (0..calls).flat_map(|call| gap(call).chain([Slot::Call(call), Slot::Result(call)]));
        let largest = pool.vocabulary.constants.last().and_then(|own| u64::try_from(own.ceil()).ok());
        let copy_bits = largest.map_or(MOST_COPY_BITS, |own| (own.max(8).ilog2() + 2).min(MOST_COPY_BITS));
        let mut world = Self {
            cast: Cast::new(circuit, pool.vocabulary, slots.chain(gap(calls)).collect()),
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
        circuit.assume(self.cast.is_present(Slot::Call(call)));
        let is_unrecorded = self.is_unrecorded(Slot::Call(call));
        let has = |(index, piece): (usize, &pieces::Piece)| match (
            &piece.form,
            self.cast.tools[call][piece.tool],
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
                let is_written = circuit.all([self.cast.tools[call][tool], !is_unrecorded]);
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
        for [earlier, slot] in self.cast.slots.array_windows().copied() {
            last_call = if let Slot::Call(call) = earlier { Some(call) } else { last_call };
            if let Slot::Message(_) = slot {
                let is_free = last_call.map_or(Bit::TRUE, |call| !self.is_early(call + 1));
                let follows =
                    if let Slot::Message(_) = earlier { self.cast.is_present(earlier) } else { Bit::TRUE };
                circuit.assume_implies(self.cast.is_present(slot), circuit.all([is_free, follows]));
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
        if call < self.cast.calls { self.choice(("early", [call, 0, 0, 0])) } else { Bit::FALSE }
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
        spec.and_then(|spec| argument(spec, self.cast.field(place)))
            .zip(own)
            .is_some_and(|(read, own)| read.key == own.key)
    }

    /// What to wish of an example, most important first, and the choices to make as few of as can be.
    pub(super) fn preferences(&self, now: Option<Timestamp>) -> (Vec<Bit>, Vec<Bit>) {
        let (circuit, cast) = (self.circuit, &self.cast);
        let nowhere =
            |is_odd: &dyn Fn(Slot) -> Bit| !circuit.any(cast.slots.iter().map(|slot| is_odd(*slot)));
        let in_no_call = |is_odd: &dyn Fn(usize) -> Bit| !circuit.any((0..cast.calls).map(is_odd));
        let mut wishes = Vec::new();
        for bit in (0..self.copy_bits).rev() {
            wishes.extend(cast.slots.iter().map(|slot| !self.copy_bit(*slot, bit)));
        }
        let is_described = |tool: usize| cast.vocabulary.tools[tool].specs.iter().any(Option::is_some);
        wishes.extend([
            nowhere(&|slot| self.is_unrecorded(slot)),
            nowhere(&|slot| cast.uses(slot, |tool| !is_described(tool))),
            nowhere(&|slot| self.has_piece(slot, |piece| piece.is_odd)),
            in_no_call(&|call| !cast.status(call, Status::Made)),
            nowhere(&|slot| self.is_hidden(slot)),
            in_no_call(&|call| self.is_early(call)),
        ]);
        wishes.extend(SPEAKERS[1..].iter().rev().map(|speaker| nowhere(&|slot| cast.speaks(slot, *speaker))));
        let messages = cast.slots.iter().rev().filter(|slot| matches!(slot, Slot::Message(_)));
        wishes.extend(messages.map(|slot| !cast.is_present(*slot)));
        wishes.extend(
            (0..cast.calls).flat_map(|call| [cast.is_present(Slot::Result(call)), !self.has_failed(call)]),
        );
        for most in [12, 8, 6, 4, 3, 2, 1, 0] {
            wishes.extend(
                (0..cast.calls).map(|call| !self.has_piece(Slot::Call(call), |piece| piece.rank > most)),
            );
        }
        if cast.vocabulary.uses_provenance {
            let fragments = self.pool.fragments.iter().enumerate();
            let odd = Vec::from_iter(fragments.filter(|(_, own)| !values::is_fresh(own)).map(|(own, _)| own));
            for result in (0..cast.calls).map(Slot::Result) {
                let has_author =
                    self.in_spots(0, result, |own| own.is_author, |spot| self.is_used(result, spot));
                wishes.extend([!self.has_any(result, &odd), !has_author]);
            }
        }
        wishes.extend(self.round.borrow().iter());
        if cast.vocabulary.uses_time {
            let start = Linear::of(now.map_or(SOME_DAY, |now| now.as_second()));
            let times = || cast.slots.iter().map(|slot| self.time(*slot).0);
            wishes.push(circuit.all(times().map(|time| circuit.at_most(&start, &time))));
            wishes.extend(times().map(|time| circuit.at_most(&time, &start)));
        }
        (wishes, self.choices.borrow().iter().copied().collect())
    }

    /// The truths that decide what an example is, apart from its numbers.
    pub(super) fn decisions(&self) -> Vec<Bit> {
        let speakers =
            self.cast.slots.iter().flat_map(|slot| SPEAKERS.map(|own| self.cast.speaks(*slot, own)));
        let statuses = (0..self.cast.calls).flat_map(|call| {
            [
                self.cast.is_present(Slot::Result(call)),
                self.cast.status(call, Status::Held),
                self.cast.status(call, Status::Refused),
            ]
        });
        let choices = self.choices.borrow();
        self.cast.tools.iter().flatten().chain(&*choices).copied().chain(speakers).chain(statuses).collect()
    }
}

impl Events for Sample<'_> {
    fn cast(&self) -> &Cast<'_> {
        &self.cast
    }

    fn before(&self, first: Slot, second: Slot) -> Bit {
        let place = |slot| self.cast.slots.iter().position(|own| *own == slot);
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

    fn has_trait(&self, side: Side, call: Slot, wanted: Trait) -> Bit {
        self.bits.get(("trait", [side, call.key(), wanted as usize, 0]), || {
            self.has_piece(call, |piece| piece.seen[side].traits.contains(&wanted))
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
            let spots =
                self.pool.spots[tool].iter().enumerate().filter(|(_, own)| own.readings[side].decides_ok);
            let put = |wanted: bool| {
                let fragments =
                    || self.pool.fragments.iter().enumerate().filter(move |(_, own)| is_good(own) == wanted);
                circuit.any(
                    spots
                        .clone()
                        .flat_map(|(spot, _)| fragments().map(move |(own, _)| self.put(slot, spot, own))),
                )
            };
            circuit.all([*is_tool, put(true), !put(false)])
        };
        self.bits.get(("ok", [side, call, 0, 0]), || {
            circuit.all([
                !self.has_failed(call),
                circuit.any(self.cast.tools[call].iter().enumerate().map(passes)),
            ])
        })
    }

    fn has_label(&self, side: Side, slot: Slot, label: &str) -> Bit {
        let (circuit, cast) = (self.circuit, &self.cast);
        match (slot, label) {
            (Slot::Result(_), TRUSTED) => !self.has_label(side, slot, UNTRUSTED),
            (Slot::Result(call), _) => {
                let by_spot = self.in_spots(
                    side,
                    slot,
                    |reading| reading.labels.contains(label),
                    |spot| self.is_used(slot, spot),
                );
                let is_plain =
                    cast.has_spec(side, slot, |tool| tool.result.iter().all(|own| !has_label(own, label)));
                let by_failure =
                    circuit.all([(label == UNTRUSTED).into(), self.has_failed(call), !self.is_blank(slot)]);
                if label == UNTRUSTED {
                    circuit.any([by_spot, by_failure])
                } else {
                    circuit.all([by_spot, !is_plain])
                }
            }
            (_, TRUSTED) => circuit
                .any([Some(Speaker::User), Some(Speaker::System), None].map(|own| cast.speaks(slot, own))),
            (_, UNTRUSTED) => cast.speaks(slot, Some(Speaker::Relay)),
            _ => Bit::FALSE,
        }
    }

    fn number(&self, place: Place) -> (Linear, Bit) {
        let (circuit, cast, field) = (self.circuit, &self.cast, self.cast.field(place));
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
            let (value, is_money) =
                (self.decimal(place.slot, index), cast.has_argument(place, |own| own.kind == Type::Money));
            circuit.assume_implies(circuit.all([has, is_money]), circuit.is_not_negative(&value));
            circuit.when(has, value)
        });
        let is_zero = circuit.any([
            circuit.all([cast.has_argument(place, |own| own.optional), !self.is_unrecorded(place.slot)]),
            cast.has_spec(place.side, place.slot, |tool| {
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
