//! The symbols of a grounded formula. Each stands for a fact of the trace, or for something that the trace leaves
//! unknown.

use rust_decimal::Decimal;

use crate::facts::slot::{Element, Slot};
use crate::policy::checked::{Flag, LabelId, ListId, Relation, Route, Test, Variable};
use crate::trace::EventId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Symbol {
    // Truths.
    Label(EventId, LabelId),
    Flag(EventId, Flag),
    /// Some entry of the list matches the value, expired or not.
    Listed(Element, ListId),
    /// The last of those entries had not expired.
    Unexpired(Element, ListId),
    Vouched(Element),
    /// Some voucher has at least this much trust left.
    Fresh(Element, Decimal),
    /// The event gave the value.
    Supplies(EventId, Element),
    /// Stands in an explanation for all that decides whether the value is delegated.
    Delegated(Element),
    /// Likewise for whether the call is granted.
    Granted(EventId),
    Covers(EventId, EventId),
    Quotes(EventId, EventId, ListId),
    /// The answer to a test, as far as the values that are known do not give it.
    Answer(Slot, Test),
    /// Some value of the field that is not known meets the condition of an `exists`. The number stands for
    /// the other events and items that the condition reads.
    Rest(Slot, Variable, u64),
    Join(Slot, Relation, Slot),
    Reaches(EventId, EventId, Route),
    /// An edge between two nodes of the lineage graph.
    Edge(usize, usize),
    /// A path from an event to a node; defined by the edges.
    Path(Route, EventId, usize),

    // Numbers.
    /// Where the trace lists the event, which orders it against the events of other turns.
    Position(EventId),
    /// Orders a call within its turn. Never a fact.
    Rank(EventId),
    /// The step at which the event's turn begins.
    FirstStep(EventId),
    Time(EventId),
    Number(Slot),
    /// How many values a field has, beyond those that are known.
    More(Slot),
    /// How many are known.
    Size(Slot),
    Origin(Slot),
    Confidence(EventId, EventId, Route),
}

impl Symbol {
    /// The events that it is about.
    pub(crate) fn events(self) -> [Option<EventId>; 2] {
        match self {
            Self::Label(event, _)
            | Self::Flag(event, _)
            | Self::Position(event)
            | Self::Rank(event)
            | Self::Granted(event)
            | Self::FirstStep(event)
            | Self::Time(event) => [Some(event), None],
            Self::Listed(element, _)
            | Self::Unexpired(element, _)
            | Self::Vouched(element)
            | Self::Fresh(element, _)
            | Self::Delegated(element) => [Some(element.slot.event), None],
            Self::Answer(slot, _)
            | Self::Number(slot)
            | Self::More(slot)
            | Self::Size(slot)
            | Self::Origin(slot)
            | Self::Rest(slot, ..) => [Some(slot.event), None],
            Self::Join(left, _, right) => [Some(left.event), Some(right.event)],
            Self::Supplies(source, element) => [Some(element.slot.event), Some(source)],
            Self::Reaches(one, other, _)
            | Self::Confidence(one, other, _)
            | Self::Covers(one, other)
            | Self::Quotes(one, other, _) => [Some(one), Some(other)],
            Self::Edge(..) | Self::Path(..) => [None, None],
        }
    }
}
