//! What a person decides about a claimed transaction: to deny an effect, to say what became of one, or to have it
//! validated again.

use serde_json::json;

use super::Settlement;
use super::machine::{self, SagaStep};
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::record::call_at;
use crate::runtime::{Delivery, RequestError, Resolution, State};
use crate::trace::EventId;

impl Settlement {
    /// Drops the held effect with this number.
    pub(crate) fn deny(&mut self, action: usize, person: &str) -> Result<()> {
        let refuse = |reason: String| Err(RequestError::CannotDeny { action, reason }.into());
        if self.entry.state != State::Held {
            return refuse(format!("transaction {} is {}, not held", self.entry.id, self.entry.state));
        }
        self.load()?;
        let events = &self.record()?.events;
        let mut due = self.effects.iter().enumerate().filter(|(_, effect)| effect.is_due());
        let Some((index, effect)) = due.find(|(_, effect)| effect.event.number() == action) else {
            return refuse("it is not a held effect. Only a repair takes back a change to files".to_owned());
        };
        let cites = |other: EventId| {
            call_at(events, other)
                .is_some_and(|(call, _)| call.could_mention(|text| text.contains(&effect.staged.receipt)))
        };
        if let Some((_, other)) = due.find(|(_, other)| cites(other.event)) {
            return refuse(format!("{} depends on it, so deny that first", other.event));
        }
        let asked = Approval::asked(&self.entry.id, effect.event, Vec::new(), effect.staged.digest.clone());
        self.journal.clone().atomically(|| {
            self.journal.put_approval(&Approval { consent: Consent::Denied, ..asked }, Some(person))?;
            self.mark(SagaStep { effect: index, is_undo: false }, Delivery::Dropped, None, Some(person))
        })
    }

    /// Records what became of an effect that is doubtful or stuck, or of its compensation.
    pub(crate) fn resolve(&mut self, action: usize, resolution: &Resolution, person: &str) -> Result<()> {
        let index = self.effects.iter().position(|effect| effect.event.number() == action);
        let resolved =
            index.and_then(|index| machine::resolve(self.entry.state, &self.outbox, index, resolution));
        let (step, delivery) = resolved.ok_or(RequestError::NotStuck(action))?;
        let said = match resolution {
            Resolution::Sent(said) => said,
            _ => "a person found that it had not happened",
        };
        self.mark(step, delivery, Some(said), Some(person))
    }

    /// Has it validated again by [`Self::advance`], if it is held.
    pub(crate) fn revalidate(&mut self) -> Result<()> {
        if self.entry.state == State::Held { self.enter(State::Validating, &json!({}), None) } else { Ok(()) }
    }
}
