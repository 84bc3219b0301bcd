//! Effects that wait for validation, and the host's tools that finally carry them out.

use serde_json::Value as Json;

use super::journal::{Delivery, Journal};
use super::transaction::Validated;
use super::{RuntimeError, TransactionId};
use crate::trace::EventId;

/// The host's tools. Any `FnMut(&Request) -> Result<String, String>` will do.
pub trait Tools {
    /// Really runs a tool, and returns what it said or why it failed.
    ///
    /// # Errors
    /// The text of an error goes to the agent if the call was a read. If it was an effect, the
    /// effects after it are not sent.
    fn run(&mut self, request: &Request) -> Result<String, String>;
}

impl<F: FnMut(&Request) -> Result<String, String>> Tools for F {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self(request)
    }
}

/// A call for the host to run, with exactly the arguments that were judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name.
    pub tool: String,
    /// A JSON object.
    pub arguments: Json,
    /// For an effect, a key that was journalled before it was sent. Pass it on to the receiver.
    pub idempotency_key: Option<String>,
}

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
