//! The verdict on a finished task: with a person's approvals and denials, and in the order of release.

use serde_json::json;

use crate::facts::Facts;
use crate::gate::repair::{self, Means};
use crate::runtime::Delivery;
use crate::runtime::error::Result;
use crate::runtime::journal::approvals::{Approval, Consent};
use crate::runtime::journal::outbox::Effect;
use crate::runtime::journal::transactions::Entry;
use crate::runtime::record::call_at;
use crate::tools::release::Phase;
use crate::trace::{Body, Call, Event, EventId, Status, event_line};
use crate::{CheckError, Gate, Options, Outcome, Policy, Remedy, Verdict};

pub(in crate::runtime) struct Judgement {
    /// On the trace that decided.
    pub gate: Gate,
    pub verdict: Verdict,
}

/// What a task has staged.
pub(in crate::runtime) struct Proposal<'a> {
    pub entry: &'a Entry,
    pub events: &'a [Event],
    pub effects: &'a [Effect],
    /// Of the manifest as it was sealed.
    pub files: String,
}

impl Proposal<'_> {
    /// What an approval of the event is bound to. A change to files is approved with all the others.
    pub(in crate::runtime) fn digest(&self, event: EventId) -> String {
        let effect =
            self.effects.iter().find(|effect| effect.event == event && effect.staged.phase != Phase::Early);
        match (effect, call_at(self.events, event)) {
            (Some(effect), Some((call, _))) => self.entry.payload_digest(call, &effect.staged.files),
            _ => self.entry.digest(&json!([
                self.events.get(event.0).map(|own| event_line(event, event, own)),
                self.files
            ])),
        }
    }

    /// `approvals` are those in force, and the denials.
    pub(in crate::runtime) fn judge(&self, policy: &Policy, approvals: &[Approval]) -> Result<Judgement> {
        Ok(self.judge_events(policy, self.answered(approvals), &self.options())?)
    }

    /// The fewest changes after which [`Self::judge`] passes it.
    pub(in crate::runtime) fn remedy(
        &self,
        policy: &Policy,
        approvals: &[Approval],
        approves: bool,
        withholds: bool,
    ) -> Remedy {
        let mut facts = Facts::new(policy.clone(), None);
        self.answered(approvals).into_iter().for_each(|event| _ = facts.push(event));
        let early = self.effects.iter().filter(|effect| effect.staged.phase == Phase::Early);
        let means = Means { approves, withholds, fixed: early.map(|effect| effect.event).collect() };
        let options = Options { explain: false, ..self.options() };
        let judging =
            |events| self.judge_events(policy, events, &options).map(|found| (found.gate, found.verdict));
        repair::search(&facts, &options, &means, &judging)
    }

    fn options(&self) -> Options {
        Options { budget: self.entry.budget, ..Options::default() }
    }

    fn answered(&self, approvals: &[Approval]) -> Vec<Event> {
        let mut events = self.events.to_vec();
        for approval in approvals {
            match (approval.consent, events.get_mut(approval.event.0)) {
                (Consent::Denied, Some(Event { body: Body::Call(call), .. }))
                    if call.status == Status::Held =>
                {
                    call.status = Status::Refused;
                }
                (Consent::Approved | Consent::Used, Some(event)) => {
                    event.approved.extend(approval.invariants.clone())
                }
                _ => {}
            }
        }
        events
    }

    fn judge_events(
        &self,
        policy: &Policy,
        events: Vec<Event>,
        options: &Options,
    ) -> Result<Judgement, CheckError> {
        let judge = |events| {
            let mut gate = Gate::on(policy, events, options);
            gate.verdict().map(|verdict| Judgement { gate, verdict })
        };
        let reordered = self.in_release_order(&events);
        let as_staged = judge(events)?;
        let Some(reordered) = reordered.filter(|_| as_staged.verdict.outcome() != Outcome::Abort) else {
            return Ok(as_staged);
        };
        let as_released = judge(reordered)?;
        Ok(match (as_staged.verdict.outcome(), as_released.verdict.outcome()) {
            (_, Outcome::Abort) | (Outcome::Commit, Outcome::Hold) => as_released,
            _ => as_staged,
        })
    }

    /// The trace with its held effects moved to the end from where their order first changes, if it does.
    fn in_release_order(&self, events: &[Event]) -> Option<Vec<Event>> {
        let is_held = |effect: &&Effect| {
            call_at(events, effect.event).is_some_and(|(call, _)| call.status == Status::Held)
        };
        let staged: Vec<&Effect> = self.effects.iter().filter(is_held).collect();
        let mut released = staged.clone();
        released.sort_by_key(|effect| effect.staged.phase);
        let first = staged.iter().zip(&released).position(|(one, other)| one.event != other.event)?;

        let (mut events, time) = (events.to_vec(), events.last()?.time);
        for Effect { event: id, .. } in &released[first..] {
            let approved = events[id.0].approved.clone();
            let Body::Call(call) = &mut events[id.0].body else { continue };
            let moved = Call { is_moved: true, joins_turn: false, ..call.clone() };
            call.status = Status::Undone;
            events.push(Event { time, from: [*id].into(), approved, ..Body::Call(moved).into() });
        }
        Some(events)
    }
}

/// Whether the effect will leave if the task commits.
pub(in crate::runtime) fn is_due(effect: &Effect) -> bool {
    effect.staged.phase != Phase::Early && effect.state != Delivery::Dropped
}
