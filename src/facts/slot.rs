//! References to a field of an event, and to one of its values.

use crate::policy::checked::FieldId;
use crate::trace::EventId;

/// A field of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot {
    pub event: EventId,
    pub field: FieldId,
    /// Which value or record, for a field that stands for one.
    pub item: Option<usize>,
}

impl Slot {
    pub(crate) fn of(event: EventId, field: FieldId) -> Self {
        Self { event, field, item: None }
    }
}

/// One of a field's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Element {
    pub slot: Slot,
    pub index: usize,
}
