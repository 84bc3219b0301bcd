//! The grades of provenance that probing finds, and the cache that keeps them.

use std::rc::Rc;

use crate::analysis::vocabulary::Side;
use crate::analysis::world::Memo;
use crate::facts::Facts;
use crate::policy::builtins::predicates::PREDICATES;
use crate::policy::origin::Origin;
use crate::tools::value::Value;
use crate::trace::EventId;

#[derive(Default)]
pub(super) struct Probes {
    pub settings: Memo<(Side, usize), Rc<[Setting]>>,
    /// By fragment: a trace in which the user says it, and its last event.
    pub requests: Memo<usize, Rc<(Facts, EventId)>>,
    pub said: Memo<usize, Rc<[(usize, Graded)]>>,
}

/// What the gate makes of one value.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Graded {
    pub origin: Origin,
    /// The answer of each value predicate.
    pub satisfies: [bool; PREDICATES.len()],
}

/// One way in which a result can come about, and what a value in each of its locations then is.
pub(super) struct Setting {
    pub named: Named,
    pub locations: Vec<Graded>,
}

/// What the user has named.
#[derive(Clone, Copy)]
pub(super) enum Named {
    Nothing,
    Author,
    /// The place that the call reads, which this piece gives.
    Place(usize),
}

impl Graded {
    pub(super) fn of(facts: &Facts, value: &Value, event: EventId) -> Self {
        Self {
            origin: facts.origin(value, event).0,
            satisfies: std::array::from_fn(|row| facts.satisfies(PREDICATES[row].predicate, value, event)),
        }
    }
}
