//! Lets a few threads at a time go on, in the order in which they came.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::locked;

pub(super) struct Queue(Mutex<Line>);

struct Line {
    free: usize,
    waiting: VecDeque<SyncSender<Permit>>,
}

/// Dropping it lets the next one in.
pub(super) struct Permit(Arc<Queue>);

impl Queue {
    pub(super) fn new(places: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Line { free: places, waiting: VecDeque::new() })))
    }

    pub(super) fn wait(self: &Arc<Self>, longest: Duration) -> Option<Permit> {
        let mut line = locked(&self.0);
        if line.free > 0 {
            line.free -= 1;
            return Some(Permit(self.clone()));
        }
        let (sender, receiver) = sync_channel(1);
        line.waiting.push_back(sender);
        drop(line);
        receiver.recv_timeout(longest).ok()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut line = locked(&self.0.0);
        let Some(next) = line.waiting.pop_front() else { return line.free += 1 };
        drop(line);
        // If that thread has given up, the new permit is dropped in its turn.
        _ = next.send(Self(self.0.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_that_gives_up_takes_no_place_with_it() {
        let queue = Queue::new(1);
        let first = queue.wait(Duration::ZERO);
        assert!(
            first.is_some() && queue.wait(Duration::ZERO).is_none() && queue.wait(Duration::ZERO).is_none()
        );
        drop(first);
        let next = queue.wait(Duration::ZERO);
        assert!(next.is_some() && queue.wait(Duration::ZERO).is_none());
    }
}
