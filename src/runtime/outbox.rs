//! Effects that wait for validation, and the host's tools that finally carry them out.

use super::host::{Request, Tools};
use super::journal::{Delivery, Journal};
use super::transaction::Validated;
use super::{RuntimeError, TransactionId};
use crate::trace::EventId;

/// An effect that was sent at commit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Released {
    /// What was sent.
    pub request: Request,
    /// What the tool said.
    pub result: String,
}

pub(super) struct Effect {
    pub event: EventId,
    pub request: Request,
}

#[derive(Default)]
pub(super) struct Outbox(Vec<Effect>);

impl Outbox {
    pub(super) fn hold(
        &mut self,
        event: EventId,
        request: Request,
        destinations: &[&str],
        journal: &Journal,
        id: &TransactionId,
    ) -> Result<(), RuntimeError> {
        let effect = Effect {
            event,
            request: Request { idempotency_key: Some(uuid::Uuid::new_v4().to_string()), ..request },
        };
        journal.hold(id, &effect, destinations)?;
        self.0.push(effect);
        Ok(())
    }

    /// Sends each effect once, in the order in which they were held, and stops at a failure.
    pub(super) fn release(
        self,
        _: &Validated,
        tools: &mut impl Tools,
        journal: &Journal,
        id: &TransactionId,
    ) -> Result<Vec<Released>, RuntimeError> {
        let mut released = Vec::new();
        for effect in self.0 {
            // An effect that the journal shows as `sending` may or may not have left.
            journal.deliver(id, &effect, Delivery::Sending).map_err(RuntimeError::incomplete)?;
            let outcome = tools.run(&effect.request);
            let delivery = outcome.as_deref().map_or_else(|reason| Delivery::Failed(reason), Delivery::Sent);
            journal.deliver(id, &effect, delivery).map_err(RuntimeError::incomplete)?;
            match outcome {
                Ok(result) => released.push(Released { request: effect.request, result }),
                Err(reason) => {
                    return Err(RuntimeError::Undelivered { released, tool: effect.request.tool, reason });
                }
            }
        }
        Ok(released)
    }
}
