//! What a person decides about a claimed transaction: to deny an effect, to say what became of one, or to have it
//! validated again.

use serde_json::json;

use super::Settlement;
use super::machine::{self, SagaStep};
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::{Delivery, RequestError, Resolution, State};

impl Settlement {
    /// Drops the held effect with this number, and those that [need it](Self::denied_with).
    pub(crate) fn deny(&mut self, action: usize, person: &str) -> Result<()> {
        let refuse = |reason: String| Err(RequestError::CannotDeny { action, reason }.into());
        let answers = self.journal.final_answers(&self.entry.id)?;
        // It may have gone with one that was denied before it.
        if answers.iter().any(|own| own.event.number() == action && own.consent == Consent::Denied) {
            return Ok(());
        } else if self.entry.state != State::Held {
            return refuse(format!("transaction {} is {}, not held", self.entry.id, self.entry.state));
        }
        let Some(denied) = self.effects.iter().position(|own| own.is_due() && own.event.number() == action)
        else {
            return refuse("it is not a held effect. Only a repair takes back a change to files".to_owned());
        };
        // The model took the effect for done, and a task's rows commit all together.
        let statements = self.journal.statements(&self.entry.id)?;
        if let Some(later) = statements.iter().find(|own| own.writes && own.event.number() > action) {
            return refuse(format!(
                "the rows that #{} changed after it could record it as done. Abort the whole task instead",
                later.event.number()
            ));
        }
        let (denied, requests) = (self.denied_with(denied)?, self.journal.approvals(&self.entry.id)?);
        self.journal.clone().atomically(|| {
            denied.into_iter().try_for_each(|effect| {
                let own = &self.effects[effect];
                let request = requests.iter().find(|request| request.event == own.event);
                let rules = request.map(|request| request.invariants.clone()).unwrap_or_default();
                let asked = Approval::asked(&self.entry.id, own.event, rules, own.staged.digest.clone());
                self.journal.put_approval(&Approval { consent: Consent::Denied, ..asked }, Some(person))?;
                self.mark(SagaStep { effect, is_undo: false }, Delivery::Dropped, None, Some(person))
            })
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
