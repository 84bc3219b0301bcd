//! How a task ends: it is sealed for validation, or is stopped. One that commits each call only ends a turn.

use serde_json::json;

use super::Task;
use crate::ground::Modality;
use crate::runtime::error::Result;
use crate::runtime::record::{Purpose, stopping};
use crate::runtime::settle::judgement::{Proposal, seal};
use crate::runtime::{OnViolation, RequestError, RuntimeError, Settlement, State};
use crate::trace::{Body, EventId, Speaker};
use crate::workspace::Manifest;
use crate::{Outcome, Verdict};

impl Task {
    /// The verdict that stopped it, with what the agent would have to leave out of another try.
    pub(crate) fn stopped(&self) -> Option<Verdict> {
        let proposal = Proposal::new(&self.recorder.entry, &self.facts().events, &self.recorder.effects);
        Some(self.stopped_by.clone()?.with_remedy(proposal.remedy(&self.policy, true)))
    }

    /// The transaction as the journal has it, under the same claim. A write that reported failure may have gone
    /// through, so nothing is taken from memory.
    pub(crate) fn settlement(&self) -> Result<Settlement> {
        let claim = self.claim.clone().ok_or(RuntimeError::Broken)?;
        Settlement::new(&self.journal, claim, self.journal.entry(&self.entry().id)?, self.store.retries)
    }

    /// Closes the task to further calls. From here any process can settle it.
    pub(crate) fn seal(&mut self) -> Result<()> {
        self.seal_as(&self.manifest()?, None)
    }

    /// Seals it and holds it unjudged, in one step, so that no recovery takes it for one that asked to commit.
    /// Says whether it did, which it does not if there is nothing to decide on.
    pub(crate) fn suspend(&mut self, reason: &str) -> Result<bool> {
        let manifest = self.manifest()?;
        let is_idle = manifest.changes().next().is_none()
            && self.recorder.effects.iter().all(|effect| effect.staged.is_read)
            && !self.statements()?.iter().any(|statement| statement.writes);
        crate::runtime::database::release(&self.entry().id, |_| true);
        if is_idle || self.stopped_by.is_some() {
            return Ok(false);
        }
        self.seal_as(&manifest, Some(reason)).map(|()| true)
    }

    pub(crate) fn diff(&self) -> Result<String> {
        let store = self.claim.as_ref().map(|claim| claim.shadow()).unwrap_or_default();
        self.manifest()?.diff(&store).map_err(RuntimeError::workspace)
    }

    fn manifest(&self) -> Result<Manifest> {
        self.shadow
            .as_ref()
            .map_or(Ok(Manifest::empty()), |shadow| shadow.seal().map_err(RuntimeError::workspace))
    }

    fn seal_as(&mut self, manifest: &Manifest, held_for: Option<&str>) -> Result<()> {
        // A client can still be asked for a result. Whoever else was making a call has given it up.
        if let Some(call) = self.recorder.in_flight.first().filter(|_| self.entry().is_clients()) {
            return Err(RequestError::InFlight(call.number()).into());
        }
        self.interrupt(|_, _| true)?;
        let (mode, first) = (self.mode(), self.recorder.first());
        if let Some(last) = self.last_event().filter(|last| mode.observes() && *last >= first) {
            let verdict = self.unreported(first)?;
            if verdict.outcome() != Outcome::Commit {
                self.recorder.audit("observed", last, json!(verdict));
            }
        }
        self.claim.iter().filter(|_| mode.has_shadow()).try_for_each(|claim| claim.sync())?;
        let (journal, recorder) = (&self.journal, &mut self.recorder);
        journal.atomically(|| {
            recorder.save(journal)?;
            let entry = &mut recorder.entry;
            journal.set_manifest(&entry.id, manifest)?;
            if mode.repairs() {
                let by = if mode.on_violation == OnViolation::Repair { "runtime" } else { "person" };
                journal.note(Some(&entry.id), "repairable", &json!({ "by": by }))?;
            }
            journal.enter(entry, State::Validating, &seal(entry, &recorder.lines, manifest), None)?;
            entry.state = State::Validating;
            let Some(reason) = held_for else { return Ok(()) };
            journal.enter(entry, State::Held, &json!({ "reason": reason }), Some(reason))?;
            entry.state = State::Held;
            Ok(())
        })
    }

    /// For a task that commits each call, records the reply that ends a turn. Gives the verdict on what the turn has
    /// left undone, and says whether the agent is to be sent back to mend that. It is, once in a turn, if the host
    /// `can_send_back`.
    pub(crate) fn end_turn(&mut self, reply: String, can_send_back: bool) -> Result<(Verdict, bool)> {
        let first = self.first_of_turn();
        self.presume_results(EventId(0))?;
        self.reply(reply, serde_json::Value::Null)?;
        let (reply, verdict) = (EventId(self.facts().len() - 1), self.unreported(first)?);
        let was_sent_back =
            (first.0..reply.0).any(|event| self.recorder.purpose(EventId(event)) == Some(Purpose::SentBack));
        let action = match verdict.outcome() {
            Outcome::Commit => "allowed",
            _ if self.mode().observes() => "observed",
            _ if was_sent_back || !can_send_back => "unmended",
            _ => "refused",
        };
        let is_sent_back = action == "refused";
        self.recorder.mark(reply).purpose =
            Some(if is_sent_back { Purpose::SentBack } else { Purpose::TurnEnd });
        self.recorder.audit(action, reply, json!(verdict));
        Ok((verdict, is_sent_back))
    }

    /// A turn in which the agent was sent back goes on, unless the user has spoken since.
    fn first_of_turn(&self) -> EventId {
        let mut has_spoken = false;
        let end = self.facts().all().rev().find(|event| {
            has_spoken |= matches!(self.facts().events[*event].body, Body::Message(Speaker::User, _));
            let purpose = self.recorder.purpose(EventId(*event));
            purpose == Some(Purpose::TurnEnd) || purpose == Some(Purpose::SentBack) && has_spoken
        });
        EventId(end.map_or(0, |end| end + 1))
    }

    /// What the events from `first` on break if they end here, less what has been approved or observed at a call.
    fn unreported(&mut self, first: EventId) -> Result<Verdict> {
        let (gate, marks) = (&mut self.recorder.gate, &self.recorder.marks);
        gate.move_present(first);
        let verdict = gate.verdict_on_present(Modality::Final)?;
        let mut broken = stopping(&verdict);
        if let Some(charges) = gate.blames(&verdict, Modality::Final) {
            let (facts, present) = (&gate.facts, gate.facts.present());
            let approved = facts.events[present.clone()].iter().flat_map(|event| &event.approved);
            let observed =
                present.filter_map(|event| marks.get(&EventId(event))).flat_map(|mark| &mark.broke);
            let reported = Vec::from_iter(approved.chain(observed));
            let is_reply = |event: &EventId| {
                *event >= first && matches!(facts.events[event.0].body, Body::Message(Speaker::Agent, _))
            };
            let is_news = |name: &String, events: &[EventId]| {
                events.iter().any(is_reply)
                    || !reported.contains(&name) && events.iter().max().is_none_or(|last| *last >= first)
            };
            broken.retain(|name| {
                let mut own = charges.iter().filter(|(charged, _)| charged == name).peekable();
                own.peek().is_none() || own.any(|(_, charge)| is_news(name, &charge.events))
            });
        }
        Ok(verdict.only(&broken))
    }
}
