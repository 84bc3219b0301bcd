//! The order of events, by turn, step and time. Calls made in one turn have no known order among themselves.

use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;

use crate::trace::{Body, Event, EventId};

#[derive(Default)]
pub(crate) struct Order {
    events: Vec<Entry>,
    /// The events of each turn. A message or a result is a turn of its own.
    turns: Vec<Range<u32>>,
    ends_in_calls: bool,
    last_time: Option<Timestamp>,
    has_irregular_time: bool,
}

struct Entry {
    turn: u32,
    /// The number of calls up to and including this event, in the order listed.
    step: u32,
}

impl Order {
    pub(super) fn push(&mut self, event: &Event) {
        let index = self.events.len();
        match (self.turns.last_mut(), &event.body) {
            (Some(turn), Body::Call(call)) if call.joins_turn && self.ends_in_calls => turn.end += 1,
            _ => self.turns.push(small(index)..small(index + 1)),
        }
        self.ends_in_calls = matches!(event.body, Body::Call(_));
        let step = self.steps_before(index) + usize::from(self.ends_in_calls);
        self.events.push(Entry { turn: small(self.turns.len() - 1), step: small(step) });
        self.has_irregular_time |= event.time.is_none() || event.time < self.last_time;
        self.last_time = event.time;
    }

    pub(super) fn settled(&self) -> usize {
        self.turns.last().map_or(0, |turn| if self.ends_in_calls { turn.start } else { turn.end }) as usize
    }

    /// The positions that the event may have had.
    pub(crate) fn turn(&self, event: EventId) -> Range<usize> {
        let turn = &self.turns[self.events[event.0].turn as usize];
        turn.start as usize..turn.end as usize
    }

    /// The number of calls among the first `events` events.
    pub(crate) fn steps_before(&self, events: usize) -> usize {
        events.checked_sub(1).map_or(0, |last| self.events[last].step as usize)
    }

    /// The steps that the event may have had.
    pub(crate) fn steps(&self, event: EventId) -> RangeInclusive<usize> {
        let turn = self.turn(event);
        self.steps_before(turn.start + 1)..=self.steps_before(turn.end)
    }

    /// Whether every event has a time, and none is earlier than the one before it.
    pub(crate) fn times_ascend(&self) -> bool {
        !self.has_irregular_time
    }
}

/// The lineage graph holds no more events than fit.
fn small(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
