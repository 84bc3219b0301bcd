//! The interface to a symbolic trace, one whose events the solver has yet to choose.
//!
//! The encoder asks a [`World`] for each fact as a formula, just as the grounder asks `Facts` about a real trace.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;

use rust_decimal::Decimal;

use super::vocabulary::{Side, Table, Vocabulary};
use crate::policy::builtins::predicates::ValuePredicate;
use crate::policy::checked::{Field, LabelId, Route};
use crate::policy::origin::Origin;
use crate::smt::circuit::{Bit, Circuit, Linear};
use crate::tools::value::Value;
use crate::tools::{Argument, Role, Tool};
use crate::trace::{Speaker, Status};

/// A place for an event, which may stay empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Slot {
    Call(usize),
    /// That of the call with the same number.
    Result(usize),
    /// A message, or a grant from the host.
    Message(usize),
}

impl Slot {
    pub(super) fn key(self) -> usize {
        match self {
            Self::Call(index) => 3 * index,
            Self::Result(index) => 3 * index + 1,
            Self::Message(index) => 3 * index + 2,
        }
    }

    /// The call that it answers, if it is a result.
    pub(super) fn call(self) -> Self {
        if let Self::Result(index) = self { Self::Call(index) } else { self }
    }
}

/// A value that a field may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Element {
    /// By its number in the vocabulary.
    Known(usize),
    /// The text of a message or a result.
    Text(Slot),
    /// A value of the event about which nothing is fixed.
    Free(Slot, usize),
}

impl Element {
    /// These are added to a free element's number, for the free element that is its host or its author.
    pub(super) const HOST: usize = 1 << 40;
    pub(super) const AUTHOR: usize = 1 << 41;

    pub(super) fn key(self) -> usize {
        match self {
            Self::Known(value) => 3 * value,
            Self::Text(slot) => 3 * slot.key() + 1,
            Self::Free(slot, index) => 3 * (index << 16 | slot.key()) + 2,
        }
    }
}

/// Each element, and whether the field has it.
pub(super) type Items = Vec<(Bit, Element)>;

/// A whole field of an event, as one of the policies reads it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub side: Side,
    pub slot: Slot,
    pub field: usize,
}

/// The values that a selection of a field has.
pub(super) struct Selected {
    pub place: Place,
    /// With the item, it tells these values from the event's others.
    pub selection: usize,
    /// The one value or record that they are worked out from, if any.
    pub item: Option<Element>,
    pub items: Items,
    pub gap: Gap,
    /// Whether globs can bound the gap. Those of a field say nothing of its hosts.
    pub has_globs: bool,
}

/// For each origin from the weakest, whether something has that one or a stronger.
pub(super) type Grades = [Bit; Origin::ALL.len()];

/// Whether a field has values that are not known.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub any: Bit,
    pub is_unknown_destination: Bit,
    /// Only because an argument was left out.
    pub is_missing: Bit,
}

impl Gap {
    pub(super) const NONE: Self = Self::plain(Bit::FALSE);

    pub(super) const fn plain(any: Bit) -> Self {
        Self { any, is_unknown_destination: Bit::FALSE, is_missing: Bit::FALSE }
    }
}

/// How the known values of two fields compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairing {
    /// Some value of the first is in the second.
    Shares,
    /// Some value of the first is not.
    Exceeds,
    /// The first mentions some value of the second.
    Mentions,
    /// It does not mention some value of the second.
    Omits,
    /// Some value, known or not, could be in both.
    CouldShare,
}

/// What a call is, beyond its tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CallFlag {
    Mutation,
    Effect,
    NotUnderstood,
    InvalidAmount,
    RunsDownload,
    DeletesFolders,
    Screened,
}

/// Facts about a slot that is empty, or of a kind that does not have them, may be anything.
pub(super) trait World: Events + Fields + Origins + Provenance {}

impl<T: Events + Fields + Origins + Provenance> World for T {}

pub(super) trait Events {
    fn skeleton(&self) -> &Skeleton<'_>;
    fn before(&self, first: Slot, second: Slot) -> Bit;
    /// In seconds, and whether it is recorded.
    fn time(&self, slot: Slot) -> (Linear, Bit);
    /// What further copies of the event add to a sum in which it counts for `term`.
    fn copied(&self, slot: Slot, term: &Linear) -> Linear;

    fn is_unrecorded(&self, call: Slot) -> Bit;
    fn has_flag(&self, side: Side, call: Slot, wanted: CallFlag) -> Bit;
    /// Whether its result, if it has one, is good.
    fn is_ok(&self, side: Side, call: usize) -> Bit;
    fn has_label(&self, side: Side, slot: Slot, label: &str) -> Bit;
    /// The number, and whether it is unknown instead.
    fn number(&self, place: Place) -> (Linear, Bit);
    fn has_number(&self, place: Place) -> Bit;
}

pub(super) trait Fields {
    fn items(&self, place: Place) -> Items;
    /// Whether a value that was found in another field of the event is in this one too.
    fn holds(&self, place: Place, element: Element) -> Bit;
    fn gap(&self, place: Place) -> Gap;
    /// If there is a gap: whether a value in it could match the group.
    fn rest_could_match(&self, place: Place, group: usize) -> Bit;
    /// If there is a gap: whether all in it must match one of the groups that count.
    fn rest_is_within(&self, place: Place, groups: &[(usize, Bit)]) -> Bit;
    fn size(&self, field: &Selected) -> Linear;
    fn pairing(&self, left: &Selected, pairing: Pairing, right: &Selected) -> Bit;
    fn states(&self, text: &Selected, number: Place) -> Bit;

    /// Whether a condition holds of some value that `items` leaves out. `bindings` stands for all that it reads.
    fn holds_of_another(&self, side: Side, condition: &str, bindings: usize) -> Bit;

    /// These three are not asked about a known element.
    fn matches(&self, element: Element, group: usize) -> Bit;
    fn mentions(&self, element: Element, group: usize) -> Bit;
    fn is_malformed(&self, element: Element) -> Bit;
}

pub(super) trait Origins {
    fn is_sanitised(&self, side: Side, result: usize, label: LabelId) -> Bit;
    fn reaches(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Bit;
    /// Asked only of a route by kinds of evidence.
    fn confidence(&self, side: Side, source: Slot, sink: Slot, route: Route) -> Linear;
    fn quotes(&self, side: Side, sink: Slot, source: Slot, list: usize) -> Bit;
    /// Whether an earlier event vouches for a value of this one, with at least that much trust.
    fn is_given(&self, side: Side, slot: Slot, element: Element, least: Decimal) -> Bit;
    fn supplies(&self, side: Side, source: Slot, element: Element) -> Bit;
    fn covers(&self, side: Side, grant: Slot, call: Slot) -> Bit;
}

/// Each question about a value is as of the event in `slot`.
pub(super) trait Provenance {
    /// Leaving aside whoever vouches for the value.
    fn grades(&self, side: Side, slot: Slot, value: Element) -> Grades;
    fn satisfies(&self, side: Side, slot: Slot, value: Element, predicate: ValuePredicate) -> Bit;
    fn record_grades(&self, side: Side, result: Slot, record: Element) -> Grades;
    /// At most one of them holds.
    fn authors(&self, side: Side, result: Slot, record: Element) -> Items;
}

/// What every world has: slots, a tool and a status for each call, and a kind for each message.
pub(super) struct Skeleton<'a> {
    pub circuit: &'a Circuit,
    pub vocabulary: &'a Vocabulary<'a>,
    pub calls: usize,
    pub slots: Vec<Slot>,
    /// By call, and then by tool.
    pub tools: Vec<Vec<Bit>>,
    present: HashMap<Slot, Bit>,
    items: RefCell<Table<(usize, Option<Element>)>>,
}

/// The kinds of event that a message slot can hold. `None` is a grant.
pub(super) const SPEAKERS: [Option<Speaker>; 5] =
    [Some(Speaker::User), Some(Speaker::System), Some(Speaker::Agent), Some(Speaker::Relay), None];

impl<'a> Skeleton<'a> {
    pub(super) fn new(circuit: &'a Circuit, vocabulary: &'a Vocabulary<'a>, slots: Vec<Slot>) -> Self {
        let calls = slots.iter().filter(|slot| matches!(slot, Slot::Call(_))).count();
        let tools = |call| {
            (0..vocabulary.tools.len()).map(|tool| circuit.truth(("tool", [call, tool, 0, 0]))).collect()
        };
        let tools = (0..calls).map(tools).collect();
        let mut skeleton = Self {
            circuit,
            vocabulary,
            calls,
            slots,
            tools,
            present: HashMap::new(),
            items: RefCell::default(),
        };
        for slot in skeleton.slots.clone() {
            let ways = match slot {
                Slot::Call(call) => {
                    circuit.assume_at_most_one(
                        [Status::Held, Status::Refused].map(|own| skeleton.status(call, own)),
                    );
                    skeleton.tools[call].clone()
                }
                Slot::Message(_) => SPEAKERS.map(|speaker| skeleton.speaks(slot, speaker)).to_vec(),
                Slot::Result(call) => {
                    let is_made = circuit.all([
                        circuit.any(skeleton.tools[call].clone()),
                        skeleton.status(call, Status::Made),
                    ]);
                    vec![circuit.all([is_made, !circuit.truth(("unanswered", [call, 0, 0, 0]))])]
                }
            };
            circuit.assume_at_most_one(ways.clone());
            skeleton.present.insert(slot, circuit.any(ways));
        }
        skeleton
    }

    /// One number for a number and an item, so that both fit in one place of a name.
    pub(super) fn key_with(&self, number: usize, item: Option<Element>) -> usize {
        self.items.borrow_mut().id(&(number, item))
    }

    pub(super) fn is_present(&self, slot: Slot) -> Bit {
        self.present.get(&slot).copied().unwrap_or(Bit::FALSE)
    }

    pub(super) fn status(&self, call: usize, status: Status) -> Bit {
        match status {
            Status::Made => {
                self.circuit.all([Status::Held, Status::Refused].map(|own| !self.status(call, own)))
            }
            status => self.circuit.truth(("status", [call, status as usize, 0, 0])),
        }
    }

    pub(super) fn speaks(&self, slot: Slot, speaker: Option<Speaker>) -> Bit {
        let Slot::Message(index) = slot else { return Bit::FALSE };
        self.circuit.truth(("speaker", [index, speaker.map_or(0, |own| own as usize + 1), 0, 0]))
    }

    /// Whether the model wrote the event.
    pub(super) fn is_written(&self, slot: Slot) -> Bit {
        let is_said = [Speaker::Agent, Speaker::Relay].map(|speaker| self.speaks(slot, Some(speaker)));
        if let Slot::Call(_) = slot { self.is_present(slot) } else { self.circuit.any(is_said) }
    }

    /// Whether the event is a call of such a tool, or the result of one.
    pub(super) fn uses(&self, slot: Slot, wanted: impl Fn(usize) -> bool) -> Bit {
        let Slot::Call(call) = slot.call() else { return Bit::FALSE };
        self.circuit
            .any(self.tools[call].iter().enumerate().filter(|(tool, _)| wanted(*tool)).map(|(_, bit)| *bit))
    }

    /// Likewise, by the tool's spec.
    pub(super) fn has_spec(&self, side: Side, slot: Slot, wanted: impl Fn(&Tool) -> bool) -> Bit {
        self.uses(slot, |tool| self.vocabulary.tools[tool].specs[side].is_some_and(|spec| wanted(spec)))
    }

    pub(super) fn field(&self, place: Place) -> &'a Field {
        &self.vocabulary.fields[place.field].field
    }

    /// Whether the field reads such an argument of the call's tool.
    pub(super) fn has_argument(&self, place: Place, wanted: impl Fn(&Argument) -> bool) -> Bit {
        self.has_spec(place.side, place.slot, |tool| argument(tool, self.field(place)).is_some_and(&wanted))
    }

    /// The items of the fields that follow from the cast alone.
    pub(super) fn items(&self, place: Place) -> Option<Items> {
        let text = |text: &str| Element::Known(self.vocabulary.value_id(&Value::Text(text.to_owned())));
        let tools = |call: usize| self.tools[call].iter().copied().zip(&self.vocabulary.tools);
        Some(match (self.field(place), place.slot) {
            (Field::Tool, Slot::Call(call)) => tools(call).map(|(is, tool)| (is, text(&tool.name))).collect(),
            (Field::Capability, Slot::Call(call)) => tools(call)
                .filter_map(|(is, tool)| Some((is, text(tool.specs[place.side]?.capability.name()))))
                .collect(),
            (Field::Result, Slot::Call(call)) => {
                vec![(self.is_present(Slot::Result(call)), Element::Text(Slot::Result(call)))]
            }
            (Field::Text, Slot::Call(_)) | (Field::Amount, _) => Vec::new(),
            (Field::Text, slot) => vec![(!self.speaks(slot, None), Element::Text(slot))],
            (Field::Destinations | Field::Links | Field::Images, Slot::Message(_))
            | (Field::Records, Slot::Result(_))
            | (_, Slot::Call(_)) => {
                return None;
            }
            _ => Vec::new(),
        })
    }
}

/// The argument that a field reads, if it reads one.
pub(super) fn argument<'a>(tool: &'a Tool, field: &Field) -> Option<&'a Argument> {
    match field {
        Field::Argument(name) => tool.argument(name),
        Field::Amount => tool.with_role(Role::Amount).next(),
        _ => None,
    }
}

/// Answers that are worked out once. Working one out may ask for another.
pub(super) struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub(super) fn get(&self, key: K, work_out: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = work_out();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}
