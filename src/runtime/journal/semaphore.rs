//! A counting semaphore for threads. It is fair: they get their permits in the order in which they asked.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::locked;

pub(super) struct Semaphore(Mutex<State>);

struct State {
    free: usize,
    waiting: VecDeque<SyncSender<Permit>>,
}

/// Dropping it hands it to the thread that has waited longest.
pub(super) struct Permit(Arc<Semaphore>);

impl Semaphore {
    pub(super) fn new(permits: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { free: permits, waiting: VecDeque::new() })))
    }

    #[cfg(test)]
    pub(super) fn waiting(&self) -> usize {
        locked(&self.0).waiting.len()
    }

    pub(super) fn acquire(self: &Arc<Self>, longest: Duration) -> Option<Permit> {
        let mut state = locked(&self.0);
        if state.free > 0 {
            state.free -= 1;
            return Some(Permit(self.clone()));
        }
        let (sender, receiver) = sync_channel(1);
        state.waiting.push_back(sender);
        drop(state);
        receiver.recv_timeout(longest).ok()
    }
}

impl Permit {
    /// Lets each thread that is waiting now have it first.
    pub(super) fn requeue(self) -> Self {
        let (semaphore, (sender, receiver)) = (self.0.clone(), sync_channel(1));
        locked(&semaphore.0).waiting.push_back(sender);
        drop(self);
        // The semaphore keeps the sender until it has sent a permit.
        receiver.recv().unwrap_or_else(|_| Self(semaphore))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = locked(&self.0.0);
        let Some(next) = state.waiting.pop_front() else { return state.free += 1 };
        drop(state);
        // If that thread has given up, the new permit is dropped in its turn.
        _ = next.send(Self(self.0.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_that_gives_up_takes_no_permit_with_it() {
        let semaphore = Semaphore::new(1);
        let first = semaphore.acquire(Duration::ZERO);
        assert!(
            first.is_some()
                && semaphore.acquire(Duration::ZERO).is_none()
                && semaphore.acquire(Duration::ZERO).is_none()
        );
        drop(first);
        let next = semaphore.acquire(Duration::ZERO);
        assert!(next.is_some() && semaphore.acquire(Duration::ZERO).is_none());
    }
}
