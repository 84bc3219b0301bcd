//! What settling is like for a served transaction: no process owns it, and its client may be the one who sends.
//!
//! Handing an effect over is the first half of an attempt, and its acknowledgement the second. A lease that runs
//! out is a crash in between, so the effect is then doubtful like any other.
#![cfg_attr(not(feature = "serve"), allow(dead_code, reason = "any store can settle what the service began"))]

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::judgement::is_due;
use super::machine::{self, Leg};
use super::{Settling, validation};
use crate::facts::Facts;
use crate::runtime::error::Result;
use crate::runtime::journal::labels::{Labels, Place};
use crate::runtime::journal::served::Lease;
use crate::runtime::labels::Carriers;
use crate::runtime::{Attempt, Delivery, Request, RuntimeError, State, later};
use crate::tools::http::Address;
use crate::trace::{Body, EventId};
use crate::workspace::Manifest;
use crate::{Policy, Verdict};

/// Whether the service would make this tool's calls: the operator has fixed where they go, and they take no file.
pub(in crate::runtime) fn is_dispatchable(policy: &Policy, tool: &str) -> bool {
    policy.0.tools.get(tool).is_some_and(|tool| {
        tool.http.as_ref().is_some_and(|endpoint| matches!(endpoint.address, Address::Fixed { .. }))
            && !tool.arguments.iter().any(|argument| argument.is_attachment())
    })
}

impl Settling<'_> {
    /// Fails with `InUse` while the next step is its client's to take.
    pub(super) fn wait_for_client(&mut self) -> Result<()> {
        let is_undecided = matches!(self.entry.state, State::Open | State::Held);
        if self.served.is_some() && is_undecided && self.entry.has_expired() {
            return self.turn_back(json!({ "reason": "it expired" }), "it expired");
        }
        match self.served.is_some() && self.entry.state == State::Open || self.lease_in_force().is_some() {
            true => Err(RuntimeError::InUse(self.entry.id.clone())),
            false => Ok(()),
        }
    }

    pub(super) fn is_for_client(&self, policy: &Policy, tool: &str) -> bool {
        self.served.as_ref().is_some_and(|served| !(served.terms.dispatches && is_dispatchable(policy, tool)))
    }

    pub(in crate::runtime) fn lease_in_force(&self) -> Option<&Lease> {
        let lease = self.served.as_ref()?.lease.as_ref()?;
        let is_sending = machine::standing(self, leg_of(lease))?.delivery == Delivery::Sending;
        (is_sending && !lease.is_acknowledged && lease.until > SystemTime::now()).then_some(lease)
    }

    /// A served task's files are known only by what the calls that its client was given say that they write.
    pub(super) fn labels_on_remote_files(&self, facts: &Facts, carriers: &mut Carriers<'_>) -> Labels {
        let Some(served) = &self.served else { return Labels::new() };
        let answered = facts.events[facts.present()].iter().filter_map(|event| match &event.body {
            Body::Result(result) => Some(result.call),
            _ => None,
        });
        let unanswered = served.unanswered.iter().map(|own| EventId(own.call.saturating_sub(1)));
        let held = self.effects.iter().filter(|effect| is_due(effect) && self.entry.state != State::Open);
        let calls = answered.chain(unanswered).chain(held.map(|effect| effect.event));
        let paths = calls.filter_map(|call| facts.call(call)).flat_map(|(_, call)| &call.writes.items);
        paths
            .map(|path| (Place::File(self.entry.remote_file(path.as_str())), carriers.of_file(path.as_str())))
            .collect()
    }

    /// Those that an abort must leave, since its client has no way to take its files back.
    pub(super) fn labels_past_recall(&mut self) -> Labels {
        let is_lasting = self.served.as_ref().is_some_and(|served| !served.terms.stages_files);
        // A record that cannot be read must not keep a transaction from being aborted.
        let policy = is_lasting.then(|| self.load_events().and_then(|()| self.policy()));
        let Some(Ok(policy)) = policy else { return Labels::new() };
        let mut facts = Facts::new(policy, None);
        self.events.iter().flat_map(|events| events.iter()).for_each(|event| _ = facts.push(event.clone()));
        self.labels_on_remote_files(&facts, &mut Carriers::new(&facts))
    }

    /// Closes it to further calls.
    pub(in crate::runtime) fn seal_served(&mut self) -> Result<()> {
        let (journal, id, manifest) = (self.journal, self.entry.id.clone(), Manifest::empty());
        let detail = validation::seal(self.entry, &self.entry.digest(&json!(journal.lines(&id)?)), &manifest);
        let repairer = self.served.as_ref().and_then(|served| served.terms.repairer);
        journal.atomically(|| {
            journal.set_manifest(&id, &manifest)?;
            repairer.iter().try_for_each(|by| journal.allow_repair(&id, *by))?;
            self.record(State::Validating, &detail, None)
        })
    }

    /// Turns it back, for a verdict that was reached while it was open.
    pub(in crate::runtime) fn stop(&mut self, verdict: Verdict) -> Result<()> {
        let (mut detail, reason) = (json!(verdict), "the policy stopped it");
        (detail["reason"], self.verdict) = (reason.into(), Some(verdict));
        self.turn_back(detail, reason)
    }

    /// The request at which [`advance`](Self::advance) stopped because it is the client's, if it did.
    pub(in crate::runtime) fn hand_over(&mut self, time: Duration) -> Result<Option<(Lease, Request)>> {
        let Some((leg, request)) = self.for_client.take() else { return Ok(None) };
        let last = self.served.as_ref().and_then(|served| served.lease.as_ref());
        let lease = Lease {
            id: uuid::Uuid::new_v4().to_string(),
            effect: leg.effect,
            is_undo: leg.is_undo,
            was: machine::standing(self, leg).ok_or(RuntimeError::Broken)?.delivery,
            attempts: last
                .filter(|last| leg_of(last) == leg)
                .map_or(0, |last| last.attempts)
                .saturating_add(1),
            until: later(time),
            is_acknowledged: false,
        };
        self.journal.atomically(|| {
            self.note(leg, Delivery::Sending, None, None)?;
            self.put_lease(lease.clone())
        })?;
        Ok(Some((lease, request)))
    }

    /// One that comes late still counts, unless the effect has since been handed out again or resolved.
    pub(in crate::runtime) fn acknowledge(&mut self, id: &str, attempt: Attempt) -> Result<()> {
        let refuse = |reason: &str| Err(RuntimeError::Request(reason.to_owned()));
        let Some(lease) =
            self.served.as_ref().and_then(|served| served.lease.clone()).filter(|own| own.id == id)
        else {
            return refuse("that is not this transaction's latest lease");
        };
        if lease.is_acknowledged {
            return Ok(());
        }
        let leg = leg_of(&lease);
        let standing = machine::standing(self, leg);
        let Some(standing) =
            standing.filter(|own| matches!(own.delivery, Delivery::Sending | Delivery::Doubtful))
        else {
            return refuse("the lease ran out, and a person has since said what became of the effect");
        };
        let (mut delivery, said, again) = machine::outcome(lease.was, standing.is_idempotent, attempt);
        let pause = again.map(|asked| self.wait_after(lease.attempts, asked)).transpose()?;
        let has_chance = match self.entry.state {
            State::Validated => pause.is_some_and(|wait| self.may_wait(lease.attempts, wait)),
            state => leg.is_undo || state == State::Promoted,
        };
        if delivery == Delivery::Waiting && !has_chance {
            delivery = Delivery::Failed;
        }
        self.effects[leg.effect].not_before = pause.map(later);
        self.journal.atomically(|| {
            self.note(leg, delivery, Some(&said), None)?;
            self.put_lease(Lease { is_acknowledged: true, ..lease })
        })
    }

    fn put_lease(&mut self, lease: Lease) -> Result<()> {
        self.journal.put_lease(&self.entry.id, &lease)?;
        self.served.iter_mut().for_each(|served| served.lease = Some(lease.clone()));
        Ok(())
    }

    /// When it is next worth taking forward. The longer it has been stuck, the less often that is.
    pub(in crate::runtime) fn next_chance(&self) -> SystemTime {
        let age = self.entry.began.elapsed().unwrap_or_default();
        let soon = later((age / 8).clamp(Duration::from_secs(1), Duration::from_secs(300)));
        let asked = self.effects.iter().filter_map(|effect| effect.not_before);
        let asked = asked.filter(|time| *time > SystemTime::now()).min();
        self.lease_in_force().map(|lease| lease.until).or(asked).unwrap_or(soon)
    }
}

fn leg_of(lease: &Lease) -> Leg {
    Leg { effect: lease.effect, is_undo: lease.is_undo }
}
