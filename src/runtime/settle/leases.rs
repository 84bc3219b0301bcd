//! Leases, by which a client of the service takes released effects and sends them itself.
//!
//! Handing an effect over is the first half of an attempt, and its acknowledgement the second. A lease that runs
//! out is a crash in between, so the effect is then doubtful like any other.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "any store can settle what the service began"))]

use std::time::{Duration, SystemTime};

use super::Settlement;
use super::machine::{self, SagaStep};
use crate::runtime::error::Result;
use crate::runtime::journal::clients::Lease;
use crate::runtime::{Attempt, Delivery, Request, RequestError, RuntimeError, State, later};

impl Settlement {
    pub(crate) fn lease_in_force(&self) -> Option<&Lease> {
        let lease = self.lease.as_ref()?;
        let is_sending = machine::progress_of(&self.outbox, step_of(lease))?.delivery == Delivery::Sending;
        (is_sending && !lease.is_acknowledged && lease.until > SystemTime::now()).then_some(lease)
    }

    /// The request at which [`advance`](Self::advance) stopped because it is the client's, if it did. It comes
    /// with its effect's number in the trace.
    pub(crate) fn hand_over(&mut self, time: Duration) -> Result<Option<(Lease, usize, Request)>> {
        let Some((step, request)) = self.for_client.take() else { return Ok(None) };
        let last = self.lease.as_ref();
        let lease = Lease {
            id: uuid::Uuid::new_v4().to_string(),
            effect: step.effect,
            is_undo: step.is_undo,
            was: machine::progress_of(&self.outbox, step).ok_or(RuntimeError::Broken)?.delivery,
            attempts: last
                .filter(|last| step_of(last) == step)
                .map_or(0, |last| last.attempts)
                .saturating_add(1),
            until: later(time),
            is_acknowledged: false,
        };
        self.journal.clone().atomically(|| {
            self.mark(step, Delivery::Sending, None, None)?;
            self.put_lease(lease.clone())
        })?;
        Ok(Some((lease, self.effects[step.effect].event.number(), request)))
    }

    /// One that comes late still counts, unless the effect has since been handed out again or resolved.
    pub(crate) fn acknowledge(&mut self, id: &str, attempt: Attempt) -> Result<()> {
        let lease = self.lease.clone().filter(|own| own.id == id).ok_or(RequestError::UnknownLease)?;
        if lease.is_acknowledged {
            return Ok(());
        }
        let step = step_of(&lease);
        let progress = machine::progress_of(&self.outbox, step)
            .filter(|own| matches!(own.delivery, Delivery::Sending | Delivery::Doubtful))
            .ok_or(RequestError::LeaseResolved)?;
        let (mut delivery, said, again) = machine::outcome(lease.was, progress.is_idempotent, attempt);
        let pause = again.map(|asked| self.retries.wait_after(lease.attempts, asked));
        let has_chance = match self.entry.state {
            State::Validated => pause.is_some_and(|wait| self.retries.may_wait(lease.attempts, wait)),
            state => step.is_undo || state == State::Promoted,
        };
        if delivery == Delivery::Waiting && !has_chance {
            delivery = Delivery::Failed;
        }
        delivery = machine::at_stage(self.entry.state, step, delivery);
        self.effects[step.effect].not_before = pause.map(later);
        self.journal.clone().atomically(|| {
            self.mark(step, delivery, Some(&said), None)?;
            self.put_lease(Lease { is_acknowledged: true, ..lease })
        })
    }

    fn put_lease(&mut self, lease: Lease) -> Result<()> {
        self.journal.put_lease(&self.entry.id, &lease)?;
        self.lease = Some(lease);
        Ok(())
    }

    /// When it is next worth taking forward. The longer it has been stuck, the less often that is.
    pub(crate) fn next_chance(&self) -> SystemTime {
        let age = self.entry.began.elapsed().unwrap_or_default();
        let soon = later((age / 8).clamp(Duration::from_secs(1), Duration::from_secs(300)));
        let asked = self.effects.iter().filter_map(|effect| effect.not_before);
        let asked = asked.filter(|time| *time > SystemTime::now()).min();
        self.lease_in_force().map(|lease| lease.until).or(asked).unwrap_or(soon)
    }
}

fn step_of(lease: &Lease) -> SagaStep {
    SagaStep { effect: lease.effect, is_undo: lease.is_undo }
}
