//! The order of events: turns, steps, times and windows.

use super::{MINUTES, World};
use crate::model::Window;

impl World<'_> {
    pub(super) fn turn(&self, event: usize) -> Vec<usize> {
        let turn = self.call(event).map(|call| call.turn);
        (0..self.events.len())
            .filter(|other| {
                *other == event || (turn.is_some() && self.call(*other).map(|call| call.turn) == turn)
            })
            .collect()
    }

    /// Fills the turn's places in order, choosing for each one of the calls that are left.
    pub(super) fn position(&mut self, event: usize) -> usize {
        let turn = self.turn(event);
        let mut left = turn.clone();
        let mut next = |place: &usize| {
            left.remove(self.choose(format!("call at {place}"), 0..=left.len() as i64 - 1) as usize)
        };
        turn.into_iter().find(|place| next(place) == event).unwrap()
    }

    fn step(&mut self, event: usize) -> i64 {
        (0..=self.position(event)).filter(|earlier| self.call(*earlier).is_some()).count() as i64
    }

    pub(super) fn time(&mut self, event: usize) -> i64 {
        self.events[event]
            .minute
            .map_or_else(|| self.choose(format!("time of {event}"), MINUTES), |minute| 2 * minute)
    }

    pub(super) fn before(&mut self, first: usize, second: usize, window: Option<Window>) -> bool {
        self.position(first) < self.position(second)
            && match window {
                None => true,
                Some(Window::Steps(steps)) => self.step(second) - self.step(first) <= steps,
                Some(Window::Minutes(minutes)) => self.time(second) - self.time(first) <= 2 * minutes,
            }
    }
}
