//! A call that has passed and is in flight, and the waits between attempts at it.

use std::time::Duration;

use super::host::{Attempt, Request, Tools};
use super::settle::machine;
use super::state::Delivery;

/// A receiver that asks for a longer wait than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A call for the host to make now. It borrows nothing from its transaction, so several can be made at once.
#[derive(Debug)]
#[must_use]
pub struct Pending {
    /// The call, with exactly the arguments that were judged.
    pub request: Request,
    /// For an effect, how it is retried and whether its receiver honours its idempotency key.
    pub(super) sending: Option<(Retries, bool)>,
}

impl Pending {
    /// Makes the call with `tools`, and retries an effect while that is safe. Give the outcome to
    /// [`Transaction::result`](crate::Transaction::result).
    pub fn attempt(&self, tools: &mut dyn Tools) -> Attempt {
        let Some((retries, is_idempotent)) = self.sending else {
            return tools.run(&self.request).map_or_else(Attempt::Rejected, Attempt::Done);
        };
        let (mut delivery, mut said) = (Delivery::Waiting, "the host cannot run this tool".to_owned());
        for attempts in 1.. {
            if !tools.offers(&self.request.tool) {
                break;
            }
            let again;
            (delivery, said, again) = machine::outcome(delivery, is_idempotent, tools.send(&self.request));
            match again.map(|asked| retries.wait_after(attempts, asked)) {
                Some(wait) if retries.may_wait(attempts, wait) => std::thread::sleep(wait),
                _ => break,
            }
        }
        match delivery {
            Delivery::Sent => Attempt::Done(said),
            Delivery::Doubtful => Attempt::Doubtful { reason: said, retry_after: None },
            _ => Attempt::Rejected(said),
        }
    }
}

/// How often an effect is tried in a row, and the first wait, which then doubles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retries {
    pub attempts: u32,
    pub first_wait: Duration,
}

impl Retries {
    /// `asked` is how long the receiver asked to be left alone.
    pub(super) fn wait_after(self, attempts: u32, asked: Option<Duration>) -> Duration {
        let doubled = self.first_wait.saturating_mul(2_u32.saturating_pow(attempts - 1)).min(LONGEST_WAIT);
        // Jitter keeps the senders that an outage stopped together from coming back together.
        doubled.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked.unwrap_or_default())
    }

    pub(super) fn may_wait(self, attempts: u32, wait: Duration) -> bool {
        attempts < self.attempts && wait <= LONGEST_WAIT
    }
}
